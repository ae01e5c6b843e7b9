"""Text as its reader would see it: without escapes, invisible characters or look-alike forms."""

import functools
import re
import unicodedata

from redaction.engine.rewriting import Rewritten
from redaction.memo import memoized

_INVISIBLE = (
    "\u00ad\u034f\u061c\u180e\u200b-\u200f\u202a-\u202e\u2060-\u2064\u2066-\u2069"
    "\ufe00-\ufe0f\ufeff\U000e0000-\U000e007f"
)
_SPACES = "\u00a0\u2000-\u200a\u202f\u205f\u3000"
_DASHES = "\u2010-\u2015\u2212\ufe58\ufe63"
_DIGITS = "\u0660-\u0669\u06f0-\u06f9\u0966-\u096f\u09e6-\u09ef\u0e50-\u0e59\U0001d7ce-\U0001d7ff"
# The full-width comma, semicolon and marks are in every Chinese sentence, and in no value.
_WIDE = "\uff02-\uff0b\uff0d-\uff1a\uff1c-\uff1e\uff20-\uff5e\ufe6b\u2024"
_NAMED = {"quot": '"', "apos": "'", "amp": "&", "lt": "<", "gt": ">", "nbsp": " ", "commat": "@"}
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t", "/": "/"}

_SINGLES = f"{_INVISIBLE}{_SPACES}{_DASHES}{_DIGITS}{_WIDE}"
COLOUR = r"\[[0-9;]{0,24}[mK]"
"""What follows ESC to set a colour, or to clear the rest of the line, as `grep` then does."""
# What follows each character that opens an escape.
_ESCAPES = {
    "%": r"(?:25){0,2}[0-7][0-9A-Fa-f]|[C-Fc-f][0-9A-Fa-f](?:%[89ABab][0-9A-Fa-f]){1,3}",
    r"\\": rf"\\{{0,3}}(?:[nrt/]|(?:u00|x)1[bB]{COLOUR}|u[0-9A-Fa-f]{{4}}"
    r"|x[0-7][0-9A-Fa-f]|x[aA][0dD])",
    "&": rf"(?:#[0-9]{{2,5}}|#[xX][0-9A-Fa-f]{{2,4}}|{'|'.join(_NAMED)});",
    r"\x1b": COLOUR,
}
# RE2 skips ahead to a literal first character, so each has an expression of its own.
DISGUISES = (f"[{_SINGLES}]", r"\x00", *(f"{lead}(?:{rest})" for lead, rest in _ESCAPES.items()))
# A trigger for each of them, which asks little of the automaton that they share.
SIGNS = (*DISGUISES[:2], "%[0-7C-Fc-f][0-9A-Fa-f]", r"\\[nrtux/]", r"&#?\w+;", r"\x1b")


@functools.cache
def _disguises(ascii_only: bool = False) -> re.Pattern[str]:
    """`DISGUISES` for `re`, which skips ahead only if an expression opens with a class."""
    leads = "".join(_ESCAPES)
    rests = "|".join(f"(?<={lead})(?:{rest})" for lead, rest in _ESCAPES.items())
    singles = "" if ascii_only else _SINGLES  # A small class is several times faster to seek.
    return re.compile(f"([{leads}\0{singles}](?:{rests}|(?<![{leads}])))")


def unmasked(text: str) -> Rewritten:
    """`text` with its escapes decoded and its look-alike characters made plain."""
    pieces = _disguises(text.isascii()).split(text)
    return Rewritten(pieces, map(_plain, pieces[1::2]))


@memoized()
def _plain(disguise: str) -> str:
    if len(disguise) == 1:
        return _plain_character(disguise)
    if "[" in disguise:
        return ""
    if disguise[0] == "%":
        digits = re.sub("^%(?:25)*(?=..)|%", "", disguise)  # `%2540` is `@`, encoded twice.
        decoded = bytes.fromhex(digits).decode(errors="replace")
    elif disguise[0] == "\\":
        escape = disguise.lstrip("\\")
        decoded = _ESCAPED.get(escape) or chr(int(escape[1:], 16))
    else:
        name = disguise[1:-1].lower()
        decoded = _NAMED.get(name) or chr(int(name[2:], 16) if "x" in name else int(name[1:]))
    return _disguises().sub(lambda inner: _plain(inner[0]), decoded)


def _plain_character(character: str) -> str:
    category = unicodedata.category(character)
    if category == "Nd":
        return str(unicodedata.digit(character))
    if category == "Pd" or character == "\u2212":
        return "-"
    if category in ("Cc", "Cf", "Cn", "Mn"):
        return ""
    return unicodedata.normalize("NFKC", character)
