"""Tables within other text: CSV, a dump's rows, and those that a client or Markdown draws."""

import json

import pytest

from tests.redaction.marked import REDACTOR, check, unmarked

GOES = {
    "secret": [
        " id | password\n----+---------\n" + "  1 | «hunter2»\n" * 30 + "(30 rows)\nx | stays",
        "+----+-----+\n| id | cvv |\n+----+-----+\n|  1 | «737» |\n|  2 | NULL |\n+----+-----+",
        "+---+---+\n| password | id |\n+---+---+\n| «hunter2» | 1 |\n+---+---+",
        "web-1  |  id | api_key\nweb-1  | ----+----\nweb-1  |   1 | «{a20}»\n",
        "│ id │ token │\r\n├────┼───────┤\r\n│ 1 │ «{a20}» │\r\n",
        " id | password\n----+---\n" + "  1 |\n" * 20 + "  2 | «hunter2»\n",
        "id,password,role\r\n1,«hunter2»,admin\r\n2,«two words»,viewer\r\n\r\n3,stays,here\r\n",
        '\ufeff"API Key";"note"\n"«{a20}»";"a;b"\n"«abc123»";"two\nlines"\n"«{a24}»";"key"\n',
        "id,cvv\n1,«737»\n2,«918»\n",
        "note\tpassword\n\t«hunter2»\n" + "x\t\n" * 20 + "token\t«letmein»\n",
        "Staff,,\n,,\nid,password,role\n1,«hunter2»,admin\n",
        "id,note,password\n1,one, two,«hunter2»\n",
        "     1\tpassword|id\n     2\t«hunter2»|1\n",
        " password,id\n-«hunter2»,1\n+«hunter3»,1\n",
        "\x1b[32m+id,password\x1b[m\n" + "\x1b[32m+1,«hunter2»\x1b[m\n" * 20,
        'COPY public.u (id, "password") FROM stdin;\n1\t\\N\nkey\t«letmein»\n\\.\nx\tstays\n',
        "id,link,state\n1,https://x.test/?token=«abc»,sent\n",
        "1|https://x.test/?a=1&token=«abc»|sent",
        "link;state\nhttps://x.test/?token=«abc»;sent\n",
        "id,request,status\n1,GET /a?token=«abc»,200\n2,password=«hunter2»,401\n",
        "https://x.test/?password=«ab,cd»",
        "GET /login?password=«ab,cd» 401\n" * 3,
        "GET /?token=«ab;cd» HTTP/1.1\nGET /?token=«ef;gh» HTTP/1.1",
        "https://x.test/?token=«ab,cd»&n=1\nhttps://x.test/?token=«ef,gh»&n=2",
        "Hello, try this\nhttps://x.test/?token=«ab,cd»",
        "10:00:00,123 user=jo,token=«ab,cd»\n10:00:01,456 user=al,token=«ef,gh»",
        "1,jo,password=«Xk3,dk2Lq»\n2,al,password=«Zz8,pp02a»",
        'id,name,link,n\n1,"Roe, J",/?password=«abc»,u1\n2,"Poe, E",/?password=«def»,u2\n',
        "Hello, try this\nhttps://x.test/?password=«ab,cd»",
        "1,https://x.test/?password=«ab,cd»",
        "id,link,state\n1,https://x.test/?password=«abc»,sent\n2,/?password=«def»,sent\n",
        "10:00:00,123 one, two\n10:00:01,456 GET /?password=«ab,cd»",
        "user=jo,password=«ab,cd»\nuser=al,password=«ef,gh»",
        "#,password,Amount ($),2026,2FA,Paid?,R&D,Discount %,Unnamed: 0\n"
        "1,«hunter2»,3,4,no,no,x,5,0\n",
        "id,password,\n1,«hunter2»,\n",
        "id,password,,Date (DD/MM/YYYY)\n1,«hunter2»,,\n",
        '{"columns": ["id", "password"], "rows": [[1, "«hunter2»"], [2, null], [[3], "«x y»"]]}',
        "{'fields': [{'name': 'id'}, {'name': 'cvv'}], 'n': 1, 'rows': [(1, '«737»')]}",
        "[('id', 'user', 'password'), (1, 'jo', '«hunter2»')]",
        '[\n  [\n    "id",\n    "user",\n    "password"\n  ],\n'
        '  [\n    1,\n    "jo",\n    "«hunter2»"\n  ]\n]',
        '[["host", "user", "pass"], ["db", "jo", "«hunter2»"]]',
        '{"columns": ["id", "Account: API Key"], "rows": [[1, "«hunter2»"]]}',
        '[["app", "login", "--password", "«hunter2»"], ["git", "push", "origin", "main"]]',
        '{"a":[["id","login","password"],[1,"jo","«hunter2»"]],"b":[[1,2,"stays"]]}',
    ],
    "bank_account": ["id,Account Number\n1,«40817263»\n"],
    "person": [
        "id,last_name\n1,«Roe»\n",
        "| id | Last name |\n| --- | :--- |\n| 1 | «Roe» |\n\n| 3 | Pro |",
    ],
    "birth_date": ["dob | seen\n---|---\n«1990-04-01» | 2026-01-01"],
}
STAYS = [
    "name,type\n" + "password,string\nusername,varchar\ntoken,varchar64\n" * 3,
    "token,count\nthe,1042\nand,877\n",
    "id,has_password,input_tokens\n1,true,1200\n",
    "user, password, host = parse(url)\nport, pathname, query = rest(url)\n",
    "SELECT id,password,role\nFROM staff,teams,roles\n",
    "password\ttext\ncountry\ttext\n",
    "| Token | Meaning |\n|---|---|\n| `YYYY` | year |",
    "| Secret | Job |\n|---|---|\n| AWS_SECRET_ACCESS_KEY | deploy |",
    "| Backend | Password | Pass |\n|---|---|---|\n| LDAP | required | 1200 |\n| SAML | yes | 3 |",
    "| Option | Password |\n|---|---|\n| Type | `string` |",
    "| Register | Address | Pin |\n|---|---|---|\n| CTRL | 0x40 | 1234 |",
    "+---+---+\n| dob | date |\n+---+---+\n| seen | date |\n+---+---+",
    "+---+---+\n| password | text |\n+---+---+\n| country | text |\n+---+---+\n| city | text |",
    '[["users", "password", "text"], ["users", "email", "text"]]',
    'FIELDS = [("password", "Password", True), ("email", "Email", True)]',
    '{"columns": ["test", "pass", "fail"], "rows": [["unit", 10, 2]]}',
]


@pytest.mark.parametrize(("kind", "case"), [(kind, case) for kind in GOES for case in GOES[kind]])
def test_a_heading_hides_its_column(kind, case):
    check(case, kind)
    assert "".join(REDACTOR.stream(unmarked(case))) == REDACTOR(unmarked(case))


@pytest.mark.parametrize("case", STAYS)
def test_a_manuals_table_stays(case):
    check(case)


@pytest.mark.parametrize("head", ["id,password\n", "id | password\n---|---\n"])
@pytest.mark.parametrize("size", [50, 70_000])
def test_a_table_may_have_any_number_of_rows(head, size):
    separator = head[2:].partition("password")[0]
    text = head + "".join(f"{n}{separator}hunter{n}\n" for n in range(5000))
    chunks = [text[start : start + size] for start in range(0, len(text), size)]
    assert "".join(REDACTOR.stream(chunks)) == REDACTOR(text)
    assert REDACTOR(text).count("[SECRET]") == 5000


def test_a_stream_does_not_read_a_tables_rows_again_and_again(monkeypatch):
    lines, read, scan = ["id,password\n", *["1,hunter2\n"] * 500], [], REDACTOR._settled
    monkeypatch.setattr(REDACTOR, "_settled", lambda text: read.append(text) or scan(text))
    assert "hunter2" not in "".join(REDACTOR.stream(lines))
    assert max(map(len, read)) < 100


@pytest.mark.parametrize(
    "rows",
    [
        ["a1b2c3,1,2\n", "a1b2c3,1\n", "letmein,token\n"],
        [*["a1b2c3,1\n"] * 12, "letmein,token,forgot\n", "a1b2c3,1,2\n"],
    ],
)
def test_a_row_of_names_does_not_cost_a_stream_its_headings(rows):
    lines = ["password,note\n", *rows, *["hunter2,1\n"] * 20]
    assert "".join(REDACTOR.stream(lines)) == REDACTOR("".join(lines))
    assert "hunter2" not in REDACTOR("".join(lines))


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("headings", ["columns", "values"])
def test_rows_that_are_arrays_stay_json(indent, headings):
    names, rows = ["id", "user", "password"], [[n, "jo", "hunter2"] for n in range(30)]
    rows += [[0, "x" * 90, None]] * 20 + [[0, "x" * 900, "hunter2"]] * 100
    table = (
        {"columns": names, "rows": rows} if headings == "columns" else {"values": [names, *rows]}
    )
    text = json.dumps([table, "x" * 5000] * 2, indent=indent)
    assert REDACTOR(text) == text.replace("hunter2", "[SECRET]")
    assert "".join(REDACTOR.stream(text.splitlines(keepends=True))) == REDACTOR(text)
    chunks = (text[n : n + 4999] for n in range(0, len(text), 4999))
    assert "".join(REDACTOR.stream(chunks)) == REDACTOR(text)


@pytest.mark.parametrize("rows", [2, 4000])
def test_csv_in_a_json_string_is_read_too(rows):
    text = json.dumps({"file": '"id","password"\r\n' + '"1","hunter2"\r\n' * rows, "n": "1,stays"})
    chunks = [text[start : start + 999] for start in range(0, len(text), 999)]
    assert REDACTOR(text) == "".join(REDACTOR.stream(chunks)) == text.replace("hunter2", "[SECRET]")
