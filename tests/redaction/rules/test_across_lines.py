"""Secrets whose names stand apart from them: on other lines, behind margins, before an arrow."""

import base64
import json
import random

import pytest

from tests.redaction.marked import REDACTOR, check, filled, unmarked

# Each marked part lies within one line, so that margins can be put before the lines.
SPANNING = [
    "password:\n  old: «hunter2»\n  new: '«two words»'  # since May\nuser: jo",
    "secrets:\n  db-main:\n    file: db.txt\n    note: |\n      «one»\n  mail: «letmein»\nport: 5",
    "env:\n  - name: SMTP_PASSWORD\n    value: «{a16}»\n  - name: SMTP_PORT\n    value: 25",
    '{\n  "name": "API_KEY",\n  "value": "«{a16}»"\n}',
    '{\n  "Name": "/shop/db/password",\n  "Type": "SecureString",\n  "Version": 3,\n'
    '  "Tier": "Standard",\n  "Value": "«hunter2»"\n}',
    "- name: DB_PASSWORD\n  description: for the shop\n  required: true\n  value: «letmein»",
    'variable "db_password" {\n  type    = string\n  sensitive = true\n  default = "«{a12}»"\n}',
    "password:\n  description: for the shop\n  type: string\n  default: «{a12}»\nport: 5",
    "<property>\n  <name>db.password</name>\n  <description>For the shop</description>\n"
    "  <value>«{a12}»</value>\n</property>",
    "- name: DB_PASSWORD\n  # changed yearly\n  value: |\n    «one»\n    «two»\n- name: PORT",
    "args:\n  - --password\n  - «hunter2»\n  - --verbose",
    'API_KEY = (\n    "«{a40}»"\n)',
    'Property: spring.datasource.password\nValue: "«hunter2»"\nOrigin: application.yml',
    "<key>Password</key>\n<string>«{a12}»</string>",
    "<password>\n  «{a12}»\n</password>",
    "db:\n  password:\n    «{a12}»\n  port: 5",
    "secret: |\n  «{a30}»\nport: 5",
    "secrets:\n  - «{a30}»\nport: 5",
    '{\n  "password": {\n    "old": "«abc»",\n    "new": "«def»"\n  },\n  "port": 5\n}',
    "kind: Secret\ndata:\n  one: «c2hvcC1hZG1pbg==»\n  two: «bGV0bWVpbi1ub3c=»\ntype: Opaque",
    "kind: Secret\nstringData:\n  db: «letmein»\ntype: Opaque",
    "login \\\n  --password \\\n  «hunter2» \\\n  --verbose",
    "{\n  'password': {\n    'old': '«hunter2»',\n    'new': '«hunter3»'\n  },\n  'n': 'http80'",
    "Authorization: Bearer\n  «{a30}»",
    "machine example.org\nlogin jo\npassword «letmein»",
    "curl https://example.org \\\n  -u jo:«letmein»",
    'Content-Disposition: form-data; name="password"\n\n«letmein»\n--x',
    "api_key\n  Not a string [type=string_type, input_value=«123456», input_type=int]",
    "db.password\n  Too short [type=too_short, input_value='«abc»', input_type=str]",
    "[SQL: INSERT INTO logins (name, password) VALUES (?, ?)]\n[parameters: ('kiosk', '«{a14}»')]",
]
MARGINS = {
    "none": lambda n: "",
    "added": lambda n: "+",
    "removed": lambda n: "-",
    "cat -n": lambda n: f"{n + 7:6}\t",
    "arrow": lambda n: f"{n + 97:4}→",
    "bar": lambda n: f"{n + 1} | ",
    "grep -n": lambda n: f"{n + 7}:",
    "grep -rn -A": lambda n: "deploy/app.yml{0}{1}{0}".format(":-"[n % 2], n + 8),
    "compose": lambda n: "shop-web-1  | ",
    "kubectl": lambda n: "[pod/shop-7d9/web] ",
    "time": lambda n: f"2025-03-01T10:00:0{n}.123Z ",
    "quoted": lambda n: "> ",
}
GOES = [
    ' variable "password" {\n   type = any\n   n = 1\n-  default = "«a1»"\n+  default = "«b2»"',
    ' SECRET_KEY = (\n-    "«hunter2»"\n+    "«Hunter3!»"\n )',
    "\x1b[32m+password=«hunter2»\x1b[m\n",
    '[{"name":"password","url":"https://x.test","value":"«abc»"},{"name":"port","value":"stays"}]',
    "CREATE USER bob WITH PASSWORD «blue_whale»;",
    "Server=db;Password={«48151»};",
    "密码：«默认为abc123»",
    "passwords:\n  - «hunter2»\nport: 5",
    "credentials:\n  # ours\n  shop:\n    - «letmein»\n    - pin: «1234»\n      name: till",
    "INSERT INTO u (note, password) VALUES ('insert into x (', '«hunter2»')",
    "UPDATE u SET password=?, token=? WHERE id=? params: ['«hunter2»', '«letmein»', 7]",
    "   - name: DB_PASSWORD\n-    value: «{a16}»\n+    value: «{a17}»\n"
    "   - name: PORT\n+    value: 5",
    " password:\n-  «{a16}»\n+  «{a17}»\n port: 5",
    "1:secret: |\n" + "".join(f"{n}-  «{{a40}}»\n" for n in range(2, 60)) + "60-port: 5",
    '{"Name": "/db/password", "Type": "SecureString", "Value": "«hunter2»"}',
    '{"value": "«hunter2»", "name": "DB_PASSWORD"}',
    '{"output": "12:  - name: DB_PASSWORD\\n13-    value: «hunter2»\\n"}',
    '    - name  = "DB_PASSWORD" -> null\n    - value = "«hunter2»" -> null',
    "DETAIL:  Key (api_key)=(«{a20}») already exists.",
    "Changed password from «hunter2» to «hunter3»",
    '<add key="DbPassword" lock="true" value="«hunter2»"/>',
    '{"loc": ["body", "password"], "msg": "Too short", "input": "«abc»"}',
    "Field error in object 'user' on field 'password': rejected value [«abc»]; codes [Size]",
    '  ~ password = "«{a16}»" -> "«{a17}»"\n  ~ size = "small" -> "large"',
    '  ~ api_key = (sensitive value) -> "«{a17}»"',
    '  ~ api_key = null -> "«{a17}»"',
    '  master_password: "" => "«{a17}»" (forces new resource)',
    "password: «letmein» -> «opensesame»",
    "AUDIT field=password old=«hunter2» new=«hunter3» by=jo",
    'AUDIT field=api_key old_value="«hunter2»" new_value="«hunter3»"',
    '{"field": "password", "from": "«hunter2»", "to": "«hunter3»", "by": "jo"}',
    '{"attribute":"client_secret","before":"«hunter2»","after":"«hunter3»"}',
    '{"value":"«abc»","msg":"Invalid value","path":"password"}',
    "mysql --password \\\n  «hunter2» \\\n  --host db",
    'char password[] = "«hunter2»";',
    'password <- "«hunter2»"',
    "-password := `«hunter2»`",
    'msg="- key: API_KEY\\n  scope: RUN\\n  value: «hunter2»" n=1',
    "-CVV code: «737»",
    " [~] MasterUserPassword\n  ├─ [-] «hunter2»\n  └─ [+] «hunter3»\n [~] Port",
    "spec.db.password\n  ± value change\n    - «hunter2»\n    + «hunter3»\n",
    '[\n  "--api-key",\n  "«hunter2»",\n  "--verbose"\n]',
    "token: «{a20}» → «{a21}»",
    '    name  = "DB_PASSWORD"\n  ~ value = "«{a12}»" -> "«{a13}»"',
    "password changed from '«letmein»' to '«opensesame»'",
    "INSERT INTO users (name, password, age) VALUES ('a, b', '«x y»', 3), ('c', '«zz»', 4);",
    "[SQL: UPDATE users SET name=%s, api_key=%s WHERE id = %s]\n[parameters: ('jo', '«{a9}»', 7)]",
    "[SQL: SELECT id\nFROM users\nWHERE name = ? AND password = ?]\n[parameters: ('jo', '«abc»')]",
    "[SQL: INSERT INTO t (at, token) VALUES (?, ?)]\n"
    "[parameters: [(datetime.date(2025, 1, 2), '«abc»'), (None, '«def»')]]",
    "execute: UPDATE t SET password = $2 WHERE name = $1\n"
    "DETAIL:  parameters: $1 = 'jo', $2 = '«abc»'",
    "==>  Preparing: insert into t (name, password) values (?, ?)\n"
    "==> Parameters: jo(String), «abc»(String)",
    *(f'password = {prefix}"«hunter two»"' for prefix in ["L", "u8", "R", "B", "Rb", "$", "@"]),
    'let password = r#"«hunter two»"#;',
    "CREATE LOGIN jo WITH PASSWORD = N'«hunter two»'",
    "ALTER ROLE jo PASSWORD E'«letmein»'",
    'secret = r"""«one\ntwo»"""',
    'conn.setPassword(u"«letmein»")',
    "{'password': {'old': u'«abc»'}}",
    "Mot de passe : «Soleil2024»",
    "Mot de passe\u00a0: «tournesol»",
    "Mon mot de passe est «tournesol».",
    "Le mot de passe du compte admin est «{a12}»",
    "mdp: «Soleil2024»",
    "Mein Passwort ist «Sonnenblume».",
    "Das Kennwort für den Server lautet: «Sommer2024!»",
    "Das Passwort lautet „«blaue Wiese»“",
    "Mi contraseña es «Verano2024»",
    "Meine PIN ist «4711»",
    "security code «737»",
    "Security Code «737», thanks",
    "the security code on the back is «737»",
    "cryptogramme : «737»",
    "Código de seguridad: «737»",
    "Security code (CVV): «737»",
    "CVV code: «737», security code #«738», 3-digit code «739»",
    "the digits on the back are «737»",
    '<cardCode>«737»</cardCode>{"csc": "«738»", "cvn": "«739»"}',
    "pin_block=«{h16}»",
    "The password for the staging database is «Tiger2024».",
    "La password del server è «Tigre2024»",
    "La contraseña del wifi es «Verano2024»",
    "Contraseña temporal: «Verano2024»",
    "Lösenord: «sommar»",
    "Mitt lösenord är «Sommar2024»",
    "Moje heslo je «Leto2024»",
    "Ваш новый пароль — «Leto2024»",
    "Kata sandi: «Hujan2024»",
    "我的密码是«Tiger2024»。",
    "パスワードは«Tiger2024»です",
]
STAYS = [
    "ALTER USER bob PASSWORD EXPIRE; ALTER ROLE al WITH PASSWORD NULL;",
    'Format("Server={0};Password={2};Pwd={12};", parts)',
    "密码：至少8个字符",
    "  -w, --no-password        never prompt for one\n  -W, --password           force a prompt",
    "'password': {\n    'min_length': 8,\n    'style': 'masked'\n}",
    "secret:\n  secretName: shop-tls\n  defaultMode: 420\n  items:\n    - key: crt\n      path: a",
    "secrets:\n  db:\n    external: true\n  mail: ${{ secrets.MAIL }}",
    "password:\n  type: string\n  minLength: 8\n  description: What the user chose",
    "if token:\n    count: int = 0",
    "data:\n  one: 7u3AYoHa5+vp6p=8",
    "- name: DB_PASSWORD\n  valueFrom:\n    secretKeyRef: {}\n- name: PORT\n  value: 5432",
    '[{"name": "password", "type": "string"}, {"name": "city", "value": "Bonn"}]',
    "args:\n  - --ask-password\n  - --verbose\n  - --token\n  - $(TOKEN)",
    'TOKEN = (\n    "identifier"\n)',
    '{"field": "plan", "old": "free", "new": "pro"}',
    "- name: token\n  from: vault\n  to: shop",
    "- password:\n- username\n- port",
    "DETAIL:  Key (name)=(kiosk) already exists.",
    "12:    if not token:\n13-        return None",
    "def sign(token: str) -> bytes:",
    "const read = (token: Token) => parse(token);",
    "age\n  Input should be an integer [type=int_parsing, input_value='x', input_type=str]",
    'db.execute("INSERT INTO t (name, password) VALUES (?, ?)", (name, password))',
    "Das Passwort ist zu kurz. Ihr Passwort ist abgelaufen.",
    "The password of the user is SHA-256 hashed",
    "Passwort: mindestens 8 Zeichen",
    "Contraseña: debe tener al menos 8 caracteres",
    "secrets: inherit",
    "-Heslo je příliš krátké",
    "Salasana on vanhentunut",
    '"Heslo je p\\u0159\\u00edli\\u0161 kr\\u00e1tk\\u00e9"',
    "密码是base64编码的",
    "postgres://{{ db_user }}:{{ db_password }}@db/shop",
    "Le mot de passe est incorrect. Mot de passe : obligatoire",
    '{"password": ["is too short (minimum is 8 characters)", "can\'t be blank"]}',
]


@pytest.mark.parametrize("margin", MARGINS)
def test_a_margin_on_each_line_hides_no_secret_from_the_rules(margin):
    for case in SPANNING:
        lines = case.split("\n")
        case = "".join(f"{MARGINS[margin](n)}{line}\n" for n, line in enumerate(lines))
        check(case, "secret")
        assert "".join(REDACTOR.stream(unmarked(case).splitlines(True))) == REDACTOR(unmarked(case))


@pytest.mark.parametrize("case", GOES)
def test_a_value_goes_that_stands_apart_from_its_name(case):
    check(case, "secret")
    assert "".join(REDACTOR.stream(unmarked(case))) == REDACTOR(unmarked(case))


@pytest.mark.parametrize("case", STAYS)
def test_what_only_resembles_such_a_value_stays(case):
    check(case)


def test_a_validators_message_stays_and_a_passphrase_in_its_place_goes():
    errors = {"password": ["is too short"]}
    assert REDACTOR.redact_data(errors) == errors
    for secret in (["is my dog Rex"], ["is too short", "hunter2"], "is too short"):
        assert REDACTOR.redact_data({"password": secret}) == {"password": "[SECRET]"}
        assert "[SECRET]" in REDACTOR(json.dumps({"password": secret}))


@pytest.mark.parametrize("chance", ["{a42}+A¦CR{a6}", "/fn¦AB{a60}", "+AK¦IA{u16}"])
@pytest.mark.parametrize("encode", [base64.b64encode, base64.encodebytes])
def test_base64_that_spells_a_tokens_prefix_by_chance_stays(chance, encode):
    noise = encode(random.Random(0).randbytes(57 * 4 + 9)).decode().strip()
    url = f"data:image/png;base64,{noise}{filled(chance)}{noise}"
    assert REDACTOR(url) == url
    assert "[SECRET]" in REDACTOR(f"{noise} {filled(chance)}")


def test_a_value_that_another_shields_goes_anywhere_on_a_long_line():
    filler = "some words " * 3000
    text = f"{filler}password: letmein -> opensesame {filler}" * 3
    assert REDACTOR(text) == text.replace("letmein", "[SECRET]").replace("opensesame", "[SECRET]")


HOLDERS = {
    "json": lambda text: json.dumps({"output": text, "exit": 0}, ensure_ascii=False),
    "json in json": lambda text: HOLDERS["json"](HOLDERS["json"](text)),
    "numbered": lambda text: HOLDERS["json"](
        "\n".join(f"{n:6}\t{line}" for n, line in enumerate(text.split("\n"), 8))
    ),
    "long": lambda text: HOLDERS["json"]("a line\n" * 6000 + text + "\na line" * 6000),
    "logfmt": lambda text: f"level=info msg={json.dumps(text, ensure_ascii=False)} exit=0",
    "repr": lambda text: f"got {text!r}",
}


@pytest.mark.parametrize("holder", HOLDERS)
def test_a_secret_is_found_in_a_string_as_in_the_text_that_it_holds(holder):
    for case in SPANNING if holder == "numbered" else SPANNING + GOES:
        text = HOLDERS[holder](unmarked(case))
        result = REDACTOR(text)
        for value in filled(case).split("«")[1:]:
            value = value.partition("»")[0]
            assert result.count(value) <= max(text.count(value) - 1, 0), case
        assert (
            "".join(REDACTOR.stream(text[n : n + 999] for n in range(0, len(text), 999))) == result
        )
        if text.startswith("{"):
            assert json.loads(result)["exit"] == 0


@pytest.mark.parametrize("size", [400, 402])
@pytest.mark.parametrize("line_end", ["\n", "\\n", "\n+", "#012"])
@pytest.mark.parametrize("after", ["/usr/local/lib/python3/site", "9f2c41d07b" * 4, "done"])
def test_a_key_with_no_end_line_ends_with_its_last_line(size, line_end, after):
    body = base64.b64encode(random.Random(size).randbytes(size)).decode()
    lines = [body[n : n + 64] for n in range(0, len(body), 64)]
    key = line_end.join([filled("-----BEGIN PRIV¦ATE KEY-----"), *lines])
    assert REDACTOR(f"{key}{line_end}{after}\n") == f"[SECRET]{line_end}{after}\n"


def test_a_flags_value_is_found_wherever_a_long_text_is_cut_into_windows():
    for length in range(2000, 2060):
        assert "hunter2" not in REDACTOR("x" * length + "\n  - --password\n  - hunter2\n")
