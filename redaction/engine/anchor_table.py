"""The built-in rules' anchors, derived beforehand, since that takes longer than a first call may.

`python -m redaction.rules` writes them anew. An entry is found by its whole
expression, so an old table costs time and cannot change a finding.
"""

import json
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

from redaction.field_names import STEM

Anchors = dict[str, list[str]]
"""For each sequel, the anchors that it must follow."""

PATH = Path(__file__).with_suffix(".json")


def anchors_of(expressions: Iterable[str]) -> list[Anchors]:
    """The anchors of each expression, from the table or else derived now."""
    table: dict[str, Anchors] = json.loads(PATH.read_bytes())
    found = []
    for head, rest in map(_split, expressions):
        anchors = table[head] if head in table else _derived(head)
        found.append({sequel + rest: each for sequel, each in anchors.items()} if rest else anchors)
    return found


def _split(expression: str) -> tuple[str, str]:
    """The part that has the anchors, and the rest. Those that start with a stem share them."""
    return (STEM, expression[len(STEM) :]) if expression.startswith(STEM) else (expression, "")


def _derived(expression: str) -> Anchors:
    from redaction.engine.anchors import derive

    anchors = derive(expression)
    return _loosened(anchors) if expression == STEM else anchors


def _loosened(stems: Anchors) -> Anchors:
    """The stems in ASCII with one sequel, so that they share the large automaton that follows it.

    It goes on from a stem's last byte, as the rest of a name does. `secrecy` judges the whole name.
    """
    plain = sorted(filter(str.isascii, chain(*stems.values())))
    others = {sequel: [a for a in each if not a.isascii()] for sequel, each in stems.items()}
    return {r"\C": plain} | {sequel: each for sequel, each in others.items() if each}


def table_for(expressions: Iterable[str]) -> str:
    """The table's text, with one line for each expression."""
    heads = {_split(expression)[0] for expression in expressions}
    entries = (f"{json.dumps(head)}: {json.dumps(_derived(head))}" for head in heads)
    return "{\n" + ",\n".join(sorted(entries)) + "\n}\n"
