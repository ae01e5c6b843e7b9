"""A named secret in quotes that close on a later line, as env files, YAML and shells allow."""

import re
from collections.abc import Iterable, Iterator

from redaction.field_names import Secrecy
from redaction.lazy_patterns import lazy
from redaction.rule import REACH, Name, Span, named
from redaction.rules.credentials.extents import STRING_PREFIX, is_enclosed, quoted
from redaction.values import is_placeholder

_FIRST_LINE = lazy(r"(?:\r?\n[ \t]*)?([^\r\n]*)")
_INSIDE = {quote: re.compile(rf"(?s)(?>[^\\{quote}]|\\.?){{0,{REACH}}}+") for quote in "\"'`"}
# The next quote may as well open a string on an unrelated line, after a value that was cut off.
_CLOSES = lazy(r"""(?<![=:(\[{,])(?<![=:,] )["'`](?![^\s,;)\]}])|(?<==)["'`](?![^\r\n,;])""")


def _string(text: str, _: Name, opening: int) -> Iterator[Span]:
    inside = quoted(text, opening)
    if inside is None or text[inside[1] : inside[1] + 1] not in ("\r", "\n"):
        return
    quote, first = text[opening], _FIRST_LINE.match(text, opening + 1)
    if not first or is_placeholder(first[1]) or is_enclosed(text, opening, quote):
        return
    end = _inside_end(text, first.start(1), quote)
    if _CLOSES.match(text, end) and end > first.start(1):
        yield first.start(1), end
    elif end >= first.end():
        yield first.span(1)


def _inside_end(text: str, start: int, quote: str) -> int:
    inside = _INSIDE[quote].match(text, start)
    assert inside
    return inside.end()


def is_open(text: str, start: int, end: int) -> bool:
    """Whether a value ends inside a string that text yet to come could still close."""
    lead = text[max(start - 80, 0) : start]
    first = start - (len(lead) - len(lead.rstrip())) - 1
    openings = ((text.rfind(quote, max(first, 0), end), quote) for quote in _INSIDE)
    return any(at >= 0 and _inside_end(text, at + 1, quote) == len(text) for at, quote in openings)


def _opening(sign: str) -> str:
    """A string after `sign` that is still open at the end of its line."""
    strings = (rf"{quote}(?:[^\\{quote}\n]|\\.)*" for quote in _INSIDE)
    return rf"(?P<value>{sign}{STRING_PREFIX}?)(?:{'|'.join(strings)})\\?\n"


def _after_flag(text: str, name: Name, position: int) -> Iterable[Span]:
    return _string(text, name, position) if "--" in name.word else ()


RULES = (
    named(_opening(r"""["']?[ \t]*(?:[:=]|=>|:=)[ \t]*"""), _string, Secrecy.CERTAIN, block=True),
    named(_opening(" "), _after_flag, Secrecy.CERTAIN, block=True),
)
