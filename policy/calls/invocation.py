"""One call, from its first check to its last entry. Every face drives these same steps:

    admit:    decide -> reserve -> before-hooks -> encrypt parameters -> journal the intent
              (the body runs)
    release:  after-hooks -> encrypt the result
    remember: add to the session what the call's success has earned
    succeed or fail: journal the outcome

Invariants: the body may start only once `admit` has returned. Exactly one outcome is journalled.
What `fail` returns is safe to raise. Once the body has begun, the journal never raises.

Ctrl-C or a signal's handler can raise anywhere. So each step of ending a call may be repeated, and
whoever drives the steps hands what escapes them to `interrupted`.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

from audit.errors import AuditError
from audit.model.entries import Ending, Intent, Outcome, now
from audit.model.written_entries import WrittenEntries
from policy.calls.continuation import NextCall
from policy.calls.decisions import decide_at_once, decide_with_policies
from policy.calls.description import NOTHING, TIMED_OUT, CallDescription
from policy.calls.encrypted_params import Envelope
from policy.calls.outcomes import CallOutcome, outcome_of, passed_on
from policy.declarations.guard import Guard, display
from policy.errors import (
    ActionTimeout,
    ApprovalRequired,
    Denied,
    LedgerUnavailable,
    PolicyError,
    WiringError,
)
from policy.identity.authority import Authority
from policy.identity.context import CURRENT, CallContext, restore
from policy.refusal import Refusal
from policy.secrecy.disclosure import recordable
from policy.secrecy.hidden_values import every_value_in
from policy.strategies.strategy import is_unsettled
from policy.waiting.control_flow import is_control_flow
from policy.waiting.deadline import Deadline, has_passed
from policy.waiting.modes import WaitMode

if TYPE_CHECKING:
    from policy.calls.credit import Credit
    from policy.calls.reserving.reservation import Reservation

Body = Callable[[], Any]
"""A call's body. Under the awaiting mode it returns an awaitable."""
_LET_GO = Exception("stands for an exception that has been narrated")


class Stopped(Exception):
    """Carries a body's StopIteration, which Python lets through no coroutine."""


class Invocation(CallDescription):
    """A call and its state. Others read that state, and change it only through these methods."""

    envelope: Envelope | None = None
    reservation: "Reservation | None" = None
    credit: "Credit | None" = None
    """What its success adds to its session's history."""
    deadline: Deadline | None = None
    """That of the latest attempt."""
    raised: BaseException | None = None
    """The latest exception that came out of the user's code, and so must be narrated."""
    attempts = 0
    began = False
    journalled = False
    ended = False
    continued = False
    """Whether it returned a continuation, which then runs inside it."""
    _payload: tuple[Any] | None = None
    _sealed: dict[str, Any] | None = None
    _refused: Denied | None = None
    _outcome: Outcome | None = None
    _noted_in_intent = 0

    @classmethod
    def resumed(
        cls,
        guard: Guard,
        authority: Authority,
        params: dict[str, Any],
        id: str,
        subject: str | None,
        credit: "Credit | None" = None,
    ) -> Self:
        """A call that was admitted earlier, perhaps by another process, and whose body has run."""
        call = cls(guard, authority, params)
        call.id, call.subject, call.journalled, call.credit = id, subject, True, credit
        call.begin_attempt()
        return call

    @property
    def arguments(self) -> dict[str, Any]:
        """The parameters as the body receives them."""
        return self.params if self._sealed is None else self._sealed

    def why_invalid(self) -> Refusal | None:
        """Like `why_authority_invalid`, but this call's own deadline counts too."""
        timed_out = self.deadline and has_passed(self.deadline)
        return TIMED_OUT if timed_out else self.why_authority_invalid()

    async def admit(self, mode: WaitMode) -> None:
        """Take every step that comes before the body, or raise."""
        guard, services = self.guard, self.services
        if self.authority.missing and not guard.observing:
            raise WiringError(f"Cannot run {guard.action}: {self.authority.missing}")
        remembers = self.keeps_history
        if remembers:
            services.history.keep_alive(self.authority)
        decision = decide_at_once(self)
        if decision.effect == "unknown":
            decision = await decide_with_policies(self, mode)
        if decision.would_deny:
            self.note(decision.would_deny)
        if decision.effect != "allow" and decision.effect != "ask":
            raise decision.denial()
        if remembers:
            from policy.calls.credit import credit_of

            self.credit = credit_of(self)
        if self.face.remote:
            await self.keep_open(mode)
        if guard.reserves or (remembers and self.notes_arguments):
            from policy.calls.reserving.reservation import Reservation

            self.reservation = Reservation(self)
            if self.reservation.uses_store:
                await mode.block(self._reserve)
        for hook in services.before:
            await self._hook(mode, "before", hook)
        if guard.encrypt_params:
            self.envelope = Envelope(guard, self.authority)
            self._sealed = self.envelope.seal(self.params, self.code.star if self.code else None)
        if not mode.awaits or (self.reservation is None and self.records_at_once):
            self._begin()
        else:
            await mode.block(self._begin)

    async def keep_open(self, mode: WaitMode) -> None:
        """Store an authorized call whose body runs elsewhere. A remote face implements it."""
        raise NotImplementedError

    async def attempt(self, body: Body, mode: WaitMode) -> Any:
        """Run the body once, as the innermost call."""
        if self.deadline or self.reservation or self.services.before:
            self._check_again()
        position = self.code.position if self.code else 0
        token = CURRENT.set(CallContext(self.authority, self, position, CURRENT.get().deadline))
        self.attempts += 1
        try:
            # On one line, with no call between: nothing can interrupt a charged call short of it.
            self.began = True; return await body() if mode.awaits else body()  # noqa: E702  # fmt: skip
        except StopIteration as error:
            self.raised = error
            raise Stopped(error) from None
        except BaseException as error:
            self.raised = error
            raise
        finally:
            restore(token)

    def begin_attempt(self) -> None:
        """Note the start of a body that `attempt` does not run."""
        self.attempts += 1
        self.began = True

    def start_deadline(self, overall: Deadline | None) -> Deadline | None:
        """Set the next attempt's deadline: its own, or `overall` if that comes sooner."""
        if self.deadline is not None and self.deadline is not overall:
            self.deadline.lost = True  # for the tasks that an earlier attempt left behind
        if self.timeout is not None and (overall is None or self.timeout < overall.left()):
            self.deadline = Deadline(self.timeout, self.services.clock)
        else:
            self.deadline = overall
        return self.deadline

    def defer(self) -> None:
        """Note that the body only returned a generator or a coroutine, which has yet to run."""
        self.attempts = 0
        self.began = not (self.code and self.code.yields)

    def note_raised(self, error: BaseException | None) -> None:
        """Note an exception that came out of the user's code."""
        self.raised = error

    def let_go(self) -> None:
        """Drop the exception that came out of the user's code, whose frames hold this call."""
        if self.raised is not None:
            self.raised = _LET_GO

    def note_continued(self) -> None:
        """Note that a continuation is about to run."""
        self.continued = True

    def refuse_midway(self, *refusals: Refusal) -> Denied:
        """A denial to raise inside the body, as for a `super()` call. It is this call's own."""
        self._refused = Denied.of(*refusals)
        return self._refused

    @property
    def releases(self) -> bool:
        """Whether `release` has anything to do."""
        return self.guard.encrypt_result or bool(self.services.after)

    async def release(self, result: Any, mode: WaitMode) -> Any:
        """The result, or one item of a generator, as the caller may have it."""
        for hook in self.services.after:
            await self._hook(mode, "after", hook, result)
        if not self.guard.encrypt_result or isinstance(result, NextCall):
            return result
        return Envelope(self.guard, self.authority).encrypt(result)

    def note_result(self, payload: Any) -> None:
        """Note the data inside a proxied result, unredacted. `vouches` reads that in its place."""
        self._payload = (payload,)

    def forfeit_credit(self) -> None:
        """Note that the body's answer, though no failure, earns the session nothing."""
        self.credit = None

    async def remember(self, result: Any, mode: WaitMode, *, ended: bool = True) -> None:
        """Add to the session what a result, or one item of a generator, has earned."""
        credit, history = self.credit, self.services.history
        if credit is not None and (ended or credit.vouches):
            data = self._payload[0] if self._payload else result
            await mode.block(lambda: credit.grant(history, data, ended=ended))

    @property
    def records_result(self) -> bool:
        """Whether the record holds the result."""
        erasable = self.subject is not None or self.guard.subject is None
        return self.guard.audit == "full" and not self.guard.sensitive and erasable

    def recordable(self, released: Any) -> Any:
        """A result as the record may hold it."""
        guard = self.guard
        if not self.records_result:
            return None
        if isinstance(released, NextCall):
            return repr(released)
        return recordable(released) if guard.encrypt_result else self.disclosure.result(released)

    def succeed(self, recorded: Any = None) -> None:
        """Record that the body returned."""
        refused = self._refused
        reason = f"the body went on after a refusal: {refused.reason}" if refused else None
        self.end(Outcome(self.id, now(), "succeeded", recorded, None, reason, self.attempts))
        self.reservation = None  # it holds this call, so both would wait for the garbage collector

    def outcome_of(self, error: BaseException) -> CallOutcome:
        """How `error` would end the call."""
        ours = error is self._refused or error is not self.raised
        outcome = outcome_of(self, error, ours=ours)
        if self.guard.observing and self.code and not ours and not is_control_flow(error):
            for outer in self.place.around:  # their records will narrate the same exception
                outer.disclosure.hide(self.disclosure.quoted_by(error))
            return outcome._replace(error=error)
        return outcome

    def fail(self, error: BaseException, recorded: Any = None) -> BaseException:
        """Record the ending, and return what to raise. Call it outside the `except` block."""
        return self.conclude(self.outcome_of(error), recorded)

    async def fail_waiting(self, error: BaseException, mode: WaitMode) -> BaseException:
        """Like `fail`, with a refund or the look-up of a subject's key kept off the event loop."""
        if not mode.awaits:
            return self.fail(error)
        if self.is_bulky((self.params, error.args)) and not is_control_flow(error):
            return await mode.block(lambda: self.fail(error))
        outcome = self.outcome_of(error)
        refunds = self.reservation is not None and not self.began
        needs_store = self.subject is not None or self.services.log.is_full
        waits = refunds or (needs_store and not self.journalled)
        if not waits or outcome.ending == "cancelled":  # a task that is torn down may not wait
            return self.conclude(outcome)
        return await mode.block(lambda: self.conclude(outcome))

    def conclude(self, outcome: CallOutcome, recorded: Any = None) -> BaseException:
        """Record an outcome, refund a body that never began, and return what to raise."""
        ending, narration, reason, error, code = outcome
        if isinstance(error, PolicyError) and ending != "cancelled":
            vars(error)["record_id"] = self.id
        if self.reservation is not None and not self.began and not is_unsettled(error):
            if self.deadline is not None:
                self.deadline.lost = True  # before `began` is read again: see `_check_again`
            if not self.began:
                self.reservation.give_back()
        told = recorded, narration, reason
        self.end(Outcome(self.id, now(), ending, *told, self.attempts, code=code))
        return error

    def interrupted(self, error: BaseException) -> BaseException:
        """End the call from wherever `error` left it, and return what to raise."""
        try:
            error.__context__ = None  # it may be the body's own exception, not yet narrated
            if self._outcome is None:
                return self.fail(error)
            self.end(self._outcome)
            return passed_on(self, error)
        except RecursionError:
            raise
        except BaseException as again:
            return self.interrupted(again)

    def late(self, error: BaseException | None) -> None:
        """Record how the body ended after its caller had been answered."""
        ending: Ending = "succeeded" if error is None else "failed"
        narration = None if error is None else self.disclosure.narrate(error)
        self._journal(
            Outcome(self.id, now(), ending, narration=narration, late=True), WrittenEntries()
        )

    def end(self, outcome: Outcome) -> None:
        """Journal an outcome. The first stands, and only that one can be given again."""
        if self._outcome is None:
            if self.would_deny and self.journalled:
                outcome.would_deny = self.would_deny[self._noted_in_intent :]
            self._outcome = outcome
        elif self._outcome is not outcome:
            return
        self.ended = True
        if self.deadline is not None and outcome.outcome != "timed_out":
            self.deadline.met = not self.deadline.lost
        self._journal(outcome, self.written)

    def _reserve(self) -> None:
        assert self.reservation is not None
        try:
            self.reservation.take()
        except ApprovalRequired:
            if self.services.notifier is not None:
                self.services.notifier.wake()
            raise

    def _check_again(self) -> None:
        """The call may have waited long for a thread, the store or a hook."""
        if (refusal := self.why_authority_invalid()) and self.unless_observed(refusal):
            raise Denied.of(refusal)
        if (deadline := self.deadline) is not None and not self.began:
            # A waiter that gives up loses the deadline and then reads `began`, to refund. With the
            # opposite order here, no body can run on a charge that has come back.
            self.began = True
            if deadline.lost:
                self.began = False
                raise ActionTimeout(deadline.seconds)

    async def _hook(self, mode: WaitMode, when: str, hook: Any, *result: Any) -> None:
        """Run a hook, which refuses by returning False or raising `Denied`."""
        if not self.authority.grants:  # only an observing enforcer gets this far with no principal
            return
        try:
            call = self.view(self.authority.grants[-1], self.params)
            if await mode.resolve(hook(call, *result)) is not False:
                return
            said, hint = "", None
        except Denied as denial:
            self._hide(result)
            said = "" if self.guard.sensitive else f": {self.disclosure.text(denial.reason)}"
            hint = denial.hint and self.disclosure.text(denial.hint)
        except BaseException as error:
            self._hide(result)
            self.raised = error
            raise
        ran = " the result of a body that had run" if result else ""
        reason = f"the {when}-hook `{display(hook)}` refused{ran}{said}"
        if standing := self.standing(Refusal("hook", reason, hint=hint)):
            raise Denied.of(*standing)

    def _hide(self, result: object) -> None:
        if self.guard.encrypt_result:  # a hook has seen it in plaintext, and may quote it
            self.disclosure.hide(every_value_in(result))

    def _begin(self) -> None:
        intent, reservation = self._intent(), self.reservation
        self._noted_in_intent = len(intent.would_deny)
        if reservation is not None:
            reservation.describe(intent)
        durable = reservation is not None and reservation.is_durable
        try:
            self.services.log.begin(intent, self.subject, self.written, durable)
        except AuditError as error:
            raise LedgerUnavailable(
                f"Cannot run {self.guard.action}: journal=unwritable ({error})"
            ) from None
        self.journalled = True

    def _journal(self, outcome: Outcome, written: WrittenEntries, *, again: bool = False) -> bool:
        """Returns whether the outcome was written."""
        if self.journalled and self.authority.inherited:  # the process that began it ends it
            return False
        log = self.services.log
        try:
            if self.journalled:
                log.end(outcome, self.subject, written, tenant=self.authority.caller.tenant)
            else:
                log.write(self._intent(), outcome, self.subject, written)
        except Exception as error:  # raising would make the caller repeat what may have been done
            ours = isinstance(error, AuditError)
            if not (ours or again):
                if self._journal(outcome, written, again=True):
                    raise  # so it was no fault of the entry's, but an interruption
                return False
            import logging

            cause = error if ours else type(error).__name__
            logging.getLogger("deedbook").error(
                "call %s ended as %s, which could not be recorded: %s",
                self.id,
                outcome.outcome,
                cause,
            )
            return False
        return True

    def _intent(self) -> Intent:
        return self.intent(self.envelope.tokens if self.envelope else NOTHING)
