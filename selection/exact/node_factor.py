"""Anchoring a node: its arithmetic, made afresh from the factor so that no rounding is inherited.

The fixed columns are projected out. The free ones get *slots*, numbered from 0 in group order,
and are rescaled to unit length. Two sides (`cholesky_steps.py`) then describe them.
"""

import math
from typing import NamedTuple

import numpy as np

from linalg.compiled import (
    EPSILON,
    LANES,
    Floats,
    Ints,
    Pack,
    aligned_zeros,
    fma,
    inline,
    kernel,
    load,
    padded,
    splat,
    store,
    total,
)
from selection.cholesky_steps import Side, new_side
from selection.constraints import FREE, IN, Groups, State, is_demanded, listed
from selection.reduced_data import Columns
from selection.subset_qr import (
    Basis,
    enter,
    is_dependent,
    residual_square,
    start_basis,
    tail_dot,
    uncertainty,
)

MAX_SIDE_ERROR = 1e-4  # a wider margin would prune too little to be worth a walk


class Slots(NamedTuple):
    norm: Floats  # of each one's tail
    fuzz: Floats  # the tail's relative rounding error
    product: Floats  # its entry of g
    estimate: Floats  # a lower limit on the SSR once it is added


class Anchor(NamedTuple):
    basis: Basis
    group_of: Ints  # for each slot
    first_slot: Ints  # for each group, and one past the last
    slots: Slots


class Sides(NamedTuple):
    forward: Side
    backward: Side
    triangle: Floats  # R, then its shifted Cholesky factor if an eigenvalue is to be proven
    root: Floats  # the transposed inverse of R


class Projection(NamedTuple):
    """A node with its fixed columns projected out."""

    size: int  # fixed groups
    rank: int  # of the fixed columns; -1 if some fixed group is idle in every subset
    slots: int
    spanned: int  # free groups that the fixed columns already explain
    ssr: float
    fuzz: float  # how far rounding may have moved the residual
    plain: bool  # every free group is one slot, tied to no other free group


def new_anchor(columns: Columns, basis: Basis, groups: int) -> Anchor:
    count = len(columns.ends)
    slots = Slots(*aligned_zeros(4, padded(count)))
    return Anchor(basis, np.zeros(count, np.int64), np.zeros(groups + 1, np.int64), slots)


def new_sides(slots: int) -> Sides:
    forward = new_side(slots)
    triangle, root = aligned_zeros(2, *forward.matrix.shape)
    return Sides(forward, new_side(slots), triangle, root)


@kernel
def project_fixed(columns: Columns, groups: Groups, anchor: Anchor, state: State) -> Projection:
    """Leave the queue holding the slots' columns, and measure each one's tail."""
    basis, y = anchor.basis, len(columns.ends) - 1
    count = size = rank = position = 0
    for wanted in (IN, FREE):
        for group in range(len(state)):
            for column in listed(groups.columns, group):
                if state[group] == wanted:
                    basis.queue[count], anchor.group_of[count] = column, group
                    count += 1
    start_basis(columns, basis, count)
    for group in range(len(state)):
        if state[group] == IN:
            size, before = size + 1, rank
            for _ in listed(groups.columns, group):
                rank += enter(columns, basis, position, count, rank)
                position += 1
            if rank == before and not is_demanded(groups, state, group, True):
                return Projection(size, -1, 0, 0, 0.0, 0.0, False)
    slot = spanned = 0
    for group in range(len(state)):
        anchor.first_slot[group] = slot
        while position < count and anchor.group_of[position] == group:
            column = basis.queue[position]
            position += 1
            norm = np.sqrt(tail_dot(basis.work, column, column, rank))
            if not is_dependent(columns, basis, column, rank, norm):
                basis.queue[slot], anchor.group_of[slot] = column, group
                anchor.slots.norm[slot] = norm
                anchor.slots.fuzz[slot] = _fuzz(columns, basis, column, rank) / norm
                anchor.slots.product[slot] = tail_dot(basis.work, column, y, rank) / norm
                slot += 1
        spanned += state[group] == FREE and anchor.first_slot[group] == slot
    anchor.first_slot[len(state)], basis.queue[slot] = slot, y
    ssr, plain = residual_square(basis, rank), _is_plain(groups, anchor.first_slot, state)
    return Projection(size, rank, slot, spanned, ssr, _fuzz(columns, basis, y, rank), plain)


@inline
def _fuzz(columns: Columns, basis: Basis, column: int, rank: int) -> float:
    return uncertainty(columns.rounding, basis, column, rank)


@inline
def _is_plain(groups: Groups, first_slot: Ints, state: State) -> bool:
    for group in range(len(state)):
        if state[group] == FREE:
            if first_slot[group + 1] - first_slot[group] > 1:
                return False
            for other in listed(groups.needed_by, group):
                if other != group and state[other] == FREE:
                    return False
    return True


@kernel
def factor_free(columns: Columns, anchor: Anchor, sides: Sides, rank: int, count: int) -> int:
    """Fill both sides and return -1, or return a slot that depends on the earlier ones."""
    basis, forward, backward = anchor.basis, sides.forward, sides.backward
    for slot in range(count):
        if not enter(columns, basis, slot, count, rank + slot):
            return slot
    R, root, y = sides.triangle, sides.root, len(columns.ends) - 1
    width = padded(count, LANES)
    for i in range(count):
        for j in range(width):
            R[i, j] = root[i, j] = 0.0
        for j in range(i, count):
            R[i, j] = basis.work[basis.queue[j], rank + i] / anchor.slots.norm[j]
    for j in range(count):
        for i in range(0, 0 if basis.cancelled[0] else j, LANES):
            store(weighted_rows(R, j, root, i, i, j) / -R[j, j], root, j, i)
        root[j, j] = 1.0 / R[j, j]
    for j in range(count):
        if basis.cancelled[0]:
            return j
        for i in range(0, width, LANES):
            store(weighted_rows(R, j, R, i, 0, min(j + 1, i + LANES)), forward.matrix, j, i)
            store(weighted_rows(root, j, root, i, max(i, j), count), backward.matrix, j, i)
    for j in range(width):
        inside, coefficient = j < count, 0.0
        for i in range(j, count):
            coefficient += root[i, j] * basis.work[y, rank + i]
        forward.diagonal[0, j] = forward.matrix[j, j] if inside else 1.0
        backward.diagonal[0, j] = backward.matrix[j, j] if inside else 1.0
        forward.vector[0, j] = anchor.slots.product[j] if inside else 0.0
        backward.vector[0, j] = coefficient
    return -1


@inline
def weighted_rows(weights: Floats, j: int, rows: Floats, i: int, start: int, stop: int) -> Pack:
    """The pack at i of the sum, over rows start to stop, of weights[row, j] * rows[row]."""
    sums = splat(0.0)
    for row in range(start, stop):
        sums = fma(weights[row, j], load(rows, row, i), sums)
    return sums


def rounding_margins(anchor: Anchor, node: Projection, G: Floats, H: Floats) -> tuple[float, float]:
    """Two limits on what rounding can do to any subset of this node.

    The first is the error in a residual norm from the factor: each slot's fuzz, times the
    largest coefficient that it can have. The second is the further relative error in an SSR
    that is updated on the sides, from the backward error of Cholesky (Higham 2002, 10.1).
    """
    count, inflation = node.slots, H.diagonal()
    fuzz = float(anchor.slots.fuzz[:count] @ np.sqrt(inflation))
    forward_norm, backward_norm = (np.abs(matrix).sum(axis=0).max() for matrix in (G, H))
    growth = max(count * backward_norm, forward_norm * inflation.sum())
    return node.fuzz + fuzz * math.sqrt(node.ssr), (count + 4) * EPSILON * growth


def eigenvalue_floor(sides: Sides, count: int, cancelled: Ints) -> float:
    """A number proven to lie below every eigenvalue of G, or 0 if they are too small to help.

    The power method on H gives a guess, and Cholesky on G minus the guess is the proof.
    """
    if count < 18 or sides.backward.diagonal[0, :count].max() > 10:
        return 0.0
    guess = 1 / _largest_eigenvalue(sides.backward.matrix, count, *np.zeros((2, padded(count))))
    for safety in (0.97, 0.9, 0.7):
        if _is_definite(
            sides.forward.matrix, sides.triangle, count, safety * guess + 1e-6, cancelled
        ):
            return safety * guess
    return 0.0


@kernel
def _largest_eigenvalue(matrix: Floats, count: int, unit: Floats, image: Floats) -> float:
    for j in range(count):
        image[j] = 1.0 + (j * 0.618) % 1.0  # any start that is not too regular
    length = 1.0
    for _ in range(24):
        for j in range(count):
            unit[j] = image[j] / length
        squares = splat(0.0)
        for i in range(0, count, LANES):
            sums = splat(0.0)
            for j in range(count):
                sums = fma(unit[j], load(matrix, j, i), sums)
            store(sums, image, i)
            squares = fma(sums, sums, squares)
        length = np.sqrt(total(squares))
    return length


@kernel
def _is_definite(G: Floats, R: Floats, count: int, shift: float, cancelled: Ints) -> bool:
    for j in range(count):
        for i in range(j - j % LANES, count, LANES):
            store(load(G, j, i) - weighted_rows(R, j, R, i, 0, j), R, j, i)
        if R[j, j] <= shift or cancelled[0]:
            return False
        scale = 1.0 / np.sqrt(R[j, j] - shift)
        for i in range(j - j % LANES, count, LANES):
            store(load(R, j, i) * scale, R, j, i)
    return True
