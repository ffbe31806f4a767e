"""Anchoring a node: its arithmetic, made afresh from the factor so that no rounding is inherited.

The fixed columns are projected out. The free ones get *slots*, numbered from 0 in group order,
and are rescaled to unit length. Two sides (`sides.py`) then describe them.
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
from selection.basis import (
    Basis,
    enter,
    is_dependent,
    residual_square,
    start_basis,
    tail_dot,
    uncertainty,
)
from selection.board import State
from selection.columns import ROUNDING, Columns
from selection.groups import COLUMNS, FREE, IN, OUT, Groups, is_demanded, listed
from selection.sides import DIAGONAL, MATRIX, ROW, VECTOR, new_side

# For each slot: three measures of its tail, a lower limit on the SSR once it is added, and room.
NORM, FUZZ, PRODUCT, ESTIMATE, SPARE, SPARE_2 = range(6)


class Anchor(NamedTuple):
    basis: Basis
    group_of: Ints  # for each slot
    first_slot: Ints  # for each group, and one past the last
    slots: Floats
    forward: Floats
    backward: Floats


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
    count, most = len(columns.ends), columns.dimension
    sides = new_side(most), new_side(most)
    slots = aligned_zeros(6, padded(count))
    return Anchor(basis, np.zeros(count, np.int64), np.zeros(groups + 1, np.int64), slots, *sides)


@kernel
def project_fixed(columns: Columns, groups: Groups, anchor: Anchor, state: State) -> Projection:
    """Leave the queue holding the slots' columns, and measure each one's tail.

    NORM is its length, FUZZ its relative rounding error, and PRODUCT its entry of g.
    """
    basis, y = anchor.basis, len(columns.ends) - 1
    count = size = rank = position = 0
    for wanted in (IN, FREE):
        for group in range(len(state)):
            for item in listed(groups, COLUMNS, group) if state[group] == wanted else range(0):
                basis.queue[count], anchor.group_of[count] = groups.items[item], group
                count += 1
    start_basis(columns, basis, count)
    for group in range(len(state)):
        if state[group] == IN:
            size, before = size + 1, rank
            for _ in listed(groups, COLUMNS, group):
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
                anchor.slots[NORM, slot] = norm
                anchor.slots[FUZZ, slot] = _fuzz(columns, basis, column, rank) / norm
                anchor.slots[PRODUCT, slot] = tail_dot(basis.work, column, y, rank) / norm
                slot += 1
        spanned += state[group] == FREE and anchor.first_slot[group] == slot
    anchor.first_slot[len(state)], basis.queue[slot] = slot, y
    ssr, plain = residual_square(basis, rank), _is_plain(groups, anchor.first_slot, state)
    return Projection(size, rank, slot, spanned, ssr, _fuzz(columns, basis, y, rank), plain)


@inline
def _fuzz(columns: Columns, basis: Basis, column: int, rank: int) -> float:
    return uncertainty(columns.errors[ROUNDING], basis, column, rank)


@inline
def _is_plain(groups: Groups, first_slot: Ints, state: State) -> bool:
    for group in range(len(state)):
        if state[group] == FREE:
            if first_slot[group + 1] - first_slot[group] > 1:
                return False
            for item in listed(groups, OUT, group):
                if groups.items[item] != group and state[groups.items[item]] == FREE:
                    return False
    return True


@kernel
def factor_free(columns: Columns, anchor: Anchor, rank: int, count: int) -> int:
    """Fill both sides and return -1, or return a slot that depends on the earlier ones."""
    basis, forward, backward = anchor.basis, anchor.forward, anchor.backward
    for slot in range(count):
        if not enter(columns, basis, slot, count, rank + slot):
            return slot
    # R goes in forward[ROW] and its transposed inverse in backward[ROW], until the walk starts.
    R, root, y = forward[ROW], backward[ROW], len(columns.ends) - 1
    width = padded(count, LANES)
    for i in range(count):
        for j in range(width):
            R[i, j] = root[i, j] = 0.0
        for j in range(i, count):
            R[i, j] = basis.work[basis.queue[j], rank + i] / anchor.slots[NORM, j]
    for j in range(count):
        for i in range(0, 0 if basis.cancelled[0] else j, LANES):
            store(weighted_rows(R, j, root, i, i, j) / -R[j, j], root, j, i)
        root[j, j] = 1.0 / R[j, j]
    for j in range(count):
        if basis.cancelled[0]:
            return j
        for i in range(0, width, LANES):
            store(weighted_rows(R, j, R, i, 0, min(j + 1, i + LANES)), forward, MATRIX, j, i)
            store(weighted_rows(root, j, root, i, max(i, j), count), backward, MATRIX, j, i)
    for j in range(width):
        inside, coefficient = j < count, 0.0
        for i in range(j, count):
            coefficient += root[i, j] * basis.work[y, rank + i]
        forward[DIAGONAL, 0, j] = forward[MATRIX, j, j] if inside else 1.0
        backward[DIAGONAL, 0, j] = backward[MATRIX, j, j] if inside else 1.0
        forward[VECTOR, 0, j] = anchor.slots[PRODUCT, j] if inside else 0.0
        backward[VECTOR, 0, j] = coefficient
    return -1


@inline
def weighted_rows(weights: Floats, j: int, rows: Floats, i: int, start: int, stop: int) -> Pack:
    """The pack at i of the sum, over rows start to stop, of weights[row, j] * rows[row]."""
    sums = splat(0.0)
    for row in range(start, stop):
        sums = fma(weights[row, j], load(rows, row, i), sums)
    return sums


def rounding_margins(anchor: Anchor, node: Projection) -> tuple[float, float]:
    """Two limits on what rounding can do to any subset of this node.

    The first is the error in a residual norm from the factor: each slot's fuzz, times the
    largest coefficient that it can have. The second is the further relative error in an SSR
    that is updated on the sides, from the backward error of Cholesky (Higham 2002, 10.1).
    """
    count = node.slots
    inflation = anchor.backward[DIAGONAL, 0, :count]
    fuzz = float(anchor.slots[FUZZ, :count] @ np.sqrt(inflation))
    forward_norm = np.abs(anchor.forward[MATRIX, :count, :count]).sum(axis=0).max()
    backward_norm = np.abs(anchor.backward[MATRIX, :count, :count]).sum(axis=0).max()
    growth = max(count * backward_norm, forward_norm * inflation.sum())
    return node.fuzz + fuzz * math.sqrt(node.ssr), (count + 4) * EPSILON * growth


def eigenvalue_floor(anchor: Anchor, count: int) -> float:
    """A number proven to lie below every eigenvalue of G, or 0 if they are too small to help.

    The power method on H gives a guess, and Cholesky on G minus the guess is the proof.
    """
    if count < 18 or anchor.backward[DIAGONAL, 0, :count].max() > 10:
        return 0.0
    guess = 1 / _largest_eigenvalue(anchor.backward[MATRIX], count, anchor.slots)
    for safety in (0.97, 0.9, 0.7):
        if _is_definite(anchor.forward, count, safety * guess + 1e-6, anchor.basis.cancelled):
            return safety * guess
    return 0.0


@kernel
def _largest_eigenvalue(matrix: Floats, count: int, spare: Floats) -> float:
    for j in range(count):
        spare[SPARE_2, j] = 1.0 + (j * 0.618) % 1.0  # any start that is not too regular
    length = 1.0
    for _ in range(24):
        for j in range(count):
            spare[SPARE, j] = spare[SPARE_2, j] / length
        squares = splat(0.0)
        for i in range(0, count, LANES):
            sums = splat(0.0)
            for j in range(count):
                sums = fma(spare[SPARE, j], load(matrix, j, i), sums)
            store(sums, spare, SPARE_2, i)
            squares = fma(sums, sums, squares)
        length = np.sqrt(total(squares))
    return length


@kernel
def _is_definite(side: Floats, count: int, shift: float, cancelled: Ints) -> bool:
    R = side[ROW]
    for j in range(count):
        for i in range(j - j % LANES, count, LANES):
            store(load(side, MATRIX, j, i) - weighted_rows(R, j, R, i, 0, j), R, j, i)
        if R[j, j] <= shift or cancelled[0]:
            return False
        scale = 1.0 / np.sqrt(R[j, j] - shift)
        for i in range(j - j % LANES, count, LANES):
            store(load(R, j, i) * scale, R, j, i)
    return True
