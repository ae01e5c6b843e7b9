"""A named secret that takes several lines: a YAML block, a list, or a string in triple quotes."""

import re
from collections.abc import Iterator

from redaction.engine.secret_names import after_signs
from redaction.field_names import NAME, Secrecy, is_secret
from redaction.lazy_patterns import lazy
from redaction.rule import Name, Rule, Span, named
from redaction.rules.context import before
from redaction.rules.credentials.extents import STRING_PREFIX, is_enclosed
from redaction.values import looks_chosen, looks_random

_ITEM_START = r"[ \t]*(?:- [\"']?|[\"'])"
_ITEM = r"[^\s\"',]++(?=[\"']?,?\r?$)"
_REST_OF_STRING = lazy(r'(?>[^"\\\n]++|\\.)*+(?="[ \t]*(?:[]},\r\n]|\Z))')
_CHOSEN = lazy(r"(?=.*[0-9])[A-Za-z0-9!@#%&*]{6,64}")
_CONTINUED = lazy(r"(?:\S*\\\r?\n[ \t]*)+[^\s\\]*")
_NEXT_ARGUMENT = lazy(r"""(?m)["']?+(?![-$])([^\s"',]++)["']?(?:,| \\|(?<=["'])[\])].*)?\r?$""")
_NEXT_STRING = lazy(rf"""(?m){STRING_PREFIX}?["']([\w+/=.!@#%&*-]++)["']\r?$""")
_LAST_ITEM = lazy(r"""(?m)(?:Bearer |Basic )?([^\s"']++)["'](?:[\])]|\r?$)""")
_VALUE = r"""[^\s"'$-][^\s"']*"""
_FLAGS_VALUE = lazy(_VALUE)
_ADDED_ITEM = lazy(rf"""["']?\r?\n\+ *- ["']?({_VALUE})""")  # In a diff.
_FIRST_ITEM = lazy(rf"(?m){_ITEM_START}({_ITEM})")
_ITEMS = lazy(rf"(?m){_ITEM_START}({_ITEM}(?:[\"']?,?\r?\n{_ITEM_START}{_ITEM})*)")


def _indented(text: str, name: Name, position: int) -> Iterator[Span]:
    line = rf"[ \t]{{{len(before(text, name.start, 200)) + 1},}}+(\S[^\r\n]*)"
    if lines := re.compile(rf"{line}(?:(?:[ \t]*\r?\n){{1,8}}{line})*").match(text, position):
        yield lines.start(1), lines.end()


def _listed(text: str, name: Name, position: int) -> Iterator[Span]:
    """A list under `secrets` may as well hold their names, so its first item must look random.

    Under other names, a digit is enough to tell it from a rule such as `required`.
    """
    if not (item := _FIRST_ITEM.match(text, position)):
        return
    chosen = "secrets" not in text[name.start : position].lower() and _CHOSEN.fullmatch(item[1])
    if (chosen or is_secret(Secrecy.LIKELY, item[1])) and (items := _ITEMS.match(text, position)):
        yield items.span(1)


def _continued(text: str, _: Name, position: int) -> Iterator[Span]:
    """A properties file goes on to the next line after a backslash."""
    if lines := _CONTINUED.match(text, position):
        yield lines.span()


def _triple_quoted(text: str, name: Name, position: int) -> Iterator[Span]:
    end = text.find(text[position - 3 : position], position)
    if is_enclosed(text, name.start, '"') and (rest := _REST_OF_STRING.match(text, position)):
        end = rest.end() if end < 0 else min(end, rest.end())
    yield position, len(text) if end < 0 else end


def _wrapped(text: str, name: Name, position: int) -> Iterator[Span]:
    """A flag's value as the next argument, or a string that a formatter has put on its own line."""
    is_flag, is_assigned = name.word.startswith("--"), text.startswith(" = (", name.end)
    if not (is_flag or is_assigned):
        yield from _in_pair(text, name, position)
    if is_flag == is_assigned:
        return
    value = (_NEXT_ARGUMENT if is_flag else _NEXT_STRING).match(text, position)
    level = name.level if is_flag else Secrecy.LIKELY  # Code wraps its messages and patterns too.
    if value and (is_secret(level, value[1]) or looks_chosen(value[1])):
        yield value.span(1)


def _in_pair(text: str, name: Name, position: int) -> Iterator[Span]:
    """A header's value, where it and its name are the items of a list that has been laid out."""
    is_first = text[max(name.start - 200, 0) : name.start - 1].rstrip().endswith(("[", "("))
    if is_first and (item := _LAST_ITEM.match(text, position)) and looks_random(item[1], 12):
        yield item.span(1)


def _next_item(text: str, name: Name, position: int) -> Iterator[Span]:
    """The value of a flag in YAML's list of arguments, whatever margin the lines have."""
    listed = name.word.startswith("--") and text.endswith(("- ", "- '", '- "'), 0, name.start)
    if listed and (item := _FLAGS_VALUE.match(text, position)) and is_secret(name.level, item[0]):
        yield item.span()
        is_removed = before(text, position, 200).startswith("-")
        if (
            is_removed
            and (new := _ADDED_ITEM.match(text, item.end()))
            and is_secret(name.level, new[1])
        ):
            yield new.span(1)


CONTINUED = Rule(
    "named-secret",
    "secret",
    "high",
    rf"""{NAME} ?[:=] ?[^\s"'\\]+\\\r?\n""",
    after_signs(_continued, Secrecy.CERTAIN),
    block=True,
)
_TAILS = {
    r": [|>][+-]?\d? *\r?\n": _indented,
    r"""["']? ?[:=](?: ?\[)?\r?\n""": _listed,
    rf"""(?P<value> ?= ?{STRING_PREFIX}?(?:"{{3}}|'{{3}}))[^"']""": _triple_quoted,
}
RULES = (
    CONTINUED,
    *(named(*each, Secrecy.CERTAIN, block=True) for each in _TAILS.items()),
    named(r"""["']?\r?\n(?:[^\n]*[ +:-])?- ["']?""", _next_item, name="secret-flag"),
    named(
        r"""(?P<value>(?:["'],\r?\n[ \t]+["']| \\\r?\n +| = \(\r?\n +))""",
        _wrapped,
        Secrecy.CERTAIN,
    ),
)
