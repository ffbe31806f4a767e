"""One pass over the rows yields a small triangle that stands in for all of them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from linalg.compiled import Floats, aligned_zeros, padded
from linalg.factorization.cholesky import add_cross_products, cholesky
from linalg.factorization.householder import fold_rows, fold_triangle, new_panel
from linalg.factorization.inverse import ColumnTable, measure_columns, new_table
from linalg.inputs.rows import Rows
from linalg.inputs.tiles import Scaling, checksum_rows, choose_shift, new_tile

MAX_COLUMNS = 20_000  # the triangle and its inverse then take 10 GB


@dataclass(frozen=True, eq=False, repr=False)
class Triangle:
    """The triangle R with R'R = A'A, where A is [1 X y], shifted, scaled and weighted.

    Without an intercept nothing is shifted, and the column of ones has scale zero.
    `noise` is the rounding error that the columns already held, as lengths in their own units.
    """

    R: Floats
    scaling: Scaling
    nobs: int
    log_weight_sum: float
    noise: Floats | None = None

    @property
    def columns(self) -> int:
        return len(self.scaling.shift) - 2

    @property
    def intercept(self) -> bool:
        return bool(self.scaling.scale[0])

    @property
    def y_scale(self) -> float:
        return float(self.scaling.scale[-1])

    def __repr__(self) -> str:
        return f"<Triangle of {self.nobs} rows x {self.columns} columns>"

    def measure(self) -> tuple[ColumnTable, bool]:
        """A table that holds the columns' norms and noise, and whether those are in range."""
        table = new_table(len(self.scaling.shift))
        in_range = measure_columns(self.R, self.scaling, table)
        if self.noise is not None:
            np.maximum(table.noise, self.noise * self.scaling.scale, out=table.noise)
        return table, in_range

    def merge(self, other: "Triangle") -> "Triangle":
        """The triangle of both sets of rows together."""
        if (self.columns, self.intercept) != (other.columns, other.intercept):
            raise ValueError(
                f"cannot merge triangles that differ in columns ({self.columns}, {other.columns}) "
                f"or in intercept ({self.intercept}, {other.intercept})"
            )
        if not (self.nobs and other.nobs):
            return self if self.nobs else other
        heavier = max(self, other, key=Triangle._root_weight)
        scaling = heavier.scaling.copy()
        first = self._unscaled(scaling.shift)
        second = other._unscaled(scaling.shift)
        size = len(scaling.shift)
        largest = np.maximum(np.abs(first).max(axis=0), np.abs(second).max(axis=0))[:size]
        scaling.scale[:] = unit_scales(largest) * (scaling.scale > 0)
        first[:, :size] *= scaling.scale
        second[:, :size] *= scaling.scale
        return Triangle(
            _stack(first, second, size),
            scaling,
            self.nobs + other.nobs,
            self.log_weight_sum + other.log_weight_sum,
        )

    def _root_weight(self) -> float:
        return float(self.R[0, 0] / (self.scaling.scale[0] or 1.0))

    def _unscaled(self, shift: Floats) -> Floats:
        """The triangle in the data's own units, as if they had been shifted by `shift`."""
        R, size = self.R.copy(), len(shift)
        R[:, :size] /= np.where(self.scaling.scale, self.scaling.scale, 1.0)
        # A shift adds a multiple of the column of ones, which lives in the first row alone.
        R[0, :size] += R[0, 0] * (self.scaling.shift - shift)
        return R


def factorize_rows(rows: Rows, intercept: bool, method: str = "qr") -> tuple[Triangle, ColumnTable]:
    """The triangle, and a table of its columns' norms and noise."""
    if rows.columns > MAX_COLUMNS:
        raise ValueError(f"X has {rows.columns} columns; the limit is {MAX_COLUMNS}")
    triangle = METHODS[method](rows, new_scaling(rows, intercept))
    table, in_range = triangle.measure()
    if in_range:
        return triangle, table
    # Rare, and so found out afterwards: NaN, a constant column, or extreme units.
    if not np.isfinite(table.norm).all():
        rows.check_finite()
    suspects = np.flatnonzero(~((table.norm > 1e-60) & (table.norm < 1e60)))
    scaling = triangle.scaling.copy()
    scaling.scale[suspects] *= unit_scales(_largest_values(rows, scaling, suspects))
    if not np.array_equal(scaling.scale, triangle.scaling.scale):
        triangle = METHODS[method](rows, scaling)
    return triangle, triangle.measure()[0]


def new_scaling(rows: Rows, intercept: bool) -> Scaling:
    """Unit scales and, with an intercept, shifts taken from near the heaviest row."""
    size = rows.columns + 2
    scaling = Scaling(np.zeros(size), np.zeros(size), np.zeros(size))
    scaling.scale[0 if intercept else 1 :] = 1.0
    if intercept and rows.nobs:
        start = max(0, rows.heaviest - rows.slab_rows // 2)
        choose_shift(*rows.slab(start, start + rows.slab_rows), rows.heaviest - start, scaling)
    return scaling


def matches(rows: Rows, triangle: Triangle) -> bool:
    """Whether the rows still hold the values that the triangle was made from."""

    def checksum(segment: range) -> tuple[Floats, Scaling]:
        scaling, tile = _workspace(triangle.scaling)
        for slab in rows.slabs(segment):
            checksum_rows(*slab, scaling, tile)
        return scaling.checksum, scaling

    _, scaling = _combine_segments(rows, checksum, lambda first, _: first)
    return np.array_equal(scaling.checksum, triangle.scaling.checksum, equal_nan=True)


def unit_scales(largest: Floats | float) -> Floats:
    """The powers of two that bring these magnitudes to about 1, and so change no digit."""
    return np.ldexp(1.0, np.maximum(np.minimum(-np.frexp(largest)[1], 1000), -1000))


def new_square(size: int) -> Floats:
    """A square of zeros, padded as the kernels need a triangle to be."""
    return aligned_zeros(padded(size, 4), padded(size, 8))


def _householder_triangle(rows: Rows, scaling: Scaling) -> Triangle:
    size = len(scaling.shift)

    def fold(segment: range) -> tuple[Floats, Scaling]:
        segment_scaling, tile = _workspace(scaling)
        R, panel = new_square(size), new_panel()
        for slab in rows.slabs(segment):
            fold_rows(*slab, segment_scaling, tile, R, panel)
        return R, segment_scaling

    R, summed = _combine_segments(rows, fold, lambda first, second: _stack(first, second, size))
    return Triangle(R, summed, rows.nobs, rows.log_weight_sum, rows.noise)


def cross_products(rows: Rows, scaling: Scaling) -> tuple[Floats, Scaling]:
    """The upper triangle of A′A, for A = [1 X y] in scaled units; and the checksummed scaling."""
    size = len(scaling.shift)

    def accumulate(segment: range) -> tuple[Floats, Scaling]:
        segment_scaling, tile = _workspace(scaling)
        gram = new_square(size)
        for slab in rows.slabs(segment):
            add_cross_products(*slab, segment_scaling, tile, gram)
        return gram, segment_scaling

    with np.errstate(all="ignore"):
        return _combine_segments(rows, accumulate, np.ndarray.__iadd__)


def _cholesky_triangle(rows: Rows, scaling: Scaling) -> Triangle:
    gram, summed = cross_products(rows, scaling)
    if np.isfinite(gram.diagonal()).all():
        cholesky(gram, len(scaling.shift))
    else:  # for the caller to look into
        gram[:] = np.nan
    return Triangle(gram, summed, rows.nobs, rows.log_weight_sum, rows.noise)


METHODS = {"qr": _householder_triangle, "normal": _cholesky_triangle}


def _workspace(scaling: Scaling) -> tuple[Scaling, Floats]:
    """One segment's buffers: the scaling with checksums of its own, and a tile."""
    size = len(scaling.shift)
    return Scaling(scaling.shift, scaling.scale, np.zeros(size)), new_tile(size)


def _combine_segments(
    rows: Rows,
    summarise: Callable[[range], tuple[Floats, Scaling]],
    combine: Callable[[Floats, Floats], Floats],
) -> tuple[Floats, Scaling]:
    """The segments' summaries, combined in order, and the scaling with all their checksums."""
    segments = rows.map_segments(summarise)
    combined, scaling = next(segments)
    for summary, segment_scaling in segments:
        combined = combine(combined, summary)
        with np.errstate(all="ignore"):
            scaling.checksum[:] = scaling.checksum * 0.97 + segment_scaling.checksum
    return combined, scaling


def _stack(R: Floats, other: Floats, size: int) -> Floats:
    """Fold the rows of another triangle into R."""
    fold_triangle(R, other, size, new_tile(size), new_panel())
    return R


def _largest_values(rows: Rows, scaling: Scaling, columns: np.ndarray) -> Floats:
    """The largest magnitude in each of these columns of [1 X y], shifted and weighted."""
    largest = np.zeros(len(columns))
    for X, y, weights in rows.slabs(range(rows.count)):
        for position, j in enumerate(columns):
            values: Floats | float = 1.0
            if j > 0:
                values = y if j > rows.columns else X[:, j - 1]
            spread = np.abs(values - scaling.shift[j]) * (np.sqrt(weights) if len(weights) else 1.0)
            largest[position] = max(largest[position], spread.max())
    return largest
