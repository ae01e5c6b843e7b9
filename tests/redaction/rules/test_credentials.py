import base64
import json
import random
import re

import pytest
from hypothesis import HealthCheck, given, settings, strategies

from redaction import redact
from redaction.rules.credentials.formats import FORMATS
from tests.redaction.marked import REDACTOR, check, filled, unmarked

NAMED = [
    "    password = «{a12}(»",
    "    password=«Xk39dk2Lq(abcZ7»",
    "    secret_key = «bluewhale(abc#9x»",
    "password: «[7kQ%{a8}»",
    "password: «{42x!{a8}»",
    "password=«t`{a6}`{a6}»",
    "**api_key:** «4821»",
    "    x = g()\napi_key=«4821»",
    "    MY_APP_DB_PASSWORD = «4821»",
    "10:00:00 WARN wrongPassword = «48213»",
    "密码：«天长地久»",
    'DB_PASSWORD="«first line\nsecond \\" line\n{a8}==»"\nDB_HOST=db',
    "password: '«one two\r\n  three»'\r\nhost: db",
    '{"secret": "\n«{a8}\n{a8}\n»", "n": 1}',
    'password="«cut off»\nlevel=info msg="next line"\nend"x',
    "password = «abc\\\n  def»\nport = 1",
    "password: «!!str letmein»",
    "PassWord=«letmein»",
    "API Key: «{a9}1{a4}»",
    "password -> «letmein»",
    'ENV["API_KEY"] ||= "«{a8}»"',
    's:8:"password";s:7:"«letmein»";',
    "<name>fs.secret.key</name>\n<value>«{a8}»</value>",
    "<Password><Value>«letmein»</Value></Password>",
    "data:\n  url: «cmVkaXM6Ly9jYWNoZQ==»\n  user: «YWRtaW4=»\ntype: Opaque",
    "password=«hunter2»",
    "password=«hunter2» user=jo",
    "password=«hunter» try again later",
    "login failed, password: «letmein» was wrong",
    "DB_PASSWORD=«p@ss;w0rd!»",
    "export MYSQL_PWD='«two words»'",
    "PGPASSWORD=«{a9}» psql -h db",
    "PASSPHRASE=«correct horse battery staple»",
    "db:\n  password: «correct horse battery»  # rotate\n  port: 5432",
    "db:\r\n  password: «{a9}»\r\n  port: 5432\r\n",
    "secret: |\n  «{a20}\n  {a20}»\nport: 1\n",
    'secret = """«\n{a12}\n{a12}\n»"""\nport = 1',
    '{"api_keys": [\n  "«{a20}»",\n  "«{a20}»",\n  "«{a20}»",\n  "«{a20}»"\n], "n": 1}',
    'api_keys = [\n  "«{a20}»",\n  "«{a20}»",\n  "«{a20}»",\n  "«{a20}»"\n]',
    '{"credentials": {"user": "«jo»"}}',
    "api_keys:\n  - «{a20}\n  - {a20}»\nport: 1",
    'Content-Disposition: form-data; name="password"\r\n\r\n«letmein»\r\n--x',
    "define('DB_PASSWORD', '«letmein»');",
    "password=«:<a>b»",
    '{"token": "«t»", "password": {"value": "«abc»"}}',
    "PASSWORD=«ab&cd=ef»",
    "| password | «{a8}1» |",
    "api_key:\n  «{a24}»\nport: 1",
    '{"api_key": "«{a9}»", "region": "eu"}',
    '{"password":"«a\\"b\\\\»","user":"jo"}',
    "{'password': «123456», 'n': 1}",
    '{"password": "«cut off here»',
    '{"apiKeys": ["«{a20}»", "«{a20}»"], "n": 1}',
    '{"body": "{\\"access-key\\": \\"«{a28}»\\", \\"region\\": \\"north\\"}"}',
    '"{\\\\\\"secret\\\\\\": \\\\\\"«{a8}»\\\\\\"}"',
    '{"msg": "password=«{a8}»\\nnext line"}',
    '{"msg": "bad token=«{a8}»", "n": 1}',
    "{&quot;password&quot;:&quot;«{a8}»&quot;}",
    "Settings(user='jo', password='«it''s»', port=5432)",
    "connect(host='db', passwd=b'«{a8}»')",
    "{Username:jo Password:«{a8}» Port:5432}",
    "Config[user=jo, secret=«{a8}»]",
    '{:password=>"«{a8}»"}',
    'clientSecret := "«{a8}»"',
    'api_key: str = "«{a8}»"',
    'os.environ["API_TOKEN"] = "«{a8}»"',
    "os.getenv('DB_PASSWORD', '«hunter22»')",
    'client.setPassword("«letmein»")',
    "<password>«two words»</password>",
    '<wsse:Password Type="text">«{a8}»</wsse:Password>',
    "<apiKey><![CDATA[«a<b»]]></apiKey>",
    "<password>\n  «{a8}»\n</password>",
    '<add key="ApiKey" value="«{a8}»"/>',
    '<property name="password">«{a8}»</property>',
    '<input type="password" name="p" value="«{a8}»">',
    "- name: DB_PASSWORD\n  value: «{a8}»",
    '[{"name": "API_TOKEN", "value": "«{a8}»"}]',
    "GET /v1?access_token=«{a8}»&page=2 HTTP/1.1",
    "user[password]=«a%20b%26c»&remember=1",
    "/login?next=%2Fapi%3Ftoken%3D«{a12}»%26x%3D1",
    "https://maps.example/api?key=«{a32}»&q=x",
    "https://app.example/cb?code=«{a24}»&state=1",
    "//registry.example/:_authToken=«{h8}-{h4}-{h4}-{h4}-{h12}»",
    "-Djavax.net.ssl.keyStorePassword=«changeit» -jar app.jar",
    "db.env:\x1b[01;31m\x1b[Kpassword\x1b[m\x1b[K=«{a8}»",
    r'"db.env:\u001b[01;31m\u001b[Kpassword\u001b[m\u001b[K=«{a8}»"',
    "Authorization: Bearer «abc\x1b[01;31m\x1b[K123\x1b[m\x1b[Kdef456»",
    "\x1b[36mpassword\x1b[0m=\x1b[35m«{a8}»\x1b[0m",
    "ACME_KEY=«{h32}»",
    "API_KEY_BILLING=«{a24}»",
    "SECRET_KEY_BASE=«{h64}»",
    "password_confirmation=«hunter»",
    "JSESSIONID=«{u32}»",
    "cvv=«123»",
    "**Password:** «{a8}»",
    "Passwort: «{a8}»",
    "пароль: «{a8}»",
    "数据库密码：«{a8}»，请保密",
    "*Password:* «hunter2»",
    "<strong>Password:</strong> <code>«BlueWhale»</code>",
    "<p><b>Password</b>: «BlueWhale»</p>",
    "Your new password is:\n\n  «hunter2»\n",
    "Password for jo: «hunter2»",
    "Password (temporary): «hunter2»",
    "Password - «hunter2»",
    "Agent: What's your password?\nCustomer: «hunter2»",
    "│ password │ «hunter2» │",
    "GET /reset-password/«{a32}» 200",
    "   - --password\n-  - «hunter2»\n+  - «hunter3»\n",
    "INFO spring.datasource.password: «letmein» is set",
    "password: «1.2.3»",
    '{\n  "loc": [\n    "body",\n    "user",\n    "password"\n  ],\n'
    '  "msg": "Too short",\n  "input": "«hunter2»"\n}',
    '{"Env":["DB_PASSWORD=«blue horse staple»","A=b"]}',
    "<b>Password:</b> «hunter2»<br>Bye",
    "INFO app.token: «value={a28}»",
    '[\n  "X-Api-Key",\n  "«{a28}»"\n]',
    '{"Name":"/prod/db/main","Type":"SecureString","Value":"«hunter2»"}',
    '{"apiVersion":"v1","data":{"a":"","b":"YXBw","db":"«YWRtaW46VHVsaXA0Mg==»"},"kind":"Secret"}',
    '    "creationTimestamp": "2026-01-01T00:00:00Z"\n  },\n'
    '  "data": {\n    "db": "«YWRtaW46VHVsaXA0Mg==»"\n  }\n}',
    "{'api_version': None,\n 'data': {'db': '«YWRtaW46VHVsaXA0Mg==»'},\n 'kind': None}",
    '{"apiVersion":"v1","data":{"key":"«{a43}=»"},"kind":"Secret"}',
    "['app',\n '--password',\n '«hunter2»']",
    '[\n\t"app",\n\t"--password",\n\t"«hunter2»"\n]',
    "<b>Password:</b> <span>«BlueWhale»</span>",
    '{"data":{"db":"«YWRtaW46VHVsaXA0Mg==»","pin":"«MTI=»"},"kind":"Secret"}',
    '{\n  "stringData": {\n    "a": "«one»",\n    "b": "«two»",\n    "c": "«3»"\n  }\n}',
    "password: «~1.2»",
    "NO_REPLY_PASSWORD=«hunter2»",
    "<p>Password: «sunshine»<br/>user: jo</p>",
    '{\n  "apiVersion": "v1",\n  "data": {\n    "db": "«YWRtaW46VHVsaXA0Mg==»"\n  }\n}',
]
HEADERS = [
    "Authorization: Bearer «{a8}»",
    "authorization: token «{h40}»",
    "Authorization: «{a30}»",
    "Proxy-Authorization: Basic «{a22}==»\r\nHost: example",
    "Authorization: Acme-V2 «{a30}»",
    'Authorization: Digest username="jo", realm="x", response="«{h32}»"',
    "Authorization: AWS4-HMAC-SHA256 Credential=«{u20}/s3», SignedHeaders=host, Signature=«{h64}»",
    "Client(headers={'Authorization': 'Bearer «{a40}»', 'Accept': 'text/html'}, timeout=30)",
    "[(b'authorization', b'Bearer «{a8}»'), (b'accept', b'*/*')]",
    "map[Authorization:[Bearer «{a20}»] Accept:[*/*]]",
    'curl -H "X-Api-Key: «{a8}»" https://example.org',
    "Cookie: sid=«{a8}»; theme=dark; cart=«{a8}»",
    "Set-Cookie: id=«{a8}»; Expires=Wed, 21 Oct 2026 07:28:00 GMT; Secure; Path=/",
    '{"cookie": "a=«{a8}»; b=«{a8}»", "n": 1}',
    "rejected Bearer «{a24}».",
]
CONNECTIONS = [
    "postgres://jo:«{a7}@{a9}»@localhost:5432/db (timed out)",
    "postgres://jo:«a/b#c?d:e»@db.example.org/app",
    "postgres://jo:«12/{a6}»@db/app",
    "mysql://jo:«it's(ok)»@db:3306",
    "postgres://jo:«two words»@db:5432/app",
    "https://oauth2:«{a20}»@gitlab.com/acme/app.git",
    "redis://:«{a8}»@cache:6379/0",
    "amqp://jo:«p%40ss»@mq.example.org//",
    "mongodb://jo:«{a8}»@a:27017,b:27017/app?replicaSet=x",
    "redis://a:«{a8}»@one,redis://b:«{a8}»@two",
    '{"url":"https:\\/\\/jo:«{a8}»@example.org\\/x"}',
    "https://«{h40}»@github.com/acme/app.git",
    "jo:«{a8}»@tcp(db:3306)/app",
    "proxy jo:«{a8}»@proxy.example.org:8080",
    "jdbc:oracle:thin:jo/«{a8}»@db:1521/app",
    "Server=db;User Id=jo;Password=«two words»;Encrypt=true",
    "Driver=x;Uid=jo;Pwd=«{a;b}»;",
    "AccountName=x;AccountKey=«{a86}==»;EndpointSuffix=core.windows.net",
    "https://b.example/k?X-Amz-Expires=60&X-Amz-Signature=«{h64}»&x-id=GetObject",
    "https://b.example/k?sv=2024&sig=«{a40}%3D»&sp=r",
    "https://hooks.slack.com/serv¦ices/«T{u8}/B{u8}/{a24}»",
]
COMMANDS = [
    'tool --password "«two\nlines»" --fast',
    "tool --password=«two\\ words» --fast",
    "echo «letmein» | sudo -S ls",
    'echo "«letmein»" | docker login --password-stdin',
    "htpasswd -b users jo «letmein»",
    "smbclient -U jo%«letmein» //host/share",
    "snmp-server community «letmein» RO",
    "enable secret 5 «letmein»",
    "USER jo\r\nPASS «letmein»",
    "AUTH PLAIN «{a16}»",
    '#define API_KEY "«{a8}»"',
    'mysql_connect("db", "jo", "«letmein»")',
    "vault login «{a8}»",
    "Unseal Key 1: «{a44}»",
    "app --password «hunter2» --verbose",
    "app --api-key=«{a8}» --verbose",
    "['app', '--password', '«hunter»', '--verbose']",
    "mysql -u jo -p«{a8}» app",
    "sshpass -p '«a b»' ssh host",
    "docker login -u jo -p «{a8}» registry",
    "redis-cli -h cache -a «{a8}» ping",
    "cu¦rl -u jo:«{a8}» https://example.org",
    "openssl rsa -passin pass:«{a8}» -in key",
    "ENV API_TOKEN «{a8}»",
    "machine example.org login jo password «letmein»",
    "CREATE USER jo IDENTIFIED BY '«letmein»';",
    "ALTER ROLE jo WITH PASSWORD '«letmein»';",
    "requests.get(url, auth=('jo', '«letmein»'))",
    "gh secret set DB_LOGIN --body '«hunter2»'",
    '{"command":"redis-cli","args":["-a","«hunter2»"]}',
    "twine upload -u jo -p «hunter2»",
]
UNNAMED = [
    "Your verification code is «{d6}»",
    "the password for user jo is «hunter2»",
    "A temporary password is generated for root@localhost: «{a6}#1»",
    "got \\xff«AI¦za{a35}» back",
    "got «{h32}-{h8}-{h8}» back",
    "got «s.{a24}» back",
    "got «{a6}_{a29}_mmk» back",
    "got {d15}|«{a27}» back",
    "got «{a42}+ACR{a6}» back",
    "Sec-WebSocket-Protocol: bearer, «{a24}»",
    "my password is «hunter2».",
    "My password is «sunshine», and my PIN is «4821».",
    "Incorrect API key provided: «{a32}». See the manual.",
    "using token «{h40}» for the upload",
    "datadog: «{h32}»",
    "«AKIA{u16}»,«{a40}»",
    "with «ghp_{a36}».",
    "first\\n«ghp_{a36}»",
    "input_value='«sk-{a20}...{a8}»'",
    "TOKEN_«ghp_{a36}»",
    "a provider with no rule: «acme_live_{a24}»",
    "another: «zq_{a40}»",
    "«{h32}-us12»",
    "https://api.telegram.org/«bot{d10}:AA{a33}»/getMe",
]
HARMLESS = [
    "password: (none)",
    "  changePassword: [Function],",
    "    token = getNextToken(++offset);",
    "    styles[key] = wrapAnsi16m(suite.rgb, 0);",
    '{"password": ["This field is required."]}',
    "GET key=profile:{h32} hit",
    "Sec-WebSocket-Key: {a22}==",
    "pam_unix(passwd:chauthtok): password changed for jo",
    "passwd: password updated successfully",
    "Setting up passwd (1:4.13+dfsg1-1) ...",
    "could not read password: terminal prompts disabled",
    "cannot fetch token: 400 Bad Request",
    "error validating token: crypto/rsa: verification error",
    "SyntaxError: Unexpected token: punc (})",
    "Culture=neutral, PublicKey¦Token={h16}",
    "dovecot: auth: sql(jo,10.0.0.1,<{a16}>): unknown user",
    "script-src nonce-{a32}",
    'print("Password: "\n      "again")',
    "spec:\n  stage: production\n  name: frontend",
    "max_tokens=100 prompt_tokens: 1234 tokenizer=bert token_type=bearer token_count=12345678",
    'password="" secret=null token=None api_key=${API_KEY} pwd=<password> password=********',
    "password: {{ vault_password }}",
    "api_key=your_api_key_here token=$GITHUB_TOKEN password=%(password)s secret=[REDACTED]",
    "password= user=jo",
    "password_min_length=12 secret_name=prod-db token_url=https://example.org/token",
    "Invalid password: must be at least 8 characters",
    "failed to refresh token: connection refused",
    "SyntaxError: Unexpected token: '<'",
    "Failed password for root from 10.0.0.1 port 22 ssh2",
    "the password is too short, and the token is missing",
    "Access denied for user 'jo'@'localhost' (using password: YES)",
    "sudo: jo : TTY=pts/0 ; PWD=/srv/app ; USER=root",
    "cat: /etc/passwd: Permission denied",
    'input("Password: ") or input("Token: ")',
    "connect(user=user, password=password, token=self.token)",
    "password = get_password(user)",
    'token = os.environ["TOKEN"]',
    "def login(password: str, token: str | None = None):",
    '["username", "password", "email"]',
    "usage: app --password PASSWORD --token <token>",
    "mysql -u jo -p app; mkdir -p a/b; docker run -u 1000:1000 -p 80:80 app",
    "key=user:17:cart cache_key={h32} public_key={a44} idempotency_key={a24} next_page_token={a30}",
    "key={h8}-{h4}-{h4}-{h4}-{h12} session={h32} author={a20}",
    'rev = "{h40}" sha256:{h64} integrity=sha512-{a86}==',
    "task-scheduler-maintenance-window-report uses sk-learn-based-model-selection-tools",
    "req_{a30} ch_{a24} chatcmpl-{a29} pk_live_{a24}",
    "arn:aws:secretsmanager:eu-west-1:123456789012:secret:prod/db",
    "http://localhost:8080/@scope/pkg ssh://git@github.com:22/acme/app",
    "the bearer of bad news; WWW-Authenticate: Bearer realm=api; Basic information",
    "Authorization: Bearer <token>",
    "status installed python3-jwt:all 2.6.0-1",
    "bad token: android.os.BinderProxy@2bd79ce token=Token{a64f992 u0}",
    "--- PASS: TestLogin (0.01s) pass=12 fail=0",
    "[SECRET]: could not connect",
    "secrets:\n  - db_password\nEnter password:\nWelcome",
    "key=feature_flag_new_checkout_2024 credentials: 'include'",
    "Token::Ident and Secret::new",
    "-----BEGIN PUBLIC KEY-----\n{a64}\n-----END PUBLIC KEY-----",
    '{"errors": {"Password": ["The Password field is required."]}}',
    "{'name': 'password', 'value': None}",
    "psql --no-password shopdb",
    '{"data": {"id": "aGVsbG8gd29ybGQ=", "state": "accepted"}}',
]


@pytest.mark.parametrize("case", NAMED + HEADERS + CONNECTIONS + COMMANDS + UNNAMED)
def test_the_value_goes_and_its_surroundings_stay(case):
    check(case, "secret")


@pytest.mark.parametrize("case", HARMLESS)
def test_what_only_resembles_a_credential_stays(case):
    check(case)


@pytest.mark.parametrize("form", FORMATS, ids=lambda form: form.name)
@settings(max_examples=2, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(data=strategies.data())
def test_each_format_is_found_under_its_own_name(form, data):
    prefix = data.draw(strategies.from_regex(re.compile(form.prefix, re.ASCII), fullmatch=True))
    letters = [c for c in map(chr, range(128)) if c.isalnum() and re.match(form.alphabet, c)]
    token = prefix + "".join(random.Random(1).choices(letters, k=form.fewest))
    found = REDACTOR.find(f"got {token} back")
    assert found == [(4, 4 + len(token), "secret", form.name, form.severity)]


def encoded(claims, **options):
    return base64.urlsafe_b64encode(json.dumps(claims, **options).encode()).decode().rstrip("=")


@pytest.mark.parametrize("signature", ["", ".", ".x", ".{a43}"])
@pytest.mark.parametrize("indent", [None, 2])
def test_a_jwt_goes_whatever_its_signature(signature, indent):
    header = encoded({"alg": "none"}, indent=indent)
    check(f"got «{header}.{encoded({'sub': 'jo'})}{signature}» back", "secret")


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\\n", " "])
@pytest.mark.parametrize(
    "kind", ["", "RSA ", "ENCRYPTED ", "OPENSSH ", "ED25519 ", "ML-DSA-65 ", "PGP "]
)
def test_a_private_key_goes_to_its_end_or_to_the_end_of_its_body(kind, line_end):
    title = f"{kind}PRIV¦ATE KEY{' BLOCK' * (kind == 'PGP ')}-----"
    opening = line_end.join([f"-----BEGIN {title}", "{a64}", "{a20}=="])
    check(f"before «{opening}{line_end}-----END {title}» after", "secret")
    check(f"before «{opening}»\nand all the rest\nDone\n", "secret")


@pytest.mark.parametrize(
    "line",
    ["  # %s", "12:00:01 web | %s", '{"log": "%s\\n", "n": 1}', '"%s\\n" +', "x: %s\nok 1"],
)
def test_a_private_key_goes_from_among_other_text(line):
    body = ["«{a64}»", "«{a63}/»", "«{a10}==»", "«-----END PRIV¦ATE KEY-----»"]
    first = "«-----BEGIN PRIV¦ATE KEY-----»"
    case = "\n".join(line % each for each in [first, *body])
    check(f"{case}\n{{a64}}", "secret")
    assert "".join(REDACTOR.stream(unmarked(case))) == REDACTOR(unmarked(case))


def test_the_lines_after_a_cut_off_key_stay():
    key = "«-----BEGIN PRIV¦ATE KEY-----\n{a64}\n{a31}»"
    check(
        f"{key}\nINFO started\nGET /api/v1/Customers/Orders/Invoices/Attachments {{h64}}", "secret"
    )


def test_a_private_key_in_base64_goes():
    pem = filled("-----BEGIN RSA PRIV¦ATE KEY-----\n{a64}")
    assert redact(f"tls: {base64.b64encode(pem.encode()).decode()}") == "tls: [SECRET]"
