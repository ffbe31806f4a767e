"""Rows that only add up other rows. Left in, one of them would dominate any regression."""

import re

import numpy as np
import pandas as pd

_LABEL = re.compile(r"total|\bsum\b|summe|gesamt|ergebnis|somme|totaal", re.IGNORECASE)
_MAX_LABELLED = 10_000


def summing_rows(table: pd.DataFrame) -> list[int]:
    """Totals and subtotals, known by their sums.

    With a label such as "Total", one column that adds up is enough. Without one, the row must
    be the last, and add up in more columns than chance would allow.
    """
    columns = [column.to_numpy() for _, column in table.items() if column.dtype.kind in "if"]
    labelled = _labelled(table)
    found, start = [], 0
    for row in np.flatnonzero(labelled)[:_MAX_LABELLED].tolist():
        run = slice(start, row)
        if _sums(columns, row, run) or (
            row in (0, len(table) - 1) and _sums(columns, row, ~labelled)
        ):
            found.append(row)
        start = row + 1
    last = len(table) - 1
    if (
        last >= 4
        and not labelled[last]
        and _sums(columns, last, slice(0, last)) >= (1 if last >= 20 else 2)
    ):
        found.append(last)
    return found


def _labelled(table: pd.DataFrame) -> np.ndarray:
    labelled = np.zeros(len(table), dtype=bool)
    for column in [column for _, column in table.items() if column.dtype.kind == "O"][:2]:
        ends = column if len(column) < 10**5 else column.iloc[np.r_[:5000, -5000:0]]
        values = ends.dropna().unique().tolist()
        if labels := [value for value in values if _LABEL.search(value)]:
            labelled |= column.isin(labels).to_numpy()
    return labelled


def _sums(columns: list[np.ndarray], row: int, others: slice | np.ndarray) -> int:
    """In how many columns the row equals the sum of two or more others."""
    count = 0
    for column in columns:
        value, parts = float(column[row]), column[others]
        # A quick look rules out nearly every row; it also spares columns that sum to zero.
        if not (np.abs(parts[:50]) >= abs(value)).any() and (np.abs(parts[:1000]) > 0).sum() > 1:
            with np.errstate(all="ignore"):
                count += bool(abs(np.nansum(parts, dtype=float) - value) < 1e-6 * abs(value))
    return count
