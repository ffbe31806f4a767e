"""The bootstrap, cross-validation and influence measures, beside statsmodels."""

import argparse
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf

import olskit
from benchmarks.timing import best_time, show

INPUTS = "crim + zn + indus + nox + rm + age + dis + rad + tax + ptratio + lstat"
FORMULA = f"medv ~ {INPUTS}"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seconds", type=float, default=2, help="of repeats, for each timing")


def their_bootstrap(X: np.ndarray, y: np.ndarray) -> Any:
    resamples = np.random.default_rng(0).integers(len(y), size=(1000, len(y)))
    return np.percentile([sm.OLS(y[r], X[r]).fit().params for r in resamples], [2.5, 97.5], axis=0)


def their_cross_validation(data: pd.DataFrame) -> float:
    squares = 0.0
    for fold in np.array_split(np.random.RandomState(0).permutation(len(data)), 10):
        model, test = smf.ols(FORMULA, data.drop(index=fold)).fit(), data.iloc[fold]
        squares += ((test["medv"] - model.predict(test)) ** 2).sum()
    return squares / len(data)


def run(options: argparse.Namespace) -> None:
    boston = olskit.load_boston()
    model = olskit.ols(FORMULA, boston.iloc[:455]).fit()
    random = np.random.default_rng(0)
    large = pd.DataFrame(random.standard_normal((1_000_000, 21))).add_prefix("x")
    design = sm.add_constant(large.iloc[:, 1:].to_numpy())
    races: dict[str, tuple[Callable[[], Any], Callable[[], Any]]] = {
        "1,000 bootstrap refits, 455 x 11": (
            lambda: olskit.bootstrap(model).table,
            lambda: their_bootstrap(model.model.exog, model.model.endog),
        ),
        "ten-fold cross-validation of a formula": (
            lambda: olskit.cross_validate(FORMULA, boston),
            lambda: their_cross_validation(boston),
        ),
        "fit and influence against a bare fit, 1,000,000 x 20": (
            lambda: olskit.ols("x0 ~ .", large).fit().get_influence().summary_frame(),
            lambda: sm.OLS(large["x0"].to_numpy(), design).fit(),
        ),
    }
    records = []
    for task, works in races.items():
        works[0]()  # loads the kernels
        ours, theirs = (best_time(work, options.seconds)[0] * 1e3 for work in works)
        records.append(
            {"task": task, "olskit": ours, "statsmodels": theirs, "times faster": theirs / ours}
        )
    show("Milliseconds", records)
