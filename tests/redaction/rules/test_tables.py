"""Tables as a database's client or Markdown draws them."""

import pytest

from tests.redaction.marked import REDACTOR, check, unmarked

GOES = {
    "secret": [
        " id | password\n----+---------\n" + "  1 | «hunter2»\n" * 30 + "(30 rows)\nx | stays",
        "+----+-----+\n| id | cvv |\n+----+-----+\n|  1 | «737» |\n|  2 | NULL |\n+----+-----+",
        "+---+---+\n| password | id |\n+---+---+\n| «hunter2» | 1 |\n+---+---+",
        "web-1  |  id | api_key\nweb-1  | ----+----\nweb-1  |   1 | «{a20}»\n",
        "│ id │ token │\r\n├────┼───────┤\r\n│ 1 │ «{a20}» │\r\n",
    ],
    "person": ["| id | Last name |\n| --- | :--- |\n| 1 | «Roe» |\n\n| 3 | Pro |"],
    "birth_date": ["dob | seen\n---|---\n«1990-04-01» | 2026-01-01"],
}
STAYS = [
    "| Token | Meaning |\n|---|---|\n| `YYYY` | year |",
    "| Secret | Job |\n|---|---|\n| AWS_SECRET_ACCESS_KEY | deploy |",
    "| Backend | Password | Pass |\n|---|---|---|\n| LDAP | required | 1200 |\n| SAML | yes | 3 |",
    "| Register | Address | Pin |\n|---|---|---|\n| CTRL | 0x40 | 1234 |",
    "+---+---+\n| dob | date |\n+---+---+\n| seen | date |\n+---+---+",
    "+---+---+\n| password | text |\n+---+---+\n| country | text |\n+---+---+\n| city | text |",
]


@pytest.mark.parametrize(("kind", "case"), [(kind, case) for kind in GOES for case in GOES[kind]])
def test_a_heading_hides_its_column(kind, case):
    check(case, kind)
    assert "".join(REDACTOR.stream(unmarked(case))) == REDACTOR(unmarked(case))


@pytest.mark.parametrize("case", STAYS)
def test_a_manuals_table_stays(case):
    check(case)
