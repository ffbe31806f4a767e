"""The user's tables, and values that come one to a row."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from olskit.formula import check_cells, column_of


def as_frame(data: Any) -> pd.DataFrame:
    """A DataFrame, from one, a mapping of columns, or a single row."""
    if isinstance(data, pd.Series):
        data = data.to_frame().T
    elif isinstance(data, Mapping):
        data = pd.DataFrame([data] if all(map(pd.api.types.is_scalar, data.values())) else data)
    if not isinstance(data, pd.DataFrame):
        raise ValueError(
            f"data must be a DataFrame or a dict of columns, not {type(data).__name__}"
        )
    return data


def snapshot(data: pd.DataFrame) -> pd.DataFrame:
    """A table that later changes to the user's cannot reach. From pandas 3 on, it costs nothing."""
    return data.copy(deep=pd.__version__ < "3")


def per_row(values: Any, data: pd.DataFrame, name: str) -> pd.Series:
    """A value for each row of `data`, from a column's name, a Series or an array."""
    if isinstance(values, str):
        return column_of(data, values)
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
    values = values if isinstance(values, pd.Series) else np.asanyarray(values)
    return pd.Series(values, data.index, copy=True)  # a masked value becomes a missing one


def checked_weights(weights: pd.Series) -> pd.Series:
    check_cells(weights)
    numbers = pd.to_numeric(weights, errors="coerce").astype(float)
    if (bad := (weights.notna() & ~((numbers >= 0) & (numbers < np.inf))).to_numpy()).any():
        raise ValueError(
            f"the weight at row {weights.index[bad.argmax()]} is {weights.iloc[bad.argmax()]}; "
            "a weight must be a finite number, and not negative"
        )
    return numbers
