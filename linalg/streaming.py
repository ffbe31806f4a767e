"""Factors of data that are never in memory at once: iterators of blocks, and Dask arrays."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from linalg.factor import Factor, factor_rows
from linalg.rows import Rows


def factor_blocks(blocks: Iterable[Sequence[Any]], intercept: bool) -> Factor:
    if not isinstance(blocks, Iterable):
        raise ValueError("y is missing, and X is not an iterable of blocks")
    merged, first_row, names = None, 0, None
    for number, block in enumerate(blocks):
        if not isinstance(block, tuple | list) or len(block) not in (2, 3):
            raise ValueError(
                f"y is missing, and item {number} of X is not a block (X, y) or (X, y, weights)"
            )
        X = block[0]
        if hasattr(X, "columns"):
            names = list(X.columns) if names is None else names
            X = _in_order(X, names, number)
        rows = Rows(X, block[1], block[2] if len(block) == 3 else None, first_row)
        if merged is not None and rows.columns != merged.columns:
            raise ValueError(
                f"block {number} has {rows.columns} columns, but earlier ones have {merged.columns}"
            )
        factor, _ = factor_rows(rows, intercept)
        merged = factor if merged is None else merged.merge(factor)
        first_row += rows.count
    if merged is None:
        raise ValueError("there are no blocks: an iterator can be read only once")
    return merged


def _in_order(table: Any, names: list[Any], number: int) -> Any:
    """A DataFrame's columns, matched by name with those of the first block."""
    if list(table.columns) == names:
        return table
    if odd := set(names).symmetric_difference(table.columns):
        raise ValueError(f"block {number} and the first differ in the column {min(odd, key=str)!r}")
    return table[names]


def is_dask(array: Any) -> bool:
    return hasattr(array, "__dask_graph__")


def factor_dask(X: Any, y: Any, weights: Any, intercept: bool) -> Factor:
    """Factor each run of rows where it lives, and merge the factors in a binary tree."""
    import dask.array as da
    from dask.delayed import delayed

    X = da.asarray(X)
    if X.ndim not in (1, 2) or np.isnan(X.shape).any():
        raise ValueError("X must be rows x columns of known size: call X.compute_chunk_sizes()")
    X = (X if X.ndim == 2 else X[:, None]).rechunk({1: -1})
    pieces = [X.to_delayed().ravel()]
    for name, values in (("y", y), ("weights", weights)):
        if values is None:
            pieces.append([None] * len(pieces[0]))
            continue
        vector = da.asarray(values).ravel()
        if vector.shape[0] != X.shape[0]:
            raise ValueError(f"X has {X.shape[0]} rows but {name} has {vector.shape[0]}")
        pieces.append(vector.rechunk((X.chunks[0],)).to_delayed())
    starts = np.cumsum([0, *X.chunks[0][:-1]]).tolist()
    level = [delayed(_factor_piece)(*p, intercept) for p in zip(*pieces, starts, strict=True)]
    while len(level) > 1:
        merged = map(delayed(Factor.merge), level[::2], level[1::2])
        level = [*merged, *level[len(level) // 2 * 2 :]]
    return level[0].compute()


def _factor_piece(X: Any, y: Any, weights: Any, first_row: int, intercept: bool) -> Factor:
    return factor_rows(Rows(X, y, weights, first_row), intercept)[0]
