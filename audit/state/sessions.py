"""What the store remembers of a session: its labels, and facts that are held as keyed digests.

Whoever changes a session must hold the lock that its key names.
"""

from collections.abc import Collection, Iterable
from datetime import datetime
from typing import NamedTuple

import msgspec

from audit.state.history_tables import sessions
from audit.state.transactions import StateTable, StateTransaction
from audit.stores.statements import run, run_many
from audit.system.pages import pages
from audit.system.times import from_microseconds

SESSIONS = StateTable(sessions, "labels", "used", "expires")
_ADD = "INSERT INTO history_facts (session, digest, at) VALUES (?, ?, ?) ON CONFLICT"
_KEEP, _RENEW = " DO NOTHING", " (session, digest) DO UPDATE SET at = excluded.at"


class SessionId(NamedTuple):
    """Whose history it is. `key` is a keyed digest of the rest."""

    key: str
    tenant: str | None
    principal: str
    name: str


class Label(msgspec.Struct, frozen=True):
    """A label that a session carries, and the call that first set it."""

    name: str
    observed: bool
    """An observed declaration set it, so it counts only for observed checks."""
    action: str
    record: str
    at: int
    calls: int = 1
    """How many admitted calls have set it."""

    @property
    def time(self) -> datetime:
        """When it was first set."""
        return from_microseconds(self.at)


decode_labels = msgspec.json.Decoder(list[Label]).decode


def as_column(name: str | None) -> str:
    """A tenant, a principal or a session's name as JSON, since PostgreSQL stores no NUL."""
    return msgspec.json.encode(name).decode()


def longest_silence(ttl: int) -> int:
    """How stale a session's time of last use may get, so that most calls need write nothing."""
    return min(ttl // 100, 60 * 10**6)


class StoredSession:
    """One session, as it stands at the time `now`. One that has been idle for `ttl` is empty."""

    def __init__(self, state: StateTransaction, id: SessionId, ttl: int) -> None:
        self._state, self._id, self.now, self._ttl = state, id, state.now, ttl
        row = state.row(SESSIONS, id.key)
        labels, self._used, self._expires = row[-3:] if row else ("[]", 0, 0)
        self.is_live: bool = self.now < min(self._expires, self._used + ttl)
        self.labels = decode_labels(labels) if self.is_live else []

    def carried(self, *, observed: bool) -> dict[str, Label]:
        """The labels that count for a check which is, or is not, only observed."""
        return {each.name: each for each in reversed(self.labels) if observed or not each.observed}

    def facts(self, digests: Collection[str]) -> dict[str, int]:
        """Those of the digests that the session holds, each with the time that it was added."""
        found: dict[str, int] = {}
        for some in pages(digests if self.is_live else ()):
            among = ",".join("?" * len(some))
            sql = f"SELECT digest, at FROM history_facts WHERE session = ? AND digest IN ({among})"  # noqa: S608
            found.update(run(self._state.connection, sql, self._id.key, *some))
        return found

    def add(self, digests: Iterable[str], *, renew: bool = False) -> None:
        """Add facts. With `renew`, those that it already holds get the present time."""
        if rows := [(self._id.key, each, self.now) for each in digests]:
            if not self.is_live:
                self.save([])
            run_many(self._state.connection, _ADD + (_RENEW if renew else _KEEP), rows)

    def touch(self) -> None:
        """Note that a session with a history is not idle."""
        if self.is_live and self.now - self._used > longest_silence(self._ttl):
            self.save(self.labels)

    def save(self, labels: list[Label]) -> None:
        """Store the session with these labels, as used now."""
        if self._expires and not self.is_live:
            forget(self._state, self._id.key)
        self.labels, self.is_live = labels, True
        self._used, self._expires = self.now, self.now + self._ttl
        text = msgspec.json.encode(labels).decode()
        owner = map(as_column, self._id[1:])
        self._state.save(SESSIONS, (self._id.key, *owner, text, self._used, self._expires))


def forget(state: StateTransaction, key: str) -> None:
    """Delete a session with its labels and facts."""
    run(state.connection, "DELETE FROM history_facts WHERE session = ?", key)
    state.delete(SESSIONS, key)
