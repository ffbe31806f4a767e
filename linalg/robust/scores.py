"""Scores: each whitened row, times its weight and its residual. A sandwich is their covariance."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from linalg.compiled import Floats, Ints, kernel
from linalg.factorization.by_halves import cholesky_with_inverse
from linalg.factorization.group_means import GroupedTriangle
from linalg.factorization.norms import idle_response, lengths
from linalg.factorization.triangle import Triangle
from linalg.fitting.fit import Fit
from linalg.fitting.ols import factorize
from linalg.fitting.row_source import Batch, Reducer
from linalg.inference.bordered import Bordered
from linalg.inference.covariance import Root
from linalg.inference.spans import UNIT_NOISE
from linalg.inputs.compact_matrix import CompactMatrix, is_crossed

_ROUNDING = 1e-8  # of the largest of some summed cross-products, which keeps them positive


class UnitLeverage(NamedTuple):
    """The rows of leverage 1. Their residuals are zero whatever their variance."""

    labels: list[Any]
    rows: Root  # of Q

    def merge(self, later: "UnitLeverage") -> "UnitLeverage":
        return UnitLeverage(self.labels + later.labels, stacked(self.rows, later.rows))


class ClusterScores(NamedTuple):
    sums: Root  # a row for each cluster
    squares: Floats  # the sum of squares of each coordinate, before the clusters summed them
    has_rows: np.ndarray  # for each cluster
    has_residuals: np.ndarray  # for each cluster, whether any of its rows has a leverage under 1

    def merge(self, later: "ClusterScores") -> "ClusterScores":
        return ClusterScores(
            self.sums + later.sums,  # type: ignore[operator]
            self.squares + later.squares,
            self.has_rows | later.has_rows,
            self.has_residuals | later.has_residuals,
        )


def stacked(upper: Any, lower: Any) -> Root:
    return upper.above(lower) if isinstance(upper, Bordered) else np.vstack([upper, lower])


def _unit_leverage(batch: Batch) -> UnitLeverage:
    places = np.flatnonzero(batch.is_alone)
    rows = batch.Q_of(places)
    if is_crossed(batch.X):  # most lone rows have no part in the slopes
        rows = rows[lengths(rows) > UNIT_NOISE]
    return UnitLeverage(
        list(batch.labels[places]), Bordered.of(rows) if isinstance(rows, CompactMatrix) else rows
    )


UNIT_LEVERAGE = Reducer(_unit_leverage, UnitLeverage.merge, builds=False)


def row_scores(fit: Fit, leverage_power: float) -> Reducer[Any]:
    """The triangle of the scores, with residuals in `unit`s and over (1 - leverage) to a power."""
    builds = fit.penalty is None  # a plain fit's errors keep every digit
    return Reducer(partial(_row_scores, fit.unit, leverage_power, builds), _merge_triangles, builds)


def cluster_scores(fit: Fit, way: int, count: int) -> Reducer[ClusterScores]:
    """The scores' sums in each of the `count` clusters of one way of clustering."""
    builds = fit.penalty is None
    return Reducer(
        partial(_cluster_scores, fit.unit, way, count, builds), ClusterScores.merge, builds
    )


def cluster_totals(unit: float, way: int, count: int) -> Reducer[Floats]:
    """Each cluster's weighted sums of 1, of the residuals and of the dense whitened columns."""
    return Reducer(partial(_cluster_totals, unit, way, count), np.add, builds=False)


def _cluster_totals(unit: float, way: int, count: int, batch: Batch) -> Floats:
    assert batch.clusters is not None
    clusters, weights = batch.clusters[:, way], batch.weights
    if batch.unbuilt is not None:
        sums: Any = batch.unbuilt.sums_by(clusters, count, weights)
    else:
        sums = summed_by_cluster(dense_part(batch.whitened), clusters, count, weights)
    firsts = (np.bincount(clusters, w, count) for w in (weights, weights * batch.resid / unit))
    return np.column_stack([*firsts, sums])


def jackknifed(scores: ClusterScores, totals: Floats) -> ClusterScores:
    """The scores with each cluster's mean residual over 1 - h, for the leverage h of its mean.

    That is the cluster jackknife (CR3) for columns that are constant within clusters.
    """
    weights, resid, whitened = np.maximum(totals[:, 0], 1e-300), totals[:, 1], totals[:, 2:]
    leverage = np.square(whitened).sum(axis=1) / weights
    room = np.where(leverage < 1 - 1e-10, 1 - leverage, np.inf)
    added, sums = whitened * (resid / weights * leverage / room)[:, None], scores.sums
    if isinstance(sums, Bordered):
        return scores._replace(
            sums=Bordered(sums.dense + added, sums.rows, sums.levels, sums.values, sums.width)
        )
    return scores._replace(sums=sums + added)


def _multipliers(batch: Batch, unit: float, leverage_power: float) -> Floats:
    multipliers = batch.weights * batch.resid / unit
    multipliers[batch.is_alone] = 0.0
    if leverage_power:
        multipliers /= np.where(batch.is_alone, 1.0, 1 - batch.leverage) ** leverage_power
    return multipliers


def _row_scores(
    unit: float, leverage_power: float, builds: bool, batch: Batch
) -> Triangle | GroupedTriangle:
    multipliers = _multipliers(batch, unit, leverage_power)
    if not builds and batch.unbuilt is not None:
        products = batch.unbuilt.products(multipliers**2)
        floor = _ROUNDING * (products.diagonal().max() or 1.0)
        lower, _ = cholesky_with_inverse(products + floor * np.eye(len(products)))
        return factorize(lower.T, idle_response(lower), False)
    return factorize(batch.whitened, idle_response(batch.whitened), False, multipliers**2)


def _merge_triangles(first: Any, later: Any) -> Triangle | GroupedTriangle:
    return first.merge(later)


def summed_by_cluster(whitened: Any, clusters: Ints, count: int, multipliers: Floats) -> Root:
    """Each cluster's sum of the whitened rows, times their multipliers."""
    sums = np.zeros((count, dense_part(whitened).shape[1]))
    _add_by_cluster(dense_part(whitened), clusters, multipliers, sums)
    return _with_levels(sums, whitened, clusters, multipliers)


def _with_levels(sums: Floats, whitened: Any, clusters: Ints, multipliers: Floats) -> Root:
    """The clusters' sums of the dense coordinates, beside those of any absorbed factor's."""
    if not isinstance(whitened, CompactMatrix):
        return sums
    codes, width, _ = whitened.levels
    has_level = codes >= 0
    values = whitened.levels.times(multipliers)[has_level]
    return Bordered(sums, clusters[has_level], codes[has_level], values, width).compacted()


def _add_by_cluster(rows: Floats, clusters: Ints, multipliers: Floats, sums: Floats) -> Floats:
    """Add the multiplied rows to their clusters' sums, and return their columns' squares."""
    rows, squares = np.ascontiguousarray(rows, np.float64), np.zeros(rows.shape[1])
    clusters, multipliers = np.array(clusters, np.int64), np.array(multipliers, np.float64)
    _add_to_clusters(rows, clusters, multipliers, sums, squares)
    return squares


@kernel
def _add_to_clusters(
    rows: Floats, clusters: Ints, multipliers: Floats, sums: Floats, squares: Floats
) -> None:
    for i in range(len(rows)):
        cluster, multiplier = clusters[i], multipliers[i]
        if 0 <= cluster < len(sums):
            for j in range(rows.shape[1]):
                term = multiplier * rows[i, j]
                sums[cluster, j] += term
                squares[j] += term * term


def _cluster_scores(unit: float, way: int, count: int, builds: bool, batch: Batch) -> ClusterScores:
    assert batch.clusters is not None
    clusters, multipliers = batch.clusters[:, way], _multipliers(batch, unit, 0.0)
    rank = batch.estimates.whitening.dense.rank
    sums: Root
    if not builds and batch.unbuilt is not None:
        sums = batch.unbuilt.sums_by(clusters, count, multipliers)
        squares = np.maximum(batch.unbuilt.products(multipliers**2).diagonal(), 0.0)
    elif is_crossed(batch.X):  # a batch is longer than its clusters are many, so it is never built
        sums, squares = np.zeros((count, rank)), np.zeros(rank)
        for rows in batch.slices_in_cache():
            squares += _add_by_cluster(
                batch[rows].whitened, clusters[rows], multipliers[rows], sums
            )
    else:
        whitened, dense = batch.whitened, np.zeros((count, rank))
        squares = _add_by_cluster(dense_part(whitened), clusters, multipliers, dense)
        sums = _with_levels(dense, whitened, clusters, multipliers)
        if isinstance(whitened, CompactMatrix):
            codes, width, _ = whitened.levels
            of_levels = np.bincount(codes + 1, whitened.levels.times(multipliers) ** 2, width + 1)
            squares = np.r_[squares, of_levels[1:]]
    has_rows = has_residuals = np.bincount(clusters, batch.weights, count) > 0
    if batch.is_alone.any():
        has_residuals = np.bincount(clusters, batch.weights * ~batch.is_alone, count) > 0
    return ClusterScores(sums, squares, has_rows, has_residuals)


def dense_part(whitened: Any) -> Floats:
    """Whitened rows without the coordinates of an absorbed factor's levels."""
    return whitened.pieces[0] if isinstance(whitened, CompactMatrix) else whitened  # type: ignore[return-value]
