"""Writing results: as CSV that a spreadsheet can trust, and as JSON."""

import json
import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from linalg import parallel_map
from olskit.formula import as_shown
from olskit.models import text_table

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def in_parts(tables: Iterable[pd.DataFrame], form: str) -> Iterator[str]:
    """The text of one table that comes some rows at a time."""
    ending = "[]\n" * (form == "json")
    for number, table in enumerate(tables):
        if form == "csv":
            yield as_csv(table, with_header=not number)
        elif form != "json":
            yield "".join((text_table(table) + "\n").splitlines(keepends=True)[bool(number) :])
        elif len(table):
            yield (",\n" if number else "[\n") + _json_rows(table)
            ending = "\n]\n"
    yield ending


def as_csv(table: pd.DataFrame, with_header: bool = True) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    table = table.reset_index(allow_duplicates=True)
    columns = parallel_map(_csv_cells, [column for _, column in table.items()])
    lines = pc.binary_join_element_wise(*columns, ",", null_handling="replace").to_pylist()
    header = ",".join(_csv_cells(pd.Series(table.columns, dtype=object)).to_pylist())
    return "\n".join([*[header] * with_header, *lines, ""])


def _csv_cells(column: pd.Series) -> Any:
    """As Python prints each value, and null for a gap. Arrow is several times as fast."""
    if column.dtype == np.int64:
        return pa.array(column.to_numpy()).cast(pa.string())
    if column.dtype == np.float64:
        values = column.to_numpy()
        texts = pa.array(values, from_pandas=True).cast(pa.string())
        is_whole = pa.array(np.floor(values) == values)
        texts = pc.if_else(is_whole, pc.binary_join_element_wise(texts, ".0", ""), texts)
        sizes = np.abs(values)  # the two differ on when to use an exponent
        is_far = (sizes >= 1e9) | ((sizes > 0) & (sizes < 1e-4))
        exact = pa.array(map(repr, values[is_far].tolist()), pa.string())
        return pc.replace_with_mask(texts, is_far, exact)
    texts = _texts(column, lambda value: str(_inert(value)))
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(texts, '[,"\r\n]'), quoted, texts)


def _json_rows(table: pd.DataFrame) -> str:
    """What `as_json` has between its brackets, but made a column at a time."""
    parts: list[Any] = []
    for name, column in dict(table.reset_index(allow_duplicates=True).items()).items():
        if column.dtype in (np.int64, np.float64):
            cells = _csv_cells(column.where(np.isfinite(column)))
        else:
            cells = _texts(column, lambda value: json.dumps(plain(value)))
        parts += [
            f"{',' if parts else '  {'}\n    {json.dumps(str(name))}: ",
            cells.fill_null("null"),
        ]
    return ",\n".join(pc.binary_join_element_wise(*parts, "\n  }", "").to_pylist())


def _texts(column: pd.Series, write: Callable[[Any], str]) -> Any:
    """Each different value is written once. Among objects, 1 and True would pass for the same."""
    codes = np.where(column.isna(), -1, np.arange(len(column)))
    codes, distinct = (codes, column.array) if column.dtype == object else pd.factorize(column)
    return pa.array(map(write, distinct), pa.string()).take(pa.array(codes, mask=codes < 0))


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
