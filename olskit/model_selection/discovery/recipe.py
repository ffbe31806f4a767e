"""Everything that `discover` learns, as one function of the rows, so that a fold can repeat it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from olskit.formula import Formula
from olskit.model_selection.discovery.columns import CATEGORY, DATE, Column
from olskit.model_selection.discovery.screen import Screen
from olskit.model_selection.discovery.shortlist import Shortlist, shortlist
from olskit.model_selection.folds import Fold
from olskit.model_selection.term_search import Budget, TermSearch
from olskit.models import (
    Design,
    Policy,
    Results,
    finite_numbers,
    fit_design,
    read_formula,
)

_MOST_ROWS = 20_000  # on which shapes are found; the choice and the fit use all
_MANY_ROWS = 1000  # with which three folds tell as much as five
_WORTH_A_LOG = 0.03  # of the mean squared error
_LEAST_TO_FOLD = 20  # rows
_BENDS = ("maximum(", "minimum(", "clip(")
_BEYOND = 0.1  # of an input's usual range: how far past the data a prediction follows it


class Trial(NamedTuple):
    """How a response did on held-out rows."""

    squares: np.ndarray  # of the errors, in the target's own units, times the weights
    widening: float  # that would have made the 95% intervals cover 95%


@dataclass(frozen=True)
class Recipe:
    table: pd.DataFrame  # the rows that have the target
    columns: Mapping[Any, Column]
    screen: Screen
    rows: np.ndarray  # those to use of the three above; what follows has only these
    responses: Mapping[str, np.ndarray]  # as a formula spells them: the target, and perhaps its log
    outcomes: np.ndarray
    weights: np.ndarray | None
    twins: np.ndarray  # the same number for rows that are the same
    keep: list[Any]
    straight: bool
    seed: int

    def on(self, rows: np.ndarray) -> "Recipe":
        return replace(
            self,
            rows=self.rows[rows],
            responses={text: y[rows] for text, y in self.responses.items()},
            outcomes=self.outcomes[rows],
            weights=None if self.weights is None else self.weights[rows],
            twins=self.twins[rows],
        )

    def folds(self, count: int, seed: int) -> list[Fold]:
        """A row's duplicates stay with it, or it would be predicted from itself."""
        codes, distinct = pd.factorize(self.twins)
        if len(distinct) < 2:
            raise ValueError("cross-validation needs at least 2 different rows")
        count = min(count, len(distinct))
        labels = (np.random.RandomState(seed).permutation(len(distinct)) % count)[codes]
        return [Fold(np.flatnonzero(labels == label)) for label in range(count)]

    @property
    def trial_folds(self) -> int:
        return 3 if len(self.rows) >= _MANY_ROWS else 5

    def sample(self) -> "Recipe":
        if (count := len(self.rows)) <= _MOST_ROWS:
            return self
        rows = np.random.default_rng(self.seed).permutation(count)[:_MOST_ROWS]
        # Terms allow only for the gaps and infinities that the sample shows.
        for values in (c.numbers[self.rows] for c in self.columns.values() if c.kind != CATEGORY):
            for odd in (np.isnan(values), np.isposinf(values), np.isneginf(values)):
                if not odd[rows].any():
                    rows = np.r_[rows, np.flatnonzero(odd)[:1]]
        return self.on(np.sort(rows))

    def shortlist(self, response: str) -> Shortlist:
        own = self.sample()
        y, weights = own.responses[response], own.weights
        columns = {
            n: self.columns[n].on(own.rows) for n in self.screen.passing(own.rows, y, weights)
        }
        screened_out = len(self.columns) - len(columns)
        return shortlist(columns, y, weights, self.keep, self.straight, screened_out)

    def table_for(self, formula: Formula) -> pd.DataFrame:
        return self.table[formula.columns].iloc[self.rows]

    def design(self, response: str, listed: Shortlist) -> Design:
        formula = read_formula(f"{response} ~ {' + '.join(listed.terms) or 1}", self.table)
        return Design(formula, self.table_for(formula), self.weights)

    def model(self, response: str, choose: Callable[[Design, list[str]], Design]) -> Results:
        design = self.design(response, listed := self.shortlist(response))
        model = fit_design(choose(design, listed.kept) if listed.terms else design)
        model.policy = self.policy(model)
        return model

    def policy(self, model: Results, widening: float = 1.0) -> Policy:
        fences, terms = [], model.encoder.formula.terms
        bent = {
            n for t in terms if t.name.startswith(_BENDS) or len(t.factors) > 1 for n in t.columns
        }
        for name in model.encoder.formula.inputs:
            kind, column, _ = self.columns[name].on(self.rows)
            if column.dtype.kind in "iufM" and kind != CATEGORY:
                least, low, high, most = np.quantile(finite_numbers(column), [0, 0.01, 0.99, 1])
                margin = (high - low) * (1.0 if kind == DATE else _BEYOND)  # dates only go on
                margin *= name not in bent  # the slope at a curve's end rests on few rows
                fences.append((name, float(least - margin), float(most + margin)))
        return Policy(True, fences, widening)

    def best_response(self, tick: Callable[[], object] = int) -> tuple[str, float]:
        """With the widening of its intervals. The log must win by a standard error."""
        plain, *logs = self.responses
        if len(np.unique(self.twins)) < _LEAST_TO_FOLD:
            return plain, 1.0
        sample = self.sample()
        trials = {response: sample._trial(response, tick) for response in self.responses}
        for log in logs:
            least = _WORTH_A_LOG * trials[plain].squares.mean()
            saved = trials[plain].squares - trials[log].squares
            if saved.mean() > max(saved.std() / np.sqrt(len(saved)), least):
                return log, trials[log].widening
        return plain, trials[plain].widening

    def _trial(self, response: str, tick: Callable[[], object]) -> Trial:
        squares, ratios = np.empty((2, len(self.rows)))
        for fold in self.folds(self.trial_folds, self.seed):
            model = self.on(fold.training_rows(len(squares))).model(response, _by_steps)
            own = self.on(fold.test)
            weights = np.ones(len(fold.test)) if own.weights is None else own.weights
            raw = model.quiet_prediction(own.table_for(model.encoder.formula), False, own.weights)
            predicted = raw.predicted_mean
            if scale := model.log_scale:
                smearing = scale.for_weights(model.smearing, weights / model.typical_weight)
                predicted = scale.back(predicted, smearing)
            squares[fold.test] = weights * (own.outcomes - predicted) ** 2
            reach = raw.conf_int(obs=True)[:, 1] - raw.predicted_mean
            with np.errstate(divide="ignore", invalid="ignore"):
                ratios[fold.test] = np.abs(own.responses[response] - raw.predicted_mean) / reach
            tick()
        ratios = ratios[np.isfinite(ratios)]
        return Trial(squares, float(np.quantile(ratios, 0.95)) if len(ratios) >= 100 else 1.0)

    def predicted_by(self, model: Results) -> np.ndarray:
        """In the target's own units."""
        table = self.table_for(model.encoder.formula)
        return model.quiet_prediction(table, True, self.weights).predicted_mean


def choosing(
    method: str,
    criterion: str,
    budget: Budget,
    searches: float,
    min_size: int = 0,
    max_size: int | None = None,
) -> Callable[[Design, list[str]], Design]:
    def choose(design: Design, kept: list[str]) -> Design:
        least = min(min_size, len(design.formula.terms))  # a fold may offer fewer
        search = TermSearch(design, method, least, max_size, kept, True)
        found = search.run(np.arange(len(design.y)), criterion, budget, searches)
        return search.design.with_terms(search.terms_of(found.best()))

    return choose


_by_steps = choosing("forward", "bic", Budget(None), 1)
