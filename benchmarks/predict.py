"""The test error of `discover`, beside the lasso's and gradient boosting's."""

import argparse
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LassoCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import olskit
from benchmarks.timing import show
from olskit import boston

PEERS = {
    "lasso": lambda: make_pipeline(StandardScaler(), LassoCV()),
    "boosting": lambda: HistGradientBoostingRegressor(random_state=0),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--public", type=Path, help="the folder of the tables beside Boston")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])


def tables(folder: Path | None) -> dict[str, tuple[pd.DataFrame, str]]:
    files = (boston.TRAINING_FILE, boston.TEST_FILE)
    found = {"Boston": (pd.concat(map(pd.read_csv, files), ignore_index=True), "MEDV")}
    if folder is None:
        print("Skipping the other tables: give their folder with --public")
        return found
    ames = pd.read_csv(folder / "AmesHousing.txt", sep="\t").drop(columns=["Order", "PID"])
    ames["log_price"] = np.log(ames.pop("SalePrice"))
    return found | {
        "California": (pd.read_csv(folder / "housing.csv"), "median_house_value"),
        "Auto": (pd.read_csv(folder / "Auto.csv", na_values="?").drop(columns="name"), "mpg"),
        "Credit": (pd.read_csv(folder / "Credit.csv").drop(columns="ID"), "Balance"),
        "Ames": (ames, "log_price"),
    }


def one_split(table: pd.DataFrame, target: str, seed: int) -> dict[str, float]:
    is_training = np.random.default_rng(seed).random(len(table)) < 0.7
    y, start = table[target].to_numpy(), time.perf_counter()
    found = olskit.discover(table[is_training], target, progress=False)
    seconds, actual = time.perf_counter() - start, y[~is_training]
    prediction = found.model.get_prediction(table[~is_training])
    low, high = prediction.conf_int(obs=True).T
    predictions = {"olskit": prediction.predicted_mean}
    X = pd.get_dummies(table.drop(columns=target), dtype=float)
    X = X.fillna(X[is_training].median())
    for name, peer in PEERS.items():
        predictions[name] = peer().fit(X[is_training], y[is_training]).predict(X[~is_training])
    errors = {name: np.sqrt(np.mean((actual - p) ** 2)) for name, p in predictions.items()}
    covered = 100 * np.mean((low <= actual) & (actual <= high))
    return errors | {"covered %": covered, "terms": found.size, "seconds": seconds}


def run(options: argparse.Namespace) -> None:
    warnings.simplefilter("ignore")
    rows: list[dict[str, Any]] = []
    for name, (table, target) in tables(options.public).items():
        mean = pd.DataFrame(one_split(table, target, seed) for seed in options.seeds).mean()
        ratios = {f"/ {peer}": mean["olskit"] / mean[peer] for peer in PEERS}
        rows.append({"table": name, **mean, **ratios})
    show("Test RMSE, as the mean over splits with 70% of the rows to train on", rows)
    ratio = np.exp(np.mean([np.log(row["/ lasso"]) for row in rows]))
    print(f"Against the lasso, in geometric mean: {ratio:.3f}")
