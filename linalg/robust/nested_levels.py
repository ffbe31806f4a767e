"""What rests on one cluster alone, in a fit with several absorbed factors.

As `nested.py` explains, a fitted column that lies in one cluster has scores that cancel. Here the
levels have no coordinates to show that, so the rows are asked which levels one cluster holds.
"""

import numpy as np

from linalg.absorbing.graph import dependent_levels, sole_clusters
from linalg.absorbing.within import LevelFit
from linalg.compiled import Floats, Ints
from linalg.factorization.norms import lengths
from linalg.fitting.crossed import CrossedColumns
from linalg.fitting.fit import Fit
from linalg.inputs.compact_matrix import CompactMatrix, Dummies
from linalg.robust.nested import CANCELLED, orthonormal

_SLAB_ROWS = 2**14  # which stay in cache


def nested_in_crossed(fit: Fit, space: CrossedColumns, unit_leverage: Floats) -> tuple[Floats, int]:
    """The slopes' directions of unknown variance, and the rank of all that is nested."""
    if not fit.sigma > 0:
        return unit_leverage, 0
    ways, weights = list(fit.clusters.T[:2]), fit.arrays.weights
    count, has_constant = _nested_levels(space.levels, ~fit.is_alone, ways)
    columns, found, is_constant_nested = fit.arrays.X.others, [], False
    for way in ways:
        # A random sum of the clusters' scores is zero only where all of those are.
        mixture = (np.random.default_rng(0).normal(size=way.max() + 1) / fit.unit).take(way)
        mixture *= fit.resid
        if weights is not None:
            mixture *= weights
        cancels = bool(abs(mixture.sum()) <= CANCELLED * np.sqrt(mixture @ mixture))
        found.append(_cancelled_columns(columns, mixture, cancels))
        is_constant_nested |= cancels and fit.statistics.centred
    rows = np.vstack(found) @ space.coordinates[:, 1:].T
    rows = rows[lengths(rows) > np.vstack(found) @ _noise(space)]
    alone = orthonormal(unit_leverage / lengths(unit_leverage)[:, None])
    directions = orthonormal(np.vstack([alone, rows / lengths(rows)[:, None]]))
    count += len(directions) - len(alone) + (is_constant_nested and not has_constant)
    return directions, count


def _nested_levels(levels: LevelFit, kept: np.ndarray, ways: list[Ints]) -> tuple[int, bool]:
    """The rank of the levels that a cluster holds, and whether those include a whole factor."""
    starts, used = levels.system.starts, levels.used & kept
    owners = [sole_clusters(levels.slots, int(starts[-1]), used, way) for way in ways]
    is_nested = np.any([owner >= 0 for owner in owners], axis=0) & levels.is_level
    is_dependent = dependent_levels(levels.slots, starts, used, is_nested, is_nested)
    is_whole = np.logical_and.reduceat(is_nested | (owners[0] == -1), starts[:-1])
    return int(np.count_nonzero(is_nested & ~is_dependent)), bool(is_whole.any())


def _cancelled_columns(X: CompactMatrix, mixture: Floats, may_centre: bool) -> Floats:
    """Of the columns and the small factors' baselines, those whose scores cancel; as 0/1 rows.

    If the constant's scores cancel, a column's offset would hide the rest of it: so `may_centre`.
    """
    found, identity = [np.empty((0, X.shape[1]))], np.eye(X.shape[1])
    slabs = [slice(start, start + _SLAB_ROWS) for start in range(0, len(X), _SLAB_ROWS)]
    for piece, columns in X.without_interpolation().placed():
        if isinstance(piece, Dummies):
            sums, squares = np.sum([_sums_by_level(piece, mixture, rows) for rows in slabs], 0)
            is_cancelled = (np.abs(sums) <= CANCELLED * np.sqrt(squares)) & (squares > 0)
            if is_cancelled[0] and piece.values is None:
                found.append(identity[columns].sum(axis=0, keepdims=True))
            found.append(identity[columns][is_cancelled[1:]])
            continue
        for column, row in zip(np.asarray(piece).T, identity[columns], strict=True):
            centre, total, size = column[0] if may_centre else 0.0, 0.0, 0.0
            for rows in slabs:
                terms = (column[rows] - centre) * mixture[rows]
                total, size = total + terms.sum(), size + np.abs(terms).sum()
            if abs(total) <= CANCELLED * size / np.sqrt(len(X)):
                found.append(row[None])
    return np.vstack(found)


def _sums_by_level(dummies: Dummies, mixture: Floats, rows: slice) -> Floats:
    """Each level's sum of its terms, and of their squares. The baseline comes first."""
    terms = mixture[rows] if dummies.values is None else mixture[rows] * dummies.values[rows]
    places = dummies.codes[rows] + 1
    return np.array([np.bincount(places, each, dummies.width + 1) for each in (terms, terms**2)])


def _noise(space: CrossedColumns) -> Floats:
    """The length of what rounding leaves of each column, if the factors span it."""
    return space.whitening.dense.noise[1:] * np.sqrt(space.solution.triangle.nobs)
