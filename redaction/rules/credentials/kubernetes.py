"""The values of a Kubernetes Secret, in YAML or in JSON, whatever their names."""

from collections.abc import Iterator

from redaction.lazy_patterns import lazy
from redaction.rule import LINES_AHEAD, LINES_BACK, LONGEST_AHEAD, REACH, Rule, Span
from redaction.rules.context import before, line_end
from redaction.rules.credentials.nested_yaml import values_below
from redaction.values import as_text, is_placeholder, looks_random
from redaction.work import spend

_ENTRY_ABOVE = lazy(r"(?:data:|(?:: |^)[\w+/=\[\]]++)\r?\n +[\w.-]+: \Z")
_MEMBER = lazy(r""",?\s*+(\\*["'])[\w.-]++\1: ?(\\*["'])(?P<value>(?>(?!\2)(?:[^\\\n]|\\.))*+)\2""")
_IN_MANIFEST = lazy(
    r"""(?:apiVersion|api_version)\\*["']: ?(?:\\*["']v1\b|None)"""
    r"""|["'](?:Secret|creationTimestamp|resourceVersion)\\*["']"""
)
_BASE64 = r"(?:[A-Za-z0-9+/]{4})+[A-Za-z0-9+/]{2}(?:[A-Za-z0-9+/][A-Za-z0-9+/=]|==)"
_ENCODED, _ANY_ENCODED = lazy(_BASE64), lazy(rf"{_BASE64}|[A-Za-z0-9+/=]{{4}}|")


def _in_manifest(text: str, start: int, end: int) -> Iterator[Span]:
    """A Kubernetes Secret holds base64 under `data`, by whatever names."""
    if as_text(text[start:end]) and _ENTRY_ABOVE.search(text[max(start - 160, 0) : start]):
        yield start, end


def _as_written(text: str, start: int, _: int) -> Iterator[Span]:
    """Under `stringData` it holds its values as they are."""
    if not (lead := before(text, start, 64)).strip():
        yield from values_below(text, start + len("stringData:"), len(lead))


def _in_object(text: str, start: int, position: int) -> Iterator[Span]:
    """Any object may be called `data`. A ConfigMap's has no base64, so the first values tell."""
    is_secret, limit = text.startswith("stringData", start), position + LONGEST_AHEAD // 2
    undecided = LINES_AHEAD
    while undecided and position < limit and (member := _MEMBER.match(text, position)):
        spend(2)
        position, value = member.end(), member["value"]
        if not is_secret and _ENCODED.fullmatch(value) and _holds_secret(value):
            if not (is_secret := _is_in_manifest(text, start)):
                return
        elif not is_secret:  # It may be empty or short.
            undecided = undecided - 1 if _ANY_ENCODED.fullmatch(value) else 0
        if is_secret and not is_placeholder(value):
            yield member.span("value")


def _holds_secret(encoded: str) -> bool:
    return bool(as_text(encoded)) or looks_random(encoded, 20)


def _is_in_manifest(text: str, start: int) -> bool:
    lines = text[max(start - REACH, 0) : line_end(text, start, REACH)].split("\n")
    spend(sum(map(len, lines)) / 256)
    return any(map(_IN_MANIFEST.search, lines[-LINES_BACK - 1 :]))


RULES = (
    Rule(
        "kubernetes-secret",
        "secret",
        "high",
        rf"(?m)^ +[\w.-]+: (?P<value>{_BASE64})\r?$",
        _in_manifest,
        trigger=r"(?m)^ +[\w.-]+: [A-Za-z0-9+/]{6,}=*\r?$",
    ),
    Rule(
        "kubernetes-secret", "secret", "high", r"\bstringData:\r?\n", _as_written, reads_ahead=True
    ),
    Rule(
        "kubernetes-secret",
        "secret",
        "high",
        r"""["'](?P<value>(?:data|stringData)\\*["']: ?\{)(?:\r?\n|\\*["'])""",
        _in_object,
        reads_ahead=True,
    ),
)
