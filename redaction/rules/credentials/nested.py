"""The values in an object or a list that stands under a secret's name."""

from collections.abc import Iterator

from redaction.field_names import Secrecy, secrecy
from redaction.lazy_patterns import lazy
from redaction.rule import LINES_AHEAD, REACH, Name, Span, named
from redaction.rules.context import line_end
from redaction.values import is_nested_secret, looks_chosen, looks_random
from redaction.work import spend

_DEEPEST = 8
_OPENING = lazy(r"[ \t]{0,64}(?:\r?\n[ \t]{0,256})?(?=[{[])")
_JSON = lazy(
    r"""[{[][ \t]*(?:\\*"|[{[]|\\*[\r\n]|\\+[rn]|\Z|(?:-?[0-9][0-9.eE+-]*|true|false|null) *[],])"""
)
# Each of these is judged as a value of the name would be, so `Bearer` stays.
_STRINGS = lazy(r"""\[(?>\\*["'][^"'\\\n]*+\\*["'](?:, ?)?)++\]""")
_FORMAT_FIELD = lazy(r"\{[0-9]{1,2}\}")
_RUNS_ON = lazy(r"[{[]-?[0-9][0-9.]*+[^]},\s]")  # A password may open with a bracket and a digit.
_PART = lazy(
    r"""(?P<opens>[{[])|(?P<closes>[]}])"""
    r"""|(?P<key>[A-Za-z_]\w*+|'[^'\\\n]*+'|"[^"\\\n]*+") ?(?::|=>)"""
    r"""|[bu]?'(?P<single>(?>[^'\\\n]|\\.)*+)'"""
    r"""|[bu]?"(?P<double>(?>[^"\\\n]|\\.)*+)"|(?P<number>-?[0-9][0-9.]*+)"""
    r"""|[\s,]++|True|False|None|true|false|null|nil"""
)


def secrets(text: str, first: int, last: int, position: int) -> list[Span]:
    """What to hide after the name `text[first:last]`, whose sign ends at `position`.

    In JSON that is the opening bracket, which `json_text` follows over any number of lines.
    """
    opening = _OPENING.match(text, position)
    if opening is None or text[first - 1 : first] == "/" or _STRINGS.match(text, opening.end()):
        return []
    if _FORMAT_FIELD.match(text, opening.end()):
        return []
    start, sign = opening.end(), text[last:position].lstrip("\\")
    if sign.startswith('"') and sign.endswith(":") and _JSON.match(text, start):
        return [(start, start + 1)]
    if _RUNS_ON.match(text, start):
        return []
    if sign.startswith(("'", '"')) or secrecy(text[first:last]) is Secrecy.PASSWORD:
        return list(_literals(text, start, line_end(text, start, REACH)))
    return []


def _wrapped(text: str, name: Name, opening: int) -> Iterator[Span]:
    """A repr that goes on over several lines, as `pprint`, Rich and Node print a long one.

    Code lays out a field's settings in the same way, so a value must also look like a secret.
    """
    if text[name.end] != "'" and name.level is not Secrecy.PASSWORD:
        return
    lines = text[opening : opening + REACH].split("\n", LINES_AHEAD + 1)[: LINES_AHEAD + 1]
    for start, end in _literals(text, opening, opening + len("\n".join(lines))):
        if looks_chosen(text[start:end]) or looks_random(text[start:end], 10):
            yield start, end


def _literals(text: str, position: int, end: int) -> Iterator[Span]:
    """The strings and numbers of a repr, as long as it holds nothing but data."""
    depth, key = 0, ""
    while part := _PART.match(text, position, end):
        position, kind = part.end(), part.lastgroup
        spend(1)
        if kind in ("opens", "closes"):
            depth += 1 if kind == "opens" else -1
            if not 0 < depth <= _DEEPEST:
                return
        elif kind == "key":
            key = part[kind].strip("'\"")
        elif kind and is_nested_secret(key, part[kind]):
            yield part.span(kind)


_LEFT_OPEN = r"(?P<value>'?: )[{\[][^\n{}\[\]]*\n"
RULES = (named(_LEFT_OPEN, _wrapped, Secrecy.CERTAIN, reads_ahead=True),)
