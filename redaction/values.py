"""What a value looks like: a stand-in, some words, or something drawn at random."""

import re
from base64 import b64decode
from string import ascii_lowercase, ascii_uppercase

from redaction.identifiers import is_phrase
from redaction.lazy_patterns import lazy
from redaction.words import word_set
from redaction.work import spend

_PLACEHOLDER = lazy(
    r"""
      \[[A-Z][A-Z0-9_]{0,52}\] | \$\{[\w.]+(?::?[-?])?\} | \$\(.*\) | \$[A-Z][A-Z_]+[0-9]?
    | \$?\{\{.*\}\} | [#]?\{[A-Za-z_.]*\} | <%.*%> | <[A-Za-z][A-Za-z_ .-]*> | %[A-Z_]+%
    | %(?:\(\w+\)|[+\#])?[srvdg] | <\.\.\.> | \[%s\] | \{[0-9]{1,2}\} | <\w+>:<\w+>
    | [a-z]{2,4}[-_](?:\.\.\.|\*{3,}) | \$[0-9]{1,2} | [*•●#._?…-]+ | [xX]{3,}(?:[-_][xX]+)*=*
    | (?i: [\[<(*_]* (?:redacted|filtered|masked|hidden|removed|scrubbed|omitted) [\]>)*_]*
         | (?:your|insert|enter)[-_ ][a-z_ -]*(?:key|token|secret|password)
         | [a-z_ -]*(?:key|token|secret|password)[-_ ](?:goes[-_ ])?here
         | \$[a-z_]*(?:key|token|secret|pass|password) | placeholder | \(?not[ ]set\)?
         | null | none | nil | undefined | true | false | n/a )
    """,
    re.VERBOSE,
)
_COMPLAINT = lazy(r"(?:This|Ensure|The|Your) (?:field|[pP]assword|this|value)[\w ,']{4,120}\.")
# A message of these words alone tells nothing, even if someone chose it as a passphrase.
_FAULT = lazy(
    r"(?i)(?:(?:the |this )?(?:password|token|value|field|string) )?"
    r"(?:(?:is|are|was|has|must|should|can't|cannot|can|may|does|doesn't|needs|not|too) .+"
    r"|(?:field |value )?(?:required|missing|invalid)|(?:missing|shorter|longer|length) .+)"
)
_FAULT_WORDS = word_set(
    """a already an and are at be been between blank can can't cannot character characters common
    confirmation contain data digit digits do does doesn't empty expired field filled for has have
    in include incorrect invalid is least length letter letters long longer lowercase match maximum
    may minimum missing more most must needs not null number numbers of one or password present
    required short shorter should special string symbol taken than the this token too uppercase used
    valid value was weak wrong s"""
)
_DESCRIPTIONS = word_set(
    "title description format minLength maxLength $ref required version resolved integrity"
)
_SCHEMA_TYPES = word_set("string object array integer number boolean apiKey http oauth2")
_SEGMENTS = lazy(r"[A-Za-z0-9]{7,}")
_WORDS = lazy(
    r"(?:[a-z]{2,16}+|[A-Z]{1,4}(?=[A-Z]))?(?:[0-9]{0,3}+[A-Z][a-z]{1,16}+)*[A-Z]{0,4}[0-9]{0,4}"
    r"|[A-Z]{2,16}[0-9]{0,4}|[0-9]+(?:T[0-9]+Z?)?|[a-z]{4,16}[0-9]+"
)
_UNSPEAKABLE = lazy(r"[^aeiouyAEIOUY0-9][b-df-hj-np-tv-xz]{4}|(?:[A-Z][a-z]{1,2}){4}(?![a-z])")
_PLAIN_WORDS = lazy(
    r"""(?![\[(,] ?(?:\w+\()?\S{0,8}["'`“‘])"""  # No list: its later items would go unread.
    r"""(?>[A-Za-z]{1,6}+(?![A-Za-z0-9])|[_.,:;=*|{}()\[\]"'`]"""
    r"|(?<![A-Za-z])[0-9]{1,6}+(?![A-Za-z0-9])"
    r"|(?![a-zA-Z]{0,15}?[b-df-hj-np-tv-xz]{4})[A-Za-z][a-z]{6,15}+(?![A-Za-z0-9])){1,32}+(?!\S)"
)
_CHOSEN = lazy(
    r"(?!(?i:iso|utf|windows|latin|cp|argon|aes|sha|[a-z0-9]+_[a-z0-9_]*[a-z]$)(?![a-z]))"  # Terms.
    r"(?=\D*\d)(?=.*[a-z])[\w!@#$%^&*+-]{6,64}"
    r"|(?!(?i:latin|utf|sha|aes|windows)[0-9])[^\W\d_]{3,}[0-9]+[!@#$]*"
)
_UUID = lazy(r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")
_PLACE = lazy(r"[a-z][a-z0-9+]*://|arn:|[a-z]+\(|[~.]{0,2}/[a-z._]+/|[A-Z]:\\|0x[0-9a-f]{1,16}$")


def is_placeholder(value: str) -> bool:
    """A template's variable, a mask, a token of ours, or a word for nothing."""
    return not value.strip() or (len(value) <= 200 and _PLACEHOLDER.fullmatch(value) is not None)


def is_complaint(value: str) -> bool:
    """What a form's validation lists under a field's name."""
    return _COMPLAINT.fullmatch(value) is not None or is_stock_complaint(value)


def is_stock_complaint(value: str) -> bool:
    """A message such as `is too short`, made only of the words that validators use."""
    if len(value) > 200 or not _FAULT.fullmatch(value):
        return False
    words = re.findall(r"[^\s(),.]+", value.lower())
    return all(word in _FAULT_WORDS or (word.isdigit() and len(word) < 4) for word in words)


def is_nested_secret(key: str, value: str) -> bool:
    """Whether a value goes that lies somewhere below a secret's name, directly under `key`.

    A schema and a lock file describe a secret or a package there, and hold none.
    """
    described = key in _DESCRIPTIONS or (key == "type" and value in _SCHEMA_TYPES)
    return not (described or is_placeholder(value) or is_complaint(value))


def looks_chosen(value: str) -> bool:
    """Whether a string in code mixes letters and digits as a person does in a password."""
    return _CHOSEN.fullmatch(value) is not None


def as_text(encoded: str) -> str:
    """What base64 stands for, if that is plain text."""
    encoded = encoded.rstrip("=")
    decoded = b64decode(encoded[: len(encoded) // 4 * 4]).decode("latin-1").replace("\n", " ")
    return decoded if decoded.isascii() and decoded.isprintable() else ""


def is_uuid(value: str) -> bool:
    """Whether `value` is a UUID, with its dashes."""
    return _UUID.fullmatch(value) is not None


def looks_random(value: str, shortest: int) -> bool:
    """Not a name, a path, a date or a sentence, but what a generator of keys would give."""
    value = value[:256]
    if len(value) < shortest or " " in value or _PLACE.match(value) or is_placeholder(value):
        return False
    if ascii_lowercase in value and ascii_uppercase in value:  # An encoding's alphabet.
        return False
    spend(2 + len(value) / 6)
    drawn = sum(
        len(segment)
        for segment in _SEGMENTS.findall(value)
        if (not _WORDS.fullmatch(segment) or _UNSPEAKABLE.search(segment))
        and not is_phrase(segment)
    )
    return 3 * drawn >= len(value) or is_uuid(value[-36:]) or _is_serial(value)


def is_plain(text: str, start: int) -> bool:
    """A quick way to know that no part of the text from `start` to the next space looks random."""
    return _PLAIN_WORDS.match(text, start) is not None


def _is_serial(value: str) -> bool:
    """Short groups that mix letters and digits, as in a licence key."""
    groups = re.split(r"[-_+/]", value)
    mixed = sum(not (group.isalpha() or group.isdigit()) and group.isalnum() for group in groups)
    return mixed >= 3 and 2 * mixed > len(groups)
