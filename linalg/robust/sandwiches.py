"""Estimators of a covariance that allows for unequal variances, clusters or lags.

Each asks one question of the rows, and makes a `Sandwich` of the answer. What rests on a row of
leverage 1, or on one cluster alone, gets NaN; and, as in fixest and reghdfe, those rows and levels
do not count in the small-sample corrections. `as_statsmodels` makes no such exceptions.
"""

import math
import operator
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from linalg.compiled import Floats, Ints
from linalg.factorization.norms import same_products, triangle_of
from linalg.fitting.absorbed import AbsorbedWhitening
from linalg.fitting.crossed import CrossedColumns
from linalg.fitting.fit import Fit
from linalg.fitting.row_source import Batch, Reducer, together
from linalg.inference.bordered import Bordered
from linalg.inference.covariance import Root, Sandwich
from linalg.robust.nested import nested_directions
from linalg.robust.nested_levels import nested_in_crossed
from linalg.robust.scores import (
    UNIT_LEVERAGE,
    ClusterScores,
    UnitLeverage,
    cluster_scores,
    cluster_totals,
    jackknifed,
    row_scores,
    stacked,
)

LEVERAGE_POWERS = {"HC0": 0.0, "HC1": 0.0, "HC2": 0.5, "HC3": 1.0}


class Robust(NamedTuple):
    covariance: Sandwich
    unit_leverage_rows: list[Any]  # their labels


class Estimator(Protocol):
    def reducer(self, fit: Fit) -> Reducer[Any]: ...

    def estimate(self, fit: Fit, answer: Any) -> Robust: ...


def with_robust_errors(fit: Fit, estimator: Estimator) -> Fit:
    answer = fit.reduce(estimator.reducer(fit))
    return fit.with_covariance(estimator.estimate(fit, answer).covariance)


@dataclass(frozen=True)
class Heteroskedastic:
    """V = Σ qq′e² / (1 - h)^2p over the rows (MacKinnon and White 1985).

    h is the row's leverage, and p the kind's power. HC1 multiplies it by n / (n - k).
    """

    kind: str
    as_statsmodels: bool = False

    def __post_init__(self) -> None:
        if self.kind not in LEVERAGE_POWERS:
            kinds = ", ".join(["nonrobust", *LEVERAGE_POWERS])
            raise ValueError(f"cov_type must be one of {kinds}, not {self.kind!r}")

    def reducer(self, fit: Fit) -> Reducer[Any]:
        return together([UNIT_LEVERAGE, row_scores(fit, LEVERAGE_POWERS[self.kind])])

    def estimate(self, fit: Fit, answer: Any) -> Robust:
        alone, triangle = _excepted(fit, answer[0], self.as_statsmodels), answer[1]
        correction = _correction(fit, alone, self.kind == "HC1")
        root = _root_of(fit, triangle) * (fit.unit * math.sqrt(correction))
        sandwich = Sandwich(
            self.kind, fit.df_resid, _with_bias(fit, root), alone.rows, _diagonal(fit, np.empty(0))
        )
        return Robust(sandwich, alone.labels)


@dataclass(frozen=True)
class Clustered:
    """V = Σ ss′ over the sums s of the clusters' scores, times G / (G - 1) · (n - 1) / (n - k).

    `counts` has G for each of the rows' ways of clustering. Two ways come with a third, their
    crossing, whose covariance is taken from the sum of theirs (Cameron and others 2011).
    A curve can all but fit a few clusters' means, so a penalised fit's sums are `jackknifed`.
    """

    counts: tuple[int, ...]
    as_statsmodels: bool = False

    def reducer(self, fit: Fit) -> Reducer[Any]:
        ways = [cluster_scores(fit, way, count) for way, count in enumerate(self.counts)]
        means = [cluster_totals(fit.unit, *way) for way in enumerate(self.counts) if fit.penalty]
        return together([UNIT_LEVERAGE, together(ways), together(means)])

    def estimate(self, fit: Fit, answer: Any) -> Robust:
        alone = _excepted(fit, answer[0], self.as_statsmodels)
        ways: list[ClusterScores] = answer[1]
        if min(way.has_rows.sum() for way in ways) < 2:
            raise ValueError("clustered standard errors need at least 2 clusters")
        unknown, nested = (alone.rows, 0) if self.as_statsmodels else _nested(fit, ways[:2], alone)
        # The nested directions count as one coefficient, the constant.
        df_resid = fit.df_resid + max(nested - 1, 0)
        correction = (fit.nobs - len(alone.labels) - 1) / df_resid if fit.df_resid else math.nan
        if fit.penalty:
            ways = list(map(jackknifed, ways, answer[2]))
        counts, roots = [], []
        for way in ways:
            count = max(int((way.has_rows if self.as_statsmodels else way.has_residuals).sum()), 2)
            root = way.sums if isinstance(way.sums, Bordered) else same_products(way.sums)
            counts.append(count)
            roots.append(root * (fit.unit * math.sqrt(count / (count - 1) * correction)))
        root, subtracted = roots[0], None
        if len(roots) > 1:
            root = stacked(roots[0], roots[1])
            subtracted = roots[2].shortened() if isinstance(roots[2], Bordered) else roots[2]
        sizes = _diagonal(fit, np.sqrt(ways[0].squares) * fit.unit)
        sandwich = Sandwich(
            "cluster", min(counts) - 1, _with_bias(fit, root), unknown, sizes, subtracted
        )
        return Robust(sandwich, alone.labels)


@dataclass(frozen=True, eq=False)
class NeweyWest:
    """V = Σ ss′ / (lags + 1) over the sums s of every lags + 1 scores in a row.

    Two rows share as many of those sums as Bartlett's weight for their distance says.
    """

    lags: int
    is_corrected: bool = False  # by n / (n - k)
    order: Ints | None = None  # of the rows in time, if that is not their own
    as_statsmodels: bool = False

    def reducer(self, fit: Fit) -> Reducer[Any]:
        return together([UNIT_LEVERAGE, Reducer(_listed_scores, operator.add)])

    def estimate(self, fit: Fit, answer: Any) -> Robust:
        alone, scores = _excepted(fit, answer[0], self.as_statsmodels), answer[1]
        if self.order is not None:
            scores = [np.vstack(scores)[self.order]]
        # A window that holds every row sums to zero, so longer ones add only to the divisor.
        window = min(self.lags + 1, sum(map(len, scores)))
        zeros = np.zeros((window, fit.rank))
        totals = np.vstack([zeros, *scores, zeros[1:]])
        np.cumsum(totals, axis=0, out=totals)
        root = same_products(totals[window:] - totals[:-window]) / math.sqrt(self.lags + 1)
        root *= math.sqrt(_correction(fit, alone, self.is_corrected))
        sandwich = Sandwich(
            "HAC", fit.df_resid, _with_bias(fit, root), alone.rows, _diagonal(fit, np.empty(0))
        )
        return Robust(sandwich, alone.labels)


def _nested(fit: Fit, ways: list[ClusterScores], alone: UnitLeverage) -> tuple[Root, int]:
    """The directions of unknown variance, and how many there are beside the lone rows'."""
    if isinstance(fit.space, CrossedColumns):
        return nested_in_crossed(fit, fit.space, np.asarray(alone.rows))
    unknown = nested_directions(fit, ways, alone.rows)
    return unknown, len(unknown) - len(alone.labels)


def _listed_scores(batch: Batch) -> list[Floats]:
    return [batch.whitened * (batch.weights * batch.resid)[:, None]]


def _with_bias(fit: Fit, root: Root) -> Root:
    """The root with the smoothing bias of any ridges, which the posterior has too (Nychka 1988)."""
    if fit.penalty is None:
        return root
    bias = fit.penalty.bias_root(fit.space.whitening)
    if isinstance(root, Bordered):
        return root.above(Bordered(bias, root.rows[:0], root.levels[:0], np.empty(0), root.width))
    rows = np.vstack([root, bias])
    return same_products(rows) if np.isfinite(rows).all() else rows


def _excepted(fit: Fit, alone: UnitLeverage, as_statsmodels: bool) -> UnitLeverage:
    return UnitLeverage([], _diagonal(fit, np.empty(0))) if as_statsmodels else alone


def _correction(fit: Fit, alone: UnitLeverage, is_wanted: bool) -> float:
    """n / (n - k), or 1. It is NaN if the fit leaves no residuals."""
    if not fit.df_resid:
        return math.nan
    return (fit.nobs - len(alone.labels)) / fit.df_resid if is_wanted else 1.0


def _diagonal(fit: Fit, values: Floats) -> Root:
    """A diagonal matrix over the whitened coordinates, with no rows if there are no values."""
    whitening = fit.space.whitening
    rank = whitening.dense.rank
    dense, levels = np.eye(len(values), rank) * values[:, None], np.arange(len(values[rank:]))
    if not isinstance(whitening, AbsorbedWhitening):
        return dense
    return Bordered(dense, rank + levels, levels, values[rank:], len(whitening.dummies))


def _root_of(fit: Fit, triangle: Any) -> Root:
    """A root of the scores' cross-products. With dummies, a row for each one's mean goes on top."""
    whitening = fit.space.whitening
    if not isinstance(whitening, AbsorbedWhitening):
        return triangle_of(triangle)
    roots, levels = np.sqrt(triangle.groups.weight_sums[:-1]), np.arange(len(whitening.dummies))
    means = triangle.groups.means[:-1, :-1] * roots[:, None]
    dense = np.vstack([means, triangle_of(triangle.within)])
    return Bordered(dense, levels, levels, roots * whitening.level_errors[:-1], len(levels))
