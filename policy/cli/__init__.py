"""The `deedbook` command. Only the module of the command that runs is imported."""

import atexit
import gc
import importlib
import os
import signal
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

COMMANDS = {
    "demo": "Run guarded calls here, and show what the ledger holds.",
    "init": "Write starter settings and policy files.",
    "doctor": "Probe everything that is configured.",
    "serve": "Run the sidecar: the same guard and ledger over HTTP.",
    "console": "Print a link that signs you in to the sidecar's console.",
    "mcp": "Guard an MCP server.",
    "hook": "Answer a coding agent's hook.",
    "redact": "Remove secrets and personal data from text.",
    "audit": "Query, export and verify the ledger.",
    "policy": "List, check, test, suggest and replay policy.",
    "token": "Issue, delegate, list and revoke tokens.",
    "approvals": "List, grant and reject requests for approval.",
    "history": "List and clear the histories of sessions.",
    "witness": "Cosign another party's ledger, so that it cannot be rewritten.",
    "keys": "List and rotate keys.",
}
"""Each is the `app` of the module of its name."""
_START_UP_OBJECTS = 250_000
"""A command that opens the ledger makes about 150,000."""


class _Commands(TyperGroup):
    def __init__(self, **options: Any) -> None:
        listed = [TyperCommand(name, help=text) for name, text in COMMANDS.items()]
        super().__init__(**{**options, "commands": listed})

    def resolve_command(self, ctx: Any, args: list[str]) -> tuple[str | None, Any, list[str]]:
        name, _, rest = super().resolve_command(ctx, args)
        chosen = importlib.import_module(f"policy.cli.{name}").app
        chosen.rich_markup_mode = None
        group = typer.main.get_group(chosen)  # `get_command` would add options for completion
        first, *others = group.commands.values()
        return name, group if others or group.callback else first, rest

    def invoke(self, ctx: Any) -> Any:
        try:
            try:
                return super().invoke(ctx)
            finally:
                sys.stdout.flush()
        except BrokenPipeError:  # Typer would exit with 1, which here means tampering or a denial
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(128 + signal.SIGPIPE)


app = typer.Typer(
    cls=_Commands,
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # its tracebacks can print local variables
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(enabled: bool) -> None:
    if enabled:
        from importlib.metadata import version

        print(f"deedbook {version('deedbook')}")
        raise typer.Exit


@app.callback()
def _root(
    ctx: typer.Context,
    directory: Annotated[
        Path | None,
        typer.Option(
            "-C", "--directory", help="The folder to use. Default: DEEDBOOK_DIR, else this one."
        ),
    ] = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Authorize each call, keep secrets out of its errors, and prove who did what."""
    ctx.obj = directory


def _put_off_collection() -> None:
    """Spare a command the collector's walks over its imports, as they load and again at exit."""
    usual = gc.get_threshold()

    def resume(phase: str, _: object) -> None:
        if phase == "stop":
            gc.callbacks.remove(resume)
            if gc.get_threshold()[0] == _START_UP_OBJECTS:  # a server sets its own
                gc.set_threshold(*usual)

    if usual[0] != _START_UP_OBJECTS:
        gc.set_threshold(_START_UP_OBJECTS)
        gc.callbacks.append(resume)
        atexit.register(gc.freeze)


def _answer_plain_hook(words: list[str]) -> None:
    """Run `[-C FOLDER] hook FLAGS` without Typer's parser. It returns for any other line."""
    directory = None
    if words[:1] in (["-C"], ["--directory"]) and words[2:]:
        directory, words = Path(words[1]), words[2:]
    if words[:1] == ["hook"]:
        from policy.cli.hook import hook
        from policy.cli.hook.plain_flags import read_flags

        if (flags := read_flags(hook, words[1:])) is not None:
            hook(typer.Context(TyperCommand("deedbook"), obj=directory), **flags)


def main() -> None:
    """Run the command line, and turn expected errors into a message and an exit code."""
    _put_off_collection()
    try:
        _answer_plain_hook(sys.argv[1:])
        app(prog_name="deedbook")
    except Exception as error:
        from audit.errors import AuditError, Retained
        from policy.errors import Denied, PolicyError

        if not isinstance(error, PolicyError | AuditError | ValueError | OSError):
            raise
        refused = isinstance(error, Denied | Retained)
        print(f"deedbook: {error.reason if isinstance(error, Denied) else error}", file=sys.stderr)
        sys.exit(1 if refused else 2)
