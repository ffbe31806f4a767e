"""Generated blocks of rows. This imports little, since its process's memory is measured."""

import time
from collections.abc import Iterator

import numpy as np

import linalg
import selection
from benchmarks.timing import peak_megabytes

COLUMNS = 20
BLOCK_ROWS = 200_000
SLOPES = np.r_[np.linspace(1, 0.1, 10), np.zeros(10)]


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
