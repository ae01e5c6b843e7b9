"""The interface of one thing that a call reserves."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from audit.model.entries import Intent
from audit.state.transactions import StateTransaction
from policy.declarations.declaration import Declaration
from policy.errors import PolicyError
from policy.refusal import Refusal


class Ask(NamedTuple):
    """An approval that the stored state calls for: whose it must be, and why."""

    declared: Declaration
    refusal: Refusal


class Step:
    """One kind of shared state that a call uses up, such as its budgets.

    A step is made on the caller's thread, and reads the call's arguments there. The methods that
    take the state run on another thread, inside the one transaction of the call. If that is
    rolled back, they may be run again.
    """

    uses_store = True
    """False if this call has nothing to check or take."""
    is_needed = False
    """Whether the call cannot run without the store, though none of its own fields says so."""
    locks: Sequence[str] = ("approvals",)
    """Names what it reads in order to change. No two transactions hold one name at a time."""
    asks: Sequence[Ask] = ()
    """The approvals that the state called for when `refusals` last read it."""
    is_durable = True
    """Whether the call's intent must be on disk before its body begins."""

    def prepare(self) -> None:
        """Do what only a real call needs, before the transaction. It may raise `Denied`."""

    def refusals(self, state: StateTransaction) -> Sequence[Refusal]:
        """What the stored state has against the call. It takes nothing."""
        return ()

    def tidy(self) -> None:
        """Update what `refusals` has read, for a real call, whether or not it is refused."""

    def take(self, state: StateTransaction) -> PolicyError | None:
        """Use it up. Only the first step may instead return an error, which stops the rest."""
        raise NotImplementedError

    def give_back(self, state: StateTransaction) -> None:
        """Undo a committed `take`, for a call whose body never began."""
        raise NotImplementedError

    def why_exceeded(self, params: Mapping[str, Any]) -> Refusal | None:
        """Why the arguments of a `super()` call go beyond what was reserved."""
        raise NotImplementedError

    def describe(self, intent: Intent) -> None:
        """Add what was taken to the intent of an admitted call."""
