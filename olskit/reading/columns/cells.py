"""A column's cells as they were typed."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from olskit.reading.columns.dates import Dates
from olskit.reading.columns.scan import Scan, scan_columns
from olskit.reading.columns.texts import Distinct, Texts, distinct, is_among


@dataclass(slots=True)
class Cells:
    """One column of one block or, with `counts`, the different cells of several blocks.

    What is worked out from them is kept, for totals, kinds and conversion to share.
    """

    name: str
    typed: pa.ChunkedArray
    lines: np.ndarray  # on which each first stands
    missing: frozenset[str]  # the markers of a missing value
    counts: np.ndarray | None = None  # the rows that each stands for

    scans: dict[tuple[str, str], Scan] = field(default_factory=dict)  # by point and unit
    times: Dates | None = None  # of the different cells, once they prove to be times
    _distinct: Distinct | None = None
    _known: tuple[np.ndarray, Texts] | None = None

    def scan(self, point: str = "", unit: str = "") -> Scan:
        if (point, unit) not in self.scans:
            self.scans[point, unit] = scan_columns(
                [self.typed], [self.distinct], self.missing, point, unit
            )[0]
        return self.scans[point, unit]

    def distinct(self) -> Distinct:
        self._distinct = self._distinct or distinct(self.typed)
        return self._distinct

    def known(self) -> tuple[np.ndarray, Texts]:
        """The different cells that are not missing: their codes, and their texts."""
        if not self._known:
            codes, texts = self.distinct()
            is_known = ~is_among(texts, self.missing)
            is_known[codes[self.scan().marked]] = False
            self._known = np.flatnonzero(is_known), texts.filter(is_known)
        return self._known

    def count(self, codes: np.ndarray, rows: Any = slice(None)) -> np.ndarray:
        """How many of the table's rows have each code, given the codes of these cells."""
        weights = None if self.counts is None else self.counts[rows]
        return np.bincount(codes, weights).astype(int)

    def quote(self, row: int) -> str:
        text = self.typed[row].as_py().strip()
        return f"line {self.lines[row]} has {text!r} in column {self.name}"

    def bare(self) -> "Cells":
        """These cells without all that was worked out from them, which takes more memory."""
        return Cells(self.name, self.typed, self.lines, self.missing, self.counts)

    def condensed(self, most: int | None = None) -> "Cells":
        """The different cells, or the first so many of them."""
        codes, texts = self.distinct()
        typed = pa.chunked_array([texts[:most]])
        first_rows = np.maximum.accumulate(codes).searchsorted(np.arange(len(typed)))
        counts = self.count(codes)[:most]
        return Cells(self.name, typed, self.lines[first_rows], self.missing, counts)

    def merged(self, later: "Cells", most: int) -> "Cells":
        """The first so many different cells of these, with all those of a later block."""
        one, two = self.condensed(most), later.condensed()
        typed = pa.chunked_array(one.typed.chunks + two.typed.chunks)
        lines, counts = np.r_[one.lines, two.lines], np.r_[one.counts, two.counts]
        return Cells(self.name, typed, lines, self.missing, counts).condensed()


def scan_together(columns: list[Cells]) -> None:
    """Scan these columns of a block in one batch."""
    if new := [cells for cells in columns if ("", "") not in cells.scans]:
        typed, different = [cells.typed for cells in new], [cells.distinct for cells in new]
        for cells, scan in zip(new, scan_columns(typed, different, new[0].missing), strict=True):
            cells.scans["", ""] = scan
