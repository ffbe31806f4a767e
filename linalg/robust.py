"""Standard errors that allow unequal variances (MacKinnon and White 1985), clusters or lags.

They take one more pass over the rows, whose runs each yield `Scores` that merge.
"""

import copy
import math
import operator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from linalg.absorbed import AbsorbedEstimates
from linalg.bordered import Bordered
from linalg.coded import Coded, Dummies
from linalg.compiled import Floats, Ints
from linalg.estimates import Sandwich, lengths, same_products, triangle_of
from linalg.fit import Fit
from linalg.influence import leverage_of
from linalg.regression import factorize
from linalg.sweeps import Run

_LEVERAGE_POWER = {"HC0": 0.0, "HC1": 0.0, "HC2": 0.5, "HC3": 1.0, "cluster": 0.0, "HAC": 0.0}


class Scores(NamedTuple):
    """Of the whitened rows, each times its weight and its residual in units of σ."""

    sums: Any  # by cluster or, without clusters, the factor of their cross-products
    squares: Floats  # of each whitened coordinate, if there are clusters
    has_rows: np.ndarray  # for each cluster
    pinned: list[Any]  # the labels of rows of leverage 1
    pinned_rows: Any

    def merge(self, other: "Scores") -> "Scores":
        return Scores(
            self.sums + other.sums if len(self.has_rows) else self.sums.merge(other.sums),
            self.squares + other.squares,
            self.has_rows | other.has_rows,
            self.pinned + other.pinned,
            _above(self.pinned_rows, other.pinned_rows),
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


def robust(fit: Fit, cov_type: str, groups: Ints | None = None) -> Robust:
    """The same coefficients with a sandwich covariance. `groups` numbers the clusters from 0."""
    check_cov_type(cov_type, groups is not None)
    if groups is not None and groups.shape != (count := len(fit.resid),):
        raise ValueError(f"there are {count} rows, but groups has shape {groups.shape}")
    clusters = 0 if groups is None else int(groups.max()) + 1
    of_run = partial(scores_of, cov_type=cov_type, unit=fit.unit, clusters=clusters)
    return with_scores(fit, cov_type, fit.sweep(of_run, Scores.merge, groups))


def two_way(fit: Fit, first: Ints, second: Ints) -> Robust:
    """The two sets of clusters' covariances, less their crossing's (Cameron and others 2011)."""
    crossed = np.unique(first * (second.max() + 1) + second, return_inverse=True)[1]
    (own, pinned), (other, _), (both, _) = (
        robust(fit, "cluster", g) for g in (first, second, crossed)
    )
    assert own.sandwich and other.sandwich and both.sandwich  # noqa: PT018
    root, subtracted = _above(own.sandwich.root, other.sandwich.root), both.sandwich.root
    if isinstance(subtracted, Bordered):
        subtracted = subtracted.shortened()
    own.sandwich = own.sandwich._replace(root=root, subtracted=subtracted)
    own.df_inference = min(own.df_inference, other.df_inference)
    return Robust(own, pinned)


def newey_west(fit: Fit, lags: int, is_corrected: bool) -> Robust:
    """For rows in order of time. Bartlett's weights are the overlaps of the scores' moving sums."""
    own, pinned = robust(fit, "HC0")
    assert own.sandwich
    scores = fit.sweep(lambda run: [run.X * (run.weights * run.resid)[:, None]], operator.add)
    ends = np.zeros((min(lags, len(fit.resid) - 1) + 1, fit.rank))
    totals = np.vstack([ends, *scores, ends[1:]]).cumsum(axis=0)
    # A window that holds every row sums to zero, so longer ones add only to the divisor.
    root = same_products(totals[len(ends) :] - totals[: -len(ends)]) / math.sqrt(lags + 1)
    correction = (fit.nobs / fit.df_resid if is_corrected else 1.0) if fit.df_resid else math.nan
    own.cov_type, own.sandwich = "HAC", own.sandwich._replace(root=root * math.sqrt(correction))
    return Robust(own, pinned)


def _above(first: Any, second: Any) -> Any:
    return first.above(second) if isinstance(first, Bordered) else np.vstack([first, second])


def scores_of(run: Run, cov_type: str, unit: float, clusters: int) -> Scores:
    room, X, codes = 1 - leverage_of(Q := run.Q), run.X, run.clusters
    inflation = (room > 0) / np.where(room > 0, room, 1) ** _LEVERAGE_POWER[cov_type]
    pulls = run.weights * run.resid / unit * inflation
    labels, rows = list(run.labels[room == 0]), Q[room == 0]
    pinned = labels, Bordered.of(rows) if isinstance(rows, Coded) else rows
    if codes is None:
        factor = factorize(X, np.zeros(len(pulls)), False, pulls**2)
        return Scores(factor, np.zeros(0), np.zeros(0, bool), *pinned)
    members = Coded(len(pulls), [Dummies(codes, clusters, pulls)])
    has_rows = np.bincount(codes, run.weights, clusters) > 0
    dense: Any = X.pieces[0] if isinstance(X, Coded) else X
    sums: Any = (np.ascontiguousarray(dense.T) @ members).T
    squares = pulls**2 @ np.square(dense)
    if isinstance(X, Coded):
        levels, width, _ = X.levels
        values, own = X.levels.times(pulls)[levels >= 0], levels[levels >= 0]
        sums = Bordered(sums, codes[levels >= 0], own, values, width).compacted()
        squares = np.r_[squares, np.bincount(own, values**2, width)]
    return Scores(sums, squares, has_rows, *pinned)


def with_scores(classical: Fit, cov_type: str, scores: Scores) -> Robust:
    fit = copy.copy(classical)
    for name in ("bse", "tvalues", "pvalues"):
        vars(fit).pop(name, None)
    correction, squares = 1.0 if fit.df_resid else math.nan, scores.squares
    if cov_type == "HC1":
        correction *= fit.nobs / max(fit.df_resid, 1)
    if cov_type != "cluster":
        root = _root(fit, scores.sums)
    elif (count := int(scores.has_rows.sum())) < 2:
        raise ValueError("clustered standard errors need at least 2 clusters")
    else:
        root = scores.sums if isinstance(scores.sums, Bordered) else same_products(scores.sums)
        correction *= count / (count - 1) * (fit.nobs - 1) / max(fit.df_resid, 1)
        fit.df_inference = count - 1
    fit.cov_type, sizes = cov_type, _diagonal(fit, np.sqrt(squares) * fit.unit)
    fit.sandwich = Sandwich(root * (fit.unit * math.sqrt(correction)), scores.pinned_rows, sizes)
    return Robust(fit, scores.pinned)


def _diagonal(fit: Fit, values: Floats) -> Any:
    """With no rows if there are no values."""
    own = fit.whitening.shape[1]
    dense, levels = np.eye(len(values), own) * values[:, None], np.arange(len(values[own:]))
    if not isinstance(fit, AbsorbedEstimates):
        return dense
    return Bordered(dense, own + levels, levels, values[own:], len(fit.absorbed.masses))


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
