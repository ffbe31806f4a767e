"""Some rows of a table of text, split into cells."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from linalg import parallel_map
from olskit.reading.columns.cells import Cells, scan_together
from olskit.reading.columns.scan import Scan

Result = TypeVar("Result")

_BATCH_CELLS = 2**16


@dataclass
class Block:
    table: pa.Table
    lines: np.ndarray  # on which the rows start
    names: list[str]
    missing: frozenset[str]
    is_first: bool
    is_last: bool
    done: float  # the fraction of the file

    def __post_init__(self) -> None:
        self._columns: dict[int, Cells] = {}

    def __len__(self) -> int:
        return len(self.lines)

    def column(self, j: int) -> Cells:
        if j not in self._columns:
            self._columns[j] = Cells(self.names[j], self.table.column(j), self.lines, self.missing)
        return self._columns[j]

    def scans(self) -> list[Scan]:
        columns = [self.column(j) for j in range(len(self.names))]
        step = _BATCH_CELLS // len(self) + 1
        batches = [columns[j : j + step] for j in range(0, len(columns), step)]
        if step == 1:  # the longest first, so that the threads end together
            batches.sort(key=lambda batch: -batch[0].typed.nbytes)
        self.map(scan_together, batches)
        return [cells.scan() for cells in columns]

    def map(self, function: Callable[[Any], Result], columns: Sequence[Any]) -> list[Result]:
        """Work on some columns: side by side, if they are long enough to repay the threads."""
        return list((parallel_map if len(self) > 10_000 else map)(function, columns))

    def without(self, rows: list[int]) -> "Block":
        """The block less these rows, which are in order."""
        if not rows:
            return self
        kept = np.delete(np.arange(len(self)), rows)
        table = self.table[: len(kept)] if rows[0] == len(kept) else self.table.take(kept)
        return replace(self, table=table, lines=self.lines[kept])

    def joined(self, later: "Block") -> "Block":
        table, lines = pa.concat_tables([self.table, later.table]), np.r_[self.lines, later.lines]
        return replace(later, table=table, lines=lines, is_first=self.is_first)
