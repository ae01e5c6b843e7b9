"""A query through an index finds what a look at every record would, and looks at few."""

import random
from datetime import timedelta
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.config import Config

from audit import migrations
from audit.model.entries import WouldDeny, now
from audit.model.selectors import matcher
from audit.query import searches
from audit.stores import summaries
from tests.audit.calls import HOUR, call, ids, intent, outcome, sql

PEOPLE = ["ann", "Ann", "bob", "bot", "x" * 3000]
ACTIONS = ["Pay.out", "PAY.OUT", "Pay.in", "Mail.out", "Pay%.ß", "Pay." + "y" * 3000 + ".out"]
SELECTORS = ["pay.out", "Pay.*", "*.OUT", "Pay?.*", "*", "none", "*y.out"]


def mixed(log, count=60):
    """Record calls that often start together, and return each one's subject."""
    dice, origin, subjects = random.Random(4), now() - HOUR, {}
    for _ in range(count):
        above = dice.choices(PEOPLE, k=dice.choice([0, 1, 2, 3, 90]))
        begun = intent(
            *(dice.choice(ACTIONS), dice.choice(PEOPLE)),
            started=origin + dice.randrange(20),
            grantors=above,
            tenant=dice.choice("ab"),
            history=dice.choice([None, "chat", "a\0b"]),
        )
        subjects[begun.id] = dice.choice([None, "jo", "al"])
        log.write(begun, outcome(begun), subjects[begun.id])
    return subjects


def cases(subjects):
    for selector in SELECTORS:
        matches = matcher(selector, ignore_case=True)
        yield {"action": selector}, lambda r, matches=matches: matches(r.action)
    for who in (*PEOPLE, "nobody"):
        asked = {"principal": who, "on_behalf": True}
        yield asked, lambda r, who=who: who in [link.principal for link in r.chain]
    yield {"history": "a\0b"}, lambda r: r.history == "a\0b"
    yield {"subject": "jo"}, lambda r: subjects[r.id] == "jo"
    yield {"subject": "nobody"}, lambda r: False
    yield (
        {"subject": "al", "action": "Pay.*", "tenant": "a"},
        lambda r: (subjects[r.id], r.action[:4].lower(), r.tenant) == ("al", "pay.", "a"),
    )


def test_branches_give_each_record_once_and_in_order(log, monkeypatch):
    monkeypatch.setattr("audit.query.view.PAGE", 25)
    assert_found(log, mixed(log))


@pytest.mark.parametrize("limit", ["MOST_VALUES", "MOST_BRANCHES"])
def test_too_many_values_for_branches_give_the_same(open_log, monkeypatch, limit):
    monkeypatch.setattr(searches, limit, 1)
    assert_found(log := open_log(url="memory:"), mixed(log, 30))


def assert_found(log, subjects):
    everything = list(log.query())
    for asked, wanted in cases(subjects):
        expected = ids(filter(wanted, everything))
        assert ids(log.query(**asked)) == expected, asked
        assert ids(log.query(newest_first=True, **asked)) == expected[::-1]
        assert log.count(**asked) == len(expected)
        assert sum(group.count for group in log.stats("tenant", **asked)) == len(expected)


def test_the_work_of_a_query_does_not_grow_with_other_records(open_log):
    log, steps = open_log(url="memory:"), []
    named = {"event": "e", "trace": "t", "history": "h", "code": "budget", "tenant": "a"}
    others = {"grantors": ("ann", "relay"), "subject": "jo", "would_deny": (WouldDeny("limit"),)}
    for action in ("Old.one", "Old.two"):
        call(log, action, ago=HOUR, **others, **named)
    queries = [
        *({name: value, "tenant": "a"} for name, value in named.items() if name != "tenant"),
        *({"principal": who, "on_behalf": True, "tenant": "a"} for who in ("ann", "relay")),
        *({"action": selector, "tenant": "a"} for selector in ("old.one", "Old.*")),
        {"trace": "t", "principal": "alice", "action": "*e"},
        {"subject": "jo", "tenant": "a"},
        {"would_deny": True, "tenant": "a", "since": "1d", "until": "0s"},
    ]

    def work_after(more):
        for _ in range(more):
            call(log, tenant="a", grantors=("bob", "other"))
        log.flush()
        with log.store.reading() as connection:
            connection.connection.driver_connection.set_progress_handler(lambda: steps.append(1), 1)
        for asked in queries:
            steps.clear()
            assert next(log.query(newest_first=True, **asked)) and log.count(**asked)
            yield len(steps)

    few, many = list(work_after(10)), list(work_after(1000))
    assert [asked for asked, a, b in zip(queries, few, many, strict=True) if b > a + 500] == []


def test_an_upgrade_fills_the_columns_and_the_summaries(log, monkeypatch):
    monkeypatch.setattr(summaries, "BLOCK", 4)
    monkeypatch.setattr(summaries, "_PARTS", 4)
    subjects = mixed(log, 30)
    call(log, apart=True, subject="al", ago=2 * HOUR)

    def answers():
        found = [ids(log.query(**asked)) for asked, _ in cases(subjects)]
        summary = log.summary("1d", "0s", every=timedelta(days=1), top=9)
        return found, summary, sql(log, "SELECT width, start FROM ledger_summaries ORDER BY 1, 2")

    before = answers()
    with log.store.transaction() as connection:
        (new := sa.MetaData()).reflect(connection)
        rows = {name: connection.execute(t.select()).all() for name, t in new.tables.items()}
        new.drop_all(connection)
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(Path(migrations.__file__).parent))
        command.upgrade(config, "0004")
        (old := sa.MetaData()).reflect(connection)
        for name, table in old.tables.items():
            if name != migrations.VERSION_TABLE and rows[name]:
                kept = [{key: row._mapping[key] for key in table.c.keys()} for row in rows[name]]  # noqa: SIM118
                connection.execute(table.insert(), kept)
    log.store.close()
    log.store.migrate(create=False)
    assert answers() == before and len(before[2]) == 10
    assert log.verify().records == 31
