"""Deletes the state that can no longer bear on any decision."""

from audit.state import budgets, quotas, sessions
from audit.state.transactions import StateTransaction
from audit.stores.store import Store

_AT_ONCE = 200
_FORGET = {
    sessions.SESSIONS: sessions.forget,
    quotas.COUNTERS: quotas.forget,
    budgets.BUDGETS: budgets.forget,
}


def prune(store: Store, state: StateTransaction) -> bool:
    """Delete some of the sessions, counters and budgets that have expired. True if more may wait.

    One that another transaction is using is left, so this never waits for a lock.
    """
    more = False
    for table, forget in _FORGET.items():
        expired = f"SELECT key FROM {table.name} WHERE expires <= ?"  # noqa: S608
        keys = state.run(table, f"{expired} LIMIT {_AT_ONCE}", state.now)
        more |= len(keys) == _AT_ONCE
        for (key,) in keys:
            is_ours = store.try_lock(state.connection, key)
            if is_ours and state.run(table, f"{expired} AND key = ?", state.now, key):
                forget(state, key)
    return more
