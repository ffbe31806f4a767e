"""From rows of X and coefficients to coordinates in which the fitted columns are orthonormal.

If √W [1, X - centre] = QR, a row d of [1, X - centre] has the whitened coordinates d R⁻¹.
"""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from linalg.compiled import Floats, Ints
from linalg.factorization.inverse import RANK_TOLERANCE
from linalg.inference.unbuilt import UnbuiltRows, repays_not_building
from linalg.inputs.compact_matrix import CompactMatrix, Matrix, beside
from linalg.inputs.rows import as_matrix, as_numbers


class Whitening(Protocol):
    @property
    def dense(self) -> "DenseWhitening":
        """The part for the columns that were not absorbed. Its coordinates come first."""

    @property
    def parameter_rows(self) -> Matrix:
        """The whitened row that picks out each parameter; zeros if that is aliased."""

    @property
    def has_dependencies(self) -> bool: ...

    def whiten(self, X: Matrix) -> Matrix: ...

    def from_centre(self, X: Matrix, slopes: Floats) -> Floats:
        """(X - centre) @ slopes."""

    def violated_dependency(self, X: Matrix) -> Ints:
        """For each row, the last aliased column whose dependency it breaks, or -1."""

    def is_estimable(self, restrictions: Floats) -> np.ndarray:
        """For each combination of the parameters, whether every best fit gives it one value."""


class DenseWhitening(NamedTuple):
    """The `Whitening` of columns that were all built."""

    intercept: bool
    centre: Floats  # a row of X to measure from, which spares the cancellation of an intercept
    matrix: Floats  # R⁻¹, with a column for each unit of rank
    intercept_row: Floats  # the whitened row that picks out the intercept
    is_aliased: np.ndarray  # for each column of X
    dependencies: Floats  # for each aliased column, a combination of [1, X - centre] that is zero
    noise: Floats  # the rounding error in an entry of each column of [1, X - centre]

    @property
    def dense(self) -> "DenseWhitening":
        return self

    @property
    def rank(self) -> int:
        return self.matrix.shape[1]

    @property
    def parameter_rows(self) -> Floats:
        slopes = self.matrix[1:]
        return np.vstack([self.intercept_row, slopes]) if self.intercept else slopes

    @property
    def has_dependencies(self) -> bool:
        return len(self.dependencies) > 0

    def whiten(self, X: Matrix) -> Floats:
        return self.offsets(X, keeps_order=True) @ self.matrix

    def from_centre(self, X: Matrix, slopes: Floats) -> Floats:
        if isinstance(X, CompactMatrix) and X.shape[1] == len(slopes):
            centred, rest = X.centred(self.centre)
            return centred @ slopes - rest @ slopes
        return self.offsets(X) @ np.concatenate([[0.0], slopes])

    def unbuilt(self, X: Matrix) -> UnbuiltRows | None:
        """The whitened rows without building them, if that is much quicker and loses little."""
        if not repays_not_building(X) or X.shape[1] != len(self.centre):
            return None
        centred, rest = X.centred(self.centre)
        matrix = np.vstack([np.r_[1.0, -rest] @ self.matrix, self.matrix[1:]])
        rows = UnbuiltRows(beside(np.broadcast_to(1.0, (len(X), 1)), centred), matrix)
        return rows if rows.keeps_digits else None

    def violated_dependency(self, X: Matrix) -> Ints:
        offsets = self.offsets(X)
        return self.last_violated(offsets, np.abs(offsets), np.flatnonzero(self.is_aliased))

    def is_estimable(self, restrictions: Floats) -> np.ndarray:
        return is_orthogonal(restrictions, self.null_directions())

    def offsets(self, X: ArrayLike, keeps_order: bool = False) -> Floats:
        """[1, X - centre]. Stored by rows, a row's product with a vector is alike in any batch."""
        X, columns = as_numbers(X, "X"), len(self.centre)
        is_one_row = X.ndim == 0 or (X.ndim == 1 and columns != 1)
        X = as_matrix(X[None] if is_one_row else X)
        if X.shape[1] != columns:
            raise ValueError(f"the model has {columns} columns, but X has {X.shape[1]}")
        is_by_columns = keeps_order and X.strides[0] == X.itemsize
        offsets = np.empty((len(X), columns + 1), order="F" if is_by_columns else "C")
        offsets[:, 0] = 1.0
        np.subtract(X, self.centre, out=offsets[:, 1:])
        return offsets

    def last_violated(self, offsets: Floats, sizes: Floats, blamed: Ints) -> Ints:
        """For each row, the last of `blamed` whose dependency it breaks by more than rounding."""
        relations = self.dependencies.T
        rounding = (1e-7 * sizes + 100 * self.noise) @ np.abs(relations)
        return np.where(np.abs(offsets @ relations) > rounding, blamed, -1).max(axis=1, initial=-1)

    def null_directions(self) -> Floats:
        """For each dependency, a change in the parameters that moves no fitted value."""
        is_rounding = self._shares < self._floors
        slopes = np.where(is_rounding, 0.0, self.dependencies)[:, 1:]
        if not self.intercept:
            return slopes
        return np.hstack([self.dependencies_at(np.r_[1.0, -self.centre][None]), slopes])

    def dependencies_at(self, offsets: Floats) -> Floats:
        """Each dependency's value at each of these rows, or 0 where that is only rounding."""
        values = self.dependencies @ offsets.T
        return np.where(np.abs(values) < self._floors, 0.0, values)

    @property
    def _shares(self) -> Floats:
        """The size of each column's part in each dependency, as noise is in proportion to size."""
        return np.abs(self.dependencies) * self.noise / RANK_TOLERANCE

    @property
    def _floors(self) -> Floats:
        return 1e-8 * self._shares.sum(axis=1, keepdims=True)


def is_orthogonal(rows: Floats, directions: Floats) -> np.ndarray:
    """For each row, whether its product with every direction cancels."""
    return (np.abs(rows @ directions.T) <= 1e-7 * (np.abs(rows) @ np.abs(directions.T))).all(axis=1)
