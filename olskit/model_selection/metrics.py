"""Errors of predictions, under scikit-learn's names."""

from typing import Any

import numpy as np

from linalg import metrics
from olskit.design import to_pandas
from olskit.support.advice import explains_options
from olskit.support.messages import Note, show


@explains_options
def mean_squared_error(y_true: Any, y_pred: Any) -> float:
    return metrics.mean_miss(to_pandas(y_true), to_pandas(y_pred), 2)


@explains_options
def mean_absolute_error(y_true: Any, y_pred: Any) -> float:
    return metrics.mean_miss(to_pandas(y_true), to_pandas(y_pred), 1)


@explains_options
def mean_absolute_percentage_error(y_true: Any, y_pred: Any) -> float:
    """A fraction: 0.1 is 10%."""
    error = metrics.relative_error(y_true := to_pandas(y_true), to_pandas(y_pred))
    if len(zeros := np.argwhere(np.atleast_1d(y_true) == 0)):
        show([Note(f"the actual value at row {zeros[0, 0]} is 0, so a percentage means nothing")])
    return error


@explains_options
def r2_score(y_true: Any, y_pred: Any) -> float:
    return metrics.rsquared(to_pandas(y_true), to_pandas(y_pred))
