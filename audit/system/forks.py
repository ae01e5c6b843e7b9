"""Lets an object that holds locks, threads or connections take part in `os.fork`."""

import logging  # noqa: F401 - see the last line
import os
import threading
from weakref import WeakSet

from audit.system.locks import signal_safe


class ForkAware:
    """A base class whose instances are called before and after each fork."""

    waits_for_threads = False
    """Then its `before_fork` runs first, before a lock is taken that those threads may need."""

    def __init__(self) -> None:
        with _registering:
            _aware.add(self)

    def before_fork(self) -> None:
        """Prepare for a fork, for example by taking a lock."""

    def after_fork_in_parent(self) -> None:
        """Undo `before_fork` in the parent."""

    def after_fork_in_child(self) -> None:
        """Replace, in the child, what must not be shared with the parent."""


_aware: WeakSet[ForkAware] = WeakSet()
_forking: list[ForkAware] = []
_registering = signal_safe(threading.Lock())


def _before() -> None:
    _registering.acquire()
    _forking.extend(sorted(_aware, key=lambda each: not each.waits_for_threads))
    for each in _forking:
        each.before_fork()


def _in_parent() -> None:
    while _forking:
        _forking.pop().after_fork_in_parent()
    _registering.release()


def _in_child() -> None:
    _registering.release()
    while _forking:
        _forking.pop().after_fork_in_child()


# The last hook to be registered runs first. logging's takes a lock that SQLAlchemy needs.
os.register_at_fork(before=_before, after_in_parent=_in_parent, after_in_child=_in_child)
