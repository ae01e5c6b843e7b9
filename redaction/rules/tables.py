"""A cell whose heading gives it away: in CSV, a dump's `COPY` rows, a drawn table or arrays."""

import functools
from collections.abc import Iterable, Iterator

from redaction.field_names import Secrecy, is_telling, kind_under, secrecy
from redaction.formats import array_tables, table_text
from redaction.formats.table_text import CROSSING, Table
from redaction.lazy_patterns import lazy
from redaction.rule import Name, Rule, Span, named
from redaction.rules.personal.fields import COLUMNS
from redaction.values import looks_random
from redaction.words import word_set
from redaction.work import spend

_FIELD = lazy(r"[a-z_]+")
_CARD_CODE = lazy(r"(?i)cv[vcn]|code")
_CHOSEN = lazy(r"(?=\D*\d)[\w!@#$%^&*+.-]{4,}")
_ANSWERS = word_set("optional required string supported unsupported fail failed pass passed")


def _cells(kind: str, text: str, table: Table | None, naming: int | None = None) -> Iterator[Span]:
    """The cells of `kind`. In the column `naming`, a word may name the value beside it."""
    if table is None:
        return
    columns = [(n, name) for n, name in enumerate(table.headings) if _may_hold(kind, name)]
    if not columns:
        return
    is_data = len(table.separator) == 1
    for start, first, cells in table.rows(text):
        # A separator without quotes around it moves the values after it to the right.
        surplus = min(max(first + len(cells) - len(table.headings), 0), 8) if is_data else 0
        spend(len(columns) * (1 + surplus))
        found = set[Span]()
        for column, name in columns:
            for offset, cell in cells[
                max(column - first, 0) : max(column - first + surplus + 1, 0)
            ]:
                value = cell.strip()
                if (column == naming and _FIELD.fullmatch(value)) or value == r"\N":
                    continue
                if (not surplus or _is_own(kind, value)) and _holds(kind, name, value, is_data):
                    place = start + offset + cell.index(value)
                    found.add((place, place + len(value)))
        yield from sorted(found)


def _may_hold(kind: str, heading: str) -> bool:
    return is_telling(heading) and (kind == "secret" or not secrecy(heading))


def _is_own(kind: str, value: str) -> bool:
    """Whether a value whose column is in doubt could hardly be a neighbour's."""
    return kind != "secret" or _CHOSEN.fullmatch(value) is not None or value.isdigit()


def _holds(kind: str, heading: str, value: str, is_data: bool) -> bool:
    """Manuals have tables of tokens, pins and cookies too, so a secret must also look like one."""
    bare = value.strip("'`*")
    if kind_under(heading, bare) != kind:
        return False
    if kind != "secret":
        return True
    if looks_random(bare, 10):
        return True
    if heading.lower() == "pass":  # As in a table of tests.
        return False
    if secrecy(heading) is Secrecy.PASSWORD:
        return len(value) > 3 and (is_data or " " not in value) and bare.lower() not in _ANSWERS
    is_code = value.isdigit() and _CARD_CODE.search(heading)
    return bool(is_code or (is_data and _CHOSEN.fullmatch(value)))


def _drawn(kind: str, text: str, start: int, end: int) -> Iterable[Span]:
    table = table_text.drawn(text, start, end)
    # Where every row is ruled off, a row passes for headings, and the next row's name for a value.
    may_be_row = table and len(table.headings) == 4 and table_text.is_ruled_above(text, table)
    return _cells(kind, text, table, 1 if may_be_row else None)


def _copied(kind: str, text: str, start: int, end: int) -> Iterable[Span]:
    return _cells(kind, text, table_text.copied(text, start, end))


def _separated(kind: str, text: str, heading: int, _: int = 0) -> Iterable[Span]:
    table = table_text.separated(text, heading)
    # Two columns may as well be names and their values, whose first pair passes for headings.
    return _cells(kind, text, table, 0 if table and len(table.headings) == 2 else None)


def _under_secret(text: str, name: Name, _: int) -> Iterable[Span]:
    return _separated("secret", text, name.start)


# What follows a heading: the next one, or else a row.
_ROW = r"""[^\n]*(?:[,;|][^ \r\n]|\S\t)|\S[^\n]*[,;|]\r?\n|[,;|]|\t\S|[+-]?\""""
_ROW_IN_STRING = r"""(?:[^\\"\n]|\\")*(?:[,;|]\S|\\[t"])"""
_AFTER_HEADING = (
    r"""(?:\\?")?(?:(?:[,;|\t]|\\t)[,;]*["\w\\#]"""
    rf"|[,;]*(?:\x1b\[0?m)?\r?\n(?:{_ROW})|(?:\\r)?\\n{_ROW_IN_STRING})"
)
_COPY = r"\bCOPY \S+ \([^\n]*\) FROM stdin;\r?\n"
_HEADINGS = COLUMNS | {
    "secret": r"(?:security|card) code",
    "address": rf"{COLUMNS['address']}|\baddress|\bzip",
}
RULES = (
    named(_AFTER_HEADING, _under_secret, name="table-cell"),
    *(Rule("table-cell", "secret", "high", x, array_tables.secrets) for x in array_tables.LOCATORS),
    *(
        Rule(
            "table-cell",
            kind,
            "high" if kind == "secret" else "medium",
            locator,
            functools.partial(confirm, kind),
            trigger,
        )
        for kind, names in _HEADINGS.items()
        for locator, confirm, trigger in [
            (rf"(?:{CROSSING})[^\n]*\n", _drawn, CROSSING),
            (_COPY, _copied, r"\) FROM stdin;"),
            (
                rf"(?P<value>(?i:(?:{names})\w*(?: number| no)?)){_AFTER_HEADING}",
                _separated,
                None,
            ),
        ]
    ),
)
