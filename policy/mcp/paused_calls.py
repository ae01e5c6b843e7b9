"""A call that the server interrupts to ask for input, which its client gives in a new request.

The rounds are one call: approved, charged and recorded once. A request that continues no call of
the same caller and arguments is a new call, and is checked as one.
"""

import asyncio
from collections.abc import Callable, Coroutine, Hashable
from contextvars import Context
from typing import Any

from policy.mcp.messages import INTERNAL_ERROR, Ask, Json, encode


class PausableCall:
    """One call that may pause for its client's input.

    `ask` and `params` are those of the request that is waiting for it now.
    """

    def __init__(self, paused: "PausedCalls", key: Hashable, ask: Ask, params: Json) -> None:
        self._paused, self._key = paused, key
        self.ask, self.params = ask, params
        self.secrets: list[object] = []
        """The call's masked arguments."""
        self.error_code = INTERNAL_ERROR
        """The code of the server's JSON-RPC error. On the error itself, narration may mask it."""
        self.failure = ""
        """What the tool said of its failure, not yet safe. The error itself keeps only a line."""
        self._resumed = asyncio.Event()

    def start(self, call: Callable[["PausableCall"], Coroutine[Any, Any, Json]]) -> None:
        """Run the call as a task of its own, in an empty context."""
        # An empty context: a server may carry one request's variables into the next.
        self._task = asyncio.create_task(call(self), context=Context())

    def resume(self, ask: Ask, params: Json) -> None:
        """Continue the call with the request that brings the client's input."""
        self.ask, self.params = ask, params
        self._resumed.set()

    async def reply(self) -> Json:
        """Wait for the final result, or the server's next question."""
        self._question: asyncio.Future[Json] = asyncio.get_running_loop().create_future()
        either = self._task, self._question
        try:
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError:
            await self.cancel()
            raise
        return (self._task if self._task.done() else self._question).result()

    async def pause(self, question: Json) -> None:
        """Give the client the server's question, and wait for the request that answers it."""
        self._resumed.clear()
        self._paused.add(self, self._key, question)
        self._question.set_result(question)
        try:
            await self._resumed.wait()
        except asyncio.CancelledError:
            self._paused.remove(self)
            self._task.add_done_callback(lambda task: task.cancelled() or task.exception())
            raise

    async def cancel(self) -> None:
        """Cancel the call, and wait for it to end."""
        self._task.cancel()
        await asyncio.gather(self._task, return_exceptions=True)


class PausedCalls:
    """The calls that wait for their clients. Each still has its deadline."""

    def __init__(self) -> None:
        self._waiting: dict[PausableCall, Hashable] = {}

    def add(self, pausable: PausableCall, key: Hashable, question: Json) -> None:
        """Register a call as waiting for the answer to `question`."""
        self._waiting[pausable] = key, _state(pausable.params, question)

    def remove(self, pausable: PausableCall) -> None:
        """Forget a call, if it is waiting."""
        self._waiting.pop(pausable, None)

    def take(self, key: Hashable, params: Json) -> PausableCall | None:
        """Remove and return the call that this request answers, if there is one."""
        if params.get("requestState") is None and params.get("inputResponses") is None:
            return None
        requested = key, _state(params, params)
        found = next((each for each, at in self._waiting.items() if at == requested), None)
        if found is not None:
            self.remove(found)
        return found

    async def close(self) -> None:
        """Cancel every waiting call."""
        await asyncio.gather(*(each.cancel() for each in list(self._waiting)))


def _state(params: Json, holder: Json) -> bytes:
    return encode([params.get("uri"), params.get("arguments") or {}, holder.get("requestState")])
