"""A request as plain text for a person, in which nothing can hide or pass for something else."""

import re
from decimal import Decimal

from msgspec import Struct, to_builtins

from audit.exports.text import to_the_second
from audit.model.requests import Request, in_words
from audit.system.escaping import visible
from policy.secrecy.encryption import to_json

_UP_TO_A_LINE_END = re.compile(r"(?>[^\\]|\\[^n])*+(?:\\n)?")


def spelt_out(value: object) -> str:
    """A value as one line of JSON, with control, invisible and bidirectional characters escaped."""
    return visible(to_json(value, ascii=False))


def spelt_lines(value: object) -> list[str]:
    """`spelt_out`, in pieces that end where a line of its text does."""
    return list(filter(None, _UP_TO_A_LINE_END.findall(spelt_out(value))))


def spelt_name(name: str) -> str:
    """A parameter's name, in quotes unless it is a plain word."""
    return name if name.isascii() and name.isidentifier() else spelt_out(name)


def as_json(value: Struct) -> str:
    """A request, or what holds some, as JSON that is spelt out and rounds no number."""
    return spelt_out(to_builtins(value, builtin_types=[Decimal]))


def describe(request: Request) -> str:
    """All that the reader may see of a request."""
    facts = [
        ("Request", f"{request.id} ({request.state})"),
        ("Action", request.action),
        ("Object", request.target),
        ("Asked by", " for ".join(reversed(request.chain))),
        ("Tenant", request.tenant),
        ("Asked at", f"{to_the_second(request.created)} UTC"),
        ("Expires", f"{to_the_second(request.expires)} UTC"),
        ("Needs", in_words(request.needs) if request.state == "waiting" else None),
    ]
    for cause in request.causes:
        value = "" if cause.value is None else f"; {cause.param} = {spelt_out(cause.value)}"
        facts.append(("Because", f"{cause.reason}{value}; declared at {cause.declared}"))
    if request.ran_before:
        facts.append(("Repeat", f"the same call ran at {to_the_second(request.ran_before)} UTC"))
    for verdict in request.verdicts:
        said = f": {verdict.note}" if verdict.note else ""
        facts.append(
            ("Granted" if verdict.granted else "Rejected", f"by {verdict.chain[-1]}{said}")
        )
    lines = [f"{name:<10}{visible(text)}" for name, text in facts if text]
    return "\n".join([*lines, *_arguments(request)])


def _arguments(request: Request) -> list[str]:
    if request.params is None:
        return [f"Its arguments are not shown: {visible(request.why_not_grant or 'it has ended')}."]
    lines = ["Arguments" if request.exact else "Arguments, redacted and perhaps shortened"]
    for name, value in request.params.items():
        first, *rest = spelt_lines(value)
        hidden = " (masked, in whole or in part)" if name in request.hidden else ""
        label = spelt_name(name) + hidden
        if name in request.classes:
            label += f": {visible(request.classes[name])}"
        lines += [f"  {label} = {first}", *(f"    | {each}" for each in rest)]
    return lines
