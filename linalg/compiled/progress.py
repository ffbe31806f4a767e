"""Explaining the pause while kernels compile."""

import sys
import time
from contextlib import suppress
from typing import Any

from numba.core import event

_MESSAGE = "Compiling olskit's kernels (first run only)..."


class _Watcher(event.Listener):
    """Numba compiles under a lock, so its events come from one thread at a time."""

    def __init__(self) -> None:
        self.kernels: set[Any] = set()
        self.current: event.Event | None = None  # its passes and callees send events too
        self.count, self.seconds, self.began = 0, 0.0, 0.0
        self.line = ""

    def on_start(self, step: event.Event) -> None:
        if not self.current and step.data.get("dispatcher") in self.kernels:
            self.current, self.began = step, time.monotonic()
            self.count += 1
        if self.current:
            seconds = self.seconds + time.monotonic() - self.began
            self._show(f"{_MESSAGE} kernel {self.count}, {seconds:.1f} s")

    def on_end(self, step: event.Event) -> None:
        if self.current and step.data is self.current.data:
            self.current = None
            self.seconds += time.monotonic() - self.began
            self._show("")  # the program may print before it needs the next kernel

    def _show(self, line: str) -> None:
        """A terminal gets each line in place of the last; anything else, one message in all."""
        before, self.line = self.line, line
        with suppress(AttributeError, OSError, ValueError):  # stderr is None, broken or closed
            if not sys.stderr.isatty():
                if self.count == 1 and not before:
                    print(_MESSAGE, file=sys.stderr, flush=True)
            elif line != before:  # spaces erase, as old Windows consoles have no escape codes
                print("\r" + line.ljust(len(before)), end="\r", file=sys.stderr, flush=True)


_watcher = _Watcher()
event.register("numba:compile", _watcher)  # not sent for a kernel that is in the cache
event.register("numba:run_pass", _watcher)


def watch(kernel: Any) -> None:
    """Only these are reported: a user's own Numba functions compile in silence."""
    _watcher.kernels.add(kernel)
