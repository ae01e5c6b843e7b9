"""Values that no pattern would recognise, but that are known to be secret: a call's arguments."""

import re
from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cache
from itertools import accumulate, islice
from math import inf
from urllib.parse import quote

from redaction.finding import KINDS, Finding, token_pattern
from redaction.lazy_patterns import lazy
from redaction.redactor import Redactor
from redaction.rule import Span
from redaction.sifting import BETWEEN
from redaction.spellings import Reading, decodings, fold, has_escapes
from redaction.value_search import SHORT, Known, may_appear, merged

__all__ = ["MASKED", "KnownValues", "may_appear", "one_line"]

MASKED = "[MASKED]"
_LONGEST_IN_URL = 4096
_ONE_VALUE = r'(?>[^"\\]|\\.?)*+'
_READABLE = lazy(r"[^\x00-\x08\x0e-\x1f\ufffd]{4}")
_FEW, _MOST_CREDENTIALS = 16, 1000


class KnownValues:
    """Removes given values from text, however they were cased, quoted, escaped or cut.

    An error may quote any piece of a value, even in base64 or hex. Give `pieces=False` for data,
    such as a call's other arguments, which may well share a stretch with one. With `longest`, the
    pieces of longer values are not sought, which spares indexing them. The search is prepared when
    first needed.
    """

    __slots__ = ("_binary", "_found", "_known", "_last", "_longest", "_pieces", "_reprs", "_texts")

    def __init__(
        self, values: Iterable[object], *, pieces: bool = True, longest: float = inf
    ) -> None:
        self._texts: set[str] = set()
        self._reprs: set[str] = set()
        """A piece of one of these may be no more than the name of a class."""
        self._binary = False
        for value in values:
            if type(value) is str:
                self._texts.add(value)
            else:
                self._add(value)
        self._pieces, self._longest = pieces, longest
        self._known: Known | None = None
        self._last: tuple[str, Redactor, str] | None = None
        self._found: dict[tuple[str, Redactor], list[Finding]] = {}

    def add_credentials(self, texts: Iterable[str], redactor: Redactor) -> None:
        """Add the credentials that `texts` give away, as a URL does its password."""
        telling = filter(redactor.may_hold_credentials, texts)
        found = {(text, redactor): redactor.find(text) for text in telling}
        credentials = (
            text[each.start : each.end]
            for (text, _), findings in found.items()
            for each in findings
            if each.kind in ("secret", "withheld")
        )
        self._texts.update(islice(credentials, _MOST_CREDENTIALS))
        self._found, self._known, self._last = found, None, None

    def _add(self, value: object) -> None:
        if isinstance(value, bytes | bytearray):
            raw, self._binary = bytes(value), True
            in_url = quote(raw[:_LONGEST_IN_URL], safe="")
            self._texts.update((raw.decode(errors="replace"), repr(raw)[2:-1], in_url))
            return
        with suppress(Exception):  # what cannot be shown cannot be in a message either
            self._reprs.add(repr(value))
        with suppress(Exception):
            if type(value).__str__ is not object.__str__ or isinstance(value, int | float):
                self._texts.add(str(value))

    def __bool__(self) -> bool:
        return bool(self._texts or self._reprs)

    def redact(self, text: str, redactor: Redactor) -> str:
        """`redactor.redact(text)`, without the hidden values.

        Both are looked for in the original text. Removing either kind first could break up the
        other where they overlap, and leave part of it readable.
        """
        last = self._last  # an exception's message is its first argument too
        if last is None or last[:2] != (text, redactor):
            self._last = last = text, redactor, redactor.redact(self._without(text, redactor))
        return last[2]

    def _without(self, text: str, redactor: Redactor) -> str:
        spans = self._spans(text)
        if not spans:
            return text
        if (findings := self._found.get((text, redactor))) is None:
            findings = redactor.find(text)
        labels = {(f.start, f.end): redactor.token_for(f, text) for f in findings}
        # In JSON a number goes whole and in quotes, and an escape is not cut in two.
        if '"' in text or "[" in text:
            values = [each for each in spans if re.fullmatch(_ONE_VALUE, text[slice(*each)])]
            labels = (redactor.tokens_at(text, values, MASKED) if values else {}) | labels
        pieces, done = [], 0
        for start, end in merged([*spans, *labels]):
            pieces += [text[done:start], labels.get((start, end), MASKED)]
            done = end
        return "".join(pieces) + text[done:]

    def appears_in(self, text: str) -> bool:
        """Whether `text` holds any of the values."""
        return bool(self._spans(text))

    def among(self, texts: Collection[str]) -> list[str]:
        """Those of many short texts that hold any of the values."""
        return list(filter(self._spans, texts)) if self._may_be_in(BETWEEN.join(texts)) else []

    def _may_be_in(self, text: str) -> bool:
        if self._pieces or len(self._texts) + len(self._reprs) > _FEW:
            return bool(self)
        return may_appear(self._texts | self._reprs if self._reprs else self._texts, text)

    def _spans(self, text: str) -> list[Span]:
        if self._known is None:
            if not self._may_be_in(text):
                return []
            divisible = [each for each in self._texts if len(each) <= self._longest]
            self._known = Known(self._texts | self._reprs, divisible if self._pieces else ())
        spans = self._known.spans(text)
        if "[" in text:
            spans = [span for span in spans if not _is_a_label(text, *span)]
        if self._pieces:
            found = list(self._encoded(text, self._known))
            if has_escapes(text) and (unescaped := Reading(text, unescape=True)).plain != text:
                found += unescaped.restored(merged(self._encoded(unescaped.plain, self._known)))
            if found:
                return merged(spans + found)
        return spans

    def _encoded(self, text: str, known: Known) -> Iterator[Span]:
        """The stretches of base64 or hex that hold a value. Each goes whole."""
        places, contents = [], []
        for place, data in decodings(text):
            content = data.decode(errors="replace")
            if content in self._texts:
                yield place
            elif self._binary or _READABLE.search(content.replace("\0", "")):  # UTF-16 has zeros
                places.append(place)
                contents.append(f"{content}|")
        if places:
            ends = list(accumulate(map(len, contents)))
            for start, end in known.spans(whole := "".join(contents)):
                found = whole[start:end]  # a few letters occur in any bytes by chance
                if len(found if self._binary else fold(found)) >= SHORT:
                    yield from places[bisect_right(ends, start) : bisect_right(ends, end - 1) + 1]


def _is_a_label(text: str, start: int, end: int) -> bool:
    """The password `secret` is not what `[SECRET]` says."""
    return text[start - 1 : start] == "[" and bool(_tokens().fullmatch(text, start - 1, end + 1))


@cache
def _tokens() -> re.Pattern[str]:
    return re.compile(token_pattern([*KINDS, "withheld", "masked"]))


def one_line(text: str) -> str:
    """Drop format characters, and make each run of white space or control characters one space."""
    if not text.isprintable():
        import unicodedata

        replacements = {"Cf": "", "Cc": " ", "Cs": "\ufffd"}
        kinds = {ord(each): unicodedata.category(each) for each in set(text)}
        text = text.translate({c: replacements[k] for c, k in kinds.items() if k in replacements})
    return " ".join(text.split())
