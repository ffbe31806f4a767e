"""A formula applied to a table: the rows that are used, and their numbers."""

import copy
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from linalg import not_collecting
from olskit.design.block import Block
from olskit.design.dropped_rows import DroppedRows, usable_rows
from olskit.design.frames import checked_weights, per_row, to_pandas
from olskit.design.inputs import Input, Margins, describe_inputs, margins_of
from olskit.design.sources import Merge, Result
from olskit.formula import (
    Encoder,
    Formula,
    Term,
    column_of,
    factorize,
    learn_encoder,
    own_rows,
    parse_formula,
    with_its_kind,
)  # fmt: skip
from olskit.support.deferred import Deferred
from olskit.support.messages import Note, find_column


def read_formula(text: str, data: Any, *reserved: Any) -> Formula:
    """The formula on a table or a source. `.` leaves out `reserved` columns, such as weights."""
    names = [find_column(name, data.columns) for name in reserved if isinstance(name, str)]
    return parse_formula(text, data.columns.unique().tolist(), names)


class Design:
    """A formula applied to a DataFrame: the rows in use, X and y.

    One mask of rows covers the response, the terms, the weights and anything in `also`.

    `positions` are the used rows' places in the `data`, and `dropped` the labels of the others.
    """

    clusters: np.ndarray | None = None  # see `Block`
    cluster_counts: tuple[int, ...] = ()
    has_labels = True  # if not, it came as bare numbers
    _dropped_positions = np.empty(0, np.intp)

    @not_collecting()  # a wide table's columns make many objects
    def __init__(
        self,
        formula: Formula,
        data: pd.DataFrame,
        weights: Any = None,
        also: Mapping[Any, pd.Series] | None = None,
    ) -> None:
        self._data, self._given_weights = Deferred.known(data), weights
        self.weights_column = weights if isinstance(weights, str | None) else ""
        columns = {name: column_of(data, name) for name in formula.columns}
        if weights is not None:
            weights = checked_weights(per_row(weights, data, "weights"))
        used, self.losses = usable_rows(formula, columns, weights, also or {})
        self.notes = self.losses.notes()
        self.nobs, self.left_out = self.losses.used, self.losses.left_out
        if self.left_out:
            self.positions = np.flatnonzero(used)
        self.index = data.index[used] if self.left_out else data.index
        self._dropped_positions = np.flatnonzero(~used)
        self.weights = None if weights is None else weights.to_numpy()[used]
        labels = formula.labels
        self.table = {name: own_rows(c, used, name in labels) for name, c in columns.items()}
        for name in (name for name in columns if name not in labels):
            self.table[name] = with_its_kind(self.table[name], self.notes, formula)
        # A column of integers turns into floats as soon as one value is missing.
        whole = {
            n for n, c in columns.items() if c.dtype.kind in "iu" or (not used.all() and c.hasnans)
        }
        self.encoder, values = learn_encoder(formula, self.table, self.index, whole)
        self.X = self.encoder.encode(self.table, self.index, known=values)
        self.y = self.encoder.response(self.table)
        self.notes += many_levels(self.encoder, len(self.y))

    @classmethod
    def of_numbers(
        cls,
        encoder: Encoder,
        X: np.ndarray,
        y: np.ndarray,
        weights: np.ndarray | None,
        index: pd.Index | None,
        data: Deferred[pd.DataFrame],
    ) -> "Design":
        """The design of rows that are all usable, and came as X and y. A fit needs no `data`."""
        design, rows = cls.__new__(cls), len(y)
        design.encoder, design.X, design.y = encoder, X, y
        design.has_labels = index is not None
        if index is not None:
            design.index = index
        design.weights = design._given_weights = weights
        design._data, design.weights_column = data, None if weights is None else ""
        design.losses, design.notes = DroppedRows(rows, {}, 0, [], 0), []
        design.nobs, design.left_out = rows, 0
        return design

    @property
    def data(self) -> pd.DataFrame:
        return self._data.value

    @property
    def dropped(self) -> pd.Index:
        return self.data.index[self._dropped_positions]

    @cached_property
    def positions(self) -> np.ndarray:
        return np.arange(self.nobs)

    @cached_property
    def index(self) -> pd.Index:
        """The labels of the used rows. Those that came with none are counted."""
        return pd.RangeIndex(self.nobs)

    @cached_property
    def table(self) -> dict[Any, pd.Series]:
        """The used rows of the formula's columns."""
        return {name: self.data[name] for name in self.formula.columns}

    @property
    def formula(self) -> Formula:
        return self.encoder.formula

    @property
    def intercept(self) -> bool:
        return self.formula.intercept

    @property
    def margins(self) -> Margins:
        return margins_of(self.table)

    @property
    def inputs(self) -> list[Input]:
        return describe_inputs(self.encoder, self.margins)

    @property
    def typical_weight(self) -> float:
        return 1.0 if self.weights is None else float(np.median(self.weights))

    def clustered(self, groups: Sequence[Any]) -> "Design":
        """The design with the clusters of each way of clustering, less any row that lacks one.

        Two ways get a third: their crossing.
        """
        if not groups:
            if self.clusters is None:
                return self
            design = copy.copy(self)
            design.clusters, design.cluster_counts = None, ()
            return design
        ways = [self._for_every_row(way) for way in groups]
        codes = [factorize(way[self.positions] if self.left_out else way)[0] for way in ways]
        if any(way.min() < 0 for way in codes):
            names = "the clusters", "the second clusters"
            also = {name: pd.Series(way) for name, way in zip(names, ways, strict=False)}
            design = Design(self.formula, self.data, self._given_weights, also)
            codes = [factorize(way[design.positions])[0] for way in ways]
        else:
            design = copy.copy(self)
        if len(codes) == 2:
            codes.append(pd.factorize(codes[0] * (codes[1].max() + 1) + codes[1])[0])
        design.clusters = np.asarray(codes if len(codes) > 1 else codes[0][None], np.int64).T
        design.cluster_counts = tuple(int(way.max()) + 1 for way in codes)
        return design

    def reduce(
        self, function: Callable[[Block], Result], merge: Merge[Result], label: str
    ) -> Result:
        """A pass over the rows, which are all one block."""
        return function(Block(self.X, self.y, self.weights, self.clusters, self.index, self.table))

    def with_terms(self, terms: Sequence[Term]) -> "Design":
        """The design of some of the terms, on the same rows."""
        return self.recoded(self.encoder.restricted(terms))

    def of_rows(self, rows: np.ndarray) -> "Design":
        """The design of the rows at these places, coded as they are among all the others."""
        design = copy.copy(self)
        design.X, design.y, design.nobs = self.X[rows], self.y[rows], len(rows)
        design.index, design.positions = self.index[rows], self.positions[rows]
        design.table = {name: column.iloc[rows] for name, column in self.table.items()}
        design.weights = None if self.weights is None else self.weights[rows]
        design.clusters = None if self.clusters is None else self.clusters[rows]
        return design

    def recoded(self, encoder: Encoder) -> "Design":
        design, current = copy.copy(self), self.encoder
        design.encoder, design.table = encoder, self.table
        is_part = (
            encoder.learned is current.learned and encoder.plan.items() <= current.plan.items()
        )
        if not is_part or encoder.absorbed != current.absorbed:
            design.X = encoder.encode(self.table, self.index)
        elif list(encoder.plan) != list(current.plan):
            design.X = self.X[:, current.columns_of(list(encoder.plan))]
        return design

    def _for_every_row(self, groups: Any) -> Any:
        """An array, of NumPy's or pandas', with the group of each row of the data."""
        if type(groups) is np.ndarray and groups.shape == (self.losses.rows,):
            return groups
        data = self.data
        shape = None if isinstance(groups, str) else np.shape(to_pandas(groups))
        if self.left_out and shape == (self.nobs,):
            # As in statsmodels, they may be given for just the rows that are used.
            codes = pd.factorize(per_row(groups, data.iloc[self.positions], "groups"))[0]
            groups = np.full(len(data), np.nan)
            groups[self.positions] = np.where(codes < 0, np.nan, codes)
        column = per_row(groups, data, "groups")
        return column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array


def many_levels(encoder: Encoder, rows: int) -> list[Note]:
    return [
        Note(
            f"{factor.name} is text, so it is a factor with {count:,} levels in {rows:,} rows",
            brief=f"{factor.name} is text, so each of its {count:,} values has its own effect",
        )
        for factor, levels in encoder.levels.items()
        if factor.expression.kind != "C"
        and ((count := len(levels.levels)) > max(4, rows / 2) or count >= max(10, rows / 3))
    ]
