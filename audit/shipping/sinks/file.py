"""Appends lines to a file, durably. It opens the file for each batch, so it follows a rotation."""

import fcntl
import os
import stat
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from audit.config.shipping import ShipFormat
from audit.exports.shipped import BEGINNING, is_torn
from audit.model.records import Record
from audit.shipping.sinks.sink import SinkError
from audit.system.files import PRIVATE, sync_folder
from audit.system.pages import pages

_CHUNK = 2**16
_LINES_A_WRITE = 256
"""One buffer for a whole batch would be new memory each time, which the kernel must clear."""


class FileSink:
    """A file of JSON Lines."""

    most, most_bytes, reads_records = 10_000, 8 * 2**20, False

    def __init__(self, path: Path, format: ShipFormat) -> None:
        self._path, self.label = path, f"file:{path}"
        self._beginning = BEGINNING if format == "jsonl" else b'{"class_uid":'

    def send(self, records: Sequence[Record], lines: Sequence[bytes]) -> int:
        """Append all of the lines or none, and wait for the disk."""
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            while not self._append(lines):
                pass
        except OSError as error:
            raise SinkError(f"cannot write {self._path}: {error.strerror}") from None
        return 0

    def _append(self, lines: Sequence[bytes]) -> bool:
        """False if the file was deleted meanwhile, and the lines with it."""
        file = os.open(self._path, os.O_RDWR | os.O_APPEND | os.O_CREAT, PRIVATE)
        try:
            if not stat.S_ISREG(os.fstat(file).st_mode):
                raise SinkError(f"{self._path} is not a regular file, so nothing would be kept")
            fcntl.flock(file, fcntl.LOCK_EX)
            size = self._mend(file)
            try:
                for page in pages(lines, _LINES_A_WRITE):
                    rest = memoryview(b"\n".join([*page, b""]))
                    while rest:
                        rest = rest[os.write(file, rest) :]
                os.fsync(file)
            except OSError:
                with suppress(OSError):  # so that the next attempt doubles nothing
                    os.ftruncate(file, min(size, os.fstat(file).st_size))
                raise
            if not size:
                sync_folder(self._path.resolve().parent)
            return os.fstat(file).st_nlink > 0
        finally:
            os.close(file)

    def _mend(self, file: int) -> int:
        """Drop a last line that a crash tore, since it will be sent again. Returns the size."""
        start = size = os.fstat(file).st_size
        tail = b""
        while start and b"\n" not in tail:
            stop, start = start, max(0, start - _CHUNK)
            tail = os.pread(file, stop - start, start) + tail
        if not (last := tail.rpartition(b"\n")[2]):
            return size
        if is_torn(last, self._beginning):
            os.ftruncate(file, size - len(last))
            return size - len(last)
        return size + os.write(file, b"\n")
