"""Tables that are never in memory at once, and are worked on a block of rows at a time."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar

import pandas as pd

from linalg import reduce_dask
from olskit.messages import Note
from olskit.progress import bar
from olskit.reading import TableFile

Result = TypeVar("Result")
Merge = Callable[[Result, Result], Result]


class Source(Protocol):
    @property
    def columns(self) -> pd.Index: ...

    @property
    def notes(self) -> list[Note]:
        """What reading decided. They are complete after one pass."""

    def reduce(
        self,
        function: Callable[[pd.DataFrame], Result],
        merge: Merge[Result],
        columns: Sequence[Any],
        label: str,
    ) -> Result:
        """One pass: `function` of each block of these columns, merged in the order of the rows.

        There is at least one block, and any may be empty. `merge` must be associative.
        """


class FileSource:
    def __init__(self, table_file: TableFile, progress: bool | None = None) -> None:
        self.file, self.progress, self.columns = table_file, progress, pd.Index(table_file.columns)

    @property
    def notes(self) -> list[Note]:
        return list(self.file.notes)

    def reduce(
        self,
        function: Callable[[pd.DataFrame], Result],
        merge: Merge[Result],
        columns: Sequence[Any],
        label: str,
    ) -> Result:
        form, so_far = "{l_bar}{bar}| {elapsed}<{remaining}", list[Result]()
        with bar(None, label, self.progress, total=1.0, bar_format=form) as shown:
            for block, done in self.file.blocks(list(columns)):
                so_far.append(function(block))
                if len(so_far) == 2:
                    so_far = [merge(*so_far)]
                shown.update(done - shown.n)
        return so_far[0] if so_far else function(pd.DataFrame(columns=columns))


class DaskSource:
    """The partitions of a Dask DataFrame, which stay on its workers."""

    def __init__(self, frame: Any) -> None:
        self.frame, self.columns = frame, frame.columns
        self.notes: list[Note] = []

    def reduce(
        self,
        function: Callable[[pd.DataFrame], Result],
        merge: Merge[Result],
        columns: Sequence[Any],
        label: str,
    ) -> Result:
        return reduce_dask(function, merge, zip(self.frame[list(columns)].to_delayed()))
