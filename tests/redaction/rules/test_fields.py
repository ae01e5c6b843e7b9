"""Card tracks, and personal data that a key, a heading or a label gives away."""

import datetime

import pytest

from redaction.csv_text import redact_csv
from tests.redaction.marked import REDACTOR, check, unmarked

GOES = {
    "national_id": ["SSN«536221234»", "pesel«44051401359»", '{"tax_id": "«12-3456789»"}'],
    "card": [
        "swipe «%B4111111111111111^DOE/JANE M^29121010000000737000?» ok",
        "swipe «;4111111111111111=29121010000073700?» ok",
        "track1=«B4111111111111111^DOE/JANE^2912101000737» ok",
        "tag 57 «4111111111111111D29121010000073700F»",
    ],
    "birth_date": [
        '{"dob": "«1990-04-01»"}',
        "Date of birth: «1 April 1990»",
        "User(dob=«datetime.date(1990, 4, 1)»)",
        "DOB «04/01/1990», seen today",
        "user dateOfBirth=«1990-04-01» ok",
        "D.O.B.: «01-Apr-1990»",
        "dob=«1990-04-01T00:00:00Z» ok",
        '{\n  "dob": {\n    "day": "«1»",\n    "month": "«4»",\n    "year": "«1990»"\n  }\n}',
        "INSERT INTO p (id, dob) VALUES (1, '«1990-04-01»'), (2, NULL);",
        "dob: «4-Mar-88»",
    ],
    "person": [
        "add --first-name «Jo» --last-name=«Roe» --verbose",
        "['add', '--last-name', '«Roe»']",
        '{"name": {"title": "Ms", "first": "«Jo»", "last": "«Roe»"}, "last": "Friday"}',
        "name:\n  first: «Jo»\n  middle: «Ann»\n  last: «van Roe»\nplan: Gold",
        "{\n  name: {\n    given: '«Jo»',\n    family: '«Roe»'\n  }\n}",
        '{"last_name": "«van der Berg»", "plan": "pro"}',
        "First name: «Zoë»",
        "/signup?first_name=«jo»&plan=pro",
        "<lastName>«O'Neil»</lastName>",
        "X-Last-Name: «Okafor»",
        "**Last name:** «MacArthur»",
        "Last name    : «de la Cruz»",
        "User(firstName=«Jane», lastName=«Roe»)",
        "last_name=«roe» status=ok",
        "user[last_name]=«Roe»&plan=pro",
        '{"customer_name": "«Jane Roe»", "lname": "«Roe»", "apellido": "«Roe»"}',
        "{b'last_name': b'«Roe»', 'first_name': ['«Jane»'], 'surname': '«Roe (Doe)»'}",
        '{"last_name": {"old": "«Roe»", "new": "«Doe»"}}',
        '{"name": "last_name", "value": "«Roe»"}',
        'last_name: "«Roe»" -> "«Doe»"',
        "<ns2:lastName>«Roe»</ns2:lastName>",
        '<td>Last name</td><td>«Roe»</td><input name="first_name" value="«Jane»">',
        "SELECT id FROM p WHERE last_name = '«Roe»'",
        "[SQL: INSERT INTO p (plan, last_name) VALUES (?, ?)]\n[parameters: ('Pro', '«Roe»')]",
        "Billing Name: «Marta Kowalska»",
        '{"Name":"family_name","Value":"«Okonkwo»"}',
    ],
    "address": [
        '{"street_address": "«12 Elm Road, Flat 3»"}',
        "Shipping address: «12 Elm Road, Leeds»",
        '{"address": "«12 Elm Road»"}',
        "zip_code=«90210» ok",
        '{"line1": "«12 Elm Road»", "address2": "«Flat 4»", "billing_street": "«Hauptstraße 5»"}',
    ],
    "bank_account": [
        '{"account_number": "«00123456»"}',
        "my account number is «12345678».",
        "routing_number=«021000021»",
        "Account No. «12345678», Acct #: «87654321»",
    ],
}
STAYS = [
    "usage: add [--last-name LAST_NAME] [--dob DATE]\n  --last-name Last name of the user",
    '{"days": {"first": "Monday", "last": "Friday"}}',
    "last_name = user.last_name",
    'const jo = { firstName: "Jo" };',
    "last_name = Column(String)",
    "    firstName: String,",
    "    last_name: Optional[str]",
    "User(first_name=first, dob=dob)",
    '{"first_name": "First name", "dob": "YYYY-MM-DD"}',
    '{"full_name": "octo/shop", "address": "10.0.0.1:80"}',
    "account_number: int = 0",
    "1700000000000000=29121010",
    '{"fname": "report.pdf", "first_name": "asc", "line2": "return 1"}',
    '{"last_name": ["exact", "icontains"], "first_name": ["can\'t be blank"]}',
    "INSERT INTO p (last_name, dob) VALUES (:last_name, :dob)",
]


@pytest.mark.parametrize(("kind", "case"), [(kind, case) for kind in GOES for case in GOES[kind]])
def test_a_labelled_value_goes(kind, case):
    check(case, kind)
    assert "".join(REDACTOR.stream(unmarked(case))) == REDACTOR(unmarked(case))


@pytest.mark.parametrize("case", STAYS)
def test_code_and_captions_stay(case):
    check(case)


def test_a_key_hides_its_value_with_no_model():
    data = {
        "dob": datetime.date(1990, 4, 1),
        "lastName": "李",
        "address": "12 Elm Road",
        "account_number": 12345678,
    }
    assert list(REDACTOR.redact_data(data).values()) == [
        "[BIRTH_DATE]",
        "[PERSON]",
        "[ADDRESS]",
        "[BANK_ACCOUNT]",
    ]
    harmless = {"name": "Shop", "account": "12345678", "address": "db:5432", "full_name": "a.B"}
    assert REDACTOR.redact_data(harmless) == harmless


def test_a_list_or_a_wrapper_under_a_personal_key_goes():
    data = {"last_name": ["Roe"], "surname": {"S": "Roe"}, "dob": {"day": 1, "year": 1990}}
    assert list(REDACTOR.redact_data(data).values()) == ["[PERSON]", "[PERSON]", "[BIRTH_DATE]"]
    harmless = {"last_name": ["is too long"], "dob": {"type": "string"}, "card_code": "visa"}
    assert REDACTOR.redact_data(harmless) == harmless


@pytest.mark.parametrize(
    ("heading", "value"),
    [
        ("Account #", "12345678"),
        ("Zip", "90210"),
        ("Birthday", "1-Apr"),
        ("CSC", "737"),
        ("Lösenord", "sommar"),
        ("CONTRASEÑA", "verano"),
    ],
)
def test_a_heading_counts_as_a_spreadsheet_has_it(heading, value):
    assert value not in "".join(redact_csv([f"id,{heading}\n1,{value}\n"], REDACTOR))


def test_a_sheet_of_settings_loses_its_password():
    rows = ["Host,db\n", "Password,hunter2\n", "Token,120\n"]
    assert list(redact_csv(rows, REDACTOR)) == [rows[0], "Password,[SECRET]\n", rows[2]]


def test_a_heading_hides_its_column():
    rows = ["Last Name,DOB,Street Address,Account No.,Plan\n", "Roe,4/1/90,Elm Road,00123456,pro\n"]
    assert list(redact_csv(rows, REDACTOR)) == [
        rows[0],
        "[PERSON],[BIRTH_DATE],[ADDRESS],[BANK_ACCOUNT],pro\n",
    ]


def test_a_name_in_parts_goes_from_data():
    data = {"name": {"first": "Jo", "last": "Roe", "n": 2}, "days": {"first": "Monday"}}
    assert REDACTOR.redact_data(data) == data | {
        "name": {"first": "[PERSON]", "last": "[PERSON]", "n": 2}
    }


def test_any_field_of_an_entry_may_name_its_value():
    entry = {"name": "Mail", "key": "SMTP_PASSWORD", "value": "letmein"}
    assert REDACTOR.redact_data(entry) == entry | {"value": "[SECRET]"}
