"""Compiled RE2 objects.

Only this module uses the binding under `re2`. Its Python wrapper triples the cost of a short
search, and its shared cache would hand a forked child an object that another thread had locked.
"""

import os
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from re2 import _re2

from redaction.rule import Span

_ANYWHERE = _re2.RE2.Anchor.UNANCHORED
_AT_START = _re2.RE2.Anchor.ANCHOR_START
_WHOLE = _re2.RE2.Anchor.ANCHOR_BOTH
# Ceilings on an automaton's memory. It builds states as text reaches them, and drops them all when
# it is full. Only a user's expression, such as a long list of literals, may need the large one.
MEDIUM, LARGE = 2 << 20, 64 << 20


def encode(text: str) -> bytes:
    """`text` as the UTF-8 that RE2 reads, lone surrogates included."""
    return text.encode("utf-8", "surrogatepass")


def escape(literal: str) -> str:
    """An RE2 expression that matches exactly `literal`."""
    return "".join(char if char.isalnum() else f"\\x{{{ord(char):x}}}" for char in literal)


def _options(memory: int) -> object:
    options = _re2.RE2.Options()
    options.log_errors = False
    options.max_mem = memory
    return options


class _Automaton:
    """RE2 searches under a lock, which another thread may hold when the process forks.

    So a child compiles afresh on first use. It keeps the old object, never to destroy a held lock.
    """

    match: Callable[..., Any]

    def _compile(self) -> None:
        raise NotImplementedError

    def _compile_and_match(self, *arguments: object) -> Any:
        _automata.add(self)
        self._compile()
        return self.match(*arguments)

    def renew(self) -> None:
        _inherited.append(self.match)
        self.match = self._compile_and_match


class Expression(_Automaton):
    """One expression, searched in linear time. A bad one raises `ValueError`.

    With `lazy`, it is compiled on first use.
    """

    def __init__(self, source: str, memory: int = LARGE, lazy: bool = False) -> None:
        self._source, self._memory = encode(source), memory
        self.match = self._compile_and_match
        if not lazy:
            self.matches("")

    def _compile(self) -> None:
        compiled = _re2.RE2(self._source, _options(self._memory))
        if not compiled.ok():
            raise ValueError(compiled.error().decode(errors="replace"))
        self._group = dict(compiled.NamedCapturingGroups()).get(b"value", 0)
        self.match = compiled.Match

    def matches(self, text: str) -> bool:
        """Whether the expression matches all of `text`."""
        data = encode(text)
        return bool(self.match(_WHOLE, data, 0, len(data))[0][0] == 0)

    def end_at(self, data: bytes, start: int) -> int:
        """Where the match at the offset `start` ends, or its group `value`."""
        end: int = self.match(_AT_START, data, start, len(data))[self._group][1]
        return end

    def spans(self, data: bytes, ranges: Iterable[Span]) -> Iterator[Span]:
        """The byte offsets of each match in `ranges`, or of its group `value`, if not empty."""
        for position, stop in ranges:
            while position < stop:
                groups = self.match(_ANYWHERE, data, position, stop)
                span = groups[self._group]
                if span[0] < span[1]:
                    yield span
                    position = span[1]
                elif groups[0][0] < 0:
                    break
                else:
                    position = max(groups[0][1], position + 1)


class Triggers(_Automaton):
    """Many expressions. `match(data)` gives, in one pass, the indexes of those that match.

    They are compiled on first use. With `at_start`, a match must begin where `data` does.
    """

    def __init__(self, sources: Sequence[str], memory: int, at_start: bool = False) -> None:
        self._sources, self._memory = sources, memory
        self._anchor = _AT_START if at_start else _ANYWHERE
        self.match = self._compile_and_match

    def _compile(self) -> None:
        together = _re2.Set(self._anchor, _options(self._memory))
        if -1 in map(together.Add, map(encode, self._sources)) or not together.Compile():
            raise ValueError("the triggers do not compile")
        self.match = together.Match


_automata: "weakref.WeakSet[_Automaton]" = weakref.WeakSet()
_inherited: list[object] = []


def _renew_all() -> None:
    for automaton in _automata:
        automaton.renew()


os.register_at_fork(after_in_child=_renew_all)
