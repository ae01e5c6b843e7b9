"""CSV as spreadsheets save it, cut into cells that can be written back exactly as they were.

The standard library's reader forgets how a cell was quoted, and needs the separator beforehand.
"""

import re
from collections.abc import Generator, Iterable, Iterator
from typing import NamedTuple

LONGEST_ROW = 1 << 24
_SEPARATORS = "\t;,|"  # The first wins a tie.
_TITLE_ROWS = 20
_CELL = r'(?:(\ufeff? *")((?>[^"]++|"")*+)("|\Z))?([^{0}\r\n]*+)([{0}]|\r\n?|\n|\Z)'
_NOT_A_HEADING = r"^[-+$€£]?[0-9][^A-Za-z]*$|@|://|[0-9]{5}|.{80}"


class CsvError(ValueError):
    """The text cannot be read as CSV."""


class Cell(NamedTuple):
    """One cell. In the file it is `opening`, `value` as `written` gives it, then `closing`."""

    opening: str
    value: str
    closing: str

    def written(self, value: str) -> str:
        """`value` with its quotes doubled, if this cell is in quotes."""
        return value.replace('"', '""') if self.opening.endswith('"') else value


class Row(NamedTuple):
    """One row's cells. `may_head` says that they may be the headings of the rows below."""

    cells: list[Cell]
    may_head: bool


def rows(chunks: Iterable[str]) -> Iterator[Row]:
    """Each row, as soon as it ends. Raises `CsvError` for a quote that is never closed."""
    reader, waiting, size, tried = _Reader(), list[str](), 0, 0
    for chunk in chunks:
        waiting.append(chunk)
        size += len(chunk)
        # A long row is tried again only once it has grown, to keep the time linear.
        if size > LONGEST_ROW or (
            ("\n" in chunk or "\r" in chunk) and size > 1.2 * (tried - 65_536)
        ):
            rest = yield from reader.read("".join(waiting), more=True)
            waiting, size, tried = [rest], len(rest), len(rest)
    yield from reader.read("".join(waiting), more=False)


class _Reader:
    """Titles may stand above the headings, so a fuller row of labels near the top takes over."""

    def __init__(self) -> None:
        self._separator = ","
        self._width = self._labels = self._rows = 0
        self._after_gap = False
        self._line = 1

    def read(self, text: str, more: bool) -> Generator[Row, None, str]:
        position = 0
        while position < len(text):
            separator = (
                self._choose(text, position) if self._rows < _TITLE_ROWS else self._separator
            )
            cells, end, closed = _cells(text, position, separator)
            if more and end == len(text) and not (closed and text.endswith("\n")):
                if end - position > LONGEST_ROW:
                    raise CsvError(f"the row on line {self._line} is longer than 16 MiB")
                break
            if not closed:
                raise CsvError(f"the row on line {self._line} opens a quote that is never closed")
            if self._line == 1 and "\0" in text[position:end]:
                raise CsvError("it is not UTF-8, but UTF-16 or binary; save it as CSV UTF-8")
            self._separator = separator
            self._line += text.count("\n", position, end) or 1
            position = end
            yield Row(cells, self._may_head(cells))
        return text[position:]

    def _choose(self, text: str, position: int) -> str:
        """The separator so far if it gives the usual width, or else the one that gives most."""
        cells = _cells(text, position, self._separator)[0]
        if len(cells) == self._width > 1 and self._labels > 1:
            return self._separator
        line = re.split(r"[\r\n]", re.sub(r'"[^"]*"', "", text[position : position + 65_536]))[0]
        if ";" in line or "\t" in line:
            line = re.sub(r"(?<=[0-9]),(?=[0-9])", "", line)  # a decimal comma
        best = max(_SEPARATORS, key=line.count)
        return best if line.count(best) >= max(self._labels, 1) else self._separator

    def _may_head(self, cells: list[Cell]) -> bool:
        self._rows += 1
        if self._rows > _TITLE_ROWS:
            return False
        values = [value for cell in cells if (value := cell.value.strip())]
        labels = sum(not re.search(_NOT_A_HEADING, value) for value in values)
        if not values:
            self._after_gap = True
            return False
        fuller = labels > self._labels or (self._after_gap and labels == self._labels > 0)
        self._after_gap = False
        if fuller and (2 * labels > len(values) or not self._labels):
            self._labels, self._width = labels, len(cells)
            return True
        return False


def _cells(text: str, position: int, separator: str) -> tuple[list[Cell], int, bool]:
    """The cells of one row, where it ends, and whether all its quotes are closed."""
    cells = []
    for found in re.compile(_CELL.format(separator)).finditer(text, position):
        opening, inside, quote, plain, ending = found.groups()
        if opening is None:
            mark = "\ufeff" if plain.startswith("\ufeff") else ""
            cells.append(Cell(mark, plain[len(mark) :], ending))
        elif plain.strip():  # Text after the closing quote is a part of the value.
            cells.append(Cell("", opening + inside + quote + plain, ending))
        else:
            cells.append(Cell(opening, inside.replace('""', '"'), quote + plain + ending))
        if ending != separator:
            break
    return cells, found.end(), opening is None or bool(quote)
