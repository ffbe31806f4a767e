"""A formula on a file that is larger than the memory that it may use."""

import argparse
import json
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

import olskit
from benchmarks.timing import in_new_process, peak_megabytes, show

FORMULA = "y ~ x + z + C(store)"
TASKS = {
    "fit": lambda path: olskit.ols(FORMULA, path).fit(),
    "fit, clustered": lambda path: olskit.ols(FORMULA, path).fit("cluster", {"groups": "day"}),
    "select": lambda path: olskit.select(f"{FORMULA} + day", path, keep="store").model,
}
_BLOCK = 1_000_000


def write(path: Path, rows: int) -> None:
    random, writer = np.random.default_rng(0), None
    for start in range(0, rows, _BLOCK):
        size = min(_BLOCK, rows - start)
        (x, z, noise), store = random.standard_normal((3, size)), random.integers(3000, size=size)
        y = 2 * x - z + np.sin(store) + noise
        columns = {"y": y.round(4), "x": x.round(4), "z": z.round(4), "store": store}
        table = pa.table(columns | {"day": random.integers(365, size=size)})
        kind = csv.CSVWriter if path.suffix == ".csv" else parquet.ParquetWriter
        writer = writer or kind(path, table.schema)
        writer.write_table(table)
    writer.close()


def measure(task: str, path: str) -> None:
    start = time.perf_counter()
    table = TASKS[task](olskit.TableFile(path)).summary().coefficients
    figures = {"seconds": time.perf_counter() - start, "peak MB": peak_megabytes()}
    print(json.dumps(figures | {"slope of x, less 2": table.loc["x", "coef"] - 2}))


def run(options: argparse.Namespace) -> None:
    records = []
    for name in ("sales.parquet", "sales.csv"):
        for rows in (options.file_rows // 10, options.file_rows):
            with tempfile.TemporaryDirectory() as folder:
                write(path := Path(folder, name), rows)
                for task in TASKS:
                    code = f"from benchmarks.files import measure; measure({task!r}, {str(path)!r})"
                    case = {"file": name, "MB": path.stat().st_size / 1e6, "rows": f"{rows:,}"}
                    records.append(case | {"task": task} | json.loads(in_new_process(code)))
    show(f"{FORMULA}, with 3,000 stores", records)
