"""What a call earns its session by succeeding: known values, and requirements that are now met."""

import logging
from collections.abc import Iterable
from itertools import islice
from typing import TYPE_CHECKING

from msgspec import Struct

from audit.errors import AuditError
from audit.state.sessions import SessionId
from policy.calls.description import CallDescription
from policy.calls.history_store import HistoryStore
from policy.calls.session_facts import MOST_VALUES, SessionFacts
from policy.declarations.history_rules import WHOLE_RESULT
from policy.values.plain_values import texts_at

if TYPE_CHECKING:
    from audit.state.transactions import StateTransaction

VOUCH = "vouch"
"""The permission of a remote caller whose word for an outcome is trusted."""


class Credit(Struct, frozen=True):
    """What a call's success will add to a session. It is fixed when the call is admitted."""

    session: SessionId
    vouches: tuple[str, ...]
    """The paths into its result."""
    successes: tuple[str, ...]
    """The facts that meet other actions' requirements."""

    def grant(self, history: HistoryStore, result: object, *, ended: bool = True) -> None:
        """Add it, for a result, or for one item of a generator that has not `ended`.

        The body has run, so a store that is away is only logged: the session gains nothing.
        """
        facts = SessionFacts(history, self.session)
        texts = list(islice(dict.fromkeys(self._vouched_in(result)), MOST_VALUES))
        successes = self.successes if ended else ()

        def add(state: "StateTransaction") -> None:
            session = history.open(state, self.session)
            facts.vouch_for(session, texts)
            session.add(successes, renew=True)
            session.touch()

        try:
            if texts or successes:
                history.change(add, [self.session.key])
        except AuditError as error:
            logging.getLogger("deedbook").error("a call's success was not remembered: %s", error)

    def _vouched_in(self, result: object) -> Iterable[str]:
        for path in self.vouches:
            yield from filter(
                None, texts_at(result, () if path == WHOLE_RESULT else path.split("."))
            )


def credit_of(call: CallDescription) -> Credit | None:
    """What the call would earn, or None if its success matters to no rule."""
    guard, rules = call.guard, call.meets
    if not (rules or guard.vouches):
        return None
    history = call.services.history
    facts = SessionFacts(history, history.session_of(call.authority))
    successes = {facts.success(rule, call.params) for rule in rules}
    return Credit(facts.id, tuple(sorted(guard.vouches)), tuple(filter(None, successes)))
