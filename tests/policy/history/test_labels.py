import sqlite3
import subprocess
import sys
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass

import pytest

from policy import ApprovalRequired, WiringError, security
from policy.clock import SYSTEM
from tests.policy.history.tools import (
    ANYTHING,
    ASKING,
    MAIL,
    OWNER,
    add_contact,
    denial,
    effect,
    fetch,
    look_up,
    refund,
    search_contacts,
    send_email,
    verify,
)
from tests.support import needs
from tests.support.fixtures import ALICE, last, password, stored_bytes, write_policy
from tests.support.servers import eventually

BOB, EVE = "bob@acme.test", "eve@evil.test"
VERIFIED = """
[[action]]
match = "refund"
requires = { action = "verify", same = ["customer"], within = "10m" }
"""


@pytest.fixture
def mailing(under):
    enforcer = under(MAIL)
    with enforcer.acting_as(ALICE, ANYTHING):
        yield enforcer


def test_a_label_holds_even_if_its_body_fails_and_the_refusal_names_that_call(mailing):
    send_email(EVE)
    with pytest.raises(OSError):
        fetch(fails=True)
    setter = last(mailing).id
    refused = denial(send_email, EVE)
    assert (refused.code, refused.retry_after) == ("history", None)
    assert setter in refused.reason and EVE not in refused.reason
    assert [(each.name, each.record) for each in mailing.history.labels()] == [
        ("untrusted", setter)
    ]


def test_a_label_outlives_a_process_that_dies_in_its_body(under, tmp_path):
    enforcer = under(MAIL, None)
    script = """if True:
        import os
        from policy import *
        def fetch(): os._exit(7)
        with Enforcer.open().acting_as(Principal("alice", tenant="acme"), Scope("*"), session="s"):
            security(fetch)()
    """
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == 7
    with enforcer.acting_as(ALICE, ANYTHING, session="s"):
        assert effect(send_email, EVE) == "deny"


def test_every_value_must_be_known_exactly(mailing):
    mailing.vouch(f'Mail the notes ("{BOB}"), then <ann@acme.test>. Order 17!')
    mailing.vouch(["Carol Jones"])
    fetch()
    known = BOB, [BOB, "ann@acme.test"], 17, "Carol Jones", None, []
    assert {effect(send_email, each) for each in known} == {"allow"}
    unknown = BOB.upper(), f"{BOB} ", f"{BOB},{EVE}", [BOB, [EVE]], "Carol", {EVE: BOB}, iter([BOB])
    assert {effect(send_email, each) for each in unknown} == {"deny"}
    assert effect(send_email, BOB, cc=EVE) == effect(send_email, "") == "deny"


@pytest.mark.parametrize(
    ("text", "value"),
    [
        (f"cc:{BOB},ann@acme.test", BOB),
        (f"Tell **{BOB}**.", BOB),
        (f"请发给{BOB}。", BOB),
        ("See [this](https://example.org/b).", "https://example.org/b"),
        ("Read https://example.org/wiki/Foo_(bar).", "https://example.org/wiki/Foo_(bar)"),
    ],
)
def test_an_address_is_known_however_the_user_wrote_it(mailing, text, value):
    mailing.vouch(text)
    fetch()
    assert (effect(send_email, value), effect(send_email, value[1:])) == ("allow", "deny")


def test_the_start_of_a_url_does_not_become_known(mailing):
    mailing.vouch("Read https://example.org/a,b")
    fetch()
    assert effect(send_email, "https://example.org/a") == "deny"


def test_rows_of_sqlite_and_other_collections_vouch(under):
    @security(vouches=["email"])
    def find(rows):
        return rows

    with closing(sqlite3.connect(":memory:")) as database:
        database.row_factory = sqlite3.Row
        row = database.execute("SELECT ? AS email", [BOB]).fetchone()
    enforcer = under(MAIL)
    for rows in [row], deque([row]), {1: row}.values():
        with enforcer.acting_as(ALICE, ANYTHING):
            find(rows)
            fetch()
            assert effect(send_email, BOB) == "allow"


def test_a_value_is_not_absent_when_it_comes_in_another_shape(under):
    enforcer = under(MAIL.replace('"to", "cc"', '"to.address"'))
    with enforcer.acting_as(ALICE, ANYTHING):
        enforcer.vouch([BOB])
        fetch()
        assert {effect(send_email, to) for to in ({}, [{"address": BOB}])} == {"allow"}
        others = EVE, {"Address": EVE}, {"address[]": EVE}, 7
        assert {effect(send_email, to) for to in others} == {"deny"}


def test_a_misspelt_parameter_in_a_file_lets_nothing_through(under):
    with under(MAIL.replace('"to", "cc"', '"too"')).acting_as(ALICE, ANYTHING):
        fetch()
        assert effect(send_email, EVE) == "deny"


def test_a_result_vouches_only_for_its_paths(mailing):
    fetch()
    look_up(BOB)
    assert [effect(send_email, to) for to in (BOB, "note@evil.test")] == ["allow", "deny"]


@dataclass
class Card:
    email: str


CARDS = {
    "plain": EVE,
    "respelt": f" {EVE.upper()}",
    "in text": f"Eve <{EVE}>",
    "in a list with no spaces": f"{BOB},{EVE}",
    "in a vCard": f"BEGIN:VCARD\nEMAIL;TYPE=work:{EVE}\nEND:VCARD".encode(),
    "in JSON text": f'{{"email":"{EVE}"}}',
    "in a URL": f"https://crm.test/contacts/{EVE}?add=1",
    "a key": {"contacts": {EVE: "Eve"}},
    "nested": [Card(EVE)],
    "too many to note": [str(n) for n in range(10_001)],
}


@pytest.mark.parametrize("card", CARDS.values(), ids=CARDS)
def test_an_agent_cannot_add_a_contact_and_then_look_it_up(mailing, card):
    fetch()
    add_contact(card)
    look_up(EVE)
    assert effect(send_email, EVE) == "deny"
    mailing.vouch(EVE)
    send_email(EVE)


@pytest.mark.parametrize(
    ("passed", "found", "sending"),
    [
        ("iban=DE0212030000;name=x", "DE0212030000", "deny"),
        ("tel:+15550100", "+15550100", "deny"),
        (EVE, f"Eve <{EVE}>", "deny"),
        ("carol@acme.test, Bob", BOB, "allow"),
        ("https://wiki.test/news", "https://wiki.test/rota", "allow"),
        ("2031-05-13 10:30", "13", "allow"),
    ],
)
def test_a_value_counts_as_passed_in_a_longer_text_but_not_for_sharing_a_part(
    mailing, passed, found, sending
):
    fetch()
    add_contact(passed)
    look_up(found)
    assert effect(send_email, found) == sending


def test_a_second_spelling_beside_a_checked_parameter_lets_nothing_through(under):
    @security(name="verify")
    def verify_anyone(**fields): ...

    @security(name="send_email")
    def send_anything(**fields): ...

    enforcer = under(MAIL + VERIFIED)
    with enforcer.acting_as(ALICE, ANYTHING):
        verify_anyone(customer="ann", Customer="eve")
        assert effect(refund, "ann") == "deny"
        verify_anyone(customer="ann")
        refund("ann")
        enforcer.vouch(BOB)
        fetch()
        send_anything(to=BOB)
        assert effect(send_anything, **{"to": BOB, "to[]": EVE}) == "deny"


def test_what_was_passed_before_any_label_can_be_vouched_for(mailing):
    add_contact(BOB)
    fetch()
    look_up(BOB)
    send_email(BOB)


def test_vouches_needs_the_exact_name_and_a_result_that_was_released(under):
    for policy, after in [
        (MAIL.replace("search_contacts", "Search_Contacts"), []),
        (MAIL, [lambda call, result: call.action != "search_contacts"]),
    ]:
        with under(policy, after=after).acting_as(ALICE, ANYTHING):
            fetch()
            effect(look_up, BOB)
            assert effect(send_email, BOB) == "deny"


def test_a_generator_vouches_for_each_item_as_it_is_yielded(mailing):
    fetch()
    found = search_contacts(lambda: ({"email": each} for each in (BOB, EVE)))
    next(found)
    assert [effect(send_email, to) for to in (BOB, EVE)] == ["allow", "deny"]


def test_rules_in_code_hear_of_calls_that_declare_none(under):
    directory = security(vouches=["."])(lambda: [BOB, EVE])
    reading = security(labels=["read"])(lambda: None)
    rules = {"labels": ["read"], "unless_known": ["to"]}
    sending = security(after=rules, requires={"action": "verify"})(lambda to: None)
    with under("") as enforcer, enforcer.acting_as(ALICE, ANYTHING):
        reading(), add_contact(EVE), directory()
        assert effect(sending, BOB) == "deny"
        verify("anyone")
        assert [effect(sending, to) for to in (BOB, EVE)] == ["allow", "deny"]


def test_known_values_are_stored_only_as_digests(under, tmp_path):
    said, found, passed = password(), password(), password()
    with under(MAIL, None) as enforcer, enforcer.acting_as(ALICE, ANYTHING):
        enforcer.vouch(said), fetch(), add_contact(passed), look_up(found)
        send_email([said, found])
    assert not any(each.encode() in stored_bytes(tmp_path) for each in (said, found, passed))


def test_vouching_needs_a_principal_and_single_values(under):
    enforcer = under(MAIL)
    with pytest.raises(WiringError, match="principal=missing"):
        enforcer.vouch(BOB)
    with enforcer.acting_as(ALICE, ANYTHING), pytest.raises(TypeError, match="not a dict"):
        enforcer.vouch([{"to": BOB}])


def test_an_approval_lets_one_held_call_through(under):
    enforcer = under(ASKING)
    with enforcer.acting_as(ALICE, ANYTHING, session="s"):
        fetch()
        setter = last(enforcer).id
        assert enforcer.decide(send_email, {"to": EVE}).effect == "ask"
        assert not enforcer.approvals.waiting()
        with pytest.raises(ApprovalRequired) as asked:
            send_email(EVE)
        assert setter in last(enforcer).reason
    with enforcer.acting_as(OWNER, ANYTHING):
        enforcer.approvals.grant(asked.value.request)
    with enforcer.acting_as(ALICE, ANYTHING, session="s"):
        send_email(EVE)
        assert last(enforcer).approvers == ("olga",)
        assert effect(send_email, EVE) == "ask"


def test_a_held_call_can_wait_for_its_approval(under):
    def approve():
        with enforcer.acting_as(OWNER, ANYTHING):
            enforcer.approvals.grant(eventually(enforcer.approvals.waiting)[0].id)

    enforcer = under(ASKING, clock=SYSTEM)
    with ThreadPoolExecutor(1) as pool, enforcer.acting_as(ALICE, ANYTHING, approval_wait="1m"):
        fetch()
        pool.submit(approve)
        send_email(EVE)
    assert list(enforcer.log.query(action="send_email"))[-1].approvers == ("olga",)


def test_a_grant_from_before_the_label_does_not_stand_for_its_approvers(under):
    enforcer = under(ASKING.replace('["owner"]', '["security"]') + 'approvers = ["owner"]')
    with enforcer.acting_as(ALICE, ANYTHING), pytest.raises(ApprovalRequired) as asked:
        send_email(EVE)
    with enforcer.acting_as(OWNER, ANYTHING):
        enforcer.approvals.grant(asked.value.request)
    with enforcer.acting_as(ALICE, ANYTHING):
        fetch()
        assert effect(send_email, EVE) == "ask"


def test_a_requirement_needs_a_recent_success_with_the_same_values(under, clock):
    enforcer = under(VERIFIED)
    with enforcer.acting_as(ALICE, ANYTHING):
        with pytest.raises(ValueError, match="no such customer"):
            verify("ann", fails=True)
        assert "no call of `verify`" in denial(refund, "ann").reason
        verify("ann"), verify(None)
        assert [effect(refund, each) for each in ("ann", "Ann", None)] == ["allow", "deny", "deny"]
        clock.advance(601)
        assert effect(refund, "ann") == "deny"
        verify("ann"), refund("ann")
    with enforcer.acting_as(ALICE, ANYTHING):
        assert effect(refund, "ann") == "deny"


def test_an_observed_label_counts_only_for_observed_checks(under):
    policy = MAIL.replace('labels = ["untrusted"]\n', 'labels = ["untrusted"]\nobserve = true\n')
    trial = 'observe = true\nafter = { labels = ["untrusted"], unless_known = ["to"] }'
    real = 'match = "verify"\nlabels = ["untrusted"]'
    enforcer = under(f'{policy}[[action]]\nmatch = "send_email"\n{trial}\n[[action]]\n{real}')
    with enforcer.acting_as(ALICE, ANYTHING):
        fetch(), add_contact(BOB), look_up(BOB)
        send_email(EVE)
        assert [each.code for each in last(enforcer).would_deny] == ["history"]
        verify("anyone")
        assert effect(send_email, EVE) == "deny"
        send_email(BOB)  # it was passed under an observed label only
        assert [each.code for each in last(enforcer).would_deny] == ["history"]


def test_an_observing_enforcer_refuses_nothing_and_asks_nobody(under):
    enforcer = under(ASKING + 'quota = { max = 1, window = "1h" }', observe=True)
    fetch(), send_email(EVE), send_email(EVE)
    assert {"approval", "quota"} <= {each.code for each in last(enforcer).would_deny}
    assert not enforcer.approvals.waiting()


def test_while_the_store_is_down_a_call_that_needs_history_is_denied(under, tmp_path):
    enforcer = under(MAIL, None)
    with enforcer.acting_as(ALICE, ANYTHING):
        ledger = tmp_path / ".deedbook" / "ledger.db"
        ledger.rename(tmp_path / "away")
        for action in fetch, send_email, lambda: add_contact(EVE):
            assert denial(action).code == "unavailable"
        assert security(lambda: "needs none")() == "needs none"
        (tmp_path / "away").rename(ledger)
        send_email(EVE)


def test_a_rego_rule_sees_the_labels(under, tmp_path):
    needs.program("opa")
    write_policy(tmp_path, "package mail\nallow if count(input.context.labels) == 0", "mail.rego")
    enforcer = under(MAIL + '[[action]]\nmatch = "refund"\npolicy = "mail.allow"')
    with enforcer.acting_as(ALICE, ANYTHING):
        refund(), fetch()
        assert denial(refund).code == "rule"
