"""Stored summaries: the totals of blocks of entries, so that counting a period reads few rows.

A block is `BLOCK` entries in the tree's order, or eight blocks of the next width down. Its summary
is written once, when the tree has grown past it. It lists the calls that were still running then,
and a reader counts those from their entries, as it does wherever a summary is absent.

Wide blocks are slow to add up, as each may name every principal. So the first two, three and so on
of a block's wide parts also get a summary together, as a *run*.

Each breakdown has a column of its own, so a reader fetches only those that it needs.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

import msgspec
import sqlalchemy as sa

from audit.errors import Tampered
from audit.model.admin import ADMIN
from audit.model.entries import Ending
from audit.stores.statements import read_bulk
from audit.stores.tables import entries, summaries
from audit.stores.totals import (
    BREAKDOWNS,
    COUNTED,
    Breakdown,
    CallColumns,
    Group,
    KeyTally,
    Name,
    Totals,
    as_one_row,
    calls_of,
    count,
    gathered,
    merged,
    read_calls,
    spend_of,
    uncountable,
)
from audit.system.logger import logger
from audit.system.pages import pages

BLOCK = 4096
_PARTS = 8
_WIDE = 2**18
"""Blocks of this width or more are joined into runs."""
_MOST_BYTES = 8 * 2**20
"""A breakdown whose parts are larger than this in all is not merged: sealing would pause."""
_MOST_DETAILED_BYTES = 2 * 2**20
"""A larger detailed breakdown has about a key for each call, so merging would save nothing."""
_MINUTE = 60 * 10**6
_SPANS = [_MINUTE * minutes for minutes in (1, 5, 15, 30, 60, 180, 360, 720, 1440)]
_MOST_SPANS = 48
_ALWAYS = range(-(2**63), 2**63 - 1)

_C, _S = entries.c, summaries.c
_BEGAN = _C.started + 0  # keeps the planner on positions, and off the index of times
_IN_RANGE = as_one_row(
    COUNTED.where(
        _C.position.between(sa.bindparam("first"), sa.bindparam("last")),
        _BEGAN.between(
            sa.bindparam("since", type_=sa.BigInteger), sa.bindparam("through", type_=sa.BigInteger)
        ),
        _C.kind != ADMIN,
    )
)
_LISTED = as_one_row(COUNTED.where(_C.position.in_(sa.bindparam("listed")), _C.kind != ADMIN))
_HEADINGS = sa.select(
    *(_S.width, _S.start, _S.earliest, _S.latest),
    *(sa.func.length(_S[each.name]) for each in BREAKDOWNS),
)
_OF_THESE = _HEADINGS.where(_S.width == sa.bindparam("width"), _S.start.in_(sa.bindparam("starts")))
_ENDS = sa.select(
    *(sa.select(f(_C.position)).scalar_subquery() for f in (sa.func.min, sa.func.max))
)

_TYPES: dict[str, Any] = {"outcome": Ending, "started": int}
"""No group is stored as running: its calls would stay so after they had ended."""
_encode = msgspec.msgpack.Encoder().encode
_decode_running = msgspec.msgpack.Decoder(list[int]).decode


@cache
def _decoders(breakdown: Breakdown) -> tuple[Any, Any]:
    """The readers of a column and of one tally in it, which stays as bytes until it is wanted."""
    *by, key = (_TYPES.get(name, Name) for name in (*breakdown.by, breakdown.key))
    kinds = list[tuple[tuple[*by], memoryview]], KeyTally[key]  # type: ignore[valid-type]
    return msgspec.msgpack.Decoder(kinds[0]).decode, msgspec.msgpack.Decoder(kinds[1]).decode


class Sought(NamedTuple):
    """The breakdowns that a reader needs, and a test of which groups it has a use for."""

    breakdowns: Sequence[Breakdown]
    admits: Callable[[Breakdown, Group], bool] = lambda breakdown, group: True


class _Heading(NamedTuple):
    """A summary's block, and when its first and last calls began. Both are 0 if it has none."""

    width: int
    start: int
    earliest: int
    latest: int

    @property
    def span(self) -> int:
        """The length of its spans of time. It divides that of any chart that the block fits in."""
        lasted = self.latest - self.earliest
        return next((span for span in _SPANS if lasted <= span * _MOST_SPANS), _SPANS[-1])


_Sizes = dict[Breakdown, int]
"""The bytes of each breakdown that a summary has."""


@dataclass
class _PartialCount:
    """The totals of some entries' calls, with what a summary of them needs besides."""

    totals: Totals = field(default_factory=dict)
    running: list[int] = field(default_factory=list)
    times: list[int] = field(default_factory=list)
    """Among them are the earliest and the latest start."""

    def add(self, more: "_PartialCount") -> None:
        for breakdown, groups in more.totals.items():
            self.totals.setdefault(breakdown, []).extend(groups)
        self.running += more.running
        self.times += more.times

    def agrees(self, other: "_PartialCount", span: int) -> bool:
        """Whether both have the same totals, in spans of this length."""
        for breakdown in self.totals:
            ours, theirs = (gathered(each.totals, breakdown, span) for each in (self, other))
            if ours.keys() != theirs.keys():
                return False
            for group, tallies in ours.items():
                a, b = _as_one(tallies), _as_one(theirs[group])
                if a != b and (calls_of([a]), spend_of([a])) != (calls_of([b]), spend_of([b])):
                    return False
        return True


def _as_one(tallies: list[KeyTally[Any]]) -> KeyTally[Any]:
    return tallies[0] if len(tallies) == 1 else merged(tallies)


def of_period(
    connection: sa.Connection, sought: Sought, period: range, span: int
) -> Iterator[Totals]:
    """Yield parts that count each call of a period once, in spans that divide `span`.

    They may also hold groups that are not sought.
    """
    held = _held(connection)
    width = _widest_below(held.stop + 1)
    return (part.totals for part in _parts(connection, sought, held, width, period, span))


def extend(connection: sa.Connection, most: int | None = None) -> None:
    """Write the summaries that are due, for up to `most` more of the narrowest blocks.

    A summary that cannot be written is left out, since that must not stop sealing.
    """
    connection.exec_driver_sql("SAVEPOINT summaries")
    try:
        held = _held(connection)
        known = _S.width == BLOCK, _S.start.between(held.start, held.stop)
        last = connection.scalar(sa.select(sa.func.max(_S.start)).where(*known))
        done = held.start if last is None else int(last) + BLOCK
        for stop in range(done - done % BLOCK + BLOCK, held.stop + 1, BLOCK)[:most]:
            width = BLOCK
            while stop % width == 0 and stop - width >= held.start:
                below = _widest_below(width)
                parts = [(below, at) for at in range(stop - width, stop, below)] if below else []
                if not _write(connection, width, stop - width, parts):
                    break
                start = stop - stop % (width * _PARTS)
                if stop - start in _runs(width) and start >= held.start:
                    parts = [(stop - start - width, start), (width, stop - width)]
                    _write(connection, stop - start, start, parts)
                width *= _PARTS
    except sa.exc.DBAPIError as error:
        connection.exec_driver_sql("ROLLBACK TO summaries")  # raises if the transaction is lost
        logger.warning("a summary was left out: %s", str(error.orig).partition("\n")[0])
    connection.exec_driver_sql("RELEASE summaries")


def drop_before(connection: sa.Connection, position: int) -> None:
    """Delete each summary that counts an entry before this position."""
    connection.execute(summaries.delete().where(_S.start < position))


def check(connection: sa.Connection) -> None:
    """Raise `Tampered` unless each summary says what its parts do, and so what its entries do."""
    held = _held(connection)
    blocks = {BLOCK * _PARTS**level for level in range(32)}
    steps = {width: width for width in blocks} | {r: w * _PARTS for w in blocks for r in _runs(w)}
    for row in connection.execute(_HEADINGS.order_by(_S.width, _S.start)).all():
        heading, sizes = _described(row)
        width, start, *_ = heading
        try:
            sound = (
                bool(sizes) and _is_whole(heading) and width in steps and start % steps[width] == 0
            )
            sound = sound and start in held and start + width <= held.stop
            if sound and all(
                expected == heading and whole.agrees(_read(connection, lot, heading), heading.span)
                for lot, expected, whole in _counted(connection, list(sizes), width, start)
            ):
                continue
        except Tampered:
            pass
        raise Tampered(
            f"the summary of {width!r} entries from {start!r} on was changed. To have the"
            f" summaries made anew, delete every row of {summaries.name}"
        )


def _held(connection: sa.Connection) -> range:
    first, last = connection.execute(_ENDS).one()
    return range(0) if first is None else range(first, last + 1)


def _widest_below(size: int) -> int:
    """The greatest width of a block that is less than `size`, or 0."""
    below, width = 0, BLOCK
    while width < size:
        below, width = width, width * _PARTS
    return below


def _runs(width: int) -> range:
    """The widths of the runs of such blocks, the longest first."""
    return range(width * (_PARTS - 1), width, -width) if width >= _WIDE else range(0)


def _is_whole(heading: _Heading) -> bool:
    return all(type(number) is int for number in heading)


def _described(row: Sequence[Any]) -> tuple[_Heading, _Sizes]:
    sizes = zip(BREAKDOWNS, row[4:], strict=True)
    return _Heading(*row[:4]), {breakdown: size for breakdown, size in sizes if size is not None}


def _parts(
    connection: sa.Connection,
    sought: Sought,
    held: range,
    width: int,
    period: range,
    span: int | None,
) -> Iterator[_PartialCount]:
    """Use the widest summaries that fit, and open each block that the period's ends cut.

    With no `span`, a summary of `held` is being counted: it is not its own part, and each part
    keeps the shortest spans that it has.
    """
    blocks, is_counting = [held], span is None

    def serves(heading: _Heading, sizes: _Sizes) -> bool:
        fits = heading.earliest in period and heading.latest in period
        fits = fits and (span is None or span % heading.span == 0)
        return fits and all(breakdown in sizes for breakdown in sought.breakdowns)

    while width >= BLOCK:
        for run in _runs(width):
            firsts = [block.start for block in blocks if len(block) >= run + is_counting]
            found = _headings(connection, run, firsts)
            used = {start: each[0] for start, each in found.items() if serves(*each)}
            yield from (_read(connection, sought, heading) for heading in used.values())
            blocks = [block[run:] if block.start in used else block for block in blocks]
        starts = [at for b in blocks if b for at in range(b.start - b.start % width, b.stop, width)]
        found, blocks = _headings(connection, width, starts), []
        for start in starts:
            block = range(max(start, held.start), min(start + width, held.stop))
            heading, sizes = found[start] if start in found and len(block) == width else (None, {})
            if heading and (heading.latest < period.start or heading.earliest >= period.stop):
                continue
            if heading and serves(heading, sizes):
                yield _read(connection, sought, heading)
            else:
                blocks.append(block)
        width //= _PARTS
    for block in blocks:
        places = {"first": block.start, "last": block.stop - 1}
        times = {"since": period.start, "through": period.stop - 1}
        yield _part(read_calls(connection, _IN_RANGE, **places, **times), sought, span or _MINUTE)


def _headings(
    connection: sa.Connection, width: int, starts: Sequence[int]
) -> dict[int, tuple[_Heading, _Sizes]]:
    found = [
        _described(row)
        for page in pages(starts)
        for row in connection.execute(_OF_THESE, {"width": width, "starts": page})
    ]
    if not all(_is_whole(heading) for heading, _ in found):
        raise uncountable()
    return {heading.start: (heading, sizes) for heading, sizes in found}


def _part(calls: CallColumns, sought: Sought, span: int) -> _PartialCount:
    made = _PartialCount(count(calls, span, sought.breakdowns))
    if "running" in calls.outcome:
        pairs = zip(calls.position, calls.outcome, strict=True)
        made.running = [position for position, outcome in pairs if outcome == "running"]
    if calls.started:
        made.times = [min(calls.started), max(calls.started)]
    return made


def _read(connection: sa.Connection, sought: Sought, heading: _Heading) -> _PartialCount:
    """A summary's totals, with the calls that it lists as running counted as they now stand."""
    width, start, earliest, latest = heading
    names = ", ".join(breakdown.name for breakdown in sought.breakdowns)
    query = f"SELECT running, {names} FROM ledger_summaries WHERE width = ? AND start = ?"  # noqa: S608
    made, block = _PartialCount(), range(start, start + width)
    try:
        ((listed, *stored),) = read_bulk(connection, query, width, start)
        running = sorted({position for position in _decode_running(listed) if position in block})
        for breakdown, column in zip(sought.breakdowns, stored, strict=True):
            groups, tally = _decoders(breakdown)
            made.totals[breakdown] = [
                (group, tally(data))
                for group, data in groups(column)
                if sought.admits(breakdown, group)
            ]
    except (ValueError, TypeError):
        raise uncountable() from None
    made.times = [earliest, latest] if any(made.totals.values()) else []
    for page in pages(running):
        calls = read_calls(connection, _LISTED, listed=page)
        made.add(_part(calls, sought, heading.span))
    return made


def _counted(
    connection: sa.Connection, breakdowns: list[Breakdown], width: int, start: int
) -> Iterator[tuple[Sought, _Heading, _PartialCount]]:
    """Count a block from its entries, or from its parts: one breakdown at a time, for memory."""
    block, below = range(start, start + width), _widest_below(width)
    for lot in map(Sought, [[each] for each in breakdowns] if below else [breakdowns]):
        whole = _PartialCount()
        for part in _parts(connection, lot, block, below, _ALWAYS, None):
            whole.add(part)
        times = min(whole.times, default=0), max(whole.times, default=0)
        yield lot, _Heading(width, start, *times), whole


def _mergeable(connection: sa.Connection, places: list[tuple[int, int]]) -> list[Breakdown]:
    """The breakdowns that all of some summaries have, and that are not too large."""
    parts = [s for width, at in places for _, s in _headings(connection, width, [at]).values()]
    found = {each: [sizes[each] for sizes in parts if each in sizes] for each in BREAKDOWNS}
    return [
        each
        for each, has in found.items()
        if len(has) == len(places)
        and sum(has) <= (_MOST_DETAILED_BYTES if each.is_detailed else _MOST_BYTES)
    ]


def _write(connection: sa.Connection, width: int, start: int, parts: list[tuple[int, int]]) -> bool:
    """Write a summary, given the width and start of its parts. False if it gets none."""
    row: dict[str, object] = {}
    try:
        for lot, heading, whole in _counted(
            connection, _mergeable(connection, parts), width, start
        ):
            row |= heading._asdict() | {"running": _encode(sorted(whole.running))}
            for breakdown in lot.breakdowns:
                groups = gathered(whole.totals, breakdown, heading.span).items()
                ended = [(g, _encode(_as_one(each))) for g, each in groups if g[0] != "running"]
                row[breakdown.name] = _encode(ended)
    except Tampered:  # `verify` names the cause
        return False
    if row:
        connection.execute(summaries.insert(), row)
    return bool(row)
