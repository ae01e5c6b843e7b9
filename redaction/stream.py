"""Text that arrives in chunks, cut into pieces that are settled whatever comes next."""

import functools
from collections.abc import Callable, Iterable, Iterator

from redaction.engine.joined_strings import open_start
from redaction.engine.re2_binding import MEDIUM, Expression, Triggers, encode
from redaction.formats import array_tables
from redaction.formats.json_text import Fitter
from redaction.formats.table_text import Unfinished
from redaction.rule import LINES_AHEAD, LINES_BACK, LONGEST_AHEAD, REACH, Hit, Rule

_MARGIN = 2 * REACH
_LONG_LINE = 8 * REACH
_MOST_AT_ONCE = 64 * REACH

# Text, the rule that hides it, and whether it only continues the value before it.
# Where the text is empty, the rule only adds its token.
Piece = tuple[str, Rule | None, bool]


def pieces(
    chunks: Iterable[str], scan: Callable[[str], list[Hit]], fitter: Fitter, by_line: bool
) -> Iterator[Piece]:
    """Cut the joined chunks where values start and end, in constant memory.

    Each line is settled when it ends, and a long one as it goes.
    Without `by_line`, where a user's pattern may cross lines, all text counts as one line.
    """
    window, fitting = _Window(scan, by_line), _Fitting(fitter)
    waiting: list[str] = []
    size = 0
    for chunk in chunks:
        for offset in range(0, len(chunk), _MOST_AT_ONCE):
            part = chunk[offset : offset + _MOST_AT_ONCE]
            if by_line and (cut := part.rfind("\n") + 1):
                yield from fitting.add(window.add("".join(waiting) + part[:cut], unsettled=0))
                waiting, size, part = [], 0, part[cut:]
            waiting.append(part)
            size += len(part)
            if size >= _LONG_LINE:
                yield from fitting.add(window.add("".join(waiting), unsettled=_MARGIN))
                waiting, size = [], 0
    yield from fitting.add(window.add("".join(waiting), unsettled=0, last=True), more=False)


class _Fitting:
    """Settled pieces, fitted to any JSON in them. The end of an unfinished line waits."""

    def __init__(self, fitter: Fitter) -> None:
        self._fitter = fitter
        self._text = ""
        self._hits: list[Hit] = []
        self._continued = False  # The first hit began before `_text`.
        self._in_value = False

    def add(self, settled: Iterable[Piece], more: bool = True) -> Iterator[Piece]:
        settled = list(settled)
        if (
            len(settled) == 1
            and not (settled[0][1] or self._text)
            and self._fitter.skip(settled[0][0])
        ):
            self._in_value = self._continued = False
            return iter(settled)
        return self._fitted(settled, more)

    def _fitted(self, settled: list[Piece], more: bool) -> Iterator[Piece]:
        texts, hits, size = [self._text], self._hits, len(self._text)
        for text, rule, continued in settled:
            if rule and continued and hits and hits[-1][1] == size:
                hits[-1] = hits[-1][0], size + len(text), hits[-1][2]
            elif rule:
                hits.append((size, size + len(text), rule))
                self._continued |= continued and not size
            texts.append(text)
            size += len(text)
        text = "".join(texts)
        goes_on = self._in_value and (self._continued or self._fitter.brackets > 0)
        fitted, stop = self._fitter.fit(text, hits, more, self._continued)
        done = 0
        for start, end, rule in fitted:
            if start > done:
                yield text[done:start], None, False
            yield text[start:end], rule, goes_on and start == 0 < end
            done = end
        if stop > done:
            yield text[done:stop], None, False
        if stop:
            self._in_value = done == stop
            self._continued = any(start < stop < end for start, end, _ in hits)
        self._text = text[stop:]
        self._hits = [(max(a - stop, 0), b - stop, rule) for a, b, rule in hits if b > stop]


class _Window:
    """The text still needed: `_done` characters of context, then what has not been given out."""

    def __init__(self, scan: Callable[[str], list[Hit]], by_line: bool) -> None:
        self._scan = scan
        self._by_line = by_line
        self._text = ""
        self._done = 0
        self._in_value = False
        self._unfinished = Unfinished()

    def add(self, more: str, unsettled: int, last: bool = False) -> Iterator[Piece]:
        text = self._text + more
        done, settled = self._done, len(text) - unsettled
        latest: Hit | None = None
        read_ahead = -1  # Where the last value ends that was found from some lines above it.
        hits = self._unfinished.watching(self._scan, text)
        for start, end, rule in hits:
            if start >= settled:
                break
            latest = start, end, rule
            read_ahead = end if rule.reads_ahead else read_ahead
            if end > done:
                if start > done:
                    yield text[done:start], None, False
                yield text[max(start, done) : end], rule, start < done and self._in_value
                done, self._in_value = end, True
            if rule.block and not last and _is_open(text, start, end):
                settled = done  # If a later line closes the string, all up to there goes with it.
        if latest and latest[2].block and not last and _between_lines(text[latest[1] : settled]):
            settled = done  # The block may go on, and would then take this line end with it.
        if settled > done:
            yield text[done:settled], None, False
            done, self._in_value = settled, False
        heads = done, _open_key(text), _open_head(text, read_ahead), open_start(text, hits)
        self._keep(text, done, latest, min(head for head in heads if head is not None))

    def _keep(self, text: str, done: int, latest: Hit | None, first: int) -> None:
        kept = self._tail(text, first)
        if latest and _may_go_on(latest, text, done):
            # It is found again from its head. Its middle is not needed.
            start, end, _ = latest
            if end - start > 2 * _MARGIN:
                value = text[self._context(text, start) : start + _MARGIN] + text[end - _MARGIN :]
            else:
                value = self._tail(text, start)
            kept = max(kept, value, key=len)
        self._text, self._done = kept, len(kept) - (len(text) - done)

    def _tail(self, text: str, position: int) -> str:
        """The text from the context of `position` on, after the headings of its table."""
        start = self._context(text, position)
        lines = self._unfinished.tail(start, self._context)
        return max(lines, array_tables.tail(text, start), key=len)

    def _context(self, text: str, position: int) -> int:
        floor = max(position - _MARGIN, 0)
        if not self._by_line:
            return floor
        lines = text[floor:position].rsplit("\n", LINES_BACK + 1)
        return floor + len(lines[0]) + 1 if len(lines) > LINES_BACK + 1 else floor


def _may_go_on(hit: Hit, text: str, done: int) -> bool:
    _, end, rule = hit
    return (rule.block and end >= done) or (not text.endswith("\n") and end > done - _MARGIN)


def _open_key(text: str) -> int | None:
    """Where a private key starts whose lines may go on in text yet to come."""
    if "---" not in text and "PuTTY" not in text:
        return None
    from redaction.rules.credentials.private_keys import open_key  # The rules load on first use.

    return open_key(text)


def _open_head(text: str, read_ahead: int) -> int | None:
    """The first line from which a rule that reads ahead could find a value in text yet to come."""
    if len(text) <= REACH and not _any_head().match(encode(text)):  # As on most lines.
        return None
    start = max(len(text) - LONGEST_AHEAD, 0)
    if read_ahead < 0 or text.count("\n", read_ahead) > LINES_AHEAD:
        start = max(len(text) - REACH, 0)
        lines = text[start:].rsplit("\n", LINES_AHEAD + 2)
        start += len(lines[0]) + 1 if len(lines) > LINES_AHEAD + 2 else 0
    data = encode(text[start:])
    for first, _ in _heads().spans(data, [(0, len(data))]):
        return start + len(data[:first].decode("utf-8", "surrogatepass"))
    return None


@functools.cache
def _heads() -> Expression:
    return Expression(_head_source(), MEDIUM)


@functools.cache
def _any_head() -> Triggers:
    return Triggers([_head_source()], MEDIUM)


def _head_source() -> str:
    from redaction.rules import RULES  # The rules load on first use.

    locators = dict.fromkeys(rule.locator for rule in RULES if rule.reads_ahead)
    return "|".join(f"(?:{each})" for each in locators).replace("(?P<value>", "(?:")


def _is_open(text: str, start: int, end: int) -> bool:
    from redaction.rules.credentials.strings import is_open  # The rules load on first use.

    return is_open(text, start, end)


def _between_lines(text: str) -> bool:
    return len(text) < REACH and not text.strip(" \t\r\n\"',")
