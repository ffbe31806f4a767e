"""Choosing among models, and measuring them on rows that they have not seen."""

from olskit.model_selection.candidates import formula_for
from olskit.model_selection.folds import make_folds, train_test_split
from olskit.model_selection.resampling import bootstrap
from olskit.model_selection.result import LABELS, Selection
from olskit.model_selection.selecting import select
from olskit.model_selection.validation import (
    HeldOut,
    cross_validate,
    mean_absolute_error,
    mean_squared_error,
    predict_folds,
    r2_score,
    score,
    training_means,
)  # fmt: skip

__all__ = [
    "LABELS", "HeldOut", "Selection", "bootstrap", "cross_validate", "formula_for", "make_folds",
    "mean_absolute_error", "mean_squared_error", "predict_folds", "r2_score", "score", "select",
    "train_test_split", "training_means",
]  # fmt: skip
