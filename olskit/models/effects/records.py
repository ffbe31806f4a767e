"""What each input does, as plain data. Dates are in days, and effects in the response's units."""

import math
from typing import Any, Literal

import numpy as np
import pandas as pd
from msgspec import Struct

from olskit.design import from_numbers
from olskit.models.prediction.log_response import LogScale

Value = str | bool | int | float
Kind = Literal["number", "levels", "month", "weekday"]


class Change(Struct, frozen=True):
    """The change in the response as an input goes from `start` to `end`, with a 95% interval."""

    start: Value
    end: Value
    effect: float
    lower: float
    upper: float
    pvalue: float
    rows: int  # that have the level or the gap, or that lie between the two numbers


class Curve(Struct, frozen=True):
    """A number's accumulated effect, from its typical value to each `x`, and where the rows are."""

    x: list[float]
    effect: list[float]
    lower: list[float]
    upper: list[float]
    span: tuple[float, float]  # nearly all the rows lie within it
    rows: list[int]  # in equal parts of the span


class InputEffects(Struct, frozen=True):
    """All that one input does. A date has one of these for its trend, and one for each cycle."""

    name: Value
    kind: Kind
    importance: float
    changes: list[Change]  # the rows of the table
    stretches: list[Change]  # of a number that is not straight: each run that falls or rises
    curve: Curve | None


def importances(effects: list[InputEffects]) -> dict[Any, float]:
    """Each input's importance: that of all its records together, or NaN if none can be told."""
    told: dict[Any, list[float]] = {each.name: [] for each in effects}
    for each in effects:
        if not math.isnan(each.importance):
            told[each.name].append(each.importance)
    return {name: math.hypot(*parts) if parts else math.nan for name, parts in told.items()}


def effects_table(
    effects: list[InputEffects], kinds: dict[Any, str], scale: LogScale | None
) -> pd.DataFrame:
    """A row for each change."""
    importance = importances(effects)
    pairs = [(each, change) for each in effects for change in each.changes]
    table = pd.DataFrame({"input": pd.Series([each.name for each, _ in pairs], dtype=object)})
    for end in ("start", "end"):
        values = [_shown(getattr(change, end), kinds[each.name]) for each, change in pairs]
        are_numbers = all(type(value) in (int, float) for value in values)
        table[end] = pd.Series(values, dtype=float if are_numbers else object)
    for figure in ("effect", "lower", "upper", "pvalue"):
        table[figure] = np.array([getattr(change, figure) for _, change in pairs], float)
    table["importance"] = np.array([importance[each.name] for each, _ in pairs], float)
    if scale:
        table[["percent", "percent_lower", "percent_upper"]] = scale.percent(
            table[["effect", "lower", "upper"]].to_numpy()
        )
    return table


def _shown(value: Value, kind: str) -> Any:
    if isinstance(value, str) or kind not in ("date", "duration"):
        return value
    return pd.Series(from_numbers([value], kind)).iloc[0]
