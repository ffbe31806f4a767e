"""The normal equations: cross-products of blocks of rows, then their Cholesky factor."""

import numpy as np

from linalg.blocks import BLOCK_ROWS, PANEL, load_block
from linalg.fours import fma_four
from linalg.jit import inline, kernel, row_kernel
from linalg.simd import LANES, Floats, Pack, load, splat, total
from linalg.triangle import add_row


@row_kernel
def add_cross_products(
    X: Floats, y: Floats, weights: Floats, frame: Floats, block: Floats, gram: Floats
) -> None:
    """Add these rows to the upper triangle of `gram`, which is padded to whole panels."""
    columns = frame.shape[1]
    for start in range(0, len(y), BLOCK_ROWS):
        rows = load_block(X, y, weights, start, frame, block)
        for first in range(0, columns, PANEL):
            for column in range(first, columns, PANEL):
                _add_tile(block, rows, gram, first, column)


@inline
def _add_tile(block: Floats, rows: int, gram: Floats, first: int, column: int) -> None:
    zero = splat(0.0)
    a = b = c = d = (zero, zero, zero, zero)
    for i in range(0, rows, LANES):
        right = _load_panel(block, column, i)
        a = fma_four(load(block, first, i), right, a)
        b = fma_four(load(block, first + 1, i), right, b)
        c = fma_four(load(block, first + 2, i), right, c)
        d = fma_four(load(block, first + 3, i), right, d)
    _add_totals(a, gram, first, column)
    _add_totals(b, gram, first + 1, column)
    _add_totals(c, gram, first + 2, column)
    _add_totals(d, gram, first + 3, column)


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
    gram[row, column + 1] += total(sums[1])
    gram[row, column + 2] += total(sums[2])
    gram[row, column + 3] += total(sums[3])


@kernel
def cholesky(gram: Floats, size: int) -> None:
    """Overwrite `gram` with R, where R'R = gram. A pivot that is not positive leaves zeros."""
    for j in range(size):
        for k in range(j):
            add_row(gram, j, -gram[k, j], gram, k, j, size)
        inverse = 1.0 / np.sqrt(gram[j, j]) if gram[j, j] > 0 else 0.0
        for k in range(size):
            gram[j, k] = gram[j, k] * inverse if k >= j else 0.0
