"""Eliminating a big factor: its dummies leave each other column's distance from its group's mean.

A table by group has a row for each dummy, and last one for the rows that have none, so that their
code of -1 finds it. That *baseline* is a group like the rest only if there is an intercept.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from linalg.compiled import EPSILON, Floats, Ints, kernel, parallel_map, row_kernel
from linalg.factorization.double_double import two_sum
from linalg.factorization.inverse import RANK_TOLERANCE
from linalg.factorization.norms import lengths
from linalg.factorization.triangle import Triangle, factorize_rows, new_scaling, unit_scales
from linalg.inputs.compact_matrix import CompactMatrix, Dummies, Lazy, check_size
from linalg.inputs.rows import Rows


class Groups(NamedTuple):
    """The weight and the means of each group: the rows that share a level."""

    weight_sums: Floats  # the sum of each group's weights
    means: Floats  # of the other columns and then of y, less the shift
    shift: Floats  # a central value of each column; zeros without an intercept

    def from_mean(self, intercept: bool, columns: slice) -> Floats:
        """The part of these columns that the groups explain, as a weighted row for each group."""
        means = self.means[:, columns]
        centre = self.weight_sums / self.weight_sums.sum() @ means if intercept else 0.0
        return (means - centre) * np.sqrt(self.weight_sums)[:, None]

    def between(self, intercept: bool) -> float:
        """The length of what the groups explain of y."""
        return float(lengths(self.from_mean(intercept, slice(-1, None)).T)[0])


@dataclass(frozen=True, eq=False, repr=False)
class GroupedTriangle:
    """The stand-in for rows with an absorbed factor, as a `Triangle` is for other rows."""

    within: Triangle  # of the distances from the means, without an intercept
    groups: Groups
    intercept: bool
    dummies: range  # their places among the columns of X

    @property
    def nobs(self) -> int:
        return self.within.nobs

    @property
    def columns(self) -> int:
        return self.within.columns + len(self.dummies)

    @property
    def rank(self) -> int:
        """The rank of the dummies and the intercept."""
        return int(np.count_nonzero(self.groups.weight_sums[: len(self.dummies) + self.intercept]))

    @property
    def between(self) -> float:
        """The length of what the dummies explain of y."""
        return self.groups.between(self.intercept)

    def merge(self, other: "GroupedTriangle") -> "GroupedTriangle":
        """The grouped triangle of both sets of rows together.

        A group that both have, with the weights w₁ and w₂, adds a row to the triangle: the step
        between its two means, with the weight w₁w₂ / (w₁ + w₂).
        """
        if not (self.nobs and other.nobs):
            return self if self.nobs else other
        ours, theirs = self.groups, other.groups
        weight_sums = ours.weight_sums + theirs.weight_sums
        shares = theirs.weight_sums / np.where(weight_sums > 0, weight_sums, 1.0)
        steps = theirs.means + (theirs.shift - ours.shift) - ours.means
        within = self.within.merge(other.within)
        shared = ours.weight_sums * shares > 0
        if shared.any():
            rows = Rows(steps[shared, :-1], steps[shared, -1], (ours.weight_sums * shares)[shared])
            merged = within.merge(factorize_rows(rows, False)[0])
            within = replace(merged, nobs=within.nobs, log_weight_sum=within.log_weight_sum)
        groups = Groups(weight_sums, ours.means + steps * shares[:, None], ours.shift)
        return replace(self, within=replace(within, noise=noise_of(groups)), groups=groups)


def factorize_grouped(rows: Rows, intercept: bool) -> GroupedTriangle:
    within, groups = rows_within(rows, intercept)
    return GroupedTriangle(factorize_rows(within, False)[0], groups, intercept, dummies_of(rows.X))


def dummies_of(X: CompactMatrix) -> range:
    return X.absorbed_columns[0]


def rows_within(rows: Rows, intercept: bool) -> tuple[Rows, Groups]:
    """The other columns and y, each less its group's mean."""
    levels = rows.X.levels
    # As unsigned numbers, the baseline's -1 is the largest, and kernels need not look for it.
    places = np.minimum(levels.codes.astype(np.uint32), levels.width)
    plain, groups = absorbed_groups(rows, places, intercept)
    return rows_less(plain, places[None], groups.means, groups.shift, noise_of(groups)), groups


def absorbed_groups(rows: Rows, places: np.ndarray, intercept: bool) -> tuple[Rows, Groups]:
    """The rows of the other columns, and their groups by the first absorbed factor."""
    plain = Rows(rows.X.others.without_interpolation(), rows.y, rows.weights, rows.first_row)
    shift = new_scaling(plain, intercept).shift[1:]
    groups = group_means(plain, places, rows.X.levels.width + 1, shift)
    if not np.isfinite(groups.means).all():
        plain.check_finite()
        raise ValueError("the sum of a group's values overflows: use larger units")
    if not intercept:
        groups.means[-1] = 0.0
    return plain, groups


def rows_less(rows: Rows, places: np.ndarray, means: Floats, shift: Floats, noise: Floats) -> Rows:
    """The rows less the shift, and less the `means` at their `places` for each factor."""
    y = np.empty(rows.count)
    _subtract_means(_floats(rows.y[:, None]), shift[-1:], means[:, -1], places, y)
    return Rows(Within(rows.X, places, means, shift, noise), y, rows.weights)


class Within(Lazy):
    """The other columns less their groups' means, worked out a slab at a time."""

    def __init__(
        self,
        others: CompactMatrix,
        places: np.ndarray,
        means: Floats,
        shift: Floats,
        noise: Floats | None = None,
    ) -> None:
        self.others, self.places, self.means, self.shift = others, places, means, shift
        self.shape, self.noise = others.shape, noise

    def __getitem__(self, rows: Any) -> Floats:
        places, means, shift = np.ascontiguousarray(self.places[:, rows]), self.means, self.shift
        slab = np.empty((self.shape[1], places.shape[1]))
        zeros = np.broadcast_to(0.0, (places.shape[1], 1))
        for piece, columns in self.others[rows].placed():
            is_dense = not isinstance(piece, Dummies)
            for k, j in enumerate(range(columns.start, columns.stop)):
                column = piece[:, k : k + 1] if is_dense else zeros
                _subtract_means(column, shift[j:], means[:, j], places, slab[j])
            if isinstance(piece, Dummies):
                values = np.array(() if piece.values is None else piece.values, np.float64)
                _add_dummies(_codes(piece), values, slab[columns])
        return slab.T


def group_means(rows: Rows, places: np.ndarray, count: int, shift: Floats) -> Groups:
    check_size(count, rows.columns)
    ones, no_codes = np.broadcast_to(1.0, rows.count), np.empty(0, np.int64)
    weights = ones if rows.weights is None else _floats(rows.weights)
    totals = np.empty((rows.columns + 2, count))  # of the columns, of y and of the weights
    pieces = [*rows.X.placed(), (rows.y[:, None], slice(rows.columns, rows.columns + 1))]
    jobs: list[tuple[Floats, float, Ints, Floats]] = [(ones, 0.0, no_codes, totals[-1:])]
    for piece, columns in pieces:
        if isinstance(piece, Dummies):
            shift[columns] = 0.0
            jobs.insert(0, (piece.times(ones), 0.0, _codes(piece), totals[columns]))
        else:
            each = zip(piece.T, shift[columns], totals[columns], strict=True)
            jobs += [(values, centre, no_codes, out[None]) for values, centre, out in each]

    def add_up(job: tuple[Floats, float, Ints, Floats]) -> None:
        values, centre, codes, out = job
        out[:], errors = 0.0, np.zeros(out.shape)
        column = _floats(values)[:, None]
        _add_to_groups(column, np.array([centre]), weights, codes, places, out, errors)
        out += errors

    list((parallel_map if rows.count > 20_000 else map)(add_up, jobs))
    weight_sums, means = totals[-1].copy(), totals[:-1]
    means /= np.where(weight_sums > 0, weight_sums, 1.0)
    return Groups(weight_sums, means.T, shift)


def _codes(dummies: Dummies) -> Ints:
    """The codes as the kernels were compiled for."""
    return np.require(dummies.codes, np.int64, ["C", "W"])


def _floats(values: Any) -> Floats:
    return np.asarray(values, np.float64)


@row_kernel
def _add_to_groups(
    column: Floats,
    shift: Floats,
    weights: Floats,
    codes: Ints,
    places: np.ndarray,
    sums: Floats,
    errors: Floats,
) -> None:
    """Add a weighted column to its groups' sums: in their first row, or in that of any `codes`.

    Each sum keeps its rounding error, or a column that is constant in a group would vary.
    """
    centre = shift[0]
    for i in range(len(places)):
        code = codes[i] if len(codes) else 0
        if code >= 0:
            cell = np.uint64(code), places[i]
            sums[cell], error = two_sum(sums[cell], (column[i, 0] - centre) * weights[i])
            errors[cell] += error


@kernel
def _add_dummies(codes: Ints, values: Floats, columns: Floats) -> None:
    """Add each row's value, or 1 if there are none, in the column that its code names."""
    for i in range(len(codes)):
        if codes[i] >= 0:
            columns[codes[i], i] += values[i] if len(values) else 1.0


@row_kernel
def _subtract_means(
    column: Floats, shift: Floats, means: Floats, places: np.ndarray, out: Floats
) -> None:
    centre = shift[0]
    for i in range(len(out)):
        out[i] = (column[i, 0] - centre) - means[places[0, i]]
    for factor in range(1, len(places)):
        for i in range(len(out)):
            out[i] -= means[places[factor, i]]


def noise_of(groups: Groups) -> Floats:
    """Each column's noise, as `measure_columns` would find it with the means still in."""
    roots = np.sqrt(groups.weight_sums)
    unit = unit_scales(np.maximum(groups.means.max(axis=0), -groups.means.min(axis=0)))
    scaled = groups.means * unit
    scaled *= (roots / (roots.max() or 1.0))[:, None]
    between = np.sqrt(np.einsum("ij,ij->j", scaled, scaled)) * roots.max() / unit
    offset = np.abs(groups.shift) * np.sqrt(groups.weight_sums.sum())
    return np.r_[0.0, RANK_TOLERANCE * between + EPSILON * offset]
