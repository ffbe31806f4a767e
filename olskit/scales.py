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

    def smearing(self, resid: np.ndarray, weights: np.ndarray | None, wanted: Any = None) -> Any:
        """Duan's (1983) factor, by which the mean exceeds the exponential of the mean log.

        It is that of a row of the median weight, or of rows with the weights `wanted`. Its log
        goes as the variance of the errors, as it does exactly if they are normal.
        """
        typical = 1.0 if weights is None else np.median(weights)
        alike = resid if weights is None else resid * np.sqrt(weights / typical)
        factor = float(np.mean(np.exp(self.rate * alike)))
        with np.errstate(divide="ignore", over="ignore"):
            return factor if wanted is None else factor ** (typical / wanted)

    def back(self, logs: np.ndarray, smearing: Any = 1.0) -> np.ndarray:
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
