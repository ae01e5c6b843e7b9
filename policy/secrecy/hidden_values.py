"""Finds the values that a call hides, so that they can be removed wherever they turn up."""

from collections.abc import Callable, Iterator, Mapping
from enum import Enum
from itertools import repeat
from types import ModuleType
from typing import Any

from policy.secrecy.recorded_values import SEQUENCES
from redaction.data import are_rows, cells_of, fields_of
from redaction.finding import token

Hides = Callable[[str, object], object]
"""Whether the value under a key is secret."""
Tells = Callable[[str], object]
"""Whether a key can make its value secret."""

SCALARS = frozenset({str, int, float, bool, bytes, type(None)})
_MAPPINGS = (dict, Mapping)  # the first is the quicker to ask
_OBJECTS_DEEP = 2
"""How far to follow plain objects' attributes, which may lead through the whole program."""


def secrets_in(
    value: object,
    tells: Tells,
    hides: Hides | None = None,
    *,
    secret: bool = False,
    keys: bool = False,
) -> list[object]:
    """The single values that lie under a key that `tells`, or all of them if `secret`.

    `hides` has the last word, by key and value. With `keys`, a mapping's keys count as values.
    """
    found: list[object] = []
    seen: dict[tuple[int, bool], object] = {}
    waiting: list[tuple[Any, bool, int]] = [(value, secret, 0)]
    while waiting:
        value, secret, depth = waiting.pop()
        if type(value) in SCALARS:
            if secret and value is not None and not isinstance(value, bool):
                found.append(value)
        elif (id(value), secret) not in seen:
            seen[id(value), secret] = value
            try:
                if keys and isinstance(value, Mapping):
                    waiting += ((key, secret, depth) for key in value)
                waiting += _parts(value, secret, depth, tells, hides, found)
            except Exception:  # noqa: S112 - what cannot be read cannot be quoted either
                continue
    return found


def every_value_in(value: object, *, keys: bool = False) -> list[object]:
    """Every single value inside a structure, at any depth."""
    return secrets_in(value, lambda key: True, secret=True, keys=keys)


def replaced_in(original: Any, copy: Any) -> Iterator[object]:
    """The single secrets for which `copy`, which shares its other parts, has a token."""
    if copy is original:
        return
    if isinstance(copy, str):
        before, found, after = copy.partition(token("secret"))
        if found and type(original) in SCALARS:
            is_text = type(original) is str
            yield original.removeprefix(before).removesuffix(after) if is_text else original
    elif isinstance(copy, Mapping):
        for key, part in copy.items():
            yield from replaced_in(original.get(key), part)
    elif isinstance(copy, list | tuple):
        for parts in zip(original, copy, strict=False):
            yield from replaced_in(*parts)


def _parts(
    value: Any, secret: bool, depth: int, tells: Tells, hides: Hides | None, found: list[object]
) -> Iterator[tuple[Any, bool, int]]:
    is_mapping = isinstance(value, _MAPPINGS)
    fields = value if is_mapping else fields_of(value)
    if fields is None and isinstance(value, SEQUENCES):
        if len(value) == 2 and isinstance(value, list | tuple) and isinstance(value[0], str):
            yield value[1], secret or _under(value[0], value[1], tells, hides), depth
        if not secret and are_rows(value) and not _any_tells(set().union(*value), tells):
            value = cells_of(value)
        if secret or not SCALARS.issuperset(map(type, value)):
            yield from zip(value, repeat(secret), repeat(depth))
        return
    if fields is None:
        if secret:
            found.append(value.value if isinstance(value, Enum) else value)
        if depth >= _OBJECTS_DEEP or isinstance(value, type | ModuleType | Enum):
            return
        depth += 1
    if not is_mapping:  # with the fields that its `repr` leaves out
        slots = (
            n for k in type(value).__mro__ for n in vars(k).get("__slots__", ()) if n[:2] != "__"
        )
        attributes = {name: getattr(value, name, None) for name in slots}
        fields = attributes | getattr(value, "__dict__", {}) | dict(fields or {})
    for key, item in (fields or {}).items():
        hidden = secret or (isinstance(key, str) and _under(key, item, tells, hides))
        if hidden or type(item) not in SCALARS:
            yield item, hidden, depth


def _any_tells(keys: set[object], tells: Tells) -> bool:
    return any(isinstance(key, str) and _under(key, None, tells, None) for key in keys)


def _under(key: str, item: object, tells: Tells, hides: Hides | None) -> bool:
    """A private attribute counts by its public name too."""
    if tells(key) and (hides is None or hides(key, item)):
        return True
    return key[:1] == "_" and _under(key.lstrip("_"), item, tells, hides)
