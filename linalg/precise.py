"""Double-double kernels, for the fits that float64 alone cannot get right.

An array of double-double numbers has its high parts at index 0 of the first axis and its
low parts at index 1.
"""

from typing import NamedTuple

from linalg.blocks import BLOCK_ROWS, Frame, copy_block
from linalg.compensated import (
    Double,
    add,
    add_product,
    divide,
    multiply,
    negate,
    square_root,
    two_sum,
)
from linalg.compiled import (
    LANES,
    Floats,
    aligned_zeros,
    helper,
    if_above,
    inline,
    kernel,
    load,
    row_kernel,
    splat,
    store,
)


class PreciseBlock(NamedTuple):
    cells: Floats  # a column of double-double numbers for each of [1 X y]
    weights: Floats
    weighted: Floats  # one of those columns, times the weights
    lane_sums: Floats


def new_precise_block(columns: int) -> PreciseBlock:
    rows = BLOCK_ROWS + LANES
    spare = aligned_zeros(2, 2, 1, rows)
    return PreciseBlock(aligned_zeros(2, columns, rows), aligned_zeros(rows), spare[0], spare[1])


@row_kernel
def add_precise_cross_products(
    X: Floats, y: Floats, weights: Floats, frame: Frame, block: PreciseBlock, gram: Floats
) -> None:
    columns = len(frame.shift)
    for start in range(0, len(y), BLOCK_ROWS):
        rows = _load_exactly(X, y, weights, start, frame, block, 0.0)
        for j in range(columns):
            _weigh(block, rows, j)
            for k in range(j, columns):
                _put(add(_get(gram, j, k), _weighted_dot(block, rows, k)), gram, j, k)


@row_kernel
def add_residual_products(
    X: Floats,
    y: Floats,
    weights: Floats,
    frame: Frame,
    block: PreciseBlock,
    coefficients: Floats,
    products: Floats,
    residuals: Floats,
) -> None:
    """Add the residuals' weighted products with each column, and last with themselves.

    The residuals are written out if there is room for them.
    """
    columns = len(frame.shift)
    last = columns - 1
    for start in range(0, len(y), BLOCK_ROWS):
        rows = _load_exactly(X, y, weights, start, frame, block, -1.0 if len(residuals) else 0.0)
        for i in range(0, rows, LANES):
            residual = _load(block.cells, last, i)
            for j in range(last):
                coefficient = (splat(-coefficients[0, j]), splat(-coefficients[1, j]))
                residual = add_product(residual, coefficient, _load(block.cells, j, i))
            _store(two_sum(residual[0], residual[1]), block.cells, last, i)
        for i in range(min(rows, len(residuals) - start)):
            residuals[start + i] = block.cells[0, last, i] / frame.scale[last]
        _weigh(block, rows, last)
        for j in range(columns):
            _put(add(_get(products, 0, j), _weighted_dot(block, rows, j)), products, 0, j)


@helper
def _load_exactly(
    X: Floats,
    y: Floats,
    weights: Floats,
    start: int,
    frame: Frame,
    block: PreciseBlock,
    least: float,
) -> int:
    """Copy rows into the frame with no rounding, keeping their weights apart.

    A row that weighs no more than `least` becomes zeros, so that it cannot overflow.
    """
    columns = len(frame.shift)
    rows = copy_block(X, y, weights, start, block.cells[0])
    for i in range(0, rows, LANES):
        store(load(block.cells, 0, 0, i), block.weights, i)
        store(splat(frame.scale[0]), block.cells, 0, 0, i)
    for j in range(1, columns):
        shift, scale = splat(-frame.shift[j]), frame.scale[j]
        for i in range(0, rows, LANES):
            high, low = two_sum(load(block.cells, 0, j, i), shift)
            factor = if_above(load(block.weights, i), least, scale, 0.0)
            _store((high * factor, low * factor), block.cells, j, i)
    return rows


@helper
def _weigh(block: PreciseBlock, rows: int, j: int) -> None:
    for i in range(0, rows, LANES):
        weighted = multiply((load(block.weights, i), splat(0.0)), _load(block.cells, j, i))
        _store(weighted, block.weighted, 0, i)


@inline
def _weighted_dot(block: PreciseBlock, rows: int, j: int) -> Double:
    """Column j times the column that was last weighed."""
    sums = (splat(0.0), splat(0.0))
    for i in range(0, rows, LANES):
        sums = add_product(sums, _load(block.weighted, 0, i), _load(block.cells, j, i))
    _store(sums, block.lane_sums, 0, 0)
    high = low = 0.0
    for lane in range(LANES):
        high, error = two_sum(high, block.lane_sums[0, 0, lane])
        low += error + block.lane_sums[1, 0, lane]
    return high, low


@kernel
def precise_cholesky(gram: Floats) -> None:
    """Overwrite the upper triangle with R. A pivot lost in rounding leaves a row of zeros."""
    size = gram.shape[1]
    for j in range(size):
        floor = 1e-30 * gram[0, j, j]
        for k in range(j):
            _add_row(gram, j, negate(_get(gram, k, j)), gram, k, j, size)
        inverse = (0.0, 0.0)
        if gram[0, j, j] > floor:
            inverse = divide((1.0, 0.0), square_root(_get(gram, j, j)))
        for k in range(j, size):
            _put(multiply(_get(gram, j, k), inverse), gram, j, k)


@kernel
def precise_invert(R: Floats, frame: Frame, root: Floats) -> None:
    """As `triangle.invert`, for a triangle whose aliased columns are zero."""
    last = R.shape[1] - 1
    for j in range(last + 1):
        for k in range(j):
            _add_row(root, j, negate(_get(R, k, j)), root, k, 0, k + 1)
        if j < last and R[0, j, j] > 0:
            root[0, j, j] = 1.0
            for k in range(j + 1):
                _put(divide(_get(root, j, k), _get(R, j, j)), root, j, k)
    for j in range(last):
        intercept = multiply(_get(root, j, 0), (frame.scale[0], 0.0))
        for k in range(1, j + 1):
            shift = (-frame.scale[k] * frame.shift[k], 0.0)
            intercept = add(intercept, multiply(_get(root, j, k), shift))
        _put(intercept, root, j, last)


@helper
def _add_row(
    target: Floats, row: int, multiple: Double, source: Floats, other: int, start: int, stop: int
) -> None:
    for k in range(start, stop):
        _put(add(_get(target, row, k), multiply(multiple, _get(source, other, k))), target, row, k)


@inline
def _get(array: Floats, i: int, j: int) -> Double:
    return array[0, i, j], array[1, i, j]


@inline
def _put(value: Double, array: Floats, i: int, j: int) -> None:
    array[0, i, j], array[1, i, j] = value


@inline
def _load(block: Floats, column: int, i: int) -> Double:
    return load(block, 0, column, i), load(block, 1, column, i)


@inline
def _store(value: Double, block: Floats, column: int, i: int) -> None:
    store(value[0], block, 0, column, i)
    store(value[1], block, 1, column, i)
