"""What the fitted rows showed of each input, and where a new row goes beyond that."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from olskit.formula import Encoder, Factor, as_shown, in_days, plain_level

_MOST_LEVELS = 60  # of an input that is no factor itself


class Input(NamedTuple):
    """Dates are in days since 1970."""

    name: Any
    typical: Any  # a median that occurs, or the commonest level
    levels: list[Any] | None = None  # if no value lies between them, and they are not a factor's
    factor: int | None = None  # the factor that has its levels
    quantiles: list[float] | None = None  # at 0, 1, 25, 75, 99 and 100%
    whole: bool = False


def describe_inputs(encoder: Encoder, table: Mapping[Any, pd.Series]) -> list[Input]:
    own: dict[Any, int] = {}
    for number, factor in enumerate(encoder.formula.factors):
        if factor in encoder.levels and (name := _column_of(factor)) is not None:
            own.setdefault(name, number)
    return [_describe(name, table[name], own.get(name)) for name in encoder.formula.inputs]


def _column_of(factor: Factor) -> Any:
    inner = factor.expression.arguments[0] if factor.expression.kind == "C" else factor.expression
    return inner.value if inner.kind == "column" else None


def _describe(name: Any, column: pd.Series, factor: int | None) -> Input:
    if factor is not None or column.dtype.kind not in "iufmM":
        counts = column.value_counts(dropna=False)
        # Values that occur once may be names or addresses, which a saved model should not hold.
        shown = counts.index[counts > 0][: min(max(int((counts > 1).sum()), 2), _MOST_LEVELS)]
        common = [None if pd.isna(value) else plain_level(value) for value in shown]
        return Input(name, common[0], None if factor is not None else common, factor)
    if not len(values := finite_numbers(column)):
        return Input(name, None, [None])
    low, *_, high = quantiles = np.quantile(
        values, [0, 0.01, 0.25, 0.75, 0.99, 1], method="nearest"
    ).tolist()
    typical, whole = float(np.quantile(values, 0.5, method="lower")), bool((values % 1 == 0).all())
    if column.dtype.kind != "M" and ((values == low) | (values == high)).all():
        return Input(name, typical, sorted({low, high}), None, quantiles, whole)
    return Input(name, typical if whole else float(np.median(values)), None, None, quantiles, whole)


def as_numbers(column: pd.Series) -> np.ndarray:
    if column.dtype.kind in "mM":
        return in_days(column)
    return pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)


def finite_numbers(column: pd.Series) -> np.ndarray:
    values = as_numbers(column)
    return values[np.isfinite(values)]


def from_numbers(values: Any, kind: str) -> Any:
    """The inverse of `as_numbers`, for an input of this kind."""
    if kind not in ("date", "duration") or np.asarray(values).dtype.kind not in "iuf":
        return values
    days = np.round(np.asarray(values, dtype=float) * 86_400e6).astype("timedelta64[us]")
    return days + np.datetime64("1970-01-01") if kind == "date" else days


def cautions(
    encoder: Encoder, inputs: list[Input], table: Mapping[Any, pd.Series]
) -> list[tuple[str, np.ndarray]]:
    """Each reason to doubt some of these rows, and the rows that it applies to."""
    found, factors = [], encoder.formula.factors
    for name, _, levels, factor, quantiles, _ in inputs:
        gaps = table[name].isna().to_numpy()
        if factor is not None:
            unlike = encoder.levels[factors[factor]].places(table[name]) < 0
            found += [(f"{name} has a rare or unseen level", unlike & ~gaps)]
            gaps = gaps & unlike
        elif quantiles:
            values = as_numbers(table[name])
            outside = (values < quantiles[0]) | (values > quantiles[-1])
            outside |= ~np.isin(values, levels) & ~gaps if levels else False
            found += [(f"{name} is outside the data", outside)]
        elif levels and len(levels) < _MOST_LEVELS:
            unlike = (
                ~table[name].map(lambda v: str(as_shown(v))).isin(list(map(str, levels))).to_numpy()
            )
            found += [(f"{name} has a rare or unseen level", unlike & ~gaps)]
        found += [(f"{name} was filled in", gaps)]
    return [(reason, rows) for reason, rows in found if rows.any()]
