"""Several big factors, beside fixest and pyfixest: from a DataFrame to the slopes' errors.

Each peer that is installed is timed with each of its methods, and its best is shown. RSCRIPT may
name the Rscript that has fixest.
"""

import argparse
import os
import shutil
import subprocess
import tempfile
import time
import tracemalloc
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import olskit

_REAL = [  # the file, the response, the other terms, and the factors
    ("insteval", "y", "service + lectage", ["s", "d"]),
    ("star", "math", "read", ["id", "tch"]),
    ("trade", "np.log(Euros)", "np.log(dist_km)", ["Origin", "Destination", "Product", "Year"]),
]
_SECONDS = 3.0  # after which a timing is not repeated
_FIXEST = """
suppressMessages(library(fixest)); setFixest_nthreads(0); setFixest_notes(FALSE)
table <- as.data.frame(data.table::fread("{path}"))
for (errors in list("iid", ~{cluster})) {{
  times <- c()
  while (length(times) < 30 && sum(times) < {seconds}) {{
    start <- Sys.time()
    found <- se(feols({formula}, table, vcov = errors, lean = TRUE))
    times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
  }}
  cat(min(times), format(found[[length(found)]], digits = 15), "\\n")
}}
"""


class Case(NamedTuple):
    name: str
    table: pd.DataFrame
    response: str
    terms: str
    factors: list[str]  # the errors are clustered by the first

    @property
    def peers_formula(self) -> str:
        return f"{self.response} ~ {self.terms} | {' + '.join(self.factors)}"

    @property
    def last_term(self) -> str:
        return self.terms.split(" + ")[-1]


Timings = list[tuple[float, float]]  # the seconds and the last term's error: plain, then clustered


def workers(rows: int, numbers: int, is_difficult: bool) -> Case:
    """The design of the peers' own benchmarks. In the difficult one, the firms form a thin ring."""
    random, row, firms = np.random.default_rng(0), np.arange(rows), rows // 230
    table = pd.DataFrame(random.normal(size=(rows, numbers))).add_prefix("x")
    terms = " + ".join(table)
    table["y"] = table.sum(axis=1) + random.normal(size=rows)
    firm = row % firms if is_difficult else random.integers(firms, size=rows)
    factors = {"person": row // 10, "year": row % 10, "firm": firm}
    for name, levels in factors.items():
        table[name] = levels
        table["y"] += random.normal(size=levels.max() + 1)[levels]
    name = f"{rows:,} x {numbers}, {'difficult' if is_difficult else 'well mixed'}"
    return Case(name, table, "y", terms, list(factors))


def fastest(work: Callable[[], float]) -> tuple[float, float]:
    times: list[float] = []
    while len(times) < 2 or (len(times) < 30 and sum(times) < _SECONDS):
        start = time.perf_counter()
        error = work()
        times.append(time.perf_counter() - start)
    return min(times), error


def _our_fits(case: Case) -> list[Callable[[], float]]:
    factors = " + ".join(f"C({name})" for name in case.factors)
    formula = f"{case.response} ~ {case.terms} + {factors}"

    def fit(*errors: Any) -> float:
        return float(olskit.ols(formula, case.table).fit(*errors).bse[case.last_term])

    return [fit, lambda: fit("cluster", {"groups": case.factors[0]})]


def ours(case: Case) -> Timings:
    return [fastest(fit) for fit in _our_fits(case)]


def memory(case: Case) -> list[float]:
    """The most that each fit allocates, as a multiple of the table."""
    peaks = []
    for fit in _our_fits(case):
        tracemalloc.start()
        fit()
        peaks.append(tracemalloc.get_traced_memory()[1] / case.table.memory_usage().sum())
        tracemalloc.stop()
    return peaks


def fixest(case: Case) -> Timings:
    if not (rscript := shutil.which(os.environ.get("RSCRIPT", "Rscript"))):
        return []
    with tempfile.TemporaryDirectory() as folder:
        case.table.to_csv(path := Path(folder) / "table.csv", index=False)
        formula = case.peers_formula.replace("np.", "")
        script = _FIXEST.format(
            path=path, cluster=case.factors[0], formula=formula, seconds=_SECONDS
        )
        done = subprocess.run([rscript, "-"], input=script, capture_output=True, text=True)
    return [(float(a), float(b)) for a, b in map(str.split, done.stdout.splitlines())]


def pyfixest(case: Case, methods: list[str]) -> Timings:
    try:
        import pyfixest as peer
    except ImportError:
        return []
    demeaners = {"map": peer.MapDemeaner(), "lsmr": peer.LsmrDemeaner()}

    def timing(errors: Any, method: str) -> tuple[float, float]:
        options = {"demeaner": demeaners[method], "lean": True, "copy_data": False}
        try:
            return fastest(
                lambda: peer.feols(case.peers_formula, case.table, errors, **options).se().iloc[-1]
            )
        except ValueError:  # it did not converge
            return np.inf, np.nan

    kinds = "iid", {"CRV1": case.factors[0]}
    return [min(timing(errors, method) for method in methods) for errors in kinds]


def cases(options: argparse.Namespace) -> Iterator[Case]:
    for name, *model in _REAL if options.data else []:
        yield Case(name, pd.read_csv(options.data / f"{name}.csv.gz"), *model)  # type: ignore[arg-type]
    for numbers in options.numbers:
        for design in options.designs:
            yield workers(options.rows, numbers, design == "difficult")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data", type=Path, help="a folder with insteval, star and trade .csv.gz")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--numbers", type=int, nargs="*", default=[1, 10])
    parser.add_argument("--designs", nargs="*", default=["mixed", "difficult"])
    parser.add_argument("--peers", nargs="*", default=["fixest", "map", "lsmr"])


def run(options: argparse.Namespace) -> None:
    warnings.simplefilter("ignore")
    methods = [name for name in options.peers if name != "fixest"]
    for case in cases(options):
        found = {
            "olskit": ours(case),
            "fixest": fixest(case) if "fixest" in options.peers else [],
            "pyfixest": pyfixest(case, methods) if methods else [],
        }
        peaks = memory(case)
        for place, errors in enumerate(["plain", "clustered"]):
            cells = (
                f"{name} {timings[place][0]:.3g} s (error {timings[place][1]:.7g})"
                for name, timings in found.items()
                if timings
            )
            print(f"{case.name}, {errors}: {'; '.join(cells)}; memory {peaks[place]:.2g}")
