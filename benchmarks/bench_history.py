"""Quotas and `after` checks, with every commit synced to disk. A row's sides take turns."""

import itertools
import statistics
import time
import timeit
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from functools import partial

from benchmarks.bench_guard import ALICE, ANY, opened
from benchmarks.harness import Row, peer_python, run_peer
from policy import Enforcer, Scope, security
from tests.support.postgres import Cluster, find_programs

QUOTA = """
[[action]]
match = "counted"
quota = { max = 1_000_000_000, window = "1h", per = ["params.user"] }
[[action]]
match = "charged"
cost = 1
"""
FLOW = """
[[action]]
match = "fetch"
labels = ["untrusted"]
[[action]]
match = "send_email"
after = { labels = ["untrusted"], unless_known = ["to"] }
"""
VOUCHES = '[[action]]\nmatch = "search_contacts"\nvouches = ["email"]'
THREADS = 16
USERS = 100
_numbers = itertools.count()


@security
def counted(user: str, amount: int) -> None: ...
@security
def charged(user: str, amount: int) -> None: ...
@security
def plain(user: str, amount: int) -> None: ...
@security
def fetch(url: str) -> None: ...
@security
def send_email(to: str) -> None: ...


def calling(action: Callable[[str, int], None]) -> Callable[[], None]:
    """Each call is for one of many users, so one quota has many counters."""
    return lambda: action(f"user-{(number := next(_numbers)) % USERS}", number)


def in_threads(work: Callable[[], None], calls: int, threads: int) -> None:
    def share() -> None:
        for _ in range(calls // threads):
            work()

    with ThreadPoolExecutor(threads) as pool:
        for each in [pool.submit(copy_context().run, share) for _ in range(threads)]:
            each.result()


def rate(enforcer: Enforcer, threads: int, calls: int = 1600) -> float:
    """The microseconds that each call adds to the whole, until all records are sealed."""
    with enforcer.acting_as(ALICE, ANY):
        began = time.perf_counter()
        in_threads(calling(counted), calls, threads)
        enforcer.log.flush()
        return (time.perf_counter() - began) * 1e6 / (calls // threads * threads)


def briefly(enforcer: Enforcer, work: Callable[[], None], scope: Scope = ANY) -> float:
    """The median of 11 calls and no more, since each adds to the history."""
    with enforcer.acting_as(ALICE, scope, session="one"):
        return statistics.median(timeit.repeat(work, number=1, repeat=11)) * 1e6


def in_turns(*sides: Callable[[], float], turns: int = 9) -> list[float]:
    """The median of each side. They take turns, in an order that is reversed each time."""
    times: list[list[float]] = [[] for _ in sides]
    for turn in range(turns):
        for side, its in list(zip(sides, times, strict=True))[:: -1 if turn % 2 else 1]:
            its.append(side())
    return list(map(statistics.median, times))


def quotas(many: int) -> Iterator[Row]:
    dogwood = run_peer(peer_python("dogwood", "dogwood-py==0.0.12"), "dogwood_quota", "1000")
    name, call = ("call with a quota", "library"), calling(counted)
    with opened(policy=QUOTA) as busy, opened(policy=QUOTA) as new:
        counting = partial(briefly, busy, call)
        rate(busy, 1, 1000)
        yield Row(*name, "1,000 earlier", "µs", in_turns(counting)[0], "Dogwood", dogwood, 1 / 4)
        charging = partial(briefly, busy, calling(charged), Scope("*", budget=10**12))
        ours, budgeted = in_turns(counting, charging, turns=99)
        yield Row(*name, "1 quota", "µs", ours, "a budgeted call", budgeted, 1.5)
        rate(busy, THREADS, many)
        rate(new, 1, 100)
        late, early = in_turns(counting, partial(briefly, new, call))
        yield Row(*name, f"{many:,} earlier", "µs", late, "100 earlier", early, 1.5)


def shared_commits(store: str, url: Callable[[], str | None], turns: int) -> Iterator[Row]:
    """Under the short window, earlier calls leave it as fast as new ones come."""
    for window, size in ("1h", f"{THREADS} threads"), ("1s", "the same, as calls expire"):
        with opened(url(), QUOTA.replace("1h", window)) as enforcer:
            rate(enforcer, 1)
            sides = (partial(rate, enforcer, threads) for threads in (THREADS, 1))
            shared, alone = in_turns(*sides, turns=turns)
        yield Row("call with a quota", store, size, "µs", shared, "one thread", alone, 1 / 3)


def floor(turns: int) -> Row:
    """What threads would cost if commits and the journal needed no file."""
    with opened("memory:", QUOTA) as in_memory, opened(None, QUOTA) as on_disk:
        sides = partial(rate, in_memory, THREADS), partial(rate, on_disk, 1)
        shared, alone = in_turns(*sides, turns=turns)
    name = "call with a quota", "a ledger in memory", f"{THREADS} threads", "µs"
    return Row(*name, shared, "one thread, SQLite", alone)


def flows(many: int) -> Iterator[Row]:
    invariant = run_peer(peer_python("invariant", "invariant-ai==0.3.5"), "invariant_flow", "10")
    name = "call with an after check", "library"

    @contextmanager
    def sending(policy: str, earlier: int) -> Iterator[Callable[[], float]]:
        """Every call is to another address, which the user has named."""
        known = [f"{number}@acme.test" for number in range(earlier + 5000)]
        with opened(policy=policy) as enforcer:
            with enforcer.acting_as(ALICE, ANY, session="one"):
                enforcer.vouch(known)
                fetch("https://example.org")
                in_threads(lambda: send_email(known.pop()), earlier, min(earlier, THREADS))
            enforcer.log.flush()
            yield lambda: briefly(enforcer, lambda: send_email(known.pop()))

    with sending(FLOW, 10) as checking, sending(FLOW + VOUCHES, 10) as also_noting:
        ours, noting = in_turns(checking, also_noting)
    yield Row(*name, "10 earlier", "µs", ours, "Invariant", invariant, 1 / 10)
    with sending(FLOW, many) as after_many, sending(FLOW, 100) as after_few:
        late, early = in_turns(after_many, after_few)
    yield Row(*name, f"{many:,} earlier", "µs", late, "100 earlier", early, 1.5)
    yield Row("the same, and noting its arguments", "library", "10 earlier", "µs", noting)


def bystanders() -> Row:
    with opened(policy=FLOW) as labelling, opened() as bare:
        sides = (partial(briefly, each, calling(plain)) for each in (labelling, bare))
        beside, alone = in_turns(*sides, turns=999)
    name = "call with no rule, beside labels", "library", "1 call", "µs"
    return Row(*name, beside, "a policy with no history rule", alone)


def rows(quick: bool) -> Iterator[Row]:
    many, turns = (10_000, 3) if quick else (100_000, 7)
    yield from quotas(many)
    yield from shared_commits("SQLite", lambda: None, turns)
    yield floor(turns)
    with Cluster(find_programs(), fsync=True) as cluster:
        yield from shared_commits("PostgreSQL", cluster.new_database, turns)
    yield from flows(many)
    yield bystanders()
