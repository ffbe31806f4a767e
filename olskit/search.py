"""Subset search by whole terms, on any rows of a design."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import selection
from olskit.design import Design
from olskit.formula import Term
from selection import check_time_limit

METHODS: dict[str, Callable[..., selection.SearchResult]] = {
    "exact": selection.best_subsets,
    "forward": selection.forward,
    "backward": selection.backward,
}


class Budget:
    """A time limit that several searches share."""

    def __init__(self, seconds: float | None) -> None:
        check_time_limit(seconds)
        self.left = seconds

    def share(self, searches: float) -> float | None:
        return None if self.left is None else max(self.left, 0.0) / searches

    def spend(self, seconds: float) -> None:
        if self.left is not None:
            self.left -= seconds


class TermSearch:
    def __init__(
        self,
        design: Design,
        method: str,
        max_size: int | None,
        keep: Sequence[str],
        hierarchy: bool,
    ) -> None:
        if method not in METHODS:
            raise ValueError(f"method must be one of {', '.join(METHODS)}, not {method!r}")
        self.design = design = design.recoded(design.encoder.standalone(hierarchy))
        self.method, self.max_size = method, max_size
        self.terms = terms = list(design.encoder.columns)
        if not terms:
            raise ValueError("the formula has no terms to choose among")
        if max_size is not None and max_size > len(terms):
            self.max_size = None
        self.keep = design.columns_of(
            map(design.find_term, [keep] if isinstance(keep, str) else keep)
        )
        self.requires = {
            group: margins
            for group, term in enumerate(terms)
            if hierarchy and len(term.factors) > 1
            if (margins := [other for other, margin in enumerate(terms) if term.contains(margin)])
        }

    def run(
        self,
        rows: np.ndarray | None,
        criterion: str | None,
        budget: Budget,
        searches: float = 1,
        progress: Callable[[selection.Progress], object] | None = None,
    ) -> selection.SearchResult:
        """Search some rows, or all, in one of the `searches` equal shares of the time left."""
        design, chosen = self.design, slice(None) if rows is None else rows
        X, y = design.X[chosen], design.y[chosen]
        options: dict[str, Any] = {
            "max_size": self.max_size,
            "keep": self.keep,
            "groups": [list(columns) for columns in design.encoder.columns.values()],
            "weights": None if design.weights is None else design.weights[chosen],
            "requires": self.requires,
            "intercept": design.intercept,
        }
        spent = [0.0]  # by the search's own clock, which leaves out compiling

        def report(state: selection.Progress) -> None:
            spent[0] = state.elapsed
            if progress:
                progress(state)

        options["criterion"] = criterion
        if self.method == "exact":
            options |= {
                "time_limit": budget.share(searches),
                "progress": report,
            }
        found = METHODS[self.method](X, y, **options)
        budget.spend(spent[0])
        if found.interrupted and rows is not None:
            raise KeyboardInterrupt  # half a set of folds or resamples is of no use
        return found

    def terms_of(self, subset: selection.Subset) -> list[Term]:
        """In the order written."""
        chosen = {self.terms[group] for group in subset.groups}  # type: ignore[call-overload]
        return [term for term in self.design.formula.terms if term in chosen]
