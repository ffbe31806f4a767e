"""Going back to the fitted rows: whatever needs residuals is a `Reducer` of batches of them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, Protocol

import numpy as np

from linalg.compiled import Floats, Ints, parallel_map, thread_count
from linalg.factorization.triangle import matches
from linalg.fitting.crossed_whitening import CrossedWhitening
from linalg.fitting.estimates import Estimates
from linalg.inputs.blas import one_blas_thread
from linalg.inputs.compact_matrix import CompactMatrix, Matrix, is_crossed
from linalg.inputs.reduce import Merge, Result, merged
from linalg.inputs.rows import Rows
from linalg.solving.solution import Solution, residuals

BATCH_CELLS = 2**18  # so that a batch stays in cache


class Batch:
    """Some of the fitted rows, in order."""

    def __init__(
        self,
        estimates: Estimates,
        X: Matrix,
        y: Floats,
        resid: Floats,
        weights: Floats,
        labels: Any,  # their positions, or whatever else names them
        clusters: Ints | None,  # each row's number, in a column for each way of clustering
        alone: np.ndarray | None = None,  # `is_alone`, where the leverage would be costly
    ) -> None:
        self._alone = alone
        self.estimates, self.X, self.y, self.resid = estimates, X, y, resid
        self.weights, self.labels, self.clusters = weights, labels, clusters
        # `cached_property` would make threads take turns, before Python 3.12.
        self._whitened: Matrix | None = None
        self._leverage: Floats | None = None
        self.unbuilt = estimates.whitening.dense.unbuilt(X)

    def __getitem__(self, rows: slice) -> "Batch":
        clusters = None if self.clusters is None else self.clusters[rows]
        X, y, resid, weights = self.X[rows], self.y[rows], self.resid[rows], self.weights[rows]
        alone = None if self._alone is None else self._alone[rows]
        return Batch(self.estimates, X, y, resid, weights, self.labels[rows], clusters, alone)

    def slices_in_cache(self) -> Iterator[slice]:
        """The batch's rows, in parts that stay in cache."""
        step = max(BATCH_CELLS // (len(self.estimates.whitening.dense.centre) + 1), 256)
        return (slice(start, start + step) for start in range(0, len(self.y), step))

    @property
    def whitened(self) -> Matrix:
        if self._whitened is None:
            self._whitened = self.estimates.whitening.whiten(self.X)
        return self._whitened

    @property
    def Q(self) -> Matrix:
        """The whitened rows, weighted so that their columns are orthonormal over all batches."""
        if (self.weights == 1).all():
            return self.whitened
        return self.whitened * np.sqrt(self.weights)[:, None]

    @property
    def leverage(self) -> Floats:
        """The diagonal of QQ′, with what is 1 but for rounding made exactly 1."""
        if self._leverage is None:
            if self.unbuilt is None:
                leverage = _squares(self.Q)
            else:
                leverage = self.unbuilt.lengths() ** 2 * self.weights
                high = leverage > 0.99  # where every digit counts
                leverage[high] = _squares(self.Q_of(high))
            if isinstance(whitening := self.estimates.whitening, CrossedWhitening):
                leverage += whitening.level_variances(self.X) * self.weights
                leverage[self.is_alone] = 1.0
            leverage[leverage > 1 - 1e-10] = 1.0
            self._leverage = leverage
        return self._leverage

    @property
    def least_leverage(self) -> Floats:
        """The leverage; or, if crossed levels are too many for that, the largest factor's part."""
        whitening = self.estimates.whitening
        if not isinstance(whitening, CrossedWhitening) or whitening.system.can_invert:
            return self.leverage
        of_group = whitening.system.schur.reciprocals[self.X.levels.codes] * self.weights
        return np.where(self.is_alone, 1.0, np.minimum(_squares(self.Q) + of_group, 1.0))

    @property
    def is_alone(self) -> np.ndarray:
        """For each row, whether its leverage is 1."""
        return self.leverage == 1 if self._alone is None else self._alone

    def Q_of(self, rows: np.ndarray) -> Matrix:
        """The few rows of Q that a mask or some places pick."""
        whitened = (
            self.whitened[rows]
            if self.unbuilt is None and not is_crossed(self.X)
            else self.estimates.whitening.whiten(self.X[rows])
        )
        return whitened * np.sqrt(self.weights[rows])[:, None]

    @property
    def weighted_resid(self) -> Floats:
        return self.resid * np.sqrt(self.weights)


def _squares(rows: Matrix) -> Floats:
    entries = rows.entries() if isinstance(rows, CompactMatrix) else rows
    return np.einsum("ij,ij->i", entries, entries)


@dataclass(frozen=True)
class Reducer(Generic[Result]):
    """A question about all the rows: its answer for a batch, and how two answers in a row merge."""

    of_batch: Callable[[Batch], Result]
    merge: Merge[Result]
    builds: bool = True  # whether it needs the whitened rows, even if a batch has them `unbuilt`

    def of_all(self, rows: Batch) -> Result:
        """The answer for any number of rows, cut into batches and shared among threads."""
        # A batch must be long enough to repay a sum by level or by cluster.
        clusters = 0 if rows.clusters is None else int(rows.clusters.max())
        width = len(rows.estimates.whitening.dense.centre) + 1
        step = max(BATCH_CELLS // width, 4 * len(rows.estimates.params), clusters)
        if is_crossed(rows.X):  # nothing is summed by level, and clusters go by slices
            step = max(BATCH_CELLS // width, 4 * width, 2 * clusters + 2)
        if len(rows.y) < 2 * step or not (self.builds or rows.unbuilt is None):
            return self.of_batch(rows)

        def answer(start: int) -> Result:
            return self.of_batch(rows[start : start + step])

        count = max(len(rows.y) // step // 2, 1) * 2  # even, so that two threads end together
        step = -(-len(rows.y) // count)
        starts = range(0, len(rows.y), step)
        is_shared = thread_count() > 1
        with one_blas_thread() if is_shared else nullcontext():
            return merged(self.merge, (parallel_map if is_shared else map)(answer, starts))


def together(reducers: Sequence[Reducer[Any]]) -> Reducer[list[Any]]:
    """One pass that answers several questions."""
    builds = any(reducer.builds for reducer in reducers)
    return Reducer(partial(_each_of_batch, reducers), partial(_merge_each, reducers), builds)


def _each_of_batch(reducers: Sequence[Reducer[Any]], batch: Batch) -> list[Any]:
    return [reducer.of_batch(batch) for reducer in reducers]


def _merge_each(reducers: Sequence[Reducer[Any]], first: list[Any], later: list[Any]) -> list[Any]:
    return [reducer.merge(a, b) for reducer, a, b in zip(reducers, first, later, strict=True)]


class RowSource(Protocol):
    """Where a fit's rows are: `ArrayRows`, or blocks that are read again for each pass."""

    def reduce(self, estimates: Estimates, reducer: Reducer[Result]) -> Result: ...


class ArrayRows:
    """Rows in memory, whose residuals are right to the last digit.

    `solved` has a solution and the rows it was found from: the same, or less their groups' means.
    A penalised fit has neither, as its columns are never built: its estimates give the residuals.
    If the caller's arrays `may_change`, each use checks that they have not.
    """

    def __init__(
        self,
        rows: Rows,
        solved: tuple[Rows, Solution] | None,
        clusters: Ints | None = None,
        may_change: bool = True,
        find_alone: Callable[[Floats], np.ndarray] | None = None,  # from the residuals
    ) -> None:
        self._find_alone = find_alone
        self._alone: np.ndarray | None = None
        self._rows, self._solved = rows, solved
        self.clusters, self._may_change = clusters, may_change
        self._resid: Floats | None = None

    @property
    def arrays(self) -> Rows:
        self._check()
        return self._rows

    def resid(self, estimates: Estimates | None) -> Floats:
        if self._resid is None:
            self._check()
            if self._solved:
                self._resid = residuals(*self._solved)
            else:
                assert estimates is not None
                self._resid = self._rows.y - estimates.predict(self._rows.X, strict=False)
        return self._resid

    @property
    def is_alone(self) -> np.ndarray | None:
        """`Batch.is_alone` of all the rows, if the fit finds that without their leverage."""
        if self._alone is None and self._find_alone:
            self._alone = self._find_alone(self.resid(None))
        return self._alone

    def reduce(self, estimates: Estimates, reducer: Reducer[Result]) -> Result:
        rows = self.arrays
        weights = np.broadcast_to(1.0, rows.count) if rows.weights is None else rows.weights * 1.0
        positions = np.arange(rows.count)
        everything = Batch(
            estimates,
            rows.X,
            rows.y,
            self.resid(estimates),
            weights,
            positions,
            self.clusters,
            self.is_alone,
        )
        return reducer.of_all(everything)

    def _check(self) -> None:
        if not (self._may_change and self._solved):
            return
        rows, solution = self._solved
        if not matches(rows, solution.triangle):
            raise ValueError("X, y or the weights have changed since the fit: fit again")
