"""CSV, redacted a cell at a time. A value goes for what it is, or for its column's heading."""

from collections.abc import Iterable, Iterator

from redaction.finding import WITHHELD
from redaction.formats.csv_rows import Cell, rows
from redaction.lazy_patterns import lazy
from redaction.redactor import Redactor
from redaction.rule import Rule
from redaction.stream import Piece

_CHOSEN = lazy(r"(?=.*[0-9])(?=.*[A-Za-z])\S{6,256}")


def redact_csv(chunks: Iterable[str], redactor: Redactor) -> Iterator[str]:
    """Redact CSV, and yield each row as it ends. Separators, quotes and line ends are kept."""
    for row in _judged(chunks, redactor):
        yield "".join(
            cell.opening
            + cell.written(rule.token or "" if rule else _safe(cell, redactor))
            + cell.closing
            for cell, rule in row
        )


def csv_pieces(chunks: Iterable[str], redactor: Redactor) -> Iterator[Piece]:
    """The text, cut where values start and end: what `Redactor.pieces` is to other text."""
    for row in _judged(chunks, redactor):
        for cell, whole in row:
            yield cell.opening, None, False
            pieces = [(cell.value, whole, False)] if whole else redactor.pieces([cell.value])
            yield from ((cell.written(text), rule, continued) for text, rule, continued in pieces)
            yield cell.closing, None, False


def _safe(cell: Cell, redactor: Redactor) -> str:
    safe = redactor.redact(cell.value) if cell.value else ""
    if safe != cell.value and not cell.opening and cell.value.lstrip().startswith('"'):
        return '"' + safe.replace('"', '""') + '"'  # Its stray quotes may no longer pair up.
    return safe


def _judged(chunks: Iterable[str], redactor: Redactor) -> Iterator[list[tuple[Cell, Rule | None]]]:
    """Each row's cells, with a rule for each cell that goes whole."""
    headings: list[list[str]] = []
    for cells, may_head in rows(chunks):
        values = [cell.value.strip() for cell in cells]
        rules = [
            _by_name(names, value, redactor) if value else None
            for names, value in zip(_names(headings, values), values, strict=True)
        ]
        if len(values) == 2 and not rules[1] and _CHOSEN.fullmatch(values[1]):  # a setting
            rules[1] = redactor.rule_for_key(*values)
        if not headings:
            rules = [
                rule or found for rule, found in zip(rules, _by_row(values, redactor), strict=True)
            ]
        if may_head:  # Were it no more than data, the earlier headings would still count.
            headings += ([] for _ in values[len(headings) :])
            for names, value, rule in zip(headings, values, rules, strict=False):
                names[:] = [*names[-3:], _heading(value)] if value and not rule else names
        yield list(zip(cells, rules, strict=True))


def _heading(value: str) -> str:
    """Without a remark such as `(optional)`. Excel's plain CSV writes accents in Windows-1252."""
    name = value.partition(" (")[0]
    return name.translate({0xDC00 + code: code for code in range(0xA0, 0x100)})


def _names(headings: list[list[str]], values: list[str]) -> Iterator[list[str]]:
    """The names that each value may stand under."""
    # A separator without quotes around it moves the values after it to the right.
    filled = max((index + 1 for index, value in enumerate(values) if value), default=0)
    surplus = min(max(filled - len(headings), 0), 64)
    for index in range(len(values)):
        names = [
            name for column in headings[max(index - surplus, 0) : index + 1] for name in column
        ]
        if index and any(name.lower() == "value" for name in names):  # a list of settings
            names.append(values[index - 1])
        yield names


def _by_name(names: list[str], value: str, redactor: Redactor) -> Rule | None:
    return next(filter(None, (redactor.rule_for_key(name, value) for name in names)), None)


def _by_row(values: list[str], redactor: Redactor) -> list[Rule | None]:
    """With no headings, a neighbour may give a secret away, as an AWS key's id does."""
    line = ",".join(values)
    findings = redactor.find(line)
    if findings and findings[0].kind == "withheld":
        rule = Rule(findings[0].pattern, "withheld", "critical", "", token=WITHHELD)
        return [rule if value else None for value in values]
    found = {line[f.start : f.end]: f for f in findings if f.kind == "secret"}
    return [
        Rule(f.pattern, f.kind, f.severity, "", token=redactor.token_for(f, line))
        if (f := found.get(value))
        else None
        for value in values
    ]
