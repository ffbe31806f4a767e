"""Threads for kernels. None outlives a call, so forking afterwards is safe."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

import numba

Item = TypeVar("Item")
Result = TypeVar("Result")

_is_serial = ContextVar("is_serial", default=False)


def thread_count() -> int:
    """The cores that this process may use, or NUMBA_NUM_THREADS if that is set."""
    return 1 if _is_serial.get() else int(numba.config.NUMBA_NUM_THREADS)


@contextmanager
def one_thread() -> Iterator[None]:
    """For a thread that is one of many already: the kernels that it calls start no more."""
    token = _is_serial.set(True)
    try:
        yield
    finally:
        _is_serial.reset(token)


def parallel_map(function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    threads = min(thread_count(), len(items))
    if threads <= 1:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(threads) as pool:
        yield from pool.map(one_thread()(function), items)
