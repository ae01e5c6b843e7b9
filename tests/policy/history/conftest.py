from contextlib import ExitStack

import pytest

from policy import Enforcer
from policy.declarations.history_needs import IMPORTED
from tests.support.fixtures import write_policy


@pytest.fixture(autouse=True)
def rules_in_code_end_with_their_test():
    """They hold for the whole process until they are collected, which may be much later."""
    earlier = set(IMPORTED)
    yield
    for key in IMPORTED.keys() - earlier:
        IMPORTED.pop(key, None)


@pytest.fixture
def under(tmp_path, clock):
    """Opens an enforcer under a policy. Its ledger is in memory, and so follows `clock`."""
    with ExitStack() as stack:

        def open(policy, ledger="memory:", **options):
            write_policy(tmp_path, policy)
            options.setdefault("clock", clock)
            return stack.enter_context(Enforcer.open(tmp_path, ledger=ledger, **options))

        yield open
