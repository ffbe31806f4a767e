"""Correcting an ill-conditioned triangle, with extra precision only where it is needed.

A column that the earlier ones nearly explain is replaced by its *direction*: what they leave
of it, formed in double-double. y is replaced by its residual in the same way. That makes a
well-conditioned *basis*, whose triangle is known but for the directions' cross-products.
One pass over the rows measures those, and float64 is enough for the rest.
"""

from typing import NamedTuple

import numpy as np

from linalg.blocks import Frame
from linalg.cholesky import cholesky
from linalg.compensated import add
from linalg.compiled import LANES, Floats, fma, kernel, load, padded, store
from linalg.factor import new_square
from linalg.precise import (
    Directions,
    add_direction_products,
    form_directions,
    new_precise_block,
    precise_sum,
)
from linalg.rows import Rows
from linalg.triangle import Table, invert, new_table, subtract_earlier_rows

_MAX_MAGNIFICATION = 16.0  # of rounding errors, by a column that stays in the basis
_BAND = 32  # rows that stay in cache during a matrix product


class Corrected(NamedTuple):
    """Laid out as in a `Solution`."""

    R: Floats
    root: Floats
    coefficients: Floats


def correct(rows: Rows, frame: Frame, table: Table, R: Floats) -> Corrected:
    """Correct a Householder triangle whose aliased columns have been rotated away."""
    size = len(frame.shift)
    last = size - 1
    R, unscaled = R.copy(), np.flatnonzero(table.kept == 0)
    R[unscaled, unscaled] = 1.0  # the aliased columns and y have no pivot to divide by
    whitener, recipes = new_square(size), new_square(size)
    _choose_directions(R, table.kept, table.norm.copy(), whitener, recipes)
    replaced = np.flatnonzero(recipes.diagonal())
    directions = Directions(replaced, recipes[replaced])
    basis_R = R.copy()
    basis_R[:, replaced] = 0.0
    basis_R[replaced, replaced] = R[replaced, replaced]

    # The whitened basis would be orthonormal, but for what the triangle got wrong.
    expected = (R[replaced, replaced] * table.kept[replaced])[:, None] * basis_R[replaced]
    surprise = _measure(rows, frame, directions) - expected
    among = surprise[:, replaced]  # each pair is to count once, after adding the transpose
    surprise[:, replaced] = np.tril(among) - np.diag(among.diagonal()) / 2
    half = _product(whitener[:, replaced], _product(surprise, whitener.T))
    correction = new_square(size)
    correction[:size, :size] = half[:size, :size] + half[:size, :size].T + np.diag(table.kept)
    correction[unscaled[:-1], unscaled[:-1]] = 0.0
    cholesky(correction, size)

    basis_R = _product(correction, basis_R)
    basis_root = new_square(size)
    invert(basis_R, frame, new_table(size), basis_root)
    basis_root[:, last] = 0.0
    basis = _basis_in_columns(frame, directions)
    root = _product(basis_root, basis[0])
    coefficients = np.zeros((2, size))
    coefficients[:, :last] = add(tuple(-basis[:, last, :last]), (-root[last, :last], 0.0))
    root[last, :size] = -coefficients[0]
    basis_R[:, replaced] = _product(correction, R[:, replaced])[:, : len(replaced)]
    return Corrected(basis_R, root, coefficients)


@kernel
def _choose_directions(
    R: Floats, kept: Floats, norm: Floats, whitener: Floats, recipes: Floats
) -> None:
    """Fill `whitener` with the basis's root, and a row of `recipes` for each direction.

    A column is judged against the basis so far, so merely leaning on a direction costs nothing.
    """
    size = len(kept)
    for j in range(size):
        subtract_earlier_rows(whitener, j, R, size, True)
        whitener[j, j] = 1.0
        cancelled = 0.0
        for k in range(j + 1):
            cancelled += (whitener[j, k] * norm[k]) ** 2
        if j == size - 1 or (kept[j] and cancelled > (_MAX_MAGNIFICATION * R[j, j]) ** 2):
            for k in range(j):
                recipes[j, k], whitener[j, k] = whitener[j, k], 0.0
            recipes[j, j], norm[j] = 1.0, R[j, j]
        for k in range(j + 1):
            whitener[j, k] /= R[j, j]


def _measure(rows: Rows, frame: Frame, directions: Directions) -> Floats:
    """Each direction's weighted products with the columns of the basis."""

    def accumulate(segment: range) -> Floats:
        block = new_precise_block(len(frame.shift))
        products = np.zeros((2, *directions.recipes.shape))
        for slab in rows.slabs(segment):
            add_direction_products(*slab, frame, block, directions, products)
        return products

    return precise_sum(rows.map_segments(accumulate))[0]


def _basis_in_columns(frame: Frame, directions: Directions) -> Floats:
    """Row j holds the multiples of the columns that make up column j of the basis.

    They are in double-double, and end with the intercept's, as the rows of a root do.
    """
    size = len(frame.shift)
    basis = np.zeros((2, size, directions.recipes.shape[1]))
    np.fill_diagonal(basis[0], 1.0)
    basis[0, :, size - 1] = frame.scale * np.r_[1.0, -frame.shift[1:]]
    form_directions(basis, size, directions)
    return basis


def _product(a: Floats, b: Floats) -> Floats:
    """a @ b, padded with zeros as they may be. Unlike BLAS, it never depends on the threads."""
    b = b[: a.shape[1]]
    right = np.zeros((len(b), padded(b.shape[1], 8)))
    right[:, : b.shape[1]] = b
    product = np.zeros((len(a), right.shape[1]))
    _add_matrix_product(np.ascontiguousarray(a), right, product)
    return product


@kernel
def _add_matrix_product(a: Floats, b: Floats, product: Floats) -> None:
    for band in range(0, len(b), _BAND):
        for i in range(len(a)):
            for k in range(band, min(band + _BAND, len(b))):
                multiple = a[i, k]
                if multiple != 0:
                    for j in range(0, b.shape[1], LANES):
                        store(fma(multiple, load(b, k, j), load(product, i, j)), product, i, j)
