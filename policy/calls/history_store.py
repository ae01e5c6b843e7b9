"""One ledger's sessions, as calls reach them: their keys, their clock and their upkeep."""

import hashlib
import math
import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING, TypeVar

import sqlalchemy as sa

from audit.state import pruning
from audit.state.sessions import SessionId, StoredSession, longest_silence
from audit.state.shared_commits import SharedCommits, StoreJob
from audit.state.transactions import StateTransaction
from audit.system.uninterruptible import run_uninterrupted
from policy.clock import Clock
from policy.identity.authority import Authority
from policy.identity.sessions import is_block_session

if TYPE_CHECKING:
    from audit.log import AuditLog

T = TypeVar("T")
_PRUNE_SECONDS = 60.0
_MOST_REMEMBERED = 10_000
_MOST_RECENT = 256


class HistoryStore:
    """Reads and changes the state that history rules, budgets and approvals keep."""

    def __init__(self, log: "AuditLog", ttl: int, clock: Clock | None) -> None:
        """`ttl` is in microseconds. `clock` is for a ledger in memory, which has no other."""
        self.store, self.ttl, self._clock = log.store, ttl, clock
        self.commits = SharedCommits(log.store, self._now)
        self._hash = hashlib.blake2b(key=log.keyring.lasting_key("history"), digest_size=16)
        self._next_prune = -math.inf
        self._touched: dict[tuple[str | None, str, str], float] = {}
        self._recent: dict[tuple[str | None, str, str], SessionId] = {}

    def digest(self, *parts: object) -> str:
        """A keyed digest of text, numbers, None and lists of them."""
        hash = self._hash.copy()
        hash.update(ascii(parts).encode())
        return hash.hexdigest()

    def session_of(self, authority: Authority) -> SessionId:
        """The session whose history an authority has."""
        owner = _owner(authority)
        if (id := self._recent.get(owner)) is None:
            if len(self._recent) >= _MOST_RECENT:
                self._recent.clear()
            id = self._recent[owner] = self.session_id(*owner)
        return id

    def session_id(self, tenant: str | None, principal: str, name: str) -> SessionId:
        """The session of that name, of a chain that begins with that principal."""
        return SessionId(self.digest("session", tenant, principal, name), tenant, principal, name)

    def open(self, state: StateTransaction, session: SessionId) -> StoredSession:
        """A session as it stands now."""
        return StoredSession(state, session, self.ttl)

    def read(self, work: Callable[[StateTransaction], T]) -> T:
        """Run `work` on one state of the store, with no lock."""

        def reading() -> T:
            with self.store.reading(prompt=True) as connection:
                return work(StateTransaction(connection, self._now))

        return run_uninterrupted(reading)

    def change(self, work: Callable[[StateTransaction], T], locks: Iterable[str]) -> T:
        """Run `work` under the named locks, and commit it durably."""
        return self.commit(StoreJob(work, list(locks)))

    def commit(self, job: StoreJob[T], seconds: float | None = None) -> T:
        """Run a job. Now and then, one that deletes expired state goes before it."""
        if (now := time.monotonic()) >= self._next_prune:
            self._next_prune = now + min(_PRUNE_SECONDS, self.ttl / 10**6)
            self.commits.submit(StoreJob(self._prune))
        return self.commits.run(job, seconds)

    def keep_alive(self, authority: Authority) -> None:
        """Note that a session is in use, for a call that does not wait for the store."""
        owner = _owner(authority)
        now = self._clock.monotonic() if self._clock else time.monotonic()
        if len(self._touched) > _MOST_REMEMBERED:
            self._touched.clear()
        # A block's session is as new as the block, so most of them never need the store.
        last = self._touched.setdefault(owner, now if is_block_session(owner[2]) else -math.inf)
        if (now - last) * 10**6 > longest_silence(self.ttl):
            self._touched[owner] = now
            session = self.session_of(authority)
            self.commits.submit(StoreJob(partial(self._touch, session), [session.key]))

    def _now(self, connection: sa.Connection) -> int:
        return round(self._clock.time() * 10**6) if self._clock else self.store.now(connection)

    def _touch(self, session: SessionId, state: StateTransaction) -> None:
        self.open(state, session).touch()

    def _prune(self, state: StateTransaction) -> None:
        if pruning.prune(self.store, state):
            self._next_prune = -math.inf


def _owner(authority: Authority) -> tuple[str | None, str, str]:
    """An enforcer that observes lets in calls with no principal, which share one session."""
    first = authority.grants[0].principal.id if authority.grants else ""
    return authority.tenant, first, authority.history
