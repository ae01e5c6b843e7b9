"""The later parts of a value that source code or `pprint` has split over several strings."""

from collections.abc import Iterator

from redaction.lazy_patterns import lazy
from redaction.rule import REACH, Hit
from redaction.values import is_placeholder, looks_random
from redaction.work import spend

_KINDS = ("secret", "address")
_QUOTE_STARTS = ('"', "'", "\\")
_LINE_END = r"(?:\r?\n|(?:\\+r)?\\+n)"
_SIGN = r" ?(?:\+|\.|\\+(?![nr]))? ?"
_PART = lazy(
    rf"""(?P<quote>\\*["'])(?: ?\+ ?|{_SIGN}{_LINE_END}(?:[ \t]|\\+t)++(?:[+.] ?)?)[bru]?"""
    r"(?P=quote)(?P<part>(?:(?!(?P=quote))(?:[^\\\n]|\\.))++)(?=(?P=quote)"
    # A string with more than this after it is a key or a cell, as in `"user": "jo"`.
    rf"""(?: ?\+|[)\]}},;]*+(?:{_SIGN}(?:{_LINE_END}|\Z)| +(?:#|//)|\.\w+\(|"(?:[,}}\]]|\Z))))"""
)
_MAY_GO_ON = lazy(rf"""["']{_SIGN}\r?\n\Z""")


def later_parts(text: str, hits: list[Hit]) -> Iterator[Hit]:
    """The strings that are joined to one in which a secret or an address reaches the end."""
    for start, end, rule in hits:
        if rule.kind not in _KINDS or not text.startswith(_QUOTE_STARTS, end):
            continue
        limit = end + REACH
        while (found := _PART.match(text, end, limit + 16)) and found.end() <= limit:
            spend(2 + len(found[0]) / 32)
            part, end = found["part"], found.end()
            # After `"Bearer abc"`, the next string may as well be the rest of a message.
            if not (text.endswith(found["quote"], 0, start) or looks_random(part, 6)):
                break
            if not is_placeholder(part):
                yield *found.span("part"), rule


def open_start(text: str, hits: list[Hit]) -> int | None:
    """Where the first value starts that a string on the next line could still be a part of."""
    if not (hits and _MAY_GO_ON.search(text[-8:])):
        return None
    return next((start for start, end, _ in hits if end >= len(text) - REACH), None)
