"""More rows than memory holds, as arrays and as files, and how time grows with size."""

import argparse
import time
from collections.abc import Iterator
from functools import partial

import numpy as np

import linalg
import selection
from benchmarks import files, growth
from benchmarks.timing import best_time, in_new_process, peak_megabytes, show

COLUMNS = 20
BLOCK_ROWS = 200_000
SLOPES = np.r_[np.linspace(1, 0.1, 10), np.zeros(10)]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--rows", type=int, default=100_000_000, help="in the stream")
    parser.add_argument("--file-rows", type=int, default=50_000_000, help="30 bytes of disk each")
    parser.add_argument("--parts", nargs="+", choices=list(PARTS), default=list(PARTS))


def blocks(rows: int, block_rows: int = BLOCK_ROWS) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    random = np.random.default_rng(0)
    for start in range(0, rows, block_rows):
        X = random.random((min(block_rows, rows - start), COLUMNS))
        yield X, (X * SLOPES).sum(axis=1) + random.standard_normal(len(X))


def stream(rows: int) -> None:
    start = time.perf_counter()
    factor = linalg.factorize(blocks(rows))
    fit, best = linalg.ols(factor), selection.best_subsets(factor, criterion="bic").best()
    print(
        f"{fit.nobs:,} rows x {COLUMNS} in {time.perf_counter() - start:.0f} s, generating included"
    )
    print(f"Peak memory of the process: {peak_megabytes():.0f} MB")
    print(f"Largest error in a slope: {np.abs(fit.params[1:] - SLOPES).max():.1e}")
    print(f"Best subset by BIC: {best.columns}")


def arrays(options: argparse.Namespace) -> None:
    # In a process of its own, and first, so that no other array counts towards its peak.
    print(in_new_process(f"from benchmarks.scale import stream; stream({options.rows})"))
    X, y = next(blocks(10_000_000, 10_000_000))
    records = []
    for rows in (1_000_000, 2_000_000, 5_000_000, 10_000_000):
        seconds, _ = best_time(partial(linalg.ols, X[:rows], y[:rows]))
        records.append({"rows": f"{rows:,}", "ms": seconds * 1e3, "ns a row": seconds / rows * 1e9})
    show(f"In memory, {COLUMNS} columns", records)


PARTS = {"files": files.run, "arrays": arrays, "growth": growth.run}


def run(options: argparse.Namespace) -> None:
    for part in options.parts:
        PARTS[part](options)
