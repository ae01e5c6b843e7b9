"""The values in the block of YAML that is indented below a secret's name."""

from collections.abc import Iterator

from redaction.field_names import describes
from redaction.lazy_patterns import lazy
from redaction.rule import LINES_AHEAD, LONGEST_AHEAD, Span
from redaction.values import is_nested_secret
from redaction.words import word_set
from redaction.work import spend

_LINE = lazy(
    r"""\r?\n(?P<indent> *+)(?P<dash>- ++)?(?:["']?(?P<key>[\w.$/-]++)["']?:(?: ++|(?![^\r\n])))?"""
    r"""(?P<rest>[^\r\n]*)"""
)
_VALUE = lazy(r""""((?>[^"\\]|\\.)*+)"|'((?>[^']|'')*+)'|([^\s#*&!{\[]\S*+(?> ++[^\s#]\S*+)*+)""")
_BLOCK = lazy(r"[|>][+-]?\d? *")
# What a schema, a workflow or a Compose file says about a secret that it does not hold.
_SETTINGS = word_set(
    """aliases defaultMode driver enabled enum environment external from items metadata mode
    namespace optional pattern secretKeyRef source target valueFrom version_added"""
)


def values_below(text: str, position: int, indent: int) -> Iterator[Span]:
    """Each value on the lines after `position`, for as long as they are deeper than `indent`."""
    limit, idle = position + LONGEST_AHEAD // 2, 0
    skipped = block = None  # The depth of a key whose lines describe, or are one text.
    while idle < LINES_AHEAD and position < limit and (line := _LINE.match(text, position)):
        position, idle = line.end(), idle + 1
        spend(3 + len(line[0]) / 64)
        depth, key, rest = len(line["indent"]), line["key"] or "", line["rest"]
        if not (key or rest):
            continue
        if depth <= indent:
            return
        if block is not None and depth > block:
            idle = 0
            yield line.end("indent"), position
        elif skipped is None or depth <= skipped:
            skipped = block = None
            depth += len(line["dash"] or "")
            if key in _SETTINGS or describes(key) or not is_nested_secret(key, "value"):
                skipped = depth
            elif key and _BLOCK.fullmatch(rest):
                block = depth
            elif (key or line["dash"]) and (
                value := _VALUE.match(text, line.start("rest"), position)
            ):
                span = value.span(value.lastindex or 0)
                if is_nested_secret(key, text[slice(*span)]):
                    idle = 0
                    yield span
