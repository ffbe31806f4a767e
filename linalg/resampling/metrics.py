"""How well predictions match, on any rows."""

import math

import numpy as np
from numpy.typing import ArrayLike

from linalg.compiled import Floats
from linalg.inputs.rows import as_numbers


def rsquared(actual: ArrayLike, predicted: ArrayLike, weights: Floats | None = None) -> float:
    """1 - SSR / TSS about these rows' own mean: negative when the mean predicts them better."""
    actual, predicted = _paired(actual, predicted)
    shifted = actual - actual[0]  # so that a constant has no spread at all
    total = np.average((shifted - np.average(shifted, weights=weights)) ** 2, weights=weights)
    residual = np.average((actual - predicted) ** 2, weights=weights)
    return float(1 - residual / total) if total else math.nan


def errors(
    actual: ArrayLike, predicted: ArrayLike, weights: Floats | None = None
) -> dict[str, float]:
    """MSE, RMSE, MAE, MAPE (in percent; NaN if an actual value is zero) and R²."""
    actual, predicted = _paired(actual, predicted)
    misses = np.abs(actual - predicted)
    mse = float(np.average(misses**2, weights=weights))
    relative = misses / np.abs(actual) if actual.all() else misses * np.nan
    return {
        "mse": mse,
        "rmse": math.sqrt(mse),
        "mae": float(np.average(misses, weights=weights)),
        "mape": 100 * float(np.average(relative, weights=weights)),
        "rsquared": rsquared(actual, predicted, weights),
    }


def mean_miss(actual: ArrayLike, predicted: ArrayLike, power: int) -> float:
    """The mean of |actual - predicted| to this power."""
    actual, predicted = _paired(actual, predicted)
    return float(np.mean(np.abs(actual - predicted) ** power))


def relative_error(actual: ArrayLike, predicted: ArrayLike) -> float:
    """MAPE as a fraction, in which an actual value of zero counts as the rounding unit."""
    actual, predicted = _paired(actual, predicted)
    return float(np.mean(np.abs(actual - predicted) / np.maximum(np.abs(actual), math.ulp(1.0))))


def _paired(actual: ArrayLike, predicted: ArrayLike) -> tuple[Floats, Floats]:
    actual = np.asarray(as_numbers(actual, "actual"), np.float64).ravel()
    predicted = np.asarray(as_numbers(predicted, "predicted"), np.float64).ravel()
    if len(actual) != len(predicted) or not len(actual):
        raise ValueError(f"there are {len(actual)} actual values and {len(predicted)} predictions")
    for name, values in (("actual value", actual), ("prediction", predicted)):
        if not np.isfinite(values).all():
            row = np.argmin(np.isfinite(values))
            raise ValueError(f"the {name} at row {row} is {values[row]}")
    return actual, predicted
