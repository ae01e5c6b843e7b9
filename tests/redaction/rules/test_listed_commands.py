"""Passwords in commands whose words are the items of a list."""

import json

import pytest

from tests.redaction.marked import REDACTOR, check, unmarked

COMMANDS = [
    ["curl", "-s", "-d", '{"a": ["b c"]}', "-u", "jo:«hunter2»", "host"],
    ["/usr/bin/docker", "login", "-u", "jo", "-p", "«two words»"],
    ["redis-cli", "-a", "«hunter2»", "ping"],
    ["CMD", "mysqladmin", "ping", "-p«hunter2»"],
    ["sshpass", "-v", "-p", "«hunter2»", "ssh", "-p", "2222", "host"],
    ["gh", "secret", "set", "DB", "--body=«hunter2»"],
    ["curl.exe", "-o", "C:\\tmp\\", "-u", "jo:«hunter2»"],
    ["mysqladmin ping", "-uroot -p«hunter2»"],
    ["redis-cli", "-a", "«-Tulip42»"],
    ["mysql", "-p", "shop"],
    ["redis-cli", "-a", "--verbose"],
    ["docker", "run", "--name", "mongo", "-p", "27017:27017"],
    ["mysql", "-p${DB_PASSWORD}"],
]


def as_json(value, **options):
    return json.dumps(value, ensure_ascii=False, **options)


FORMS = {
    "json": as_json,
    "compact": lambda words: as_json(words, separators=(",", ":")),
    "indented": lambda words: as_json({"Cmd": words}, indent=2),
    "tuple": lambda words: repr(tuple(words)),
    "twice": lambda words: as_json([words, ["ls", "-a", "build", "-p", "-u", "1:2"], words]),
    "args": lambda words: as_json({"command": words[0], "cwd": "/", "args": words[1:]}),
    "docker": lambda words: as_json({"Path": words[0], "Args": words[1:]}, indent=4),
    "kubernetes": lambda words: f"command: {as_json(words[:1])}\nargs: {as_json(words[1:])}",
    "two lists": lambda words: as_json({"command": words[:1], "args": words[1:]}, indent=2),
    "yaml": lambda words: "command:\n" + "".join(f"  - {word}\n" for word in words),
    "yaml, CRLF": lambda words: "".join(f"- {as_json(word)} # a word\r\n" for word in words),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("in_string", [False, True])
def test_only_the_password_goes(form, in_string):
    for words in COMMANDS:
        case = as_json({"output": FORMS[form](words)}) if in_string else FORMS[form](words)
        check(case, "secret")
        assert "".join(REDACTOR.stream(unmarked(case))) == REDACTOR(unmarked(case))


@pytest.mark.parametrize(
    "case",
    [
        'run(["mysql", "-h", config["host"], str(port), "-p«hunter2»"])',
        'run(["mysql", "-p" + password, "shop"])',
        'run(["mysql", "-p%s" % password, f"-p{get(config)}"])',
        'run(["redis-cli", "-a", password, "ping"])',
        'run(["redis-cli", "-a", f"{config.password!s:>8}"])',
        '["docker", "login", "-p", "«{a40}{a1500}»"]',
        'String[] command = {"mysql", "-uroot", "-p«hunter2»"}; // ping',
        'run(["curl", "-u", f"{user}:«hunter2»"])',
        'run([\n    "mysql",  # the client\n    "-uroot",\n    "-p«hunter2»",\n])',
        '{"command": "mysql", "description": "a, b", "env": ["A=b"], "argv": ["-p«hunter2»"]}',
        "spawn('mysql', ['-p«hunter2»'])",
        "{ command: 'mysql', args: ['-p«hunter2»'] }",
        "test: [CMD, mysqladmin, ping, -p«hunter2»]",
        "- redis-cli\n- -a\n- !Ref Password\n- redis-cli\n- -a\n- *password\n",
        "+    - redis-cli\n+    - -a\n+    - «hunter2»\n",
        "     - redis-cli\n     - -a\n-    - «hunter2»\n+    - «hunter3»\n",
        '  7\t  "mysql",\n  8\t  "-uroot",\n  9\t  "-p«hunter2»"\n',
        '["7z", "a", "o.7z", "a", "b", "c", "d", "e", "f", "g", "-p«hunter2»"]',
        f'["curl", "https://host/{"a/" * 600}", "-d", "python -u app", "-u", "jo:«hunter2»"]',
        "We support mysql, psql, -parallel mode",
        "running ['redis-cli', '-a', '«hunt»",
    ],
)
def test_code_stays_and_a_literal_among_it_goes(case):
    check(case, "secret")


@pytest.mark.parametrize("name", ["backup-{}.zip", "mysql_status_{}", "zip"])
def test_a_long_list_of_names_is_not_too_much_work(name):
    text = as_json([*map(name.format, range(3000)), "-v"])
    assert REDACTOR(text) == text
