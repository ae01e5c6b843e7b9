"""The Rego rules that declarations name, behind one interface for both engines."""

import hashlib
import threading
from collections.abc import Callable, Iterable
from copy import copy
from pathlib import Path
from typing import TYPE_CHECKING, Any

from audit.system.locks import signal_safe
from policy.rego.engine.documents import NotJson, ValueReader
from policy.rego.engine.input_paths import KeyPath, only
from policy.rego.engine.values import FALSE, TRUE, TYPE_NAMES, UNDEFINED, Value
from policy.rego.errors import RegoError
from policy.rego.names import rule_path
from policy.rego.opa.sources import Sources
from policy.settings.rego import RegoSettings

if TYPE_CHECKING:
    from policy.rego.opa.build import BuiltPlan
    from policy.rego.opa.server import OpaServer


class RuleEvaluator:
    """Evaluates the rules of a policies folder, in process or on an OPA server.

    Only a result that is exactly ``true`` allows, and a built-in's error denies.

    The folder is read once, here, unless its ``sources`` are given. ``cache`` takes a rebuilt
    plan if that folder is read-only.
    """

    def __init__(
        self,
        policies_folder: Path,
        settings: RegoSettings,
        cache: Path | None,
        sources: Sources | None = None,
    ) -> None:
        self._sources = sources or Sources.read(policies_folder)
        self._cache = cache
        self._lock = signal_safe(threading.Lock())
        self._built: BuiltPlan | None = None
        self._loaded: dict[str, Callable[[Value], Value]] = {}
        self._paths: dict[str, set[KeyPath]] = {}
        self._failures: dict[str, RegoError] = {}
        self._server: OpaServer | None = None
        self._reader = ValueReader(canonical=True)
        self.remote = settings.url is not None
        self.digest = self._sources.digest
        if self.remote:
            from policy.rego.opa import server

            self._server = server.OpaServer(settings, policies_folder.parent)
            self.digest = hashlib.sha256(f"{settings.url} {self.digest}".encode()).hexdigest()

    @property
    def sources(self) -> dict[str, str]:
        """The text of each Rego and data file, by its path in the folder."""
        return self._sources.files

    def require(self, rules: Iterable[str]) -> None:
        """Make the rules ready, or raise `RegoError` with what to do about it."""
        for rule in rules:
            rule_path(rule)
            if not self.remote and rule not in self._loaded:
                self._load(rule)

    def refusal(
        self, rule: str, document: dict[str, Any], trusted_json: bool = False
    ) -> str | None:
        """Evaluate a rule, and return None if it allows or else why not, quoting no input.

        ``trusted_json`` promises that the document holds only what a JSON decoder makes.
        """
        try:
            value = self._read(rule, document, trusted_json)
            if self._server:
                result = self._server.ask(rule_path(rule), value)
            else:
                result = (self._loaded.get(rule) or self._load(rule))(value)
        except Exception as error:
            return _failure(rule, error)
        return None if result is TRUE else _not_true(rule, result)

    async def refusal_async(
        self, rule: str, document: dict[str, Any], trusted_json: bool = False
    ) -> str | None:
        """Like `refusal`, but does not block the event loop while a server answers."""
        if self._server is None:
            return self.refusal(rule, document, trusted_json)
        try:
            value = self._read(rule, document, trusted_json)
            result = await self._server.ask_async(rule_path(rule), value)
        except Exception as error:
            return _failure(rule, error)
        return None if result is TRUE else _not_true(rule, result)

    def probe(self) -> None:
        """Raise `RegoError` if the server is not healthy. In process, nothing can go down."""
        if self._server:
            self._server.probe()

    def close(self) -> None:
        """Close the connections to the OPA server, if there is one."""
        if self._server:
            self._server.close()

    def _read(self, rule: str, document: dict[str, Any], trusted_json: bool) -> Value:
        """The whole input or, if JSON cannot hold that, only the parts that the rule could read."""
        try:
            return (self._reader.read_decoded if trusted_json else self._reader.read)(document)
        except NotJson:
            if self.remote:  # a server's rules are not known here
                raise
        if rule not in self._paths:
            self._load(rule)
            assert self._built is not None
            self._paths[rule] = self._built.paths_read(rule)
        return self._reader.read(only(self._paths[rule], document))

    def _load(self, rule: str) -> Callable[[Value], Value]:
        from policy.rego.opa.build import load

        with self._lock:
            if rule in self._failures:  # or each denied call would run the compiler again
                raise copy(self._failures[rule])
            try:
                self._built = self._built or load(self._sources, self._cache)
                self._loaded[rule] = self._loaded.get(rule) or self._built.rule(rule)
            except RegoError as error:
                self._failures[rule] = copy(error)
                raise
            return self._loaded[rule]


def _not_true(rule: str, result: Value) -> str:
    if result is FALSE:
        return f"rule {rule} is false"
    if result is UNDEFINED:
        return f"rule {rule} is undefined"
    return f"rule {rule} is of type {TYPE_NAMES[type(result)]}, and only true allows"


def _failure(rule: str, error: Exception) -> str:
    # Anything else was raised by an argument's own code, whose message may quote it.
    cause = (
        error if isinstance(error, RegoError) else f"{type(error).__name__} on reading the input"
    )
    return f"rule {rule} ended in an error: {cause}"
