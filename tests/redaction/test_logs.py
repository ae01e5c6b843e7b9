import io
import json
import logging
import subprocess
import sys

import pytest
import structlog

from redaction.logs import Formatter, structlog_processor

WORD = "sword" + "fish"


@pytest.fixture
def logged():
    def log_with(formatter):
        output = io.StringIO()
        handler = logging.StreamHandler(output)
        handler.setFormatter(formatter)
        logger = logging.Logger("test")
        logger.addHandler(handler)
        return logger, output

    return log_with


def fail():
    raise ConnectionError(f"postgres://jo:{WORD}@db/app")


def test_the_formatter_covers_arguments_extras_and_tracebacks(logged):
    logger, output = logged(Formatter("%(message)s %(password)s %(n)d"))
    try:
        fail()
    except ConnectionError:
        logger.exception("mail %s", "jo@example.org", extra={"password": WORD, "n": 3})
    logger.error("with %(token)s", {"token": WORD}, extra={"password": None, "n": 4})
    lines = output.getvalue().splitlines()
    assert lines[0] == "mail [EMAIL] [SECRET] 3"
    assert lines[-2:] == ["ConnectionError: postgres://jo:[SECRET]@db/app", "with [SECRET] None 4"]


def test_named_arguments_are_read_with_their_keys_and_neighbours(logged):
    logger, output = logged(Formatter())
    named = {"columns": ["password", "email"], "key": "api_token", "value": WORD}
    logger.error("set %(value)s in %(columns)s", named)
    assert output.getvalue() == "set [SECRET] in ['password', 'email']\n"


def test_a_wrapped_formatter_still_writes_json(logged):
    class Json(logging.Formatter):
        def format(self, record):
            return json.dumps({"message": record.getMessage(), "user": record.user})

    logger, output = logged(Formatter(wrap=Json()))
    logger.error('sent {"token": "%s"}\njo@example.org', WORD, extra={"user": {"pin": 1234}})
    assert json.loads(output.getvalue()) == {
        "message": 'sent {"token": "[SECRET]"}\n[EMAIL]',
        "user": {"pin": "[SECRET]"},
    }


def test_a_record_that_cannot_be_formatted_is_withheld(logged, capsys):
    logger, output = logged(Formatter())
    logger.error("%d", WORD)
    assert output.getvalue().startswith("[WITHHELD] the record from test_logs.py")
    assert WORD not in output.getvalue() + capsys.readouterr().err


def test_structlog_events_and_their_tracebacks_are_redacted():
    output = io.StringIO()
    processors = [structlog_processor(), structlog.processors.JSONRenderer()]
    logger = structlog.wrap_logger(structlog.PrintLogger(output), processors)
    try:
        fail()
    except ConnectionError:
        logger.exception("mail jo@example.org", password=WORD, n=3)
    event = json.loads(output.getvalue())
    assert event.pop("exception").endswith("postgres://jo:[SECRET]@db/app")
    assert event == {"event": "mail [EMAIL]", "password": "[SECRET]", "n": 3}


SENTRY = """
import json, sys, sentry_sdk
from redaction.logs import sentry_hook

class Printed(sentry_sdk.transport.Transport):
    def capture_envelope(self, envelope):
        if event := envelope.get_event():
            print(json.dumps(event))

def connect(url):
    raise ConnectionError(url)

sentry_sdk.init("http://a@localhost/1", transport=Printed, before_send=sentry_hook(),
                default_integrations=False)
sentry_sdk.add_breadcrumb(message="mail jo@example.org")
try:
    connect(f"postgres://jo:{input()}@db/app")
except ConnectionError:
    sentry_sdk.capture_exception()
"""


def test_sentry_events_are_redacted_with_their_locals_and_breadcrumbs():
    sent = subprocess.check_output([sys.executable, "-c", SENTRY], input=WORD, text=True)
    event = json.loads(sent)
    assert event["exception"]["values"][0]["value"] == "postgres://jo:[SECRET]@db/app"
    assert event["breadcrumbs"]["values"][0]["message"] == "mail [EMAIL]"
    assert WORD not in sent


def test_a_message_of_several_lines_is_read_as_it_was_written(logged):
    logger, output = logged(Formatter("%(levelname)s %(message)s"))
    logger.error("%s", f"password:\n  old: {WORD}\nport: 5")
    assert output.getvalue() == "ERROR password:\n  old: [SECRET]\nport: 5\n"
