"""The coding agents whose hooks Deedbook answers: their events, answers and settings.

No answer here grants anything. To let a tool go on, a hook says nothing about it, so the agent's
own permission checks still follow.
"""

from typing import Any, Literal

Json = dict[str, Any]
Moment = Literal["before", "succeeded", "failed", "prompt", "fork"]
NO_OBJECTION: Json = {}
HOOK_SECONDS = 30
"""How long the agent is told to wait for an answer."""
PRIVATE_FILES = ("**/.env", "**/.env.*")
"""The files in a project that the starter policy keeps from the agent."""


class CodingAgent:
    """One agent's hook format."""

    key: str
    settings_file: str
    events: dict[str, Moment]
    """The events that Deedbook acts on."""
    bystanders: frozenset[str]
    """The events on which no tool's authorization depends. Any other that is unknown is refused."""

    def deny(self, message: str) -> Json:
        """The answer that blocks a tool, and tells the model why."""
        raise NotImplementedError

    def settings(self, command: str) -> Json:
        """The settings that run `command` at each event, and block the tool if it fails."""
        raise NotImplementedError


class ClaudeCode(CodingAgent):
    """The format of https://code.claude.com/docs/en/hooks."""

    key, settings_file = "claude", ".claude/settings.json"
    events = {  # noqa: RUF012
        "PreToolUse": "before",
        "PostToolUse": "succeeded",
        "PostToolUseFailure": "failed",
        "UserPromptSubmit": "prompt",
        "SessionStart": "fork",
    }
    bystanders = frozenset(
        {"SessionEnd", "Stop", "SubagentStart", "SubagentStop", "PreCompact", "PostCompact"}
        | {"Notification", "PermissionRequest", "PermissionDenied", "PostToolBatch"}
    )

    def deny(self, message: str) -> Json:
        """Block the tool."""
        return self._decision("deny", message)

    def ask(self, message: str) -> Json:
        """The answer that makes the agent ask its user before it runs the tool."""
        return self._decision("ask", message)

    def settings(self, command: str) -> Json:
        """Hooks that see every tool, and the agent's own rules for what no hook can see.

        That is which files `Grep` opens, and the commands that are written into a skill.
        """
        hook = {"type": "command", "command": command, "timeout": HOOK_SECONDS}
        hooks: Json = {event: [{"hooks": [hook | {"onFailure": "block"}]}] for event in self.events}
        hooks["SessionStart"] = [{"matcher": "fork", "hooks": [hook]}]  # it cannot be blocked
        return {
            "hooks": hooks,
            "permissions": {"deny": [f"Read(//{each})" for each in PRIVATE_FILES]},
            "disableSkillShellExecution": True,
        }

    def _decision(self, decision: str, message: str) -> Json:
        said = {"permissionDecision": decision, "permissionDecisionReason": message}
        return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **said}}


class CursorAgent(CodingAgent):
    """The format of https://cursor.com/docs/hooks. Its `preToolUse` does not enforce an `ask`."""

    key, settings_file = "cursor", ".cursor/hooks.json"
    events = {  # noqa: RUF012
        "preToolUse": "before",
        "postToolUse": "succeeded",
        "postToolUseFailure": "failed",
        "beforeSubmitPrompt": "prompt",
    }
    bystanders = frozenset(
        {"sessionStart", "sessionEnd", "stop", "subagentStop", "preCompact", "workspaceOpen"}
        | {"afterAgentResponse", "afterAgentThought"}
    )

    def deny(self, message: str) -> Json:
        """Block the tool."""
        return {"permission": "deny", "user_message": message, "agent_message": message}

    def settings(self, command: str) -> Json:
        """Hooks with no matcher, which see every tool."""
        hook = {"command": command, "timeout": HOOK_SECONDS, "failClosed": True}
        return {"version": 1, "hooks": {event: [hook] for event in self.events}}


CLAUDE_CODE, CURSOR = ClaudeCode(), CursorAgent()
AGENTS = {agent.key: agent for agent in (CLAUDE_CODE, CURSOR)}


def denial_for_any(message: str) -> Json:
    """An answer that blocks the tool in every format, for a payload that could not be read."""
    return {key: value for agent in AGENTS.values() for key, value in agent.deny(message).items()}
