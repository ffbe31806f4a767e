"""A formula applied to a table: the rows that are used, and their numbers."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from olskit.formula import (
    Encoder,
    Formula,
    Term,
    column_of,
    learn_encoder,
    own_rows,
    parse_formula,
    with_its_kind,
)  # fmt: skip
from olskit.messages import Note, counted, find_column, listing
from olskit.models.tables import checked_weights, per_row


def read_formula(text: str, data: pd.DataFrame, *reserved: Any) -> Formula:
    """`reserved` may name columns, such as the weights, that `.` leaves out."""
    names = [find_column(name, data.columns) for name in reserved if isinstance(name, str)]
    return parse_formula(text, list(data.columns.unique()), names)


class Design:
    """One mask of rows covers the response, the terms, the weights and anything in `also`.

    `positions` are the used rows' places in the data, and `dropped` the labels of the others.
    """

    def __init__(
        self,
        formula: Formula,
        data: pd.DataFrame,
        weights: Any = None,
        also: Mapping[Any, pd.Series] | None = None,
    ) -> None:
        if not len(data):
            raise ValueError("the data have no rows")
        self.notes: list[Note] = []
        self.weights_column = weights if isinstance(weights, str) else None
        columns, tolerant = (
            {name: column_of(data, name) for name in formula.columns},
            formula.tolerant,
        )
        needed = {name: c for name, c in columns.items() if name not in tolerant} | dict(also or {})
        if weights is not None:
            needed["the weights"] = weights = checked_weights(per_row(weights, data, "weights"))
        used = self._complete_rows(needed)
        if weights is not None and (weightless := used & (weights.to_numpy() == 0)).any():
            if not (used := used & ~weightless).any():
                raise ValueError("every weight is zero")
            self.notes.append(Note(f"left out {counted(weightless.sum(), 'row')} of zero weight"))
        self.positions = np.flatnonzero(used)
        self.index, self.dropped = data.index[used], data.index[~used]
        self.weights = None if weights is None else weights.to_numpy()[used]
        self.table, labels = (
            {name: own_rows(c, used) for name, c in columns.items()},
            formula.labels,
        )
        for name in (name for name in columns if name not in labels):
            self.table[name] = with_its_kind(self.table[name], self.notes)
        # A column of integers turns into floats as soon as one value is missing.
        whole = {
            n for n, c in columns.items() if c.dtype.kind in "iu" or (not used.all() and c.hasnans)
        }
        self.encoder = learn_encoder(formula, self.table, self.index, whole)
        self.X = self.encoder.encode(self.table, self.index)
        self.y = self.encoder.response(self.table)
        for factor, levels in self.encoder.levels.items():
            if factor.expression.kind != "C" and len(levels.levels) > max(10, len(self.y) / 2):
                count = f"{len(levels.levels):,} levels in {len(self.y):,} rows"
                self.notes.append(Note(f"{factor.name} is text, so it is a factor with {count}"))

    @property
    def formula(self) -> Formula:
        return self.encoder.formula

    @property
    def intercept(self) -> bool:
        return self.formula.intercept

    def with_terms(self, terms: Sequence[Term]) -> "Design":
        """Some of the terms, on the same rows."""
        return self.recoded(self.encoder.restricted(terms))

    def recoded(self, encoder: Encoder) -> "Design":
        design, own = copy.copy(self), self.encoder
        design.encoder = encoder
        if encoder.learned is not own.learned or not encoder.blocks.items() <= own.blocks.items():
            design.X = encoder.encode(self.table, self.index)
        elif list(encoder.blocks) != list(own.blocks):
            design.X = self.X[:, own.columns_of(list(encoder.blocks))]
        return design

    def _complete_rows(self, columns: Mapping[Any, pd.Series]) -> np.ndarray:
        gaps = {name: pd.isna(column.array) for name, column in columns.items()}
        complete = ~np.logical_or.reduce(list(gaps.values()))
        if not complete.all():
            causes = listing(f"{name}: {gap.sum():,}" for name, gap in gaps.items() if gap.any())
            if not complete.any():
                raise ValueError(f"every row has a missing value ({causes})")
            labels = next(iter(columns.values())).index[~complete]
            rows = f"{len(labels):,} of {counted(len(complete), 'row')}"
            self.notes.append(
                Note(
                    f"left out {rows} for missing values ({causes}): row {listing(labels, most=5)}"
                )
            )
        return complete
