"""The later parts of a value that source code or `pprint` has split over several strings."""

from collections.abc import Iterator

from redaction.finding import token
from redaction.lazy_patterns import lazy
from redaction.rule import REACH, Hit
from redaction.values import looks_random
from redaction.work import spend

_KINDS = ("secret", "address")
_QUOTE_STARTS = ('"', "'", "\\")
_LINE_END = r"(?:\r?\n|(?:\\+r)?\\+n)"
_SIGN = r" ?(?:\+|\.|\\+(?![nr]))? ?"
_PART = lazy(
    rf"""\\*["'](?: ?\+ ?|{_SIGN}{_LINE_END}(?>[ \t]|\\+t)++(?:[+.] ?)?)[bru]?"""
    r"""(?P<quote>\\*["'])(?P<part>(?>(?!(?P=quote))(?:[^\\\n]|\\.))++)(?=(?P=quote)"""
    # A string with more than this after it is a key or a cell, as in `"user": "jo"`.
    rf"""(?: ?\+|[)\]}},;]*+(?:{_SIGN}(?:{_LINE_END}|\Z)| +(?:#|//)|\.\w+\(|"(?:[,}}\]]|\Z))))"""
)
_MAY_GO_ON = lazy(rf"""["']{_SIGN}\r?\n\Z""")


def later_parts(text: str, hits: list[Hit]) -> Iterator[Hit]:
    """The strings that are joined to one in which a secret or an address reaches the end."""
    heads = {
        hit[1]: hit
        for hit in hits
        if hit[2].kind in _KINDS and text.startswith(_QUOTE_STARTS, hit[1])
    }
    for start, end, rule in heads.values():
        limit = end + REACH
        while (found := _PART.match(text, end, limit + 16)) and found.end() <= limit:
            spend(2 + len(found[0]) / 32)
            part, end = found["part"], found.end()
            # After `"Bearer abc"`, the next string may as well be the rest of a message.
            if part == token(rule.kind) or not (text[start - 1] in "\"'" or looks_random(part, 6)):
                break
            yield *found.span("part"), rule
            if end in heads:  # It is followed from there, which keeps the time linear.
                break


def open_start(text: str, hits: list[Hit]) -> int | None:
    """Where the value starts that a string on the next line could still be a part of."""
    if not (hits and hits[-1][2].kind in _KINDS and _MAY_GO_ON.match(text, hits[-1][1])):
        return None
    first, last, _ = hits[-1]
    for start, end, _ in reversed(hits[:-1]):
        found = _PART.match(text, end) if end >= len(text) - REACH else None
        if not found or found.end() != last:
            break
        first, last = start, end
    return first
