"""The redactor: which rules run, and what takes the place of each value."""

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from redaction.custom import Pattern, Roots, allow_list, items, own_rules
from redaction.data import Copier
from redaction.engine.joined_strings import later_parts
from redaction.engine.overlaps import is_settled, settle
from redaction.engine.scanner import Leads, Scanner
from redaction.field_names import kind_under
from redaction.finding import KINDS, NAME_KINDS, WITHHELD, Finding, token
from redaction.formats.json_text import Fitter, Reader, as_a_whole, need_fitting
from redaction.rule import Hit, Rule, Span
from redaction.sifting import cleared
from redaction.stream import Piece, pieces
from redaction.work import PER_CHARACTER, SHARED, SPARE, Meter, metered

if TYPE_CHECKING:
    from redaction.conversation import Conversation
    from redaction.names.models import Models

Masker = Callable[[str], str]
_FAILURE = Rule("failure", "withheld", "critical", "")
_NUMERAL = "0123456789 -"
_OVERWORK = Rule("too-much-work", "withheld", "critical", "")


class _Edged(Finding):
    """A finding in JSON whose token needs more: quotes for a number, a number for a key."""

    edges = "", ""


class Redactor:
    """Finds credentials and personal data. One instance serves any number of threads.

    `kinds` narrows the built-in rules. `patterns` and `literals` add to them, and `roots` maps
    folders to labels. A value in `allow`, or matched whole by one of `allow_patterns`, stays.
    `maskers` run on the redacted text. `names` adds people, places and addresses: it is `True`, a
    model, or a list of models. With `pseudonym_key`, a token tells one person's value from
    another's.
    """

    def __init__(
        self,
        *,
        kinds: Iterable[str] | None = None,
        patterns: Mapping[str, str] | Iterable[Pattern] = (),
        literals: Iterable[str] = (),
        roots: Roots | None = None,
        allow: Iterable[str] = (),
        allow_patterns: Iterable[str] = (),
        maskers: Iterable[Masker] = (),
        names: "Models" = False,
        pseudonym_key: bytes | None = None,
    ) -> None:
        self._kinds = chosen_kinds(kinds, bool(names))
        self._own = own_rules(patterns, literals, roots or {})
        self._allowed = allow_list(allow, allow_patterns)
        self._maskers = tuple(maskers)
        if not all(map(callable, self._maskers)):
            raise TypeError("a masker must be a callable from str to str")
        self._key = pseudonym_key
        self._token: Callable[[Rule, str], str] = _token
        if pseudonym_key is not None:
            from redaction.pseudonyms import checked_key, pseudonym_for

            checked_key("pseudonym_key", pseudonym_key)
            self._token = functools.partial(pseudonym_for, pseudonym_key)
        self._scanner: Scanner | None = None
        self._names = None
        if names:
            from redaction.names.finder import NameFinder

            self._names = NameFinder(names, self._kinds)

    def _load(self) -> Scanner:
        """The rules load on first use, so that importing this package stays cheap."""
        from redaction.rules import RULES

        self._scanner = Scanner([rule for rule in RULES if rule.kind in self._kinds], self._own)
        return self._scanner

    def _scan(self, text: str, leads: Leads | None = None) -> list[Hit]:
        hits = (self._scanner or self._load()).scan(text, leads)
        if self._names:
            hits += self._names(text)
        if allowed := self._allowed:
            hits = [hit for hit in hits if not allowed(text[hit[0] : hit[1]])]
        return [*hits, *later_parts(text, hits)] if hits else hits

    def find(self, text: str) -> list[Finding]:
        """Return the findings in `text`. They are in order and never overlap."""
        return _findings(self._hits(text))

    def redact(self, text: str) -> str:
        """Return `text` with each value that is found replaced, as by `[EMAIL]`.

        If redaction fails, or the text needs more work than its limit, the result is `[WITHHELD]`.
        """
        if hits := self._hits(text):
            text = _replaced(text, hits, self._token)
        return self._masked(text) if self._maskers else text

    __call__ = redact

    def may_change(self, text: str) -> bool:
        """False only if `redact` would leave any run of the lines of `text` as it is."""
        if self._maskers or self._names or self._scanner is None:
            return True
        return self._scanner.leads(text) is not None

    def may_hold_credentials(self, text: str) -> bool:
        """False for a bare number, such as a card's: no built-in rule takes one for a secret."""
        return bool(self._own or text.strip(_NUMERAL))

    def redact_data(self, data: object) -> Any:
        """Return a redacted copy of nested data. Objects that have fields become dicts."""
        sift = functools.partial(cleared, may_change=self.may_change)
        return Copier(self.redact, self.for_key).sifted_copy(data, sift)

    def for_key(self, key: str, value: object) -> str | None:
        """The token that replaces `value` because it sits under `key`, if any does."""
        kind = kind_under(key, value)
        if kind is None or kind not in self._kinds:
            return None
        if self._allowed and isinstance(value, str) and self._allowed(value):
            return None
        return self._token(Rule("key", kind, "high", ""), "" if kind == "secret" else str(value))

    def rule_for_key(self, key: str, value: str) -> Rule | None:
        """What `for_key` decides, as a rule that holds the kind and the token."""
        hidden = self.for_key(key, value)
        return (
            Rule("key", kind_under(key, value) or "", "high", "", token=hidden) if hidden else None
        )

    def token_for(self, finding: Finding, text: str) -> str:
        """What `redact` puts in the place of `finding`, which `find` gave for `text`."""
        start, end, kind, name, severity = finding
        own = (rule for rule in self._own if rule.token and rule.name == name)
        bare = self._token(next(own, Rule(name, kind, severity, "")), text[start:end])
        return bare.join(_edges(finding))

    def tokens_at(self, text: str, spans: Iterable[Span], token: str) -> dict[Span, str]:
        """What to put where, to hide `spans` by `token` and keep any JSON in `text` valid."""
        rule = Rule("known", "known", "critical", "")
        fitted = self._fitter(False).fit(text, [(start, end, rule) for start, end in spans])[0]
        return {(f.start, f.end): token.join(_edges(f)) for f in _findings(fitted)}

    def stream(self, chunks: Iterable[str], *, json: bool = False) -> Iterator[str]:
        """Redact text that arrives in chunks, and yield the result as each line ends.

        With `json`, each value is also judged by its key, as in `redact_data`.
        """
        if self._maskers:  # Nothing says how much of the text a masker needs to see.
            text = "".join(chunks)
            yield self._masked("".join(self._streamed([text], json))) if json else self.redact(text)
        else:
            yield from self._streamed(chunks, json)

    def _streamed(self, chunks: Iterable[str], json: bool) -> Iterator[str]:
        for text, rule, continued in self.pieces(chunks, json=json):
            if not continued:
                yield self._token(rule, text) if rule else text

    def pieces(self, chunks: Iterable[str], *, json: bool = False) -> Iterator[Piece]:
        """The joined chunks, cut where values start and end: what `find` is to `redact`."""
        by_line = not any(rule.block for rule in self._own)
        return pieces(chunks, self._settled, self._fitter(bool(self._key), json), by_line)

    def conversation(self) -> "Conversation":
        """Start a conversation, which redacts text for a model and restores it in the reply."""
        from redaction.conversation import Conversation

        def replace(text: str, token_for: Callable[[Rule, str], str]) -> str:
            return self._masked(_replaced(text, self._hits(text, pseudonyms=True), token_for))

        return Conversation(replace, self._key)

    def resume(self, saved: str | bytes, key: bytes) -> "Conversation":
        """Reopen a conversation that `Conversation.save` encrypted under `key`, in any process."""
        return self.conversation().load(saved, key)

    def _hits(self, text: str, pseudonyms: bool = False) -> list[Hit]:
        """What to replace. An empty hit only adds its rule's token, for the sake of JSON."""
        if not isinstance(text, str):
            raise TypeError(f"text must be a str, not {type(text).__name__}")
        try:
            leads = (self._scanner or self._load()).leads(text)
        except Exception:
            return [(0, len(text), _FAILURE)]
        if (shared := SHARED.get()) is not None:
            shared.left += PER_CHARACTER * len(text)
        if leads is None and not self._names:
            return []
        meter = Meter(SPARE + PER_CHARACTER * len(text) if shared is None else shared.left)
        if "\\n" in text:  # Lines within a string are read as they stand, and again decoded.
            meter.left += PER_CHARACTER * len(text)
        hits = metered(meter, self._fitted, text, leads, pseudonyms)
        if shared is not None:
            shared.left = max(meter.left, 0)
        return hits if meter.left >= 0 else as_a_whole(text, _OVERWORK)

    def _fitted(self, text: str, leads: Leads | None, pseudonyms: bool) -> list[Hit]:
        try:
            hits = self._settled(text, leads)
            if hits and need_fitting(text, hits):
                hits = self._fitter(pseudonyms or bool(self._key)).fit(text, hits)[0]
        except Exception:
            return [(0, len(text), _FAILURE)]
        return hits

    def _fitter(self, pseudonyms: bool, json: bool = False) -> Fitter:
        by_key = self.rule_for_key if json else None
        return Fitter(Reader(self._settled, self._allowed, self._own, pseudonyms, by_key))

    def _settled(self, text: str, leads: Leads | None = None) -> list[Hit]:
        try:
            one_rule = leads is not None and len(leads[1]) == 1 and not self._names
            hits = self._scan(text, leads)
            if not hits or (one_rule and is_settled(text, hits)):
                return hits
            return settle(text, hits, self._scan)
        except Exception:
            return [(0, len(text), _FAILURE)]

    def _masked(self, text: str) -> str:
        try:
            for masker in self._maskers:
                text = masker(text)
        except Exception:
            return WITHHELD
        return text if isinstance(text, str) else WITHHELD


def chosen_kinds(kinds: Iterable[str] | None, names: bool) -> frozenset[str]:
    """The kinds to find. An unknown kind, or one that needs `names`, raises `ValueError`."""
    if kinds is None:
        return frozenset(KINDS)  # With no model, a person is still found by a key or a label.
    chosen = frozenset(items(kinds))
    if unknown := chosen.difference(KINDS):
        raise ValueError(f"there is no kind {min(unknown)!r}; the kinds are {', '.join(KINDS)}")
    if not chosen:
        raise ValueError("kinds is empty; leave it out to find every kind")
    if not names and chosen.intersection(NAME_KINDS):
        raise ValueError("the kinds person and location need the option names")
    return chosen


def _findings(hits: list[Hit]) -> list[Finding]:
    """An empty hit is no finding, but an edge of the one beside it."""
    findings: list[Finding] = []
    opening = ""
    for start, end, rule in hits:
        if start < end:
            findings.append(Finding(start, end, rule.kind, rule.name, rule.severity))
        elif findings and findings[-1].end == start:
            findings[-1] = edged = _Edged(*findings[-1])
            edged.edges, opening = (opening, rule.token or ""), ""
        else:
            opening = rule.token or ""
    return findings


def _edges(finding: Finding) -> tuple[str, str]:
    return finding.edges if isinstance(finding, _Edged) else ("", "")


def _replaced(text: str, hits: list[Hit], token_for: Callable[[Rule, str], str]) -> str:
    parts: list[str] = []
    done = 0
    for start, end, rule in hits:
        parts += text[done:start], token_for(rule, text[start:end])
        done = end
    parts.append(text[done:])
    return "".join(parts)


def _token(rule: Rule, value: str) -> str:
    return rule.token or token(rule.kind)


@functools.cache
def default() -> Redactor:
    """The shared redactor, with every built-in rule and no options."""
    return Redactor()


redact = default().redact
