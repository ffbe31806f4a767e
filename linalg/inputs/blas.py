"""Holding BLAS to one thread while our own threads call it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_is_limited = threading.Lock()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Limit BLAS, unless another call is doing so already.

    The limit is the whole process's, so a second call would find 1 and later restore that. Nor can
    it take over the first's duty: threadpoolctl lets only the thread that set a limit lift it.
    """
    if not _is_limited.acquire(blocking=False):
        yield
        return
    try:
        with _libraries().limit(limits=1, user_api="blas"):
            yield
    finally:
        _is_limited.release()


@cache
def _libraries() -> ThreadpoolController:
    """Finding them takes milliseconds. NumPy's, which is the one that we call, is loaded by now."""
    return ThreadpoolController()
