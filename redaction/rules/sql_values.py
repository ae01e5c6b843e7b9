"""A value that an SQL statement puts in a telling column, or a parameter that is bound to one."""

import functools
import re
from collections.abc import Iterator

from redaction.field_names import is_telling, kind_under, secrecy
from redaction.lazy_patterns import lazy
from redaction.rule import LINES_AHEAD, LINES_BACK, REACH, Name, Rule, Span, named
from redaction.rules.context import line_end
from redaction.rules.personal.fields import COLUMNS
from redaction.work import spend

_MARK = r"\?\d*|%s|[$:]\d+|@[pP]\d+"
_STRING = r"""[bNE]?'(?P<single>(?>[^'\\\n]|\\.|'')*+)'|"(?P<double>(?>[^"\\\n]|\\.)*+)\""""
_VERB = lazy(r"(?i)\b(?:insert (?:\w+ ){0,2}into|replace into|update|select|delete from)\b")
_STATEMENT = r"\b(?<!do )(?<!key )(?<!for )(?<!\()(?:insert|update|select|delete|replace into) "
_DEEPEST = 8
# Read backwards. Another statement's parameters end the search too, and are no verb.
_VERB_BACKWARDS = lazy(
    r"(?i)\b(?:otni (?:\w+ ){0,2}tresni|otni ecalper|etadpu|tceles|morf eteled)\b"
    r"|[\[(] ?[:=]? ?(?:s(?:rete)?marap|sgnidnib|sdnib|sgra)\b| :sretemarap\b"
    r"""|[\[(] ?(?:,["']|\](?:s\d|oga|lqs))"""
)
_INSERT = lazy(r"(?i)[^()\n]{0,200}\(([^()]{1,2000})\)\s*values\s*(?=\()")
_MARKS = lazy(rf"""(?:(\w++)["`\]]?\s*(?:=|<>|!=)\s*(?:\w+\()?)?(?<![\w:])({_MARK})(?!\w)""")
_ITEM = lazy(
    rf"{_STRING}|(?P<opens>[(\[])|(?P<closes>[)\]])|(?P<comma>,)"
    r"|(?P<bare>[^\s,()\[\]]+)|\s+"
)
_NEXT_ROW = lazy(r",\s*(?=[(\[])")
# How drivers and loggers introduce the parameters.
_BINDS = (
    r"""(?:\b(?:param(?:eter)?s|bindings|binds|args)["']? ?[:=]? ?"""
    r"""|(?:\ds|ago|sql)\] |["'], ?)"""
    r"""(?:[\[(](?=[\[(]))?(?=[\[(])|\bparameters: (?P<listed>)"""
)
_BOUND_OR_NEXT = lazy(rf"{_BINDS}|(?P<next>{_STATEMENT}|(?<=\()insert )", re.IGNORECASE)
_COMPARISON_OR_BOUND = lazy(
    rf"""{_BINDS}|\b(?P<column>\w++)["`\]]? ?= ?(?:{_MARK})""", re.IGNORECASE
)
_NUMBERED = lazy(rf"\$(?P<number>\d{{1,4}}) = (?:{_STRING})")
_TYPED = lazy(r"(?:null|(?P<value>[^\n]*?)\([A-Z]\w+\))(?:, |(?=\r?\n)|\Z)")


def _in_statement(kind: str, text: str, start: int, end: int) -> Iterator[Span]:
    """Each stretch of text is read for one statement, so that the time stays linear."""
    lines = text[start : start + REACH].split("\n", LINES_AHEAD + 1)[: LINES_AHEAD + 1]
    limit = start + len("\n".join(lines))
    verb = _VERB.match(text, start) or _verb_before(text, start)
    if verb is None:
        return
    position, names = verb.end(), dict[int, str]()
    if insert := _INSERT.match(text, position, limit):
        columns = [name.strip() for name in insert[1].split(",")]
        if not any(map(secrecy if kind == "secret" else is_telling, columns)):
            return
        for index, item in _items(text, insert.end(), limit):
            position, name = item.end(), columns[index] if index < len(columns) else ""
            if mark := _MARKS.match(item["bare"] or ""):
                names[_place(mark[2], len(names))] = name
            else:
                yield from _value(kind, item, name)
    bound = _BOUND_OR_NEXT.search(text, max(position, end), limit)
    if bound is None or bound["next"]:
        return
    for mark in _MARKS.finditer(text, position, bound.start()):
        spend(1)
        names[_place(mark[2], len(names))] = mark[1] or ""
    for index, item in _parameters(text, bound, limit):
        yield from _value(kind, item, names.get(index, ""))


def _compared(text: str, name: Name, end: int) -> Iterator[Span]:
    """Of a line's secret columns, the last one before the parameters speaks for all."""
    for found in _COMPARISON_OR_BOUND.finditer(text, end, line_end(text, end, REACH)):
        spend(1)
        if found["column"] is None:
            break
        if secrecy(found["column"]):
            return
    yield from _in_statement("secret", text, name.start, end)


def _verb_before(text: str, position: int) -> re.Match[str] | None:
    """The start of the statement that holds `position`."""
    lines = text[max(position - REACH, 0) : position].split("\n")[-LINES_BACK - 1 :]
    lead = "\n".join(lines)[::-1]
    found = _VERB_BACKWARDS.search(lead)
    return _VERB.match(text, position - found.end()) if found else None


def _place(mark: str, count: int) -> int:
    """Which parameter a placeholder takes, after `count` others. Only `@p0` counts from zero."""
    digits = mark.lstrip("?$:@pP%s")[:4]
    return int(digits) - (not mark.startswith("@p")) if digits else count


def _items(text: str, position: int, limit: int) -> Iterator[tuple[int, re.Match[str]]]:
    """The literals in the rows that open at `position`, each with its place in its row."""
    index = depth = 0
    while item := _ITEM.match(text, position, limit):
        position = item.end()
        spend(1)
        if item["opens"]:
            depth += 1
            if depth > _DEEPEST:
                return
        elif item["closes"]:
            depth -= 1
            if not depth:
                if not (row := _NEXT_ROW.match(text, position, limit)):
                    return
                position, index = row.end(), 0
        elif item["comma"]:
            index += depth == 1
        elif item["bare"] and item[0].lower() == "into":  # The row was cut off.
            return
        elif item.lastgroup:
            yield index, item


def _parameters(text: str, bound: re.Match[str], limit: int) -> Iterator[tuple[int, re.Match[str]]]:
    """A list or a tuple, PostgreSQL's `$1 = 'a'`, or MyBatis's `a(String)`."""
    position = bound.end()
    if bound["listed"] is None:
        yield from _items(text, position, limit)
    elif text.startswith("$", position):
        line = text.find("\n", position, limit)
        for item in _NUMBERED.finditer(text, position, limit if line < 0 else line):
            spend(1)
            yield int(item["number"]) - 1, item
    else:
        index = 0
        while typed := _TYPED.match(text, position, limit):
            spend(1)
            yield index, typed
            position, index = typed.end(), index + 1


def _value(kind: str, item: re.Match[str], column: str) -> Iterator[Span]:
    """A bare word is a variable or a keyword, unless it is a number."""
    group = item.lastgroup
    is_literal = group != "bare" or (item[0].isdigit() and len(item[0]) > 2)
    if group and is_literal and kind_under(column, item[group]) == kind:
        yield item.span(group)


_INSERT_HEAD = r"\b(?i:(?:insert (?:\w+ ){0,2}|replace )into) "
_COMPARISON = rf"""["`\]]? ?= ?(?:{_MARK})"""
RULES = (
    Rule(
        "sql-secret",
        "secret",
        "high",
        _INSERT_HEAD,
        functools.partial(_in_statement, "secret"),
        reads_ahead=True,
    ),
    *(
        Rule(
            "sql-value",
            kind,
            "medium",
            rf"(?P<value>{_INSERT_HEAD})[^()\n]{{1,80}}\([^()\n]*(?i:{labels})",
            functools.partial(_in_statement, kind),
            trigger=_INSERT_HEAD,
            reads_ahead=True,
        )
        for kind, labels in COLUMNS.items()
    ),
    named(_COMPARISON, _compared, name="sql-secret", reads_ahead=True),
)
