"""Erasure: destroying a data subject's keys, those that reach the store only afterwards too.

Each erasure commits with its own record, which names the subject by a tag. A key that was made
before that record, and has waited in a journal or in a process's memory, is held against it.
"""

import time
from collections.abc import Callable, Iterable, Sequence
from hashlib import sha256

import sqlalchemy as sa

from audit.model import leaves
from audit.model.entries import Kind
from audit.model.leaves import ERASE, ITSELF, Leaf, Removal
from audit.model.tenants import ANY_TENANT, NO_TENANT, Tenants
from audit.stores.columns import cell, legible
from audit.stores.subject_keys import LEASE_SECONDS, DatedKey
from audit.stores.tables import entries, subjects
from audit.system.pages import pages
from audit.tree.stored_tree import Parsed, Tree, parse


def erase(
    tree: Tree,
    digest: str,
    tenant: str | Tenants | None,
    facts: dict[str, object],
    check: Callable[[sa.Connection], None],
) -> int:
    """Destroy a subject's keys, and return how many there were. It raises unless they are gone.

    `check` may refuse it, in the same transaction.
    """
    theirs = subjects.c.subject == digest
    named = cell(tenant) if isinstance(tenant, str) else None
    if named is not None or tenant is NO_TENANT:
        theirs &= subjects.c.tenant == named
    with tree.store.transaction(durable=True) as connection:
        tree.store.check_can_scrub(connection, subjects)
        tree.store.exclude_others(connection)
        check(connection)
        keys: dict[str | None, list[str]] = {}
        gone = subjects.delete().where(theirs).returning(subjects.c.id, subjects.c.tenant)
        for key, owner in connection.execute(gone).all():
            keys.setdefault(owner, []).append(key)
        if tenant is None and len(keys) > 1:
            names = ", ".join(sorted("no tenant" if k is None else repr(legible(k)) for k in keys))
            raise ValueError(
                f"several tenants have a subject of that id ({names}): name one, or all"
            )
        everywhere = tenant is ANY_TENANT or (tenant is None and not keys)
        for owner, ids in (keys or {None if named is None else str(named): []}).items():
            removal = Removal(tuple(ids), subject=tag_of(digest), any_tenant=everywhere)
            tree.append(connection, [_record(removal, owner, facts)])
    if keys:
        time.sleep(LEASE_SECONDS)
    tree.store.scrub(subjects)
    return sum(map(len, keys.values()))


def admit_keys(tree: Tree, connection: sa.Connection, keys: Sequence[DatedKey]) -> int:
    """Store the keys that the store lacks, and return how many.

    One whose subject has been erased since it was made is recorded as erased instead.
    """
    absent = absent_keys(connection, (key.id for key in keys))
    new = {key.id: key for key in keys if key.id in absent}
    if not new:
        return 0
    since = entries.c.started >= min(key.made for key in new.values())
    known = [leaves.decode(leaf) for leaf in erasures(connection, since)]
    declared = {id for leaf in known if leaf.removal for id in leaf.removal.erased}
    by_tag: dict[str | None, list[Leaf]] = {}
    for leaf in known:
        by_tag.setdefault(leaf.removal.subject if leaf.removal else None, []).append(leaf)
    rows, overtaken = [], dict[str | None, list[str]]()
    for id in sorted(new.keys() - declared):
        key = new[id]
        if any(_reaches(leaf, key) for leaf in by_tag.get(tag_of(key.subject), ())):
            overtaken.setdefault(key.tenant, []).append(id)
        else:
            rows.append(key.row())
    for tenant, ids in overtaken.items():
        tree.append(connection, [_record(Removal(tuple(ids)), tenant, {"by": ITSELF})])
    if rows:
        tree.store.insert(connection, subjects, rows)
    return len(rows)


def erasures(connection: sa.Connection, among: sa.ColumnElement[bool]) -> list[bytes]:
    """Return the leaves that record an erasure, oldest first."""
    c = entries.c
    found = sa.select(c.position, c.leaf).where(c.principal == ITSELF, c.action == ERASE, among)
    rows = sorted(connection.execute(found))
    return [leaf for _, leaf in rows if parse(leaf)[1].removal is not None]


def repeat_erasures(tree: Tree, connection: sa.Connection, recorded: Iterable[bytes]) -> int:
    """Carry out these erasures again, and record those that the tree lacks. Returns how many."""
    lacking = 0
    for leaf, parts in map(parse, recorded):
        assert parts.intent is not None and parts.removal is not None
        destroy_keys(connection, parts.removal.erased)
        if not connection.scalar(sa.select(sa.exists().where(entries.c.id == parts.intent.id))):
            tree.append(connection, [(leaf, parts)])
            lacking += 1
    return lacking


def destroy_keys(connection: sa.Connection, ids: Iterable[str]) -> None:
    """Delete the keys with these ids. They stay in the database's files until it is scrubbed."""
    for page in pages(ids):
        connection.execute(subjects.delete().where(subjects.c.id.in_(page)))


def absent_keys(connection: sa.Connection, ids: Iterable[str]) -> set[str]:
    """Return those of these keys' ids that the store lacks."""
    absent = set(ids)
    for page in pages(list(absent)):
        absent -= set(connection.scalars(sa.select(subjects.c.id).where(subjects.c.id.in_(page))))
    return absent


def _reaches(erasure: Leaf, key: DatedKey) -> bool:
    intent, removal = erasure.intent, erasure.removal
    assert intent is not None and removal is not None
    return key.made <= intent.started and (removal.any_tenant or intent.caller.tenant == key.tenant)


def tag_of(digest: str) -> str:
    """Return what stands for a subject in an erasure. Matching it to an id takes the keyring."""
    return sha256(f"erased {digest}".encode()).hexdigest()[:32]


def _record(removal: Removal, tenant: str | None, facts: dict[str, object]) -> Parsed:
    told = facts | {"keys": list(removal.erased)}
    kind: Kind = "call" if removal.erased else "admin"
    return parse(leaves.own_record(ERASE, told, tenant=tenant, removal=removal, kind=kind))
