"""`where`: limits on a parameter, or on a dotted path into one. What cannot be checked is refused.

A refusal names the parameter and the limit, never the value, which may be masked.
"""

from collections.abc import Iterable, Mapping
from decimal import Decimal
from enum import Enum
from pathlib import Path
from typing import Any

from audit.config.suggestions import unknown
from policy.values.absence import is_absent
from policy.values.bounds import BOUNDS, LISTS, Test, paths_of
from policy.values.exclusions import parse_except
from policy.values.policy_secrets import without_secrets
from policy.values.validation import name_of
from redaction.known_values import MASKED

Where = Mapping[str, Mapping[str, Any]]
ABSENT: Any = type("Absent", (), {"__repr__": lambda _: "<absent>"})()
_ITEM_BOUNDS = {**BOUNDS, "except": parse_except}
_KEYS = (*_ITEM_BOUNDS, "max_length", "optional")
_SINGLE = frozenset({int, str, float})
_DEEPEST = 32


class Limit:
    """The bounds that one declaration or scope puts on one parameter path."""

    def __init__(self, path: str, bounds: Mapping[str, Any], folder: Path | None) -> None:
        self.path = path
        self.steps = tuple(path.split("."))
        self.bounds: dict[str, Any] = {}
        """As JSON holds them, and as they can be given again."""
        self._tests: list[tuple[str, Test]] = []
        self._shown: dict[str, str] = {}
        for key, given in _from_folder(bounds, folder).items():
            what = f"where.{path}.{key}"
            if key in _ITEM_BOUNDS:
                self.bounds[key], test = _ITEM_BOUNDS[key](what, given)
                self._tests.append((key, test))
            elif key == "max_length":
                if type(given) is not int or given < 0:
                    raise ValueError(f"{what} must be a whole number that is 0 or more")
                self.bounds[key] = given
            elif key != "optional":
                raise ValueError(f"where.{path}: {unknown('limit', key, _KEYS)}")
            elif type(given) is not bool:
                raise ValueError(f"{what} must be true or false")
            elif given:
                self.bounds[key] = given
        self.optional = "optional" in self.bounds
        self._longest: int | None = self.bounds.get("max_length")
        if not self._tests and self._longest is None:
            raise ValueError(f"where.{path}: optional needs a limit beside it, such as max")
        if {"min", "max"} <= set(bounds) and Decimal(self.bounds["min"]) > Decimal(
            self.bounds["max"]
        ):
            raise ValueError(f"where.{path}: min is above max")

    def refusal(self, params: Mapping[str, Any]) -> str | None:
        """Why the parameters break this limit, or None if they keep it."""
        value = params.get(self.steps[0], ABSENT)
        if type(value) in _SINGLE and len(self.steps) == 1 and self._longest is None:
            return self._breach(value)
        return self._within(params, 0, 0)

    def _within(self, holder: object, step: int, depth: int) -> str | None:
        """Follow the path from `step` on, through each item of a list."""
        if isinstance(holder, LISTS) and not hasattr(holder, "_fields"):
            if depth > _DEEPEST:
                return self._too_deep()
            return next(filter(None, (self._within(x, step, depth + 1) for x in holder)), None)
        value = inside(holder, self.steps[step])
        if self.optional and (value is None or value is ABSENT):
            if is_absent(holder, self.steps[step]):
                return None
            return f"`{self.path}` has a limit, and cannot be read, or is spelt another way"
        if value is ABSENT:
            return f"`{self.path}` has a limit, and the call lacks it"
        if step + 1 < len(self.steps):
            return self._within(value, step + 1, depth)
        if type(value) is str and value == MASKED:
            return self._breach(value)
        if self._longest is not None and not _is_no_longer(value, self._longest):
            return self._outside("max_length")
        return self._of_items(value, depth) if self._tests else None

    def _of_items(self, value: object, depth: int) -> str | None:
        if not isinstance(value, LISTS):
            return self._breach(value.value if isinstance(value, Enum) else value)
        if depth > _DEEPEST:
            return self._too_deep()
        return next(filter(None, (self._of_items(item, depth + 1) for item in value)), None)

    def _breach(self, value: object) -> str | None:
        # An approver's limits are held against a request in which this stands for a hidden value.
        if type(value) is str and value == MASKED:
            return f"`{self.path}` has a limit, and is masked"
        for key, test in self._tests:
            if not test(value):
                return self._outside(key)
        return None

    def _outside(self, key: str) -> str:
        if (shown := self._shown.get(key)) is None:
            shown = self._shown[key] = without_secrets(str(self.bounds[key]))
        return f"`{self.path}` is not within its limit {key} = {shown}"

    def _too_deep(self) -> str:
        return f"`{self.path}` is nested too deeply to check"

    def __repr__(self) -> str:
        return f"{self.path} {self.bounds}"


def _is_no_longer(value: Any, longest: int) -> bool:
    """A subclass is measured through its base."""
    value = value.value if isinstance(value, Enum) else value
    kinds: tuple[Any, ...] = (str, *LISTS)
    return any(isinstance(value, kind) and kind.__len__(value) <= longest for kind in kinds)


def _from_folder(bounds: Mapping[str, Any], folder: Path | None) -> Mapping[str, Any]:
    """The bounds, with each `under` of a policy file made absolute."""
    if folder is None:
        return bounds
    changed = dict(bounds)
    if "under" in bounds:
        roots = paths_of("under", bounds["under"])
        changed["under"] = [folder / Path(each).expanduser() for each in roots]
    if isinstance(bounds.get("except"), Mapping):
        changed["except"] = _from_folder(bounds["except"], folder)
    return changed


def parse_limits(where: object, folder: Path | None = None, prefix: str = "") -> tuple[Limit, ...]:
    """Validate a `where` table into limits.

    `{"body": {"amount": {"max": 5}}}`, as TOML reads a dotted key, is `body.amount`.
    """
    if not isinstance(where, Mapping):
        raise ValueError("limits must be a table, such as {amount = {max = 500}}")
    limits: list[Limit] = []
    for key, table in where.items():
        path = prefix + name_of("a limit's parameter", key)
        if not isinstance(table, Mapping) or not table:
            raise ValueError(f"where.{path} must be a table with any of {', '.join(_KEYS)}")
        deeper = {k: v for k, v in table.items() if isinstance(v, Mapping) and k != "except"}
        if bounds := {key: value for key, value in table.items() if key not in deeper}:
            limits.append(Limit(path, bounds, folder))
        limits += parse_limits(deeper, folder, f"{path}.")
    return tuple(limits)


def as_table(limits: Iterable[Limit]) -> dict[str, dict[str, Any]]:
    """Write limits as a `where` table. Raises ValueError if a path has two different bounds."""
    table: dict[str, dict[str, Any]] = {}
    for limit in limits:
        if table.setdefault(limit.path, limit.bounds) != limit.bounds:
            raise ValueError(f"where.{limit.path} is given twice")
    return table


def first_refusal(limits: Iterable[Limit], params: Mapping[str, Any]) -> str | None:
    """Why the parameters break the first limit that they break, or None."""
    for limit in limits:
        if refusal := limit.refusal(params):
            return refusal
    return None


def value_at(params: Mapping[str, Any], path: str) -> Any:
    """The value at a dotted path into the parameters, or ABSENT."""
    value: object = params
    for step in path.split("."):
        value = inside(value, step)
    return value


def inside(value: object, key: str) -> Any:
    """A mapping's item or an object's attribute, or ABSENT."""
    if isinstance(value, Mapping):
        return value.get(key, ABSENT)
    if type(value).__module__ == "sqlite3" and hasattr(value, "keys"):  # a row, which is no mapping
        return dict(value).get(key, ABSENT)  # type: ignore[call-overload]
    if value is ABSENT or isinstance(value, str | bytes | int | float):
        return ABSENT
    try:
        return getattr(value, key)
    except Exception:
        return ABSENT
