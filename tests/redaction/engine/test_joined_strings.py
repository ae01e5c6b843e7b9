"""A value that is split over several strings."""

import json
import pprint

import pytest

from redaction import Redactor
from tests.redaction.marked import REDACTOR, check, unmarked

GOES = [
    'password = ("«correct horse »"\n   "«battery staple»")',
    'API_KEY = (\n    "«{a20}»"\n    "«{a20}»"\n    "«{a20}»"\n    "«{a20}»"\n    "«ab»"\n)\n',
    'String password = "«{a16}»" +\r\n\t"«{a16}»";\r\n',
    "const apiKey = '«{a16}»'\n  + '«{a16}»'\n  + '«{a16}»'; // live\n",
    '$password = "«{a16}»" .\n    "«{a16}»";',
    'secret = b"«{a16}»" \\\n    b"«{a16}»"',
    'password = "«hunter»" + "«two»" + suffix',
    'header = ("Authorization: Bearer «{a30}»"\n    "«{a30}»"\n    "Accept: all")',
]
STAYS = [
    '"password": "«hunter2»"\n  "user": "jo"',
    'db {\n  "password" = "«hunter2»"\n  "user" = "jo"\n}',
    '"user","password"\n"jo","«hunter2»"\n"al","«hunter3»"\n',
    'login(password="«hunter2»",\n      "jo")',
    'text = ("Set password=«hunter2»"\n    " and try again.")',
    'mysql --password "«hunter2»" "shop"',
]


@pytest.mark.parametrize("case", GOES + STAYS)
def test_the_joined_strings_go_and_no_others(case):
    check(case, "secret")
    text = f"{unmarked(case)}\nend"
    assert "".join(REDACTOR.stream(text)) == REDACTOR(text)


@pytest.mark.parametrize("case", GOES[:-1])
def test_they_go_from_source_within_json(case):
    result = REDACTOR(json.dumps({"output": unmarked(case)}))
    assert json.loads(result)["output"] == REDACTOR(unmarked(case))


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("street_address", "Flat 4, Rosewood Court, 128 Upper Richmond Road West, London SW14 8DP"),
        ("password", "it's quite long phrase with many more things inside"),
        ("passphrase", "correct horse battery staple " * 12),
    ],
)
def test_no_word_is_left_of_a_value_that_pprint_wraps(key, value):
    text = pprint.pformat({key: value, "user": "jo"}, width=40)
    result = "".join(REDACTOR.stream(text))
    assert result == REDACTOR(text)
    assert not [word for word in value.split() if word in result]
    assert result.endswith("'user': 'jo'}")


@pytest.mark.parametrize("line", ['8.8.4.4 "GET /" "curl/8"\n', '  password: "hunter2"\n'])
def test_a_stream_keeps_no_line_that_nothing_is_joined_to(line, monkeypatch):
    read, scan = [], REDACTOR._settled
    monkeypatch.setattr(REDACTOR, "_settled", lambda text: read.append(len(text)) or scan(text))
    assert "".join(REDACTOR.stream([line] * 100)) == Redactor()(line) * 100
    assert max(read) < 12 * len(line)


def test_a_long_run_of_joined_secrets_is_within_the_limit_on_work():
    line = '  "password=hunter2" +\n'
    assert "[WITHHELD]" not in REDACTOR(line * 300)


def test_the_parts_of_an_allowed_value_stay():
    text = 'password = ("example"\n    "only")'
    assert Redactor(allow=["example"])(text) == text
