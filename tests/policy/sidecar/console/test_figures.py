"""The overview's figures that are not counts of calls."""

from decimal import Decimal

from audit import NO_TENANT
from audit.state.budgets import Account, read, spend
from audit.state.transactions import StateTransaction
from tests.audit.conftest import log, open_log  # noqa: F401

# ruff: noqa: F811


def test_the_fullest_budgets_are_the_tenants_own(log):
    for tenant in ("a", "A", 'a",', "é%", None):
        for name, amount in (("half", 2), ("full", 1), ("third", 3)):
            with log.store.transaction() as connection:
                state = StateTransaction(connection, log.store.now)
                held = read(state, [Account(tenant, name, True, Decimal(amount))])
                spend(state, held, Decimal(1))
                state.write()
    for tenant in ("a", "é%", None):
        budgets, total = log.for_tenant(tenant).budgets(2)
        assert [each[:2] for each in budgets] == [(tenant, "full"), (tenant, "half")]
        assert total == 3
    assert log.budgets(1).total == 15 and log.budgets(1, tenant=NO_TENANT).total == 3
    assert log.for_tenant("a").budgets(9, tenant="A") == ([], 0)
