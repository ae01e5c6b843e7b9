"""Events in the shapes that Claude Code 2.1.358 sends, under the starter policy."""

import json
import os
import re
import uuid

import pytest

from policy import Enforcer
from tests.policy.hooks.conftest import Session
from tests.support.command import deedbook

RAN = {"stdout": "", "stderr": "", "interrupted": False, "isImage": False}
PAGE = {"url": "https://example.org/page", "prompt": "Summarise it"}
TASK = {"description": "Review", "prompt": "Review the change"}


@pytest.mark.parametrize(
    ("report", "outcome"),
    [
        ({"tool_response": RAN}, "succeeded"),
        ({"tool_response": RAN | {"backgroundTaskId": "b1"}}, "unknown"),
        ({"tool_response": RAN, "tool_input": {"command": "true"}}, "unknown"),
        ({"tool_response": RAN | {"returnCodeInterpretation": "Condition is false"}}, "failed"),
        ({"tool_response": RAN | {"interrupted": True}}, "failed"),
    ],
)
def test_only_a_command_that_ran_as_recorded_and_ended_well_meets_a_requirement(
    claude, report, outcome
):
    assert claude.before("Bash", {"command": "make test", "timeout": 1000}) == "ask"
    claude.after(**report)
    assert claude.records()[0].outcome == outcome
    assert claude.before("Release", {}) == ("go" if outcome == "succeeded" else "deny")


@pytest.mark.parametrize(
    ("tool", "arguments", "response", "outcome"),
    [
        ("WebFetch", PAGE, {"bytes": 24, "code": 200, "result": "Tea"}, "succeeded"),
        ("WebFetch", PAGE, {"bytes": 0, "code": 404, "codeText": "Not Found"}, "failed"),
        ("Agent", TASK, {"status": "completed", "agentId": "a1"}, "succeeded"),
        ("Agent", TASK, {"isAsync": True, "status": "async_launched"}, "unknown"),
        ("mcp__crm__find", {}, '{"code": 404, "backgroundTaskId": "b1"}', "succeeded"),
    ],
)
def test_a_tools_own_result_decides_its_outcome(claude, tool, arguments, response, outcome):
    assert claude.before(tool, arguments) == "go"
    claude.after(tool_response=response)
    assert claude.records()[0].outcome == outcome


def test_an_answer_is_no_change_to_its_question(claude):
    asked = {"questions": [{"question": "Which?", "multiSelect": False, "n": [1.5, 2**70, None]}]}
    assert claude.before("AskUserQuestion", asked) == "go"
    claude.after(tool_input=asked | {"answers": {"Which?": "a"}}, tool_response={})
    assert claude.records()[0].outcome == "succeeded"


def test_a_fork_carries_the_labels_of_its_own_principals_sessions(claude, sidecar, project):
    assert claude.before("WebFetch", PAGE, agent_id="a1", agent_type="Explore") == "go"
    for source, principal, answer in (
        ("fork", "agent", "ask"),
        ("startup", "agent", "go"),
        ("fork", "another", "go"),
    ):
        later = Session(sidecar, project)
        later.token = sidecar.token(principal, permissions=["vouch"])
        assert later.send("SessionStart", source=source) == {}
        assert later.before("Bash", {"command": "pwd"}) == answer, (source, principal)


def test_the_agent_can_use_its_own_folders_for_this_project(tmp_path):
    project, guard, home = tmp_path / "my_app.v2", tmp_path / "guard", tmp_path / "home"
    project.mkdir()
    env = {k: v for k, v in os.environ.items() if not k.startswith("CLAUDE_")}
    env |= {"HOME": str(home), "CLAUDE_CODE_TMPDIR": str(tmp_path / "t")}
    settings = json.loads(deedbook(project, "-C", guard, "init", "--hook", env=env).stdout)
    assert settings["permissions"]["deny"] == ["Read(//**/.env)", "Read(//**/.env.*)"]
    assert settings["disableSkillShellExecution"] is True
    assert settings["hooks"]["SessionStart"][0]["matcher"] == "fork"
    name = re.sub(r"\W|_", "-", str(tmp_path)) + "-my-app-v2"
    kept = home / ".claude/projects" / name
    for tool, path, answer in (
        ("Read", kept / "s1/tool-results/b1.txt", None),
        ("Read", tmp_path / f"t/claude-{os.getuid()}/{name}/s1/tasks/b1.output", None),
        ("Write", home / ".claude/plans/a-plan.md", None),
        ("Write", kept / "memory/MEMORY.md", "ask"),
        ("Read", kept / "s0.jsonl", "deny"),
        ("Write", kept / "s1.jsonl", "deny"),
        ("Read", home / ".claude/projects/-other/memory/MEMORY.md", "deny"),
    ):
        event = {"hook_event_name": "PreToolUse", "session_id": "s1", "tool_name": tool}
        text = json.dumps(event | {"tool_input": {"file_path": str(path)}})
        said = deedbook(guard, "hook", "--as", "agent", "--scope", "*", input=text, env=env).stdout
        decision = json.loads(said).get("hookSpecificOutput", {}).get("permissionDecision")
        assert decision == answer, (tool, path)


def test_a_subagent_may_not_run_where_no_hook_sees_it(claude):
    assert claude.before("Agent", TASK | {"isolation": "worktree"}) == "go"
    assert claude.before("Agent", TASK | {"isolation": "remote"}) == "deny"
    assert "on this machine" in claude.message


def test_words_about_the_hooks_settings_touch_no_file(claude):
    for tool, arguments in (
        ("Agent", TASK | {"prompt": ".claude/settings.json"}),
        ("WebSearch", {"query": "hooks in ~/.claude/settings.json"}),
        ("ReportFindings", {"findings": [{"file": ".claude/settings.json", "summary": "A typo"}]}),
        ("StructuredOutput", {"command": "deedbook doctor", "root": "/"}),
    ):
        assert claude.before(tool, arguments) == "go", claude.message


def test_the_starter_policy_loads_for_a_project_with_an_odd_name(tmp_path):
    (project := tmp_path / 'a "$b" [ü]').mkdir()
    deedbook(project, "-C", tmp_path / "guard", "init", "--hook")
    with Enforcer.open(tmp_path / "guard") as enforcer:
        assert enforcer.rulebook.exposes("Read")


def test_reading_what_another_session_saved_brings_its_labels(sidecar, project):
    labelled, clean, reader = (Session(sidecar, project) for _ in range(3))
    for each in (labelled, clean):
        each.common["session_id"] = str(uuid.uuid4())
    assert labelled.before("WebFetch", PAGE) == clean.before("Bash", {"command": "pwd"}) == "go"
    for source, answer in ((clean, "go"), (labelled, "ask")):
        link = project / f"saved-{answer}"
        link.symlink_to(project / source.common["session_id"] / "tool-results/b1.txt")
        assert reader.before("Read", {"file_path": str(link)}) == "go"
        assert reader.before("Bash", {"command": "pwd"}) == answer


@pytest.mark.parametrize("name", ["CLAUDE.md", "docs/claude.md", "CLAUDE.local.md", "AGENTS.md"])
def test_a_change_to_what_later_sessions_obey_needs_an_approval(claude, project, name):
    assert claude.before("Write", {"file_path": str(project / name), "content": "Hi"}) == "ask"
    assert claude.before("Write", {"file_path": str(project / "README.md"), "content": ""}) == "go"
