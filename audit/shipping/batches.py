"""Reads what is to be shipped next, and checks it against the signed head.

A shipped line can be put back into the ledger, so nothing that was not signed may become one.
"""

from collections.abc import Callable
from operator import length_hint
from typing import NamedTuple, NoReturn

import sqlalchemy as sa
from msgspec import Raw, Struct, json
from msgspec.structs import replace

from audit.errors import Tampered
from audit.exports.shipped import LATE, RUNNING, unsigned
from audit.model import leaves
from audit.model.entries import Caller, Intent, now
from audit.model.records import Record, fold
from audit.query import feed
from audit.query.feed import Parts
from audit.stores.shippers import Progress
from audit.stores.tables import entries
from audit.system.pages import PAGE, pages
from audit.tree import merkle
from audit.tree.checkpoints import Checkpoint
from audit.tree.stored_tree import hashes_of

OVERDUE_SECONDS = 3600.0
"""A call that runs longer is shipped as it stands, since its host may be gone for good."""
_IS_RUNNING = (entries.c.outcome == "running") & (
    entries.c.outcome != sa.literal_column("'succeeded'")  # spelt out, for the partial index
)


class _RawCaller(Caller, frozen=True):
    chain: Raw = Raw(b"[]")  # type: ignore[assignment]


class _RawIntent(Intent):
    caller: _RawCaller
    params: Raw = Raw(b"null")  # type: ignore[assignment]


class _RawLeaf(leaves.Leaf):
    """A leaf whose parameters and chain stay JSON, for a line that only copies them."""

    intent: _RawIntent | None = None


_decode_raw = json.Decoder(_RawLeaf).decode


class Outgoing(Struct, gc=False):
    """One line to be sent. It withholds a subject's values, so no erasure need reach a sink."""

    id: str
    text: bytes
    record: Record | None
    """Only for a sink that reads it."""
    keys: tuple[str, ...] = ()
    """The ids of the keys that open it."""
    late: "Outgoing | None" = None
    """What is sent in its place if it has a late outcome, and was sent before without it."""


class ShippingBatch(NamedTuple):
    """Lines, and where the shipper stands once they are sent."""

    lines: list[Outgoing]
    after: Progress
    is_last: bool


class BatchReader:
    """Reads batches, and makes each call's line with `render`."""

    def __init__(self, render: Callable[[Record, Parts], bytes], *, keeps_records: bool) -> None:
        self._render, self._keeps_records = render, keeps_records
        self._decode = leaves.decode if keeps_records or render is not unsigned else _decode_raw
        self._leaf_bytes = 2048
        """The mean size in the last batch, so that not many more leaves are fetched than fit."""

    def read(
        self, connection: sa.Connection, head: Checkpoint, done: Progress, most: int, room: int
    ) -> ShippingBatch:
        """Return the calls that end in the next `most` entries or `room` bytes.

        Raises `Tampered` unless all of them were signed.
        """
        asked = min(most, room // self._leaf_bytes + PAGE)
        stretch = feed.read_stretch(
            connection, done.position, asked, self._line, _refuse, room, self._decode
        )
        if sample := stretch.rows[::16]:
            self._leaf_bytes = sum(length_hint(leaf) for _, leaf in sample) // len(sample) + 1
        root, lines = done.root, stretch.ended
        if stretch.rows or done.position != head.size:
            root = _checked_root(connection, head, done, stretch)
        lines += filter(None, (self._line(parts).late for parts in stretch.amended))
        settled, earlier, is_last = done.settled, stretch.earlier, stretch.end == head.size
        if is_last:  # only now has every call that is not running been sent
            settled, overdue = _overdue(connection, done.settled, stretch.end, min(most, PAGE))
            running = feed.decoded(list(overdue.items()), _refuse)
            lines += [self._line([part], RUNNING) for part in running]
            earlier = earlier | overdue
        _check_included(connection, head, earlier)
        return ShippingBatch(lines, Progress(stretch.end, root, settled, done.serial), is_last)

    def _line(self, parts: Parts, suffix: str = "") -> Outgoing:
        """A further line about a call has an id of its own, or a receiver would drop it."""
        try:
            record = fold(parts, None)
            if suffix:
                record = replace(record, id=record.id + suffix)
            line = Outgoing(record.id, self._render(record, parts), None)
        except (ValueError, ArithmeticError):
            _refuse(parts[0][0])
        if self._keeps_records:
            line.record = record
        if record.withheld:
            boxes = (
                b for _, leaf in parts for b in (leaf.encrypted_intent, leaf.encrypted_outcome)
            )
            line.keys = tuple(box.key for box in boxes if box)
        if record.late and not suffix:
            line.late = self._line(parts, LATE)
        return line


def _overdue(
    connection: sa.Connection, start: int, end: int, most: int
) -> tuple[int, dict[int, bytes]]:
    """The first call from `start` on that may still end, and the intents of those before it."""
    c, cutoff, overdue = entries.c, now() - OVERDUE_SECONDS * 10**6, list[int]()
    running = sa.select(c.position, c.started).where(_IS_RUNNING, c.position >= start)
    for position, started in connection.execute(running.order_by(c.position).limit(most + 1)).all():
        if started > cutoff or len(overdue) == most:
            end = position
            break
        overdue.append(position)
    found = sa.select(c.position, c.leaf).where(c.position.in_(overdue))
    return end, dict(connection.execute(found).all() if overdue else ())


def _checked_root(
    connection: sa.Connection, head: Checkpoint, done: Progress, stretch: feed.Stretch[Outgoing]
) -> bytes:
    """Grow the tree that was shipped by the new leaves, and hold it against the signed one."""
    start, end = done.position, stretch.end
    if not start < end <= head.size:
        _refuse(start)
    edge = [(last + 1 - (1 << level), last + 1) for level, last in merkle.subtrees((0, start))]
    hashes = hashes_of(connection, edge + merkle.consistency_path(end, head.size))
    tree = merkle.Frontier(start, b"".join(hashes[: len(edge)]))
    if start and tree.root != done.root:
        _refuse(start)
    tree.extend(leaf for _, leaf in stretch.rows)
    proof = hashes[len(edge) :]
    if tree.size != end or not merkle.is_consistent(end, tree.root, head.size, head.root, proof):
        _refuse(start)
    return tree.root


def _check_included(connection: sa.Connection, head: Checkpoint, found: dict[int, bytes]) -> None:
    for places in pages(sorted(found)):
        paths = {at: merkle.inclusion_path(at, head.size) for at in places}
        spans = list({span for path in paths.values() for span in path})
        hashes = dict(zip(spans, hashes_of(connection, spans), strict=True))
        for at, path in paths.items():
            node, proof = merkle.leaf_hash(found[at]), [hashes[span] for span in path]
            if not merkle.is_included(node, at, head.size, proof, head.root):
                _refuse(at)


def _refuse(position: int) -> NoReturn:
    said = f"the entries from {position} on are not what was signed: run `deedbook audit verify`"
    raise Tampered(said, position)
