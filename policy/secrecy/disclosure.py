"""Decides what one call's record and narration may show."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from audit.model.entries import Caller
from policy.declarations.guard import Guard
from policy.identity.authority import Authority
from policy.secrecy.hidden_values import SCALARS, every_value_in, replaced_in, secrets_in
from policy.secrecy.recorded_values import LONGEST_TEXT, RecordCopier
from policy.values.plumbing import context_kind
from policy.waiting.control_flow import is_any_of
from redaction import Redactor
from redaction.field_names import is_telling
from redaction.finding import WITHHELD
from redaction.known_values import MASKED, KnownValues, may_appear
from redaction.memo import memoized
from redaction.narration import causes, message_of, sentence, summarize
from redaction.neighbours import has_neighbours, may_be_named

ENCRYPTED = "[ENCRYPTED]"
_LONGEST_TOKEN = 4 * LONGEST_TEXT
_SMALL, _FEW, _SHORT = 1000, 16, 256
_PLAIN_NAMES = re.compile(r"(?>[A-Za-z_]{1,24}+[0-9]? ?\b)*+")
"""Too short for a key, and with too few digits for an id."""
_REQUESTS = (
    "aiohttp.web_request.BaseRequest",
    "django.http.request.HttpRequest",
    "rest_framework.request.Request",
    "starlette.requests.HTTPConnection",
    "werkzeug.sansio.request.Request",
)


class Disclosure:
    """Knows one call's secrets, and makes the redacted forms of its parameters, result and error.

    `inherited` holds what the calls around this one hide.
    """

    verbatim: Mapping[str, int] = {}
    """For each parameter that `params` last copied exactly, how many values it has."""
    _recorded: Mapping[str, Any] = {}
    _given_away: Sequence[object] | None = None

    def __init__(
        self,
        guard: Guard,
        authority: Authority,
        redactor: Redactor,
        params: Mapping[str, Any],
        inherited: Sequence[object],
    ) -> None:
        self._guard, self._authority, self._params = guard, authority, params
        self._redactor = redactor
        self._inherited = inherited
        self.secrets: list[object] = []
        """Its own. They are collected at once, because the body may change its arguments."""
        self.learn(params)

    def learn(self, params: Mapping[str, Any]) -> None:
        """Add the values of masked and encrypted parameters to `secrets`."""
        guard = self._guard
        if guard.hides:
            for name, value in params.items():
                secret = guard.treatment(name) != "shown"
                if secret and type(value) is str:
                    self.secrets.append(value)
                elif secret or (guard.mask and type(value) not in SCALARS):
                    self.secrets += secrets_in(value, self._masked, secret=secret)

    def hide(self, values: Iterable[object]) -> None:
        """Hide further values, such as one that the call has decrypted."""
        self.secrets += values

    def _masked(self, key: str) -> bool:
        return key.lower() in self._guard.masked_keys

    def snapshot(self) -> RecordCopier:
        """Return a new copier that redacts this call's secrets."""
        values = [*self.secrets, *self._inherited]
        hidden = KnownValues(values, pieces=False) if values else None
        return RecordCopier(self._redactor, self._guard.masked_keys, hidden)

    def params(self, tokens: Mapping[str, str]) -> dict[str, Any]:
        """The parameters as the record holds them.

        `tokens` has the ciphertext of each encrypted parameter that has one.
        """
        if self._guard.sensitive:
            return {}
        treatment_of, redactor = self._guard.treatment, self._redactor
        few = len(self._params) <= _FEW
        recorded: dict[str, Any] = {}
        verbatim: dict[str, int] = {}
        snapshot = None  # which most calls, whose arguments are small, do without
        for name, value in self._named().items():
            if (treatment := treatment_of(name)) != "shown":
                recorded[name] = MASKED if treatment == "masked" else recordable(tokens.get(name))
            elif _may_tell(name) and (token := redactor.for_key(name, value)):
                recorded[name] = token
            elif type(value) is int and -_SMALL < value < _SMALL and not self._inherited:
                recorded[name] = value  # an amount that equals a masked number is no copy of it
            elif few and type(value) is str and (short := self._short(value)) is not None:
                recorded[name] = short
            elif not context_kind(value, named=name in self._guard.context):
                snapshot = snapshot or self.snapshot()
                recorded[name] = snapshot.copy(value)
                verbatim[name] = snapshot.verbatim if value is self._params[name] else 0
        plain = len(recorded) <= _SMALL and _are_plain(" ".join(recorded))
        self.verbatim, self._recorded = verbatim if plain else {}, recorded
        return recorded if plain else self._renamed(recorded)

    def _named(self) -> Mapping[str, Any]:
        """The parameters, less what one gives away of another, as `name` may of `value`."""
        params = self._params
        if not has_neighbours(params.keys()):
            return params
        try:
            named = RecordCopier(self._redactor, self._guard.masked_keys, None).named(params)
            self._given_away = list(replaced_in(params, named))
        except Exception:  # an argument that cannot be read might name any of these
            return {**params, **dict.fromkeys(filter(may_be_named, params), WITHHELD)}
        return named

    def label(self, text: str) -> str:
        """Redact a short text, such as a resource's id, for the record."""
        return self._short(text) or self.snapshot().text(text)

    def _short(self, text: str) -> str | None:
        """The text redacted, if it needs no cut and can hold no hidden value."""
        if len(text) > _SHORT or not text.isascii() or self._inherited or len(self.secrets) > _FEW:
            return None
        return None if may_appear(self.secrets, text) else self._redactor.redact(text)

    def _renamed(self, recorded: dict[str, Any]) -> dict[str, Any]:
        """Names that came as `**kwargs` or as JSON are the caller's text, like any value."""
        snapshot, renamed = self.snapshot(), dict[str, Any]()
        for index, (name, value) in enumerate(recorded.items()):
            if index == _SMALL:
                return {**renamed, "...": f"[{len(recorded)} keys]"}
            safe = snapshot.text(name)
            renamed[f"{safe}#{index + 1}" if safe in renamed else safe] = value
        return renamed

    def result(self, result: object) -> Any:
        """The result as the record holds it: redacted, and of bounded size."""
        hidden = KnownValues(self._known(), pieces=False) or None
        return RecordCopier(self._redactor, self._guard.masked_keys, hidden).copy(result)

    def text(self, text: str) -> str:
        """Redact free text, removing all that a failure must not quote."""
        return RecordCopier(self._redactor, (), self.hidden()).copy(text)  # type: ignore[no-any-return]

    def hidden(self, error: BaseException | None = None) -> KnownValues:
        """The values that a failure must not quote.

        A credential that an argument or `error` gives away by its context, as a URL does its
        password, is also known where it stands alone. An argument that was recorded as it is has
        been searched, and gives none away.
        """
        recorded = self._recorded.get
        texts = [v for k, v in self._params.items() if type(v) is str and v is not recorded(k)]
        texts += [] if error is None else map(message_of, causes(error))
        hidden = KnownValues(self._known())
        hidden.add_credentials([text[:LONGEST_TEXT] for text in texts], self._redactor)
        return hidden

    def arguments(self) -> KnownValues:
        """What a response to the client must not quote: what this call and those around it hide.

        A request that is hidden whole does not count, or its "http" would be cut from every link.
        """
        values = [*self.secrets, *self._inherited]
        hidden = [v for name, v in self._params.items() if self._guard.treatment(name) != "shown"]
        if requests := [each for each in hidden if is_any_of(each, _REQUESTS)]:
            sent = {id(each) for each in every_value_in(requests)}
            values = [each for each in values if id(each) not in sent]
            values += every_value_in([each for each in hidden if not is_any_of(each, _REQUESTS)])
            values += secrets_in(requests, self._masked)
        return KnownValues(values, pieces=False)

    def quoted_by(self, error: BaseException) -> list[object]:
        """What another call must hide, if `error` reaches it as the body raised it."""
        messages = map(message_of, causes(error)) if self._guard.sensitive else ()
        return [*self._known(), *messages]

    def _known(self) -> list[object]:
        """The hidden arguments, and a `password` that nobody masked."""
        known = set(map(id, self.secrets))
        others = {
            name: value
            for name, value in self._params.items()
            if type(value) not in SCALARS or (id(value) not in known and _may_tell(name))
        }
        named = secrets_in(others, is_telling, self._redactor.for_key) if others else ()
        if self._given_away is None:
            self._named()
        return [*self.secrets, *self._inherited, *named, *(self._given_away or ())]

    def summary(
        self, error: BaseException, hidden: KnownValues, outside: BaseException | None = None
    ) -> str | None:
        """A short redacted account of the error, or None for a sensitive action."""
        if self._guard.sensitive:
            return None
        return summarize(error, self._redactor, hidden, outside)

    def sentence(self, summary: str | None) -> str:
        """Build the narration from a summary, the action and the caller."""
        caller: Caller = self._authority.caller
        roles = ",".join(caller.chain[-1].roles) if caller.chain else None
        context = {"agent": caller.principal, "role": roles, "session": caller.session}
        context |= {"tenant": caller.tenant, "group": caller.group}
        return sentence(summary, self._guard.action, context, self._redactor)

    def narrate(self, error: BaseException) -> str:
        """The redacted sentence that tells the caller how the call failed."""
        return self.sentence(self.summary(error, self.hidden(error)))


@memoized()
def _may_tell(name: str) -> bool:
    return is_telling(name) or name.startswith("_")


@memoized()
def _are_plain(names: str) -> bool:
    return _PLAIN_NAMES.fullmatch(names) is not None


def recordable(token: str | None) -> str:
    """A ciphertext as the record holds it, or a placeholder if it is missing or too long."""
    if token is None:
        return ENCRYPTED
    return token if len(token) <= _LONGEST_TOKEN else f"{ENCRYPTED} [{len(token)} characters]"
