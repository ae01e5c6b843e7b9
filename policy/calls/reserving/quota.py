"""The step that counts a call against its quotas."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

from msgspec.structs import replace

from audit.state import quotas
from audit.state.quotas import Counter, CounterTerms
from audit.state.transactions import StateTransaction
from policy.calls.description import CallDescription
from policy.calls.reserving.step import Step
from policy.deciding.history_checks import quota_amount, quota_terms, quota_values
from policy.declarations.declaration import Declaration
from policy.declarations.history_rules import Quota, microseconds
from policy.refusal import Refusal


class _Claim(NamedTuple):
    """What a call would add to the counter `key`, under one quota."""

    key: str
    amount: Decimal
    rule: Quota
    declared: Declaration


class QuotaStep(Step):
    """Counts the call once in each counter. Quotas that differ only in `max` share one."""

    is_durable = False

    def __init__(self, call: CallDescription) -> None:
        self._call, self._history = call, call.services.history
        self._session = self._history.session_of(call.authority)
        self._claims = self._claims_of(call.params)
        self._counters: dict[str, Counter] = {}
        self.uses_store = bool(self._claims)
        self.locks = [claim.key for claim in self._claims]

    def refusals(self, state: StateTransaction) -> Sequence[Refusal]:
        """One refusal for each quota that has no room for the call."""
        self._counters = counters = {
            claim.key: Counter(state, claim.key, microseconds(claim.rule.window))
            for claim in self._claims
        }
        return [
            _refusal(claim, counters[claim.key])
            for claim in self._claims
            if not counters[claim.key].has_room(claim.amount, claim.rule.max)
        ]

    def take(self, state: StateTransaction) -> None:
        """Add the call to each counter."""
        tightest: dict[str, _Claim] = {}
        for claim in self._claims:
            if claim.key not in tightest or claim.rule.max < tightest[claim.key].rule.max:
                tightest[claim.key] = claim
        session = self._session
        for key, amount, rule, _ in tightest.values():
            terms = CounterTerms(
                rule.covers,
                rule.max,
                rule.window,
                rule.of,
                tuple(sorted(rule.per)),
                session.principal if "principal" in rule.per or "session" in rule.per else None,
                session.name if "session" in rule.per else None,
            )
            self._counters[key].add(self._call.id, amount, terms, session)

    def give_back(self, state: StateTransaction) -> None:
        """Take the call off each counter."""
        for key, counter in self._counters.items():
            quotas.take_back(state, key, counter.now, self._call.id)

    def why_exceeded(self, params: Mapping[str, Any]) -> Refusal | None:
        """Refuse `super()` arguments that belong in another count, or amount to more."""
        counted = {claim.key: claim.amount for claim in self._claims}
        enforced_first = sorted(self._claims_of(params), key=lambda claim: claim.declared.observe)
        for claim in enforced_first:
            if claim.amount > counted.get(claim.key, -1):
                reason = "super() was given arguments that its quota has not counted"
                return claim.declared.refusal("quota", reason)
        return None

    def _claims_of(self, params: Mapping[str, Any]) -> list[_Claim]:
        """A quota whose values the call lacks has none: the decision has refused that call."""
        claims, session = [], self._session
        for declared in self._call.guard.declarations:
            for rule in declared.quota:
                amount, values = quota_amount(rule, params), quota_values(rule, params)
                if amount is not None and values is not None:
                    key = self._history.digest(
                        rule.identity,
                        session.tenant,
                        session.principal if "principal" in rule.per else None,
                        session.key if "session" in rule.per else None,
                        values,
                    )
                    claims.append(_Claim(key, amount, rule, declared))
        return claims


def _refusal(claim: _Claim, counter: Counter) -> Refusal:
    """It gives no sum, which could tell the value of a hidden parameter."""
    rule = claim.rule
    quota = quota_terms(rule)
    wait = counter.seconds_until_room(claim.amount, rule.max)
    if wait is None:
        return claim.declared.refusal("quota", f"{quota} is less than this call alone")
    reason = f"{quota} has no room since the call {counter.latest_record()}"
    return replace(claim.declared.refusal("quota", reason), retry_after=wait)
