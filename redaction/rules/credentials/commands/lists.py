"""The password of a command whose words are the items of a list, in JSON, YAML or code.

The items are joined into a command line, for the rules that know each program's flag.
"""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from redaction.identifiers import is_template
from redaction.lazy_patterns import lazy
from redaction.rule import LINES_AHEAD, REACH, Rule, Span
from redaction.rules.context import before
from redaction.rules.credentials import extents
from redaction.rules.credentials.commands.lines import COMMAND_LINES, PROGRAMS
from redaction.work import spend

_MOST_ITEMS, _LONGEST_READ = 128, 256
_QUOTE, _COMMENT = r"""\\*["']""", r"(?: +(?:#|//)[^\n\\]*)?"
_BLANK = rf"{_COMMENT}(?>\s|\\+[nrt])*+"
_LINE_END = rf"{_COMMENT}(?:\r?\n|(?:\\+r)?\\+n) *"
_MEMBER = (
    rf""",{_BLANK}(?:{_QUOTE})?\w+(?:{_QUOTE})?: ?(?:\\*"[^"\n]*+"|\[[^\]\n]*+\]|[^,\n\[]*+)"""
)
_ARGS = (
    rf"{_BLANK}\]?(?:{_MEMBER}){{0,3}}?,?{_BLANK}(?:{_QUOTE})?"
    rf"(?i:arg(?:s|v|uments)|cmd|param(?:eter)?s|options|flags)(?:{_QUOTE})? ?[:=] ?\["
)
_BEFORE_ITEM = lazy(
    rf"(?:{_ARGS}|,(?: ?\[(?={_QUOTE}-))?){_BLANK}"
    rf"|(?P<dash>(?:{_LINE_END}args:)?{_LINE_END}- ++(?!- ))"
)
_IN_BLOCK = lazy(r"(?>(?! +#)[^\r\n\\]|\\++(?![rn]))*+")
_IN_BRACKETS = lazy(r"(?>[\[(][^\n\[\]()]*+[\])]|(?! +#| +//)[^,\r\n\\\[\]()])*+")
_CLOSES = lazy(rf"(?:{_QUOTE})?")
_FLAG = lazy(r"--?[a-z][a-z-]*")
_SPECIAL = lazy(r"""[|;&"\\\t\r\n]""")
_PROGRAM = lazy(PROGRAMS)
_RULES = [(lazy(rule.locator), rule.confirm) for rule in COMMAND_LINES]


class _Item(NamedTuple):
    """A word and where it starts. Each mark that a shell would act on is replaced in it."""

    word: str
    start: int
    is_literal: bool


def _items(text: str, position: int, are_quoted: bool) -> Iterator[_Item]:
    """Where the program's name is in quotes, a word without them is code, except in a block."""
    first, limit = position, position + 2 * REACH
    while position < first + REACH and (lead := _BEFORE_ITEM.match(text, position, limit)):
        if text.count("\n", first, position := lead.end()) > LINES_AHEAD:
            return
        if string := extents.quoted(text, position):
            position = _after_quote(text, string[1])
        rest = (_IN_BLOCK if lead["dash"] else _IN_BRACKETS).match(text, position, limit)
        assert rest
        start, end = string or (position, position + len(rest[0].rstrip()))
        spend(4 + (rest.end() - lead.start()) / 32)
        if not string:
            is_literal = bool(lead["dash"] or not are_quoted) and rest[0][:1] not in ">|!*&"
        elif rest[0].startswith(":") or "\n" in text[start:end]:  # It is a key, or a document.
            return
        else:
            is_literal = not rest[0].lstrip().startswith(("+", "%", "."))
        word = _SPECIAL.sub("_", text[start:end])  # Only a flag's item may hold further words.
        yield _Item(word if word.startswith("-") else word.replace(" ", "_"), start, is_literal)
        position = rest.end()


def _after_quote(text: str, position: int) -> int:
    closes = _CLOSES.match(text, position)
    assert closes
    return closes.end()


def _password(text: str, start: int, end: int) -> Iterator[Span]:
    lead = before(text, start, 200)
    is_prose = text.startswith(",", end) and lead.rfind("[") <= lead.rfind("]")
    if is_prose or lead.endswith("."):  # As in `backup.zip`.
        return
    position = _after_quote(text, end)
    line, items, places = text[start:end], [], []
    for item in islice(_items(text, position, position > end), _MOST_ITEMS):
        if " -" not in line and item.word.startswith(line[:3]) and _PROGRAM.fullmatch(item.word):
            return  # That name's turn comes next, so a long list of names is read only once.
        items.append(item)
        places.append(len(line) + 1)
        line += f" {item.word[:_LONGEST_READ] or '_'}"
    for locator, confirm in _RULES if " -" in line or " /" in line else ():
        if (flag := locator.match(line)) and (index := sum(x <= flag.end() for x in places)):
            item, skipped = items[index - 1], flag.end() - places[index - 1]
            if item.is_literal and not _FLAG.fullmatch(value := item.word[skipped:]):
                offset = item.start + skipped - 1
                for first, last in confirm(f'"{value}"', 0, 0):
                    if not _is_filled_in(text[offset + first : offset + last]):
                        yield offset + first, offset + last


def _is_filled_in(value: str) -> bool:
    return is_template(value) or (value.startswith("{") and value.endswith("}") and "." in value)


PROGRAM = rf"\b(?P<value>(?:{PROGRAMS})(?:\.exe)?(?: [a-z-][\w-]*)?)"
"""An expression for a list's first item, with no quotes."""
RULES = (
    Rule(
        "listed-password",
        "secret",
        "high",
        rf"{PROGRAM}(?:{_QUOTE}\]?(?:,|{_LINE_END})|, |{_LINE_END}(?:- |args:))",
        _password,
        reads_ahead=True,
    ),
)
