"""Least squares and inference on arrays."""

from linalg.factor import Factor
from linalg.fit import Fit, Prediction, RankWarning
from linalg.jit import announce_compilation
from linalg.metrics import rsquared
from linalg.regression import factorize, fit_rows, ols
from linalg.rows import as_matrix
from linalg.threads import parallel_map

__all__ = [
    "Factor",
    "Fit",
    "Prediction",
    "RankWarning",
    "announce_compilation",
    "as_matrix",
    "factorize",
    "fit_rows",
    "ols",
    "parallel_map",
    "rsquared",
]
