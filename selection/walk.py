"""The branch and bound below an anchor, where nearly all of a search's time goes.

A node ranks its free groups. Its first child drops the first, its second child fixes that one
and drops the next, and so on. Each decision is one step on a side: see `sides.py`.
"""

from typing import NamedTuple

import numpy as np

from linalg.compiled import (
    LANES,
    Floats,
    Ints,
    aligned_zeros,
    fma,
    if_above,
    inline,
    kernel,
    label_of,
    labelled,
    largest,
    load,
    splat,
    store,
    total,
)
from selection.anchor import ESTIMATE, Anchor
from selection.board import CEILING, Board, Judge, State, can_improve, offer, offer_additions
from selection.groups import FREE, IN, OUT, Groups, listed
from selection.sides import DIAGONAL, VECTOR, changes, eliminate

# Rows of `Trail.values`: three by slot, one by place in the ranking, and two by step.
_IS_FREE, _COST, _KEY, _LEAST_COST, _FIXED_SSR, _FULL_SSR = range(6)
_WAITING, _DEPTH, LEFT, EVALUATED, _WORK = range(5)  # `Trail.counts`; work is in nanoseconds
_NOBODY = -1
_GAIN_CREDIT = 0.2  # 0.1 to 0.4 do about as well


class Trail(NamedTuple):
    pending: Ints  # children still to visit: a position, a range of levels, the group to drop
    decided: Ints  # the groups decided since the anchor, in order
    ranked: Ints  # a slot for each free group, most important first
    counts: Ints
    values: Floats
    left: Floats  # nodes left open: a bound, a range of levels, and the state of each group


class Walk(NamedTuple):
    groups: Groups
    board: Board
    state: State
    anchor: Anchor
    trail: Trail
    slots: int
    width: int  # slots, padded to whole packs
    plain: bool
    eigenvalue: float  # of G, at least; 0 turns off the bounds that need it
    spanned: int  # free groups with no slot, which come in only with a group that requires them


class Position(NamedTuple):
    depth: int  # groups decided
    fixed: int  # slots
    dropped: int  # slots
    level: int


def new_trail(anchor: Anchor) -> Trail:
    _, depth, width = anchor.forward.shape
    decided, ranked, counts = np.zeros((3, depth + len(anchor.first_slot) + 5), np.int64)
    pending, values = np.zeros((depth + 1, 7), np.int64), aligned_zeros(6, width + LANES)
    left = np.empty((depth + 1, 2 + len(anchor.first_slot)))
    return Trail(pending, decided, ranked, counts, values, left)


def start_walk(w: Walk, level: int, low: int, high: int, fixed_ssr: float, full_ssr: float) -> None:
    """Both SSRs come with the margin for rounding taken off, and so then does every bound."""
    values = w.trail.values
    values[_FIXED_SSR, 0], values[_FULL_SSR, 0] = fixed_ssr, full_ssr
    values[_IS_FREE, : w.slots], values[_IS_FREE, w.slots :] = 1.0, 0.0
    w.trail.counts[:] = 0
    w.trail.pending[0], w.trail.counts[_WAITING] = (0, 0, 0, level, low, high, _NOBODY), 1


@kernel
def walk(w: Walk, judge: Judge, budget: int) -> None:
    """Visit the pending children. Once `budget` nanoseconds are spent, leave them open instead."""
    counts, ceiling = w.trail.counts, w.board.levels[CEILING]
    while counts[_WAITING] and not judge.basis.cancelled[0]:
        at, low, high = _next_child(w)
        bound = w.trail.values[_FULL_SSR, at.dropped]
        unslotted = 0 if w.board.by_criterion else w.spanned
        high = min(high, at.level + w.slots - at.fixed - at.dropped + unslotted)
        while high >= low and bound > ceiling[high]:
            high -= 1
        if high < low:
            continue
        ranked = _rank(w, at, high - at.level + 1)
        while high >= low and not _is_open(w, at, ranked, high):
            high -= 1
        while low < high and not _is_open(w, at, ranked, low):
            low += 1
        if high < low:
            continue
        if counts[_WORK] > budget and at.depth:
            _leave_open(w, bound, low, high)
            continue
        level = _descend(w, at, ranked, low, high)
        if level < 0:
            continue
        if w.plain:
            estimates = w.anchor.slots[ESTIMATE, : w.slots]
            work = offer_additions(judge, w.board, w.state, level, estimates, w.anchor.group_of)
        else:
            work = offer(judge, w.board, w.state)
        counts[_WORK] += work


@inline
def _leave_open(w: Walk, bound: float, low: int, high: int) -> None:
    node = w.trail.left[w.trail.counts[LEFT]]
    w.trail.counts[LEFT] += 1
    node[0], node[1], node[2] = max(bound, 0.0), low, high
    for group in range(len(w.state)):
        node[3 + group] = w.state[group]


@inline
def _descend(w: Walk, at: Position, ranked: int, low: int, high: int) -> int:
    """Fix the groups in ranked order, and postpone the child that drops each one.

    Returns -1, or stops early and returns a level at which there are candidates to offer.
    """
    values, ceiling = w.trail.values, w.board.levels[CEILING]
    for place in range(ranked + 1):
        finished = at.level + w.plain
        if low <= finished <= high and _has_candidate(w, at, ceiling[finished]):
            _postpone(w.trail, at, finished + 1, high, _NOBODY)
            return finished
        low = max(low, finished + 1)
        if low > high or place == ranked:
            break
        slot = w.trail.ranked[place]
        group = w.anchor.group_of[slot]
        if w.state[group] == FREE:
            bound, first = values[_FULL_SSR, at.dropped] + values[_COST, slot], low
            while first <= high and bound > ceiling[first]:
                first += 1
            if first <= high:
                _postpone(w.trail, at, first, high, group)
            at = _decide(w, at, group, IN)
    return -1


@inline
def _postpone(trail: Trail, at: Position, low: int, high: int, group: int) -> None:
    child = trail.pending[trail.counts[_WAITING]]
    child[0], child[1], child[2], child[3] = at
    child[4], child[5], child[6] = low, high, group
    trail.counts[_WAITING] += 1


@inline
def _next_child(w: Walk) -> tuple[Position, int, int]:
    trail = w.trail
    trail.counts[_WAITING] -= 1
    child = trail.pending[trail.counts[_WAITING]]
    at = Position(child[0], child[1], child[2], child[3])
    for step in range(at.depth, trail.counts[_DEPTH]):
        group = trail.decided[step]
        w.state[group] = FREE
        for slot in range(w.anchor.first_slot[group], w.anchor.first_slot[group + 1]):
            trail.values[_IS_FREE, slot] = 1.0
    trail.counts[_DEPTH] = at.depth
    w.trail.counts[EVALUATED] += 1
    w.trail.counts[_WORK] += 4 * w.width
    return at if child[6] == _NOBODY else _decide(w, at, child[6], OUT), child[4], child[5]


@inline
def _decide(w: Walk, at: Position, chosen: int, decision: int) -> Position:
    """Put a group IN or OUT, with all that follows from it."""
    depth, fixed, dropped, level = at
    values, state, first_slot = w.trail.values, w.state, w.anchor.first_slot
    for item in listed(w.groups, decision, chosen):
        group = w.groups.items[item]
        if state[group] != FREE:
            continue
        state[group], w.trail.decided[depth] = decision, group
        depth += 1
        for slot in range(first_slot[group], first_slot[group + 1]):
            values[_IS_FREE, slot] = 0.0
            if decision == IN:
                gain = eliminate(w.anchor.forward, fixed, slot, w.width)
                values[_FIXED_SSR, fixed + 1] = values[_FIXED_SSR, fixed] - gain
                fixed += 1
            else:
                cost = eliminate(w.anchor.backward, dropped, slot, w.width)
                values[_FULL_SSR, dropped + 1] = values[_FULL_SSR, dropped] + cost
                dropped += 1
    if decision == IN:
        level += fixed - at.fixed if w.board.by_criterion else depth - at.depth
    w.trail.counts[_DEPTH] = depth
    return Position(depth, fixed, dropped, level)


@inline
def _rank(w: Walk, at: Position, wanted: int) -> int:
    """Rank up to `wanted` free groups, by way of their most important slots; return how many.

    A slot is important when dropping it costs much, which prunes the branch without it.
    Some credit for its gain keeps nearly collinear columns from hiding each other's worth.
    """
    values, best = w.trail.values, splat(-1.0)
    for i in range(0, w.width, LANES):
        cost = changes(w.anchor.backward, at.dropped, i)
        importance = fma(changes(w.anchor.forward, at.fixed, i), _GAIN_CREDIT, cost)
        key = if_above(load(values, _IS_FREE, i), 0.0, labelled(importance, i), -1.0)
        store(cost, values, _COST, i)
        store(key, values, _KEY, i)
        best = if_above(key, best, key, best)
    place, least = 0, np.inf
    while place < wanted:
        top = largest(best)
        if top < 0:
            break
        slot = label_of(top)
        if w.plain or not _is_ranked(w, place, w.anchor.group_of[slot]):
            least = min(least, values[_COST, slot])
            w.trail.ranked[place], values[_LEAST_COST, place] = slot, least
            place += 1
        best = splat(-1.0)
        for i in range(0, w.width if place < wanted else 0, LANES):
            key = if_above(top, load(values, _KEY, i), load(values, _KEY, i), -1.0)
            best = if_above(key, best, key, best)
    return place


@inline
def _is_ranked(w: Walk, places: int, group: int) -> bool:
    for place in range(places):
        if w.anchor.group_of[w.trail.ranked[place]] == group:
            return True
    return False


@inline
def _is_open(w: Walk, at: Position, ranked: int, level: int) -> bool:
    """Whether the bounds leave room for a subset of this level to get on the board."""
    extra, bound = level - at.level, w.trail.values[_FULL_SSR, at.dropped]
    if extra < ranked:
        # Only `extra` more groups fit, so one of the first `extra + 1` has to go.
        bound += w.trail.values[_LEAST_COST, extra]
        if w.eigenvalue > 0 and bound <= w.board.levels[CEILING, level]:
            bound = max(bound, _sum_bound(w, at, extra))
    riders = w.spanned if w.board.by_criterion else 0
    return can_improve(w.board, level, bound, w.state, extra + riders)


@inline
def _sum_bound(w: Walk, at: Position, extra: int) -> float:
    """With λ below G's eigenvalues, drops cost at least λ Σb² and additions gain at most Σg² / λ.

    Capping the terms at any value bounds the sum of the smallest (or largest) ones without
    sorting them. The slot at the edge of the ranking gives a cap close to the best.
    """
    values, edge = w.trail.values, w.trail.ranked[extra]
    b, g = w.anchor.backward[VECTOR, at.dropped], w.anchor.forward[VECTOR, at.fixed]
    b_cap, g_cap = b[edge] * b[edge], g[edge] * g[edge]
    b_sums = g_sums = splat(0.0)
    for i in range(0, w.width, LANES):
        free = load(values, _IS_FREE, i)
        b_square, g_square = load(b, i) * load(b, i) * free, load(g, i) * load(g, i) * free
        b_sums += if_above(b_square, b_cap, b_cap, b_square)
        g_sums += if_above(g_square, g_cap, g_square - g_cap, 0.0)
    cost = (total(b_sums) - extra * b_cap) * w.eigenvalue
    gain = (total(g_sums) + extra * g_cap) / w.eigenvalue
    return max(values[_FULL_SSR, at.dropped] + cost, values[_FIXED_SSR, at.fixed] - gain)


@inline
def _has_candidate(w: Walk, at: Position, ceiling: float) -> bool:
    """Score the fixed groups or, in a plain walk, those plus each free slot in turn."""
    ssr, side = w.trail.values[_FIXED_SSR, at.fixed], w.anchor.forward
    w.trail.counts[_WORK] += 3 * w.width
    w.trail.counts[EVALUATED] += w.slots - at.fixed - at.dropped if w.plain else 1
    if not w.plain:
        return bool(ssr <= ceiling)
    best = splat(-1.0)
    for i in range(0, w.width, LANES):  # multiplied out, since nearly every scan finds nothing
        g = load(side, VECTOR, at.fixed, i)
        excess = fma(load(side, DIAGONAL, at.fixed, i), ceiling - ssr, g * g)
        excess = if_above(load(w.trail.values, _IS_FREE, i), 0.0, excess, -1.0)
        best = if_above(excess, best, excess, best)
    if largest(best) < 0:
        return False
    for i in range(0, w.width, LANES):
        estimate = ssr - changes(side, at.fixed, i)
        estimate = if_above(load(w.trail.values, _IS_FREE, i), 0.0, estimate, np.nan)
        store(estimate, w.anchor.slots, ESTIMATE, i)
    return True
