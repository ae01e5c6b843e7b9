"""Where a name and its value start and end, in the many syntaxes that pair them."""

import functools
import re
from collections.abc import Iterator

from redaction.lazy_patterns import lazy
from redaction.rule import REACH, Span
from redaction.rules.context import before, line_end
from redaction.work import spend

# What may stand before a string's quote in Python, C, C#, Rust, Scala and SQL.
STRING_PREFIX = (
    r"(?:[bBrRuUfFtcsLNE]|[rR][bBfF]|[bBfF][rR]|u8|b?r#{1,2}"
    r"|[@$]|\$@|@\$|U&|_utf8(?:mb4)?)"
)

_SPACES = lazy(r"[ \t]{1,64}")
_OPENING = lazy(
    rf"(?:(?:Secret(?:Str|Bytes)?|Some)\()?(?:{STRING_PREFIX}(?!`))?"
    r"(\\{0,63})(\"\"\"|'''|[\"'`“‘])"
)
_CLOSERS = {"“": "[“”]", "‘": "[‘’]"}
_WORD = lazy(r"[^\s\x1b，。；]+(?:(?<=[^\\]\\) [^\s\x1b，。；]+)*")  # A shell escapes a space.
_SIMPLE = lazy(r"[\w.:=+/-]{1,64}+(?!\S)")  # It has no mark that could end it sooner.
_TEMPLATE = lazy(
    r"(?:\[SECRET\]|\$?\{\{[^\n]{0,200}?\}\}|<[A-Za-z][A-Za-z_ .-]{0,60}>"
    r"|\$\([^\n)]{0,200}\))(?!\w)"
)
_NEXT_PAIR = lazy(
    r"[&;,|][\"']?[A-Za-z_][\w.\[\]-]{1,40}[\"']?[=:](?!=|$)|</|<br\b|\\{0,15}[\"'][,}\])>]"
)
_QUERY_END = lazy(r"[&\"'<>]|\\{1,15}[\"nr]")
_AFTER_STRING = lazy(r"\+ ?[A-Za-z_][\w.]{0,24}[ +(),;]|\. |\.format\(")
_STATEMENT_ENDS = lazy(r"\)*[:;,]?| \+(?: [A-Za-z_][\w.()]{0,64};?)?")
_CODE_SPAN_ENDS = lazy(r"(?<=\w)(?:``[.,:;)]{0,2}|`[.,:;)]{1,2})\Z")  # As in Markdown.
_URL = lazy(r"""(?:\w+:/)?/[^\s"]*""")
_ESCAPED_END = lazy(r'\\{1,48}+[nr"]')
_METHOD = lazy(r"^[A-Z]{3,7} (?=/|http)")
_OF_PASSWORD = lazy(r"(?i)(?:pass[a-z]*|pwd?|secret) ?[=:] ?\Z")
_QUERY_GOES_ON = lazy(r"[^\s,;|?]*(?:&\w+=| HTTP/)")
_PLAIN_CELL = lazy(
    r"(?:(?:[A-Za-z]?[a-z]*+|[A-Z]++)[0-9]*+|[0-9]++[a-zA-Z]{1,2}|[0-9a-f]{8,}+)"
    r"""(?:[-_ .:/@,;|"]|\r?$)"""
)
_QUOTED_CELL = lazy(r'"[^"]*+"')
_ITEM = lazy(r"[\[(,] ?")
_CONDITION = lazy(r"[\s\d+→:|-]*+(?:(?:(?:el)?if|while|class|except) |(?:for|with) .* (?:in|as) )")
_BRACKETS = {")": "(", "]": "[", "}": "{", ">": "<"}


def ends_condition(text: str, first: int, last: int) -> bool:
    """Whether the name `text[first:last]` ends a line such as `if token:`, and so has no value."""
    ends = text.startswith((":\n", ":\r"), last)
    return ends and _CONDITION.match(before(text, first, 200)) is not None


def after_spaces(text: str, position: int) -> int:
    """The index after any spaces at `position`."""
    spaces = _SPACES.match(text, position)
    return spaces.end() if spaces else position


def is_enclosed(text: str, position: int, quote: str) -> bool:
    """Whether an earlier `quote` on this line is still open."""
    lead = before(text, position, 1024)
    if len(lead) == 1024:  # Its start is out of sight, but only a string holds escapes.
        return (quote == '"' and ("\\n" in lead or '\\"' in lead)) or lead[-200:].count(
            quote
        ) % 2 == 1
    bare = lead.replace("\\\\", "").replace(f"\\{quote}", "")
    return bare.count(quote) % 2 == 1 or lead.count(quote) % 2 == 1


def quoted(text: str, position: int) -> Span | None:
    """The inside of the string that opens at `position`, at any depth of escaping."""
    opening = _OPENING.match(text, position)
    if opening is None:
        return None
    depth, quote = len(opening[1]), _CLOSERS.get(opening[2], opening[2])
    start = opening.end()
    if (
        opening.start(1) > position
        and text[position] in "tcsLNE$BRUF"
        and (
            text[start : start + 1] in ") ,;}]\r\n\\"
            if depth
            else text[start : start + 1] in ") ,;}]\r\n" or is_enclosed(text, position, quote)
        )
    ):
        return None  # A value of one letter, and the end of the string that holds it.
    if text[start : start + 1] in ") ,;}]\r\n" and is_enclosed(text, position, quote):
        return start, start  # It closes a string, as in `input("Password: ")`.
    if _AFTER_STRING.match(text, start) and is_enclosed(text, position, quote):
        return start, start
    for mark in _marks(quote).finditer(text, start):
        spend(0.5)
        if mark[3]:
            return _unclosed(text, start, mark.start())
        if mark[2] and len(mark[1]) < depth:  # The string around this one ends.
            return start, mark.start()
        # Each level of escaping doubles the backslashes before it, and adds one.
        if mark[2] and (len(mark[1]) - depth) % (2 * depth + 2) == 0:
            return start, mark.start(2) - depth
    return _unclosed(text, start, len(text))


def _unclosed(text: str, start: int, end: int) -> Span:
    """A quote with no partner, and only code after it, closes a string that began out of sight."""
    return start, start if _STATEMENT_ENDS.fullmatch(text, start, end) else end


@functools.cache
def _marks(quote: str) -> re.Pattern[str]:
    """What may end a string: its quote, with the backslashes before it, or the end of the line."""
    return re.compile(rf"(?<!\\)(\\*+)(?:{quote}{quote}(?=\w)|({quote}))|(\r?\n)")


def bare(text: str, start: int, in_query: bool = False) -> Span:
    """A value without quotes: up to a space or the next pair, less the punctuation around it."""
    if simple := _SIMPLE.match(text, start):
        return simple.span()
    if template := _TEMPLATE.match(text, start):
        return template.span()
    stop = _QUERY_END if in_query else _NEXT_PAIR
    # The word is read a little at a time: it may hold thousands of pairs.
    end, size = start, 128
    while word := _WORD.match(text, end, end + size):
        found = stop.search(text, max(start, end - 48), word.end())
        end, size = found.start() if found else word.end(), REACH
        sooner = _enclosing_end(text, start, (word.start(), end), in_query)
        if found or sooner < end:
            end = sooner
            break
    value = text[start:end]
    if "`" in value and (span := _CODE_SPAN_ENDS.search(value)) and "`" in before(text, start, 80):
        value = value[: span.start()]
    return start, start + len(trimmed(value))


def _enclosing_end(text: str, start: int, part: Span, in_query: bool) -> int:
    """How far `part` of the value at `start` goes, before its line in a string or its cell ends."""
    first, end = part
    escape = _ESCAPED_END.search(text, max(start, first - 48), end)
    if escape and (is_enclosed(text, start, '"') or is_enclosed(text, start, "'")):
        end = escape.start()
    for separator in ",;|":
        found = text.find(separator, first, end - 1)
        if found >= 0 and _is_in_row(text, start, separator, in_query):
            end = found
    return end


def _is_in_row(text: str, start: int, separator: str, in_query: bool) -> bool:
    """Whether `separator` parts the cells of a row that holds the value at `start`."""
    lead = before(text, start, REACH)
    spend(2 + len(lead) / 64)
    _, mark, cell = lead.rpartition(separator)
    if " " in _METHOD.sub("", cell):  # A log line has a comma in its time.
        return False
    is_password = _OF_PASSWORD.search(lead[-24:]) is not None  # It may hold the separator.
    if mark and in_query and not is_password and _URL.fullmatch(cell):
        return True
    first = start - len(lead)
    if not text.endswith("\n", 0, first) or not (in_query or mark):
        return False
    above, line = before(text, first - 1, REACH), text[first : line_end(text, start, REACH)]
    # Two lines of settings may as well have a comma each, within their passwords.
    if not in_query and "=" in above.partition(separator)[0] + lead.rpartition(separator)[0]:
        return False
    spend(len(above + line) / 64)
    head, _, tail = line[len(lead) :].partition(separator)
    cells = _QUOTED_CELL.sub("", above)
    if _QUERY_GOES_ON.match(tail) or (f"{separator} " in cells and (is_password or not mark)):
        return False
    # Nor is the same password a sign of a row, or one like it with no plain cell after it.
    is_alike = "=" in above and not _PLAIN_CELL.match(tail)
    if is_password and (is_alike or f"{head}{separator}{tail[:4]}" in above):
        return False
    return cells.count(separator) == _QUOTED_CELL.sub("", line).count(separator)


def trimmed(value: str) -> str:
    """The value without a closing mark that belongs to the text around it."""
    for _ in range(8):
        last = value[-1:]
        unopened = last in _BRACKETS and value.count(last) > value.count(_BRACKETS[last])
        if not (unopened or last in (",", ";") or (last in "\"'`" and value.count(last) % 2)):
            break
        value = value[:-1]
    return value


def listed(text: str, position: int) -> Iterator[Span]:
    """The strings of a list that opens at `position`."""
    while separator := _ITEM.match(text, position):
        spend(2)
        item = quoted(text, separator.end())
        if item is None:
            return
        yield item
        position = item[1] + len(text[item[1] : item[1] + 8].partition(text[item[0] - 1])[0]) + 1
