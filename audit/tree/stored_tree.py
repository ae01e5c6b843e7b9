"""The stored tree: its signed head, how it grows, and the nodes of its proofs.

The tree is extended from the signed frontier and never from stored rows, so a signature cannot come
to cover a row that was altered.
"""

import os
from collections.abc import Iterable, Sequence
from typing import Any

import sqlalchemy as sa

from audit.errors import KeyringError, Tampered
from audit.keys.keyring import Keyring
from audit.keys.known_keys import KnownKeys
from audit.model.admin import ADMIN
from audit.model.leaves import REWOUND
from audit.stores import columns, summaries, tables
from audit.stores.announcements import read_chain
from audit.stores.statements import run
from audit.stores.store import Store
from audit.stores.tables import entries
from audit.system.pages import pages
from audit.tree import merkle, rotations
from audit.tree.checkpoints import Checkpoint, PublicKey, Signer
from audit.tree.merkle import HASH, Frontier

Parsed = tuple[bytes, columns.Outline]
_SUMMARIES_MADE_UP = 16
"""How many absent summaries are written along with each new one."""

_HEAD = tables.head.select()
_SIGN = tables.head.update()
_ENDING = columns.NAMES[columns.ENDING]
_IS_RUNNING = entries.c.outcome.concat("") == "running"  # not by its index: the id's is narrower
_SET_OUTCOME = entries.update().where(entries.c.id == sa.bindparam("call"), _IS_RUNNING)


def parse(leaf: bytes) -> Parsed:
    """Pair a leaf with the fields that its search columns need."""
    return leaf, columns.outline(leaf)


def read_head(connection: sa.Connection) -> sa.Row[Any]:
    """Return the row that holds the signed head, or raise `Tampered`."""
    rows = connection.execute(_HEAD).all()
    if len(rows) != 1:
        raise Tampered("the ledger has no single signed head")
    return rows[0]


def is_initialized(store: Store) -> bool:
    """Whether the store has a head or any entry."""
    with store.reading() as connection:
        return any(
            connection.execute(table.select().limit(1)).first()
            for table in (tables.head, entries, tables.pruned)
        )


def is_sealed(store: Store, id: str) -> bool:
    """Whether the tree has a record with this id."""
    with store.reading(prompt=True) as connection:
        return bool(run(connection, "SELECT 1 FROM ledger_entries WHERE id = ? LIMIT 1", id))


def initialize(store: Store, keyring: Keyring) -> None:
    """Give a new ledger its name and an empty, signed tree."""
    signer = Signer(keyring, f"deedbook/{os.urandom(8).hex()}")
    with store.transaction(durable=True) as connection:
        store.exclude_others(connection)
        if connection.execute(_HEAD).first() is None:
            first = {"origin": signer.public.name, "public_key": str(signer.public)}
            first["checkpoint"] = signer.sign(Frontier())
            connection.execute(tables.head.insert().values(frontier=b"", **first))


class Tree:
    """Extends a ledger's tree, for whoever holds its keyring."""

    def __init__(self, store: Store, keyring: Keyring, origin: str | None = None) -> None:
        """Given the ledger's `origin`, it does not ask the store. `append` checks it even so."""
        self.store, self._keyring = store, keyring
        self._trusted: Checkpoint | None = None
        if origin is not None:
            self._signer = Signer(keyring, origin)
            return
        with store.reading() as connection:
            head = read_head(connection)
        self._signer = Signer(keyring, str(head.origin))
        if str(self._signer.public) != head.public_key:
            raise KeyringError(
                f"{keyring.path} is not the keyring of {store.label}: every host that shares a"
                " ledger must be given the keyring that it was made with"
            )

    @property
    def public_key(self) -> PublicKey:
        """The first key, which verifies this tree's checkpoints through every rotation."""
        return self._signer.public

    @property
    def current_key(self) -> PublicKey:
        """The key that signs now."""
        return self._signer.current

    def signed_head(self, connection: sa.Connection) -> Checkpoint:
        """Return the store's checkpoint, or raise `Tampered` unless the ledger's key signed it."""
        signed = self._opened(connection, read_head(connection))
        rotations.missed_by(connection, signed, self._keyring.known)
        return signed

    def check_key(self, head: Checkpoint, known: KnownKeys) -> None:
        """Raise `Tampered` if the head's key was never announced, or `known` had retired it."""
        with self.store.reading() as connection:
            self.signed_head(connection)
        if rotations.were_here(rotations.after(head, known), head.origin):
            raise Tampered(
                f"{rotations.RETIRED}: if you restored it, run `deedbook audit restored`"
            )

    def append(
        self, connection: sa.Connection, leaves: Sequence[Parsed], keys: KnownKeys | None = None
    ) -> Checkpoint:
        """Add leaves and return the signed head, in a transaction that has excluded all others.

        `keys` are those that this same transaction announces. A new checkpoint key is recorded.
        """
        head = read_head(connection)
        signed = self._opened(connection, head)
        tree, known = signed_frontier(head, signed), keys or self._keyring.known
        leaves = _without_repeats(connection, leaves)
        if missed := rotations.missed_by(connection, signed, known):
            records = [rotations.rotation_record(each, known, signed.origin) for each in missed]
            earlier = [each for each in missed if not keys or each != keys.announcements[-1]]
            if rotations.were_here(earlier, signed.origin) and not _tells_of_rewind(leaves):
                records.insert(0, rotations.retired_record(signed))
            leaves = [*map(parse, records), *leaves]
        if not leaves:
            return signed
        rows = [
            (tree.size, *columns.columns(leaf, parts), tree.append(merkle.leaf_hash(leaf)), leaf)
            for leaf, parts in leaves
        ]
        self.store.insert(connection, entries, rows)
        if _magnitude(tree.size) > _magnitude(tree.size - len(rows)):
            self.store.analyze(connection, entries)
        _copy_outcomes(connection, leaves)
        if due := tree.size // summaries.BLOCK - (tree.size - len(rows)) // summaries.BLOCK:
            summaries.extend(connection, due + _SUMMARIES_MADE_UP)
        signed = self._signer.checkpoint(tree, known)
        connection.execute(_SIGN, {"checkpoint": signed.note, "frontier": b"".join(tree.edge)})
        self._trusted = signed
        return signed

    def _opened(self, connection: sa.Connection, head: sa.Row[Any]) -> Checkpoint:
        signed = self._trusted
        if signed is None or signed.note != head.checkpoint:
            signed = self.public_key.open(head.checkpoint, "the ledger's head")
        if not self._keyring.known.succession.startswith(signed.succession):
            self._keyring.follow(read_chain(connection))
        return signed


def _tells_of_rewind(leaves: Sequence[Parsed]) -> bool:
    return any(p.removal is not None and p.intent and p.intent.action == REWOUND for _, p in leaves)


def _without_repeats(connection: sa.Connection, leaves: Sequence[Parsed]) -> Sequence[Parsed]:
    """Leave out each administrative record whose id the ledger has already."""
    ids = [p.intent.id for _, p in leaves if p.intent is not None and p.intent.kind == ADMIN]
    if not ids:
        return leaves
    known: set[str] = set()
    for page in pages(ids):
        known.update(connection.scalars(sa.select(entries.c.id).where(entries.c.id.in_(page))))
    kept = []
    for leaf, parts in leaves:
        if parts.intent is not None and parts.intent.kind == ADMIN:
            if parts.intent.id in known:
                continue
            known.add(parts.intent.id)
        kept.append((leaf, parts))
    return kept


def _magnitude(size: int) -> int:
    return max(size, 128).bit_length() // 3


def signed_frontier(head: sa.Row[Any], signed: Checkpoint) -> Frontier:
    """Return the head's frontier, or raise `Tampered` unless it has the signed root."""
    if isinstance(head.frontier, bytes) and len(head.frontier) == HASH * signed.size.bit_count():
        tree = Frontier(signed.size, head.frontier)
        if tree.root == signed.root:
            return tree
    raise Tampered("the ledger's frontier is not the one that was signed")


def _copy_outcomes(connection: sa.Connection, leaves: Sequence[Parsed]) -> None:
    """Copy onto each running intent the first outcome that was sealed apart from it."""
    halves = (p.intent or p.outcome for _, p in leaves if p.intent is None or p.outcome is None)
    first: dict[object, dict[str, object]] = {}
    for row in outcome_rows(connection, {columns.cell(half.id) for half in halves if half}):
        leaf, parts = parse(row.leaf)
        if parts.outcome is not None and not parts.outcome.late:
            ending = columns.columns(leaf, parts)[columns.ENDING]
            first.setdefault(row.id, dict(zip(_ENDING, ending, strict=True), call=row.id))
    if first:
        connection.execute(_SET_OUTCOME, list(first.values()))


_OUTCOMES = (
    sa.select(entries.c.position, entries.c.id, entries.c.leaf)
    # `+ 0` keeps the planner on the index of ids.
    .where(entries.c.id.in_(sa.bindparam("ids")), (entries.c.started + 0).is_(None))
)


def outcome_rows(connection: sa.Connection, ids: Iterable[object]) -> list[sa.Row[Any]]:
    """The leaves that hold only an outcome of these calls, in the tree's order."""
    found = [row for page in pages(ids) for row in connection.execute(_OUTCOMES, {"ids": page})]
    return sorted(found, key=lambda row: row.position)


def hashes_of(connection: sa.Connection, path: Sequence[merkle.Span]) -> list[bytes]:
    """The hash of each node of a proof."""
    parts = [list(merkle.subtrees(span)) for span in path]
    wanted = {last for part in parts for _, last in part}
    stored: dict[int, bytes] = {}
    for table in (entries, tables.pruned):
        rows = sa.select(table.c.position, table.c.hashes).where(table.c.position.in_(wanted))
        stored.update((position, hashes) for position, hashes in connection.execute(rows))
    if missing := wanted - stored.keys():
        raise Tampered(f"entry {min(missing)} is missing", min(missing))
    return [
        merkle.root_of([stored[last][level * HASH :][:HASH] for level, last in part])
        for part in parts
    ]
