"""Pausing the collector of cycles, whose scans would be much of a job that makes many objects."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def not_collecting() -> Iterator[None]:
    if not gc.isenabled():  # by the user, or by another thread that will enable it again
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
