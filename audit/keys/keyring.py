"""The keys of one ledger: those in its file, and those announced through its store since.

The file is a JWK Set, so that any JOSE library can open encrypted values with it. Each JWK is one
generation, and none is ever dropped, so that old tokens still open. Every other key is derived with
HKDF under the name of its purpose: from a generation's secret if it rotates, and from the root if
it must stay the same for the life of a ledger.

The file may be read-only. So a host keeps the announcements that it has checked beside its
journals, wrapped as they came.
"""

import os
import re
import threading
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Annotated, Literal, Protocol

import msgspec

from audit.errors import KeyringError
from audit.keys.generation import CannotIssue, Generation, Secret, derive
from audit.keys.keyring_file import KeyringFile
from audit.keys.known_keys import KnownKeys
from audit.system.files import PRIVATE, replacing, sync_folder
from audit.system.forks import ForkAware
from audit.system.locks import signal_safe
from audit.system.uninterruptible import uninterruptible

REFRESH_SECONDS = 1.0
"""How long what another process of this folder has learnt can go unnoticed."""


class KeySource(Protocol):
    """The ledger through which a keyring's holders learn of each other's changes."""

    def catch_up(self, *, waiting: bool) -> None:
        """Learn all that was announced before now. Unless `waiting`, only if no server is asked."""

    def rotate(self, *, after_leak: bool) -> Generation:
        """Announce a new generation, and then put it to use."""


class _Contents(msgspec.Struct, frozen=True, omit_defaults=True):
    version: Literal[1]
    root: Secret
    generations: Annotated[list[Generation], msgspec.Meta(min_length=1)] = msgspec.field(
        name="keys"
    )
    announcements: list[bytes] = []

    @classmethod
    def new(cls) -> "_Contents":
        return cls(1, os.urandom(32), [Generation.new()])

    def __repr__(self) -> str:
        return "_Contents(...)"


class Keyring(ForkAware):
    """Reads the keyring at `path`, and makes it if `create`. With no path it lives in memory."""

    def __init__(
        self, path: Path | None, *, create: bool = True, journals: Path | None = None
    ) -> None:
        """`journals` is the folder in which this host keeps what it learns."""
        self.path = path
        self.file = None if path is None else KeyringFile(path)
        if self.file is not None and create:
            self.file.create(new_keyring_text)
        self._text = new_keyring_text() if self.file is None else self.file.read()
        contents = _decode(self._text, path)
        generations = {each.id: each for each in contents.generations}
        self.known = KnownKeys(contents.root, generations).following(contents.announcements)
        self.source: KeySource | None = None
        self._kept = journals and journals / f"{self.id[:16]}.keys"
        self._lock = signal_safe(threading.Lock())
        self.follow(self._read_kept())
        self._read_at = time.monotonic()
        super().__init__()

    def after_fork_in_child(self) -> None:
        """Replace the lock."""
        self._lock = signal_safe(threading.Lock())

    @property
    def id(self) -> str:
        """An id for this keyring that stays the same across rotations, and reveals no key."""
        return self.lasting_key("keyring id")[:16].hex()

    def lasting_key(self, purpose: str) -> bytes:
        """Derive a 32-byte key for a purpose. Rotation does not change it.

        Every host has these keys, so none of them may be what grants authority.
        """
        return derive(self.known.root, purpose)

    @property
    def generations(self) -> list[Generation]:
        """Every generation, oldest first."""
        return sorted(self._fresh().generations.values(), key=lambda each: each.created)

    @property
    def current(self) -> Generation:
        """The generation that encrypts. It never waits for the store."""
        return self._fresh().current

    @property
    def can_issue(self) -> bool:
        """Whether this keyring has the current issuing key. A host keyring does not."""
        return self.current.secret is not None

    def issuer(self, what: str) -> Generation:
        """Return the generation that issues, or raise `CannotIssue` for the act `what`."""
        if self.source is not None:
            self.source.catch_up(waiting=False)
        if (current := self.current).secret is None:
            raise self.refusal(what)
        return current

    def refusal(self, what: str) -> CannotIssue:
        """Explain why a keyring that lacks the current issuing key cannot do `what`."""
        if self.known.first.secret is None:
            cause = "is a host keyring, with no issuing key: use the full keyring for that"
        else:
            cause = "was cut off by `keys rotate --after-leak`: copy the keyring that rotated here"
        return CannotIssue(f"cannot {what}: {self.path} {cause}")

    def find(self, key_id: str) -> Generation | None:
        """The generation of that id, also when another host has only just added it.

        Raises `StoreError` if the id is unknown here and the store cannot say.
        """
        if key_id not in self.known.generations and re.fullmatch("[0-9a-f]{16}", key_id):
            self.refresh()
            if key_id not in self.known.generations and self.source is not None:
                self.source.catch_up(waiting=True)
        return self.known.generations.get(key_id)

    def rotate(self, *, after_leak: bool = False) -> Generation:
        """Have every host of the ledger use a new generation, and return it.

        With `after_leak`, only this keyring's file gets the new issuing key.
        """
        if self.source is None:
            raise KeyringError("keys rotate through their ledger: use the keyring of an open one")
        return self.source.rotate(after_leak=after_leak)

    def follow(self, chain: Sequence[bytes], own: Iterable[Generation] = ()) -> KnownKeys:
        """Learn from untrusted announcements, and trusted generations, and return what is known."""
        with self._lock:
            before = self.known
            self.known = known = before.including(own).following(chain)
            if known is not before:
                self._keep()
        return known

    @uninterruptible  # or a signal's TimeoutError would pass for a file that cannot be read
    def refresh(self) -> None:
        """Learn what the file and this folder's other processes know."""
        if self.file is not None and (text := self.file.read()) != self._text:
            self._absorb(text)
        with self._lock:
            self._keep()
        self._read_at = time.monotonic()

    def save(self) -> None:
        """Write all that is known to the keyring's file."""

        def with_all(text: bytes) -> bytes:
            known = self._absorb(text)
            return _encode(known, known.generations.values())

        if self.file is not None:
            self.file.update(with_all)

    def export(self, *, for_host: bool, url: str | None = None) -> bytes:
        """Return the file of a keyring with all that is known here, or with what a host may know.

        It is wrapped by the key service at `url`, or else as this keyring's file is.
        """
        if not for_host:
            self.issuer("export a full keyring")
        known = self._fresh()
        held = known.generations.values()
        text = _encode(known, [each.for_host() for each in held] if for_host else held)
        return text if self.file is None else self.file.protect(text, url)

    def _fresh(self) -> KnownKeys:
        if time.monotonic() - self._read_at > REFRESH_SECONDS:
            self.refresh()
        return self.known

    def _absorb(self, text: bytes) -> KnownKeys:
        contents = _decode(text, self.path)
        if contents.root != self.known.root:
            raise KeyringError(f"{self.path} was replaced by another keyring while in use")
        known = self.follow(contents.announcements, contents.generations)
        self._text = text
        return known

    def _read_kept(self) -> list[bytes]:
        if self._kept is not None:
            with suppress(OSError, msgspec.DecodeError):  # the store has them too
                return msgspec.json.decode(self._kept.read_bytes(), type=list[bytes])
        return []

    def _keep(self) -> None:
        """Learn from the folder's copy, and add to it. If two race, the next refresh mends it."""
        self.known = self.known.following(kept := self._read_kept())
        if self._kept is not None and kept != self.known.chain:
            with suppress(OSError):  # a folder that cannot be written takes no journal either
                self._kept.parent.mkdir(mode=0o700, exist_ok=True)
                if self.known.forks_from(kept):  # it may hold the only copy of a key
                    self._kept.rename(f"{self._kept}.{sha256(kept[-1]).hexdigest()[:8]}")
                with replacing(self._kept, PRIVATE) as file:
                    file.write(msgspec.json.encode(self.known.chain))
                sync_folder(self._kept.parent)


def new_keyring_text() -> bytes:
    """Make the text of a keyring with new secrets."""
    return msgspec.json.format(msgspec.json.encode(_Contents.new()))


def _decode(text: bytes, path: Path | None) -> _Contents:
    try:
        return msgspec.json.decode(text, type=_Contents)
    except msgspec.DecodeError as error:
        raise KeyringError(f"{path} is not a keyring that this version reads: {error}") from None


def _encode(known: KnownKeys, generations: Iterable[Generation]) -> bytes:
    contents = _Contents(1, known.root, list(generations), known.chain)
    return msgspec.json.format(msgspec.json.encode(contents))
