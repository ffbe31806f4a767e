"""Correct digits on NIST's certified linear regression problems."""

import argparse
import re
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import statsmodels.api as sm
from sklearn.linear_model import LinearRegression

import linalg

Estimates = dict[str, Any]


class Certified(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    intercept: bool
    values: Estimates

    @property
    def design(self) -> np.ndarray:
        return np.c_[np.ones(len(self.y)), self.X] if self.intercept else self.X


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--nist", type=Path, required=True, help="the folder of NIST's .dat files")


def read_certified(path: Path) -> Certified:
    text = path.read_text()
    estimates = np.array(re.findall(r"^\s*B(\d+)\s+(\S+)\s+(\S+)\s*$", text, re.M), dtype=float)
    sigma, rsquared = re.findall(r"(?:Standard Deviation|R-Squared) +([-\d.]\S*)", text)
    table = np.loadtxt(path, skiprows=60)
    y, X = table[:, 0], table[:, 1:]
    if X.shape[1] == 1:
        X = X ** np.arange(1, estimates[-1, 0] + 1)
    values = {
        "coefficients": estimates[:, 1],
        "standard errors": estimates[:, 2],
        "residual SD": float(sigma),
        "R²": float(rsquared),
    }
    return Certified(X, y, bool(estimates[0, 0] == 0), values)


def digits(estimate: Any, certified: Any) -> float:
    """The log relative error of the worst entry; absolute where the certified value is 0."""
    error = np.abs(estimate - certified) / np.where(certified == 0, 1, np.abs(certified))
    return abs(float(np.clip(-np.log10(np.nan_to_num(error, nan=1).max() + 1e-300), 0, 15)))


def _inference(fit: Any) -> Estimates:
    return {
        "coefficients": fit.params,
        "standard errors": fit.bse,
        "residual SD": np.sqrt(fit.mse_resid),
        "R²": fit.rsquared,
    }


def _scikit_learn(problem: Certified) -> Estimates:
    model = LinearRegression(fit_intercept=problem.intercept).fit(problem.X, problem.y)
    return {"coefficients": np.r_[[model.intercept_] * problem.intercept, model.coef_]}


SOLVERS: dict[str, Callable[[Certified], Estimates]] = {
    "olskit": lambda p: _inference(linalg.ols(p.X, p.y, p.intercept)),
    "normal": lambda p: _inference(linalg.ols(p.X, p.y, p.intercept, method="normal")),
    "one pass": lambda p: _inference(linalg.ols(linalg.factorize(p.X, p.y, p.intercept))),
    "statsmodels": lambda p: _inference(sm.OLS(p.y, p.design).fit()),
    "statsmodels qr": lambda p: _inference(sm.OLS(p.y, p.design).fit(method="qr")),
    "scikit-learn": _scikit_learn,
    "numpy": lambda p: {"coefficients": np.linalg.lstsq(p.design, p.y, rcond=None)[0]},
}


def run(options: argparse.Namespace) -> None:
    paths = sorted(options.nist.glob("*.dat"))
    if not paths:
        raise SystemExit(f"no .dat files in {options.nist}")
    records = []
    warnings.simplefilter("ignore")
    for path in paths:
        problem = read_certified(path)
        for solver, solve in SOLVERS.items():
            for quantity, estimate in solve(problem).items():
                score = digits(estimate, problem.values[quantity])
                records.append((quantity, path.stem, solver, score))
    scores = pd.DataFrame(records, columns=["quantity", "problem", "solver", "digits"])
    for name, rows in scores.groupby("quantity", sort=False):
        table = rows.pivot_table("digits", "problem", "solver", sort=False)
        print(f"\nCorrect digits: {name}\n{table.round(1).to_string()}")
