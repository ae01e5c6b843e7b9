"""Passwords made of words, in the places where a password stands without quotes.

Such a password looks like a variable's name, so it tests the rules that leave source code alone.
In a place, `¤` is the name, `§` is the name in capitals, and `@@` is the password.
"""

import random
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from redaction import Redactor

NAMES = "password db_password adminPassword passwd pwd passphrase secret client_secret".split()  # noqa: SIM905
STYLES: list[Callable[[list[str]], str]] = [
    lambda words: "".join(map(str.title, words)),
    lambda words: words[0] + "".join(map(str.title, words[1:])),
    lambda words: "".join(words),
    lambda words: "".join(words).upper(),
    lambda words: "_".join(words),
    lambda words: "_".join(words).upper(),
    lambda words: "_".join(map(str.title, words)),
    lambda words: "-".join(words),
    lambda words: ".".join(words),
    lambda words: ".".join(map(str.title, words)),
    lambda words: max(words, key=len),
    lambda words: max(words, key=len).title(),
    lambda words: f"{words[0]}{len(words[1])}",
    lambda words: f"{words[0].title()}_{2020 + len(words[1])}",
]
PLACES = {
    "env": [
        "§=@@",
        "export §=@@",
        "export §=@@;",
        "§=@@ # rotated in May",
        "§ := @@",
        "§ ?= @@",
        "    environment:\n      - §=@@",
        "docker run \\\n  -e USER=jo \\\n  -e §=@@ \\\n  shop",
        'if [ -z "$CI" ]; then\n  §=@@\nfi',
        "env=[HOME=/srv, §=@@, LANG=C]",
    ],
    "INI and properties": [
        "[db]\nuser = jo\n¤ = @@",
        "[db]\n    user = jo\n    ¤ = @@",
        "[smtp]\n\tuser = jo\n\t¤ = @@",
        "[db]\n¤ = @@ ; rotated in May",
        "[db]\n  ¤=@@\n  port=5432",
        "; ¤ = @@",
        "# ¤ = @@",
        "spring.datasource.¤=@@",
        "  mail.smtp.¤ = @@",
        "\tmail.smtp.¤ = @@",
        "mail.smtp.¤ : @@",
    ],
    "YAML": [
        "¤: @@",
        "db:\n  user: jo\n  ¤: @@",
        "db:\n  ¤: @@  # rotated in May",
        "users:\n  - ¤: @@\n    name: jo",
        "db: {user: jo, ¤: @@}",
        "db:\n  login: { ¤: @@, user: jo }",
        'db:\n  "¤": @@',
        "    environment:\n      §: @@",
        "db:\n  hosts: [a, b]\n  ¤: @@",
        "db:\n  ¤:\n    @@",
    ],
    "Blocks": [
        "db {\n  user = jo\n  ¤ = @@\n}",
        "db {\n  user = jo;\n  ¤ = @@;\n};",
        "db {\n\tuser = jo,\n\t¤ = @@,\n}",
        "db {\n  user: jo,\n  ¤: @@,\n}",
        "db {\n  user: jo;\n  ¤: @@;\n}",
        "db = { user = jo, ¤ = @@ }",
        "db {\n  user = jo, ¤ = @@\n}",
        "db = { user = jo; ¤ = @@; };",
        "¤ = @@;",
        "user = admin;\n¤ = @@;\nconfirm_¤ = @@;",
        "db {\n  name = lower(var.name)\n  ¤ = @@\n}",
        '{"user": jo, "¤": @@}',
        '{\n  "user": jo,\n  "¤": @@,\n}',
    ],
    "Connection strings": [
        "Server=db;User Id=jo;¤=@@;",
        "Server=db; ¤ = @@; Encrypt = yes;",
        "¤=@@;Server=db",
        "  Server=db;\n  ¤=@@;\n  Encrypt=yes;",
        "host=db user=jo ¤=@@ sslmode=require",
        "jdbc:mysql://db/shop?user=jo&¤=@@&ssl=true",
        "cache:6380,¤=@@,ssl=True",
        "connect failed (Server=db;¤=@@);",
    ],
    "Logs": [
        "2026-05-01 12:00:01 INFO login user=jo ¤=@@",
        "12:00:01 WARN login failed (user=jo, ¤=@@)",
        "12:00:01 WARN login failed (user: jo, ¤: @@): denied",
        "12:00:01 DEBUG user: jo, ¤: @@, host: db",
        "12:00:01 DEBUG user = jo, ¤ = @@, host = db",
        "12:00:01 DEBUG set ¤ = @@;",
        "12:00:01 DEBUG ¤ = @@ - connecting",
        "12:00:01 DEBUG ¤ -> @@",
        "12:00:01 DEBUG ¤ => @@",
        "12:00:01 ERROR db.connect(user=jo, ¤=@@)",
        "ProducerConfig values:\n\tacks = all\n\tssl.key.¤ = @@\n\tssl.provider = null",
        "    conn = db.connect(dsn)\nValueError: refused\n    ¤ = @@",
        "  ¤=@@, user=jo",
        "for staging, ¤ = @@",
        "type=login user=jo ¤=@@",
        "env[APP_§] = @@",
        "if it asks (¤: @@), say yes",
        "| jo | ¤: @@ | admin |",
    ],
    "Printed objects": [
        "Login[user=jo, ¤=@@]",
        "Login(user=jo, ¤=@@)",
        "  Login(user=jo, ¤=@@, port=5432)",
        "Login{user=jo, ¤=@@}",
        "{user=jo, ¤=@@}",
        "{User:jo ¤:@@ Port:5432}",
        "&{User:jo ¤:@@}",
        "map[¤:@@ user:jo]",
        "Login { User = jo, ¤ = @@ }",
        "Login { user: jo, ¤: @@ }",
        "  Login{user: jo, ¤: @@}",
        "Login(user: jo, ¤: @@)",
        "Login(\n    user=jo,\n    ¤=@@,\n)",
        "shop.Login@1b6d3586[\n  user=jo\n  ¤=@@\n]",
        "Array\n(\n    [user] => jo\n    [¤] => @@\n)",
        "{\n    ¤ = @@;\n    user = jo;\n}",
        "User     : jo\n¤ : @@",
    ],
    "Commands": [
        "shop login --¤=@@",
        "shop login --¤ @@",
        "ALTER USER jo SET ¤ = @@;",
        "  shop login --user=jo --¤=@@;",
        "java -Ddb.¤=@@ -jar shop.jar",
        "helm install shop --set db.¤=@@,db.user=jo",
        "mount -o user=jo,¤=@@,vers=3 //files/shop /mnt",
        "§=@@ ./migrate || exit 1",
        "(cd shop && §=@@ make);",
    ],
}
MARGINS = ["", "", "", "+", "-", "+ ", "   12\t", "shop-1  | "]


class Case(NamedTuple):
    text: str
    start: int
    end: int

    def is_missed(self, redactor: Redactor) -> bool:
        """Whether any part of the password would be left."""
        found = redactor.find(self.text)
        return not any(each.start <= self.start and self.end <= each.end for each in found)


def cases(words: Sequence[str], each: int) -> Iterator[Case]:
    """Texts with a password drawn from `words`: `each` of them for every place."""
    draw = random.Random(1)
    for places in PLACES.values():
        for place in places:
            for _ in range(each):
                password = draw.choice(STYLES)(draw.sample(words, draw.randint(2, 4)))
                name, margin = draw.choice(NAMES), draw.choice(MARGINS)
                lines = place.replace("¤", name).replace("§", name.upper()).split("\n")
                text = "".join(f"{margin}{line}\n" for line in lines)
                start = text.index("@@")
                yield Case(text.replace("@@", password), start, start + len(password))
