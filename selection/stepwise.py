"""Forward selection and backward elimination."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from linalg.compiled import Floats, aligned_zeros, kernel
from selection.basis import GrowingFit, new_basis
from selection.board import PERFECT
from selection.columns import Columns
from selection.groups import GroupSpec, Requirements
from selection.problem import Problem
from selection.result import SearchResult, Subset, new_subset


class Step(NamedTuple):
    groups: list[int]
    ssr: float
    rank: int
    evaluated: int  # candidates compared to take this step

    def subset(self, problem: Problem) -> Subset:
        return new_subset(problem, sorted(self.groups), self.ssr, self.rank)


def forward(
    X: Any,
    y: ArrayLike | None = None,
    max_size: int | None = None,
    keep: Iterable[int] = (),
    groups: GroupSpec = None,
    weights: ArrayLike | None = None,
    *,
    requires: Requirements = None,
    intercept: bool = True,
) -> SearchResult:
    """Add, at each step, the column that lowers the SSR most. Arguments are `best_subsets`'."""
    problem = Problem(X, y, weights, intercept, groups, keep, requires)
    steps: list[Step] = []
    try:
        for step in forward_steps(problem, problem.largest_size(max_size)):
            steps.append(step)
    except KeyboardInterrupt:
        return replace(_result(problem, steps), interrupted=True)
    return _result(problem, steps)


def backward(
    X: Any,
    y: ArrayLike | None = None,
    max_size: int | None = None,
    keep: Iterable[int] = (),
    groups: GroupSpec = None,
    weights: ArrayLike | None = None,
    *,
    requires: Requirements = None,
    intercept: bool = True,
) -> SearchResult:
    """Start from every column, and drop at each step the one that raises the SSR least."""
    problem = Problem(X, y, weights, intercept, groups, keep, requires)
    if problem.columns.dimension < problem.width:
        raise ValueError(
            f"backward elimination starts from the full model, and {problem.totals.nobs} rows are "
            f"too few for its {problem.width + problem.totals.intercept} coefficients"
        )
    largest = problem.largest_size(max_size)
    return _result(problem, backward_steps(problem), largest)


def _result(problem: Problem, steps: list[Step], largest: float = np.inf) -> SearchResult:
    subsets: dict[int, list[Subset]] = {}
    # A size comes twice on a path where a group takes the place of one that it spans.
    for step in sorted(steps, key=lambda step: (len(step.groups), step.ssr)):
        if len(step.groups) <= largest:
            subsets.setdefault(len(step.groups), []).append(step.subset(problem))
    return SearchResult(subsets, proven=False, evaluated=sum(step.evaluated for step in steps))


def forward_steps(problem: Problem, largest: int) -> Iterator[Step]:
    constraints = problem.constraints
    fit = GrowingFit(problem.columns, list(range(problem.width)))
    chooser = _Chooser(fit, constraints.columns, constraints.needs, sign=1)
    chosen = list(constraints.kept)
    for group in chosen:
        chooser.take(group)
    yield Step(list(chosen), fit.ssr, fit.rank, 0)
    while len(chosen) < largest:
        group, evaluated = chooser.choose()
        if group is None:
            return
        if not chooser.take(group):
            continue
        grown = problem.without_idle(sorted({*chosen, *constraints.needs[group]}), fit.rank)
        if len(grown) <= largest:
            chosen = grown
            yield Step(list(chosen), fit.ssr, fit.rank, evaluated)
        else:  # there is no room for the groups that it requires
            chooser.refuse(group)
            fit = chooser.fit = GrowingFit(problem.columns, list(range(problem.width)))
            fit.add(problem.columns_of(chosen))


def backward_steps(problem: Problem) -> list[Step]:
    """The path, smallest subset first."""
    constraints = problem.constraints
    others = constraints.parents_first(set(range(problem.count)) - set(constraints.kept))
    inside = [*constraints.kept, *others]
    dropped = [] if constraints.plain else list(_drop_by_refitting(problem, inside))
    dropped += _drop_by_inverse(problem, inside)

    # The SSRs come from one stable pass, in the order that the path enters the groups.
    fit, chosen = GrowingFit(problem.columns, list(range(problem.width))), list(constraints.kept)
    fit.add(problem.columns_of(chosen))
    steps = [Step(list(chosen), fit.ssr, fit.rank, 0)]
    for group, evaluated in reversed(dropped):
        chosen.append(group)
        fit.add(constraints.columns[group])
        if problem.without_idle(chosen, fit.rank) == chosen:
            steps.append(Step(list(chosen), fit.ssr, fit.rank, evaluated))
    return steps


def _drop_by_refitting(problem: Problem, inside: list[int]) -> Iterator[tuple[int, int]]:
    """While groups overlap there is no inverse, and one may cover for another."""

    def fit_of(groups: list[int]) -> GrowingFit:
        fit = GrowingFit(problem.columns, columns := problem.columns_of(groups))
        fit.add(columns)
        return fit

    constraints = problem.constraints
    while fit_of(inside).rank < len(problem.columns_of(inside)):
        free = constraints.removable(inside)
        if not free:
            return
        ssr = {group: fit_of([g for g in inside if g != group]).ssr for group in free}
        tied = min(ssr.values()) * (1 + 1e-12) + PERFECT
        group = max(g for g in free if ssr[g] <= tied)
        inside.remove(group)
        yield group, len(free)


def _drop_by_inverse(problem: Problem, inside: list[int]) -> Iterator[tuple[int, int]]:
    """Dropping columns costs the projection of the fit on their rows of R⁻¹.

    So elimination is forward selection on those rows that takes the least gain.
    """
    constraints = problem.constraints
    fit = GrowingFit(problem.columns, problem.columns_of(inside))
    members: list[list[int]] = [[] for _ in range(problem.count)]
    for group in inside:
        if all(members[other] or other == group for other in constraints.needs[group]):
            members[group] = fit.add(constraints.columns[group])
    dual = GrowingFit(_dual(fit), fit.basis.entered[: fit.rank].tolist())
    chooser = _Chooser(dual, members, constraints.needed_by, sign=-1)
    for group in range(problem.count):
        if not members[group]:
            chooser.take(group)
    for group in constraints.kept:
        chooser.refuse(group)
    while (choice := chooser.choose())[0] is not None:
        chooser.take(choice[0])
        yield choice


class _Chooser:
    """Picks the group of greatest gain (or least, for sign -1) among those whose turn may come."""

    def __init__(
        self, fit: GrowingFit, members: list[list[int]], after: list[list[int]], sign: int
    ) -> None:
        self.fit, self.members, self.sign = fit, members, sign
        self.first = np.array([columns[0] if columns else 0 for columns in members])
        self.joint = [group for group, columns in enumerate(members) if len(columns) > 1]
        self.waits = {
            group: set(others) - {group} for group, others in enumerate(after) if others[1:]
        }
        self.open = np.array([bool(columns) for columns in members])
        self.taken: set[int] = set()
        self.trial = new_basis(fit.columns) if self.joint else fit.basis

    def choose(self) -> tuple[Any, int]:
        """The group, or None if none is left, and how many were compared."""
        gains = self.fit.gains()[self.first]
        for group in self.joint:
            if self.open[group]:
                gains[group] = self.fit.joint_gain(self.members[group], self.trial)
        # A group that the fit already spans holds up none that requires it.
        self.taken.update(np.flatnonzero(self.open & np.isnan(gains)).tolist())
        ready = self.open & ~np.isnan(gains)
        ready[[group for group, others in self.waits.items() if others - self.taken]] = False
        if not ready.any():
            return None, 0
        gains = np.where(ready, gains * self.sign, -np.inf)
        tied = np.flatnonzero(gains >= gains.max() - abs(gains.max()) * 1e-12 - 1e-30)
        return int(tied[0 if self.sign > 0 else -1]), int(ready.sum())  # earlier columns stay

    def take(self, group: int) -> bool:
        self.open[group] = False
        self.taken.add(group)
        return bool(self.fit.add(self.members[group]))

    def refuse(self, group: int) -> None:
        self.open[group] = False
        self.taken.discard(group)


def _dual(fit: GrowingFit) -> Columns:
    """For each fitted column its row of R⁻¹, and for y the fitted vector."""
    entered, length = fit.basis.entered[: fit.rank], fit.basis.work.shape[1]
    root = aligned_zeros(fit.rank, length)
    _invert(fit.basis.work[entered], root)
    vectors = aligned_zeros(*fit.basis.work.shape)
    vectors[entered, : fit.rank] = root[:, : fit.rank].T
    vectors[-1, : fit.rank] = fit.basis.work[-1, : fit.rank]
    ends = np.full(len(vectors), fit.rank)
    return Columns(vectors, ends, np.zeros_like(fit.columns.errors), fit.rank)


@kernel
def _invert(lower: Floats, inverse: Floats) -> None:
    for j in range(len(lower)):
        for k in range(j):
            multiple = lower[j, k] / lower[j, j]
            for i in range(k + 1):
                inverse[j, i] -= multiple * inverse[k, i]
        inverse[j, j] = 1.0 / lower[j, j]
