"""A shipper's place in the store: whose turn it is, how far it has come, and what it must skip.

After a restore the position has gone back with the tree, so nothing is skipped. The records that
hosts then put back have new positions, so each folder tells the store the ids that it had sent.
"""

import hmac
import time
from bisect import bisect_left
from collections.abc import Sequence
from contextlib import suppress

import sqlalchemy as sa
from msgspec.structs import replace

from audit.errors import AuditError, NotFound, Tampered
from audit.log import AuditLog
from audit.shipping.sent_log import SentBatch, SentLog
from audit.stores.shippers import Progress, ShipperState, read_state, sent, shippers, write_state
from audit.stores.tables import pruned
from audit.system.logger import logger
from audit.system.pages import pages
from audit.tree.restores import extends, signed_head
from audit.tree.stored_tree import hashes_of

START, RETIRE = "deedbook.ship.start", "deedbook.ship.retire"
LEASE_SECONDS = 30.0
"""How long a holder may be silent before another folder takes over."""
GRACE_SECONDS = 3.0
"""How long the others get, once the store is back, to give a sign of life or say what they sent."""
_SKIPPED_FOR = 30 * 86_400 * 10**6


class ShipperRetired(AuditError):
    """The operator has retired a shipper."""


class ShipperPosition:
    """Keeps one name's row in step with what this folder has sent."""

    def __init__(self, log: AuditLog, name: str, destination: str, notes: SentLog) -> None:
        self._log, self._store, self._notes = log, log.store, notes
        self._name, self._destination = name, destination
        self._key = log.keyring.lasting_key("shipping")
        self._in_touch_since: float | None = None
        self.quiet_until = 0.0
        """Nothing is to be sent before then."""

    def read(self, connection: sa.Connection) -> ShipperState | None:
        """Return the stored state."""
        return read_state(connection, self._key, self._name)

    def settle(
        self, *, caught_up: bool = False, failure: str | None = None, leaving: bool = False
    ) -> ShipperState | None:
        """Store what has been sent, and take or keep the turn. None if it is another folder's."""
        since, self._in_touch_since = self._in_touch_since or time.monotonic(), None
        last, me = self._notes.last, self._notes.folder_id
        with self._store.transaction(prompt=True) as connection:
            self._store.lock(connection, [_lock_of(self._name)])
            now, found = self._store.now(connection), self.read(connection)
            if found is None and leaving:
                return None
            state = found or self._begun(connection, Progress())
            if state.retired:
                raise ShipperRetired(f"the shipper {self._name!r} has been retired")
            if last and last.start == state.progress.position and self._holds(connection, last):
                state = replace(state, progress=_further(state.progress, last.after))
            went_back = last is not None and not self._covers(connection, state.progress, last)
            is_silent = now - state.seen > LEASE_SECONDS * 10**6
            has_waited = time.monotonic() - since >= GRACE_SECONDS
            # A folder that knows more than the store takes the turn, so none sends before it tells.
            must_tell = went_back and not leaving
            if mine := must_tell or state.holder in (None, me) or (is_silent and has_waited):
                state = replace(state, holder=None if leaving else me, seen=now, failure=failure)
                state = replace(state, caught_up=now) if caught_up else state
            if last is not None and last.after.serial > state.progress.serial:
                state = replace(state, progress=replace(state.progress, serial=last.after.serial))
            if state != found:
                write_state(connection, self._key, self._name, state)
        self._in_touch_since = since
        if went_back:
            self._recall(state.progress)
        if not mine or leaving:
            return None
        return state if state.destination == self._destination else self._announce(state)

    def already_sent(self, connection: sa.Connection, ids: Sequence[str]) -> set[str]:
        """Return those of these ids that were shipped before the store went back."""
        ours = sa.select(sent.c.digest).where(sent.c.name == self._name)
        if not ids or connection.scalar(ours.limit(1)) is None:
            return set()
        by_digest = {self._digest(id): id for id in ids}
        queries = (ours.where(sent.c.digest.in_(page)) for page in pages(by_digest))
        return {by_digest[digest] for query in queries for digest in connection.scalars(query)}

    def forget_old(self) -> None:
        """Drop the ids that no host will put back any more."""
        with self._store.transaction() as connection:
            connection.execute(sent.delete().where(sent.c.expires < self._store.now(connection)))

    def revive(self) -> None:
        """Undo a retirement. The next `settle` records that."""
        with self._store.transaction() as connection:
            self._store.lock(connection, [_lock_of(self._name)])
            if (found := self.read(connection)) and found.retired:
                state = self._begun(connection, found.progress)
                write_state(connection, self._key, self._name, state)

    def _begun(self, connection: sa.Connection, progress: Progress) -> ShipperState:
        """Return a state that begins at `progress`, or at the oldest entry that is left."""
        self._store.exclude_others(connection)  # or a prune could pass it
        last = connection.scalar(sa.select(sa.func.max(pruned.c.position)))
        if last is not None and progress.position <= last:
            (root,) = hashes_of(connection, [(0, last + 1)])
            progress = Progress(last + 1, root, last + 1, progress.serial)
        return ShipperState(progress, seen=self._store.now(connection))

    def _announce(self, state: ShipperState) -> ShipperState | None:
        """Record a new destination, before anything goes there."""
        told = {"name": self._name, "to": self._destination, "from": state.progress.position}
        self._log.record_admin(START, told)
        self._log.flush()
        with self._store.transaction(prompt=True) as connection:
            self._store.lock(connection, [_lock_of(self._name)])
            if self.read(connection) != state:
                return None
            state = replace(state, destination=self._destination)
            write_state(connection, self._key, self._name, state)
        return state

    def _holds(self, connection: sa.Connection, batch: SentBatch) -> bool:
        head = signed_head(self._log.signed_tree, connection)
        return extends(connection, head, batch.after.position, batch.after.root)

    def _covers(self, connection: sa.Connection, stored: Progress, batch: SentBatch) -> bool:
        """Whether the store has the batch's entries, and knows that they were sent."""
        after = batch.after
        if stored.position < after.position or stored.settled < after.settled:
            return False
        return stored.root == after.root or self._holds(connection, batch)

    def _recall(self, stored: Progress) -> None:
        """Tell the store the ids of the batches that it does not know of."""
        logger.error(
            "%s has gone back behind what the shipper %r has sent. It goes on from position %d",
            *(self._store.label, self._name, stored.position),
        )
        runs: list[list[SentBatch]] = [[]]
        for batch in self._notes.batches():
            if batch.start is None:
                runs.append([])
            else:
                runs[-1].append(batch)
        unknown = []
        with self._store.reading() as connection:
            for run in runs:  # within a run, each batch extends the one before
                cut = bisect_left(run, True, key=lambda b: not self._covers(connection, stored, b))
                unknown += run[cut:]
        for page in pages(self._digest(id) for batch in unknown for id in batch.ids):
            with self._store.transaction(durable=True) as connection:
                self._store.lock(connection, [_lock_of(self._name)])
                expires = self._store.now(connection) + _SKIPPED_FOR
                connection.execute(
                    sent.delete().where(sent.c.name == self._name, sent.c.digest.in_(page))
                )
                self._store.insert(connection, sent, [(self._name, d, expires) for d in set(page)])
        self._notes.note(SentBatch(None, stored, []))
        self.quiet_until = time.monotonic() + GRACE_SECONDS

    def _digest(self, id: str) -> str:
        """Keyed, or whoever can write to the database could have a record skipped."""
        return hmac.digest(self._key, f"sent {self._name} {id}".encode(), "sha256")[:16].hex()


def retire(log: AuditLog, name: str) -> None:
    """Record that a shipper is given up. It stops, and `prune` no longer waits for it."""
    key, state = log.keyring.lasting_key("shipping"), ShipperState()
    with log.store.reading() as connection:
        if not connection.scalar(sa.select(sa.exists().where(shippers.c.name == name))):
            raise NotFound(f"there is no shipper {name!r}")
        head = signed_head(log.signed_tree, connection)
        with suppress(Tampered):
            state = read_state(connection, key, name) or state
    unsent = head.size - state.progress.position
    log.record_admin(RETIRE, {"name": name, "to": state.destination, "entries_unsent": unsent})
    with log.store.transaction(durable=True) as connection:
        log.store.lock(connection, [_lock_of(name)])
        state, head = ShipperState(), signed_head(log.signed_tree, connection)
        with suppress(Tampered):  # a position that cannot be believed goes back to the start
            found = read_state(connection, key, name)
            if found and extends(connection, head, found.progress.position, found.progress.root):
                state = found
        write_state(connection, key, name, replace(state, holder=None, retired=True))


def _further(stored: Progress, noted: Progress) -> Progress:
    return max(stored, noted, key=lambda each: (each.position, each.settled, each.serial))


def _lock_of(name: str) -> str:
    return f"shipper {name}"
