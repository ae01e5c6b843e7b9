"""Records that a ledger was made, and the start and stop of each program that writes to it."""

import atexit
import os
from collections.abc import Mapping
from hashlib import sha256
from typing import TYPE_CHECKING, Self

from audit.config.settings import scheme_of
from audit.errors import AuditError
from audit.model.entries import Ending
from audit.system.logger import logger

if TYPE_CHECKING:
    from audit.log import AuditLog

_SETTINGS = ("durability", "checkpoints", "keep_at_least", "keep_at_most")


def record_creation(log: "AuditLog") -> None:
    """Record that opening the ledger has made it, and its keys."""
    if not log.is_new or log.settings.in_memory:
        return
    made = {"deedbook.ledger.create": {"public_key": log.public_key}}
    if log.has_new_keyring:
        made["deedbook.keys.create"] = {"keyring": log.keyring.id, "key": log.keyring.current.id}
    for action, facts in made.items():
        id = sha256(f"{action} {log.public_key}".encode()).hexdigest()[:32]
        _record(log, action, facts, id=id)


class RecordedRun:
    """A start and a stop, as `deedbook.KIND.start` and `.stop`. A start with no stop was killed."""

    def __init__(self, log: "AuditLog", kind: str, **facts: object) -> None:
        settings = {name: getattr(log.settings, name) for name in _SETTINGS}
        self._facts = {**facts, "ledger": {"store": scheme_of(log.settings.url), **settings}}
        self._log, self._prefix = log, f"deedbook.{kind}"
        self._process: int | None = None
        """The one that recorded the start, or 0 once the run is over."""
        atexit.register(self.stop)  # it runs before the ledger's own, which came earlier
        log.before_closing.append(self.stop)

    def start(self) -> None:
        """Record the start, unless the run has begun, here or before a fork, or is over."""
        if self._process is None:
            self._process = os.getpid()
            _record(self._log, f"{self._prefix}.start", self._facts)

    def stop(self, cause: str | None = None) -> None:
        """End the run. Only the process that recorded the start records the stop, and once."""
        started, self._process = self._process, 0
        atexit.unregister(self.stop)
        if started == os.getpid():
            _record(self._log, f"{self._prefix}.stop", self._facts, cause)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.stop(kind.__name__ if kind and issubclass(kind, Exception) else None)


def _record(
    log: "AuditLog",
    action: str,
    facts: Mapping[str, object],
    cause: str | None = None,
    id: str | None = None,
) -> None:
    """A process whose journal refuses this refuses each call too, and stays up to say why."""
    try:
        ending: Ending = "failed" if cause else "succeeded"
        log.record_admin(action, facts, outcome=ending, reason=cause, id=id)
    except AuditError as error:
        logger.error("%s is not recorded: %s", action, error)
