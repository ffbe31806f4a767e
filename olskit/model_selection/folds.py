"""Seeded splits of the rows. They match scikit-learn's for the same seed."""

import math
from collections.abc import Iterable
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from linalg import not_collecting
from olskit.design import Design, per_row, row_taker, to_pandas
from olskit.support.advice import explains_options


class Fold(NamedTuple):
    test: np.ndarray  # positions among the used rows
    train: np.ndarray | None = None  # None for all the others

    def training_rows(self, count: int) -> np.ndarray:
        return np.delete(np.arange(count), self.test) if self.train is None else self.train


@explains_options
def train_test_split(
    *arrays: Any,
    test_size: float | None = None,
    train_size: float | None = None,
    random_state: int | np.random.RandomState | None = 0,
    shuffle: bool = True,
) -> list[Any]:
    """The training and the test part of each argument. A size is a fraction, or a count."""
    takers = [row_taker(array) for array in arrays]
    lengths = {length for length, _ in takers}
    if len(lengths) != 1:
        raise ValueError(f"give one or more tables of the same length, not {sorted(lengths)}")
    (count,) = lengths
    if test_size is None and train_size is None:
        test_size = 0.25
    tested, trained = (
        None if size is None else rounded(size * count) if isinstance(size, float) else int(size)
        for size, rounded in ((test_size, math.ceil), (train_size, math.floor))
    )
    tested = count - (trained or 0) if tested is None else tested
    trained = count - tested if trained is None else trained
    if min(tested, trained) < 1 or tested + trained > count:
        raise ValueError(f"cannot split {count} rows into {trained} to train and {tested} to test")
    if shuffle:
        if not isinstance(random_state, np.random.RandomState):
            random_state = np.random.RandomState(random_state)
        order = random_state.permutation(count)
        parts = order[tested : tested + trained], order[:tested]
    else:
        parts = np.arange(trained), np.arange(trained, trained + tested)
    return [take(rows) for _, take in takers for rows in parts]


def is_loo(folds: Any) -> bool:
    return isinstance(folds, str) and folds == "loo"


def fold_column(folds: Any) -> str | None:
    """The column that `folds` names, if it names one."""
    return folds if isinstance(folds, str) and folds != "loo" else None


def random_folds(count: int, seed: int, rows: int, units: np.ndarray | None) -> list[Fold]:
    """Folds that keep each of the `units` whole. If those are few, so are the folds."""
    if not 2 <= count <= rows:
        raise ValueError(f"folds must be from 2 to the {rows} rows, not {count}")
    if units is None:
        order = np.random.RandomState(seed).permutation(rows)
        return [Fold(part) for part in np.array_split(order, count)]
    random = np.random.RandomState(seed)
    if units.shape[1] == 1:
        return _by_label(_dealt(units[:, 0], count, random))
    # With two ways of clustering, the training rows share neither cluster with a held-out row.
    side = max(round(math.sqrt(count)), 2)
    first, second = (_dealt(way, side, random) for way in units.T)
    folds = [
        Fold(
            np.flatnonzero((first == i) & (second == j)),
            np.flatnonzero((first != i) & (second != j)),
        )
        for i, j in product(range(side), repeat=2)
    ]
    return [fold for fold in folds if len(fold.test)]


def _dealt(units: np.ndarray, count: int, random: np.random.RandomState) -> np.ndarray:
    """Each row's fold, when the units are shuffled and dealt out."""
    codes, distinct = pd.factorize(units)
    return (random.permutation(len(distinct)) % count)[codes]


def _by_label(labels: np.ndarray) -> list[Fold]:
    if labels.max() < 1:
        raise ValueError("cross-validation needs at least 2 folds, of different rows or clusters")
    ends = np.bincount(labels).cumsum()[:-1]
    return [Fold(rows) for rows in np.split(np.argsort(labels, kind="stable"), ends)]


@not_collecting()  # there may be a fold for each row
def make_folds(folds: Any, seed: int, design: Design, units: np.ndarray | None) -> list[Fold]:
    """Folds from a number, "loo", a label for each row, (train, test) pairs, or a splitter.

    Labels and pairs refer to the rows of the design's data, before any is left out. They are taken
    as given; the folds that are made here keep the `units` whole.
    """
    data, count = design.data, design.nobs
    if is_loo(folds):
        if units is None:
            return [Fold(row) for row in np.arange(count)[:, None]]
        if units.shape[1] > 1:
            raise ValueError("with two sets of clusters, folds must be a number, and not 'loo'")
        return _by_label(units[:, 0])
    if isinstance(folds, int | np.integer):
        return random_folds(int(folds), seed, count, units)
    if not isinstance(folds, Iterable) and not hasattr(folds, "split"):
        raise ValueError(f"folds must be a whole number, 'loo', labels or pairs, not {folds!r}")
    if not isinstance(to_pandas(folds), str | pd.Series | np.ndarray):
        folds = list(folds.split(data) if hasattr(folds, "split") else folds)
        if folds and not pd.api.types.is_scalar(folds[0]):
            return [_given_fold(fold, len(data), design.positions) for fold in folds]
    codes = pd.factorize(per_row(folds, data, "folds").iloc[design.positions], sort=True)[0]
    if (codes < 0).any():
        raise ValueError(f"row {design.index[codes.argmin()]} has no fold")
    return _by_label(codes)


def _given_fold(fold: Any, count: int, positions: np.ndarray) -> Fold:
    """A fold from a (train, test) pair of row positions, or from the test positions alone."""

    def used(rows: Any) -> np.ndarray:
        rows = np.asarray(rows)
        if rows.dtype.kind not in "iu" or not ((rows >= 0) & (rows < count)).all():
            raise ValueError(f"a fold must list row positions from 0 to {count - 1}")
        return np.searchsorted(positions, rows[np.isin(rows, positions)])

    if len(fold) != 2 or np.ndim(fold[0]) == 0:
        return Fold(used(fold))
    train, test = used(fold[0]), used(fold[1])
    if np.isin(test, train).any():
        raise ValueError("a fold has rows that are in both its training and its test part")
    is_split = np.array_equal(np.sort(np.r_[train, test]), np.arange(len(positions)))
    return Fold(test, None if is_split else train)
