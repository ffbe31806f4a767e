"""A formula from a target alone: which of a file's columns can serve as inputs."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from olskit.formula import check_cells, column_of, quoted, with_its_kind
from olskit.messages import Note, find_column

_MAX_LEVELS = 60
_ROWS_TO_KEEP = 0.7  # of those that have the target
_IDENTIFIER = re.compile(
    r"(?i:(^|[\W_])(id|uuid)([\W_]|$))|[a-z](Id|ID)$"
    r"|(?i:(^|[\W_])(key|zip|postcode|postal|(tele)?phone)[\W_]?(code|no|nr|number)?\.?$)"
)
_SERIAL = re.compile(r"(^|[\W_])(no|nr|code|serial|#)\.?$", re.I)
_COUNTER = re.compile(r"(^|[\W_])(num|number|index|row|obs|case)\.?$|id$", re.I)
_TIME = re.compile(r"year|quarter|month|week|day|hour|time|period|trend|age|^t$", re.I)


def formula_for(
    table: pd.DataFrame,
    target: str,
    notes: list[Note],
    use: Iterable[str] = (),
    ignore: Iterable[str] = (),
    factors: Iterable[str] = (),
) -> str:
    """`target ~` every usable column. Each column set aside gets a note; `use` overrides that."""
    target = find_column(target, table.columns)
    categories = {find_column(name, table.columns) for name in factors}
    forced = {find_column(name, table.columns) for name in use} | categories
    ignored = {find_column(name, table.columns) for name in ignore}
    if clash := forced & (ignored | {target}):
        raise ValueError(f"{min(clash)} cannot be both an input and ignored or the target")
    rows = table[column_of(table, target).notna()]
    check_cells(rows[target])
    if rows[target].nunique() < 2:
        raise ValueError(
            f"{target} is {'constant' if len(rows) else 'empty'}: there is nothing to explain"
        )
    inputs = [name for name in table.columns.unique() if name != target and name not in ignored]

    def set_aside(name: Any, reason: str) -> None:
        inputs.remove(name)
        notes.append(Note(f"set aside {name}: {reason}", "--use keeps it", name))

    for name in table.columns[table.columns.duplicated()].unique().intersection(inputs):
        if name in forced:
            column_of(table, name)
        inputs.remove(name)
        notes.append(Note(f"set aside {name}: more than one column has that name"))

    for name in [name for name in inputs if name not in forced]:
        if reason := _objection(str(name), rows[name], is_alone=len(inputs) == 1):
            set_aside(name, reason)
    gaps = rows[inputs].isna()
    while (complete := ~gaps[inputs].any(axis=1)).mean() < _ROWS_TO_KEEP:
        shares = gaps[[name for name in inputs if name not in forced]].mean()
        if not shares.any():
            break
        set_aside(
            shares.idxmax(), f"{shares.max():.0%} of it is missing, which would cost too many rows"
        )
    for name in [name for name in inputs if name not in forced and not complete.all()]:
        if complete.any() and rows.loc[complete, name].nunique() < 2:
            set_aside(name, "it is constant in the complete rows")
    if not inputs:
        raise ValueError(f"no column is left to explain {target}")
    terms = (f"C({quoted(name)})" if name in categories else quoted(name) for name in inputs)
    return f"{quoted(target)} ~ {' + '.join(terms)}"


def _objection(name: str, column: pd.Series, is_alone: bool) -> str | None:
    values = column.dropna()
    distinct = values.nunique()
    if distinct < 2:
        return "it is constant" if distinct else "it is empty"
    if len(values) < len(column) / 2:
        return f"{min(1 - len(values) / len(column), 0.99):.0%} of it is missing"
    # Whole numbers too long for any integer type can only be identifiers.
    if not _IDENTIFIER.search(name) and pd.api.types.infer_dtype(values) != "integer":
        values = with_its_kind(values, [])  # the fit gives the note
    if values.dtype.kind in "mM":
        return None
    if values.dtype.kind in "iuf":
        return (
            "it looks like an identifier"
            if not is_alone and _is_identifier(name, values, distinct)
            else None
        )
    if distinct == len(values) or distinct > min(_MAX_LEVELS, max(10, len(values) / 5)):
        return (
            f"it looks like an identifier or free text, with {distinct:,} different values in "
            f"{len(values):,} rows"
        )
    return None


def _is_identifier(name: str, values: pd.Series, distinct: int) -> bool:
    if distinct == 2 or not (values % 1 == 0).all():
        return False
    if _IDENTIFIER.search(name):
        return True
    if distinct < len(values) or _TIME.search(name):
        return False
    many, span = len(values) >= 30, np.ptp(values) / len(values)
    if _SERIAL.search(name):
        return bool(many or span < 1.2)
    counts_rows = many and values.is_monotonic_increasing and span < 1.5
    is_long = many and values.min() >= 1e7
    return bool(counts_rows or (_COUNTER.search(name) and (span < 1.2 or is_long)))
