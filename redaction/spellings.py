"""One form for all the ways of writing a value: in any case, quoted, wrapped or escaped.

A known value and the text that may hold it are both brought to this form, so no list of encodings
has to be tried for each value.
"""

import html
import re
from binascii import a2b_base64
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import accumulate

from redaction.engine.normalization import COLOUR
from redaction.engine.rewriting import Rewritten
from redaction.lazy_patterns import lazy
from redaction.rule import Span

_QUOTING = bytes(range(0x21)) + b"\x7f\"'\\+"
"""What shells, SQL, `repr`, forms and line wrapping add to a value, or put in place of a space."""
_BLOCK = 128
# Words and numbers are passed over. A long line goes on in the next, as mail and PEM wrap theirs.
_BASE64 = lazy(
    r"(?a)(?<![\w+/-])(?=[\w+/-]{6})"
    r"(?!(?:(?>[A-Z]?[a-z]{3,}+[_/-]?)++|[A-Z]?[0-9-]++)(?![\w+/=-]))"
    r"[\w+/-]++(?>(?<=[\w+/-]{60})\s{1,16}[\w+/-]++)*+={0,2}"
)
_HEX = lazy(
    r"(?<![0-9A-Za-wyz])(?:0x)?[0-9A-Fa-f]{2}(?:[\s:,-]{0,2}(?:0x)?[0-9A-Fa-f]{2}){3,}"
    r"[0-9A-Fa-f]?(?![0-9A-Za-z])"
)
_NO_DIGIT = lazy(r"0x|[\s:,-]")
_URL_SAFE = bytes.maketrans(b"-_", b"+/")


def fold(text: str) -> str:
    """The text in one case, without quotes, backslashes, plus signs or anything invisible."""
    if text.isascii():
        return text.encode().translate(None, _QUOTING).decode().lower()
    text = text.upper().casefold().encode(errors="ignore").translate(None, _QUOTING).decode()
    if not text.isprintable():
        text = text.translate({ord(each): None for each in set(text) if not each.isprintable()})
    return text.replace("\ufffd", "")


def _character(escape: str) -> str:
    """Matches one character's bytes, each of them written as `escape` and two hex digits."""
    return (
        rf"{escape}(?:[c-fC-F][0-9a-fA-F](?:{escape}[89abAB][0-9a-fA-F]){{1,3}}|[0-9a-fA-F]{{2}})"
    )


_BACKSLASH = r"\\\\{0,7}"  # each `repr` of a `repr` doubles them
_ESCAPES = {
    "%": re.compile(f"({_character('%(?:25){0,3}')})"),
    "&": re.compile(r"(&(?:amp;){0,3}(?:#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|amp|lt|gt|quot|apos);)"),
    "\\": re.compile(
        rf"({_character(_BACKSLASH + 'x')}|{_BACKSLASH}(?:[abefnrtvABEFNRTV]"
        r"|U00[01][0-9a-fA-F]{5}"
        rf"|u[dD][89abAB][0-9a-fA-F]{{2}}{_BACKSLASH}u[dD][c-fC-F][0-9a-fA-F]{{2}}|u[0-9a-fA-F]{{4}}"
        rf"|3[0-7]{{2}}(?:{_BACKSLASH}2[0-7]{{2}}){{1,3}}|[0-3][0-7]{{2}}))"
    ),
    "\x1b": re.compile(rf"(\x1b{COLOUR})"),  # last, since a backslash may have spelt it
}


@lru_cache(maxsize=4096)
def _unescaped(escape: str) -> str:
    if escape[0] == "\x1b":
        return ""
    if escape[0] == "&":
        return html.unescape(re.sub("^&(?:amp;)*(?=.)", "&", escape))
    codes = re.findall(r"[^%\\]+", escape)
    kind = "x" if escape[0] == "%" else codes[0][0]
    if kind in "uU":
        units = "".join(chr(min(int(code[1:], 16), 0x10FFFF)) for code in codes)
        return units.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    if kind.isalpha() and kind != "x":
        return " "
    data = bytes(int(code[-2:], 16) if kind == "x" else int(code, 8) for code in codes)
    try:
        return data.decode()
    except UnicodeDecodeError:  # as `ascii()` writes an é
        return data.decode("latin-1")


def has_escapes(text: str) -> bool:
    """Whether the text may have a second reading."""
    return "%" in text or "\\" in text or "&" in text or "\x1b" in text


class Reading:
    """A text in folded form, with the way back to where each character stood.

    `plain` is the text before folding: as it was given, or with its escapes undone.
    """

    __slots__ = ("_blocks", "_ends", "_steps", "folded", "plain")

    def __init__(self, text: str, unescape: bool = False) -> None:
        self._steps: list[Rewritten] = []
        for lead, escapes in _ESCAPES.items() if unescape else ():
            if lead in text and len(old := escapes.split(text)) > 1:
                self._steps.append(step := Rewritten(old, map(_unescaped, old[1::2])))
                text = step.text
        self.plain, self.folded = text, fold(text)
        self._blocks = [0]
        self._ends: dict[int, list[int]] = {}

    def unfolded(self, start: int, end: int) -> Span:
        """Where a span of `folded` lies in `plain`."""
        return self._place(start), self._place(end - 1) + 1

    def _place(self, index: int) -> int:
        """Only a block that holds a match is measured character by character."""
        plain, block = self.plain, 0
        if len(plain) > _BLOCK:
            if len(self._blocks) == 1:
                starts = range(0, len(plain), _BLOCK)
                self._blocks += accumulate(len(fold(plain[at : at + _BLOCK])) for at in starts)
            block = bisect_right(self._blocks, index) - 1
        first = block * _BLOCK
        if block not in self._ends:
            self._ends[block] = list(accumulate(_widths(plain[first : first + _BLOCK])))
        return first + bisect_right(self._ends[block], index - self._blocks[block])

    def restored(self, spans: list[Span]) -> list[Span]:
        """Where spans of `plain` lie in the text that was given."""
        if not self._steps:
            return spans
        hits = [(start, end, None) for start, end in spans]
        for step in reversed(self._steps):
            hits = step.restore(hits)
        return [(start, end) for start, end, _ in hits]


@lru_cache(maxsize=4096)
def _width(character: str) -> int:
    return len(fold(character))


_ASCII_WIDTHS = bytes(code not in _QUOTING for code in range(256))


def _widths(text: str) -> Iterable[int]:
    return text.encode().translate(_ASCII_WIDTHS) if text.isascii() else map(_width, text)


def readings(text: str) -> list[Reading]:
    """The text as it stands, and decoded: `%20` may be a space, or part of a password."""
    found = [Reading(text)]
    if has_escapes(text) and (unescaped := Reading(text, unescape=True)).plain != text:
        found.append(unescaped)
    return found


def spellings(value: str) -> list[str]:
    """The folded forms of a value."""
    return [each.folded for each in readings(value)] if has_escapes(value) else [fold(value)]


def decodings(text: str) -> Iterator[tuple[Span, bytes]]:
    """Each stretch that may be base64 or hex, with the bytes that it may stand for.

    Base64 is read from each of its first four characters, since a prefix may be joined to it.
    """
    for run in _BASE64.finditer(text):
        digits = run[0].encode().translate(_URL_SAFE, _QUOTING[:0x21] + b"=")
        for start in range(4):
            end = len(digits) - ((len(digits) - start) % 4 == 1)  # one digit makes no byte
            yield run.span(), a2b_base64(digits[start:end] + b"==")
    for run in _HEX.finditer(text):
        pairs = _NO_DIGIT.sub("", run[0])
        yield run.span(), bytes.fromhex(pairs[: len(pairs) // 2 * 2])
