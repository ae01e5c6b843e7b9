"""A coding agent's hook under the starter policy: through a running sidecar, and as a command.

Every call is new, is allowed and is recorded. The command and `audit query` take turns.
"""

import http.client
import itertools
import json
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import DEEDBOOK, Row
from policy.hooks.starter_policy import hook_policy
from tests.support.sidecar import Sidecar, write

_NUMBERS = itertools.count()


def events(project: Path) -> Iterator[tuple[str, bytes]]:
    """One prompt and two tool calls, with what each payload is."""
    n = next(_NUMBERS)
    common = {"session_id": f"session-{n // 20}", "cwd": str(project)}
    prompt = {"hook_event_name": "UserPromptSubmit", "prompt": f"Fix test {n} in src/m{n}.py"}
    yield "a prompt", json.dumps(common | prompt).encode()
    edit = {"file_path": f"{project}/src/m{n}.py", "old_string": f"x = {n}\n" * 40}
    calls = {"Edit": edit | {"new_string": f"y = {n}\n" * 40}, "Bash": {"command": f"git log -{n}"}}
    for tool, arguments in calls.items():
        call = common | {"tool_name": tool, "tool_input": arguments, "tool_use_id": f"{tool}{n}"}
        yield f"before {tool}", json.dumps(call | {"hook_event_name": "PreToolUse"}).encode()
        after = {"hook_event_name": "PostToolUse", "tool_response": {"stdout": f"line {n}\n" * 100}}
        yield "after a tool", json.dumps(call | after).encode()


def through_sidecar(folder: Path, project: Path, rounds: int) -> Iterator[Row]:
    times = defaultdict(list)
    with Sidecar(folder) as sidecar:
        headers = {"Authorization": f"Bearer {sidecar.token('agent', permissions=['vouch'])}"}
        sidecar.enforcer.close()  # or this process would do a part of the sealing
        for _ in range(rounds):
            for kind, payload in events(project):
                began = time.perf_counter()
                connection = http.client.HTTPConnection("127.0.0.1", sidecar.port)
                connection.request("POST", "/v1/hook", payload, headers)
                answer = connection.getresponse().read()
                connection.close()
                times[kind].append(time.perf_counter() - began)
                if answer != b"{}":
                    raise AssertionError(f"{kind}: {answer!r}")
    for kind, seconds in times.items():
        yield Row("Hook", "sidecar", kind, "ms", statistics.median(seconds) * 1e3, "5 ms", 5, 1)


def as_command(folder: Path, project: Path, rounds: int) -> Iterator[Row]:
    def timed(*words: str, payload: bytes = b"") -> tuple[float, bytes]:
        began = time.perf_counter()
        answer = subprocess.check_output([DEEDBOOK, "-C", str(folder), *words], input=payload)
        return (time.perf_counter() - began) * 1e3, answer

    times, query = defaultdict(list), defaultdict(list)
    for _ in range(rounds):
        for kind, payload in events(project):
            spent, answer = timed("hook", "--as", "agent", "--scope", "*", payload=payload)
            if answer != b"{}\n":
                raise AssertionError(f"{kind}: {answer!r}")
            times[kind].append(spent)
            query[kind].append(timed("audit", "query", "--limit", "1")[0])
    for kind, each in times.items():
        theirs = statistics.median(query[kind])  # those next to it, which met the same load
        yield Row("Hook", "command", kind, "ms", statistics.median(each), "audit query", theirs, 1)


def rows(quick: bool) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as place:
        project = write(Path(place, "project").resolve(), {"src/app.py": ""})
        files = {"policies/claude.toml": hook_policy("claude", project)}
        folder = write(Path(place, "guard"), files)
        yield from through_sidecar(folder, project, 50 if quick else 500)
        yield from as_command(folder, project, 3 if quick else 25)
