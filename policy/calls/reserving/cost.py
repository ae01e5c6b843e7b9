"""The step that charges a call's cost to each budget of its chain."""

from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from typing import Any

from audit.model.entries import Intent
from audit.state import budgets
from audit.state.budgets import Account, Held
from audit.state.transactions import StateTransaction
from audit.stores.store import Store
from audit.system.uninterruptible import uninterruptible
from policy.calls.description import CallDescription
from policy.calls.reserving.step import Step
from policy.deciding.checks import cost_of
from policy.identity.scope import Scope
from policy.refusal import Refusal


class CostStep(Step):
    """Charges all budgets or none."""

    def __init__(self, call: CallDescription) -> None:
        self._guard, authority = call.guard, call.authority
        cost = cost_of(call.guard, call.params)
        self._cost = Decimal(0) if cost is None else cost
        scopes = [(grant.scope, grant.principal.id) for grant in authority.grants]
        self._accounts = _accounts(scopes, authority.tenant)
        self._held: Held = []
        self.locks = [account.key for account in self._accounts]
        self.uses_store = cost is not None and bool(self._accounts)

    def refusals(self, state: StateTransaction) -> Sequence[Refusal]:
        """One refusal for each budget that cannot cover the cost."""
        self._held = budgets.read(state, self._accounts)
        short = [budget for _, budget in self._held if budget.remaining < self._cost]
        if not short:
            return ()
        self._held = []  # an observing enforcer goes on, and must not overdraw a budget
        declared = self._guard.declaring("cost")
        return [Refusal("budget", _shortfall(b), declared.source, declared.hint) for b in short]

    def take(self, state: StateTransaction) -> None:
        """Charge the cost to every budget."""
        budgets.spend(state, self._held, self._cost)

    def give_back(self, state: StateTransaction) -> None:
        """Refund the cost to every budget that was charged."""
        charged = budgets.read(state, [account for account, _ in self._held])
        budgets.spend(state, charged, self._cost.copy_negate())

    def why_exceeded(self, params: Mapping[str, Any]) -> Refusal | None:
        """Refuse `super()` arguments that cost more than the call was charged."""
        if (cost_of(self._guard, params) or 0) > self._cost:
            return Refusal("budget", "super() was given a higher cost than the call was charged")
        return None

    def describe(self, intent: Intent) -> None:
        """A cost that is a hidden parameter's value stays out of the record."""
        guard = self._guard
        if not (isinstance(guard.cost, str) and any(map(guard.hides_param, guard.cost.split(".")))):
            intent.cost = format(self._cost, "f")


@uninterruptible
def remaining_budget(store: Store, scopes: Iterable[Scope], tenant: str | None) -> Decimal | None:
    """The least that any of the scopes may still spend. None is no limit."""
    accounts = _accounts([(scope, None) for scope in scopes], tenant)
    if not accounts:
        return None
    with store.reading() as connection:
        held = budgets.read(StateTransaction(connection, store.now), accounts)
    return min((budget.remaining for _, budget in held), default=None)


def _shortfall(budget: budgets.Budget) -> str:
    whose = f"`{budget.id}`" if budget.id else f"of `{budget.holder}`"
    return f"the budget {whose} has {budget.remaining:f} left, less than the cost"


def _ends(scope: Scope) -> int | None:
    return None if scope.id or scope.budget_ends is None else scope.budget_ends * 10**6


def _accounts(held: Iterable[tuple[Scope, str | None]], tenant: str | None) -> list[Account]:
    return [
        Account(tenant, name, scope.id is not None, scope.budget, holder, _ends(scope))
        for scope, holder in held
        if (name := scope.id or scope.anonymous_budget_id)
    ]
