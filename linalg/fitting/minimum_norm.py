"""Of all the coefficients that fit aliased columns equally well, the shortest."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from linalg.compiled import Floats
from linalg.fitting.column_space import DenseColumns
from linalg.fitting.fit import Fit
from linalg.inputs.compact_matrix import check_size
from linalg.inputs.rows import Rows
from linalg.inputs.sparse import Sparse
from linalg.solving.solution import Solution, has_uneven_weights
from linalg.solving.sparse_iteration import solve_by_steps
from linalg.solving.targets import solve_targets
from linalg.solving.wide import solve_wide


class MinimumNorm(NamedTuple):
    intercepts: Floats  # one for each target; 0 without an intercept
    slopes: Floats  # a row for each target
    rank: int | None  # of the slopes; None if only the `fits` tell it
    fits: Callable[[], list[Fit]]  # without rows, and with NaN for each aliased column


def minimum_norm(
    X: Floats | Sparse, Y: ArrayLike, intercept: bool, weights: ArrayLike | None = None
) -> MinimumNorm:
    """Fit each column of Y, by one factorisation of X's short side or, if X is sparse, by steps.

    X and Y must be finite. The intercept's size does not count. A `Fit` needs the triangle of all
    the columns, so where that was not made, `fits` holds a copy of the rows to make it from.
    """
    Y = np.asarray(Y, np.float64)
    rows = Rows(X, Y[:, 0], weights)
    is_even = not has_uneven_weights(rows)
    if (
        isinstance(X, Sparse)
        and is_even
        and (params := solve_by_steps(rows, Y, intercept)) is not None
    ):
        own_weights = None if rows.weights is None else rows.weights.copy()
        fits = partial(_fits_of, Sparse(X.matrix.copy()), Y.copy(), intercept, own_weights)
        return MinimumNorm(params[0], params[1:].T.copy(), None, fits)
    if rows.nobs <= rows.columns and is_even:
        check_size(rows.nobs, rows.columns)
        all_weights = np.ones(rows.count) if rows.weights is None else rows.weights
        counted = np.flatnonzero(all_weights)
        own_X, own_Y = np.asarray(X[counted], np.float64), Y[counted]
        own_weights = all_weights[counted].astype(np.float64)
        if shortest := solve_wide(own_X, own_Y, intercept, own_weights):
            fits = partial(
                _fits_of, own_X, own_Y, intercept, None if weights is None else own_weights
            )
            params = shortest.params
            return MinimumNorm(params[0], params[1:].T.copy(), shortest.rank, fits)
    params, shared, solutions = solve_targets(rows, Y, intercept)
    if shared.rank < rows.columns + intercept:
        params = _shortened(params, DenseColumns(shared))
    rank = shared.rank - intercept
    return MinimumNorm(params[0], params[1:].T.copy(), rank, lambda: _fits(solutions()))


def _fits_of(X: Floats | Sparse, Y: Floats, intercept: bool, weights: Floats | None) -> list[Fit]:
    return _fits(solve_targets(Rows(X, Y[:, 0], weights), Y, intercept).solutions())


def _fits(solutions: list[Solution]) -> list[Fit]:
    return [Fit(DenseColumns(solution)) for solution in solutions]


def _shortened(params: Floats, space: DenseColumns) -> Floats:
    """The parameters, less the slopes' projection on the dependencies among the columns."""
    whitening, intercept, slopes = space.whitening, space.intercept, params[1:]
    # Rounding error in a dependency would be magnified by another column's large slope.
    involved = np.zeros((len(whitening.dependencies), len(space.params)), dtype=bool)
    for row, (column, others) in zip(involved, space.aliased.items(), strict=True):
        row[[column, *others]] = True
    # Adding any of these to the slopes moves the fit by a constant.
    idle = whitening.dependencies[:, 1:] * involved[:, intercept:]
    steps = solve_targets(Rows(idle.T, slopes[:, 0]), slopes, False).params[1:]
    constants = idle @ whitening.centre - whitening.dependencies[:, 0]
    return np.vstack([params[0] + intercept * (constants @ steps), slopes - idle.T @ steps])
