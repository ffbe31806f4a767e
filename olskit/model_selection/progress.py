"""The progress bar of a search."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import selection
from olskit.progress import bar


@contextmanager
def clock(
    limit: float | None, wanted: bool | None
) -> Iterator[Callable[[selection.Progress], None]]:
    """For a search: its time against the limit, and its gap."""
    form = (
        "{l_bar}{bar}| {n:.0f} of {total:.0f} s{postfix}" if limit else "{desc}: {elapsed}{postfix}"
    )
    with bar(None, "searching", wanted, total=limit, bar_format=form) as shown:

        def report(state: selection.Progress) -> None:
            shown.set_postfix_str(f"gap {state.gap:.1%}", refresh=False)
            shown.update(min(state.elapsed, limit or math.inf) - shown.n)

        yield report
