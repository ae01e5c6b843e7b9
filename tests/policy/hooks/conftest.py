import os

import pytest

from policy.hooks.starter_policy import hook_policy
from tests.support.command import DEEDBOOK
from tests.support.sidecar import Sidecar, write

MORE = """
[[action]]
match = ["Free", "Shell", "mcp__files__move"]
expose = true

[[action]]
match = "mcp__crm__find"
expose = true
audit = "full"
mask = ["pin"]
vouches = ["email"]

[[action]]
match = "mcp__mail__send"
expose = true
after = { labels = ["untrusted"], unless_known = ["to"] }

[[action]]
match = "Deploy"
expose = true
requires = { action = "Shell" }

[[action]]
match = "Release"
expose = true
requires = { action = "Bash" }

[[action]]
match = "Wire"
expose = true
approvers = ["finance"]

[[action]]
match = "Both"
expose = true
approvers = ["owner"]

[[action]]
match = "Both"
approvers = ["finance"]

[[action]]
match = "Secretive"
expose = true
encrypt_result = true
"""


@pytest.fixture(scope="package")
def project(tmp_path_factory):
    files = {"app.py": "", ".claude/settings.json": "{}", "dotfiles/hooks.json": "{}"}
    folder = write(tmp_path_factory.mktemp("project"), files)
    (folder / ".cursor").mkdir()
    (folder / ".cursor/hooks.json").symlink_to(folder / "dotfiles/hooks.json")
    (folder / "harmless").symlink_to(folder / ".claude")
    (folder / "alias").symlink_to(DEEDBOOK)
    return folder


@pytest.fixture(scope="package")
def sidecar(tmp_path_factory, project):
    files = {
        "deedbook.toml": '[hook]\nask = ["owner"]\n',
        "policies/claude.toml": hook_policy("claude", project),
        "policies/more.toml": MORE,
    }
    with Sidecar(write(tmp_path_factory.mktemp("guard"), files), "--workers", "1") as running:
        yield running


class Session:
    """One conversation of Claude Code, or of Cursor, with the sidecar as its hook."""

    def __init__(self, sidecar, project, cursor=False):
        self.sidecar, self.id, self.cursor, self.calls = sidecar, os.urandom(8).hex(), cursor, 0
        self.token = sidecar.token("agent", permissions=["vouch"])
        self.common = {"session_id": self.id, "cwd": str(project), "permission_mode": "default"}
        if cursor:
            self.common = {"conversation_id": self.id, "cwd": "", "workspace_roots": [str(project)]}

    def send(self, event, **fields):
        name = event[0].lower() + event[1:] if self.cursor else event
        payload = {"hook_event_name": name, **self.common, **fields}
        answer = self.sidecar.post("/v1/hook", self.token, json=payload)
        assert answer.status_code == 200, answer.text
        return answer.json()

    def before(self, tool, arguments, **fields):
        """What the agent does next: `go`, `ask` or `deny`."""
        self.calls += 1
        self.call = {"tool_name": tool, "tool_input": arguments, "tool_use_id": f"t{self.calls}"}
        answer = self.send("PreToolUse", **self.call, **fields)
        if answer == {}:
            return "go"
        if self.cursor:
            self.message = answer["agent_message"]
            return answer["permission"]
        self.message = answer["hookSpecificOutput"]["permissionDecisionReason"]
        return answer["hookSpecificOutput"]["permissionDecision"]

    def after(self, event="PostToolUse", **fields):
        assert self.send(event, **self.call | fields) == {}

    def records(self):
        return self.sidecar.records(session=self.id)


@pytest.fixture
def claude(sidecar, project):
    return Session(sidecar, project)


@pytest.fixture
def cursor(sidecar, project):
    return Session(sidecar, project, cursor=True)
