"""Rows that only sum up other rows. Left in, one of them would dominate any regression."""

import re
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from olskit.reading.layout import is_summary

Statistics = Iterable[Callable[..., Any]]

_LABEL = re.compile(r"total|\bsum\b|summe|gesamt|ergebnis|somme|totaal", re.IGNORECASE)
_MAX_LABELLED = 10_000
_MAX_FOOTER = 10  # rows
_MAX_COLUMNS = 50
# An ordinary row may well equal the extremes or the median, but hardly these.
_TELLING = (np.mean, np.std, partial(np.std, ddof=1), partial(np.var, ddof=1))
_ALL = (*_TELLING, np.min, np.max, np.median, len)


def summary_rows(table: pd.DataFrame) -> list[int]:
    """Totals, subtotals and a footer of statistics, known by their values."""
    columns = [column.to_numpy() for _, column in table.items() if column.dtype.kind in "if"]
    labels = [column for _, column in table.items() if column.dtype.kind == "O"][:2]
    totalled, count = _totalled(labels, len(table)), len(table)
    last_rows = range(max(4, count - _MAX_FOOTER), count)
    named = {r for r in last_rows if totalled[r] or any(is_summary(c.iloc[r]) for c in labels)}
    if len(named) == 1 and any(str(c.iloc[min(named)]).lower() in ("max", "min") for c in labels):
        named = set()  # more likely a person
    footers = (_Footer(columns[:_MAX_COLUMNS], named, start, count) for start in last_rows)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        below = next((footer.rows for footer in footers if footer.is_summary()), ())
        return sorted({*_totals(columns, totalled), *below})


def _totalled(labels: list[pd.Series], count: int) -> np.ndarray:
    totalled = np.zeros(count, dtype=bool)
    for column in labels:
        ends = column if count < 10**5 else column.iloc[np.r_[:5000, -5000:0]]
        if words := [value for value in ends.dropna().unique().tolist() if _LABEL.search(value)]:
            totalled |= column.isin(words).to_numpy()
    return totalled


def _totals(columns: list[np.ndarray], totalled: np.ndarray) -> list[int]:
    """With a label such as "Total", one column that adds up is enough."""
    found, start = [], 0
    for row in np.flatnonzero(totalled)[:_MAX_LABELLED].tolist():
        at_an_end = row == 0 or row >= len(totalled) - _MAX_FOOTER
        runs: list[Any] = [slice(start, row), ~totalled] if at_an_end else [slice(start, row)]
        if any(_is_sum(column[row], column[run]) for run in runs for column in columns):
            found.append(row)
        start = row + 1
    return found


class _Footer:
    """The rows from `start` on, which may be statistics of those above."""

    def __init__(self, columns: list[np.ndarray], named: set[int], start: int, stop: int) -> None:
        self.columns = [(column[:start], column) for column in columns]
        self.rows = range(start, stop)
        self.named = named.intersection(self.rows)

    def is_summary(self) -> bool:
        certain = [row for row in self.rows if self._is_certain(row)]
        return bool(certain) and all(row in certain or self._belongs(row) for row in self.rows)

    def _is_certain(self, row: int) -> bool:
        """Whether the row is a summary by more than chance."""
        if row not in self.named:
            sums = [c[row] / above[-1] for above, c in self.columns if _is_sum(c[row], above)]
            # A series that doubles also ends in its own sum.
            return len(sums) > 1 or any(self.rows.start >= 20 and growth != 2 for growth in sums)
        alone = len(self.named) == 1  # its label may then be a name, as in "Total Wine"
        cells = self._matches(row, _TELLING if alone else _ALL, novel=alone)
        return sum(cells) > max(1, len(cells) / 2)

    def _belongs(self, row: int) -> bool:
        if row == self.rows.start and row not in self.named:  # it may be the last row of data
            cells = self._matches(row, _TELLING)
            return len(cells) > 1 and all(cells) and any(self._matches(row, _TELLING, novel=True))
        cells = self._matches(row, _ALL)  # none in a footnote
        return 2 * sum(cells) >= len(cells)

    def _matches(self, row: int, kinds: Statistics, novel: bool = False) -> list[bool]:
        """For each number in the row. With `novel`, one that also occurs above does not count."""
        cells = [(column[row], above) for above, column in self.columns]
        return [
            not (novel and value in above) and _is_statistic(value, above, kinds)
            for value, above in cells
            if not np.isnan(value)
        ]


def _is_sum(value: float, parts: np.ndarray) -> bool:
    """Whether two or more parts add up to the value, allowing for their having been rounded."""
    # A quick look rules out nearly every row; it also spares columns that sum to zero.
    head = np.abs(parts[:2000])
    if np.isnan(value) or (head >= abs(value)).any() or (head > 0).sum() < 2:
        return False
    rounding = _last_place(head) * (1 + len(parts) ** 0.5)
    slack = np.clip(rounding / abs(value), 1e-6, 5e-3)
    return bool(abs(np.nansum(parts, dtype=float) / value - 1) < slack)


def _is_statistic(value: float, parts: np.ndarray, kinds: Statistics) -> bool:
    known = parts[~np.isnan(parts)].astype(float)
    if len(known) < 2:
        return False
    rounding = 0.51 * (_last_place(np.array([value])) + _last_place(known[:2000]))
    slack = np.clip(rounding, known.std() / 200, known.std() / 20)
    return _is_sum(value, parts) or any(abs(kind(known) - value) < slack for kind in kinds)


def _last_place(values: np.ndarray) -> float:
    """The worth of the last decimal that these values use."""
    known = values[~np.isnan(values)]
    return next((10.0**-d for d in range(7) if (np.round(known, d) == known).all()), 0.0)
