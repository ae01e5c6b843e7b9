"""Tables in JSON or in a repr whose rows are arrays, and in which a heading names a secret.

A table may have any number of rows, so a stream keeps its start and drops the rows given out.
"""

from collections.abc import Iterator
from typing import NamedTuple

from redaction.field_names import are_headings, kind_under, secrecy
from redaction.lazy_patterns import lazy
from redaction.rule import REACH, Span
from redaction.values import looks_chosen, looks_random
from redaction.work import spend

_HEADINGS = r"""(?:columns|headers|fields)["']: ?\["""
_FIRST_ROW = r"\[(?:\r?\n +)?[\[(]"
_TO_CELL = r"(?:\r?\n *)?"
LOCATORS = (
    rf"""(?P<value>{_HEADINGS}){_TO_CELL}["'{{]""",
    rf"""(?P<value>{_FIRST_ROW}){_TO_CELL}["']""",
)
"""Expressions whose group `value` ends inside the bracket of the headings."""

_OPENS = lazy(rf"""(?P<value>{_HEADINGS}|{_FIRST_ROW}){_TO_CELL}["'{{]""")
_SIGNS = "[[", "[(", "[\n ", "[\r\n ", '":[', '": [', "': ["
_TOKEN = lazy(
    r"""\s*+(?:(?P<opens>[\[({])|(?P<closes>[\])}])|(?P<comma>,)|[A-Za-z][\w.]*+(?=\()|:"""
    r"""|"(?P<double>(?>[^"\\\n]++|\\.)*+)"|'(?P<single>(?>[^'\\\n]++|\\.)*+)'"""
    r"|(?P<bare>[\w.+-]++))"
)
_ROWS_OPEN = lazy(
    r"""\s*,\s*(?:["']\w+["']: ?(?:\w+|"[^"\n]*+"|\[[\d,\s]*+\]),\s*){0,4}?"""
    r"""["'](?:rows|data|values)["']: ?\["""
)
_ROW_OPENS, _TABLE_ENDS = lazy(r"\s*+,?\s*+[\[(]"), lazy(r"\s*+[\])}]")
_NAMED = 'name": ', 'name":', "name': "  # A column may be described by an object.
_WIDEST, _DEEPEST = 1024, 8


class _Row(NamedTuple):
    """The plain cells of a row by their columns, and how far it was read."""

    cells: dict[int, Span]
    end: int
    is_closed: bool


def secrets(text: str, _: int, position: int) -> Iterator[Span]:
    """The secrets of the table whose headings start at `position`."""
    columns, body = _head(text, _row(text, position))
    are_tuples = text.endswith("(", 0, position)  # As are many lists of options in code.
    for row in _rows(text, body) if body else ():
        for column in filter(row.cells.__contains__, columns):
            heading, value = columns[column], text[slice(*row.cells[column])]
            is_sure = not are_tuples and heading.lower() != "pass"  # A table of tests has that.
            if kind_under(heading, value) == "secret" and (
                is_sure or looks_chosen(value) or looks_random(value, 12)
            ):
                yield row.cells[column]


def tail(text: str, start: int) -> str:
    """The text from `start` on, after the first row of a table that reaches into it."""
    for opening in _OPENS.finditer(text) if any(map(text.__contains__, _SIGNS)) else ():
        if (first := opening.start()) >= start:
            break
        headings = _row(text, opening.end("value"))
        columns, body = _head(text, headings)
        if not body:
            if (columns or not headings.is_closed) and len(text) - first <= REACH:
                return text[first:]
            continue
        rows = list(_rows(text, body))
        last = rows[-1] if rows else _Row({}, body, True)
        is_ended = last.is_closed and _TABLE_ENDS.match(text, last.end)
        if last.end > start or (not is_ended and len(text) - last.end <= 2 * REACH):
            ends = [row.end for row in rows if row.is_closed and row.end <= start]
            return text[first : ends[0]] + text[ends[-1] :] if ends else text[first:]
    return text[start:]


def _head(text: str, headings: _Row) -> tuple[dict[int, str], int | None]:
    """The columns that are secret, and where the rows start if there are such columns and rows."""
    names = {column: text[slice(*span)] for column, span in headings.cells.items()}
    columns = {n: x for n, x in names.items() if secrecy(x[-128:])}
    if not columns:
        return columns, None
    if listed := _ROWS_OPEN.match(text, headings.end):
        return columns, listed.end()
    below = next(_rows(text, headings.end), None)
    if below is None:
        return columns, None
    values = [text[slice(*below.cells.get(column, (0, 0)))] for column in names]
    return columns, headings.end if are_headings([*names.values()], values) else None


def _rows(text: str, position: int) -> Iterator[_Row]:
    while opening := _ROW_OPENS.match(text, position):
        yield (row := _row(text, opening.end()))
        if not row.is_closed:
            return
        position = row.end


def _row(text: str, position: int) -> _Row:
    """Read from just inside a row's bracket, as far as the row or the text goes."""
    cells: dict[int, Span] = {}
    column = depth = 0
    while column < _WIDEST and 0 <= depth < _DEEPEST and (token := _TOKEN.match(text, position)):
        spend(1)
        position, kind = token.end(), token.lastgroup
        if kind in ("opens", "closes"):
            depth += 1 if kind == "opens" else -1
        elif kind == "comma":
            column += not depth
        elif kind and (not depth or text.endswith(_NAMED, 0, token.start(kind) - 1)):
            cells[column] = token.span(kind)
    return _Row(cells, position, depth < 0)
