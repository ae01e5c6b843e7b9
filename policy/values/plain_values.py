"""The single values in arguments and results, as the text by which history rules compare them."""

import re
import unicodedata
from collections import deque
from collections.abc import Iterator, KeysView, Sequence, ValuesView
from datetime import date, time
from decimal import Context, Decimal
from enum import Enum
from ipaddress import IPv4Address, IPv6Address
from pathlib import PurePath
from uuid import UUID

from policy.values.absence import is_absent, is_respelt
from policy.values.limits import ABSENT, inside
from policy.values.validation import exact

_LISTS = (list, tuple, set, frozenset, deque, KeysView, ValuesView)
_PRINTED = (UUID, PurePath, date, time, IPv4Address, IPv6Address)
_DEEPEST = 32
_UNROUNDED = Context(prec=10_000)
_OPENING = "\"'`([{<“‘„«‹「（¿¡"
_CLOSING = "\"'`)]}>”’“»›」）.,;:!?…。，"
_JOINT = re.compile(r"[,;*]|\]\(|^(?i:to|b?cc|mailto):|[\u3000-\u9fff\uff00-\uffef]+")
_LINK = re.compile(r"\]\(|^\*+|\*+$")
_RUN = re.compile(r"[^\W_]+")
_SHORTEST_CODE = 5


def text_of(value: object) -> str | None:
    """One value as text, in which `7`, `7.0` and `"7"` are alike. None if it is not one value."""
    if isinstance(value, Enum):
        value = value.value
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, bool):
        return str(value).lower()
    if (number := exact(value)) is not None:
        short = abs(number.adjusted()) < 100
        return format(number.normalize(_UNROUNDED) or Decimal(0), "f") if short else str(number)
    is_url = type(value).__module__ == "pydantic.networks"
    return str(value) if is_url or isinstance(value, _PRINTED) else None


def folded(text: str) -> str:
    """Text without the differences of case, form and surrounding space that services ignore."""
    return (text if text.isascii() else unicodedata.normalize("NFKC", text)).strip().casefold()


def words_of(text: str) -> Iterator[str]:
    """Each word, without the quotes, brackets and sentence punctuation around it."""
    return filter(None, (word.lstrip(_OPENING).rstrip(_CLOSING) for word in text.split()))


def named_in(text: str) -> Iterator[str]:
    """Each word, and each address or URL that a list, a link or emphasis joins to others."""
    for word in words_of(text):
        yield word
        for part in words_of((_LINK if "://" in word else _JOINT).sub(" ", word)):
            if "@" in part or "://" in part:
                yield part + ")" * (part.count("(") - part.count(")"))


def pieces_of(word: str) -> Iterator[str]:
    """The pieces by which a word such as an address is found again inside a longer one.

    They are each two neighbouring runs of letters and digits, with what joins them, and each long
    run that has a digit. `eve@evil.test` has `eve@evil` and `evil.test`.
    """
    before = None
    for run in _RUN.finditer(word):
        if before is not None:
            yield word[before : run.end()]
        if len(run[0]) >= _SHORTEST_CODE and not run[0].isalpha():
            yield run[0]
        before = run.start()


def texts_at(value: object, steps: Sequence[str], depth: int = 0) -> Iterator[str | None]:
    """The values at a path, through lists. What is absent or None has none.

    None is yielded for what may hold a value and cannot be read as one: a table or an object at
    the path's end, text in its middle, and a key that a service could take for one of its steps.
    """
    if value is None or value is ABSENT:
        return
    if depth > _DEEPEST:
        yield None
    elif isinstance(value, _LISTS) and not (steps and hasattr(value, "_fields")):
        for item in value:
            yield from texts_at(item, steps, depth + 1)
    elif not steps:
        yield text_of(value)
    elif not is_absent(value, steps[0]):
        item = ABSENT if text_of(value) is not None else inside(value, steps[0])
        if item is None or item is ABSENT or is_respelt(value, steps[0]):
            yield None
        yield from texts_at(item, steps[1:], depth)
