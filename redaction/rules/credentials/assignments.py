"""A value that its name gives away: in JSON, YAML, env files, reprs, queries and headers."""

import re
from collections.abc import Iterable, Iterator

from redaction.field_names import Secrecy, is_secret, secrecy
from redaction.identifiers import is_qualified_name, words_of
from redaction.lazy_patterns import lazy
from redaction.rule import Name, Span, named
from redaction.rules.context import before, label
from redaction.rules.credentials import extents, headers, nested
from redaction.rules.credentials.code import Statement
from redaction.rules.credentials.extents import STRING_PREFIX
from redaction.rules.credentials.labels import is_label
from redaction.rules.credentials.prose import CONNECTIVES, is_cause, is_prose, is_sentence
from redaction.rules.credentials.variables import is_chosen
from redaction.values import is_complaint, is_placeholder, is_plain, looks_random
from redaction.work import spend

# A longer value is hidden unread. Were it left, each name inside it would read it all again.
_LONGEST_JUDGED = 1024
_LONGEST_LABEL = 200
# A value alone on the next line. One plain word needs an indent to tell it from a new message.
_NEXT_LINE = lazy(
    r"(?m)\r?\n(?![A-Za-z]+\r?$)[ \t]{0,64}(?=(?:[\"'][^\n\"']*[\"'],?|[^\s:\"'-][^\s:]*)\r?$)"
)
_BRACED = lazy(r"\{(?:[^}\n]|\}\}){1,256}\}(?=[;\"'\s]|$)")
_FIELD = lazy(r"[^;=\"\n]{0,256}[^;=\"\s](?= *;)")
_MORE_WORDS = lazy(r"(?m)(?: [\w!]{1,32}){1,24}(?= +#| *\r?$)")
_ITEM_OPENS = '["', ',"', ', "', '  "', "['", ", '"
_REST_OF_ITEM = lazy(r"""(?: [\w!]{1,32}){1,24}(?=["'](?:[],]|\r?\n))""")
_FOLDER = lazy(r"/[a-zA-Z]*(?:/|$)|[A-Z]:\\|\[")
_TEST_RESULT = lazy(r"PASS: \S*[tT]est\S*|(?i:pass)[:= ]+[0-9]{1,3}")
# As in `Unexpected token: '<'`, and the credential modes of `fetch`.
_NO_SECRET = lazy(r"\W{1,3}|include|omit|same-origin")
_SHELL_WORD = lazy(r"[&,|]\S+")
_PAM_TYPES = (":auth)", ":account)", ":session)", ":chauthtok)", ":setcred)")
_IN_ARN = lazy(r":\S")
_ROLE = lazy(r" :(?! )")  # As reStructuredText has them.
_YAML_MARK = lazy(r"(?:!!|&)\w{1,32} +(?=\S)")
_WORDING = lazy(
    r"[A-Za-z_.:/-]*[0-9]?|(?:PB|SHA|MD5|NONE)[\w/]*[wW]ith\w+"
    r"|.*(?: |\\[ux][0-9a-fA-F]{2}).*|[0-9.]{5,}\.[0-9]+"
)
_HIDDEN = lazy(r""" ?(?:\[SECRET\](?![\w.$%|\[=-])|"\[SECRET\]"(?!"))""")
_F_FIELD = lazy(r"\{[A-Za-z_][^{}]*\}")
_ONLY_WORDS = lazy(
    r"(?>(?>[A-Za-z][a-z]{0,11}+(?>Key)?+|[A-Z]{2,6}+[0-9]{0,3}+)?+[ _=:/.-])*+[a-z]{0,12}"
)
_JSON_SCALAR = lazy(r"""(?:-?[0-9]++|null|true|false)(?=[]}]++(?![^\s,"{\[])|,["{\[])""")
_WORD = lazy(r"[a-z]{1,12}(?![^\s.,\\])")
_CLAUSE = lazy(r"(?: [a-z]{1,16}){3}\b(?![=:])")  # As in `it is a secret: nobody may read it`.
_LEVEL = lazy(r"\b(?:DEBUG|INFO|WARN(?:ING)?|ERROR|CRITICAL)\]?[ :-]+\Z")
_MESSAGE = lazy(r"(?:[A-Za-z][a-z]{1,13}|[A-Z]{3,7}) \S|[a-z_]{2,20}=[^=\s]")
_FLAG = lazy(r"--[a-z][a-z-]*")
_PAIR = lazy(r"[\w.-]{1,40}=[^=\s]")

_BOLD_ENDS = r"</(?:b|strong)>"
_CLOSE = rf"""(?:\\*["'`]|\*\*|{_BOLD_ENDS})?\]?"""
_TYPE = r"(?:: ?&?(?:str|[sS]tring|bytes|SecretStr)|[ ]string)"
_MARKUP = rf"\*\* |{_BOLD_ENDS}(?: ?<(?:code|span|i|em|kbd|tt)>)?"
_SIGN = rf"{_CLOSE}[ \t]*(?:{_TYPE} ?=|===?|=>|[:?]=|\|\|=|->[ ]|[:=](?:{_MARKUP})?)"
_QUOTE = r"""\\*["']?"""
_VALUE_FIELD = (
    rf"{_QUOTE}[ \t]*(?:,|(?:: ?)?\{{)?(?:\r?\n)?[ \t]*{_QUOTE}"
    rf"(?:value|(?:Parameter)?Value|content|default){_QUOTE} *[:=]"
)
_SERIALIZED = r"""\\*";s:\d+:"""  # As PHP writes a string after its key.
_ARGUMENT = r"""\\*["'], ?|\("""


def _assigned(text: str, found: Name, position: int) -> Iterable[Span]:
    if _HIDDEN.match(text, position):  # Every result is read once more.
        return ()
    first, last, name, level = found
    below = _NEXT_LINE.match(text, position) if text[position - 1] == ":" else None
    start = below.end() if below else extents.after_spaces(text, position)
    too_plain = level < Secrecy.CERTAIN and is_plain(text, start)  # As most are in code.
    if too_plain and headers.secret_parts(text, name, start, None) is None:
        return ()
    if text.startswith("::", position - 1) or extents.ends_condition(text, first, last):
        return ()
    if text[first - 1 : first] == " " and name.lower() in ("key", "token"):
        level = _with_word_before(text, first, name, level)
    if _names_nothing(text, first, last, name):
        return ()
    if start > position and text[last:position] == "=" and _is_left_empty(text, first, start):
        return ()
    if (
        text[start : start + 1] in "{[(,\r\n"
        and (within := _within(text, found, level, position, start)) is not None
    ):
        return within
    if inside := extents.quoted(text, start):
        spans = list(_in_string(text, name, level, *inside))
        judged = spans == [inside] and inside[1] - inside[0] <= _LONGEST_LABEL
        if judged and is_label(Statement(text, first, last, start, level), text[slice(*inside)]):
            return ()
        return spans
    return _unquoted(text, found, level, start)


def _within(text: str, found: Name, level: Secrecy, position: int, start: int) -> list[Span] | None:
    """The secrets in an object or a list, or `None` if the value is neither."""
    name = found.word
    if level >= Secrecy.CERTAIN and (
        spans := nested.secrets(text, found.start, found.end, position)
    ):
        return spans
    if not (items := list(extents.listed(text, start))):
        return None
    items = [item for item in items if not is_complaint(text[slice(*item)])]
    if text[start] == "(" and words_of(text[slice(*items[-1])] if items else "") == words_of(name):
        return []  # A table of a package's names and their modules.
    return [span for item in items for span in _in_string(text, name, level, *item)]


def _with_word_before(text: str, first: int, name: str, level: Secrecy) -> Secrecy:
    """The word before may be a part of the name: `API key: ...`, `unexpected token: ...`."""
    as_one = secrecy(f"{label(text, first)}_{name}")
    return level if (as_one >= Secrecy.CERTAIN) == (level >= Secrecy.CERTAIN) else Secrecy.LIKELY


def _names_nothing(text: str, first: int, last: int, name: str) -> bool:
    """A URL's user, our own token, `/etc/passwd: no such file`, an ARN, a PAM service."""
    if text.startswith(_PAM_TYPES, last):
        return True
    if len(name) == 4 and name.lower() == "pass" and _ROLE.match(text, last):
        return True
    if text[first - 1] not in "/[:":
        return False
    lead = before(text, first, 3)
    if lead == "://" or (name == "SECRET" and lead.endswith("[")):
        return True
    if name == "secret":
        return (
            lead[-2:-1].isdigit() and lead.endswith(":") and _IN_ARN.match(text, last) is not None
        )
    return lead.endswith("/") and name in ("passwd", "credentials", "secrets", "token")


def _is_left_empty(text: str, first: int, start: int) -> bool:
    """As in `password= user=jo`, and in `?token= instead`, where the query ends at the space."""
    in_query = text[first - 1 : first] == "?" and _WORD.match(text, start)
    return bool(in_query or _PAIR.match(text, start))


def _is_folder(name: str, value: str) -> bool:
    return name in ("PWD", "pwd") and _FOLDER.match(value) is not None


def _in_string(text: str, name: str, level: Secrecy, start: int, end: int) -> Iterable[Span]:
    if (parts := headers.secret_parts(text, name, start, end)) is not None:
        return parts
    value = text[start:end]
    if level is not Secrecy.PASSWORD and _NO_SECRET.fullmatch(value):
        return ()
    if text[start - 2 : start - 1] == "f" and _is_filled_in(value, level):
        return ()
    return [(start, end)] if is_secret(level, value) and not _is_folder(name, value) else ()


def _is_filled_in(value: str, level: Secrecy) -> bool:
    """An f-string in which any secret comes from its fields. Words may be a password's own."""
    own, fields = _F_FIELD.subn(" ", value[:_LONGEST_JUDGED])
    if level is Secrecy.PASSWORD and own.strip(" :"):
        return False
    return fields > 0 and len(value) <= _LONGEST_JUDGED and _ONLY_WORDS.fullmatch(own) is not None


def _unquoted(text: str, found: Name, level: Secrecy, start: int) -> Iterable[Span]:
    first, last, name, _ = found
    sign = text[last:start]
    if (parts := headers.secret_parts(text, name, start, None)) is not None:
        return parts
    if sign == ": " and (mark := _YAML_MARK.match(text, start)):
        return [(start, (extents.quoted(text, mark.end()) or extents.bare(text, mark.end()))[1])]
    if "</" in sign and text.startswith("<", start):  # A form's label, and then its field.
        return ()
    lead = before(text, first, 80)
    scalar = _JSON_SCALAR.match(text, start) if sign.startswith('":') else None
    end = (scalar.span() if scalar else extents.bare(text, start, lead.endswith(("?", "&"))))[1]
    if end - start > _LONGEST_JUDGED:
        return [(start, end)]
    value = text[start:end]
    if not is_secret(level, value.rstrip(".")) or _is_folder(name, value):
        return ()
    statement = Statement(text, first, last, start, level)
    if statement.is_code(value):
        return statement.literals()
    if _is_wording(text, statement, lead, (start, end)) or _TEST_RESULT.fullmatch(text, first, end):
        return ()
    if level is Secrecy.PASSWORD:
        end = _passphrase_end(text, name, lead, (start, end))
    elif value.isdigit() and len(value) < (5 if name.lower() == "token" else 3):
        return ()  # It is a count.
    return [(start, end)]


def _is_wording(text: str, line: Statement, lead: str, span: Span) -> bool:
    """Whether the value is a word of a remark, of a chain of errors or of a sentence."""
    spend(0 if line.sign == "=" else 12 + (len(line.lead) + len(line.rest)) / 8)
    a_noun = line.name == "secret" and lead[-2:-1].isalpha() and _CLAUSE.match(text, span[1])
    level = Secrecy.PASSWORD if is_chosen(line.name) and not a_noun else line.level
    if line.sign != "=" and (is_prose(text, *span, level) or is_cause(text, lead, span[0])):
        return True
    is_logger = "." in line.name and level is not Secrecy.PASSWORD and _LEVEL.search(line.lead)
    if is_logger and line.sign.startswith(":") and _MESSAGE.match(text, span[0]):
        return not looks_random(text[slice(*span)], 12)
    if line.sign == "`: " and line.lead.endswith("_`"):  # A link in reStructuredText.
        return True
    is_heading = line.sign.rstrip().endswith((":", "*"))
    return is_heading and is_sentence(text, line.lead, line.name, span[0])


def _passphrase_end(text: str, name: str, lead: str, span: Span) -> int:
    """A password may hold spaces in a connection string, or on a line of its own."""
    start, end = span
    if braced := _BRACED.match(text, start):
        return braced.end()
    if "=" in lead and lead.endswith((";", "; ")) and (field := _FIELD.match(text, start)):
        return max(end, field.end())
    if name.isupper() and lead in ("", "export ") and (whole := _SHELL_WORD.match(text, end)):
        return whole.end()
    in_list = name.isupper() and lead.endswith(_ITEM_OPENS) and text[start:end].isalpha()
    if in_list and (words := _REST_OF_ITEM.match(text, end)):  # As Docker lists an environment.
        return words.end()
    # In `password=secret try again`, the rest is more likely a message.
    setting = name.isupper() or text[start - 1] == " "
    if setting and not lead.strip(" \t-") and text[start:end].isalpha():
        words = _MORE_WORDS.match(text, end)
        if words and words[0].split()[0] not in CONNECTIVES:
            return words.end()
    return end


def _as_argument(text: str, found: Name, position: int) -> Iterator[Span]:
    """`("Authorization", "...")` and `setPassword("...")`, but not a list of field names."""
    first, name, level = found.start, found.word, found.level
    inside = extents.quoted(text, position)
    if inside is None:
        return
    for start, end in _in_string(text, name, level, *inside):
        value = text[start:end]
        defined = name.isupper() and before(text, first - 1, 7) in ("define(", "putenv(")
        stated = start > inside[0] or defined or re.search(r"^--|\bset|\bwith", name)
        if _FLAG.fullmatch(value) or ("mnemonic" in name.lower() and value.count(" ") < 11):
            continue
        wording = _WORDING.fullmatch(value) or not value.isascii()
        a_name = (value.isalpha() and value.isupper()) or is_qualified_name(value)
        if not stated and (a_name or (re.search("[wW]ith[A-Z]", value) and wording)):
            continue
        chosen = level >= Secrecy.CERTAIN and not wording
        if (stated or chosen or looks_random(value, 12)) and not is_placeholder(value):
            yield start, end


RULES = (
    named(_SIGN, _assigned),
    named(rf"""(?P<value>\[\w*\] ?= ?| <- ){STRING_PREFIX}?\\*["']""", _assigned),
    named(f"{_VALUE_FIELD}|{_SERIALIZED}", _assigned),
    named(rf"""(?P<value>{_ARGUMENT}){STRING_PREFIX}?\\*["']""", _as_argument),
)
