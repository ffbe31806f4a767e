"""`select`: choose the terms of a model, and say how far the choice can be trusted."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

import selection
from olskit.design import Design, as_frame, read_formula, snapshot
from olskit.messages import counted, listing, note
from olskit.results import Results
from olskit.scales import LogScale
from olskit.search import Budget, TermSearch
from olskit.splitting import Fold, fold_column, make_folds
from olskit.summary import html_notes, html_table, text_notes, text_table
from olskit.validation import (
    BASELINE,
    HeldOut,
    pooled,
    refit_and_predict,
    report_unseen,
    score,
    training_means,
)
from selection import check_count
from selection import CRITERIA, best_of

LABELS = {
    "aic": "AIC",
    "aicc": "AICc",
    "bic": "BIC",
    "cp": "Mallows' Cp",
    "rsquared_adj": "adjusted R²",
    "cv": "cross-validated MSE",
}
_TABLE_SECONDS = 3.0  # for the best model of every size, once the choice itself is made
_SELECTED = (
    "The terms were selected on these rows. The p-values and intervals ignore the selection, "
    "and so overstate the evidence."
)


def select(
    formula: str,
    data: Any,
    method: str = "exact",
    criterion: str = "bic",
    *,
    max_size: int | None = None,
    keep: Sequence[str] = (),
    hierarchy: bool = True,
    weights: Any = None,
    folds: Any = 10,
    seed: int = 0,
    time_limit: float | None = 60.0,
    progress: bool | None = None,
) -> "Selection":
    """Choose among a formula's terms. A factor enters whole, and counts as one term.

    method: "exact", "forward" or "backward".
    criterion: "aic", "aicc", "bic", "cp", "rsquared_adj", or "cv" to repeat the search in `folds`.
    keep: terms that must be in.
    hierarchy: whether an interaction needs its margins.
    progress: whether to show a bar; by default, only on a terminal.
    """
    data, criterion = snapshot(as_frame(data)), str(criterion).lower()
    if criterion not in LABELS:
        raise ValueError(f"criterion must be one of {', '.join(LABELS)}, not {criterion!r}")
    design = Design(read_formula(formula, data, weights, fold_column(folds)), data, weights)
    if max_size is not None:
        check_count("max_size", max_size, 0)
    elif len(design.y) <= design.X.shape[1] + 1 and len(design.formula.terms) > len(design.y) // 2:
        max_size = max(len(design.y) // 2, len(keep))
        note(
            "with no more rows than columns, large models fit any response; trying up to "
            f"{max_size} terms"
        )
    search = TermSearch(design, method, max_size, keep, hierarchy)
    return Selection(
        search,
        criterion,
        partial(make_folds, data=data, design=design),
        folds,
        seed,
        time_limit,
        progress,
    )


class Selection:
    """`table` has the best model of each size; `terms` and `model` are the chosen one's.

    `proven` says that no allowed model is better by the criterion. If a search was stopped,
    `gap` is the fraction by which a rival's residual sum of squares might yet be lower, and
    `interrupted` says whether Ctrl-C stopped it.
    """

    def __init__(
        self,
        search: TermSearch,
        criterion: str,
        split: Any,
        folds: Any,
        seed: int,
        time_limit: float | None,
        progress: bool | None,
    ) -> None:
        self._search, self._split, self._time_limit, self._progress = (
            search,
            split,
            time_limit,
            progress,
        )
        self.criterion, self.method = criterion, search.method
        self.candidates = [term.name for term in search.design.formula.terms]
        budget, self.interrupted = Budget(time_limit), False
        if criterion == "cv":
            chosen, decisive = self._choose_by_cross_validation(split(folds, seed), budget)
        else:
            chosen, decisive = self._choose_by_criterion(budget)
        self.proven, self.gap = decisive.proven, decisive.gap
        terms = search.terms_of(chosen)
        self.size, self.terms = len(terms), [term.name for term in terms]
        if self.method == "exact" and not self.proven:
            note(self.verdict)
        self.model = Results(search.design.with_terms(terms), remarks=[_SELECTED])
        self.formula = self.model.formula

    @property
    def verdict(self) -> str:
        if self.method != "exact":
            return f"{self.method} search does not try every model, so a better one may exist"
        if self.proven:
            return "the search ruled out every other model" + " of this size" * (
                self.criterion == "cv"
            )
        return (
            "the search was stopped, so the choice is not proven: the remaining gap is "
            f"{self.gap:.1%}"
        )

    def stability(
        self, resamples: int = 200, *, seed: int = 0, time_limit: float | None = 60.0
    ) -> pd.Series:
        """The share of bootstrap samples in which the same search chooses each term."""
        check_count("resamples", resamples, 1)
        search, random, budget = self._search, np.random.default_rng(seed), Budget(time_limit)
        count, votes, stopped = len(search.design.y), Counter[str](), 0
        for left in self._bar(range(resamples, 0, -1), "resamples"):
            found, subset = self._choose_again(random.integers(count, size=count), budget, left)
            votes.update(term.name for term in search.terms_of(subset))
            stopped += self.method == "exact" and not found.proven
        if stopped:
            note(
                f"the search ran out of time in {counted(stopped, 'resample')}, and took its "
                "best so far"
            )
        shares = {name: votes[name] / resamples for name in self.candidates}
        return pd.Series(shares, name="share").sort_values(ascending=False, kind="stable")

    def predict_folds(self, folds: list[Fold], scale: LogScale | None = None) -> HeldOut:
        """Predict each fold by a search and a fit that never see it."""
        design, budget, parts = self._search.design, Budget(self._time_limit), []
        for number, fold in enumerate(self._bar(folds, "folds")):
            subset = self._choose_again(
                fold.training_rows(len(design.y)), budget, len(folds) - number
            )[1]
            parts.append(
                refit_and_predict(design.with_terms(self._search.terms_of(subset)), fold, scale)
            )
        return pooled(parts)

    def cross_validate(self, folds: Any = 10, *, seed: int = 0) -> pd.DataFrame:
        """The errors of the whole procedure, with the search repeated inside each fold."""
        design, split = self._search.design, self._split(folds, seed)
        report_unseen(held_out := self.predict_folds(split))
        predictions = {
            "selected": held_out.predictions,
            BASELINE: training_means(design.y, split, design.weights),
        }
        rows = [score(design.y, values, split, design.weights) for values in predictions.values()]
        return pd.DataFrame(rows, list(predictions))

    def plot_criterion(self, ax: Any = None) -> Any:
        import plots

        values = self.table["cv_mse" if self.criterion == "cv" else self.criterion]
        return plots.criterion_by_size(
            values.index, values, self.size, name=LABELS[self.criterion], ax=ax
        )

    def plot_terms(self, ax: Any = None) -> Any:
        import plots

        names = self.candidates
        included = [np.isin(names, terms) for terms in self.table["terms"]]
        return plots.terms_by_size(list(self.table.index), names, included, self.size, ax=ax)

    def __repr__(self) -> str:
        return f"{text_table(self.changes())}\n\n{text_notes(self._notes())}"

    def _repr_html_(self) -> str:
        return html_table(self.changes()) + html_notes(self._notes())

    def changes(self) -> pd.DataFrame:
        """A short table, in which each size lists only how its terms differ from the last."""
        sets, changes = [(), *self.table["terms"]], []
        for before, after in pairwise(sets):
            moves = [f"+ {t}" for t in after if t not in before] + [
                f"- {t}" for t in before if t not in after
            ]
            changes.append(listing(moves, most=6))
        columns = ["rsquared", "cv_mse" if self.criterion == "cv" else self.criterion]
        columns += ["gap"] * bool((self.table["gap"] > 0).any())
        marks = ["*" * (size == self.size) for size in self.table.index]
        return self.table[columns].assign(**{"": marks, "change": changes})

    def _notes(self) -> list[str]:
        return [
            f"* Chosen by {LABELS[self.criterion]}: {self.formula}",
            self.verdict.capitalize() + ".",
        ]

    def _choose_by_criterion(
        self, budget: Budget
    ) -> tuple[selection.Subset, selection.SearchResult]:
        decisive = by_size = self._run_with_bar(self.criterion, budget, 1.25)
        candidates = [subset for size in decisive for subset in decisive.ranked(size)]
        if self.method == "exact":
            seconds = 0.0 if decisive.interrupted else budget.share(1)
            by_size = self._search.run(
                None, None, Budget(None if seconds is None else min(seconds, _TABLE_SECONDS))
            )
            candidates += [] if decisive.proven else by_size.values()
        self.interrupted = decisive.interrupted or by_size.interrupted
        chosen = best_of(candidates, self.criterion)
        self._tabulate(by_size, {**by_size, chosen.size: chosen})
        return chosen, decisive

    def _choose_by_cross_validation(
        self, folds: list[Fold], budget: Budget
    ) -> tuple[selection.Subset, selection.SearchResult]:
        search, design = self._search, self._search.design
        found = self._run_with_bar(None, budget, 3)
        if found.interrupted:
            raise KeyboardInterrupt
        parts: dict[int, list[Any]] = {size: [] for size in found}
        for number, fold in enumerate(self._bar(folds, "folds")):
            inner = search.run(fold.training_rows(len(design.y)), None, budget, len(folds) - number)
            for size, held_out in parts.items():
                subset = _nearest(inner, size)
                held_out.append(refit_and_predict(design.with_terms(search.terms_of(subset)), fold))
        errors = {
            size: score(design.y, pooled(held_out).predictions, folds, design.weights)
            for size, held_out in parts.items()
        }
        self._tabulate(found, dict(found))
        for name in ("mse", "rsquared"):
            self.table[f"cv_{name}"] = [errors[size][name] for size in self.table.index]
        size = min(errors, key=lambda size: errors[size]["mse"])
        report_unseen(pooled(parts[size]))
        return found[size], found

    def _choose_again(
        self, rows: np.ndarray, budget: Budget, searches: int
    ) -> tuple[selection.SearchResult, selection.Subset]:
        """On other rows. A size chosen by cross-validation is held fixed."""
        if self.criterion == "cv":
            found = self._search.run(rows, None, budget, searches)
            return found, _nearest(found, self.size)
        found = self._search.run(rows, self.criterion, budget, searches)
        return found, found.best(self.criterion)

    def _tabulate(
        self, found: selection.SearchResult, subsets: dict[int, selection.Subset]
    ) -> None:
        rows = {}
        for size, subset in sorted(subsets.items()):
            bound = found.lower_bounds.get(size, math.nan)
            rows[size] = {
                "terms": tuple(term.name for term in self._search.terms_of(subset)),
                "df_model": len(subset.columns),
                **{name: getattr(subset, name) for name in ("ssr", "rsquared", *CRITERIA)},
                "gap": 0.0 if found.proven else max(1 - bound / (subset.ssr or 1.0), 0.0),
            }
        self.table = pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="size"))

    def _run_with_bar(
        self, criterion: str | None, budget: Budget, searches: float
    ) -> selection.SearchResult:
        limit = budget.share(searches)
        clock = (
            "{l_bar}{bar}| {n:.0f} of {total:.0f} s{postfix}"
            if limit
            else "{desc}: {elapsed}{postfix}"
        )
        with self._bar(None, "searching", total=limit, bar_format=clock) as bar:

            def show(state: selection.Progress) -> None:
                bar.set_postfix_str(f"gap {state.gap:.1%}", refresh=False)
                bar.update(min(state.elapsed, limit or math.inf) - bar.n)

            return self._search.run(None, criterion, budget, searches, show)

    def _bar(self, items: Any, label: str, **options: Any) -> Any:
        hidden = None if self._progress is None else not self._progress
        return tqdm(items, label, leave=False, delay=0.5, disable=hidden, **options)


def _nearest(found: selection.SearchResult, size: int) -> selection.Subset:
    """Fewer rows may allow fewer sizes."""
    return found[min(found, key=lambda other: abs(other - size))]
