"""A copy of any value that a record can hold: JSON, masked, redacted, and of bounded size.

It never consumes an iterator, never changes the value, and never raises.
"""

import math
from collections import deque
from collections.abc import Collection, Mapping
from enum import Enum
from itertools import chain
from typing import Any

from policy.values.plumbing import PRINTED_PLAINLY
from redaction import Redactor
from redaction.data import JSON_SCALARS, are_rows, cells_of, fields_of
from redaction.field_names import is_telling
from redaction.known_values import MASKED, KnownValues
from redaction.neighbours import in_mapping, in_sequence, may_name
from redaction.sifting import cleared
from redaction.work import sharing

LONGEST_TEXT = 4096
MOST_TEXT = 64 * 1024
MOST_ITEMS = 2000
DEEPEST = 32
SEQUENCES = (list, tuple, set, frozenset, deque)
_NUMBERS = frozenset({int, float})
_JSON_CONTAINERS = frozenset({dict, list, tuple})
_MAPPINGS = (dict, Mapping)  # the first is the quicker to ask
_WIDEST = 2**63
_CARD_SIZED = 10**11


class RecordCopier:
    """Makes redacted, JSON-safe copies of values for a record.

    A copy is made in two steps. The first gives it JSON's shape, and replaces what a key gives
    away. The second redacts its texts and numbers, once all have been sifted together. One budget
    of items and text is shared by all that it copies.
    """

    verbatim = 0
    """How many values the last copy has, if it is known to differ in nothing from its original."""

    def __init__(
        self, redactor: Redactor, masked_keys: Collection[str], hidden: KnownValues | None
    ) -> None:
        self._redactor, self._masked_keys, self._hidden = redactor, masked_keys, hidden
        self._items, self._text = MOST_ITEMS, MOST_TEXT
        self._path: set[int] = set()
        self._redacted: dict[str, str] = {}
        self._plain: set[str] = set()
        """The keys met so far that stay as they are, and say nothing of their values."""
        self._scalars: list[Any] = []
        """What the first step has left for the second."""
        self._notes: dict[int, str] = {}
        """What the first step has written itself, by identity."""
        self._altered = False

    def copy(self, value: object) -> Any:
        """Return a redacted JSON form of any value."""
        if type(value) is str:  # which has no shape, and nothing to be sifted with
            self.verbatim = 0
            return self._cleaned(value, False)
        items, outer = self._items, self._scalars
        scalars: list[Any] = []
        self._scalars, self._altered, self.verbatim = scalars, False, 0
        shaped = self._shaped(value)
        self._scalars = outer
        try:
            numbers = len(scalars) < 2 or not self._are_harmless(scalars)
            texts = [each for each in scalars if type(each) is str]
            stands = len(scalars) > 1 and self._sift(texts) and not numbers
        except Exception:  # then each gets a search of its own
            numbers, stands = True, False
        if not (stands and self._take_room("".join(texts))):
            return sharing(lambda: self._cleaned(shaped, numbers))
        self.verbatim = 0 if self._altered else 1 + items - self._items
        return shaped

    def named(self, fields: Mapping[Any, Any]) -> Mapping[Any, Any]:
        """`fields`, with a token for each value that another of them gives away."""
        return in_mapping(fields, self._token, self._safe, MOST_ITEMS)

    def text(self, text: str) -> str:
        """Redact text and then cut it to size, in that order: half a secret matches no pattern."""
        size, room = len(text), LONGEST_TEXT if self._text > LONGEST_TEXT else self._text
        if room <= 0:
            return text and f"... [{size} characters]"
        safe = self._safe(text)
        if len(safe) > room:
            safe = f"{safe[:room]}... [{size} characters]"
        self._text -= len(safe)
        return _encodable(safe)

    def _safe(self, text: str) -> str:
        if (safe := self._redacted.get(text)) is None:
            redactor, hidden = self._redactor, self._hidden
            safe = redactor.redact(text) if hidden is None else hidden.redact(text, redactor)
            self._redacted[text] = safe
        return safe

    def _shaped(self, value: Any) -> Any:
        kind = type(value)
        try:
            if kind not in JSON_SCALARS:
                return self._compound(value)
            self._scalars.append(value)
            return value
        except Exception:
            return self._note(f"<{kind.__name__}: unprintable>")

    def _note(self, text: str) -> str:
        self._notes[id(text)], self._altered = text, True
        return text

    def _compound(self, value: Any) -> object:
        if type(value) not in _JSON_CONTAINERS:
            self._altered = True
            if (scalar := _as_scalar(value)) is not value:
                return self._shaped(scalar)
            if isinstance(value, bytes | bytearray | memoryview):
                return self._note(f"<{len(value)} bytes>")
        if id(value) in self._path:
            return self._note("[CYCLE]")
        fields = value if isinstance(value, _MAPPINGS) else fields_of(value)
        if fields is None and not isinstance(value, SEQUENCES):
            return self._opaque(value)
        if len(self._path) >= DEEPEST:
            return self._note("... [nested deeper]")
        self._path.add(id(value))
        try:
            return self._sequence(value) if fields is None else self._mapping(fields)
        finally:
            self._path.remove(id(value))

    def _sequence(self, items: Any) -> list[object]:
        if rows := self._table(items):
            return rows
        named = in_sequence(items, self._token, self._safe, MOST_ITEMS)
        self._altered |= named is not items
        copied: list[object] = []
        for item in named:
            if self._items <= 0:
                return [*copied, self._note(f"... [{len(items)} items]")]
            self._items -= 1
            copied.append(self._shaped(item))
        return copied

    def _table(self, items: Any) -> list[Any] | None:
        """Copy rows all at once, if there is room for them and no key needs a look."""
        if not are_rows(items) or len(self._path) >= DEEPEST:
            return None
        if (size := len(items) + sum(map(len, items))) > self._items:
            return None
        rows = list(map(dict.copy, items))
        cells, keys = cells_of(rows), list(chain.from_iterable(rows))
        if not JSON_SCALARS.issuperset(map(type, cells)) or may_name(names := set(keys)):
            return None
        if not (all(map(self._is_plain, names)) and self._take_room("".join(keys))):
            return None
        self._items -= size
        self._scalars += cells
        return rows

    def _is_plain(self, key: object) -> bool:
        if type(key) is not str:
            return False
        if key not in self._plain:
            if key.lower() in self._masked_keys or is_telling(key) or len(key) > LONGEST_TEXT:
                return False
            if _encodable(self._safe(key)) != key:
                return False
            self._plain.add(key)
        return True

    def _mapping(self, fields: Mapping[Any, object]) -> dict[str, object]:
        copied: dict[str, object] = {}
        named = self.named(fields)
        self._altered |= named is not fields
        for key, value in named.items():
            if self._items <= 0:
                return {**copied, "...": self._note(f"[{len(fields)} keys]")}
            self._items -= 1
            if self._is_plain(key) and key not in copied and len(key) <= self._text:
                self._text -= len(key)
                copied[key] = self._shaped(value)
                continue
            name = self.text(key) if type(key) is str else str(self.copy(key))
            if name in copied:  # two addresses as keys redact to one token
                name = f"{name}#{len(copied) + 1}"
            self._altered = True
            key = key.decode("latin-1") if isinstance(key, bytes) else key
            copied[name] = (isinstance(key, str) and self._token(key, value)) or self._shaped(value)
        return copied

    def _token(self, key: str, value: object) -> str | None:
        """The token for a value, if the name that it stands under marks a secret."""
        token = MASKED if key.lower() in self._masked_keys else self._redactor.for_key(key, value)
        return token and self._note(token)

    def _opaque(self, value: object) -> object:
        """An unknown `repr` might run a query, or show a masked value in a form of its own."""
        kind = type(value)
        if kind.__module__.partition(".")[0] in PRINTED_PLAINLY:
            return self._shaped(str(value))
        plain = kind.__repr__ is object.__repr__ or hasattr(kind, "__iter__")
        if plain or self._masked_keys or self._hidden is not None:
            return self._note(f"<{kind.__name__}>")
        return self._shaped(repr(value))

    def _sift(self, texts: list[str]) -> bool:
        """Note the texts that need no search of their own. True if that is all of them."""
        among = self._hidden.among if self._hidden else None
        clear = cleared(texts, self._redactor.may_change, among)
        self._redacted.update(zip(clear, clear, strict=True))
        return clear.issuperset(texts)

    def _are_harmless(self, scalars: list[Any]) -> bool:
        numbers = [each for each in scalars if type(each) in _NUMBERS]
        if [each for each in numbers if not abs(each) < _CARD_SIZED]:
            return False
        return not (self._hidden and self._hidden.among(list(map(repr, numbers))))

    def _take_room(self, text: str) -> bool:
        fits = len(text) <= self._text and _encodable(text) == text
        self._text -= len(text) if fits else 0
        return fits

    def _cleaned(self, shaped: Any, numbers: bool) -> Any:
        kind = type(shaped)
        try:
            if kind is str:
                return shaped if id(shaped) in self._notes else self.text(shaped)
            if kind is dict:
                for key, value in shaped.items():
                    shaped[key] = self._cleaned(value, numbers)
            elif kind is list:
                return [self._cleaned(item, numbers) for item in shaped]
            return self._number(shaped) if numbers and kind in _NUMBERS else shaped
        except Exception:
            return f"<{kind.__name__}: unprintable>"

    def _number(self, number: int | float) -> object:
        if abs(number) < _CARD_SIZED:
            return MASKED if self._hidden and self._hidden.appears_in(str(number)) else number
        if isinstance(number, float) and not math.isfinite(number):
            return repr(number)
        if isinstance(number, int) and number.bit_length() > 1000:
            return f"<int of {number.bit_length()} bits>"
        safe = self.text(str(number))
        exact = isinstance(number, float) or -_WIDEST <= number < _WIDEST
        return number if exact and safe == str(number) else safe


def _as_scalar(value: object) -> object:
    """What an enum's member, or an object of a subclass of text or a number, stands for."""
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, int):
        return int.__int__(value)
    return float.__float__(value) if isinstance(value, float) else value


def _encodable(text: str) -> str:
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()
