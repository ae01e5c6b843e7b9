"""A text with its UTF-8, which RE2 reads, and the way from a byte's offset to the text's index."""

from itertools import accumulate

_BLOCK = 1024
_CONTINUATIONS = bytes(range(0x80, 0xC0))


class Encoded:
    """`text` and its `data`. In ASCII, an offset is an index already."""

    __slots__ = ("_starts", "data", "is_ascii", "text")

    def __init__(self, text: str, data: bytes) -> None:
        self.text, self.data, self.is_ascii = text, data, len(text) == len(data)
        if not self.is_ascii:
            blocks = (data[start : start + _BLOCK] for start in range(0, len(data), _BLOCK))
            self._starts = list(accumulate(map(_characters, blocks), initial=0))

    def index(self, offset: int) -> int:
        """The index of the character that starts at `offset`, in a text that is not ASCII."""
        block, into = divmod(offset, _BLOCK)
        return self._starts[block] + _characters(self.data[offset - into : offset])


def _characters(data: bytes) -> int:
    """How many characters start in `data`."""
    return len(data if data.isascii() else data.translate(None, _CONTINUATIONS))
