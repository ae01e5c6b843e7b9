"""Credentials in URLs and connection strings, whose passwords are seldom escaped."""

import re
from collections.abc import Iterator

from redaction.identifiers import is_template
from redaction.lazy_patterns import lazy
from redaction.rule import Rule, Span
from redaction.rules.context import before
from redaction.values import is_placeholder, looks_random
from redaction.work import spend

_REST = lazy(r"(?:(?!://|\"[,:}\]])\S){1,1024}")
_HOST = lazy(r"[\w\[{$%/(-]|$")
_WHOLE_HOST = lazy(
    r"(?:[a-z0-9.-]+(?:\.[a-z]{2,}|\.\d+|:\d+)|localhost)[/?,;\"')]|[\w-]+/[\w-]*\?\w+="
)
_WITH_SPACES = lazy(r"(?!\d+\b)[^\s@]{1,64}(?: [^\s@/]{1,64}){1,3}(?=@[\w.-]+(?::\d|/))")
_PORT = lazy(r"\d{1,5}[/?#,;\"')]")


def _password(text: str, start: int, end: int) -> Iterator[Span]:
    """From the colon to the `@` before the host, past any `@`, `/` or `#` in the password."""
    rest = _REST.match(text, end)
    if rest is None:
        return
    user = text[start + len("://") : end - 1]
    web = before(text, start, 5).endswith(("http", "https", "ws", "wss"))
    if _PORT.match(rest[0]) and (web or "." in user or user == "localhost"):
        return
    last = None
    for sign in re.finditer("@", rest[0]):
        spend(1)
        if _HOST.match(rest[0], sign.end()):
            last = sign.start()
            if _WHOLE_HOST.match(rest[0], sign.end()):
                break
    if last is None and (spaced := _WITH_SPACES.match(text, end)):
        yield spaced.span()
    elif last is not None:
        yield from _given(text, end, end + last)


def _random(text: str, start: int, end: int) -> Iterator[Span]:
    if looks_random(text[start:end], 12):
        yield start, end


def _given(text: str, start: int, end: int) -> Iterator[Span]:
    if not is_placeholder(value := text[start:end]) and not is_template(value):
        yield start, end


def _schemeless(text: str, start: int, end: int) -> Iterator[Span]:
    if not re.search(r"(?i)(?:mailto|from|to|email|user|sip):\Z", before(text, start, 8)):
        yield from _given(text, start, end)


_PARAMETERS = "sig|signature|x-amz-signature|x-goog-signature|hmac|hdnts|code|ticket|session|appid"

RULES = (
    Rule("url-password", "secret", "high", r"://[^\s:/\[\"]*:", _password, r"://[^\s:/]*:[^\n@]*@"),
    Rule(
        "url-token",
        "secret",
        "high",
        r"://(?P<value>[\w.~+=-]{16,})(?::|:x-oauth-basic)?@",
        _random,
        trigger=r"://[\w.~+=:-]*@",
    ),
    Rule(
        "connection-string",
        "secret",
        "high",
        r"\w:(?P<value>[^\s/:\"']\S{0,128}?)@(?:tcp\(|unix\()",
        _given,
        trigger=r"@(?:tcp|unix)\(",
    ),
    Rule(
        "connection-string",
        "secret",
        "high",
        r"(?:^|[\s=\"'])[\w.-]+:(?P<value>[^\s/:\"'@]+)@[\w.-]+:\d{2,5}\b",
        _schemeless,
        trigger=r"@[\w.-]+:\d\d",
    ),
    Rule(
        "oracle-connection-string",
        "secret",
        "high",
        r"(?:jdbc:oracle:\w+:|\b(?:sqlplus|expdp|impdp) (?:-\w+ )?)\w+/(?P<value>[^\s@]+)",
        _given,
    ),
    Rule(
        "signed-url",
        "secret",
        "high",
        rf"(?i)[?&](?:{_PARAMETERS})=(?P<value>[\w%+/=.~-]{{12,}})",
        _random,
    ),
    Rule(
        "url-token",
        "secret",
        "high",
        r"/(?:reset[_-]?password|password[_/-]?reset|magic[_-]?link)/(?P<value>[\w.~=-]{16,})",
        _random,
    ),
)
