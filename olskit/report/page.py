"""Gathering the analysis, and filling in the page."""

import base64
import io
import re
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

import plots
from olskit.choosing import LABELS, Selection
from olskit.messages import counted, p_value, recorded_notes, series
from olskit.report import words
from olskit.report.calculator import calculator_data
from olskit.resampling import bootstrap
from olskit.results import Results
from olskit.splitting import make_folds
from olskit.validation import predict_folds, report_unseen, score, training_means

MAX_COEFFICIENTS = 1000
_MIN_ROWS = 5
_BOOTSTRAP_WORK = 3e11  # resamples x rows x coefficients²
_PAGES = Environment(
    loader=PackageLoader("olskit.report", "."),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_PAGES.filters |= {
    "number": words.number,
    "counted": counted,
    "listing": series,
    "p_value": p_value,
}


def render_report(
    analysis: Results | Selection,
    data: pd.DataFrame,
    source: str = "the data",
    title: str | None = None,
    notes: Sequence[str] = (),
    seed: int = 0,
) -> str:
    """The page for a fitted model or a selection, made from `data`. It repeats the `notes`."""
    chosen = analysis if isinstance(analysis, Selection) else None
    model = analysis.model if isinstance(analysis, Selection) else analysis
    if len(model.names) > MAX_COEFFICIENTS:
        raise ValueError(
            f"a report takes up to {MAX_COEFFICIENTS} coefficients, not {len(model.names)}"
        )
    if model.nobs < _MIN_ROWS or model.df_resid < 2:
        raise ValueError(
            f"{model.nobs} rows are too few for a report on {len(model.names)} coefficients"
        )
    if not model.fit.tss:
        raise ValueError(f"{words.outcome(model)} is constant: there is nothing to explain")
    with recorded_notes() as later_notes, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the tables show such names
        sections = {
            "data": _describe(model, data),
            "search": chosen and _search(chosen),
            "coefficients": _coefficients(model, seed),
            "diagnostics": _diagnostics(model),
            "accuracy": _accuracy(model, chosen, data, seed),
        }
    outcome = words.outcome(model)
    return _PAGES.get_template("report.html").render(
        title=title or f"What explains {outcome}",
        outcome=outcome,
        source=source,
        model=model,
        notes=[
            re.sub(r" \(--[^)]*\)$", "", note) for note in dict.fromkeys([*notes, *later_notes])
        ],
        calculator=calculator_data(model),
        **sections,
    )


def _picture(figure: Any) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=150, metadata={"Software": None})
    plots.release(figure)
    return "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()


def _axes(height: float = 3.4) -> Any:
    """Small enough that the labels stay readable on a phone."""
    return plots.new_figure(4.8, height).add_subplot()


def _actual(model: Results) -> np.ndarray:
    return model.log_scale.back(model.design.y) if model.log_scale else model.design.y


def _describe(model: Results, data: pd.DataFrame) -> dict[str, Any]:
    formula, columns = model.design.formula, []
    roles = dict.fromkeys(formula.inputs, "input") | dict.fromkeys(
        formula.response.expression.columns, "outcome"
    )
    order = ("outcome", "input", "")
    for name, column in sorted(data.items(), key=lambda item: order.index(roles.get(item[0], ""))):
        values = column.iloc[model.design.positions].dropna()
        if values.empty:
            typical = spread = "–"
        elif values.dtype.kind in "iuf":
            typical = words.number(values.median(), 4)
            spread = f"{words.number(values.min(), 4)} to {words.number(values.max(), 4)}"
        elif values.dtype.kind == "M":
            typical, spread = f"{values.median():%F}", f"{values.min():%F} to {values.max():%F}"
        else:
            counts = values.value_counts()
            typical, spread = str(counts.index[0])[:40], counted(len(counts), "different value")
        columns.append(
            {
                "name": name,
                "role": roles.get(name, ""),
                "typical": typical,
                "spread": spread,
                "missing": int(column.isna().sum()),
            }
        )
    histogram = plots.histogram(_actual(model), name=words.outcome(model), ax=_axes())
    return {"rows": len(data), "columns": columns, "histogram": _picture(histogram)}


def _search(chosen: Selection) -> dict[str, Any]:
    height = min(max(3.4, 1 + 0.2 * len(chosen.candidates)), 12)
    return {
        "chosen": chosen,
        "criterion": LABELS[chosen.criterion],
        "scores": _picture(chosen.plot_criterion(_axes())),
        "terms": _picture(chosen.plot_terms(_axes(height)))
        if len(chosen.candidates) <= 60
        else None,
    }


def _coefficients(model: Results, seed: int) -> dict[str, Any]:
    affordable = _BOOTSTRAP_WORK / (model.nobs * (len(model.names) ** 2 + 900))
    resamples = int(np.clip(affordable // 100 * 100, 200, 1000))
    table = bootstrap(model, resamples=resamples, seed=seed).table
    table = table.assign(meaning=words.meanings(model), pvalue=model.fit.pvalues)
    slopes = table.iloc[int(model.design.intercept) :]
    known = slopes["estimate"].notna().to_numpy()
    slopes = slopes[known]
    picture = None
    if 0 < len(slopes) <= 60:
        units, ax = model.design.X.std(axis=0, ddof=1)[known], _axes(1.2 + 0.24 * len(slopes))
        intervals = slopes[["lower", "upper"]].to_numpy() * units[:, None]
        label = "Effect of one standard deviation"
        picture = _picture(
            plots.coefficient_intervals(
                list(slopes.index), slopes["estimate"] * units, intervals, xlabel=label, ax=ax
            )
        )
    return {
        "rows": list(table.itertuples()),
        "resamples": resamples,
        "slopes": len(slopes),
        "doubtful": list(slopes.index[slopes["includes_zero"]]),
        "picture": picture,
    }


def _diagnostics(model: Results) -> dict[str, Any]:
    axes = [_axes() for _ in range(4)]
    model.plot.diagnostics(axes)
    distances, vif = model.get_influence().arrays.cooks_distance, model.vif()
    return {
        "checks": model.check_assumptions().checks,
        "pictures": [_picture(ax.figure) for ax in axes],
        "influential": list(model.design.index[distances > 0.5]),
        "overlapping": list(vif.index[vif > 10]),
    }


def _accuracy(
    model: Results, chosen: Selection | None, data: pd.DataFrame, seed: int
) -> dict[str, Any]:
    design, actual = model.design, _actual(model)
    folds = make_folds(min(10, model.nobs), seed, data, design)
    held_out = (
        chosen.predict_folds(folds, model.log_scale)
        if chosen
        else predict_folds(design, folds, model.log_scale)
    )
    report_unseen(held_out)
    order = np.concatenate([fold.test for fold in folds])
    figure = plots.actual_vs_predicted(
        actual[order], held_out.predictions, name=words.outcome(model), ax=_axes()
    )
    return {
        "folds": len(folds),
        "model": score(actual, held_out.predictions, folds, design.weights),
        "baseline": score(
            actual, training_means(actual, folds, design.weights), folds, design.weights
        ),
        "picture": _picture(figure),
    }
