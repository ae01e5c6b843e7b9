"""What a name says of its value, be it a key in data, a variable, a header or a flag."""

import enum
import re
from collections.abc import Sequence

from redaction.lazy_patterns import lazy
from redaction.memo import memoized
from redaction.values import is_placeholder, is_stock_complaint, is_uuid, looks_random
from redaction.words import alternatives


class Secrecy(enum.IntEnum):
    """How strongly a name says that its value is a secret."""

    NONE = 0
    FAINT = 1  # `key`: a secret if it looks random, and is not a UUID
    LIKELY = 2  # `stripe_key`: a secret if it looks random
    CERTAIN = 3  # `api_key`: a secret, whatever it looks like
    PASSWORD = 4  # also one that a person chose, which may be words


PASSWORD_WORDS = alternatives(
    """password passwd passphrase passcode pswd passwort kennwort wachtwoord contraseña contrasena
    senha parola şifre sifre hasło haslo lösenord salasana motdepasse пароль passord adgangskode
    heslo jelszó סיסמה 密码 密碼 口令 パスワード 비밀번호"""
)
# Every name with any secrecy holds one of these.
STEMS = alternatives(
    PASSWORD_WORDS
    + r""" pass pwd pw\b psk secret token(?:\b|[^\Ws]) (?:\b|(?:access|refresh|api)_?)tokens key
    auth cred cookie bearer jwt sig\b signature sess sid\b salt pepper mnemonic seed hmac pat\b
    licen[cs]e pin\b pin_?code otp\b cv[vcn] csrf xsrf api\b verifier assertion saml 密钥 令牌
    (?:security|recovery|backup|access|verification)[_-]?code pin_?block recovery[_.-]?phrase
    app[_.-]certificate remember[_.-]?me sonar[_.-]?login jenkins[_.-]crumb"""
)
STEM = f"(?i:{STEMS})"
NAME = rf"{STEM}[\w.-]*"
"""An expression for such a name, from its stem on."""

_WORDS = lazy(r"[A-Z]+(?![a-zß-öø-ÿ])|[^\W\d_][^\W\dA-Z_]*")
_QUALIFIERS = alternatives(
    """value val str string text plain plaintext raw b base hex enc encoded encrypted hash digest
    old new current confirm confirmation again repeat prod production dev test staging live data
    v"""
)
_HARMLESS = r"""
    (?:^|_)(?:public|pub|publishable|site|cache|primary|foreign|sort|partition|idempotency|object
        |row|lookup|routing|dedup|group|shard|index|hash|range|s(?=_)|host|project|issue
        |translation|socket)_?key$
  | (?:^|_)(?:page|next|continuation|pagination|cancel|cancellation|sync|eos|bos|pad|unk|sep|cls
        |mask|stop|start|end|unexpected|per|first|last|max|num|public_?key)_?token$
  | (?:^|_)(?:max|min|num|total|prompt|completion|input|output|cached|reasoning)_tokens$
  | ^(?:has|is|can|use|using|show|require|requires|allow|enable|ask|need|needs)_
  | (?:^|_)(?:first|second|single|multi|render|boarding|low|high|by|tests?|compiler)_pass$
  | ^(?:oldpwd|nopasswd|no_password|no_token)$
"""
_SECRECY = {
    Secrecy.PASSWORD: rf"""(?:{PASSWORD_WORDS})s?$ | mot_de_passe$ | pass_(?:phrase|word|wd|code)$
        | (?:^[dp]?|_|db|user|admin|root|smtp|store|key|require|ssh|bind)(?:pass|pwd|pw)$
        | (?:^|_)(?:mnemonic|psk|(?:seed|recovery|secret)_?phrase)$""",
    Secrecy.CERTAIN: r"""(?:secret|token|authorization|credentials?|cookies?|密钥|令牌)$
        | (?:api|access|secret|private|priv|auth|signing|encryption|master|license|licence|account
            |shared|subscription|consumer|client|app|application|session|hmac|aes|admin|sdk
            |server|service|write|deploy)_?keys?$
        | (?:^|_)(?:secrets|(?:api|access|auth|refresh)_tokens|creds|bearer|jwt|cv[vcn]|t?otp
            |pin(?:_?code|_?block)?|(?:security|recovery|backup|access|verification|auth)_?codes?
            |code_verifier|client_assertion|saml_?response|masterauth)$""",
    Secrecy.LIKELY: r"""(?<!mon)(?<!hot)(?<=.)keys?$ | (?:^|_)(?:o?auth|authentication|cred|tokens
        |pat|salt|pepper|hmac|csrf|xsrf|licen[cs]e|api|connect_sid|app_certificate|remember_me
        |sonar_login|jenkins_crumb)$
        | sess(?:ion)?id$ | (?:^|_)(?:amz|goog|hub|webhook)_signature$ | _session$""",
    Secrecy.FAINT: r"^(?:keys?|sig|signature|sid|seed)$ | (?:^|_)session_id$",
}
_STEM, _QUALIFIED = lazy(STEMS), lazy(rf"(?:_(?:{_QUALIFIERS}))+$")
_IS_HARMLESS = lazy(_HARMLESS, re.VERBOSE)
_ENDINGS = [(level, lazy(ending, re.VERBOSE)) for level, ending in _SECRECY.items()]
# `password_policy` describes a secret. `API_KEY_STRIPE` is one.
_INSIDE = lazy(
    r"(?:^|_)(?:password|passwd|secret|token|api_?key|credentials?|(?:access|private)_key)_"
)
_VERSION = lazy(r"([~^]|>= ?)?\d{1,2}\.\d{1,3}(\.(?:\d{1,3}|x))?(?:-(?:alpha|beta|rc)\.?\d?)?")
_DESCRIBES = alternatives(
    """id ids uuid name names ref arn url uri endpoint path file dir type kind length count version
    fingerprint thumbprint sha checksum prefix header field policy at time address accessor"""
)
_PERSONAL = {
    "email": r"e?_?mail(?:_addr(?:ess)?)?",
    "phone": r"(?:tele|cell|mobile)?phone|tel|mobile|fax|msisdn|whats_?app|telefon[eo]?|celular",
    "card": r"(?:credit|debit)?_?card|cc|pan",
    "iban": r"iban",
    "national_id": alternatives(
        """ssn social_security national_id national_insurance nino nhs sin social_insurance aadhaa?r
        cpf tckn tc_kimlik pesel bsn dni nie nir codice_fiscale steuer_id personnummer tax_id itin
        passport drivers?_(?:s_)?licen[cs]e"""
    ),
    "bank_account": r"bank_?(?:account|acct)|(?:account|acct|routing|aba)(?=_?n)"
    r"|sort_?code|konto(?:nummer)?",
    "birth_date": r"dob|d_o_b|birth_?(?:date|day)|date_?of_?birth|born_on|geburts(?:datum|tag)"
    r"|date_(?:de_)?naissance|fecha_(?:de_)?nacimiento",
    "address": r"street(?:_?(?:address|name))?|(?:home|billing|shipping|mailing|postal|delivery)_?"
    r"address|addr(?:ess)?_?line|(?:post|postal|zip)_?code|stra(?:ss|ß)e|plz|anschrift",
    "card_code": r"card_?code|csc",  # It may as well be a brand's, or a customer's.
    "any_zip": r"zip",  # It may as well be an archive.
    "any_address": r"addr(?:ess)?|adresse",  # It may as well be a host's, or one in memory.
    "person": r"(?:first|last|middle|given|family|maiden|sur|fore|(?:card_?)?holder)_?names?"
    r"|[fl]name|card_?holder|name_on_card|vorname|nachname|pr[eé]nom|nom_de_famille|apellidos?",
    # A class has one too.
    "any_name": r"(?:full|legal|customer|patient|employee|contact|billing|recipient)_?name",
}
_PERSONAL_ENDING = lazy(
    "(?:{})(?:_?(?:number|num|no|nr))?".format(
        "|".join(rf"(?P<{kind}>(?:.*_)?(?:{words}))" for kind, words in _PERSONAL.items())
    )
)
_FEWEST_DIGITS = {"phone": 4, "card": 12, "iban": 6, "national_id": 5, "bank_account": 6}
_LETTERS = r"[^\W\d_](?>[^\W\d_]|[\u0300-\u036f\u0900-\u0dff'’.-])*+"
_STREET = r"(?s:(?=.*\d)(?=.*[^\W\d]{3})(?!.*(?:0x|\d[.:]\d)))\w[\w.'/#-]*(?:,?\s[\w.'/#-]+){1,20}"
PARTICLES = "van|von|de|der|den|da|di|la|le"
"""The words of a person's name that have no capital."""
_REMARK = lazy(rf"(?:^| )(?!(?:{PARTICLES}) )[a-z]")
# What the whole of a value must look like, and the kind that it then has.
_LOOKS = {
    "birth_date": (
        "birth_date",
        r"(?=(?:\D*\d){4})[\w ,./:+-]{4,40}|\d\d?[ -][A-Z][a-z]{2,8}(?:-\d\d)?",
    ),
    "address": ("address", r"(?s)(?=.*(?:\d|\w \w|^[A-Z][a-zß]{4}))\w[^{}<>=%\[\]_]{2,200}"),
    "any_address": ("address", _STREET),
    "any_line": ("address", rf"(?![a-z]){_STREET}"),
    "card_code": ("secret", r"\d{3,4}"),
    "any_zip": ("address", r"\d{5}(?:-\d{4})?"),
    "person": (
        "person",
        rf"(?!.*\.[a-z]{{1,4}}$){_LETTERS}(?:,? {_LETTERS}){{0,5}}(?: \({_LETTERS}\))?",
    ),
    "any_name": ("person", rf"{_LETTERS}(?:,? {_LETTERS}){{1,5}}"),
}
NAME_PARTS = "first", "middle", "last", "given", "family"
"""The keys of an object under `name` that make it a person's."""
WRAPPERS = "S|value|old|new|from|to|before|after|day|month|year"
"""Keys that stand between a personal value and the key that names it."""
_WRAPS = lazy(WRAPPERS)
_NO_HEADING = lazy(r"--?[A-Za-z]|\d{9,}$")  # A command's flag, or a number that is no date.
# A form's caption, a column or a type, under the name of the field that it describes.
_CAPTION = (
    r"(?i)name\b|\b(?:address|code|required|invalid|string|text|str|none|null|unknown|enter|is)\b"
    r"|^(?:asc|desc)$"
)


def _snake(name: str) -> str:
    words = _WORDS.findall((name.lower() if name.isupper() else name)[-128:])
    return "_".join(words).lower()


@memoized()
def secrecy(name: str) -> Secrecy:
    """How strongly `name`, in any style of writing, says that its value is a secret."""
    snake = _QUALIFIED.sub("", _snake(name))
    if not _STEM.search(snake):
        return Secrecy.NONE
    for level, ending in _ENDINGS:
        if ending.search(snake):
            return Secrecy.NONE if _IS_HARMLESS.search(snake) else level
    inside = _INSIDE.search(snake) and not describes(snake) and not _IS_HARMLESS.search(snake)
    return Secrecy.LIKELY if inside else Secrecy.NONE


@memoized()
def describes(name: str) -> bool:
    """Whether a field such as `secretName` or `file` tells about a secret, and holds none."""
    return re.search(rf"(?:^|_)(?:{_DESCRIBES})$", _snake(name)) is not None


@memoized()
def _meaning(key: str) -> Secrecy | str:
    """A level of secrecy, or else the kind of personal data that `key` names."""
    if level := secrecy(key):
        return level
    if re.fullmatch(r"(?i)line_?[12]", key):  # As payment and shipping APIs write an address.
        return "any_line"
    snake = _snake(key.replace("#", " no"))
    found = _PERSONAL_ENDING.fullmatch(snake)
    return found.lastgroup if found and found.lastgroup else Secrecy.NONE


def is_telling(key: str) -> bool:
    """Whether `kind_under` can name a kind for any value under `key`."""
    return bool(_meaning(key[-128:]))


def are_headings(row: Sequence[object], below: Sequence[object]) -> bool:
    """Whether a table's first row may be its headings. A pair is a name and its value."""
    if len(row) < 3 or not (row[0] is None or type(row[0]) is str):
        return False
    if any(_NO_HEADING.match(x) if type(x) is str else type(x) is int and x >= 10**8 for x in row):
        return False
    alike = [
        x for x, y in zip(row, below, strict=False) if type(x) is type(y) is str and x and x == y
    ]
    return 2 * len(alike) <= len(row)


def kind_under(key: str, value: object) -> str | None:
    """The kind of `value`, where `key` gives it away."""
    meaning = _meaning(key[-128:])
    if not meaning or value is None or isinstance(value, bool):
        return None
    if isinstance(meaning, str):
        if isinstance(value, list | dict):
            return _within(key, meaning, value)
        if meaning in _LOOKS:
            return _by_look(meaning, value)
        return meaning if _could_be(meaning, value) else None
    if isinstance(value, bytes):
        value = value.decode("latin-1")
    if isinstance(value, str):
        return "secret" if is_secret(meaning, value) and key != "PWD" else None
    return "secret" if meaning >= Secrecy.CERTAIN and not _are_complaints(value) else None


def _within(key: str, meaning: str, value: list[object] | dict[object, object]) -> str | None:
    """The kind of a list of values, of a value in a wrapper, or of a date in its parts."""
    if meaning not in ("person", "birth_date") or not 0 < len(value) <= 8:
        return None
    if isinstance(value, dict):
        if not all(isinstance(name, str) and _WRAPS.fullmatch(name) for name in value):
            return None
        value = list(value.values())
    # A list may as well hold a validator's rules or messages.
    flat = (
        v for v in value if isinstance(v, int) or (isinstance(v, str) and not _REMARK.search(v))
    )
    return next(filter(None, (kind_under(key, each) for each in flat)), None)


def _are_complaints(value: object) -> bool:
    """A validator lists its messages under the field's name."""
    messages = value if isinstance(value, list) else []
    return bool(messages) and all(isinstance(m, str) and is_stock_complaint(m) for m in messages)


def _by_look(meaning: str, value: object) -> str | None:
    kind, look = _LOOKS[meaning]
    if type(value).__module__ == "datetime" or (isinstance(value, int) and abs(value) < 10**14):
        value = str(value).removeprefix("-")
    if not isinstance(value, str) or len(value) > 320 or re.search(_CAPTION, value):
        return None
    return kind if re.fullmatch(look, value.strip()) else None


def is_secret(level: Secrecy, value: str) -> bool:
    """Whether `value` is a secret, under a name whose secrecy is `level`."""
    if level >= Secrecy.CERTAIN:
        version = _VERSION.fullmatch(value)  # Of a package such as `cookie`.
        is_version = version and (level is Secrecy.CERTAIN or (version[1] and version[2]))
        return not (is_version or is_placeholder(value))
    if level is Secrecy.LIKELY:
        return looks_random(value, 10)
    names_an_entry = is_uuid(value) or re.match(r"[a-z]+:", value)  # As in a cache.
    return level is Secrecy.FAINT and looks_random(value, 16) and not names_an_entry


def _could_be(kind: str, value: object) -> bool:
    if isinstance(value, int) and value.bit_length() < 128:
        value = str(value)
    if not isinstance(value, str) or len(value) > 320:
        return False
    if kind == "email":
        return "@" in value and " " not in value
    digits = sum(map(str.isdigit, value))
    return digits >= _FEWEST_DIGITS[kind] and 3 * digits >= len(value)
