"""More rows than memory holds, as arrays and as files, and how time grows with size."""

import argparse
from functools import partial

import linalg
from benchmarks import files, growth
from benchmarks.stream import COLUMNS, blocks
from benchmarks.timing import best_time, in_new_process, show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--rows", type=int, default=100_000_000, help="in the stream")
    parser.add_argument("--file-rows", type=int, default=50_000_000, help="30 bytes of disk each")
    parser.add_argument("--parts", nargs="+", choices=list(PARTS), default=list(PARTS))


def arrays(options: argparse.Namespace) -> None:
    # In a process of its own, and first, so that no other array counts towards its peak.
    print(in_new_process(f"from benchmarks.stream import stream; stream({options.rows})"))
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
