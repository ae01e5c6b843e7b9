"""Values that a neighbour gives away, in `redact_data` and in a call's record alike."""

import copy
import json
from collections import deque, namedtuple
from pathlib import Path

import pytest

from policy import security
from redaction import Redactor
from tests.support.fixtures import last

X = "Tulip42x"
GOES = [
    {"name": "DB_PASSWORD", "value": X},
    [{"name": "PORT", "value": "80"}, {"Key": "api_token", "Value": X}] * 20,
    {"detail": [{"type": "string_too_short", "loc": ["body", "password"], "input": X}]},
    {"field": "password", "rejectedValue": X},
    {"field": "password", "from": X, "to": X},
    {"value": X, "msg": "Invalid value", "path": "password"},
    {"op": "replace", "path": "/password", "value": X},
    {"columns": ["id", "password"], "rows": [[1, X], [2, None]]},
    {"fields": [{"name": "id"}, {"name": "cvv"}], "data": [[1, X]]},
    [["id", "user", "password"], [1, "jo", X], [2]],
    ["app", "--password", X, "--retries", 3],
    ["docker", "login", "-u", "jo", "-p", X],
    ["curl", "-u", f"jo:{X}"],
    [[1, "smtp_password", X], [2, "port", "25"]],
    {"columns": [["id", 23, None], ["password", 25, None]], "fields": None, "rows": [[[1], X]]},
    {"command": "redis-cli", "args": ["-a", X]},
    {"sql": "UPDATE users SET password=? WHERE id=?", "params": [X, 7]},
    {"url": "https://example.org", "auth": ["admin", X]},
    {"Name": "/prod/db/main", "Type": "SecureString", "Value": X},
    {"path": "/password", "old": X, "new": X},
    [["user", "password", None], ["user", X, "user"], ["bob", X, "user"]],
    {"NO_REPLY_PASSWORD": X},
    ["Host", "example.org", "X-Api-Key", X],
    [*"abc" * 100, "--password", X],
    [["Authorization", X], ["Accept", "*/*"]],
    [["mysql", "--password", X], ["mysqldump", "--password", X]],
    [["app", "login", "--password", X], ["git", "push", "origin", "main"]],
    {"sql": "UPDATE u SET roles=%s, password=%s", "params": [["a", "b"], X]},
    {"statement": "INSERT INTO u (name,password) VALUES (?,?)", "parameters": [["jo", X]]},
    {"columns": ["id", "Q3: password"], "rows": [[1, X]]},
    [["202401", "user", "password"], [2, "jo", X]],
    ["7z", "x", "-oC:\\out\\", f"-p{X}"],
    ["sqlcmd.exe", f"-P {X}"],
    ["sshpass", "-v", "-p", X, "ssh", "-p", "2222", "host"],
    {"command": ["redis-cli", "-h", "cache"], "args": ["-a", X]},
    {"sql": "INSERT INTO u (name,password) VALUES (?,?)", "params": [["jo", X], ["al", X]]},
    {"Path": "redis-cli", "Args": ["-a", X]},
    {"query": "INSERT INTO u (name,password) VALUES (?,?)", "values": ["jo", X]},
    {"columns": ["id", "password"], "values": [1, X]},
    {"command": "mysql", "args": ["-e", "SELECT total -paid FROM t", f"-p{X}"]},
    {"headers": [{"name": "Authorization", "value": X}], "data": [["user", "jo"], ["password", X]]},
    {"http_auth": ["jo", X]},
    {"name": "DB_PASSWORD", "secureValue": X},
]
STAYS = [
    {"type": "missing", "loc": ["body", "password"], "input": {"user": "jo"}},
    {"type": "tool_use", "name": "reset_password", "input": {"user": "jo"}},
    {"name": "token", "from": "jo", "to": "al"},
    {"columns": ["id", "plan"], "rows": [[1, "pro"]]},
    {"fields": "password", "data": [["a"]]},
    ["mysql", "-p", "shop"],
    ["psql", "--no-password", "shop", "--token", "--verbose"],
    {"required": ["token", "channel"], "order": ["password", "email"], "dirs": ["secrets", "src"]},
    {"auth": ["session", "jwt"]},
    {"path": "config/credentials", "old": "region=us", "new": "region=eu"},
    [["users", "password", "text"], ["users", "email", "text"]],
    [["jo", "password", 1700000000], ["al", "sso", 1700000001]],
    ["curl", "-d", "a few words " * 200],
]


@security(audit="params")
def note(data): ...


@pytest.mark.parametrize("data", GOES + STAYS, ids=lambda data: str(data)[:80])
def test_only_the_named_value_goes(data, enforcer, as_alice):
    original, expected = copy.deepcopy(data), json.loads(json.dumps(data).replace(X, "[SECRET]"))
    assert Redactor().redact_data(data) == expected
    note(data)
    assert last(enforcer).params == {"data": expected}
    assert data == original


@security(audit="params")
def run(**named):
    raise ValueError(f"cannot use {X}")


@pytest.mark.parametrize(
    "data", [x for x in GOES if type(x) is dict and not x.keys() & {"detail", "headers"}], ids=str
)
def test_one_argument_gives_another_away_in_the_record_and_the_error(data, enforcer, as_alice):
    with pytest.raises(Exception, match="cannot use") as failure:
        run(**data)
    assert X not in f"{last(enforcer)} {failure.value}"


def test_an_error_keeps_the_user_and_the_names_beside_a_secret(enforcer, as_alice):
    @security
    def load(**named):
        raise ValueError(f"row 2 will not fit for deploy-account with {X}")

    login = {"command": "curl", "args": ["-u", f"deploy-account:{X}"]}
    with pytest.raises(ValueError, match=r"row 2 will not fit for deploy-account with \[MASKED\]"):
        load(**login, columns=["id", "first_name"], rows=[[1, "Will"]])


def test_an_argument_that_cannot_be_read_stops_no_call_and_spares_no_value(enforcer, as_alice):
    class Lazy:
        @property
        def __class__(self):
            raise LookupError

    security(audit="params")(lambda name, value, amount: None)(Lazy(), X, 5)
    assert last(enforcer).outcome == "succeeded"
    assert [last(enforcer).params[name] for name in ("value", "amount")] == ["[WITHHELD]", 5]


def test_a_number_goes_that_a_statement_binds_to_a_secret_column():
    sql = "INSERT INTO u (id,pin) VALUES (?,?)"
    redacted = Redactor().redact_data({"sql": sql, "params": [(1, 4821), (2, 9317)]})
    assert redacted["params"] == [(1, "[SECRET]"), (2, "[SECRET]")]


Row = namedtuple("Row", "id password")


@pytest.mark.parametrize(
    "data",
    [
        ["docker", "run", "-e", f"DB_PASSWORD=blue {X}"],
        [Path("/opt/app"), "--password", X],
        deque(["app", "--password", X]),
        {"columns": ("id", "pin"), "rows": [Row(1, X)]},
        {"kind": "Secret", "data": {"db": X}},
        {"kind": "Secret", "string_data": {"db": X}},
        {"kind": "SecretList", "items": [{"metadata": {"name": "db"}, "data": {"url": X}}]},
        [("DB_PASSWORD", X, "env"), ("SMTP_PASSWORD", X, "file")],
        {"auth": ("AWS", X * 200)},
        ["docker", "login", "-u", "AWS", "-p", X * 200],
    ],
    ids=lambda data: str(data)[:80],
)
def test_other_shapes_lose_the_value_too(data, enforcer, as_alice):
    note(data)
    assert X not in f"{Redactor().redact_data(data)} {last(enforcer).params}"


def test_a_word_is_a_pairs_value_where_nothing_makes_it_a_name():
    data = {"headers": [["X-Api-Key", "letmein"]], "data": [["name", "widget"]]}
    assert Redactor().redact_data(data) == data | {"headers": [["X-Api-Key", "[SECRET]"]]}


def test_a_table_that_holds_itself_is_copied_once():
    table = [["id", "password", "a", "b"]]
    table += [table] * 3
    assert Redactor().redact_data(table)[1:] == ["[CYCLE]"] * 3


def test_a_masker_that_breaks_a_command_loses_none_of_its_words():
    redactor = Redactor(maskers=[lambda text: text.replace('"', "")])
    assert redactor.redact_data(["app", "--password", X]) == ["app", "--password", "[SECRET]"]
