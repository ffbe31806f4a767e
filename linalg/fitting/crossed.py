"""The solved problem, when several big factors were eliminated together."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from linalg.absorbing.within import LevelFit
from linalg.compiled import Floats, Ints
from linalg.factorization.norms import lengths, same_products
from linalg.fitting.column_space import ColumnSpace, DenseColumns, dense_span, log_volume
from linalg.fitting.crossed_whitening import CrossedWhitening
from linalg.inference.hypothesis import Hypothesis
from linalg.inference.spans import Span, beyond, squares_in_turn
from linalg.inputs.compact_matrix import Matrix
from linalg.solving.solution import Solution

_MOST_SUSPECTS = 256  # rows whose leverage is worked out, to see if it is 1


class CrossedColumns:
    """The `ColumnSpace` of a fit with several absorbed factors. `solution` is that within them.

    They count as the first of the columns, and their coordinates are never built. So what leaves
    one out is answered by `refit`, which solves the problem for some of the columns.
    """

    def __init__(
        self, levels: LevelFit, solution: Solution, refit: Callable[[Ints], ColumnSpace]
    ) -> None:
        self.levels, self.solution, self._refit = levels, solution, refit
        self._within = within = DenseColumns(solution)
        self.intercept, system = levels.intercept, levels.system
        self.rank = within.rank + system.rank
        self.explained_norm = math.hypot(within.explained_norm, levels.between)
        self.residual_norm = within.residual_norm

        offsets, base = levels.effects.copy(order="F"), system.first - 1
        centre = levels.shift + offsets[base]  # of the other columns, and then of y
        offsets[: base + 1] -= levels.effects[base]
        self.centre_value = float(centre[-1])
        dense = within.whitening._replace(
            intercept=self.intercept,
            centre=centre[:-1],
            intercept_row=np.r_[1.0, -centre[:-1]] @ within.whitening.matrix,
        )
        self.whitening = CrossedWhitening(dense, levels.dummies, system, offsets[:, :-1])

        slopes, places = np.r_[-np.nan_to_num(within.params), 1.0], self.whitening.slot_parameters
        effects = np.where(system.is_fitted, offsets @ slopes, np.nan)
        effects[base] = centre @ slopes
        self.params = np.empty(len(within.params) + np.count_nonzero(places >= 0))
        self.params[places[places >= 0]] = effects[places >= 0]
        self.params[self.whitening.slopes] = within.params

    @property
    def unit_errors(self) -> Floats:
        """NaN for the levels and the intercept: see `Estimates.with_level_errors`."""
        errors = np.full(len(self.params), np.nan)
        errors[self.whitening.slopes] = self._within.unit_errors
        return errors

    @property
    def coordinates(self) -> Floats:
        return self._within.coordinates

    @property
    def effects(self) -> Floats:
        return self._within.effects

    @property
    def aliased(self) -> dict[int, list[int]]:
        """Those of the other columns. The levels that are aliased just have NaN for an effect."""
        whitening, slopes = self.whitening, self.whitening.slopes
        if not (aliased := self._within.aliased):
            return {}
        return {
            int(slopes[j]): sorted(
                [*whitening.slot_parameters[part].tolist(), *slopes[of].tolist()]
            )
            for (j, of), part in zip(aliased.items(), whitening.takes_part.T, strict=True)
        }

    def find_alone(self, resid: Floats) -> np.ndarray:
        """For each row, whether it is lone, or has a leverage of 1 that a slope rests on."""
        levels, rows = self.levels, self.levels.within
        is_alone = levels.is_lone.copy()
        roots = np.broadcast_to(1.0, rows.count) if rows.weights is None else np.sqrt(rows.weights)
        sizes = np.abs(resid)
        sizes *= roots
        is_met = sizes <= 1e-8 * self.residual_norm / math.sqrt(rows.count)
        suspects = np.flatnonzero(is_met & ~is_alone & levels.used)[: rows.slab_rows]
        of_slopes = lengths(rows.X[suspects] @ self.whitening.dense.matrix[1:]) * roots[suspects]
        order = np.argsort(-of_slopes)[: min(np.count_nonzero(of_slopes > 1e-5), _MOST_SUSPECTS)]
        if (suspects := suspects[order]).size:
            variances = levels.system.variances(levels.slots.take(suspects, axis=1))
            leverage = of_slopes[order] ** 2 + variances * roots[suspects] ** 2
            is_alone[suspects] = leverage > 1 - 1e-8
        return is_alone

    @property
    def variance_inflation(self) -> Floats:
        whitening, system = self.whitening, self.levels.system
        masses = np.r_[system.weight_sums, system.schur.weight_sums]
        places, spreads = whitening.slot_parameters, np.empty(len(self.params))
        of_slots = np.sqrt(masses * np.maximum(1 - masses / system.weight_sums.sum(), 0.0))
        spreads[places[places >= 0]] = of_slots[places >= 0]
        spreads[whitening.slopes] = lengths(self._centred.T)
        inflation = (lengths(whitening.parameter_rows) * spreads) ** 2
        return np.where(whitening.is_told, inflation, np.inf)[self.intercept :]

    @property
    def raw_columns(self) -> Matrix:
        raise ValueError("that needs the dummies of every big factor, and they are too many")

    def dense_places(self, columns: Sequence[int]) -> Ints:
        places, others = np.asarray(columns, np.int64), self.whitening.others
        return np.searchsorted(others, places[np.isin(places, others)])

    def span(self, columns: Sequence[int], with_intercept: bool) -> Span:
        has_dummies = all(dummies.start in columns for dummies in self.levels.dummies)
        return dense_span(self, columns, False)._replace(has_dummies=has_dummies, columns=columns)

    def beyond(self, given: Span, added: Span, effects: Floats) -> Hypothesis:
        if given.has_dummies:
            return beyond(given, added, effects)
        if given.columns is None or added.columns is None:
            raise ValueError("a robust test of big factors needs their dummies: they are too many")
        small, large = self._part(given.columns), self._part([*given.columns, *added.columns])
        df = large.rank - small.rank
        return Hypothesis(np.array([_gain(small, large)]), np.empty((0, len(effects))), df)

    def squares_in_turn(self, columns: Sequence[int]) -> Floats:
        """A factor's dummies that add to the rank share their sum equally."""
        columns = list(columns)
        last = max(self.levels.dummies, key=lambda dummies: columns.index(dummies.start))
        start = columns.index(last.start)
        stop, earlier = start + len(last), sorted(columns[:start])
        small, large = self._part(earlier), self._part(columns[:stop])
        before = small.squares_in_turn(np.searchsorted(earlier, columns[:start]).tolist())
        of_dummies, df = np.full(len(last), np.nan), large.rank - small.rank
        of_dummies[:df] = _gain(small, large) ** 2 / max(df, 1)
        within = squares_in_turn(self.span(columns, False), self.effects)
        return np.r_[before, of_dummies, within[len(self.dense_places(earlier)) :]]

    def log_inflation(self, columns: Sequence[int]) -> float:
        """NaN for an absorbed factor, whose own would need the determinant of all the levels."""
        places, dense = self.dense_places(columns), self.whitening.dense
        if len(places) < len(columns):
            return math.nan
        places = places[~dense.is_aliased[places]]
        return log_volume(self._centred[:, places]) + log_volume(dense.matrix[places + 1].T)

    @cached_property
    def _centred(self) -> Floats:
        """Rows with the cross-products that the other columns have about their means."""
        coordinates = self._refit(self.whitening.others).coordinates
        return same_products(coordinates[self.intercept :, 1:])

    def _part(self, columns: Sequence[int]) -> ColumnSpace:
        is_all = len(columns) == len(self.params) - self.intercept
        return self if is_all else self._refit(np.sort(np.asarray(columns, np.int64)))


def _gain(small: ColumnSpace, large: ColumnSpace) -> float:
    """The length of what one fit explains beyond another."""
    before, after = small.residual_norm, large.residual_norm
    return math.sqrt(max(before - after, 0.0)) * math.sqrt(before + after)
