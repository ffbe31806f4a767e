"""Writing results: as CSV that a spreadsheet can trust, and as JSON."""

import json
import math
from typing import Any

import numpy as np
import pandas as pd

from olskit.formula import as_shown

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


def _inert(value: Any) -> Any:
    return (
        f"'{value}"
        if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS)
        else value
    )
