"""Tables within other text: CSV, the `COPY` rows of a dump, and tables that are drawn with bars.

A table may have any number of rows. Each row is judged by the headings and the row above it, so a
stream keeps the headings and drops the rows that it has given out.
"""

import functools
import re
from collections.abc import Callable, Iterator
from contextvars import ContextVar, copy_context
from typing import NamedTuple, TypeVar

from redaction.engine.normalization import COLOUR
from redaction.field_names import is_telling
from redaction.lazy_patterns import lazy
from redaction.rule import REACH
from redaction.values import looks_random
from redaction.work import spend

T = TypeVar("T")
CROSSING = r"--:? ?[+|] ?:?--|─┼─|━╇━"
"""An expression for where a ruled line crosses the bar between two columns."""

_BARS = "|│┃"
_COPY = ") FROM stdin;"
_RULED = lazy(CROSSING)
_LINE = lazy(rf"([^\n]{{0,{2 * REACH}}}+)(?:\n|\Z)")
_LINE_IN_STRING = lazy(r'((?>[^"\\\n]++|\\[^n\n])*+)(?:\\n|(?="))')
# Read backwards, to the line end or the quote that a line in a JSON string follows.
_BACK_IN_STRING = lazy(r'(?>[^"n\n]++|n(?!\\)|"\\)*+(?=(n\\)|")')
_ESCAPE, _COLOUR = lazy(r"\\."), lazy(rf"\x1b{COLOUR}")
_SEPARATED = lazy(r"(?!\d++[-/:.]\d|\{)[^,;\t|\n]*+[^\n]")  # Most lines of a log fail at once.
_CELL_ENDS = lazy(r'[^=:(\s]\r?"(?:[,;\t|]|\r*\Z)')
_UNESCAPED = {r"\r": "\r\r", r"\t": "\r\t", r"\"": '\r"'}
# What `grep -n`, `cat -n`, a container's log and a diff put before each line.
_MARGIN = r"\r*+(?:(?:[\w./-]+[:-])?? *\d+[\t:→-]|[\w.-]+ +\| |[<>] |[+ -])"
_HAS_MARGIN = lazy(_MARGIN)
_WORD = r"[\w.#/'&%?€£-]"
_HEADING = (
    rf"\r*+(?:Unnamed: \d++|(?:#(?! )|(?:19|20)\d\d(?![\w.:/-])|\d?[^\W\d]){_WORD}*+"
    rf"(?> {_WORD}++){{0,5}}+(?: \((?>{_WORD}|[ $])++\))?)?\r*+"
)
_HEADINGS = lazy(
    rf'\ufeff?(?!(?i:select|import|from|var|let|return) |\t)\r*+("|){_HEADING}\1\r*+'
    rf'([,;\t|])(?>\r*+("|){_HEADING}\3\r*+(?:\2|(?=\n)|\Z))++(?![^\n])'
)

Cell = tuple[int, str]
"""Where a cell's content starts in its line, and the content with its padding."""


class TableLine(NamedTuple):
    """One line of a table. A quoted cell may go on over several, and `first` is then its column."""

    start: int
    first: int
    cells: list[Cell]


class Table(NamedTuple):
    """A table whose headings are in `text[start:body]`, and whose rows follow."""

    start: int
    body: int
    headings: list[str]
    separator: str
    quoted: bool = False
    margin: bool = False
    in_string: bool = False

    def rows(self, text: str) -> Iterator[TableLine]:
        """The lines below the headings, up to the first that has too few cells."""
        width, above, open_cell, starts = len(self.headings), "", None, list[int]()
        position, regular = self.body, True
        while position < len(text) and (found := _line(text, position, self.in_string)):
            line, end = found
            cells, is_open = self._cells(line, open_cell is not None)
            spend(1 + len(cells) / 4 + len(line) / 64)
            count = (open_cell or 0) + len(cells)
            if (count < width and not is_open) or end == position:
                if end == len(text) and not text.endswith("\n"):  # The rest may be yet to come.
                    break
                return
            if ("|" in self.separator and _RULED.search(line)) or _COPY in line:
                return
            # Tables never overlap, so the time stays linear.
            if self.quoted and not regular and _headed(line, above):
                return
            if open_cell is None:
                starts.append(position)
            yield TableLine(position, open_cell or 0, cells)
            regular = len(cells) == width and not is_open and not _is_title(cells)
            position, above, open_cell = end, line, count - 1 if is_open else None
        if len(text) - position <= 2 * REACH:
            _note_open(text, self, starts if open_cell is not None else [*starts, position])

    def _cells(self, line: str, in_quotes: bool = False) -> tuple[list[Cell], bool]:
        """The line's cells, and whether the quotes of the last one are still open."""
        margin = _HAS_MARGIN.match(line) if self.margin else None
        position = margin.end() if margin else 0
        if in_quotes:
            line = f'{line[:position]}"{line[position:]}'
        cells, is_open = list[Cell](), False
        for cell in _cell(self.separator, self.quoted).finditer(line, position):
            group = 3 if cell[1] is None else 1
            cells.append((cell.start(group) - in_quotes, cell[group]))
            if not cell[4]:
                is_open = group == 1 and not cell[2]
                break
        return cells, is_open


@functools.cache
def _cell(separator: str, quoted: bool) -> re.Pattern[str]:
    in_quotes = r'\r*+"((?>[^"]++|"\r?")*+)(")?' if quoted else "(?!)()()"
    escaped = r"|(?<=\\)." if separator == _BARS else ""  # Markdown writes a bar as `\|`.
    return re.compile(rf"(?:{in_quotes})?((?>[^{separator}]++{escaped})*+)([{separator}])?")


def _is_title(cells: list[Cell]) -> bool:
    """A spreadsheet's title and the blank row below it are as wide as its table."""
    return len(cells) > 2 and not any(content.strip() for _, content in cells[1:])


def _line(text: str, start: int, in_string: bool) -> tuple[str, int] | None:
    """The line at `start`, and where the next starts. Escapes and colours become padding."""
    found = (_LINE_IN_STRING if in_string else _LINE).match(text, start, start + 2 * REACH + 2)
    if found is None:
        return None
    line = found[1]
    if in_string:
        line = _ESCAPE.sub(lambda escape: _UNESCAPED.get(escape[0], escape[0]), line)
    if "\x1b" in line:
        line = _COLOUR.sub(lambda colour: "\r" * len(colour[0]), line)
    return line, found.end()


def _line_start(text: str, position: int, in_string: bool) -> int | None:
    """Where the line of `position` starts, if that is within reach."""
    floor = max(position - REACH // 2, 0)
    if in_string:
        found = _BACK_IN_STRING.match(text[floor:position][::-1])
        return position - found.end() if found else None
    start = text.rfind("\n", floor, position) + 1
    return start if start or not floor else None


def _above(text: str, start: int, in_string: bool = False) -> tuple[int, str]:
    """The line above the one at `start`, with its own start. It is empty if there is none."""
    line_end = r"\n" if in_string else "\n"
    if text.endswith(line_end, 0, start):
        first = _line_start(text, start - len(line_end), in_string)
        if first is not None and (found := _line(text, first, in_string)):
            return first, found[0]
    return start, ""


def _headings(line: str) -> Table | None:
    """The table that `line` would head, if it is nothing but names, and one of them tells."""
    margin = _HAS_MARGIN.match(line)
    if not (found := _HEADINGS.match(line, margin.end() if margin else 0)):
        return None
    table = Table(0, 0, [], found[2], quoted=True, margin=margin is not None)
    names = [name.strip() for _, name in table._cells(line.replace("\ufeff", "\r"))[0]]
    wanted = sum(map(bool, names)) > 1 and any(map(is_telling, names))
    if not wanted or any(looks_random(name, 8) for name in names):
        return None
    return table._replace(headings=names)


def _headed(line: str, above: str) -> Table | None:
    """As `_headings`, but a line is one more row if the line above is as wide."""
    if (table := _headings(line)) is None or _COPY in above:
        return None
    cells = table._cells(above)[0]
    is_row = len(cells) == len(table.headings) and not _is_title(cells)
    ends_quoted_cell = above.count('"') % 2 and _CELL_ENDS.search(above)
    return None if is_row or ends_quoted_cell else table


def separated(text: str, position: int) -> Table | None:
    """The CSV that has a heading at `position`. It may lie in a JSON string."""
    for in_string in (False, True):
        start = _line_start(text, position, in_string)
        if start is None or not (found := _line(text, start, in_string)):
            continue
        spend(3 + len(found[0]) / 16)
        if len(found[0]) <= REACH and _headings(found[0]):
            table = _headed(found[0], _above(text, start, in_string)[1])
            return table and table._replace(start=start, body=found[1], in_string=in_string)
    return None


def drawn(text: str, ruled: int, body: int) -> Table | None:
    """The table whose headings are above the line that is ruled at `ruled`."""
    start, line = _above(text, _line_start(text, ruled, False) or 0)
    table = Table(start, body, [], _BARS)
    spend(2 + len(line) / 32)
    headings = [name.strip() for _, name in table._cells(line)[0]]
    return table._replace(headings=headings) if len(headings) > 1 else None


def is_ruled_above(text: str, table: Table) -> bool:
    """Whether a ruled line stands over the table's headings too."""
    return _RULED.search(_above(text, table.start)[1]) is not None


def copied(text: str, start: int, body: int) -> Table:
    """The table of the statement `COPY name (columns) FROM stdin;`, which is `text[start:body]`."""
    columns = text[start:body].partition("(")[2].rpartition(")")[0].split(", ")
    first = _line_start(text, start, False) or 0
    return Table(first, body, [name.strip('"') for name in columns], "\t", margin=first < start)


class Unfinished:
    """The tables that run on to the end of a stream's text, as far as a rule has read them."""

    def __init__(self) -> None:
        self.text = ""
        self.tables: dict[int, tuple[Table, list[int]]] = {}  # With the starts of their rows.
        self._context = copy_context()
        self._context.run(_UNFINISHED.set, self)

    def watching(self, scan: Callable[[str], T], text: str) -> T:
        """Scan `text`, and note the tables."""
        self.text, self.tables = text, {}
        return self._context.run(scan, text)

    def tail(self, start: int, context: Callable[[str, int], int]) -> str:
        """The text from `start` on, after what it needs for its rows to be read as they were."""
        text = self.text
        if not self.tables:
            return _from_row(text, start, False) if start else text
        # A row that is wider than its table may pass for headings, and the table goes on after it.
        # The rows that are needed are gathered from the last table back to the first.
        kept, end = "", len(text)
        for table, starts in map(self.tables.__getitem__, (max(self.tables), min(self.tables))):
            second = starts[:2][-1]  # The first row may be what made a rule look at the headings.
            row = max((each for each in starts if second <= each <= start), default=second)
            if row > second:
                kept, end = _from_row(text[:end], row, table.in_string) + kept, second
            start = min(context(text, table.start), start)
        return text[start:end] + kept


def _from_row(text: str, start: int, in_string: bool) -> str:
    """`text[start:]`. Without the line above it, a row of names would pass for headings."""
    line = _SEPARATED.match(text, start) and _line(text, start, in_string)
    return f"={text[start:]}" if line and _headings(line[0]) else text[start:]


_UNFINISHED: ContextVar[Unfinished | None] = ContextVar("unfinished table", default=None)


def _note_open(text: str, table: Table, starts: list[int]) -> None:
    if (unfinished := _UNFINISHED.get()) and unfinished.text is text:
        unfinished.tables[table.start] = table, starts
