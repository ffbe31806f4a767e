"""Double-double kernels, for the fits that float64 alone cannot get right.

An array of double-double numbers has its high parts at index 0 of the first axis and its
low parts at index 1.
"""

from collections.abc import Iterator
from typing import NamedTuple

from linalg.compiled import (
    LANES,
    Floats,
    Ints,
    aligned_zeros,
    fma,
    helper,
    if_above,
    inline,
    kernel,
    load,
    padded,
    row_kernel,
    splat,
    store,
    total,
)
from linalg.factorization.double_double import (
    Double,
    add,
    add_multiple,
    add_product,
    multiply,
    two_sum,
)
from linalg.inputs.tiles import PANEL, TILE_ROWS, Scaling, copy_tile


class PreciseTile(NamedTuple):
    """A tile of double-double numbers, with its weights kept apart."""

    cells: Floats  # a column of double-double numbers for each of [1 X y]
    weights: Floats
    weighted: Floats  # one of those columns, times the weights
    lane_sums: Floats


class Directions(NamedTuple):
    """Columns that are replaced, one after another, by what the earlier ones leave of them."""

    columns: Ints  # in increasing order, and ending with y
    recipes: Floats  # for each, the multiples of the earlier columns that it gains
    probed: Ints  # the places in `columns` of those that are kept
    aliased: Ints  # and of the others, y apart
    staying: Ints  # how many columns of each panel are not replaced


def new_precise_tile(columns: int) -> PreciseTile:
    rows = TILE_ROWS + LANES
    spare = aligned_zeros(2, 2, 1, rows)
    cells = aligned_zeros(2, padded(columns, PANEL), rows)
    return PreciseTile(cells, aligned_zeros(rows), spare[0], spare[1])


def precise_sum(parts: Iterator[Floats]) -> Floats:
    """The sum of arrays of double-double numbers."""
    summed = next(parts)
    for part in parts:
        summed[:] = add((summed[0], summed[1]), (part[0], part[1]))
    return summed


@row_kernel
def add_residual_products(
    X: Floats,
    y: Floats,
    weights: Floats,
    scaling: Scaling,
    tile: PreciseTile,
    coefficients: Floats,
    products: Floats,
    residuals: Floats,
) -> None:
    """Add the residuals' weighted products with each column, and last with themselves.

    Given room for the `residuals`, it writes those out instead.
    """
    columns = len(scaling.shift)
    last = columns - 1
    least_weight = -1.0 if len(residuals) else 0.0  # a row of no weight still has a residual
    for start in range(0, len(y), TILE_ROWS):
        rows = _load_exactly(X, y, weights, start, scaling, tile, least_weight)
        for i in range(0, rows, LANES):
            residual = load_double(tile.cells, last, i)
            for j in range(last):
                coefficient = (splat(-coefficients[0, j]), splat(-coefficients[1, j]))
                residual = add_product(residual, coefficient, load_double(tile.cells, j, i))
            store_double(two_sum(residual[0], residual[1]), tile.cells, last, i)
        for i in range(min(rows, len(residuals) - start)):
            residuals[start + i] = tile.cells[0, last, i] / scaling.scale[last]
        if len(residuals):
            continue
        _weigh(tile, rows, last)
        for j in range(columns):
            _add_to(products, 0, j, _weighted_dot(tile, rows, j))


@row_kernel
def add_direction_products(
    X: Floats,
    y: Floats,
    weights: Floats,
    scaling: Scaling,
    tile: PreciseTile,
    directions: Directions,
    probes: Floats,
    products: Floats,
) -> None:
    """Add weighted products with the columns: a row of them for each direction.

    The directions take their columns' places, and the residual meets them in double-double.
    Those that have probes then give way to them. Two probes' product is in the later one's row.
    """
    columns, residual = len(scaling.shift), len(directions.columns) - 1
    for start in range(0, len(y), TILE_ROWS):
        rows = _load_exactly(X, y, weights, start, scaling, tile, 0.0)
        _form_directions(tile.cells, rows, directions)
        _weigh(tile, rows, columns - 1)
        for j in range(columns):
            _add_to(products, residual, j, _weighted_dot(tile, rows, j))
        for d in directions.aliased:
            _add_rounded_products(tile, rows, directions, d, products)
        for probe, d in enumerate(directions.probed):
            _form_probe(tile.cells, rows, directions.columns[d], probes, probe)
            _add_rounded_products(tile, rows, directions, d, products)


@kernel
def form_directions(cells: Floats, rows: int, directions: Directions) -> None:
    _form_directions(cells, rows, directions)


@helper
def _form_directions(cells: Floats, rows: int, directions: Directions) -> None:
    for d in range(len(directions.columns)):
        j = directions.columns[d]
        for k in range(j):
            if directions.recipes[d, k] == 0:
                continue
            multiple = splat(directions.recipes[d, k])
            for i in range(0, rows, LANES):
                store_double(
                    add_multiple(load_double(cells, j, i), multiple, load_double(cells, k, i)),
                    cells,
                    j,
                    i,
                )
        for i in range(0, rows, LANES):
            high, low = load_double(cells, j, i)
            store_double(two_sum(high, low), cells, j, i)


@inline
def _form_probe(cells: Floats, rows: int, j: int, probes: Floats, probe: int) -> None:
    for k in range(cells.shape[1]):
        multiple = probes[probe, k]
        if multiple != 0 and k != j:
            for i in range(0, rows, LANES):
                store(fma(multiple, load(cells, 0, k, i), load(cells, 0, j, i)), cells, 0, j, i)


@helper
def _add_rounded_products(
    tile: PreciseTile, rows: int, directions: Directions, d: int, products: Floats
) -> None:
    _weigh(tile, rows, directions.columns[d])
    for panel, staying in enumerate(directions.staying):
        if staying or panel * PANEL <= directions.columns[d]:
            _add_rounded_dots(tile, rows, panel * PANEL, products, d)


@inline
def _add_rounded_dots(tile: PreciseTile, rows: int, first: int, products: Floats, d: int) -> None:
    """Add a panel's products with the column that was last weighed, in float64."""
    dot0 = dot1 = dot2 = dot3 = splat(0.0)
    for i in range(0, rows, LANES):
        weighted = load(tile.weighted, 0, 0, i)
        dot0 = fma(weighted, load(tile.cells, 0, first, i), dot0)
        dot1 = fma(weighted, load(tile.cells, 0, first + 1, i), dot1)
        dot2 = fma(weighted, load(tile.cells, 0, first + 2, i), dot2)
        dot3 = fma(weighted, load(tile.cells, 0, first + 3, i), dot3)
    _add_to(products, d, first, (total(dot0), 0.0))
    _add_to(products, d, first + 1, (total(dot1), 0.0))
    _add_to(products, d, first + 2, (total(dot2), 0.0))
    _add_to(products, d, first + 3, (total(dot3), 0.0))


@helper
def _load_exactly(
    X: Floats,
    y: Floats,
    weights: Floats,
    start: int,
    scaling: Scaling,
    tile: PreciseTile,
    least: float,
) -> int:
    """Copy, shift and scale rows with no rounding, keeping their weights apart.

    A row that weighs no more than `least` becomes zeros, so that it cannot overflow.
    """
    columns = len(scaling.shift)
    rows = copy_tile(X, y, weights, start, tile.cells[0])
    for i in range(0, rows, LANES):
        store(load(tile.cells, 0, 0, i), tile.weights, i)
        store(splat(scaling.scale[0]), tile.cells, 0, 0, i)
    for j in range(1, columns):
        shift, scale = splat(-scaling.shift[j]), scaling.scale[j]
        for i in range(0, rows, LANES):
            high, low = two_sum(load(tile.cells, 0, j, i), shift)
            multiplier = if_above(load(tile.weights, i), least, scale, 0.0)
            store_double((high * multiplier, low * multiplier), tile.cells, j, i)
    return rows


@helper
def _weigh(tile: PreciseTile, rows: int, j: int) -> None:
    for i in range(0, rows, LANES):
        weighted = multiply((load(tile.weights, i), splat(0.0)), load_double(tile.cells, j, i))
        store_double(weighted, tile.weighted, 0, i)


@inline
def _weighted_dot(tile: PreciseTile, rows: int, j: int) -> Double:
    """The product of column j with the column that was last weighed."""
    sums = (splat(0.0), splat(0.0))
    for i in range(0, rows, LANES):
        sums = add_product(sums, load_double(tile.weighted, 0, i), load_double(tile.cells, j, i))
    store_double(sums, tile.lane_sums, 0, 0)
    high = low = 0.0
    for lane in range(LANES):
        high, error = two_sum(high, tile.lane_sums[0, 0, lane])
        low += error + tile.lane_sums[1, 0, lane]
    return high, low


@inline
def _add_to(array: Floats, i: int, j: int, value: Double) -> None:
    array[0, i, j], array[1, i, j] = add((array[0, i, j], array[1, i, j]), value)


@inline
def load_double(tile: Floats, column: int, i: int) -> Double:
    return load(tile, 0, column, i), load(tile, 1, column, i)


@inline
def store_double(value: Double, tile: Floats, column: int, i: int) -> None:
    store(value[0], tile, 0, column, i)
    store(value[1], tile, 1, column, i)
