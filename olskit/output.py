"""Writing results: as CSV that a spreadsheet can trust, as JSON, and to files, whole."""

import json
import math
import os
import secrets
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from olskit.formula.levels import as_shown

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
        table = value.reset_index(allow_duplicates=True)
        value = [dict(zip(table.columns, row, strict=True)) for row in table.itertuples(False)]
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or value is pd.NA or value is pd.NaT:
        return None
    return value if isinstance(value, int | str) else str(as_shown(value))


def check_destination(path: Path, inputs: Iterable[Path]) -> None:
    """Refuse before any work is done."""
    if path.exists() and any(source.exists() and path.samefile(source) for source in inputs):
        raise ValueError(f"{path} is an input, and will not be overwritten")
    if path.exists() and not path.is_file():
        raise ValueError(f"{path} is not an ordinary file")
    if path.exists() and not (os.access(path, os.W_OK) and path.stat().st_mode & 0o222):
        raise ValueError(f"{path} is read-only")
    if not path.resolve().parent.is_dir():
        raise ValueError(f"the folder {path.parent} does not exist")


def write_whole(path: Path, text: str, encoding: str = "utf-8") -> None:
    """The file has all of the text, or else is as it was. It keeps its permissions."""
    target = path.resolve()
    partial = target.with_name(f".{secrets.token_hex(6)}.partial")
    try:
        partial.touch(0o600 if target.exists() else 0o666, exist_ok=False)
        partial.write_text(text, encoding=encoding)
        if target.exists():
            shutil.copymode(target, partial)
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
