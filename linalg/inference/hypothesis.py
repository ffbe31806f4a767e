"""A linear hypothesis Cβ = c, in whitened coordinates.

Those are the coordinates in which the weighted fitted columns are orthonormal, so that under
classical errors the estimates are independent, each with variance σ².
"""

from typing import NamedTuple

import numpy as np

from linalg.compiled import Floats
from linalg.factorization.norms import factorize_columns, lengths
from linalg.solving.solution import solve_triangle


class Hypothesis(NamedTuple):
    """That some linear combinations of the coefficients have given values.

    The test of an absorbed factor has too many to list. It gives their number as `complement_df`:
    they are every direction at right angles to the rows of `whitened`, and `misses` is y's part in
    those directions.
    """

    misses: Floats  # Cβ̂ - c
    whitened: Floats  # a row for each combination
    complement_df: int | None = None

    @property
    def df(self) -> int:
        return len(self.misses) if self.complement_df is None else self.complement_df


def without_redundancy(hypothesis: Hypothesis, sigma: float) -> Hypothesis:
    """The hypothesis less any claim that follows from earlier ones. None may deny them."""
    misses, whitened, _ = hypothesis
    if len(misses) < 2 or not np.isfinite(misses).all():
        return hypothesis
    solution = solve_triangle(*factorize_columns(whitened.T))
    claims = slice(1, len(misses) + 1)
    is_new = solution.table.kept[claims] > 0
    relations = solution.root[claims, claims][~is_new] * solution.triangle.scaling.scale[claims]
    sizes = np.abs(misses) + lengths(whitened) * np.nan_to_num(sigma)
    if (np.abs(relations @ misses) > 1e-6 * (np.abs(relations) @ sizes)).any():
        raise ValueError("the claims contradict each other")
    return Hypothesis(misses[is_new], whitened[is_new])
