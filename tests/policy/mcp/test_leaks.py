"""Each channel by which a server's text reaches a model or a log."""

import base64
import json
import random

import pytest

from tests.policy.mcp.clients import Wire
from tests.support.fixtures import password, stored_bytes, write_policy
from tests.support.servers import eventually

POLICY = """
[[action]]
match = ["do", "raw"]
expose = true
audit = "full"
mask = ["note"]
[[action]]
match = "hushed"
expose = true
sensitive = true
[[action]]
match = "sealed"
expose = true
encrypt_result = true
"""
SECRET, IN_ENVIRONMENT = password(), password()
URL = f"postgresql://app:{SECRET}@db/shop"
SAFE = "postgresql://app:[SECRET]@db/shop"


@pytest.fixture(scope="module")
def wire(tmp_path_factory):
    folder = tmp_path_factory.mktemp("leaks")
    write_policy(folder, POLICY)
    (folder / "deedbook.toml").write_text('[mcp]\nunsafe_unredacted = ["raw"]')
    with Wire(folder, env={"SHOP_API_KEY": IN_ENVIRONMENT}) as wire:
        yield wire


def text(words):
    return {"type": "text", "text": words}


def encoded(words):
    return base64.b64encode(words.encode("latin-1")).decode()


RESULTS = {
    "text": lambda url: {"content": [text(url)]},
    "structured": lambda url: {"content": [], "structuredContent": {"rows": [{"at": url}]}},
    "embedded": lambda url: {"content": [{"type": "resource", "resource": {"text": url}}]},
    "blob": lambda url: {"content": [{"type": "resource", "resource": {"blob": encoded(url)}}]},
    "latin-1": lambda url: {"contents": [{"blob": encoded(f"# clé\n{url}\n")}]},
    "link": lambda url: {"content": [{"type": "resource_link", "uri": url}]},
    "meta": lambda url: {"content": [], "_meta": {"source": url}},
    "question": lambda url: {
        "resultType": "input_required",
        "inputRequests": {"password": {"method": "elicitation/create", "params": {"message": url}}},
    },
}
MESSAGES = {
    "notifications/progress": lambda url: {"progressToken": "ab12" * 8, "message": url},
    "notifications/message": lambda url: {"level": "error", "data": {"at": url}},
    "sampling/createMessage": lambda url: {"messages": [{"content": text(url)}], "maxTokens": 9},
    "elicitation/create": lambda url: {
        "message": url,
        "requestedSchema": {"properties": {"token": {"type": "string"}}},
    },
}


@pytest.mark.parametrize("shape", RESULTS.values(), ids=RESULTS)
def test_a_result_loses_its_credentials_and_nothing_else(wire, shape):
    assert wire.call(result=shape(URL)) == shape(SAFE)


@pytest.mark.parametrize("method", MESSAGES)
def test_a_notification_or_request_of_the_server_loses_its_credentials(wire, method):
    wire.call(send=[{"method": method, "params": MESSAGES[method](URL)}])
    assert [each["params"] for each in wire.others] == [MESSAGES[method](SAFE)]


def test_structured_content_keeps_its_types(wire):
    given = {"pin": 4711, "credentials": {"user": "jo", "tries": 3}, "count": 4711}
    assert wire.call(result={"structuredContent": given})["structuredContent"] == {
        "pin": 0,
        "credentials": {"user": "[SECRET]", "tries": 0},
        "count": 4711,
    }


def test_json_keeps_its_keys_in_text_and_in_structured_content(wire):
    given = {"password": {"v1": SECRET, "x-old": [SECRET]}, "n": 1}
    safe = {"password": {"v1": "[SECRET]", "x-old": ["[SECRET]"]}, "n": 1}
    result = wire.call(result={"content": [text(json.dumps(given))], "structuredContent": given})
    assert json.loads(result["content"][0]["text"]) == result["structuredContent"] == safe


def test_an_image_passes_whole(wire):
    data = base64.b64encode(random.Random(1).randbytes(300_000)).decode()
    result = {"content": [{"type": "image", "mimeType": "image/png", "data": data}]}
    assert wire.call(result=result) == result


def test_a_tools_own_failure_is_narrated(wire):
    result = wire.call(result={"isError": True, "content": [text(f"no route\nto {URL}")]})
    assert result["isError"] is True
    assert_narrated(wire, result, result["content"][0]["text"])


def test_a_long_failure_reaches_the_model_whole_and_redacted(wire):
    def log(url, *values):
        return "".join(f"test_{n} passed\n" for n in range(900)) + f"{url}\n  " + "\n".join(values)

    note = password()
    failed = {"isError": True, "content": [text(log(URL, note, "jo@example.org", IN_ENVIRONMENT))]}
    narration, report = wire.call(note=note, result=failed)["content"]
    assert report["text"] == log(SAFE, "[MASKED]", "[EMAIL]", "[SECRET]")
    assert wire.last_record().narration == narration["text"]
    for tool in ("hushed", "sealed"):
        assert "test_899" not in json.dumps(wire.call(tool, result=failed))


LOG = "".join(f"test_{n} passed\n\tin 1 s\n" for n in range(400))
WRAPPED = {
    "command": ("mysql -u root \\\n  -p{} shop", SECRET, "[SECRET]"),
    "sentence": ("the password is\r\n{}", SECRET, "[SECRET]"),
    "card": ("declined\n{}\n  twice", "4111 1111\n1111 1111", "[CARD]"),
}


@pytest.mark.parametrize(("said", "value", "token"), WRAPPED.values(), ids=WRAPPED)
def test_a_long_failure_loses_a_wrapped_value_as_its_narration_does(wire, said, value, token):
    failed = {"isError": True, "content": [text(f"{said.format(value)}\n{LOG}")]}
    narration, report = wire.call(result=failed)["content"]
    assert token in narration["text"]
    assert report["text"] == f"{said.format(token)}\n{LOG}"


def test_a_credential_that_a_long_failure_gives_away_late_goes_everywhere(wire):
    failed = {"isError": True, "content": [text(f"{LOG}{URL}\nrefused {SECRET}")]}
    assert wire.call(result=failed)["content"][1]["text"] == f"{LOG}{SAFE}\nrefused [MASKED]"


@pytest.mark.parametrize("log", ["", LOG], ids=["short", "long"])
def test_a_failure_that_is_only_structured_loses_what_a_result_would(wire, log):
    said = {"data": encoded(URL), "log": log}
    shown = json.dumps(wire.call(result={"isError": True, "structuredContent": said}))
    assert encoded(SAFE) in shown and encoded(URL) not in shown


def test_a_servers_error_stays_an_error_and_is_narrated(wire):
    error = wire.error(error={"code": -32602, "message": f"no route\nto {URL}", "data": SECRET})
    assert error["code"] == -32602
    assert_narrated(wire, error, error["message"])


def test_a_sensitive_actions_error_keeps_only_its_code(wire):
    error = wire.error(
        "hushed", error={"code": -32602, "message": "overdrawn", "data": "overdrawn"}
    )
    assert error["code"] == -32602
    assert "overdrawn" not in json.dumps(error)


def assert_narrated(wire, result, said):
    assert f"Error: no route to {SAFE} [agent=agent, session=mcp-" in said
    assert SECRET not in json.dumps(result)
    assert (wire.last_record().outcome, wire.last_record().narration) == ("failed", said)


def test_an_error_that_the_client_must_act_on_stays_an_error(wire):
    data = {"elicitations": [{"mode": "url", "url": "https://example.com/in", "message": URL}]}
    arguments = {"error": {"code": -32042, "message": "Log in", "data": data}}
    error = wire.request("tools/call", name="do", arguments=arguments)["error"]
    assert error["code"] == -32042
    assert error["data"]["elicitations"] == [{**data["elicitations"][0], "message": SAFE}]


def test_a_masked_argument_is_in_no_failure_log_or_record(wire):
    note = password()
    log = {"method": "notifications/message", "params": {"level": "info", "data": f"saw {note}"}}
    error = {"code": 1, "message": f"bad {note}"}
    failed = wire.error(note=note, send=[log], stderr=f"a {note}\n", error=error)
    assert "bad [MASKED]" in failed["message"]
    assert wire.others[0]["params"]["data"] == "saw [MASKED]"
    eventually(lambda: "a [MASKED]\n" in wire.stderr)
    assert note.encode() not in stored_bytes(wire.folder)


def test_stderr_is_redacted(wire):
    wire.call(stderr=f"lost {URL} for jo@example.org\n")
    eventually(lambda: f"lost {SAFE} for [EMAIL]\n" in wire.stderr)


def test_a_credential_that_the_server_was_started_with_is_known_anywhere(wire):
    assert wire.call(quote="SHOP_API_KEY")["content"] == [text("got [SECRET]")]


def test_a_tool_can_be_excused(wire):
    assert wire.call("raw", result=RESULTS["text"](URL)) == RESULTS["text"](URL)


def test_personal_data_stays_unless_it_is_asked_to_go(wire):
    result = {"content": [text("ask jo@example.org")]}
    assert wire.call(result=result) == result


def test_what_was_redacted_cannot_be_written_back_over_its_value(tmp_path):
    write_policy(tmp_path, POLICY)
    with Wire(tmp_path) as wire:
        read = wire.call(result=RESULTS["text"](URL))["content"][0]["text"]
    with Wire(tmp_path) as wire:  # the conversation is resumed
        assert wire.call(content="Dear [EMAIL]") == {"content": []}
        assert "[SECRET] stands for a value" in wire.failure(edits=[{"new": read}])
        assert "could overwrite" in wire.last_record().reason


def test_an_excused_tool_may_be_sent_a_placeholder(wire):
    assert wire.call("raw", content=SAFE) == {"content": []}


def test_rows_that_are_sifted_together_lose_what_each_would(wire):
    def rows(url, known):
        cells = [url, f"data:;base64,{encoded(url)}", f"got {known}", *map(str, range(300))]
        return {"structuredContent": {"rows": [{"at": cell} for cell in cells]}}

    safe = wire.call(result=rows(URL, IN_ENVIRONMENT))
    assert safe in (rows(SAFE, "[MASKED]"), rows(SAFE, "[SECRET]"))
