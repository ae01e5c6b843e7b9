"""All that a call uses up before its body runs, taken in one transaction or not at all.

It comes back only if the body never began. Taking and giving back are jobs of one thread, which
nothing interrupts and which runs them in order. So `give_back` knows what was taken, whenever it
comes.
"""

import logging
import threading
from collections.abc import Callable, Mapping
from typing import Any

from msgspec.structs import replace

from audit.errors import AuditError, StoreUnavailable
from audit.model.entries import Intent
from audit.state.shared_commits import StoreJob
from audit.state.transactions import StateTransaction
from policy.calls.description import CallDescription
from policy.calls.reserving.approval import ApprovalStep
from policy.calls.reserving.cost import CostStep
from policy.calls.reserving.quota import QuotaStep
from policy.calls.reserving.session import SessionStep
from policy.calls.reserving.step import Ask, Step
from policy.declarations.guard import RESERVED
from policy.errors import ApprovalRequired, Denied, PolicyError
from policy.refusal import Refusal

STEPS: dict[Callable[[CallDescription], Step], tuple[str, ...]] = {
    ApprovalStep: ("approvers",),
    SessionStep: ("after", "requires", "labels"),
    CostStep: ("cost",),
    QuotaStep: ("quota",),
}
"""Each step with the fields that call for it, in the order in which they are taken.

The approval is first, since a call that must wait for one takes nothing else. Every step's
refusals come before that, so nobody is asked to approve a call that could not run.
"""
_LEAST_WAIT = 2.0
"""Seconds for which a call waits for the store, however short its own timeout is."""
_Obstacle = PolicyError | list[Ask] | None
"""What stopped a transaction: an error to raise, or approvals that it was not prepared for."""


class Reservation:
    """The steps of one call."""

    def __init__(self, call: CallDescription) -> None:
        self._call, self._history = call, call.services.history
        fields = call.guard.fields | {"labels"} if call.notes_arguments else call.guard.fields
        self._steps = [step(call) for step, its in STEPS.items() if not fields.isdisjoint(its)]
        self._stored = [step for step in self._steps if step.uses_store]
        self._asked: list[Ask] = []
        self._jobs: tuple[StoreJob[_Obstacle], StoreJob[None]] | None = None
        """The latest attempt to take the steps, and the job that undoes it."""
        self._unwanted = self._timed_out = False
        self._taker: int | None = None

    @property
    def uses_store(self) -> bool:
        """Whether there is anything to check or take."""
        return bool(self._stored)

    @property
    def is_durable(self) -> bool:
        """Whether the call's intent must be on disk before its body begins."""
        return any(step.is_durable for step in self._steps)

    @property
    def user_role(self) -> str | None:
        """The role in which the caller's own user must agree before the body runs, if any."""
        return next((s.user_role for s in self._steps if isinstance(s, ApprovalStep)), None)

    @property
    def why_asked(self) -> str:
        """What in the session's history has called for an approval, if anything has."""
        return "; ".join(ask.refusal.reason for ask in self._asked)

    @property
    def _only_observes(self) -> bool:
        """Whether no enforced declaration needs the store, so that its failure stops nothing."""
        enforced = (field for each in self._call.guard.enforced for field in each.said())
        return RESERVED.isdisjoint(enforced) and not any(step.is_needed for step in self._stored)

    def preview(self) -> tuple[tuple[Refusal, ...], tuple[Refusal, ...]]:
        """What the store has against the call now, and the approvals that it calls for.

        Nothing is locked or taken.
        """
        try:
            found = self._history.read(self._refusals) if self._stored else []
        except AuditError as error:
            return (replace(_unavailable(error), observed=self._only_observes),), ()
        return tuple(found), tuple(ask.refusal for ask in self._asks())

    def take(self) -> None:
        """Take every step, or raise `Denied` or `ApprovalRequired` and take none."""
        self._taker = threading.get_ident()
        try:
            obstacle = self._attempt()
            while isinstance(obstacle, list):
                self._ask_also(obstacle)
                obstacle = self._attempt()
        except AuditError as error:
            obstacle = Denied.of(_unavailable(error))
        except Denied as denial:
            obstacle = denial
        if self._unwanted:
            self.give_back()
        if isinstance(obstacle, ApprovalRequired) and self._asked:
            obstacle.reason = self.why_asked
        if isinstance(obstacle, Denied) and self._only_observes and not self._unwanted:
            self._call.note([Refusal(obstacle.code, obstacle.reason)])
        elif obstacle is not None:
            raise obstacle

    def give_back(self) -> None:
        """Undo `take`. It may be called again, and from then on nothing more is taken."""
        self._unwanted = True
        if self._jobs is None or self._call.authority.inherited:  # the parent may yet run the body
            return
        taking, undoing = self._jobs
        if not taking.done and self._taker != threading.get_ident():
            return  # `take` is under way and undoes itself, so an event loop need not wait for it
        try:
            if not taking.done or _has_taken(taking):
                self._history.commit(undoing)
        except AuditError as error:
            message = "call %s never began, yet stays charged for now: %s"
            logging.getLogger("deedbook").error(message, self._call.id, error)

    def why_exceeded(self, params: Mapping[str, Any]) -> Refusal | None:
        """Why the arguments of a `super()` call go beyond what was reserved."""
        found = filter(None, (step.why_exceeded(params) for step in self._steps))
        return min(found, key=lambda each: each.observed, default=None)

    def describe(self, intent: Intent) -> None:
        """Add what was taken to the intent of an admitted call."""
        for step in self._steps:
            step.describe(intent)

    def _attempt(self) -> _Obstacle:
        if not (steps := self._stored):
            return None
        for step in steps:
            step.prepare()
        locks = [name for step in steps for name in step.locks]
        taking = StoreJob(self._take_in_store, locks)

        def undo(state: StateTransaction) -> None:
            for step in steps if _has_taken(taking) else ():
                step.give_back(state)

        self._jobs = taking, StoreJob(undo, locks, is_owed=lambda: _has_taken(taking))
        seconds = self._call.timeout and max(self._call.timeout, _LEAST_WAIT)
        try:
            return self._history.commit(taking, seconds)
        except StoreUnavailable:
            self._timed_out = True  # or both jobs could share a batch, where `undo` does nothing
            if not taking.done or _has_taken(taking):  # the caller must not wait for this either
                self._history.commits.submit(self._jobs[1])
                self._jobs = None
            raise

    def _ask_also(self, asks: list[Ask]) -> None:
        """Most calls need no approval, so one is prepared only when the state has called for it."""
        self._asked = asks
        approval = ApprovalStep(self._call, asks)
        self._steps = [approval, *(s for s in self._steps if not isinstance(s, ApprovalStep))]
        self._stored = [step for step in self._steps if step.uses_store]

    def _asks(self) -> list[Ask]:
        return [ask for step in self._stored for ask in step.asks]

    def _refusals(self, state: StateTransaction) -> list[Refusal]:
        return [refusal for step in self._stored for refusal in step.refusals(state)]

    def _take_in_store(self, state: StateTransaction) -> _Obstacle:
        if self._unwanted or self._timed_out:
            return Denied("the call ended while it waited for the store", code="invalid")
        found = self._refusals(state)
        for step in self._stored:
            step.tidy()
        if found and (standing := self._call.standing(*found)):
            return Denied.of(*standing)
        asks = self._asks()
        if asks and [ask.refusal for ask in asks] != [ask.refusal for ask in self._asked]:
            return asks
        for step in self._stored:
            if obstacle := step.take(state):
                return obstacle
        return None


def _has_taken(job: StoreJob[_Obstacle]) -> bool:
    return job.done and job.error is None and job.result is None


def _unavailable(error: AuditError) -> Refusal:
    return Refusal("unavailable", f"budgets, approvals and history cannot be checked: {error}")
