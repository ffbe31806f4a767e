"""A fitted model: every statistic, under statsmodels' names, from a solved factor."""

import math
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from linalg import criteria
from linalg.blocks import SCALE, SHIFT
from linalg.factor import factor_rows, matches, unit_scales
from linalg.rows import Rows, as_matrix, as_numbers, as_vector
from linalg.simd import Floats
from linalg.solution import Solution, residuals, solve_factor, solve_rows
from linalg.triangle import COEFFICIENT, KEPT, NOISE, NORM, PARAM, UNIT_BSE, VARIANCE

_NEGLIGIBLE = 1e-9


class RankWarning(UserWarning):
    """A column depends on earlier ones, so it has no coefficient of its own."""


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


class Fit:
    """The result of `ols`. Arrays list the intercept first; an aliased column has NaN."""

    cov_type = "nonrobust"

    def __init__(self, solution: Solution, rows: Rows | None = None) -> None:
        self.solution, self._rows = solution, rows
        self.factor = factor = solution.factor
        self.intercept = self.centred = factor.intercept
        self.nobs = factor.nobs
        self.rank = solution.rank
        self.df_model = self.rank - self.intercept
        self.df_resid = self.nobs - self.rank
        self.df_inference: float = self.df_resid
        self._shown = slice(0 if self.intercept else 1, factor.columns + 1)
        self._y_scale = factor.y_scale
        self._residual_norm = solution.residual_norm / self._y_scale if self.df_resid else 0.0
        self._explained_norm = solution.explained_norm / self._y_scale
        self.params: Floats = solution.table[PARAM, self._shown].copy()

    def __repr__(self) -> str:
        kind = "R²" if self.centred else "uncentred R²"
        return f"<Fit of {self.nobs} rows, rank {self.rank}, {kind} {self.rsquared:.4f}>"

    def centre_if_constant_is_spanned(self) -> None:
        """Judge the fit against the mean if columns, such as dummies, stand in for an intercept."""
        if self.centred:
            return
        with_ones = solve_rows(self.rows, True, "qr")
        if with_ones.rank == self.rank:
            self.centred, self.df_model = True, self.rank - 1
            self._explained_norm = with_ones.explained_norm / with_ones.factor.y_scale

    # Sums of squares

    @property
    def ssr(self) -> float:
        return self._residual_norm * self._residual_norm

    @property
    def ess(self) -> float:
        return self._explained_norm * self._explained_norm

    @property
    def tss(self) -> float:
        """About the mean with an intercept, and about zero without one."""
        return self.ess + self.ssr

    @property
    def sigma(self) -> float:
        """The residual standard deviation."""
        return _ratio(self._residual_norm, math.sqrt(self.df_resid))

    @property
    def mse_resid(self) -> float:
        return self.sigma * self.sigma

    scale = mse_resid

    @property
    def mse_model(self) -> float:
        return _ratio(self.ess, self.df_model)

    @property
    def rsquared(self) -> float:
        """Centred with an intercept and uncentred without one; `rsquared_kind` says which."""
        return _ratio(self._explained_norm, self._total_norm) ** 2

    @property
    def rsquared_kind(self) -> str:
        return "centred" if self.centred else "uncentred"

    @property
    def rsquared_adj(self) -> float:
        unexplained = _ratio(self._residual_norm, self._total_norm) ** 2
        return criteria.adjusted_rsquared(unexplained, self.nobs - self.centred, self.df_resid)

    @property
    def _total_norm(self) -> float:
        return math.hypot(self._explained_norm, self._residual_norm)

    # Tests and criteria

    @cached_property
    def bse(self) -> Floats:
        return self.solution.table[UNIT_BSE, self._shown] * self.sigma

    @cached_property
    def tvalues(self) -> Floats:
        if self.sigma > 0 and self.cov_type == "nonrobust":
            return self.params / self.bse
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.params / self.bse * (1.0 if self._total_norm else np.nan)

    @cached_property
    def pvalues(self) -> Floats:
        return 2 * special.stdtr(self.df_inference, -np.abs(self.tvalues))

    def conf_int(self, alpha: float = 0.05) -> Floats:
        return t_interval(self.params, self.bse, self.df_inference, alpha)

    def cov_params(self) -> Floats:
        spread = self.spread(self.whitened_parameters)
        return spread @ spread.T

    @property
    def fvalue(self) -> float:
        """The test that every slope is zero."""
        if self.sigma == 0:
            return math.inf if self._explained_norm and self.df_model else math.nan
        ratio = self._explained_norm / self.sigma
        return _ratio(ratio * ratio, self.df_model)

    @property
    def f_pvalue(self) -> float:
        return f_tail(self.fvalue, self.df_model, self.df_inference)

    @property
    def llf(self) -> float:
        if not self.df_resid:
            return math.nan
        return criteria.log_likelihood(self._residual_norm, self.nobs, self.factor.log_weight_sum)

    @property
    def aic(self) -> float:
        return -2 * self.llf + criteria.penalty("aic", self.rank, self.nobs)

    @property
    def aicc(self) -> float:
        return -2 * self.llf + criteria.penalty("aicc", self.rank, self.nobs)

    @property
    def bic(self) -> float:
        return -2 * self.llf + criteria.penalty("bic", self.rank, self.nobs)

    def combine(self, combinations: ArrayLike) -> tuple[Floats, Floats]:
        """`combinations @ params`, and its `spread`. Aliased parameters may be left out as 0."""
        matrix = np.atleast_2d(np.asarray(combinations, dtype=np.float64))
        if matrix.shape[1] != len(self.params):
            raise ValueError(
                f"each restriction needs {len(self.params)} entries, one for each coefficient"
            )
        used = matrix.any(axis=0)
        whitened = matrix[:, used] @ self.whitened_parameters[used]
        return matrix[:, used] @ self.params[used], self.spread(whitened)

    def f_test(self, restrictions: ArrayLike, values: ArrayLike = 0.0) -> FTest:
        """The Wald test that `restrictions @ params` equals `values`, a row for each claim."""
        effects, spread = self.combine(restrictions)
        return self._wald(effects - np.asarray(values, dtype=np.float64), spread)

    def test_beyond(self, given: Sequence[int], added: Sequence[int]) -> FTest:
        """The Wald test that some columns of X explain nothing beyond those `given`.

        Its degrees of freedom are the rank that they add, whichever of them this fit aliased.
        """
        return self._test_last(self.rows.X[:, [*given, *added]], self.intercept, len(given))

    def test_nested(self, small: "Fit", large: "Fit") -> FTest:
        """The same for two models within this one, on the same rows."""
        ones = np.ones((self.rows.count, int(large.intercept)))
        columns = np.column_stack([small.rows.X, ones, large.rows.X])
        return self._test_last(columns, small.intercept, small.factor.columns)

    def _test_last(self, columns: Floats, intercept: bool, given: int) -> FTest:
        rows = Rows(columns, self.rows.y, weights := self.rows.weights)
        reordered = Fit(solve_rows(rows, intercept, "qr"), rows)
        fresh = reordered.solution.kept > given
        # The directions that they add, in this fit's whitened coordinates.
        directions = np.zeros((fresh.sum(), self.rank))
        for run, Q, _ in self.whitened_rows():
            own = reordered.whiten(columns[run])[:, fresh]
            directions += (own if weights is None else own * np.sqrt(weights[run])[:, None]).T @ Q
        effects = reordered.solution.R[reordered.solution.kept[fresh], rows.columns + 1]
        return self._wald(effects / reordered._y_scale, self.spread(directions))

    def _wald(self, misses: Floats, spread: Floats) -> FTest:
        fvalue = _ratio(_mahalanobis(misses, spread), len(misses))
        pvalue = f_tail(fvalue, len(misses), self.df_inference)
        return FTest(fvalue, pvalue, len(misses), self.df_inference)

    @property
    def sequential_squares(self) -> Floats:
        """What each column explains beyond the earlier ones; NaN if it is aliased."""
        last = self.factor.columns + 1
        effects = self.solution.R[1:last, last] / self._y_scale
        return np.where(self.solution.table[KEPT, 1:last], effects**2, np.nan)

    # Rank

    @property
    def vif(self) -> Floats:
        """For each column of X, 1 / (1 - R²) on the others; infinite where they explain it."""
        last = self.factor.columns + 1
        centred = self.factor.triangle[1:last, 1:last]
        inflation = self.solution.table[VARIANCE, 1:last] * (centred**2).sum(axis=0)
        for column, others in self.aliased.items():
            inflation[[j - self.intercept for j in (column, *others) if j >= self.intercept]] = (
                np.inf
            )
        return inflation

    @property
    def aliased(self) -> dict[int, list[int]]:
        """For each aliased entry of `params`, the entries whose columns it is made of."""
        table, root, first = self.solution.table, self.solution.root, self._shown.start
        made_of, frame = {}, self.factor.frame
        for j in np.flatnonzero(table[KEPT, self._shown] == 0) + first:
            shares = np.abs(root[j, :j]) * table[NORM, :j]
            # A column takes part if its share stands well clear of the coefficients' rounding.
            parts = shares > _NEGLIGIBLE * table[NORM, j] + 100 * table[NOISE, j]
            # The intercept does if the shifts leave a constant over, beyond what they could lose.
            shifts = np.abs(root[j, : j + 1] * frame[SCALE, : j + 1] * frame[SHIFT, : j + 1]).sum()
            typical = table[NORM, j] / math.sqrt(self.nobs)
            parts[:1] = abs(root[j, self.factor.columns + 1]) > _NEGLIGIBLE * (shifts + typical)
            made_of[int(j - first)] = [int(k - first) for k in np.flatnonzero(parts)]
        return made_of

    @property
    def dependencies(self) -> Floats:
        """For each aliased column, a combination of X's columns that is the same in every row."""
        inside = slice(1, self.factor.columns + 1)
        aliased = np.flatnonzero(self.solution.table[KEPT, inside] == 0) + 1
        return self.solution.root[aliased, inside] * self.factor.frame[SCALE, inside]

    def broken_dependencies(self, X: ArrayLike) -> NDArray[np.bool_]:
        """For each cell of X: is its column aliased, by a dependency that its row breaks?

        The fitted rows say nothing about a row that breaks one.
        """
        framed = self._in_frame(X)
        table, root = self.solution.table, self.solution.root
        aliased = np.flatnonzero(table[KEPT, self._shown] == 0) + self._shown.start
        relations = root[aliased, : framed.shape[1]].T
        rounding = 1e-7 * np.abs(framed) + 100 * table[NOISE, :-1] / math.sqrt(self.nobs)
        broken = np.zeros(framed.shape, dtype=bool)
        broken[:, aliased] = np.abs(framed @ relations) > rounding @ np.abs(relations)
        return broken[:, 1:]

    # Rows

    @property
    def rows(self) -> Rows:
        """The fitted data, checked to be as they were."""
        if self._rows is None:
            raise ValueError("this fit was made from a factor and has no rows: use y - predict(X)")
        if not matches(self._rows, self.factor):
            raise ValueError("X, y or the weights have changed since the fit: fit again")
        return self._rows

    @cached_property
    def resid(self) -> Floats:
        return residuals(self.rows, self.solution)

    @cached_property
    def fittedvalues(self) -> Floats:
        return self.rows.y - self.resid

    def predict(self, X: ArrayLike) -> Floats:
        """One value for each row of X; NaN if the row holds one, or breaks a dependency."""
        framed_y = self._in_frame(X) @ self.solution.table[COEFFICIENT, :-1]
        if self.rank < len(self.params) and (broken := self.broken_dependencies(X)).any():
            framed_y[broken.any(axis=1)] = np.nan
            warnings.warn(
                f"row {np.argwhere(broken)[0, 0]} breaks a dependency that held among the fitted "
                "columns, so its prediction is NaN",
                RankWarning,
                stacklevel=2,
            )
        return framed_y / self._y_scale + self.factor.frame[SHIFT, -1]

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

    def whitened_rows(self) -> Iterator[tuple[slice, Floats, Floats]]:
        """The fitted rows in short runs: where each lies, its rows of Q, and its residuals.

        Both are weighted, so that Q is orthonormal over all the runs.
        """
        rows, resid = self.rows, self.resid
        step = max(rows.slab_rows // 8, 256)
        for start in range(0, rows.count, step):
            X, _, weights = rows.slab(start, start + step)
            run, Q = slice(start, start + len(X)), self.whiten(X)
            if len(weights):
                yield run, Q * np.sqrt(weights)[:, None], resid[run] * np.sqrt(weights)
            else:
                yield run, Q, resid[run]

    def whiten(self, X: ArrayLike) -> Floats:
        """[1 X] R⁻¹: rows in the coordinates where the fitted columns are orthonormal."""
        framed = self._in_frame(X)
        return framed @ self.solution.root[self.solution.kept, : framed.shape[1]].T

    @property
    def whitened_parameters(self) -> Floats:
        """The rows that, in whitened coordinates, pick out each parameter."""
        last = self.factor.columns + 1
        root = self.solution.root[self.solution.kept]
        picks = (root[:, :last] * self.factor.frame[SCALE, :last]).T
        picks[0] = root[:, last]
        picks[self.solution.table[KEPT, :last] == 0] = np.nan
        return picks[self._shown]

    def spread(self, whitened: Floats) -> Floats:
        """Rows whose inner products are the covariances of these linear combinations."""
        return whitened * self.sigma

    def _in_frame(self, X: ArrayLike) -> Floats:
        X, columns = as_numbers(X, "X"), self.factor.columns
        X = as_matrix(X[None] if X.ndim == 0 or (X.ndim == 1 and columns != 1) else X)
        if X.shape[1] != columns:
            raise ValueError(f"the model has {columns} columns, but X has {X.shape[1]}")
        framed = np.ones((len(X), columns + 1))
        np.subtract(X, self.factor.frame[SHIFT, 1:-1], out=framed[:, 1:])
        framed *= self.factor.frame[SCALE, :-1]
        return framed


def _mahalanobis(misses: Floats, spread: Floats) -> float:
    """misses' V⁻¹ misses for V = spread spread'; NaN if V is singular or unknown."""
    if not (np.isfinite(spread).all() and np.isfinite(misses).all() and spread.size):
        return math.nan
    solution = solve_factor(*factor_rows(Rows(spread.T, np.zeros(spread.shape[1])), False))
    if solution.rank < len(misses):
        return math.nan
    own = slice(1, len(misses) + 1)
    whitened = solution.root[own, own] @ (misses * solution.factor.frame[SCALE, own])
    return float(whitened @ whitened)


def _ratio(numerator: float, denominator: float) -> float:
    return numerator / denominator if denominator else math.nan
