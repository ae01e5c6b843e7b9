import copy
import dataclasses
import datetime
from itertools import chain
from typing import NamedTuple

import attrs
import msgspec
import pydantic
import pytest

from redaction import Redactor
from redaction.data import Copier
from tests.redaction.marked import REDACTOR, filled, unmarked
from tests.redaction.rules import test_credentials as credentials
from tests.redaction.rules import test_personal as personal

redact_data = REDACTOR.redact_data


def test_values_go_for_their_key_or_for_what_they_are_and_the_original_is_untouched():
    day = datetime.date(2026, 3, 14)
    data = {
        "user": {"apiKey": "abc", "notes": ("mail jo@example.org", b"pwd=abc \xff", {"al@x.org"})},
        "headers": [(b"Authorization", b"abc"), ("Accept", "*/*")],
        "argv": ["app", "--password", "abc", "--verbose"],
        "env": [{"name": "DB_PASSWORD", "value": "abc"}, {"name": "PORT", "value": "80"}],
        "n": [4111111111111111, 1761320944172, 10**5000, 1.5, None, True, day],
    }
    original = copy.deepcopy(data)
    assert redact_data(data) == {
        "user": {
            "apiKey": "[SECRET]",
            "notes": ("mail [EMAIL]", b"pwd=[SECRET] \xff", {"[EMAIL]"}),
        },
        "headers": [(b"Authorization", "[SECRET]"), ("Accept", "*/*")],
        "argv": ["app", "--password", "[SECRET]", "--verbose"],
        "env": [{"name": "DB_PASSWORD", "value": "[SECRET]"}, {"name": "PORT", "value": "80"}],
        "n": ["[CARD]", 1761320944172, 10**5000, 1.5, None, True, day],
    }
    assert data == original


@pytest.mark.parametrize(
    ("key", "value", "token"),
    [
        ("password", 1234, "[SECRET]"),
        ("X-Api-Key", "abc", "[SECRET]"),
        ("credentials", {"user": "jo"}, "[SECRET]"),
        ("stripe_key", filled("{a24}"), "[SECRET]"),
        ("ssn", 536904399, "[NATIONAL_ID]"),
        ("cardNumber", "1234 5678 9012 3456", "[CARD]"),
        ("home_phone", "5551234", "[PHONE]"),
        ("max_tokens", 100, None),
        ("api_tokens", "hunter2", "[SECRET]"),
        ("sort_key", "name", None),
        ("key", "user:17", None),
        ("password_required", "yes", None),
        ("password", None, None),
        ("secret", True, None),
        ("card", "ace of spades", None),
        ("phone", "Pixel 9", None),
    ],
)
def test_a_key_gives_its_value_away(key, value, token):
    assert REDACTOR.for_key(key, value) == token


@dataclasses.dataclass(slots=True)
class Slotted:
    mail: str
    password: str
    private: str = dataclasses.field(default="plans", repr=False)


class Model(pydantic.BaseModel):
    mail: str
    password: str
    private: str = pydantic.Field(default="plans", repr=False)


@attrs.define
class Attributed:
    mail: str
    password: str
    private: str = attrs.field(default="plans", repr=False)


class Struct(msgspec.Struct):
    mail: str
    password: str


class Row(NamedTuple):
    mail: str
    password: str


@pytest.mark.parametrize("cls", [Slotted, Model, Attributed, Struct, Row])
def test_objects_become_dicts_of_the_fields_that_they_show(cls):
    assert redact_data(cls(mail="jo@example.org", password="abc")) == {
        "mail": "[EMAIL]",
        "password": "[SECRET]",
    }


def test_a_secret_str_is_not_unwrapped_and_an_iterator_is_not_consumed():
    items = iter([1])
    assert "plans" not in str(redact_data([pydantic.SecretStr("plans"), items, 0]))
    assert next(items) == 1


def test_keys_are_redacted_and_no_entry_is_lost():
    assert redact_data({"jo@example.org": 1, "al@example.org": 2}) == {"[EMAIL]": 1, "[EMAIL]#2": 2}


def test_cycles_depth_sharing_and_a_failing_repr_are_survived():
    class Broken:
        def __repr__(self):
            raise RuntimeError("jo@example.org")

    loop, deep, shared = [], "jo@example.org", ["jo@example.org"]
    loop.append(loop)
    for _ in range(5000):
        deep = [deep]
    for _ in range(60):
        shared = [shared, shared]
    assert redact_data([loop, Broken(), 0]) == [["[CYCLE]"], "[WITHHELD]", 0]
    assert "'[WITHHELD]'" in str(redact_data(deep))
    assert len(redact_data(shared)) == 2


def test_sifting_gives_what_a_search_of_each_text_gives():
    named = credentials.NAMED + credentials.UNNAMED + [*chain(*personal.GOES.values())]
    texts = [*map(unmarked, named), *("fine " * (n % 25) + str(n) for n in range(3000))]
    rows = [{"id": n, "text": text} for n, text in enumerate(texts)]
    data = {"rows": [*rows, {"id": 4111111111111111}], "mixed": [*rows[:5], {"pin": 1}]}
    redactor, searched = Redactor(), []
    expected = Copier(redactor.redact, redactor.for_key).copy(data)
    redactor.redact = lambda text: searched.append(text) or Redactor.redact(redactor, text)
    assert redactor.redact_data(data) == expected != data
    assert len(searched) < len(texts) / 2


@pytest.mark.parametrize(
    ("naming", "holding"),
    [("Name", "Value"), ("ParameterKey", "ParameterValue"), ("field", "old"), ("key", "newValue")],
)
def test_an_entrys_name_gives_its_value_away_in_data_as_in_text(naming, holding):
    rows = [{naming: "db_password", holding: "hunter2"}, {naming: "plan", holding: "pro"}] * 20
    expected = [{naming: "db_password", holding: "[SECRET]"}, rows[1]] * 20
    assert Redactor().redact_data(rows) == expected
