"""Threads for kernels. None outlives a call, so forking afterwards is safe."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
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
    """The results in order. The caller is one of the threads, which spares two waits for a core."""
    threads = min(thread_count(), len(items))
    if threads <= 1:
        yield from map(function, items)
        return
    results = deque(Future[Result]() for _ in items)
    waiting = deque(zip(items, results, strict=True))

    def work_until(is_done: Callable[[], bool]) -> None:
        with one_thread(), suppress(IndexError):  # when none is waiting
            while not is_done():
                item, result = waiting.popleft()
                try:
                    result.set_result(function(item))
                except BaseException as error:
                    waiting.clear()
                    result.set_exception(error)

    with ThreadPoolExecutor(threads - 1) as pool:
        try:
            for _ in range(threads - 1):
                pool.submit(work_until, lambda: False)
            while results:
                work_until(results[0].done)
                yield results.popleft().result()
        finally:
            waiting.clear()
