"""A number after a secret's name in source code: a flag, a count or a code, and not a PIN."""

from redaction.identifiers import words_of
from redaction.lazy_patterns import lazy
from redaction.rules.credentials.syntax import OPERAND_ENDS, NamingLine
from redaction.words import word_set

_SMALL = lazy(
    rf"-?(?:0x[0-9A-Fa-f]{{1,8}}L?|[0-9]{{1,4}}|[0-9]\.[0-9][fF])(?={OPERAND_ENDS})|\(-?[0-9]+, "
)
_LISTED = lazy(r"\w+[,;](?: *(?://|#)|$)")
_FLAG = lazy(r"0x[0-9]{1,2}\b|[0-9]\b")
_PINS = word_set("pin pincode cvv cvc otp totp code passcode")
_IS_DIGITS = lazy(r"(?i)pin|cv[vc]|otp|code|passw|pwd|^secret")
_LAST = r"(0x[0-9A-Fa-f]{1,8}|0|[1-9][0-9]{0,4})(?: << [0-9]+)?[,;]?(?: *(?://|#)|$)"
_ENTRY, _ENTRY_ABOVE = lazy(_LAST), lazy(rf"\w *= +{_LAST}")
_NEAR = 16
# These make a name that of a state or a limit, as in `WRONG_PASSWORD` and `TRIES_PER_PASS`.
_STATES = word_set("bad empty expired illegal invalid long missing must not per required wrong")


def is_constant(line: NamingLine) -> bool | None:
    """Whether the line's value is a number that is no secret. `None` if it is no such number."""
    if _is_enumerated(line):
        return True
    if not _SMALL.match(line.rest):
        return None
    if _IS_DIGITS.search(line.name) and not _FLAG.match(line.rest):
        return False
    in_table = line.assigns and (line.name.isupper() or line.lead[:1] == "\t")
    if line.rest[0] == "(" or (line.indented and (in_table or _LISTED.match(line.rest))):
        return True
    is_statement = (line.assigns or line.indented) and not line.is_message()
    return line.is_evident("") or (is_statement and line.is_among_code())


def _is_enumerated(line: NamingLine) -> bool:
    """An entry in a table of codes: it names a state, or carries on from the number above."""
    number = line.assigns and not line.name.islower() and _ENTRY.match(line.rest)
    if not number or line.is_message() or len(words := words_of(line.name)) < 2:
        return False
    if not _STATES.isdisjoint(words[-3:]):
        return True
    above = _ENTRY_ABOVE.search("".join(line.above()[-1:])) if _PINS.isdisjoint(words) else None
    return above is not None and 0 < int(number[1], 0) - int(above[1], 0) <= _NEAR
