"""What the benchmarks share."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar
from unittest.mock import patch

import numba
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

Result = TypeVar("Result")
ROOT = Path(__file__).parents[1]


def best_time(work: Callable[[], Result], seconds: float = 1.0) -> tuple[float, Result]:
    """The least time over as many runs as fit in `seconds`, and the result."""
    time.sleep(0.2)  # BLAS threads spin for a while after a call, and would slow the next entrant
    times, start = [], time.perf_counter()
    while not times or time.perf_counter() - start < seconds:
        before = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - before)
    return min(times), result


def in_turns(works: dict[str, Callable[[], Any]], rounds: int) -> dict[str, float]:
    """Milliseconds. Taking turns spreads a shared machine's slow spells over all the entrants."""
    times = [[best_time(work, 0.5)[0] for work in works.values()] for _ in range(rounds)]
    return dict(zip(works, np.min(times, axis=0) * 1e3, strict=True))


def inference(fit: Any) -> Any:
    return fit.params, fit.bse, fit.pvalues, fit.conf_int()


def on_one_thread(work: Callable[[], Result]) -> Result:
    with patch.object(numba.config, "NUMBA_NUM_THREADS", 1), threadpool_limits(1):
        return work()


def in_new_process(code: str, **environment: str) -> str:
    command = [sys.executable, "-c", code]
    return subprocess.check_output(command, cwd=ROOT, env=os.environ | environment, text=True)


def peak_megabytes() -> float:
    """Of this process, on Linux. Unlike `ru_maxrss`, this does not count its parent's."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def compile_seconds(statement: str) -> float:
    """How long a statement about X and y takes with an empty cache, imports apart."""
    code = (
        "import time, numpy, linalg, selection\n"
        "X, y = numpy.split(numpy.random.default_rng(0).normal(size=(999, 9)), [8], axis=1)\n"
        f"start = time.perf_counter(); {statement}; print(time.perf_counter() - start)"
    )
    with tempfile.TemporaryDirectory() as cache:
        return float(in_new_process(code, NUMBA_CACHE_DIR=cache))


def synthetic(
    rows: int, columns: int, correlation: float, signal_to_noise: float, signals: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Normal columns, correlation ** distance apart, of which `signals` have a slope of 1."""
    random = np.random.default_rng(seed)
    places = np.arange(columns)
    covariance = correlation ** np.abs(places[:, None] - places)
    X = random.standard_normal((rows, columns)) @ np.linalg.cholesky(covariance).T
    slopes = np.isin(places, random.choice(columns, signals, replace=False)).astype(float)
    noise = np.sqrt(slopes @ covariance @ slopes / signal_to_noise) if signals else 1.0
    return X, X @ slopes + noise * random.standard_normal(rows)


def show(title: str, records: list[dict[str, Any]]) -> None:
    table = pd.DataFrame(records).to_string(index=False, na_rep="-", float_format=_figures)
    print(f"\n{title}\n{table}", flush=True)


def _figures(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
