"""`read_table` on a million rows x 20 columns, beside bare `pandas.read_csv`."""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import olskit
from benchmarks.timing import best_time, show
from olskit.reading import read_with_notes


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--rows", type=int, default=1_000_000)


def run(options: argparse.Namespace) -> None:
    random = np.random.default_rng(0)
    numbers = pd.DataFrame(random.normal(0, 100, (options.rows, 20)).round(3)).add_prefix("x")
    mixed = numbers.assign(
        x0=random.choice(["north", "south", "east"], options.rows),
        x19=numbers["x19"].where(random.random(options.rows) > 0.01),
    )
    files = {
        "numbers": (numbers, {}),
        "with a text column and gaps": (mixed, {}),
        "semicolons and decimal commas": (numbers, {"sep": ";", "decimal": ","}),
    }
    records = []
    with tempfile.TemporaryDirectory() as folder:
        for name, (table, dialect) in files.items():
            table.to_csv(path := Path(folder) / "table.csv", index=False, **dialect)
            ours, found = best_time(partial(olskit.read_table, path), 6)
            theirs, expected = best_time(partial(pd.read_csv, path, **dialect), 6)
            pd.testing.assert_frame_equal(found, expected)
            with path.open("a") as file:
                file.write("\nSource: generated, with a footnote\n")
            noted, _ = best_time(partial(read_with_notes, path), 6)
            times = {"olskit": ours, "with a footnote": noted, "pandas": theirs}
            records.append({"file": name, **times, "ratio": ours / theirs})
    show("Seconds; pandas is told the dialect", records)
