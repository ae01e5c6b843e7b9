"""Text inside a string, as JSON or a repr holds a file or a tool's output, read as its own text.

The rules know a name directly before its value at any depth of escaping. For anything more, such
as an entry or an arrow, they need plain quotes, and lines that start and end where the text's do.
"""

from collections.abc import Callable, Iterable

from redaction.engine.rewriting import Rewritten
from redaction.field_names import Secrecy
from redaction.lazy_patterns import lazy
from redaction.rule import LINES_AHEAD, LINES_BACK, REACH, Hit, Name, Span, named
from redaction.work import spend

_Scan = Callable[[str], list[Hit]]
_ESCAPE = lazy(r"""(\\[\\"'nrt])""")
_PLAIN = {r"\n": "\n", r"\r": "\r", r"\t": "\t", r"\"": '"', r"\'": "'", r"\\": "\\"}
_INSIDE = {quote: lazy(rf"(?>[^{quote}\\\n]++|\\.)*+") for quote in "\"'"}
_LINES_AHEAD = {
    quote: lazy(rf"(?:(?>[^{quote}\\\n]++|\\[^n\n])*+(?:\\n)?){{{LINES_AHEAD + 2}}}")
    for quote in "\"'"
}
# These read backwards, from an escape to the quote that opens its string.
_LINES_BACK = lazy(rf"(?:(?>[^\\\n]++|(?<!n)\\|\\\\)*+\\){{{LINES_BACK + 2}}}")
_TO_QUOTE = {quote: lazy(rf"(?>[^{quote}\n]++|{quote}(?=\\))*+") for quote in "\"'"}
_OPENS = lazy(r"""["'][bu]?(?:[\s:=,\[(]|\Z)""")
# The rules need no help with one plain value directly after its name, or with a last value.
_SIMPLE = lazy(
    r"""(?:(?:\\+")?(?:,|\\n) *(?:\\+")?value)?(?:\\+")? ?[:=] ?"""
    r"""(?:\\+"[^"\\\n]++\\+"|[\w.-]++)(?:[,;}"\\]| [\w#])|[^\\\n]*+(?:\\r)?\\n["']"""
)


def _near_escape(text: str, name: Name, end: int) -> Iterable[Span]:
    is_near = text.find("\\", name.end, end + 200) >= 0
    return [(name.start, end)] if is_near and not _SIMPLE.match(text, name.end, end + 200) else ()


_TAIL = (
    r"""(?: *[:=] *(?:null -> |\\+"\\+"|\\+["'][^"'\n]*["'] +[-=→]+>? +)"""
    r"""|(?: [a-z]+){1,3} from | (?:old|new)\w*=| ?= ?[?%$]\w?)?\\+["']"""
    r"|(?::(?: [|>][+-]?)?| = \(| |>|</\w+>| ?= ?[?%$]\w?)?\\+[nr]|(?:, ?\w+)?\) (?:values|VALUES)"
)
SIGN = named(_TAIL, _near_escape, Secrecy.LIKELY)
"""Finds a secret's name that has an escaped quote or line end soon after it."""


def read_strings(text: str, signs: list[Hit], scan: _Scan) -> list[Hit]:
    """The secrets that `scan` finds once the passages around `signs` are decoded."""
    passages: list[tuple[int, int, str]] = []
    last = 0
    for _, escape, _ in signs:
        covered = passages and escape < min(passages[-1][1], last + REACH // 16)
        if covered and text.find(r"\n", last - 2, escape) < 0:
            continue
        spend(4)
        if passage := _passage(text, last := escape):
            if passages and passage[0] < passages[-1][1]:
                passage = passages.pop()[0], *passage[1:]
            passages.append(passage)
    hits: list[Hit] = []
    done = 0
    for start, end, quote in passages:
        while end > done:
            found, done = _decoded(text, start, end, scan), end
            hits += found
            # A value on the last line may be one of a block, so three times as much is added.
            if found and text.count(r"\n", max(hit[1] for hit in found), end) < 2:
                more = _INSIDE[quote].match(text, end, end + 3 * (end - start))
                end = more.end() if more else end
    return hits


def _decoded(text: str, start: int, end: int, scan: _Scan) -> list[Hit]:
    pieces = _ESCAPE.split(text[start:end])
    spend(len(pieces) / 8)
    if len(pieces) == 1:
        return []
    inner = Rewritten(pieces, map(_PLAIN.__getitem__, pieces[1::2]))
    found = [hit for hit in scan(inner.text) if hit[2].kind == "secret"]
    return [(start + first, start + last, rule) for first, last, rule in inner.restore(found)]


def _passage(text: str, position: int) -> tuple[int, int, str] | None:
    """The lines around `position` that a rule may tie to it, within its string, and the quote."""
    lead = text[max(position - REACH // 2, 0) : position][::-1]
    if lines := _LINES_BACK.match(lead):
        lead = lead[: lines.end() - len(r"\n")]
    for quote in "\"'":
        passed = _TO_QUOTE[quote].match(lead)
        assert passed
        if passed.end() == len(lead) < position or _OPENS.match(lead, passed.end()):
            rest = _LINES_AHEAD[quote].match(text, position, position + REACH)
            assert rest
            spend((len(lead) + len(rest[0])) / 64)
            return position - passed.end(), rest.end(), quote
    return None
