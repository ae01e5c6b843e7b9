"""What `deedbook mcp` adds to a tool call, beside FastMCP's proxy in front of the same servers."""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from typing import Any

from benchmarks import corpus
from benchmarks.harness import DEEDBOOK, HERE, Row, peer_python

PEER = "FastMCP's proxy"
SERVER = [sys.executable, "-S", str(HERE / "peers" / "mcp_server.py")]
QUIET = {"FASTMCP_CHECK_FOR_UPDATES": "off", "OTEL_SDK_DISABLED": "true"}
CASES = [
    ("100 B of text", "code", 100, 0.5),
    ("10 kB of code", "code", 10**4, 0.5),
    ("1 MB of code", "code", 10**6, 0.5),
    ("100 kB of logs", "logs", 10**5, 0.5),
    ("1 MB of manuals", "manuals", 10**6, 0.5),
    ("1 MB of structured rows", "rows", 10**6, 0.5),
    ("10 MB of code", "code", 10**7, None),
]


class Client:
    """It times an answer until its last byte, and only then parses it."""

    def __init__(self, stack: ExitStack, command: list[str], tool: str) -> None:
        began, pipe = time.perf_counter(), subprocess.PIPE
        self._ids, self._tool = count(1), tool
        self._process = stack.enter_context(
            subprocess.Popen(command, 2**20, stdin=pipe, stdout=pipe, env=os.environ | QUIET)
        )
        stack.callback(self._process.stdin.close)
        client = {"name": "bench", "version": "1"}
        self.ask("initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=client)
        self._send(method="notifications/initialized")
        self.call("code", 1)
        self.start_up = (time.perf_counter() - began) * 1000

    def call(self, kind: str, size: int) -> float:
        return self.ask("tools/call", name=self._tool, arguments={"kind": kind, "size": size})

    def ask(self, method: str, **params: Any) -> float:
        began = time.perf_counter()
        self._send(id=next(self._ids), method=method, params=params)
        while b'"method"' in (line := self._process.stdout.readline())[:40]:  # a change notice
            pass
        taken = time.perf_counter() - began
        assert not json.loads(line)["result"].get("isError"), line[:500]
        return taken * 1000

    def _send(self, **fields: Any) -> None:
        self._process.stdin.write(json.dumps({"jsonrpc": "2.0", **fields}).encode() + b"\n")
        self._process.stdin.flush()


def rows(quick: bool) -> Iterator[Row]:
    for servers in (1, 10):
        with tempfile.TemporaryDirectory() as folder:
            yield from _rows(Path(folder), servers, quick)


def _rows(folder: Path, servers: int, quick: bool) -> Iterator[Row]:
    feature = "MCP gateway, one server" if servers == 1 else f"MCP gateway, {servers} servers"
    unread = _write_texts(folder, 4 * 10**6 if quick else 2 * 10**7)
    commands = _commands(folder, servers)
    with ExitStack() as stack:
        clients = [Client(stack, *each) for each in commands]
        for label, kind, size, most in CASES[: 3 if quick else None]:
            turns = min(
                unread[kind] // size, (50 if quick else 200) if size < 10**5 else 5 if quick else 9
            )
            if turns < 3:
                print(f"this machine has too little text for {label}", file=sys.stderr)
                continue
            unread[kind] -= turns * size
            ours, theirs, unscanned = _added(clients, kind, size, turns)
            yield Row(feature, "added to a call", label, "ms", ours, PEER, theirs, most)
            if servers == 1:
                yield Row(feature, "the same, with no scan", label, "ms", unscanned, PEER, theirs)
    first, second = (_start_up(*each, 1 if quick else 3) for each in commands[1:3])
    yield Row(feature, "to the first result", "start-up", "ms", first, PEER, second)


def _commands(folder: Path, servers: int) -> list[tuple[list[str], str]]:
    """The server alone, behind Deedbook, behind the peer, and behind Deedbook with no redaction.

    Each comes with its name for the tool of the last server, which gets all the calls.
    """
    server, names = [*SERVER, str(folder)], [f"s{n}" for n in range(servers)]
    tables = "".join(f"[mcp.servers.{name}]\ncommand = {json.dumps(server)}\n" for name in names)
    config = json.dumps({name: {"command": server[0], "args": server[1:]} for name in names})
    peer = peer_python("fastmcp", "fastmcp==4.2.12")
    tool = f"{names[-1]}__read"
    return [
        (server, "read"),
        (_gateway(folder, tables), tool),
        (
            [peer, "-P", f"{HERE}/peers/fastmcp_proxy.py", config],
            f"{names[-1]}_read" if servers > 1 else "read",
        ),
        (_gateway(folder / "unscanned", f'mcp.unsafe_unredacted = ["*"]\n{tables}'), tool),
    ]


def _gateway(folder: Path, settings: str) -> list[str]:
    """Sets up a folder, pins its servers' tools, and returns the command that runs its gateway."""
    (folder / "policies").mkdir(parents=True)
    (folder / "deedbook.toml").write_text(settings)
    policy = '[[action]]\nmatch = "*.read"\nexpose = true\naudit = "params"'
    (folder / "policies" / "bench.toml").write_text(policy)
    command = [DEEDBOOK, "-C", str(folder)]
    subprocess.run([*command, "policy", "pin"], check=True, capture_output=True)
    return [*command, "mcp", "--as", "agent", "--scope", "*"]


def _write_texts(folder: Path, size: int) -> dict[str, int]:
    """Writes what the server reads from, and returns how many characters each kind has."""
    manuals = "".join(corpus.manuals(size))
    texts = {
        "code": "".join(corpus.source_files(5 * size // 2)),
        "logs": "\n".join(corpus.log_lines(size)),
        "manuals": manuals[: len(manuals) // 2],
        "rows": manuals[len(manuals) // 2 :],
    }
    for kind, text in texts.items():
        (folder / kind).write_text(text, encoding="utf-8")
    return {kind: len(text) for kind, text in texts.items()}


def _added(clients: list[Client], kind: str, size: int, times: int) -> list[float]:
    """They take turns in a changing order, so that a busy moment costs them alike.

    No text comes twice to any of them.
    """
    taken: dict[Client, list[float]] = {client: [] for client in clients}
    for turn in range(times):
        for client in random.Random(turn).sample(clients, len(clients)):
            taken[client].append(client.call(kind, size))
    direct, *proxied = (statistics.median(each[1:]) for each in taken.values())
    return [each - direct for each in proxied]


def _start_up(command: list[str], tool: str, times: int) -> float:
    def once() -> float:
        with ExitStack() as stack:
            return Client(stack, command, tool).start_up

    return statistics.median(once() for _ in range(times))
