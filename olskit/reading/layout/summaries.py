"""Rows that only sum up other rows. Left in, one of them would dominate any regression.

A row goes only when chance cannot explain it: its label is a summary's (or blank), no ordinary
row has that label, and all its numbers agree with the other rows.
"""

import math
import re
from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

_TOTAL = (
    "(?:sub-?|grand ?)?totaa?l[es]?|sum|all|overall|"
    "summe|gesamt|(?:gesamt)?ergebnis|insgesamt|somme"
)
_STATISTICS: dict[str, list[Any]] = {
    _TOTAL: [np.sum, np.mean],  # a row of totals has the mean of a rate
    "means?|averages?|avg|mittelwert|moyenne": [np.mean],
    "median": [np.median],
    r"sd|std?\.? ?(?:dev)?|standard deviation": [np.std, partial(np.std, ddof=1)],
    "variance": [np.var, partial(np.var, ddof=1)],
    "min(?:imum)?": [np.min],
    "max(?:imum)?": [np.max],
    "count": [len],
}
SUMMARY_WORD = rf"(?i)(?:\b|_)(?:{'|'.join(_STATISTICS)})(?:\b|_)"
TOTAL_WORD = rf"(?i)(?:\b|_)(?:{_TOTAL})(?:\b|_)"
FOOTER = 10  # rows
_CERTAIN, _SUSPECT = 3e-4, 0.02  # chances
_MOST_TRIES = 200  # labels that turn out to be ordinary, away from the ends of the table

Run = slice | np.ndarray  # the rows that one may sum up


class Moments(NamedTuple):
    """What is kept of numbers that are too many to keep."""

    size: int = 0
    total: float = 0.0
    squares: float = 0.0  # about the mean
    low: float = math.inf
    high: float = -math.inf

    def including(self, values: np.ndarray) -> "Moments":
        if not len(values := values[np.isfinite(values)]):
            return self
        size, shift = self.size + len(values), values.mean() - self.total / max(self.size, 1)
        squares = self.squares + len(values) * (values.var() + shift**2 * self.size / size)
        low, high = min(self.low, values.min()), max(self.high, values.max())
        return Moments(size, self.total + values.sum(), squares, low, high)

    def statistic(self, kind: Any) -> float:
        """The value of one of the `_STATISTICS`; NaN for the median."""
        variance = self.squares / (self.size - isinstance(kind, partial))
        known = {np.sum: self.total, np.mean: self.total / self.size, len: self.size}
        known |= {np.min: self.low, np.max: self.high, np.var: variance, np.std: variance**0.5}
        return known.get(getattr(kind, "func", kind), math.nan)


def is_summary_word(text: str) -> bool:
    return bool(re.fullmatch(SUMMARY_WORD, text.rstrip(".:")))


def find_summaries(
    numbers: list[np.ndarray],
    labels: dict[int, str | None],
    count: int,
    above: Sequence[Moments] = (),
) -> tuple[list[int], list[int]]:
    """The certain and the doubtful summaries, among rows whose `labels` are blank or a summary's.

    If these rows are only the end of a table, `above` has its other numbers.
    """
    is_data, uses = np.ones(count, dtype=bool), Counter(labels.values())
    chances: dict[int, float] = {}
    suspects, ordinary, rows = set[int](), set[str | None](), sorted(labels)
    for row, following in zip(rows, [*rows[1:], count], strict=True):
        label, at_end = labels[row], row == 0 or row >= count - FOOTER
        if (label in ordinary or len(ordinary) > _MOST_TRIES) and not (at_end and row < FOOTER**2):
            continue
        if not label and row > 9999 and all(abs(v[row]) <= np.abs(v[:9999]).max() for v in numbers):
            continue  # too small for a sum
        start = next(reversed(chances), -1) + 1
        below = slice(row + 1, following + (labels.get(following, "") is None))
        # It may sum up the rows since the last summary, those below it, or all that are above.
        runs: list[Run] = [slice(start, row) if row else slice(1, count)]
        if label:
            runs.append(below)
        if at_end and start:
            runs.append(np.flatnonzero(is_data[:row]))
        # A mean is an ordinary value, so it is weak evidence outside a footer that is labelled so.
        is_footer = at_end and row > 4 and is_summary_word(label or "") and uses[label] == 1
        disagrees, chance = min(
            _compare(numbers, row, run, label, is_footer, above) for run in runs
        )
        if label is None:  # such as "United States": it is no summary's, so the row stays
            if not disagrees and chance < _CERTAIN:
                suspects.add(row)
            continue
        # The subtotal of one row proves nothing, but may follow those that do.
        is_lone = label and chances and (row == start + 1 or below.stop == row + 2)
        if not disagrees and (chance < 0.5 or is_lone):
            chances[row], is_data[row] = chance, False
        elif label:
            ordinary.add(label)
        if chance * _chance_of(label) < _SUSPECT or (label and row in (0, count - 1)):
            suspects.add(row)
    # Neighbours, such as Min and Max, vouch for each other; so do subtotals of the same label.
    agreeing = [row for row in chances if labels[row] not in ordinary]
    neighbours = groupby(enumerate(agreeing), lambda pair: pair[1] - pair[0])
    groups = [[row for _, row in group] for _, group in neighbours]
    groups += [
        [row for row in agreeing if labels[row] == label]
        for label in uses
        if label and uses[label] > 1
    ]
    certain = set[int]()
    for group in groups:
        of_labels = math.prod(map(_chance_of, {labels[row] or "" for row in group}))
        if of_labels * math.prod(chances[row] for row in group) < _CERTAIN:
            certain.update(group)
    # A label that many rows share is a level, unless their numbers stand out as sums do.
    for label in ordinary.intersection(labels[row] for row in suspects):
        alike = [row for row in rows if labels[row] == label]
        if len(alike) == 1 or (label and is_summary_word(label) and _are_large(numbers, alike)):
            suspects.update(alike)
        else:
            suspects.difference_update(alike)
    return sorted(certain), sorted(suspects - certain)


def _are_large(numbers: list[np.ndarray], rows: list[int]) -> bool:
    """Whether each of these rows, in the last column, is above most of the others."""
    return any(
        2 * (np.delete(v, rows) < v[rows].min()).sum() > len(v) - len(rows) for v in numbers[-1:]
    )


def _chance_of(label: str) -> float:
    """The chance that an ordinary row has such a label. Max, Min and SD are also names."""
    return 1.0 if not is_summary_word(label) else 0.1 if label in ("Max", "Min", "SD") else 0.01


def _compare(
    numbers: list[np.ndarray],
    row: int,
    run: Run,
    label: str | None,
    is_footer: bool,
    above: Sequence[Moments],
) -> tuple[bool, float]:
    """Whether any number disagrees, and the chance that an ordinary row agrees as the rest do."""
    named = (
        kinds
        for words, kinds in _STATISTICS.items()
        if re.search(rf"(?i)\b({words})\b", (label or "").replace("_", " "))
    )
    kinds, outcomes = next(named, _STATISTICS[_TOTAL]), []
    has_first_row = run.start == 0 if isinstance(run, slice) else 0 in run[:1]
    for j, values in enumerate(numbers):
        if not np.isfinite(values[row]):
            continue
        earlier = above[j] if above and has_first_row else None
        parts = values[run]
        parts = parts if (is_finite := np.isfinite(parts)).all() else parts[is_finite]
        usable = (kind for kind in kinds if len(parts) > (kind is not np.sum))  # one row has no SD
        matches = {kind: _chance(values[row], parts, kind, earlier) for kind in usable}
        agreed = (c if is_footer or kind is np.sum else c**0.4 for kind, c in matches.items() if c)
        outcomes.append(min(agreed, default=0.0))
        if label is None and not outcomes[-1]:
            break  # such a row is of interest only if every number agrees
    return not (outcomes and all(outcomes)), math.prod(filter(None, outcomes))


@np.errstate(all="ignore")
def _chance(value: float, parts: np.ndarray, kind: Any, earlier: Moments | None) -> float:
    """How likely a value is to match this statistic as closely as it does; 0 if it does not."""
    whole = earlier.including(parts) if earlier else None
    size, expected = (whole.size, whole.statistic(kind)) if whole else (len(parts), kind(parts))
    most = abs(value) / 200 if kind is np.sum else parts[:2000].std() / 20
    if abs(expected - value) > most + 0.01 + abs(value) * 1e-9:
        return 0.0  # whatever the steps are
    step, value_step = _last_place(parts[:2000]), _last_place(np.array([value]))
    if kind is np.sum:  # the parts may have been rounded after they were added up
        slack = min(step * (1 + size**0.5), most)
    else:
        slack = min(0.51 * (value_step + step), max(most, value_step / 100))
    slack += abs(value) * 1e-9
    if not abs(expected - value) <= slack:
        return 0.0
    spread = max(parts.max(), value) - min(parts.min(), value)
    if not spread or (kind is np.sum and len(parts) > 2 and value == 2 * parts[-1]):
        return 1.0  # a series that doubles also ends in its own sum
    by_resolution = max(2 * slack, min(step, value_step)) / spread
    return float(np.clip(max(np.mean(np.abs(parts - value) <= slack), by_resolution), 1e-9, 1))


def _last_place(values: np.ndarray) -> float:
    """The worth of the last decimal that these values use."""
    return next((10.0**-d for d in range(7) if (np.round(values, d) == values).all()), 0.0)
