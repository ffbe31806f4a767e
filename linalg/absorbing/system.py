"""The normal equations A = D′WD of several factors' dummies. They hold none of the rows."""

import threading
from functools import cached_property

import numpy as np
from scipy import sparse

from linalg.absorbing.envelope import envelope_work
from linalg.absorbing.graph import Pairs, Slots, dependent_levels, pairs_with_later
from linalg.absorbing.schur import SchurComplement
from linalg.absorbing.solver import LevelSolver
from linalg.compiled import Floats, Ints, kernel
from linalg.factorization.by_halves import cholesky_with_inverse

MOST_INVERTED = 10_000  # levels, beside the largest factor's
_MOST_SOLVED = 1000  # combinations of the levels, where there is no inverse
_SOLVED_AT_ONCE = 32
_MOST_RANK_WORK = 1e10
_PROBES = 8  # whole packs
_NULL = 1e-5  # of a random vector's entries: what a solve would not have left
_inverting = threading.Lock()  # batches of rows ask together


class LevelSystem:
    """The equations over all the slots. One that is not `is_fitted` has no effect of its own.

    `weight_sums` are those of the largest factor's slots, with 0 for a baseline that is no group.
    """

    def __init__(
        self,
        starts: Ints,
        weight_sums: Floats,
        pairs: Pairs,
        links: sparse.csr_array,
        is_free: np.ndarray,
    ) -> None:
        self.starts, self.weight_sums, self.first = starts, weight_sums, int(starts[1])
        reciprocals = 1 / np.where(weight_sums > 0, weight_sums, np.inf)
        self.schur = SchurComplement(reciprocals, pairs, links, starts[1:] - self.first)
        self.solver = LevelSolver(self.schur, is_free & (self.schur.weight_sums > 0))
        self.is_rank_exact = True
        self._inverse: tuple[Floats, Floats] | None = None

    @classmethod
    def of_rows(
        cls,
        slots: Slots,
        starts: Ints,
        weight_sums: Floats,
        weights: Floats | None,
        intercept: bool,
    ) -> "LevelSystem":
        size = starts[-1] - starts[1]
        pairs = pairs_with_later(slots, starts, 0, weights)
        later = range(1, len(slots) - 1)
        blocks = [pairs_with_later(slots, starts, j, weights).matrix(size) for j in later]
        rest = sparse.csr_array((size - sum(block.shape[0] for block in blocks), size))
        links = sparse.vstack([*blocks, rest], format="csr") if blocks else rest
        is_column = np.ones(starts[-1], dtype=bool)
        is_column[starts[1:] - 1] = False
        used = np.ones(slots.shape[1], dtype=bool) if weights is None else weights > 0
        is_dependent = dependent_levels(slots, starts, used, is_column | intercept, is_column)
        system = cls(starts, weight_sums, pairs, links, (is_column & ~is_dependent)[starts[1] :])
        if len(slots) > 2:
            system._find_other_dependencies()
        return system

    @property
    def is_fitted(self) -> np.ndarray:
        return np.r_[self.weight_sums > 0, self.solver.is_free]

    @property
    def has_rows(self) -> np.ndarray:
        return np.r_[self.weight_sums, self.schur.weight_sums] > 0

    @property
    def rank(self) -> int:
        """The rank of the dummies. Unless it `is_rank_exact`, the truth is less."""
        return int(self.is_fitted.sum())

    def solve(self, means: Floats, sums: Floats, rounding: Floats) -> tuple[Floats, Floats]:
        """The levels' effects on some columns, column by column; and the right sides for S.

        `means` are those in the largest factor's groups, and `sums` those in the other slots.
        """
        crossings, reciprocals = self.schur.crossings, self.schur.reciprocals[:, None]
        right = sums - crossings.T @ means
        later = self.solver.solve(right, rounding)
        explained = crossings @ later
        explained *= reciprocals
        effects = np.empty((self.starts[-1], means.shape[1]), order="F")
        np.subtract(means, explained, out=effects[: self.first])
        effects[self.first :] = later
        return effects, right

    # What the rows cannot tell

    @cached_property
    def null_directions(self) -> Floats:
        """Two random changes in the effects that move no fitted value, as columns.

        A combination of the effects can be estimated if it is the same after those.
        """
        is_moved = np.ones(self.schur.size, dtype=bool)
        is_moved[self.schur.starts[1:] - 1] = False
        later = self._null_part(is_moved)[:, :2]
        first = -self.schur.reciprocals[:, None] * (self.schur.crossings @ later)
        directions = np.vstack([first, later])
        return np.where(np.abs(directions) > _NULL / 10, directions, 0.0)

    def is_estimable(self, combinations: sparse.csr_array) -> np.ndarray:
        """For each combination of the slots' effects, but for slots without rows."""
        sizes = abs(combinations)
        moves, scales = combinations @ self.null_directions, sizes @ np.abs(self.null_directions)
        return (np.abs(moves) <= _NULL * scales).all(axis=1)

    def _null_part(self, is_moved: np.ndarray) -> Floats:
        """What a solve does not find again of a few random sets of effects in some slots."""
        effects = np.zeros((self.schur.size, _PROBES))
        effects[is_moved] = np.random.default_rng(0).normal(size=(is_moved.sum(), _PROBES))
        rounding = 1e-15 * self.schur.weight_sums[:, None] * np.abs(effects)
        return effects - self.solver.solve(self.schur.times(effects), rounding)

    def _find_other_dependencies(self) -> None:
        """Three factors can depend on each other where no two do, as age, period and cohort.

        A solve shows up to `_PROBES` such dependencies. More take a factorisation, if that can be
        afforded: at best in the columns' own order, which aliases the same ones as dummies do.
        """
        if self._hold_probed():
            return
        is_free = self.solver.is_free.copy()
        for ordering in self.schur.ordering(np.flatnonzero(is_free)), self.solver.ordering:
            if envelope_work(ordering.firsts) < _MOST_RANK_WORK:
                is_free[ordering.slots] = self.solver.factorized(ordering).diagonal > 0
                self.solver = LevelSolver(self.schur, is_free)
                self.is_rank_exact = self._hold_probed()
                return
        self.is_rank_exact = False

    def _hold_probed(self) -> bool:
        """Hold the last slot of each dependency that a solve shows. Returns whether that is all."""
        null, is_free = self._null_part(self.solver.is_free), self.solver.is_free.copy()
        found = 0
        while found < _PROBES and (sizes := np.abs(null).max(axis=1)).max() > _NULL:
            slot = np.flatnonzero(sizes > 1e-3 * sizes.max())[-1]
            probe = np.abs(null[slot]).argmax()
            null -= np.outer(null[:, probe], null[slot] / null[slot, probe])
            is_free[slot], found = False, found + 1
        if found:
            self.solver = LevelSolver(self.schur, is_free)
        return found < _PROBES

    # Variances, for σ = 1

    @property
    def can_invert(self) -> bool:
        return self.is_rank_exact and bool(self.solver.is_free.sum() <= MOST_INVERTED)

    def covariances(self, combinations: sparse.csr_array) -> Floats:
        """cA⁻¹c′ for some combinations c of the slots' effects."""
        first, later = combinations[:, : self.first], combinations[:, self.first :]
        shares = first @ sparse.diags_array(self.schur.reciprocals)
        beyond = sparse.csr_array(later - shares @ self.schur.crossings)
        if self._repays_inverse(beyond.shape[0]):
            solved = (beyond @ self._inverted()[0]).T
        else:
            steps = range(0, beyond.shape[0], _SOLVED_AT_ONCE)
            parts = (beyond[i : i + _SOLVED_AT_ONCE].toarray().T for i in steps)
            solved = np.hstack([self.solver.solve(part, 1e-15 * np.abs(part)) for part in parts])
        return (shares @ first.T).toarray() + beyond @ solved

    def variances(self, slots: Slots) -> Floats:
        """dA⁻¹d′ for the rows d of dummies with these slots. It is void if they are unlinked."""
        rows, variances = dummy_rows(slots, int(self.starts[-1])), np.full(slots.shape[1], np.nan)
        if self._repays_inverse(len(variances)):
            inverse, own = self._inverted()
            _forms(self.schur.pairs, self.schur.reciprocals, own, inverse, slots, variances)
        elif (known := np.flatnonzero(self.is_estimable(rows))).size:
            variances[known] = self.covariances(rows[known]).diagonal()
        return variances

    def effect_variances(self) -> Floats:
        """The variance of each slot's effect; for the largest factor's, less its baseline's."""
        inverse, own = self._inverted()
        schur, reciprocals = self.schur, self.schur.reciprocals
        baseline = schur.crossings[[-1]].toarray()[0] * reciprocals[-1]
        shared = reciprocals * (schur.crossings @ (inverse @ baseline))
        first = reciprocals + reciprocals[-1] + own + own[-1] - 2 * shared
        first[-1] = reciprocals[-1] + own[-1]  # the baseline's own
        return np.r_[first, inverse.diagonal()]

    def _repays_inverse(self, count: int) -> bool:
        """Whether so many variances come sooner from S's inverse than from a solve for each."""
        if self.can_invert:
            solving = 200 * count * (len(self.schur.pairs.weights) + 20 * self.schur.size)
            return self._inverse is not None or count > _MOST_SOLVED or solving > self.schur.size**3
        if count > _MOST_SOLVED:
            raise ValueError(
                f"with these big factors, the leverage or the interval of each row takes a solve "
                f"of its own, and the limit is {_MOST_SOLVED:,} rows at a time"
            )
        return False

    def _inverted(self) -> tuple[Floats, Floats]:
        """S⁻¹, with zeros for the held slots; and the diagonal of M⁻¹CS⁻¹C′M⁻¹."""
        with _inverting:
            if self._inverse is None:
                schur, free = self.schur, np.flatnonzero(self.solver.is_free)
                inverse, own = np.zeros((schur.size, schur.size)), np.zeros(self.first)
                if len(free):
                    inverse[np.ix_(free, free)] = _inverse_of(schur.dense(free))
                _own_forms(schur.pairs, schur.reciprocals, inverse, own)
                self._inverse = inverse, own
            return self._inverse


def dummy_rows(slots: Slots, count: int) -> sparse.csr_array:
    """The rows of D that have these slots."""
    starts = np.arange(0, slots.size + 1, len(slots))
    return sparse.csr_array(
        (np.ones(slots.size), slots.T.ravel(), starts), (len(starts) - 1, count)
    )


def _inverse_of(matrix: Floats) -> Floats:
    root = cholesky_with_inverse(matrix)[1]
    return root.T @ root


@kernel
def _own_forms(pairs: Pairs, reciprocals: Floats, inverse: Floats, out: Floats) -> None:
    starts, slots, weights = pairs
    for level in range(len(reciprocals)):
        for i in range(starts[level], starts[level + 1]):
            product = 0.5 * weights[i] * inverse[slots[i], slots[i]]
            for j in range(starts[level], i):
                product += weights[j] * inverse[slots[i], slots[j]]
            out[level] += 2.0 * (weights[i] * reciprocals[level]) * (product * reciprocals[level])


@kernel
def _forms(
    pairs: Pairs, reciprocals: Floats, own: Floats, inverse: Floats, slots: Slots, out: Floats
) -> None:
    """1 / m + (d - p)S⁻¹(d - p)′, for the row's later dummies d and their mean p in its group."""
    first = len(reciprocals)
    for row in range(len(out)):
        level = slots[0, row]
        form = reciprocals[level] + own[level]
        for factor in range(1, len(slots)):
            slot, shared = slots[factor, row] - first, 0.0
            for i in range(pairs.starts[level], pairs.starts[level + 1]):
                shared += pairs.weights[i] * inverse[slot, pairs.columns[i]]
            form -= 2.0 * shared * reciprocals[level]
            for other in range(1, len(slots)):
                form += inverse[slot, slots[other, row] - first]
        out[row] = max(form, 0.0)
