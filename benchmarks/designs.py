"""Fits to designs as people have them: with collinear columns, and with big factors."""

import argparse
import importlib.util
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.api as sm

import linalg
import olskit
from benchmarks.timing import in_turns, inference, show

SHAPES = [(1_000_000, 20), (100_000, 100), (10_000, 500)]
FACTORS = [  # rows, the levels of the two factors, whether they are text, and the errors
    (100_000, 1000, 24, False, "classical"),
    (1_000_000, 3000, 24, False, "classical"),
    (1_000_000, 3000, 24, True, "classical"),
    (1_000_000, 3000, 24, False, "clustered"),
    (1_000_000, 100_000, 24, False, "classical"),
    (1_000_000, 3000, 100, False, "classical"),
    (100_000, 3000, 1000, False, "classical"),
]
NUMBERS = " + ".join(f"x{j}" for j in range(10))


def spoilt(X: np.ndarray, random: np.random.Generator) -> Iterator[tuple[str, np.ndarray]]:
    years = random.integers(1990, 2025, (len(X), 1)).astype(float)
    yield "pair", np.column_stack([X[:, :-1], X[:, 0] + 1e-6 * X[:, -1]])
    yield "cubic", np.column_stack([years ** [1, 2, 3], X[:, 3:]])
    yield "year x 5", np.column_stack([years, years * X[:, 6:11], X[:, 6:]])
    yield "all", X[:, :1] + 1e-4 * X


def collinear(options: argparse.Namespace) -> None:
    random, records = np.random.default_rng(0), []
    for rows, columns in SHAPES:
        plain, noise = random.standard_normal((rows, columns)), random.standard_normal(rows)
        slopes, works = random.standard_normal(columns), dict[str, Callable[[], Any]]()
        for name, X in [("plain", plain), *spoilt(plain, random)]:
            y = X @ (slopes / X.std(axis=0)) + noise
            works[name] = partial(lambda X, y: inference(linalg.ols(X, y)), X, y)
            if name == "pair":
                model = partial(sm.OLS, y, sm.add_constant(X))
                works["statsmodels"] = lambda model=model: inference(model().fit(method="qr"))
        ms = in_turns(works, options.rounds)
        ratios = {name: time / ms["plain"] for name, time in ms.items() if name != "plain"}
        records.append({"shape": f"{rows:,} x {columns}", "plain ms": ms["plain"]} | ratios)
    show("Multiples of the plain fit's time; statsmodels has the pair", records)


def panel(rows: int, first: int, second: int, as_text: bool = False, seed: int = 0) -> pd.DataFrame:
    random = np.random.default_rng(seed)
    a, b = random.integers(first, size=rows), random.integers(second, size=rows)
    X = random.standard_normal((rows, 10)) + np.sin(a)[:, None]
    y = X @ np.linspace(1, 0, 10) + np.cos(a) + np.sqrt(b) + random.standard_normal(rows)
    table = pd.DataFrame(X).add_prefix("x").assign(a=a, b=b, y=y)
    return table.astype({"a": str, "b": str}) if as_text else table


def ours(table: pd.DataFrame, errors: str) -> Any:
    options = ["cluster", {"groups": "a"}] if errors == "clustered" else []
    return inference(olskit.ols(f"y ~ {NUMBERS} + C(a) + C(b)", table).fit(*options))


def pyfixest_entrants(table: pd.DataFrame, errors: str) -> dict[str, Callable[[], Any]]:
    """With each of its solvers, and copying and keeping nothing that it need not."""
    if not importlib.util.find_spec("pyfixest"):
        return {}
    import pyfixest

    vcov = {"CRV1": "a"} if errors == "clustered" else "iid"
    options = {"vcov": vcov, "fixef_rm": "none", "copy_data": False, "store_data": False}
    fit = partial(pyfixest.feols, f"y ~ {NUMBERS} | a + b", table, lean=True, **options)
    solvers = {"map": pyfixest.MapDemeaner(), "lsmr": pyfixest.LsmrDemeaner()}
    return {name: lambda own=own: fit(demeaner=own).coef() for name, own in solvers.items()}


def factors(options: argparse.Namespace) -> None:
    records = []
    warnings.simplefilter("ignore")
    for rows, first, second, as_text, errors in FACTORS:
        table = panel(rows, first, second, as_text)
        peers = pyfixest_entrants(table, errors)
        for peer in peers.values():
            np.testing.assert_allclose(peer(), ours(table, errors)[0].iloc[-10:], atol=1e-6)
        ms = in_turns({"olskit": partial(ours, table, errors), **peers}, options.rounds)
        peer_ms = min((ms[name] for name in peers), default=np.nan)
        levels = f"{first:,} and {second:,}" + ", as text" * as_text
        case = {"rows": f"{rows:,}", "levels": levels, "errors": errors, "olskit": ms["olskit"]}
        records.append(case | {"pyfixest": peer_ms, "times faster": peer_ms / ms["olskit"]})
    show("Milliseconds, for ten numbers and two factors", records)
