"""Says which of many expressions may match a text, and where, at a cost that needs no warming up.

RE2 builds a state when text first reaches it, so one automaton for all the rules spends seconds on
text that it has not seen. Here Aho-Corasick, whose states are all built at once, finds the anchors,
and RE2 reads only what follows each. The few expressions with no anchor share one small automaton.

The answer may name an expression that does not match. It never leaves out one that does.
"""

import functools
import re
import time
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping
from operator import itemgetter

from ahocorasick_rs import BytesAhoCorasick, Implementation

from redaction.engine.anchor_table import anchors_of
from redaction.engine.folding import FOLD, FOLD_TO_ASCII, ODD_CASES
from redaction.engine.re2_binding import MEDIUM, Triggers
from redaction.rule import LINES_BACK, Span

_SHORT, _WINDOW = 1024, 2048
_CHUNK, _BATCH = 65_536, 32
# What follows an anchor has no greatest length, so hostile text could have each one read it all.
# Past this much time, or this many anchors in a chunk, their expressions are taken to match.
_MOST_ANCHORS = _CHUNK // 16
_PATIENCE, _PATIENCE_A_BYTE = 0.05, 1e-7
_LEAD = 3  # A sequel starts two bytes before its anchor ends, in text that lacks the first space.
_FOREIGN = -1  # Stands for the letters of the anchors that are not ASCII.
_WIDE_CLASS = re.compile(r"\[(?:[^\0-\x7f]-?)+(?<!-)\]")  # It can match no text in ASCII.
_ANY_CASE = re.compile(r"\(\?[a-zA-Z]*i")

Places = dict[int, list[Span]]
"""For each expression that may match, where to look for it."""

_Found = list[tuple[int, int, int]]
_Sequels = tuple[tuple[int, str], ...]
"""What must follow an anchor, for each expression that has it, with that expression's index."""


class _Gate(Triggers):
    """Matches the sequels of an anchor where it stands."""

    def __init__(self, sequels: _Sequels) -> None:
        self.indexes = [index for index, _ in sequels]
        super().__init__([source for _, source in sequels], MEDIUM, at_start=True)


class _Shapes(Triggers):
    """Matches expressions that have no anchor. None of them may reach from one line to the next."""

    def __init__(self, indexes: dict[str, list[int]]) -> None:
        self.indexes = list(indexes.values())
        super().__init__(list(indexes), 4 * MEDIUM)

    def mark(self, shapes: list[int], start: int, end: int, places: Places) -> None:
        """Add some lines to `places`, with the line end before them, which a locator may need."""
        lines = start and start - 1, end
        for shape in shapes:
            for index in self.indexes[shape]:
                places.setdefault(index, []).append(lines)


class _Search:
    """Finds anchors in text that `fold` has translated."""

    def __init__(self, anchors: dict[str, _Sequels], fold: bytes, exact: int | None) -> None:
        literals = [anchor.encode() for anchor in anchors]
        automaton = BytesAhoCorasick(literals, implementation=Implementation.DFA)
        self.find = automaton.find_matches_as_indexes
        self.fold, self.exact = fold, exact
        self.gates = list(map(functools.cache(_Gate), anchors.values()))
        self.longest = max(map(len, literals), default=0)

    def mark(self, data: bytes, found: _Found, places: Places) -> None:
        """Add to `places` the expressions whose anchors in a short text pass their gates."""
        for anchor, _, end in found:
            gate = self.gates[anchor]
            for sequel in gate.match(data[end - _LEAD :]):
                if (index := gate.indexes[sequel]) == self.exact:
                    places.setdefault(index, []).append((end - 2, end - 2))
                else:
                    places[index] = [(0, len(data))]

    def mark_lines(
        self, data: bytes, ranges: list[Span], places: defaultdict[int, list[Span]]
    ) -> None:
        """Add to `places` the lines around each anchor in `ranges` that passes its gate."""
        line_end, around = -1, (0, 0)
        for first, last, index in self._passed(data, ranges):
            if index == self.exact and first == last:
                places[index].append((first + 1, first + 1))
                continue
            if last > line_end:
                start = _lines_back(data, first) if first > line_end else around[0]
                line_end, end = _line_ends(data, last)
                around = start, end
            if places[index][-1:] != [around]:
                places[index].append(around)

    def _passed(self, data: bytes, ranges: list[Span]) -> Iterator[tuple[int, int, int]]:
        """In order, the first and last position of anchors, and an expression to try there."""
        view, gates = memoryview(data), self.gates
        limit = time.thread_time() + _PATIENCE + _PATIENCE_A_BYTE * len(data)
        for base, found in self._anchors(data, ranges):
            for done in range(0, len(found), _BATCH):
                if len(found) > _MOST_ANCHORS or time.thread_time() > limit:
                    anchors = set(map(itemgetter(0), found[done:]))
                    first, last = max(base + found[done][2], 0), base + found[-1][2]
                    for index in {index for anchor in anchors for index in gates[anchor].indexes}:
                        yield first, last + 1, index
                    break
                for anchor, _, end in found[done : done + _BATCH]:
                    if sequels := gates[anchor].match(view[base + end :]):
                        for sequel in sequels:
                            yield base + end, base + end, gates[anchor].indexes[sequel]

    def _anchors(self, data: bytes, ranges: list[Span]) -> Iterator[tuple[int, _Found]]:
        """For each chunk its anchors, and what to add to one's end for the start of its sequel."""
        padded = b"".join([b" ", data, b" "])
        for start, stop in ranges:
            for chunk in range(start, stop + 2, _CHUNK):
                base = max(chunk - self.longest, start)
                folded = padded[base : min(chunk + _CHUNK, stop + 2)].translate(self.fold)
                found = self.find(folded, True)
                del found[: bisect_right(found, chunk - base, key=itemgetter(2))]  # The last's.
                yield base - _LEAD, found


class Prefilter:
    """Picks the expressions that may match a text.

    Expressions are known by their indexes. A match may hold up to `LINES_BACK` line ends.
    The places of the expression `exact` may be empty, and are then the last byte of an anchor.
    """

    def __init__(self, expressions: Mapping[int, str], exact: int) -> None:
        anchored: defaultdict[str, list[tuple[int, str]]] = defaultdict(list)
        unanchored: defaultdict[str, list[int]] = defaultdict(list)
        for index, sequels in zip(expressions, anchors_of(expressions.values()), strict=True):
            if not sequels:
                unanchored[expressions[index]].append(index)
            for sequel, anchors in sequels.items():
                for anchor in anchors:
                    anchored[anchor].append((index, sequel))
        plain = {anchor: tuple(each) for anchor, each in anchored.items() if anchor.isascii()}
        any_case = tuple((n, "") for n, each in expressions.items() if _ANY_CASE.search(each))
        foreign = dict.fromkeys(ODD_CASES, any_case)
        foreign.update((a, tuple(each)) for a, each in anchored.items() if a not in plain)
        self._plain = _Search(plain, FOLD_TO_ASCII, exact)
        # Anchors outside ASCII are sought only in a text that has a letter of one.
        self._foreign = functools.cache(lambda: _Search(foreign, FOLD, None))
        letters = f"[{''.join(set(map(max, foreign)))}]"
        wide = {e: unanchored.pop(e) for e in list(unanchored) if _WIDE_CLASS.fullmatch(e)}
        self._shapes = _Shapes(unanchored)
        self._wide_shapes = _Shapes(wide | {letters: [_FOREIGN]})

    def locate(self, data: bytes) -> Places:
        """For each expression that may match, runs of whole lines that hold all of its matches."""
        if len(data) > _SHORT:
            return self._locate_in_long(data)
        places: Places = {}
        # The spaces show where the first word starts and the last one ends.
        if found := self._plain.find((b" %b " % data).translate(FOLD_TO_ASCII), True):
            self._plain.mark(data, found, places)
        if shapes := self._shapes.match(data):
            self._shapes.mark(shapes, 0, len(data), places)
        if not data.isascii() and (shapes := self._wide_shapes.match(data)):
            self._wide_shapes.mark(shapes, 0, len(data), places)
            if places.pop(_FOREIGN, None):
                search = self._foreign()
                search.mark(data, search.find((b" %b " % data).translate(FOLD), True), places)
        return places

    def _locate_in_long(self, data: bytes) -> Places:
        places: defaultdict[int, list[Span]] = defaultdict(list)
        end, is_ascii = 0, data.isascii()
        while end < len(data):
            start, end = end, data.find(b"\n", end + _WINDOW) + 1 or len(data)
            if shapes := self._shapes.match(window := data[start:end]):
                self._shapes.mark(shapes, start, end, places)
            if not (is_ascii or window.isascii()) and (shapes := self._wide_shapes.match(window)):
                self._wide_shapes.mark(shapes, start, end, places)
        self._plain.mark_lines(data, [(0, len(data))], places)
        if foreign := places.pop(_FOREIGN, None):
            self._foreign().mark_lines(data, _joined(foreign), places)
        return {index: _joined(each) for index, each in places.items()}


def _lines_back(data: bytes, position: int) -> int:
    """Where the line starts that is `LINES_BACK` above that of `position`."""
    for _ in range(LINES_BACK + 1):
        position = data.rfind(b"\n", 0, position)
        if position < 0:
            break
    return position + 1


def _line_ends(data: bytes, position: int) -> Span:
    """The last byte of the line of `position`, and the end of the line `LINES_BACK` below it."""
    end = first = data.find(b"\n", position) + 1 or len(data)
    for _ in range(LINES_BACK):
        end = data.find(b"\n", end) + 1 or len(data)
    return first - 1, end


def _joined(spans: list[Span]) -> list[Span]:
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1]:
            start, reached = joined.pop()
            end = max(end, reached)
        joined.append((start, end))
    return joined
