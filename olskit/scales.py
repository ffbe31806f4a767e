"""Going back from a logged response to its own units."""

from typing import Any, NamedTuple

import numpy as np

from olskit.formula.expressions import Expression

_RATES = {"log": 1.0, "log1p": 1.0, "log2": float(np.log(2)), "log10": float(np.log(10))}


class LogScale(NamedTuple):
    """The response is log(column + offset) / rate."""

    column: Any
    rate: float
    offset: float

    def smearing(self, resid: np.ndarray, weights: np.ndarray | None) -> float:
        """Duan's (1983) factor, by which the mean exceeds the exponential of the mean log."""
        return float(np.average(np.exp(self.rate * resid), weights=weights))

    def back(self, logs: np.ndarray, smearing: float = 1.0) -> np.ndarray:
        with np.errstate(over="ignore"):
            return np.exp(self.rate * logs) * smearing - self.offset


def log_scale(response: Expression) -> LogScale | None:
    if response.kind not in _RATES:
        return None
    inner, offset = response.arguments[0], float(response.kind == "log1p")
    if inner.kind == "add":
        inner, constant = sorted(inner.arguments, key=lambda part: part.kind == "constant")
        if constant.kind != "constant":
            return None
        offset += constant.value
    return LogScale(inner.value, _RATES[response.kind], offset) if inner.kind == "column" else None
