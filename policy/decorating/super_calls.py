"""`super()` inside a body: the same call, with its limits checked again."""

from collections.abc import Mapping, Sequence
from functools import partial
from operator import is_
from typing import Any

from msgspec.structs import replace

from policy.calls.invocation import Invocation
from policy.calls.policies import ask_policies
from policy.deciding import checks
from policy.deciding.decision import Facts, decide
from policy.decorating.code_action import CodeAction
from policy.decorating.guarded_function import GuardedFunction
from policy.errors import ParameterError
from policy.identity.authority import Authority
from policy.identity.context import CURRENT, AnyContext, restore
from policy.refusal import Refusal
from policy.secrecy.hidden_values import SCALARS
from policy.waiting.modes import WaitMode


def position_in_call(current: AnyContext, guarded: GuardedFunction, args: tuple[Any, ...]) -> int:
    """The function's position in the running call's `super()` chain, or 0 for a new call."""
    invocation = current.invocation
    action = invocation and not invocation.ended and invocation.code
    if (
        not invocation
        or not action
        or guarded not in action.guarded_functions[current.position + 1 :]
    ):
        return 0
    same = bool(args) and args[0] is invocation.target if action.bound else not guarded.bound
    return int(action.guarded_functions.index(guarded)) if same else 0


async def continue_call(
    current: AnyContext,
    guarded: GuardedFunction,
    position: int,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    mode: WaitMode,
) -> tuple[Any, BaseException | None]:
    """Run a base's method as part of the running call, checking its limits again.

    Failures come back as they are: the override may handle them, and the call narrates them.
    """
    invocation = current.invocation
    assert invocation is not None
    code = _code_of(invocation)
    own, binder = args[: code.bound], code.binder_at(guarded)
    try:
        given = binder.bind(*args[len(own) :], **kwargs)
    except TypeError as error:
        return None, ParameterError(invocation.disclosure.text(str(error)))
    envelope = invocation.envelope
    if envelope is not None:
        given = {name: envelope.unseal(value) for name, value in given.items()}
    if refusals := await _refusals(current, invocation, guarded, given, mode):
        return None, invocation.refuse_midway(*refusals)
    invocation.disclosure.learn(given)
    token = CURRENT.set(replace(current, position=position))
    try:
        if envelope is not None:
            rest, kwargs = binder.arguments(envelope.seal(given, binder.star), len(args) - len(own))
            args = (*own, *rest)
        result = guarded.function(*args, **kwargs)
        return await result if mode.awaits else result, None
    except BaseException as error:
        return None, error
    finally:
        restore(token)


async def _refusals(
    current: AnyContext,
    invocation: Invocation,
    guarded: GuardedFunction,
    given: Mapping[str, Any],
    mode: WaitMode,
) -> Sequence[Refusal]:
    """Decide the call again with the arguments that `super()` was given."""
    guard, first = invocation.guard, invocation.params
    authority: Authority = current.authority or invocation.authority
    if authority.missing and not guard.observing:
        return [Refusal("principal", authority.missing)]
    params = {**first, **given}
    facts = Facts(invocation.face, invocation.why_invalid() or authority.why_invalid())
    decision = decide(guard, authority.grants, params, facts)
    invocation.note(decision.would_deny)
    if decision.effect == "deny":
        return decision.refusals
    if _are_unchanged(given, first):
        return ()
    reservation = invocation.reservation
    if invocation.ended:  # just now, on another thread, and its reservation may be gone
        return [Refusal("invalid", "super() was called while the call ended")]
    exceeded = reservation.why_exceeded(params) if reservation else None
    if standing := invocation.standing(exceeded):
        return standing
    if checks.subject_of(guard, params) != checks.subject_of(guard, first):
        reason = "super() was given another data subject than the call's"
        if standing := invocation.standing(Refusal("limit", reason)):
            return standing
    view = partial(_code_of(invocation).seen_by, reached=guarded)
    facts = replace(facts, answers=await ask_policies(invocation, params, mode, view))
    decision = decide(guard, authority.grants, params, facts)
    invocation.note(decision.would_deny)
    return decision.refusals if decision.effect == "deny" else ()


def _are_unchanged(given: Mapping[str, Any], first: Mapping[str, Any]) -> bool:
    """A list or an object may have been changed in place, so only scalars count."""
    values = given.values()
    return SCALARS.issuperset(map(type, values)) and all(map(is_, values, map(first.get, given)))


def _code_of(invocation: Invocation) -> CodeAction:
    assert isinstance(invocation.code, CodeAction)
    return invocation.code
