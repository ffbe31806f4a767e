"""The directions of a fit that rest on one cluster alone, such as a cluster's own mean.

Least squares makes the residuals orthogonal to every fitted direction. If a direction is a sum of
pieces that each lie in one cluster and are fitted too, its scores are zero in every cluster, and
a clustered covariance takes it for free of noise. The scores themselves show which those are.
"""

import math

import numpy as np

from linalg.compiled import Floats
from linalg.factorization.norms import lengths
from linalg.fitting.absorbed import AbsorbedWhitening
from linalg.fitting.column_space import uncentred_coordinates
from linalg.fitting.fit import Fit
from linalg.inference.bordered import Bordered
from linalg.inference.covariance import Root
from linalg.inference.spans import UNIT_NOISE, Span, beyond
from linalg.robust.scores import ClusterScores

CANCELLED = 1e-8  # of the scores' size before their clusters summed them
_UNPENALISED = 1e-6  # of a direction's length


def nested_directions(fit: Fit, ways: list[ClusterScores], unit_leverage: Root) -> Root:
    """Orthonormal whitened rows that span those directions, and the rows of leverage 1.

    The directions that are tried are each whitened coordinate, each column, and each baseline.
    """
    if not fit.sigma > 0:
        return unit_leverage
    is_nested = np.zeros(len(ways[0].squares), dtype=bool)  # for each coordinate
    candidates = [_with_dense_part(unit_leverage)]
    for way in ways:
        mixtures, sizes = _mixtures(way.sums), np.sqrt(way.squares)
        is_nested |= lengths(mixtures.T) <= CANCELLED * sizes
        candidates.append(_cancelled_columns(fit, mixtures, sizes))
    rows = np.vstack(candidates)
    rows = rows / lengths(rows)[:, None]
    whitening = fit.space.whitening
    rank = whitening.dense.rank
    if fit.penalty:  # where a ridge has a say, its prior tells the variance
        ridge_rows = fit.penalty.ridge_rows(whitening)
        is_nested[:rank] &= lengths(ridge_rows.T) < _UNPENALISED
        rows = rows[lengths(rows[:, :rank] @ ridge_rows.T) < _UNPENALISED]
    rows = orthonormal(rows * ~is_nested)
    axes = np.flatnonzero(is_nested[:rank])[:, None] == np.arange(rank)
    dense = np.vstack([rows[:, :rank], axes])
    if not isinstance(whitening, AbsorbedWhitening):
        return dense
    width = len(whitening.dummies)
    places, levels = np.nonzero(np.abs(rows[:, rank:]) > 1e-13)
    mixed = Bordered(dense, places, levels, rows[places, rank + levels], width)
    levels = np.flatnonzero(is_nested[rank:] & (whitening.weight_sums > 0))
    count = len(levels)
    return mixed.above(
        Bordered(np.zeros((count, rank)), np.arange(count), levels, np.ones(count), width)
    )


def orthonormal(rows: Floats) -> Floats:
    """A basis of rows that were of unit length before some of their parts were taken away."""
    rows = rows[lengths(rows) > UNIT_NOISE]
    if not len(rows):
        return rows
    nothing, added = Span(rows.T[:, :0], np.empty(0)), Span(rows.T, np.full(len(rows), UNIT_NOISE))
    return beyond(nothing, added, np.zeros(rows.shape[1])).whitened


def _mixtures(scores: Root) -> Floats:
    """Two random sums of the clusters' scores, which are zero only where all of those are."""
    return np.array(
        [row @ scores for row in np.random.default_rng(0).normal(size=(2, len(scores)))]
    )


def _cancelled_columns(fit: Fit, mixtures: Floats, sizes: Floats) -> Floats:
    """Of the columns of [1 X] and the factors' baselines, those whose scores cancel; as rows."""

    def cancelled(rows: Floats) -> Floats:
        rows = rows[lengths(rows) > 0]
        return rows[lengths(rows @ mixtures.T) <= CANCELLED * lengths(rows * sizes)]

    columns = uncentred_coordinates(fit.space, range(len(fit.params) - fit.intercept)).T
    if not fit.intercept:
        return cancelled(columns)
    if len(cancelled(columns[:1])):  # then a column's offset cancels too, and would hide the rest
        return cancelled(fit.space.coordinates.T)
    return cancelled(np.vstack([columns[1:], *_baselines(columns[0], columns[1:])]))


def _baselines(ones: Floats, columns: Floats) -> list[Floats]:
    """For each run of dummies that share no row, the dummy of the rows that have none of them."""
    baselines, rest = [], ones
    for column in columns:
        square = column @ column
        if not math.isclose(column @ ones, square):  # it is no dummy
            continue
        if not math.isclose(column @ rest, square):
            baselines.append(rest)
            rest = ones
        rest = rest - column
    return [row for row in (*baselines, rest) if row @ row > 1e-12 * (ones @ ones)]


def _with_dense_part(alone: Root) -> Floats:
    """The rows of leverage 1, less those of an absorbed level of one row, which may be many."""
    if not isinstance(alone, Bordered):
        return alone
    kept = lengths(alone.dense) > UNIT_NOISE
    levels, entries = np.zeros((kept.sum(), alone.width)), kept[alone.rows]
    levels[kept.cumsum()[alone.rows[entries]] - 1, alone.levels[entries]] = alone.values[entries]
    return np.hstack([alone.dense[kept], levels])
