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


def durbin_watson(resid: ArrayLike) -> float:
    """About 2 if neighbouring rows are independent, and less if they are alike."""
    values = _unit(resid)
    return float(np.sum(np.diff(values) ** 2) / np.sum(values**2)) if values.any() else math.nan


def jarque_bera(resid: ArrayLike) -> JarqueBera:
    values = _unit(resid)
    values = values - values.mean()
    squares = values * values
    variance = float(squares.mean()) or math.nan
    skew = float((squares * values).mean()) / variance**1.5
    kurtosis = float((squares * squares).mean()) / variance**2
    statistic = len(values) / 6 * (skew**2 + (kurtosis - 3) ** 2 / 4)
    return JarqueBera(statistic, float(special.chdtrc(2, statistic)), skew, kurtosis)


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
