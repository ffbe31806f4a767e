"""Tests on residuals alone. Those that share a name with statsmodels' return the same."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from linalg.absorbing.within import within_levels
from linalg.compiled import Floats, Ints
from linalg.factorization.triangle import unit_scales
from linalg.fitting.fit import Fit
from linalg.inputs.compact_matrix import is_crossed
from linalg.inputs.rows import as_numbers, as_vector


class Verdict(NamedTuple):
    statistic: float
    pvalue: float


class JarqueBera(NamedTuple):
    statistic: float
    pvalue: float
    skew: float
    kurtosis: float


class ResidualSums(NamedTuple):
    """The sums that two of the tests need, of residuals that should be of size about 1."""

    powers: Floats  # their sums, from the 0th to the 4th
    steps: float  # the sum of squares of the differences between neighbours
    first: float
    last: float

    @classmethod
    def of(cls, values: Floats) -> "ResidualSums":
        squares = values * values
        powers = len(values), values.sum(), squares.sum(), squares @ values, squares @ squares
        steps = values[1:] - values[:-1]
        return cls(np.array(powers), float(steps @ steps), values[0], values[-1])

    def merge(self, later: "ResidualSums") -> "ResidualSums":
        steps = self.steps + (later.first - self.last) ** 2 + later.steps
        return ResidualSums(self.powers + later.powers, steps, self.first, later.last)

    @property
    def durbin_watson(self) -> float:
        return float(self.steps / (self.powers[2] or math.nan))

    @property
    def jarque_bera(self) -> JarqueBera:
        _, mean, second, third, fourth = (self.powers / self.powers[0]).tolist()
        variance = max(second - mean**2, 0.0) or math.nan
        skew = (third - 3 * mean * second + 2 * mean**3) / variance**1.5
        kurtosis = (fourth - 4 * mean * third + 6 * mean**2 * second - 3 * mean**4) / variance**2
        statistic = float(self.powers[0]) / 6 * (skew**2 + (kurtosis - 3) ** 2 / 4)
        return JarqueBera(statistic, float(special.chdtrc(2, statistic)), skew, kurtosis)


def durbin_watson(resids: ArrayLike) -> float:
    """About 2 if neighbouring rows are independent, and less if they are alike."""
    return ResidualSums.of(scaled_residuals(resids)).durbin_watson


def jarque_bera(resids: ArrayLike) -> JarqueBera:
    values = scaled_residuals(resids)
    return ResidualSums.of(values - values.mean()).jarque_bera


def omnibus(resid: ArrayLike) -> Verdict:
    """D'Agostino and Pearson's K²: the skew and the kurtosis, each made a normal deviate."""
    if (n := np.size(resid)) < 8:
        raise ValueError(f"the omnibus test needs at least 8 residuals, not {n}")
    _, _, skew, kurtosis = jarque_bera(resid)
    statistic = _skew_deviate(skew, n) ** 2 + _kurtosis_deviate(kurtosis, n) ** 2
    return Verdict(statistic, float(special.chdtrc(2, statistic)))


def _skew_deviate(skew: float, n: int) -> float:
    """The skew as a standard normal deviate (D'Agostino 1970)."""
    variance = 6 * (n - 2) / ((n + 1) * (n + 3))
    tails = 3 * (n * n + 27 * n - 70) * (n + 1) * (n + 3) / ((n - 2) * (n + 5) * (n + 7) * (n + 9))
    excess = math.sqrt(2 * (tails - 1)) - 2
    return math.asinh(skew * math.sqrt(excess / 2 / variance)) / math.sqrt(math.log1p(excess) / 2)


def _kurtosis_deviate(kurtosis: float, n: int) -> float:
    """The kurtosis as a standard normal deviate (Anscombe and Glynn 1983)."""
    variance = 24 * n * (n - 2) * (n - 3) / ((n + 1) ** 2 * (n + 3) * (n + 5))
    standard = (kurtosis - 3 * (n - 1) / (n + 1)) / math.sqrt(variance)
    lean = 6 * (n * n - 5 * n + 2) / ((n + 7) * (n + 9))
    lean *= math.sqrt(6 * (n + 3) * (n + 5) / (n * (n - 2) * (n - 3)))
    df = 6 + 8 / lean * (2 / lean + math.hypot(1, 2 / lean))
    ratio = (1 - 2 / df) / (1 + standard * math.sqrt(2 / (df - 4)))
    return (1 - 2 / (9 * df) - float(np.cbrt(ratio))) / math.sqrt(2 / (9 * df))


def portmanteau(resid: ArrayLike, lags: Ints, fitted: int, ljung: bool) -> tuple[Floats, Floats]:
    """Ljung and Box's (1978) test up to each lag, or else Box and Pierce's, with p-values.

    `fitted` counts the ARMA coefficients behind the residuals.
    """
    values = scaled_residuals(resid)
    values, n = values - values.mean(), len(values)
    if not len(lags) or lags.min() < 1 or lags.max() >= n:
        raise ValueError(f"{n} rows allow lags from 1 to {n - 1}, not {lags.tolist()}")
    steps = np.arange(1, lags.max() + 1)
    correlations = np.array([values[k:] @ values[:-k] for k in steps]) / (values @ values or np.nan)
    statistics = n * np.cumsum(correlations**2 * ((n + 2) / (n - steps) if ljung else 1))[lags - 1]
    return statistics, special.chdtrc(np.where(lags > fitted, lags - fitted, np.nan), statistics)


def added_one_at_a_time(fit: Fit, columns: Floats) -> tuple[Floats, Floats]:
    """For each new column: the share of the SSR that adding it would explain, and its p-value.

    Both are NaN for a column that the model already explains.
    """
    weights = np.ones(len(columns)) if (given := fit.arrays.weights) is None else given
    overlap, products = fit.project(columns), (fit.resid * weights) @ columns
    squares = weights @ np.square(columns)
    if is_crossed(fit.arrays.X):  # whose levels have no coordinates in the overlap
        columns = within_levels(columns, fit.arrays, fit.intercept)
    fresh = weights @ np.square(columns) - (overlap**2).sum(axis=0)
    shares = np.minimum(products**2 / np.where(fresh > 1e-9 * squares, fresh, np.nan) / fit.ssr, 1)
    return shares, special.betainc((fit.df_resid - 1) / 2, 0.5, 1 - shares)


def scaled_residuals(resid: ArrayLike) -> Floats:
    """The residuals, checked and scaled exactly so that fourth powers stay in range."""
    numbers = np.atleast_1d(as_numbers(resid, "resid"))
    values = as_vector(numbers, "resid", len(numbers)).astype(np.float64, copy=False)
    if not len(values):
        raise ValueError("resid is empty")
    if not math.isfinite(largest := np.abs(values).max()):
        row = np.isfinite(values).argmin()
        raise ValueError(f"resid has {values[row]} at row {row}")
    return values * unit_scales(largest)
