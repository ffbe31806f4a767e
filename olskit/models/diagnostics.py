"""Influence measures with row labels, under statsmodels' names."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

import linalg
from linalg import quiet_ols


class Influence:
    def __init__(self, fit: linalg.Fit, index: pd.Index) -> None:
        self.arrays, self._index = linalg.Influence(fit), index

    @property
    def hat_matrix_diag(self) -> np.ndarray:
        return self.arrays.leverage

    @property
    def resid_studentized_internal(self) -> np.ndarray:
        return self.arrays.studentized_internal

    resid_studentized = resid_studentized_internal

    @property
    def resid_studentized_external(self) -> np.ndarray:
        return self.arrays.studentized_external

    @property
    def resid_press(self) -> np.ndarray:
        return self.arrays.leave_one_out_resid

    @property
    def cooks_distance(self) -> tuple[np.ndarray, np.ndarray]:
        """The distances, and their tail probabilities under F."""
        distances, fit = self.arrays.cooks_distance, self.arrays.fit
        return distances, special.fdtrc(fit.rank, fit.df_resid, distances)

    @property
    def dffits(self) -> tuple[np.ndarray, float]:
        """The values, and the usual threshold."""
        return self.arrays.dffits, 2 * (self.arrays.fit.rank / self.arrays.fit.nobs) ** 0.5

    @property
    def dfbetas(self) -> np.ndarray:
        return self.arrays.dfbetas

    def summary_frame(self) -> pd.DataFrame:
        columns = {
            "hat_diag": self.arrays.leverage,
            "standard_resid": self.arrays.studentized_internal,
            "student_resid": self.arrays.studentized_external,
            "cooks_d": self.arrays.cooks_distance,
            "dffits": self.arrays.dffits,
        }
        return pd.DataFrame(columns, self._index)


def variance_inflation_factor(exog: Any, exog_idx: int) -> float:
    """1 / (1 - R²) of one column on the others and an intercept; NaN for a constant."""
    columns = linalg.as_matrix(exog)
    fit = quiet_ols(np.delete(columns, exog_idx, axis=1), columns[:, exog_idx], intercept=True)
    return fit.tss / fit.ssr if fit.ssr else np.inf if fit.tss else np.nan
