"""Values that a neighbour gives away, in `redact_data` and in a call's record alike."""

import copy
import json

import pytest

from policy import security
from redaction import Redactor
from tests.support.fixtures import last

X = "hunter2"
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
    [["Authorization", X], ["Accept", "*/*"]],
]
STAYS = [
    {"type": "missing", "loc": ["body", "password"], "input": {"user": "jo"}},
    {"type": "tool_use", "name": "reset_password", "input": {"user": "jo"}},
    {"name": "token", "from": "jo", "to": "al"},
    {"columns": ["id", "plan"], "rows": [[1, "pro"]]},
    {"fields": "password", "data": [["a"]]},
    ["mysql", "-p", "shop"],
]


@security(audit="params")
def note(data): ...


@pytest.mark.parametrize("data", GOES + STAYS, ids=str)
def test_only_the_named_value_goes(data, enforcer, as_alice):
    original, expected = copy.deepcopy(data), json.loads(json.dumps(data).replace(X, "[SECRET]"))
    assert Redactor().redact_data(data) == expected
    note(data)
    assert last(enforcer).params == {"data": expected}
    assert data == original


def test_a_table_that_holds_itself_is_copied_once():
    table = [["id", "password", "a", "b"]]
    table += [table] * 3
    assert Redactor().redact_data(table)[1:] == ["[CYCLE]"] * 3


def test_a_masker_that_breaks_a_command_loses_none_of_its_words():
    redactor = Redactor(maskers=[lambda text: text.replace('"', "")])
    assert redactor.redact_data(["app", "--password", X]) == ["app", "--password", "[SECRET]"]
