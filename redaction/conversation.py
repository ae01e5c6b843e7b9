"""A conversation: personal data is replaced on its way to a model, and put back in the reply."""

import base64
import hmac
import json
import os
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Self

from redaction.pseudonyms import LETTERS, checked_key, pseudonym_for
from redaction.rule import Rule

if TYPE_CHECKING:
    from cryptography.fernet import Fernet

Replace = Callable[[str, Callable[[Rule, str], str]], str]
"""Redacts a text, with the given function's token for each value."""

# Markdown puts a backslash before a bracket or an underscore, and JSON doubles it.
_NAME = rf"(?:[A-Z0-9]|\\{{0,2}}_){{1,41}}[A-Z]{{{LETTERS}}}"
# A model may also take the brackets for markup, and leave them out.
_PSEUDONYM = re.compile(rf"\\{{0,2}}\[({_NAME})(\\{{0,2}})\]|\b(?=[A-Z])({_NAME})\b")


class Conversation:
    """Redacts what is sent to a model, and restores the personal data in its reply.

    It holds the values that it has hidden, so it should live no longer than the exchange.
    """

    def __init__(self, replace: Replace, pseudonym_key: bytes | None) -> None:
        self._replace = replace
        self._shared_key = pseudonym_key
        self._own_key = os.urandom(32)
        self._values: dict[str, str] = {}

    def redact(self, text: str) -> str:
        """`text` with a pseudonym for each personal value, which is remembered."""
        return self._replace(text, self._remember)

    def restore(self, reply: str) -> str:
        """`reply` with this conversation's pseudonyms replaced. Any other token stays."""
        return _PSEUDONYM.sub(self._value, reply)

    def save(self, key: bytes) -> str:
        """The conversation, encrypted under `key`, for `Redactor.resume` in any process."""
        state = {"key": self._own_key.hex(), "values": self._values.copy()}
        return _cipher(key).encrypt(json.dumps(state).encode()).decode()

    def load(self, saved: str | bytes, key: bytes) -> Self:
        """Go on from what `save` gave. A wrong key or a changed text raises `ValueError`."""
        from cryptography.fernet import InvalidToken

        cipher = _cipher(key)
        try:
            state = json.loads(cipher.decrypt(saved))
        except (InvalidToken, ValueError):
            raise ValueError(
                "the conversation cannot be resumed: it was saved with another key, or has changed"
            ) from None
        self._own_key = bytes.fromhex(state["key"])
        self._values.update(state["values"])
        return self

    def _remember(self, rule: Rule, value: str) -> str:
        token = pseudonym_for(self._shared_key or self._own_key, rule, value)
        self._values.setdefault(token, value)
        return token

    def _value(self, found: re.Match[str]) -> str:
        value = self._values.get("[" + (found[1] or found[3]).replace("\\", "") + "]")
        if value is None:
            return found[0]
        if found[3]:
            return value
        # Both brackets are escaped alike. Any other backslash is the text's own, as in a path.
        return "\\" * max(found[0].index("[") - len(found[2]), 0) + value


def _cipher(key: bytes) -> "Fernet":
    """The key is derived, so that one key may also serve for pseudonyms."""
    from cryptography.fernet import Fernet

    derived = hmac.digest(checked_key("key", key), b"\0saved conversation", "sha256")
    return Fernet(base64.urlsafe_b64encode(derived))
