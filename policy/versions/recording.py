"""Writes a policy into the ledger, just before the first record that it decided.

A call's record names two texts: the policy files, by `policy_files`, and its action's merged
declarations, by that and `policy` and `declared`. Each text's id follows from those, so a reader
finds it by id, and the ledger keeps one copy however many processes write it.
"""

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

import msgspec

from audit.errors import AuditError
from audit.model.admin import POLICY_LOAD, POLICY_TEXT
from policy.declarations.declaration import Declaration
from policy.declarations.guard import Guard, display
from policy.declarations.rulebook import Rulebook, printable
from policy.values.policy_secrets import without_secrets

if TYPE_CHECKING:
    from audit.log import AuditLog

LONGEST_FILE = 4 * 2**20
"""Characters. Of a longer file, which can only be data, the ledger gets the SHA-256."""
OBSERVING = "every check is only observed: no call is refused, and records say what would be"
_NOT_ENFORCED = "only observed, and not enforced: "
_MOST_REMEMBERED = 10_000


def files_id(digest: str) -> str:
    """The id of the record that holds the policy files with this digest."""
    return _id("files", digest)


def declarations_id(files: str, policy: str, declared: Iterable[str]) -> str:
    """The id of the record that holds the declarations which a call's record names."""
    return _id("declarations", files, policy, *declared)


def _id(*parts: str) -> str:
    return hashlib.sha256(msgspec.json.encode(parts)).hexdigest()[:32]


def record_guard(log: "AuditLog", rulebook: Rulebook, guard: Guard) -> None:
    """Record the policy of an action that is about to get its first record in this process.

    If the journal takes nothing, the call's own entry fails too, and the next call tries again.
    """
    with suppress(AuditError):
        record_load(log, rulebook)
        id = declarations_id(rulebook.digest, guard.digest, guard.sources)
        if guard.declarations and id not in rulebook.recorded:
            if not rulebook.is_sealed(id):
                declarations = list(map(_described, guard.declarations))
                told = {"policy": guard.digest, "policy_files": rulebook.digest}
                log.record_admin(POLICY_TEXT, {**told, "declarations": declarations}, id=id)
            _announce_decorators(rulebook, guard)
            if len(rulebook.recorded) < _MOST_REMEMBERED:
                rulebook.recorded.add(id)
        guard.is_recorded = True


def record_load(log: "AuditLog", rulebook: Rulebook) -> None:
    """Record, once, the text of the policy files and that this process has them in force."""
    id = files_id(rulebook.digest)
    if id not in rulebook.recorded:
        rulebook.before_recording()
        if not rulebook.is_sealed(id):
            files = {name: _storable(text) for name, text in rulebook.texts.items()}
            log.record_admin(POLICY_TEXT, {"policy_files": rulebook.digest, "files": files}, id=id)
        log.record_admin(POLICY_LOAD, _load(rulebook), id=rulebook.load_id)
        rulebook.recorded.add(id)


def share_load(log: "AuditLog", rulebook: Rulebook, run: str) -> None:
    """Make the short processes of one `run` leave one record of their load between them.

    The files' times count, so that a return to an earlier policy is recorded too. Such a process
    asks the ledger for a text before it writes one, which costs less than redacting it.
    """
    from audit.tree.stored_tree import is_sealed

    def ask(id: str) -> bool:
        with suppress(AuditError):
            return is_sealed(log.store, id)
        return False

    rulebook.is_sealed = ask
    paths = [rulebook.folder, *rulebook.folder.rglob("*")]
    changed = max((path.stat().st_ctime_ns for path in paths if path.exists()), default=0)
    rulebook.load_id = _id("load", run, str(changed), *map(str, _load(rulebook).values()))


def record_failed_reload(log: "AuditLog", kept: Rulebook, cause: str) -> None:
    """Record that the files could not be loaded, so that `kept` stays in force."""
    with suppress(AuditError):
        log.record_admin(POLICY_LOAD, _load(kept), outcome="failed", reason=cause)


def announce(rulebook: Rulebook) -> None:
    """Warn in the log of whatever only observes."""
    if rulebook.observing:
        _warn(OBSERVING)
    if sources := rulebook.observed_sources:
        _warn(_NOT_ENFORCED + "; ".join(sources))


def _announce_decorators(rulebook: Rulebook, guard: Guard) -> None:
    observed = [each.source for each in guard.declarations if each.observe]
    if in_code := [source for source in observed if source not in rulebook.observed_sources]:
        _warn(_NOT_ENFORCED + "; ".join(in_code))


def _warn(message: str) -> None:
    import logging

    logging.getLogger("deedbook.policy").warning("%s", message)


def _load(rulebook: Rulebook) -> dict[str, object]:
    return {
        "policy_files": rulebook.digest,
        "host": os.uname().nodename,
        "folder": printable(str(rulebook.folder.parent)),
        "observing": rulebook.observing,
    }


def _described(declared: Declaration) -> dict[str, object]:
    fields = {name: without_secrets(display(value)) for name, value in declared.said().items()}
    return {"source": declared.source, "fields": fields}


def _storable(text: str) -> str:
    if len(text) <= LONGEST_FILE:
        return without_secrets(text)
    digest = hashlib.sha256(text.encode()).hexdigest()
    return f"[{len(text)} characters, with the SHA-256 {digest}]\n"
