"""Keeps a record that came back from a shipped copy from being sealed again out of a journal.

A journal's offset says nothing of such records, so up to their time the ledger itself is asked.
"""

from collections.abc import Sequence

import sqlalchemy as sa
from msgspec.structs import replace

from audit.model import leaves
from audit.model.admin import ADMIN
from audit.stores.columns import Outline, cell
from audit.stores.tables import entries
from audit.system.pages import pages
from audit.tree.stored_tree import Parsed, parse

PUT_BACK = "shipped copy"
"""The name of the offset whose `sealed` is the time of the latest entry that a copy put back."""
_Half = tuple[str, str]


def time_of(parts: Outline) -> int:
    """Return when a leaf's first half was written."""
    return parts.intent.started if parts.intent else parts.outcome.finished if parts.outcome else 0


def lacking(connection: sa.Connection, found: Sequence[Parsed], until: int) -> Sequence[Parsed]:
    """Return the leaves without the halves that the ledger holds, of those written `until` then."""
    if not until:
        return found
    doubtful = {_halves(p)[0][0] for _, p in found if time_of(p) <= until or _is_unknown(p)}
    ids, held = [cell(id) for id in doubtful], set[_Half]()
    for page in pages(ids):
        rows = sa.select(entries.c.leaf).where(entries.c.id.in_(page))
        held.update(half for leaf in connection.scalars(rows) for half in _halves(parse(leaf)[1]))
    kept = []
    for leaf, parts in found:
        halves = _halves(parts)
        new = [half for half in halves if half not in held]
        held.update(new if halves[0][0] in doubtful else ())
        if new == halves:
            kept.append((leaf, parts))
        elif new:
            kept.append(_one_half(leaf, is_intent=new[0] == halves[0]))
    return kept


def _halves(parts: Outline) -> list[_Half]:
    """An outcome that followed `unknown` comes back marked late, so the mark is not compared.

    An administrative record is never split, and a prune may have carried it forward to a new time.
    """
    intent, outcome = parts.intent, parts.outcome
    halves = [(intent.id, "intent")] if intent else []
    if outcome is not None and not (intent and intent.kind == ADMIN):
        halves.append((outcome.id, "unknown" if _is_unknown(parts) else str(outcome.finished)))
    return halves


def _is_unknown(parts: Outline) -> bool:
    """A sealer writes such an outcome anew, with the time at which it finds the writer dead."""
    return parts.outcome is not None and parts.outcome.outcome == "unknown"


def _one_half(text: bytes, *, is_intent: bool) -> Parsed:
    leaf = leaves.decode(text)
    if is_intent:
        return parse(leaves.encode(replace(leaf, outcome=None, encrypted_outcome=None)))
    outcome = leaves.Leaf(outcome=leaf.outcome, encrypted_outcome=leaf.encrypted_outcome)
    return parse(leaves.encode(outcome))
