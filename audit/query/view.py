"""Reading a ledger: all of it, or one tenant's part."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from itertools import islice
from typing import Any, NamedTuple, TypeVar

import sqlalchemy as sa

from audit.errors import NotFound, StoreUnavailable, Tampered
from audit.model import leaves
from audit.model.records import Branch, Record, fold
from audit.model.tenants import ANY_TENANT, NO_TENANT, Tenants
from audit.query import stats
from audit.query.feed import Parts, read_stretch
from audit.query.filters import Filter, check_field
from audit.query.searches import Cursor
from audit.query.summaries import Summary, summarize
from audit.query.would_deny import ObservedCheck, by_check
from audit.state.budgets import Budgets, Fullest
from audit.stores.store import Store
from audit.stores.subject_keys import SubjectKeys
from audit.stores.tables import entries
from audit.system.logger import logger
from audit.system.pages import PAGE
from audit.system.times import When, parse_duration, parse_time, to_microseconds
from audit.system.uninterruptible import uninterruptible
from audit.tree import merkle, stored_tree
from audit.tree.checkpoints import Checkpoint
from audit.tree.receipts import Consistency, Inclusion, Receipt
from audit.witnesses.stored import with_cosignatures

T = TypeVar("T")
_ROWS = sa.select(entries.c.position, entries.c.id, entries.c.leaf, entries.c.started)
_POLL_SECONDS = 0.05
_FEED_PAGES = 20
"""How many pages of entries one request for the feed searches."""


class FeedPage(NamedTuple):
    """Calls in the order of sealing, the position to ask from next, and whether more wait there."""

    records: list[Record]
    next: int
    more: bool


class LogView:
    """Read-only access to a ledger: queries, statistics and proofs.

    Every read sees every call that the processes of this folder made before it.

    Filters are fields of the record, or dotted paths into them, and `since`, `until`, `on_behalf`,
    `would_deny`, `omit_allowed` (an action whose calls are left out unless they were denied) and
    `exactly` (the key of one of a summary's shares, by field).
    Administrative records are left out unless `kind`, `id` or a `deedbook.` selector asks for them.
    No connection is held between the pages of a result.
    """

    def __init__(
        self,
        store: Store,
        subjects: SubjectKeys | None,
        catch_up: Callable[[], None],
        report: Callable[[Tampered], None],
        tenants: frozenset[str | Tenants] = frozenset(),
    ) -> None:
        """`report` is told of each sign of tampering that a read comes upon."""
        self._store, self._subjects, self._catch_up = store, subjects, catch_up
        self._report, self._tenants = report, tenants
        self._skipped: set[int] | None = None

    def for_tenant(self, tenant: str | None) -> "LogView":
        """Return a view of one tenant's records, proofs and figures only. None is a tenant."""
        narrower = self._tenants | {NO_TENANT if tenant is None else tenant}
        return LogView(self._store, self._subjects, self._catch_up, self._report, narrower)

    def skipping_damaged(self, skipped: set[int]) -> "LogView":
        """Return a view that leaves out records that cannot be read, where this one would raise.

        It adds their positions to `skipped`, and they still count as a failed verification.
        """
        view = LogView(self._store, self._subjects, self._catch_up, self._report, self._tenants)
        view._skipped = skipped
        return view

    def query(
        self,
        *,
        limit: int | None = None,
        newest_first: bool = False,
        after: str | None = None,
        **filters: Any,
    ) -> Iterator[Record]:
        """Yield records by the time they started. `after` is the `cursor` of the last one seen."""
        if limit is not None and limit < 0:
            raise ValueError("limit must not be negative")
        wanted, last = self._filter(filters), _parse_cursor(after)
        self._catch_up()
        size = min(limit, PAGE) if limit and not wanted.others else PAGE
        return islice(self._pages(wanted, newest_first, last, size), limit)

    def get(self, id: str) -> Record:
        """Return the record with this id, or raise `NotFound`."""
        record = next(self.query(id=str(id), limit=1), None)
        if record is None:
            raise NotFound(f"there is no record {id!r}")
        return record

    def tree(self, id: str) -> Iterator[Branch]:
        """Yield the record, and then the calls made under it, depth first."""
        return self._descend(self.get(id))

    def stats(
        self,
        by: str | Sequence[str] = (),
        *,
        every: str | timedelta | None = None,
        top: int | None = None,
        **filters: Any,
    ) -> list[stats.Group]:
        """Group calls by fields, with the count, spend and latency of each group.

        The commonest groups first. With `every`, one group per span of time, earliest first.
        """
        fields = [check_field(name) for name in ([by] if isinstance(by, str) else by)]
        span = parse_duration(every) if isinstance(every, str) else every
        if (span is not None and span <= timedelta(0)) or (top is not None and top < 0):
            raise ValueError("every and top must be positive")
        wanted = self._filter(filters)
        if wanted.others or not set(fields) <= set(stats.COLUMNS):
            groups = stats.from_records(self.query(**filters), fields, span)
        else:
            self._catch_up()
            groups = stats.from_columns(self._store, wanted, fields, span, top)
        groups = sorted(groups, key=lambda group: (-group.count, str(group.key)))[:top]
        return groups if span is None else sorted(groups, key=lambda group: group.key["time"])

    @uninterruptible
    def summary(
        self,
        since: When,
        until: When,
        *,
        every: timedelta,
        top: int,
        **filters: Any,
    ) -> Summary:
        """Return several `stats` of a period at once."""
        wanted = self._filter(filters)
        if wanted.others:
            raise ValueError(f"a summary cannot be filtered by {', '.join(wanted.others)}")
        period = range(to_microseconds(parse_time(since)), to_microseconds(parse_time(until)))
        self._catch_up()
        with self._reading() as connection:
            return summarize(self._store, connection, wanted, period, every, top)

    @uninterruptible
    def would_deny(self, **filters: Any) -> list[ObservedCheck]:
        """Count the calls that each observed check would have refused."""
        wanted = self._filter(filters | {"would_deny": True})
        if wanted.others:
            raise ValueError(f"these counts cannot be filtered by {', '.join(wanted.others)}")
        self._catch_up()
        with self._reading() as connection:
            return by_check(connection, wanted.search(connection).conditions)

    def budgets(self, limit: int, *, tenant: str | Tenants | None = None) -> Fullest:
        """Return the fullest of the budgets that have been drawn on."""
        within = self._tenants if tenant in (None, ANY_TENANT) else self._tenants | {tenant}
        owners = [each if isinstance(each, str) else None for each in within]
        return Budgets(self._store).fullest(limit, owners)

    @uninterruptible
    def count(self, *, limit: int | None = None, **filters: Any) -> int:
        """Count the records that match the filters, and stop at `limit`."""
        wanted = self._filter(filters)
        if wanted.others:
            return sum(1 for _ in self.query(limit=limit, **filters))
        self._catch_up()
        with self._reading() as connection:
            return wanted.search(connection).size(connection, limit)

    def follow(
        self, *, start: int | None = None, stop: threading.Event | None = None, **filters: Any
    ) -> Iterator[Record]:
        """Yield each call that ends from now on, once, in sealing order, until `stop` is set.

        `start` is a place in the tree, such as a checkpoint's size, to begin from instead.
        """
        start = self.checkpoint().size if start is None else start
        return self._follow(self._filter(filters), start, stop or threading.Event())

    def feed(self, start: int = 0, *, limit: int = 100, **filters: Any) -> FeedPage:
        """Return the calls that ended from the position `start` on, in the order of sealing.

        Asking again from each page's `next` gives every call once, however late its host was.
        """
        if start < 0 or limit < 1:
            raise ValueError("start must not be negative, and limit must be positive")
        wanted, size = self._filter(filters), self.checkpoint().size
        if start > size:
            raise NotFound(f"the ledger has no position {start}: it is another, or was restored")
        found: list[Record] = []
        for _ in range(_FEED_PAGES):
            start, records, full = self._ended_from(start, wanted)
            found += records
            if len(found) > limit:
                return FeedPage(found[:limit], found[limit - 1].tree_size or start, more=True)
            if not full:
                break
        return FeedPage(found, start, more=full)

    @uninterruptible
    def checkpoint(self) -> Checkpoint:
        """Return the signed head. Kept elsewhere, it pins everything recorded so far."""
        self._catch_up()
        with self._reading() as connection:
            return _head(connection)

    @uninterruptible
    def prove(self, id: str) -> Receipt:
        """Return a receipt that proves a record to be in the signed tree.

        Its checkpoint is the latest that witnesses have cosigned, once that covers the record.
        """
        positions = self.get(id).positions
        with self._reading() as connection:
            latest, later = _head(connection), None
            head = with_cosignatures(connection, latest, max(positions) + 1)
            if head.succession != latest.succession:
                path = merkle.consistency_path(head.size, latest.size)
                later = Consistency(latest.note, tuple(stored_tree.hashes_of(connection, path)))
            found = connection.execute(_ROWS.where(entries.c.position.in_(positions)))
            held = {row.position: row.leaf for row in found}
            if len(held) < len(positions):
                raise NotFound(f"the record {id!r} has just been pruned")
            proven = []
            for place in positions:
                leaf = held[place]
                proof = stored_tree.hashes_of(connection, merkle.inclusion_path(place, head.size))
                node = merkle.leaf_hash(leaf)
                if not merkle.is_included(node, place, head.size, proof, head.root):
                    raise Tampered(f"record {id} is not in the signed tree", place, id)
                proven.append(Inclusion(place, leaf.decode(), tuple(proof)))
        return Receipt(id, head.note, tuple(proven), later)

    @uninterruptible
    def prove_since(self, older: Checkpoint | str) -> Consistency:
        """Return a proof that the ledger has only grown since a checkpoint."""
        size = Checkpoint.parse(str(older)).size
        self._catch_up()
        with self._store.reading() as connection:
            head = _head(connection)
            if size > head.size:
                raise Tampered(f"the ledger has {head.size} entries, and the checkpoint {size}")
            path = merkle.consistency_path(size, head.size) if size else []
            return Consistency(head.note, tuple(stored_tree.hashes_of(connection, path)))

    @contextmanager
    def _reading(self) -> Iterator[sa.Connection]:
        try:
            with self._store.reading() as connection:
                yield connection
        except Tampered as error:
            self._report(error)
            raise

    def _filter(self, filters: dict[str, Any]) -> Filter:
        return Filter.of(filters, self._tenants, self._subjects.digest if self._subjects else None)

    def _pages(
        self, wanted: Filter, backwards: bool, last: Cursor | None, size: int
    ) -> Iterator[Record]:
        while True:
            rows, records = self._page(wanted, backwards, last, size)
            yield from filter(wanted.admits, records)
            if len(rows) < size:
                return
            last = rows[-1].started, rows[-1].position

    @uninterruptible
    def _page(
        self, wanted: Filter, backwards: bool, last: Cursor | None, size: int
    ) -> tuple[Sequence[Any], list[Record]]:
        known = set(self._skipped or ())
        with self._reading() as connection:
            page = wanted.search(connection).page(connection, _ROWS, last, size, backwards)
            rows = connection.execute(page).all()
            records = self._records(connection, rows)
        if self._skipped and (damaged := self._skipped - known):
            self._report(_unreadable(min(damaged)))
        return rows, records

    def _records(self, connection: sa.Connection, rows: Sequence[Any]) -> list[Record]:
        apart: dict[str, list[sa.Row[Any]]] = {}
        for row in stored_tree.outcome_rows(connection, {row.id for row in rows}):
            apart.setdefault(row.id, []).append(row)
        calls = self._readable(rows, lambda row: _leaves(row, apart.get(row.id, ())))
        return self._folded(connection, [row for row in rows if row.position in calls], calls)

    def _folded(
        self, connection: sa.Connection, rows: Sequence[Any], calls: dict[int, Parts]
    ) -> list[Record]:
        encrypted_parts = (
            b
            for row in rows
            for _, f in calls[row.position]
            for b in (f.encrypted_intent, f.encrypted_outcome)
        )
        needed = {encrypted.key for encrypted in encrypted_parts if encrypted}
        keys = self._subjects.find(connection, needed) if self._subjects and needed else None
        records = self._readable(rows, lambda row: fold(calls[row.position], keys)).values()
        # The leaf has the last word on whose a record is, whatever became of the column.
        return [
            record
            for record in records
            if self._tenants <= {NO_TENANT if record.tenant is None else record.tenant}
        ]

    def _readable(self, rows: Sequence[Any], read: Callable[[Any], T]) -> dict[int, T]:
        """Return what `read` makes of each row, by position. A row that it fails on is damaged."""
        found = {}
        for row in rows:
            try:
                found[row.position] = read(row)
            except (ValueError, TypeError, ArithmeticError, Tampered) as error:
                damage = error if isinstance(error, Tampered) else _unreadable(row.position)
                if self._skipped is None:
                    raise damage from None
                self._skipped.add(row.position)
        return found

    def _descend(self, root: Record) -> Iterator[Branch]:
        levels, above = [iter([root])], list[str]()
        while levels:
            record = next(levels[-1], None)
            del above[len(levels) - 1 :]
            if record is None:
                levels.pop()
            elif record.id not in above:
                yield Branch(len(above), record)
                above.append(record.id)
                levels.append(self._pages(self._filter({"parent": record.id}), False, None, 100))

    def _follow(self, wanted: Filter, start: int, stop: threading.Event) -> Iterator[Record]:
        away = False
        while not stop.is_set():
            try:
                if not away:
                    self._catch_up()
                start, records, full = self._ended_from(start, wanted)
            except StoreUnavailable as error:
                if not away:
                    logger.warning("waiting for the store: %s", error)
                away = True
                stop.wait(_POLL_SECONDS)
                continue
            away = False
            yield from records
            if not full:
                stop.wait(_POLL_SECONDS)

    @uninterruptible
    def _ended_from(self, start: int, wanted: Filter) -> tuple[int, list[Record], bool]:
        """Return where a page of entries ends, the calls that end in it, and if it was full."""
        with self._reading() as connection:
            stretch = read_stretch(connection, start, PAGE, list, self._pass_over)
            calls = {parts[0][0]: parts for parts in stretch.ended}
            admitted = sa.and_(*wanted.conditions).label("admitted")
            asked = sa.select(entries.c.position, admitted).where(entries.c.position.in_(calls))
            rows = {row.position: row for row in (connection.execute(asked) if calls else ())}
            records = self._folded(
                connection, [rows[at] for at in calls if rows[at].admitted], calls
            )
        return stretch.end, list(filter(wanted.admits, records)), stretch.full

    def _pass_over(self, position: int) -> None:
        if self._skipped is None:
            raise _unreadable(position)
        self._skipped.add(position)


def _head(connection: sa.Connection) -> Checkpoint:
    try:
        return Checkpoint.parse(str(stored_tree.read_head(connection).checkpoint))
    except ValueError:
        raise Tampered("the ledger's head is not a checkpoint") from None


def _leaves(first: sa.Row[Any], later: Sequence[sa.Row[Any]]) -> list[tuple[int, leaves.Leaf]]:
    return [_decoded(first, intent=True), *(_decoded(row, intent=False) for row in later)]


def _decoded(row: sa.Row[Any], *, intent: bool) -> tuple[int, leaves.Leaf]:
    try:
        leaf = leaves.decode(row.leaf)
        if (leaf.intent is not None) == intent:
            return row.position, leaf
    except (ValueError, TypeError):
        pass
    raise _unreadable(row.position)


def _unreadable(position: int) -> Tampered:
    return Tampered(f"entry {position} cannot be read: run `deedbook audit verify`", position)


def _parse_cursor(cursor: str | None) -> Cursor | None:
    if cursor is None:
        return None
    parts = cursor.split("_")
    if len(parts) != 2 or not all(part.isdecimal() and len(part) < 19 for part in parts):
        raise ValueError("after must be the cursor of a record")
    return int(parts[0]), int(parts[1])
