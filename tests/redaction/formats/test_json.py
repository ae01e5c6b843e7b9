import itertools
import json
import logging
import random
import tracemalloc

import pytest

from redaction import Redactor
from redaction.known_values import KnownValues
from redaction.logs import Formatter
from tests.redaction.marked import REDACTOR, check, filled
from tests.redaction.test_stream import BEGIN, CASES, END, streamed
from tests.support.command import deedbook

SECRET, CARD, HARMLESS = filled("{a12}"), 4111111111111111, "stays as it is"
SECRET_KEYS = ["password", "Cookie", "Authorization", "api_key", "client_secret"]
KEYS = ["old", "items", "note", "n", "card", "phone", "key", "token_url", "a b", "é", "pwd="]
LAYOUTS = [{}, {"indent": 2}, {"indent": 0}, {"separators": (",", ":")}, {"ensure_ascii": False}]
FRAGMENTS = [BEGIN, END, 'password="', "token=", "secret = '''", '"', "\\", "\n", "😀", "[", "{"]


class Inner(str):
    """A string that holds JSON."""


def document(rng, depth=0):
    """Data with `SECRET` only where it must go, and `HARMLESS` only where it must stay."""
    data = {}
    for key in rng.sample(KEYS + SECRET_KEYS, rng.randrange(1, 5)):
        data[key] = secret(rng) if key in SECRET_KEYS else value(rng, depth)
        if rng.random() < 0.3:
            data[f"last{len(data)}"] = HARMLESS
    return data


def secret(rng):
    nested = {"old": SECRET, "all": [48151623, {"one": SECRET}, None, [SECRET]]}
    return rng.choice([SECRET, 48151623, [SECRET, 48151623], [48151623], nested, [nested, nested]])


def value(rng, depth):
    match rng.randrange(7 if depth < 3 else 4):
        case 0:
            return rng.choice([CARD, -CARD, 2025550173, 1.5e300, 7, None, True, "", [], {}])
        case 1:
            return rng.choice(CASES)
        case 2 | 3:
            cuts = [case[: rng.randrange(60)] for case in rng.choices(CASES, k=2)]
            return " ".join(rng.choices(FRAGMENTS + cuts * 4, k=rng.randrange(1, 4)))
        case 4:
            return [value(rng, depth + 1) for _ in range(rng.randrange(4))]
        case 5:
            return document(rng, depth + 1)
    return Inner(json.dumps(document(rng, depth + 1), **rng.choice(LAYOUTS)))


def assert_same_shape(before, after):
    if isinstance(before, Inner):
        assert_same_shape(json.loads(before), json.loads(after))
    elif isinstance(before, dict):
        assert list(after) == list(before)
        for key in before:
            assert_same_shape(before[key], after[key])
    elif isinstance(before, list):
        assert isinstance(after, list)
        for pair in zip(before, after, strict=True):
            assert_same_shape(*pair)
    elif before == HARMLESS or before is None or before is True:
        assert after == before


def assert_redacted(data, output):
    assert_same_shape(data, json.loads(output))
    assert SECRET not in output and "48151623" not in output


@pytest.mark.parametrize("seed", range(4))
def test_json_stays_json_with_its_keys_in_one_call_and_in_a_stream(seed):
    rng = random.Random(seed)
    for _ in range(60):
        data = document(rng)
        text = json.dumps(data, **rng.choice(LAYOUTS))
        once = REDACTOR(text)
        assert_redacted(data, once)
        assert_redacted(data, streamed(text, itertools.repeat(rng.choice([1, 30, 500]))))
        assert_redacted(data, REDACTOR(once))


def test_json_stays_json_in_a_log_and_through_the_command(tmp_path):
    rng = random.Random(0)
    documents = [document(rng) for _ in range(60)]
    lines = list(map(json.dumps, documents))
    (tmp_path / "a.jsonl").write_text("\n".join(lines))
    copied = deedbook(tmp_path, "redact", "a.jsonl").stdout.split("\n")
    formatter = Formatter("sent: %(message)s")
    for data, line, copy in zip(documents, lines, copied, strict=True):
        assert_redacted(data, copy)
        logged = formatter.format(logging.makeLogRecord({"msg": line}))
        assert_redacted(data, logged.removeprefix("sent: "))


@pytest.mark.parametrize("wrap", [list, lambda items: {"body": Inner(json.dumps(items))}])
def test_a_long_line_of_json_stays_json_in_a_stream(wrap):
    rng = random.Random(1)
    data = wrap([*(document(rng) for _ in range(150)), {"password": [SECRET * 9000, 48151623]}])
    assert_redacted(data, streamed(json.dumps(data), itertools.repeat(5003)))


def test_a_stream_does_not_keep_a_long_string_of_json():
    REDACTOR('{"a": "jo@example.org"}')
    chunks = itertools.chain(['{"a": "'], itertools.repeat("some words " * 2000, 200), ['"}'])
    tracemalloc.start()
    try:
        for _ in REDACTOR.stream(chunks):
            pass
        assert tracemalloc.get_traced_memory()[1] < 1_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"password": 1234, "card": CARD}, {"password": "[SECRET]", "card": "[CARD]"}),
        ({"pin": {"a": "jo@example.org " * 1500}}, {"pin": {"a": "[SECRET]"}}),
        ([CARD, 7], ["[CARD]", 7]),
        ({"pin": {"a": [1, None], "b": "x"}}, {"pin": {"a": ["[SECRET]", None], "b": "[SECRET]"}}),
        ({"a": '{"pin": 1234}'}, {"a": '{"pin": "[SECRET]"}'}),
        ({"a": [BEGIN], "n": 2, "b": END}, {"a": [BEGIN], "n": 2, "b": END}),
        (
            {"a": 'pwd="x', "n": 2, "b": "pwd=y", "c": "jo@example.org"},
            {"a": 'pwd="[SECRET]', "n": 2, "b": "pwd=[SECRET]", "c": "[EMAIL]"},
        ),
        ({"jo@example.org": 1, "al@example.org": 2}, {"[EMAIL]": 1, "[EMAIL]#2": 2}),
        ({"password": {"type": "string"}}, {"password": {"type": "string"}}),
    ],
)
@pytest.mark.parametrize("layout", LAYOUTS[:3])
def test_only_the_values_change(before, after, layout):
    text, expected = json.dumps(before, **layout), json.dumps(after, **layout)
    assert REDACTOR(text) == "".join(REDACTOR.stream(text)) == expected
    for finding in reversed(REDACTOR.find(text)):
        text = text[: finding.start] + REDACTOR.token_for(finding, text) + text[finding.end :]
    assert text == expected


def test_json_stays_json_without_known_values():
    text = json.dumps({"a": 48151623, "b": json.dumps([48151623.5]), "c": "x 48151623"})
    assert json.loads(KnownValues(["48151623"]).redact(text, REDACTOR)) == {
        "a": "[MASKED]",
        "b": '["[MASKED]"]',
        "c": "x [MASKED]",
    }


def test_an_extra_of_a_log_record_keeps_its_keys():
    record = logging.makeLogRecord({"user": {"password": {"v1": "abc", SECRET: [1]}}})
    expected = {"password": {"v1": "[SECRET]", "[SECRET]": ["[SECRET]"]}}
    assert Formatter("%(user)s").format(record) == str(expected)


def test_an_own_pattern_that_crosses_values_hides_each():
    redactor = Redactor(patterns={"range": "from.*to"})
    assert redactor('{"a": "x from y", "n": 2, "b": "z to w"}') == (
        '{"a": "x [SECRET]", "n": "[SECRET]", "b": "[SECRET] w"}'
    )


@pytest.mark.parametrize(
    "case",
    [
        "{'password': {'old': '«abc»', 'new': ['«def»', «12»]}, 'n': 1}",
        "{ password: { old: '«abc»' }, n: 1 }",
        """password='«{"a": "b"}»' n=1""",
        'secret: |\n  «{"a": "b"}»\nport: 1',
    ],
)
def test_nested_values_go_outside_json_too(case):
    check(case, "secret")


def test_a_stream_may_be_cut_after_any_key_that_a_guess_has_run_over():
    members = [{"Authorization": [{"old": SECRET}], "password": SECRET}] * 600
    text = json.dumps(["secret = '''", *members], separators=(",", ":"))
    for size in range(33_000, 33_070, 7):
        assert SECRET not in streamed(text, itertools.repeat(size))
