"""What `doctor` and `policy check` ask of the configured servers, and hold the policy against."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from audit.config.suggestions import unknown
from policy.declarations.action import Action
from policy.declarations.declaration import Declaration
from policy.declarations.rulebook import Entry, Rulebook
from policy.identity.scope import exactly
from policy.mcp.actions import READ
from policy.mcp.discovery import ServerOffer, discover
from policy.mcp.messages import Json
from policy.mcp.review import misspellings
from policy.mcp.review.misspellings import matched
from policy.mcp.review.withholding import Withholding
from policy.mcp.servers import configured_servers
from policy.settings.folder import Settings

_SECONDS = 30
_RESOURCE: Json = {"inputSchema": {"properties": {"uri": {}}}}


def ask_servers(folder: Path, settings: Settings) -> list[ServerOffer]:
    """What each server in deedbook.toml offers."""
    return discover(configured_servers(folder, settings), settings.mcp, _SECONDS)


def probe(folder: Path, settings: Settings, *, thorough: bool = True) -> str | None:
    """What is wrong with the servers, or None. Unless `thorough`, only `[mcp] url` is asked."""
    if not thorough:
        return discover(configured_servers(folder, settings)[:1], settings.mcp, _SECONDS)[0].fault
    rulebook = Rulebook(folder, settings.rego)
    return "; ".join(problems(folder, settings, rulebook, ask_servers(folder, settings))) or None


def problems(
    folder: Path,
    settings: Settings,
    rulebook: Rulebook,
    offers: Sequence[ServerOffer],
    imported: Iterable[Action] = (),
) -> list[str]:
    """Each server that fails, each entry that misses its mark, and each tool that is withheld.

    An entry that matches one of the `imported` actions is not meant for a server.
    """
    in_code = {id(entry) for action in imported for entry in rulebook.matching(action)}
    found = [each.fault for each in offers if each.fault]
    silent = [each.server.prefix for each in offers if each.fault]
    entries = [
        entry
        for entry in misspellings.tool_entries(rulebook, settings.mcp)
        if id(entry) not in in_code and not any(_may_reach(entry, prefix) for prefix in silent)
    ]
    found += _misses(entries, offered_actions(offers))
    for offer in offers:
        withholding = Withholding(folder, settings.mcp, offer.server.prefix)
        for name, tool in offer.tools.items():
            action = offer.server.prefix + name
            why = rulebook.exposes(action) and withholding.reason(rulebook, name, tool, offer.tools)
            found += [f"{action} is withheld: {why}"] if why else []
    return found


def _may_reach(entry: Entry, prefix: str) -> bool:
    return not prefix or bool(matched(entry.selector.partition(".")[0], [prefix[:-1]]))


def offered_actions(offers: Sequence[ServerOffer]) -> dict[str, Json]:
    """The servers' actions by name, each with what is known of its schema."""
    actions: dict[str, Json] = {}
    for server, capabilities, tools, prompts, _ in offers:
        actions |= {server.prefix + name: tool for name, tool in tools.items()}
        if "prompts" in capabilities:  # it may have none today
            actions |= {f"{server.prefix}prompts/{name}": {} for name in prompts or ["*"]}
        if "resources" in capabilities:
            actions[server.prefix + READ] = _RESOURCE
    return actions


def _misses(entries: Sequence[Entry], actions: dict[str, Json]) -> Iterator[str]:
    covered: dict[Declaration, list[Json]] = {}
    for entry in entries:
        names, source = matched(entry.selector, actions), entry.declaration.source
        covered.setdefault(entry.declaration, []).extend(actions[name] for name in names)
        if not names:
            yield f"{source}: it matches no tool: {unknown('name', entry.selector, actions)}"
    for declaration, tools in covered.items():
        known = {name for tool in tools for name in misspellings.parameters_of(tool)}
        for name in sorted(misspellings.lacking(declaration, tools)):
            yield f"{declaration.source}: {unknown('parameter', name, known)}"
        for rule in declaration.requires:
            for action in filter(exactly(rule.action), actions):
                known = set(misspellings.parameters_of(actions[action]))
                for name in sorted(misspellings.lacking_in(rule.paths, actions[action])):
                    yield f"{declaration.source}: in {action}, {unknown('parameter', name, known)}"
