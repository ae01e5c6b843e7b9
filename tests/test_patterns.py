"""Every pattern for `re` means the same on each Python that is supported.

Before 3.11.5, as in Debian 12, `(?:X)*+` can end in the middle of a failed X (CPython's issue
106052). That leaks secrets, or never ends. `(?>X)*+` means the same, and is right everywhere.
"""

import importlib
import pkgutil
import re
from re import _constants, _parser

import pytest

from redaction.lazy_patterns import _LazyPattern

SAFE = {"ATOMIC_GROUP", "ANY", "IN", "LITERAL", "NOT_LITERAL"}


def patterns(value):
    if type(value) in (re.Pattern, _LazyPattern):
        yield value
    elif type(value) in (dict, list, tuple):
        for each in value.values() if type(value) is dict else value:
            yield from patterns(each)


def is_unsafe(part):
    if not isinstance(part, _parser.SubPattern | list | tuple) or not part:
        return False
    if part[0] is _constants.POSSESSIVE_REPEAT:
        body = part[1][2]
        if len(body) > 1 or body[0][0].name not in SAFE:
            return True
    return any(map(is_unsafe, part))


@pytest.mark.parametrize(
    ("source", "unsafe"), [("a(b|(?:c(?!d))*+)", True), ("(?>c(?!d))*+[ab]++", False)]
)
def test_the_check_tells_the_two_forms_apart(source, unsafe):
    assert is_unsafe(_parser.parse(source)) == unsafe


@pytest.mark.parametrize("package", ["redaction", "audit", "policy"])
def test_a_possessive_repeat_is_of_one_character_or_an_atomic_group(package):
    found = []
    for module in pkgutil.walk_packages(importlib.import_module(package).__path__, f"{package}."):
        if not module.name.endswith(("__main__", "migrations.env")):
            names = vars(importlib.import_module(module.name))
            found += patterns([names[name] for name in names if not name.startswith("__")])
    assert found
    assert [x.pattern for x in found if is_unsafe(_parser.parse(x.pattern, x.flags))] == []
