"""A file of the data subjects' keys that shipped records need, for use after a restore.

The keys are wrapped under the keyring, as in the store. They are kept apart from the records, which
are only ever appended, so that an erasure can overwrite them.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec
import sqlalchemy as sa

from audit.model import leaves
from audit.model.leaves import ERASE, ITSELF, PRUNE
from audit.shipping.sinks.sink import SinkError
from audit.stores.subject_keys import WrappedKey
from audit.stores.tables import entries, subjects
from audit.system.files import open_private, sync_folder
from audit.system.pages import pages
from audit.tree import erasure
from audit.tree.checkpoints import Checkpoint
from audit.tree.restores import extends


def keys_in(path: Path) -> Iterator[tuple[int, int, WrappedKey]]:
    """Yield each key in a file, after its offset and length.

    Nothing here need be believed: a key's id is a digest of it, and the leaves name that id.
    """
    with path.open("rb") as file:
        offset = 0
        for line in file:
            with suppress(ValueError):
                yield offset, len(line.rstrip()), msgspec.json.decode(line, type=WrappedKey)
            offset += len(line)


class KeyCopy:
    """Adds keys to the file, and blanks the erased ones. One process at a time uses it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._held: dict[str, tuple[int, int, WrappedKey]] = {}
        """Each key in the file, after its offset and length."""
        self._known: tuple[int, int] | None = None
        """The file's inode and size when it held just those."""
        self._looked: Checkpoint | None = None

    def lacking(self, connection: sa.Connection, needed: Iterable[str]) -> list[WrappedKey]:
        """Return those of the stored keys with these ids that the file does not hold."""
        ids = [id for id in set(needed) if id not in self._held]
        queries = (subjects.select().where(subjects.c.id.in_(page)) for page in pages(ids))
        rows = (row for query in queries for row in connection.execute(query))
        return [WrappedKey(row.subject, row.tenant, row.wrapped) for row in rows]

    def add(self, keys: list[WrappedKey]) -> None:
        """Append keys, durably. A line feed comes first, since the last line may be torn."""
        if not keys or self._known is None:
            return
        lines, size = [msgspec.json.encode(key) for key in keys], self._known[1]
        self._write({size: b"\n".join([b"", *lines, b""])})
        for key, line in zip(keys, lines, strict=True):
            self._held[key.id] = size + 1, len(line), key
            size += len(line) + 1

    def follow(self, connection: sa.Connection, head: Checkpoint) -> None:
        """Blank the keys that have been erased since the last look."""
        self._load()
        last, c = self._looked, entries.c
        if last is not None and last.root == head.root:
            return
        since = last.size if last and extends(connection, head, last.size, last.root) else 0
        own = sa.select(c.leaf).where(c.principal == ITSELF, c.action.in_([ERASE, PRUNE]))
        found = map(leaves.decode, connection.scalars(own.where(c.position >= since)))
        removals = [leaf.removal for leaf in found if leaf.removal]
        erased = {id for each in removals for id in each.erased} & self._held.keys()
        if tags := {each.subject for each in removals if each.subject}:
            # A key that a restore lost is in no erasure's list.
            held = self._held.values()
            theirs = (key.id for *_, key in held if erasure.tag_of(key.subject) in tags)
            erased |= erasure.absent_keys(connection, theirs)
        if erased:
            places = (self._held[id] for id in erased)
            self._write({at: b" " * length for at, length, _ in places})
            self._held = {id: each for id, each in self._held.items() if id not in erased}
        self._looked = head

    def _load(self) -> None:
        if not self._path.exists():
            self._write({})
            self._known = None
        found = self._path.stat()
        if (found.st_ino, found.st_size) != self._known:
            self._held = {each[2].id: each for each in keys_in(self._path)}
            self._known, self._looked = (found.st_ino, found.st_size), None

    def _write(self, changes: dict[int, bytes]) -> None:
        self._known = None
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with open(self._path, "r+b", opener=open_private) as file:
                for offset, data in changes.items():
                    file.seek(offset)
                    file.write(data)
                file.flush()
                os.fsync(file.fileno())
                found = os.fstat(file.fileno())
            sync_folder(self._path.resolve().parent)
        except OSError as error:
            raise SinkError(f"cannot write {self._path}: {error.strerror}") from None
        self._known = found.st_ino, found.st_size
