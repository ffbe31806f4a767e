"""Errors on rows that a model has not seen."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from linalg import Fit, Influence, beside, held_out_resid, metrics, quiet_ols
from olskit.design import Design, notes_on, open_data, read_formula, solve
from olskit.formula import Term, column_of
from olskit.model_selection.folds import Fold, fold_column, is_loo, make_folds
from olskit.model_selection.units import copy_notes, find_copies, joined
from olskit.models import BASELINE, LogScale, error_table, log_scale
from olskit.support.messages import Note, counted, listing, show


class HeldOut(NamedTuple):
    predictions: np.ndarray
    unseen: int  # rows with a level that the training rows lack
    skipped: set[str]  # the terms that those rows were predicted without

    @property
    def notes(self) -> list[Note]:
        rows, terms = counted(self.unseen, "held-out row"), listing(sorted(self.skipped))
        text = (
            f"predicted {rows} without {terms}, for a level or pattern that the training rows lack"
        )
        brief = (
            f"in measuring the error, {rows} had a value unlike any in the other rows, so the "
            "terms that need it were left out of those predictions"
        )
        return [Note(text, brief=brief)] if self.unseen else []


def cross_validate(
    formulas: str | Sequence[str] | Mapping[str, str],
    data: Any,
    folds: Any = 10,
    *,
    seed: int = 0,
    weights: Any = None,
    original_scale: bool = False,
) -> pd.DataFrame:
    """A row of errors for each formula, pooled over the same folds, and one for the baseline.

    `folds` is a number, "loo", a column's name, a label for each row, (train, test) pairs of
    positions, or a scikit-learn splitter. A log response is scored in its own units if
    `original_scale` is set, or if it is compared with the response itself.
    """
    data, read = open_data(data, whole=True)
    assert isinstance(data, pd.DataFrame)
    formulas = [formulas] if isinstance(formulas, str) else formulas
    named = formulas if isinstance(formulas, Mapping) else {text: text for text in formulas}
    if not named:
        raise ValueError("cross_validate takes one formula or more")
    parsed = [read_formula(text, data, weights, fold_column(folds)) for text in named.values()]
    shared = {n: column_of(data, n) for f in parsed for n in f.columns} if len(parsed) > 1 else {}
    designs = [Design(formula, data, weights, shared) for formula in parsed]
    scales, first = _common_scales(designs, original_scale), designs[0]
    copies = (
        _shared_copies(designs) if isinstance(folds, int | np.integer) or is_loo(folds) else None
    )
    split = make_folds(folds, seed, first, joined(None, copies))
    actual = scales[0].back(first.y) if scales[0] else first.y
    rows, notes = {}, [note for f in parsed for note in notes_on(f, read, weights, folds)]
    for name, design, scale in zip(named, designs, scales, strict=True):
        held_out = predict_folds(design, split, scale)
        notes += design.notes + held_out.notes
        rows[name] = score(actual, held_out.predictions, split, first.weights) | {
            "unseen": held_out.unseen
        }
    baseline = training_means(actual, split, first.weights)
    rows[BASELINE] = score(actual, baseline, split, first.weights) | {"unseen": 0}
    show(notes + copy_notes(copies))
    return error_table(rows, (scales[0] or first.formula.response).name)


def _shared_copies(designs: list[Design]) -> np.ndarray | None:
    inputs = {name: design.table[name] for design in designs for name in design.formula.inputs}
    return find_copies(designs[0].y, inputs.values())


def score(
    actual: np.ndarray, predictions: np.ndarray, folds: list[Fold], weights: np.ndarray | None
) -> dict[str, float]:
    rows = np.concatenate([fold.test for fold in folds])
    errors = metrics.errors(actual[rows], predictions, None if weights is None else weights[rows])
    return errors | {"nobs": len(rows)}


def training_means(actual: np.ndarray, folds: list[Fold], weights: np.ndarray | None) -> np.ndarray:
    weights = np.ones(len(actual)) if weights is None else weights
    sums = np.array([actual * weights, weights])
    sizes = np.array([len(fold.test) for fold in folds])
    numbers, rows = np.repeat(np.arange(len(folds)), sizes), np.concatenate([f.test for f in folds])
    trained = np.array([each.sum() - np.bincount(numbers, each[rows], len(folds)) for each in sums])
    for number, fold in enumerate(folds):
        if fold.train is not None:
            trained[:, number] = sums[:, fold.train].sum(axis=1)
    return (trained[0] / trained[1])[numbers]


def refit_and_predict(design: Design, fold: Fold, scale: LogScale | None = None) -> HeldOut:
    """Predict a fold from its training rows alone.

    A row that they cannot speak for, such as one with a level that they lack, is predicted
    by the model without the term at fault.
    """
    train = fold.training_rows(len(design.y))
    if not len(train):
        raise ValueError("a fold leaves no rows to train on")
    if design.encoder.learned:
        design = _relearned(design, train)
    weights = None if design.weights is None else design.weights[train]
    if design.encoder.ridge_groups:  # whose ridges are learned anew
        fit = solve(design.of_rows(train))
    else:
        fit = quiet_ols(design.X[train], design.y[train], design.intercept, weights)
    new = design.X[fold.test]
    violated = fit.estimates.violated_dependency(new)
    predictions, unseen = np.full(len(new), np.nan), violated >= 0
    predictions[~unseen] = fit.predict(new[~unseen])
    if scale:
        relative = (
            None
            if design.weights is None
            else design.weights[fold.test] / np.median(design.weights[train])
        )
        predictions = scale.back(
            predictions, scale.for_weights(scale.smearing(fit.resid, weights), relative)
        )
    if not unseen.any():
        return HeldOut(predictions, 0, set())
    last = int(violated.max())
    culprit = next(term for term, columns in design.encoder.columns.items() if last in columns)
    rest = refit_and_predict(_without(design, culprit), Fold(fold.test[unseen], train), scale)
    predictions[unseen] = rest.predictions
    return HeldOut(predictions, int(unseen.sum()), rest.skipped | {culprit.name})


def pooled(parts: Sequence[HeldOut]) -> HeldOut:
    predictions, unseen, skipped = zip(*parts, strict=True)
    return HeldOut(np.concatenate(predictions), sum(unseen), set().union(*skipped))


def predict_folds(design: Design, folds: list[Fold], scale: LogScale | None) -> HeldOut:
    """In closed form from one fit where that is exact, and by refitting elsewhere."""
    is_plain = not (scale or design.encoder.ridge_groups) and all(
        fold.train is None for fold in folds
    )
    fit = quiet_ols(design.X, design.y, design.intercept, design.weights) if is_plain else None
    if fit is None or not _learning_is_idle(design, fit):
        return pooled([refit_and_predict(design, fold, scale) for fold in folds])
    rows = np.concatenate([fold.test for fold in folds])
    if is_single := all(len(fold.test) == 1 for fold in folds):
        resid = Influence(fit).leave_one_out_resid[rows]
    else:
        resid = np.concatenate(held_out_resid(fit, [fold.test for fold in folds]))
    predictions, parts = design.y[rows] - resid, []
    if is_single and (term := design.encoder.sole_absorbed):
        # A row with a level to itself is predicted without the factor, and there may be thousands.
        codes = design.X.levels.codes + 1
        if (alone := np.flatnonzero(np.bincount(codes)[codes[rows]] == 1)).size:
            rest = predict_folds(_without(design, term), [folds[j] for j in alone], None)
            predictions[alone] = rest.predictions
            parts.append(HeldOut(rest.predictions, len(alone), rest.skipped | {term.name}))
    ends = np.cumsum([len(fold.test) for fold in folds])
    for number in np.unique(np.searchsorted(ends, np.flatnonzero(np.isnan(predictions)), "right")):
        parts.append(part := refit_and_predict(design, folds[number]))
        predictions[ends[number] - len(part.predictions) : ends[number]] = part.predictions
    return pooled([HeldOut(predictions, 0, set()), *parts])._replace(predictions=predictions)


def _learning_is_idle(design: Design, fit: Fit) -> bool:
    """Whether the columns span the same whatever rows their transforms learn from.

    So it is with `poly` or `center` beside an intercept, but not with knots at quantiles.
    """
    if any(node.moves_knots for node in design.encoder.learned):
        return False
    learned, count, random = design.encoder.learned, len(design.y), np.random.default_rng(0)
    moved = [
        term
        for term in design.formula.terms
        if any(node in learned for factor in term.variables for node in factor.expression.nodes())
    ]
    for _ in range(2 * bool(moved)):
        try:
            other = _relearned(design, random.permutation(count)[: count * 2 // 3])
        except ValueError:  # too few different values are left
            return False
        columns = beside(design.X, other.X[:, other.encoder.columns_of(moved)])
        if quiet_ols(columns, design.y, design.intercept, design.weights).rank != fit.rank:
            return False
    return True


def _relearned(design: Design, rows: np.ndarray) -> Design:
    table = {name: column.iloc[rows] for name, column in design.table.items()}
    return design.recoded(design.encoder.relearned(table))


def _without(design: Design, culprit: Term) -> Design:
    return design.with_terms([term for term in design.formula.terms if term != culprit])


def _common_scales(designs: list[Design], original_scale: bool) -> list[LogScale | None]:
    responses = [design.formula.response for design in designs]
    if len({response.expression for response in responses}) == 1 and not original_scale:
        return [None] * len(designs)
    scales = [log_scale(response) for response in responses]
    unlogged = zip(responses, scales, strict=True)
    targets = {scale.target if scale else response.expression for response, scale in unlogged}
    if len(targets) > 1:
        names = listing(dict.fromkeys(response.name for response in responses))
        raise ValueError(f"errors in different responses cannot be compared: {names}")
    return scales
