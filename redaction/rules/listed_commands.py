"""The password of a command whose words are the items of a list, in JSON, YAML or code.

The items are joined into a command line, for the rules that know each program's flag.
"""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from redaction.identifiers import is_template
from redaction.lazy_patterns import lazy
from redaction.rule import LINES_AHEAD, REACH, Rule, Span
from redaction.rules.credentials.commands import COMMAND_LINES, PROGRAMS
from redaction.work import spend

_MOST_ITEMS, _LONGEST_FLAG = 64, 64
_QUOTE, _BLANK = r"""\\*["']""", r"(?>\s|\\+[nrt])*+"
_LINE_END = r"(?: +#[^\n\\]*)?(?:\r?\n|(?:\\+r)?\\+n) *"
_MEMBER = rf",{_BLANK}{_QUOTE}\w+{_QUOTE}: ?[^,\n\[]*+"
_ARGS = rf"{_BLANK}\]?(?:{_MEMBER}){{0,3}}?,{_BLANK}{_QUOTE}args{_QUOTE}: ?\["
_ITEM = lazy(
    rf"(?:(?:{_ARGS}|,){_BLANK}|(?P<dash>(?:{_LINE_END}args:)?{_LINE_END}- ))"
    rf"(?:(?P<prefix>[bfru]?)(?P<quote>{_QUOTE})(?P<word>[^\n]*?)(?:(?<!\\)(?P=quote)|(?=\r?\n|\Z)))?"
    r"(?P<rest>(?(dash)(?>[^\r\n\\]|\\++(?![rn]))*+"
    r"|(?>[\[(][^\n\[\]()]*+[\])]|[^,\r\n\\\[\]()])*+))"
)
_CLOSES = lazy(rf"(?:{_QUOTE})?")
_SPECIAL = lazy(r"""[\s|;&"\\]""")
_RULES = [(lazy(rule.locator), rule.confirm) for rule in COMMAND_LINES]


class _Item(NamedTuple):
    """A word and where it starts. Each mark that a shell would act on is replaced in it."""

    word: str
    start: int
    is_literal: bool


def _items(text: str, position: int) -> Iterator[_Item]:
    first = position
    while position < first + REACH and (found := _ITEM.match(text, position, first + 2 * REACH)):
        spend(2 + len(found[0]) / 32)
        if text.count("\n", first, position := found.end()) > LINES_AHEAD:
            return
        part = "word" if found["quote"] else "rest"
        word = found[part] if found["quote"] else found[part].partition(" #")[0].rstrip()
        is_code = not found["dash"] and (not found["quote"] or found["rest"].strip(" }") != "")
        is_formatted = found["prefix"] == "f" and "{" in word
        yield _Item(_SPECIAL.sub("_", word), found.start(part), not (is_code or is_formatted))


def _password(text: str, start: int, end: int) -> Iterator[Span]:
    closes = _CLOSES.match(text, end)
    assert closes
    items = list(islice(_items(text, closes.end()), _MOST_ITEMS))
    line = " ".join([text[start:end], *(item.word[:_LONGEST_FLAG] or "_" for item in items)])
    for locator, confirm in _RULES if " -" in line or " /" in line else ():
        if flag := locator.match(line):
            *earlier, attached = flag[0].split(" ")
            item = items[len(earlier) - 1]
            value, offset = item.word[len(attached) :], item.start + len(attached)
            written = text[offset : offset + len(value)]
            if item.is_literal and value[:1] not in "-" and not is_template(written):
                for first, last in confirm(f'"{value}"', 0, 0):
                    yield offset + first - 1, offset + last - 1


RULES = (
    Rule(
        "command-password",
        "secret",
        "high",
        rf"\b(?P<value>{PROGRAMS})(?:{_QUOTE}(?:\]?,|{_LINE_END})|{_LINE_END}(?:- |args:))",
        _password,
        reads_ahead=True,
    ),
)
