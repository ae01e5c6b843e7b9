"""A cell whose heading gives it away, in a table as a database's client or Markdown draws one."""

import functools
from collections.abc import Iterator

from redaction.field_names import Secrecy, is_telling, kind_under, secrecy
from redaction.lazy_patterns import lazy
from redaction.rule import LONGEST_AHEAD, REACH, Rule, Span
from redaction.rules.context import before
from redaction.values import looks_random
from redaction.words import word_set
from redaction.work import spend

_KINDS = "secret", "person", "birth_date", "address", "bank_account", "national_id", "phone"
_CROSSING = r"--:? ?[+|] ?:?--|─┼─|━╇━"
_RULED = lazy(_CROSSING)
_BAR = lazy(r"(?<!\\)[|│┃]")
_FIELD = lazy(r"[a-z_]+")
_CARD_CODE = lazy(r"(?i)cv[vcn]|code")
_ANSWERS = word_set("optional required string supported unsupported fail failed pass passed")


def _cells(kind: str, text: str, start: int, end: int) -> Iterator[Span]:
    """The headings are on the line above the one that is ruled, and the rows follow it."""
    above = start - len(before(text, start, REACH)) - 1
    headings = _BAR.split(before(text, above, REACH)) if above > 0 else []
    spend(len(headings) / 4)
    columns = [(n, name) for n, each in enumerate(headings) if is_telling(name := each.strip())]
    if not columns:
        return
    # Where every row is ruled off, a row passes for headings, and the next row's name for a value.
    naming = 1 if _may_be_row(text, above) else None
    limit = end + LONGEST_AHEAD // 2
    while end < limit and (row_end := text.find("\n", end, end + REACH)) != end:
        row = text[end : min(end + REACH, len(text)) if row_end < 0 else row_end]
        cells = _BAR.split(row)
        if len(cells) < len(headings) or len(cells) < 2 or _RULED.search(row):
            return
        spend(1 + len(columns))
        for index, name in columns:
            value = (cell := cells[index]).strip()
            if not (index == naming and _FIELD.fullmatch(value)) and _holds(kind, name, value):
                first = end + sum(map(len, cells[:index])) + index + cell.index(value)
                yield first, first + len(value)
        end += len(row) + 1


def _may_be_row(text: str, above: int) -> bool:
    """Whether the line that ends at `above` has a ruled line over it, and two columns."""
    line = before(text, above, REACH)
    over = before(text, max(above - len(line) - 1, 0), REACH)
    return _RULED.search(over) is not None and len(_BAR.findall(line)) == 3


def _holds(kind: str, heading: str, value: str) -> bool:
    """Manuals have tables of tokens, pins and cookies too, so a secret must also look like one."""
    if kind_under(heading, value.strip("'`*")) != kind:
        return False
    if kind != "secret" or looks_random(value.strip("'`*"), 10):
        return True
    if secrecy(heading) is not Secrecy.PASSWORD or heading.lower() == "pass":
        return value.isdigit() and _CARD_CODE.search(heading) is not None
    return len(value) > 3 and " " not in value and value.lower() not in _ANSWERS


RULES = tuple(
    Rule(
        "table-cell",
        kind,
        "high" if kind == "secret" else "medium",
        rf"(?:{_CROSSING})[^\n]*\n",
        functools.partial(_cells, kind),
        trigger=_CROSSING,
        reads_ahead=True,
    )
    for kind in _KINDS
)
