"""Tasks at a usual size and at ten times it."""

import argparse
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import linalg
import olskit
from benchmarks.designs import NUMBERS, panel
from benchmarks.timing import best_time, show
from olskit.report import render_report

Work = Callable[[], Any]


def normal_table(rows: int, columns: int) -> pd.DataFrame:
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.standard_normal((rows, columns))).add_prefix("x")
    return table.assign(y=3 * table["x0"] + 2 * table["x1"] + random.standard_normal(rows))


def bootstrap(rows: int, columns: int, resamples: int) -> Work:
    model = olskit.ols("y ~ .", normal_table(rows, columns)).fit()
    return partial(olskit.bootstrap, model, resamples=resamples)


def plain_refits(rows: int, columns: int, resamples: int) -> Work:
    table = np.ascontiguousarray(normal_table(rows, columns))
    draws = np.random.default_rng(0).integers(rows, size=(resamples, rows))
    return lambda: [linalg.ols(table[own, :-1], table[own, -1]) for own in draws]


def report(levels: int) -> Work:
    table = panel(10_000, levels, 4)
    return lambda: render_report(olskit.ols("y ~ x0 + x1 + C(a)", table).fit(), table)


def leave_one_out(formula: str, rows: int) -> Work:
    return partial(olskit.cross_validate, formula, normal_table(rows, 2), "loo")


def fit(rows: int, levels: int) -> Work:
    table = panel(rows, levels, 4)
    return lambda: str(olskit.ols(f"y ~ {NUMBERS} + C(a)", table).fit().summary())


def genes(columns: int) -> Work:
    return partial(olskit.select, "y ~ .", normal_table(60, columns), "forward", max_size=10)


TASKS: dict[str, tuple[Callable[[int], Work], int]] = {
    "20 resamples of 878 coefficients; rows": (lambda n: bootstrap(n, 877, 20), 3000),
    "the same, as plain refits": (lambda n: plain_refits(n, 877, 20), 3000),
    "200 resamples of 13 coefficients; rows": (lambda n: bootstrap(n, 12, 200), 100_000),
    "a report on 10,000 rows; levels": (report, 30),
    "leave-one-out with poly; rows": (partial(leave_one_out, "y ~ poly(x0, 3) + x1"), 3000),
    "leave-one-out with bs; rows": (partial(leave_one_out, "y ~ bs(x0, df=6) + x1"), 300),
    "a summary with 3,143 levels; rows": (lambda n: fit(n, 3143), 100_000),
    "a summary of a million rows; levels": (partial(fit, 1_000_000), 10_000),
    "forward selection on 60 rows; columns": (genes, 2053),
}


def run(_: argparse.Namespace) -> None:
    warnings.simplefilter("ignore")
    records = []
    for task, (prepare, size) in TASKS.items():
        prepare(size)()  # loads the kernels
        usual, tenfold = (best_time(prepare(n))[0] for n in (size, 10 * size))
        times = {"seconds": usual, "at ten times": tenfold, "growth": tenfold / usual}
        records.append({"task": task, "size": f"{size:,}"} | times)
    show("Growth", records)
