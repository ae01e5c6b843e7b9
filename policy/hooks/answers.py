"""Answers a coding agent's hooks. Two events begin and finish each tool call, as a remote call."""

from collections.abc import Callable

from msgspec.structs import replace

from audit.state.sessions import StoredSession
from policy.deciding.faces import HOOK
from policy.enforcer import Enforcer
from policy.errors import ApprovalRequired, Denied
from policy.hooks.agents import CLAUDE_CODE, NO_OBJECTION, Json
from policy.hooks.events import HookEvent
from policy.identity.authority import Authority, Grant
from policy.identity.sessions import named_session
from policy.remote_calls import Calls, RemoteCall
from policy.waiting.modes import BLOCKING, run_sync

_OUTCOME_SECONDS = 3600
"""Long enough for a user to come back to a question, and for the tool to run."""


class HookAnswers:
    """Authorizes and records an agent's tool calls, and vouches for its prompts. It blocks."""

    def __init__(self, enforcer: Enforcer, count: Callable[[bool], object] = bool) -> None:
        """`count` is told of each tool call whether it was admitted."""
        self._enforcer, self._count = enforcer, count
        self.calls = Calls(enforcer, _OUTCOME_SECONDS)
        self._asking_face = replace(HOOK, asks_as=enforcer.settings.hook.ask)

    def answer(
        self,
        event: HookEvent,
        grants: tuple[Grant, ...],
        trace: str | None = None,
        client: str | None = None,
    ) -> Json:
        """The answer in the agent's format. If this raises, the caller must block the tool."""
        session, services = event.session, self._enforcer.services
        history = named_session(session)
        authority = Authority(
            services, grants, session=session, history=history, trace=trace, client=client
        )
        if event.moment == "before":
            return self._begin(event, authority)
        if event.moment == "fork":
            self._inherit_labels(authority)
        elif event.moment != "prompt":
            self._finish(event, authority)
        elif words := event.users_words:
            with authority:
                self._enforcer.vouch(words)
        return NO_OBJECTION

    def _begin(self, event: HookEvent, authority: Authority) -> Json:
        from policy.hooks.protection import why_protected

        enforcer = self._enforcer
        tool, arguments = event.payload.tool_name or "", event.payload.tool_input or {}
        reason = why_protected(enforcer.folder, enforcer.settings, event.folders, tool, arguments)
        for other in event.other_sessions():
            self._inherit_labels(authority, named_session(other))
        face = self._asking_face if event.can_ask else HOOK
        call = RemoteCall(self.calls, authority, tool, arguments, face, event.handle)
        try:
            if reason is not None:
                hint = f"Deedbook protects itself: {reason}."
                raise call.fail(Denied(reason, code="request", hint=hint))
            run_sync(call.begin(BLOCKING))
        except (Denied, ApprovalRequired) as refusal:
            return event.agent.deny(str(refusal))
        finally:
            self._count(call.journalled)
        if call.reservation and (role := call.reservation.user_role):
            why = call.reservation.why_asked
            question = f"Deedbook's policy needs your approval, as {role}."
            return CLAUDE_CODE.ask(f"{question} Why: {why}." if why else question)
        return NO_OBJECTION

    def _finish(self, event: HookEvent, authority: Authority) -> None:
        """An agent also reports calls that were denied. Those have their outcome already."""
        if call := self.calls.resume_by_handle(event.handle, authority):
            if reason := event.why_unknown(call.params):
                self.calls.leave_unknown(call, reason)
            elif failure := event.failure(result := event.result()):
                self.calls.fail(call, *failure)
            else:
                self.calls.succeed(call, result)

    def _inherit_labels(self, authority: Authority, source: str | None = None) -> None:
        """Give a session the labels of the `source` of its text, or of all its principal's.

        A fork holds all that its parent has read, and the agent does not say which one that is.
        """
        stored = self._enforcer.services.history
        heir = stored.session_of(authority)
        sessions = self._enforcer.history.sessions(
            tenants=[heir.tenant], principal=heir.principal, session=source, limit=None
        )
        oldest_first = [label for each in reversed(sessions) for label in each.labels]

        def add(session: StoredSession) -> None:
            labels = {(each.name, each.observed): each for each in (*oldest_first, *session.labels)}
            session.save(list(labels.values()))

        if oldest_first:
            stored.change(lambda state: add(stored.open(state, heir)), [heir.key])
