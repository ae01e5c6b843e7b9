"""Runs the small transactions of a process's calls on one thread, where they share commits.

No signal reaches that thread. Jobs run in the order in which they came, and all that wait while
one transaction commits go into the next. A job's locks are all taken before any job runs, in one
order, so two processes cannot wait for each other.
"""

import _thread
import queue
import sys
from collections import deque
from collections.abc import Callable, Collection
from contextvars import Context
from copy import copy
from typing import Any, Generic, TypeVar

import sqlalchemy as sa

from audit.errors import StoreError, StoreUnavailable
from audit.state.transactions import StateTransaction
from audit.stores.store import Store
from audit.system.forks import ForkAware
from audit.system.uninterruptible import IS_UNINTERRUPTIBLE, is_mid_write

T = TypeVar("T")
_LARGEST_BATCH = 64
_IDLE_SECONDS = 1.0


class StoreJob(Generic[T]):
    """Work that is committed once, however often it is submitted.

    `work` is run again if a fault in another job rolls the transaction back. `locks` names all
    that it reads in order to change. If an outage stops it before its commit and `is_owed` says
    so, it fails for whoever waits, and its work goes into a later transaction.
    """

    def __init__(
        self,
        work: Callable[[StateTransaction], T],
        locks: Collection[str] = (),
        is_owed: Callable[[], bool] | None = None,
    ) -> None:
        self.work: Callable[[StateTransaction], T] | None = work
        self.locks, self.is_owed = locks, is_owed
        self.done = False
        self.result: T | None = None
        self.error: BaseException | None = None
        self.pending = _thread.allocate_lock()
        self.pending.acquire()
        self.watched = _thread.allocate_lock()
        """For a wait with a limit, which cannot take `pending` safely without a `with`."""
        self.watched.acquire()

    def finish(self, result: T | None, error: BaseException | None) -> None:
        """Note how its transaction ended, and wake whoever waits."""
        self.work, self.result, self.error, self.done = None, result, error, True
        self.pending.release()
        self.watched.release()


class SharedCommits(ForkAware):
    """Commits jobs durably to one store."""

    def __init__(self, store: Store, clock: Callable[[sa.Connection], int]) -> None:
        self._store, self._clock = store, clock
        self.after_fork_in_child()
        super().__init__()

    def after_fork_in_child(self) -> None:
        """Forget the parent's thread and its jobs."""
        self._waiting: queue.SimpleQueue[StoreJob[Any]] = queue.SimpleQueue()
        self._owed: deque[StoreJob[Any]] = deque()
        self._serving = _thread.allocate_lock()
        self._server: int | None = None

    def run(self, job: StoreJob[T], seconds: float | None = None) -> T:
        """Return or raise what the job does. If the wait is interrupted, the job still runs.

        So it does if the wait ends after `seconds`, with `StoreUnavailable`.
        """
        if self._server == _thread.get_ident():  # a finalizer, in the middle of a transaction
            self.submit(job)
            raise StoreError(f"{self._store.label} will be changed after the current transaction")
        if sys.is_finalizing() or is_mid_write():
            self._commit([job])
        else:
            self.submit(job)
        if seconds is not None and not (job.watched.acquire(timeout=seconds) or job.done):
            raise StoreUnavailable(f"{self._store.label} did not answer within {seconds:g} s")
        with job.pending:
            if job.error is not None:
                raise job.error
            return job.result  # type: ignore[return-value]

    def submit(self, job: StoreJob[Any]) -> None:
        """Queue a job, and do not wait for it."""
        self._waiting.put(job)
        if not self._serving.locked():
            try:  # a bare thread, since starting a `threading.Thread` is not safe to interrupt
                _thread.start_new_thread(Context().run, (self._serve, _IDLE_SECONDS))
            except RuntimeError as error:
                if not str(error).startswith("can't "):  # not Python's refusal: an interruption
                    raise
                Context().run(self._serve, 0)

    def _serve(self, patience: float) -> None:
        """Whoever holds `_serving` looks at the queue once more after letting go of it."""
        IS_UNINTERRUPTIBLE.set(True)
        while not self._waiting.empty() and self._serving.acquire(blocking=False):
            self._server = _thread.get_ident()
            try:
                while True:
                    self._commit(self._next_batch(patience))
            except queue.Empty:
                pass
            finally:
                self._server = None
                self._serving.release()

    def _next_batch(self, patience: float) -> list[StoreJob[Any]]:
        batch = [self._waiting.get(timeout=patience)]
        while len(batch) < _LARGEST_BATCH and not self._waiting.empty():
            batch.append(self._waiting.get())
        if self._owed:
            batch[:0] = [self._owed.popleft() for _ in range(min(len(self._owed), _LARGEST_BATCH))]
        return batch

    def _commit(self, batch: list[StoreJob[Any]]) -> None:
        works = {job: job.work for job in batch if job.work is not None}
        if not works:
            return
        working = committing = False
        locks = {name for job in works for name in job.locks}
        try:
            with self._store.transaction(durable=True, prompt=True) as connection:
                self._store.lock(connection, list(locks))
                working, state = True, StateTransaction(connection, self._clock, locks)
                results = [work(state) for work in works.values()]
                state.write()
                working, committing = False, True
        except BaseException as error:
            is_outage = isinstance(error, StoreUnavailable)
            for job, work in works.items():
                if working and not is_outage and len(works) > 1:  # only one is at fault
                    self._commit([job])
                    continue
                # A commit that was cut off may have happened, so it must not be repeated.
                if is_outage and not committing and job.is_owed and job.is_owed():
                    self._owed.append(StoreJob(work, job.locks, job.is_owed))
                job.finish(None, copy(error) if len(works) > 1 else error)
        else:
            for job, result in zip(works, results, strict=True):
                job.finish(result, None)
