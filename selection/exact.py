"""The searches that prove their answer: branch and bound, and plain enumeration."""

import functools
import math
import time
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from linalg.compiled import thread_count
from selection.board import RANK, SCORE, SSR, Board, merge_boards, new_board
from selection.explorer import Explorer, Node
from selection.groups import GroupSpec, Requirements
from selection.problem import Problem, check_count, check_time_limit
from selection.result import (
    SearchResult,
    Subset,
    best_of,
    check_criterion,
    criterion_scores,
    new_subset,
)
from selection.scheduler import Progress, Scheduler
from selection.stepwise import forward_steps
from selection.swaps import improve

MAX_EXHAUSTIVE = 10**12  # subsets: hours of work
_QUICK_SUBSETS = 10**8  # about this many can be tried outright in a fraction of a second


def best_subsets(
    X: Any,
    y: ArrayLike | None = None,
    max_size: int | None = None,
    nbest: int = 1,
    keep: Iterable[int] = (),
    groups: GroupSpec = None,
    weights: ArrayLike | None = None,
    time_limit: float | None = None,
    *,
    requires: Requirements = None,
    criterion: str | None = None,
    progress: Callable[[Progress], object] | None = None,
    threads: int | None = None,
    intercept: bool = True,
) -> SearchResult:
    """Find the `nbest` subsets of least SSR at every size up to `max_size`, and prove it.

    X is an array, or a factor from `linalg.factorize` with y left out.

    keep: columns that every subset must have. They count towards its size.
    groups: a label for each column, or lists of columns; a group enters whole and counts as one.
    requires: for a group, the groups without which it may not enter.
    criterion: search instead for the `nbest` models of any size by "aic", "aicc", "bic", "cp"
        or "rsquared_adj", which is far quicker.
    time_limit: seconds, after which (as on Ctrl-C) the best so far are returned, not proven.
    progress: called about ten times a second, and at the end.
    """
    check_count("nbest", nbest, 1)
    check_count("threads", 1 if threads is None else threads, 1)
    check_time_limit(time_limit)
    criterion = None if criterion is None else check_criterion(criterion)
    if time_limit is not None:
        _compile_kernels()
    start = time.perf_counter()
    problem = Problem(X, y, weights, intercept, groups, keep, requires)
    scheduler = _prepare(problem, max_size, nbest, criterion, prune=True)
    scheduler.start = start
    scheduler.run(
        threads or thread_count(), math.inf if time_limit is None else time_limit, progress
    )
    return _result(scheduler, criterion)


def exhaustive(
    X: Any,
    y: ArrayLike | None = None,
    max_size: int | None = None,
    nbest: int = 1,
    keep: Iterable[int] = (),
    groups: GroupSpec = None,
    weights: ArrayLike | None = None,
    *,
    requires: Requirements = None,
    intercept: bool = True,
) -> SearchResult:
    """Score every subset up to `max_size`. `best_subsets` gives the same answer sooner."""
    check_count("nbest", nbest, 1)
    problem = Problem(X, y, weights, intercept, groups, keep, requires)
    forced, subsets = len(problem.constraints.kept), 0
    for size in range(problem.largest_size(max_size) - forced + 1):
        if (subsets := subsets + math.comb(problem.count - forced, size)) > MAX_EXHAUSTIVE:
            raise ValueError(
                f"there are over {MAX_EXHAUSTIVE:.0e} subsets: lower max_size, or use best_subsets"
            )
    scheduler = _prepare(problem, max_size, nbest, None, prune=False)
    scheduler.run(thread_count(), math.inf, None)
    return _result(scheduler, None)


def best_pairs(
    X: Any,
    y: ArrayLike | None = None,
    nbest: int = 1,
    weights: ArrayLike | None = None,
    *,
    intercept: bool = True,
) -> SearchResult:
    """Score every column and every pair of columns; the best pair is `found[2]`."""
    return exhaustive(X, y, 2, nbest, weights=weights, intercept=intercept)


def _prepare(
    problem: Problem, max_size: int | None, nbest: int, criterion: str | None, prune: bool
) -> Scheduler:
    high = largest = problem.largest_size(max_size)
    if largest > 2 and problem.may_be_singular:
        # Without this, the search would look for ever for subsets larger than the rank.
        high = largest = min(largest, problem.rank_up_to(largest) + problem.demandable)
    scores = None
    if criterion:
        widths = sorted(map(len, problem.constraints.columns), reverse=True)
        scores = criterion_scores(
            problem, criterion, min(sum(widths[:largest]), problem.columns.dimension)
        )
        high = len(scores[0]) - 1
    board = new_board(problem.count, nbest, largest, scores)
    state = problem.state_of(problem.constraints.kept)
    roots = [Node(state, 0, high)]
    if prune and problem.count > 100 and problem.constraints.plain and not criterion:
        # The search may well be stopped, so the sizes that are quick to prove go first.
        quick = next(k for k in range(3, 9) if math.comb(problem.count, k) > _QUICK_SUBSETS) - 1
        roots = [Node(state, quick + 1, high), Node(state, 0, min(quick, high))]
    return Scheduler(problem, board, roots, prune)


def _result(scheduler: Scheduler, criterion: str | None) -> SearchResult:
    problem, proven = scheduler.problem, scheduler.finished
    found = _listed(problem, scheduler.board)
    if not proven:
        found = _with_forward_path(found, scheduler, criterion)
    subsets: dict[int, list[Subset]] = {}
    for subset in sorted(found, key=lambda subset: subset.size):
        if len(ranked := subsets.setdefault(subset.size, [])) < scheduler.board.entries.shape[1]:
            ranked.append(subset)
    lower_bounds, gap = {}, scheduler.gap()
    if not criterion:
        floors, norm = scheduler.open_bounds().tolist(), problem.totals.norm
        best = {size: ranked[0].unexplained for size, ranked in subsets.items()}
        lower_bounds = {size: min(best[size], floors[size]) * norm * norm for size in best}
        if len(best) == len(floors) - len(problem.constraints.kept):  # no size is still empty
            gap = max(1 - floors[k] / best[k] if floors[k] < best[k] else 0.0 for k in best)
    return SearchResult(
        subsets, proven, scheduler.evaluated, lower_bounds, gap, criterion, scheduler.interrupted
    )


def _with_forward_path(
    found: list[Subset], scheduler: Scheduler, criterion: str | None
) -> list[Subset]:
    """A search that stops early may not have caught up with forward selection at every size."""
    steps = [step.subset(scheduler.problem) for step in scheduler.path]
    if criterion and steps:
        steps = [best_of(steps, criterion)]
    known = {subset.groups for subset in found}
    fresh = [subset for subset in steps if subset.groups not in known]
    return sorted(found + fresh, key=lambda subset: subset.unexplained)


def _listed(problem: Problem, board: Board) -> list[Subset]:
    filled = board.entries[:, :, SCORE] < np.inf
    return [
        new_subset(problem, members.nonzero()[0].tolist(), entry[SSR], int(entry[RANK]))
        for entry, members in zip(
            board.entries[filled].tolist(), board.members[filled], strict=True
        )
    ]


@functools.cache
def _compile_kernels() -> None:
    """Run every kernel once, so that compiling or loading them is not charged to a time limit."""
    data = np.random.default_rng(0).standard_normal((60, 21))
    problem = Problem(data[:, 1:], data[:, 0], None, True, None, (), None)
    board, explorer = new_board(problem.count, 1, 3, None), Explorer(problem, prune=True)
    for high in (2, 3):
        explorer.visit(Node(problem.state_of(()), 0, high), board, 1.0)
    merge_boards(board.duplicate(), board)
    for _ in improve(problem, list(forward_steps(problem, 3)), lambda *_: False, board, False):
        pass
