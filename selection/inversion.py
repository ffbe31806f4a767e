"""The inverse of a triangle."""

import numpy as np

from linalg.compiled import Floats, kernel

_SMALL = 96  # beyond this, matrix products are quicker


def inverse_root(lower: Floats) -> Floats:
    """Of a lower triangle, whose other half must be zero."""
    inverse = np.zeros(lower.shape)
    if (size := len(lower)) <= _SMALL:
        _invert(np.ascontiguousarray(lower), inverse)
        return inverse
    first, second = slice(size // 2), slice(size // 2, size)
    inverse[first, first] = inverse_root(lower[first, first])
    inverse[second, second] = inverse_root(lower[second, second])
    inverse[second, first] = -inverse[second, second] @ (lower[second, first] @ inverse[first, first])
    return inverse


@kernel
def _invert(lower: Floats, inverse: Floats) -> None:
    for j in range(len(lower)):
        for k in range(j):
            multiple = lower[j, k] / lower[j, j]
            for i in range(k + 1):
                inverse[j, i] -= multiple * inverse[k, i]
        inverse[j, j] = 1.0 / lower[j, j]
