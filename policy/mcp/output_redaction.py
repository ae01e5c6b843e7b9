"""Redacts all that a server says before a client, and so a model, can read it."""

import asyncio
import re
from collections.abc import Callable, Collection, Iterable
from functools import cache, partial
from operator import add
from typing import TYPE_CHECKING, Any, TypeVar

from msgspec.structs import replace

from policy.mcp import blobs, messages
from policy.mcp.messages import Json, RequestError
from policy.mcp.recent_secrets import LONGEST_IN_PIECES
from policy.values.sizes import is_small
from redaction import Redactor
from redaction.data import JsonCopier, blanked
from redaction.field_names import is_telling
from redaction.finding import KINDS, token_pattern
from redaction.known_values import KnownValues
from redaction.sifting import cleared
from redaction.work import sharing

if TYPE_CHECKING:
    from policy.enforcer import Enforcer

_OPAQUE = frozenset({"nextCursor", "requestState", "progressToken", "requestId", "elicitationId"})
"""Handles that a client gives back unread. They look like credentials, and reach no model."""
_SCHEMAS = frozenset({"inputSchema", "outputSchema", "requestedSchema"})
_DIAGNOSTICS = frozenset({"notifications/message", "notifications/progress", messages.CANCELLED})
_BASE64 = frozenset({"blob", "data"})
_MAYBE_BASE64 = re.compile(r"^(?:contents?|body)$|b(?:ase)?64", re.IGNORECASE)
"""Keys under which APIs return a file, as GitHub's and GitLab's do."""
_GAP, _BRACKETED = re.compile(r"\s+"), re.compile(r"(\[[A-Z0-9_]+\])")
_LONG = 4096
T = TypeVar("T")


class OutputRedactor:
    """Redacts one server's results, errors and notifications.

    Results lose their credentials. Diagnostics lose personal data too, as narration does.
    """

    def __init__(self, enforcer: "Enforcer", known: Collection[str]) -> None:
        self._known = known
        settings, strict = enforcer.settings.redaction, enforcer.redactor
        self._diagnostics = self._results = strict
        labels = [*KINDS, *settings.roots.values()]
        if not enforcer.settings.mcp.personal_data:
            plain = replace(settings, kinds=None, names=False, pseudonyms=False, roots={})
            self._results = plain.redactor(kinds=["secret"])
            labels = ["secret"]
        labels += ["withheld", *(pattern.kind for pattern in settings.patterns)]
        labels += ["masked"] if known else []
        self._tokens = re.compile(token_pattern(labels).encode())

    def token_in(self, arguments: Json) -> str | None:
        """Find a redaction placeholder that a client has sent back in place of a value."""
        found = self._tokens.search(messages.encode(arguments))
        return found[0].decode() if found else None

    async def result(self, result: Json) -> Json:
        """Redact a successful result."""
        return await _aside(self._for_message().fields, result)

    async def question(self, result: Json, hide: Iterable[object]) -> Json:
        """Redact a result that asks for input. Other fields passed no hook, and are dropped."""
        asked: Json = {
            k: result[k] for k in ("resultType", "inputRequests", "requestState") if k in result
        }
        return await _aside(self._for_message(hide).fields, asked)

    async def error(self, error: RequestError) -> RequestError:
        """Redact a server's JSON-RPC error, personal data included."""
        redactor = self._for_message(diagnostic=True)
        text = await _aside(redactor.text, str(error))
        return RequestError(error.code, text, await _aside(redactor.value, error.data))

    async def report(self, said: T, hidden: KnownValues) -> T:
        """Redact a tool's account of its failure, in text or data, as strictly as its narration."""

        def redact(said: Any) -> Any:
            hidden.add_credentials([str(said)], self._diagnostics)
            redactor = _MessageRedactor(self._diagnostics, hidden)
            if isinstance(said, str):
                return _as_one_line(redactor.text(said), redactor.text)
            return redactor.value(said)

        return await _aside(redact, said)

    async def message(self, message: Json, hide: Iterable[object]) -> Json:
        """Redact a notification or request. `hide` holds the masked arguments of the calls."""
        method = message["method"]
        redactor = self._for_message(hide, diagnostic=method in _DIAGNOSTICS)
        params = await _aside(redactor.fields, messages.params_of(message))
        identified = {"id": message["id"]} if "id" in message else {}
        return messages.notification(method, params) | identified

    def _for_message(
        self, hide: Iterable[object] = (), *, diagnostic: bool = False
    ) -> "_MessageRedactor":
        hidden = KnownValues([*self._known, *hide], pieces=diagnostic, longest=LONGEST_IN_PIECES)
        return _MessageRedactor(self._diagnostics if diagnostic else self._results, hidden)


async def _aside(redact: Callable[[T], T], value: T) -> T:
    """Redact a value, on a thread if it is large enough to hold up other calls."""

    def work() -> T:
        return sharing(lambda: redact(value))

    return work() if is_small(value) else await asyncio.to_thread(work)


def _as_one_line(text: str, redact: Callable[[str], str]) -> str:
    """Redact a text as a narration would read it, on one line, and keep its layout.

    That finds a value which is wrapped, or is on the line below the words that give it away.
    """
    line = _GAP.sub(" ", text)
    if line == text or (safe := redact(line)) == line:
        return text
    gaps, pieces, done, passed = _GAP.findall(text), [], 0, 0
    for stretch in _BRACKETED.split(safe):
        # Only white space comes from `text`, so a stretch that is misplaced shows nothing more.
        if _BRACKETED.fullmatch(stretch) or (start := line.find(stretch, done)) < 0:
            pieces.append(stretch)
            continue
        first = passed + line.count(" ", done, start)
        done, passed = start + len(stretch), first + stretch.count(" ")
        pieces += map(add, stretch.split(" "), [*gaps[first:passed], ""])
    return "".join(pieces)


class _MessageRedactor:
    """Redacts one message. A result often holds its text twice, which is scanned once."""

    def __init__(self, redactor: Redactor, hidden: KnownValues) -> None:
        self._redactor, self._among = redactor, hidden.among if hidden else None
        redact = partial(hidden.redact, redactor=redactor) if hidden else redactor.redact
        self._redact: Callable[[str], str] = partial(blobs.in_text, redact=redact)
        self._short = cache(self._redact)
        self._long: dict[int, tuple[str, str]] = {}
        """The latest of each length, since hashing a long text would cost much of a scan."""

    def text(self, text: str) -> str:
        if len(text) < _LONG:
            return self._short(text)
        known = self._long.get(len(text))
        if known is None or known[0] != text:
            known = self._long[len(text)] = text, self._redact(text)
        return known[1]

    def fields(self, fields: Json) -> Json:
        kept = {key: value for key, value in fields.items() if key in _OPAQUE}
        if asked := messages.table(fields.get("inputRequests")):  # whose keys are only labels
            kept["inputRequests"] = {label: self.value(each) for label, each in asked.items()}
        rest: Json = self.value({k: v for k, v in fields.items() if k not in kept})
        return rest | kept

    def value(self, value: Any) -> Any:
        copier = JsonCopier(self.text, self._for_key)
        return _in_shape(value, copier.sifted_copy(value, self._sift, _may_tell), self.text)

    def _sift(self, texts: list[str]) -> set[str]:
        return cleared(blobs.without_urls(texts), self._redactor.may_change, self._among)

    def _for_key(self, key: str, value: object) -> Any:
        if key in _SCHEMAS:  # where `password` names a parameter, and holds none
            return JsonCopier(self.text, lambda key, value: None).copy(value)
        if key in _BASE64 and isinstance(value, str):
            return blobs.redacted(value, self.text)
        named = self._redactor.for_key(key, value)
        if named is None and isinstance(value, str) and _MAYBE_BASE64.search(key):
            return blobs.changed(value, self.text)
        return named


def _may_tell(key: str) -> bool:
    """Whether `_for_key` may treat a value under this key in a way of its own."""
    return key in _SCHEMAS or key in _BASE64 or is_telling(key) or bool(_MAYBE_BASE64.search(key))


def _in_shape(original: Any, redacted: Any, redact: Callable[[str], str]) -> Any:
    """With each value's JSON type put back, since clients hold a result to its tool's schema."""
    if redacted == original:
        return redacted
    if type(redacted) is not type(original):
        return blanked(original, redact, number=0)
    if isinstance(original, dict):
        pairs = zip(redacted, original.values(), strict=True)
        return {key: _in_shape(was, redacted[key], redact) for key, was in pairs}
    if isinstance(original, list):
        return [_in_shape(was, now, redact) for was, now in zip(original, redacted, strict=True)]
    return redacted
