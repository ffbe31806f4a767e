"""What a fit knows once its rows are gone: enough to test claims, and to predict with intervals.

*Whitened* coordinates are those in which the fitted columns are orthonormal. The *spread* of some
linear combinations is a matrix whose rows' inner products are their covariances.
"""

import math
import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from linalg.compiled import Floats
from linalg.factor import factor_rows, unit_scales
from linalg.rows import Rows, as_matrix, as_numbers, as_vector
from linalg.solution import solve_factor


class RankWarning(UserWarning):
    """A column depends on earlier ones, so it has no coefficient of its own."""


class FTest(NamedTuple):
    fvalue: float
    pvalue: float
    df_num: int
    df_denom: float


@dataclass(frozen=True, eq=False)
class Prediction:
    predicted_mean: Floats
    se_mean: Floats
    se_obs: Floats
    df: float

    def conf_int(self, obs: bool = False, alpha: float = 0.05) -> Floats:
        """Intervals for the mean response or, with `obs`, for a new observation."""
        return t_interval(self.predicted_mean, self.se_obs if obs else self.se_mean, self.df, alpha)


class Claims(NamedTuple):
    """That some linear combinations of the coefficients have given values."""

    misses: Floats  # the estimates, less those values
    whitened: Floats  # a row for each combination


class Sandwich(NamedTuple):
    """A robust covariance. Each matrix has a column for each whitened coordinate."""

    root: Floats  # root'root is the covariance
    unknown: Floats  # directions that rest on a row of leverage 1, whose residual says nothing
    unclustered: Floats  # the root without clusters, beside which cancellation shows; or no rows


class Estimates:
    """Arrays list the intercept first, if there is one. An aliased column has NaN."""

    intercept: bool
    params: Floats
    bse: Floats
    tvalues: Floats
    sigma: float  # the residual standard deviation
    df_inference: float
    centre: Floats  # a row of X to measure from, which spares the cancellation of an intercept
    centre_value: float  # the prediction there
    whitening: Floats  # turns [1, X - centre] into whitened coordinates
    whitened_intercept: Floats
    dependencies: Floats  # for each aliased column, a combination of [1, X - centre] that is zero
    noise: Floats  # the rounding error in an entry of each of those columns
    sandwich: Sandwich | None = None

    def __init__(self, **fields: Any) -> None:
        vars(self).update(fields)

    @cached_property
    def pvalues(self) -> Floats:
        return 2 * special.stdtr(self.df_inference, -np.abs(self.tvalues))

    def conf_int(self, alpha: float = 0.05) -> Floats:
        return t_interval(self.params, self.bse, self.df_inference, alpha)

    def cov_params(self) -> Floats:
        spread = self.spread(self.whitened_parameters)
        return spread @ spread.T

    def claims(self, restrictions: ArrayLike, values: ArrayLike = 0.0) -> Claims:
        """That `restrictions @ params` equals `values`. Aliased parameters may be left out as 0."""
        matrix = np.atleast_2d(np.asarray(restrictions, dtype=np.float64))
        if matrix.shape[1] != len(self.params):
            raise ValueError(
                f"each restriction needs {len(self.params)} entries, one for each coefficient"
            )
        used = matrix.any(axis=0)
        misses = matrix[:, used] @ self.params[used] - np.asarray(values, dtype=np.float64)
        return Claims(misses, matrix[:, used] @ self.whitened_parameters[used])

    def f_test(self, restrictions: ArrayLike, values: ArrayLike = 0.0) -> FTest:
        """The Wald test that `restrictions @ params` equals `values`, a row for each claim."""
        return self.wald(self.claims(restrictions, values))

    def wald(self, claims: Claims) -> FTest:
        count = len(claims.misses)
        fvalue = _mahalanobis(claims.misses, self.spread(claims.whitened)) / (count or math.nan)
        return FTest(fvalue, f_tail(fvalue, count, self.df_inference), count, self.df_inference)

    def predict(self, X: ArrayLike) -> Floats:
        """One value for each row of X; NaN if the row holds one, or breaks a dependency."""
        slopes = np.nan_to_num(self.params[self.intercept :])
        values = self._from_centre(X) @ np.r_[0.0, slopes] + self.centre_value
        if len(self.dependencies) and (broken := self.broken_dependencies(X)).any():
            values[broken.any(axis=1)] = np.nan
            warnings.warn(
                f"row {np.argwhere(broken)[0, 0]} breaks a dependency that held among the fitted "
                "columns, so its prediction is NaN",
                RankWarning,
                stacklevel=2,
            )
        return values

    def get_prediction(self, X: ArrayLike, weights: ArrayLike | None = None) -> Prediction:
        """Predictions with standard errors. `weights` are those of the new observations."""
        mean = self.predict(X)
        se_mean = np.where(np.isnan(mean), np.nan, lengths(self.spread(self.whiten(X))))
        noise = np.full(len(mean), self.sigma)
        if weights is not None:
            weights = as_vector(weights, "weights", len(mean))
            if (weights < 0).any():
                raise ValueError(f"weights is negative at row {np.argmax(weights < 0)}")
            with np.errstate(divide="ignore"):
                noise /= np.sqrt(weights, dtype=np.float64)
        return Prediction(mean, se_mean, np.hypot(se_mean, noise), self.df_inference)

    def broken_dependencies(self, X: ArrayLike) -> NDArray[np.bool_]:
        """For each cell of X: is its column aliased, by a dependency that its row breaks?

        The fitted rows say nothing about a row that breaks one.
        """
        offsets, relations = self._from_centre(X), self.dependencies.T
        rounding = (1e-7 * np.abs(offsets) + 100 * self.noise) @ np.abs(relations)
        broken = np.zeros((len(offsets), len(self.centre)), dtype=bool)
        broken[:, np.isnan(self.params[self.intercept :])] = np.abs(offsets @ relations) > rounding
        return broken

    def whiten(self, X: ArrayLike) -> Floats:
        return self._from_centre(X) @ self.whitening

    @property
    def whitened_parameters(self) -> Floats:
        """The rows that, in whitened coordinates, pick out each parameter."""
        picks = np.vstack([self.whitened_intercept, self.whitening[1:]])[1 - self.intercept :]
        picks[np.isnan(self.params)] = np.nan
        return picks

    def spread(self, whitened: Floats) -> Floats:
        """NaN for a combination whose variance the residuals cannot tell."""
        if self.sandwich is None:
            return whitened * self.sigma
        root, unknown, unclustered = self.sandwich
        spread = whitened @ root.T
        if len(unknown):
            spread[lengths(whitened @ unknown.T) > 1e-7 * lengths(whitened)] = np.nan
        if len(unclustered):
            spread[lengths(spread) < 1e-8 * lengths(whitened @ unclustered.T)] = np.nan
        return spread

    def _from_centre(self, X: ArrayLike) -> Floats:
        X, columns = as_numbers(X, "X"), len(self.centre)
        X = as_matrix(X[None] if X.ndim == 0 or (X.ndim == 1 and columns != 1) else X)
        if X.shape[1] != columns:
            raise ValueError(f"the model has {columns} columns, but X has {X.shape[1]}")
        offsets = np.ones((len(X), columns + 1))
        np.subtract(X, self.centre, out=offsets[:, 1:])
        return offsets


def check_alpha(alpha: float) -> None:
    if not 0 < alpha < 1:
        raise ValueError(f"alpha must lie between 0 and 1, not {alpha}")


def t_interval(centre: Floats, error: Floats, df: float, alpha: float) -> Floats:
    """Two columns: the lower and upper ends of a 1 - alpha interval."""
    check_alpha(alpha)
    margin = error * special.stdtrit(df, alpha / 2)
    return np.array([centre + margin, centre - margin]).T


def f_tail(fvalue: float, df_num: float, df_denom: float) -> float:
    if df_denom == math.inf:
        return float(special.chdtrc(df_num, fvalue * df_num))
    return float(special.fdtrc(df_num, df_denom, fvalue))


def lengths(rows: Floats) -> Floats:
    """Of each row, even where its squares would overflow or vanish."""
    unit = unit_scales(np.abs(rows).max(axis=1, initial=0.0))
    scaled = rows * unit[:, None]
    return np.sqrt(np.einsum("ij,ij->i", scaled, scaled)) / unit


def _mahalanobis(misses: Floats, spread: Floats) -> float:
    """misses' V⁻¹ misses for V = spread spread'; NaN if V is singular or unknown."""
    if not (np.isfinite(spread).all() and np.isfinite(misses).all() and spread.size):
        return math.nan
    solution = solve_factor(*factor_rows(Rows(spread.T, np.zeros(spread.shape[1])), False))
    if solution.rank < len(misses):
        return math.nan
    own = slice(1, len(misses) + 1)
    whitened = solution.root[own, own] @ (misses * solution.factor.frame.scale[own])
    return float(whitened @ whitened)
