"""Analysis of variance, and tables that compare models."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

import linalg
from linalg import f_tail, quiet_ols
from olskit.formula import Term
from olskit.messages import Note, show
from olskit.models.design import Design
from olskit.models.results import Results


class _Squares(NamedTuple):
    df: int
    total: float
    given: list[Term]


def anova_lm(*models: Results, typ: int | str = 1, test: str = "F") -> pd.DataFrame:
    """For one model, a row for each term; for several, F tests of each against the one before.

    `typ` 1 adds the terms in the order written; 2 tests each given all that do not contain it.
    The tests use the largest model's robust errors, and allow for its selection.
    """
    if not models or not all(isinstance(model, Results) for model in models):
        raise ValueError("anova_lm takes fitted models, such as ols(...).fit()")
    if typ not in (1, 2, "I", "II") or test != "F":
        raise ValueError(f"typ must be 1 or 2 and test 'F', not {typ!r} and {test!r}")
    if len(models) > 1:
        return _nested(models)
    model, design, fit = models[0], models[0].design, models[0].fit
    rows = {}
    squares = _sequential(design) if typ in (1, "I") else _marginal(design, fit)
    for term, (df, total, given) in squares.items():
        fvalue = _f(total, df, fit)
        verdict = fvalue, f_tail(fvalue, df, fit.df_resid)
        if not _is_classical(model):
            verdict = model.test_terms([term], given)[:2]
        rows[term.name] = df, total, total / df if df else np.nan, *verdict
    table = pd.DataFrame(
        [*rows.values(), (fit.df_resid, fit.ssr, fit.mse_resid, np.nan, np.nan)],
        [*rows, "Residual"],
        ["df", "sum_sq", "mean_sq", "F", "PR(>F)"],
    )
    return table if typ in (1, "I") else table[["sum_sq", "df", "F", "PR(>F)"]]


def compare(*models: Results | Mapping[str, Results] | Sequence[Results]) -> pd.DataFrame:
    """A row for each model, named by its formula or by its key in a dict."""
    named: list[tuple[str, Results]] = []
    for item in models:
        if isinstance(item, Mapping):
            named += item.items()
        else:
            named += [(m.formula, m) for m in ([item] if isinstance(item, Results) else item)]
    if not named:
        raise ValueError("compare takes one fitted model or more")
    fields = ["nobs", "df_model", "rsquared", "rsquared_adj", "sigma", "aic", "bic"]
    rows = [[getattr(model, field) for field in fields] for _, model in named]
    table = pd.DataFrame(rows, [name for name, _ in named], fields)
    if difference := next(filter(None, (_difference(named[0][1], m) for _, m in named)), None):
        show(
            [
                Note(
                    f"AIC and BIC are left out, because the models {difference}",
                    "use cross_validate",
                )
            ]
        )
        table[["aic", "bic"]] = np.nan
    return table


def _fit(design: Design, terms: Sequence[Term]) -> linalg.Fit:
    return quiet_ols(
        design.X[:, design.encoder.columns_of(terms)], design.y, design.intercept, design.weights
    )


def _sequential(design: Design) -> dict[Term, _Squares]:
    order: dict[Term, None] = {}
    by_size = sorted(design.formula.terms, key=lambda term: len(term.factors))
    for term in design.formula.terms:  # an interaction's coding assumes that its margins are in
        margins = filter(term.contains, by_size) if len(term.factors) > 1 else ()
        order |= dict.fromkeys([*margins, term])
    ends = np.cumsum([len(design.encoder.columns[term]) for term in order], dtype=int)
    parts = np.split(_fit(design, list(order)).sequential_squares, ends)
    return {term: _total(parts[j], list(order)[:j]) for j, term in enumerate(order)}


def _marginal(design: Design, fit: linalg.Fit) -> dict[Term, _Squares]:
    squares = {}
    for term, columns in design.encoder.columns.items():
        given = [
            other for other in design.formula.terms if other != term and not other.contains(term)
        ]
        claims = fit.claims_beyond(design.encoder.columns_of(given), columns)
        squares[term] = _Squares(fit.count_of(claims), float(claims.misses @ claims.misses), given)
    return squares


def _total(squares: np.ndarray, given: list[Term]) -> _Squares:
    return _Squares(int(np.isfinite(squares).sum()), float(np.nansum(squares)), given)


def _is_classical(model: Results) -> bool:
    return model.cov_type == "nonrobust" and not model.selective


def _f(squares: float, df: int, largest: linalg.Fit) -> float:
    with np.errstate(divide="ignore", invalid="ignore"):
        return float(np.float64(squares) / (df or np.nan) / largest.mse_resid)


def _nested(models: Sequence[Results]) -> pd.DataFrame:
    largest = min(models, key=lambda model: model.df_resid)
    rows = [(models[0].df_resid, models[0].ssr, 0, np.nan, np.nan, np.nan)]
    for before, after in pairwise(models):
        if difference := _difference(before, after):
            raise ValueError(f"an ANOVA cannot compare models that {difference}")
        small, large = sorted((before, after), key=lambda model: -model.df_resid)
        if not _is_nested(small.design, large):
            raise ValueError(
                f"the models are not nested: '{small.formula}' is no special case of "
                f"'{large.formula}'"
            )
        df, squares = before.df_resid - after.df_resid, before.ssr - after.ssr
        fvalue = _f(squares, df, largest.fit)
        verdict = fvalue, f_tail(fvalue, abs(df), largest.df_resid)
        if not _is_classical(largest):
            verdict = largest.wald(largest.fit.claims_between(small.fit, large.fit))[:2]
        rows.append((after.df_resid, after.ssr, df, squares, *verdict))
    return pd.DataFrame(rows, columns=["df_resid", "ssr", "df_diff", "ss_diff", "F", "Pr(>F)"])


def _difference(first: Results, second: Results) -> str | None:
    a, b = first.design, second.design
    if not a.index.equals(b.index):
        return f"were fitted on different rows ({len(a.index)} and {len(b.index)})"
    if not np.array_equal(a.y, b.y):
        return "have different responses"
    weights = [np.ones(len(a.y)) if design.weights is None else design.weights for design in (a, b)]
    return None if np.array_equal(weights[0], weights[1]) else "have different weights"


def _is_nested(small: Design, large: Results) -> bool:
    """Whether the small model's columns add no rank to the large one's."""
    design = large.design
    ones = np.ones((len(design.y), int(small.intercept)))
    both = quiet_ols(
        linalg.beside(design.X, ones, small.X), design.y, design.intercept, design.weights
    )
    return both.rank == large.fit.rank
