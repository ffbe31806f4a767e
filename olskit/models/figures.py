"""A fitted model's figures: `model.plot.diagnostics()` and so on."""

from typing import Any

import numpy as np

import linalg
from olskit.drawing import plots
from olskit.messages import find_column
from olskit.models.design import Design
from olskit.models.fitted import FittedModel
from olskit.models.inputs import as_numbers


class ModelPlots:
    def __init__(self, model: FittedModel, design: Design, influence: linalg.Influence) -> None:
        self.model, self.design, self.influence = model, design, influence
        self.response = design.formula.response.name

    def diagnostics(self, axes: Any = None) -> Any:
        """R's four residual panels."""
        rows, fit = self.influence, self.influence.fit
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
        model, inputs = self.model, {each.name: each for each in self.model.inputs}
        if column is None and len(inputs) != 1:
            raise ValueError("name the column to plot the fit against")
        column = next(iter(inputs)) if column is None else find_column(column, inputs)
        if not (quantiles := inputs[column].quantiles):
            raise ValueError(f"{column} is categorical: use plots.box")
        x, grid = (
            as_numbers(self.design.table[column]),
            np.linspace(quantiles[0], quantiles[-1], 200),
        )
        rows = model.rows_like([{column: value} for value in grid])
        curve = model.quiet_prediction(rows, original_scale=False)
        if model.encoder.kinds[column] == "date":  # in years
            x, grid = x / 365.2425 + 1970, grid / 365.2425 + 1970
        return plots.fitted_line(
            x, self.design.y, grid, curve.predicted_mean, curve.conf_int(False, alpha),
            curve.conf_int(True, alpha), xlabel=str(column), ylabel=self.response,
            label="fit" if len(inputs) == 1 else "fit, other inputs typical", ax=ax,
        )  # fmt: skip

    def predictions(self, data: Any = None, ax: Any = None) -> Any:
        """Actual against predicted, on the fitted rows or on others."""
        return plots.actual_vs_predicted(*self.model.scored(data, False), name=self.response, ax=ax)

    def coefficients(self, alpha: float = 0.05, standardised: bool = False, ax: Any = None) -> Any:
        """Slopes with their intervals: per unit of each column, or per standard deviation."""
        model, first = self.model, int(self.design.intercept)
        hidden = [place for places in model.folded_terms.values() for place in places]
        shown = np.delete(np.arange(len(model.names)), [*range(first), *hidden])
        units = np.ones(len(shown))
        if standardised:
            units = np.asarray(self.design.X[:, shown - first]).std(axis=0, ddof=1)
        intervals = model.conf_int(alpha).to_numpy()[shown] * units[:, None]
        label = f"Change in {self.response} per {'standard deviation' if standardised else 'unit'}"
        slopes = model.estimates.params[shown] * units
        return plots.coefficient_intervals(
            list(model.names[shown]), slopes, intervals, xlabel=label, ax=ax
        )
