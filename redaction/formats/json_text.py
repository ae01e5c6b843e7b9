"""Hits in JSON, fitted to its values, so that it still parses and has the same keys.

The rules read JSON as any other text. Afterwards:

- A hit ends where its string does, and takes an escape whole or not at all.
- A number goes whole, between two empty hits whose token is a quote.
- A hit on the bracket after a key takes each value up to the closing bracket.
- A string is decoded and treated in the same way, since it may hold JSON itself.

No string of JSON crosses a line, so a line is read from its own start, and only if it has a hit.
JSON may be a part of the line, or be cut off. Where its syntax ends, hits stay as they are.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from redaction.formats.json_strings import INSIDE, Decoded
from redaction.lazy_patterns import lazy
from redaction.rule import Hit, Rule
from redaction.values import is_nested_secret
from redaction.work import spend

_AHEAD, _BEHIND = 1024, 256
_DEEPEST = 16
_QUOTE = Rule("quote", "", "low", "", token='"')

_SPACE = r"[ \t\r]*+"
_GAP = rf"{_SPACE}(?>\\[nrt]{_SPACE})*+"  # A repr escapes the line ends between tokens.
_NUMBER = r"-?(?:0|[1-9][0-9]*+)(?>\.[0-9]++)?+(?>[eE][-+]?[0-9]++)?+"
_WORD = r"true|false|null|NaN|-?Infinity"
_TOKEN = lazy(
    rf"""{_GAP}(?:(?P<string>")|(?P<mark>[][{{}},:\n])"""
    rf"|(?:(?P<number>{_NUMBER})|(?P<word>{_WORD}))(?={_GAP}(?:[]}},\n]|\Z)))"
)
_INSIDE = lazy(INSIDE)
_MARK = lazy(r'["[]')
_RICH = lazy(r"[\\{[]")
_AFTER_STRING = lazy(rf'"(?:{_GAP}(?:(:)|[]}},\n]|\Z)|(?<=[]}}]") [\w.]++=)')
_CUT_ESCAPE = lazy(r"(?:\\(?:u[0-9a-fA-F]{0,3})?)?\Z")
_SCALAR = rf'"{INSIDE}"|{_NUMBER}|{_WORD}'
_MEMBERS = lazy(rf"(?>{_SPACE}(?:[][{{}},:]|(?:{_SCALAR}){_SPACE}(?:[]}},:]|$)))*+")
_ITEMS = lazy(
    rf'(?>{_SPACE}(?:[][{{}},]|(?:"{INSIDE}"{_SPACE}:{_SPACE})?'
    rf"(?:[\[{{]|(?:{_SCALAR}){_SPACE}[]}},])))*+"
)
# No syntax, and something that no number and no word of JSON has.
_HARMLESS = lazy(r'(?=.*?(?:[^-+.0-9\sEINaefilnrstuy]|[0-9][. -][0-9]+[. -][0-9]))[^][{}"\\,:\n]+')
_NO_KEY = lazy(rf'[^"\n]{{0,{_BEHIND}}}+(?:"(?![ \t\r]*:)(?<!\\")|\n|\Z)')
_LINE_OPENS = rf'{_SPACE}(?:[]["{{}},]|{_NUMBER}{_SPACE}(?:[]}},\n]|\Z))'
_LAST_KEY = lazy(r'"[\w.-]{1,64}" ?: ?\Z')
_DOCUMENT = lazy(r'\ufeff?\s*+["{[]')
_FIRST_OPENING = lazy(rf"\ufeff?(?={_LINE_OPENS})")
_OPENING = lazy(  # The last is JSON in a string of logfmt.
    rf'[\n{{[=](?:(?<=\n)(?={_LINE_OPENS})|(?<![\n=])(?={_SPACE}["{{])|(?<==)(?="\[?\{{\\))'
)


def need_fitting(text: str, hits: list[Hit]) -> bool:
    """Whether a hit may break JSON. Most lie well within a string, or outside JSON."""
    if '"' not in text and "[" not in text:
        return False
    for start, end, _ in hits:
        if not _HARMLESS.fullmatch(text, start, end) or not _NO_KEY.match(text, end):
            return True
        if text.find("\\", max(start - 6, 0), start) >= 0:
            return True
    return False


def as_a_whole(text: str, rule: Rule) -> list[Hit]:
    """Hits that put one token in the place of `text`. For what opens as JSON, it is a string."""
    end = len(text)
    if _DOCUMENT.match(text):
        return [(0, 0, _QUOTE), (0, end, rule), (end, end, _QUOTE)]
    return [(0, end, rule)]


class Reader(NamedTuple):
    """What a redactor tells the fitting."""

    scan: Callable[[str], list[Hit]]
    allowed: Callable[[str], bool] | None
    own: Sequence[Rule]
    pseudonyms: bool
    for_key: Callable[[str, str], Rule | None] | None = None
    """Given for text that is known to be JSON: each value is then judged by its key too."""

    def is_guess(self, rule: Rule) -> bool:
        """Whether the rule only guesses where a value ends, and so may run on past its string."""
        return rule.kind == "secret" and all(rule.name != own.name for own in self.own)

    def is_distinct(self, rule: Rule) -> bool:
        """Whether the rule's tokens tell one value from another."""
        return self.pseudonyms and rule.kind != "secret" and not rule.token


class Fitter:
    """Fits the hits of one text, which may come in parts."""

    def __init__(self, reader: Reader, depth: int = 0) -> None:
        self._reader, self._depth = reader, depth
        self._behind = ""  # The end of the parts before this one.
        self._unmarked = True  # Those parts have no quote and no bracket, so no JSON has begun.
        self._in_json = False
        self._open_string: Fitter | None = None
        self._in_list = False  # A block hit has taken the items so far, and may take the next.
        self._overran = False  # A guess that has missed its end runs on into the next part.
        self._changed_keys = 0
        self._key = ""
        self._secret = _QUOTE  # The rule that found the secret key.
        self.brackets = 0
        """How many are open under a secret key."""

    def fit(
        self, text: str, hits: list[Hit], more: bool = False, continued: bool = False
    ) -> tuple[list[Hit], int]:
        """The fitted hits, and how far they are settled. With `more`, give the rest again.

        `continued` says that the first hit began in the part before.
        """
        self._text, self._more = text, more
        self._continued = continued and bool(hits) and hits[0][0] == 0
        self._hits, self._fitted = hits[::-1], list[Hit]()
        mark = _MARK.search(text) if self._unmarked else None
        self._first_mark = mark.start() if mark else len(text) * self._unmarked
        self._opening = -1  # Where JSON may next begin.
        self._allowance = 8 * len(text) + 65_536
        self._end = end = max(text.rfind("\n") + 1, len(text) - _AHEAD) if more else len(text)
        position = self._resume() if end else 0
        while position < end and not self._open_string:
            spend(1)
            position = self._token(position) if self._in_json else self._seek(position)
        self._behind = self._lead(position)
        self._unmarked &= position <= self._first_mark
        return self._fitted, position

    def skip(self, lines: str) -> bool:
        """Pass over a part with no hit, if it is whole lines and nothing in it can matter."""
        if self._in_json or self._reader.for_key or not lines.endswith("\n"):
            return False
        self._unmarked = self._unmarked and '"' not in lines and "[" not in lines
        self._behind = (self._behind + lines[-_BEHIND:])[-_BEHIND:]
        return True

    def _resume(self) -> int:
        if self._open_string:
            return self._string(0)
        overran, self._overran = self._overran and self._continued, False
        if self._in_json or overran:
            self._in_json = True
            return 0
        if self._continued:
            return self._pass(1)
        opening = _FIRST_OPENING.match(self._text) if self._behind[-1:] in "\n" else None
        return self._begin(opening.end()) if opening else 0

    def _seek(self, position: int) -> int:
        """Pass over other text, up to JSON on a line that has a hit."""
        text, end = self._text, self._end
        if (wanted := self._wanted(position)) is None:
            return end
        first = max(text.rfind("\n", position, wanted), position)
        if self._opening < first:  # Else the last search holds, and the time stays linear.
            opening = _OPENING.search(text, first)
            self._opening = opening.start() if opening else len(text)
        start = self._opening + text.startswith(("\n", "="), self._opening)
        return self._begin(start) if start < end else self._pass(end)

    def _wanted(self, position: int) -> int | None:
        """How far the text can be passed over. `None` is for all the rest of it."""
        if self._reader.for_key:
            return position
        if self._hits:
            return min(self._hits[-1][0], self._end)
        return self._end if self._more else None

    def _begin(self, start: int) -> int:
        """JSON starts here, unless it is within a value that began outside it."""
        if (passed := self._pass(start)) != start:
            return passed
        text, hit = self._text, self._hits[-1] if self._hits else None
        leads = hit and not text[start : min(hit[0], start + _BEHIND)].strip(" \t")
        if hit and leads and not self._opens(hit) and not self._follows_json(start):
            return self._pass(hit[0] + 1)
        if text.startswith(('{"', "[{"), start):
            self._changed_keys = 0
        self._in_json = True
        return start

    def _pass(self, position: int) -> int:
        """Keep the hits before `position` as they are. Returns where to go on."""
        hits = self._hits
        while hits and hits[-1][0] < min(position, self._end):
            start, end, _ = hits[-1]
            if self._opens(hits[-1]):
                self._in_json = True
                return start
            self._fitted += self._take(min(end, self._end))
            position = max(position, end)
        return min(position, self._end)

    def _leave(self, position: int) -> int:
        self._in_json, self._in_list, self.brackets = False, False, 0
        return position

    def _opens(self, hit: Hit) -> bool:
        start, end, rule = hit
        return end - start == 1 and self._text[start] in "{[" and self._reader.is_guess(rule)

    def _take(self, end: int) -> list[Hit]:
        """The hits before `end`. Of one that runs past it, the rest stays in line."""
        taken, hits = [], self._hits
        while hits and hits[-1][0] < end:
            start, last, rule = hits.pop()
            if last > end:
                hits.append((end, last, rule))
            taken.append((start, min(last, end), rule))
        return taken

    def _drop(self, end: int, read_from: int | None = None) -> None:
        """Leave the syntax before `end` as it is.

        A guess that runs on through it has missed the end of its value. It stops here, and what
        it covered is read afresh. Once that has taken several times the length of the text, it
        hides all the values that it covers, as other hits do.
        """
        hits = self._hits
        while hits and hits[-1][1] <= end:
            hits.pop()
        runs_on = hits and hits[-1][0] < end
        if runs_on and self._reader.is_guess(hits[-1][2]) and not self._in_list:
            last = hits[-1][1]
            reach = min(last + _AHEAD, hits[-2][0] if len(hits) > 1 else len(self._text))
            if reach - end <= self._allowance:
                self._allowance -= reach - end
                self._overran |= last >= self._end
                first = end if read_from is None else read_from
                key = _LAST_KEY.search(self._lead(first))  # It may lie in the part before.
                lead = key[0] if key else ""
                found = self._reader.scan(lead + self._text[first:reach])
                first -= len(lead)
                hits[-1:] = [
                    (first + a, first + b, rule) for a, b, rule in found[::-1] if first + a < last
                ]
                self._take(end)
                return
        self._take(end)

    def _judge_key(self, start: int, end: int) -> None:
        """A key goes only for what it holds itself, such as an address."""
        passes_over = self._hits[-1][0] == start and self._hits[-1][1] > end
        taken = self._take(end)
        self._drop(end + 1, read_from=start - 1)
        if passes_over or any(self._reader.is_guess(rule) for _, _, rule in taken):
            found = self._reader.scan(self._text[start:end])
            taken = [(start + first, start + last, rule) for first, last, rule in found]
        self._hits += taken[::-1]

    def _lead(self, position: int) -> str:
        near = self._text[max(position - _BEHIND, 0) : position]
        return near if len(near) == _BEHIND else (self._behind + near)[-_BEHIND:]

    def _follows_json(self, position: int) -> bool:
        if self._reader.for_key and not self._depth:
            return True
        lead = self._lead(position)
        _, line_end, line = lead.rstrip().rpartition("\n")
        if len(lead) == _BEHIND and not line_end:
            return line[-1:] in '",[{'
        return bool(line and _MEMBERS.fullmatch(line))

    def _token(self, position: int) -> int:
        text = self._text
        if not self.brackets:
            wanted = self._wanted(position)
            if wanted is None or text.find("\n", position, wanted) >= 0:
                return self._leave(position)
            items = _ITEMS.match(text, position, wanted)
            if items and (position := items.end()) == self._end:
                return position
        token = _TOKEN.match(text, position)
        if token is None or token.lastgroup is None:
            return self._leave(position)
        start, end = token.span(token.lastgroup)
        if token["string"]:
            return self._string(end)
        if token["mark"]:
            return self._mark(start)
        if token["number"]:
            if not self._expects_value(start):
                return self._leave(position)
            self._number(start, end)
        self._drop(end)
        return end

    def _expects_value(self, position: int) -> bool:
        lead = self._lead(position).rstrip(" \t\r")
        if self._reader.for_key and not self._depth and lead[-1:] in "\n":
            return True
        if position < self._first_mark and not self.brackets:  # Numbers in CSV.
            return False
        if self.brackets or (not lead.strip() and position + len(self._behind) >= _BEHIND):
            return True
        after_mark = lead.rstrip().endswith(("[", ",", ":"))
        return after_mark and (not lead.endswith("\n") or self._follows_json(position))

    def _mark(self, position: int) -> int:
        mark, hits = self._text[position], self._hits
        covered = bool(hits) and hits[-1][0] <= position
        if mark == "\n" and not self.brackets and not covered:
            return self._leave(position)
        if mark not in ":\n" and not self.brackets:
            self._key = ""
        if mark not in ",\n":
            self._in_list = False
        if mark in "{[" and self.brackets:
            self.brackets += 1
        elif covered and mark in "{[" and self._is_under_key(position):
            self.brackets, self._secret, self._key = 1, hits[-1][2], ""
        elif mark in "}]" and self.brackets:
            self.brackets, self._key = self.brackets - 1, ""
        self._drop(position + 1)
        return position + 1

    def _is_under_key(self, bracket: int) -> bool:
        hit = self._hits[-1]
        return self._opens(hit) or (
            hit[2].kind == "secret" and self._lead(bracket).rstrip()[-1:] == ":"
        )

    def _number(self, start: int, end: int) -> None:
        self._drop(start)
        covering = self._hits[-1][2] if self._hits and self._hits[-1][0] < end else None
        if rule := self._hidden_by_key(start, end) or covering:
            self._fitted += (start, start, _QUOTE), (start, end, rule), (end, end, _QUOTE)

    def _hidden_by_key(self, start: int, end: int) -> Rule | None:
        if not self.brackets:
            key, self._key, for_key = self._key, "", self._reader.for_key
            if not for_key or not key or self._text.startswith(("{", "["), start):
                return None
            return for_key(key, Decoded(self._text, start, end).text)
        if not is_nested_secret(self._key, value := self._text[start:end]):
            return None
        allowed = self._reader.allowed
        return None if allowed and allowed(value) else self._secret

    def _string(self, start: int) -> int:
        """Read a string from just inside its quote, or from where the last part left it."""
        text, hits, inner, self._open_string = self._text, self._hits, self._open_string, None
        inside = _INSIDE.match(text, start)
        assert inside
        end = inside.end()
        closing = _AFTER_STRING.match(text, end)
        if not closing and not (self._more and _CUT_ESCAPE.match(text, end)):
            return self._leave(start if inner else start - 1)
        is_key = bool(closing and closing[1])
        if inner is None:
            self._in_list &= not is_key
            self._drop(start, read_from=start - 1)
            if is_key and hits and hits[-1][0] < end:
                self._judge_key(start, end)
        whole = bool(hits) and hits[-1][0] <= start and end <= hits[-1][1]
        self._in_list = whole and hits[-1][2].block
        inner, count = inner or Fitter(self._reader, self._depth + 1), len(self._fitted)
        if not is_key and (closing or self.brackets) and (rule := self._hidden_by_key(start, end)):
            self._fitted.append((start, end, rule))
        elif not closing or inner._behind or (hits and hits[-1][0] < end):
            end = self._within(inner, start, end, more=not closing)
        if not closing:
            self._open_string = inner
            return end
        if is_key:
            self._key = (
                Decoded(text, start, end).text if "\\" in text[start:end] else text[start:end]
            )
            self._number_key(self._fitted[count:])
        self._drop(end + 1)
        return end + 1

    def _within(self, inner: "Fitter", start: int, end: int, more: bool) -> int:
        """Fit the hits inside a string. Returns how far that is done."""
        if start == end:
            return end
        taken = self._take(end)
        whole = bool(taken) and taken[0][:2] == (start, end)
        if not more and not inner._behind and (whole or not _RICH.search(self._text, start, end)):
            self._fitted += taken
            return end
        decoded = Decoded(self._text, start, end)
        hits: list[Hit] = []
        for first, last, rule in taken:
            first, last = decoded.span(first, last)
            first = max(first, hits[-1][1] if hits else 0)  # Two hits may touch one escape.
            if first < last:
                hits.append((first, last, rule))
        stop = len(decoded.text)
        if self._depth < _DEEPEST:
            hits, stop = inner.fit(decoded.text, hits, more, self._continued and start == 0)
        for first, last, rule in hits:
            if first == last:
                rule = rule._replace(
                    token=(rule.token or "").replace("\\", "\\\\").replace('"', '\\"')
                )
            self._fitted.append((decoded.source_index(first), decoded.source_index(last), rule))
        return decoded.source_index(stop)

    def _number_key(self, hits: list[Hit]) -> None:
        """Two addresses as keys give one token, and a parser would keep only one of them."""
        if not all(self._reader.is_distinct(rule) for _, _, rule in hits):
            self._changed_keys += 1
            if self._changed_keys > 1:
                rule = Rule("key-number", "", "low", "", token=f"#{self._changed_keys}")
                self._fitted.append((hits[-1][1], hits[-1][1], rule))
