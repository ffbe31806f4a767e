"""A fitted model: every statistic, under statsmodels' names, from a solved factor."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from linalg import criteria
from linalg.compiled import Floats
from linalg.estimates import Claims, Estimates, f_tail
from linalg.factor import factor_rows, matches
from linalg.rows import Rows
from linalg.solution import Solution, residuals, solve_rows

_NEGLIGIBLE = 1e-9


class Fit(Estimates):
    """The result of `ols`. What it inherits is worked out from the solution when first wanted."""

    cov_type = "nonrobust"

    def __init__(self, solution: Solution, rows: Rows | None = None) -> None:
        self.solution, self._rows = solution, rows
        self.factor = factor = solution.factor
        self.intercept = self.centred = factor.intercept
        self.nobs = factor.nobs
        self.rank = solution.rank
        self.df_model = self.rank - self.intercept
        self.df_resid = self.nobs - self.rank
        self.df_inference = self.df_resid
        self._shown = slice(0 if self.intercept else 1, factor.columns + 1)
        self._y_scale = factor.y_scale
        self._residual_norm = solution.residual_norm / self._y_scale if self.df_resid else 0.0
        self._explained_norm = solution.explained_norm / self._y_scale
        self.sigma = _ratio(self._residual_norm, math.sqrt(self.df_resid))
        self.params = solution.table.param[self._shown].copy()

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
        return self.solution.table.unit_bse[self._shown] * self.sigma

    @cached_property
    def tvalues(self) -> Floats:
        if self.sigma > 0 and self.cov_type == "nonrobust":
            return self.params / self.bse
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.params / self.bse * (1.0 if self._total_norm else np.nan)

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

    def claims_beyond(self, given: Sequence[int], added: Sequence[int]) -> Claims:
        """That some columns of X explain nothing beyond those `given`.

        There is a claim for each rank that they add, whichever of them this fit aliased.
        """
        columns = self.rows.X[:, [*given, *added]]
        return self._claims_of_last(columns, self.intercept, len(given))

    def claims_between(self, small: "Fit", large: "Fit") -> Claims:
        """The same for two models within this one, on the same rows."""
        ones = np.ones((self.rows.count, int(large.intercept)))
        columns = np.column_stack([small.rows.X, ones, large.rows.X])
        return self._claims_of_last(columns, small.intercept, small.factor.columns)

    def _claims_of_last(self, columns: Floats, intercept: bool, given: int) -> Claims:
        rows = Rows(columns, self.rows.y, self.rows.weights)
        reordered = Fit(solve_rows(rows, intercept, "qr"), rows)
        fresh = reordered.solution.kept > given
        effects = reordered.solution.R[reordered.solution.kept[fresh], rows.columns + 1]
        directions = self.products_with(reordered.whiten(columns)[:, fresh]).T
        return Claims(effects / reordered._y_scale, directions)

    def products_with(self, columns: Floats) -> Floats:
        """Q' times other columns of the fitted rows: their whitened coordinates."""
        weights, products = self.rows.weights, np.zeros((self.rank, columns.shape[1]))
        for run, Q, _ in self.whitened_rows():
            products += Q.T @ (
                columns[run] * (1.0 if weights is None else np.sqrt(weights[run])[:, None])
            )
        return products

    @property
    def sequential_squares(self) -> Floats:
        """What each column explains beyond the earlier ones; NaN if it is aliased."""
        last = self.factor.columns + 1
        effects = self.solution.R[1:last, last] / self._y_scale
        return np.where(self.solution.table.kept[1:last], effects**2, np.nan)

    # Rank

    @property
    def vif(self) -> Floats:
        """For each column of X, 1 / (1 - R²) on the others; infinite where they explain it."""
        last = self.factor.columns + 1
        centred = self.factor.triangle[1:last, 1:last]
        inflation = self.solution.table.variance[1:last] * (centred**2).sum(axis=0)
        for column, others in self.aliased.items():
            inflation[[j - self.intercept for j in (column, *others) if j >= self.intercept]] = (
                np.inf
            )
        return inflation

    def generalised_vif(self, columns: Sequence[int]) -> float:
        """Fox and Monette's (1992), for some columns of X together; the same in any coding."""
        inside = {j + self.intercept for j in columns}
        for column, others in self.aliased.items():
            involved = {column, *others} - {0}
            if involved & inside and involved - inside:
                return math.inf
        own = [j + 1 for j in columns if self.solution.table.kept[j + 1]]
        root = self.solution.root[self.solution.kept]
        volumes = (_log_volume(matrix[:, own]) for matrix in (self.factor.triangle[1:], root))
        return math.exp(min(2 * sum(volumes), 700))

    @property
    def aliased(self) -> dict[int, list[int]]:
        """For each aliased entry of `params`, the entries whose columns it is made of."""
        table, root, first = self.solution.table, self.solution.root, self._shown.start
        made_of, frame = {}, self.factor.frame
        for j in np.flatnonzero(table.kept[self._shown] == 0) + first:
            shares = np.abs(root[j, :j]) * table.norm[:j]
            # A column takes part if its share stands well clear of the coefficients' rounding.
            parts = shares > _NEGLIGIBLE * table.norm[j] + 100 * table.noise[j]
            # The intercept does if the shifts leave a constant over, beyond what they could lose.
            shifts = np.abs(root[j, : j + 1] * frame.scale[: j + 1] * frame.shift[: j + 1]).sum()
            typical = table.norm[j] / math.sqrt(self.nobs)
            parts[:1] = abs(root[j, self.factor.columns + 1]) > _NEGLIGIBLE * (shifts + typical)
            made_of[int(j - first)] = [int(k - first) for k in np.flatnonzero(parts)]
        return made_of

    # What prediction needs

    @cached_property
    def centre(self) -> Floats:
        return self.factor.frame.shift[1:-1]

    @cached_property
    def centre_value(self) -> float:
        frame, constant = self.factor.frame, self.solution.coefficients[0, 0]
        return float(constant * frame.scale[0] / self._y_scale + frame.shift[-1])

    @cached_property
    def whitening(self) -> Floats:
        return np.ascontiguousarray(self._unscaled_root(self.solution.kept).T)

    @cached_property
    def whitened_intercept(self) -> Floats:
        return self.solution.root[self.solution.kept, self.factor.columns + 1]

    @cached_property
    def dependencies(self) -> Floats:
        return self._unscaled_root(np.flatnonzero(self.solution.table.kept[1:-1] == 0) + 1)

    @cached_property
    def noise(self) -> Floats:
        scale = self.factor.frame.scale[:-1]
        return self.solution.table.noise[:-1] / np.where(scale, scale, 1.0) / math.sqrt(self.nobs)

    def _unscaled_root(self, rows: np.ndarray) -> Floats:
        return self.solution.root[rows, : self.factor.columns + 1] * self.factor.frame.scale[:-1]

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

    def without_rows(self) -> "Fit":
        """The same coefficients and classical inference, holding on to none of the data."""
        return Fit(self.solution)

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


def _log_volume(columns: Floats) -> float:
    factor, _ = factor_rows(Rows(columns, np.zeros(len(columns))), False)
    own = slice(1, columns.shape[1] + 1)
    return float(np.log(factor.triangle.diagonal()[own] / factor.frame.scale[own]).sum())


def _ratio(numerator: float, denominator: float) -> float:
    return numerator / denominator if denominator else math.nan
