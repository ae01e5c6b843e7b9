"""`deedbook hook`: answers one event of a coding agent's hook, from stdin.

An agent blocks a tool only on a denial or on exit code 2, and runs it after any other failure. So
whatever goes wrong here, a signal and a hang included, ends the process with 2.
"""

import gc
import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Annotated, NoReturn

import msgspec
import typer

from policy.cli import context, options
from policy.hooks.agents import HOOK_SECONDS, NO_OBJECTION, Json

if TYPE_CHECKING:
    from policy.identity.authority import Grant

app = typer.Typer()

_BLOCK = 2
_PATIENCE = HOOK_SECONDS - 10
_LARGEST_PAYLOAD = 64 * 2**20


@app.command()
def hook(
    ctx: typer.Context,
    id: options.As = None,
    scope: options.Selectors = [],  # noqa: B006 - typer copies it
    role: options.Roles = None,
    permission: options.Permissions = None,
    tenant: options.Tenant = None,
    where: options.Where = None,
    budget: options.Budget = None,
    session: Annotated[
        str | None,
        typer.Option(help="Hooks with one name share --budget. Default: the agent's session."),
    ] = None,
    observe: options.Observe = False,
) -> None:
    """Answer a coding agent's hook. `deedbook init --hook` prints the settings that run this."""
    gc.disable()  # the agent waits for this process, which ends before garbage could matter
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(number, lambda *_: _block("the hook was stopped by a signal"))
    threading.Timer(_PATIENCE, _block, [f"there was no answer in {_PATIENCE} seconds"]).start()
    caller = partial(options.caller, id, scope, role, permission, tenant, where, budget)
    try:
        answer = _answer(ctx, lambda named: caller(session or named), observe)
        sys.stdout.buffer.write(msgspec.json.encode(answer) + b"\n")
        sys.stdout.flush()
    except typer.Exit:  # it has said why
        os._exit(_BLOCK)
    except BaseException as error:
        try:
            _block(_cause(error))
        finally:
            os._exit(_BLOCK)
    os._exit(0)


def _answer(ctx: typer.Context, caller_in: Callable[[str], "Grant | str"], observe: bool) -> Json:
    from audit.errors import AuditError
    from policy.enforcer import Enforcer
    from policy.hooks.answers import HookAnswers
    from policy.hooks.events import HookEvent, HookPayload, UnreadablePayload, well_formed
    from policy.sidecar.asgi import json_body
    from policy.versions.recording import share_load

    body = sys.stdin.buffer.read(_LARGEST_PAYLOAD + 1)
    if len(body) > _LARGEST_PAYLOAD:
        raise UnreadablePayload(f"the payload is larger than {_LARGEST_PAYLOAD} bytes")
    payload = json_body.decode(well_formed(body), HookPayload)
    if not (payload.cwd or payload.workspace_roots):
        payload.cwd = os.getcwd()  # noqa: PTH109
    if (event := HookEvent.of(payload)) is None:
        return NO_OBJECTION
    caller = caller_in(event.session)
    with Enforcer(context.folder(ctx), context.settings(ctx), observe=observe) as enforcer:
        share_load(enforcer.log, enforcer.rulebook, event.session)
        grants = enforcer.tokens.verify(caller) if isinstance(caller, str) else (caller,)
        answers = HookAnswers(enforcer)
        answer = answers.answer(event, grants)
        if event.moment == "prompt":  # no process stays to time out what was never reported
            with suppress(AuditError):
                answers.calls.expire()
    return answer


def _cause(error: BaseException) -> str:
    """The model reads this, so an unexpected error is only named."""
    from audit.errors import AuditError
    from policy.errors import Denied, PolicyError
    from policy.hooks.events import UnreadablePayload
    from policy.http.problems import Problem

    if isinstance(error, Denied):
        return error.reason
    worded = isinstance(error, PolicyError | AuditError | Problem | UnreadablePayload | OSError)
    return str(error) if worded or type(error) is ValueError else type(error).__name__


def _block(cause: str) -> NoReturn:
    try:
        os.write(2, f"deedbook: blocked, since it could not be checked: {cause}\n".encode())
    finally:
        os._exit(_BLOCK)
