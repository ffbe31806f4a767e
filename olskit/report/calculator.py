"""Everything that the page's what-if calculator needs in order to predict as Python does."""

from typing import Any

import numpy as np
import pandas as pd

from linalg import t_interval
from olskit.design import Design
from olskit.figures import is_categorical, typical_row
from olskit.formula.coding import Encoder, Part
from olskit.formula.expressions import Expression
from olskit.formula.kinds import in_days
from olskit.output import plain
from olskit.report.words import outcome
from olskit.results import Results


def calculator_data(model: Results) -> dict[str, Any]:
    design, fit, encoder = model.design, model.fit, model.design.encoder
    inputs, factors, start = design.formula.inputs, design.formula.factors, _start(model)
    # Working from the mean row avoids the cancellation that a far-off intercept would bring.
    centre, first = design.X.mean(axis=0), int(design.intercept)
    scale = model.log_scale
    data = {
        "outcome": outcome(model),
        "inputs": [
            {"name": str(name), "start": _as_number(design, name, start[name])}
            | (_menu if is_categorical(design, name) else _slider)(design.table[name])
            for name in inputs
        ],
        "factors": [
            {
                "expression": _tree(factor.expression, inputs, encoder),
                "levels": encoder.levels[factor].levels if factor in encoder.levels else None,
            }
            for factor in factors
        ],
        "columns": [
            [[factors.index(part.factor), _pick(encoder, part, j)] for part, j in origin]
            for origin in encoder.origins
        ],
        "centre": centre,
        "centreValue": fit.predict(centre[None])[0],
        "slopes": np.nan_to_num(fit.params[first:]),
        "centreSpread": fit.spread(fit.whiten(centre[None]))[0],
        "spreads": fit.spread(np.nan_to_num(fit.whitened_parameters[first:])),
        "dependencies": fit.dependencies,
        "columnSizes": np.abs(design.X - centre).max(axis=0),
        "sigma": fit.sigma / model.typical_weight**0.5,
        "t": t_interval(np.zeros(1), np.ones(1), fit.df_inference, 0.05)[0, 1],
        "log": scale and {"rate": scale.rate, "offset": scale.offset, "smearing": model.smearing},
    }
    return plain(data)


def _start(model: Results) -> dict[Any, Any]:
    """The medians or, if tied inputs cannot take those together, the most ordinary real row."""
    design, row = model.design, typical_row(model.design)
    if row and model.fit.broken_dependencies(design.encode(pd.DataFrame([row]))).any():
        ordinary = model.get_influence().hat_matrix_diag.argmin()
        return {name: design.table[name].iloc[[ordinary]].tolist()[0] for name in row}
    return row


def _as_number(design: Design, name: Any, value: Any) -> Any:
    is_time = design.table[name].dtype.kind in "mM" and not is_categorical(design, name)
    return float(in_days(value.to_numpy())) if is_time else value


def _menu(column: pd.Series) -> dict[str, Any]:
    return {"levels": column.drop_duplicates().sort_values().tolist()}


def _slider(column: pd.Series) -> dict[str, Any]:
    """A few wild values would squeeze all the others into one end, so those are left off it."""
    kind = column.dtype.kind
    column = pd.Series(in_days(column)) if kind in "mM" else column
    least, low, high, most = np.quantile(column.to_numpy(float), [0, 0.01, 0.99, 1])
    reach = 2 * (high - low) or np.inf
    return {
        "min": least if low - least < reach else low,
        "max": most if most - high < reach else high,
        "seen": [least, most],
        "date": kind == "M",
        "whole": bool((column % 1 == 0).all()),
    }


def _pick(encoder: Encoder, part: Part, j: int) -> int | dict[int, float]:
    """Which of a numeric factor's columns, or else the value of each level that is not zero."""
    if part.factor not in encoder.levels:
        return j
    values = encoder.coding(part)[:, j]
    return {int(level): values[level] for level in np.flatnonzero(values)}


def _tree(node: Expression, inputs: list[Any], encoder: Encoder) -> dict[str, Any]:
    if node.kind == "C":
        return _tree(node.arguments[0], inputs, encoder)
    if node.kind in ("column", "constant"):
        return {
            "kind": node.kind,
            "value": inputs.index(node.value) if node.kind == "column" else node.value,
        }
    return {
        "kind": node.kind,
        "arguments": [_tree(argument, inputs, encoder) for argument in node.arguments],
        "options": dict(node.value or ()) | encoder.learned.get(node, {}),
    }
