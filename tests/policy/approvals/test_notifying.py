"""Notifications, received by servers that each test starts on loopback."""

import email
import email.policy
import logging
import queue
import socketserver
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler

import pytest
from standardwebhooks import Webhook

from policy import Enforcer, SettingsError
from tests.policy.approvals.people import ask, grant
from tests.policy.mcp.clients import run_here
from tests.support.fixtures import password, stored_bytes
from tests.support.servers import eventually


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        status = self.server.status
        self.server.got.put((body, dict(self.headers)))
        self.server.may_answer.wait(60)
        self.send_response(status)
        self.end_headers()

    def log_message(self, *_): ...


class Mailbox(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        for line in self.rfile:
            if line.upper().startswith(b"DATA"):
                self.wfile.write(b"354 go on\r\n")
                message = b"".join(iter(self.rfile.readline, b".\r\n"))
                self.server.got.put(email.message_from_bytes(message, policy=email.policy.default))
            self.wfile.write(b"221 bye\r\n" if line.upper().startswith(b"QUIT") else b"250 ok\r\n")


@contextmanager
def receiving(handler):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), handler) as server:
        server.got, server.status, server.may_answer = queue.Queue(), 200, threading.Event()
        server.at = f"127.0.0.1:{server.server_address[1]}"
        server.may_answer.set()
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.may_answer.set()
            server.shutdown()


def notifying(folder, *urls):
    settings = f'[approvals]\nnotify = {list(urls)}\n[serve]\npublic_url = "https://d.example.org"'
    (folder / "deedbook.toml").write_text(settings)
    return Enforcer.open(folder)


def test_a_webhook_is_signed_has_no_argument_and_delays_no_call(tmp_path):
    with receiving(Hook) as hook, notifying(tmp_path, f"http://{hook.at}/in") as enforcer:
        hook.may_answer.clear()
        request = ask(enforcer, 54321.5)
        body, headers = hook.got.get(timeout=60)
        assert ask(enforcer, 54321.5) == request
        hook.may_answer.set()
    assert hook.got.empty() and b"54321.5" not in body
    _, secret = run_here(tmp_path, "approvals", "secrets").stdout.split()
    data = Webhook(secret).verify(body, headers)["data"]
    assert (data["principal"], data["action"]) == ("alice", "refund")
    assert data["url"] == f"https://d.example.org/console/approvals/{request}"


def test_a_refused_notification_is_sent_again_after_a_restart(tmp_path, caplog):
    with receiving(Hook) as hook:
        hook.status, url = 503, f"http://{hook.at}/{(credential := password())}"
        with notifying(tmp_path, url) as enforcer:
            decided, waiting = ask(enforcer, 500), ask(enforcer, 600)
            eventually(lambda: hook.got.qsize() >= 2)
            grant(enforcer, decided)
        hook.status, hook.got = 200, queue.Queue()
        with notifying(tmp_path, url):
            assert hook.got.get(timeout=60)[1]["webhook-id"] == f"msg_{waiting}"
        assert hook.got.empty()
    assert "503" in caplog.text
    assert credential not in caplog.text and credential.encode() not in stored_bytes(tmp_path)


def test_apprise_tells_a_chat_and_a_mailbox(tmp_path):
    with receiving(Hook) as chat, receiving(Mailbox) as mail:
        to = f"mailto://{mail.at}?from=d@example.org&to=boss@example.org&smtp=127.0.0.1"
        with notifying(tmp_path, f"mmost://{chat.at}/room", to) as enforcer:
            request = ask(enforcer, 54321.5)
            letter = mail.got.get(timeout=60).get_body().get_content()
            for text in (chat.got.get(timeout=60)[0].decode(), letter):
                assert "alice" in text and f"/console/approvals/{request}" in text
                assert "54321.5" not in text


@pytest.mark.parametrize("form", ["{}", "slak://{}", "slack://{}", "https:///{}", "http://h:x/{}"])
def test_what_is_no_url_is_refused_and_not_quoted(tmp_path, caplog, form):
    with pytest.raises(SettingsError, match="item 1 of `notify`") as raised:
        notifying(tmp_path, form.format(secret := password()))
    assert secret not in str(raised.value) + caplog.text


def test_a_mistyped_url_stays_out_of_the_log_even_if_apprise_would_not_mask_it(tmp_path, caplog):
    with pytest.raises(SettingsError, match="item 1 of `notify`"):
        notifying(tmp_path, "tgramm://tulip/meadow")
    logging.getLogger("apprise").error("a later message")
    assert caplog.messages == ["a later message"]
