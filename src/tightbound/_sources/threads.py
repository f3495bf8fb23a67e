"""The thread pool that runs blocks, and a sum whose rounding does not depend on it."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache, reduce
from numbers import Integral
from operator import add
from typing import Any, Generic

import joblib
from threadpoolctl import ThreadpoolController

from tightbound._sources.protocol import SummaryT


def thread_count(n_jobs: int | None) -> int:
    """None is every core allowed; −1 is every core, −2 all but one, and so on."""
    if n_jobs is None:
        # joblib's worker processes are told their share of the cores by this variable.
        limit = os.environ.get("OMP_NUM_THREADS", "")
        return min(_cores(), int(limit)) if limit.isdecimal() and int(limit) else _cores()
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be None or a whole number other than 0, not {n_jobs!r}.")
    return int(n_jobs) if n_jobs > 0 else max(1, _cores() + 1 + int(n_jobs))


@cache
def _cores() -> int:
    return int(joblib.cpu_count())


@cache
def _pool(process: int, size: int) -> ThreadPoolExecutor:
    """One pool per process, since a forked child inherits no threads."""
    return ThreadPoolExecutor(size, thread_name_prefix="tightbound")


def run_tasks(task: Callable[[int], None], count: int, n_threads: int) -> None:
    """Call task(0) … task(count − 1). The caller's thread works too, so Ctrl-C is prompt."""
    unclaimed = iter(range(count))

    def work() -> None:
        try:
            for index in unclaimed:
                task(index)
        finally:
            deque(unclaimed, maxlen=0)  # after an error, the others stop too

    with single_threaded_blas():
        helpers = [
            _pool(os.getpid(), n_threads - 1).submit(work) for _ in range(min(n_threads, count) - 1)
        ]
        work()
        for helper in helpers:
            if not helper.cancel():
                helper.result()


class TreeSum(Generic[SummaryT]):
    """Adds numbered terms in pairs, in one fixed tree, whatever order they arrive in."""

    def __init__(self) -> None:
        self._waiting: dict[tuple[int, int], SummaryT] = {}  # by (first term, number of terms)
        self._lock = threading.Lock()

    def add(self, index: int, term: SummaryT) -> None:
        span = 1
        while True:
            with self._lock:
                sibling = self._waiting.pop((index ^ span, span), None)
                if sibling is None:
                    self._waiting[index, span] = term
                    return
            term = sibling + term if index & span else term + sibling
            index, span = index & ~span, 2 * span

    def total(self) -> SummaryT:
        return reduce(add, (self._waiting[key] for key in sorted(self._waiting)))


_limiting_blas = threading.Lock()


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Keep BLAS's threads, which spin between calls, off the cores that ours need."""
    with ExitStack() as undo:
        # The limit is process-wide. Only its first holder touches it, so it is always restored.
        if _limiting_blas.acquire(blocking=False):
            undo.callback(_limiting_blas.release)
            undo.enter_context(_blas().limit(limits=1))
        yield
