"""A password made of words goes wherever it stands, although it looks like a variable."""

import pytest

from tests.redaction.marked import REDACTOR, check
from tests.redaction.word_passwords import cases

WORDS = """battery blue correct dishwasher donkey holiday horse lantern marble monkey orchard purple
staple summer sunday thunder violin whale compass author sacred""".split()  # noqa: SIM905


def test_no_password_of_words_is_kept_in_a_setting_a_log_or_a_command():
    assert [case.text for case in cases(WORDS, 20) if case.is_missed(REDACTOR)] == []


@pytest.mark.parametrize(
    "password", ["secret", "password", "user", "new", "db", "root_password", "data.blue", "DevKey"]
)
@pytest.mark.parametrize(
    "place",
    [
        "password={}",
        "[db]\n    password = {}",
        "db:\n  user: user\n  password: {}",
        "db: {{user: jo, password: {}}}",
        "Login(user=jo, password={}, port=1)",
        "Login(\n    user=jo,\n    password={},\n)",
        "    self.connect()\nValueError: refused (user=jo, password={})",
        "12:00:01 DEBUG self.connect(user=jo, password={})",
        '    db = connect("host=db, password={}, user=jo")',
    ],
)
def test_to_read_like_a_variable_is_no_evidence_of_code(place, password):
    check(place.format(f"«{password}»"), "secret")


@pytest.mark.parametrize(
    "case",
    [
        "wrong password: «sunshine» came from the console",
        "Reset password: «BlueWhaleSunday» expires in a day",
        "could not verify password: «purplemonkeydishwasher» does not match",
        "db:\n  password: «Correct horse battery staple in the barn»",
        # It calls itself a password, but not as a variable does.
        "[db]\n  password = «secret»",
        "spring.datasource.password = «password»",
        "db {\n  password: «MySecretPassword»,\n}",
        "Login(user=jo, password=«DragonPassword»)",
        # To be given twice is no sign of a variable.
        "db {\n  user = postgres;\n  password = «postgres»;\n}",
        "import os\nuser = postgres\npassword = «postgres»",
        # Words and signs that code has too.
        "readonly PASSWORD=«blue_whale»",
        "private password: «BlueWhale»",
        "final attempt (user=jo, password=«BlueWhale»)",
        "for (user=jo, password=«BlueWhale») it failed",
        "Is it this one? password : «BlueWhale»",
        "with parameters {\n    password => «BlueWhale»,",
        "info: Shop.Api[0]\n      Options { User = jo, Password = «BlueWhale», Port = 1 }",
        "  with:\n    user: jo\n    password: «db_password»",
        "network={\n\tpsk=«home_secret»",
        "password == «BlueWhale»",
        "  WHERE password = «blue_whale»;",
        "  password = «blue_whale» and user_name = jo",
        "ifdef CI\n  PASSWORD := «blue_whale»",
        "login failed, password=«[blue_whale]»",
        "password=«this.is.sparta»",
        "app.ini:3:secret = «blue_whale»",
        "client_secret: «sunshine» user: jo",
        "name = DB_PASSWORD\nvalue = «blue_whale»",
        'db:\n  password: "«ROOT_PASSWORD»"',
        "Login(user=jo, credentials=«blueWhale»)",
        # Keys and tokens that people set by hand.
        "db {\n  api_key: «blue_whale»,\n  token: «BlueWhale»,\n}",
        "[site]\n  SECRET_KEY = «blueWhale»",
    ],
)
def test_in_doubt_it_goes(case):
    check(case, "secret")


@pytest.mark.parametrize(
    "case",
    [
        "const password = blueWhale;",
        "        this.password = blueWhale;",
        "        String password = blueWhale;",
        "\tpassword := blueWhale",
        "$password = $blueWhale;",
        "$password = BLUE_WHALE;",
        "find(user).password = blueWhale;",
        "    password = blue_whale or self.fallback",
        "def log_in(blue_whale):\n    password = blue_whale",
        "    return connect(\n        password=blue_whale,\n    )",
        "    if changed:\n        password = new_password",
        "        user=user,\n        password=password,",
        "    host = url.host\n    password = url.password",
        '        "password": passwd,',
        "    client_secret=client_secret,",
        "password = var.db_password",
        'name = "DB_PASSWORD"\nvalue = random_password.db.result',
        "    this.password2 = options.password2;",
        "    password = mysql_password;",
        "  send({\n    user: user,\n    password: password\n  })",
        "    body: encode(form),\n    cookies: blueWhale,",
        "        self._password1 = password1",
    ],
)
def test_on_evidence_of_code_it_stays(case):
    check(case)


@pytest.mark.parametrize(
    "case", ["password: user not found", "It is a secret: anyone who has it can log in"]
)
def test_a_remark_stays(case):
    check(case)
