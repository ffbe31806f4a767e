"""A model's effects on some rows: its contrasts, estimated and tested by its own covariance."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import linalg
from olskit.design import AnyDesign, Block, Margins, margins_of
from olskit.formula import Encoder, plain_level
from olskit.models.effects.accumulation import Accumulated, Comparison, Contrast
from olskit.models.effects.local_effects import Move, Sums, merged, sums_of_rows
from olskit.models.effects.parts import Planner
from olskit.models.effects.records import Change, Curve, InputEffects, importances
from olskit.models.inference.tests import Tests

_CELLS_AT_ONCE = 2**22
_MANY_ROWS = 50_000  # from here on, sorting a column repays a thread


class EffectRows(NamedTuple):
    """The rows on which effects are measured."""

    nobs: int
    margins: Margins
    sums: Callable[[Sequence[Move]], list[Sums]]  # a pass over them

    @staticmethod
    def fitted(design: AnyDesign) -> "EffectRows":
        def sums(moves: Sequence[Move]) -> list[Sums]:
            return design.reduce(partial(_sums_of_block, moves), merged, "measuring effects")

        return EffectRows(design.nobs, design.margins, sums)

    @staticmethod
    def given(encoder: Encoder, data: pd.DataFrame) -> "EffectRows":
        """The rows that a fit could use. They need no response."""
        formula = encoder.formula
        response = [name for name in formula.response.expression.columns if name in data]
        table, usable = encoder.take(data, list(dict.fromkeys([*formula.inputs, *response])))
        if not usable.any():
            raise ValueError("none of the rows has every input, so there are no effects to measure")
        return EffectRows(int(usable.sum()), margins_of(table), partial(sums_of_rows, table=table))


def _sums_of_block(moves: Sequence[Move], block: Block) -> list[Sums]:
    return sums_of_rows(moves, block.table)


def estimate_effects(tests: Tests, rows: EffectRows, inputs: Sequence[Any]) -> list[InputEffects]:
    """The effects of these inputs, the most important first."""
    estimates = tests.stored.estimates
    accumulated = _accumulate(tests.stored.encoder, estimates, rows, inputs)
    curves = [each.curve() for each in accumulated]
    points = _split(_estimated(estimates, curves, partial(_with_errors, estimates)), curves)
    asked = [
        comparisons
        for each, point in zip(accumulated, points, strict=True)
        for comparisons in (each.comparisons(), each.stretches(point[:, 0]))
    ]
    contrasts = [[comparison.contrast for comparison in comparisons] for comparisons in asked]
    figures = _split(_estimated(estimates, contrasts, partial(_tested, tests)), contrasts)
    answers = iter(zip(asked, figures, strict=True))
    effects = [
        _record(each, point, next(answers), next(answers))
        for each, point in zip(accumulated, points, strict=True)
    ]
    importance = {name: np.nan_to_num(value) for name, value in importances(effects).items()}
    return sorted(effects, key=lambda each: (-importance[each.name], each.kind != "number"))


def _accumulate(
    encoder: Encoder, estimates: linalg.Estimates, rows: EffectRows, inputs: Sequence[Any]
) -> list[Accumulated]:
    slopes = np.nan_to_num(estimates.params[estimates.intercept :])
    planner = Planner(encoder, slopes, rows.margins, rows.nobs)
    mapping = linalg.parallel_map if rows.nobs > _MANY_ROWS else map
    parts = list(chain.from_iterable(mapping(planner.parts_of, inputs)))
    moves = [part.shared[1] for part in parts if part.shared]
    sums = iter(rows.sums(moves) if moves else [])
    return [Accumulated(part, next(sums) if part.shared else None) for part in parts]


def _estimated(
    estimates: linalg.Estimates,
    contrasts: list[list[Contrast]],
    figures_of: Callable[[linalg.Hypothesis], np.ndarray],
) -> Iterator[np.ndarray]:
    """A row of figures for each contrast. As many as fit in memory are estimated together."""
    width, waiting = len(estimates.params), chain.from_iterable(contrasts)
    while batch := list(islice(waiting, max(_CELLS_AT_ONCE // width, 1))):
        matrix = np.zeros((len(batch), width))
        for row, (columns, multiples) in zip(matrix[:, estimates.intercept :], batch, strict=True):
            row[columns] = multiples
        is_unknown = np.isnan(matrix).any(axis=1)
        matrix[is_unknown] = 0.0
        figures = figures_of(estimates.hypothesis(matrix))
        figures[~matrix.any(axis=1)] = [0.0, 0.0, 0.0, 0.0, 1.0][: figures.shape[1]]
        figures[is_unknown] = np.nan
        yield from figures


def _split(figures: Iterator[np.ndarray], lists: list[list[Contrast]]) -> list[np.ndarray]:
    return [np.array(list(islice(figures, len(each))) or np.zeros((0, 5))) for each in lists]


def _with_errors(estimates: linalg.Estimates, hypothesis: linalg.Hypothesis) -> np.ndarray:
    return np.column_stack([hypothesis.misses, estimates.covariance.errors(hypothesis.whitened)])


def _tested(tests: Tests, hypothesis: linalg.Hypothesis) -> np.ndarray:
    """Each effect, its plain standard error, its interval and its p-value."""
    if not tests.can_test_anew:
        unknown = np.full((len(hypothesis.misses), 3), np.nan)
        return np.hstack([_with_errors(tests.stored.estimates, hypothesis), unknown])
    table = tests.one_at_a_time(hypothesis)
    return table[["effect", "sd", "lower", "upper", "pvalue"]].to_numpy(copy=True)


Answers = tuple[list[Comparison], np.ndarray]


def _record(
    accumulated: Accumulated, points: np.ndarray, changes: Answers, stretches: Answers
) -> InputEffects:
    part, curve = accumulated.part, None
    if part.spread:
        lower, upper = _band(points, np.vstack([changes[1][:1], stretches[1]]))
        x, effect = part.bins.knots.tolist(), points[:, 0].tolist()
        curve = Curve(x, effect, lower, upper, part.spread.span, part.spread.histogram)
    is_told = not len(changes[1]) or not np.isnan(changes[1][:, 0]).all()
    importance = accumulated.importance() if is_told else math.nan
    return InputEffects(
        plain_level(part.name), part.kind, importance, _changes(changes), _changes(stretches), curve
    )


def _changes(answers: Answers) -> list[Change]:
    return [
        Change(start, end, effect, lower, upper, pvalue, rows)
        for (start, end, rows, _), (effect, _, lower, upper, pvalue) in zip(
            answers[0], answers[1].tolist(), strict=True
        )
    ]


def _band(points: np.ndarray, tested: np.ndarray) -> tuple[list[float], list[float]]:
    """A curve's band: as many standard errors to each side as its largest change's interval has.

    That is the pointwise interval, unless a search chose the terms. It then reaches further on the
    side of zero, and is exact only for a straight line.
    """
    effects, errors = points.T
    tested = tested[tested[:, 1] > 0]
    inward = outward = 0.0 if (errors == 0).all() else math.nan
    if len(tested):
        effect, error, lower, upper, _ = tested[np.abs(tested[:, 0]).argmax()]
        inward, outward = ((effect - lower) / error, (upper - effect) / error)[
            :: 1 if effect > 0 else -1
        ]
    with np.errstate(invalid="ignore"):
        below = np.where(errors == 0, 0.0, errors * np.where(effects > 0, inward, outward))
        above = np.where(errors == 0, 0.0, errors * np.where(effects > 0, outward, inward))
    return (effects - below).tolist(), (effects + above).tolist()
