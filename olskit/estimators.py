"""scikit-learn regressors on olskit's solver. They need the `sklearn` extra."""

import warnings
from contextlib import suppress
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

import linalg
import selection
from linalg import as_vector, minimum_norm
from olskit.design import to_pandas
from olskit.model_selection import Budget, TimeLimit, discover


class _LinearRegressor(RegressorMixin, BaseEstimator):
    coef_: np.ndarray
    intercept_: Any

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        X = validate_data(self, to_pandas(X), reset=False, accept_sparse="csr")
        return X @ self.coef_.T + self.intercept_


class LinearRegression(MultiOutputMixin, _LinearRegressor):
    """Least squares. Collinear columns get the shortest coefficients, and lower `rank_`.

    `result_` is a `linalg.Fit`, with standard errors and tests but no rows; or a list of them, for
    several columns of y. It is made when it is first read. `copy_X`, `tol` and `n_jobs` have no
    effect.
    """

    def __init__(
        self,
        fit_intercept: bool = True,
        *,
        copy_X: bool = True,
        tol: float = 1e-6,
        n_jobs: int | None = None,
        positive: bool = False,
    ) -> None:
        self.fit_intercept, self.positive = fit_intercept, positive
        self.copy_X, self.tol, self.n_jobs = copy_X, tol, n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        if self.positive:
            raise ValueError("positive=True is not supported: use scikit-learn's LinearRegression")
        X, y = validate_data(
            self, to_pandas(X), to_pandas(y), accept_sparse="csr", y_numeric=True, multi_output=True
        )
        X = X if isinstance(X, np.ndarray) else linalg.Sparse(X)
        weights = None if sample_weight is None else _weights(to_pandas(sample_weight), len(X))
        intercepts, slopes, rank, self._fits = minimum_norm(
            X, y.reshape(len(X), -1), self.fit_intercept, weights
        )
        self.coef_ = slopes if y.ndim == 2 else slopes[0]
        self.intercept_ = intercepts if y.ndim == 2 and self.fit_intercept else float(intercepts[0])
        self.__dict__.pop("result_", None)
        self.__dict__.pop("rank_", None)
        if rank is not None:
            self.rank_ = rank
        return self

    @cached_property
    def rank_(self) -> int:
        """`fit` sets this, unless it iterated."""
        fit = self.result_[0] if isinstance(self.result_, list) else self.result_
        return fit.rank - fit.intercept

    @cached_property
    def result_(self) -> linalg.Fit | list[linalg.Fit]:
        check_is_fitted(self)
        if "_fits" not in vars(self):
            raise AttributeError("result_ was too large to pickle: fit again")
        fits = self._fits()
        del self._fits
        return fits if len(fits) > 1 else fits[0]

    def __getstate__(self) -> dict[str, Any]:
        """A pickle has `result_` itself, and never the rows that it is yet to be made from."""
        with suppress(AttributeError, ValueError):  # not fitted, or too wide for a triangle
            _ = self.result_
        return {name: value for name, value in super().__getstate__().items() if name != "_fits"}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _weights(given: Any, rows: int) -> np.ndarray:
    weights = as_vector(
        np.full(rows, given) if np.isscalar(given) else given, "sample_weight", rows
    )
    if not weights.any():
        raise ValueError("every sample weight is zero")
    return weights


class BestSubsetRegressor(_LinearRegressor):
    """Least squares on the best `size` columns or, without a size, the best by `criterion`.

    `support_` marks the chosen columns, and `proven_` says whether the search finished.
    """

    def __init__(
        self,
        size: int | None = None,
        criterion: str | None = None,
        max_size: int | None = None,
        time_limit: TimeLimit = "auto",
        fit_intercept: bool = True,
    ) -> None:
        self.size, self.criterion, self.max_size = size, criterion, max_size
        self.time_limit, self.fit_intercept = time_limit, fit_intercept

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(self, to_pandas(X), to_pandas(y), y_numeric=True, ensure_min_samples=2)
        wanted = self.criterion or selection.default_criterion(*X.shape)
        criterion = wanted if self.size is None else None
        largest = self.max_size if self.size is None else self.size
        budget = Budget.of_time_limit(self.time_limit)
        found = selection.best_subsets(
            X,
            y,
            largest,
            criterion=criterion,
            time_limit=budget.seconds,
            work_limit=budget.work,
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
        self.support_ = np.isin(np.arange(X.shape[1]), best.columns)
        chosen = minimum_norm(X[:, self.support_], y[:, None], self.fit_intercept)
        self.coef_, [self.result_] = np.zeros(X.shape[1]), chosen.fits()
        self.intercept_, self.coef_[self.support_] = float(chosen.intercepts[0]), chosen.slopes[0]
        return self


class DiscoverRegressor(RegressorMixin, BaseEstimator):
    """`olskit.discover`, on a raw table. `model_` is the model that it found, without the rows."""

    def __init__(
        self, straight: bool = False, time_limit: TimeLimit = "auto", random_state: int = 0
    ) -> None:
        self.straight, self.time_limit, self.random_state = straight, time_limit, random_state

    def fit(self, X: Any, y: Any) -> Self:
        table, target = self._table(X, reset=True), "y"
        while target in table:
            target += "0"
        table[target] = as_vector(np.ravel(to_pandas(y)), "y", len(table))
        options = {"time_limit": self.time_limit, "seed": self.random_state, "progress": False}
        found = discover(table, target, straight=self.straight, **options)  # type: ignore[arg-type]
        self.model_, self.formula_ = found.model.without_rows(), found.formula
        return self

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.model_.predict(self._table(X, reset=False)).to_numpy()

    def _table(self, X: Any, reset: bool) -> pd.DataFrame:
        validate_data(self, X := to_pandas(X), reset=reset, skip_check_array=True)
        table = pd.DataFrame(X).copy()
        return table if hasattr(self, "feature_names_in_") else table.add_prefix("x")
