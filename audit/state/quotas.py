"""The counters of quotas: exact sums over sliding windows.

A counter keeps its total, and each use is taken off once when it leaves the window. So a call's
work does not grow with the calls before it. Whoever changes a counter must hold its key's lock.
"""

from collections.abc import Iterator
from decimal import Decimal
from functools import lru_cache, reduce

import msgspec

from audit.state.history_tables import counters, uses
from audit.state.sessions import SessionId, as_column
from audit.state.transactions import StateTable, StateTransaction
from audit.stores.statements import read_whole
from audit.system.decimals import EXACTLY
from audit.system.pages import pages
from audit.system.times import MICROSECOND, parse_duration

COUNTERS = StateTable(counters, "terms", "total", "oldest", "expires")
_TERMS, _TOTAL, _OLDEST = map(counters.columns.keys().index, ["terms", "total", "oldest"])
_USES = StateTable(uses)
_LEFT = "(counter = ? AND at <= ?)"
_AMOUNTS_LEFT = f"SELECT amount FROM history_uses WHERE {_LEFT}"  # noqa: S608
_FIRST_USE = "key, (SELECT min(at) FROM history_uses WHERE counter = key)"
_TRIMMED_AT_ONCE = 64
_PAGE = (
    "SELECT at, record, amount FROM history_uses WHERE counter = ? AND (at, record) > (?, ?)"
    " ORDER BY at, record LIMIT ?"
)
_LATEST = "SELECT record FROM history_uses WHERE counter = ? ORDER BY at DESC, record DESC LIMIT 1"


class CounterTerms(msgspec.Struct, frozen=True):
    """What a counter counts, for people to read. It holds no value of a parameter."""

    covers: str
    max: Decimal
    window: str
    of: str | None
    per: tuple[str, ...]
    principal: str | None
    session: str | None


decode_terms = msgspec.json.Decoder(CounterTerms).decode


class Counter:
    """One counter, as it stands at the time `now`. `total` is the sum within the window."""

    def __init__(self, state: StateTransaction, key: str, window: int) -> None:
        self._state, self._key, self._window = state, key, window
        self.now = now = state.now
        self._start = now - window
        row = state.row(COUNTERS, key)
        if row and row[_OLDEST] <= self._start and key in state.locked:
            _trim(state)
            row = state.row(COUNTERS, key)
        total, self._oldest, self._expires = row[_TOTAL:] if row else ("0", now, 0)
        self.total = Decimal(total)
        if self._oldest <= self._start:  # only a reader, who holds no lock and changes nothing
            left = state.run(_USES, _AMOUNTS_LEFT, key, self._start)
            self.total = reduce(EXACTLY.subtract, (Decimal(row[0]) for row in left), self.total)

    def has_room(self, amount: Decimal, most: Decimal) -> bool:
        """Whether `amount` more would keep the total within `most`."""
        return EXACTLY.add(self.total, amount) <= most

    def seconds_until_room(self, amount: Decimal, most: Decimal) -> float | None:
        """How long until enough has left the window. None if `amount` could never fit."""
        total = EXACTLY.add(self.total, amount)
        for at, used in self._uses() if amount <= most else ():
            total = EXACTLY.subtract(total, used)
            if total <= most:
                return (at - self._start) / 10**6
        return None

    def latest_record(self) -> str | None:
        """The record of the last call that was counted."""
        return next((row[0] for row in self._state.run(_USES, _LATEST, self._key)), None)

    def add(self, record: str, amount: Decimal, terms: CounterTerms, whose: SessionId) -> None:
        """Count a call that was made in the session `whose`."""
        state, key, now = self._state, self._key, self.now
        state.save(_USES, (key, now, record, str(amount)))
        total, text = str(EXACTLY.add(self.total, amount)), msgspec.json.encode(terms).decode()
        span = min(self._oldest, now), max(self._expires, now + self._window)
        owner = as_column(whose.tenant), whose.key if terms.session else None
        state.save(COUNTERS, (key, *owner, text, total, *span))

    def _uses(self) -> Iterator[tuple[int, Decimal]]:
        after, size = (self._start + 1, ""), 1
        while rows := self._state.run(_USES, _PAGE, self._key, *after, size):
            yield from ((at, Decimal(amount)) for at, _, amount in rows)
            after, size = rows[-1][:2], min(size * 16, 4096)


def _trim(state: StateTransaction) -> None:
    """Delete the uses that have left their windows, from all locked counters at once."""
    rows = {key: row for key in state.locked if (row := state.row(COUNTERS, key))}
    starts = {key: state.now - _window_of(row[_TERMS]) for key, row in rows.items()}
    for keys in pages((k for k in rows if rows[k][_OLDEST] <= starts[k]), _TRIMMED_AT_ONCE):
        totals = {key: Decimal(rows[key][_TOTAL]) for key in keys}
        left, bounds = " OR ".join([_LEFT] * len(keys)), [v for k in keys for v in (k, starts[k])]
        deleting = f"DELETE FROM history_uses WHERE {left} RETURNING counter, amount"  # noqa: S608
        for key, amount in state.run(_USES, deleting, *bounds):
            totals[key] = EXACTLY.subtract(totals[key], Decimal(amount))
        source = f"history_counters WHERE key IN ({','.join('?' * len(keys))})"
        firsts = dict(read_whole(state.connection, _FIRST_USE, source, *keys))
        for key in keys:
            changed = str(totals[key]), firsts.get(key) or state.now
            state.save(COUNTERS, (*rows[key][:_TOTAL], *changed, *rows[key][_OLDEST + 1 :]))


@lru_cache(maxsize=1024)
def _window_of(terms: str) -> int:
    return parse_duration(decode_terms(terms).window) // MICROSECOND


def take_back(state: StateTransaction, key: str, at: int, record: str) -> None:
    """Undo one use, unless it has already gone."""
    this = "DELETE FROM history_uses WHERE counter = ? AND at = ? AND record = ? RETURNING amount"
    for (amount,) in state.run(_USES, this, key, at, record):
        if row := state.row(COUNTERS, key):
            rest = EXACTLY.subtract(Decimal(row[_TOTAL]), Decimal(amount))
            state.save(COUNTERS, (*row[:_TOTAL], str(rest), *row[_TOTAL + 1 :]))


def forget(state: StateTransaction, key: str) -> None:
    """Delete a counter with its uses."""
    state.run(_USES, "DELETE FROM history_uses WHERE counter = ?", key)
    state.delete(COUNTERS, key)
