"""The prefilter saves time and nothing else: the findings are those of a plain run of every rule.

Texts are drawn from the rules' own expressions, so a new rule is held too. The standard library's
parser reads them here, so that a fault in ours cannot hide itself.
"""

import functools
import random
import re
import string

import pytest

from redaction import redact
from redaction.engine import anchor_table, prefilter
from redaction.engine import scanner as scanning
from redaction.engine.encoded import Encoded
from redaction.engine.prefilter import Prefilter
from redaction.engine.re2_binding import Expression, encode
from redaction.engine.scanner import _DISGUISED_LINES, Runner, Scanner, triggers
from redaction.engine.secret_names import NamedRules
from redaction.rule import LINES_BACK
from redaction.rules import RULES as BUILT_IN
from redaction.sifting import BETWEEN
from redaction.values import is_plain, looks_random

RULES = [*BUILT_IN, *_DISGUISED_LINES]
CHARACTERS = string.printable + string.digits * 3 + "éЖ密"
CLASSES = {
    f"CATEGORY_{negation}{name}": re.compile(rf"\{letter.upper() if negation else letter}", re.A)
    for name, letter in {"DIGIT": "d", "WORD": "w", "SPACE": "s"}.items()
    for negation in ("", "NOT_")
}
NEIGHBOURS = ["", "", " ", " ", "\n", "\n", "_", "-", ".", '"', "=", "é", "x", "7", "\\xff", "\r\n"]
# Their triggers also ask for what only `confirm` reads, such as the host after a password.
NARROWED = {"url-password", "email", "secret-flag"}
FILLER = "The refund was queued again, and will be retried soon.\n"
ODD_CASES = {"k": "\u212a", "s": "\u017f", "о": "\u1c82", "т": "\u1c84"}


def is_member(char, kind, value):
    if kind.name == "RANGE":
        return value[0] <= ord(char) <= value[1]
    return ord(char) == value if kind.name == "LITERAL" else CLASSES[value.name].match(char)


@functools.cache
def members(parts):
    negated = parts[0][0].name == "NEGATE"
    named = [value[0] if kind.name == "RANGE" else value for kind, value in parts[negated:]]
    pool = CHARACTERS + "".join(chr(code) for code in named if type(code) is int)
    return [c for c in pool if any(is_member(c, *part) for part in parts[negated:]) != negated]


def drawn(items, rng, any_case):
    """A string that fits `items`, but for what they ask of its neighbours."""
    text = ""
    for kind, value in items:
        if kind.name in ("LITERAL", "IN"):
            char = chr(value) if kind.name == "LITERAL" else rng.choice(members(tuple(value)))
            if any_case and rng.random() < 0.2:
                char = ODD_CASES.get(char, char) if rng.random() < 0.05 else char.swapcase()[0]
            text += char
        elif kind.name in ("ANY", "NOT_LITERAL"):
            text += rng.choice(CHARACTERS)
        elif kind.name == "BRANCH":
            text += drawn(rng.choice(value[1]), rng, any_case)
        elif kind.name == "SUBPATTERN":
            text += drawn(value[3], rng, any_case or value[1] & re.I)
        elif kind.name.endswith("REPEAT"):
            times = min(value[0] + rng.choice([0, 0, 0, 1, 1, 2, 5]), value[1])
            text += "".join(drawn(value[2], rng, any_case) for _ in range(times))
        else:
            assert kind.name == "AT"
    return text


@pytest.fixture(scope="module")
def locators():
    return [Expression(rule.locator) for rule in RULES]


@pytest.fixture(scope="module")
def samples(locators):
    """For each rule, texts in which its locator matches: the longer the expression, the more."""
    rng, found = random.Random(16), []
    for rule, locator in zip(RULES, locators, strict=True):
        tree = re._parser.parse(rule.locator.replace(r"\z", r"\Z"))
        texts = [
            rng.choice(NEIGHBOURS) + drawn(tree, rng, tree.state.flags & re.I) + after
            for after in rng.choices(NEIGHBOURS, k=10 + len(rule.locator) // 3)
        ]
        texts = [text for text in texts if text.count("\n") <= LINES_BACK and spans(locator, text)]
        assert texts, f"nothing was drawn for {rule.name}"
        found.append(texts)
    return found


@pytest.fixture(scope="module")
def scanner():
    return Scanner(BUILT_IN, [])


def spans(locator, text):
    data = encode(text)
    return list(locator.spans(data, [(0, len(data))]))


@functools.cache
def alone(rule):
    return NamedRules([(0, rule)]) if rule.after_name else Runner(rule)


def plain_run(rules, text):
    """Each rule by itself, on all of the text."""
    source, hits = Encoded(text, data := encode(text)), []
    for rule in rules:
        if rule.after_name:
            hits += alone(rule).find(source, [(0, len(data))]).get(0, [])
        else:
            alone(rule).run(source, [(0, len(data))], hits)
    return hits


def test_a_rule_is_chosen_wherever_its_locator_matches(samples):
    sieve = Prefilter(triggers(BUILT_IN), exact=len(RULES))
    for index, texts in enumerate(samples):
        rule = RULES[index]
        shared = len(RULES) if rule.after_name else index
        for text in texts:
            if shared not in sieve.locate(encode(text)):
                assert rule.name in NARROWED, (rule.name, text)
                assert not plain_run([rule], text), (rule.name, text)


@pytest.mark.parametrize(("count", "filler"), [(3, 0), (60, 1), (60, 8), (1500, 1)])
def test_findings_are_those_of_a_plain_run_of_every_rule(samples, scanner, count, filler):
    rng = random.Random(count + filler)
    total = 0
    for _ in range(max(1, min(100, 900 // count))):
        texts = (rng.choice(rng.choice(samples)) for _ in range(count))
        text = "".join(text + "\n" + FILLER * rng.randint(0, 2 * filler) for text in texts)
        expected = plain_run(BUILT_IN, text)
        assert scanner.scan(text, unmask=False) == expected
        total += len(expected)
    assert total > 100


def test_nothing_is_lost_where_a_long_text_is_cut_into_windows(samples, scanner, monkeypatch):
    monkeypatch.setattr(prefilter, "_SHORT", 0)
    monkeypatch.setattr(prefilter, "_WINDOW", 0)  # Each line is then a window.
    total = 0
    for rule, texts in zip(BUILT_IN, samples, strict=False):
        text = FILLER + f"\n{FILLER}".join(texts)
        expected = plain_run([rule], text)
        assert set(expected) <= set(scanner.scan(text, unmask=False)), rule.name
        total += len(expected)
    assert total > 1000


def test_a_text_with_a_finding_is_not_cleared_among_others(samples, scanner):
    rng, found = random.Random(16), 0
    assert not scanner.leads(BETWEEN.join(["fragile", "A-100234-7"] * 200))
    for texts in samples:
        for text in filter(scanner.scan, texts[:12]):
            before, after = (["fragile"] * rng.choice([0, 1, 1, 1, 150]) for _ in range(2))
            assert scanner.leads(BETWEEN.join([*before, text, *after])), text
            found += 1
    assert found > 1000


def test_no_rule_finds_a_value_in_a_word_that_is_too_short_to_be_read(
    samples, scanner, monkeypatch
):
    longest = scanning._SHORTEST_WORD - 1
    monkeypatch.setattr(scanning, "_SHORTEST_WORD", 0)
    letters = (re.sub("[^a-z_]", "", text.lower()) for texts in samples for text in texts)
    for word in {(text + "qwxz" * 4)[:longest] for text in letters}:
        assert not scanner.scan(word), word


def test_text_that_is_taken_for_plain_holds_nothing_random():
    rng, plain = random.Random(16), 0
    for _ in range(20_000):
        word = "".join(rng.choices("aeiotnsrbkzAEKZ7_.(-", k=rng.randint(7, 16)))
        if is_plain(word, 0):
            plain += 1
            assert not looks_random(word, 1), word
    assert plain > 1000


def test_an_anchor_is_found_across_the_end_of_a_chunk():
    for length in range(prefilter._CHUNK - 12, prefilter._CHUNK + 2):
        assert redact("." * length + " password=hunter2").endswith(" password=[SECRET]")


def test_nothing_is_lost_when_text_is_too_slow_to_sift(monkeypatch):
    monkeypatch.setattr(prefilter, "_PATIENCE", -1)
    text = "a key to the door\n" * 200 + "password=hunter2\n"
    assert redact(text) == text.replace("hunter2", "[SECRET]")


def test_the_table_of_anchors_is_that_of_todays_rules():
    is_current = anchor_table.PATH.read_text() == anchor_table.table_for(
        triggers(BUILT_IN).values()
    )
    assert is_current, "a rule has changed: run `python -m redaction.rules`"
