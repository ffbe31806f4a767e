"""Tests on residuals. Those that share a name with statsmodels' return the same."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from linalg.compiled import Floats
from linalg.fit import Fit
from linalg.regression import quiet_ols


class BreuschPagan(NamedTuple):
    lm: float
    lm_pvalue: float
    fvalue: float
    f_pvalue: float


class JarqueBera(NamedTuple):
    statistic: float
    pvalue: float
    skew: float
    kurtosis: float


class ResidualSums(NamedTuple):
    """All that two of the tests need from a run of residuals, which should be of size about 1."""

    powers: Floats  # their sums, from the 0th to the 4th
    steps: float  # the sum of squares of the differences between neighbours
    first: float
    last: float

    @classmethod
    def of(cls, values: Floats) -> "ResidualSums":
        squares = values * values
        powers = len(values), values.sum(), squares.sum(), squares @ values, squares @ squares
        return cls(np.array(powers), float(np.sum(np.diff(values) ** 2)), values[0], values[-1])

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


def durbin_watson(resid: ArrayLike) -> float:
    """About 2 if neighbouring rows are independent, and less if they are alike."""
    return ResidualSums.of(_unit(resid)).durbin_watson


def jarque_bera(resid: ArrayLike) -> JarqueBera:
    values = _unit(resid)
    return ResidualSums.of(values - values.mean()).jarque_bera


def het_breuschpagan(resid: ArrayLike, exog_het: ArrayLike) -> BreuschPagan:
    """Koenker's form: do these columns, with a constant, explain the squared residuals?"""
    fit = quiet_ols(exog_het, _unit(resid) ** 2, intercept=True)
    lm = fit.nobs * fit.rsquared if fit.df_model else math.nan
    return BreuschPagan(lm, float(special.chdtrc(fit.df_model, lm)), fit.fvalue, fit.f_pvalue)


def added_one_at_a_time(fit: Fit, columns: Floats) -> tuple[Floats, Floats]:
    """For each new column: the share of the SSR that adding it would explain, and its p-value.

    Both are NaN for a column that the model already explains.
    """
    weights = np.ones(len(columns)) if (given := fit.rows.weights) is None else given
    overlap, products = fit.products_with(columns), (fit.resid * weights) @ columns
    columns = columns * np.sqrt(weights)[:, None]
    squares = np.einsum("ij,ij->j", columns, columns)
    fresh = squares - (overlap**2).sum(axis=0)
    shares = np.minimum(products**2 / np.where(fresh > 1e-9 * squares, fresh, np.nan) / fit.ssr, 1)
    return shares, special.betainc((fit.df_resid - 1) / 2, 0.5, 1 - shares)


def _unit(resid: ArrayLike) -> np.ndarray:
    """Scaled so that fourth powers neither overflow nor vanish."""
    values = np.asarray(resid, dtype=np.float64)
    return values / (np.abs(values).max() or 1.0)
