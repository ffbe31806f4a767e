"""A table as CSV that a spreadsheet can trust."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from linalg import parallel_map
from olskit.display.text import as_shown

_FORMULA_START = r"^ *[-+=@\t\r]"
_SIGNED_NUMBER = r"^[-+][\d.,]+([eE][-+]?\d+|%)?$"


def as_csv(table: pd.DataFrame, with_header: bool = True) -> str:
    """The table as CSV. Text that a spreadsheet would run as a formula gets an apostrophe."""
    table = table.reset_index(allow_duplicates=True)
    columns = parallel_map(csv_cells, [column for _, column in table.items()])
    lines = pc.binary_join_element_wise(*columns, ",", null_handling="replace").to_pylist()
    header = ",".join(csv_cells(pd.Series(table.columns, dtype=object)).to_pylist())
    return "\n".join([header, *lines, ""] if with_header else [*lines, ""])


def csv_cells(column: pd.Series) -> Any:
    """The cells as Python prints them, and null for a gap. Arrow is several times as fast."""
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
    if isinstance(column.dtype, pd.StringDtype):
        texts = pa.table({"": column})[0].cast(pa.string()).combine_chunks()
    else:
        texts = cell_texts(column, lambda value: str(as_shown(value)))
    return _quoted(_inert(texts, column))


def cell_texts(column: pd.Series, write: Callable[[Any], str]) -> Any:
    """The text of each cell, and null for a gap. Each different value is written once."""
    if column.dtype == object:  # 1 and True would pass for the same value
        codes, distinct = np.where(column.isna(), -1, np.arange(len(column))), column.array
    else:
        codes, distinct = pd.factorize(column)
    return pa.array(map(write, distinct), pa.string()).take(pa.array(codes, mask=codes < 0))


def _inert(texts: Any, column: pd.Series) -> Any:
    """The texts of a column's cells, with those that were text in a form that is not run."""
    is_formula = pc.match_substring_regex(texts, _FORMULA_START)
    if is_formula.true_count:
        is_formula = pc.and_not(is_formula, pc.match_substring_regex(texts, _SIGNED_NUMBER))
    if not is_formula.true_count:
        return texts
    is_marked = np.array(is_formula.fill_null(False))
    is_marked[is_marked] = [isinstance(value, str) for value in column.iloc[is_marked]]
    return pc.if_else(is_marked, pc.binary_join_element_wise("'", texts, ""), texts)


def _quoted(texts: Any) -> Any:
    needs_quotes = pc.match_substring_regex(texts, '[,"\r\n]')
    if not needs_quotes.true_count:
        return texts
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', "")
    return pc.if_else(needs_quotes, quoted, texts)
