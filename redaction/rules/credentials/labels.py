"""A string after a secret's name in source code that is only a label, and no literal secret."""

import re

from redaction.field_names import Secrecy, secrecy
from redaction.identifiers import is_identifier, is_qualified_name, is_template, words_of
from redaction.lazy_patterns import lazy
from redaction.rules.credentials.code import Statement
from redaction.rules.credentials.variables import BOASTS

_ANNOTATION = lazy(r"[\w.]+(?:\[[A-Za-z].*| \| .*)|(?:[A-Z][a-z]+)*Token")
_PATTERN = lazy(r"\\[wdsW]|\[\^|\(\?|\]\+")
_SEVERAL_WORDS = lazy(r"[^\W\d]+(?: [^\W\d]+)+")
_GENERIC = lazy(r"(?:Optional|Union|[Dd]ict|[Ll]ist)\[[\w\[\], |.]+\]")
_AFFIXES = lazy(r"(?:^|(?<=\}))[a-z_.:/-]{1,16}(?=\$?\{|$)")
_COLOUR = lazy(r"#[0-9a-fA-F]{6}")


def is_label(line: Statement, value: str) -> bool:
    """Whether the quoted `value` names something: a header, a variable, a type, a keyword."""
    name = words_of(line.name)
    if is_template(value) or (_COLOUR.fullmatch(value) and "Token" in line.name):
        return True
    if "mnemonic" in name:  # Also the letter that opens a menu.
        return len(value) < 20 or name[-2:-1] == ["and"]
    if line.sign == ": " and line.indented and _GENERIC.fullmatch(value):
        return True
    if line.lead.endswith(("typeof ", ":type ")) and value.isalpha():
        return True
    chosen = line.level is Secrecy.PASSWORD or "secret" in name
    if not chosen and line.rest.startswith("r") and _PATTERN.search(value):
        return True
    if not chosen and line.rest.startswith(("f", "`")) and is_template(_AFFIXES.sub("", value)):
        return True
    if name[-1:] in (["jwt"], ["token"]) and _SEVERAL_WORDS.fullmatch(value):
        return line.assigns or line.indented
    if not words_of(value) or not all(map(is_identifier, re.findall(r"\w+", value))):
        return False
    return _names_a_secret(line, value, chosen) or (not chosen and _is_keyword(line, value))


def _names_a_secret(line: Statement, value: str, chosen: bool) -> bool:
    """The name of a variable, a property or a header, as `PASSWORD_VARIABLE = "DB_PASSWORD"`."""
    words = words_of(value)
    if words[0] in BOASTS or not secrecy(value.rstrip(":")):
        return False
    if re.fullmatch(r"[A-Z]+(?:_[A-Z]+)+", value):
        in_code = line.assigns or (line.indented and (not chosen or line.rest.endswith(",")))
        return in_code or words[-2:] == words_of(line.name)[-2:]
    if line.name.isupper() and line.assigns and line.rest.endswith(";"):
        return "." in value or (not chosen and len(words) < 3) or not value.islower()
    a_class = line.name[0].isupper() and not line.name.isupper() and line.sign[0] in "'\""
    return a_class and re.fullmatch(r"[a-z]*(?:\.[a-z_]+)+", value) is not None


def _is_keyword(line: Statement, value: str) -> bool:
    """Under a name such as `token` or `cookie`, which code uses for much that is no secret."""
    name, words = words_of(line.name), words_of(value)
    in_code, after_key = line.assigns or line.indented, line.sign[0] in "\"'\\"
    if line.level < Secrecy.CERTAIN:
        return in_code and (is_qualified_name(value) or value.isupper() or "==" in line.sign)
    if not name:
        return False
    if line.sign.strip() in ("==", "==="):
        return name[-1] in ("token", "pin", "value", "cookie", "keys") and len(value) < 12
    if line.assigns and (value[0] == "_" or (value.isupper() and name[-1] == "token")):
        return len(name) > 1 and name[-2] not in ("access", "api", "auth")
    if line.sign == ": " and line.name.islower() and _ANNOTATION.fullmatch(value):
        return line.indented or "(" in line.lead
    if words == name[-len(words) :] or (words[-len(name) :] == name and "." in value):
        return in_code or after_key
    a_cookie = "cookie" in name or "cookies" in name
    return a_cookie and in_code and not after_key and "=" not in value
