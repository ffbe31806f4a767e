"""Progress bars. Unless `wanted` says otherwise, they show only on a terminal."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from tqdm import tqdm

import selection


def bar(items: Any, label: str, wanted: bool | None, **options: Any) -> Any:
    hidden = None if wanted is None else not wanted
    return tqdm(items, label, leave=False, delay=0.5, disable=hidden, **options)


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
