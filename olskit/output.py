"""Writing results: as CSV that a spreadsheet can trust, as JSON, and to files, whole."""

import json
import math
import os
import secrets
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def as_csv(table: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    table = table.reset_index(allow_duplicates=True)
    for j, dtype in enumerate(table.dtypes):
        if dtype.kind not in "iufb":
            table.isetitem(j, table.iloc[:, j].astype(object).map(_inert))
    return str(
        table.to_csv(index=False, header=[_inert(name) for name in table], lineterminator="\n")
    )


def as_json(value: Any) -> str:
    return json.dumps(plain(value), indent=2, allow_nan=False) + "\n"


def plain(value: Any) -> Any:
    """Only what JSON has: a table becomes a list of rows, and NaN and infinity null."""
    if isinstance(value, pd.DataFrame):
        value = value.reset_index().to_dict("records")
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if isinstance(value, int | str | None) else str(value)  # such as a date


def check_destination(path: Path, inputs: Iterable[Path]) -> None:
    """Refuse before any work is done."""
    if path.exists() and any(source.exists() and path.samefile(source) for source in inputs):
        raise ValueError(f"{path} is an input, and will not be overwritten")
    if path.exists() and not path.is_file():
        raise ValueError(f"{path} is not an ordinary file")
    if not path.resolve().parent.is_dir():
        raise ValueError(f"the folder {path.parent} does not exist")


def write_whole(path: Path, text: str, encoding: str = "utf-8") -> None:
    """The file has all of the text, or else is as it was."""
    target = path.resolve()
    partial = target.with_name(f".{secrets.token_hex(6)}.partial")
    try:
        partial.write_text(text, encoding=encoding)
        os.replace(partial, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        partial.unlink(missing_ok=True)


def _inert(value: Any) -> Any:
    return (
        f"'{value}"
        if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS)
        else value
    )
