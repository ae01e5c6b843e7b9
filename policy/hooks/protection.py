"""Keeps a coding agent's tools from turning its own guard off. No policy can loosen this."""

import glob
import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import policy
from policy.hooks.agents import AGENTS
from policy.mcp.paths import mentions
from policy.mcp.protected_files import ProtectedFiles
from policy.settings.folder import Settings
from policy.values.commands import commands_of

_READERS = frozenset({"Read", "Grep", "Glob", "LS"})
_LISTERS = frozenset({"Glob", "LS"})
_TEXTS = {
    "Write": ("content", "contents"),
    "Edit": ("old_string", "new_string"),
    "MultiEdit": ("edits",),
    "NotebookEdit": ("new_source",),
    "Grep": ("pattern",),
    "Bash": ("description",),
    "Monitor": ("description",),
    "Agent": ("description", "prompt"),
    "Task": ("description", "prompt"),
    "WebFetch": ("prompt",),
    "WebSearch": ("query",),
    "ReportFindings": ("findings",),
    "TaskCreate": ("subject", "description", "activeForm"),
    "TaskUpdate": ("subject", "description", "activeForm"),
    "TodoWrite": ("todos",),
    "AskUserQuestion": ("questions",),
    "ExitPlanMode": ("plan", "planFilePath"),
}
"""The arguments of the agents' own tools that are known to name no file for the tool to touch."""
_COMMAND = re.compile(r"(?i)(?:command|cmd|script|shell|args|argv)s?$")
_WORKING_FOLDER = ("cwd", "working_directory")
"""Where Cursor's `Shell` runs. To name the agent's own folder there is no more than to omit it."""
_SHELLS = frozenset({"sh", "bash", "zsh", "dash", "ksh", "fish", "eval", "su", "watch"})
_PLAIN_GIT_FLAGS = frozenset({"--", "-A", "--all", "-u", "--update", "-s", "--short"})
"""Others may print a file, or stage the keys in spite of `.gitignore`."""
_QUOTING = re.compile(r"""\\\n|\$?["']|\\""")
_DEEDBOOK = re.compile(
    r"(?i)(?<![\w.])(?<!\w-)(?:deedbook(?![\w./-])|policy[./]cli\b)"
    r"|\b(?:python|pypy|uv\s+run)[^;&|]{0,200}?\s-\w*m\s*policy\b"
    r"|\bimport\s+policy\b|\bfrom\s+policy[\w.]*\s+import\b"
)
"""The program by its name or path, or its package by way of Python."""
_AGENT_SETTINGS = re.compile(
    r"/\.(?:claude|cursor)/(?!(?:plans|projects|worktrees)/)|/\.claude\.json/|/bin/deedbook/$"
    r"|^(?:/private)?/etc/(?:claude-code|cursor)/"
    r"|^/library/application support/(?:claudecode|cursor)/"
)
"""Hooks can be set in most files of these folders. The exceptions hold the agent's own work."""
_MOST_MATCHES = 1000


def why_protected(
    folder: Path, settings: Settings, bases: list[str], tool: str, arguments: dict[str, Any]
) -> str | None:
    """Why a tool may not be called with these arguments. `bases` are where the agent works."""
    if tool == "StructuredOutput":  # the agent's final answer, in fields that its user has named
        return None
    given = {key: value for key, value in arguments.items() if key not in _TEXTS.get(tool, ())}
    if tool == "Grep" and not (given.get("path") or given.get("file_path")):
        given["path"] = "."
    lines = {key: str(value) for key, value in given.items() if _COMMAND.search(key)}
    unquoted = {"commands": [_QUOTING.sub("", line) for line in lines.values()]}
    if any(map(_DEEDBOOK.search, unquoted["commands"])):
        return "the command may run `deedbook`"
    paths = dict(given)
    deep = {k: v for k, v in given.items() if not (k in _WORKING_FOLDER and v in bases)}
    for key, line in lines.items():
        if isinstance(given[key], str) and (commands := _literal_commands(line)):
            # A pipe could hand a listed folder to a command that does reach into it.
            reaching = [x for x in commands if "|" in line or not _is_shallow(x, bases)]
            del paths[key], deep[key]
            paths |= _words(key, commands)
            deep |= _words(key, reaching)
    files = ProtectedFiles(folder, settings, bases)
    if tool in _LISTERS or re.split("__|:", tool)[-1] in settings.mcp.shallow_tools:
        deep = {}
    reason = files.refusal(deep) or files.refusal({**unquoted}, shallow=True)
    if reason is None and deep != paths:
        reason = files.refusal(paths, shallow=True)
    if reason is None and tool not in _READERS and _names_the_hook([paths, unquoted], bases):
        return "an argument points into the agent's hook settings, or the code that they run"
    return reason


def _literal_commands(line: str) -> list[list[str]]:
    """The line's commands if each word is known exactly, so that a quoted `/` is no folder.

    A word that is handed to another shell is a line itself, and so is not known.
    """
    commands = commands_of(line)
    programs = (word.rpartition("/")[2] for command in commands for word in command)
    return commands if _SHELLS.isdisjoint(programs) else []


def _is_shallow(command: list[str], bases: list[str]) -> bool:
    """Whether the command neither shows nor changes the files in a folder that it names."""
    match command:
        case ["ls" | "df" | "echo" | "tr", *_]:
            return True
        case ["git", "add" | "status", *rest]:
            return all(word in _PLAIN_GIT_FLAGS for word in rest if word.startswith("-"))
        case ["cd", place]:
            return place in bases
    return False


def _words(key: str, commands: list[list[str]]) -> dict[str, Any]:
    words = dict.fromkeys(word for command in commands for word in command)
    return {f"{key}_{number}": word for number, word in enumerate(words)}


def _names_the_hook(arguments: object, bases: list[str]) -> bool:
    """A folder above these files may be named, since the project itself is one."""
    places = tuple(_folded(os.path.realpath(each)) for each in _places(bases))
    paths = map(_folded, _readings(arguments, bases))
    return any(path.startswith(places) or _AGENT_SETTINGS.search(path) for path in paths)


def _places(bases: list[str]) -> Iterator[str]:
    """Deedbook's code, and the settings' files, which may be links to anywhere."""
    installed = Path(policy.__file__).parent.parent
    yield from (f"{installed}/{package}" for package in ("policy", "audit", "redaction"))
    for base in (*bases, Path.home()):
        yield from (f"{base}/{agent.settings_file}" for agent in AGENTS.values())
        yield f"{base}/.claude/settings.local.json"
    if moved := os.environ.get("CLAUDE_CONFIG_DIR"):
        yield f"{moved}/settings.json"


def _readings(arguments: object, bases: list[str]) -> Iterator[str]:
    for mention in mentions(arguments):
        for base in bases or ["/"]:
            found = [mention.text]
            if mention.is_pattern:
                found += islice(glob.iglob(mention.text, root_dir=base), _MOST_MATCHES)  # noqa: PTH207
            for path in (os.path.join(base, each) for each in found):  # noqa: PTH118
                yield os.path.normpath(path)
                if "/" in mention.text or os.path.lexists(path):
                    yield os.path.realpath(path)


def _folded(path: str) -> str:
    return f"/{path.casefold().strip('/')}/"
