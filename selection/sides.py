"""The arithmetic of a node. Two *sides*, alike in form, describe its free slots:

    side      MATRIX                  VECTOR                  a step on a slot
    forward   G, the cross-products   g, the products with y  fixes it, and the SSR falls
    backward  H, the inverse of G     b, the coefficients     drops it, and the bound rises

A step is one row of left-looking Cholesky. It never touches the matrix: it writes a ROW, and
the next DIAGONAL and VECTOR. So it costs a few dozen vector instructions, and undoing it nothing.
"""

import numpy as np

from linalg.compiled import LANES, Floats, Pack, aligned_zeros, fma, inline, load, padded, store

MATRIX, ROW, DIAGONAL, VECTOR = range(4)


def new_side(slots: int) -> Floats:
    # The spare pack keeps the rows from all landing in the same few cache sets.
    return aligned_zeros(4, slots + 1, padded(slots, 4 * LANES) + LANES)


@inline
def changes(side: Floats, step: int, i: int) -> Pack:
    """By how much each slot of a pack would move the SSR, were it the next step."""
    vector = load(side, VECTOR, step, i)
    return vector * vector / load(side, DIAGONAL, step, i)


@inline
def eliminate(side: Floats, step: int, slot: int, width: int) -> float:
    """Take a step, and return by how much it moves the SSR."""
    scale = 1.0 / np.sqrt(side[DIAGONAL, step, slot])
    effect = side[VECTOR, step, slot] * scale
    for i in range(0, width, 4 * LANES):
        row = _load_four(side[MATRIX, slot], i)
        for earlier in range(step):
            row = _fma_four(-side[ROW, earlier, slot], _load_four(side[ROW, earlier], i), row)
        _record(side, step, i, row[0] * scale, effect)
        _record(side, step, i + LANES, row[1] * scale, effect)
        _record(side, step, i + 2 * LANES, row[2] * scale, effect)
        _record(side, step, i + 3 * LANES, row[3] * scale, effect)
    return effect * effect


@inline
def _load_four(row: Floats, i: int) -> tuple[Pack, ...]:
    return load(row, i), load(row, i + LANES), load(row, i + 2 * LANES), load(row, i + 3 * LANES)


@inline
def _record(side: Floats, step: int, i: int, row: Pack, effect: float) -> None:
    store(row, side, ROW, step, i)
    store(load(side, DIAGONAL, step, i) - row * row, side, DIAGONAL, step + 1, i)
    store(fma(row, -effect, load(side, VECTOR, step, i)), side, VECTOR, step + 1, i)


@inline
def _fma_four(x: Pack, packs: tuple[Pack, ...], sums: tuple[Pack, ...]) -> tuple[Pack, ...]:
    return (
        fma(x, packs[0], sums[0]),
        fma(x, packs[1], sums[1]),
        fma(x, packs[2], sums[2]),
        fma(x, packs[3], sums[3]),
    )
