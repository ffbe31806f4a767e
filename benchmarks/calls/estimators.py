"""The estimators and their companions, beside scikit-learn's."""

from collections.abc import Callable
from typing import Any

from sklearn import linear_model, metrics, model_selection

import olskit
from benchmarks.calls.inputs import (
    LEVELS,
    MODEST,
    TALL,
    WIDE,
    Call,
    Entrant,
    Inputs,
    Shapes,
    on_inputs,
)
from olskit import estimators


def _regression(name: str, arguments: Callable[[Inputs], tuple[Any, ...]], shapes: Shapes) -> Call:
    def fit(library: Any, d: Inputs) -> Any:
        return library.LinearRegression().fit(*arguments(d))

    entrants = on_inputs(fit, estimators), on_inputs(fit, linear_model)
    return Call(f"estimators: LinearRegression{name}", *entrants, shapes)


def _predicting(library: Any) -> Entrant:
    def prepare(d: Inputs) -> Callable[[], Any]:
        model = library.LinearRegression().fit(d.X, d.y)
        return lambda: model.predict(d.X)

    return prepare


def _function(name: str, peers: Any, arguments: Callable[[Inputs], tuple[Any, ...]]) -> Call:
    def work(library: Any, d: Inputs) -> Any:
        return getattr(library, name)(*arguments(d))

    return Call(f"estimators: {name}", on_inputs(work, olskit), on_inputs(work, peers))


def _ours(name: str, shapes: Shapes) -> Call:
    fit = on_inputs(lambda d: getattr(estimators, name)().fit(d.X, d.y))
    return Call(f"estimators: {name}", fit, None, shapes)


_METRICS = "mean_squared_error", "mean_absolute_error", "mean_absolute_percentage_error", "r2_score"

CALLS = [
    _regression("", lambda d: (d.X, d.y), TALL),
    _regression(", weighted", lambda d: (d.X, d.y, d.weights), TALL),
    _regression(", wide", lambda d: (d.X, d.y), WIDE),
    _regression(", many targets", lambda d: (d.X, d.targets), MODEST),
    _regression(", wide with many targets", lambda d: (d.X, d.targets), WIDE),
    _regression(", one-hot", lambda d: (d.one_hot, d.weights), LEVELS),
    _regression(", even one-hot", lambda d: (d.even_one_hot, d.weights), LEVELS),
    Call(
        "estimators: LinearRegression.predict", _predicting(estimators), _predicting(linear_model)
    ),
    _ours("BestSubsetRegressor", TALL),
    _ours("DiscoverRegressor", MODEST),
    _function("train_test_split", model_selection, lambda d: (d.table,)),
    *(_function(name, metrics, lambda d: (d.y, d.weights)) for name in _METRICS),
]
