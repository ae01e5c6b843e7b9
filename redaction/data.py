"""Nested data: a redacted copy in which a value goes for what it is, or for the key it is under."""

import sys
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Mapping, Set
from contextlib import suppress
from itertools import chain
from typing import Any

from redaction.field_names import is_telling
from redaction.finding import WITHHELD, token
from redaction.neighbours import in_mapping, in_sequence, may_name
from redaction.work import sharing

MAX_DEPTH = 100
_CARD_SIZED = range(10**11, 10**19)  # Nothing else can be told from an integer's digits alone.
JSON_SCALARS = frozenset({str, int, float, bool, type(None)})
_DICTS = frozenset({dict})


def fields_of(obj: object) -> Mapping[str, object] | None:
    """The fields of a dataclass, pydantic model, msgspec Struct, attrs class or named tuple.

    A field that its class keeps out of `repr` is left out. Anything else gives `None`.
    """
    cls: Any = type(obj)
    if cls is list or cls is tuple:  # as most are
        return None
    extra = None
    if hasattr(cls, "__dataclass_fields__"):
        declared = sys.modules["dataclasses"].fields(cls)
        names = [field.name for field in declared if field.repr and not _pydantic_hides(field)]
    elif hasattr(cls, "__pydantic_fields__"):
        names = [name for name, field in cls.__pydantic_fields__.items() if field.repr]
        extra = getattr(obj, "__pydantic_extra__", None)
    elif hasattr(cls, "__attrs_attrs__"):
        names = [field.name for field in cls.__attrs_attrs__ if field.repr is True]
    elif hasattr(cls, "__struct_fields__"):
        names = cls.__struct_fields__
    elif isinstance(obj, tuple) and hasattr(cls, "_fields"):
        names = cls._fields
    else:
        return None
    return {name: getattr(obj, name) for name in names if hasattr(obj, name)} | (extra or {})


def _pydantic_hides(field: Any) -> bool:
    return getattr(field.default, "repr", True) is False


class Copier:
    """Makes a redacted copy of one value. `_path` holds the containers above the current one."""

    def __init__(
        self, redact: Callable[[str], str], for_key: Callable[[str, object], str | None]
    ) -> None:
        self._redact = redact
        self._for_key = for_key
        self._path: set[int] = set()
        self._done: dict[int, tuple[object, object]] = {}
        self._clear: set[object] = set()
        """Texts and numbers that are known to stay as they are."""
        self._plain: set[object] = set()
        """Keys that are known to stay as they are, and to say nothing of their values."""

    def sifted_copy(
        self,
        value: object,
        sift: Callable[[list[str]], set[str]],
        may_tell: Callable[[str], bool] = is_telling,
    ) -> Any:
        """`copy`, which is quicker on many short texts. They share one allowance of work.

        `sift` gives some texts that need no redaction, and `may_tell` is false for a key that
        `for_key` takes no notice of.
        """

        def work() -> Any:
            with suppress(Exception):  # Then each text gets a search of its own.
                keys, texts, numbers = _contents(value)
                clear = sift([*keys, *texts])
                clear.update([key for key in keys - clear if self._redact(key) == key])
                self._plain = {key for key in keys & clear if not may_tell(key)}
                self._clear = {None, False, True, *clear}
                self._clear.update([each for each in numbers if each < _CARD_SIZED.start])
            return self.copy(value)

        return sharing(work)

    def copy(self, value: object) -> Any:
        """A redacted copy of `value`. A part that cannot be read is withheld."""
        try:
            if isinstance(value, str):
                known = type(value) is str and value in self._clear
                return value if known else self._redact(value)
            if value is None or isinstance(value, float):
                return value
            if isinstance(value, int):
                return self._number(value) if int(value) in _CARD_SIZED else value
            if isinstance(value, bytes | bytearray):
                text = self._redact(value.decode(errors="surrogateescape"))
                return text.encode(errors="surrogateescape")
            return self._once(value)
        except Exception:
            return WITHHELD

    def _once(self, value: object) -> object:
        """Copy a shared part once, or data that shares its parts would take exponential time."""
        identity = id(value)
        if identity in self._path:
            return "[CYCLE]"
        if len(self._path) >= MAX_DEPTH:
            return WITHHELD
        if identity not in self._done:
            self._path.add(identity)
            try:
                self._done[identity] = value, self._compound(value)
            finally:
                self._path.remove(identity)
        return self._done[identity][1]

    def _compound(self, value: object) -> object:
        fields = value if isinstance(value, Mapping) else fields_of(value)
        if fields is not None:
            return self._mapping(fields)
        if isinstance(value, tuple):
            return tuple(self._sequence(value))
        if isinstance(value, list | deque):
            return list(self._sequence(value))
        if isinstance(value, Set):
            return {_hashable(self.copy(item)) for item in value}
        if type(value).__module__ in ("datetime", "decimal", "uuid"):
            return value
        return self._redact(repr(value))

    def _sequence(self, items: Collection[object]) -> Iterable[object]:
        return self._table(items) or map(self.copy, in_sequence(items, self._hidden, self._redact))

    def _table(self, rows: Collection[Any]) -> list[dict[object, object]] | None:
        """Copy rows all at once, if no key needs a look and no cell holds more."""
        if not are_rows(rows) or len(self._path) >= MAX_DEPTH:
            return None
        keys = set(chain.from_iterable(rows))
        if may_name(keys) or not keys <= self._plain:
            return None
        if not JSON_SCALARS.issuperset(map(type, cells_of(rows))):
            return None
        is_clear = self._clear.issuperset
        return [
            row.copy() if is_clear(row.values()) else {k: self.copy(v) for k, v in row.items()}
            for row in rows
        ]

    def _mapping(self, mapping: Mapping[Any, object]) -> dict[object, object]:
        copied: dict[object, object] = {}
        for key, value in in_mapping(mapping, self._hidden, self._redact).items():
            if type(key) is str and key in self._plain and key not in copied:
                copied[key] = self.copy(value)
                continue
            name = _hashable(self.copy(key))
            if name in copied:  # Two addresses as keys give one token, and neither may be lost.
                name = f"{name}#{len(copied) + 1}"
            copied[name] = self._hidden(key, value) or self.copy(value)
        return copied

    def _hidden(self, key: object, value: object) -> str | None:
        name = key.decode("latin-1") if isinstance(key, bytes) else key
        return self._for_key(name, value) if isinstance(name, str) else None

    def _number(self, value: int) -> object:
        redacted = self._redact(str(value))
        return value if redacted == str(value) else redacted


class JsonCopier(Copier):
    """A faster `Copier` for decoded JSON, which has no cycles, shared parts or objects."""

    def copy(self, value: object) -> Any:
        """A redacted copy of the decoded JSON `value`."""
        if type(value) is str:
            return value if value in self._clear else self._redact(value)
        if type(value) is int and value not in _CARD_SIZED:
            return value
        if type(value) is dict:
            return self._mapping(value)
        return list(self._sequence(value)) if type(value) is list else super().copy(value)

    def _hidden(self, key: object, value: object) -> str | None:
        return self._for_key(key, value) if type(key) is str else None


def are_rows(items: Any) -> bool:
    """Whether a sequence holds several dicts and nothing else."""
    return len(items) > 2 and _DICTS.issuperset(map(type, items))


def cells_of(rows: Iterable[dict[Any, object]]) -> list[object]:
    """The values of all the rows, in order."""
    return list(chain.from_iterable(map(dict.values, rows)))


def _contents(value: object) -> tuple[set[str], list[str], list[float]]:
    """The keys, texts and numbers within plain dicts, lists and tuples."""
    keys: set[object] = set()
    found: defaultdict[type, list[Any]] = defaultdict(list)
    seen: set[int] = set()
    level: Iterable[object] = [value]
    while True:
        for each in level:
            found[type(each)].append(each)
        dicts = _unseen(found.pop(dict, []), seen)
        lists = _unseen(found.pop(list, []) + found.pop(tuple, []), seen)
        if not dicts and not lists:
            return {key for key in keys if type(key) is str}, found[str], found[int] + found[float]
        keys.update(chain.from_iterable(dicts))
        level = chain(cells_of(dicts), chain.from_iterable(lists))


def _unseen(containers: list[Any], seen: set[int]) -> list[Any]:
    new = dict(zip(map(id, containers), containers, strict=True))
    for identity in seen.intersection(new):
        del new[identity]
    seen.update(new)
    return list(new.values())


def blanked(value: Any, redact: Callable[[str], str], number: object, depth: int = 0) -> Any:
    """Data below a secret key, with its keys and its shape, and none of its values.

    Each number gives way to `number`. A key that could itself be the secret is numbered.
    """
    from redaction.values import looks_random  # It is compiled on first use.

    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int | float):
        return number
    if isinstance(value, list | tuple) and depth < MAX_DEPTH:
        return [blanked(item, redact, number, depth + 1) for item in value]
    if not isinstance(value, Mapping) or depth >= MAX_DEPTH:
        return token("secret")
    copied: dict[str, object] = {}
    for key, item in value.items():
        name = token("secret") if looks_random(str(key), 8) else redact(str(key))
        name = f"{name}#{len(copied) + 1}" if name in copied else name
        copied[name] = blanked(item, redact, number, depth + 1)
    return copied


def _hashable(value: object) -> object:
    try:
        hash(value)
    except TypeError:
        return repr(value)
    return value
