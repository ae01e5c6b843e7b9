"""Values in nested data that a neighbour gives away: an entry's name, a flag or a column's heading.

Each function returns what it was given, or a shallow copy with tokens in the place of such values.
"""

import json
from collections.abc import Callable, Collection, Iterator, Mapping, Set
from typing import Any

from redaction.field_names import NAME_PARTS, is_telling
from redaction.lazy_patterns import lazy
from redaction.words import word_set

Hide = Callable[[str, object], Any]
"""The token for a value that stands under a name, or None if it may stay."""

_HOLDING = word_set(
    """value Value ParameterValue StringValue SecretValue default defaultValue default_value old new
    old_value new_value oldValue newValue rejectedValue rejected_value"""
)
_CHANGED = _HOLDING | word_set("before after previous from to")
# The fields that may name a value, each with the fields that then hold it.
_NAMING = {
    **dict.fromkeys(
        word_set("name Name key Key ParameterKey header variable path param"), _HOLDING
    ),
    **dict.fromkeys(word_set("field attribute property column setting"), _CHANGED),
    "loc": word_set("input"),  # As Pydantic reports an error.
}
_HEADINGS, _ROWS = word_set("columns headers fields"), word_set("rows data values")
_FIRST = frozenset({*_NAMING, *_HEADINGS})
_SECOND = frozenset({*_CHANGED, "input", *_ROWS})
_LISTS = (list, tuple)
_FLAG = lazy(r"--?[A-Za-z]")
_LONGEST_COMMAND = 256


def may_name(keys: Set[object]) -> bool:
    """Whether one field of a mapping with these keys could name the value of another."""
    return not (keys.isdisjoint(_FIRST) or keys.isdisjoint(_SECOND))


def in_mapping(fields: Mapping[Any, Any], hide: Hide) -> Mapping[Any, Any]:
    """An entry such as `{"name": "DB_PASSWORD", "value": ...}`, a table, or a name in parts."""
    if type(parts := fields.get("name")) is dict:
        found = {part: hide("first_name", parts[part]) for part in NAME_PARTS if part in parts}
        if tokens := {part: token for part, token in found.items() if token}:
            fields = {**fields, "name": parts | tokens}
    if not may_name(keys := fields.keys()):
        return fields
    hidden = {
        key: token
        for naming in keys & _NAMING.keys()
        for key in keys & _NAMING[naming]
        for name in _names(fields, naming)
        if (token := hide(name, fields[key]))
    }
    for headings in keys & _HEADINGS:
        hidden |= {key: _rows(fields[headings], fields[key], hide) for key in keys & _ROWS}
    return {**fields, **hidden} if hidden else fields


def _names(fields: Mapping[Any, Any], naming: str) -> Iterator[str]:
    name = fields[naming]
    # For a field that is missing, the input is the object that lacks it.
    is_path = naming == "loc" and type(name) in _LISTS and fields.get("type") != "missing"
    return (each for each in (name if is_path else [name]) if isinstance(each, str))


def in_sequence(
    items: Collection[Any], hide: Hide, redact: Callable[[str], str]
) -> Collection[Any]:
    """A header's pair, the arguments of a command, or rows below a row of headings."""
    if not isinstance(items, _LISTS) or len(items) < 2:
        return items
    first = items[0]
    if type(first) in _LISTS:  # Pairs are names and values, and have no headings.
        return _rows(first, items, hide, start=1) if len(first) > 2 else items
    name = first.decode("latin-1") if isinstance(first, bytes) else first
    if not isinstance(name, str):
        return items
    if len(items) == 2 and (token := hide(name, items[1])):
        return [first, token]
    words = items[:_LONGEST_COMMAND]
    if not [word for word in words if type(word) is str and _FLAG.match(word)]:
        return items
    return [*_command(words, hide, redact), *items[_LONGEST_COMMAND:]]


def _command(words: Collection[Any], hide: Hide, redact: Callable[[str], str]) -> Iterator[Any]:
    """The rules for text know which flag gives a password to which program."""
    texts = [word if type(word) is str else "" for word in words]
    try:
        safe = json.loads(redact(json.dumps(texts, ensure_ascii=False)))
    except ValueError:  # a masker has broken the list
        safe = None
    if type(safe) is not list or len(safe) != len(texts):
        safe = texts
    for flag, word, was, now in zip(["", *texts], words, texts, safe, strict=False):
        yield (flag.startswith("--") and hide(flag, word)) or (word if now == was else now)


def _rows(headings: Any, rows: Any, hide: Hide, start: int = 0) -> Collection[Any]:
    is_table = isinstance(headings, _LISTS) and type(rows) in _LISTS
    names = (x.get("name") if type(x) is dict else x for x in headings) if is_table else ()
    columns = {n: name for n, name in enumerate(names) if type(name) is str and is_telling(name)}

    def safe(row: Any) -> Any:
        if type(row) not in _LISTS or not row or type(row[0]) in _LISTS:
            return row
        return type(row)((n in columns and hide(columns[n], x)) or x for n, x in enumerate(row))

    table: Collection[Any] = (
        type(rows)([*rows[:start], *map(safe, rows[start:])]) if columns else rows
    )
    return table
