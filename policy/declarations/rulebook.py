"""A folder's policy files, read once, and the guard that they and the code give each action."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import msgspec

from audit.config.settings import HOME
from audit.config.suggestions import unknown
from audit.config.toml import read_text
from audit.model.entries import new_id, now
from audit.model.selectors import fold, matcher
from policy.declarations.action import Action
from policy.declarations.declaration import Declaration, Fields, cannot_observe, declare
from policy.declarations.guard import Guard
from policy.declarations.history_needs import IMPORTED, HistoryNeeds
from policy.errors import DeclarationError
from policy.identity.scope import exactly, is_wild
from policy.refusal import UNEXPOSED
from policy.rego.errors import RegoError
from policy.settings.rego import RegoSettings
from policy.values.validation import names_of
from redaction.memo import MEBIBYTE, Memo

if TYPE_CHECKING:
    from policy.rego.evaluator import RuleEvaluator
    from policy.rego.opa.sources import Sources

FOLDER = "policies"
LONGEST_ACTION = 512
OWN_PREFIX = "deedbook."
"""Deedbook's own actions. Only a selector that begins so reaches them: `*` means the user's."""

_TABLES = ("action", "test")
_KEYS = {*Fields.__annotations__, "event", "resilience", "match", "expose"} - {"name"}


@dataclass(frozen=True)
class Entry:
    """One selector of an `[[action]]` table."""

    selector: str
    expose: bool
    declaration: Declaration


class _SelectorIndex:
    """Finds the selectors that match a name, trying only those with a wildcard one by one."""

    def __init__(self, selectors: Iterable[str]) -> None:
        self._places: dict[str, list[int]] = {}
        for place, selector in enumerate(selectors):
            self._places.setdefault(selector, []).append(place)

    @cached_property
    def _wild(self) -> list[tuple[Callable[[str], bool], list[int]]]:
        wild = filter(is_wild, self._places)
        return [(matcher(each, ignore_case=False), self._places[each]) for each in wild]

    def find(self, name: str) -> set[int]:
        """Their places among the selectors that were given."""
        found = set(self._places.get(name, ()))
        return found.union(*[places for matches, places in self._wild if matches(name)])


class BuiltIn(Action):
    """One of Deedbook's own actions."""


class Rulebook:
    """A folder's policy files, merged with the code's declarations into a guard for each action."""

    def __init__(
        self,
        folder: Path,
        rego: RegoSettings,
        elsewhere: Path | None = None,
        *,
        observing: bool = False,
    ) -> None:
        """`elsewhere` is a folder of policy files to read in place of the folder's own.

        With `observing`, no check of a user's action refuses, and every name is an action.
        """
        self.folder = elsewhere or folder / FOLDER
        self.rego = rego
        self.read_at = datetime.now(UTC)
        self.entries: list[Entry] = []
        self.test_tables: dict[str, dict[str, Any]] = {}
        """The `[[test]]` tables by their places. Only `deedbook policy test` reads them."""
        self.observing = observing
        self._texts: dict[Path, str] = {}
        for path in _files(self.folder):
            self._read(path)
        observed = (each.declaration for each in self.entries if each.declaration.observe)
        self.observed_sources = list(dict.fromkeys(each.source for each in observed))
        """Where the files have entries that only observe."""
        self.load_id = new_id(now())
        """That of the record which says that it is in force. Forked workers share it."""
        self.recorded: set[str] = set()
        """The ids of those of its texts that this process has written to the ledger."""
        self.is_sealed: Callable[[str], bool] = lambda id: False
        """Whether the ledger is known to hold the text with this id from another process."""
        self.before_recording: Callable[[], None] = lambda: None
        """Is called just before this process first writes it to the ledger."""
        self.history_needs = HistoryNeeds(entry.declaration for entry in self.entries) or None
        """What its history rules need of other calls, if anything."""
        self._guards: WeakKeyDictionary[Action, Guard] = WeakKeyDictionary()
        self._mark = object()  # stands for this rulebook, and does not keep it alive
        self._named = Memo(self._merge_named, 32 * MEBIBYTE, each=4000)
        self._restricting = _SelectorIndex(fold(entry.selector) for entry in self.entries)
        self._exposing = _SelectorIndex(entry.selector for entry in self.entries if entry.expose)

    def _read(self, path: Path) -> None:
        label = str(path.relative_to(self.folder.parent))
        try:
            self._texts[path] = text = read_text(path)
            tables = _tables(text)
        except ValueError as error:
            raise DeclarationError(f"{label}: {error}") from None
        for number, table in enumerate(tables.get("action", ()), 1):
            self.entries += _entry(table, f"{label}, action {number}", path.parent)
        for number, table in enumerate(tables.get("test", ()), 1):
            self.test_tables[f"{label}, test {number}"] = table

    @cached_property
    def rules(self) -> "RuleEvaluator":
        """The evaluator of the folder's Rego rules, made when first needed."""
        from policy.rego.evaluator import RuleEvaluator

        return RuleEvaluator(self.folder, self.rego, self.folder.parent / HOME, self._sources)

    @cached_property
    def _sources(self) -> "Sources | None":
        """Read once, so that the ledger gets the very text that is evaluated."""
        from policy.rego.opa.sources import Sources

        with suppress(RegoError):  # the evaluator says why, if a rule is ever needed
            return Sources.read(self.folder)
        return None

    @cached_property
    def texts(self) -> dict[str, str]:
        """The policy files, Rego and data as they were read, by their paths in the folder."""
        rego = self._sources.files if self._sources else {}
        found = self._texts | {self.folder / name: text for name, text in rego.items()}
        root = self.folder.parent
        return dict(sorted((printable(str(p.relative_to(root))), t) for p, t in found.items()))

    @cached_property
    def digest(self) -> str:
        """The digest of `texts`, which is the same on every host that has the same files."""
        return hashlib.sha256(msgspec.json.encode(self.texts)).hexdigest()[:16]

    @property
    def reads_labels(self) -> bool:
        """Whether a Rego rule may read `context.labels`, which takes a look at the store."""
        surely, perhaps = self._mentions_labels
        if surely or not perhaps:
            return surely
        return any(each and each.labels for each in (self.history_needs, *list(IMPORTED.values())))

    @cached_property
    def _mentions_labels(self) -> tuple[bool, bool]:
        text = "\n".join(self.rules.sources.values())
        return "context.labels" in text, self.rules.remote or "labels" in text

    def rule_names(self) -> set[str]:
        """The names of the Rego rules that the policy files refer to."""
        policies = (entry.declaration.policy for entry in self.entries)
        return {each for each in policies if isinstance(each, str)}

    def load_rules(self) -> None:
        """Fail now, and not at the first call, if a file names a rule that cannot be had."""
        if names := self.rule_names():
            self.rules.require(names)

    def guard(self, action: Action) -> Guard:
        """The action's guard, cached, with its Rego rules loaded."""
        if (latest := action.latest)[0] is self._mark:
            return latest[1]  # type: ignore[no-any-return]
        guard = self._guards.get(action)
        if guard is None:
            guard = self.merge(action)
            if rules := [each for each, _ in guard.policies if isinstance(each, str)]:
                firm = [d.policy for d in guard.declarations if not d.observe]
                try:  # an observed rule that cannot be had says so when it is asked
                    self.rules.require(each for each in rules if each in firm)
                except RegoError as error:
                    guard.fault = str(error)
                    return guard  # not kept: the next call may find the plan built
                guard = self.merge(action, self.rules.digest)
            self._guards[action] = guard
        action.latest = self._mark, guard
        return guard

    def merge(self, action: Action, rules: str = "") -> Guard:
        """Build a new guard from the action's declarations and the entries that match it."""
        from_files = _declarations(self.matching(action), action.name)
        observing = self.observing and not isinstance(action, BuiltIn)
        exposed = self.exposes(action.name)
        return Guard(action, from_files, rules, exposed=exposed, observing=observing)

    def matching(self, action: Action) -> list[Entry]:
        """The policy file entries that restrict the action, in the order of the files."""
        places = {place for name in action.names for place in self._restricting.find(fold(name))}
        found = [self.entries[place] for place in sorted(places)]
        own = isinstance(action, BuiltIn)
        return [e for e in found if not own or fold(e.selector).startswith(OWN_PREFIX)]

    def exposes(self, name: str) -> bool:
        """Whether a policy file lets remote callers call the action of this name."""
        if fold(name).startswith(OWN_PREFIX):  # or a caller could forge the record of an erasure
            return False
        return bool(self._exposing.find(name))

    def named(self, name: str) -> Guard | None:
        """The guard of an action that is known only by its name, or None if no entry exposes it."""
        return self._named[name] if len(name) <= LONGEST_ACTION and name.isprintable() else None

    def _merge_named(self, name: str) -> Guard | None:
        if self.exposes(name):
            return self.guard(Action(name))
        if not (self.observing and name) or fold(name).startswith(OWN_PREFIX):
            return None
        guard = self.guard(Action(name))
        guard.noted += (UNEXPOSED,)
        return guard

    def close(self) -> None:
        """Close the Rego evaluator, if one was made."""
        if "rules" in vars(self):
            self.rules.close()


def _declarations(matching: list[Entry], name: str) -> list[Declaration]:
    """Each entry's declaration once. `vouches` grants, so it holds only for the exact name."""
    exact = {entry.declaration for entry in matching if exactly(entry.selector)(name)}
    return [
        replace(each, vouches=frozenset()) if each.vouches and each not in exact else each
        for each in dict.fromkeys(entry.declaration for entry in matching)
    ]


def _files(folder: Path) -> Iterator[Path]:
    """A file that cannot be listed may hold a restriction, so that is an error too."""

    def refuse(error: OSError) -> None:
        raise DeclarationError(f"{error.filename}: cannot be read: {error.strerror}")

    if os.path.lexists(folder):
        for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            for name in sorted(name for name in files if not name.startswith(".")):
                if name.lower().endswith(".toml.txt"):
                    raise DeclarationError(f"{Path(parent, name)}: rename it to end in .toml")
                if name.lower().endswith(".toml"):
                    yield Path(parent, name)


def printable(path: str) -> str:
    """A path as JSON can hold it, whatever its bytes."""
    return os.fsencode(path).decode(errors="replace")


def _tables(text: str) -> dict[str, list[dict[str, Any]]]:
    import tomllib

    document = tomllib.loads(text)
    for key, tables in document.items():
        if key not in _TABLES:
            raise ValueError(unknown("key", key, _TABLES))
        if not isinstance(tables, list) or not all(isinstance(each, dict) for each in tables):
            raise ValueError(f"each entry must begin with [[{key}]], in double brackets")
    return document


def _entry(table: dict[str, Any], source: str, folder: Path) -> list[Entry]:
    fields = {key: value for key, value in table.items() if key not in ("match", "expose")}
    declaration = declare(fields, source, _KEYS, folder)
    try:
        selectors = sorted(each.strip() for each in names_of("match", table.get("match", ())))
        if not selectors:
            raise ValueError('it needs a `match`, such as "Payments.*"')
        if not isinstance(table.get("expose", False), bool):
            raise ValueError("expose must be true or false")
        if table.get("expose") and declaration.observe:
            raise ValueError(cannot_observe("expose"))
    except ValueError as error:
        raise DeclarationError(f"{source}: {error}") from None
    declaration = declaration.covering(selectors)
    return [Entry(selector, table.get("expose", False), declaration) for selector in selectors]
