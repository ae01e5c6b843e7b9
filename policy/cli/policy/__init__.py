"""`deedbook policy`: list, explain, check and build the policy."""

from typing import Annotated, Any

import msgspec
import typer

from audit.exports.table import aligned
from audit.model.admin import QUERY
from audit.system.escaping import visible
from policy.calls.decisions import preview
from policy.cli import context, imports, options
from policy.cli.audit_options import record_read
from policy.cli.output import emit
from policy.cli.policy import history, review, rollout, tools
from policy.cli.token import TokenFormat
from policy.deciding.decision import Decision, strictest
from policy.declarations.action import Action
from policy.declarations.guard import Guard, display
from policy.declarations.rulebook import Rulebook
from policy.decorating.explanation import action_of, actions_named, known_actions
from policy.decorating.lookup import described_calls
from policy.enforcer import Enforcer
from policy.identity.authority import Authority, Grant
from policy.identity.principal import Principal
from policy.identity.scope import Scope
from policy.rollout.mistakes import mistakes
from policy.settings.mcp import McpSettings

app = typer.Typer(help="List, check, test, suggest and replay policy.", no_args_is_help=True)
app.add_typer(history.app)
app.add_typer(rollout.app)
app.add_typer(tools.app)


def _rulebook(ctx: typer.Context) -> Rulebook:
    return Rulebook(context.folder(ctx), context.settings(ctx).rego)


ActionName = Annotated[str, typer.Argument(help="An action's name, such as Payments.refund.")]


@app.command("list")
def entries(ctx: typer.Context, modules: imports.Modules = None) -> None:
    """Show each entry of the policy files, and with --import each action in the code."""
    rulebook = _rulebook(ctx)
    imports.load(context.folder(ctx), modules)
    rows = [
        (entry.selector, entry.expose, entry.declaration.source, entry.declaration.said().items())
        for entry in rulebook.entries
    ]
    for guard in map(rulebook.merge, known_actions()):
        said = [(part.field, part.value) for part in guard.parts]
        rows.append((guard.action, rulebook.exposes(guard.action), "code", said))  # type: ignore[arg-type]
    if not rows:
        context.say("There is no policy file. Run `deedbook init`, or give --import MODULE.")
        return
    table = [
        (
            name,
            "yes" if exposed else "no",
            source,
            "; ".join(f"{k} = {display(v)}" for k, v in said),
        )
        for name, exposed, source, said in rows
    ]
    emit(aligned([("ACTION", "EXPOSED", "SOURCE", "DECLARES"), *table]))
    print(f"\nDigest of the policy files: {rulebook.digest}")


@app.command()
def explain(ctx: typer.Context, action: ActionName, modules: imports.Modules = None) -> None:
    """Show all that guards an action, and where each part was declared."""
    rulebook = _rulebook(ctx)
    imports.load(context.folder(ctx), modules)
    for line in str(rulebook.merge(_declared(rulebook, action))).splitlines():
        print(visible(line))
    print(f"  exposed: {'yes' if rulebook.exposes(action) else 'no'}")


@app.command()
def who(
    ctx: typer.Context,
    action: ActionName,
    modules: imports.Modules = None,
    format: TokenFormat = "table",
) -> None:
    """List the live tokens whose scopes, roles and permissions let them call an action."""
    imports.load(context.folder(ctx), modules)
    with context.enforcer(ctx) as enforcer:
        guard = enforcer.rulebook.merge(_declared(enforcer.rulebook, action))
        record_read(ctx, enforcer.log, QUERY, {"action": action})
        review.show_holders(enforcer, guard, format)


def _declared(rulebook: Rulebook, name: str) -> Action:
    action = action_of(name)
    if not action.declarations and not rulebook.matching(action):
        context.fail(f"nothing declares {visible(name)}; for actions in code, give --import", 1)
    return action


@app.command()
def check(
    ctx: typer.Context,
    action: Annotated[str | None, typer.Argument(help="Try one call of this action.")] = None,
    modules: imports.Modules = None,
    who: Annotated[str | None, typer.Option("--as", help="The caller's id.")] = None,
    role: options.Roles = None,
    permission: options.Permissions = None,
    tenant: options.Tenant = None,
    scope: Annotated[list[str] | None, typer.Option(help="A selector. Default: all.")] = None,
    param: Annotated[list[str] | None, typer.Option(help="NAME=VALUE: JSON, or else text.")] = None,
    params: Annotated[str | None, typer.Option(help="All parameters, as a JSON object.")] = None,
    resource: Annotated[str | None, typer.Option(help="A rule's resource, as JSON.")] = None,
) -> None:
    """Check the policy files, or try one call without running or recording it.

    Exit 1 if a label, action, MCP tool or parameter does not exist. With ACTION, exit 1 unless
    the call is allowed.
    """
    loaded = imports.load(context.folder(ctx), modules)
    if action is None:
        _check_files(ctx, list(imports.reachable(loaded)) if loaded else None)
        return
    if who is None:
        context.fail("say who calls, with --as ID")
    principal = Principal(who, roles=role or (), permissions=permission or (), tenant=tenant)
    given = options.read_json("--params", params or "{}")
    if not isinstance(given, dict):
        context.fail("--params takes a JSON object")
    with Enforcer.open(context.folder(ctx), ledger="memory:") as enforcer:
        authority = Authority(enforcer.services, (Grant(principal, Scope(scope or "*")),))
        arguments = given | dict(map(_parameter, param or ()))
        request = {"resource": options.read_json("--resource", resource)} if resource else {}
        if _is_a_tool(enforcer.settings.mcp, action):
            calls = [tools.tool_call(enforcer, authority, action, arguments)]
        else:
            _declared(enforcer.rulebook, action)
            calls = described_calls(authority, action, arguments, request)
        _tell(strictest(map(preview, calls)), calls[0].guard)


def _is_a_tool(settings: McpSettings, action: str) -> bool:
    return settings.names_a_server and not settings.is_other(action) and not actions_named(action)


def _parameter(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        context.fail("--param takes NAME=VALUE")
    try:
        return name, msgspec.json.decode(value)
    except msgspec.DecodeError:
        return name, value


def _tell(decision: Decision, guard: Guard) -> None:
    for refusal in decision.refusals:
        asks = decision.effect == "ask"
        print(visible(refusal.reason.removeprefix("it ") if asks else f"denied: {refusal.reason}"))
    for refusal in decision.would_deny:
        print(visible(f"would be denied, but is only observed: {refusal.reason}"))
    if guard.fields & {"after", "quota", "requires"}:
        context.say("This is the answer for a new session, with no label and no earlier call.")
    if not decision:
        raise typer.Exit(1)
    rules = "".join(f"; the policy `{display(policy)}` allowed it" for policy, _ in guard.policies)
    print(visible(f"allowed: it passes {'; '.join(guard.sources)}{rules}"))
    if guard.cost is not None:
        context.say("Its cost would be charged to the caller's budgets, which were not checked.")


def _check_files(ctx: typer.Context, actions: list[Action] | None) -> None:
    rulebook, settings = _rulebook(ctx), context.settings(ctx)
    rulebook.load_rules()
    exposed = [Action(entry.selector) for entry in rulebook.entries if entry.expose]
    guards = [rulebook.guard(action) for action in (*known_actions(), *exposed)]
    problems = [f"{guard.action}: {guard.fault}" for guard in guards if guard.fault]
    if settings.mcp.names_a_server:
        from policy.mcp import probe

        offers = probe.ask_servers(folder := context.folder(ctx), settings)
        problems += probe.problems(folder, settings, rulebook, offers, actions or ())
        actions = actions and [*actions, *map(Action, probe.offered_actions(offers))]
    problems += mistakes(rulebook, actions)
    for problem in dict.fromkeys(problems):
        print(visible(problem))
    if problems:
        raise typer.Exit(1)
    context.say(f"The policy is sound. Entries: {len(rulebook.entries)}.")


@app.command()
def build(ctx: typer.Context, modules: imports.Modules = None) -> None:
    """Have `opa` compile the Rego in policies/ to a plan that runs with no `opa`."""
    from policy.rego.opa import build as plans

    rulebook = _rulebook(ctx)
    imports.load(context.folder(ctx), modules)
    guards = [Guard(action) for action in known_actions()]
    in_code = {rule for guard in guards for rule, _ in guard.policies if isinstance(rule, str)}
    context.say(f"wrote {plans.build(rulebook.folder, rulebook.rule_names() | in_code)}")
