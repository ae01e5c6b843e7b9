"""The circuit breaker: stops calling what keeps failing, until trial calls succeed."""

import threading
from collections import deque
from types import AsyncGeneratorType, CoroutineType, GeneratorType
from typing import Any, TypeVar
from weakref import WeakSet

from audit.config.toml import convert
from audit.system.forks import ForkAware
from audit.system.locks import signal_safe
from policy.clock import SYSTEM, Clock
from policy.errors import CircuitOpen
from policy.identity.context import CURRENT
from policy.settings.resilience import BreakerSettings
from policy.strategies.strategy import Strategy, is_failure
from policy.waiting.deadline import Work, has_passed
from policy.waiting.modes import WaitMode, raise_again

T = TypeVar("T")
UNFINISHED = (CoroutineType, GeneratorType, AsyncGeneratorType)
"""Results whose work has yet to be done."""


class Ticket:
    """The period in which a call was let through, and when."""

    period = -1
    began = 0.0


class CircuitBreaker(Strategy, ForkAware):
    """Refuses calls while too many recent ones failed or were slow.

    Takes the fields of `BreakerSettings`.
    """

    def __init__(self, *, clock: Clock = SYSTEM, **settings: float) -> None:
        self.settings = convert(settings, BreakerSettings)
        self._clock = clock
        self._lock = signal_safe(threading.RLock())
        self._period = 0
        self._refused = 0
        self._become("closed")
        ForkAware.__init__(self)

    def after_fork_in_child(self) -> None:
        """Replace the lock and forget trial calls under way, which belong to the parent process."""
        self._lock = signal_safe(threading.RLock())
        if self._state == "half_open":
            self._become("half_open")

    async def run(self, work: Work[T], mode: WaitMode) -> T:
        """Run the work and count how it ends, or raise `CircuitOpen`."""
        ticket, deadline = Ticket(), CURRENT.get().deadline
        try:
            self._admit(ticket)
            try:
                result = await work()
            except BaseException as error:
                failure = error
            else:
                self._count(
                    ticket, None if isinstance(result, UNFINISHED) else has_passed(deadline)
                )
                return result
            # A timeout around the breaker reaches it as a cancellation.
            self._count(ticket, has_passed(deadline) or is_failure(failure) or None)
        finally:
            self._trying.discard(ticket)  # if Ctrl-C came before it was counted
        try:
            return raise_again(failure)
        finally:
            del failure  # which holds this frame

    def admit(self) -> Ticket:
        """Let one call through and return its ticket for `settle`, or raise `CircuitOpen`."""
        self._admit(ticket := Ticket())
        return ticket

    def _admit(self, ticket: Ticket) -> None:
        with self._lock:
            state, now = self._current_state(), self._clock.monotonic()
            full = state == "half_open" and (
                len(self._trying) + len(self._recent) >= self.settings.trials
            )
            if state == "open" or full:
                self._refused += 1
                raise CircuitOpen(max(self._since + self.settings.cooldown - now, 0.0))
            ticket.period, ticket.began = self._period, now
            if state == "half_open":
                self._trying.add(ticket)

    def settle(self, ticket: Ticket, error: BaseException | None) -> None:
        """Count how an admitted call ended.

        A denial or a cancellation says nothing of the work's health, and is not counted.
        """
        self._count(ticket, False if error is None else is_failure(error) or None)

    def _count(self, ticket: Ticket, failed: bool | None) -> None:
        with self._lock:
            if self._state == "half_open":
                self._trying.discard(ticket)
            if ticket.period != self._period or failed is None:
                return
            self._recent.append(
                (failed, self._clock.monotonic() - ticket.began > self.settings.slow_after)
            )
            self._judge()

    def _judge(self) -> None:
        """Open or close, if enough calls have been counted."""
        on_trial = self._state == "half_open"
        if len(self._recent) < (self.settings.trials if on_trial else self.settings.minimum):
            return
        failures, slow = self._rates()
        if failures >= self.settings.failure_rate or slow >= self.settings.slow_rate:
            self._become("open")
        elif on_trial:
            self._become("closed")

    def _rates(self) -> tuple[float, float]:
        count = len(self._recent) or 1
        return sum(f for f, _ in self._recent) / count, sum(s for _, s in self._recent) / count

    def _current_state(self) -> str:
        if self._state == "half_open":
            self._judge()  # Ctrl-C may have come between the last trial and its verdict
        if (
            self._state == "open"
            and self._clock.monotonic() >= self._since + self.settings.cooldown
        ):
            self._become("half_open")
        return self._state

    def _become(self, state: str) -> None:
        size = self.settings.trials if state == "half_open" else self.settings.window
        self._recent: deque[tuple[bool, bool]] = deque(maxlen=size)
        self._state: str = state
        self._since: float = self._clock.monotonic()
        # Held weakly: a ticket that is dropped unsettled must not keep its place for good.
        self._trying: WeakSet[Ticket] = WeakSet()
        self._period += 1

    def health(self) -> dict[str, Any]:
        """The state, the recent failure and slow rates, and the counts of calls."""
        with self._lock:
            state, (failures, slow) = self._current_state(), self._rates()
            counts = {"calls": len(self._recent), "refused": self._refused}
            return {"state": state, "failure_rate": failures, "slow_rate": slow, **counts}

    def reset(self) -> None:
        """Close the circuit and clear its counts."""
        with self._lock:
            self._refused = 0
            self._become("closed")
