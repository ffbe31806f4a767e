"""Lengths and cross-products of the rows of a matrix, safe from overflow."""

import numpy as np

from linalg.compiled import Floats
from linalg.factorization.inverse import ColumnTable
from linalg.factorization.triangle import (
    Triangle,
    cross_products,
    factorize_rows,
    new_scaling,
    unit_scales,
)
from linalg.inputs.compact_matrix import CompactMatrix, Matrix
from linalg.inputs.rows import Rows


def gram_matrix(matrix: Floats) -> Floats:
    """matrix′matrix, for entries of moderate size. It has AVX-512 even where BLAS does not."""
    rows = Rows(matrix, np.zeros(len(matrix)))
    columns = slice(1, rows.columns + 1)
    upper = cross_products(rows, new_scaling(rows, False))[0][columns, columns]
    return np.where(np.tri(rows.columns, dtype=bool), upper.T, upper)


def same_products(rows: Floats) -> Floats:
    """A triangle T with T′T = rows′rows."""
    return triangle_of(factorize_columns(rows)[0])


def factorize_columns(X: Floats) -> tuple[Triangle, ColumnTable]:
    """`factorize_rows` of X alone, with no intercept."""
    return factorize_rows(Rows(X, idle_response(X)), False)


def idle_response(X: Matrix) -> Floats:
    """A y for a triangle of X alone. Zeros would cost a second look, as if they had underflowed."""
    return np.ones(len(X))


def triangle_of(triangle: Triangle) -> Floats:
    """The triangle of X alone, in its own units, from one that has no intercept."""
    columns = slice(1, triangle.columns + 1)
    return triangle.R[columns, columns] / triangle.scaling.scale[columns]


def lengths(rows: Matrix) -> Floats:
    """The length of each row, even where its squares would overflow or vanish."""
    rows = rows.entries() if isinstance(rows, CompactMatrix) else rows
    found = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    is_extreme = (found < 1e-100) | (found > 1e100)
    if np.count_nonzero(is_extreme):
        extreme = rows[is_extreme]
        unit = unit_scales(np.abs(extreme).max(axis=1, initial=0.0))
        scaled = extreme * unit[:, None]
        found[is_extreme] = np.sqrt(np.einsum("ij,ij->i", scaled, scaled)) / unit
    return found
