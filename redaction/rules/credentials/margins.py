"""Secrets that span lines, where each line has a margin: a diff's mark, a number, a log's prefix.

The margin is what the line with the name and the next one begin with alike. The lines are read
again without it, by the rules that span lines.
"""

import functools
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from os.path import commonprefix

from redaction.engine.encoded import Encoded
from redaction.engine.overlaps import merge
from redaction.engine.re2_binding import encode
from redaction.engine.rewriting import Rewritten
from redaction.engine.scanner import Runner
from redaction.engine.secret_names import NamedRules, from_stem
from redaction.field_names import Secrecy
from redaction.formats.json_text import Fitter, Reader
from redaction.lazy_patterns import lazy
from redaction.rule import (
    LINES_AHEAD,
    LINES_BACK,
    LONGEST_AHEAD,
    REACH,
    Hit,
    Name,
    Rule,
    Span,
    named,
)
from redaction.rules.context import before
from redaction.rules.credentials import (
    assignments,
    blocks,
    commands,
    entries,
    extents,
    kubernetes,
    markup,
    mentions,
    nested,
)
from redaction.rules.credentials.commands.lists import PROGRAM
from redaction.words import word_set
from redaction.work import spend

_Read = Callable[[str], list[Hit]]
_WIDEST = 256
# What may differ between margins: numbers and their padding, and grep's `:` for `-`.
_NUMBER = lazy(r"(?<![A-Za-z ]) *+\d+|(?<=[A-Za-z] ) *+\d+|\d+")
_MARGIN_END = lazy(r"(?s).*(?:[0:|>\]#*→│]|//|[^\s\"'](?=\s))")
_CHANGED = lazy(r"\+(?!\+\+)|-(?! \S|--)")
_DIFF_AHEAD = lazy(rf"(?=[ +-])(?:[^\n]*+\n){{0,{LINES_AHEAD}}}?(?:\+(?!\+\+)|-(?! \S|--))")
_ITEM, _DASH_BEFORE = lazy(r"- \S"), lazy(r"""(?:- )?["']?[\w/]*\Z""")
_FLAG = lazy(r"""["' ](?:--?[A-Za-z]|/(?:rp|RP|user:))""")
_STRING_OPENS = lazy(r'.*": ?"(?=.*[:=>])')
_MANIFEST = lazy(r"[^\n]*\bdata:\r?\n")
_SPANNING = word_set(
    """named-secret bearer-token kubernetes-secret aws-secret-key netrc-password ftp-password
    listed-password"""
)
_LINES = lazy(r"[^\n]*\n|[^\n]+")
# Under a vague name only a value that looks random goes, and none is shorter than this.
_LONG_WORD_BELOW = lazy(
    rf"[^\n]*+(?>\n(?>[^\S\n]*+\S{{1,9}}+(?!\S))*+[^\S\n]*+){{1,{LINES_AHEAD}}}+\S"
)
# Lines that only open more levels, or an `=` above a line that is no item of a list.
_NO_VALUE_BELOW = lazy(
    rf"""["']? ?[:=] ?[\[{{]?\r?\n(?:[^\r\n,]*+(?<=[:\[{{])\r?\n){{{LINES_AHEAD}}}"""
    r"""|["']? ?= ?\r?\n(?![^\n]*?(?:- \S+|["']\S+["'],?)\r?\n)(?![^\n]*[\[{])[^\n]*\n"""
)
_SCALAR = lazy(r"""["\d] *+(?:[]},\r\n]|\Z)""")
_CONTENT = lazy(r"\S(?:[^\r\n]*\S)?")


def _shape(line: str) -> str:
    return _NUMBER.sub("0", line[:_WIDEST]).replace("-", ":")


def _margin(lead: str, below: str) -> str:
    """The shape of what both lines begin with, up to where a margin can end."""
    if lead.lstrip()[:1] != below.lstrip()[:1] and not lead.lstrip()[:1].isdigit():
        return ""
    shared = _MARGIN_END.match(commonprefix([_shape(lead), _shape(below)]))  # noqa: RUF071
    return shared[0] if shared and shared[0].strip(": \t") else ""


@functools.lru_cache(maxsize=64)
def _matcher(margin: str) -> re.Pattern[str]:
    """An expression for the margins of this shape."""
    varying = {"0": r" *+\d++", ":": "[:-]"}
    return re.compile("".join(varying.get(piece) or re.escape(piece) for piece in margin))


def _readings(lines: list[str], margin: str) -> Iterator[Rewritten]:
    """The lines without their margins. Of a diff, the old side and the new one."""
    rows: list[tuple[str, str]] = []
    for line in lines:
        if (found := _matcher(margin).match(line)) is None:
            break
        rows.append((found[0], line[found.end() :]))
    if margin:
        gap = rows[0][1][:1].strip("\r\n") if rows and rows[0][1][:1].isspace() else ""
        yield _without([_split(cut, rest, len(gap) * rest.startswith(gap)) for cut, rest in rows])
    for column in (0, 1) if margin else (0,):  # A space may stand between a margin and a diff.
        mark = rows[0][1][column : column + 1] if rows else "?"
        if mark in " +-" and _is_diff([rest[column:] for _, rest in rows]):
            for other in "+-".replace(mark, ""):
                yield _without([_on_one_side(cut, rest, column, other) for cut, rest in rows])


def _is_diff(lines: list[str]) -> bool:
    """A list with a dash before each item looks like one too."""
    if _ITEM.match(lines[0]) and all(map(_ITEM.match, lines[1:2])):
        return not lines[0].rstrip().endswith(":")
    return any(map(_CHANGED.match, lines))


def _on_one_side(cut: str, rest: str, column: int, other: str) -> tuple[str, str]:
    """A diff's line without its mark, or nothing of it if it belongs to the `other` side."""
    mark = rest[column : column + 1]
    return _split(cut, rest, len(rest) if mark == other else column + 1 if mark in " +-" else 0)


def _split(cut: str, rest: str, more: int) -> tuple[str, str]:
    return cut + rest[:more], rest[more:]


def _without(rows: list[tuple[str, str]]) -> Rewritten:
    return Rewritten(["", *(part for row in rows for part in row)], [""] * len(rows))


@functools.cache
def _named_rules() -> NamedRules:
    rules = *assignments.RULES, *blocks.RULES, *nested.RULES, *markup.RULES, *entries.RULES
    return NamedRules(enumerate(rules))


def _by_name(text: str) -> list[Hit]:
    """Any later line that has a name of its own is read when its turn comes."""
    data = encode(text)
    found = _named_rules().find(Encoded(text, data), [(0, data.find(b"\n") + 1)])
    return [hit for key in sorted(found) for hit in found[key]]


def _from_first_line(rule: Rule) -> Runner:
    lines = 1 if "(?P<value>" in rule.locator and rule.name != "named-secret" else 0

    def confirm(text: str, start: int, end: int) -> Iterator[Span]:
        in_manifest = rule.name == "kubernetes-secret" and _MANIFEST.match(text)
        if in_manifest or text.count("\n", 0, start) <= lines:
            yield from rule.confirm(text, start, end)

    return Runner(rule._replace(confirm=confirm))


_OTHERS = [
    _from_first_line(rule)
    for rule in (blocks.CONTINUED, *kubernetes.RULES, *mentions.RULES, *commands.RULES)
    if rule.name in _SPANNING
]


def _by_other_rules(text: str) -> list[Hit]:
    hits: list[Hit] = []
    source = Encoded(text, data := encode(text))
    head = len(b"\n".join(data.split(b"\n", 1 + LINES_BACK)[: 1 + LINES_BACK])) + 1
    for runner in _OTHERS:
        runner.run(source, [(0, min(head, len(data)))], hits)
    return hits


def _values(reading: Rewritten, read: _Read) -> list[Span]:
    """The secrets below the first line, a line at a time, so that the margins stay."""
    text = reading.text
    spend(15 + len(text) / 16)
    if not (hits := read(text)):
        return []
    if any(text[start:end] in ("{", "[") for start, end, _ in hits) and _SCALAR.search(text):
        hits = Fitter(Reader(lambda _: [], None, (), False)).fit(text, merge(text, hits))[0]
    below = text.find("\n") + 1
    parts = [
        (*part.span(), rule)
        for start, end, rule in hits
        for part in _CONTENT.finditer(text, max(start, below), end)
    ]
    return [(start, end) for start, end, _ in reading.restore(parts)]


def _behind_margins(text: str, start: int, read: _Read) -> Iterator[Span]:
    """The values that `read` finds without the margins."""
    spend(10)
    lead = before(text, start, 4 * _WIDEST)
    first, below = start - len(lead), text.find("\n", start) + 1
    next_line = text[below : below + _WIDEST].partition("\n")[0]
    margin = _margin(lead, next_line)
    if not margin and (string := _STRING_OPENS.match(lead)):  # The lines lie in a JSON string.
        first, margin = first + string.end(), _margin(lead[string.end() :], next_line)
    if not margin and not _DIFF_AHEAD.match(text, first, first + LONGEST_AHEAD):
        return
    count, spans = LINES_AHEAD + 1, set[Span]()
    while True:  # More lines are read for as long as the last ones hold a value.
        found = _LINES.finditer(text, first, first + LONGEST_AHEAD)
        lines = [line[0] for line in islice(found, count)]
        spend(2 * len(lines))
        spans = {span for reading in _readings(lines, margin) for span in _values(reading, read)}
        if len(lines) < count or not spans or max(spans)[1] < sum(map(len, lines[:-4])):
            break
        count *= 4
    yield from ((first + start, first + end) for start, end in sorted(spans))


def _after_name(text: str, name: Name, _: int, read: _Read = _by_name) -> Iterator[Span]:
    first, last, _word, level = name
    if _NO_VALUE_BELOW.match(text, last, last + REACH):
        return
    if extents.ends_condition(text, first, last):
        return
    opens = text[last : last + 2].lstrip("\"'")[:1] not in ",\r\n"
    if not (opens or entries.is_named_by(before(text, first, 200))):
        return
    if level >= Secrecy.CERTAIN or _LONG_WORD_BELOW.match(text, last, last + REACH):
        yield from _behind_margins(text, first, read)


def _after_other(text: str, start: int, _: int) -> Iterable[Span]:
    return _behind_margins(text, start, _by_other_rules)


def _after_program(text: str, start: int, end: int) -> Iterable[Span]:
    """The items of a list begin alike, but their dash is no part of the margin."""
    spend(4)
    if text.endswith(".", 0, start) or not _FLAG.search(text, end, end + REACH // 4):
        return ()
    item = _DASH_BEFORE.search(before(text, start, 64))
    assert item
    return _behind_margins(text, start - len(item[0]), _by_other_rules)


_NEXT = r"\r?\n(?:[^\s]| *[\d*#/])"
_NAMED_TAIL = (
    rf"""(?:["']? ?[:=] ?[\[{{(]?|>|</\w+>|"| \\){_NEXT}|" \{{\r?\n"""
    rf"""|["']?,?{_NEXT}[^\n]*(?:[:=]| # )|["']?(?:,|: ?[\[{{]?| \\)?\r?\n [^\n]*\n[+-]"""
    r"|: [|>][+-]?\d? *\r?\n"
)
_OTHER_HEADS = (
    rf"[Bb]earer{_NEXT}|\bA[KS]IA[A-Z0-9]{{16}}\b[^\n]*\n"
    r"|\blogin \S+\r?\n[^\n]*password |\bUSER \S+\r?\n[^\n]*PASS "
    r"|\bdata:\r?\n[^\n]*: [A-Za-z0-9+/]{6,}=*\r?(?m:$)|\bstringData:\r?\n"
)
_LISTED = rf"""{PROGRAM}(?:["'],?)?\r?\n[^\n]*(?:- |["'])"""
_continued = from_stem(functools.partial(_after_name, read=_by_other_rules), Secrecy.CERTAIN)
RULES = (
    named(_NAMED_TAIL, _after_name, reads_ahead=True),
    Rule("named-secret", "secret", "high", blocks.CONTINUED.locator, _continued, reads_ahead=True),
    Rule("named-secret", "secret", "high", _OTHER_HEADS, _after_other, reads_ahead=True),
    Rule("listed-password", "secret", "high", _LISTED, _after_program, reads_ahead=True),
)
