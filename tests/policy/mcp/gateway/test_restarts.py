"""A server that dies, hangs or cannot start fails only its own calls."""

import json
import os
import signal
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest
from mcp_types import CLIENT_CAPABILITIES_META_KEY

from tests.policy.mcp.clients import MODERN, UNRULY, Wire
from tests.policy.mcp.gateway.servers import EXPOSE_ALL, listing, tool, web_server, write_servers
from tests.support.fixtures import write_policy
from tests.support.servers import eventually


@pytest.fixture(scope="module")
def wire(tmp_path_factory):
    write_policy(folder := tmp_path_factory.mktemp("restarts"), EXPOSE_ALL)
    write_servers(
        folder,
        "timeout = 2",
        good=listing(folder / "tools.json", tool("do")),
        frail=[*UNRULY, "do"],
        broken=["sh", "-c", "echo >> starts; exit 3"],
        unset={"command": ["true"], "env.KEY": "${NO_SUCH_VARIABLE}"},
    )
    with Wire(folder, []) as wire:
        wire.request("initialize", protocolVersion="2025-11-25", capabilities={})
        wire.send(method="notifications/initialized")
        eventually(lambda: works(wire, "good__do") and works(wire, "frail__do"))
        yield wire


def works(wire, name):
    return not wire.call(name).get("isError")


def pid_of(wire):
    return json.loads(wire.call("good__do")["content"][0]["text"])["pid"]


def test_servers_that_cannot_start_leave_the_others_listed_and_say_why(wire):
    names = {each["name"] for each in wire.request("tools/list")["result"]["tools"]}
    assert names == {"good__do", "frail__do"}
    assert "NO_SUCH_VARIABLE" in wire.failure("unset__do")
    assert "status 3" in wire.failure("broken__do")


def test_a_server_that_dies_is_restarted_and_greeted_again(wire):
    before = pid_of(wire)
    assert "status 7" in wire.failure("frail__do", exit=7)
    received = wire.call("frail__do", report=True)["received"]
    assert [each["method"] for each in received] == ["initialize", "notifications/initialized"]
    assert pid_of(wire) == before
    assert any("frail" in x.narration for x in wire.records(action="deedbook.mcp.server"))


def test_a_server_that_hangs_holds_up_no_other_and_is_restarted(wire):
    frozen = {"name": "frail__do", "arguments": {"ignore": True, "freeze": 600}}
    wire.send(id="frozen", method="tools/call", params=frozen)
    assert works(wire, "good__do")
    assert wire.read()["result"]["isError"]
    eventually(lambda: "answered nothing" in wire.stderr)
    eventually(lambda: works(wire, "frail__do"))


def test_a_server_cannot_report_progress_on_anothers_call(wire):
    forged = {"method": "notifications/progress", "params": {"progressToken": 1, "progress": 1}}
    running = {"name": "good__do", "arguments": {"ignore": True}, "_meta": {"progressToken": 1}}
    wire.send(id="running", method="tools/call", params=running)
    wire.call("frail__do", send=[forged])
    wire.send(method="notifications/cancelled", params={"requestId": "running"})
    assert forged["method"] not in [each["method"] for each in wire.others]


def test_a_server_that_keeps_failing_is_tried_ever_less_often_and_recorded_once(wire):
    assert 2 <= len((wire.folder / "starts").read_text()) <= 9
    faults = [x.narration for x in wire.records(action="deedbook.mcp.server")]
    assert sum("broken" in each for each in faults) == 1


def test_an_http_server_that_comes_back_gets_a_new_session(tmp_path):
    def fetches():
        answer = wire.request("tools/call", name="web__fetch", arguments={"url": "https://a.test"})
        return "result" in answer and not answer["result"].get("isError")

    write_policy(tmp_path, EXPOSE_ALL)
    with ExitStack() as stack:
        with web_server() as (url, _):
            write_servers(tmp_path, web={"url": url})
            wire = stack.enter_context(Wire(tmp_path, []))
            assert fetches()
        assert not fetches()
        with web_server(urlsplit(url).port):
            eventually(fetches)


def test_the_servers_end_with_the_gateway(wire):
    pid = pid_of(wire)
    wire.process.send_signal(signal.SIGTERM)
    assert wire.process.wait(30) == 0
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)


def discover(wire, **capabilities):
    meta = MODERN | {CLIENT_CAPABILITIES_META_KEY: capabilities}
    wire.send(id="discover", method="server/discover", params={"_meta": meta})


def test_a_stuck_server_does_not_delay_the_fall_back_to_the_handshake(tmp_path):
    slow = ["sh", "-c", 'sleep 4; touch late; exec "$@"', "sh", *UNRULY]
    write_servers(tmp_path, slow=slow, older=UNRULY)
    with Wire(tmp_path, []) as wire:
        discover(wire, elicitation={})
        assert wire.read()["error"]["code"] == -32601
        assert not (tmp_path / "late").exists()


def test_a_client_that_gave_up_and_made_the_handshake_is_offered_no_other_revision(tmp_path):
    write_servers(tmp_path, "timeout = 2", stuck=["sleep", "60"])
    with Wire(tmp_path, []) as wire:
        discover(wire)
        wire.send(id="handshake", method="initialize", params={})
        answers = {each["id"]: each for each in (wire.read(), wire.read())}
        assert "error" in answers["discover"] and "result" in answers["handshake"]
