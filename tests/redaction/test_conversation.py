import base64
import os
import subprocess
import sys

import pytest

from redaction import Redactor

KEY = os.urandom(32)
RESUME = """
import sys
from redaction import Redactor
conversation = Redactor().resume(sys.argv[1], bytes.fromhex(input()))
print(conversation.restore(sys.argv[2]), conversation.redact("jo@example.org"))
"""


@pytest.fixture
def conversation():
    return Redactor().conversation()


def test_another_process_restores_and_gives_the_same_pseudonyms(conversation):
    token = conversation.redact("jo@example.org")
    command = [sys.executable, "-c", RESUME, conversation.save(KEY), token]
    printed = subprocess.check_output(command, input=KEY.hex(), text=True)
    assert printed.split() == ["jo@example.org", token]


def test_what_is_saved_shows_no_value_and_opens_only_whole_and_with_its_key(conversation):
    conversation.redact("jo@example.org")
    saved = conversation.save(KEY)
    assert b"example" not in base64.urlsafe_b64decode(saved)
    for text, key in [(saved, os.urandom(32)), (saved[:-8], KEY), ("é", KEY)]:
        with pytest.raises(ValueError, match="another key, or has changed"):
            Redactor().resume(text, key)
    with pytest.raises(ValueError, match="at least 16 random bytes"):
        conversation.save(b"short")


@pytest.mark.parametrize("marks", ["_", "[]", "[]_"])
@pytest.mark.parametrize("escape", ["\\", "\\\\"])
def test_a_token_that_markdown_has_escaped_is_restored(conversation, marks, escape):
    text = "DOB 1990-04-01, jo@example.org"
    reply = conversation.redact(text).translate({ord(mark): escape + mark for mark in marks})
    assert conversation.restore(reply) == text
    assert Redactor().conversation().restore(reply) == reply


def test_a_token_that_has_lost_its_brackets_is_restored(conversation):
    bare = conversation.redact("jo@example.org").strip("[]")
    reply = f"To {bare}, not EMAIL_ABCDEFGHIJKL or X{bare}."
    assert conversation.restore(reply) == reply.replace(bare, "jo@example.org", 1)


def test_a_backslash_before_a_token_stays(conversation):
    text = r"C:\Users\jdoe\notes"
    assert conversation.restore(sent := conversation.redact(text)) == text != sent
