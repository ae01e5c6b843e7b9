"""A witness, which cosigns a checkpoint only if it extends the last one that it cosigned.

Its key and its memory lie in one SQLite file, so it cannot lose its memory and keep its key. Each
check and its update are one transaction, which is on disk before the answer is given.

It follows the handovers of a ledger's checkpoint key, and cosigns nothing for a key that it has
seen retired.
"""

import os
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from audit.config.witnesses import WitnessKey, is_key_name
from audit.errors import Tampered
from audit.keys.succession import keys_of
from audit.system.files import PRIVATE
from audit.system.logger import logger
from audit.tree import merkle
from audit.tree.checkpoints import Checkpoint, PublicKey
from audit.tree.cosignatures import cosign
from audit.witnesses.errors import WitnessError
from audit.witnesses.protocol import Submission, WitnessAnswer, origin_hash

_TABLES = (
    "CREATE TABLE witness (name TEXT NOT NULL, secret BLOB NOT NULL)",
    "CREATE TABLE latest (origin_hash TEXT PRIMARY KEY, note TEXT NOT NULL)",
)


class Witness:
    """Cosigns for the ledgers whose keys it is given. Threads and processes may share its file."""

    def __init__(self, path: Path, name: str | None, ledgers: Sequence[PublicKey]) -> None:
        """Open the witness in `path`, or make one called `name` there."""
        self._path, self._ledgers = path.absolute(), ledgers
        if name is not None and not is_key_name(name):
            raise ValueError("a witness's name, such as auditor.example.org, has no space and no +")
        if not path.exists():
            if name is None:
                raise ValueError(f"there is no witness in {path}: give --name to make one")
            os.close(os.open(path, os.O_CREAT | os.O_WRONLY, PRIVATE))
        with self._transaction() as db:
            if name is not None and not db.execute("SELECT 1 FROM sqlite_master").fetchone():
                path.chmod(PRIVATE)
                for table in _TABLES:
                    db.execute(table)
                db.execute("INSERT INTO witness VALUES (?, ?)", (name, os.urandom(32)))
            held, secret = db.execute("SELECT name, secret FROM witness").fetchone()
        if name not in (None, held):
            raise ValueError(f"{path} holds the witness {held}, and a witness keeps its name")
        self._secret = Ed25519PrivateKey.from_private_bytes(secret)
        self.key = WitnessKey(held, self._secret.public_key().public_bytes_raw())

    def add_checkpoint(self, body: bytes) -> WitnessAnswer:
        """Answer a request to cosign. Raises `WitnessError` if the file cannot be used."""
        try:
            old, proof, new = Submission.parse(body)
        except ValueError as error:
            return WitnessAnswer(400, f"{error}\n")
        if not (keys := [each for each in self._ledgers if each.name == new.origin]):
            return WitnessAnswer(404, "this witness does not know that origin\n")
        with self._transaction() as db:
            note = _latest(db, origin_hash(new.origin))
            seen = None if note is None else Checkpoint.parse(note)
            if (signed := _authentic(new, keys, seen)) is None:
                return WitnessAnswer(403, "no key that this witness trusts has signed it\n")
            if old > new.size:
                return WitnessAnswer(400, "the old size is larger than the checkpoint's\n")
            if old != (size := seen.size if seen else 0):
                return WitnessAnswer(409, f"{size}\n")
            if not _extends(new, seen, proof):
                message = "refused a checkpoint that does not extend the %d entries seen: %r"
                logger.error(message, size, new.note)
                return WitnessAnswer(422, "the checkpoint does not extend the one cosigned last\n")
            if seen and not _is_by_current_key(signed, seen):
                logger.error("refused a checkpoint by a key that has been retired: %r", new.note)
                return WitnessAnswer(403, "the key that signed it has been retired\n")
            if seen and seen.size == new.size and _current(seen) != _current(signed):
                # A real rotation adds a record. To add one, a thief needs more than the key.
                return WitnessAnswer(200, self._cosign(new))
            line = self._cosign(new)
            kept = origin_hash(new.origin), signed.note + line
            db.execute("INSERT OR REPLACE INTO latest VALUES (?, ?)", kept)
        return WitnessAnswer(200, line)

    def checkpoint(self, origin_hash: str) -> WitnessAnswer:
        """Answer a request for the latest cosigned checkpoint of a ledger."""
        with self._transaction() as db:
            note = _latest(db, origin_hash)
        return WitnessAnswer(200, note) if note else WitnessAnswer(404, "nothing is cosigned\n")

    def _cosign(self, checkpoint: Checkpoint) -> str:
        return cosign(self.key.name, self._secret, checkpoint, int(time.time()))

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        """`mode=rw` makes no new file in the place of one that was removed."""
        address = f"{self._path.as_uri()}?mode=rw"
        try:
            with closing(sqlite3.connect(address, timeout=5, isolation_level=None, uri=True)) as db:
                db.execute("PRAGMA synchronous = EXTRA")
                db.execute("PRAGMA fullfsync = ON")
                db.execute("BEGIN IMMEDIATE")
                yield db
                db.execute("COMMIT")
        except sqlite3.Error as error:
            raise WitnessError(f"cannot use {self._path} as a witness's file: {error}") from None


def _latest(db: sqlite3.Connection, origin_hash: str) -> str | None:
    row = db.execute("SELECT note FROM latest WHERE origin_hash = ?", (origin_hash,)).fetchone()
    return None if row is None else str(row[0])


def _current(checkpoint: Checkpoint) -> list[PublicKey]:
    """The key to which a checkpoint's handovers lead, if it has any. They must hold."""
    last = keys_of(checkpoint.succession)[-1:] if checkpoint.succession else ()
    return [PublicKey(checkpoint.origin, each) for each in last]


def _authentic(
    new: Checkpoint, listed: Sequence[PublicKey], seen: Checkpoint | None
) -> Checkpoint | None:
    """The checkpoint with what the ledger's keys have signed of its note, if anything."""
    for key in [*(_current(seen) if seen else ()), *listed]:
        with suppress(Tampered):
            key.open(new.note, "it")
            return new.signed_by([*listed, *_current(new)], with_handovers=True)
    if any(key.has_signed(new.note) for key in listed):
        return new.signed_by(listed, with_handovers=False)
    return None


def _is_by_current_key(signed: Checkpoint, seen: Checkpoint) -> bool:
    """Whether the last key that the witness knows of, or a successor, signed an authentic note."""
    held = keys_of(signed.succession) if signed.succession else ()
    return all(key.raw in held for key in _current(seen))


def _extends(new: Checkpoint, seen: Checkpoint | None, proof: list[bytes]) -> bool:
    if seen is None or not seen.size:
        return not proof and (new.size > 0 or new.root == merkle.root_of([]))
    return merkle.is_consistent(seen.size, seen.root, new.size, new.root, proof)
