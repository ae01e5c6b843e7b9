"""Hits that overlap or touch, made into one list that a second redaction would not add to."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from itertools import compress
from operator import itemgetter

from redaction.engine.rescan import read_around
from redaction.engine.rewriting import Rewritten, cut
from redaction.finding import token
from redaction.rule import Hit, Rule

_GRAVITY = {"low": 0, "medium": 1, "high": 2, "critical": 3}
_APART = re.compile(r"(?:(?<![^\n])|(?<=[a-z] ))[\w.@+-]++(?=$|\r?\n| [a-z]| - )")
_ROUNDS = 6
_SPARE = 1 << 15  # All rounds together may read the text once, and this much more.


def settle(text: str, hits: list[Hit], scan: Callable[[str], list[Hit]]) -> list[Hit]:
    """Merge `hits`, and add any value that shows only once its neighbour is a token."""
    allowance = len(text) + _SPARE
    uncovered: list[Hit] = []

    def counted(passage: str) -> list[Hit]:
        nonlocal allowance
        allowance -= len(passage)
        return scan(passage)

    for _ in range(_ROUNDS):
        if len(hits) > 1:
            hits = merge(text, hits)
        uncovered = _read_again(text, hits, sorted(hit[0] for hit in uncovered), counted)
        if not uncovered:
            return hits
        hits += uncovered
        if allowance < 0:
            break
    # Each value shields the next, however many there are: the rest of their line goes.
    reached = 0
    for start, end, rule in sorted(uncovered, key=itemgetter(0)):
        if end > reached:
            line_end = text.find("\n", end)
            reached = len(text) if line_end < 0 else line_end
            hits.append((start, reached, rule))
    return merge(text, hits)


def _read_again(
    text: str, hits: list[Hit], new: list[int], scan: Callable[[str], list[Hit]]
) -> list[Hit]:
    """What shows beside the tokens. Once there are `new` starts, only beside those."""
    doubts = [_may_shield(text, *hit) for hit in hits]
    if new:
        doubts = [bisect_left(new, start) < bisect_left(new, end) for start, end, _ in hits]
    if not any(doubts):
        return []
    pieces = cut(text, hits)
    # A bracket that is hit stands for the values within it, and stays itself.
    tokens = [
        value if value in ("{", "[") else rule.token or token(rule.kind)
        for value, (_, _, rule) in zip(pieces[1::2], hits, strict=True)
    ]
    result = Rewritten(pieces, tokens)
    found = read_around(result.text, compress(result.replaced(), doubts), scan)
    return [hit for hit in result.restore(found) if not _is_within(hit, hits)]


def _may_shield(text: str, start: int, end: int, rule: Rule) -> bool:
    """Whether the text beside a hit may read otherwise once the hit is a token."""
    if rule.kind == "ip":  # Between words it is no rule's context, and most log lines have one.
        return not _is_apart(text, start, end)
    return end > start + 1 or text[start] not in "{["


def _is_apart(text: str, start: int, end: int) -> bool:
    apart = _APART.match(text, start)
    return apart is not None and apart.end() == end


def is_settled(text: str, hits: list[Hit]) -> bool:
    """Whether `hits` are one address between words. Ask only if no other rule had a lead."""
    return len(hits) == 1 and hits[0][2].kind == "email" and _is_apart(text, *hits[0][:2])


def _is_within(hit: Hit, hits: list[Hit]) -> bool:
    index = bisect_right(hits, hit[0], key=itemgetter(0))
    return index > 0 and hits[index - 1][1] >= hit[1]


def merge(text: str, hits: list[Hit]) -> list[Hit]:
    """Overlapping hits become one, named for the gravest, so that no part of either shows."""
    hits.sort(key=itemgetter(1), reverse=True)
    hits.sort(key=itemgetter(0))
    # In `user:password@host`, the password and the host only look like an address.
    passwords = {end for _, end, rule in hits if rule.kind == "secret"}
    merged: list[Hit] = []
    reached = 0
    for hit in hits:
        start, end, rule = hit
        if passwords and rule.kind == "email" and text.find("@", start, end) in passwords:
            continue
        if start < reached:
            start, _, earlier = merged.pop()
            graver = rule if _GRAVITY[rule.severity] > _GRAVITY[earlier.severity] else earlier
            if rule.block or earlier.block:  # A stream must still know that it may go on.
                graver = graver._replace(block=True)
            hit = start, max(reached, end), graver
        reached = hit[1]
        merged.append(hit)
    return merged
