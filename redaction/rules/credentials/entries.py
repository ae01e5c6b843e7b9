"""A secret's name in one field of an entry, and its value in another, perhaps some lines below."""

from collections.abc import Iterator

from redaction.field_names import Secrecy, is_secret, secrecy
from redaction.identifiers import is_template
from redaction.lazy_patterns import lazy
from redaction.rule import LINES_AHEAD, LONGEST_AHEAD, REACH, Name, Rule, Span, named
from redaction.rules.context import before
from redaction.rules.credentials import extents
from redaction.rules.credentials.changes import new_value
from redaction.rules.credentials.nested_yaml import values_below
from redaction.rules.credentials.variables import is_reference
from redaction.work import spend

_DEEPEST = 6
_NAMING = r"(?i:name|key|field|header|variable)"
# An audit record names what changed by one of these, and has shorter words for its two sides.
_CHANGING = r"(?i:field|attribute|property|column|setting)"
_CHANGED = lazy(rf"""(?:{_CHANGING})["']?[ \t]*[:=][ \t]*["']?[\w./:-]*\Z""")
_IS_SIDE = lazy(r"(?i)old|new|before|after|previous|from|to")
_HOLDING = r"(?i:(?:parameter|string|secret|secure|default|rejected|old|new)?_?value|default|input)"
_NAMED_BY = lazy(
    rf"""(?:{_NAMING}|{_CHANGING})["']?[ \t]*[:=>][ \t]*["']?[\w./:-]*\Z"""
    r"""|\b(?:variable|output) "\Z"""
    r"""|\bloc["']: ?[\[(][^\])]*["']\Z"""
)
_PATH_ENDS = r"""["'](?:\r?\n *)?[\])],\r?\n *["'](?:msg|input)["']"""
_AFTER_PATH = lazy(_PATH_ENDS)  # The start of Pydantic's `loc` may be out of sight.
_AFTER_NAME = lazy(r"""(?:["'][\])]?|</\w+>)?,?(?: \{|:(?=\r?\n))?""")
# A field's name with its sign, or else a part of some other field's value.
_PART = lazy(
    r"""(?P<line>\r?\n[ \t]*+(?:[~+] |- (?=\w+ += ))?)|<(?P<tag>\w+)>"""
    r"""|(?P<quote>["']?)(?P<field>\w++)(?P=quote)[ \t]*+[:=][ \t]*+"""
    r"""|"(?>[^"\\\n]|\\.)*+"|'[^'\n]*+'"""
    r"""|(?P<opens>[{(\[])|(?P<closes>[})\]]|/>)|\w++|[^\n]"""
)
_IS_NAMING = lazy(rf"(?i:parameter)?{_NAMING}")
_IS_HOLDING = lazy(_HOLDING)
_IN_TAG = lazy(r"[^<\n]+(?=</)")
_SCALAR = lazy(r"(?m)[^\s\"'{\[(|>&*][^\s(\[]*(?<![,;])(?= +#| *\r?$| +-> |(?<![\"\']) \w+=)")
_BLOCK = lazy(r"[|>][+-]? *\r?(?=\n( +))")
_BLOCK_LINE = lazy(r"(?:\r?\n){1,4}( +)(\S[^\r\n]*)")
_NAME_AFTER = lazy(
    r"""["'], ?(?:"(?:msg|message)": ?"[^"\n]*", ?)?["']\w+["']: ?["']([^"'\n]{1,200})"""
)
_INDENT = lazy(r"[ \t]*(?:[-~+] +)?")


def is_named_by(lead: str) -> bool:
    """Whether the name after `lead` is the value of a field such as `name` or `key`."""
    return _NAMED_BY.search(lead) is not None


def _in_entry(text: str, name: Name, _: int) -> Iterator[Span]:
    first, last, level = name.start, name.end, name.level
    lead, after = before(text, first, 200), _AFTER_NAME.match(text, last)
    indent = _INDENT.match(lead)
    assert after and indent
    heads_block = after[0] == ":" and indent.end() == len(lead)
    if heads_block and level >= Secrecy.CERTAIN:
        yield from values_below(text, after.end(), indent.end())
    if path := _AFTER_PATH.match(text, last):
        fields = _value_fields(text, text.rindex("\n", last, path.end()), 0, False)
    elif heads_block or is_named_by(lead):
        changed = not heads_block and _CHANGED.search(lead) is not None
        fields = _value_fields(text, after.end(), indent.end() + heads_block, changed)
    else:
        return
    for start, in_tag in fields:
        yield from _value(text, start, in_tag, level)


def _value_fields(
    text: str, position: int, indent: int, changed: bool
) -> Iterator[tuple[int, bool]]:
    """Where the entry's values start, and whether each is an XML element's content."""
    lines = depth = 0
    end = min(position + REACH // 4, len(text))
    while position < end and (part := _PART.match(text, position, position + REACH)):
        position = part.end()
        spend(1 + len(part[0]) / 32)
        if part["line"]:
            lines += 1
            if lines > LINES_AHEAD or len(part["line"].lstrip("\r\n")) < indent:
                return
            if not indent and text[position : position + 1] in "-\r\n":
                return
        elif part["opens"] or part["closes"]:
            depth += 1 if part["opens"] else -1
            if not 0 <= depth <= _DEEPEST:
                return
        elif not depth and (field := part["field"] or part["tag"]):
            if _IS_NAMING.fullmatch(field):
                return
            if _IS_HOLDING.fullmatch(field) or (changed and _IS_SIDE.fullmatch(field)):
                yield position, bool(part["tag"])


def _value(text: str, start: int, in_tag: bool, level: Secrecy) -> Iterator[Span]:
    if level >= Secrecy.CERTAIN and (block := _BLOCK.match(text, start)):
        yield from _block_lines(text, block.end(), len(block[1]))
        return
    span = None if in_tag else extents.quoted(text, start)
    if span is None and (found := (_IN_TAG if in_tag else _SCALAR).match(text, start)):
        assigned = not in_tag and "=" in text[start - 2 : start]
        end = found.end() if in_tag else start + len(extents.trimmed(found[0]))
        span = None if assigned and is_reference(found[0], chosen=True) else (start, end)
    if span and is_secret(level, value := text[slice(*span)]) and not is_template(value):
        yield span
    yield from new_value(text, start, level)


def _block_lines(text: str, position: int, indent: int) -> Iterator[Span]:
    """The lines of a YAML block, each alone, since a stream gives them out one by one."""
    limit = position + LONGEST_AHEAD // 2
    while (line := _BLOCK_LINE.match(text, position)) and len(line[1]) >= indent:
        spend(1)
        yield line.span(2)
        if (position := line.end()) > limit:
            return


def _named_after(text: str, start: int, end: int) -> Iterator[Span]:
    """On one line, the value may also come first."""
    name = _NAME_AFTER.match(text, end)
    if name and is_secret(secrecy(name[1]), text[start:end]):
        yield start, end


def _in_store(text: str, _: int, position: int) -> Iterator[Span]:
    """AWS's Parameter Store says by a value's type that it is a secret."""
    return _value(text, position, False, Secrecy.CERTAIN)


def _in_conflict(text: str, start: int, end: int) -> Iterator[Span]:
    """PostgreSQL names the columns of a violated constraint, and then their values."""
    columns = before(text, start - 3, 200).rpartition("Key (")[2].split(", ")
    if is_secret(max(map(secrecy, columns)), text[start:end]):
        yield start, end


def _rejected(text: str, start: int, end: int) -> Iterator[Span]:
    """Pydantic prints a field's path on one line, and what it was given on the next."""
    line = text.rfind("\n", max(start - REACH, 0), start)
    if line < 0 or "[type=missing," in text[line:start]:  # The input is then the whole object.
        return
    path = before(text, line, 200).rstrip().rpartition(" ")[2]
    level = max(map(secrecy, path.split(".")))
    inside = extents.quoted(text, start)
    if inside and inside[1] == end - 1:
        start, end = inside
    if is_secret(level, text[start:end].strip("[]'")):
        yield start, end


def _rejected_by_spring(text: str, start: int, end: int) -> Iterator[Span]:
    name = before(text, start, 200).rpartition("on field '")[2].partition("'")[0]
    if is_secret(secrecy(name), text[start:end]):
        yield start, end


_FIELD = r"""["']?[\w.-]+["']? *[:=]"""
_ENTRY = (
    rf"""(?:["']?,?|:|" -> null)\r?\n[ \t]*(?:[~+-] )?{_FIELD}"""
    rf"""|:?\r?\n +#[^\n]*\n +{_FIELD}|["'][\])]?, ?{_FIELD}"""
    rf"""|"? (?:old|new|value)\w*=|{_PATH_ENDS}"""
    r'''|["'][\])],\r?\n|</|" \{|" \w+="'''
)
RULES = (
    named(_ENTRY, _in_entry, reads_ahead=True),
    Rule(
        "named-secret",
        "secret",
        "high",
        r"""SecureString["'],(?: ?|\r?\n +)["']Value["']: ?""",
        _in_store,
    ),
    Rule(
        "named-secret",
        "secret",
        "high",
        r"""["'][vV]alue["']: ?["'](?P<value>(?:[^"'\\\n]|\\.)+)["'], ?"""
        r"""(?:"(?:msg|message)": ?"[^"\n]*", ?)?"""
        r"""["'](?i:name|key|path|param|field)["']: ?["']""",
        _named_after,
    ),
    Rule(
        "rejected-secret",
        "secret",
        "high",
        r"\)=\((?P<value>[^\n]+?)\) (?:already exists|is not present)",
        _in_conflict,
        trigger=r"\) (?:already exists|is not present)",
    ),
    Rule(
        "rejected-secret",
        "secret",
        "high",
        r"input_value=(?P<value>[^\n]+?), input_type=",
        _rejected,
    ),
    Rule(
        "rejected-secret",
        "secret",
        "high",
        r"': rejected value \[(?P<value>[^\n]+?)\](?:;|(?m:\r?$))",
        _rejected_by_spring,
    ),
)
