"""The inside of a JSON string, decoded, with the way between its two sets of indexes."""

import functools
from bisect import bisect_left, bisect_right
from itertools import accumulate

from redaction.lazy_patterns import lazy

_HEX = "[0-9a-fA-F]"
_PAIR = rf"\\u[dD][89abAB]{_HEX}{{2}}\\u[dD][c-fC-F]{_HEX}{{2}}"
_ESCAPE = rf"""\\["\\/bfnrt]|\\u{_HEX}{{4}}"""
INSIDE = rf"""(?>[^"\\\n]++|{_ESCAPE})*+"""
_ESCAPES = lazy(f"({_PAIR}|{_ESCAPE})")


@functools.lru_cache(maxsize=1024)
def _character(escape: str) -> str:
    import json

    return str(json.loads(f'"{escape}"'))


class Decoded:
    """A JSON string's content: `text` is what `source[start:end]` stands for."""

    def __init__(self, source: str, start: int, end: int) -> None:
        pieces = _ESCAPES.split(source[start:end])
        self._written = list(accumulate(map(len, pieces), initial=start))
        pieces[1::2] = map(_character, pieces[1::2])
        self._plain = list(accumulate(map(len, pieces), initial=0))
        self.text = "".join(pieces)

    def span(self, start: int, end: int) -> tuple[int, int]:
        """The characters of `text` that a span of the source touches."""
        written, plain = self._written, self._plain
        first, last = bisect_right(written, start) - 1, bisect_left(written, end) - 1
        return (
            plain[first] + (0 if first % 2 else start - written[first]),
            plain[last] + (1 if last % 2 else end - written[last]),
        )

    def source_index(self, index: int) -> int:
        """Where the character at `index` is written in the source."""
        piece = bisect_right(self._plain, index) - 1
        return self._written[piece] + index - self._plain[piece]
