"""The exact search on tables with factors and dependencies, and on thousands of columns."""

import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import olskit
import selection
from benchmarks import peers
from benchmarks.timing import best_time, on_one_thread, show, synthetic

WIDE = [(2000, 500, 0.9), (2000, 1000, 0.5), (10000, 1000, 0.9), (10000, 2000, 0.9)]
WANTED = 10  # columns


def ames(folder: Path) -> pd.DataFrame:
    """The log price and 79 terms. A gap is the median, or a level of its own."""
    sales = pd.read_csv(folder / "AmesHousing.txt", sep="\t", keep_default_na=False, na_values="")
    inputs = sales.drop(columns=["Order", "PID", "SalePrice"]).replace("NA", np.nan)
    inputs = inputs.fillna(inputs.median(numeric_only=True)).fillna("absent")
    return inputs.assign(y=np.log(sales["SalePrice"]))


def crime(folder: Path) -> pd.DataFrame:
    """The rate of violent crime, and the 99 measures that have no gaps."""
    places = pd.read_csv(folder / "communities.data", header=None, na_values="?")
    measures = places.iloc[:, 5:-1].dropna(axis=1).add_prefix("x")
    return measures.assign(y=places.iloc[:, -1])


def run_tables(folder: Path, has_r: bool) -> None:
    warnings.simplefilter("ignore")
    for name, table in (("Ames", ames(folder)), ("Communities and Crime", crime(folder))):
        select = partial(olskit.select, "y ~ .", table, progress=False, time_limit=120)
        searches = {
            "exact": select,
            "exact, stopped at 1 s": partial(select, time_limit=1),
            "exact, up to 3 terms": partial(select, max_size=3),
            "stepwise": partial(select, method="stepwise"),
            "forward": partial(select, method="forward"),
        }
        rows: list[dict[str, Any]] = []
        for label, search in searches.items():
            seconds, chosen = best_time(search)
            alone = on_one_thread(partial(best_time, search))[0]
            outcome = {"BIC": f"{chosen.model.bic:.3f}", "terms": chosen.size}
            rows.append(
                {"search": label, "s": seconds, "one thread": alone, "proven": chosen.proven}
                | outcome
            )
        if has_r:
            seconds, bic = peers.run_step(table)
            rows.append({"search": "R's step", "one thread": seconds, "BIC": f"{bic:.3f}"})
        show(f"{name}, by BIC, from the table to the fitted model", rows)


def run_wide(okridge: Path | None, seed: int) -> None:
    rows = []
    for shape in WIDE:
        X, _ = synthetic(*shape, 1, 0, seed)
        signal = X[:, shape[1] // WANTED - 1 :: shape[1] // WANTED].sum(axis=1)
        y = signal + np.random.default_rng(seed + 1).normal(0, signal.std() / 5**0.5, len(X))
        search = partial(selection.best_subsets, X, y, WANTED, min_size=WANTED, time_limit=120)
        seconds, found = best_time(search, 3)
        row = {
            "rows, columns, correlation": shape,
            "olskit": seconds,
            "one thread": on_one_thread(partial(best_time, search))[0],
            "proven": found.proven,
        }
        if okridge:
            theirs, columns = peers.run_okridge(okridge, X, y, WANTED)
            same = columns == found[WANTED].columns
            row |= {"OKRidge": theirs, "times faster": theirs / seconds, "same subset": same}
        rows.append(row)
    show(f"Seconds for the best {WANTED} columns", rows)
