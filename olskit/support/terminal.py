"""How the commands behave in a terminal: plain notes, one-line errors, and no tracebacks."""

import atexit
import gc
import io
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from olskit.support.messages import printable

_interrupt = threading.Event()


@contextmanager
def plain_messages(program: str) -> Iterator[None]:
    shown = set()

    def show(message: Warning | str, *_: object, **__: object) -> None:
        if (line := _one_line(message)) not in shown:
            shown.add(line)
            print(f"{program}: note: {line}", file=sys.stderr)

    # Scanning the objects that Numba and Matplotlib make would be a fifth of a short run.
    gc.freeze()
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    _prepare_output()
    _interrupt.clear()
    is_main = threading.current_thread() is threading.main_thread()
    if is_main and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _on_interrupt)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = show
            warnings.simplefilter("always", UserWarning)  # a note is part of the result
            warnings.simplefilter("ignore", DeprecationWarning)  # some are UserWarnings too
            warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions
            warnings.filterwarnings("ignore", "Glyph .* missing")  # the tables show such names
            yield
            sys.stdout.flush()
    except BrokenPipeError:  # as when piped to `head`
        _abandon_output()
        sys.exit(1)
    except OSError as error:
        _abandon_output()
        cause = f"{error.filename}: {error.strerror}" if error.filename else error
        sys.exit(f"{program}: error: {_one_line(cause)}")
    except (ValueError, ImportError) as error:
        sys.exit(f"{program}: error: {_one_line(error)}")
    except MemoryError:
        sys.exit(f"{program}: error: there is not enough memory")
    except KeyboardInterrupt:
        print(f"{program}: interrupted", file=sys.stderr)
        sys.exit(130)


@contextmanager
def importing() -> Iterator[None]:
    """Collect no garbage meanwhile, and never scan what was made: modules last the whole run."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        if was_enabled:
            gc.enable()


def was_interrupted() -> bool:
    """Whether Ctrl-C was pressed, even if a search or a library then carried on."""
    return _interrupt.is_set()


def _on_interrupt(*_: object) -> None:
    _interrupt.set()
    raise KeyboardInterrupt


def _prepare_output() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper) and isinstance(sys.stdout.buffer, io.RawIOBase):
        # Unbuffered, it would ignore a short write.
        sys.stdout = open(sys.stdout.fileno(), "w", 1, sys.stdout.encoding, closefd=False)  # noqa: SIM115
    # A file or a pipe gets every letter; a legacy console has no R².
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            encoding = None if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")


def _abandon_output() -> None:
    """If the output cannot be written, keep Python from trying again as it exits."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _one_line(message: object) -> str:
    return printable(" ".join(str(message).split()))
