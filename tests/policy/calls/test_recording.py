import dataclasses
import datetime
import errno
import os
import subprocess
import sys
import textwrap
import uuid

import pytest

from audit import AuditLog
from policy import Enforcer, Principal, WiringError, security
from tests.support.fixtures import ALICE, EVERYTHING, last, password, records, stored_bytes


@security(audit="full")
def echo(value):
    return value


class Unprintable:
    def __repr__(self):
        raise RuntimeError


@dataclasses.dataclass
class Order:
    id: str
    card: str


def cycle():
    items = [1]
    items.append(items)
    return items


@pytest.mark.parametrize(
    ("value", "recorded"),
    [
        (b"\x00\xff", "<2 bytes>"),
        (float("nan"), "nan"),
        (2**70, str(2**70)),
        (10**5000, "<int of 16610 bits>"),
        ("a\ud800b\0", "a\\ud800b\0"),
        (cycle(), [1, "[CYCLE]"]),
        (Unprintable(), "<Unprintable: unprintable>"),
        ({1: {"x"}, None: (2,)}, {"1": ["x"], "None": [2]}),
        (datetime.date(2027, 1, 2), "2027-01-02"),
        (uuid.UUID(int=1), "00000000-0000-0000-0000-000000000001"),
        ({"to": "jo@example.org", "password": "x"}, {"to": "[EMAIL]", "password": "[SECRET]"}),
        (4111111111111111, "[CARD]"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_any_argument_gives_a_record_and_reaches_the_body_as_it_was(
    as_alice, enforcer, value, recorded
):
    assert echo(value) is value
    assert (last(enforcer).params, last(enforcer).result) == ({"value": recorded}, recorded)


@pytest.mark.parametrize("place", [0, 1, 57, 99])
@pytest.mark.parametrize(
    ("cell", "recorded"),
    [
        ({"note": "plain"}, {"note": "plain"}),
        ({"note": "ask jo@example.org"}, {"note": "ask [EMAIL]"}),
        ({"note": "jo%40example.org"}, {"note": "[EMAIL]"}),
        ({"note": "TUL%49PS"}, {"note": "[MASKED]"}),
        ({"note": 482193}, {"note": "[MASKED]"}),
        ({"note": 4111111111111111}, {"note": "[CARD]"}),
        ({"note": float("nan")}, {"note": "nan"}),
        ({"note": "a\ud800"}, {"note": "a\\ud800"}),
        ({"note": {"password": "x"}}, {"note": {"password": "[SECRET]"}}),
        ({"Pin": "x7", "note": "x7"}, {"Pin": "[MASKED]", "note": "[MASKED]"}),
        ({"jo@example.org": 1}, {"[EMAIL]": 1}),
    ],
    ids=ascii,
)
def test_one_value_among_many_clean_rows_is_found(as_alice, enforcer, place, cell, recorded):
    def rows(other):
        return [{"sku": f"A-{n}", "note": n} | (other if n == place else {}) for n in range(100)]

    order = security(audit="params", mask="pin")(lambda lines, pin: None)
    order(rows(cell), ["tulips", 482193])
    assert last(enforcer).params == {"lines": rows(recorded), "pin": "[MASKED]"}
    if cell == recorded:
        assert last(enforcer).forms == "." * (2 + 3 * 100) + "?"


def test_texts_that_cannot_be_sifted_are_searched_one_by_one(as_alice, enforcer, monkeypatch):
    monkeypatch.setattr(enforcer.redactor, "may_change", lambda text: 1 / 0)
    echo(["plain", "jo@example.org", 4111111111111111])
    assert last(enforcer).params == {"value": ["plain", "[EMAIL]", "[CARD]"]}


def test_many_short_texts_share_the_budget_of_text(as_alice, enforcer):
    echo([{"note": "leave it at the door " * 5}] * 900)
    notes = [text for row in last(enforcer).params["value"] for text in row.values()]
    assert notes[0].startswith("leave")
    assert notes[-1] == "... [105 characters]"


def test_recording_consumes_no_iterator(as_alice):
    assert list(echo(iter([1, 2]))) == [1, 2]


def test_an_oversized_value_is_cut_after_redaction_with_its_size(as_alice, enforcer):
    text = "x " * 2045 + "jo@example.org " + "y " * 5_000_000
    echo(text)
    echo([{"n": list(range(1000))}] * 1000)
    first, second = records(enforcer)
    assert first.params["value"].endswith(f"x [EMAIL... [{len(text)} characters]")
    assert second.params["value"][-1] == "... [1000 items]"


def test_each_audit_level_records_what_it_says(as_alice, enforcer):
    for fields in (
        {},
        {"audit": "params"},
        {"audit": "full"},
        {"audit": "full", "sensitive": True},
    ):
        security(**fields)(lambda n: n + 1)(1)
    told = [(record.params, record.result) for record in records(enforcer)]
    assert told == [(None, None), ({"n": 1}, None), ({"n": 1}, 2), (None, None)]


def test_a_masked_value_is_in_no_parameter_result_or_nested_call(as_alice, enforcer, tmp_path):
    secret = password()

    @security(mask="card", audit="full")
    def pay(orders: list, note):
        return echo(f"charged {orders[0].card}")

    pay([Order("A", secret)], note=f"about {secret}")
    outer, inner = records(enforcer)
    assert outer.params == {"orders": [{"id": "A", "card": "[MASKED]"}], "note": "about [MASKED]"}
    assert (outer.result, inner.parent) == ("charged [MASKED]", outer.id)
    assert secret.encode() not in stored_bytes(tmp_path)


def test_who_called_is_stored_exactly(enforcer):
    who = Principal("jo@example.org", roles="a", version="1.2", attestation="sha256:ab")
    with enforcer.acting_as(who, EVERYTHING, conversation="c-1"):
        echo(1)
    (record,) = records(enforcer, principal="jo@example.org", conversation="c-1")
    (link,) = record.chain
    assert (link.roles, link.version, link.scope["unrestricted"]) == (("a",), "1.2", "a test")


def test_the_intent_is_on_record_before_the_body_runs(as_alice, enforcer):
    assert security()(lambda: last(enforcer).outcome)() == "running"


def test_the_digest_changes_with_the_policy_alone(as_alice, enforcer):
    for roles in ("billing", "billing", {"billing", "admin"}):
        security(roles=roles)(lambda: None)()
    one, same, other = (record.policy for record in records(enforcer))
    assert one == same != other


def test_a_subjects_values_go_when_the_subject_is_erased(as_alice, enforcer, tmp_path):
    person = password()
    security(subject="person", audit="full")(lambda person: echo(person))(person)
    assert [record.result for record in records(enforcer)] == [person, person]
    assert person.encode() not in stored_bytes(tmp_path)
    enforcer.log.erase(person)
    assert person not in repr(records(enforcer))


def test_a_full_disk_refuses_before_the_body_and_never_after(as_alice, monkeypatch, caplog):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    ran = []

    @security()
    def pay():
        ran.append(1)
        monkeypatch.setattr(os, "write", full)
        return "paid"

    assert pay() == "paid"
    with pytest.raises(WiringError, match="No space left"):
        pay()
    monkeypatch.undo()
    assert ran == [1]
    assert "could not be recorded" in caplog.text


def test_a_ledger_that_cannot_be_made_is_refused_at_start(tmp_path):
    (tmp_path / ".deedbook").write_text("a file, where the folder must go")
    with pytest.raises(WiringError, match=r"\.deedbook"):
        Enforcer.open(tmp_path)


def test_a_closed_enforcer_runs_nothing(tmp_path):
    with Enforcer.open(tmp_path) as enforcer:
        pass
    with enforcer.acting_as(ALICE, EVERYTHING), pytest.raises(WiringError, match="closed"):
        echo(1)
    with pytest.raises(WiringError, match="principal=missing"):
        echo(1)


def test_processes_that_start_at_once_share_one_keyring_and_ledger(tmp_path):
    program = textwrap.dedent("""
        from policy import Enforcer, Principal, Scope, security
        enforcer = Enforcer.open()
        with enforcer.acting_as(Principal("p"), Scope("*")):
            print(enforcer.log.keyring.id, security(name="job")(lambda: None)())
    """)
    command = [sys.executable, "-c", program]
    started = [subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) for _ in range(3)]
    assert len({process.communicate()[0] for process in started}) == 1
    with AuditLog.open(tmp_path) as log:
        assert [record.outcome for record in log.query(action="job")] == ["succeeded"] * 3
    assert (tmp_path / ".deedbook/keys.json").stat().st_mode & 0o777 == 0o600
    assert (tmp_path / ".deedbook").stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize("field", ["mask", "encrypt_params"])
def test_hiding_the_keyword_arguments_hides_each_one(as_alice, enforcer, field):
    secret = password()
    connect = security(audit="full", **{field: "options"})(lambda host, **options: options["pin"])
    assert (connect("db", pin=secret) == secret) is (field == "mask")
    assert last(enforcer).params["host"] == "db"
    assert secret not in repr(last(enforcer))


def test_a_decorator_that_conceals_the_signature_exposes_no_masked_value(as_alice, enforcer):
    def concealing(function):
        return lambda *args, **kwargs: function(*args, **kwargs)

    secret = password()
    security(audit="params", mask="card")(concealing(lambda order, card: None))("A-1", secret)
    assert last(enforcer).params == {"args": "[MASKED]"}
    security(audit="params", mask="card")(lambda *args, **kwargs: None)("A-1", card=secret)
    assert last(enforcer).params == {"args": ["A-1"], "card": "[MASKED]"}


def test_a_record_keeps_what_only_shares_a_stretch_with_a_masked_value(as_alice, enforcer):
    path = "/srv/notes/2027/january.txt"
    write = security(mask="content", audit="full")(lambda paths, content: paths[0])
    write([path], f"# a note that is kept in {path}, and says little else")
    assert (last(enforcer).params["paths"], last(enforcer).result) == ([path], path)
