"""A rule: an RE2 expression that locates a candidate, and a function that confirms it.

Two invariants let a stream give the same output as one call:

- A rule reads no further back than `LINES_BACK` line ends, and no further ahead than the end of
  the line on which its value ends. Along one line it reads at most `REACH` characters either way.
- A value that runs over several lines comes from a rule marked `block`, and is found from its
  first line alone. Only a string that is still open waits, up to `REACH`, for its closing quote.
  A private key may give several values, for which the stream keeps its first line in sight.

The exception is a rule marked `reads_ahead`. From the line that its locator matches it finds values
up to `LINES_AHEAD` lines below, and further while they follow each other, within `LONGEST_AHEAD`
characters. The stream keeps that line in sight. It does the same for the headings of a table that
`formats` reads, which may have any number of rows, and for the first string of a value that
`engine.joined_strings` follows.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from redaction.field_names import NAME, Secrecy
from redaction.finding import Severity

LINES_BACK = 2
LINES_AHEAD = 8
REACH = 4096
LONGEST_AHEAD = 16 * REACH

Span = tuple[int, int]
Confirm = Callable[[str, int, int], Iterable[Span]]


class Name(NamedTuple):
    """A secret's name, which is `text[start:end]`, and how strongly it says so."""

    start: int
    end: int
    word: str
    level: Secrecy


AfterName = Callable[[str, Name, int], Iterable[Span]]


def as_located(text: str, start: int, end: int) -> Iterable[Span]:
    """Confirm a candidate as it stands."""
    return ((start, end),)


class Rule(NamedTuple):
    """One way to find a value of `kind`.

    `confirm` is given what `locator` matched, or its group `value`, and returns what to hide.

    The search goes on where `value` ends, so a locator must not run on after it past other
    candidates: each would read that stretch again.

    `trigger` stands for the locator where the rules worth running are picked. It must match
    wherever the rule finds a value. Give one where the locator has no rare word to be an anchor:
    such triggers share one automaton, so keep to marks, `\\d` and whole alphabets. After changing
    either, run `python -m redaction.rules`. `token` replaces that of the kind.
    """

    name: str
    kind: str
    severity: Severity
    locator: str
    confirm: Confirm = as_located
    trigger: str | None = None
    block: bool = False
    token: str | None = None
    reads_ahead: bool = False
    after_name: AfterName | None = None
    least: Secrecy = Secrecy.FAINT


def named(
    tail: str,
    confirm: AfterName,
    least: Secrecy = Secrecy.FAINT,
    name: str = "named-secret",
    block: bool = False,
    reads_ahead: bool = False,
) -> Rule:
    """A rule for a secret whose name has a secrecy of at least `least`, and is followed by `tail`.

    `confirm` is given the name, and where `tail` or its group `value` ends.
    """
    rule = Rule(name, "secret", "high", f"{NAME}(?:{tail})", block=block, reads_ahead=reads_ahead)
    return rule._replace(after_name=confirm, least=least)


Hit = tuple[int, int, Rule]
