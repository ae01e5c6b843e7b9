"""Values in nested data that a neighbour gives away: an entry's name, a flag or a heading."""

import json
from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping, Set
from itertools import islice, product
from operator import is_
from typing import Any, NamedTuple

from redaction.field_names import NAME_PARTS, are_headings, is_telling
from redaction.identifiers import is_identifier
from redaction.lazy_patterns import lazy
from redaction.words import word_set

_HOLDING = word_set(
    """value Value ParameterValue StringValue SecretValue default defaultValue default_value old new
    old_value new_value oldValue newValue rejectedValue rejected_value"""
)
_CHANGED = _HOLDING | word_set("before after previous from to")
# The fields that may name a value, each with the fields that then hold it.
_NAMING = {
    **dict.fromkeys(
        word_set("name Name key Key ParameterKey OptionName header variable"), _HOLDING
    ),
    **dict.fromkeys(word_set("field attribute property column setting"), _CHANGED),
    **dict.fromkeys(word_set("path param"), _HOLDING),
    "loc": word_set("input"),  # As Pydantic reports an error.
}
_HEADINGS, _ROWS = word_set("columns headers fields"), word_set("rows data values")
_STATEMENTS, _ARGUMENTS = word_set("command sql query"), word_set("args params parameters")
# A field that says what an entry is, and the fields that are secret in an entry of that kind.
_KINDS = {("kind", "Secret"): ("data", "stringData"), ("Type", "SecureString"): ("Value",)}
_LOGINS = word_set("auth basic_auth proxy_auth")
_LISTING = word_set("columns dirs enum env_vars fields files keys order required scopes tags")
_FIRST = frozenset({*_LISTING, *_NAMING, *_HEADINGS, *_STATEMENTS, *_LOGINS, "kind", "Type"})
_SECOND = frozenset({*_LISTING, *_CHANGED, *_ROWS, *_ARGUMENTS, *_LOGINS, "input", "stringData"})
_SCHEMES = word_set(
    "api_key apikey basic bearer cookie digest jwt none oauth oauth2 oidc session token"
)
_CUE = lazy(r"(?im)^--?[a-z]|^[\w.-]{0,40}?(?:pass|pwd|secret|token|key|auth)")
_LISTS = (list, tuple)
_MOST_WORDS, _LONGEST_WORD = 256, 1024


def may_name(keys: Set[object]) -> bool:
    """Whether one field of a flat mapping with these keys could name the value of another."""
    holding = [_NAMING[key] for key in keys & _NAMING.keys()]
    holding += [fields for (key, _), fields in _KINDS.items() if key in keys]
    return not all(map(keys.isdisjoint, holding))


class _Names(list[Any]):
    """Two names, such as `["token", "channel"]` under `required`, and no name with its value."""


class Neighbours(NamedTuple):
    """Gives a container as it is, or a shallow copy with tokens in the place of such values."""

    hide: Callable[[str, object], Any]
    """The token for a value that stands under a name, or None if it may stay."""
    redact: Callable[[str], str]
    most: int | None = None
    """How many items of a sequence are going to be read."""

    def in_mapping(self, fields: Mapping[Any, Any]) -> Mapping[Any, Any]:
        """An entry such as `{"name": "DB_PASSWORD", "value": ...}`, a table or a command."""
        if type(parts := fields.get("name")) is dict:
            named = parts.keys() & NAME_PARTS
            found = {part: self.hide("first_name", parts[part]) for part in named}
            if tokens := {part: token for part, token in found.items() if token}:
                fields = {**fields, "name": parts | tokens}
        if (keys := fields.keys()).isdisjoint(_SECOND) or keys.isdisjoint(_FIRST):
            return fields
        safe = dict(fields)
        for key in keys & _LISTING:
            if type(names := fields[key]) is list and len(names) == 2 and _are_words(names):
                safe[key] = _Names(names)
        for headings in keys & _HEADINGS:
            safe |= {key: self._rows(fields[headings], safe[key]) for key in keys & _ROWS}
        for lead in keys & _STATEMENTS:
            safe |= {key: self._words(safe[key], lead, fields[lead]) for key in keys & _ARGUMENTS}
        for key in keys & _LOGINS:
            if _is_login(login := fields[key]):
                safe[key] = type(login)([login[0], self.hide("password", login[1]) or login[1]])
        for key, name in _named(fields):
            safe[key] = self.hide(name, fields[key]) or safe[key]
        return fields if all(safe[key] is fields[key] for key in keys) else safe

    def in_sequence(self, items: Collection[Any]) -> Collection[Any]:
        """A header's pair, the arguments of a command, or rows below a row of headings."""
        if len(items) < 2 or not isinstance(items, list | tuple | deque):
            return items
        first, second = items[0], items[1]
        if isinstance(first, _LISTS):
            is_table = isinstance(second, _LISTS) and are_headings(first, second)
            return self._rows(first, items, start=1) if is_table else items
        if len(items) == 2 and type(items) is not _Names:
            name = first.decode("latin-1") if isinstance(first, bytes) else first
            if isinstance(name, str) and name[:1] != "[" and (token := self.hide(name, second)):
                return [first, token]
        words = list(islice(items, self.most))
        if not _CUE.search("\n".join([word[:64] for word in words if type(word) is str])):
            return items
        flags = ["", *(word if type(word) is str and word[:2] == "--" else "" for word in words)]
        safe = [
            (flag and not own and self.hide(flag, word)) or word
            for word, flag, own in zip(self._words(words), flags, flags[1:], strict=False)
        ]
        return items if all(map(is_, safe, words)) else [*safe, *list(items)[len(safe) :]]

    def _words(self, words: Any, lead: str = "", statement: object = "") -> Any:
        """The rules for text know which word of a command or a statement is a password."""
        if type(words) not in _LISTS:
            return words
        texts = [self.redact(word) if _is_word(word) else None for word in words[:_MOST_WORDS]]
        whole = {lead: statement if type(statement) is str else "", "args": texts}
        try:
            read = json.loads(self.redact(json.dumps(whole, ensure_ascii=False)))["args"]
            pairs = enumerate(zip(texts, read, strict=True))
            changed = {n: now for n, (was, now) in pairs if now != was}
        except (ValueError, LookupError, TypeError):  # a masker has broken the list
            return words
        return type(words)(changed.get(n, x) for n, x in enumerate(words)) if changed else words

    def _rows(self, headings: Any, rows: Any, start: int = 0) -> Any:
        if not (isinstance(headings, _LISTS) and type(rows) in _LISTS):
            return rows
        names = enumerate(map(_heading, headings))
        columns = {n: name for n, name in names if type(name) is str and is_telling(name)}
        if not columns:
            return rows

        def safe(row: Any) -> Any:
            # A row that could be such a table itself may also be one that holds this one.
            if not (isinstance(row, _LISTS) and row) or (start and isinstance(row[0], _LISTS)):
                return row
            cells = ((n in columns and self.hide(columns[n], x)) or x for n, x in enumerate(row))
            return list(cells) if isinstance(row, list) else tuple(cells)

        end = len(rows) if self.most is None else self.most
        return type(rows)([*rows[:start], *map(safe, rows[start:end]), *rows[end:]])


def _named(fields: Mapping[Any, Any]) -> Iterator[tuple[str, str]]:
    """Each field that another one names, with that name."""
    for naming in fields.keys() & _NAMING.keys():
        name = fields[naming]
        # For a field that is missing, the input is the object that lacks it.
        is_path = naming == "loc" and type(name) in _LISTS and fields.get("type") != "missing"
        names = [each for each in (name if is_path else [name]) if isinstance(each, str)]
        if naming != "path" or not any(each.find("/") > 0 for each in names):  # as a file's has
            yield from product(fields.keys() & _NAMING[naming], names)
    for (field, kind), holding in _KINDS.items():
        if type(fields.get(field)) is str and fields[field] == kind:
            yield from product(fields.keys() & holding, ["secret"])


def _are_words(items: list[Any]) -> bool:
    return all(_is_word(item) and is_identifier(item) for item in items)


def _is_login(pair: Any) -> bool:
    """A user and a password, and not two ways to sign in."""
    is_pair = type(pair) in _LISTS and len(pair) == 2 and type(pair[1]) is str
    return is_pair and pair[1].lower() not in _SCHEMES


def _is_word(item: object) -> bool:
    return type(item) is str and len(item) <= _LONGEST_WORD


def _heading(column: Any) -> object:
    """A column may be described by an object, or by a tuple of the DB-API."""
    if isinstance(column, Mapping):
        return column.get("name")
    return column[0] if isinstance(column, _LISTS) and len(column) > 2 else column
