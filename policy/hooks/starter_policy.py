"""The policy that `deedbook init --hook` writes for review."""

import json
import os
import re
from pathlib import Path
from string import Template

from policy.hooks.agents import PRIVATE_FILES

_SHARED = r"""
# Records hold each call's parameters, redacted, but not the text of your files.
[[action]]
match = "*"
audit = "params"

[[action]]
match = $writers
mask = ["content", "old_string", "new_string", "edits"]

# These commands run at once. Any other line needs an approval. A listed command may take any
# arguments, so add only those that you would run unread. `git diff` and `git log` can write any
# file, and `git diff` can print any: those forms are excepted, and so are quotes, which hide them.
[[action]]
match = "$shell"
expose = true
approvers = ["owner"]
approval_unless.command.command = ["git status", "git diff", "git log", "ls", "pwd"]
approval_unless.command.except.regex = [
  '''.*["'\\].*''',
  '.*git\s[^;&|]*(--ou|--no-i|\s/|[\s/]\.\.).*',
]

# Files are read and written only inside the project, and in the agent's own folders for it.
[[action]]
match = "Read"
expose = true
where.file_path.under = $readable
where.file_path.except.glob = $unreadable
hint = "Only the project's files may be read, and no .env file."

# Git and the agent run the programs that these excepted files name.
[[action]]
match = $writers
expose = true
where.file_path.under = $writable
where.file_path.except.glob = ["**/.git/**", "**/.mcp.json"]
hint = "Only the project's files may be changed, and neither .git nor .mcp.json."

# Later sessions have no label, and obey the agent's instructions and memory. So a change to those
# needs an approval.
[[action]]
match = $writers
approvers = ["owner"]
approval_unless.file_path.under = $unasked
approval_unless.file_path.except.glob = [
  "**/CLAUDE.md", "**/CLAUDE.local.md", "**/AGENTS.md", "**/.cursorrules",
]

[[action]]
match = $searchers
expose = true
where.path = { under = $project, except = { glob = $private }, optional = true }
where.file_path = { under = $project, except = { glob = $private }, optional = true }
hint = "Only the project's files may be searched, and no .env file."

# Anyone can write a web page, so reading one labels the session.
[[action]]
match = ["WebFetch", "WebSearch"]
expose = true
labels = ["untrusted"]

# From then on, whatever could send data out needs an approval, unless you typed the URL.
[[action]]
match = "WebFetch"
after = { labels = ["untrusted"], unless_known = ["url"], approvers = ["owner"] }

[[action]]
match = $senders
after = { labels = ["untrusted"], approvers = ["owner"] }

# The tools of MCP servers. Name those that you trust, and remove the "#".
# [[action]]
# match = $mcp
# expose = true
# labels = ["untrusted"]
"""
_CLAUDE_CODE_ONLY = """
[[action]]
match = "NotebookEdit"
expose = true
mask = ["new_source"]
where.notebook_path = { under = $project }

# A subagent's own tools are checked one by one, unless it runs on another machine.
[[action]]
match = ["Agent", "Task"]
expose = true
where.isolation = { one_of = ["worktree"], optional = true }
hint = "A subagent must run on this machine."

# These touch nothing outside the conversation.
[[action]]
match = [
  "AskUserQuestion", "EnterPlanMode", "ExitPlanMode", "Skill", "ToolSearch", "WaitForMcpServers",
  "ReportFindings", "StructuredOutput",
  "TodoWrite", "TaskCreate", "TaskGet", "TaskList", "TaskUpdate", "TaskOutput", "TaskStop",
]
expose = true
"""
_HEADING = "# What the coding agent may do. A tool that no entry exposes is denied.\n"
_CLAUDE_CODE_MCP = ["mcp__*", "ListMcpResourcesTool", "ReadMcpResource*Tool"]
_TOOLS = {
    "claude": ("Bash", _CLAUDE_CODE_MCP, ["Write", "Edit", "MultiEdit"], ["Grep", "Glob"]),
    "cursor": ("Shell", ["MCP:*"], ["Write", "Delete"], ["Grep"]),
}


def hook_policy(agent: str, project: Path) -> str:
    """The text of a starter policy for the agent with this key, working in `project`."""
    shell, mcp, writers, searchers = _TOOLS[agent]
    values: dict[str, object] = {"project": project, "writers": writers, "searchers": searchers}
    values |= {"mcp": mcp, "senders": [shell, *mcp], "private": PRIVATE_FILES}
    values |= dict.fromkeys(("readable", "writable", "unasked"), project)
    values["unreadable"] = PRIVATE_FILES
    text = _HEADING + _SHARED
    if agent == "claude":
        values |= _claude_code_folders(project)
        text += _CLAUDE_CODE_ONLY
    quoted = {k: json.dumps(v, ensure_ascii=False, default=str) for k, v in values.items()}
    return Template(text).substitute(quoted, shell=shell)


def _claude_code_folders(project: Path) -> dict[str, object]:
    """Claude Code uses its file tools on its plans, its memory, and output that it has saved.

    Beside them lie the transcripts of other sessions, with the web pages that those have read.
    """
    name = re.sub("[^A-Za-z0-9]", "-", str(project))
    home = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude").absolute()
    moved = os.environ.get("CLAUDE_CODE_TMPDIR")
    roots = [moved] if moved else ["/tmp", os.environ.get("TMPDIR")]  # noqa: S108
    temporary = (Path(each, f"claude-{os.getuid()}", name).absolute() for each in roots if each)
    unasked, kept = [project, home / "plans", *dict.fromkeys(temporary)], home / "projects" / name
    return {
        "unasked": unasked,
        "writable": [*unasked, kept / "memory"],
        "readable": [*unasked, kept],
        "unreadable": [*PRIVATE_FILES, f"**/{name}/**.jsonl"],
    }
