"""Standard errors that allow unequal variances (MacKinnon and White 1985), or clusters.

They take one more pass over the rows, whose runs each yield `Scores` that merge.
"""

import copy
import math
import operator
from collections.abc import Iterable
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from linalg.absorbed import AbsorbedEstimates
from linalg.bordered import Bordered
from linalg.coded import Coded, Dummies
from linalg.compiled import Floats
from linalg.estimates import Sandwich, lengths, same_products, triangle_of
from linalg.fit import Fit, Run
from linalg.influence import leverage_of
from linalg.regression import factorize

_LEVERAGE_POWER = {"HC0": 0.0, "HC1": 0.0, "HC2": 0.5, "HC3": 1.0, "cluster": 0.0}


class Scores(NamedTuple):
    """Of the whitened rows, each times its weight and its residual in units of σ."""

    factor: Any  # of their cross-products
    sums: Any  # by cluster; with no rows if there are none
    has_rows: np.ndarray  # for each cluster
    pinned: list[Any]  # the labels of rows of leverage 1
    pinned_rows: Any

    def merge(self, other: "Scores") -> "Scores":
        own, theirs = self.pinned_rows, other.pinned_rows
        return Scores(
            self.factor.merge(other.factor),
            self.sums + other.sums,
            self.has_rows | other.has_rows,
            self.pinned + other.pinned,
            own.above(theirs) if isinstance(own, Bordered) else np.vstack([own, theirs]),
        )


class Robust(NamedTuple):
    """`pinned` lists the rows of leverage 1. Their residuals are zero whatever their variance, so
    all that rests on them is NaN. So is a combination whose residuals cancel within every cluster,
    as a cluster's own mean does.
    """

    fit: Fit
    pinned: list[Any]


def check_cov_type(cov_type: str, has_groups: bool) -> None:
    if cov_type not in _LEVERAGE_POWER:
        kinds = ", ".join(["nonrobust", *_LEVERAGE_POWER])
        raise ValueError(f"cov_type must be one of {kinds}, not {cov_type!r}")
    if (cov_type == "cluster") != has_groups:
        raise ValueError("cov_type='cluster' needs groups, and no other type takes them")


def robust(fit: Fit, cov_type: str, groups: ArrayLike | None = None) -> Robust:
    """The same coefficients with a sandwich covariance. `groups` has each row's cluster."""
    check_cov_type(cov_type, groups is not None)
    clusters, count = None, 0
    if groups is not None:
        if np.shape(groups) != (len(fit.resid),):
            shape = np.shape(groups)
            raise ValueError(f"there are {len(fit.resid)} rows, but groups has shape {shape}")
        labels, clusters = np.unique(groups, return_inverse=True)
        count = len(labels)
    scores = scores_of(fit.runs(clusters, count), cov_type, fit.unit, count)
    return with_scores(fit, cov_type, scores)


def scores_of(runs: Iterable[Run], cov_type: str, unit: float, clusters: int) -> Scores:
    return reduce(Scores.merge, (_scores(run, cov_type, unit, clusters) for run in runs))


def _scores(run: Run, cov_type: str, unit: float, clusters: int) -> Scores:
    room, whitened = 1 - leverage_of(Q := run.Q), run.whitened
    inflation = (room > 0) / np.where(room > 0, room, 1) ** _LEVERAGE_POWER[cov_type]
    pulls = run.weights * run.resid / unit * inflation
    factor = factorize(whitened, np.zeros(len(pulls)), False, pulls**2)
    codes = np.full(len(pulls), -1) if run.clusters is None else run.clusters
    members = Coded(len(pulls), [Dummies(codes, clusters, pulls)])
    has_rows = np.bincount(codes + 1, run.weights, clusters + 1)[1:] > 0
    pinned = list(run.labels[room == 0])
    if not isinstance(whitened, Coded):
        return Scores(factor, (whitened.T @ members).T, has_rows, pinned, Q[room == 0])
    own, levels = whitened.levels, Bordered.of(whitened * pulls[:, None])
    inside = codes[levels.rows] >= 0
    entries = codes[levels.rows][inside], levels.levels[inside], levels.values[inside]
    sums = Bordered((whitened.pieces[0].T @ members).T, *entries, own.width).compacted()  # type: ignore[union-attr]
    return Scores(factor, sums, has_rows, pinned, Bordered.of(Q[room == 0]))


def with_scores(classical: Fit, cov_type: str, scores: Scores) -> Robust:
    fit = copy.copy(classical)
    for name in ("bse", "tvalues", "pvalues"):
        vars(fit).pop(name, None)
    root = _root(fit, scores.factor) * fit.unit
    unclustered, correction = scores.sums, 1.0 if fit.df_resid else math.nan
    if cov_type == "HC1":
        correction *= fit.nobs / max(fit.df_resid, 1)
    if cov_type == "cluster":
        if (count := int(scores.has_rows.sum())) < 2:
            raise ValueError("clustered standard errors need at least 2 clusters")
        sums = scores.sums if isinstance(scores.sums, Bordered) else same_products(scores.sums)
        root, unclustered, fit.df_inference = sums * fit.unit, root, count - 1
        correction *= count / (count - 1) * (fit.nobs - 1) / max(fit.df_resid, 1)
    fit.cov_type = cov_type
    fit.sandwich = Sandwich(root * math.sqrt(correction), scores.pinned_rows, unclustered)
    return Robust(fit, scores.pinned)


def _root(fit: Fit, factor: Any) -> Any:
    """With dummies, a row for each one's mean goes above the triangle of what is left."""
    if not isinstance(fit, AbsorbedEstimates):
        return triangle_of(factor)
    roots, levels = np.sqrt(factor.groups.masses[:-1]), np.arange(len(fit.absorbed.masses))
    dense = np.vstack([factor.groups.means[:-1, :-1] * roots[:, None], triangle_of(factor.within)])
    return Bordered(dense, levels, levels, roots * fit.unit_errors[:-1], len(levels))


def variance_excess(fit: Fit, whitened: Floats) -> tuple[Floats, Floats]:
    """For each combination: its HC2 variance over its classical one, and the evidence for that.

    The evidence is Koenker's, in standard deviations of what equal variances would give.
    """
    units = whitened / lengths(whitened)[:, None]
    sums: Floats = fit.sweep(partial(_excess_sums, units=units, sigma=fit.sigma), operator.add)
    (ratios, fourths), (total, squares) = sums[:, :-1], sums[:, -1] / fit.nobs
    spread = math.sqrt(max(squares - total**2, 0.0))
    noise = spread * np.sqrt(np.maximum(fourths - 1 / fit.nobs, 1e-300))
    return ratios, (ratios - 1) / noise


def _excess_sums(run: Run, units: Floats, sigma: float) -> Floats:
    room, shares = 1 - leverage_of(Q := run.Q), (Q @ units.T) ** 2
    squares = np.where(room > 0, (run.weighted_resid / sigma) ** 2 / np.maximum(room, 1e-300), 1.0)
    return np.array(
        [[*squares @ shares, squares.sum()], [*(shares**2).sum(axis=0), squares @ squares]]
    )
