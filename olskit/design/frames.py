"""The user's tables, and values that come one to a row."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import narwhals.stable.v1 as nw
import numpy as np
import pandas as pd
import pyarrow as pa

from linalg import is_dask
from olskit.formula import column_of
from olskit.reading import check_cells

_STORED_INDEX = re.compile(r"__index_level_\d+__")  # pandas' row labels, in an Arrow table
_NATIVE = (np.ndarray, pd.DataFrame, pd.Series)


def to_pandas(value: Any) -> Any:
    """A Polars or Arrow frame or column as pandas', with rows labelled from 0; else `value`."""
    if (foreign := _foreign(value)) is None:
        return value
    if isinstance(foreign, nw.Series):
        return _column(foreign).rename(foreign.name or None)
    names = [name for name in foreign.columns if not _STORED_INDEX.fullmatch(name)]
    return pd.DataFrame({name: _column(foreign[name]) for name in names}, copy=False)


def row_taker(value: Any) -> tuple[int, Callable[[np.ndarray], Any]]:
    """A table's or column's length, and a function from positions to those rows, in its type."""
    if isinstance(value, pd.DataFrame | pd.Series | pa.Array | pa.RecordBatch):
        return len(value), value.take
    if isinstance(value, np.ndarray):
        return len(value), value.__getitem__
    if (foreign := _foreign(value)) is None:
        return len(value), lambda rows: [value[row] for row in rows]
    if nw.dependencies.is_polars_lazyframe(value):
        return len(foreign), lambda rows: foreign[rows].to_native().lazy()
    return len(foreign), lambda rows: foreign[rows].to_native()


def _foreign(value: Any) -> Any:
    """Another library's frame or column, collected and wrapped; or None. Dask's stay in blocks."""
    if isinstance(value, _NATIVE) or is_dask(value):
        return None
    if isinstance(value, pa.Array | pa.RecordBatch):
        value = pa.chunked_array([value]) if isinstance(value, pa.Array) else pa.table(value)
    wrapped = nw.from_native(value, pass_through=True, allow_series=True)
    if isinstance(wrapped, nw.LazyFrame):
        return wrapped.collect()
    return wrapped if isinstance(wrapped, nw.DataFrame | nw.Series) else None


def _column(column: Any) -> pd.Series:
    """A wrapped Polars or Arrow column as a Series, with no digit or order lost."""
    kind = column.dtype
    if kind == nw.Categorical and column.implementation.is_polars():
        # Its stored order depends on what else the process has seen; Polars sorts it as text.
        return column.cast(nw.String).to_pandas().astype("category")
    if kind == nw.Date:
        column = column.cast(nw.Datetime("us"))
    if kind in (nw.Decimal, nw.Int128) or (kind.is_integer() and column.null_count()):
        if max(abs(column.min() or 0), abs(column.max() or 0)) > 2**53:
            return pd.Series(column.to_list(), dtype=object)  # floats would merge long identifiers
        # Through text, a decimal is rounded correctly.
        column = (column.cast(nw.String) if kind == nw.Decimal else column).cast(nw.Float64)
    # narwhals' own conversion of an Arrow dictionary loses its order and its gaps.
    return (column.to_native() if column.implementation.is_pyarrow() else column).to_pandas()


def as_frame(data: Any) -> pd.DataFrame:
    """A DataFrame, from one, a mapping of columns, or a single row."""
    if (converted := to_pandas(data)) is not data:
        data = pd.DataFrame(converted)
    elif isinstance(data, pd.Series):
        data = data.to_frame().T
    elif isinstance(data, Mapping):
        data = {name: _by_position(column) for name, column in data.items()}
        data = pd.DataFrame([data] if all(map(pd.api.types.is_scalar, data.values())) else data)
    if is_dask(data):
        raise ValueError("this needs all the rows at once: pass data.compute()")
    if not isinstance(data, pd.DataFrame):
        raise ValueError(
            f"data must be a DataFrame or a dict of columns, not {type(data).__name__}"
        )
    return data


def as_finite(values: Any, kinds: str = "iuf") -> np.ndarray | None:
    """A copy as floats of a list, array or table, if all are finite and of these NumPy kinds."""
    if isinstance(values, list) and {int, float, np.float64}.issuperset(map(type, values)):
        values = np.array(values)
    if isinstance(values, pd.DataFrame):
        dtypes = set(values.dtypes.tolist())
    elif type(values) is np.ndarray or isinstance(values, pd.Series):  # no masked array
        dtypes = {values.dtype}
    else:
        return None
    for dtype in dtypes:
        if not (isinstance(dtype, np.dtype) and dtype.kind in kinds and dtype.itemsize <= 8):
            return None
    array = values if isinstance(values, np.ndarray) else values.to_numpy(float)
    numbers = np.array(array, float)
    is_finite = np.count_nonzero(np.isfinite(numbers)) == numbers.size
    return numbers if is_finite and numbers.size and numbers.ndim in (1, 2) else None


def _by_position(values: Any) -> Any:
    """A Polars or Arrow column as an array, since it has no labels to be aligned by."""
    converted = to_pandas(values)
    return converted.array if converted is not values and converted.ndim == 1 else converted


def snapshot(data: pd.DataFrame) -> pd.DataFrame:
    """A table that later changes to the user's cannot reach. From pandas 3 on, it costs nothing."""
    return data.copy(deep=pd.__version__ < "3")


def per_row(values: Any, data: pd.DataFrame, name: str) -> pd.Series:
    """A value for each row of `data`, from a column's name, a Series or an array."""
    if isinstance(values, str):
        return column_of(data, values)
    values = _by_position(values)
    if isinstance(values, pd.Series) and not values.index.equals(data.index):
        # Labels that merely count the rows may be fresh ones, as after a scaler.
        counting = pd.RangeIndex(len(values))
        fresh = len(values) == len(data) and any(map(counting.equals, (values.index, data.index)))
        if fresh or not (values.index.is_unique and data.index.isin(values.index).all()):
            raise ValueError(
                f"the row labels of {name} do not match those of the data: align them, or pass "
                "an array to pair the rows by position"
            )
        return values.reindex(data.index)
    if np.shape(values) != (len(data),):
        raise ValueError(f"the data have {len(data)} rows, but {name} has shape {np.shape(values)}")
    values = values if isinstance(values, pd.Series | pd.Categorical) else np.asanyarray(values)
    return pd.Series(values, data.index, copy=True)  # a masked value becomes a missing one


def checked_weights(weights: pd.Series) -> pd.Series:
    """The weights as floats, with any gaps left in."""
    check_cells(weights)
    numbers = pd.to_numeric(weights, errors="coerce").astype(float)
    is_allowed = (numbers >= 0) & (numbers < np.inf)
    bad = (weights.notna() & ~is_allowed).to_numpy()
    if bad.any():
        raise ValueError(
            f"the weight at row {weights.index[bad.argmax()]} is {weights.iloc[bad.argmax()]}; "
            "a weight must be a finite number, and not negative"
        )
    return numbers
