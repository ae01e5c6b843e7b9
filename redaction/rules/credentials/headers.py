"""The secret parts of `Authorization` and `Cookie` values. Schemes and names stay."""

from collections.abc import Iterable, Iterator

from redaction.field_names import Secrecy, secrecy
from redaction.identifiers import is_template
from redaction.lazy_patterns import lazy
from redaction.rule import Span
from redaction.rules.credentials.extents import bare, quoted
from redaction.rules.credentials.prose import is_prose
from redaction.values import is_placeholder
from redaction.words import alternatives, word_set
from redaction.work import spend

_SCHEMES = alternatives(
    r"""bearer basic token digest negotiate ntlm oauth2? hawk bot dpop jwt key api-?key ssws splunk
    mac sharedkey(?:lite)? aws aws4-hmac-sha256 signature [a-z]+-[a-z-]*(?:key|token)"""
)
_SCHEME = lazy(
    rf"\[?(?i:{_SCHEMES}):?(?: +|(?![^\r\n`]))|[A-Z][\w-]{{2,20}} (?=[\w+/=.-]{{16}}|\[SECRET)"
)
_PARAMETER = lazy(r"[ ,]{0,3}([\w-]{1,40})=(?![=\s,]|$)")
_FIRST_PARAMETER = lazy(r'[\w-]{1,24}=(?:\\?"[\w\[]|[\w\[{])')
_PUBLIC_PARAMETERS = word_set(
    """realm uri qop nc algorithm signedheaders headers username oauth_version oauth_timestamp
    oauth_signature_method"""
)
_COOKIE = lazy(r"(?:; ?)?([\w.$%|\[\]-]{1,128})=(\\?\"[^\s\";]*\"|[^\s;\"'\\]*)|; ?[A-Za-z]+(?=;)")
_CALLS = lazy(r"\$?\{[A-Za-z_.]{4,}\(|\{\}| \+ [a-z]")
_NO_VALUE = lazy(r"token|TOKEN|[|+/]|[12]\.0a?")  # As in `OAuth | None` and `OAuth 2.0`.
_DATE = lazy(r"[^;\n\"']{1,40}")
_PUBLIC_COOKIES = word_set(
    "path domain max-age samesite priority version theme lang language locale tz currency"
)


def secret_parts(text: str, name: str, start: int, end: int | None) -> Iterable[Span] | None:
    """The secret parts of the value at `start`, or `None` if it has no header's structure.

    A quoted value has an `end`.
    """
    if "cookie" in name.lower() and _has_cookies(text, start):
        return _cookies(text, start)
    scheme = _SCHEME.match(text, start, end or len(text))
    if scheme is None or secrecy(name) is Secrecy.PASSWORD:
        return None
    # Elsewhere a scheme is more likely a word, as in `token: token expired`.
    if "auth" not in name.lower() and "bearer" not in scheme[0].lower():
        return None
    start = scheme.end()
    if _FIRST_PARAMETER.match(text, start):
        return _parameters(text, start)
    if end is None:
        start, end = quoted(text, start) or bare(text, start)
    value = text[start:end]
    a_remark = scheme[0] in ("For ", "The ", "Use ", "See ") or _NO_VALUE.fullmatch(value)
    harmless = a_remark or _is_unfilled(value)
    harmless = harmless or is_prose(text, start, end, Secrecy.PASSWORD)
    return () if harmless else [(start, end)]


def _is_unfilled(value: str) -> bool:
    """A place for a value, in a template or in code that builds the header."""
    return is_placeholder(value) or is_template(value) or _CALLS.match(value) is not None


def _parameters(text: str, position: int) -> Iterator[Span]:
    """The values in `Digest username="jo", response="..."` and its like."""
    while parameter := _PARAMETER.match(text, position):
        spend(2)
        inside = quoted(text, parameter.end())
        start, end = inside or bare(text, parameter.end())
        if parameter[1].lower() not in _PUBLIC_PARAMETERS and not _is_unfilled(text[start:end]):
            yield start, end
        position = end + (start - parameter.end())
        if text[position : position + 1] != ",":
            return


def _has_cookies(text: str, position: int) -> bool:
    cookie = _COOKIE.match(text, position)
    return cookie is not None and bool(
        (cookie[2] or "").strip("=") or text.startswith(";", cookie.end())
    )


def _cookies(text: str, position: int) -> Iterator[Span]:
    while cookie := _COOKIE.match(text, position):
        spend(2)
        position = cookie.end()
        name = (cookie[1] or "").lower()
        if name == "expires":
            date = _DATE.match(text, position)
            position = date.end() if date else position
        elif name and name not in _PUBLIC_COOKIES:
            value = cookie[2].rstrip(",)}")
            if not is_placeholder(value):
                yield cookie.start(2), cookie.start(2) + len(value)
