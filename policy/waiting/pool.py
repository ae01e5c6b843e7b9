"""The threads on which sync bodies run under a timeout.

They are daemons, which ThreadPoolExecutor's are not: a body that hangs for ever must not keep its
process from exiting.
"""

import contextvars
import os
import queue
import threading
from collections.abc import Callable
from typing import Any

from audit.system.locks import signal_safe
from audit.system.uninterruptible import run_uninterrupted

MOST_THREADS = 256


class Job:
    """Work that runs once, unless its waiter gives up before it starts."""

    def __init__(
        self, work: Callable[[], Any], late: Callable[[BaseException | None], None]
    ) -> None:
        self.result: Any = None
        self.error: BaseException | None = None
        self._work, self._late = work, late
        self._context = contextvars.copy_context()
        self._state = "waiting"
        self._lock = signal_safe(threading.Lock())
        self._ended = threading.Lock()
        self._ended.acquire()

    def wait(self, seconds: float) -> bool:
        """Wait up to `seconds`, and return whether the work has ended."""
        return self._ended.acquire(timeout=min(seconds, threading.TIMEOUT_MAX))

    def abandon(self) -> bool:
        """Stop waiting. Returns whether the work had begun; if so, `late` hears how it ends."""
        with self._lock:
            state, self._state = self._state, "abandoned"
        if state == "ended":
            self._late(self.error)
        elif state == "waiting":  # it stays in the queue for as long as every thread hangs
            del self._work, self._late, self._context
        return state != "waiting"

    def run(self) -> None:
        """Do the work on this thread, unless it was abandoned, and keep its result or error."""
        with self._lock:
            if self._state == "abandoned":
                return
            self._state = "running"
        try:
            self.result = self._context.run(self._work)
        except BaseException as error:
            self.error = error
        with self._lock:
            state, self._state = self._state, "ended"
        if state == "abandoned":
            self._late(self.error)
        self._ended.release()


class _Pool:
    def __init__(self) -> None:
        self._jobs: queue.SimpleQueue[Job] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._local = threading.local()
        self._threads = 0
        self._idle: list[None] = []
        """One item for each thread that has finished a job and has not been counted on since."""

    def submit(self, job: Job) -> None:
        """Queue the job. It takes no lock on the caller's thread, which Ctrl-C may interrupt."""
        try:
            self._idle.pop()
        except IndexError:
            if self._threads < MOST_THREADS:
                run_uninterrupted(self._add_thread)
        self._jobs.put(job)

    def _add_thread(self) -> None:
        with self._lock:
            if self._threads < MOST_THREADS:
                threading.Thread(target=self._serve, name="deedbook-body", daemon=True).start()
                self._threads += 1

    def is_running_here(self) -> bool:
        return hasattr(self._local, "pooled")

    def _serve(self) -> None:
        self._local.pooled = True
        while True:
            self._jobs.get().run()
            if len(self._idle) < MOST_THREADS:
                self._idle.append(None)


_pools: dict[object, _Pool] = {}
os.register_at_fork(after_in_child=_pools.clear)


def _pool() -> _Pool:
    """The pool for the kind of thread that is now in use.

    gevent replaces locks, queues and threads, perhaps long after this module was imported. One of
    its threads that waited on a queue from before would stop them all.
    """
    kind = threading.Lock
    return _pools.get(kind) or _pools.setdefault(kind, _Pool())


def submit(job: Job) -> None:
    """Run the job on the next free thread."""
    _pool().submit(job)


def on_pool() -> bool:
    """Whether this is one of the pool's threads."""
    return _pool().is_running_here()
