"""Finds policy entries that name a tool or a parameter which no server has.

A misspelt grant opens nothing. A misspelt restriction restricts nothing, and so must be noticed.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from difflib import SequenceMatcher

from audit.model.selectors import fold, matcher
from policy.declarations.declaration import Declaration
from policy.declarations.rulebook import Entry, Rulebook
from policy.mcp.messages import Json, table
from policy.settings.mcp import McpSettings

_NOT_RESTRICTING = frozenset({"audit", "event", "hint", "vouches", "resilience"})
_NEAR = 0.8
"""The likeness from which a name counts as a slip for another. `wirte_file` has 0.89."""


def tool_entries(rulebook: Rulebook, settings: McpSettings) -> list[Entry]:
    """The entries that are meant for the servers: all but Deedbook's own and `other_actions`."""
    return [entry for entry in rulebook.entries if not settings.is_other(entry.selector)]


def restricts(entry: Entry) -> bool:
    """Whether a call could be looser for escaping this entry."""
    return not entry.declaration.observe and bool(
        entry.declaration.said().keys() - _NOT_RESTRICTING
    )


def matched(selector: str, actions: Iterable[str]) -> list[str]:
    """The actions that a restriction with this selector covers."""
    return list(filter(matcher(selector, ignore_case=True), actions))


def nearly_names(selector: str, prefix: str, tool: str, servers: Collection[str]) -> bool:
    """Whether a selector looks like a slip for a tool of the server whose actions have `prefix`."""
    if "/" in selector and "/" not in tool:  # it is for prompts or resources
        return False
    server, dot, rest = fold(selector).replace("__", ".", 1).partition(".")
    if not prefix or not dot:
        return _is_near(selector, tool) or (bool(prefix) and _is_near(selector, prefix + tool))
    if matched(server, servers) and not matched(server, [prefix[:-1]]):
        return False
    return rest == fold(tool) or (_is_near(server, prefix[:-1], 0.6) and _is_near(rest, tool))


def passed_over(declaration: Declaration) -> set[str]:
    """The parameters whose absence denies no call, so that a slip in one goes unnoticed."""
    paths = [limit.path for limit in declaration.where if limit.optional]
    paths += [path for rule in declaration.after for path in rule.paths]
    paths += declaration.mask
    if not isinstance(declaration.encrypt_params, bool):
        paths += declaration.encrypt_params
    return {path.partition(".")[0] for path in paths}


def lacking(declaration: Declaration, tools: Collection[Json]) -> set[str]:
    """The parameters that a declaration names, and that none of the tools which it covers has."""
    schemas = [table(tool.get("inputSchema")) for tool in tools]
    if not schemas or any(map(_is_open, schemas)):
        return set()
    named = declaration.parameters().difference(*map(parameters_of, tools))
    keys = {fold(key) for schema in schemas for key in _keys(schema)}
    return named | {each for each in declaration.mask if fold(each.partition(".")[0]) not in keys}


def lacking_in(paths: Iterable[str], tool: Json) -> set[str]:
    """The parameters that the paths begin with, and that the tool does not have."""
    named = {path.partition(".")[0] for path in paths}
    return set() if _is_open(table(tool.get("inputSchema"))) else named - {*parameters_of(tool)}


def parameters_of(tool: Json) -> list[str]:
    """The names in a tool's schema."""
    return list(table(table(tool.get("inputSchema")).get("properties")))


def slip_in_parameter(
    declaration: Declaration, tool: Json, tools: Mapping[str, Json]
) -> str | None:
    """A parameter that nobody has and that looks like one of this tool's. `tools` are covered."""
    for name in sorted(lacking(declaration, tools.values()) & passed_over(declaration)):
        if any(_is_near(name, each, 0.7) for each in parameters_of(tool)):
            return name
    return None


def _is_open(schema: Json) -> bool:
    """Whether the schema leaves its parameters unsaid, or says them in a way that is not read."""
    composed = schema.keys() & {"$ref", "allOf", "anyOf", "oneOf", "patternProperties"}
    return bool(composed or schema.get("additionalProperties")) or "properties" not in schema


def _keys(schema: object) -> Iterator[str]:
    """The names of properties at any depth, since a `mask` may name one."""
    waiting = [schema]
    while waiting:
        if isinstance(each := waiting.pop(), dict):
            yield from table(each.get("properties"))
            waiting += each.values()
        elif isinstance(each, list):
            waiting += each


def _is_near(written: str, name: str, least: float = _NEAR) -> bool:
    written, name = (re.sub(r"[-_.\s]", "", fold(each)) for each in (written, name))
    if matcher(written, ignore_case=False)(name):
        return True
    if written.endswith("*"):
        written = written.rstrip("*")
        name = name[: len(written)]
    swapped = len(written) > 2 and sorted(written) == sorted(name)
    return swapped or SequenceMatcher(None, written, name).ratio() >= least
