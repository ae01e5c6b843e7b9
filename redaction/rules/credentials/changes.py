"""Both values in the change of a secret, as a plan or an audit log prints it: `old -> new`."""

from collections.abc import Iterator

from redaction.engine.secret_names import after_signs, from_stem
from redaction.field_names import NAME, Secrecy, is_secret
from redaction.identifiers import is_qualified_name
from redaction.lazy_patterns import lazy
from redaction.rule import Name, Rule, Span, named
from redaction.rules.credentials import extents

_OLD = r""""[^"\n]*"|'[^'\n]*'|\([a-z ]+ [a-z]+\)|<\w+>|[^\s"'(),]+"""
_ARROW = r" +(?:--?>|==?>|→) +"
# The added `+` keeps `re` from giving back a long word, one letter at a time.
_CHANGE = lazy(rf"({_OLD}+)({_ARROW})")
_FROM_TO = lazy(rf"({_OLD}+)( to )")
_PLAIN = lazy(r"[^\s(){}\[\]<>]+")
_SIDE = lazy(r"(?:─ \[[-+]\]|  [-+]) (\S+)\r?$")
_VERB = r" (?:(?:was|has been) )?(?:changed|updated|rotated|reset)"


def new_value(text: str, old: int, level: Secrecy) -> Iterator[Span]:
    """The value after the arrow, if the value at `old` is followed by one."""
    if change := _CHANGE.match(text, old, old + 1024):
        # Code has arrows too. A plain word goes only after a value that has gone itself.
        follows_secret = change[1] == "[SECRET]" and "=" not in change[2]
        yield from _value(text, change.end(), level, follows_secret)


def _value(text: str, start: int, level: Secrecy, may_be_word: bool) -> Iterator[Span]:
    span = extents.quoted(text, start)
    if span is None:
        span = extents.bare(text, start)
        value = text[slice(*span)]
        if not _PLAIN.fullmatch(value) or (is_qualified_name(value) and not may_be_word):
            return
        if len(value) < 4:
            return
    if is_secret(level, text[slice(*span)]):
        yield span


def _changed(text: str, name: Name, old: int) -> Iterator[Span]:
    return new_value(text, old, name.level)


def _told(text: str, name: Name, old: int) -> Iterator[Span]:
    if change := _FROM_TO.match(text, old, old + 1024) or _CHANGE.match(text, old, old + 1024):
        yield from _value(text, old, name.level, False)
        yield from _value(text, change.end(), name.level, False)


def _listed(text: str, name: Name, position: int) -> Iterator[Span]:
    """`cdk diff` and `dyff` put each side on a line of its own, below the name."""
    for line in text[position : position + 1024].splitlines(keepends=True)[:3]:
        if (side := _SIDE.search(line)) and is_secret(name.level, side[1]):
            yield position + side.start(1), position + side.end(1)
        elif "± value change" not in line:
            return
        position += len(line)


_BEFORE_ARROW = rf"""{NAME}["']?[ \t]*[:=][ \t]*(?:{_OLD}){_ARROW}"""
RULES = (
    Rule("changed-secret", "secret", "high", _BEFORE_ARROW, after_signs(_changed)),
    named(
        r"(?P<value>\r?\n)[ │]+(?:[├└]─ \[|± value change)",
        _listed,
        name="changed-secret",
        reads_ahead=True,
    ),
    named(rf"""["']?{_VERB}(?: from|:) """, _told, name="changed-secret"),
    Rule(
        "changed-secret",
        "secret",
        "high",
        rf"(?i:changed|updated|rotated) (?:the )?[\w.-]*?(?P<value>{NAME} from )",
        from_stem(_told),
        trigger=r"(?i:changed|updated|rotated) (?:the )?\S+ from ",
    ),
)
