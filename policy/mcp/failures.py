"""Turns a failed or refused call into the MCP error that a client is sent."""

import math

from policy.errors import ActionTimeout, ApprovalRequired, Denied
from policy.mcp.messages import INTERNAL_ERROR, REFUSED, Json, RequestError, entries, table
from redaction.narration import LONGEST

_FOR_THE_CLIENT = frozenset({-32020, -32021, -32022, -32042})
"""Errors that a client acts on itself: a wrong header, capability or revision, a URL to open."""
_ADVICE = {
    Denied: "Do not just repeat the call. Take any step that must come before it, use other"
    " arguments or another tool, or tell the user what you need.",
    ApprovalRequired: "Tell the user the request's id, and wait until it has been granted.",
    ActionTimeout: "The server was told to stop, but may have done the work. Check before a retry.",
}


class ToolError(Exception):
    """A tool's own report that it failed. It is narrated like any other failure."""

    @property
    def fits_narration(self) -> bool:
        """Whether it is short enough for its narration to say all of it."""
        return len(f"{type(self).__name__}: {self}") <= LONGEST


def said_in(result: Json) -> object:
    """The text of a tool result that has `isError`, or else its structured content."""
    blocks = map(table, entries(result.get("content")))
    texts = [table(each.get("resource", each)).get("text") for each in blocks]
    text = "\n".join(each for each in texts if isinstance(each, str))
    return text or result.get("structuredContent") or "the tool gave no reason"


def tool_result(error: BaseException, report: str | None = None) -> Json:
    """Build the `isError` tool result for a refusal or failure, with its record's id."""
    advice = _ADVICE.get(type(error))
    if isinstance(error, Denied) and error.retry_after is not None:
        advice = f"The call may be allowed in {math.ceil(error.retry_after)} s."
    texts = filter(None, [str(error), report, advice])
    result: Json = {"content": [{"type": "text", "text": text} for text in texts], "isError": True}
    if record := getattr(error, "record_id", None):
        result["_meta"] = {"deedbook/record": record}
    return result


def request_error(error: BaseException) -> RequestError:
    """A refusal or failure, for a request that has no result to carry it."""
    refused = isinstance(error, Denied | ApprovalRequired)
    return RequestError(REFUSED if refused else INTERNAL_ERROR, str(error))


def relayed_error(narrated: RequestError, code: int, uri: str | None) -> RequestError:
    """A server's own error, with its `data` only where the client needs it.

    `uri` is that of the resource which was asked for, and which the protocol has the error repeat.
    """
    data = narrated.data if code in _FOR_THE_CLIENT else uri and {"uri": uri}
    return RequestError(code, str(narrated), data)
