"""Puts back, from a shipped copy, what a restored store has lost and no host still has.

Every line is checked before anything changes. Every step can be repeated.
"""

from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path

import sqlalchemy as sa
from msgspec import Struct
from msgspec.structs import asdict

from audit.exports.shipped import ShippedLine, ShippedLines
from audit.journal import repeats
from audit.journal.offsets import Offset, SealedOffsets
from audit.log import AuditLog
from audit.model import leaves
from audit.model.admin import ADMIN, REVOKE_PRINCIPAL
from audit.model.leaves import ERASE, ITSELF, PRUNE, REWOUND, Leaf, Removal
from audit.model.records import Record
from audit.shipping.key_copy import keys_in
from audit.state.approval_requests import void_open
from audit.state.revocations import put_back_revocations
from audit.stores.subject_keys import DatedKey
from audit.stores.tables import entries, pruned, subjects
from audit.system.pages import pages
from audit.system.times import to_microseconds
from audit.system.uninterruptible import uninterruptible
from audit.tree import erasure, restores
from audit.tree.rotations import ROTATE
from audit.tree.stored_tree import parse

PUT_BACK = "deedbook.ledger.put_back"
_REVOKING = ("deedbook.token.revoke", REVOKE_PRINCIPAL)
_NO_LIMIT = 2**63


class PutBack(Struct):
    """What a shipped copy has put back, as its record says."""

    lines: int = 0
    lines_missing: int = 0
    """How many serial numbers between the first and the last are in none of the files."""
    records: int = 0
    revocations: int = 0
    erasures: int = 0
    keys: int = 0


@uninterruptible
def put_back(log: AuditLog, files: Sequence[Path], key_files: Sequence[Path] = ()) -> PutBack:
    """Put back what these files of one shipper hold. `log.accept_restore()` must follow.

    Raises `Tampered`, and changes nothing, if the ledger did not ship some line as it is.
    """
    reader, store = ShippedLines(log.keyring, log.signed_tree.public_key.name), log.store
    log.flush()
    kept = {key.id: key for path in key_files for _, _, key in keys_in(path)}
    found, serials, revoked, needed = PutBack(), set[int](), set[str](), dict[str, int]()
    with store.reading() as connection:
        store.check_can_scrub(connection, subjects)
        gone, cutoff = _pruned(connection)

    def is_wanted(record: Record) -> bool:
        if (record.kind, record.action) == (ADMIN, ROTATE):
            return False  # the record comes back with its key, from whichever host has that
        return record.positions[0] >= gone or to_microseconds(record.started) >= cutoff

    def lines() -> Iterator[ShippedLine]:
        return (line for path in files for line in reader.read(path))

    for serial, record, parts in lines():
        serials.add(serial)
        revoked.update(_revoked_by(record))
        for key in _keys_of(parts) & kept.keys() if is_wanted(record) else ():
            needed[key] = min(to_microseconds(record.started), needed.get(key, _NO_LIMIT))
    found.lines = len(serials)
    found.lines_missing = max(serials) - min(serials) + 1 - len(serials) if serials else 0
    with store.transaction(durable=True) as connection:
        found.revocations = put_back_revocations(store, connection, revoked)
    is_marked = restores.why_unaccepted(store) is not None
    for page in pages(line for line in lines() if is_wanted(line.record)):
        _add(log, [leaf for line in page for leaf in line.leaves], found, is_marked)
        is_marked |= found.records > 0
    # A key is no older than its first call, so a subject's earlier erasure does not reach it.
    dated = [DatedKey(**asdict(kept[id]), made=made) for id, made in needed.items()]
    with store.transaction(durable=True) as connection:
        store.exclude_others(connection)
        found.keys = erasure.admit_keys(log.signed_tree, connection, dated)
    if found.records or found.revocations or found.keys:
        log.record_admin(PUT_BACK, {"files": [str(path) for path in files], **asdict(found)})
    return found


def _add(log: AuditLog, parts: list[Leaf], found: PutBack, is_marked: bool) -> None:
    offsets = SealedOffsets(log.store, log.keyring)
    offered = [parse(leaves.encode(_in_this_tree(leaf))) for leaf in parts]
    with log.store.transaction(durable=True) as connection:
        log.store.exclude_others(connection)
        if not (new := repeats.lacking(connection, offered, _NO_LIMIT)):
            return
        if not is_marked:  # so that the ledger does not verify until the operator accepts it
            void_open(connection)
            facts: dict[str, object] = {"noticed_by": "a shipped copy", "agreed": 0}
            mark = leaves.own_record(
                REWOUND, facts, ending="failed", removal=Removal(), kind="admin"
            )
            log.signed_tree.append(connection, [parse(mark)])
        log.signed_tree.append(connection, new)
        erased = [each.removal for _, each in new if each.removal and _erases(each.removal)]
        erasure.destroy_keys(connection, (id for each in erased for id in each.erased))
        until = offsets.read(connection, [repeats.PUT_BACK])[repeats.PUT_BACK].sealed
        times = (max(repeats.time_of(p), p.outcome.finished if p.outcome else 0) for _, p in new)
        offsets.write(connection, {repeats.PUT_BACK: Offset(max(until, *times))})
    found.records += len({half.id for _, each in new if (half := each.intent or each.outcome)})
    found.erasures += sum(p.intent is not None and p.intent.action == ERASE for _, p in new)


def _in_this_tree(leaf: Leaf) -> Leaf:
    """Drop what a leaf says of positions: the prune or the acceptance was lost with its tree."""
    if (said := leaf.removal) is not None:
        kept = Removal(said.erased, 0, said.subject, said.any_tenant, said.lost)
        leaf.removal = None if kept == Removal() else kept
    return leaf


def _erases(removal: Removal) -> bool:
    return bool(removal.erased or removal.subject)


def _keys_of(parts: list[Leaf]) -> set[str]:
    boxes = (box for leaf in parts for box in (leaf.encrypted_intent, leaf.encrypted_outcome))
    return {box.key for box in boxes if box}


def _revoked_by(record: Record) -> list[str]:
    """A caller's own call of that name has a `face`, and revokes nothing."""
    is_ours = record.action in _REVOKING and record.face is None
    id = (record.params or {}).get("id") if is_ours and record.outcome == "succeeded" else None
    return [id] if isinstance(id, str) and record.kind != "decision" else []


def _pruned(connection: sa.Connection) -> tuple[int, int]:
    """How many entries have been pruned, and the time that they were all older than."""
    c = entries.c
    last = connection.scalar(sa.select(sa.func.max(pruned.c.position)))
    own = sa.select(c.leaf).where(c.principal == ITSELF, c.action == PRUNE)
    prunes = (leaves.decode(leaf) for leaf in connection.scalars(own))
    told = (p.intent.params for p in prunes if p.intent and p.removal and p.removal.pruned)
    cutoffs = (to_microseconds(datetime.fromisoformat(each["before"])) for each in told if each)
    return 0 if last is None else last + 1, max(cutoffs, default=0)
