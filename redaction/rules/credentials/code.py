"""Source code after a secret's name: an expression, a variable or a type.

`password = BlueWhale` is a setting and `password = userPass` is code, and the two look alike. So a
bare name is code only on evidence, and in doubt it is hidden. The evidence is either syntax that no
setting and no message has, or code nearby together with a name that reads as a variable's.
"""

import re
from collections.abc import Iterator

from redaction.field_names import Secrecy, secrecy
from redaction.identifiers import (
    is_identifier,
    is_random_letters,
    is_speakable,
    is_template,
    words_of,
)
from redaction.lazy_patterns import lazy
from redaction.rule import Span
from redaction.rules.credentials.numbers import is_constant
from redaction.rules.credentials.syntax import OPERAND_ENDS, STRING, WIDTH, NamingLine
from redaction.rules.credentials.variables import is_chosen, is_reference, reads_as_variable
from redaction.values import looks_chosen, looks_random
from redaction.words import word_set
from redaction.work import spend

# Values that are code wherever they stand.
_NOTHING = lazy(
    r"[^\w]{1,3}|[|>][+-]?\d?|[{\[(]\(?\\*[\"'{\[].*|\{\w+[:=].*|\.\.\.\W*|![01]|-1|\.\.\.\)`.*"
    r"|[0-9]\*(?:<|[a-z]?char).*"
    r"|(?:self|this(?!\.is\.)|cls|os|env|process\.env)(?:\.\w+)+"
)
_CALL = lazy(
    r"[A-Za-z_]+(?:(?:\.|::|->)[A-Za-z_]\w*)*[(\[](?:[)\"']|(?:[a-z_.]+|[A-Z]+_[A-Z_]+)[)\]]$)"
    r"|[a-z]{2,}(?:(?:[._]|::|->)[A-Za-z][a-z]+)+[(\[]"
)
_IDIOM = lazy(
    r"""\(0, [A-Za-z_]|function ?\(|![01]\)|lambda:|(?::[a-z]+){1,2}:`|\([a-z][\w, ]*\) ?=>"""
    r"""|[CL]\{[A-Za-z_.]+\}(?!\S)|\[\(?[a-z_]+,? .* for \w+ in """
    r"""|\{[\w.]*(?:![rs])?\}[^"']*(?:["']\.format\(|\{\})"""
    r"""|\$?\{[A-Za-z_.]{4,}\(|\[\][a-z]{4,}[({]|[\w.]+ \| (?:None|null|undefined|str)\b"""
    r"""|(?:list|dict|tuple|set|type|Optional|Union|(?:Not)?Required|Annotated|ClassVar|Final"""
    r"""|Callable|Iterable|Mapping|Sequence)\[[A-Za-z]|(?:list|dict|tuple)\(\w{3,}\.\w"""
    r"""|\(?_\((?:["']|$)|\(?/\*.*?\*/ \w|_[a-z0-9_]+\(\)"""
    r"""|(?:Option(?:al)?|Vec|Box|Arc|Cow|Secret(?:Box)?|Promise|Array|List)<[A-Za-z&'\[]"""
    r"""|map\[string\]\w|&?(?:\w+\.[A-Z]|(?<=&))\w+\{$|!![a-z]+\.[a-z]\w+[;,)]|\w+\[\+\+[a-z]\];"""
    r"""|\w+\{\}\.[A-Z][a-z]\w+\("""
    r"""|[0-9]?\*[a-z-]+ / """  # A grammar in ABNF.
    # How Java, Go and Python print an object.
    r"""|(?:[a-z]+\.){2,}[\w$]+@[0-9a-f]+\b|&?(?:[A-Z][a-z]+)*(?:Token|Proxy|Credentials)\{"""
    r"""|0x00[0-9A-F]{6}\b"""
)
_OPERATORS = word_set(
    "async await function lambda new not range typeof void yield ConvertTo-SecureString Read-Host"
)
_OPERAND = lazy(r" [^#;}]")
_CONSTANTS = word_set("None True False null nil undefined true false iota break continue return")
_TYPES = word_set(
    """SecretStr SecretBytes str bytes int bool dict list tuple object Any string number boolean any
    unknown UUID"""
)

# The shape of other values.
_NAME = r"[#$@]?[A-Za-z_][\w$]*+"
_CHAIN = lazy(
    rf"(?P<opening>(?:<-|\[\]|\$?\{{|[-!*&(\[{{]){{0,4}})"
    rf"{_NAME}(?>(?:\??\.|::|->){_NAME})*+"
)
_NAME_ENDS = lazy(OPERAND_ENDS)
_NUMBER = lazy(r"[0-9]+|0x[0-9A-Fa-f]+")
_VERSION = lazy(r"(?:(?<=[a-z]{3})|(?<=^[a-z]))[0-9](?=\.[A-Za-z]{3}|\(\))")  # as in `uuid4()`
_NO_SYNTAX = lazy(r"[\w)\]][#@~]|\w![\w$]|[(\[{][)\]}]?[%^+?]|(?<![-+])[$#@^%&*+!-][)\]}]")
_UNUSUAL_SYNTAX = lazy(r"[#$%@^~!?<>]|^[A-Z][a-z]+\(\d|[)\]}]\w|^-[\w.-]+$")
_BRACKETED = lazy(r"[(\[{]([\w.-]+)[)\]}]")
_ASIDE = lazy(r"\([A-Za-z]+\) [A-Za-z]+ ")  # As in `password: (optional) what to log in with`.
_COMPUTED = lazy(
    r"""[\w.]+\((?:[a-z_][\w.]*, [\w"'\[&]|[a-z_]{3,}[\[.]|\*\*\w{3}|\[\]\w{3}|$)"""  # a call
    r"|[\w.]{8,}\(\W*[a-z]{3}|[\w.]+\.[A-Za-z][a-z]{2}\w{3,}\(|[a-z]{3}\w*\([a-z]\w{3,}[\[)]"
    r"|[a-z_][\w$]*\[(?:[\d:-]{1,5}\](?:;|\s|$)|\w+ ?[-+:] |\w+\.[a-z]{3})"  # a lookup
    r"""|[a-z_][\w.]*\[(?:[a-z][a-z.]*[-+][0-9](?: :|\])|[a-z]\];|["'])|[A-Z]\w*_[A-Z]+\[[0-9]\]"""
    r"|\(+[A-Za-z][\w.]{2,}(?:\[\])?\) ?[A-Za-z].*;|[a-z][\w.]*\.\(\*?[A-Za-z.]{4,}\)"  # a cast
)

# Bare names.
_PLAIN_PASSWORD = lazy(r"[A-Za-z]+[0-9]+")
_NUMBERED = lazy(r"(?:password|secret|token|key|[A-Za-z])_?[0-9]")
_VERSIONED = lazy(r"[A-Za-z_]+[0-9]{1,2}[A-Za-z_]*")  # As in `self.token = ec2auth.token`.
_ABBREVIATED = lazy(r"[A-Za-z]{1,8}(?:Key|Token)|token[0-9]")
_ITEM = lazy(r"""\s+(?:=|["']\\*["']: +)""")  # All but the name of `password=` or `"password": `.
_NAMES_ITEM = lazy(r"[=:] ?[a-z]+(?:_[a-z]|[A-Z][a-z])\w*,$")
_TYPE_NAME = lazy(r"(?:^|\.)_?[A-Z]\w*[a-z][A-Z]\w*$")

# Strings within an expression.
_LEAVES_VALUE = lazy(r"[,;] ?\w+ ?[=:]|#|//|\[\Z")
_UNSPACED = lazy(r"[\w+/=.!@#$-]+")


class Statement(NamingLine):
    """A line that gives a value to a secret's name, whose secrecy is `level`."""

    def __init__(self, text: str, first: int, last: int, start: int, level: Secrecy) -> None:
        super().__init__(text, first, last, start)
        self._start, self.level = start, level

    def is_code(self, value: str) -> bool:
        """Whether the unquoted `value` is code. It is the first word of the rest of the line."""
        spend(len(self.lead) / 16 + len(self.rest) / 8)
        value, rest = value[:WIDTH], self.rest
        if _PLAIN_PASSWORD.fullmatch(value) and not is_identifier(value):
            return _NUMBERED.fullmatch(value) is not None and self.is_evident("")
        alone = value.isidentifier() and not rest.startswith((" (", " | "), len(value))
        if not alone and (_NOTHING.fullmatch(value) or _CALL.match(value) or _IDIOM.match(rest)):
            return True
        operates = value in _OPERATORS and " " in self.sign and _OPERAND.match(rest, len(value))
        if operates or is_template(value):
            return True
        if (constant := is_constant(self)) is not None:
            return constant
        if rest.startswith("{") and self.is_formatted():
            return True
        computes = self.indented and ("=" in self.sign or rest.endswith("),"))
        if computes and _COMPUTED.match(rest) and not _is_generated(value, self.name):
            return True
        found = _CHAIN.match(rest)
        if found is None:
            return self.assigns and rest.startswith(("(", "[", "/")) and self.is_evident("")
        after = rest[found.end() :]
        opens = after.startswith(("(", "[", "{", "<")) and not after.startswith(
            ("</", "<br>", "<br/", "<br ")
        )
        if opens or found["opening"] not in ("", "*", "&"):
            return self._is_expression(value, after)
        chain = found[0].lstrip("*&")
        return _NAME_ENDS.match(after) is not None and self._is_variable(chain, after)

    def _is_expression(self, value: str, after: str) -> bool:
        """A call, a lookup, a generic type, a cast or a collection."""
        spend(15)
        syntax = _VERSION.sub("", STRING.sub("", value))
        if _NO_SYNTAX.search(syntax):
            return False
        parts = re.findall(r"\w+", syntax)
        odd = [part for part in parts if not (_NUMBER.fullmatch(part) or _is_name(part))]
        if self.is_evident(after):  # Among long names, one such as `sg2d` is a name too.
            return 2 * sum(map(len, odd)) < sum(map(len, parts)) - 4 or not odd
        if odd or _UNUSUAL_SYNTAX.search(syntax):
            return False
        bracketed = _BRACKETED.fullmatch(value)  # Logs put values in brackets too.
        if bracketed and not (self.sign.endswith(": ") and _ASIDE.match(self.rest)):
            return self._is_variable(bracketed[1], self.rest[len(value) :])
        return any(len(part) > 2 and re.search("[aeiouyAEIOUY]", part) for part in parts)

    def _is_variable(self, chain: str, after: str) -> bool:
        """Whether a bare name is a variable's or a type's, and no password made of words."""
        if chain in _CONSTANTS or (chain in _TYPES and self.sign == ": "):
            return True
        names = re.findall(r"\w+", _VERSION.sub("", chain))
        odd = [name for name in names if not _is_name(name)]
        if is_random_letters(chain):
            return False
        usual = _VERSIONED if names[1:] or self.name.endswith(f".{chain}") else _NUMBERED
        chosen = is_chosen(self.name)
        evident = self.is_evident(after) or (not chosen and self.is_field(after))
        if evident and all(map(usual.fullmatch, odd)):
            return True
        owned = names[1:] and names[-1] not in odd and secrecy(names[-1])  # As `v3.Password` is.
        if (odd and not owned) or self.is_message():
            return False
        if self._is_passed_on(names, after):
            return True
        spend(3)
        key = words_of(self.name.rpartition(".")[2])
        fits, room = reads_as_variable(chain, key, chosen), self.has_room(after)
        if is_reference(chain, chosen) or (fits and self._is_written_as_code(chain, after)):
            return True
        repeats = fits and words_of(names[-1]) == key
        if not chosen:  # A key or a token is seldom made of words, so its variable needs less.
            is_type = self.indented and self.sign == ": " and _TYPE_NAME.search(chain)
            if (fits and (room or is_type) and not self.is_quoted()) or (
                repeats and self.sign != "="
            ):
                return True
        elif repeats and len(words_of(chain)) > 1 and (room or (names[1:] and self.assigns)):
            return True  # As in `password: login.password,`.
        if not (room or self.assigns or self.indented):
            return False
        is_item = self.indented and after[:1] == "," and _ITEM.fullmatch(self.lead + self.sign)
        is_path = names[1:] and self.indented and self.assigns
        if not chosen and (is_item or is_path) and is_speakable(chain) and not self.is_quoted():
            return True
        is_likely = fits or ((is_item or not chosen) and is_speakable(chain))
        return self.is_among_code(using="" if is_likely else names[0])

    def _is_passed_on(self, names: list[str], after: str) -> bool:
        """The value is the very name that it is given to: an argument, a field or an alias."""
        owner, _, own = self.name.rpartition(".")
        if names[1:]:
            is_class = names[-1][0].isupper() and not names[-1].isupper()
            is_alias = is_class and own[0].isupper() and own.endswith(names[-1])
            is_field = self.indented and owner and own.lower() == names[-1].lower()
            return self.assigns and bool(is_alias or is_field)
        if not self.indented or names[0] != own:
            return False
        if owner:
            return self.assigns and owner.isidentifier()
        return after.startswith(",") and any(map(_NAMES_ITEM.search, self.above()))

    def _is_written_as_code(self, chain: str, after: str) -> bool:
        """Forms in which a file of settings would put a string in quotes."""
        if not self.indented:
            return False
        if self.sign.lstrip("\\")[:1] in ("'", '"'):
            return after.startswith(",") or self.sign[0] == "'"
        if self.is_field(after):
            return self.name[0].isupper() or not chain.islower()
        is_field = "." in self.name and self.lead[0] == "\t" and not (self.name + chain).islower()
        return self.assigns and (is_field or (after == ";" and len(words_of(chain)) > 1))

    def literals(self) -> Iterator[Span]:
        """The strings in an expression that could be the secret: a default, or a wrapped value."""
        done = 0
        for string in STRING.finditer(self.rest):
            lead, value, done = self.rest[done : string.start()], string[2], string.end()
            if _LEAVES_VALUE.search(lead):
                return
            chosen = self.level is Secrecy.PASSWORD and looks_chosen(value)
            drawn = _UNSPACED.fullmatch(value) and looks_random(value, 12)
            if (chosen or drawn) and not is_identifier(value):
                yield self._start + string.start(2), self._start + string.end(2)


def _is_generated(value: str, name: str) -> bool:
    """Whether a bracket in `value` is there by chance, since what stands around it is no code."""
    if name.lower() in value.lower():  # As in `token = getNextToken(++offset)`.
        return False
    first = re.split(r"[.(\[]", value, maxsplit=1)[0]
    is_random = looks_random(first, 7) and not (_is_name(first) or is_speakable(first))
    return is_random or _NO_SYNTAX.search(STRING.sub("", value)) is not None


def _is_name(name: str) -> bool:
    """Digits within it may be a version or a size. After a word, they make it a password."""
    if is_identifier(name) or _ABBREVIATED.fullmatch(name):
        return True
    inner_digits = re.fullmatch(r"[A-Za-z_]+[0-9]+[A-Z_]\w*[A-Za-z]{2}", name)
    if not inner_digits or not is_identifier(re.sub("[0-9]+", "_", name)):
        return False
    return name[0] == "_" or any(map(secrecy, ("_".join(words_of(name)[:n]) for n in range(2, 9))))
