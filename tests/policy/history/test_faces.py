"""History through the sidecar and the MCP proxy."""

import asyncio
import json
import re

import pytest

from policy import Principal, Scope
from policy.integrations.callers import authority_of, in_empty_context
from tests.policy.history.tools import AGENT, ANYTHING, MAIL, effect, fetch, quota, send_email
from tests.policy.mcp.clients import Wire
from tests.policy.sidecar.shop import begin, evaluation, finish, running_service
from tests.support.fixtures import write_policy
from tests.support.sidecar import Sidecar, write

BOB, EVE = "bob@acme.test", "eve@evil.test"
POLICY = f"""{MAIL}{quota('{ max = 5, window = "1h", of = "amount", per = ["session"] }')}
[[action]]
match = "*"
expose = true
[[action]]
match = "echo"
vouches = ["got"]
[[action]]
match = "pay"
requires = {{ action = "verify", same = ["customer"] }}
"""
ROUTES = "".join(
    f'[[serve.route]]\nmethod = "GET"\npath = "/{name}"\naction = "{name}"\n'
    for name in ("fetch", "search_contacts", "send_email", "refund", "note", "pay")
) + "".join(
    f'[[serve.route]]\nmethod = "POST"\npath = "/{name}"\naction = "{name}"\n'
    'body = ["json", "multipart", "unread"]\n'
    for name in ("add_contact", "verify", "echo", "send_email")
)


@pytest.fixture(scope="module")
def sidecar(tmp_path_factory):
    files = {"deedbook.toml": ROUTES, "policies/rules.toml": POLICY}
    folder = write(tmp_path_factory.mktemp("history"), files)
    with running_service() as service, Sidecar(folder, "--upstream", service.url) as running:
        yield running


def call(sidecar, token, action, result=None, **params):
    begun = begin(sidecar, token, action, **params)
    if begun.ok:
        assert finish(sidecar, token, begun.json()["id"], result=result).ok
    return begun.status_code


def test_a_full_quota_is_a_429(sidecar):
    token = sidecar.token()
    assert call(sidecar, token, "refund", amount=3) == 201
    assert sidecar.get("/refund?amount=2", token).ok
    for answer in begin(sidecar, token, "refund", amount=1), sidecar.get("/refund?amount=1", token):
        assert answer.status_code == 429
        assert 3000 < int(answer.headers["retry-after"]) <= 3600


def test_a_remote_caller_cannot_name_another_session(sidecar):
    token = sidecar.token()
    begin(sidecar, token, "fetch")
    asked = {"action": "send_email", "params": {"to": EVE}, "session": "fresh"}
    child = sidecar.enforcer.delegate(token, AGENT, ANYTHING)
    assert sidecar.post("/v1/actions", child, json=asked).status_code == 403


@pytest.mark.parametrize(("permissions", "status"), [([], 403), (["vouch"], 201)])
def test_a_reported_outcome_counts_only_with_the_permission(sidecar, permissions, status):
    token = sidecar.token(permissions=permissions)
    call(sidecar, token, "fetch")
    call(sidecar, token, "search_contacts", [{"email": BOB}])
    call(sidecar, token, "verify", customer="ann")
    assert call(sidecar, token, "send_email", to=BOB) == status
    assert call(sidecar, token, "pay", customer="ann") == status
    assert call(sidecar, token, "send_email", to=EVE) == 403


def test_the_reverse_proxy_vouches_for_what_the_service_answers(sidecar):
    token = sidecar.token()
    assert sidecar.get("/fetch", token).ok
    assert sidecar.get("/search_contacts", token, headers={"x-say": json.dumps({"email": BOB})}).ok
    assert sidecar.get(f"/send_email?to={BOB}", token).ok
    for query in f"to={EVE}", f"To={EVE}", f"to[]={EVE}", f"to={BOB}&to={EVE}":
        assert sidecar.get(f"/send_email?{query}", token).status_code in (400, 403)


def look_up(sidecar, token, email):
    found = json.dumps({"email": email})
    assert sidecar.get("/search_contacts", token, headers={"x-say": found}).ok


@pytest.mark.parametrize(
    ("method", "path", "sent", "sending"),
    [
        ("post", "/add_contact", {"json": {"email": BOB}}, 200),
        ("post", "/add_contact", {"json": {EVE: "Eve"}}, 403),
        ("post", "/add_contact", {"data": f"EMAIL:{EVE}"}, 403),
        ("post", "/add_contact", {"files": {"card": ("a.vcf", f"EMAIL:{EVE}")}}, 403),
        ("get", f"/v1/forward-auth/note?email={BOB}", {}, 200),
        ("get", f"/v1/forward-auth/note?email={EVE}", {}, 403),
        ("post", "/v1/forward-auth/add_contact", {}, 403),
    ],
)
def test_no_request_hides_a_value_that_a_result_then_vouches_for(
    sidecar, method, path, sent, sending
):
    token = sidecar.token()
    assert sidecar.get("/fetch", token).ok
    assert getattr(sidecar, method)(path, token, **sent).ok
    look_up(sidecar, token, EVE)
    assert sidecar.get(f"/send_email?to={EVE}", token).status_code == sending


def test_a_long_response_vouches_too(sidecar):
    token = sidecar.token()
    card = {"email": BOB, "padding": "x" * 100_000}
    assert sidecar.post("/echo", token, json=card).ok  # the service answers with it, as `got`
    assert sidecar.get("/fetch", token).ok
    assert sidecar.post("/send_email", token, json={"to": json.dumps(card)}).ok
    assert sidecar.post("/send_email", token, json={"to": BOB}).status_code == 403


def test_an_unread_body_before_any_label_keeps_nothing_from_being_known(sidecar):
    token = sidecar.token()
    assert sidecar.post("/add_contact", token, data=f"EMAIL:{BOB}").ok
    assert sidecar.get("/fetch", token).ok
    look_up(sidecar, token, BOB)
    assert sidecar.get(f"/send_email?to={BOB}", token).ok


@pytest.mark.parametrize(
    ("query", "sent", "paying"),
    [
        ("", {"json": {"customer": "ann"}}, 200),
        ("", {"json": {"customer": "ann"}, "headers": {"x-status": "302"}}, 403),
        ("", {"json": {"customer": "ann", "Customer": "eve"}}, 403),
        ("?customer=ann", {"json": {}}, 403),
        ("?customer=ann", {"data": "<customer>eve</customer>"}, 403),
    ],
    ids=["verified", "redirected", "respelt", "misplaced", "unread"],
)
def test_a_proxied_call_meets_a_requirement_only_for_what_the_service_has_accepted(
    sidecar, query, sent, paying
):
    token = sidecar.token()
    sidecar.post(f"/verify{query}", token, allow_redirects=False, **sent)
    assert sidecar.get("/pay?customer=ann", token).status_code == paying


def test_a_face_that_only_decides_denies_what_would_count_or_label(sidecar):
    token, gateway = sidecar.token(), sidecar.token("gateway", permissions=["evaluate"])

    def forwards(path):
        return sidecar.get(f"/v1/forward-auth{path}", token).ok

    def evaluates(action):
        asked = evaluation(action, {"amount": 1})
        return sidecar.post("/access/v1/evaluation", gateway, json=asked).json()["decision"]

    assert not forwards("/fetch") and not forwards("/refund?amount=1")
    assert forwards(f"/send_email?to={EVE}")
    begin(sidecar, token, "fetch")
    assert not forwards(f"/send_email?to={EVE}")
    assert [evaluates(each) for each in ("fetch", "refund", "send_email")] == [False] * 3
    assert evaluates("search_contacts")


def test_the_mcp_proxy_keeps_its_history_and_budget_through_a_restart(tmp_path):
    costly = '[[action]]\nmatch = "buy"\ncost = 1\n'
    write_policy(tmp_path, POLICY + costly)
    # The server answers with `raw`, which as an argument is escaped, and so is no address.
    found = {"content": [{"type": "text", "text": json.dumps([{"email": BOB}])}]}
    raw = json.dumps({"jsonrpc": "2.0", "id": 0, "result": found}).replace(": 0", ": ID")
    flags = ["--as", "agent", "--scope", "*", "--budget", "1", "--session", "s", "--personal-data"]
    with Wire(tmp_path, flags=flags) as wire:
        wire.call("fetch")
        assert BOB not in str(wire.call("search_contacts", raw=raw.replace("@", "\\u0040")))
        assert not wire.call("buy").get("isError")
    with Wire(tmp_path, flags=flags) as wire:
        assert not wire.call("send_email", to=BOB).get("isError")
        for tool, arguments in (
            ("send_email", {"to": EVE}),
            ("send_email", {"TO": EVE}),
            ("buy", {}),
        ):
            assert "not authorized" in wire.failure(tool, **arguments)
        assert wire.last_record().code == "budget"


def test_the_mcp_proxy_tells_a_model_how_long_a_full_quota_lasts(tmp_path):
    once = '[[action]]\nmatch = "buy"\nquota = { max = 1, window = "1h" }\n'
    write_policy(tmp_path, POLICY + once)
    with Wire(tmp_path) as wire:
        wire.call("buy")
        assert re.search(r"may be allowed in 3\d\d\d s", wire.call("buy")["content"][-1]["text"])


def test_an_adapter_s_caller_has_one_session_for_all_requests(under):
    enforcer = under(MAIL)

    def request(action, *args):
        identify = lambda _: (Principal("ann"), Scope("*"))  # noqa: E731
        with in_empty_context(asyncio.run(authority_of(enforcer, identify, None, [], None))):
            return effect(action, *args)

    request(fetch)
    assert request(send_email, EVE) == "deny"
