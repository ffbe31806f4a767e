"""Files beside pandas, the command line, and starting up in a new process."""

import io
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from typing import Any

import pandas as pd
import statsmodels.formula.api as smf

import olskit
from benchmarks.calls.inputs import MODEST, TALL, WIDE, Call, Entrant, Inputs, Shapes, on_inputs
from benchmarks.timing import ROOT
from olskit import cli

_SCRIPT = """
import sys, pandas, {} as library
print(library.ols(sys.argv[2], pandas.read_csv(sys.argv[1])).fit().summary())
"""
_PEER_SCRIPT = _SCRIPT.format("statsmodels.formula.api")
Arguments = Callable[[Inputs], list[str]]


def _on_file(work: Callable[[str], Any], *which: str) -> Entrant:
    def prepare(d: Inputs) -> Callable[[], Any]:
        path = d.file(*which)
        return lambda: work(path)

    return prepare


def _reading(name: str, table: str, shapes: Shapes = TALL, **hints: Any) -> Call:
    peer = _on_file(lambda path: pd.read_csv(path, **hints), table)
    return Call(f"files: read_table, {name}", _on_file(olskit.read_table, table), peer, shapes)


def _fit_by_peers(path: str) -> Any:
    return smf.ols(Inputs.formula, pd.read_csv(path)).fit()


def _command(
    name: str, arguments: Arguments, peer: Entrant | None = None, shapes: Shapes = MODEST
) -> Call:
    """A command in this process, so that starting up does not hide its growth."""

    def prepare(d: Inputs) -> Callable[[], Any]:
        words = [name, *arguments(d)]

        def work() -> None:
            with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
                cli.main(words)

        return work

    return Call(f"command: {name}", prepare, peer, shapes)


def _saved_model(d: Inputs) -> str:
    olskit.ols(d.formula, d.table).fit().save(path := d.folder / "saved.json")
    return str(path)


def _process(arguments: Arguments, is_first_run: bool = False) -> Entrant:
    def work(d: Inputs) -> None:
        with tempfile.TemporaryDirectory() as folder:
            environment = os.environ | {"PYTHONPATH": str(ROOT), "MPLBACKEND": "agg"}
            environment.pop("PYTHONDONTWRITEBYTECODE", None)  # as users have it
            environment |= {"NUMBA_CACHE_DIR": folder} if is_first_run else {}
            command = [sys.executable, *arguments(d)]
            subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)

    return on_inputs(work)


def _starting(name: str, ours: Entrant, peer: Entrant | None = None) -> Call:
    return Call(f"start-up: {name}", ours, peer, None)


def _fit_command(d: Inputs) -> list[str]:
    return ["-m", "olskit", "fit", d.file(), d.formula]


def _homework(d: Inputs) -> list[str]:
    return [str(ROOT / "housing.py")]


def _script(code: str) -> Entrant:
    return _process(lambda d: ["-c", code, d.file(), d.formula])


CALLS = [
    _reading("numbers", "numbers"),
    _reading("days, text and gaps", "days", parse_dates=["when"]),
    _reading("times, text and gaps", "times", parse_dates=["when"]),
    _reading("mostly text", "orders", parse_dates=["when"]),
    _reading("wide", "numbers", WIDE),
    Call(
        "files: read_table, Parquet",
        _on_file(olskit.read_table, "days", "parquet"),
        _on_file(pd.read_parquet, "days", "parquet"),
    ),
    Call(
        "files: TableFile.blocks",
        _on_file(lambda path: list(olskit.TableFile(path).blocks(["y", "group"]))),
        _on_file(lambda path: list(pd.read_csv(path, usecols=["y", "group"], chunksize=50_000))),
    ),
    Call(
        "files: ols of a path",
        _on_file(lambda path: olskit.ols(Inputs.formula, path).fit().pvalues),
        _on_file(lambda path: _fit_by_peers(path).pvalues),
    ),
    _command(
        "fit",
        lambda d: [d.file(), d.formula],
        _on_file(lambda path: str(_fit_by_peers(path).summary())),
    ),
    _command("select", lambda d: [d.file(), "y ~ ."]),
    _command("predict", lambda d: [_saved_model(d), d.file(), "--format", "csv"], shapes=TALL),
    _command("report", lambda d: [d.file(), "--target", "y", "-o", str(d.folder / "report.html")]),
    _starting("a script that fits", _script(_SCRIPT.format("olskit")), _script(_PEER_SCRIPT)),
    _starting("olskit fit", _process(_fit_command), _script(_PEER_SCRIPT)),
    _starting("olskit fit, first run", _process(_fit_command, is_first_run=True)),
    _starting("the homework", _process(_homework)),
    _starting("the homework, first run", _process(_homework, is_first_run=True)),
]
