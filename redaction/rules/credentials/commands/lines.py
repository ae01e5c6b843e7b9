"""Secrets that follow a flag or a keyword after a space: command lines, SQL and config files."""

from collections.abc import Iterator

from redaction.engine.secret_names import from_stem
from redaction.field_names import NAME, Secrecy, is_secret, secrecy
from redaction.lazy_patterns import lazy
from redaction.rule import Name, Rule, Span
from redaction.rules.context import before
from redaction.rules.credentials import extents
from redaction.rules.credentials.prose import is_prose
from redaction.values import is_placeholder
from redaction.words import word_set
from redaction.work import spend

_SQL = lazy(r"(?i)\b(?:create|alter|grant|user|role|connect)\b|['\"`] *\Z")
_ABOUT_FLAGS = word_set("option options flag argument parameter commands specified")
_PASSWORD_OPTIONS = word_set("expire history reuse require default")  # MySQL's.
_CONJUNCTION = lazy(r"(?:et|y|ni|och|und|ou|oder) -|\[\w+\]<")
_WORDING = lazy(r"[^\W\d]+:\s|[a-z]{1,3} [^\W\d]")
_FLAG_LIST = lazy(r"\s+(?:-\w, )?")
_DESCRIPTION = lazy(r"[A-Za-z][a-z]* [a-z]")
_PORTS = lazy(r"(?:[\d.]{7,15}:)?[1-9]\d{1,4}:[1-9]\d{1,4}")  # After a container named `mongo`.
_ECHO = lazy(r"(?a)\becho (?:-n )?")
_ARGUMENTS = r"(?: +[^\s|;&]+)*? +"
_NAMED = rf"[\w./:-]*?(?P<value>{NAME} +)"
_SETTERS = r"(?:#define|\b(?:ENV|setenv|setx|configure set|config set))"
# The flag that gives a password to each program, with its space if it needs one.
_FLAGS = {
    "-p": [r"mysql\w*|mariadb[\w-]*|7za?"],
    "-p ?": [
        r"sshpass|mongo(?:sh|dump|restore)?|(?i:psexec)",
        "twine upload",
        "(?:docker|podman|az|oc|helm|cf) (?:registry )?login",
    ],
    "-P ": ["sqlcmd|bcp|ipmitool|mosquitto_[ps]ub|zip|unzip"],
    "-a ": ["redis-cli"],
    "-w ": ["ldap[a-z]+"],
    "(?:-b|--body)[ =]": ["gh secret set"],
    "/(?:rp|RP) ": ["schtasks"],
    r"/user:\S+ ": ["net use"],
}
PROGRAMS = "|".join(["curl", *(each.split()[0] for some in _FLAGS.values() for each in some)])
"""An expression for the first word of such a command."""
# What comes just before a password. The value starts where the expression ends.
_LEADS = {
    "openssl-password": r" -pass(?:in|out|word)? pass:",
    "netrc-password": r"\blogin \S+(?: +|\r?\n[ \t]*)password ",
    "redis-password": r"\b(?:requirepass|masterauth) ",
    "ftp-password": r"\bUSER \S+\r?\nPASS ",
    "snmp-community": r"\b(?:snmp-server community|r[ow]community) ",
    "device-password": r"\benable (?:secret|password) (?:\d )?",
    "htpasswd-password": r"\bhtpasswd(?: -\w+)* -[a-zA-Z]*b[a-zA-Z]*(?: -\w+)* [^\s-]\S* \S+ ",
    "samba-password": r"\b(?:smbclient|rpcclient)(?: \S+)*? -U ?[^\s%]+%",
    "vault-token": r"\bvault login ",
    "sql-password": r"\bIDENTIFIED (?:WITH \w+ )?BY (?:PASSWORD )?",
}
# These are also ordinary words or code, so only a string counts after them.
_QUOTED_LEADS = {
    "sql-password": r"(?i:\bidentified (?:with \w+ )?by )",
    "powershell-password": r"(?i:ConvertTo-SecureString (?:-String )?)",
    "basic-auth-pair": r"(?:\bauth ?= ?|(?:Basic|Digest)Auth\w*|NetworkCredential(?:\]::new)?"
    r"|\.login)\([^\s,()]+, ?",
    "connect-password": r"(?:\bmysqli?_p?connect|\bnew (?:mysqli|PDO)|\bDBI(?:->|\.)connect"
    r"|DriverManager\.getConnection)\([^\s,()]+, ?[^\s,()]+, ?",
    "password-field": r"""(?i:type=["']?password["']?[^<>\n]*? value=)""",
}


def _value(text: str, position: int) -> Span:
    return extents.quoted(text, position) or extents.bare(text, position)


def _password(text: str, _: int, position: int) -> Iterator[Span]:
    start, end = _value(text, position)
    value = text[start:end]
    plain = start == position and (
        value.startswith("-") or value == "=" or is_prose(text, start, end, Secrecy.PASSWORD)
    )
    if not plain and not _PORTS.fullmatch(value) and is_secret(Secrecy.PASSWORD, value):
        yield start, end


def _echoed(text: str, start: int, end: int) -> Iterator[Span]:
    covered = 0
    for echo in _ECHO.finditer(text, start, text.index("|", start, end) - 1):
        spend(2)
        if echo.end() > covered:
            for first, covered in _password(text, *echo.span()):
                yield first, covered


def _quoted_password(text: str, lead: int, position: int) -> Iterator[Span]:
    # `identified by 'name'` is also plain English.
    line = before(text, lead, 200)
    english = text.startswith("identified", lead) and (
        text.startswith("`", position) or bool(line.strip() and not _SQL.search(line))
    )
    if extents.quoted(text, position) and not english:
        yield from _password(text, lead, position)


def _role_password(text: str, start: int, end: int) -> Iterator[Span]:
    """Without its quotes the statement fails, and so it turns up in logs and questions."""
    if text[start:end].lower() not in _PASSWORD_OPTIONS and not is_placeholder(text[start:end]):
        yield start, end


def _user_and_password(text: str, start: int, end: int) -> Iterator[Span]:
    first, last = _value(text, end)
    user, colon, password = text[first:last].partition(":")
    if colon and is_secret(Secrecy.PASSWORD, password):
        yield last - len(password), last
    if colon and is_secret(Secrecy.FAINT, user):  # Some APIs take their key as the user.
        yield first, first + len(user)


def _is_removed_line(text: str, name: Name, position: int) -> bool:
    """A diff's mark before a label or a sentence, as in `-Password hint: ...`, makes no flag."""
    opens_line = text[name.start - 1 : name.start] in ("", "\n") and name.word[:2] != "--"
    return opens_line and _WORDING.match(text, position) is not None


def _is_described(text: str, name: Name, position: int) -> bool:
    """A program's help lists its flags in one column, and says what they do in another."""
    listed = text.endswith("  ", 0, position) and _FLAG_LIST.fullmatch(before(text, name.start, 40))
    return bool(listed and _DESCRIPTION.match(text, position))


def _after_name(text: str, name: Name, position: int) -> Iterator[Span]:
    start, end = _value(text, position)
    value = text[start:end]
    if text[position : position + 1] in "-=|<>" or not is_secret(name.level, value):
        return
    if value in ("\\", ":=") or _is_removed_line(text, name, position):
        return
    if start == position and _is_described(text, name, position):
        return
    metavar = value.isupper() and secrecy(value)
    if start == position and (value.rstrip(".") in _ABOUT_FLAGS or _CONJUNCTION.match(text, start)):
        return
    if start > position or not (metavar or is_prose(text, start, end, Secrecy.PASSWORD)):
        yield start, end


def _command(programs: list[str], flag: str) -> str:
    """An expression for a command, up to the value of its flag."""
    return rf"\b(?:{'|'.join(programs)})(?:\.exe)?{_ARGUMENTS}(?:{flag})"


COMMAND_LINES = (
    *(
        Rule("command-password", "secret", "high", _command(who, flag), _password)
        for flag, who in _FLAGS.items()
    ),
    Rule(
        "curl-password",
        "secret",
        "high",
        _command(["curl"], "-[a-zA-Z]*[uU] ?|--(?:proxy-)?user[ =]")
        + r"|\\\r?\n(?:[^\n]*[\d+:|>\]→Z-])?[ \t]+(?:-u|--user) "
        r"|\\\\\\n(?: *\d+(?:\\t|[:→-]))? +(?:-u|--user) ",
        _user_and_password,
    ),
)
"""The rules that match from a program's name to the value of its flag."""
RULES = (
    *COMMAND_LINES,
    *(Rule(name, "secret", "high", lead, _password) for name, lead in _LEADS.items()),
    *(Rule(name, "secret", "high", lead, _quoted_password) for name, lead in _QUOTED_LEADS.items()),
    Rule(
        "sql-password",
        "secret",
        "high",
        r"(?i:\b(?:create|alter) (?:user|role) \S+ (?:[a-z]+ ){0,6}password )"
        r"(?P<value>[A-Za-z][^\s;('\"]*)(?:;| [A-Z]{5})",
        _role_password,
    ),
    Rule(
        "piped-password",
        "secret",
        "high",
        r"\becho [^\n|]+\| ?(?:sudo -S|[^\n|]*--password-stdin)",
        _echoed,
        trigger=r"\| ?sudo -S|--password-stdin",
    ),
    Rule(
        "secret-flag",
        "secret",
        "high",
        rf"(?:^|[\s\"'`])-{_NAMED}",
        from_stem(_after_name),
        trigger=r"(?:^|[\s\"'`])-(?:[\w./:-]{2,} +[^ =|<>-]|[\w./:-]*[^\x00-\x7f])",
    ),
    Rule("secret-flag", "secret", "high", rf"{_SETTERS} {_NAMED}", from_stem(_after_name)),
)
