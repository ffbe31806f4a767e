"""What a fit knows once its rows are gone: enough to test, and to predict with intervals."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from linalg.compiled import Floats, Ints
from linalg.fitting.crossed_whitening import CrossedWhitening
from linalg.fitting.whitening import Whitening
from linalg.inference.covariance import Classical, Covariance, wald_test
from linalg.inference.distributions import FTest, t_interval, t_pvalues
from linalg.inference.hypothesis import Hypothesis, without_redundancy
from linalg.inputs.compact_matrix import CompactMatrix, Matrix, blanked, check_size
from linalg.inputs.rows import as_vector

_CELLS_AT_ONCE, _CELLS_IN_CACHE = 2**20, 2**16


class RankWarning(UserWarning):
    """A column depends on earlier ones, so it has no coefficient of its own."""


class Coefficients(NamedTuple):
    """The table of coefficients, with the intercept first if there is one; NaN where aliased."""

    params: Floats
    bse: Floats
    tvalues: Floats
    df: float

    @property
    def pvalues(self) -> Floats:
        return t_pvalues(self.tvalues, self.df)

    def conf_int(self, alpha: float = 0.05) -> Floats:
        return t_interval(self.params, self.bse, self.df, alpha)


@dataclass(frozen=True, eq=False)
class Prediction:
    predicted_mean: Floats
    se_mean: Floats
    se_obs: Floats
    df: float

    def conf_int(self, obs: bool = False, alpha: float = 0.05) -> Floats:
        """Intervals for the mean response or, with `obs`, for a new observation."""
        return t_interval(self.predicted_mean, self.se_obs if obs else self.se_mean, self.df, alpha)


class Estimates(NamedTuple):
    coefficients: Coefficients
    whitening: Whitening
    covariance: Covariance
    sigma: float  # the residual standard deviation
    centre_value: float  # the prediction at the whitening's centre

    @property
    def params(self) -> Floats:
        return self.coefficients.params

    @property
    def intercept(self) -> bool:
        return self.whitening.dense.intercept

    def cov_params(self) -> Floats:
        check_size(len(self.params), len(self.params))
        if isinstance(self.whitening, CrossedWhitening):
            raise ValueError(
                "the covariances of so many levels are too costly: test some with t_test or f_test"
            )
        return self.covariance.matrix(np.asarray(whitened_parameters(self.whitening, self.params)))

    def with_level_errors(self) -> Coefficients:
        """The coefficients, with the costly classical errors of crossed factors' levels."""
        if not (
            isinstance(self.whitening, CrossedWhitening) and isinstance(self.covariance, Classical)
        ):
            return self.coefficients
        params, bse, _, df = self.coefficients
        errors = self.covariance.errors(whitened_parameters(self.whitening, params))
        errors[self.whitening.slopes] = bse[self.whitening.slopes]
        with np.errstate(divide="ignore", invalid="ignore"):
            return Coefficients(params, errors, params / errors, df)

    # Hypotheses

    def hypothesis(self, restrictions: ArrayLike, values: ArrayLike = 0.0) -> Hypothesis:
        """That `restrictions @ params` equals `values`; NaN in each row that is not estimable."""
        matrix = np.atleast_2d(np.asarray(restrictions, dtype=np.float64))
        if matrix.shape[1] != len(self.params):
            raise ValueError(
                f"each restriction needs {len(self.params)} entries, one for each coefficient"
            )
        used, is_estimable = matrix.any(axis=0), self.whitening.is_estimable(matrix)
        misses = matrix[:, used] @ np.nan_to_num(self.params[used]) - np.asarray(values, np.float64)
        if isinstance(self.whitening, CrossedWhitening):
            whitened = self.whitening.whiten_claims(matrix, is_estimable)
        else:
            whitened = matrix[:, used] @ self.whitening.parameter_rows[used]
        return Hypothesis(np.where(is_estimable, misses, np.nan), blanked(whitened, ~is_estimable))

    def no_change(self, before: Matrix, after: Matrix) -> Hypothesis:
        """That the predictions for two sets of rows are equal; NaN where either has none."""
        is_unknown = (self.violated_dependency(before) >= 0) | (
            self.violated_dependency(after) >= 0
        )
        steps = np.zeros((len(before), len(self.params)))
        steps[:, self.intercept :] = blanked(np.asarray(after) - np.asarray(before), is_unknown)
        if isinstance(self.whitening, CrossedWhitening):
            return self.hypothesis(steps)
        return Hypothesis(steps @ np.nan_to_num(self.params), steps @ self.whitening.parameter_rows)

    def test_of_slopes(self) -> FTest:
        """The Wald test that every column beside some crossed factors has a coefficient of zero."""
        assert isinstance(self.whitening, CrossedWhitening)
        dense, slopes = self.whitening.dense, self.params[self.whitening.slopes]
        kept = ~dense.is_aliased
        return wald_test(self.covariance, Hypothesis(slopes[kept], dense.matrix[1:][kept]))

    def f_test(self, restrictions: ArrayLike, values: ArrayLike = 0.0) -> FTest:
        """The Wald test that `restrictions @ params` equals `values`, a row for each claim."""
        hypothesis = without_redundancy(self.hypothesis(restrictions, values), self.sigma)
        return wald_test(self.covariance, hypothesis)

    # Predictions

    def predict(self, X: Matrix, strict: bool = True) -> Floats:
        """A value for each row; NaN if it holds one or, when `strict`, breaks a dependency."""
        slopes = np.where(np.isnan(self.params), 0.0, self.params)[self.intercept :]
        values = self._in_parts(lambda rows: self.whitening.from_centre(rows, slopes), X, False)
        values += self.centre_value
        if strict and self.whitening.has_dependencies:
            is_broken = self.violated_dependency(X) >= 0
            if is_broken.any():
                values[is_broken] = np.nan
                warnings.warn(
                    f"row {is_broken.argmax()} breaks a dependency that held among the fitted "
                    "columns, so its prediction is NaN",
                    RankWarning,
                    stacklevel=2,
                )
        return values

    def get_prediction(
        self, X: Matrix, weights: ArrayLike | None = None, strict: bool = True
    ) -> Prediction:
        """Predictions with standard errors. `weights` are those of the new observations."""
        mean = self.predict(X, strict)
        errors = self._of_whitened(self.covariance.errors, X)
        se_mean = np.where(np.isnan(mean), np.nan, errors)
        noise = np.full(len(mean), self.sigma)
        if weights is not None:
            weights = as_vector(weights, "weights", len(mean))
            if (weights < 0).any():
                raise ValueError(f"weights is negative at row {np.argmax(weights < 0)}")
            with np.errstate(divide="ignore"):
                noise /= np.sqrt(weights, dtype=np.float64)
        return Prediction(mean, se_mean, np.hypot(se_mean, noise), self.covariance.df)

    def violated_dependency(self, X: Matrix) -> Ints:
        """For each row, the last aliased column whose dependency it breaks, or -1.

        The fitted rows say nothing about a row that breaks one.
        """
        if isinstance(X, CompactMatrix) and not self.whitening.has_dependencies:
            return np.full(len(X), -1)
        return self._in_parts(self.whitening.violated_dependency, X)

    def leverage_at(self, X: Matrix) -> Floats:
        """x′(X′WX)⁻¹x for each row."""
        return self._of_whitened(Classical(1.0, self.covariance.df).errors, X) ** 2

    def _of_whitened(self, function: Callable[[Matrix], Floats], X: Matrix) -> Floats:
        if (unbuilt := self.whitening.dense.unbuilt(X)) is not None:
            return function(unbuilt)
        if isinstance(self.whitening, CrossedWhitening):
            of_levels = np.sqrt(self.whitening.level_variances(X))
            return function(np.column_stack([self._in_parts(self.whitening.whiten, X), of_levels]))
        return self._in_parts(lambda rows: function(self.whitening.whiten(rows)), X)

    def _in_parts(self, function: Callable[[Matrix], Any], X: Matrix, builds: bool = True) -> Any:
        """`function` of all the rows, without building or copying the whole matrix."""
        width = len(self.whitening.dense.centre)
        if isinstance(X, CompactMatrix):
            step = max(_CELLS_AT_ONCE // ((width if builds else X.dense_width) + 1), 256)
        elif isinstance(X, np.ndarray) and X.ndim == 2 and X.size > _CELLS_IN_CACHE:
            step = max(_CELLS_IN_CACHE // X.shape[1], 256)
        else:
            return function(X)
        return np.concatenate([function(X[i : i + step]) for i in range(0, len(X) or 1, step)])


def whitened_parameters(whitening: Whitening, params: Floats) -> Matrix:
    """The whitened row that picks out each parameter; NaN if that is aliased."""
    return blanked(whitening.parameter_rows, np.isnan(params))


def errors_of_parameters(covariance: Covariance, whitening: Whitening, params: Floats) -> Floats:
    """The standard errors; NaN if aliased, and for crossed factors' levels and their intercept."""
    if not isinstance(whitening, CrossedWhitening):
        return covariance.errors(whitened_parameters(whitening, params))
    errors, slopes = np.full(len(params), np.nan), whitening.slopes
    errors[slopes] = covariance.errors(
        blanked(whitening.dense.matrix[1:], np.isnan(params[slopes]))
    )
    return errors
