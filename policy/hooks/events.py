"""What a coding agent tells its hook, read the same way whichever agent it is."""

import os
import re
from contextlib import suppress
from http import HTTPStatus
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from policy.hooks.agents import AGENTS, CLAUDE_CODE, CodingAgent, Moment

_RELAYED = re.compile(r"<[a-z]+[-_][\w-]+[\s>]")
"""A tag such as `<task-notification>`, in which an agent passes on what a model has written."""
_ESCAPE = re.compile(
    rb"(?i)(\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})|\\ud[89a-f][0-9a-f]{2}"
)
"""In JSON, an escaped backslash or a whole surrogate pair, which stay; or else half of a pair."""
_SESSION_FOLDER = re.compile(r"/([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})(?=/|$)")
_LAUNCHED = ("async_launched", "remote_launched")


def well_formed(body: bytes) -> bytes:
    """A payload with U+FFFD for each half of a character, as the agent itself would write it out.

    The agents are JavaScript, where cutting a long output may leave half of an emoji.
    """
    return _ESCAPE.sub(lambda found: found[1] or rb"\ufffd", body)


class UnreadablePayload(ValueError):
    """A hook's payload lacks what is needed to answer it. The message quotes no argument."""


class HookPayload(msgspec.Struct):
    """A payload of Claude Code's or Cursor's hooks. Other fields are ignored."""

    hook_event_name: str
    session_id: str | None = None
    conversation_id: str | None = None
    cwd: str | None = None
    workspace_roots: tuple[str, ...] = ()
    permission_mode: str | None = None
    agent_id: str | None = None
    turn_id: str | None = None
    source: str | None = None
    prompt: str | None = None
    tool_name: str | None = None
    tool_input: dict[str, Any] | None = None
    tool_use_id: str | None = None
    tool_response: Any = None
    tool_output: Any = None
    error: str | None = None
    error_message: str | None = None
    failure_type: str | None = None


class HookEvent(NamedTuple):
    """An event that Deedbook acts on."""

    agent: CodingAgent
    moment: Moment
    session: str
    payload: HookPayload

    @classmethod
    def of(cls, payload: HookPayload) -> "HookEvent | None":
        """Read a payload. None is an event that needs no answer."""
        name = payload.hook_event_name
        if any(name in agent.bystanders for agent in AGENTS.values()):
            return None
        agent = next((each for each in AGENTS.values() if name in each.events), None)
        if agent is None:
            known = ", ".join(event for each in AGENTS.values() for event in each.events)
            raise UnreadablePayload(f"`hook_event_name` is none of {known}")
        moment, session = agent.events[name], payload.conversation_id or payload.session_id
        if moment == "fork" and payload.source != "fork":
            return None
        if not session:
            raise UnreadablePayload("the payload has no `session_id` or `conversation_id`")
        if moment not in ("prompt", "fork") and not payload.tool_name:
            raise UnreadablePayload("the payload has no `tool_name`")
        if moment == "before" and payload.tool_input is None:
            raise UnreadablePayload("the payload has no `tool_input`")
        return cls(agent, moment, session, payload)

    @property
    def handle(self) -> object:
        """What a tool call's two events have in common."""
        payload = self.payload
        return self.session, payload.tool_name, payload.tool_use_id or payload.tool_input

    @property
    def folders(self) -> list[str]:
        """Where the agent works."""
        return list(filter(None, [self.payload.cwd, *self.payload.workspace_roots]))

    @property
    def can_ask(self) -> bool:
        """Whether the agent can be relied on to put an `ask` to its user.

        Codex sends Claude Code's format with a `turn_id`, and runs the tool after an `ask`.
        """
        prompts = self.payload.permission_mode not in ("bypassPermissions", "dontAsk")
        return self.agent is CLAUDE_CODE and prompts and self.payload.turn_id is None

    @property
    def users_words(self) -> str:
        """The prompt, unless it shows that it did not come from the user."""
        prompt = self.payload.prompt or ""
        return "" if self.payload.agent_id or _RELAYED.search(prompt) else prompt

    def result(self) -> Any:
        """What the tool returned. Text that holds a JSON object or list is read as that."""
        payload = self.payload
        result = payload.tool_output if payload.tool_response is None else payload.tool_response
        if isinstance(result, str) and result.startswith(("{", "[")):
            with suppress(ValueError, RecursionError):
                return msgspec.json.decode(result)
        return result

    def other_sessions(self) -> set[str]:
        """The other sessions in whose folders this call's file lies.

        Claude Code saves long results, web pages among them, under the id of their session.
        """
        given = (self.payload.tool_input or {}).get("file_path")
        if not isinstance(given, str) or "\0" in given:
            return set()
        paths = (os.path.realpath(Path(base, given)) for base in self.folders or ["/"])
        return {x for path in paths for x in _SESSION_FOLDER.findall(path.lower())} - {self.session}

    def why_unknown(self, authorized: dict[str, Any]) -> str | None:
        """Why this event does not say how the call with the `authorized` arguments ended.

        The user, or another hook, may edit a call that Deedbook has let go. An argument that only
        one event has is no edit: that is how a question gets its answers.
        """
        payload = self.payload
        used = payload.tool_input or {}
        if any(used.get(name, value) != value for name, value in authorized.items()):
            return "its arguments were changed after it was authorized"
        match payload.tool_name, payload.tool_response:
            case ("Bash" | "PowerShell", {"backgroundTaskId": str()}) | ("Monitor", {"taskId": _}):
                return "it went on in the background"
            case "Agent" | "Task" | "Workflow", {"status": status} if status in _LAUNCHED:
                return "it went on in the background"
        return None

    def failure(self, result: Any) -> tuple[str, str] | None:
        """The type and message of the tool's error, if it failed."""
        payload = self.payload
        if self.moment == "failed":
            kind = "PermissionError" if payload.failure_type == "permission_denied" else "Error"
            return kind, payload.error or payload.error_message or ""
        match payload.tool_name, result:  # the agents report each of these as a success
            case _, {"exitCode": code} if code:
                return "Error", f"Exit code {code}"
            case _, {"isError": flag} if flag:
                return "Error", "The tool reported an error"
            case "Bash" | "PowerShell", {"interrupted": True}:
                return "Error", "Interrupted"
            case "Bash" | "PowerShell", {"returnCodeInterpretation": str(meaning)}:
                return "Error", meaning  # of a status other than 0, as from `grep` or `test`
            case "WebFetch", {"code": int(code)} if code >= HTTPStatus.BAD_REQUEST:
                return "Error", f"HTTP {code}"
        return None
