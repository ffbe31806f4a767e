"""scikit-learn regressors on olskit's solver. They need the `sklearn` extra."""

import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

import linalg
import selection
from linalg import as_vector, describe_aliasing, quiet_ols
from olskit.model_selection import discover


class _LinearRegressor(RegressorMixin, BaseEstimator):
    fit_intercept: bool

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return validate_data(self, X, reset=False) @ self.coef_ + self.intercept_

    def _solve(
        self, X: np.ndarray, y: np.ndarray, support: np.ndarray, weights: Any = None
    ) -> Self:
        self.support_ = support
        fit = quiet_ols(X if support.all() else X[:, support], y, self.fit_intercept, weights)
        self.result_ = fit.without_rows()
        if fit.rank < len(fit.params):
            message = describe_aliasing(fit, None).replace("NaN", "0")
            warnings.warn(message, linalg.RankWarning, stacklevel=3)
        params = np.nan_to_num(fit.params)
        self.intercept_ = float(params[0]) if self.fit_intercept else 0.0
        self.coef_ = np.zeros(len(support))
        self.coef_[support] = params[int(self.fit_intercept) :]
        return self


class LinearRegression(_LinearRegressor):
    """Least squares. `result_` is a `linalg.Fit`, with standard errors and tests but no rows."""

    def __init__(self, fit_intercept: bool = True) -> None:
        self.fit_intercept = fit_intercept

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y = validate_data(self, X, y, y_numeric=True)
        if (
            sample_weight is not None
            and not as_vector(sample_weight, "sample_weight", len(y)).any()
        ):
            raise ValueError("every sample weight is zero")
        return self._solve(X, y, np.ones(X.shape[1], dtype=bool), sample_weight)


class BestSubsetRegressor(_LinearRegressor):
    """Least squares on the best `size` columns or, without a size, the best by `criterion`.

    `support_` marks the chosen columns, and `proven_` says whether the search finished.
    """

    def __init__(
        self,
        size: int | None = None,
        criterion: str = "bic",
        max_size: int | None = None,
        time_limit: float | None = 60.0,
        fit_intercept: bool = True,
    ) -> None:
        self.size, self.criterion, self.max_size = size, criterion, max_size
        self.time_limit, self.fit_intercept = time_limit, fit_intercept

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(self, X, y, y_numeric=True, ensure_min_samples=2)
        criterion = self.criterion if self.size is None else None
        largest = self.max_size if self.size is None else self.size
        found = selection.best_subsets(
            X,
            y,
            largest,
            criterion=criterion,
            time_limit=self.time_limit,
            intercept=self.fit_intercept,
        )
        if found.interrupted:
            raise KeyboardInterrupt
        self.proven_ = found.proven
        if not found.proven:
            warnings.warn(
                f"the search ran out of time, with a gap of {found.gap:.1%}", stacklevel=2
            )
        best = found.best() if criterion else found[max(found)]
        return self._solve(X, y, np.isin(np.arange(X.shape[1]), best.columns))


class DiscoverRegressor(RegressorMixin, BaseEstimator):
    """`olskit.discover`, on a raw table. `model_` is the model that it found, without the rows."""

    def __init__(
        self, straight: bool = False, time_limit: float | None = 60.0, random_state: int = 0
    ) -> None:
        self.straight, self.time_limit, self.random_state = straight, time_limit, random_state

    def fit(self, X: Any, y: Any) -> Self:
        table, target = self._table(X, reset=True), "y"
        while target in table:
            target += "0"
        table[target] = as_vector(np.ravel(y), "y", len(table))
        options = {"time_limit": self.time_limit, "seed": self.random_state, "progress": False}
        found = discover(table, target, straight=self.straight, **options)  # type: ignore[arg-type]
        self.model_, self.formula_ = found.model.without_rows(), found.formula
        return self

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.model_.predict(self._table(X, reset=False)).to_numpy()

    def _table(self, X: Any, reset: bool) -> pd.DataFrame:
        validate_data(self, X, reset=reset, skip_check_array=True)
        table = pd.DataFrame(X).copy()
        return table if hasattr(self, "feature_names_in_") else table.add_prefix("x")
