"""The engine: a prefilter picks the rules worth running, and each confirms its candidates."""

from collections.abc import Iterable, Sequence

from redaction.engine.encoded import Encoded
from redaction.engine.inner_text import SIGN, read_strings
from redaction.engine.normalization import DISGUISES, SIGNS, unmasked
from redaction.engine.re2_binding import LARGE, MEDIUM, Expression, encode
from redaction.engine.rescan import read_around
from redaction.engine.secret_names import NamedRules
from redaction.rule import Hit, Rule, Span
from redaction.work import spend

# No built-in rule finds a value in a shorter word in lower case, which most of a call's keys are.
_SHORTEST_WORD, _LETTERS = 12, "_abcdefghijklmnopqrstuvwxyz"
_IN_STRING = -1  # The key of the signs that a string needs a reading of its own.
_DISGUISED_LINES = [
    Rule("", "", "low", rf"{form}[^\n]*", trigger=sign)
    for form, sign in zip(DISGUISES, SIGNS, strict=True)
]

Leads = tuple[bytes, dict[int, list[Span]]]
"""A text's UTF-8, and for each rule that may match it, where to look."""


def _named_rules(rules: Sequence[Rule]) -> NamedRules:
    wanted = any(rule.after_name for rule in rules)
    return NamedRules([*enumerate(rules), *[(_IN_STRING, SIGN)] * wanted])


def triggers(rules: Sequence[Rule]) -> dict[int, str]:
    """What the prefilter looks for, by the index of each rule and then of each disguise.

    The rules that start with a secret's name share one expression, which comes last.
    """
    shared = list(enumerate((*rules, *_DISGUISED_LINES)))
    found = {index: rule.trigger or rule.locator for index, rule in shared if not rule.after_name}
    if names := _named_rules(rules).trigger():
        found[len(shared)] = names
    return found


class Scanner:
    """Runs rules over a text.

    `own` rules run on every text: a user's expression could swell the shared automaton.
    """

    def __init__(self, rules: Sequence[Rule], own: Sequence[Rule]) -> None:
        from redaction.engine.prefilter import Prefilter

        self._first_disguise, self._names = len(rules), len(rules) + len(_DISGUISED_LINES)
        self._locate = Prefilter(triggers(rules), exact=self._names).locate
        self._named = _named_rules(rules)
        # The user's rules take negative indexes, so that they sort first.
        self._runners = [
            *map(Runner, (*rules, *_DISGUISED_LINES)),
            *(Runner(r, LARGE) for r in own),
        ]
        self._own = range(-len(own), 0)

    def leads(self, text: str) -> Leads | None:
        """Where the rules are worth running. For most texts it is `None`: nowhere."""
        if len(text) < _SHORTEST_WORD and not text.lstrip(_LETTERS) and not self._own:
            return None
        try:
            data = text.encode()
        except UnicodeEncodeError:
            data = encode(text)
        places = self._locate(data)
        if self._own:
            places.update({index: [(0, len(data))] for index in self._own})
        return (data, places) if places else None

    def scan(self, text: str, leads: Leads | None = None, unmask: bool = True) -> list[Hit]:
        """Every confirmed value. They may overlap, and those of earlier rules come first."""
        if not (leads := leads or self.leads(text)):
            return []
        data, places = leads
        spend(2 + len(data) / 32)
        source, names = Encoded(text, data), places.pop(self._names, None)
        after_names = self._named.find(source, names) if names else {}
        signs = after_names.pop(_IN_STRING, None)
        hits: list[Hit] = []
        disguised: list[Hit] = []
        for index in sorted([*places, *after_names]):
            if index in after_names:
                hits += after_names[index]
            elif index < self._first_disguise:
                self._runners[index].run(source, places[index], hits)
            elif unmask:
                self._runners[index].run(source, places[index], disguised)
        if disguised:
            hits += read_around(text, sorted(line[:2] for line in disguised), self._unmasked)
        if signs and unmask:
            hits += read_strings(text, signs, self.scan)
        return hits

    def _unmasked(self, text: str) -> list[Hit]:
        """Both readings count: `%20` may be a space, or three characters of a password."""
        plain = unmasked(text)
        return [] if plain.text == text else plain.restore(self.scan(plain.text, unmask=False))


class Runner:
    """Runs one rule. Its locator is compiled on first use."""

    def __init__(self, rule: Rule, memory: int = MEDIUM) -> None:
        self._rule, self._locator = rule, Expression(rule.locator, memory, lazy=True)
        self._price = 12 if rule.kind == "secret" else 6

    def run(self, source: Encoded, ranges: Iterable[Span], hits: list[Hit]) -> None:
        """Add to `hits` what the rule finds in `ranges` of the encoded text."""
        rule, text = self._rule, source.text
        covered = 0  # Skipping what is already hidden keeps the time linear.
        for start, end in self._locator.spans(source.data, ranges):
            spend(self._price)
            if not source.is_ascii:
                start, end = source.index(start), source.index(end)
            if end > covered:
                for first, covered in rule.confirm(text, start, end):
                    hits.append((first, covered, rule))
