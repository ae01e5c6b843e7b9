"""The MCP proxy itself: answers a client's requests, over any transport.

Invariants: only the methods named here reach the server. An action goes through the one call
sequence. Nothing that the server says reaches the client unscreened.
"""

import asyncio
import logging
from collections.abc import Hashable, Sequence
from contextvars import Context
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from audit.system.times import parse_duration
from policy.calls.approval_wait import ApprovalWait
from policy.calls.builtin_actions import own_action
from policy.calls.by_name import invocation_of, refused
from policy.calls.invocation import Invocation
from policy.calls.pipeline import run
from policy.declarations.guard import Guard
from policy.errors import Denied
from policy.identity.authority import Authority
from policy.identity.scope import exactly
from policy.mcp import failures, messages, revisions
from policy.mcp.actions import CALL, GET, READ, RequestedAction
from policy.mcp.approval_progress import ApprovalProgress, Tell
from policy.mcp.catalog import Catalog
from policy.mcp.completion import COMPLETE, Completion
from policy.mcp.listing import LIST_TOOLS, ToolListing, by_name
from policy.mcp.messages import (
    INTERNAL_ERROR,
    LISTEN,
    Ask,
    Json,
    RequestError,
    ServerError,
    entries,
    table,
)
from policy.mcp.output_redaction import OutputRedactor
from policy.mcp.paused_calls import PausableCall, PausedCalls
from policy.mcp.protected_files import ProtectedFiles
from policy.mcp.recent_secrets import RecentSecrets
from policy.mcp.review.withholding import Withholding
from policy.mcp.servers import Server
from policy.refusal import Refusal
from policy.waiting.modes import AWAITING

if TYPE_CHECKING:
    from policy.enforcer import Enforcer

RELAYED = frozenset(
    {
        *("initialize", "server/discover", "ping", "logging/setLevel", COMPLETE),
        *("tools/list", "prompts/list", "resources/list", "resources/templates/list"),
        *("resources/subscribe", "resources/unsubscribe", LISTEN),
    }
)
NOT_PASSED_ON = Refusal("request", "the proxy does not pass on this method")
ACTIONS = frozenset({CALL, READ, GET})
_SERVER = own_action("mcp.server")
_WITHHELD = (
    "The tool is withheld until an operator has looked at it: `deedbook policy check` says why."
)
_PLACEHOLDER = (
    "stands for a value that was removed from a result, and may not be sent back."
    " To change a file, edit only the lines around it."
)
_UNLISTED = "Its server is not answering."
_log = logging.getLogger("deedbook.mcp")


class McpClient(NamedTuple):
    """One client of the proxy: its authority, its way to the server and its recent secrets."""

    authority: Authority
    ask: Ask
    recent_secrets: RecentSecrets
    tell: Tell
    listing: ToolListing


def identity(authority: Authority) -> tuple[str | None, ...]:
    """Who a session or a paused call belongs to. A renewed token keeps it."""
    return authority.tenant, *(grant.principal.id for grant in authority.grants)


def proxies_for(enforcer: "Enforcer", servers: Sequence[Server]) -> list["McpProxy"]:
    """A proxy for each server. None lets out another's credential."""
    known = set[str]().union(*(each.secrets for each in servers))
    known.difference_update(enforcer.settings.redaction.literals)
    redactor = OutputRedactor(enforcer, known)
    return [McpProxy(enforcer, each, known, redactor) for each in servers]


class McpProxy:
    """Runs a client's actions as guarded calls, and relays its other requests to one server."""

    def __init__(
        self, enforcer: "Enforcer", server: Server, known: set[str], redactor: OutputRedactor
    ) -> None:
        """`known` holds credentials that the servers have, and the enforcer's redactor does not."""
        self.enforcer, self.settings, self.server = enforcer, enforcer.settings.mcp, server
        self.withholding = Withholding(enforcer.folder, self.settings, server.prefix)
        self._reported: set[tuple[str, str]] = set()
        """The withheld tools that have been recorded, each with its reason."""
        self._own_files = ProtectedFiles(enforcer.folder, enforcer.settings, server.bases)
        self._rooted: dict[Hashable, ProtectedFiles] = {}
        self.known = known
        self._approval_wait = parse_duration(self.settings.approval_wait).total_seconds()
        self._paused = PausedCalls()
        self.redactor = redactor

    async def answer(self, request: Json, client: McpClient) -> Json:
        """Return the JSON-RPC response to one request. A failure becomes an error response."""
        method, params = request["method"], messages.params_of(request)
        try:
            result = await (self._act if method in ACTIONS else self._relay)(method, params, client)
        except RequestError as error:
            return messages.error_response(request["id"], error)
        except Exception as error:  # whatever it was, the client must not be left waiting
            cause = f"the proxy could not handle this request ({type(error).__name__})"
            fault = self.record_fault(client.authority, ServerError(cause))
            return messages.error_response(request["id"], RequestError(INTERNAL_ERROR, fault))
        if "cacheScope" in result:  # what one caller is shown must not be served to another
            result["cacheScope"] = "private"
        if messages.is_modern(params):
            result.setdefault("resultType", "complete")
        return messages.response(request["id"], result)

    def note_roots(self, authority: Authority, result: object) -> None:
        """Remember a client's roots, against which the server may resolve relative paths.

        They count for that caller alone, who could otherwise get everyone's calls refused.
        """
        uris = (table(each).get("uri") for each in entries(table(result).get("roots")))
        if roots := [each for each in uris if isinstance(each, str)]:
            self._rooted[identity(authority)] = self._own_files_of(authority).also_from(roots)

    def record_fault(self, authority: Authority, error: ServerError) -> str:
        """Record a server's fault outside any action, and return its narration."""
        guard = self.enforcer.rulebook.guard(_SERVER)
        if self.server.name:
            error = ServerError(f"{self.server.name}: {error}")
        invocation = Context().run(Invocation, guard, authority, {})
        invocation.disclosure.hide(self.known)
        return str(invocation.fail(error))

    def catalog(self, authority: Authority) -> Catalog:
        """What this caller may use of the server."""
        return Catalog(authority, self._own_files_of(authority), self.server.prefix)

    def objection(
        self, requested: RequestedAction, guard: Guard, authority: Authority
    ) -> Refusal | None:
        """Why the proxy itself refuses these arguments, before any declared check."""
        if reason := requested.fault() or requested.ambiguity(guard, authority):
            return Refusal("request", reason)
        # A conversation outlives the process that redacted its results, so any placeholder counts.
        token = requested.method == CALL and self.redactor.token_in(requested.arguments)
        if token and not _is_among(requested.action, self.settings.unsafe_unredacted):
            reason = f"an argument holds {token}, which could overwrite the value that it stood for"
            return Refusal("request", reason, hint=f"{token} {_PLACEHOLDER}")
        names = {requested.name, requested.action}  # the default list knows no server's name
        shallow = self.server.is_elsewhere or any(
            _is_among(x, self.settings.shallow_tools) for x in names
        )
        reason = self._own_files_of(authority).refusal(requested.arguments, shallow=shallow)
        return Refusal("request", reason) if reason else None

    async def close(self) -> None:
        """Cancel the calls that are paused for a client's input."""
        await self._paused.close()

    def _own_files_of(self, authority: Authority) -> ProtectedFiles:
        return self._rooted.get(identity(authority), self._own_files)

    async def _relay(self, method: str, params: Json, client: McpClient) -> Json:
        catalog = self.catalog(client.authority)
        if method not in RELAYED:
            refuse(client.authority, method, NOT_PASSED_ON)
            raise RequestError(messages.METHOD_NOT_FOUND, "Method not found")
        if method in revisions.REMOVED and revisions.is_modern_request(method, params):
            raise RequestError(messages.METHOD_NOT_FOUND, "Method not found")
        if method == "resources/subscribe" and not catalog.may_read(params.get("uri")):
            refusal = Refusal("request", "the caller may not read this resource")
            raise failures.request_error(
                refuse(client.authority, self.server.prefix + method, refusal)
            )
        if method == COMPLETE:
            return await self._complete(Completion(params, client.authority, catalog), client)
        if method == LISTEN:
            params = _readable_subscriptions(params, catalog)
        result = await self._ask(method, params, client)
        if method == LIST_TOOLS:
            result = await self._without_withheld(result, params, client)
        else:  # or a server could slip a tool past its pin, in another list
            result.pop("tools", None)
        return await self.redactor.result(catalog.narrow(result))

    async def _complete(self, completion: Completion, client: McpClient) -> Json:
        if not completion.may_ask():
            return {"completion": {"values": []}}
        result = await self._ask(COMPLETE, completion.params, client)
        return await self.redactor.result(completion.narrow(result))

    async def _ask(self, method: str, params: Json, client: McpClient) -> Json:
        seconds = self.settings.timeout
        try:
            async with asyncio.timeout(None if method == LISTEN else seconds):
                return await client.ask(method, params)
        except RequestError as error:
            raise await self.redactor.error(error) from None
        except TimeoutError:
            fault = ServerError(f"the server did not answer {method} within {seconds:g} s")
        except ServerError as error:
            fault = error
        raise RequestError(INTERNAL_ERROR, self.record_fault(client.authority, fault))

    async def _act(self, method: str, params: Json, client: McpClient) -> Json:
        requested = RequestedAction.by(method, params, self.server.prefix)
        key = identity(client.authority), method, requested.name
        for each in table(params.get("inputResponses")).values():
            self.note_roots(client.authority, each)
        if pausable := self._paused.take(key, params):
            client.recent_secrets.add(pausable.secrets)
            pausable.resume(client.ask, params)
        else:
            pausable = PausableCall(self._paused, key, client.ask, params)
            progress = ApprovalProgress(params, client.tell)
            wait = ApprovalWait(self.enforcer.services, self._approval_wait, progress)
            pausable.start(partial(self._call, requested, client, wait))
        return await pausable.reply()

    async def _call(
        self,
        requested: RequestedAction,
        client: McpClient,
        wait: ApprovalWait,
        pausable: PausableCall,
    ) -> Json:
        is_tool = requested.method == CALL
        withheld = (
            await self._withheld(requested.name, pausable.params, client) if is_tool else None
        )
        # Each action gets a deadline, so that a server which hangs cannot hold a call for ever.
        invocation = invocation_of(
            client.authority,
            requested.action,
            requested.arguments,
            requested.face,
            self.settings.timeout,
        )
        pausable.secrets = list(invocation.disclosure.secrets)
        client.recent_secrets.add(pausable.secrets)
        invocation.disclosure.hide(self.known)
        if standing := invocation.standing(withheld):
            return _failed(requested, invocation.fail(Denied.of(*standing)))
        guard = invocation.guard
        if not guard.fault and (refusal := self.objection(requested, guard, client.authority)):
            return _failed(requested, invocation.fail(Denied.of(refusal)))
        body = partial(self._body, requested, invocation, pausable)
        result, error = await run(invocation, body, AWAITING)
        if isinstance(error, RequestError):
            uri = requested.arguments["uri"] if requested.method == READ else None
            raise failures.relayed_error(error, pausable.error_code, uri)
        if error is not None and await wait.is_worth_repeating(invocation, error, AWAITING):
            return await self._call(requested, client, wait, pausable)
        if isinstance(error, failures.ToolError) and is_tool:
            return failures.tool_result(error, await self._report(invocation, pausable.failure))
        if error is not None:
            return _failed(requested, error)
        return requested.sealed(result) if invocation.guard.encrypt_result else table(result)

    async def _report(self, invocation: Invocation, text: str) -> str | None:
        """A tool's own account of its failure, redacted, if the narration holds only its start.

        A tool writes it for the model, which cannot mend a build from 200 characters of its log.
        """
        error, guard = failures.ToolError(text), invocation.guard
        if guard.sensitive or guard.encrypt_result or error.fits_narration:
            return None
        return await self.redactor.report(text, invocation.disclosure.hidden())

    async def _withheld(self, name: str, params: Json, client: McpClient) -> Refusal | None:
        """Why a tool may not be called at all, whatever the policy files allow."""
        rulebook = self.enforcer.rulebook
        if not (
            rulebook.named(self.server.prefix + name)
            and self.withholding.needs_tools(rulebook, name)
        ):
            return None
        try:
            tools = await client.listing.tools(partial(self._ask, client=client), params)
        except RequestError as error:
            reason = f"its server's tools could not be listed ({error})"
            return Refusal("unavailable", f"the tool is withheld: {reason}", hint=_UNLISTED)
        if why := self.withholding.reason(rulebook, name, tools.get(name), tools):
            return Refusal("unexposed", f"the tool is withheld: {why}", hint=_WITHHELD)
        return None

    async def _without_withheld(self, page: Json, params: Json, client: McpClient) -> Json:
        rulebook, catalog = self.enforcer.rulebook, self.catalog(client.authority)
        client.listing.forget()  # calls are judged by no older a list than the client has seen
        if rulebook.observing:
            return page
        offered, kept = (
            [x for x in map(table, entries(page.get("tools"))) if catalog.guard(CALL, x)],
            [],
        )
        tools: dict[str, Json] = {}
        if any(self.withholding.needs_tools(rulebook, each["name"]) for each in offered):
            is_whole = not (params.get("cursor") or page.get("nextCursor"))
            tools = (
                by_name(map(table, page["tools"]))
                if is_whole
                else await client.listing.tools(partial(self._ask, client=client), params)
            )
        for tool in offered:
            if (why := self.withholding.reason(rulebook, tool["name"], tool, tools)) is None:
                kept.append(tool)
            elif (tool["name"], why) not in self._reported:
                self._reported.add((tool["name"], why))
                fault = ServerError(f"the tool {tool['name']} is withheld: {why}")
                _log.warning("%s", self.record_fault(client.authority, fault))
        return {**page, "tools": kept}

    async def _body(
        self, requested: RequestedAction, invocation: Invocation, pausable: PausableCall
    ) -> Json:
        while True:
            params = requested.params(invocation.arguments, pausable.params)
            try:
                result = await pausable.ask(requested.method, params)
            except RequestError as error:
                pausable.error_code = error.code
                raise
            if result.get("isError"):
                if not isinstance(said := failures.said_in(result), str):
                    said = await self.redactor.report(said, invocation.disclosure.hidden())
                pausable.failure = str(said)
                raise failures.ToolError(said)
            if result.get("resultType") != "input_required":
                break
            await pausable.pause(await self.redactor.question(result, pausable.secrets))
            if refusal := invocation.why_invalid():
                raise invocation.refuse_midway(refusal)
        if invocation.guard.vouches:
            invocation.note_result(messages.payloads(result))
        if _is_among(requested.action, self.settings.unsafe_unredacted):
            return result
        return await self.redactor.result(result)


def _is_among(name: str, selectors: tuple[str, ...]) -> bool:
    return any(exactly(selector)(name) for selector in selectors)


def _readable_subscriptions(params: Json, catalog: Catalog) -> Json:
    requested, key = table(params.get("notifications")), "resourceSubscriptions"
    if key not in requested:
        return params
    readable = list(filter(catalog.may_read, entries(requested[key])))
    return {**params, "notifications": {**requested, key: readable}}


def refuse(authority: Authority, name: str, refusal: Refusal) -> BaseException:
    """Record the refusal of something that is no action, and return the error for the client."""
    return Context().run(refused, authority, name, refusal).fail(Denied.of(refusal))


def _failed(requested: RequestedAction, error: BaseException) -> Json:
    if isinstance(error, asyncio.CancelledError):
        raise error
    if type(error) is Denied:
        _log.info("denied (record %s): %s", error.record_id, error.reason)
    if requested.method != CALL:
        raise failures.request_error(error)
    return failures.tool_result(error)
