"""Serves several servers to one client as one: routes each request, and joins the lists.

It decides nothing. Each request goes through the `McpProxy` of the server that it is for, under
the client's one authority, and so in its one session.
"""

import asyncio
from collections.abc import Sequence
from importlib.metadata import version

from policy.identity.authority import Authority
from policy.mcp import failures, messages, revisions
from policy.mcp.actions import CALL, GET, READ
from policy.mcp.completion import COMPLETE
from policy.mcp.gateway import names
from policy.mcp.gateway.member import SET_LEVEL, SUBSCRIBE, UNSUBSCRIBE, Member
from policy.mcp.gateway.traffic import CHANGES, Send, Traffic
from policy.mcp.listing import envelope
from policy.mcp.messages import INITIALIZE, LISTEN, META_PREFIX, Json, RequestError, entries, table
from policy.mcp.proxy import NOT_PASSED_ON, McpProxy, refuse
from policy.mcp.recent_secrets import RecentSecrets
from policy.refusal import UNEXPOSED

_LISTS = {
    "tools/list": ("tools", "tools"),
    "prompts/list": ("prompts", "prompts"),
    "resources/list": ("resources", "resources"),
    "resources/templates/list": ("resources", "resourceTemplates"),
}
"""Each list method, with the capability that it needs and the key of its result."""
_CAPABILITIES: Json = {
    "tools": {"listChanged": True},
    "prompts": {"listChanged": True},
    "resources": {"listChanged": True, "subscribe": True},
    "completions": {},
    "logging": {},
}
"""All of them, since a server that starts late may bring any."""
_UNCACHED = {"cacheScope": "private", "ttlMs": 0}
_URIS = "resourceSubscriptions"
_DISCOVER_SECONDS = 6
"""Clients give `server/discover` ten seconds, in which the gateway itself must start too."""


class Switchboard:
    """One client's gateway. The servers start, side by side, at its first request."""

    def __init__(self, proxies: Sequence[McpProxy], authority: Authority) -> None:
        self._proxies, self._authority = proxies, authority
        self.traffic, self._recent = Traffic(), RecentSecrets()
        self._members: dict[str, Member] = {}
        self._is_modern = False
        self.closed = asyncio.Event()

    def start(self, opening: Json) -> None:
        """Start the servers for a client with this handshake, unless they have been started."""
        if not self._members and not self.closed.is_set():
            self._is_modern = messages.is_modern(opening)
            self._members = {
                each.server.name: Member(
                    each, self.traffic, self._recent, lambda: self._authority, opening
                )
                for each in self._proxies
            }

    async def answer(self, request: Json, authority: Authority, send: Send) -> Json:
        """Return the response to one request. `send` gets the messages that come before it."""
        self._authority, params = authority, messages.params_of(request)
        modern = revisions.is_modern_request(request["method"], params)
        try:
            result = await self._result(request, params, authority, send, modern=modern)
        except RequestError as error:
            return messages.error_response(request["id"], error)
        completed = {"resultType": "complete", **result} if modern else result
        return messages.response(request["id"], completed)

    async def pass_on(self, message: Json, authority: Authority) -> None:
        """Take a client's notification, or its answer to a server's request."""
        if message.get("method") == "notifications/roots/list_changed":
            live = filter(None, (each.link.live for each in self._members.values()))
            await asyncio.gather(*(each.tell(message) for each in live if each.greeting))
        elif "method" not in message and (found := self.traffic.answered(message)):
            member, answer = self._members[found[0]], found[1]
            member.proxy.note_roots(authority, answer.get("result"))
            await member.link.tell(answer)

    def announce_changes(self) -> None:
        """Tell the client to list everything again."""
        for method in CHANGES:
            self.traffic.announce(method, {})

    async def close(self) -> None:
        """End every server."""
        self.closed.set()
        await self._stop()

    async def _stop(self) -> None:
        members, self._members = self._members.values(), {}
        await asyncio.gather(*(each.link.close() for each in members))

    async def _result(
        self, request: Json, params: Json, authority: Authority, send: Send, *, modern: bool
    ) -> Json:
        method = request["method"]
        if method == INITIALIZE:
            return await self._initialize(params)
        if method in revisions.REMOVED if modern else method in (revisions.DISCOVER, LISTEN):
            raise RequestError(messages.METHOD_NOT_FOUND, "Method not found")
        if method == "ping":
            return {}
        if modern:
            revisions.check_version(params)
        self.start(envelope(params) if modern else revisions.agreed({}))
        if method == revisions.DISCOVER:
            return await self._discover(params)
        if method in _LISTS:
            listed = await self._list(request, params, authority, send)
            return listed | _UNCACHED if modern else listed
        if method == SET_LEVEL:
            members = self._members.values()
            await asyncio.gather(
                *(m.share("logging", request, params, authority, send) for m in members)
            )
            return {}
        if method == LISTEN:
            return await self._listen(request, params, authority, send)
        return await self._route(request, params, authority, send)

    async def _initialize(self, params: Json) -> Json:
        if self._is_modern:  # it asked first, and fell back: each server must be met anew
            await self._stop()
        self.start(opening := revisions.agreed(params))
        agreed = {"protocolVersion": opening["protocolVersion"], "serverInfo": _identity()}
        return agreed | await self._description()

    async def _discover(self, params: Json) -> Json:
        """Refuse if the client needs the handshake, or has meanwhile given up and made it."""
        offered = table(params["_meta"].get(f"{META_PREFIX}clientCapabilities"))
        members, can_be_asked = self._members, offered.keys() & revisions.CLIENT_FEATURES.keys()
        for start in asyncio.as_completed([m.offer(_DISCOVER_SECONDS) for m in members.values()]):
            await start
            live = filter(None, (each.link.live for each in members.values()))
            # Only after a handshake can an older server ask this client anything.
            if members is not self._members or (can_be_asked and any(x.greeting for x in live)):
                raise RequestError(messages.METHOD_NOT_FOUND, "Method not found")
        description = await self._description(wait=False)
        meta = {"_meta": {f"{META_PREFIX}serverInfo": _identity()}}
        return {"supportedVersions": [revisions.MODERN_VERSION], **description, **meta, **_UNCACHED}

    async def _description(self, *, wait: bool = True) -> Json:
        members = self._members
        offers = await asyncio.gather(
            *(m.offer() if wait else m.offer(0) for m in members.values())
        )
        parts = [
            f"On the tools whose names begin with {name}{names.SEPARATOR}:\n{said}"
            for name, offer in zip(members, offers, strict=True)
            if (said := (offer or {}).get("instructions"))
        ]
        instructions = {"instructions": "\n\n".join(parts)} if parts else {}
        return {"capabilities": _CAPABILITIES, **instructions}

    async def _list(self, request: Json, params: Json, authority: Authority, send: Send) -> Json:
        """One page of each server that has one left."""
        feature, key = _LISTS[request["method"]]
        asked: dict[str, Json] = {name: {} for name in self._members}
        if params.get("cursor") is not None:
            cursors = names.split_cursor(params["cursor"])
            asked = {name: {"cursor": cursors[name]} for name in asked if name in cursors}
        shares = (
            self._members[name].share(feature, request, envelope(params) | own, authority, send)
            for name, own in asked.items()
        )
        pages = dict(zip(asked, await asyncio.gather(*shares), strict=True))
        items = [
            x for name, page in pages.items() for x in names.published(name, page).get(key, ())
        ]
        more = {k: str(page["nextCursor"]) for k, page in pages.items() if page.get("nextCursor")}
        return {key: items, **({"nextCursor": names.joined_cursor(more)} if more else {})}

    async def _listen(self, request: Json, params: Json, authority: Authority, send: Send) -> Json:
        asked = table(params.get("notifications"))
        lists = {key: True for key in CHANGES.values() if asked.get(key)}
        uris: dict[str, list[str]] = {name: [] for name in self._members}
        for server, uri in (names.split_uri(str(each)) for each in entries(asked.get(_URIS))):
            if server in uris and self._members[server].proxy.catalog(authority).may_read(uri):
                uris[server].append(uri)
        public = [names.public_uri(server, uri) for server in uris for uri in uris[server]]
        members = self._members.values()
        await asyncio.gather(*(each.offer() for each in members))
        listening = asyncio.gather(
            *(m.listen(params, {**lists, _URIS: uris[m.name]}) for m in members)
        )
        granted = lists | ({_URIS: public} if public else {})
        with self.traffic.subscription(request["id"], granted, send):
            await listening
        return {}

    async def _route(self, request: Json, params: Json, authority: Authority, send: Send) -> Json:
        method = request["method"]
        if method not in (CALL, GET, READ, SUBSCRIBE, UNSUBSCRIBE, COMPLETE):
            refuse(authority, method, NOT_PASSED_ON)
            raise RequestError(messages.METHOD_NOT_FOUND, "Method not found")
        holder = table(params.get("ref")) if method == COMPLETE else params
        key = "name" if method in (CALL, GET) or holder.get("type") == "ref/prompt" else "uri"
        if not isinstance(named := holder.get(key), str):
            raise RequestError(messages.INVALID_PARAMS, f"`{key}` must be text")
        server, own = names.split_name(named) if key == "name" else self._owner(named, authority)
        if server not in self._members or not own:
            denial = refuse(authority, named if key == "name" else method, UNEXPOSED)
            if method == CALL:
                return failures.tool_result(denial)
            raise failures.request_error(denial)
        holder = {**holder, key: own}
        params = {**params, "ref": holder} if method == COMPLETE else holder
        answer = await self._members[server].answer(request, params, authority, send)
        return names.published(server, messages.result_of(answer))

    def _owner(self, uri: str, authority: Authority) -> tuple[str, str]:
        """A URI that a model read in some text has no server's name. It may have one reader."""
        server, own = names.split_uri(uri)
        if server in self._members:
            return server, own
        readers = [k for k, m in self._members.items() if m.proxy.catalog(authority).may_read(uri)]
        if len(readers) > 1:
            example = names.public_uri(readers[0], "URI")
            cause = f"several servers could have this resource: name one, as in {example}"
            raise RequestError(messages.INVALID_PARAMS, cause)
        return next(iter(readers), ""), uri


def _identity() -> Json:
    return {"name": "deedbook", "version": version("deedbook")}
