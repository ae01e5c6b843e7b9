"""`deedbook init`: writes starter settings and policy files."""

import json
import os
import shutil
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

import policy
from audit.config.loader import FILE
from audit.config.toml import convert, read_toml
from audit.system.escaping import visible
from policy.cli import context
from policy.cli.hook.setup import init_hook, list_other_actions
from policy.cli.policy.tools import pin_first
from policy.declarations.rulebook import FOLDER
from policy.hooks.agents import AGENTS
from policy.mcp.extra import require_sdk
from policy.settings.folder import Settings
from policy.settings.mcp import McpSettings

app = typer.Typer()

_PACKAGE = Path(policy.__file__).parent
_IN_WHEEL, _IN_CHECKOUT = _PACKAGE / "starter", _PACKAGE.parent / FOLDER


@app.command(context_settings={"allow_interspersed_args": False})
def init(
    ctx: typer.Context,
    command: Annotated[
        list[str] | None, typer.Argument(metavar="[-- COMMAND...]", help="The server, for --mcp.")
    ] = None,
    mcp: Annotated[
        bool, typer.Option("--mcp", help="Write a policy from an MCP server's own tool list.")
    ] = False,
    mcp_config: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Put the MCP servers in a client's file behind one gateway."
        ),
    ] = None,
    hook: Annotated[
        bool, typer.Option("--hook", help="Guard a coding agent that works in the current folder.")
    ] = False,
    agent: Annotated[
        Literal["claude", "cursor"] | None,
        typer.Option(help="The agent, for --hook. Default: claude, for Claude Code."),
    ] = None,
) -> None:
    """Write starter settings and policy files. A file that exists is left alone."""
    if mcp != bool(command):
        context.fail("--mcp and a command go together: deedbook init --mcp -- COMMAND...")
    if (agent and not hook) or (hook and (mcp or mcp_config)):
        context.fail("--agent needs --hook, and that goes with neither --mcp nor --mcp-config")
    if mcp_config is not None:
        if command:
            context.fail("give --mcp-config or --mcp, not both")
        _init_gateway(ctx, mcp_config)
        return
    folder = context.folder(ctx, create=True)
    if command:
        _init_mcp(folder, context.settings(ctx), command)
        return
    _write_settings(folder)
    if hook:
        init_hook(folder, AGENTS[agent or "claude"], _program(), _write_new)
        return
    starter = _IN_WHEEL if _IN_WHEEL.is_dir() else _IN_CHECKOUT
    for source in sorted(starter.glob("starter*")):
        _write_new(folder / FOLDER / source.name, source.read_text(encoding="utf-8"))
    context.say(f"Next: edit {FOLDER}/starter.toml, then run `deedbook policy list`.")


def _write_settings(folder: Path) -> None:
    _write_new(folder / FILE, (_PACKAGE / "cli" / FILE).read_text(encoding="utf-8"))


def _init_mcp(folder: Path, settings: Settings, command: list[str]) -> None:
    from policy.mcp.discovery import FIRST_START_SECONDS, discover
    from policy.mcp.servers import lone_local
    from policy.mcp.starter_policy import is_exposed, starting_policy

    if settings.mcp.servers:  # their policy would stay, and it exposes no tool of this server
        context.fail(f"{folder / FILE} already names other MCP servers: name a new folder with -C")
    server = lone_local(command, None, folder, settings)
    (offer,) = discover([server], McpSettings(), FIRST_START_SECONDS)
    if offer.fault:
        context.fail(visible(offer.fault))
    # A client starts its servers in a folder of its own choosing.
    words = [each.rpartition("=")[2] for each in command]
    relative = any(w and not w.startswith("/") and os.path.lexists(w) for w in words)
    cwd = str(Path.cwd()) if relative else None
    _write_settings(folder)
    _remember_server(folder / FILE, command, cwd)
    list_other_actions(folder)
    _write_new(folder / FOLDER / "mcp.toml", starting_policy([offer]))
    pin_first(folder, [offer])
    exposed = sum(map(is_exposed, offer.tools.values()))
    context.say(f"The server calls {exposed} of its {len(offer.tools)} tools read-only.")
    if any(w and folder.resolve().is_relative_to(os.path.realpath(w)) for w in words[1:]):
        context.say(
            "The server can reach this folder, so tools that search, diff or move the folder that"
            " it was given will be denied. To avoid that, name a folder elsewhere with -C."
        )
    context.say(f"Review {FOLDER}/mcp.toml, then give your MCP client this configuration:")
    entry = _client_entry(folder, *(["--cwd", cwd] if cwd else []), "--", *command)
    print(json.dumps({"mcpServers": {folder.resolve().name: entry}}, indent=2))


def _init_gateway(ctx: typer.Context, path: Path) -> None:
    require_sdk()
    from policy.mcp.client_config import ClientConfig
    from policy.mcp.discovery import FIRST_START_SECONDS, discover
    from policy.mcp.servers import named_servers
    from policy.mcp.starter_policy import is_exposed, starting_policy

    config = ClientConfig(path)
    for name, reason in config.left_out.items():
        context.say(visible(f"The server {name} was left out, and is not guarded: {reason}."))
    if not config.tables:
        context.fail(f"{path} has no server to guard")
    try:
        settings = convert({"mcp": {"servers": config.tables}}, Settings)
    except ValueError as error:
        context.fail(f"{path}: {error}")
    folder = context.folder(ctx, create=True)
    present = context.settings(ctx).mcp
    if present.names_a_server and present.servers != settings.mcp.servers:
        context.fail(
            f"{folder / FILE} already names other MCP servers: add this one to it and run"
            " `deedbook policy pin`, or name a new folder with -C"
        )
    servers = named_servers(folder, settings, config.environment())
    offers = discover(servers, settings.mcp, FIRST_START_SECONDS)
    _write_settings(folder)
    if not present.servers:
        with (folder / FILE).open("a", encoding="utf-8") as file:
            file.write(config.as_toml())
        context.say(f"added [mcp.servers] to {folder / FILE}")
    list_other_actions(folder)
    _write_new(folder / FOLDER / "mcp.toml", starting_policy(offers, config.turns_off))
    pin_first(folder, offers)
    for offer in offers:
        counts = f"{sum(map(is_exposed, offer.tools.values()))} of its {len(offer.tools)} tools"
        said = (
            f"{offer.fault}. Nothing of it is exposed"
            if offer.fault
            else f"it calls {counts} read-only"
        )
        if off := [each for each in offer.tools if config.turns_off(offer.server.name, each)]:
            said += f". Your file turns off {len(off)}, which the policy does not expose"
        context.say(visible(f"{offer.server.name}: {said}."))
    context.say(f"Review {FOLDER}/mcp.toml, then put this entry in place of those servers.")
    if config.variables:
        context.say("Its `env` holds their secrets, so keep it where you kept them.")
    print(config.replacement(_client_entry(folder)))
    raise typer.Exit(1 if any(each.fault for each in offers) else 0)


def _remember_server(path: Path, command: list[str], cwd: str | None) -> None:
    """So that `deedbook doctor` can probe it. Settings get committed, so never a credential."""
    from policy.mcp.client_config import may_be_secret
    from policy.mcp.starter_policy import quoted

    if "mcp" in read_toml(path):
        context.say(f"kept  [mcp] in {path}")
    elif any(may_be_secret(command)):
        context.say(f"The command may hold a credential, so it was left out of {path}.")
    else:
        place = f"cwd = {quoted(cwd)}\n" if cwd else ""
        with path.open("a", encoding="utf-8") as file:
            file.write(f"\n[mcp]\ncommand = {quoted(command)}\n{place}")
        context.say(f"added [mcp] to {path}")


def _program() -> str:
    return str(Path(shutil.which(sys.argv[0]) or sys.argv[0]).absolute())


def _client_entry(folder: Path, *rest: str) -> dict[str, object]:
    args = ["-C", str(folder.resolve()), "mcp", "--as", "agent", "--scope", "*", *rest]
    return {"command": _program(), "args": args}


def _write_new(path: Path, text: str) -> None:
    path.parent.mkdir(exist_ok=True)
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
        context.say(f"wrote {path}")
    except FileExistsError:
        context.say(f"kept  {path}")
