"""What can be found of a symmetric matrix A that is known only by its products with vectors."""

import math
from collections.abc import Callable

import numpy as np

from linalg.compiled import Floats
from linalg.factorization.gram_schmidt import orthogonal_part

_MOST_STEPS = 3000
_FEWEST_STEPS = 4  # that show a pace
_MOST_DIRECTIONS = 100


def inverse_form(
    times: Callable[[Floats], Floats], precondition: Callable[[Floats], Floats], vector: Floats
) -> float:
    """The quadratic form v′A⁻¹v, by conjugate gradients; NaN if A is singular.

    Where the preconditioned A is the identity but for a few directions, each costs a step or two.
    """
    solution, rest = np.zeros(len(vector)), vector.copy()
    direction = precondition(rest)
    size = vector @ direction
    for _ in range(_MOST_STEPS):
        if not rest @ rest > 1e-22 * (vector @ vector):
            break
        image = times(direction)
        step = size / (direction @ image)
        solution, rest = solution + step * direction, rest - step * image
        scaled, before = precondition(rest), size
        size = rest @ scaled
        direction = scaled + size / before * direction
    rest = vector - times(solution)
    has_converged = rest @ rest <= 1e-10 * (vector @ vector)
    return float(solution @ (vector + rest)) if has_converged else math.nan


def steps_left(distances: list[float]) -> float:
    """The steps to go at the recent pace, given the log of the distance to the goal after each.

    It is 0 until a pace shows. Conjugate gradients gather speed, so a standstill is not for ever.
    """
    if (steps := len(distances)) <= _FEWEST_STEPS:
        return 0.0
    pace = (distances[steps // 2] - distances[-1]) / (steps - 1 - steps // 2)
    return distances[-1] / max(pace, distances[-1] / (10 * steps**2))


def largest_eigenvalue(times: Callable[[Floats], Floats], size: int) -> float:
    """The largest eigenvalue of an A that has no negative one.

    Lanczos' method shrinks A to a small T. Repeated squaring turns T into the projection P on its
    leading eigenvector, and the eigenvalue is trace(PT) / trace(P).
    """
    basis, images = np.empty((0, size)), []
    vector = np.cos(np.arange(1.0, size + 1) ** 2)  # with no pattern that A could share
    while len(basis) < min(size, _MOST_DIRECTIONS):
        before = vector @ vector
        vector = orthogonal_part(vector, basis)
        if not vector @ vector > 1e-24 * before:
            break
        basis = np.vstack([basis, vector / math.sqrt(vector @ vector)])
        image = times(basis[-1])
        images.append(image)
        vector = image / (np.abs(image).max() or 1.0)
    power = small = basis @ np.transpose(images)
    for _ in range(50):
        power = power / (power.trace() or 1.0)
        power = power @ power
        if power.trace() > 1 - 1e-15:  # as only that of a projection on one vector is
            break
    return float((power * small).sum() / (power.trace() or 1.0))
