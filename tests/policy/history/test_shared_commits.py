"""Calls that share one transaction get what they would have got one after another."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from functools import partial

import pytest

from audit.errors import StoreUnavailable
from audit.state import quotas, transactions
from audit.state.shared_commits import StoreJob
from audit.stores import statements
from policy import Scope, security
from policy.calls.reserving import reservation
from tests.policy.history.tools import (
    ANYTHING,
    MAIL,
    denial,
    effect,
    fetch,
    quota,
    refund,
    send_email,
)
from tests.support.fixtures import ALICE
from tests.support.servers import eventually

EACH = quota('{ max = 10, window = "100s", of = "amount", per = ["params.customer"] }')


@pytest.fixture
def opened(under, store_url, clock, monkeypatch):
    """Opens an enforcer on each kind of store, whose time follows `clock`."""

    def open(policy):
        enforcer = under(policy, store_url)
        monkeypatch.setattr(enforcer.log.store, "now", lambda _: round(clock.time() * 10**6))
        enforcer.services.history.change(lambda state: None, [])  # the first prune comes with it
        return enforcer

    return open


@contextmanager
def held_up(enforcer):
    """Keep the committing thread busy, and yield the queue in which jobs wait meanwhile."""
    commits, busy, go_on = enforcer.services.history.commits, threading.Event(), threading.Event()
    commits.submit(StoreJob(lambda state: (busy.set(), go_on.wait(60))))
    assert busy.wait(60)
    try:
        yield commits._waiting
    finally:
        go_on.set()


def together(enforcer, calls):
    """Make the calls in one batch, in this order, and return their futures."""
    with ThreadPoolExecutor(len(calls)) as threads, held_up(enforcer) as waiting:
        futures = []
        for call in calls:
            futures.append(threads.submit(copy_context().run, call))
            eventually(lambda: waiting.qsize() == len(futures))
    return futures


def refunds(enforcer, *calls):
    return [f.result() for f in together(enforcer, [partial(effect, refund, *c) for c in calls])]


def stored(enforcer):
    """Each counter's total, once it is shown to be the sum of its uses."""
    with enforcer.log.store.reading() as connection:
        totals = statements.run(connection, "SELECT key, total FROM history_counters")
        uses = statements.run(connection, "SELECT counter, amount FROM history_uses")
    for key, total in totals:
        assert int(total) == sum(int(amount) for counter, amount in uses if counter == key)
    return sorted(int(total) for _, total in totals)


def test_random_batches_are_decided_as_their_calls_would_be_in_turn(opened, clock):
    enforcer, chance = opened(EACH + 'cost = "amount"'), random.Random(18)
    now, left, counted, expected = 0, 150, [], []
    with enforcer.acting_as(ALICE, Scope("*", budget=left)):
        for _ in range(16):
            calls = [(chance.choice("abc"), chance.randint(1, 5)) for _ in range(6)]
            for customer, amount in calls:
                used = sum(a for at, c, a in counted if c == customer and at > now - 100)
                expected.append("allow" if used + amount <= 10 and amount <= left else "deny")
                if expected[-1] == "allow":
                    counted.append((now, customer, amount))
                    left -= amount
            assert refunds(enforcer, *calls) == expected[-6:]
            assert enforcer.remaining_budget() == left
            stored(enforcer)
            clock.advance(step := chance.choice([20, 50, 50, 100]))
            now += step
    assert left < 3 and expected.count("deny") > 20


def test_a_label_holds_back_the_calls_behind_it_in_its_batch(opened):
    enforcer, send = opened(MAIL), send_email
    calls = [partial(effect, action, "a@b.test") for action in (send, fetch, send, fetch)]
    with enforcer.acting_as(ALICE, ANYTHING):
        assert [f.result() for f in together(enforcer, calls)] == ["allow"] * 2 + ["deny", "allow"]
        assert [label.calls for label in enforcer.history.labels()] == [2]


@pytest.mark.parametrize("fault", ["while it runs", "when its rows are written"])
def test_a_job_that_fails_harms_no_other_and_leaves_nothing(opened, fault):
    def faulty(state):
        state.save(quotas.COUNTERS, ("faulty", "null", None, "{}", "1", 0, 2**62))
        if fault == "while it runs":
            raise ZeroDivisionError
        state.save(quotas.COUNTERS, ("no tenant", None, None, "{}", "1", 0, 2**62))

    enforcer = opened(EACH + 'cost = "amount"')
    call = partial(effect, refund, "a", 4)
    with enforcer.acting_as(ALICE, Scope("*", budget=100)):
        change = partial(enforcer.services.history.change, faulty, [])
        first, failed, *rest = together(enforcer, [call, change, call, call])
        assert failed.exception() is not None
        assert [each.result() for each in (first, *rest)] == ["allow", "allow", "deny"]
        assert (enforcer.remaining_budget(), stored(enforcer)) == (92, [8])


def test_what_is_given_back_is_there_for_the_next_call_of_the_batch(under):
    arrived, refuse = threading.Event(), threading.Event()

    def hook(call):
        return call.params["amount"] != 9 or not (arrived.set(), refuse.wait(60))

    enforcer = under(EACH + 'cost = "amount"', before=[hook])
    with enforcer.acting_as(ALICE, Scope("*", budget=10)), ThreadPoolExecutor(2) as threads:
        refused = threads.submit(copy_context().run, denial, refund, "a", 9)
        assert arrived.wait(60)
        with held_up(enforcer) as waiting:
            refuse.set()
            eventually(lambda: waiting.qsize() == 1)
            behind = threads.submit(copy_context().run, effect, refund, "a", 8)
            eventually(lambda: waiting.qsize() == 2)
        assert (refused.result().code, behind.result()) == ("hook", "allow")
        assert (enforcer.remaining_budget(), stored(enforcer)) == (2, [8])


@pytest.mark.parametrize("cut", ["before the commit", "after it"])
def test_what_an_outage_kept_from_coming_back_comes_back_once(under, store_url, monkeypatch, cut):
    @contextmanager
    def failing(**how):
        if cut == "after it":
            with real(**how) as connection:
                yield connection
        raise StoreUnavailable("the connection is lost")

    def hook(call):
        if call.params["amount"] == 9:
            monkeypatch.setattr(store, "transaction", failing)
        return call.params["amount"] != 9

    enforcer = under(EACH + 'cost = "amount"', store_url, before=[hook])
    store, real = enforcer.log.store, enforcer.log.store.transaction
    with enforcer.acting_as(ALICE, Scope("*", budget=10)):
        assert denial(refund, "a", 9).code == "hook"
        if cut == "before the commit":
            assert denial(refund, "a", 1).code == "unavailable"
        monkeypatch.setattr(store, "transaction", real)
        assert [effect(refund, "a", amount) for amount in (7, 1)] == ["allow"] * 2
        assert (enforcer.remaining_budget(), stored(enforcer)) == (2, [8])


def test_a_call_that_stopped_waiting_takes_nothing(opened, monkeypatch):
    @security(quota={"max": 5, "window": "1h"}, timeout=0.05)
    def hurried(): ...

    monkeypatch.setattr(reservation, "_LEAST_WAIT", 0)
    monkeypatch.setattr(reservation.Reservation, "give_back", lambda self: None)  # it comes late
    enforcer = opened("")
    with enforcer.acting_as(ALICE, ANYTHING), held_up(enforcer):
        assert denial(hurried).code == "unavailable"
    enforcer.services.history.change(lambda state: None, [])
    assert stored(enforcer) == []


def test_a_batch_runs_as_many_statements_for_twelve_calls_as_for_two(opened, clock, monkeypatch):
    def counting(connection, sql, *values):
        ran.append(sql)
        return real(connection, sql, *values)

    def statements_for(calls):
        ran.clear()
        assert refunds(enforcer, *((f"c{n}", 1) for n in range(calls))) == ["allow"] * calls
        return len(ran)

    enforcer, ran, real = opened(EACH + 'cost = "amount"'), [], statements.run
    monkeypatch.setattr(statements, "run", counting)
    monkeypatch.setattr(transactions, "run", counting)
    with enforcer.acting_as(ALICE, Scope("*", budget=100)):
        assert statements_for(2) == statements_for(12) == 5
        for calls in 2, 12:  # each finds that its counter's earlier calls have left the window
            clock.advance(101)
            assert statements_for(calls) == 7
    assert stored(enforcer) == [1] * 12
