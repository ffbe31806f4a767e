"""The leaderboard: the best subsets so far, and what a newcomer has to beat.

A subset's *level* is its size or, in a search by criterion, its rank. Each level has its own
list, except that a criterion puts all levels in one. Lists are ordered by score, then level,
then earliest groups. A score depends on the subset alone, never on the route by which it was
found, so the outcome does not depend on the order of the search.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from linalg.compiled import Floats, Ints, helper, inline, kernel
from selection.basis import Basis, enter, residual_square, start_basis
from selection.columns import Columns
from selection.groups import COLUMNS, FREE, IN, Groups, is_demanded, listed

State = NDArray[np.int8]  # FREE, IN or OUT for each group

SCORE, LEVEL, SSR, RANK = range(4)  # an entry
CEILING, FLOOR, MULTIPLIER, ADDEND = range(4)  # a level
PERFECT = 1e-27  # a smaller fraction of the total sum of squares is rounding error
_TIE_STEPS = 2.0**37  # scores that agree to about 11 digits are tied


class Board(NamedTuple):
    entries: Floats  # list x place x field
    members: State  # list x place x group
    levels: Floats  # an SSR above CEILING cannot get in, and one below FLOOR must
    by_criterion: bool
    max_size: int

    def duplicate(self) -> "Board":
        return Board(self.entries.copy(), self.members.copy(), self.levels.copy(), *self[3:])


class Judge(NamedTuple):
    """What it takes to fit a subset from the factor."""

    columns: Columns
    groups: Groups
    basis: Basis


def new_board(
    groups: int, nbest: int, max_size: int, criterion: tuple[Floats, Floats] | None
) -> Board:
    """`criterion` scores a level's subsets as SSR * multiplier + addend."""
    levels = np.full((4, max_size + 1 if criterion is None else len(criterion[0])), np.inf)
    levels[MULTIPLIER], levels[ADDEND] = criterion or (1.0, 0.0)
    lists = 1 if criterion else max_size + 1
    if lists * nbest * (groups + 32) > 2**28:
        raise ValueError(f"nbest={nbest} at {lists} sizes would take over 256 MB")
    entries, members = np.full((lists, nbest, 4), np.inf), np.zeros((lists, nbest, groups), np.int8)
    return Board(entries, members, levels, criterion is not None, max_size)


@kernel
def offer_subset(judge: Judge, board: Board, state: State) -> None:
    offer(judge, board, state)


@helper
def offer_additions(
    judge: Judge, board: Board, state: State, level: int, estimates: Floats, groups: Ints
) -> int:
    """Offer the groups that are IN plus one more, best first, while its estimate has a chance.

    Estimates are lower limits on the SSR, and NaN for none. Returns the work, as `offer` does.
    """
    work = 0
    while True:
        best, least = -1, board.levels[CEILING, level]
        for i in range(len(estimates) - 1, -1, -1):
            if estimates[i] <= least:
                best, least = i, estimates[i]
        if best < 0:
            return work
        estimates[best], state[groups[best]] = np.nan, IN
        if can_improve(board, level, least, state, 0):
            work += offer(judge, board, state)
        state[groups[best]] = FREE


@helper
def offer(judge: Judge, board: Board, state: State) -> int:
    """Fit the groups that are IN, and list them if they have earned it.

    Returns about how many nanoseconds that took.
    """
    size, count, rank = _fit_without(judge, state, -1)
    work = 500 + count * count * judge.basis.work.shape[1] // 8
    ssr = residual_square(judge.basis, rank)
    level = rank if board.by_criterion else size
    if size > board.max_size or level >= board.levels.shape[1]:
        return work
    if ssr > board.levels[CEILING, level]:
        return work
    for group in range(len(state) if rank < count else 0):
        removable = state[group] == IN and not is_demanded(judge.groups, state, group, False)
        if removable and _fit_without(judge, state, group)[2] == rank:
            return work * size  # this group adds nothing to the others
    _insert(board, level, ssr, rank, state)
    return work * size if rank < count else work


@helper
def _fit_without(judge: Judge, state: State, absent: int) -> tuple[int, int, int]:
    """The size, column count and rank of the groups that are IN, but for one."""
    columns, groups, basis = judge
    size = count = rank = 0
    for group in range(len(state)):
        if state[group] == IN and group != absent:
            size += 1
            for item in listed(groups, COLUMNS, group):
                basis.queue[count] = groups.items[item]
                count += 1
    start_basis(columns, basis, count)
    for position in range(count):
        rank += enter(columns, basis, position, count, rank)
    return size, count, rank


@helper
def _insert(board: Board, level: int, ssr: float, rank: int, state: State) -> None:
    entries, members = board.entries[_list_of(board, level)], board.members[_list_of(board, level)]
    value = (ssr if ssr > PERFECT else 0.0) * board.levels[MULTIPLIER, level]
    score = _round_down(value + board.levels[ADDEND, level])[0]
    place, behind = 0, len(entries)
    while place < behind:
        middle = (place + behind) // 2
        order = score - entries[middle, SCORE]
        if order == 0:
            order = _break_tie(level, state, 0, entries[middle, LEVEL], members[middle])
        if order == 0:
            return  # already there
        place, behind = (place, middle) if order < 0 else (middle + 1, behind)
    for later in range(len(entries) - 1, place - 1, -1):
        for field in range(4):
            entry = (score, float(level), ssr, float(rank))[field]
            entries[later, field] = entry if later == place else entries[later - 1, field]
        for group in range(len(state)):
            member = IN if state[group] == IN else FREE
            members[later, group] = member if later == place else members[later - 1, group]
    _set_limits(board, level, entries[-1, SCORE])


@inline
def _set_limits(board: Board, level: int, last_score: float) -> None:
    if last_score == np.inf:
        return
    levels = board.levels
    bottom, top = _round_down(last_score)
    for k in range(levels.shape[1]) if board.by_criterion else range(level, level + 1):
        ceiling = (top - levels[ADDEND, k]) / levels[MULTIPLIER, k]
        floor = (bottom - levels[ADDEND, k]) / levels[MULTIPLIER, k]
        levels[CEILING, k] = max(ceiling, PERFECT) if ceiling >= 0 else -np.inf
        levels[FLOOR, k] = max(floor, PERFECT) if floor > 0 else -np.inf


@inline
def _round_down(value: float) -> tuple[float, float]:
    """The ends of the band of values that tie with this one."""
    step = math.ldexp(1.0, math.frexp(value)[1]) / _TIE_STEPS if value > 0 else 0.0
    bottom = np.floor(value / step) * step if value > 0 else 0.0
    return bottom, bottom + step


@inline
def _list_of(board: Board, level: int) -> int:
    return 0 if board.by_criterion else level


@helper
def _break_tie(level: int, state: State, extra: int, rival_level: float, rival: State) -> float:
    """Negative if the groups that are IN, with the first `extra` free ones, beat the rival."""
    if level != rival_level:
        return level - rival_level
    for group in range(len(state)):
        member = state[group] == IN or (state[group] == FREE and extra > 0)
        extra -= state[group] == FREE
        if member != (rival[group] == IN):
            return -1.0 if member else 1.0
    return 0.0


@inline
def can_improve(board: Board, level: int, bound: float, state: State, extra: int) -> bool:
    """Whether adding `extra` levels of free groups, with an SSR of `bound` or more, can get in."""
    if bound > board.levels[CEILING, level]:
        return False
    if bound < board.levels[FLOOR, level]:
        return True
    rivals = _list_of(board, level)
    rival_level = board.entries[rivals, -1, LEVEL]
    return _break_tie(level, state, extra, rival_level, board.members[rivals, -1]) < 0


@kernel
def merge_boards(board: Board, other: Board) -> None:
    for rivals in range(len(other.entries)):
        for place in range(other.entries.shape[1]):
            entry = other.entries[rivals, place]
            if entry[SCORE] < np.inf:
                state = other.members[rivals, place]
                _insert(board, int(entry[LEVEL]), entry[SSR], int(entry[RANK]), state)


@kernel
def narrow(
    board: Board, state: State, level: int, bound: float, low: int, high: int
) -> tuple[int, int]:
    """Trim the levels at either end of low..high at which a node has no chance."""
    while high >= low and not can_improve(board, high, bound, state, high - level):
        high -= 1
    while low < high and not can_improve(board, low, bound, state, low - level):
        low += 1
    return low, high
