"""One server of a gateway, as one client uses it."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress

from policy.identity.authority import Authority
from policy.mcp import messages, revisions
from policy.mcp.gateway.side_talk import SideTalk
from policy.mcp.gateway.traffic import CHANGES, Send, Traffic
from policy.mcp.listing import TOOLS_CHANGED, ToolListing, envelope
from policy.mcp.messages import LISTEN, Json, RequestError, ServerError, table
from policy.mcp.proxy import McpClient, McpProxy
from policy.mcp.recent_secrets import RecentSecrets
from policy.mcp.upstream.connection import Connection, Listener
from policy.mcp.upstream.link import ServerLink

SUBSCRIBE, UNSUBSCRIBE, SET_LEVEL = (
    "resources/subscribe",
    "resources/unsubscribe",
    "logging/setLevel",
)
_PATIENCE_SECONDS = 10
"""How long one server may hold up an answer that needs them all."""
_RETRY_SECONDS = 1
_log = logging.getLogger("deedbook.mcp")


class Member:
    """Guards the requests for one server, and restores what the client had set after a restart.

    `opening` holds the parameters of the client's handshake, or of its first 2026-07-28 request.
    """

    def __init__(
        self,
        proxy: McpProxy,
        traffic: Traffic,
        recent: RecentSecrets,
        authority: Callable[[], Authority],
        opening: Json,
    ) -> None:
        self.proxy, self.name = proxy, proxy.server.name
        self._traffic, self._recent, self._authority = traffic, recent, authority
        self._opening, self._listing = opening, ToolListing()
        self._settings: dict[tuple[str, object], Json] = {}
        """The subscriptions and the log level, as the requests that set them."""
        self._offer: Json = {}
        self._was_missed, self._last_fault = False, ""
        self._patience = min(proxy.settings.timeout, _PATIENCE_SECONDS)
        self._start_by = time.monotonic() + self._patience
        talk = SideTalk(proxy.enforcer.redactor, proxy.known, recent, self._record)
        listener = Listener(self._from_server, talk.noise, talk.stderr)
        self.link = ServerLink(
            proxy.server, proxy.settings, listener, self._prepare, self._went_down
        )

    async def offer(self, seconds: float = _PATIENCE_SECONDS) -> Json | None:
        """What the server said of itself, or None if it is down or slow to start."""
        if self.link.live is None:
            seconds = min(seconds, self._start_by - time.monotonic())
            with suppress(ServerError, TimeoutError):
                await asyncio.wait_for(self.link.connection(), seconds)
        self._was_missed |= self.link.live is None
        return self._offer if self.link.live else None

    async def answer(self, request: Json, params: Json, authority: Authority, send: Send) -> Json:
        """Answer a request through the server's guard. `params` has the server's own names."""

        async def tell(message: Json) -> None:
            self._traffic.deliver(self.name, message)

        method = request["method"]
        client = McpClient(authority, self.link.ask, self._recent, tell, self._listing)
        with self._traffic.route(self.name, params, send) as sent:
            answer = await self.proxy.answer({**request, "params": sent}, client)
        if method == UNSUBSCRIBE:
            self._settings.pop((SUBSCRIBE, params.get("uri")), None)
        elif method in (SUBSCRIBE, SET_LEVEL) and "result" in answer:
            self._settings[method, params.get("uri") if method == SUBSCRIBE else None] = params
        return answer

    async def share(
        self, feature: str, request: Json, params: Json, authority: Authority, send: Send
    ) -> Json:
        """This server's part of an answer that needs them all. It is empty if the server fails."""
        if feature not in table((await self.offer() or {}).get("capabilities")):
            return {}
        try:
            answer = await asyncio.wait_for(
                self.answer(request, params, authority, send), self._patience
            )
        except TimeoutError:
            self._was_missed = True
            self._record(f"the server did not answer {request['method']} in {self._patience:g} s")
            return {}
        return table(answer.get("result"))

    async def listen(self, params: Json, wanted: Json) -> None:
        """Keep a subscription of 2026-07-28 open on the server, until this is cancelled."""
        while True:
            with suppress(ServerError):
                await self._listen_on(await self.link.connection(), params, wanted)
            await asyncio.sleep(_RETRY_SECONDS)

    async def _listen_on(self, connection: Connection, params: Json, wanted: Json) -> None:
        if connection.greeting:  # an older server sends its change notices unasked
            for uri in wanted["resourceSubscriptions"]:
                with suppress(RequestError):
                    await connection.request(SUBSCRIBE, {"uri": uri})
        else:
            with suppress(RequestError):
                await connection.ask(LISTEN, {**envelope(params), "notifications": wanted})
                return
        await asyncio.shield(connection.ended)

    async def _prepare(self, connection: Connection) -> None:
        self._listing.forget()
        if not messages.is_modern(self._opening):
            await connection.greet(self._opening)
        elif not await connection.is_older(self._opening):
            self._offer = await connection.request(revisions.DISCOVER, envelope(self._opening))
        self._offer = await self.proxy.redactor.result(connection.greeting or self._offer)
        for (method, _), params in list(self._settings.items()):
            with suppress(RequestError):
                await connection.request(method, params)
        if self._was_missed:
            self._was_missed = False
            for method in CHANGES:
                self._traffic.announce(method, {})

    async def _from_server(self, message: Json) -> None:
        if message["method"] == TOOLS_CHANGED:
            self._listing.forget()
        self._traffic.deliver(self.name, await self.proxy.redactor.message(message, self._recent))

    def _went_down(self, cause: str) -> None:
        """A server that keeps failing in one way is recorded once."""
        was_up, self._was_missed = not self._was_missed, True
        self._listing.forget()
        self._traffic.forget(self.name)
        if was_up or cause != self._last_fault:
            self._last_fault = cause
            self._start_by = max(self._start_by, time.monotonic() + _RETRY_SECONDS)
            _log.error("%s", self._record(cause))

    def _record(self, cause: str) -> str:
        return self.proxy.record_fault(self._authority(), ServerError(cause))
