"""A starting policy, written from what a server offers. Its words are data, never TOML."""

import re
import textwrap
from collections.abc import Callable, Iterator, Sequence

from policy.mcp.actions import READ, is_reserved
from policy.mcp.discovery import ServerOffer, redactor_for
from policy.mcp.messages import Json, encode, table
from policy.mcp.review.misspellings import parameters_of
from redaction import Redactor
from redaction.known_values import one_line

_HEADING = """\
# An action exists only where an entry has `expose = true`. The tools that the server calls
# read-only are exposed. That is the server's own claim: read the list before you rely on it.
"""
_LABELS = """\
#
# A tool that may bring in text from outside labels the session "untrusted". After that, a tool
# that changes something or reaches outside needs the approval of someone with the role "owner".
# Files, mail and tickets that others can write are untrusted too: add the label where they come in.
"""
_LABEL = 'labels = ["untrusted"]'
_AFTER = 'after = { labels = ["untrusted"], approvers = ["owner"] }'
_ADDRESS = re.compile(r"(?i)(?:^|_)(?:ur[li]|link|endpoint|host|domain)s?$")


def starting_policy(
    offers: Sequence[ServerOffer], is_off: Callable[[str, str], bool] = lambda server, tool: False
) -> str:
    """Write the text of a policy file with an entry for each thing that the servers offer.

    `is_off` says which tools the user has turned off in their client.
    """
    redactor = redactor_for([each.server for each in offers])
    heading = _HEADING + (_LABELS if any(each.server.name for each in offers) else "")
    return "\n".join([heading, *(x for each in offers for x in _entries(each, redactor, is_off))])


def is_exposed(tool: Json) -> bool:
    """Whether the starting policy exposes this tool.

    As a selector, a name with a wildcard in it would expose other actions too.
    """
    name = tool["name"]
    literal = name == one_line(name) != "" and not set(name) & set("*?") and not is_reserved(name)
    return literal and _is_read_only(tool)


def quoted(value: object) -> str:
    """Write a string or array as TOML, which is JSON but for one control character."""
    return encode(value).decode().replace("\x7f", "\\u007f")


def _entries(
    offer: ServerOffer, redactor: Redactor, is_off: Callable[[str, str], bool]
) -> Iterator[str]:
    prefix = offer.server.prefix
    for tool in sorted(offer.tools.values(), key=lambda tool: not is_exposed(tool)):
        names = [each for each in parameters_of(tool) if each.isidentifier() and each.isascii()]
        paths = [
            each for each in names if "path" in each.lower() or each in ("source", "destination")
        ]
        hints = [f'where.{each} = {{ under = "/srv/work" }}' for each in paths]
        hints += [
            f'where.{x} = {{ host = ["example.org"] }}' for x in names if x.lower().endswith("url")
        ]
        described = redactor.redact(one_line(str(tool.get("description") or "")))
        summary = textwrap.shorten(described, 96, placeholder="...")
        rules = list(_history_rules(tool)) if prefix else []
        off = is_off(offer.server.name, tool["name"])
        summary = "You had turned this tool off in your client." if off else summary
        exposed = is_exposed(tool) and not off
        yield _entry(prefix + tool["name"], summary, exposed=exposed, rules=rules, hints=hints)
    # Resources and prompts have no annotations. They may reach as far as the server's tools do.
    is_open = not offer.tools or any(_LABEL in _history_rules(x) for x in offer.tools.values())
    rules = [_LABEL, _AFTER] if prefix and is_open else []
    if "resources" in offer.capabilities:
        limit = 'where.uri = { glob = "file:///srv/docs/*" }'
        yield _entry(
            prefix + READ, "Reading any resource.", exposed=False, rules=rules, hints=[limit]
        )
    if "prompts" in offer.capabilities:
        yield _entry(f"{prefix}prompts/*", "Getting any prompt.", exposed=False, rules=rules)


def _is_read_only(tool: Json) -> bool:
    return table(tool.get("annotations")).get("readOnlyHint") is True


def _history_rules(tool: Json) -> Iterator[str]:
    """By the protocol, a tool reaches outside unless it says that it does not.

    Even a read of a URL sends out whatever is written into that URL.
    """
    addresses = [each for each in parameters_of(tool) if _ADDRESS.search(each)]
    says = table(tool.get("annotations")).get("openWorldHint")
    if says is not False or addresses:
        yield _LABEL
    if says is True or addresses or not _is_read_only(tool):
        yield _AFTER


def _entry(
    selector: str,
    summary: str,
    *,
    exposed: bool,
    rules: Sequence[str] = (),
    hints: Sequence[str] = (),
) -> str:
    fields = ["[[action]]", f"match = {quoted(selector)}", "expose = true", 'audit = "params"']
    lines = [
        *([f"## {summary}"] if summary else []),
        *fields,
        *rules,
        *(f"# {each}" for each in hints),
    ]
    return "".join(f"{each}\n" if exposed or each[:2] == "##" else f"# {each}\n" for each in lines)
