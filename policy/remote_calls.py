"""A guarded call in two halves, around a body that its caller runs. Any process can do either."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from audit.errors import AuditError, NotFound
from audit.model.entries import Caller, Ending, Outcome, now
from audit.state.open_calls import Claimed, OpenCalls, SealedCall
from policy.calls.by_name import refusing_guard
from policy.calls.credit import VOUCH, Credit
from policy.calls.invocation import Invocation
from policy.calls.outcomes import CallOutcome
from policy.calls.services import services_of
from policy.deciding.faces import ACTION_API, Face
from policy.declarations.action import Action
from policy.declarations.declaration import Declaration
from policy.declarations.guard import Guard
from policy.enforcer import Enforcer
from policy.errors import ActionTimeout, LedgerUnavailable
from policy.http.problems import Problem
from policy.identity.authority import Authority
from policy.refusal import UNEXPOSED
from policy.waiting.batches import Batches
from policy.waiting.modes import BLOCKING, WaitMode, run_sync
from redaction.known_values import one_line

_KEPT = ("sensitive", "encrypt_result", "audit")
_ID = re.compile("[0-9a-f]{32}")
_LONGEST_TYPE = 100
_LOST = "the worker that took its outcome ended before it had recorded it"


class ReportedOutcome(NamedTuple):
    """How a caller says that the body of its call ended."""

    id: str
    authority: Authority
    result: Any = None
    failure: tuple[str, str] | None = None
    """The type and the message of the error, if the body failed."""


class Calls:
    """Stores and finishes remotely executed calls. Its methods block, unless they are async."""

    def __init__(self, enforcer: Enforcer, seconds: float) -> None:
        """`seconds` is the time for an outcome, where an action declares no timeout."""
        self._log, self._seconds = enforcer.log, seconds
        self._open = OpenCalls(
            self._log.store,
            self._log.keyring,
            durable=enforcer.services.waits_for_disk,
            local=self._log.local_path("calls.db"),
        )
        self._openings = Batches(self._open_all)

    def seconds_for(self, guard: Guard) -> float:
        """How long the caller has to report the call's outcome."""
        return guard.timeout or self._seconds

    async def keep(self, call: "RemoteCall", mode: WaitMode) -> None:
        """Store an open call with the terms that it began under, which no reload changes."""
        if mode.awaits and call.records_at_once:
            await self._openings.submit(self._sealed(call))
        else:
            await mode.block(lambda: self._open.open([self._sealed(call)]))

    def _open_all(self, sealed: Sequence[SealedCall]) -> list[None]:
        self._open.open(sealed)
        return [None] * len(sealed)

    def _sealed(self, call: "RemoteCall") -> SealedCall:
        guard, caller = call.guard, call.authority.caller
        terms = {
            "action": guard.action,
            "mask": sorted(guard.mask),
            "encrypted": guard.encrypt_params is True or sorted(guard.encrypted_names),
            "declared": {field: getattr(guard, field) for field in _KEPT},
            "context": {"session": caller.session, "group": caller.group},
            "credit": call.credit and msgspec.to_builtins(call.credit),
        }
        personal = {"params": call.params, "subject": call.subject}
        subject = None if call.subject is None else (call.subject, caller.tenant)
        owner = _owner(caller) if call.handle is None else (_owner(caller), call.handle)
        return self._open.seal(call.id, owner, self.seconds_for(guard), terms, personal, subject)

    def drop(self, ids: Iterable[str]) -> None:
        """Delete stored calls, ignoring a store that cannot be reached."""
        with suppress(AuditError):  # the outcome is journalled, and `expire` finds the row
            self._open.close(ids)

    def finish(self, reports: Sequence[ReportedOutcome]) -> list[Any]:
        """Finish calls, which share their transactions.

        Returns for each its result, the narration of its failure, or the exception to raise.
        """
        wanted = [
            (e.id if _ID.fullmatch(e.id) else "", _owner(e.authority.caller)) for e in reports
        ]
        claims, answers, ended = self._open.claim(wanted), list[Any](), list[str]()
        for report, claimed in zip(reports, claims, strict=True):
            try:
                answers.append(self._finish(report, claimed, ended.append))
            except Exception as error:
                answers.append(error)
        self.drop(ended)
        return answers

    def _finish(
        self,
        report: ReportedOutcome,
        claimed: Claimed | AuditError | None,
        note_ended: Callable[[str], None],
    ) -> Any:
        if isinstance(claimed, AuditError):
            raise claimed
        id, authority, result, failure = report
        if claimed is not None and claimed.expires > now():
            # An agent that reports its own outcomes could otherwise make any value known.
            call = _resumed(claimed, authority, trusted=authority.holds(VOUCH))
            answer = _fail(call, *failure) if failure else _succeed(call, result)
            note_ended(id)
            return answer
        if claimed is not None:
            self._log.end(_unfinished(claimed))
            note_ended(id)
        raise self._refusal(id, authority.caller, "failed" if failure else "succeeded")

    def succeed(self, call: Invocation, result: Any) -> None:
        """Finish a claimed call as succeeded. Raises if its result may not be released."""
        answer = _succeed(call, result)
        self.drop([call.id])
        if isinstance(answer, BaseException):
            raise answer

    def fail(self, call: Invocation, kind: str, message: str) -> None:
        """Finish a claimed call as failed."""
        _fail(call, kind, message)
        self.drop([call.id])

    def leave_unknown(self, call: Invocation, reason: str) -> None:
        """Finish a claimed call whose caller cannot say how it ended. It earns nothing."""
        call.end(Outcome(call.id, now(), "unknown", reason=reason))
        self.drop([call.id])

    def expire(self) -> None:
        """Record an ending for each call whose outcome was not reported in time."""
        while expired := self._open.claim_expired():
            for each in expired:
                self._log.end(_unfinished(each))
            self._open.close(each.id for each in expired)

    def resume_by_handle(self, handle: object, authority: Authority) -> Invocation | None:
        """Claim the open call that was begun with this handle, for a trusted reporter."""
        (claimed,) = self._open.claim([(None, (_owner(authority.caller), handle))])
        if isinstance(claimed, AuditError):
            raise claimed
        return claimed and _resumed(claimed, authority, trusted=True)

    def _refusal(self, id: str, caller: Caller, ending: Ending) -> Problem:
        """Nobody else learns that the call exists."""
        with suppress(NotFound):
            record = self._log.for_tenant(caller.tenant).get(id)
            if _owner(Caller(tenant=record.tenant, chain=record.chain)) == _owner(caller):
                if record.outcome != "timed_out":
                    return Problem(409, "This call has already ended.", record=id)
                if record.late is None:  # with no text: what to hide in it is no longer known
                    self._log.end(Outcome(id, now(), ending, late=True))
                return Problem(
                    409, "This call has timed out, so its result is withheld.", record=id
                )
        return Problem(404, "This caller began no such call.")


class RemoteCall(Invocation):
    """A guarded call whose body runs in another program.

    It is stored before its intent is journalled, so that no crash leaves it running for ever.
    """

    def __init__(
        self,
        calls: Calls,
        authority: Authority,
        action: str,
        params: dict[str, Any],
        face: Face = ACTION_API,
        handle: object = None,
    ) -> None:
        """`handle` is JSON by which a caller who cannot be told the call's id will name it."""
        services = services_of(authority)
        if (guard := services.rulebook.named(action)) is None:  # nothing says what to mask
            guard, params = refusing_guard(services, action, UNEXPOSED), {}
        super().__init__(guard, authority, params, face=face)
        self._calls, self._kept, self.handle = calls, False, handle

    async def begin(self, mode: WaitMode) -> None:
        """Admit the call, or end it on a thread and raise: a refund needs the database."""
        try:
            return await self.admit(mode)
        except BaseException as error:
            failure = error
        raise await mode.block(lambda: self._abandon(failure))

    async def keep_open(self, mode: WaitMode) -> None:
        """Store what any worker needs to finish the call."""
        try:
            self._kept = True
            await self._calls.keep(self, mode)
        except AuditError as error:
            raise LedgerUnavailable(f"Cannot run {self.guard.action}: {error}") from None

    def _abandon(self, error: BaseException) -> BaseException:
        answer = self.fail(error)
        if self._kept:
            self._calls.drop([self.id])
        return answer


def _owner(caller: Caller) -> object:
    """The principals and not their tokens, so that a renewed token can finish a call."""
    return caller.tenant, [(link.principal, link.attestation) for link in caller.chain]


def _succeed(call: Invocation, result: Any) -> Any:
    """Returns the result as the call's own caller may have it, or the exception to raise."""
    try:
        released = run_sync(call.release(result, BLOCKING))
        run_sync(call.remember(result, BLOCKING))
    except Exception as error:
        failure = error
        call.note_raised(error)
    else:
        call.succeed(call.recordable(released))
        return released
    return call.fail(failure)


def _fail(call: Invocation, kind: str, message: str) -> str:
    """Returns the narration."""
    name = call.disclosure.text(one_line(kind))[:_LONGEST_TYPE] or "Error"
    refusal = kind.rpartition(".")[2] in ("PermissionError", "Denied")
    error = type(name, (PermissionError if refusal else Exception,), {})(message)
    narration = call.disclosure.narrate(error)
    call.conclude(CallOutcome("failed", narration, None, error))
    return narration


@lru_cache(maxsize=1024)
def _guard(
    action: str, mask: frozenset[str], encrypted: bool | frozenset[str], **fields: Any
) -> Guard:
    declared = Declaration("an open call", mask=mask, encrypt_params=encrypted, **fields)
    return Guard(Action(action, [declared]))


def _resumed(claimed: Claimed, finisher: Authority, *, trusted: bool) -> Invocation:
    """After an erasure nobody knows what to hide, so the call is then `sensitive`."""
    terms, personal = claimed.terms, claimed.personal or {"params": {}, "subject": None}
    fields = terms["declared"] | ({} if claimed.personal else {"sensitive": True})
    encrypted = terms["encrypted"] is True or frozenset(terms["encrypted"])
    authority = Authority(finisher.domain, finisher.grants, **terms["context"])
    guard = _guard(terms["action"], frozenset(terms["mask"]), encrypted, **fields)
    earns = terms.get("credit") and trusted
    credit = msgspec.convert(terms["credit"], Credit) if earns else None
    params, subject = personal["params"], personal["subject"]
    return Invocation.resumed(guard, authority, params, claimed.id, subject, credit)


def _unfinished(call: Claimed) -> Outcome:
    if call.lost:  # if it had, that outcome came first, and stands
        return Outcome(call.id, now(), "unknown", reason=_LOST)
    narration = str(ActionTimeout(call.seconds, unsettled=True))
    return Outcome(call.id, call.expires, "timed_out", narration=narration)
