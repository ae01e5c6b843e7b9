"""The evidence that a secret's name stands in source code, and not in a setting or a message."""

from redaction.lazy_patterns import lazy
from redaction.rule import LINES_BACK
from redaction.words import alternatives
from redaction.work import spend

WIDTH = 200
STRING = lazy(r"""(\\*["'`])(.*?)(?:\1|$)""")
OPERAND_ENDS = (
    r"""[,;:?)\]}`]*+\{?(?:\s|$)|[)\]}]*+[,;]|[)}]++(?:\.[a-z]{3}|\[?\\*["'])|\|\|[a-z]"""
)
_MARGIN = lazy(r"[+-](?=\s|\\t)|\s*\d+(?:[\t→:|]|\\t)")  # of a diff, or with line numbers

_F_PREFIX = lazy(r"[\s(=,\[]r?f\Z")
_OWNED = ("self.", "this.", "cls.", "exports.", "module.exports.")
_MODIFIER = alternatives("final static private protected public readonly")
_KEYWORD = f"{_MODIFIER}|const|let|var|val|def|func|function|fn|return|assert|>>>"
_MODIFIED = lazy(rf"\s*(?:{_MODIFIER}) ")  # Plain English too, and `readonly` is the shell's.
_COMPARES = lazy(r"\b(?:if|elif|while|assert|return|typeof)\b|[(=&|]|^\s")
_DECLARES = lazy(
    rf"\s*(?:(?:export|declare|async|abstract) )*(?:(?:{_KEYWORD}|type) )+$"
    # An open bracket. In a sentence, a word and a space come before it.
    rf"|\s*(?:(?:export|async) )*(?:(?:{_KEYWORD}) (?!\w+: \w+\()"
    r"(?:.*[^ ]|.*\W |(?:function )?)[({]|(?:func|function) .*\(|\s(?:if|for|while) ?\(+)[^(){}]*+$"
)
_TYPED = lazy(
    rf"\s*(?:(?:{_KEYWORD}) )+\S+ "
    r"|\s+(?:\w+\[\]|\w+<.*>|[A-Z]++[a-z]\w*|int|long|float|double|boolean|string) "
)
_LAMBDA = lazy(r"(?:^|[=(,:])\s*lambda \Z")
_UNPACKS = lazy(r"\s+(?:(?:[\w.]+, )+|(?:\w+ = )+)")
_GOES_ON = lazy(
    r" (?:or|and|if|as|instanceof|\|\|?|&&|\?\??|[-+*/%]|[=!]={0,2}) (?![\w.]+ ?=[^=])"
    r"""(?:[rfb]?["']|\w+[._(\[]\w|[\[{(][\]})]|(?:None|null|undefined|False|True|default)\b)"""
    r"| if .* else\b"
)
_ARITHMETIC = lazy(r" [-+*/] [\w(]")
_OPENS_AS_CODE = lazy(
    r"\s*+(?:(?:async )?def \w+\(|class \w+[(:]|import \w|from \S+ import |return\b|@[a-z]"
    r"|(?:raise|throw) [\w(]|(?:if|elif|for|while|except|func|switch|case)\b(?!: ).*[:{]$|with .*:$"
    r"|(?:el)?if (?:not )?[\w.]+\(|(?:public|private|protected) .*\("
    r"|(?:const|let|var) [\w{\[].* =|\w+ := |[\w.]+ = (?:None|\[\]|\{\})$"
    r"|(?<=\s)[\w.\[\]<>]+ \w+ = .*[;?]$|'[\w.-]+': .*,$"
    r'|"[^"]+": (?:[A-Za-z]+(?:[a-z][A-Z][a-z]|[._][A-Za-z])[\w.]*|[a-z]+\[.*\]),$'  # no JSON
    r'|(?:(?:else|try|finally):|(?:\} )?else\b.*\{|\):|\) as \w+:|self,|\*{1,2}\w*,|""")$'
    r"|(?:/\*\*?|\*/|(?<=\s)\*)$|(?<=\s)\w+=\{$|(?<=\t)(?:\w+: +)?&[\w.]+\{$)"
)
_HOLDS_CODE = lazy(
    r"""(?<![\w/])(?:self|this)\.\w|\bfunction ?\w*\(| = (?:[\w.]+[(\[]|\{["'])| \| None"""
    r"|: (?<=\w: )(?:[A-Za-z.]+\[(?![0-9])|(?:str|int|bool|bytes|float)\b)|: [\w.]++\(.*\),$"
    r'|(?:\);|(?:\b[a-z_]|\.)\w++\(|\."""|=(?:True|False|None),|\w\) \{)$'
    r"|\w=[a-z_.]+\(.*\),$"
)
# A variable that is passed on under its own name, as in `user=user,` and `host = url.host`.
_PASSED_ON = lazy(
    r"""(?i)(?<![a-z])([a-z]{2,20}+)\\*["']?"""
    r"(?:(?:=|: +)(?:[\w.]{0,60}[._])?\1,| = [\w.]{1,60}\.\1\b)"
)
_USED = lazy(r"(?<![:=] )(?<![\w:=])\w+")  # Not as a value, since a password may be given twice.
_MESSAGE = lazy(
    r"\d\d:\d\d[ .,:Z\]]|^[\w.]*(?:Error|Exception): "
    r"|^\W*(?:DEBUG|INFO|WARN(?:ING)?|ERROR|FATAL)[]: ]"
)


class NamingLine:
    """The line on which `text[first:last]` is given a value, which begins at `start`.

    Where a method takes `after`, that is what follows the value on the line.
    """

    def __init__(self, text: str, first: int, last: int, start: int) -> None:
        self._before = text[max(first - 3 * WIDTH, 0) : first]
        self.lead = _plain(self._before.rpartition("\n")[2].rpartition("\\n")[2])
        self.name, self.sign = text[first:last], text[last:start]
        self.rest = _lines(text[start : start + WIDTH])[0]
        spend(10)
        self.assigns = "= " in self.sign
        self.indented = self.lead.startswith(("  ", "\t"))

    def is_evident(self, after: str) -> bool:
        """Whether the line has syntax that no file of settings and no message has."""
        lead, sign = self.lead, self.sign.strip().lstrip("\\\"'")
        if self.name.startswith(_OWNED) or sign == "===":
            return True
        if sign == "==" and _COMPARES.search(lead):
            return True
        if _MODIFIED.fullmatch(lead):
            return self.sign != "=" and (self.indented or self.rest.endswith((";", ",")))
        if _DECLARES.match(lead):
            return not self.is_quoted()
        if sign == ":=":  # A makefile has it too.
            return (self.indented and not self.name.isupper()) or "(" in lead
        if self.assigns:
            declared = self.rest.endswith((";", "?", "(")) and _TYPED.fullmatch(lead)
            indexed = sign[0] == "]" and (self.indented or self.sign[0] != "]")
            sigils = "$" in lead and (
                self.rest.startswith("$") or (lead[-1] == "$" and after == ";")
            )
            if declared or (indexed and lead.strip() != "[") or sigils:
                return True
            of_a_result = lead.endswith(")") and self.name[0] == "."
            if sign[0] == ":" or of_a_result or _UNPACKS.fullmatch(lead):
                return True
        if self.sign == " : " and " ? " in f" {lead.lstrip()}":
            return True
        if self.sign == ": " and (after.startswith(" = ") or _LAMBDA.search(lead)):
            return True
        if self.assigns and self.rest.endswith(";") and _ARITHMETIC.match(after):
            return True
        return (self.assigns or self.indented) and _GOES_ON.match(after) is not None

    def is_field(self, after: str) -> bool:
        """Whether the value is a field's, as Go lays it out. YAML allows no tab."""
        fits = self.lead[:1] == "\t" and self.sign.startswith(": ") and after[:1] in (",", "}")
        return fits and not self.is_quoted()

    def is_message(self) -> bool:
        """Whether the line is a log's or an error's, whatever code it quotes or follows."""
        return _MESSAGE.search(self.lead, 0, 80) is not None

    def has_room(self, after: str) -> bool:
        """Whether a variable could stand here, as an argument, a field or a statement's value."""
        lead, sign = self.lead, self.sign
        if sign == " -> " or (sign == " => " and lead.endswith(("(", "return "))):
            return True
        inside = self.indented or "(" in lead or ("{" in lead and sign != "=")
        ends = after.lstrip().startswith((",", ")", "}", "||"))
        if ends and (inside or lead.strip() in ("*", "//")):
            return True
        if self.assigns:
            return self.indented or after == ";"
        among = any(line.rstrip().endswith((",", "(", "{")) for line in _lines(self._before)[-2:])
        goes_on = after.startswith((" if ", " or ", " |", " =")) or (after == ";" and " " in sign)
        return self.indented and (among or goes_on)

    def above(self) -> list[str]:
        """The lines above this one, as far as a rule may read."""
        return [_plain(line) for line in _lines(self._before)[-LINES_BACK - 1 : -1]]

    def is_among_code(self, using: str = "") -> bool:
        """Whether a line above, or the start of this one, is code, and uses the name `using`."""
        lines = [self.lead, *self.above()]
        spend(2 + sum(map(len, lines)) / 4)
        if using:
            lines = [line for line in lines if using in line and using in _USED.findall(line)]
        signs = (
            any(map(_OPENS_AS_CODE.match, lines))
            or any(map(_HOLDS_CODE.search, lines))
            or any(map(_PASSED_ON.search, lines))
        )
        return signs and not self.is_quoted()

    def is_quoted(self) -> bool:
        """Whether a string holds both the name and the value, so that code around it is no sign."""
        return self._before_string() is not None

    def is_formatted(self) -> bool:
        """Whether that string is an f-string, in which braces hold code."""
        return _F_PREFIX.search(self._before_string() or "") is not None

    def _before_string(self) -> str | None:
        if len(self.lead) >= WIDTH:  # In minified code, the line's start is out of sight.
            return None
        strings = list(STRING.finditer(line := self.lead + self.name + self.sign))
        is_open = strings and strings[-1].end(2) == strings[-1].end()
        return line[: strings[-1].start()] if is_open else None


def _lines(text: str) -> list[str]:
    """Code inside a JSON string has escapes for its line ends."""
    return text.replace("\r\n", "\n").replace("\\r\\n", "\n").replace("\\n", "\n").split("\n")


def _plain(line: str) -> str:
    """The line without its margin, and without the escapes of a JSON string."""
    margin = _MARGIN.match(line)
    return (line[margin.end() :] if margin else line).replace("\\t", "\t").replace('\\"', '"')
