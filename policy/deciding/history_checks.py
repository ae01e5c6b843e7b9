"""What the history rules need of a call's parameters, and the words in which they refuse."""

from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any

from policy.declarations.action import Shape
from policy.declarations.declaration import Declaration
from policy.declarations.guard import Guard, display
from policy.declarations.history_rules import After, Prerequisite, Quota
from policy.identity.scope import is_money
from policy.refusal import Refusal
from policy.values.limits import ABSENT, value_at
from policy.values.plain_values import folded, text_of, texts_at
from policy.values.validation import exact

_ONE_CALL = Decimal(1)
ValuesToKnow = dict[str, frozenset[str | None]]
"""The values of each parameter in `unless_known`. None is one that cannot be read."""


def quota_refusals(guard: Guard, params: Mapping[str, Any]) -> Iterator[Refusal]:
    """The quotas that could not count a call with these parameters."""
    for declared in guard.declarations:
        for rule in declared.quota:
            yield from uncountable(declared, rule, params)


def uncountable(declared: Declaration, rule: Quota, params: Mapping[str, Any]) -> Iterator[Refusal]:
    """Why one quota could not count a call with these parameters."""
    if quota_amount(rule, params) is None:
        problem = "is missing, or is not a number that is 0 or more"
        yield declared.refusal("quota", f"the quota's amount `{rule.of}` {problem}")
    if quota_values(rule, params) is None:
        problem = "and the call does not give one value for each"
        reason = f"the quota counts per {display(rule.per_paths)}, {problem}"
        yield declared.refusal("quota", reason)


def quota_terms(rule: Quota) -> str:
    """A quota, as the subject of a sentence."""
    what = f"`{rule.of}`" if rule.of else "calls"
    return f"the quota of {rule.max:f} {what} in {rule.window}, per {display(rule.per)},"


def quota_amount(rule: Quota, params: Mapping[str, Any]) -> Decimal | None:
    """What a call adds to a quota's count, or None if that cannot be told."""
    if rule.of is None:
        return _ONE_CALL
    amount = exact(value_at(params, rule.of))
    return amount if amount is not None and is_money(amount) else None


def quota_values(rule: Quota, params: Mapping[str, Any]) -> list[str] | None:
    """The folded values of the parameters that a quota counts by, or None if one is missing."""
    texts = [text_of(value_at(params, path)) for path in rule.per_paths]
    return None if None in texts else [folded(text or "") for text in texts]


def values_to_know(rule: After, params: Mapping[str, Any]) -> ValuesToKnow:
    """The values that must be known, for a call to pass an `after` rule under its labels."""
    return {path: frozenset(texts_at(params, path.split("."))) for path in rule.paths}


def can_have_any(rule: After, shape: Shape | None) -> bool:
    """Whether known values can let a call pass. `shape` is that of its Python code, if any.

    Where the code takes none of the parameters, a misspelt name must not let all pass.
    """
    names = {path.partition(".")[0] for path in rule.unless_known}
    return bool(names if shape is None or shape.rest else names & shape.named)


def after_refusal(declared: Declaration, rule: After, labels: str, unknown: list[str]) -> Refusal:
    """The denial, or the call for an approval, of a call with `unknown` values under `labels`."""
    values = f", and a value of {display(unknown)} is not known" if unknown else ""
    reason = f"the session carries {labels}{values}"
    if not rule.approvers:
        return declared.refusal("history", reason)
    reason = f"it needs approval by {display(rule.approvers)}, since {reason}"
    return declared.refusal("approval", reason)


def compared_values(rule: Prerequisite, params: Mapping[str, Any]) -> list[object] | None:
    """What a call and its prerequisite must have alike. None if the call lacks a value."""
    values: list[object] = []
    for path in rule.paths:
        value = value_at(params, path)
        texts = list(texts_at(params, path.split(".")))
        if value is None or value is ABSENT or None in texts:
            return None
        values.append((path, text_of(value) is None, texts))
    return values


def unmet_refusal(declared: Declaration, rule: Prerequisite, *, readable: bool) -> Refusal:
    """The refusal of a call whose prerequisite is not met, or whose values are not `readable`."""
    same = f" with the same {display(rule.same)}" if rule.same else ""
    if not readable:
        return declared.refusal("history", f"it requires `{rule.action}`{same}, which it lacks")
    within = f" in the last {rule.within}" if rule.within else ""
    reason = f"no call of `{rule.action}`{same} has succeeded in this session{within}"
    return declared.refusal("history", reason)
