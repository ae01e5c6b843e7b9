"""The step that holds a call to its session's history, and adds the call's labels to it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from audit.state.sessions import Label, StoredSession
from audit.state.transactions import StateTransaction
from policy.calls.description import CallDescription
from policy.calls.reserving.step import Ask, Step
from policy.calls.session_facts import MOST_VALUES, SessionFacts, argument_texts
from policy.deciding.history_checks import (
    ValuesToKnow,
    after_refusal,
    can_have_any,
    unmet_refusal,
    values_to_know,
)
from policy.declarations.declaration import Declaration
from policy.declarations.history_rules import After, microseconds
from policy.refusal import Refusal


class SessionStep(Step):
    """Checks `after` and `requires`, sets `labels`, and notes what a labelled session passes."""

    is_durable = False

    def __init__(self, call: CallDescription) -> None:
        self._call, self._history = call, call.services.history
        self._facts = facts = SessionFacts(self._history, self._history.session_of(call.authority))
        declared, params = call.guard.declarations, call.params
        self._afters = [
            (d, rule, values_to_know(rule, params)) for d in declared for rule in d.after
        ]
        self._required = [(d, r, facts.success(r, params)) for d in declared for r in d.requires]
        self._labels = sorted({(name, d.observe) for d in declared for name in d.labels})
        self._passed: Sequence[str | None] = ()
        if call.notes_arguments:
            self._passed = [None] if call.carries_unseen else argument_texts(params)
        self._held: list[tuple[Declaration, After, ValuesToKnow]] = []
        """The `after` rules whose labels the session carried."""
        self._set: set[tuple[str, bool, str]] = set()
        self.uses_store = bool(self._afters or self._required or self._labels or self._passed)
        self.is_needed = bool(self._passed) and not call.guard.observing
        self.locks = [facts.id.key]

    def refusals(self, state: StateTransaction) -> Sequence[Refusal]:
        """What the session's labels, and the calls that it lacks, have against this call."""
        self._session = session = self._history.open(state, self._facts.id)
        self._held, self.asks = [], []
        return [*self._after_refusals(session), *self._unmet(session)]

    def tidy(self) -> None:
        """Keep the session from going idle, also if the call is refused."""
        self._session.touch()

    def take(self, state: StateTransaction) -> None:
        """Note the arguments, under the labels from before this call, and then add its own."""
        session, call = self._session, self._call
        self._facts.note_passed(session, self._passed)
        if self._labels:
            labels = {(each.name, each.observed): each for each in session.labels}
            for key in self._labels:
                first = labels.get(key) or Label(*key, call.guard.action, call.id, session.now, 0)
                labels[key] = replace(first, calls=first.calls + 1)
            self._set = {(*key, labels[key].record) for key in self._labels}
            session.save(list(labels.values()))

    def note_decided(self) -> None:
        """Note the arguments of a call that someone else will run. It takes nothing."""

        def note(state: StateTransaction) -> None:
            self._facts.note_passed(self._history.open(state, self._facts.id), self._passed)

        self._history.change(note, self.locks)

    def give_back(self, state: StateTransaction) -> None:
        """Remove each label that no other call has set."""
        if self._set and (session := self._history.open(state, self._facts.id)).is_live:
            labels = (
                replace(each, calls=each.calls - 1)
                if (each.name, each.observed, each.record) in self._set
                else each
                for each in session.labels
            )
            session.save([each for each in labels if each.calls])

    def why_exceeded(self, params: Mapping[str, Any]) -> Refusal | None:
        """Refuse `super()` arguments with values that were not checked against the history."""
        unchecked = [
            declared
            for declared, rule, checked in self._held
            if any(
                None in v or not v <= checked[path]
                for path, v in values_to_know(rule, params).items()
            )
        ]
        unchecked += [d for d, r, fact in self._required if self._facts.success(r, params) != fact]
        reason = "super() was given values that the session's history was not asked about"
        first = min(unchecked, key=lambda each: each.observe, default=None)
        return first.refusal("history", reason) if first else None

    def _after_refusals(self, session: StoredSession) -> Iterator[Refusal]:
        for declared, rule, values in self._afters:
            carried = session.carried(observed=declared.observe)
            if not rule.labels <= carried.keys():
                continue
            self._held.append((declared, rule, values))
            unknown = [path for path in values if not self._are_known(values[path], declared)]
            code = self._call.code
            if not unknown and can_have_any(rule, code.shape if code else None):
                continue
            labels = " and ".join(_with_its_call(carried[name]) for name in sorted(rule.labels))
            refusal = after_refusal(declared, rule, labels, unknown)
            if not rule.approvers or self._call.guard.only_observes(refusal):
                yield refusal
            else:
                asking = Declaration(
                    declared.source,
                    approvers=rule.approvers,
                    hint=declared.hint,
                    context=declared.context,
                )
                self.asks = [*self.asks, Ask(asking, refusal)]

    def _are_known(self, values: frozenset[str | None], declared: Declaration) -> bool:
        texts = [each for each in values if each is not None]
        readable = len(texts) == len(values) <= MOST_VALUES
        return readable and self._facts.are_known(self._session, texts, observed=declared.observe)

    def _unmet(self, session: StoredSession) -> Iterator[Refusal]:
        succeeded = session.facts([fact for _, _, fact in self._required if fact])
        for declared, rule, fact in self._required:
            at = succeeded.get(fact or "")
            if at is None or (rule.within and at + microseconds(rule.within) <= session.now):
                yield unmet_refusal(declared, rule, readable=fact is not None)


def _with_its_call(label: Label) -> str:
    return f"`{label.name}` (set by {label.action} in the call {label.record})"
