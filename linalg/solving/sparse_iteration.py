"""The shortest slopes of a sparse matrix, by conjugate gradients (Hestenes and Stiefel 1952).

Steps that start from zero never leave the span of the rows, so they end at the shortest solution.
Where the columns are alike in length and well mixed, as one-hot ones often are, twenty steps reach
every digit. The triangle takes the cube of the columns, so the steps are tried first, and given up
as soon as their pace shows that it would be quicker.
"""

import math
from typing import Any

import numpy as np

from linalg.compiled import Floats
from linalg.factorization.iterative import steps_left
from linalg.inputs.rows import Rows
from linalg.solving.solution import TOLERANCE

_FEWEST_STEPS, _MOST_STEPS = 15, 5000  # of a budget
_MOST_UNEVEN = 1e6  # the columns' sums of squares, largest over least: a short one could be missed
_MARGIN = 100.0  # in squares, for the drift of the steps' own residuals from the true ones
# Costs, in the time that a step spends on one entry
_STEP_COST, _ROW_COST = 2e4, 2.0
_TRIANGLE_COST, _PRODUCT_COST = 0.08, 10.0  # for each column cubed, and for each entry


def solve_by_steps(rows: Rows, Y: Floats, intercept: bool) -> Floats | None:
    """A column of the intercept and the slopes for each target; None if the triangle must do it."""
    X = rows.X.matrix
    direct = _TRIANGLE_COST * rows.columns**3 + _PRODUCT_COST * X.nnz
    steps = direct / Y.shape[1] / (_STEP_COST + _ROW_COST * rows.count + X.nnz)
    if steps < _FEWEST_STEPS:
        return None
    weights = None if rows.weights is None else rows.weights.astype(np.float64)
    with np.errstate(all="ignore"):  # what overflows does not converge
        A = _Centred(X, weights, intercept)
        if not A.has_even_columns:
            return None
        params = []
        for y in Y.T:
            mean = A.mean(y)
            if (slopes := _iterate(A, y - mean, min(steps, _MOST_STEPS))) is None:
                return None
            params.append(np.r_[mean - A.means @ slopes, slopes])
    return np.transpose(params)


class _Centred:
    """X less its columns' weighted means, if there is an intercept. It is never built."""

    def __init__(self, X: Any, weights: Floats | None, intercept: bool) -> None:
        self.X, self.transposed, self.weights = X, X.T, weights
        each = np.ones(X.shape[0]) if weights is None else weights
        self.share = intercept / each.sum()  # of a unit of weight, in a mean
        self.means = self.transposed @ each * self.share
        squared = np.square(X.data)
        self.has_tiny = np.count_nonzero(squared < 1e-150) > np.count_nonzero(X.data == 0)
        self.squares = type(X)((squared, X.indices, X.indptr), X.shape).T @ each

    @property
    def has_even_columns(self) -> bool:
        least, most = self.squares.min(initial=np.inf, where=self.squares > 0), self.squares.max()
        return bool(1e-100 < most < min(1e100, _MOST_UNEVEN * least) and not self.has_tiny)

    def weighted(self, values: Floats) -> Floats:
        return values if self.weights is None else values * self.weights

    def mean(self, values: Floats) -> float:
        return float(self.weighted(values).sum() * self.share)

    def square(self, values: Floats) -> float:
        return float(np.einsum("i,i", self.weighted(values), values))

    def times(self, slopes: Floats) -> Floats:
        values = self.X @ slopes
        values -= self.means @ slopes
        return values

    def gradient(self, resid: Floats) -> Floats:
        """A′Wr."""
        weighted = self.weighted(resid)
        return self.transposed @ weighted - self.means * weighted.sum()


def _iterate(A: _Centred, y: Floats, budget: float) -> Floats | None:
    """The slopes, once the error of their fitted values is within the tolerance of y's length.

    That error is at most ‖A′Wr‖ / σ, for A's least singular value σ that is not zero. The flattest
    of the steps' directions stands in for it. None if over `budget` steps seem still to be needed.
    """
    slopes, resid = np.zeros(len(A.means)), y.copy()
    direction = gradient = A.gradient(resid)
    size, flatness = float(gradient @ gradient), math.inf  # ‖A′Wr‖² and σ²
    allowed = TOLERANCE["qr"] ** 2 * A.square(y)
    distances: list[float] = []  # the logs of how far the gradient has still to fall
    while 1e-200 < size < 1e200 and max(steps_left(distances), len(distances) / 2) < budget:
        image = A.times(direction)
        curvature = A.square(image)
        flatness = min(flatness, curvature / float(direction @ direction))
        if not 0 < allowed * flatness < math.inf:
            return None
        slopes += size / curvature * direction
        image *= size / curvature
        resid -= image
        gradient, before = A.gradient(resid), size
        size = float(gradient @ gradient)
        if _MARGIN * size <= allowed * flatness:
            gradient = A.gradient(y - A.times(slopes))
            return slopes if gradient @ gradient <= allowed * flatness else None
        distances.append(math.log(_MARGIN * size / (allowed * flatness)))
        direction = gradient + size / before * direction
    return None
