"""The covariance V of the whitened estimates. Every standard error and test comes from it."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self

import numpy as np

from linalg.compiled import Floats
from linalg.factorization.iterative import inverse_form, largest_eigenvalue
from linalg.factorization.norms import factorize_columns, lengths
from linalg.factorization.triangle import unit_scales
from linalg.inference.bordered import Bordered
from linalg.inference.distributions import FTest, f_tail
from linalg.inference.hypothesis import Hypothesis
from linalg.inference.unbuilt import UnbuiltRows
from linalg.inputs.compact_matrix import CompactMatrix, Matrix, blanked
from linalg.solving.solution import solve_triangle

Root = Floats | Bordered  # a matrix with a column for each whitened coordinate

_UNKNOWN = 1e-7  # the share of a combination that may lie in directions of unknown variance
_CANCELLED = 1e-8  # of the scores' size before their clusters summed them


class Covariance(Protocol):
    @property
    def kind(self) -> str:
        """The name that `cov_type` has for it."""

    @property
    def df(self) -> float:
        """The degrees of freedom of its t and F tests; infinite for z and χ²."""

    def with_df(self, df: float) -> Self: ...

    def errors(self, whitened: Matrix) -> Floats:
        """√(a′Va) for each row a; NaN where the residuals cannot tell it."""

    def matrix(self, whitened: Floats) -> Floats:
        """AVA′: the covariances of the rows of A."""

    def wald_statistic(self, hypothesis: Hypothesis) -> float:
        """m′(AVA′)⁻¹m for the misses m; NaN if AVA′ is unknown, or not positive."""


def wald_test(covariance: Covariance, hypothesis: Hypothesis) -> FTest:
    df = hypothesis.df
    fvalue = covariance.wald_statistic(hypothesis) / df if df else math.nan
    return FTest(fvalue, f_tail(fvalue, df, covariance.df), df, covariance.df)


class Classical(NamedTuple):
    """V = σ²I: the errors are independent, with variances in inverse proportion to the weights."""

    sigma: float
    df: float

    @property
    def kind(self) -> str:
        return "nonrobust"

    def with_df(self, df: float) -> "Classical":
        return Classical(self.sigma, df)

    def errors(self, whitened: Matrix) -> Floats:
        return _lengths(whitened) * self.sigma

    def matrix(self, whitened: Floats) -> Floats:
        spread = whitened * self.sigma
        return spread @ spread.T

    def wald_statistic(self, hypothesis: Hypothesis) -> float:
        if hypothesis.complement_df is None:
            return _mahalanobis(hypothesis.misses, hypothesis.whitened * self.sigma)
        with np.errstate(divide="ignore", invalid="ignore"):
            misses = hypothesis.misses / self.sigma
            return float(misses @ misses)


@dataclass(frozen=True, eq=False)
class Sandwich:
    """V = S′S - T′T, from the residuals. `linalg.robust` has the ways to estimate it."""

    kind: str
    df: float
    root: Root  # S
    unknown: Root  # directions that rest on one row or one cluster, whose residuals say nothing
    unclustered: Root  # the scores' size, beside which clusters' cancellation shows; or no rows
    subtracted: Root | None = None  # T: what two sets of clusters both count

    def with_df(self, df: float) -> "Sandwich":
        return Sandwich(self.kind, df, self.root, self.unknown, self.unclustered, self.subtracted)

    def errors(self, whitened: Matrix) -> Floats:
        whitened = self._covered(whitened)
        errors = _lengths_through(self.root, whitened)
        is_unknown = self._is_unknown(whitened, errors)
        if self.subtracted is not None:
            less = _lengths_through(self.subtracted, whitened)
            # A product of roots, as the squares themselves may overflow.
            errors = np.sqrt(np.where(errors >= less, errors - less, np.nan)) * np.sqrt(
                errors + less
            )
        return np.where(is_unknown, np.nan, errors)

    def matrix(self, whitened: Floats) -> Floats:
        whitened = self._covered(whitened)
        spread = self._spread(whitened)
        if self.subtracted is None:
            return spread @ spread.T
        less = self.subtracted @ whitened.T
        return spread @ spread.T - less.T @ less

    def wald_statistic(self, hypothesis: Hypothesis) -> float:
        if hypothesis.complement_df is not None:
            return self._of_complement(hypothesis) if isinstance(self.root, Bordered) else math.nan
        misses, whitened = hypothesis.misses, self._covered(hypothesis.whitened)
        less = None if self.subtracted is None else (self.subtracted @ whitened.T).T
        return _mahalanobis(misses, self._spread(whitened), less)

    def _covered(self, whitened: Matrix) -> Matrix:
        """The coordinates that V covers. Rows with others, those of crossed levels, are NaN."""
        if not (isinstance(whitened, np.ndarray) and isinstance(self.root, np.ndarray)):
            return whitened
        if (width := self.root.shape[1]) == whitened.shape[1]:
            return whitened
        return blanked(whitened[:, :width], np.count_nonzero(whitened[:, width:], axis=1) > 0)

    def _spread(self, whitened: Floats) -> Floats:
        """AS′, with NaN in the rows whose variance is unknown."""
        spread = (self.root @ whitened.T).T
        spread[self._is_unknown(whitened, lengths(spread))] = np.nan
        return spread

    def _is_unknown(self, whitened: Matrix, errors: Floats) -> np.ndarray:
        is_unknown = np.zeros(len(errors), dtype=bool)
        if len(self.unknown):
            is_unknown |= _lengths_through(self.unknown, whitened) > _UNKNOWN * _lengths(whitened)
        if len(self.unclustered):
            is_unknown |= errors < _CANCELLED * _lengths_through(self.unclustered, whitened)
        return is_unknown

    def _of_complement(self, hypothesis: Hypothesis) -> float:
        """The Wald statistic of an absorbed factor, by conjugate gradients on its directions."""
        root, unknown, unclustered = self.root, self.unknown, self.unclustered
        assert isinstance(root, Bordered) and isinstance(unknown, Bordered)  # noqa: PT018
        assert isinstance(unclustered, Bordered)
        excluded = hypothesis.whitened
        # With two sets of clusters, there are too many claims to be sure that V is positive.
        if self.subtracted is not None or not root.largest > 0:
            return math.nan
        unit = float(unit_scales(root.largest))
        root, misses = root * unit, hypothesis.misses * unit
        variances, sizes = root.column_squares(), (unclustered * unit).column_squares()
        rests_on_unknown = unknown.column_squares().sum() - np.square(unknown @ excluded.T).sum()
        cancelled = np.count_nonzero(variances < _CANCELLED**2 * sizes)
        most_rank = len(root) - 1 if len(unclustered) else len(root)
        spare = root.dense.shape[1] + len(excluded)
        if rests_on_unknown > 1e-9 or cancelled > spare or hypothesis.df > most_rank:
            return math.nan

        def claimed(vector: Floats) -> Floats:
            return vector - (excluded @ vector) @ excluded

        scales = 1 / np.maximum(variances, 1e-10 * variances.mean())
        statistic = inverse_form(
            lambda vector: claimed((root @ vector) @ root), lambda v: claimed(v * scales), misses
        )
        # So large a value rests on a direction whose scores cancel in every cluster.
        return math.nan if statistic * sizes.max() > 1e14 * (misses @ misses) else statistic


def _lengths(whitened: Matrix) -> Floats:
    return whitened.lengths() if isinstance(whitened, UnbuiltRows) else lengths(whitened)


def _lengths_through(root: Root, whitened: Matrix) -> Floats:
    """‖Sa‖ for each row a."""
    if isinstance(whitened, UnbuiltRows):
        assert not isinstance(root, Bordered)
        return whitened.lengths(root)
    if isinstance(root, Bordered) and isinstance(whitened, CompactMatrix):
        return root.lengths_of(whitened)
    return lengths((root @ whitened.T).T)


def _mahalanobis(misses: Floats, spread: Floats, less: Floats | None = None) -> float:
    """m′(AA′ - BB′)⁻¹m, for the spread A and what is taken from it, B."""
    if not (np.isfinite(spread).all() and np.isfinite(misses).all() and spread.size):
        return math.nan
    solution = solve_triangle(*factorize_columns(spread.T))
    if solution.rank < len(misses):
        return math.nan
    claims = slice(1, len(misses) + 1)
    inverse_root = solution.root[claims, claims] * solution.triangle.scaling.scale[claims]
    scores = inverse_root @ misses
    if less is None:
        return float(scores @ scores)
    taken = inverse_root @ less
    if largest_eigenvalue(lambda vector: taken @ (vector @ taken), len(misses)) >= 1:
        return math.nan
    return inverse_form(lambda vector: vector - taken @ (vector @ taken), np.copy, scores)
