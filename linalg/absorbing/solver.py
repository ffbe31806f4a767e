"""Solving Sx = b for many columns at once, by conjugate gradients.

Where the levels are well mixed, S's diagonal is a good preconditioner and a dozen steps suffice.
Where the graph is thin the steps crawl, but there S has a sparse factor, with which two do. So
the diagonal is tried first, and given up as soon as its pace shows the factor to be cheaper.
"""

import math
from contextlib import nullcontext
from functools import cached_property

import numpy as np

from linalg.absorbing.envelope import Envelope, envelope_work
from linalg.absorbing.schur import Ordering, SchurComplement
from linalg.compiled import EPSILON, Floats, padded
from linalg.factorization.iterative import steps_left
from linalg.factorization.triangle import unit_scales
from linalg.inputs.blas import one_blas_thread

TOLERANCE = 1e-13  # of the residual's length, over b's
MOST_STEPS = 20_000
_ACCEPTED = 1e-11  # the same, of the residual worked out afresh
_MOST_ENTRIES = 2**27  # of a factor
# Costs in the time of one of the factorisation's multiplications
_STEP_COST, _PAIR_COST, _SLOT_COST = 5e5, 2.5, 50.0  # of a step; and for each column in it
_ORDERING_COST, _BUILDING_COST = 150.0, 8.0  # for each pair, and for each product of two


class LevelSolver:
    """The solver for the slots that are free. The others are held at zero."""

    def __init__(self, schur: SchurComplement, is_free: np.ndarray) -> None:
        self.schur, self.is_free = schur, is_free
        self._factor: Envelope | None = None
        self._reciprocals = (is_free / np.where(is_free, schur.diagonal, 1.0))[:, None]

    @cached_property
    def ordering(self) -> Ordering:
        return self.schur.narrow_ordering(self.is_free)

    def factorized(self, ordering: Ordering) -> Envelope:
        envelope = self.schur.built(ordering)
        envelope.factorize(self.schur.diagonal[ordering.slots])
        return envelope

    def solve(self, right: Floats, rounding: Floats | None = None) -> Floats:
        """The solution for each column. `rounding` is the error that each entry already has."""
        if not self.is_free.any():
            return np.zeros(right.shape)
        count, units = right.shape[1], unit_scales(np.abs(right).max(axis=0))
        b, floors = np.zeros((self.schur.size, padded(count))), np.zeros(padded(count))
        b[:, :count] = right * units
        if rounding is not None:
            floors[:count] = self._lengths(np.minimum(rounding * units, 1e100))
        sizes = self._lengths(b)
        solution, rest = np.zeros(b.shape), b.copy()
        for _ in range(3):  # the steps' own residual drifts from the true one
            # BLAS's idle threads would spin against the kernel's.
            with one_blas_thread() if self.schur.segments(len(sizes)) > 1 else nullcontext():
                self._iterate(solution, rest, np.maximum(TOLERANCE * sizes, floors))
            rest = b - self.schur.times(solution)
            attainable = 16 * EPSILON * self._lengths(solution * self.schur.weight_sums[:, None])
            if (self._lengths(rest) <= _ACCEPTED * sizes + attainable + 2 * floors).all():
                return solution[:, :count] / units
        raise _not_converged()

    def _iterate(self, solution: Floats, rest: Floats, goals: Floats) -> None:
        """Improve the solution, whose residual is `rest`, until that is no longer than `goals`."""
        direction, size = np.zeros(rest.shape), np.ones(len(goals))
        distances: list[float] = []  # the logs of how far the worst column has still to go
        for _ in range(MOST_STEPS):
            lengths = self._lengths(rest)
            if not (is_open := lengths > goals).any():
                return
            distances.append(math.log((lengths[is_open] / goals[is_open]).max()))
            if self._factor is None and self._repays_factor(distances, len(goals)):
                self._factor = self.factorized(self.ordering)
                direction[:] = 0.0
            scaled, before = self._precondition(rest), size
            size = np.where(is_open, _dots(rest, scaled), 1.0)
            direction = (scaled + size / before * direction) * is_open
            image = self.schur.times(direction)
            curvature = np.where(is_open, _dots(direction, image), 1.0)
            if not (curvature > 0).all():
                return
            solution += size / curvature * direction
            rest -= size / curvature * image
        raise _not_converged()

    def _repays_factor(self, distances: list[float], columns: int) -> bool:
        """Whether the steps that are left, at their recent pace, would cost more than a factor."""
        if not (left := steps_left(distances)):
            return False
        pairs = len(self.schur.pairs.weights)
        cost = left * (_STEP_COST + columns * (_PAIR_COST * pairs + _SLOT_COST * self.schur.size))
        building = _BUILDING_COST * self.schur.building_work
        if cost < 2 * (building + _ORDERING_COST * pairs):
            return False
        firsts = self.ordering.firsts
        fits = (np.arange(len(firsts)) - firsts).sum() < _MOST_ENTRIES
        return bool(fits and cost > building + envelope_work(firsts))

    def _precondition(self, rest: Floats) -> Floats:
        if self._factor is not None:
            scaled, ordered = np.zeros(rest.shape), rest[self.ordering.slots]
            self._factor.solve(ordered)
            scaled[self.ordering.slots] = ordered
            return scaled
        # Moving all of a factor's levels against its held ones is slow, so it gets its own step.
        scaled = rest * self._reciprocals
        members, reciprocals = self._whole_factors
        scaled += members @ (members.T @ rest * reciprocals)
        return scaled

    @cached_property
    def _whole_factors(self) -> tuple[Floats, Floats]:
        """A column that marks each factor's free slots; and 1 / the held ones' sum of diagonals."""
        widths = np.diff(self.schur.starts)
        members = np.repeat(np.eye(len(widths)), widths, axis=0)
        held = (self.schur.diagonal * ~self.is_free) @ members
        held = np.maximum(held, (self.schur.diagonal @ members) / widths)
        return members * self.is_free[:, None], (1 / np.where(held > 0, held, np.inf))[:, None]

    def _lengths(self, columns: Floats) -> Floats:
        """The lengths of the columns' free parts, scaled by S's diagonal."""
        return np.sqrt(self._reciprocals[:, 0] @ np.square(columns))


def _dots(first: Floats, second: Floats) -> Floats:
    return np.einsum("ij,ij->j", first, second)


def _not_converged() -> ValueError:
    return ValueError(
        "the effects of the big factors did not converge, so there is no fit: their levels are "
        "too thinly linked, or the weights too uneven"
    )
