"""One thread of the exact search: it anchors a node, then finishes it, walks it or splits it."""

import math
from typing import NamedTuple

import numpy as np

from linalg.compiled import padded
from selection.anchor import (
    PRODUCT,
    Projection,
    eigenvalue_floor,
    factor_free,
    new_anchor,
    project_fixed,
    rounding_margins,
)
from selection.basis import new_basis, tail_square
from selection.board import Board, State, narrow, offer_subset
from selection.groups import FREE, IN, OUT
from selection.pairs import PAIR_ROWS, finish, new_tiles
from selection.problem import Problem
from selection.sides import DIAGONAL
from selection.walk import EVALUATED, LEFT, Walk, new_trail, start_walk, walk

_MAX_SIDE_ERROR = 1e-4  # a wider margin would prune too little to be worth a walk
_PAIR_SCAN_WORK = 2**28  # multiplications, past which a scan of pairs is shared out


class Node(NamedTuple):
    """Every subset with the groups that are IN, none that are OUT, and a level in low..high."""

    state: State
    low: int
    high: int
    bound: float = 0.0  # no SSR here is lower
    share: range | None = None  # part of a long scan of pairs: the slots of the earlier member


class Explorer:
    def __init__(self, problem: Problem, prune: bool) -> None:
        self.problem, self.prune = problem, prune
        self.judge = problem.new_judge()
        self.anchor = new_anchor(problem.columns, new_basis(problem.columns), problem.count)
        self.trail, self.tiles = new_trail(self.anchor), new_tiles(self.anchor)
        self.evaluated, self.demandable = 0, problem.demandable - len(problem.constraints.kept)

    def cancel(self) -> None:
        """From another thread: cut short the visit in progress, whose results are then void."""
        self.judge.basis.cancelled[0] = self.anchor.basis.cancelled[0] = 1

    def visit(self, node: Node, board: Board, budget: float) -> list[Node]:
        """Offer the node's subsets for about `budget` seconds; return what is left, next last."""
        state = node.state.copy()
        fixed = project_fixed(self.problem.columns, self.problem.groups, self.anchor, state)
        if fixed.rank < 0:
            return []
        if fixed.spanned and (idle := self._idle(state)):
            return [self._decided(node, idle, OUT)]
        level = fixed.rank if board.by_criterion else fixed.size
        if node.low <= level <= node.high:
            offer_subset(self.judge, board, state)
            self.evaluated += 1
        reach = level + fixed.slots + (0 if board.by_criterion else fixed.spanned)
        low, high = max(node.low, level + 1), min(node.high, reach)
        if self.prune:
            low, high = narrow(board, state, level - self._riders(board), node.bound, low, high)
        if low > high:
            return []
        node = Node(state, low, high, node.bound, node.share)
        if fixed.plain and high <= level + 2:
            return self._finish(node, board, fixed, level)
        if fixed.rank + fixed.slots > self.problem.columns.dimension + 8:
            # Wide: the free columns explain everything, so there is no bound to be had yet.
            gains = np.abs(self.anchor.slots[PRODUCT, : fixed.slots])
            return self._split(node, fixed, level, int(gains.argmax()))
        dependent = factor_free(self.problem.columns, self.anchor, fixed.rank, fixed.slots)
        if dependent >= 0:
            return self._split(node, fixed, level, dependent)
        return self._walk_if_safe(node, board, fixed, level, budget)

    def _idle(self, state: State) -> list[int]:
        """The free groups that the fixed ones span, and that no other free group requires."""
        spanned = (np.diff(self.anchor.first_slot) == 0) & (state == FREE)
        free = self.problem.constraints.removable(np.flatnonzero(state == FREE).tolist())
        return [group for group in free if spanned[group]]

    def _riders(self, board: Board) -> int:
        """How many groups may join a subset without raising its level."""
        return self.demandable if board.by_criterion else 0

    def _walk_if_safe(
        self, node: Node, board: Board, fixed: Projection, level: int, budget: float
    ) -> list[Node]:
        anchor, count = self.anchor, fixed.slots
        fuzz, side_error = rounding_margins(anchor, fixed)
        full_ssr = tail_square(anchor.basis, -1, fixed.rank + count)
        if side_error > _MAX_SIDE_ERROR:
            bound = max(node.bound, max(math.sqrt(full_ssr) - fuzz, 0.0) ** 2)
            worst_conditioned = int(anchor.backward[DIAGONAL, 0, :count].argmax())
            return self._split(node._replace(bound=bound), fixed, level, worst_conditioned)
        margin = side_error * fixed.ssr + fuzz * (2 * math.sqrt(fixed.ssr) + fuzz)
        eigenvalue = eigenvalue_floor(anchor, count) if fixed.plain and self.prune else 0.0
        shared = (self.problem.groups, board, node.state, anchor, self.trail)
        w = Walk(*shared, count, padded(count), fixed.plain, eigenvalue, fixed.spanned)
        full_ssr = full_ssr if self.prune else -math.inf
        start_walk(w, level, node.low, node.high, fixed.ssr - margin, full_ssr - margin)
        walk(w, self.judge, int(budget * 1e9))
        self.evaluated += int(self.trail.counts[EVALUATED])
        return [
            Node(row[3:].astype(np.int8), int(row[1]), int(row[2]), max(row[0], node.bound))
            for row in self.trail.left[: self.trail.counts[LEFT]][::-1]
        ]

    def _finish(self, node: Node, board: Board, fixed: Projection, level: int) -> list[Node]:
        singles, rest = node.low == level + 1, []
        share = (node.share or range(fixed.slots)) if node.high == level + 2 else range(0)
        work = len(share) * (fixed.slots - share.start) * self.tiles.shape[1]
        if work > _PAIR_SCAN_WORK and len(share) > 64:
            half = padded(len(share) // 2, PAIR_ROWS)
            rest = [node._replace(low=node.high, share=s) for s in (share[half:], share[:half])]
            share = range(0)
        place = (self.anchor, fixed, self.tiles, level)
        finish(self.judge, board, node.state, *place, singles, (share.start, share.stop))
        pairs = len(share) * (2 * fixed.slots - share.start - share.stop - 1) // 2
        self.evaluated += singles * fixed.slots + pairs
        return rest

    def _split(self, node: Node, fixed: Projection, level: int, slot: int) -> list[Node]:
        closed_form = []
        if fixed.plain and node.low <= level + 2:
            closed_form = [Node(node.state, node.low, level + 2, node.bound)]
            node = Node(node.state, level + 3, node.high, node.bound)
        group = [int(self.anchor.group_of[slot])]
        return [self._decided(node, group, OUT), self._decided(node, group, IN), *closed_form]

    def _decided(self, node: Node, groups: list[int], decision: int) -> Node:
        constraints, state = self.problem.constraints, node.state.copy()
        for group in groups:
            for other in (constraints.needs if decision == IN else constraints.needed_by)[group]:
                state[other] = decision
        return Node(state, node.low, node.high, node.bound)
