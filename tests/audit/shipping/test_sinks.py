"""Collectors over HTTP, and rsyslog over TLS, all on loopback."""

import base64
import json
import logging
import shutil
import ssl
import subprocess
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from audit.shipping.putting_back import put_back
from audit.shipping.sinks.sink import SinkError
from audit.shipping.status import statuses
from tests.audit.calls import bytes_under, call
from tests.audit.shipping.copies import in_feed, ship, shipped, shipper
from tests.support import needs
from tests.support.command import in_process
from tests.support.servers import (
    COMMON_NAME,
    eventually,
    free_port,
    is_listening,
    self_signed,
    serving,
)

SECRET = "hunter" + "2xyzzy"


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    """One file with a self-signed certificate for 127.0.0.1, and its key."""
    path, key = self_signed(tmp_path_factory.mktemp("tls"))
    path.write_bytes(key.read_bytes() + path.read_bytes())
    return str(path)


class Collector(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        status, answer = self.server.answer(body)
        if status == 200:
            self.server.taken.append((self.path, self.headers, body))
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, *_):
        pass


@contextmanager
def collecting(answer=lambda body: (200, b""), certificate=None):
    with HTTPServer(("127.0.0.1", 0), Collector) as server:
        if certificate:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            context.load_cert_chain(certificate)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        server.answer, server.taken = answer, []
        with serving(server):
            yield f"127.0.0.1:{server.server_port}", server.taken


def events(taken):
    return [json.loads(line) for *_, body in taken for line in body.splitlines()]


def test_a_collector_that_fails_or_takes_little_gets_each_record_once(open_log):
    log, failures = open_log(), [503, 429, 302]
    for _ in range(12):
        call(log)

    def answer(body):
        return failures.pop() if failures else 413 if len(body) > 3000 else 200, b""

    with collecting(answer) as (address, taken):
        ship(log, f"http://{address}/in")
    assert [each["id"] for each in events(taken)] == in_feed(log)
    assert {(path, h["Content-Type"]) for path, h, _ in taken} == {("/in", "application/x-ndjson")}
    assert statuses(log.store)[0].failure is None


def test_ocsf_goes_only_to_a_collector_that_is_trusted(open_log, certificate, monkeypatch):
    monkeypatch.setenv("HEC", f"Splunk {SECRET}\n")
    call(log := open_log())
    with collecting(certificate=certificate) as (address, taken):
        with pytest.raises(SinkError, match="not trusted"):
            ship(log, f"https://{address}")
        headers = {"Authorization": "HEC"}
        ship(log, f"https://{address}", format="ocsf", tls_ca=certificate, headers_env=headers)
    assert [each["metadata"]["uid"] for each in events(taken)] == in_feed(log)
    assert taken[0][1]["Authorization"] == f"Splunk {SECRET}"


def test_otlp_is_what_its_schema_says_and_a_rejection_is_recorded(open_log):
    from google.protobuf.json_format import Parse
    from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest

    log = open_log()
    id = call(log, ending="denied", code="scope", trace="ab" * 16)
    partly = b'{"partialSuccess": {"rejectedLogRecords": "1"}}'
    with collecting(lambda body: (200, partly)) as (address, taken):
        for _ in range(3):
            ship(log, f"http://{address}", format="otlp")
    (path, _, body), _ = taken
    first = Parse(body, ExportLogsServiceRequest()).resource_logs[0].scope_logs[0].log_records[0]
    attributes = {each.key: each.value.string_value for each in first.attributes}
    assert path == "/v1/logs" and json.loads(first.body.string_value)["id"] == id
    assert (attributes["log.record.uid"], attributes["deedbook.code"]) == (id, "scope")
    assert first.severity_text == "WARN" and b'"traceId":"abab' in body
    assert [each.params["rejected"] for each in log.query(action="deedbook.ship.rejected")] == [1]


def test_no_credential_is_logged_shown_or_stored(open_log, tmp_path, caplog, monkeypatch):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv("KEY", SECRET)
    monkeypatch.setenv("BROKEN", f"{SECRET}\nHost: other")
    log, said = open_log(), []

    def attempt(*flags, expect):
        done = in_process(tmp_path, "audit", "ship", "siem", "--once", *flags, expect=expect)
        said.append(done.stderr)

    answers = [(401, SECRET.encode())] * 4
    with collecting(lambda _: answers.pop() if answers else (200, b"")) as (address, taken):
        url = f"http://me:{SECRET}%2F@{address}/{SECRET}?key={SECRET}"
        for expect in (1, 0):
            attempt("--to", url, "--header-env", "X-Key=KEY", expect=expect)
        attempt("--to", url, "--header-env", "X-Key=BROKEN", expect=2)
    call(log)
    attempt("--to", url, expect=1)
    for mistake in (f"https://me:{SECRET}/x@{address}", f"https://[{SECRET}", SECRET):
        attempt("--to", mistake, expect=2)
    attempt("--to-env", url, expect=2)
    for mistake in (f"X-Key={SECRET}", f"X-Key: {SECRET}"):
        attempt("--to", url, "--header-env", mistake, expect=2)
    assert "answered 401" in said[0] and "Connection refused" in said[3]
    assert base64.b64decode(taken[0][1]["Authorization"].split()[1]) == f"me:{SECRET}/".encode()
    everything = "".join([*said, caplog.text]).encode() + bytes_under(tmp_path) + taken[0][2]
    assert SECRET.encode() not in everything


@pytest.mark.parametrize(
    ("to", "settings", "said"),
    [
        ("audit.jsonl", {}, "must be file:PATH"),
        ("file://audit.jsonl", {}, "file:relative/path"),
        ("syslog://127.0.0.1", {}, r"syslog\+tls"),
        ("http://me:pw@collector.invalid", {}, "only over https"),
        ("file:a", {"format": "otlp"}, "need an http"),
        ("file:a", {"keys": "a"}, "a file of their own"),
        ("https://127.0.0.1", {"tls_ca": "absent.pem"}, "No such file"),
    ],
)
def test_settings_that_cannot_work_are_refused_at_once(open_log, to, settings, said):
    with pytest.raises(ValueError, match=said):
        shipper(open_log(), to, **settings)


RSYSLOG = """
global(workDirectory="{home}" maxMessageSize="1m" defaultNetstreamDriverCAFile="{pem}"
       defaultNetstreamDriverCertFile="{pem}" defaultNetstreamDriverKeyFile="{pem}")
module(load="imtcp" streamDriver.name="ossl" streamDriver.mode="1"
       streamDriver.authMode="x509/name")
input(type="imtcp" address="127.0.0.1" port="{port}" permittedPeer="{peer}" ruleset="deedbook")
template(name="line" type="string" string="%msg%\\n")
template(name="head" type="string" string="%protocol-version% %pri% %app-name% %msgid%\\n")
ruleset(name="deedbook") {{
  action(type="omfile" file="{home}/lines" template="line")
  action(type="omfile" file="{home}/heads" template="head")
}}
action(type="omfile" file="{home}/own")
"""


@contextmanager
def rsyslog(home, certificate, peer=COMMON_NAME):
    """A receiver that lets in `peer`."""
    program, port = shutil.which("rsyslogd", path="/usr/sbin"), free_port()
    (home / "conf").write_text(RSYSLOG.format(home=home, pem=certificate, port=port, peer=peer))
    (home / "lines").touch()
    command = [program or needs.program("rsyslogd"), "-n", "-iNONE", "-f", home / "conf"]
    with subprocess.Popen(command) as receiver:
        try:
            eventually(lambda: is_listening(port))
            yield f"syslog+tls://127.0.0.1:{port}"
        finally:
            receiver.terminate()


def test_rsyslog_gets_every_line_whole(open_log, tmp_path, certificate):
    log, out = open_log(), tmp_path / "lines"
    call(log, ending="denied", params={"text": "é\n" + "x" * 20_000})
    for _ in range(300):
        call(log)
    with rsyslog(tmp_path, certificate) as to:
        count = ship(log, to, tls_ca=certificate, tls_cert=certificate)
        eventually(lambda: out.read_bytes().count(b"\n") >= count)
    assert shipped(out) == in_feed(log)
    heads = set((tmp_path / "heads").read_text().splitlines())
    assert heads == {"1 108 deedbook call", "1 110 deedbook call", "1 110 deedbook admin"}
    assert put_back(log, [out]).lines == count


def test_what_rsyslog_turns_away_does_not_count_as_sent(open_log, tmp_path, certificate):
    call(log := open_log())
    with rsyslog(tmp_path, certificate, peer="other") as to:
        with pytest.raises(SinkError):  # in TLS 1.3 the handshake seems to succeed
            ship(log, to, tls_ca=certificate)
        # It turns this name away with a polite close, but checks it only on some connections.
        stranger = shipper(log, to, tls_ca=certificate, tls_cert=certificate)
        with suppress(SinkError):
            stranger.run(once=True)
        eventually(lambda: len(shipped(tmp_path / "lines")) >= stranger.sent)
    assert len(shipped(tmp_path / "lines")) == stranger.sent
    call(log)
    with pytest.raises(SinkError, match="refused"):
        ship(log, to, tls_ca=certificate, tls_cert=certificate)
