"""A lock in a `with`, when a signal's handler raises."""

import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from audit.system.locks import signal_safe
from audit.system.uninterruptible import is_mid_write, journal_lock
from policy.secrecy.objects import holds_no_data


class Alarm(Exception):
    pass


def take_for_ever(lock):
    while True:
        with lock:
            pass


@pytest.mark.parametrize("kind", [threading.Lock, threading.RLock])
def test_no_signal_leaves_a_lock_held(kind):
    def interrupt(_, frame):
        if frame.f_code.co_name in ("take_for_ever", "__enter__"):
            raise Alarm

    lock, before = signal_safe(kind()), signal.signal(signal.SIGALRM, interrupt)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.0002, 0.0002)
        for _ in range(300):
            with pytest.raises(Alarm):
                take_for_ever(lock)
            with pytest.raises(RuntimeError):  # since it is not held
                lock.release()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


def test_a_journal_lock_is_reentrant_and_keeps_other_threads_out():
    lock = journal_lock()
    with ThreadPoolExecutor(1) as other, lock:
        with lock:
            assert is_mid_write()
        assert is_mid_write()
        assert not other.submit(lock.acquire, blocking=False).result()
    assert not is_mid_write()


def test_the_copy_of_an_error_takes_it_for_a_lock():
    assert holds_no_data(signal_safe(threading.Lock())) and holds_no_data(journal_lock())
