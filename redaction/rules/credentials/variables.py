"""How programmers name a variable that holds a secret, as against how people pick a password."""

from redaction.field_names import Secrecy, secrecy
from redaction.identifiers import is_qualified_name, words_of
from redaction.lazy_patterns import lazy
from redaction.words import word_set
from redaction.work import spend

BOASTS = word_set("my our super top very test the")
"""How a password begins that calls itself one, as `MySecretPassword` does."""
_CHOSEN = lazy(r"(?i)secret(?:_?key)?$")
_SECRET = lazy(
    r"(?:(?:[a-z]|new|old|user|db|bind|key)?(?:pass(?:word|wd|phrase|code)?|pwd?|secret)"
    r"|[a-z]{0,4}token|tok|(?:api|priv)?key|cred(?:ential)?|auth|(?:pw)?hash|t?otp|cookie)s?"
)
# What a variable may be called that holds anything.
_HOLDERS = word_set(
    """answer arg args argument array buf buffer bytes chars chosen config content data decoded
    decrypted encoded encrypted entered field given hashed header input name object option options
    optional param params payload pem plaintext provided response result stored str string text tmp
    type types val value"""
)
_SETTINGS = word_set(
    """args cfg conf config data local module options opts params req request secrets settings user
    var"""
)


def is_chosen(name: str) -> bool:
    """Whether the secret called `name` is one that a person picks, so that it may be words."""
    return secrecy(name) is Secrecy.PASSWORD or _CHOSEN.search(name) is not None


def is_reference(value: str, chosen: bool) -> bool:
    """Whether `value` reads the secret from elsewhere: `var.db_password`, `random_id.db.result`."""
    owner, dot, _ = value.partition(".")
    if not dot or not (owner in _SETTINGS or "_" in owner) or not is_qualified_name(value):
        return False
    return not chosen or reads_as_variable(value, [], chosen)


def reads_as_variable(value: str, key: list[str], chosen: bool) -> bool:
    """Whether `value` is what a variable is called that holds the secret with the words `key`.

    `newPassword`, `value` and `pw` are, and `BlueWhale` and `MySecretPassword` are not.
    """
    words = words_of(value)
    spend(len(words))
    if len(value) < 3 or not words or value[0] == "_":
        return True
    if words[0] in BOASTS and (chosen or words[0] not in ("test", "top")):
        return False
    return words[-1] in _HOLDERS or any(_SECRET.fullmatch(w) or [w] == key[-1:] for w in words)
