"""Slow I/O that many callers need: one thread does it, and each of them waits a bounded time."""

import _thread
import math
import threading
import time
from collections.abc import Callable

from audit.system.forks import ForkAware
from audit.system.locks import signal_safe
from audit.system.uninterruptible import uninterruptible


class SingleFlight(ForkAware):
    """Runs `work` on a thread, one run at a time. A run that outlasts `patience` is given up on."""

    def __init__(self, work: Callable[[], None], patience: float) -> None:
        self._work, self._patience = work, patience
        self.after_fork_in_child()
        super().__init__()

    def after_fork_in_child(self) -> None:
        """Forget any run under way, whose thread is the parent's."""
        self._lock, self._done = signal_safe(threading.Lock()), threading.Event()
        self._given_up_at = -math.inf

    def start(self, wanted: Callable[[], bool]) -> None:
        """Start a run if `wanted` and none is under way. One thread at a time asks `wanted`."""
        with self._lock:
            under_way = not self._done.is_set() and time.monotonic() < self._given_up_at
            if not under_way and wanted():
                # `Thread.start` waits, so Ctrl-C or gevent could cut in with the lock held.
                _thread.start_new_thread(self._run, (done := threading.Event(),))
                self._done, self._given_up_at = done, time.monotonic() + self._patience

    @uninterruptible
    def wait(self) -> None:
        """Wait until the latest run ends or is given up on."""
        with self._lock:
            done, seconds = self._done, self._given_up_at - time.monotonic()
        done.wait(max(seconds, 0))

    def _run(self, done: threading.Event) -> None:
        try:
            self._work()
        finally:
            done.set()
