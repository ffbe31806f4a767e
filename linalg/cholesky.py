"""The normal equations: cross-products of blocks of rows, then their Cholesky factor."""

import numpy as np

from linalg.blocks import BLOCK_ROWS, PANEL, load_block
from linalg.fours import fma_four
from linalg.jit import inline, kernel, row_kernel
from linalg.simd import LANES, Floats, Pack, load, splat, total
from linalg.triangle import subtract_earlier_rows

_BAND = 2 * PANEL


@row_kernel
def add_cross_products(
    X: Floats, y: Floats, weights: Floats, frame: Floats, block: Floats, gram: Floats
) -> None:
    """Add these rows to the upper triangle of `gram`, which is padded to whole panels."""
    columns = frame.shape[1]
    for start in range(0, len(y), BLOCK_ROWS):
        rows = load_block(X, y, weights, start, frame, block)
        # A band stays in the nearest cache while each later pair of columns passes it once.
        for band in range(0, columns, _BAND):
            for column in range(band, columns, 2):
                for first in range(band, min(band + _BAND, column + 1), PANEL):
                    _add_tile(block, rows, gram, first, column)


@inline
def _add_tile(block: Floats, rows: int, gram: Floats, first: int, column: int) -> None:
    """A panel times two columns: eight sums, which with their operands fit in 16 registers."""
    zero = splat(0.0)
    a = b = (zero, zero, zero, zero)
    for i in range(0, rows, LANES):
        panel = _load_panel(block, first, i)
        a = fma_four(load(block, column, i), panel, a)
        b = fma_four(load(block, column + 1, i), panel, b)
    _add_totals(a, gram, first, column)
    _add_totals(b, gram, first, column + 1)


@inline
def _load_panel(block: Floats, first: int, i: int) -> tuple[Pack, ...]:
    return (
        load(block, first, i),
        load(block, first + 1, i),
        load(block, first + 2, i),
        load(block, first + 3, i),
    )


@inline
def _add_totals(sums: tuple[Pack, ...], gram: Floats, row: int, column: int) -> None:
    gram[row, column] += total(sums[0])
    gram[row + 1, column] += total(sums[1])
    gram[row + 2, column] += total(sums[2])
    gram[row + 3, column] += total(sums[3])


@kernel
def cholesky(gram: Floats, size: int) -> None:
    """Overwrite `gram` with R, where R'R = gram. A pivot that is not positive leaves zeros."""
    for j in range(size):
        subtract_earlier_rows(gram, j, gram, size, False)
        inverse = 1.0 / np.sqrt(gram[j, j]) if gram[j, j] > 0 else 0.0
        for k in range(size):
            gram[j, k] = gram[j, k] * inverse if k >= j else 0.0
