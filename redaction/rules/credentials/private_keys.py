"""Private keys: the first line, what can be the body, and the last line if there is one."""

import re
from collections.abc import Iterator

from redaction.identifiers import is_identifier
from redaction.lazy_patterns import lazy
from redaction.rule import REACH, Rule, Span
from redaction.values import looks_random
from redaction.work import spend

# Other text may stand between the lines of a key: a log's prefixes, quotes, another writer's lines.
_WIDEST_GAP, _LONGEST_SCATTERED = REACH, 16 * REACH

_TYPE = r"[A-Z0-9 _.+-]{0,40}?(?:PRIVATE[ _+]KEY|SECRET KEY|STATIC KEY)(?:[ +]BLOCK| V1)?"
_BEGIN = rf"(?i:-{{3,5}} ?BEGIN[ +]{_TYPE} ?-{{0,5}})"
_PUTTY = r"PuTTY-User-Key-File-\d:(?: [\w@.-]+)?"
_END = (
    rf"(?i:-{{3,5}} ?END(?:[ +]|%20)(?:\w{{1,20}}%20){{0,3}}(?:{_TYPE}|KEY) ?-{{0,5}})"
    r"|Private-MAC: ?[0-9a-f]*"
)
_BASE64 = r"[A-Za-z0-9+/]"
_HEADER = (
    r"(?:Proc-Type|DEK-Info|Version|Comment|Subject|Charset|Encryption|(?:Public|Private)-Lines"
    r"|Key-Derivation|Argon2-\w+): (?>(?!#01[25])[^\r\n\\\"]){0,256}+"
)
# Syslog writes a line end as `#012`.
_BREAK = r"(?>[ \t]{0,64}+(?:\r?\n|\r|\\{1,8}[rn]|#01[25])){1,4}+[ \t]{0,64}+"
_LINE_ENDS = r"""(?=[ \t]{0,64}+(?:[\r\n"']|\\+[rn"]|#01[25]|---|\Z))"""
_WORD = r"(?:[A-Z]?[a-z]{1,15}|\+[a-z]{2,15}|[0-9]{1,15})(?![A-Za-z0-9+/=])"
_LONG = rf"{_BASE64}{{20,}}+=*+(?![:_]|[.-]\w)"
_BODY = lazy(
    rf"(?>{_BREAK}{_BASE64}++{_LINE_ENDS})?+"
    rf"(?>{_BREAK}(?:{_HEADER}|(?!{_WORD})=?{_BASE64}++=*+{_LINE_ENDS}|{_LONG})"
    rf"|[ \t]{{0,8}}+(?:{_LONG}|{_BASE64}++==?(?![\w\"'])))*+"
)
_ONE_LINE = lazy(rf"""(?>(?!---|{_PUTTY})[^"'\n]){{0,{REACH}}}+(?:{_END})""")
_CLOSING = lazy(rf"(?:{_BREAK}| *)(?:{_END})")
_OPENING = lazy(f"{_BEGIN}|{_PUTTY}")
_SCATTERED = lazy(
    rf"(?P<end>{_END})|(?P<other>--- ?(?:BEGIN|END)|{_BEGIN}|(?<=PuTTY)-User-Key-File-\d:)"
    r"|\\+[rnt]"
    rf"|(?P<run>(?>{_BASE64}|\\/)++=*+)"
)
_RUNS = lazy(rf"{_HEADER}|\\+[rn]|#01[25]|(?P<run>=?{_BASE64}++=*+)")
_QUOTED = lazy(r"""\\*["'`]""")


def _key(text: str, start: int, end: int) -> Iterator[Span]:
    body = _BODY.match(text, end)
    assert body
    if closed := _ONE_LINE.match(text, end) or _CLOSING.match(text, body.end()):
        yield start, closed.end()
        return
    last = _last_line_end(text, end, body.end())
    if last > end or not _QUOTED.match(text, end):  # Code names the first line in quotes.
        yield start, last
    yield from _scattered(text, start, last)[0]


def _last_line_end(text: str, start: int, end: int) -> int:
    """After a padded or a shorter line, a path or a hash is no longer a part of the body."""
    ended, width = 0, 0
    for found in _RUNS.finditer(text, start, end):
        if run := found["run"]:
            if ended and run[0] != "=" and run in (run.lower(), run.upper()):
                return ended
            is_last = width >= 40 and (len(run) < width or run.endswith("="))
            ended, width = found.end() * is_last, len(run)
    return end


def _scattered(text: str, start: int, position: int) -> tuple[list[Span], bool]:
    """The lines of the body that lie among other text, and whether more of them may come."""
    spans: list[Span] = []
    last = None
    for found in _SCATTERED.finditer(text, position):
        spend(1)
        if found.start() > min(position + _WIDEST_GAP, start + _LONGEST_SCATTERED):
            return spans, False
        if found["end"] or found["other"]:
            return [*spans, found.span()] if spans and found["end"] else spans, False
        if found["run"] and _is_line(text, found, last):
            first = found.start() + (found[0][0] == "+" and len(found[0]) % 4 == 1)  # a diff's
            spans.append((first, found.end()))
            last, position = found, found.end()
    return spans, len(text) <= min(position + _WIDEST_GAP, start + _LONGEST_SCATTERED)


def _is_line(text: str, run: re.Match[str], last: re.Match[str] | None) -> bool:
    """A full line of base64, or the short one that follows it in the same surroundings."""
    value = run[0].replace("\\", "")
    mixed = value != value.lower() and value != value.upper()
    if len(value) >= 40:
        drawn = mixed and looks_random(value, 0) and not (value.isalpha() and is_identifier(value))
        return drawn or (last is not None and "AAAA" in value)
    if last is None or len(last[0]) < 40:
        return False
    if not value.endswith("=") and text.count("\n", last.end(), run.start()) > 1:
        return False
    alike = all(
        text[here : here + 1].strip() == text[there : there + 1].strip()
        for here, there in ((run.start() - 1, last.start() - 1), (run.end(), last.end()))
    )
    whole = len(value.removeprefix("+")) % 4 == 0 or len(value) % 4 == 0
    return alike and whole and (value.endswith("=") or (mixed and not value.istitle()))


def open_key(text: str) -> int | None:
    """Where a key begins, if text yet to come could hold more lines of it."""
    openings = list(_OPENING.finditer(text, max(len(text) - _LONGEST_SCATTERED, 0)))
    if openings and _scattered(text, *openings[-1].span())[1]:
        return openings[-1].start()
    return None


RULES = (
    Rule(
        "private-key", "secret", "critical", _BEGIN, _key, trigger=r"(?i)--- ?BEGIN[ +]", block=True
    ),
    Rule("putty-private-key", "secret", "critical", _PUTTY, _key, block=True),
    # PEM's first line, in base64 once more, as Kubernetes and CI variables hold it.
    Rule(
        "encoded-private-key",
        "secret",
        "critical",
        r"LS0tLS1CRUdJTi[A-Za-z0-9]{0,20}(?:UFJJVkFURSBL|BSSVZBVEUgS0|QUklWQVRFIEt)[A-Za-z0-9+/]*=*",
        trigger="LS0tLS1CRUdJTi",
    ),
    # The first bytes of PKCS #1, PKCS #8, SEC 1 and OpenSSH keys that have lost their armour.
    Rule(
        "bare-private-key",
        "secret",
        "critical",
        r"\b(?:MII[A-Za-z0-9+/]{3}IBA(?:AK[BC]|DANBgkq)|MIG[HT]AgEAMBMG|MHcCAQEEI|MC4CAQAwBQYDK2V"
        r"|b3BlbnNzaC1rZXktdjE)[A-Za-z0-9+/]+=*",
    ),
    Rule(
        "jwk-private-member",
        "secret",
        "critical",
        r"""["'](?:[dpqk]|d[pq]|qi)\\?["'] ?: ?\\?["'](?P<value>[\w-]{43,})\\?["']""",
        trigger=r"""["'](?:[dpqk]|d[pq]|qi)\\?["'] ?: ?\\?["'][\w-]{8}""",
    ),
)
