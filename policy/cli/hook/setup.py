"""`deedbook init --hook`: a starter policy for a coding agent, and the settings for its hooks."""

import json
import shlex
import tomllib
from collections.abc import Callable
from pathlib import Path

from audit.config.loader import FILE
from audit.config.toml import read_text, read_toml
from policy.cli import context
from policy.declarations.rulebook import FOLDER
from policy.hooks.agents import AGENTS, CodingAgent
from policy.hooks.starter_policy import hook_policy


def init_hook(
    folder: Path, agent: CodingAgent, program: str, write_new: Callable[[Path, str], None]
) -> None:
    """Set `folder` up for an agent that works in the current one. `program` is `deedbook`."""
    project, folder = Path.cwd(), folder.resolve()
    write_new(folder / FOLDER / f"{agent.key}.toml", hook_policy(agent.key, project))
    if "hook" not in read_toml(folder / FILE):
        with (folder / FILE).open("a", encoding="utf-8") as file:
            file.write('\n[hook]\nask = ["owner"]   # the agent\'s user approves in this role\n')
        context.say(f"added [hook] to {folder / FILE}")
    list_other_actions(folder)
    if folder.is_relative_to(project):
        context.say(
            "Deedbook's files are inside the project, so a search or a command that names the"
            " whole project will be denied. To avoid that, name a folder elsewhere with -C."
        )
    words = [program, "-C", str(folder), "hook", "--as", "agent", "--scope", "*"]
    context.say(f"Review {FOLDER}/{agent.key}.toml, then add this to {agent.settings_file}:")
    # The shell's 2 blocks the tool also if the program is missing or is killed.
    print(json.dumps(agent.settings(f"{shlex.join(words)} || exit 2"), indent=2))


def list_other_actions(folder: Path) -> None:
    """If a folder serves both a hook and MCP servers, say which entries are not for the servers.

    The gateway would take `WebSearch` for a misspelling of `web_search`, and withhold that tool.
    """
    settings = read_toml(folder / FILE)
    if "hook" not in settings or "mcp" not in settings:
        return
    files = (folder / FOLDER / f"{key}.toml" for key in AGENTS)
    entries = (
        each for file in files if file.exists() for each in read_toml(file).get("action", ())
    )
    matches = (each.get("match", []) for each in entries)
    tools = {tool for each in matches for tool in ([each] if isinstance(each, str) else each)}
    listed = settings["mcp"].get("other_actions", [])
    if not (missing := sorted(tools - {"*", *listed})):
        return
    line = f"other_actions = {json.dumps([*listed, *missing], ensure_ascii=False)}"
    table = f"\n[mcp]\n{line}\n"
    try:
        tomllib.loads(read_text(folder / FILE) + table)
    except ValueError:  # it has that heading already
        context.say(f"Set this under [mcp] in {folder / FILE}:\n{line}")
    else:
        with (folder / FILE).open("a", encoding="utf-8") as file:
            file.write(table)
        context.say(f"added [mcp] other_actions to {folder / FILE}")
