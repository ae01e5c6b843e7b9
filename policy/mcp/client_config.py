"""Turns a client's list of MCP servers into `[mcp.servers]` tables that hold no secret.

A value that could be one is replaced by a reference to a variable, which the client then sets.
"""

import json
import os
import re
from pathlib import Path
from typing import Any

from policy.mcp.client_file import CODEX, ListedServer, Scalar, obstacle, read_servers
from policy.mcp.servers import REFERENCE, credentials, opaque_words
from policy.mcp.starter_policy import quoted
from policy.settings.mcp import SERVER_NAME
from redaction import Redactor

_CODEX_START = {"required": True, "startup_timeout_sec": 30}
"""Codex begins without a server that is slow to start, and the gateway waits for its slowest."""
_BARE_REFERENCE = re.compile(r"\$([A-Za-z_]\w*)")
_SECRET_NAME = re.compile(
    r"(?i)pass|pwd|pin\b|secret|token|key|auth|cred|header|cookie|dsn|^-[hkpt]$"
)
_LONG_FLAG = re.compile(r"^--[A-Za-z][\w-]*(?:=|$)")
_HARMLESS = re.compile(
    r"--|-[A-Za-z]{0,3}"  # short flags, with no value joined to them
    r"|(?:~|\.\.?)?/[^=?]*"  # a path
    r"|[a-z][a-z0-9+.-]*://[^@?#;=\s]*"  # a URL that only names a place
    r"|(?!-)@?[a-z0-9_./-]*(?:(?:[@:]|==)(?:latest|v?[0-9]+\.[\w.-]+))?"  # a package or an image
    r"|[A-Za-z][A-Za-z_./-]*"  # a name with no digit
)
_LAUNCHER = re.compile(
    r"(?:.*/)?(?:p?npx|uvx?|pipx|p?npm|yarn|bunx?|deno|node|tsx|python[0-9.]*|docker|podman"
    r"|go|cargo|dotnet|poetry|run|exec|dlx|tool)"
)
"""A word that the name of a program or a subcommand follows."""
_PLAIN_VALUE = re.compile(r"(?i)true|false|")


class ClientConfig:
    """A client's servers, as settings and the variables that those refer to."""

    def __init__(self, path: Path) -> None:
        """Read the file, or raise `SettingsError`."""
        self.tables: dict[str, dict[str, Any]] = {}
        self.variables: dict[str, str] = {}
        """What the client must set for the gateway, as the file had it."""
        self._inherited: set[str] = set()
        """The variables that the client passes on from its own environment."""
        self._entries: dict[str, ListedServer] = {}
        self.left_out: dict[str, str] = {}
        """The servers that were not taken over, each with the reason."""
        self._key, entries = read_servers(path)
        for given, entry in entries.items():
            if reason := obstacle(entry):
                self.left_out[given] = reason
            else:
                name = self._free_name(given)
                self.tables[name], self._entries[name] = self._table(name, entry), entry

    def turns_off(self, server: str, tool: str) -> bool:
        """Whether the client's file hides a tool, which the gateway must then not expose."""
        return self._entries[server].turns_off(tool)

    def replacement(self, entry: dict[str, object]) -> str:
        """The gateway's entry with its variables, in the format of the client's file."""
        entry = entry | ({"env": self.variables} if self.variables else {})
        if self._key != CODEX:
            return json.dumps({self._key: {"deedbook": entry}}, indent=2)
        inherited = {"env_vars": sorted(self._inherited)} if self._inherited else {}
        return _toml_table(f"{CODEX}.deedbook", {**entry, **inherited, **_CODEX_START}).rstrip()

    def as_toml(self) -> str:
        """The text to add to deedbook.toml."""
        return "".join(f"\n{_toml_table(f'mcp.servers.{k}', v)}" for k, v in self.tables.items())

    def environment(self) -> dict[str, str]:
        """This process's variables, with those that the client would add.

        The working folder stands in for an editor's workspace.
        """
        known = {"workspaceFolder": str(Path.cwd()), "userHome": str(Path.home()), **os.environ}

        def filled(value: str) -> str:
            value = _BARE_REFERENCE.sub(lambda found: known.get(found[1], found[0]), value)
            return REFERENCE.sub(lambda x: known.get(x["name"], x["default"] or ""), value)

        return {**os.environ, **{name: filled(value) for name, value in self.variables.items()}}

    def _free_name(self, given: str) -> str:
        name = re.sub(r"_*(?:[^A-Za-z0-9_-]|__)[^A-Za-z0-9]*", "-", given).strip("-_")
        name = name if SERVER_NAME.fullmatch(name) else f"server-{name}".rstrip("-")
        return _unused(name, {"deedbook", *self.tables}, "-")

    def _table(self, name: str, entry: ListedServer) -> dict[str, Any]:
        if not entry.command:
            url = entry.url or entry.server_url or entry.http_url or ""
            given = {**(entry.headers or {}), **entry.http_headers}.items()
            headers = {key: self._variable(name, key, _text(value)) for key, value in given}
            headers |= {key: self._passed_on(each) for key, each in entry.env_http_headers.items()}
            if entry.bearer_token_env_var:
                self._inherited.add(entry.bearer_token_env_var)
            bearer = {"token_env": entry.bearer_token_env_var} if entry.bearer_token_env_var else {}
            url = self._word(name, "URL", url, *may_be_secret([url]))
            return {"url": url, **bearer, "headers": headers}
        words = [entry.command, *map(_text, entry.args or ())]
        command = [
            self._word(name, f"ARG{place}", words[place], is_secret or _is_alone(words, place))
            for place, is_secret in enumerate(may_be_secret(words))
        ]
        texts = {key: _text(value) for key, value in (entry.env or {}).items() if value is not None}
        env = {k: v if _is_plain(k, v) else self._variable(name, k, v) for k, v in texts.items()}
        env = {each: self._passed_on(each) for each in entry.env_vars} | env
        cwd = entry.cwd
        if cwd is None and any(x and not x.startswith("/") and os.path.lexists(x) for x in words):
            cwd = "."
        if cwd is not None and "$" not in cwd:
            cwd = str(Path(cwd).expanduser().absolute())
        place = {"cwd": self._word(name, "CWD", cwd, *may_be_secret([cwd]))} if cwd else {}
        return {"command": command, **place, "env": env}

    def _word(self, server: str, label: str, word: str, is_secret: bool) -> str:
        """A word as it is, or a variable. Only the client knows what its own references mean."""
        return self._variable(server, label, word) if is_secret or "$" in word else word

    def _passed_on(self, variable: str) -> str:
        """A reference to one of the client's own variables, which need not be set."""
        self._inherited.add(variable)
        return f"${{{variable}:-}}"

    def _variable(self, server: str, label: str, value: str) -> str:
        name = re.sub(r"[^A-Z0-9]", "_", f"{server}_{label}".upper())
        if name.startswith("DEEDBOOK_"):
            name = f"MCP_{name}"
        self.variables[name := _unused(name, set(self.variables), "_")] = value
        return f"${{{name}}}"


def may_be_secret(words: list[str]) -> list[bool]:
    """For each word of a command, whether it may hold a credential, so that no settings get it.

    A password has no shape of its own. So a word must look harmless, and nothing may hint at a key.
    """
    redactor, known = Redactor(kinds=["secret"]), credentials(words, {})

    def judge(before: str, word: str) -> bool:
        follows_flag = _takes_value(before) and _SECRET_NAME.search(before)
        key, equals, _ = word.partition("=")
        value = _LONG_FLAG.sub("", word)
        return bool(
            not (_HARMLESS.fullmatch(value) or os.path.lexists(value))
            or (follows_flag and not word.startswith("-"))
            or (equals and _SECRET_NAME.search(key))
            or any(each in word for each in known)
            or opaque_words(word)
            or redactor.find(word)
        )

    return list(map(judge, ["", *words], words))


def _takes_value(word: str) -> bool:
    """Whether a word is a flag whose value may be the next word."""
    return word.startswith("-") and word != "--" and "=" not in word


def _is_alone(words: list[str], place: int) -> bool:
    """Whether nothing says what a word is, so that it may be a password made of words."""
    before, word = words[place - 1], words[place]
    if not place or _takes_value(before) or _LAUNCHER.fullmatch(before):
        return False
    is_path = "/" in word or os.path.lexists(word)
    return not (is_path or word.startswith("-") or _LAUNCHER.fullmatch(word))


def _is_plain(name: str, value: str) -> bool:
    is_path = value.startswith("/") and os.path.lexists(value) and not _SECRET_NAME.search(name)
    return is_path or bool(_PLAIN_VALUE.fullmatch(value))


def _unused(name: str, taken: set[str], joint: str) -> str:
    folded = {each.lower() for each in taken}
    candidates = (name, *(f"{name}{joint}{n}" for n in range(2, len(taken) + 3)))
    return next(each for each in candidates if each.lower() not in folded)


def _text(value: Scalar) -> str:
    return value if isinstance(value, str) else quoted(value)


def _toml_table(name: str, table: dict[str, Any]) -> str:
    lines = [f"[{name}]"]
    for key, value in table.items():
        if isinstance(value, dict):
            lines += [f"{key}.{_toml_key(k)} = {quoted(v)}" for k, v in value.items()]
        else:
            lines.append(f"{key} = {quoted(value)}")
    return "\n".join(lines) + "\n"


def _toml_key(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else quoted(key)
