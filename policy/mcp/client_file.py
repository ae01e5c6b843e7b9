"""The file in which an MCP client lists its servers."""

import tomllib
from pathlib import Path
from typing import Any

import msgspec

from audit.config.toml import read_text
from policy.errors import SettingsError

CODEX = "mcp_servers"
_KEYS = ("mcpServers", "servers", CODEX)
Scalar = str | int | float | bool


class ListedServer(msgspec.Struct):
    """One server, under the keys that the common clients use. Their other keys are their own."""

    command: str | None = None
    args: list[Scalar] | None = None
    env: dict[str, Scalar | None] | None = None
    cwd: str | None = None
    url: str | None = None
    server_url: str | None = msgspec.field(name="serverUrl", default=None)
    http_url: str | None = msgspec.field(name="httpUrl", default=None)
    headers: dict[str, Scalar] | None = None
    env_file: str | None = msgspec.field(name="envFile", default=None)
    type: str | None = None
    disabled: bool = False
    enabled: bool = True
    # Gemini CLI's
    include_tools: list[str] | None = msgspec.field(name="includeTools", default=None)
    exclude_tools: list[str] = msgspec.field(name="excludeTools", default_factory=list)
    # Several editors'
    tools_off: list[str] = msgspec.field(name="disabledTools", default_factory=list)
    # Codex's
    enabled_tools: list[str] | None = None
    disabled_tools: list[str] = []
    env_vars: list[str] = []
    bearer_token_env_var: str | None = None
    http_headers: dict[str, str] = {}
    env_http_headers: dict[str, str] = {}

    def turns_off(self, tool: str) -> bool:
        """Whether the client hides this tool of the server from its model."""
        only = (each for each in (self.include_tools, self.enabled_tools) if each is not None)
        hidden = (*self.exclude_tools, *self.tools_off, *self.disabled_tools)
        return tool in hidden or any(tool not in each for each in only)


class _Chosen(msgspec.Struct):
    """Gemini CLI's `mcp` object, which says which of the servers it starts."""

    allowed: list[str] | None = None
    excluded: list[str] = []

    def turns_off(self, server: str) -> bool:
        return server in self.excluded or server not in (self.allowed or [server])


class _Project(msgspec.Struct):
    """What Claude Code's `~/.claude.json` adds for one working folder."""

    servers: dict[str, Any] = msgspec.field(name="mcpServers", default_factory=dict)
    disabled: list[str] = msgspec.field(name="disabledMcpServers", default_factory=list)


def read_servers(path: Path) -> tuple[str, dict[str, ListedServer]]:
    """The key under which the file lists its servers, and those servers by their names."""
    import json5

    try:
        text, is_toml = read_text(path), path.suffix == ".toml"
        document = tomllib.loads(text) if is_toml else json5.loads(text, allow_duplicate_keys=False)
        document = document if isinstance(document, dict) else {}
        projects = msgspec.convert(document.get("projects", {}), dict[str, _Project])
        here = projects.get(str(Path.cwd()), _Project())
        if here.servers:
            document.setdefault(_KEYS[0], {})
        if (key := next(filter(document.__contains__, _KEYS), None)) is None:
            raise ValueError('it has no "mcpServers", "servers" or "mcp_servers"')
        entries, chosen = {}, msgspec.convert(document.get("mcp", {}), _Chosen)
        for name, entry in (msgspec.convert(document[key], dict[str, Any]) | here.servers).items():
            try:
                entries[name] = msgspec.convert(entry, ListedServer)
            except ValueError as error:
                raise ValueError(f"the server {name!r}: {error}") from None
            entries[name].disabled |= chosen.turns_off(name) or name in here.disabled
    except (ValueError, RecursionError) as error:
        raise SettingsError(f"{path}: {str(error).replace('<string>:', 'line ')}") from None
    return key, entries


def obstacle(entry: ListedServer) -> str | None:
    """Why the gateway cannot take a server over, or None."""
    if entry.disabled or not entry.enabled:
        return "it is disabled"
    if entry.type == "sse":
        return "it uses the older HTTP+SSE transport, which the gateway does not speak"
    if entry.env_file:
        return "it has an envFile: put those variables under its `env`"
    if not (entry.command or entry.url or entry.server_url or entry.http_url):
        return "it has neither a command nor a URL"
    if Path(entry.command or "").name == "deedbook":
        return "it is Deedbook itself: give the server's own entry"
    return None
