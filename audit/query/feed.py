"""The order of the feed and of shipping: calls by the place in the tree at which each ended."""

from bisect import bisect_right
from collections.abc import Callable, Collection, Iterator
from itertools import accumulate
from operator import itemgetter, length_hint
from typing import Generic, NamedTuple, TypeVar

import sqlalchemy as sa

from audit.model import leaves
from audit.model.leaves import Leaf
from audit.stores.statements import read_bulk
from audit.stores.tables import entries
from audit.system.pages import pages

T = TypeVar("T")
Parts = list[tuple[int, Leaf]]
"""A call's leaves with their positions: its intent, and then the others in order."""
_FROM = "SELECT position, leaf FROM ledger_entries WHERE position >= ? ORDER BY position LIMIT ?"
_OF_CALLS = sa.select(entries.c.position, entries.c.leaf).where(
    entries.c.id.in_(sa.bindparam("ids"))
)


class Stretch(NamedTuple, Generic[T]):
    """Consecutive entries, and the calls that they complete, as those stood at `end`."""

    end: int
    rows: list[tuple[int, bytes]]
    earlier: dict[int, bytes]
    """The leaves from before the stretch that its calls begin with."""
    ended: list[T]
    amended: list[Parts]
    """Calls that had ended before, and have been given another outcome here."""
    full: bool
    """Whether more entries may follow."""


def read_stretch(
    connection: sa.Connection,
    start: int,
    most: int,
    make: Callable[[Parts], T],
    damaged: Callable[[int], None],
    most_bytes: int | None = None,
    decode: Callable[[bytes], Leaf] = leaves.decode,
) -> Stretch[T]:
    """Read up to `most` entries from `start` on. `damaged` is told of any that cannot be read.

    Each call goes through `make` at once, so that its leaves need not stay in memory.
    """
    rows = read_bulk(connection, _FROM, start, most)
    full = len(rows) == most
    if most_bytes is not None and (fitting := _fitting(rows, most_bytes)) < len(rows):
        rows, full = rows[:fitting], True
    ended: dict[int, T] = {}
    halves: dict[str, Parts] = {}
    for part in decoded(rows, damaged, decode):
        position, leaf = part
        if leaf.intent is not None and leaf.outcome is not None:
            ended[position] = make([part])
        else:
            halves.setdefault(call_of(leaf), []).append(part)
    related = dict(rows_of(connection, halves))
    earlier = {at: leaf for at, leaf in related.items() if at < start}
    whole = [row for row in rows if row[0] in related and row[0] in ended] if related else []
    for position, leaf in decoded([*earlier.items(), *whole], damaged):
        halves.get(call_of(leaf), []).append((position, leaf))
    amended = []
    for parts in map(in_order, halves.values()):
        if (at := _ends_at(parts)) is not None and at >= start:
            ended[at] = make(parts)
        elif at is not None:
            amended.append(parts)
    end = rows[-1][0] + 1 if rows else start
    return Stretch(end, rows, earlier, [ended[at] for at in sorted(ended)], amended, full)


def rows_of(connection: sa.Connection, calls: Collection[str]) -> list[tuple[int, bytes]]:
    """Return the position and the leaf of every entry of these calls."""
    found = (connection.execute(_OF_CALLS, {"ids": page}) for page in pages(calls))
    return [(at, leaf) for rows in found for at, leaf in rows]


def decoded(
    rows: list[tuple[int, bytes]],
    damaged: Callable[[int], None],
    decode: Callable[[bytes], Leaf] = leaves.decode,
) -> Iterator[tuple[int, Leaf]]:
    """Decode leaves, and leave out those that `damaged` is told of."""
    for position, text in rows:
        try:
            leaf = decode(text)
        except (ValueError, TypeError):
            leaf = Leaf()
        if leaf.intent is None and leaf.outcome is None:
            damaged(position)
        else:
            yield position, leaf


def call_of(leaf: Leaf) -> str:
    """Return the id of the call that a leaf belongs to."""
    half = leaf.intent or leaf.outcome
    assert half is not None
    return half.id


def in_order(parts: Parts) -> Parts:
    """Put a call's intent first, and its other leaves in the order of the tree."""
    return sorted(parts, key=lambda part: (part[1].intent is None, part[0]))


def _ends_at(parts: Parts) -> int | None:
    """The position from which the tree holds both the intent and the outcome."""
    begun, first = parts[0]
    outcomes = (at for at, leaf in parts if leaf.outcome is not None and not leaf.outcome.late)
    if first.intent is None or (finished := next(outcomes, None)) is None:
        return None
    return max(begun, finished)


def _fitting(rows: list[tuple[int, bytes]], room: int) -> int:
    """How many of the rows fit. The first always does."""
    sizes = accumulate(map(length_hint, map(itemgetter(1), rows)))
    return bisect_right(list(sizes), room) or 1
