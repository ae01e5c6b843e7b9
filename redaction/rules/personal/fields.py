"""Names, dates of birth, addresses and account numbers that their label gives away in text."""

import functools
from collections.abc import Iterator

from redaction.field_names import NAME_PARTS, PARTICLES, WRAPPERS, kind_under
from redaction.lazy_patterns import lazy
from redaction.rule import LINES_BACK, Confirm, Rule, Span
from redaction.rules.context import backwards, before

LABELS = {
    "person": r"(?:first|last|middle|given|family|maiden|full|holder|customer|patient|employee"
    r"|legal|contact|billing|recipient)[ _-]?name|surname|forename|\b[fl]name|card[ _-]?holder"
    r"|name[ _-]?on[ _-]?card|vorname|nachname|pr[eé]nom|nom[ _]de[ _]famille|apellidos?",
    "birth_date": r"\bdob|_dob|birth[ _-]?(?:date|day)|date[ _-]?of[ _-]?birth|geburtsdatum"
    r"|date[ _]de[ _]naissance|fecha[ _](?:de[ _])?nacimiento|\bd\.o\.b",
    "address": r"(?:street|home|billing|shipping|mailing|postal|delivery)[ _-]?address"
    r"|address[ _-]?(?:line[ _-]?)?\d|(?:\b|_)street|\bline_?[12]\b"
    r"|(?:post|postal|zip)[ _-]?code",
    "bank_account": r"(?:account|acct|routing)[ _-]?(?:number|num|no|#)|bank[ _-]?account"
    r"|sort[ _-]?code|kontonummer",
    "national_id": r"(?:tax|national)[ _-]?id",
}
COLUMNS = LABELS | {"national_id": f"{LABELS['national_id']}|ssn|passport", "phone": "phone"}
"""For each kind, an expression for the names of the columns that hold it."""
_SIGN = (
    r"""(?:\\*["'](?:, ?\\*["'][vV]alue\\*["'])?\]?|[\].]|\*\*|\\*" value|</t[dh]><td)?"""
    r"(?: ?(?:=>|:\*\*|[=>])| *:)[ \t]*"
)
_WRAPPED = lazy(rf"""[\[{{,]\s{{0,64}}(?:(\\*["'])(?:{WRAPPERS})\1: ?)?(?=\\*["']|[0-9])""")
_PART = lazy(r"""[0-9]{1,4}\b|(\\*["'])([^"\\\n]{1,200}?)\1(?! ?:)""")
_TAG = lazy(r"<(?:\w+:)?\Z")
_ARROW = lazy(r" (?:--?>|=>|→) ")
_IN_SQL = lazy(r"\b(?:WHERE|SET) ")
_NAME_START = lazy(r"[\w-]{0,40}")
_LABEL = lazy(r"(?i:d\.o\.b)|[\w -]*[\w#]")
_QUOTED = lazy(r"""[bu]?(\\*["'])((?:(?!\1)[^\n]){1,200})\1""")
_DATE = (
    r"\d{1,4}[-/.](?:\d{1,2}|[A-Za-z]{3})[-/.]\d{1,4}(?:T\d[\d:.+]*\dZ?)?|\d{8}\b"
    r"|\d{1,2}(?:st|nd|rd|th|\.)? [A-Za-zéûä]{3,9}\.?,? \d{4}"
    r"|[A-Z][a-z]{2,8}\.? \d{1,2}(?:st|nd|rd|th)?,? \d{4}"
)
_WORD = r"(?![a-z])[^\W\d_](?>[^\W\d_]|['’-](?=\w))*+"
_SURNAME = rf"(?:(?:{PARTICLES}) ){{0,2}}{_WORD}"
_ENDS = r"""(?=[ \t]*(?:[\r\n,;&|<"\\]|\.(?!\w)|$)| \w+[=:])"""
# Without quotes, a value must have the look of its kind. In code it is a variable or a type.
_BARE = {
    "person": lazy(
        rf"{_SURNAME}(?:[ +]{_SURNAME}){{0,3}}?{_ENDS}"
        rf"|(?<==){_SURNAME}(?: {_SURNAME}){{0,3}}(?=[)}}\]])"
        r"|(?<==)[a-z]++(?= \w+=)"
    ),
    "birth_date": lazy(rf"{_DATE}|-?\d{{9,13}}\b|datetime\.date\(\d{{4}}, \d\d?, \d\d?\)"),
    "address": lazy(
        r"""(?=[^\n=(]{0,60}\d)(?![a-z])\w[\w.'/#+-]*+"""
        r"""(?>,? (?!\w+[=:])[\w.'/#-]++){0,12}+(?![(\[])"""
    ),
    "national_id": lazy(r"\d+(?:-\d+)*\b"),
    "bank_account": lazy(r"[A-Z]{0,4}\d+(?:[ -]\d+)*\b"),
}
_POSTCODE = lazy(r"[A-Z0-9]{2,7}(?:[ -][A-Z0-9]{2,4})?\b")
# A name in a program is an example or a caption.
_IN_CODE = lazy(r"^[\s\d+→-]*(?:(?:const|let|var|assert|return|expect)\b|>>>|[\w.]+ :?= )")
_IN_QUERY = lazy(r"""[\w%+.'-]+(?=&|\s|"|$)""")
_TYPE = lazy(
    r"String|Text|Any|None|Optional|Required|Unknown|(?!Mac)[A-Z][a-z]*[a-z]{2}[A-Z]\w*|[A-Z]"
)
_FLAG = lazy(r"[\w-]+")
_ARGUMENT = lazy(r"""(\\*["'])([^"'\\\n]{1,200})\1|\w[\w'./-]*+(?<!['.])(?! name\b)""")
_PARTS = "|".join(NAME_PARTS)
_NAME_OPENS = lazy(
    r"""\bname\\*["']?(?:(?:: ?|=)\{\s*|:\r?\n +)"""
    r"""(?:\\*["']?title\\*["']?: ?[\w.\\"']+,?\s*)?\\*["']?\Z"""
)
_NAME_PART = lazy(
    rf"""(?:,? ?(?:\r?\n +)?\\*["']?)?(?:{_PARTS})\\*["']?: ?"""
    rf"""(?:(\\*["'])([^"\\\n]{{0,80}}?)\1(?![^\W\d])|({_SURNAME}(?: {_SURNAME}){{0,2}}))"""
)


def _labelled(kind: str) -> Confirm:
    def confirm(text: str, start: int, position: int) -> Iterator[Span]:
        lead, label = _NAME_START.match(backwards(text, start, 40)), _LABEL.match(text, start)
        assert lead
        first = start - lead.end()
        name = text[first : label.end() if label else start]
        in_markup = text.endswith("<td>", 0, position) or _TAG.search(before(text, first, 16))
        if text[position - 1] == ">" and text[position - 2] != "=" and not in_markup:
            return
        bare = _POSTCODE if kind == "address" and name.lower().endswith("code") else _BARE[kind]
        quoted, wrapped = _QUOTED.match(text, position), text.startswith(("[", "{"), position)
        if (quoted or wrapped) and _is_in_code(text, first, position):
            return
        if wrapped:
            yield from _within(kind, text, name, position)
            return
        if quoted:
            span = quoted.span(2)
        elif text[first - 1 : first] in ("?", "&", "[") and (
            value := _IN_QUERY.match(text, position)
        ):
            span = value.span()
        elif (value := bare.match(text, position)) and not _TYPE.fullmatch(value[0]):
            if kind == "person" and text[position - 2 : position] == "= ":
                return
            span = position, position + len(value[0].rstrip("."))
        else:
            return
        plain = text[slice(*span)].replace("+", " ")
        if plain.startswith("datetime.date("):
            plain = plain[len("datetime.date(") : -1]
        if kind_under(name, plain) == kind:
            yield span
            if arrow := _ARROW.match(text, quoted.end() if quoted else span[1]):
                new = _QUOTED.match(text, arrow.end()) or bare.match(text, arrow.end())
                if new and kind_under(name, new[new.lastindex or 0]) == kind:
                    yield new.span(new.lastindex or 0)

    return confirm


def _is_in_code(text: str, first: int, position: int) -> bool:
    lead = before(text, first, 200)
    if _IN_CODE.search(lead):
        return True
    return text[position - 2 : position] == "= " and not _IN_SQL.search(lead)


def _within(kind: str, text: str, name: str, position: int) -> Iterator[Span]:
    """The values in a list or a wrapper, such as `["Roe"]` or a date in its parts."""
    for _ in range(4):
        opening = _WRAPPED.match(text, position)
        if not (part := opening and _PART.match(text, opening.end())):
            return
        position, value = part.end(), part[part.lastindex or 0]
        if (kind == "birth_date" and value.isdigit()) or kind_under(name, [value]) == kind:
            yield part.span(part.lastindex or 0)


def _after_flag(kind: str, text: str, start: int, position: int) -> Iterator[Span]:
    """A usage line has a word in capitals there, or a description."""
    name, value = _FLAG.match(text, start), _ARGUMENT.match(text, position)
    if name and value:
        span = value.span(value.lastindex or 0)
        word = text[slice(*span)]
        is_name = word[0].isupper() and not word.isupper() and not _TYPE.fullmatch(word)
        if (is_name or kind != "person") and kind_under(name[0], word) == kind:
            yield span


def _name_in_parts(text: str, start: int, _: int) -> Iterator[Span]:
    """`first` and `last` could be anything's, except in an object that is itself a name."""
    above = text[max(start - 200, 0) : start].split("\n")[-LINES_BACK - 1 :]
    if not _NAME_OPENS.search("\n".join(above)):
        return
    for _part in NAME_PARTS:
        if not (part := _NAME_PART.match(text, start)):
            return
        if kind_under("first_name", part[part.lastindex or 0]):
            yield part.span(part.lastindex or 0)
        start = part.end()


RULES = (
    *(
        Rule(
            f"labelled-{kind.replace('_', '-')}",
            kind,
            "medium",
            rf"""--(?i:{labels})(?:[ =]|\\*["'], ?)""",
            functools.partial(_after_flag, kind),
            trigger=rf"""(?i:{labels})\\*(?:[ =]|["'],)""",  # Its anchors are those of a label.
        )
        for kind, labels in LABELS.items()
    ),
    Rule(
        "labelled-person",
        "person",
        "medium",
        rf"""(?P<value>{_PARTS})(?::|["']:|\\+["']:) ?(?:\\*["']|[^\s\x21-\x40\x5b-\x7e])""",
        _name_in_parts,
        reads_ahead=True,
    ),
    *(
        Rule(
            f"labelled-{kind.replace('_', '-')}",
            kind,
            "medium",
            rf"(?i:{labels}){_SIGN}",
            _labelled(kind),
        )
        for kind, labels in LABELS.items()
    ),
    *(
        Rule(
            f"labelled-{kind.replace('_', '-')}",
            kind,
            "medium",
            rf"""(?P<value>(?i:{LABELS[kind]})": )[\[{{]\r?\n""",
            _labelled(kind),
            reads_ahead=True,
        )
        for kind in ("person", "birth_date")
    ),
    Rule(
        "labelled-address",
        "address",
        "medium",
        rf"""(?P<value>(?i:\baddress){_SIGN})\\*["']?\d+[A-Za-z]?,? [A-Za-z]""",
        _labelled("address"),
    ),
    Rule(
        "labelled-birth-date",
        "birth_date",
        "medium",
        rf"(?:\bDOB|\bD\.O\.B\.?|(?i:date of birth(?: is)?|\bborn on|geboren am))"
        rf" (?P<value>{_DATE})",
    ),
    Rule(
        "labelled-bank-account",
        "bank_account",
        "medium",
        r"(?i:(?:account|acct|routing) (?:number|no\.?|#)|sort code)(?: is)?"
        r" (?P<value>\d{2}(?:[ -]?\d){4,20})\b",
    ),
)
