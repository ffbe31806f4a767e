"""Several models side by side, as the table of a paper has them."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

import linalg
from olskit.display.csv import as_csv
from olskit.display.tables import Table
from olskit.display.text import figure
from olskit.formula import Term
from olskit.models.inference.nesting import difference
from olskit.models.inference.within import rsquared_within
from olskit.models.results import Results
from olskit.models.stored import StoredModel
from olskit.support.messages import Note, listing, show

Choice = str | re.Pattern[str]  # the name of a coefficient, a term or a column; or a pattern
Choices = Choice | Iterable[Choice]
_Owners = dict[Any, Term | None]  # the term of each coefficient; None for the intercept

_FIELDS = ["nobs", "df_model", "rsquared", "rsquared_adj", "sigma", "aic", "bic"]
_LONGEST_HEADING = 20
_STARS = (0.1, 0.05, 0.01)
_BENEATH = {"se": ["std err"], "t": ["t"], "ci": ["lower", "upper"], None: []}


class _Layout(NamedTuple):
    """What a comparison prints, beside its statistics."""

    models: Sequence[Results]
    headings: list[str]
    rows: list[Any]  # the names of the coefficients that are printed
    own_rows: list[list[Any]]  # those in which each model has its figures, if it has any
    exports_all: bool  # whether the CSV has every coefficient instead
    labels: Mapping[Any, str]
    facts: dict[str, list[str]]  # a row for each factor, and for the kind of errors
    stars: Sequence[float]
    beneath: str | None
    alpha: float
    digits: int | None

    def figures(self, of_all: bool = False) -> dict[str, pd.DataFrame]:
        """Each kind of figure, with a row for each coefficient and a column for each model."""
        tables = [
            model.tests.table(self.alpha, None if of_all else rows)
            for model, rows in zip(self.models, self.own_rows, strict=True)
        ]
        joined = pd.concat(tables, axis=1, keys=range(len(tables)), sort=False)
        joined = joined if of_all else joined.reindex(self.rows)
        return {kind: joined.xs(kind, axis=1, level=1) for kind in tables[0]}

    def cells(self) -> tuple[list[str], list[list[str]]]:
        """The labels and the text of the coefficients' rows."""
        figures = {kind: table.to_numpy() for kind, table in self.figures().items()}
        labels, lines = [], []
        for row, name in enumerate(self.rows):
            entries = [
                self._entry({kind: float(table[row, j]) for kind, table in figures.items()})
                for j in range(len(self.models))
            ]
            count = 2 if self.beneath else 1
            labels += [self.labels.get(name, name), ""][:count]
            lines += [[entry[line] for entry in entries] for line in range(count)]
        return labels, lines

    def number(self, value: Any) -> str:
        is_rounded = self.digits is not None and isinstance(value, float) and math.isfinite(value)
        return f"{value:.{self.digits}f}" if is_rounded else figure(value)

    def statistic(self, name: Any, value: Any) -> str:
        """A model without factors has a blank for its within R²."""
        return "" if name == "rsquared_within" and pd.isna(value) else self.number(value)

    def _entry(self, figures: dict[str, float]) -> tuple[str, str]:
        if math.isnan(figures["coef"]):
            return "", ""
        stars = "*" * sum(figures["p"] < level for level in self.stars)
        below = ", ".join(self.number(figures[kind]) for kind in _BENEATH[self.beneath])
        enclosed = f"[{below}]" if self.beneath == "ci" else f"({below})"
        return self.number(figures["coef"]) + stars, enclosed


class Comparison(Table):
    """It holds a row of statistics for each model. `params` and `bse` have a column for each.

    It prints and exports all three, with the models side by side.
    """

    _metadata: ClassVar = ["notes", "_layout", "_names", "_cells"]
    _layout: _Layout
    _names: pd.Index  # of the models, as they were given
    _cells: tuple[list[str], list[list[str]]]

    @property
    def params(self) -> pd.DataFrame:
        return self._side_by_side("params")

    @property
    def bse(self) -> pd.DataFrame:
        return self._side_by_side("bse")

    def as_csv(self) -> str:
        """Every digit, with a row for each figure. P-values stand in for stars."""
        if not self._is_as_made:
            return super().as_csv()
        layout = self._layout
        figures = layout.figures(layout.exports_all)
        kinds = ["coef", *_BENEATH[layout.beneath], *(["p"] if layout.stars else [])]
        labels = [layout.labels.get(name, name) for name in figures["coef"].index]
        values = np.stack([figures[kind].to_numpy() for kind in kinds], axis=1)
        names = [name if k == "coef" else f"{name} {k}" for name in labels for k in kinds]
        numbers = pd.DataFrame(values.reshape(len(names), len(self)), names, self._names)
        statistics = pd.DataFrame(self).T.rename(index=layout.labels)
        facts = pd.DataFrame(list(layout.facts.values()), list(layout.facts), self._names)
        facts = facts.rename(index=layout.labels)
        text = as_csv(pd.concat([numbers, statistics]).rename_axis(""))
        return text + as_csv(facts, with_header=False) if layout.facts else text

    def as_latex(self, booktabs: bool = True) -> str:
        return super().as_latex(booktabs)

    as_latex_tabular = as_latex

    @property
    def _is_as_made(self) -> bool:
        """Once its rows are sorted or dropped in place, it is only a table of statistics."""
        return self.index.equals(self._names)

    def _side_by_side(self, field: str) -> pd.DataFrame:
        columns = [pd.Series(np.asarray(getattr(m, field)), m.names) for m in self._layout.models]
        return pd.concat(columns, axis=1, sort=False).set_axis(self._names, axis=1)

    def _shown(self) -> pd.DataFrame:
        if not self._is_as_made:
            return super()._shown()
        layout, (labels, lines) = self._layout, self._cells
        statistics = [
            [layout.statistic(name, value) for value in values.tolist()]
            for name, values in self.items()
        ]
        return pd.DataFrame(
            [*lines, *layout.facts.values(), *statistics],
            [*labels, *(layout.labels.get(name, name) for name in [*layout.facts, *self.columns])],
            layout.headings,
        )

    def _section_starts(self) -> list[int]:
        if not self._is_as_made:
            return []
        count = len(self._cells[1])
        return [count, count + len(self._layout.facts)]


def compare(
    *models: Results | Mapping[str, Results] | Sequence[Results],
    keep: Choices | None = None,
    drop: Choices = (),
    order: Choices = (),
    rename: Mapping[Any, str] | None = None,
    factors: str | Iterable[str] = (),
    stars: bool | Sequence[float] = False,
    beneath: str | None = "se",
    alpha: float = 0.05,
    digits: int | None = None,
) -> Comparison:
    """Models side by side. They are named by their formulas, or by their keys in a dict.

    keep, drop, order: the coefficients to show, to leave out, and to put first. Each is the name of
        a coefficient, a term or a column, or a compiled regular expression; or a list of those.
    rename: labels for coefficients, factors and statistics, by the names that they are shown with.
    factors: those to show as a row of Yes and No, as big ones always are.
    stars: True for p < 0.1, 0.05 and 0.01; or other levels.
    beneath: "se", "t", "ci" for intervals at the level `alpha`, or None.
    digits: decimal places, instead of five significant digits.
    """
    names, fitted = _named(models)
    levels = _star_levels(stars)
    _check_options(beneath, alpha, digits)
    drop, order, factors = _listed(drop), _listed(order), _listed(factors)
    factor_terms = _factor_terms(fitted, factors)
    printed = list(map(_printed, fitted, factor_terms))
    rows = _chosen_rows(fitted, printed, keep, drop, order)
    table = Comparison([[getattr(m, field) for field in _FIELDS] for m in fitted], names, _FIELDS)
    if cause := next(filter(None, (_difference(fitted[0], model) for model in fitted)), None):
        show([Note(f"AIC and BIC are left out, because the models {cause}", "use cross_validate")])
        table[["aic", "bic"]] = np.nan
    if any(factor_terms):
        within = list(map(_rsquared_within, fitted, factor_terms))
        table.insert(_FIELDS.index("sigma"), "rsquared_within", within)

    facts, labels = _facts(fitted, factor_terms), dict(rename or {})
    responses = [model.encoder.formula.response.name for model in fitted]
    if len(set(responses)) > 1 and names != [model.formula for model in fitted]:
        facts = {"response": responses} | facts
    known = [*facts, *table.columns]
    for name in labels:
        if name not in known and not any(name in model.names for model in fitted):
            others = f"{listing(known, 20)}, and the coefficients {listing(rows, 20)}"
            raise ValueError(f"there is no row {name!r} to rename: there are {others}")
    are_long = max(map(len, map(str, names))) > _LONGEST_HEADING or len(set(names)) < len(names)
    is_whole = keep is None and not (drop or order or factors)
    table._names = table.index.copy()
    table._layout = layout = _Layout(
        models=fitted,
        headings=[f"({n})" if are_long else name for n, name in enumerate(names, 1)],
        rows=rows,
        own_rows=[[name for name in rows if keep is not None or name in own] for own in printed],
        exports_all=is_whole,
        labels=labels,
        facts=facts,
        stars=levels,
        beneath=beneath,
        alpha=alpha,
        digits=None if digits is None else int(digits),
    )
    table._cells = layout.cells()
    hidden = dict.fromkeys(
        term.name
        for model in fitted
        for term, places in model.stored.folded_terms.items()
        if not model.names[places.start : places.stop].isin(rows).any()
    )
    table.notes = [
        *_legend(layout),
        *(f"({n}) {name}" for n, name in enumerate(names, 1) if are_long),
        *(f"The coefficients of {name} are not shown." for name in hidden if name not in facts),
    ]
    return table


def _listed(given: Any) -> list[Any]:
    """None, one or several, as a list."""
    if given is None:
        return []
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _named(models: Sequence[Any]) -> tuple[list[Any], list[Results]]:
    named: list[tuple[Any, Any]] = []
    for item in models:
        if isinstance(item, Mapping):
            named += item.items()
        else:
            named += [(getattr(model, "formula", None), model) for model in _listed(item)]
    if not named or not all(isinstance(model, Results) for _, model in named):
        raise ValueError("compare takes one fitted model or more, such as ols(...).fit()")
    return [name for name, _ in named], [model for _, model in named]


def _star_levels(stars: bool | Sequence[float]) -> Sequence[float]:
    if isinstance(stars, bool):
        return _STARS if stars else ()
    if np.ndim(stars) != 1 or not all(isinstance(p, float) and 0 < p < 1 for p in stars):
        raise ValueError(f"stars must be True, False or p-values such as {_STARS}, not {stars!r}")
    return sorted(set(stars), reverse=True)


def _check_options(beneath: str | None, alpha: float, digits: int | None) -> None:
    linalg.check_alpha(alpha)
    if beneath not in list(_BENEATH):
        raise ValueError(f"beneath must be 'se', 't', 'ci' or None, not {beneath!r}")
    if digits is not None and digits not in range(18):
        raise ValueError(f"digits must be a whole number from 0 to 17, not {digits!r}")


def _is_named(term: Term, name: Any) -> bool:
    return name == term.name or term.columns == [name]


def _factor_terms(models: list[Results], asked: list[str]) -> list[list[Term]]:
    """For each model, the factors that get a row: the big ones, and those that are asked for."""
    candidates = [list(filter(m.encoder.is_of_factors, m.encoder.columns)) for m in models]
    for name in asked:
        if not any(_is_named(term, name) for terms in candidates for term in terms):
            raise ValueError(f"no model has a factor {name!r}")
    big = {term.name for model in models for term in model.encoder.big_factors}
    return [
        [term for term in terms if term.name in big or any(_is_named(term, n) for n in asked)]
        for terms in candidates
    ]


def _printed(model: Results, factors: list[Term]) -> _Owners:
    """What is shown unasked. Beside a big factor, the intercept is just its baseline's effect."""
    stored = model.stored
    places = stored.printed_slopes if model.encoder.big_factors else stored.printed
    owners = {model.names[place]: stored.term_at(place) for place in places.tolist()}
    return {name: term for name, term in owners.items() if term not in factors}


def _every_coefficient(model: Results) -> _Owners:
    terms = [term for term, columns in model.encoder.columns.items() for _ in columns]
    return dict(zip(model.names, [None] * model.stored.estimates.intercept + terms, strict=True))


def _chosen_rows(
    models: list[Results],
    printed: list[_Owners],
    keep: Choices | None,
    drop: Choices,
    order: Choices,
) -> list[Any]:
    """The names of the coefficients to print, in order."""
    owners = {name: term for own in printed for name, term in own.items()}

    def matching(choice: Choice, among: Iterable[_Owners]) -> list[Any]:
        return [name for own in among for name, term in own.items() if _matches(choice, name, term)]

    def chosen(choices: Choices, option: str) -> list[Any]:
        found = []
        for choice in _listed(choices):
            matches = matching(choice, printed) or matching(choice, map(_every_coefficient, models))
            if not matches:
                raise ValueError(f"{option} has {choice!r}, which is none of {listing(owners, 20)}")
            found += matches
        return found

    kept = list(owners) if keep is None else chosen(keep, "keep")
    shown = set(kept).difference(chosen(drop, "drop"))
    return [name for name in dict.fromkeys(chosen(order, "order") + kept) if name in shown]


def _matches(choice: Choice, name: Any, term: Term | None) -> bool:
    if isinstance(choice, re.Pattern):
        return choice.search(str(name)) is not None
    return choice == name or (term is not None and _is_named(term, choice))


def _facts(models: list[Results], factor_terms: list[list[Term]]) -> dict[str, list[str]]:
    """A row for each factor; and for the kind of errors, unless all are classical and have none."""
    names = [[term.name for term in terms] for terms in factor_terms]
    facts = {
        name: ["Yes" if name in own else "No" for own in names] for each in names for name in each
    }
    if facts or any(model.cov_type != "nonrobust" for model in models):
        facts["errors"] = [_kind_of_errors(model) for model in models]
    return facts


def _kind_of_errors(model: Results) -> str:
    if model.stored.clustered_by:
        return f"by {' & '.join(model.stored.clustered_by)}"
    return {"nonrobust": "classical", "cluster": "clustered"}.get(model.cov_type, model.cov_type)


def _rsquared_within(model: Results, factors: list[Term]) -> float:
    if factors == model.encoder.big_factors:
        return model.rsquared_within
    fit = model.tests.fit
    return math.nan if fit is None else rsquared_within(fit, model.encoder, factors)


def _legend(layout: _Layout) -> list[str]:
    what = {
        "se": "Standard errors",
        "t": "t statistics",
        "ci": f"{100 * (1 - layout.alpha):g}% confidence intervals",
    }
    notes = [f"{what[layout.beneath]} are in brackets."] if layout.beneath else []
    if layout.stars:
        notes.append(", ".join(f"{'*' * n} p < {p:g}" for n, p in enumerate(layout.stars, 1)))
    if (layout.stars or layout.beneath == "ci") and any(m.selective for m in layout.models):
        notes.append("Where a search chose the terms, stars and intervals allow for it.")
    return notes


def _difference(first: Results, second: Results) -> str | None:
    if first.has_rows and second.has_rows:
        return difference(first.design, second.design)
    is_alike = np.allclose(_fingerprint(first.stored), _fingerprint(second.stored), 1e-9, 0)
    return None if is_alike else "differ in their rows, responses or weights"


def _fingerprint(stored: StoredModel) -> list[float]:
    """Figures of the fitted rows that no term changes, and that a saved model has."""
    training = stored.training.value
    of_response = training.response_mean, training.lowest, training.highest
    return [stored.statistics.nobs, *of_response, stored.typical_weight.value]
