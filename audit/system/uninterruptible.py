"""Runs work where no asynchronous exception can reach it.

Ctrl-C, a signal's handler or a worker's time limit can raise between any two steps of a thread. A
database's driver, pool and locks are not written for that, so they are used on another thread.
"""

import _thread
import sys
import threading
from collections.abc import Callable
from contextvars import ContextVar
from functools import partial, wraps
from typing import Any, ParamSpec, TypeVar
from weakref import WeakValueDictionary

from audit.system.locks import signal_safe

P = ParamSpec("P")
T = TypeVar("T")
IS_UNINTERRUPTIBLE = ContextVar("deedbook.uninterruptible", default=False)
"""True on a thread that runs only the ledger's own code."""
_journal_locks: WeakValueDictionary[int, Any] = WeakValueDictionary()


def journal_lock() -> "threading.RLock":
    """Make a lock that a call holds on its own thread, and that `is_mid_write` knows of."""
    lock = threading.RLock()
    _journal_locks[id(lock)] = lock
    return signal_safe(lock)


def is_mid_write() -> bool:
    """Whether this is a signal's handler that runs in the middle of a write to a journal.

    It must wait for no other thread, since that may be waiting for the write to end.
    """
    locks: list[Any] = [reference() for reference in _journal_locks.valuerefs()]
    return any(lock is not None and lock._is_owned() for lock in locks)


def run_uninterrupted(work: Callable[[], T]) -> T:
    """Return or raise what `work` does. If the wait is interrupted, the work still runs to its end.

    The thread is a bare one, since starting a `threading.Thread` is itself not safe to interrupt.
    """
    if IS_UNINTERRUPTIBLE.get() or sys.is_finalizing() or is_mid_write():
        return work()
    results: list[T] = []
    errors: list[BaseException] = []
    ended = _thread.allocate_lock()
    ended.acquire()

    def run() -> None:
        IS_UNINTERRUPTIBLE.set(True)
        try:
            results.append(work())
        except BaseException as error:
            errors.append(error)
        ended.release()

    try:
        _thread.start_new_thread(run, ())
    except RuntimeError as error:
        if not str(error).startswith("can't "):  # not Python's own refusal, so an interruption
            raise
        return work()
    ended.acquire()
    if errors:
        raise errors.pop()
    return results[0]


def uninterruptible(function: Callable[P, T]) -> Callable[P, T]:
    """Run each call of `function` uninterrupted. Put it on whatever uses the store for a caller."""

    @wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> T:
        return run_uninterrupted(partial(function, *args, **kwargs))

    return wrapper
