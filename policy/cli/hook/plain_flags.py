"""Reads a plain command line for a command whose start-up somebody waits for.

Typer checks values with pydantic, and importing that is a sixth of a hook's time. Text needs no
check. The flags are still declared once, for Typer, which is left with help and every mistake.
"""

from collections.abc import Callable, Iterable
from inspect import get_annotations
from typing import Any, get_args

_TEXT, _TEXTS = (str, str | None), (list[str], list[str] | None)


def read_flags(command: Callable[..., object], words: Iterable[str]) -> dict[str, Any] | None:
    """The arguments that `--flag VALUE` and `--switch` give. None if there is any other word."""
    flags: dict[str, tuple[str, object]] = {}
    for name, annotation in get_annotations(command).items():
        if parts := get_args(annotation):
            kind, option = parts  # inside `Annotated`, an option's first argument is its flag
            flag = (
                option.default if isinstance(option.default, str) else f"--{name.replace('_', '-')}"
            )
            flags[flag] = name, kind
    given: dict[str, Any] = {}
    for word in (rest := iter(words)):
        name, kind = flags.get(word, ("", None))
        if kind is bool:
            given[name] = True
        elif kind not in _TEXT + _TEXTS or (value := next(rest, None)) is None:
            return None
        else:
            given[name] = value if kind in _TEXT else [*given.get(name, ()), value]
    return given
