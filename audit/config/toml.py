"""Reads TOML files, and turns their tables into typed values with errors that name the key."""

import copy
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from audit.config.suggestions import unknown

T = TypeVar("T")
_FORMS = {
    "str": "text in quotes",
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "array": "a list in [ ]",
    "object": "a table",
}


def read_toml(path: Path) -> dict[str, Any]:
    """Parse a TOML file.

    Raises ValueError with the cause; the caller names the file.
    """
    import tomllib

    return tomllib.loads(read_text(path))


def read_text(path: Path) -> str:
    """Read a file as UTF-8, without a BOM and with plain line ends, or raise ValueError."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError("not UTF-8 text: save the file as UTF-8") from None
    except OSError as error:
        raise ValueError(f"cannot be read: {error.strerror}") from None


def convert(table: object, kind: type[T], *, strict: bool = True) -> T:
    """Convert a table to `kind`, or raise a `ValueError` that names the key at fault."""
    try:
        return msgspec.convert(table, kind, strict=strict)
    except msgspec.ValidationError as error:
        message = str(error)
    cause, _, place = message.rpartition(" - at `$")
    cause, place = (cause, place.strip("`.")) if cause else (message, "")
    if misspelt := re.fullmatch("Object contains unknown field `(.*)`", cause, re.DOTALL):
        cause = unknown("key", misspelt[1], _keys_at(kind, place))
    elif mistyped := re.fullmatch("Expected `(.*)`, got `(.*)`", cause):
        wanted = (_FORMS.get(each, each) for each in mistyped[1].split(" | ") if each != "null")
        cause = f"must be {' or '.join(wanted)}, not {_FORMS.get(mistyped[2], mistyped[2])}"
    if "[...]" in place:
        place = _with_names(place, copy.deepcopy(table), lambda trial: _fault(trial, kind, strict))
    raise ValueError(f"{place}: {cause}" if place else cause)


def _fault(table: object, kind: type, strict: bool) -> str | None:
    try:
        msgspec.convert(table, kind, strict=strict)
    except msgspec.ValidationError as error:
        return str(error)
    return None


def _with_names(place: str, table: Any, fault: Callable[[object], str | None]) -> str:
    """`place` with a name for each `[...]`, found by cutting `table` down to the entry at fault."""
    node, named, original = table, "", fault(table)
    for step in re.findall(r"\[.*?\]|[^.[]+", place):
        if step == "[...]":
            for key, entry in list(node.items()):
                node.clear()
                node[key] = entry
                if fault(table) == original:
                    break
        else:
            key = int(step[1:-1]) if step.startswith("[") else step
        node, named = node[key], named + (step if isinstance(key, int) else f".{key}")
    return named.removeprefix(".")


def _keys_at(kind: type, place: str) -> list[str]:
    from msgspec import inspect

    def fields(node: inspect.Type) -> dict[str, inspect.Type]:
        if isinstance(node, inspect.StructType):
            return {field.encode_name: field.type for field in node.fields}
        if isinstance(node, inspect.UnionType):
            return next(filter(None, map(fields, node.types)), {})
        inner = getattr(node, "item_type", None) or getattr(node, "value_type", None)
        return fields(inner) if inner else {}

    found = fields(inspect.type_info(kind))
    for step in filter(None, re.sub(r"\[.*?\]", "", place).split(".")):
        found = fields(found[step])
    return list(found)
