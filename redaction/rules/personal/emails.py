"""E-mail addresses in any script, and not the file names, units and remotes that resemble them."""

from collections.abc import Iterator

from redaction.lazy_patterns import lazy
from redaction.rule import Rule, Span
from redaction.rules.context import backwards
from redaction.words import word_set

# Scripts that put no space around an address.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_MARKS = "\u0300-\u036f\u0900-\u0963\u0980-\u0dff"
# The local part is matched backwards from the `@`.
_LOCAL = lazy(
    rf"\"[^\"\n@]{{1,62}}\"(?![:=])|(?:[^\W{_UNSPACED}]|[{_MARKS}.+%-]|['’&#!$*~](?=[a-zA-Z]))+|\w{{1,16}}"
)
_LABEL = rf"[\w{_MARKS}-]{{1,63}}+"
_DOMAIN = lazy(
    rf"(?:{_LABEL}\.){{1,8}}(?:xn--[a-z0-9-]+|[a-zA-Z]{{2,24}}+(?![à-ÿ])|(?:[^\W\d_]|[{_MARKS}]){{2,12}})"
    r"|\[(?:[0-9.]{7,15}|IPv6:[0-9a-fA-F:]{2,39})\]"
)
_NOT_A_DOMAIN = word_set(
    """png jpg jpeg gif svg webp avif ico css js mjs json html txt log yaml yml tgz gz jar service
    socket timer mount slice scope target device path"""
)
_NOT_A_PERSON = lazy(
    r"git@(?:.*\.)?(?:git|bitbucket|ssh)|.*@(?:(?:openssh\.com|libssh\.org)$|v?\d+\.\d+[.-]|\dx\.)"
)
_MESSAGE_ID = lazy(r"(?i)(?:message-id|msgid)[=:] ?<\Z")
_SPELT_AT = r" ?[\[({](?:at|AT)[\])}] ?"
_SPELT_DOT = r"(?:\.| ?[\[({](?:dot|DOT)[\])}] ?)"


def _confirm(text: str, start: int, end: int) -> Iterator[Span]:
    local = _LOCAL.match(backwards(text, start, 128))
    domain = _DOMAIN.match(text, end)
    if not local or not domain or domain[0].rpartition(".")[2] in _NOT_A_DOMAIN:
        return
    first = start - len(local[0].partition("..")[0].rstrip(".+%-'’&#!$*~"))
    if text[first - 1 : first] == "\\" and text[first] in "nrt":
        first += 1  # The letter belongs to an escape.
    if text.startswith("git@", first) and text[domain.end() : domain.end() + 1] in (":", "/"):
        return
    if text[first - 1 : first] == "<" and _MESSAGE_ID.search(text, max(first - 14, 0), first):
        return
    if first < start and not _NOT_A_PERSON.match(text, first, domain.end()):
        yield first, domain.end()


RULES = (
    Rule(
        "email",
        "email",
        "medium",
        "@",
        _confirm,
        trigger=r"\S@(?:\[|[^\x00-\x2c/:-@]+\.[^\x00-@])",
    ),
    Rule(
        "email-spelt-out",
        "email",
        "medium",
        rf"[\w.+-]+{_SPELT_AT}[\w-]+(?:{_SPELT_DOT}[\w-]+)*{_SPELT_DOT}[a-zA-Z]{{2,}}",
        trigger=r"[\[({][A-Za-z]{2}[\])}] ?[\w-]+ ?[.\[({]",
    ),
)
