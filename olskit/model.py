"""Models, before they are fitted."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from olskit.design import Design, as_frame, per_row, read_formula
from olskit.formula import Formula, Term
from olskit.formula.expressions import column
from olskit.formula.parsing import Factor
from olskit.results import Results


def ols(formula: str, data: Any, weights: Any = None, subset: Any = None) -> "Model":
    """A linear model of `data`, a DataFrame. Call `.fit()` on it.

    `weights` is a column's name or a value for each row; `subset` a mask or labels of rows.
    """
    data = as_frame(data)
    parsed = read_formula(formula, data, weights)
    if subset is not None:
        weights = None if weights is None else per_row(weights, data, "weights").loc[subset]
        data = data.loc[subset]
    return Model(parsed, data, weights)


wls = ols


class Model:
    def __init__(self, formula: Formula, data: pd.DataFrame, weights: Any = None) -> None:
        self._data, self._weights = data.copy(deep=False), weights
        self.design = Design(formula, data, weights)

    def fit(
        self,
        cov_type: str = "nonrobust",
        cov_kwds: Mapping[str, Any] | None = None,
        use_t: bool = True,
        method: str = "qr",
    ) -> Results:
        """`cov_type` may be "HC0" to "HC3", or "cluster" with `cov_kwds={"groups": ...}`."""
        design, options = self.design, dict(cov_kwds or {})
        groups = options.pop("groups", None)
        if options:
            raise ValueError(f"cov_kwds takes only 'groups', not {next(iter(options))!r}")
        if groups is not None:
            given_for_used = not isinstance(groups, str) and len(groups) == len(design.y)
            data = self._data.iloc[design.positions] if given_for_used else self._data
            clusters = per_row(groups, data, "groups")
            used = clusters if given_for_used else clusters.iloc[design.positions]
            if used.hasnans:
                weights = design.weights if given_for_used else self._weights
                design = Design(design.formula, data, weights, {"the clusters": clusters})
                used = clusters.iloc[design.positions]
            groups = pd.factorize(used)[0]
        return self._results(design, cov_type=cov_type, groups=groups, use_t=use_t, method=method)

    def _results(self, design: Design, **options: Any) -> Results:
        return Results(design, **options)


class OLS(Model):
    """A model from a response and a table of columns, as `statsmodels.api.OLS` takes them.

    There is an intercept only if a column is all ones: see `add_constant`.
    """

    def __init__(self, endog: Any, exog: Any, weights: Any = None) -> None:
        table = as_frame(pd.DataFrame(exog))
        if isinstance(endog, pd.DataFrame) and endog.shape[1] == 1:
            endog = endog.iloc[:, 0]
        if isinstance(endog, pd.Series) and not isinstance(exog, pd.DataFrame | pd.Series):
            table = table.set_axis(endog.index) if len(table) == len(endog) else table
        self._columns = list(table.columns)
        self._constant = next((name for name in table if (table[name] == 1).all()), None)
        table = table.astype({name: float for name in table if table[name].dtype.kind == "b"})
        name = str(getattr(endog, "name", None) or "y")
        response = Factor(name, column(f"{name} (response)" if name in table else name))
        terms = [Term((Factor(str(c), column(c)),)) for c in table if c != self._constant]
        formula = Formula("", response, (), self._constant is not None).with_terms(terms)
        table[response.expression.value] = per_row(endog, table, "endog")
        super().__init__(formula, table, weights)

    def _results(self, design: Design, **options: Any) -> Results:
        own = {str(name): name for name in self._columns}
        names = [self._constant] * design.intercept + [own.get(n, n) for n in design.encoder.names]
        return Results(design, names=names, positional=self._columns, **options)


WLS = OLS


def add_constant(data: Any) -> Any:
    """The columns with `const`, a column of ones, in front."""
    if isinstance(data, pd.DataFrame | pd.Series):
        table = pd.DataFrame(data)
        return (
            table
            if "const" in table
            else pd.concat([pd.Series(1.0, table.index, name="const"), table], axis=1)
        )
    return np.column_stack([np.ones(len(data)), data])
