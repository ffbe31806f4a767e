"""A fitted model's figures: `model.plot.diagnostics()` and so on."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

import plots
from olskit.design import Design
from olskit.formula.kinds import in_days
from olskit.messages import find_column

if TYPE_CHECKING:
    from olskit.results import Results


def is_categorical(design: Design, name: Any) -> bool:
    """Whether a column enters the model by its levels, so that no value lies between them."""
    whole = (f.expression for f in design.formula.factors if f in design.encoder.levels)
    as_levels = any(e.kind == "C" and e.arguments[0].value == name for e in whole)
    return as_levels or design.table[name].dtype.kind not in "iufmM"


def typical_row(design: Design) -> dict[Any, Any]:
    """The median of each input, or its commonest level."""
    columns = {name: design.table[name] for name in design.formula.inputs}
    return {
        name: column.mode().tolist()[0] if is_categorical(design, name) else column.median()
        for name, column in columns.items()
    }


class ModelPlots:
    def __init__(self, model: "Results") -> None:
        self.model, self.design = model, model.design
        self.response = model.design.formula.response.name

    def diagnostics(self, axes: Any = None) -> Any:
        """R's four residual panels."""
        fit, rows = self.model.fit, self.model.get_influence().arrays
        measures = (
            rows.weighted_resid,
            rows.studentized_internal,
            rows.leverage,
            rows.cooks_distance,
        )
        return plots.diagnostics(
            fit.fittedvalues, *measures, fit.rank, self.design.index, axes=axes
        )

    def fit(self, column: Any = None, alpha: float = 0.05, ax: Any = None) -> Any:
        """The fitted curve along one input, with both bands. Other inputs are held typical."""
        design, inputs = self.design, self.design.formula.inputs
        if column is None and len(inputs) != 1:
            raise ValueError("name the column to plot the fit against")
        column = inputs[0] if column is None else find_column(column, inputs)
        if is_categorical(design, column):
            raise ValueError(f"{column} is categorical: use plots.box")
        values = design.table[column]
        x, grid = (
            values.to_numpy(),
            values.min() + np.linspace(0, 1, 200) * (values.max() - values.min()),
        )
        grid = pd.Series(grid).clip(upper=values.max())
        prediction = self.model.get_prediction(
            pd.DataFrame(typical_row(design) | {column: grid}), self.model.typical_weight
        )
        bands = prediction.conf_int(False, alpha), prediction.conf_int(True, alpha)
        label = "fit" if len(inputs) == 1 else "fit, other inputs typical"
        if x.dtype.kind in "mM":  # in years
            x, grid = (in_days(v) / 365.2425 + 1970 * (x.dtype.kind == "M") for v in (x, grid))
        curve = (grid, prediction.predicted_mean)
        return plots.fitted_line(
            x,
            design.y,
            *curve,
            *bands,
            xlabel=str(column),
            ylabel=self.response,
            label=label,
            ax=ax,
        )

    def predictions(self, data: Any = None, ax: Any = None) -> Any:
        """Actual against predicted, on the fitted rows or on others."""
        return plots.actual_vs_predicted(*self.model.scored(data), name=self.response, ax=ax)

    def coefficients(self, alpha: float = 0.05, standardised: bool = False, ax: Any = None) -> Any:
        """Slopes with their intervals: per unit of each column, or per standard deviation."""
        fit, first = self.model.fit, int(self.design.intercept)
        units = (
            self.design.X.std(axis=0, ddof=1) if standardised else np.ones(self.design.X.shape[1])
        )
        intervals = fit.conf_int(alpha)[first:] * units[:, None]
        label = f"Change in {self.response} per {'standard deviation' if standardised else 'unit'}"
        return plots.coefficient_intervals(
            list(self.model.names[first:]),
            fit.params[first:] * units,
            intervals,
            xlabel=label,
            ax=ax,
        )
