"""Parsers for request headers, given as in ASGI: pairs of bytes, with names in lower case."""

import re
from collections.abc import Iterable, Mapping

from redaction.memo import memoized

Headers = Iterable[tuple[bytes, bytes]]

_TRACEPARENT = re.compile(
    r"(?:00|(?!ff)([0-9a-f]{2}))-(?!0{32})([0-9a-f]{32})-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}"
    r"(?(1)(?:-.*)?)"  # only a later version may add fields
)

_TOKEN = r"[\w!#$%&'*+.^`|~-]++"
_PARAMETER = re.compile(rf'\s*+;\s*+(?:({_TOKEN})=(?:"([^"\\\x00-\x1f]*+)"|({_TOKEN})))?', re.ASCII)
_WITH_PARAMETERS = re.compile(rf"\s*+([\w.+/-]++)((?>{_PARAMETER.pattern})*+)\s*+", re.ASCII)


def header(headers: Headers, name: bytes) -> str | None:
    """Return a header's value, or None if it is absent or repeated.

    Two readers might differ on a repeated one.
    """
    found = None
    for key, value in headers:
        if key == name:
            if found is not None:
                return None
            found = value
    return None if found is None else found.decode("latin-1")


@memoized(each=500, growth=8)
def with_parameters(value: str) -> tuple[str, Mapping[str, str]] | None:
    """Split a value such as `text/plain; charset=utf-8`. None if parsers could differ on it."""
    if (found := _WITH_PARAMETERS.fullmatch(value)) is None:
        return None
    given = [(name.lower(), a or b) for name, a, b in _PARAMETER.findall(found[2]) if name]
    parameters = dict(given)
    return (found[1].lower(), parameters) if len(parameters) == len(given) else None


def is_utf8(parameters: Mapping[str, str]) -> bool:
    """Return whether a media type's parameters name no charset but UTF-8, even inside a value."""
    others = "".join(name + value for name, value in parameters.items() if name != "charset")
    charset = parameters.get("charset", "utf-8").lower()
    return charset in ("utf-8", "utf8", "us-ascii") and "charset" not in others.lower()


def bearer_token(headers: Headers) -> str | None:
    """Return the token of `Authorization: Bearer …` (RFC 6750), not yet verified."""
    scheme, _, token = (header(headers, b"authorization") or "").partition(" ")
    return token.strip() or None if scheme.lower() == "bearer" else None


def trace_id(headers: Headers) -> str | None:
    """Return the trace id of a W3C `traceparent`. A malformed one is ignored, as W3C asks."""
    given = header(headers, b"traceparent")
    found = _TRACEPARENT.fullmatch(given) if given else None
    return found[2] if found else None
