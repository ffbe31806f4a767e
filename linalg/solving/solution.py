"""Solving a triangle, and going back to the rows only if its own error estimate says so."""

from dataclasses import dataclass, replace

import numpy as np

from linalg.compiled import EPSILON, Floats
from linalg.factorization.double_double import two_sum
from linalg.factorization.inverse import ColumnTable, invert, unscale
from linalg.factorization.triangle import Triangle, factorize_rows, new_square
from linalg.inputs.rows import Rows
from linalg.solving.ill_conditioning import correct
from linalg.solving.refinement import add_residual_products, new_precise_tile, precise_sum

# Past this condition (a variance inflation factor of 40,000) standard errors lose their 13th digit.
MAX_CONDITION = 200.0
TOLERANCE = {"qr": 1e-13, "normal": 1e-10}
FEW_CELLS = 4096  # refining this many takes microseconds


@dataclass(eq=False)
class Solution:
    """A solved triangle. `inverse.py` explains the table and the root. Norms are scaled."""

    triangle: Triangle
    table: ColumnTable
    root: Floats
    R: Floats  # the triangle, with aliased columns rotated away
    rank: int
    explained_norm: float
    residual_norm: float
    condition: float = 1.0
    residual_error: float = 0.0  # this and the next two are multiples of the rounding unit
    error: float = 0.0
    error_above_noise: float = 0.0
    route: str = "float64"

    @property
    def coefficients(self) -> Floats:
        """The coefficients in scaled units, as double-double numbers; zero where aliased."""
        return self.table.coefficient

    @property
    def kept(self) -> np.ndarray:
        """The numbers of the columns of [1 X] that are not aliased."""
        return self.table.kept.nonzero()[0]

    def update_parameters(self) -> None:
        """Work out the parameters, and the estimates of their error, from the coefficients."""
        self.table.variance[:] = 0.0
        self.condition, self.residual_error, self.error, self.error_above_noise = unscale(
            self.triangle.scaling, self.table, self.root, self.residual_norm
        )


def solve_triangle(triangle: Triangle, table: ColumnTable | None = None) -> Solution:
    """Solve from the triangle alone, in float64."""
    table = triangle.measure()[0] if table is None else table
    R, root = triangle.R.copy(), new_square(triangle.columns + 2)
    solution = Solution(triangle, table, root, R, *invert(R, triangle.scaling, table, root))
    solution.update_parameters()
    return solution


def solve_rows(rows: Rows, intercept: bool, method: str) -> Solution:
    """Solve from one pass, and then correct or refine the solution if it needs that."""
    solution = solve_triangle(*factorize_rows(rows, intercept, method))
    # The normal equations cannot tell a dependent column from a nearly dependent one.
    rank_in_doubt = method == "normal" and solution.rank < rows.columns + intercept
    if method == "normal" and (solution.condition > MAX_CONDITION or rank_in_doubt):
        return solve_rows(rows, intercept, "qr")
    if solution.condition > MAX_CONDITION:
        solution = _correct(rows, solution)
    elif _estimated_error(solution, method, rows) > TOLERANCE[method]:
        _refine(rows, solution)
    if rows.weights is not None and solution.rank < rows.columns + intercept:
        _check_weights(rows, rows.weights, solution)
    return solution


def has_uneven_weights(rows: Rows) -> bool:
    """Whether some rows that count are so light that rounding may hide them."""
    if rows.weights is None or not rows.nobs:
        return False
    return bool(rows.weights[rows.weights > 0].min() <= 1e-12 * rows.weights[rows.heaviest])


def _check_weights(rows: Rows, weights: Floats, solution: Solution) -> None:
    """Refuse weights so uneven that a column which only light rows determine looks dependent."""
    if not has_uneven_weights(rows):
        return
    counted = weights > 0
    even = Rows(rows.X, rows.y, counted)
    if solve_triangle(*factorize_rows(even, solution.triangle.intercept)).rank > solution.rank:
        raise ValueError(
            f"the weights run from {weights[counted].min():g} to {weights[rows.heaviest]:g}, "
            "so far apart that rounding hides the lighter rows"
        )


def residuals(rows: Rows, solution: Solution) -> Floats:
    """The residuals, correct to the last digit however much cancels."""
    values = np.empty(rows.count)
    _residual_products(rows, solution, values)
    return values


def _estimated_error(solution: Solution, method: str, rows: Rows) -> float:
    """The likely relative error of the worst coefficient, or of the residual's length."""
    if solution.table.norm[-1] == 0:
        return 0.0  # y is constant, and its fit exact
    if method == "normal":
        return EPSILON * max(solution.error * solution.condition, solution.residual_error**2)
    few = rows.count * (rows.columns + 2) <= FEW_CELLS
    error = solution.error if few else solution.error_above_noise
    return EPSILON * max(error, solution.residual_error)


def _refine(rows: Rows, solution: Solution) -> None:
    """Refine the coefficients b by one step on the seminormal equations (Björck 1987).

    1. One pass gives r = y - Xb, X′Wr and r′Wr, in double-double.
    2. The step, in whitened coordinates, is s = (R′)⁻¹X′Wr.
    3. b gains R⁻¹s, and the SSR becomes r′Wr - s′s.
    """
    products = _residual_products(rows, solution)
    last, kept = len(products) - 1, solution.kept
    root = solution.root[kept, :last]
    step = root @ products[:last]
    high, low = solution.coefficients[:, :last]
    high[:], low[:] = two_sum(high, low + step @ root)
    effects = (solution.R[kept, last] + step)[kept > 0]
    solution.explained_norm = float(np.sqrt(effects @ effects))
    solution.residual_norm = float(np.sqrt(max(products[last] - step @ step, 0.0)))
    solution.route = "refined"
    solution.update_parameters()


def _correct(rows: Rows, solution: Solution) -> Solution:
    """Measure the ill-conditioned directions again, in double-double."""
    triangle = solution.triangle
    kept = solution.kept
    last = rows.columns + 1
    R, root, coefficients = correct(rows, triangle.scaling, solution.table, solution.R)
    if (R[kept, kept] < solution.R[kept, kept] / 2).any():  # a pivot was mostly rounding error
        return _correct(rows, solve_triangle(replace(triangle, R=R)))
    solution.R = R
    solution.root = root
    solution.coefficients[:] = coefficients
    solution.residual_norm = float(R[last, last])
    solution.update_parameters()
    # A step's own rounding is magnified too, which matters only at the extremes.
    error = _estimated_error(solution, "qr", rows)
    for steps in (1, 2):
        if error * (EPSILON * solution.condition) ** steps > TOLERANCE["qr"]:
            _refine(rows, solution)
    solution.explained_norm = float(np.sqrt(np.square(R[1:last, last]).sum()))
    solution.route = "double-double"
    return solution


def _residual_products(rows: Rows, solution: Solution, out: Floats | None = None) -> Floats:
    """X′Wr and then r′Wr, for the exact residuals r; or just those, if there is an `out`."""
    scaling = solution.triangle.scaling
    residuals = np.empty(0) if out is None else out

    def accumulate(segment: range) -> Floats:
        tile = new_precise_tile(len(scaling.shift))
        products = np.zeros((2, 1, len(scaling.shift)))
        for start, slab in zip(segment[:: rows.slab_rows], rows.slabs(segment), strict=True):
            part = residuals[start : start + len(slab[1])]
            add_residual_products(*slab, scaling, tile, solution.coefficients, products, part)
        return products

    return precise_sum(rows.map_segments(accumulate))[0, 0]
