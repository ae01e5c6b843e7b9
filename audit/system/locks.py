"""Locks that a `with` never leaves held, wherever a signal's handler raises.

Python 3.14 runs handlers after a `with` has called an `__enter__` written in C, and before it
protects the block. It runs none on the return from an `__enter__` written in Python.
"""

import sys
from itertools import repeat
from typing import Any, TypeVar, cast

L = TypeVar("L")


class _SignalSafeLock:
    """A lock's stand-in. `__exit__` is the lock's own: one in Python could be cut short."""

    __slots__ = ("__exit__", "_acquiring", "_lock")

    def __init__(self, lock: Any) -> None:
        self._lock, self.__exit__ = lock, lock.__exit__
        self._acquiring = map(lock.acquire, repeat(True))

    def __enter__(self) -> bool:
        return True in self._acquiring  # acquires once. Handlers run after a call, not after `in`

    def __getattr__(self, name: str) -> Any:
        return getattr(self._lock, name)

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        """The lock's class, so that the redacted copy of an error keeps it as it keeps any lock."""
        return type(self._lock)


def signal_safe(lock: L) -> L:
    """Return the lock in a form for `with` on a caller's own thread, which signals can reach."""
    return cast(L, _SignalSafeLock(lock)) if sys.version_info >= (3, 14) else lock
