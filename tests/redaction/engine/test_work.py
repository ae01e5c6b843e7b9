"""No text can make redaction work without end. Work is counted here, and never timed."""

import json
import sys
from contextlib import suppress

import pytest

from redaction import Redactor
from redaction.csv_text import redact_csv
from redaction.engine.re2_binding import Expression
from redaction.engine.scanner import triggers
from redaction.known_values import KnownValues
from redaction.rules import RULES
from redaction.rules.credentials import extents, private_keys
from redaction.work import SHARED, spend
from tests.redaction.marked import REDACTOR, filled

HOSTILE = ["pw=a&", "> password:\n>   old: hunter2\n", "password = a(", "+pw:\n+a\n", "pw=%41 "]
COSTLY = "pw=a&" * 4000
REAL = {
    "env": "S{n}_HOST=db.internal\nS{n}_PASSWORD={word}\nS{n}_API_KEY={word}{word}\n",
    "users": '{{"id":{n},"email":"u{n}@example.org","password":"{word}"}},',
    "people": "{n},u{n}@example.org,+1 415 555 {n:04},536-22-{n:04},4111 1111 1111 1111\n",
    "entries": "- name: SERVICE_{n}_PASSWORD\n  value: {word}\n",
    "manifest in a string": r"data:\n  password: c2hvcC1hZG1pbg==\n  api-key: {word}\n",
    "phones": "+1 415 555 {n:04}\n",
    "log": '81.2.7.9 - - [03/Jan/2027:02:55:45] "GET /a?token={word}&to=u%40example.org" 200\n',
}


def calls_in(function, *arguments):
    """How many functions are called. This count owes nothing to the one under test."""
    count = 0

    def note(frame, event, argument):
        nonlocal count
        count += event in ("call", "c_call")

    sys.setprofile(note)
    try:
        function(*arguments)
    finally:
        sys.setprofile(None)
    return count


@pytest.mark.parametrize("unit", HOSTILE)
def test_a_text_that_needs_too_much_work_is_withheld_after_a_bounded_amount(unit):
    text = "mail jo@example.org\n" + unit * (30_000 // len(unit))
    assert REDACTOR(text) == "[WITHHELD]"
    assert REDACTOR.find(text) == [(0, len(text), "withheld", "too-much-work", "critical")]
    assert calls_in(REDACTOR, text) < 20 * len(text)
    assert REDACTOR("pwd=hunter2") == "pwd=[SECRET]"


@pytest.mark.parametrize("kind", REAL)
def test_real_text_that_is_dense_with_values_needs_none_of_the_spare(kind, monkeypatch):
    monkeypatch.setattr("redaction.redactor.SPARE", 0)
    text = "".join(REAL[kind].format(n=n, word=filled(f"{{a16}}{n}")) for n in range(1, 200))
    assert REDACTOR(text) == "".join(REDACTOR.stream([text])) != text


def test_what_is_withheld_leaves_json_and_csv_valid():
    document = json.dumps({"note": COSTLY, "to": "jo@example.org"})
    assert json.loads(REDACTOR(document)) == "[WITHHELD]"
    assert json.loads(KnownValues(["note"]).redact(document, REDACTOR)) == "[WITHHELD]"
    rows = ["id,note\n", f'1,"{COSTLY}"\n', "2,fine\n"]
    assert "".join(redact_csv(rows, REDACTOR)) == 'id,note\n1,"[WITHHELD]"\n2,fine\n'


def test_cutting_a_text_into_many_gains_no_allowance():
    parts = [f"{n} {'pw=a&' * 100}" for n in range(100)]
    assert "WITHHELD" not in REDACTOR(parts[-1])
    *_, last, mail = REDACTOR.redact_data([*parts, "mail jo@example.org"])
    assert (last, mail) == ("[WITHHELD]", "mail [EMAIL]")
    assert "WITHHELD" not in REDACTOR(parts[-1])


def test_a_credential_in_a_withheld_text_is_still_known_elsewhere():
    known = KnownValues([])
    known.add_credentials([f"postgres://app:tulips-in-spring@db {COSTLY}"], REDACTOR)
    assert "tulips" not in known.redact("tulips-in-spring was refused", REDACTOR)


def test_a_stream_has_no_limit():
    assert "".join(REDACTOR.stream([COSTLY])) == "pw=[SECRET]&" * 4000


def test_code_stays_however_many_names_of_secrets_it_has():
    code = "token = read(path)\n" * 300
    assert REDACTOR(code) == code


@pytest.mark.parametrize(
    "head", ["PuTTY-User-Key-File-2: a ", "---BEGIN PRIVATE KEY x ", "---begin private key x\n"]
)
def test_the_text_after_each_first_line_of_a_key_is_read_once(head, monkeypatch):
    scattered, read = private_keys._SCATTERED, []

    class Counted:
        def finditer(self, text, position):
            for found in scattered.finditer(text, position):
                read.append(found)
                yield found

    monkeypatch.setattr(private_keys, "_SCATTERED", Counted())
    assert "[SECRET]" in "".join(Redactor(kinds="secret").stream([head * 300]))
    assert 300 <= len(read) <= 300 * 12


@pytest.mark.parametrize(
    ("unit", "end"),
    [("key=", "pwd=a\\\nhunter2"), ("key=", "pwd=a -> hunter2"), ("echo ", "hunter2 | sudo -S")],
)
def test_a_run_of_candidates_that_share_their_end_is_read_once(unit, end):
    assert "hunter2" not in REDACTOR(unit * 300 + end)
    data = (unit * 300 + end).encode()
    for rule in RULES:
        locator, lengths = Expression(rule.locator), []

        def counted(*arguments, match=locator.match, lengths=lengths):
            groups = match(*arguments)
            lengths.append(groups[0][1] - groups[0][0])
            return groups

        locator.match = counted
        list(locator.spans(data, [(0, len(data))]))
        assert sum(lengths) <= 2 * len(data), rule.name


def test_an_interruption_leaves_later_texts_their_whole_allowance():
    lines, reached, target = "".join(REAL["phones"].format(n=n) for n in range(3)), 0, 0

    def interrupt(frame, event, argument):
        nonlocal reached
        if frame.f_code.co_filename.endswith(("redactor.py", "work.py", "data.py")):
            reached += frame.f_code.co_name != "spend"
            if reached == target:
                raise KeyboardInterrupt
            return interrupt
        return None

    while reached >= target:
        reached, target = 0, target + 1
        with suppress(KeyboardInterrupt):
            sys.settrace(interrupt)
            try:
                REDACTOR.redact_data([lines])
            finally:
                sys.settrace(None)
        spend(10**9)  # outside a text there is no limit to pass
        assert SHARED.get() is None
    assert target > 20


@pytest.mark.parametrize("unit", ["pw aa ", "password for a ", "pw = a ", "secret, ", "dob | "])
def test_what_follows_a_name_is_not_read_over_any_number_of_other_names(unit):
    """If a match can hold the whole run, each of its names would have the rest of it read."""
    ends = [r"from \"a", "is hunter2", r"\"", r"\n", "\n--+--\n"]
    for source in triggers(RULES).values():
        expression = Expression(source.replace("(?P<value>", "(?:"))
        for end in ends if "pass" in source else ():
            data = (unit * 200 + end).encode()
            assert all(b - a < 400 for a, b in expression.spans(data, [(0, len(data))])), source


@pytest.mark.parametrize("unit", [r"\"password\":\n", ",/?token=a,b"])
def test_a_value_that_ends_early_in_a_long_word_does_not_read_the_rest(unit, monkeypatch):
    word, read = extents._WORD, []

    class Counted:
        def match(self, text, start, end):
            read.append(min(end, len(text)) - start)
            return word.match(text, start, end)

    monkeypatch.setattr(extents, "_WORD", Counted())
    list(REDACTOR.stream([f'"{unit * 500}"']))
    assert 500 < sum(read) < 500 * 1000


def test_the_rows_of_one_dump_are_not_read_for_every_dump_above_them():
    unit = "COPY t (a, password) FROM stdin;\na\t\t"
    small, large = (calls_in(lambda n=n: list(REDACTOR.stream([unit * n]))) for n in (100, 400))
    assert large < 5 * small
