"""Budgets, charged exactly and atomically by any number of threads, processes and hosts."""

import decimal
import hashlib
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import NamedTuple

import msgspec
import sqlalchemy as sa

from audit.state.tables import KEPT_AFTER_EXPIRY, budgets
from audit.state.transactions import StateTable, StateTransaction
from audit.stores.store import Store
from audit.system.uninterruptible import uninterruptible

_EXACT = decimal.Context(prec=100, traps=[decimal.Inexact, decimal.InvalidOperation])
BUDGETS = StateTable(budgets, "spent")
_NUMBER = sa.Float().with_variant(sa.Numeric(), "postgresql")  # only to put them in order
_SPENT, _AMOUNT = sa.cast(budgets.c.spent, _NUMBER), sa.cast(budgets.c.amount, _NUMBER)
_FULLEST = sa.select(budgets.c.owner, budgets.c.amount, budgets.c.spent).order_by(
    sa.case((_AMOUNT > 0, _SPENT / _AMOUNT), else_=1).desc(), _SPENT.desc(), budgets.c.owner
)


class Account(NamedTuple):
    """A budget as one scope names it. `amount` counts only if the budget is new."""

    tenant: str | None
    name: str
    shared: bool
    """Named by a scope's id within its tenant. Otherwise the name is random, and is all."""
    amount: Decimal | None
    holder: str | None = None
    ends: int | None = None
    """When the last scope that could draw on it expires, if that is known."""

    @property
    def key(self) -> str:
        """The key of its row, and the name of its lock."""
        named = [self.tenant, self.name] if self.shared else self.name
        return hashlib.sha256(msgspec.json.encode(named)).hexdigest()


class Budget(NamedTuple):
    """A budget as the store holds it."""

    tenant: str | None
    id: str | None
    holder: str | None
    """The principal who first drew on it."""
    amount: Decimal
    spent: Decimal

    @property
    def remaining(self) -> Decimal:
        """What may still be spent."""
        return _EXACT.subtract(self.amount, self.spent)

    @property
    def used(self) -> Decimal:
        """The share that is spent, from 0 to 1."""
        return self.spent / self.amount if self.amount else Decimal(1)


class Fullest(NamedTuple):
    """The budgets that are nearest to running out."""

    budgets: list[Budget]
    total: int
    """How many there are, listed or not."""


Held = list[tuple[Account, Budget]]
"""Accounts, each with its budget as it was read."""


class Budgets:
    """Lists the budgets of a store."""

    def __init__(self, store: Store) -> None:
        self._store = store

    @uninterruptible
    def fullest(self, limit: int, tenants: Iterable[str | None]) -> Fullest:
        """The `limit` fullest budgets. Each of `tenants`, if any, must be a budget's."""
        theirs = [_is_of(tenant) for tenant in tenants]
        counting = sa.select(sa.func.count()).select_from(budgets).where(*theirs)
        with self._store.reading() as connection:
            found = [_budget(*r) for r in connection.execute(_FULLEST.where(*theirs).limit(limit))]
            return Fullest(found, connection.execute(counting).scalar_one())


def _is_of(tenant: str | None) -> sa.ColumnElement[bool]:
    """An owner is a JSON array that begins with its tenant. LIKE would ignore case on SQLite."""
    beginning = f"[{msgspec.json.encode(tenant).decode()},"
    return sa.func.substr(budgets.c.owner, 1, len(beginning)) == beginning


def read(state: StateTransaction, accounts: Sequence[Account]) -> Held:
    """The accounts' budgets. One that was never charged has its whole amount."""
    held: Held = []
    for key, account in {each.key: each for each in reversed(accounts)}.items():
        if row := state.row(BUDGETS, key):
            held.append((account, _budget(*row[1:4])))
        elif account.amount is not None:
            name = account.name if account.shared else None
            new = Budget(account.tenant, name, account.holder, account.amount, Decimal(0))
            held.append((account, new))
    return held


def spend(state: StateTransaction, held: Held, cost: Decimal) -> None:
    """Add `cost`, which is negative for a refund, to budgets that were read under their locks."""
    for account, budget in held:
        key, spent = account.key, str(_EXACT.add(budget.spent, cost))
        if row := state.row(BUDGETS, key):
            _, owner, amount, _, expires = row
        else:
            owner, amount = msgspec.json.encode(budget[:3]).decode(), str(budget.amount)
            expires = account.ends and account.ends + KEPT_AFTER_EXPIRY
        state.save(BUDGETS, (key, owner, amount, spent, expires))


def forget(state: StateTransaction, key: str) -> None:
    """Delete a budget."""
    state.delete(BUDGETS, key)


def _budget(owner: str, amount: str, spent: str) -> Budget:
    tenant, name, holder = msgspec.json.decode(owner)
    return Budget(tenant, name, holder, Decimal(amount), Decimal(spent))
