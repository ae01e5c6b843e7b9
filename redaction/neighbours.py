"""Values in nested data that a neighbour gives away: an entry's name, a flag or a heading.

A container is given back as it is, or as a shallow copy with tokens in the place of such values.
`most` says how many items of a sequence are going to be read.
"""

import json
from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping, Set
from itertools import islice, product
from operator import is_
from typing import Any

from redaction.field_names import NAME_PARTS, are_headings, is_telling
from redaction.identifiers import is_identifier
from redaction.lazy_patterns import lazy
from redaction.words import word_set

Hide = Callable[[str, object], Any]
"""The token for a value that stands under a name, or None if it may stay."""
Redact = Callable[[str], str]

_HOLDING = word_set(
    """value Value ParameterValue StringValue SecretValue default defaultValue default_value old new
    old_value new_value oldValue newValue rejectedValue rejected_value secureValue"""
)
_CHANGED = _HOLDING | word_set("before after previous from to")
# The fields that may name a value, each with the fields that then hold it.
_NAMING = {
    **dict.fromkeys(word_set("name Name key Key ParameterKey OptionName"), _HOLDING),
    **dict.fromkeys(word_set("header variable path param"), _HOLDING),
    **dict.fromkeys(word_set("field attribute property column setting"), _CHANGED),
    "loc": word_set("input"),  # As Pydantic reports an error.
}
_HEADINGS, _ROWS = word_set("columns headers fields"), word_set("rows data values")
_STATEMENTS = word_set("command cmd Path sql query statement")
_ARGUMENTS = word_set("args Args argv arguments params parameters values")
# A field that says what an entry is, and the fields that are secret in an entry of that kind.
_IN_SECRET = word_set("data stringData string_data")
_KINDS = {("kind", "Secret"): _IN_SECRET, ("Type", "SecureString"): word_set("Value")}
_LOGINS = word_set("auth basic_auth http_auth proxy_auth")
_LISTING = word_set("columns dirs enum env_vars fields files keys order required scopes tags")
_ALONE = _LISTING | _LOGINS
# For a quick look: all the fields that may name another, and all that may be named.
_FIRST = _ALONE.union(_NAMING, _HEADINGS, _STATEMENTS, (field for field, _ in _KINDS))
_SECOND = _ROWS.union(["items"], _ARGUMENTS, *_NAMING.values(), *_KINDS.values())
_SCHEMES = word_set(
    "api_key apikey basic bearer cookie digest jwt none oauth oauth2 oidc session token"
)
_CUE = lazy(r"--?[a-z]|[^ ]*(?:pass|pwd|secret|token|key|auth)")
_WORD = lazy(r"\w+")
_LISTS, _ORDERED = (list, tuple), (list, tuple, deque)
_MOST_WORDS, _LONGEST_WORD = 256, 1024


def may_name(keys: Set[object]) -> bool:
    """Whether one field of a flat mapping with these keys could name the value of another."""
    holding: list[Collection[str]] = [held for key, held in _NAMING.items() if key in keys]
    holding += [held for (key, _), held in _KINDS.items() if key in keys]
    return not all(map(keys.isdisjoint, holding))


def has_neighbours(keys: Set[object]) -> bool:
    """Whether `in_mapping` could change a mapping with these keys."""
    return not keys.isdisjoint(_FIRST)


def may_be_named(key: str) -> bool:
    """Whether a neighbour could give away the value under `key`."""
    return key in _SECOND or key in _LOGINS


class _Names(list[Any]):
    """Two names, such as `["token", "channel"]` under `required`, and no name with its value."""


def in_mapping(
    fields: Mapping[Any, Any], hide: Hide, redact: Redact, most: int | None = None
) -> Mapping[Any, Any]:
    """An entry such as `{"name": "DB_PASSWORD", "value": ...}`, a table or a command."""
    keys = fields.keys()
    if not has_neighbours(keys):
        return fields
    safe: dict[Any, Any] = {}
    if type(parts := fields.get("name")) is dict:
        found = {part: hide("first_name", parts[part]) for part in parts.keys() & NAME_PARTS}
        if tokens := {part: token for part, token in found.items() if token}:
            safe["name"] = parts | tokens
    for key in keys & _ALONE:
        pair = fields[key]
        if type(pair) not in _LISTS or len(pair) != 2 or not _is_word(pair[0]):
            continue
        if key in _LOGINS and type(pair[1]) is str and pair[1].lower() not in _SCHEMES:
            safe[key] = type(pair)([pair[0], hide("password", pair[1]) or pair[1]])
        elif type(pair) is list and is_telling(pair[0]) and _is_name(pair[1]):
            safe[key] = _Names(pair)
    if not keys.isdisjoint(_SECOND):
        for headings, key in product(keys & _HEADINGS, keys & _ROWS):
            if headings == "headers" and _are_of_a_request(fields[headings]):
                continue
            rows = safe.get(key, fields[key])
            if key == "values" and _is_one_row(rows):
                safe[key] = _rows(fields[headings], [rows], hide, redact, slice(0, 1))[0]
            else:
                safe[key] = _rows(fields[headings], rows, hide, redact, slice(0, most))
        for lead, key in product(keys & _STATEMENTS, keys & _ARGUMENTS):
            safe[key] = _arguments(safe.get(key, fields[key]), redact, {lead: fields[lead]}, most)
        if _is_of_kind(fields, "kind", "SecretList") and type(fields.get("items")) is list:
            safe["items"] = [_as_secret(item, hide) for item in fields["items"]]
        safe |= {key: token for key, name in _named(fields) if (token := hide(name, fields[key]))}
    return {**fields, **safe} if safe and any(safe[k] is not fields[k] for k in safe) else fields


def in_sequence(
    items: Collection[Any], hide: Hide, redact: Redact, most: int | None = None
) -> Collection[Any]:
    """A header's pair, the arguments of a command, or rows below a row of headings."""
    if len(items) < 2 or not isinstance(items, _ORDERED):
        return items
    first = items[0]
    if isinstance(first, _LISTS):
        if not (isinstance(items[1], _LISTS) and are_headings(first, items[1])):
            return items
        rows: Collection[Any] = _rows(first, items, hide, redact, slice(1, most))
        return rows
    if len(items) == 2 and type(items) is not _Names:
        name = first.decode("latin-1") if isinstance(first, bytes) else first
        if isinstance(name, str) and name[:1] != "[" and (token := hide(name, items[1])):
            return [first, token]
    for word in islice(items, most):
        if type(word) is str and _CUE.match(word[:64].lower()):
            break
    else:
        return items
    words = list(islice(items, most))
    flags = ["", *(word if type(word) is str and word[:2] == "--" else "" for word in words)]
    safe = [
        (flag and not own and hide(flag, word)) or word
        for word, flag, own in zip(_words(words, redact, {}), flags, flags[1:], strict=False)
    ]
    return items if all(map(is_, safe, words)) else [*safe, *islice(items, len(safe), None)]


def _arguments(words: Any, redact: Redact, lead: dict[str, Any], most: int | None) -> Any:
    """The arguments of the statement in `lead`, or a row of them for each time that it is run."""
    if type(words) not in _LISTS or not all(type(row) in _LISTS for row in words[:most]):
        return _words(words, redact, lead)
    statements = (each for each in lead.values() if type(each) is str)
    if not any(any(map(is_telling, _WORD.findall(each))) for each in statements):
        return words
    rows = [_words(row, redact, lead) for row in words[:most]]
    return words if all(map(is_, rows, words)) else type(words)([*rows, *words[len(rows) :]])


def _words(words: Any, redact: Redact, lead: dict[str, Any]) -> Any:
    """The rules for text know which word of a command or a statement is a password."""
    if type(words) not in _LISTS:
        return words
    texts = _texts(words, redact)
    whole = {
        key: _texts(x, redact) if type(x) in _LISTS else x if type(x) is str else ""
        for key, x in lead.items()
    } | {"args": texts}
    try:
        read = json.loads(redact(json.dumps(whole, ensure_ascii=False)))["args"]
        pairs = enumerate(zip(texts, read, strict=True))
        changed = {n: now for n, (was, now) in pairs if now != was}
    except (ValueError, LookupError, TypeError):  # a masker has broken the list
        return words
    return type(words)(changed.get(n, x) for n, x in enumerate(words)) if changed else words


def _texts(words: Any, redact: Redact) -> list[str | int | None]:
    """A long word's start stands for it, and all of it goes if that start is a password's."""

    def text(word: Any) -> str | int | None:
        if type(word) is str:
            return redact(word if _is_word(word) else word[:64])
        return word if type(word) is int and abs(word) < 10**9 else None  # It may be a PIN.

    return list(map(text, words[:_MOST_WORDS]))


def _as_secret(item: Any, hide: Hide) -> Any:
    """An item of a Kubernetes SecretList, which does not repeat its kind."""
    if type(item) is not dict:
        return item
    return item | {key: hide("secret", item[key]) or item[key] for key in item.keys() & _IN_SECRET}


def _rows(headings: Any, rows: Any, hide: Hide, redact: Redact, body: slice) -> Any:
    if not (isinstance(headings, _LISTS) and type(rows) in _LISTS):
        return rows
    names = enumerate(map(_heading, headings))
    columns = {n: name for n, name in names if type(name) is str and is_telling(name)}
    if not columns:
        return rows

    def safe(row: Any) -> Any:
        # A row that could be such a table itself may also be one that holds this one.
        if not (isinstance(row, _LISTS) and row) or (body.start and isinstance(row[0], _LISTS)):
            return row
        # The headings may be none, and a cell that goes may be the name of the next.
        alone = enumerate(zip(row, in_sequence(row, hide, redact), strict=True))
        cells = ((n in columns and hide(columns[n], x)) or kept for n, (x, kept) in alone)
        return list(cells) if isinstance(row, list) else tuple(cells)

    copied = list(rows)
    copied[body] = map(safe, rows[body])
    return type(rows)(copied)


def _named(fields: Mapping[Any, Any]) -> Iterator[tuple[str, str]]:
    """Each field that another one names, with that name."""
    for naming in fields.keys() & _NAMING.keys():
        name = fields[naming]
        # For a field that is missing, the input is the object that lacks it.
        is_loc = naming == "loc" and type(name) in _LISTS
        is_path = is_loc and not _is_of_kind(fields, "type", "missing")
        names = [each for each in (name if is_path else [name]) if isinstance(each, str)]
        if naming != "path" or not any(each.find("/") > 0 for each in names):  # as a file's has
            yield from product(fields.keys() & _NAMING[naming], names)
    for (field, kind), holding in _KINDS.items():
        if _is_of_kind(fields, field, kind):
            yield from product(fields.keys() & holding, ["secret"])


def _are_of_a_request(headers: Any) -> bool:
    """Such headers come with their values, and head no columns."""
    return type(headers) in _LISTS and all(
        ": " in each
        if type(each) is str
        else type(each) is dict and each.keys() == {"name", "value"}
        for each in headers
    )


def _is_one_row(values: Any) -> bool:
    return type(values) in _LISTS and not any(type(each) in _LISTS for each in values)


def _is_of_kind(fields: Mapping[Any, Any], field: str, kind: str) -> bool:
    return type(fields.get(field)) is str and fields[field] == kind


def _is_name(item: Any) -> bool:
    return _is_word(item) and is_identifier(item)


def _is_word(item: object) -> bool:
    return type(item) is str and len(item) <= _LONGEST_WORD


def _heading(column: Any) -> Any:
    """A column may be described by an object, or by a tuple of the DB-API."""
    if isinstance(column, Mapping):
        return column.get("name")
    return column[0] if isinstance(column, _LISTS) and len(column) > 2 else column
