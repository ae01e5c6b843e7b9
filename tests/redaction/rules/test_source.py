import json

import pytest

from tests.redaction.marked import REDACTOR, check

CODE = [
    "    self._keys: Optional[PyJWKSet] = None",
    "    share_token: UUID",
    "    part: RuntimePart, state_credentials: StateCredentials",
    "            token = cls(**fields)",
    "    is_fruit = lambda token: token.text in fruits",
    '    headers = {"Authorization": f"Token token={self.apikey}"}',
    '    headers = {"Authorization": "Bearer token"}',
    "    @type password: C{str}",
    "    :type token: contextvars.Token",
    "    blockwise(chunk, token=name, dtype=dtype or float)",
    "    sharedSecret = _MPpow(e, y, self.p)",
    '    barrier_token = f"barrier-{number}"',
    "    for user, part in self._credentials:\n        out.write(",
    "const { upass, chosen } = given;\nconnect({\n  password: chosen,\n});",
    "token = b64encode(user).decode()",
    "credentials = base64.b64encode(f'{user}:{password}'.encode())",
    "def send(url, cookies: CookieTypes, token: Token | None = None, password=None):",
    "class Login:\n    cookies: CookieTypes\n    password: Optional[Text] = None",
    "        self.password = password",
    "        user, password = parts",
    'headers["Authorization"] = value',
    'data = {"token": issued.value, "password": password}',
    "    connect(\n        password=chosen,\n    )",
    "    password = given or default",
    'if token == "with":\n    pass',
    'headers = {"Authorization": f"Bearer {self._key.reveal()}"}',
    'url = f"postgresql://{cfg.user}:{quote(cfg.pw)}@{cfg.host}/shop"',
    'PASSWORD_VARIABLE = "DB_PASSWORD"',
    'if pem.startswith("-----BEGIN PRIV¦ATE KEY-----"):\n    load(pem)',
    "from .jwt_bearer import JWTBearerOAuthProvider",
    "const clientSecret = isPublic ? undefined : makeSecret();",
    "verifyToken(token: string, privateKey: SignatureKey): Promise<void>;",
    "  privateKey: privateKeyPem,",
    "tokens.find(token => token.value === mark)",
    "const token = tokens[index++];",
    "login({ username: creds.username, password: creds.password })",
    'if (typeof secret === "string") {',
    "module.exports.getCookies = getCookies",
    "permissions:\n  id-token: write",
    "\tmasterSecret := make([]byte, size)",
    "\treturn &config{privateKey: privateKey, user: user}",
    "\tSCM_CREDENTIALS = 0x2",
    "        password = (char[]) state.get(NAME);",
    "        byte[] token = context.accept(data,",
    '        log("unknown token: "+name);',
    "\t\t\tPassword: goodPassword,",
    '\t\t"token": map[string]string{',
    "\ttoken := es2Resp.Token",
    "\t\tCreds: credentials.NewStaticV4(os.Getenv(id), key),",
    '\tfmt.Printf("Request token: %+v", issued)',
    "      request.withCredentials = !!config.withCredentials;",
    "   12\t        self.token = token",
    "+        self.token = token",
]
PROSE = [
    "Pass ``include_password=True``.",
    "It may be given as ?token= instead",
    ".. _`cookie`: http://example.org/limits",
    "Reset password: link expires too soon",
    "Forgot password: users never get the mail",
    "Token: expires after five minutes.",
    "    password: Password for basic auth",
    "    api_key: Acme API key. Defaults to the variable.",
    ":param password: Shown as dots when true",
    "    :param    secret: Password to be used",
    "    :type password: `str`",
    "    password: (optional) what to log in with",
    "# First pass: collect the names",
    "Return the library identified by 'name'.",
]
LITERALS = [
    "Run it with `password=«hunter2»`.",
    "db:\n  db_password: «DbPassword»",
    "GET /login?token= «hunter2»",
    "db:\n  password: «letmein»,",
    "import os\npassword = «orroluyclonmtruo»",
    "import os\npassword = «Hq)YAKKBZm»",
    "    return x\n    api_key = «xpzmrubunf»",
    'self.password = "«password»"',
    'if password == "«letmein»":',
    'const token = "«{a12}»";',
    'private static final String PASSWORD = "«hunter2»";',
    '\tsecret := []byte("«{a24}»")',
    'token = b64decode("«{a24}»")',
    'password = given or "«hunter2»"',
    'const apiKey = process.env.KEY || "«{a24}»";',
    'connect(user=user, password="«letmein»")',
    'SECRET_KEY = "«secret_key»"',
    'Authorization: MAC id="«{a12}»"',
    '\t\t"SESSION_COOKIES=«a,b,c»")',
    # Settings and messages that resemble code.
    "[db]\npassword = «letmein»",
    "[smtp]\n\tpassword = «letmein»",
    "db:\n    password: «Sunshine»\n    secret: «MySecretValue»",
    "password: «john.doe»",
    "password = «Summer(2024)»",
    "User(name=jo, password=«letmein»)",
    "Server=db; Password = «letmein»;",
    "Password = «letmein»; Server = db;",
    "Reset password: «sunshine» is the new one",
    "Reset password: «hunter2» expires too soon",
]


@pytest.mark.parametrize("case", CODE + PROSE)
def test_code_and_prose_stay_even_inside_a_json_string(case):
    check(case)
    text = json.dumps({"file": f"import os\n{case.replace('¦', '')}\nend\n"})
    assert REDACTOR(text) == text


@pytest.mark.parametrize("case", LITERALS)
def test_a_literal_in_code_still_goes(case):
    check(case, "secret")
