"""Asks an action's `policy=` functions and Rego rules, for each principal of the chain."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from msgspec.structs import replace

from policy.calls.context_params import without_context, without_named_context
from policy.calls.description import CallDescription
from policy.declarations.declaration import Declaration
from policy.declarations.guard import Guard, display
from policy.errors import Denied, hint_of
from policy.identity.authority import Grant
from policy.identity.call import Call, detached
from policy.refusal import Refusal
from policy.values.limits import ABSENT, inside
from policy.waiting.modes import WaitMode
from redaction.known_values import MASKED

_UNCHOSEN = (
    "it has hidden parameters, which an OPA server may log: set hidden_params to"
    ' "send" or "placeholder" under [rego] in deedbook.toml'
)
_REPEATED = (
    "a hidden value is repeated where an OPA server would see it: mask it there too, or set"
    ' hidden_params to "send" under [rego] in deedbook.toml'
)


View = Callable[[Declaration, Mapping[str, Any]], Mapping[str, Any]]
"""Gives parameters the names by which a declaration knows them."""


Answers = dict[Declaration, Refusal | None]


async def ask_policies(
    call: CallDescription,
    params: Mapping[str, Any],
    mode: WaitMode,
    view: View | None = None,
    *,
    every: bool = False,
) -> Answers:
    """What each declaration's policy says of `params`. Unless `every`, a firm no is the last."""
    view = view or (call.code.seen_by if call.code else _as_given)
    answers: Answers = {}
    for declared in call.guard.declarations:
        if declared.policy is not None:
            answers[declared] = refusal = await ask_policy(call, declared, params, view, mode)
            if refusal and not (every or call.guard.only_observes(refusal)):
                break
    return answers


def _as_given(_: Declaration, params: Mapping[str, Any]) -> Mapping[str, Any]:
    return params


async def ask_policy(
    call: CallDescription,
    declared: Declaration,
    params: Mapping[str, Any],
    view: View,
    mode: WaitMode,
) -> Refusal | None:
    """What one declaration's policy says, for the first principal of the chain that it refuses."""
    policy, hint = declared.policy, declared.hint
    for grant in call.authority.grants:
        try:
            if callable(policy):
                seen = view(declared, without_named_context(params, declared))
                said = await _ask_function(policy, call.view(grant, seen), mode)
            else:
                said = await _ask_rule(call, declared, grant, params, view, mode)
        except Exception as error:
            if type(error) is Denied and error.record_id is None:  # not a nested call's
                told = "" if call.guard.sensitive else call.disclosure.text(error.reason)
                said = told or "it said no"
                hint = hint_of([error.hint and call.disclosure.text(error.hint), hint])
            else:
                said = f"it failed: {call.disclosure.narrate(error)}"
        if said:
            reason = f"the policy `{display(policy)}` refused `{grant.principal.id}` ({said})"
            return replace(declared.refusal("rule", reason), hint=hint)
    return None


async def _ask_function(policy: Callable[[Call], Any], call: Call, mode: WaitMode) -> str | None:
    answer = await mode.resolve(policy(call))
    if answer is True:
        return None
    return "it returned False" if answer is False else f"it returned a {type(answer).__name__}"


async def _ask_rule(
    call: CallDescription,
    declared: Declaration,
    grant: Grant,
    params: Mapping[str, Any],
    view: View,
    mode: WaitMode,
) -> str | None:
    """Parameters are withheld under the call's own names, and only then renamed."""
    rule, whole, params = str(declared.policy), params, without_context(params, [declared])
    rules, choice = call.rulebook.rules, call.rulebook.rego.hidden_params
    if rules.remote and choice != "send":
        from policy.calls.opa_input import OpaWithholding

        withholding = OpaWithholding(call)
        if choice is None and call.guard.hides:
            return _UNCHOSEN
        params = withholding.params(params)
        extras = {name: withholding.told(v) for name, v in _extras(call, params, view).items()}
        if withholding.is_repeated_in([params, *extras.values()]):
            return _REPEATED if choice else _UNCHOSEN
        if choice is None and withholding.has_masked:
            return _UNCHOSEN
    else:
        extras = _extras(call, whole, view)
    document = _rule_input(call, grant, view(declared, params), extras)
    if "after" in call.face.honours and call.rulebook.reads_labels:
        document["context"]["labels"] = await mode.block(partial(_labels, call, declared))
    if mode.awaits and rules.remote:
        return await rules.refusal_async(rule, document, trusted_json=call.face.from_json)
    return rules.refusal(rule, document, trusted_json=call.face.from_json)


def _labels(call: CallDescription, declared: Declaration) -> list[str]:
    history = call.services.history
    id = history.session_of(call.authority)
    session = history.read(lambda state: history.open(state, id))
    return sorted(session.carried(observed=declared.observe))


def _extras(call: CallDescription, params: Mapping[str, Any], view: View) -> dict[str, Any]:
    """What a rule sees beside the call and its caller."""
    guard, asked = call.guard, call.request
    if guard.resource is not None:
        params = view(next(d for d in guard.declarations if d.resource is not None), params)
    return {
        "properties": asked.get("subject", {}).get("properties", {}),
        "context": asked.get("context", {}),
        "resource": asked.get("resource") if guard.resource is None else resource_of(guard, params),
    }


def _rule_input(
    call: CallDescription, grant: Grant, params: Mapping[str, Any], extras: Mapping[str, Any]
) -> dict[str, Any]:
    """AuthZEN's shape. A request may add to it, but never overrides what the checks have used."""
    guard, who, caller = call.guard, grant.principal, call.authority.caller
    properties = {"roles": sorted(who.roles), "permissions": sorted(who.permissions)}
    told = {"tenant": caller.tenant, "version": who.version, "attestation": who.attestation}
    context = {
        "session": caller.session,
        "conversation": caller.conversation,
        "group": caller.group,
    }
    document = {
        "subject": {
            "type": call.request.get("subject", {}).get("type", "user"),
            "id": who.id,
            "properties": {**extras["properties"], **properties, **_given(told)},
        },
        "action": {"name": guard.action, "properties": params},
        "context": {**extras["context"], **_given(context), "names": list(guard.names)},
    }
    if extras["resource"] is not None:
        document["resource"] = extras["resource"]
    return document


def resource_of(guard: Guard, params: Mapping[str, Any]) -> Any:
    """The declared resource of a call.

    Raises if a parameter is missing: a rule that saw half a resource might allow too much.
    """

    def read(path: str) -> Any:
        value: Any = params
        for step in path.split("."):
            value = value if value is MASKED else inside(value, step)
        if value is ABSENT:
            raise LookupError(f"the resource needs `{path}`, which the call lacks")
        return value

    declared = guard.resource
    if isinstance(declared, str):
        return read(declared)
    if not isinstance(declared, Mapping):
        return declared and declared(detached(params))
    properties = {name: read(path) for name, path in declared["properties"].items()}
    return {**declared, "properties": properties} | (
        {"id": read(declared["id"])} if "id" in declared else {}
    )


def _given(fields: Mapping[str, str | None]) -> dict[str, str]:
    return {key: value for key, value in fields.items() if value is not None}
