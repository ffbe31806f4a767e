"""The coefficients of an event study: one for each period, and zero at the reference."""

import numpy as np
import pandas as pd

import linalg
from olskit.display.text import as_shown
from olskit.formula import Encoder, Term
from olskit.models.inference.tests import Tests
from olskit.support.messages import listing


def by_period(tests: Tests, name: str | None, alpha: float) -> tuple[pd.DataFrame, int | None]:
    """A term's `Tests.table` with a row for each level, and the place of any reference."""
    linalg.check_alpha(alpha)
    stored, encoder = tests.stored, tests.stored.encoder
    term = _only_study(encoder) if name is None else encoder.formula.find_term(name)
    columns, groups = encoder.columns[term], encoder.plan[term]
    factors = [part for part in groups[0] if part.variable in encoder.levels] if groups else []
    factors.sort(key=lambda part: "ref" not in encoder.levels[part.variable].options)
    for part in factors:
        levels = encoder.levels[part.variable]
        dummies = levels.dummies(part.full)
        if dummies is not None and levels.width(part.full) == len(columns):
            break
    else:
        raise ValueError(f"{term.name} does not have one coefficient for each level of a factor")
    names = stored.names[stored.estimates.intercept :][columns.start : columns.stop]
    table = tests.table(alpha, names).reset_index(drop=True).reindex(dummies)
    table.loc[dummies < 0, ["coef", "lower", "upper"]] = 0.0
    label = part.variable.bare_column or part.variable.name
    table.index = _periods(pd.Index(map(as_shown, levels.levels), name=label))
    return table, None if part.full else levels.baseline


def _periods(levels: pd.Index) -> pd.Index:
    """Numerals as numbers, since as text "-1" comes before "-2" and "10" before "2"."""
    if not pd.api.types.is_string_dtype(levels):
        return levels
    numbers = pd.to_numeric(levels, errors="coerce")
    return numbers if numbers.is_unique and np.isfinite(numbers).all() else levels


def _only_study(encoder: Encoder) -> Term:
    terms = [term for term in encoder.columns if term.names_reference]
    if len(terms) != 1:
        names = listing(term.name for term in terms or encoder.columns)
        raise ValueError(f"name the term to plot: one of {names}")
    return terms[0]
