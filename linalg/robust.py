"""Standard errors that allow unequal variances (MacKinnon and White 1985), or clusters."""

import math
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from linalg.compiled import Floats, Ints
from linalg.estimates import Sandwich, lengths
from linalg.fit import Fit
from linalg.influence import leverage_of
from linalg.regression import factorize

_LEVERAGE_POWER = {"HC0": 0.0, "HC1": 0.0, "HC2": 0.5, "HC3": 1.0, "cluster": 0.0}


class RobustFit(Fit):
    """The same coefficients as `fit`, with a sandwich covariance.

    `groups` numbers each row's cluster. `pinned` lists the rows of leverage 1: their residuals
    are zero whatever their variance, so all that rests on them is NaN. So is a combination whose
    residuals cancel within every cluster, as a cluster's own mean does.
    """

    def __init__(self, fit: Fit, cov_type: str, groups: ArrayLike | None = None) -> None:
        if cov_type not in _LEVERAGE_POWER:
            kinds = ", ".join(["nonrobust", *_LEVERAGE_POWER])
            raise ValueError(f"cov_type must be one of {kinds}, not {cov_type!r}")
        if (cov_type == "cluster") != (groups is not None):
            raise ValueError("cov_type='cluster' needs groups, and no other type takes them")
        rows = fit.rows
        super().__init__(fit.solution, rows)
        if fit.centred:
            self.centre_if_constant_is_spanned()
        self.cov_type, unclustered = cov_type, np.empty((0, self.rank))
        scores, self.pinned, pinned_rows = _scores(fit, _LEVERAGE_POWER[cov_type])
        correction = 1.0 if self.df_resid else math.nan
        if cov_type == "HC1":
            correction *= self.nobs / max(self.df_resid, 1)
        if groups is not None:
            unclustered = _root(scores)
            scores = _cluster_sums(scores, np.asarray(groups), rows.weights)
            self.df_inference = len(scores) - 1
            correction *= len(scores) / self.df_inference * (self.nobs - 1) / max(self.df_resid, 1)
        self.sandwich = Sandwich(_root(scores) * math.sqrt(correction), pinned_rows, unclustered)

    @cached_property
    def bse(self) -> Floats:
        return lengths(self.spread(self.whitened_parameters))

    @property
    def fvalue(self) -> float:
        slopes = ~np.isnan(self.params)
        if self.intercept:
            slopes[0] = False
        elif self.centred:
            slopes &= np.ptp(self.rows.X, axis=0) > 0
        if slopes.sum() != self.df_model:  # dummies that only imply a constant
            return math.nan
        return self.f_test(np.eye(len(self.params))[slopes]).fvalue


def _root(scores: Floats) -> Floats:
    """A triangle with the same cross-products."""
    factor, own = factorize(scores, np.zeros(len(scores)), False), slice(1, scores.shape[1] + 1)
    return factor.triangle[own, own] / factor.frame.scale[own]


def _scores(fit: Fit, power: float) -> tuple[Floats, Ints, Floats]:
    scores, pinned, pinned_rows = np.empty((len(fit.resid), fit.rank)), [], []
    for run, Q, resid in fit.whitened_rows():
        room = 1 - leverage_of(Q)
        pinned.append(np.flatnonzero(room == 0) + run.start)
        pinned_rows.append(Q[room == 0])
        scores[run] = Q * (resid * (room > 0) / np.where(room > 0, room, 1) ** power)[:, None]
    return scores, np.concatenate(pinned), np.concatenate(pinned_rows)


def _cluster_sums(scores: Floats, groups: np.ndarray, weights: Floats | None) -> Floats:
    if groups.shape != (len(scores),):
        raise ValueError(f"there are {len(scores)} rows, but groups has shape {groups.shape}")
    codes = np.unique(groups, return_inverse=True)[1]
    sums = np.array([np.bincount(codes, column) for column in scores.T], np.float64).T
    sums = sums[np.bincount(codes, weights) > 0]
    if len(sums) < 2:
        raise ValueError("clustered standard errors need at least 2 clusters")
    return sums


def variance_excess(fit: Fit, whitened: Floats) -> tuple[Floats, Floats]:
    """For each combination: its HC2 variance over its classical one, and the evidence for that.

    The evidence is Koenker's, in standard deviations of what equal variances would give.
    """
    units = whitened / lengths(whitened)[:, None]
    ratios, fourths, squares = np.zeros(len(units)), np.zeros(len(units)), []
    for _, Q, resid in fit.whitened_rows():
        room, shares = 1 - leverage_of(Q), (Q @ units.T) ** 2
        squares.append(np.where(room > 0, (resid / fit.sigma) ** 2 / np.maximum(room, 1e-300), 1.0))
        ratios, fourths = ratios + squares[-1] @ shares, fourths + (shares**2).sum(axis=0)
    noise = np.concatenate(squares).std() * np.sqrt(np.maximum(fourths - 1 / fit.nobs, 1e-300))
    return ratios, (ratios - 1) / noise
