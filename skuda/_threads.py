"""Spread work over the cores, and hold the process-wide settings that it needs.

BLAS would spread only the products, and on small matrices its threads wait more than they work. So
it gets one thread, and as many of ours run as it was allowed. The jobs are the same whatever that
number is, and so are the results.
"""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ContextDecorator, ExitStack, contextmanager
from functools import cache
from operator import call
from typing import Any

import scipy.linalg  # noqa: F401 (loads its own BLAS, for the controller to find)
from threadpoolctl import ThreadpoolController

MOST_THREADS = 16  # more would only queue for the interpreter


class SharedSetting(ContextDecorator):
    """Hold a setting from when the first thread enters until the last one leaves."""

    def __init__(self, hold: Callable[[], AbstractContextManager]) -> None:
        self.hold, self.lock, self.held, self.n_users = hold, threading.Lock(), ExitStack(), 0

    def __enter__(self) -> Any:
        with self.lock:
            if self.n_users == 0:
                self.value = self.held.enter_context(self.hold())
            self.n_users += 1
            return self.value

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.n_users -= 1
            if self.n_users == 0:
                self.held.close()


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@SharedSetting
@contextmanager
def own_threads() -> Iterator[int]:
    """Yield the number of threads taken from BLAS."""
    allowed = min((pool.num_threads for pool in _blas().lib_controllers), default=os.cpu_count())
    with _blas().limit(limits=1):
        yield min(allowed or 1, MOST_THREADS)


def in_threads(function: Callable, items: Sequence[Any], progress: str | None = None) -> list[Any]:
    """Map the function over the items. `progress` titles a bar."""
    with own_threads as n_threads:
        if min(n_threads, len(items)) < 2:
            return list(with_progress(map(function, items), len(items), progress))
        with ThreadPoolExecutor(n_threads) as pool:
            return list(with_progress(pool.map(function, items), len(items), progress))


def side_by_side(*jobs: Callable[[], Any]) -> list[Any]:
    return in_threads(call, jobs)


def with_progress(items: Iterable[Any], total: int, title: str | None) -> Iterable[Any]:
    if title is None:  # even a disabled bar starts a thread and takes a process-wide lock
        return items
    from tqdm.auto import tqdm

    return tqdm(items, title, total)
