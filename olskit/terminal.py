"""How the commands behave in a terminal: plain notes, one-line errors, and no tracebacks."""

import gc
import io
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from olskit.messages import printable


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
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a legacy console has no R²
    try:
        from linalg import announce_compilation  # slow enough to meet a Ctrl-C

        with warnings.catch_warnings(), announce_compilation():
            warnings.showwarning = show
            warnings.simplefilter("always", UserWarning)  # a note is part of the result
            warnings.simplefilter("ignore", DeprecationWarning)  # some are UserWarnings too
            yield
            sys.stdout.flush()
    except BrokenPipeError:  # as when piped to `head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else error
        sys.exit(f"{program}: error: {_one_line(cause)}")
    except ValueError as error:
        sys.exit(f"{program}: error: {_one_line(error)}")
    except MemoryError:
        sys.exit(f"{program}: error: there is not enough memory")
    except KeyboardInterrupt:
        print(f"{program}: interrupted", file=sys.stderr)
        sys.exit(130)


def _one_line(message: object) -> str:
    return printable(" ".join(str(message).split()))
