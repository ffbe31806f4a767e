"""The branch and bound for groups and for criteria: few nodes, each with its own inverse.

A node fixes one group in its first child, and drops it in the second, which takes its frame.
Every subset is tried when its last group is fixed, so a node stands for what adds to that.
"""

from typing import NamedTuple

import numpy as np

from linalg.compiled import Floats, Ints, aligned_zeros, helper, inline, kernel
from selection.cholesky_steps import Side, eliminate, joint_gain, new_block
from selection.constraints import FREE, IN, OUT, Groups, State, is_demanded, is_ready, listed
from selection.exact.drop_bound import (
    Drops,
    find_costs,
    find_products,
    find_worths,
    improve_multiples,
    new_drops,
)  # fmt: skip
from selection.exact.frames import Stack, fill_frame, new_stack, push_frame, take_group
from selection.exact.incumbents import Board, can_improve, ceiling_of, offer
from selection.exact.node_inverse import Inverse
from selection.exact.nodes import OpenNodes, leave_open
from selection.refits import Judge
from selection.scoring import score_of

_NOBODY, _CLOSED = -1, -2
_ZERO_PIVOT = 1e-11  # on the forward side, where `node_inverse` has seen to a wide gap above it
_TALLY = np.dtype([("evaluated", np.int64), ("nanoseconds", np.int64)])
TUNE = np.array([4.0, 6, 1.0, 0.0, 1.0, 0.0, 1.0, 0.0])


class Workspace(NamedTuple):
    """One thread's room for walks from one inverse."""

    inverse: Inverse
    stack: Stack
    drops: Drops
    forward: Side
    signs: Floats
    block: Floats
    decided: Ints  # the groups decided since the anchor, in order
    savings: Floats  # the largest of worth - price, in order, and then their running sums
    costs: Floats  # the largest, in order
    forced: Ints  # groups whose other branch is closed: g for IN, and ~g for OUT
    tally: np.recarray
    tune: Floats


class Walk(NamedTuple):
    groups: Groups
    board: Board
    state: State
    left: OpenNodes
    room: Workspace
    prune: bool


def new_workspace(inverse: Inverse) -> Workspace:
    (slots, width), count = inverse.H.shape, len(inverse.state)
    forward = Side(inverse.G, *aligned_zeros(3, slots + 1, width))
    forward.diagonal[0, :slots], forward.vector[0] = inverse.G.diagonal(), inverse.g
    (decided, forced), (savings, costs) = np.zeros((2, count), np.int64), np.zeros((2, count + 2))
    block, tally = new_block(np.diff(inverse.first_slot).max()), np.zeros(1, _TALLY)
    return Workspace(
        inverse, new_stack(inverse), new_drops(inverse), forward, np.ones(slots), block, decided,
        savings, costs, forced, tally.view(np.recarray), TUNE,
    )  # fmt: skip


@kernel
def walk_groups(w: Walk, judge: Judge, low: int, high: int, score: float, quantum: int) -> int:
    """Search a node at or below the anchor, and return how many nodes were evaluated.

    After each `quantum` of nanoseconds, the largest pending child is left open for others.
    """
    frames, tally = w.room.stack.frames, w.room.tally[0]
    tally.evaluated = tally.nanoseconds = 0
    depth = 0 if _resume(w, low, high, score) else -1
    while depth >= 0 and not judge.basis.cancelled[0]:
        frame = frames[depth]
        if w.left.count[0] + depth + 4 > len(w.left.states):  # hand back all that is left
            _give_all_away(w, depth)
            break
        group, decision = frame.branch, OUT
        if group >= 0:
            frame.branch = _NOBODY
        elif group == _NOBODY:
            group, decision = _examine(w, judge, depth), IN
            if group >= 0:
                depth = _branch(w, depth, group, quantum)
        if group == _CLOSED or (group >= 0 and not _decide(w, judge, depth, group, decision)):
            depth = _close(w, depth)
    return tally.evaluated


@inline
def _resume(w: Walk, low: int, high: int, score: float) -> bool:
    """Start from the anchor's frame, and repeat the decisions that have been made since."""
    inverse, stack = w.room.inverse, w.room.stack
    frame = stack.frames[0]
    frame.free, frame.slots, frame.nullity = 0, len(inverse.H), len(inverse.spare)
    frame.chosen, frame.rank, frame.decided = inverse.size, inverse.rank, 0
    frame.low, frame.high, frame.branch, frame.score = low, high, _NOBODY, score
    frame.fixed_ssr, frame.full_ssr, frame.growth = inverse.fixed_ssr, inverse.full_ssr, 1.0
    for group in range(len(w.state)):
        width = inverse.first_slot[group + 1] - inverse.first_slot[group]
        if width:
            stack.groups[0, frame.free], stack.widths[0, frame.free] = group, width
            stack.multiples[0, frame.free] = 0.0
            frame.free += 1
    fill_frame(stack, 0, inverse.H, inverse.b, inverse.null, inverse.spare)
    for decision in (IN, OUT):
        for group in range(len(w.state)):
            if w.state[group] == decision != inverse.state[group] and not _apply(w, 0, group):
                leave_open(w.left, w.state, low, high, 0.0, score, False)
                return False
    return True


@inline
def _branch(w: Walk, depth: int, group: int, quantum: int) -> int:
    """Set up the child in which `group` is IN, and return its depth."""
    stack, tally = w.room.stack, w.room.tally[0]
    frame = stack.frames[depth]
    frame.branch = group
    if depth + 1 == len(stack.frames):  # there is no room for another frame
        _give_away(w, depth, depth)
    else:
        push_frame(stack, depth)
        depth += 1
    stack.frames[depth].branch = _NOBODY
    for above in range(depth if tally.nanoseconds > quantum else 0):
        if stack.frames[above].branch >= 0:
            _give_away(w, above, depth)
            tally.nanoseconds = 0
            break
    return depth


@helper
def _give_away(w: Walk, depth: int, deepest: int) -> None:
    """Leave a frame's pending child open."""
    frames = w.room.stack.frames
    frame = frames[depth]
    ssr = frame.full_ssr - w.room.inverse.margin * frame.growth
    leave_open(w.left, w.state, frame.low, frame.high, ssr, frame.score, True)
    state = w.left.states[w.left.count[0] - 1]
    for group in w.room.decided[frame.decided : frames[deepest].decided]:
        state[group] = FREE
    for group in listed(w.groups.needed_by, frame.branch):
        state[group] = OUT
    frame.branch = _CLOSED


@inline
def _give_all_away(w: Walk, deepest: int) -> None:
    for depth in range(deepest + 1):
        frame = w.room.stack.frames[depth]
        if frame.branch >= 0:
            _give_away(w, depth, deepest)
        elif frame.branch == _NOBODY:
            leave_open(w.left, w.state, frame.low, frame.high, 0.0, frame.score, True)


@inline
def _close(w: Walk, depth: int) -> int:
    frames = w.room.stack.frames
    for group in w.room.decided[frames[depth - 1].decided if depth else 0 : frames[depth].decided]:
        w.state[group] = FREE
    return depth - 1


@helper
def _decide(w: Walk, judge: Judge, depth: int, chosen: int, decision: int) -> bool:
    """Put a group IN or OUT, with all that follows from it. Returns whether the node stays open."""
    frame, room = w.room.stack.frames[depth], w.room
    first, rank, size = frame.decided, frame.rank, frame.chosen
    for group in listed(w.groups.needs if decision == IN else w.groups.needed_by, chosen):
        if w.state[group] == FREE:
            w.state[group], room.decided[frame.decided] = decision, group
            frame.decided += 1
            size += decision == IN
    if size > frame.high:
        return False
    for group in room.decided[first : frame.decided]:
        if not _apply(w, depth, group):
            leave_open(w.left, w.state, frame.low, frame.high, 0.0, frame.score, False)
            return False
    if decision == OUT:
        return True
    if frame.rank == rank and not is_demanded(w.groups, w.state, chosen, True):
        return False
    _try(w, judge, depth, size, frame.rank, frame.fixed_ssr)
    return True


@helper
def _apply(w: Walk, depth: int, group: int) -> bool:
    """The arithmetic of a decision. False if it would not be safe."""
    room, frame = w.room, w.room.stack.frames[depth]
    inverse, step = room.inverse, frame.rank - room.inverse.rank
    width = inverse.first_slot[group + 1] - inverse.first_slot[group]
    room.tally[0].nanoseconds += frame.slots**2 * (width + 1) // 8
    if not take_group(room.stack, depth, group, w.state[group] == IN):
        return False
    if w.state[group] == IN:
        frame.chosen += 1
        for slot in range(inverse.first_slot[group], inverse.first_slot[group + 1]):
            if room.forward.diagonal[step, slot] > _ZERO_PIVOT * (len(inverse.spare) > 0):
                frame.fixed_ssr -= eliminate(room.forward, step, slot, len(inverse.H))
                step += 1
    return frame.growth <= inverse.most_growth and step == frame.rank - inverse.rank


@helper
def _try(w: Walk, judge: Judge, depth: int, size: int, rank: int, ssr: float) -> None:
    """Offer the groups that are IN, if their estimate has a chance."""
    frame, inverse = w.room.stack.frames[depth], w.room.inverse
    growth = inverse.most_growth if len(inverse.spare) else 1.0
    score = score_of(w.board.scoring, ssr - inverse.margin * growth, rank)
    if size >= frame.low and can_improve(w.board, size, rank, score, w.state, 0):
        w.room.tally[0].nanoseconds += offer(judge, w.board, w.state)


@inline
def _try_each_addition(w: Walk, judge: Judge, depth: int) -> None:
    room, frame = w.room, w.room.stack.frames[depth]
    first, steps = room.inverse.first_slot, frame.rank - room.inverse.rank
    floor = _ZERO_PIVOT * (len(room.inverse.spare) > 0)
    room.tally[0].evaluated += frame.free
    room.tally[0].nanoseconds += frame.slots * (20 + steps)
    for group in room.stack.groups[depth, : frame.free]:
        if is_ready(w.groups, w.state, group):
            start, stop = first[group], first[group + 1]
            gain, rank = joint_gain(room.forward, room.signs, steps, start, stop, floor, room.block)
            w.state[group] = IN
            _try(w, judge, depth, frame.chosen + 1, frame.rank + rank, frame.fixed_ssr - gain)
            w.state[group] = FREE


@inline
def _examine(w: Walk, judge: Judge, depth: int) -> int:
    """Bound a node. Returns the group to branch on, _CLOSED, or _NOBODY to have another look."""
    room, frame = w.room, w.room.stack.frames[depth]
    room.tally[0].evaluated += 1
    full = frame.full_ssr - room.inverse.margin * frame.growth if w.prune else -np.inf
    if not frame.free or not _trim(w, depth, full, 0.0, False):
        return _CLOSED
    if frame.high == frame.chosen + 1:
        _try_each_addition(w, judge, depth)
        return _CLOSED
    room.tally[0].nanoseconds += frame.slots**2 // 2
    find_costs(room.stack, depth, room.drops)
    rate, ceiling = _set_prices(w, depth, full)
    find_products(room.stack, depth, room.drops)
    slack = np.inf
    for sweep in range(int(room.tune[1])):
        if sweep:
            improve_multiples(room.stack, depth, room.drops)
        bound = full + find_worths(room.stack, depth, room.drops)
        before, least = slack, _sort_savings(w, depth, rate, bound)
        if not _trim(w, depth, full, bound, True):
            return _CLOSED
        slack = ceiling - least
        if not slack < room.tune[0] * (before - slack):  # more sweeps would hardly close it
            break
    _raise_score(w, depth, full, least, rate)
    return _choose(w, judge, depth, ceiling - full, slack, rate)


@helper
def _set_prices(w: Walk, depth: int, full: float) -> tuple[float, float]:
    """Returns the least that each further rank takes off the ceiling, and the highest ceiling."""
    room, frame, board = w.room, w.room.stack.frames[depth], w.board
    rate, highest, extra = np.inf, -np.inf, frame.high - frame.chosen
    for size in range(max(frame.low, frame.chosen + 1) if board.by_size else frame.high, frame.high + 1):
        ceiling = ceiling_of(board, size, frame.rank)
        highest = max(highest, ceiling)
        for more in range(1, frame.slots + 1):
            lower = ceiling_of(board, size, frame.rank + more)
            fall = (ceiling - max(lower, full)) / more if ceiling < np.inf else 0.0
            rate = min(rate, fall if lower >= full or more == 1 else np.inf)
            if lower < full or not rate > 0:
                break
    rate, count = max(rate, 0.0) if rate < np.inf else 0.0, 0
    for i in range(frame.free):
        if board.by_size or room.drops.cost[i] > rate * room.drops.own[i]:
            count = _insert_sorted(room.costs, count, extra + 1, room.drops.cost[i])
    for place in range(count, extra + 1):
        room.costs[place] = 0.0
    # Where the size is what binds, staying takes a place from the weakest of those that would stay.
    scarcity = max(room.costs[extra - 1] * room.tune[2], room.tune[3] * (highest - full) / extra * (count > extra)) if count > extra else 0.0
    for i in range(frame.free):
        room.drops.price[i] = rate * room.drops.own[i] * room.tune[4] + max(scarcity - rate, 0.0)
    return rate, highest


@helper
def _sort_savings(w: Walk, depth: int, rate: float, bound: float) -> float:
    """What the best 1, 2, ... groups to keep take off the bound. Returns the least that it gets."""
    room, frame = w.room, w.room.stack.frames[depth]
    extra, count, savings = frame.high - frame.chosen, 0, room.savings
    for i in range(frame.free):
        saving = room.drops.worth[i] - rate * room.drops.own[i]
        if saving > 0 or w.board.by_size:
            count = _insert_sorted(savings, count, extra, saving)
    total = most = 0.0
    for place in range(extra):
        # A group that has no slots, or that is not listed, saves nothing.
        total += savings[place] if place < count else 0.0
        savings[place], most = total, max(most, total)
    return bound - most


@inline
def _insert_sorted(values: Floats, count: int, most: int, value: float) -> int:
    """Keep the `most` largest values, in falling order."""
    place = count
    while place and values[place - 1] < value:
        values[place] = values[place - 1]
        place -= 1
    values[place] = value
    return min(count + 1, most)


@helper
def _trim(w: Walk, depth: int, full: float, bound: float, is_bounded: bool) -> bool:
    """Close the sizes at either end that have no chance, and return whether any is left."""
    frame = w.room.stack.frames[depth]
    frame.high = min(frame.high, frame.chosen + frame.free + w.room.inverse.spanned)
    low = max(frame.low, frame.chosen + 1)
    while frame.high >= low and not _is_open(w, depth, frame.high, full, bound, is_bounded):
        frame.high -= 1
    while low < frame.high and not _is_open(w, depth, low, full, bound, is_bounded):
        frame.low = low = low + 1
    return frame.high >= low


@inline
def _is_open(w: Walk, depth: int, size: int, full: float, bound: float, is_bounded: bool) -> bool:
    room, frame, scoring = w.room, w.room.stack.frames[depth], w.board.scoring
    extra = size - frame.chosen
    rank = frame.rank + (max(extra - room.inverse.spanned, 1) if not frame.nullity else 0)
    if is_bounded:  # only `extra` groups can stay, so one of the costliest `extra + 1` goes
        full += room.costs[extra]
    score = score_of(scoring, full, rank)
    if is_bounded:
        saved = room.savings[extra - 1]
        for fewer in range(max(extra - room.inverse.spanned, 0), extra):
            saved = max(saved, room.savings[fewer - 1] if fewer else 0.0)
        if bound - saved > ceiling_of(w.board, size, frame.rank):
            return False
    return score < np.inf and can_improve(w.board, size, rank, score, w.state, extra)


@inline
def _raise_score(w: Walk, depth: int, full: float, least: float, rate: float) -> None:
    """Every subset here has SSR + rate * (its further ranks) of `least` or more."""
    frame, score = w.room.stack.frames[depth], np.inf
    for more in range(frame.slots + 1):
        ssr = max(least - rate * more, full)
        score = min(score, score_of(w.board.scoring, ssr, frame.rank + more))
        if ssr == full or not rate:
            break
    frame.score = max(frame.score, score)


@inline
def _choose(w: Walk, judge: Judge, depth: int, gap: float, slack: float, rate: float) -> int:
    """Decide the groups that have only one branch open or, if none has, pick one to branch on."""
    room, drops, frame = w.room, w.room.drops, w.room.stack.frames[depth]
    best, most, count = 0, -1.0, 0
    for i in range(frame.free):
        group, saving = room.stack.groups[depth, i], drops.worth[i] - rate * drops.own[i]
        if drops.cost[i] > gap or -saving > slack:
            room.forced[count] = group if drops.cost[i] > gap else ~group
            count += 1
        merit = (drops.cost[i] + room.tune[6] * max(drops.worth[i], 0.0)) * max(drops.own[i], 1) ** room.tune[5]
        if merit > most:
            best, most = group, merit
    for group in room.forced[:count]:
        group, decision = (group, IN) if group >= 0 else (~group, OUT)
        if w.state[group] != decision and (
            w.state[group] != FREE or not _decide(w, judge, depth, group, decision)
        ):
            return _CLOSED
    return _NOBODY if count else best
