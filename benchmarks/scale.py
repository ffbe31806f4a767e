"""Time against rows, and a fit and an exact search on more rows than memory holds."""

import argparse
import time
from collections.abc import Iterator
from functools import partial

import numpy as np

import linalg
import selection
from benchmarks.timing import best_time, in_new_process, show

COLUMNS = 20
BLOCK_ROWS = 200_000
SLOPES = np.r_[np.linspace(1, 0.1, 10), np.zeros(10)]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--rows", type=int, default=100_000_000, help="in the stream")


def blocks(rows: int, block_rows: int = BLOCK_ROWS) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    random = np.random.default_rng(0)
    for start in range(0, rows, block_rows):
        X = random.random((min(block_rows, rows - start), COLUMNS))
        yield X, (X * SLOPES).sum(axis=1) + random.standard_normal(len(X))


def stream(rows: int) -> None:
    import resource  # not on Windows

    start = time.perf_counter()
    factor = linalg.factorize(blocks(rows))
    fit, best = linalg.ols(factor), selection.best_subsets(factor, criterion="bic").best()
    print(
        f"{fit.nobs:,} rows x {COLUMNS} in {time.perf_counter() - start:.0f} s, generating included"
    )
    kilobytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(f"Peak memory of the process: {kilobytes / 1024:.0f} MB")
    print(f"Largest error in a slope: {np.abs(fit.params[1:] - SLOPES).max():.1e}")
    print(f"Best subset by BIC: {best.columns}")


def run(options: argparse.Namespace) -> None:
    # In a process of its own, and first, so that no other array counts towards its peak.
    print(in_new_process(f"from benchmarks.scale import stream; stream({options.rows})"))
    X, y = next(blocks(10_000_000, 10_000_000))
    records = []
    for rows in (1_000_000, 2_000_000, 5_000_000, 10_000_000):
        seconds, _ = best_time(partial(linalg.ols, X[:rows], y[:rows]))
        records.append({"rows": f"{rows:,}", "ms": seconds * 1e3, "ns a row": seconds / rows * 1e9})
    show(f"In memory, {COLUMNS} columns", records)
