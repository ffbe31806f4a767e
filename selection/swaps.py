"""Local search, which finds good subsets long before the exact search can prove any.

It works on the swept cross-product matrix (Goodnight 1979): quick, but loose with rounding.
That is safe here, because whatever it proposes is fitted again from the factor.
"""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from linalg.compiled import (
    LANES,
    Floats,
    Pack,
    aligned_zeros,
    fma,
    helper,
    if_above,
    inline,
    kernel,
    largest,
    load,
    padded,
    splat,
    store,
)
from selection.board import Board, State
from selection.groups import IN
from selection.problem import Problem
from selection.stepwise import Step

_MAX_COLUMNS = 3000  # of the swept matrix; past this, those least related to y are left out
_PIVOT_FLOOR = 1e-9
_INSIDE, _MOVABLE, _DIAGONAL = range(3)


class Swapper:
    """A subset that moves by adding, dropping and swapping columns that are tied to no other."""

    def __init__(self, problem: Problem, path: list[Step]) -> None:
        self.problem, vectors = problem, problem.columns.vectors
        relevance = np.abs(vectors[:-1] @ vectors[-1])
        relevance[problem.columns_of(path[-1].groups)] = np.inf
        limit = max(_MAX_COLUMNS, int(np.isinf(relevance).sum()))
        self.columns = np.sort(np.argsort(-relevance, kind="stable")[:limit])
        chosen = vectors[[*self.columns, -1]]
        self.matrix = aligned_zeros(len(chosen), padded(len(chosen)))
        self.matrix[:, : len(chosen)] = chosen @ chosen.T
        self.flags = aligned_zeros(3, self.matrix.shape[1])
        constraints, group_of = problem.constraints, np.full(problem.width, -1)
        loose = np.zeros(problem.width)
        for group, members in enumerate(constraints.columns):
            group_of[members] = group
            ties = len(members) + len(constraints.needs[group]) + len(constraints.needed_by[group])
            loose[members] = ties == 3 and group not in constraints.kept
        self.group_of = group_of[self.columns]
        self.flags[_MOVABLE, : len(self.columns)] = loose[self.columns]

    @property
    def ssr(self) -> float:
        return float(self.matrix[-1, len(self.columns)])

    @property
    def state(self) -> State:
        return self.problem.state_of(self.group_of[self._inside])

    @property
    def _inside(self) -> NDArray[np.bool_]:
        return self.flags[_INSIDE, : len(self.columns)] > 0

    def move_to(self, state: State) -> None:
        wanted = (state[self.group_of] == IN) & (self.group_of >= 0)
        for column in (
            *np.flatnonzero(self._inside & ~wanted),
            *np.flatnonzero(wanted & ~self._inside),
        ):
            _toggle(self.matrix, self.flags, column)

    def kick(self, random: np.random.Generator, swaps: int) -> None:
        movable = self.flags[_MOVABLE, : len(self.columns)] > 0
        sides = (np.flatnonzero(movable & self._inside), np.flatnonzero(movable & ~self._inside))
        for leaving, entering in zip(*(random.permutation(s)[:swaps] for s in sides), strict=False):
            _toggle(self.matrix, self.flags, leaving)
            if not _toggle(self.matrix, self.flags, entering):
                _toggle(self.matrix, self.flags, leaving)

    def step(self, direction: int) -> bool:
        """Add the best column (+1) or drop the least useful one (-1), if there is one."""
        count = len(self.columns)
        diagonal = self.matrix.diagonal()[:count] * direction
        allowed = (self.flags[_MOVABLE, :count] > 0) & (diagonal > _PIVOT_FLOOR)
        candidates = np.flatnonzero(allowed & (self._inside == (direction < 0)))
        if not len(candidates):
            return False
        changes = self.matrix[-1, candidates] ** 2 / diagonal[candidates] * direction
        return _toggle(self.matrix, self.flags, candidates[changes.argmax()])

    def descend(self) -> Iterator[None]:
        """Make the best swap until none helps."""
        for _ in range(10 * len(self.columns)):  # rounding could otherwise make it cycle
            if not _swap_best(self.matrix, self.flags):
                return
            yield

    def saved(self) -> tuple[Floats, Floats]:
        return self.matrix.copy(), self.flags.copy()

    def restore(self, saved: tuple[Floats, Floats]) -> None:
        self.matrix[:], self.flags[:] = saved


def improve(
    problem: Problem,
    path: list[Step],
    propose: Callable[[State, float], bool],
    board: Board,
    persist: bool,
) -> Iterator[None]:
    """Propose good subsets, yielding often so that the caller can do other work, or stop.

    First come swaps from each step of forward selection. Then each size is tried from its
    neighbours and, if `persist` is set, from random kicks, for as long as either helps.
    """
    swapper = Swapper(problem, path)
    empty = base = swapper.saved()
    for step in path:
        swapper.restore(base)
        swapper.move_to(problem.state_of(step.groups))
        base = swapper.saved()
        yield from swapper.descend()
        propose(swapper.state, swapper.ssr)
        yield
    random, improved = np.random.default_rng(0), True
    while improved:
        improved = False
        for direction in (1, -1, 0, 0) if persist else (1, -1):  # 0 is a pass of kicks
            swapper.restore(empty)  # sheds the rounding errors of the last pass
            for members in board.members[:: direction or 1, 0].copy():
                if not members.any():
                    continue
                swapper.move_to(members)
                if direction:
                    swapper.step(direction)
                else:
                    swapper.kick(random, 6)
                yield from swapper.descend()
                improved |= propose(swapper.state, swapper.ssr) and persist
                yield


@kernel
def _toggle(matrix: Floats, flags: Floats, column: int) -> bool:
    return _sweep(matrix, flags, column)


@helper
def _sweep(matrix: Floats, flags: Floats, k: int) -> bool:
    """Move a column in or out, unless it is too close to dependent on those that are in."""
    pivot, sign = matrix[k, k], -1.0 if flags[_INSIDE, k] else 1.0
    if pivot * sign < _PIVOT_FLOOR:
        return False
    for row in range(len(matrix)):
        if row != k:
            multiple = -matrix[k, row] / pivot
            for i in range(0, len(matrix), LANES):
                store(fma(multiple, load(matrix, k, i), load(matrix, row, i)), matrix, row, i)
            matrix[row, k] = -multiple * sign
    for i in range(0, len(matrix), LANES):
        store(load(matrix, k, i) * (sign / pivot), matrix, k, i)
    matrix[k, k], flags[_INSIDE, k] = -1.0 / pivot, sign > 0
    return True


@kernel
def _swap_best(matrix: Floats, flags: Floats) -> bool:
    y = len(matrix) - 1
    for j in range(y):
        can_enter = flags[_MOVABLE, j] and not flags[_INSIDE, j]
        flags[_DIAGONAL, j] = matrix[j, j] if can_enter else -np.inf
    for j in range(y, flags.shape[1]):
        flags[_DIAGONAL, j] = -np.inf
    best, leaving = 1e-10 * abs(matrix[y, y]) + 1e-14, -1
    for k in range(y):
        if flags[_MOVABLE, k] and flags[_INSIDE, k]:
            gains = splat(0.0)
            for i in range(0, y, LANES):
                gain = _gain_without(
                    k, matrix, load(matrix, k, i), load(matrix, y, i), load(flags, _DIAGONAL, i)
                )
                gains = if_above(gain, gains, gain, gains)
            net = largest(gains) + matrix[k, y] ** 2 / matrix[k, k]
            if net > best:
                best, leaving = net, k
    if leaving < 0:
        return False
    best, entering = 0.0, leaving
    for j in range(y):
        gain = _gain_without(leaving, matrix, matrix[leaving, j], matrix[y, j], flags[_DIAGONAL, j])
        if gain > best:
            best, entering = gain, j
    _sweep(matrix, flags, leaving)
    return _sweep(matrix, flags, entering)


@inline
def _gain_without(k: int, matrix: Floats, link: Pack, product: Pack, diagonal: Pack) -> Pack:
    """What a column would gain once column k is out, given its entries of the swept matrix."""
    ratio = link * (-1.0 / matrix[k, k])
    product, diagonal = fma(ratio, matrix[k, len(matrix) - 1], product), fma(ratio, link, diagonal)
    return if_above(diagonal, _PIVOT_FLOOR, product * product / diagonal, 0.0)
