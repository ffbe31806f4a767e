"""What there is to know about a column's numbers, for many columns at once.

A call of NumPy costs as much as hundreds of cells, so the arrays here have a row for each column.
"""

from typing import NamedTuple

import numpy as np

from olskit.reading.columns.plain import COMMA, EXPONENT, GAP, ODD, PADDED, POINT, Plain

_HEAD = 3  # cells, which nearly always show that a column has fractions


class Survey(NamedTuple):
    """Facts about a column's numbers. A row of -1 is none."""

    low: float  # NaN if there is no number
    high: float
    is_whole: bool
    has_gaps: bool
    padded_row: int  # the first like 007, if all are whole
    has_floats: bool  # whether a number is written so, though all are whole
    pointed_row: int  # the first with a point or a comma, if no decimal mark is known


def surveys(plain: Plain, has_marks: np.ndarray) -> list[Survey]:
    """The survey of each column, given whether its decimal mark is known."""
    numbers, shapes = plain
    seen = np.bitwise_or.reduce(shapes, axis=1)
    has_floats = seen & (POINT | COMMA | EXPONENT) > 0
    is_whole = are_whole(numbers) if has_floats.any() else ~has_floats
    padded = _first_rows(shapes, PADDED, seen * is_whole)
    pointed = _first_rows(shapes, POINT | COMMA, seen * ~has_marks)
    low, high = np.fmin.reduce(numbers, axis=1), np.fmax.reduce(numbers, axis=1)
    facts = low, high, is_whole, seen & (GAP | ODD) > 0, padded, has_floats & is_whole, pointed
    return list(map(Survey, *(fact.tolist() for fact in facts)))


def are_whole(numbers: np.ndarray) -> np.ndarray:
    """Whether the numbers along the last axis are whole, or NaN."""
    for part in numbers[..., :_HEAD], numbers:
        if (has_fraction := (np.floor(part) < part).any(axis=-1)).all():
            break
    return ~has_fraction


def _first_rows(shapes: np.ndarray, bits: int, seen: np.ndarray) -> np.ndarray:
    """The first row with any of these bits, in each column where one was `seen`; or else -1."""
    rows = np.full(len(shapes), -1)
    if len(columns := np.flatnonzero(seen & bits)):
        rows[columns] = (shapes[columns] & bits > 0).argmax(axis=1)
    return rows
