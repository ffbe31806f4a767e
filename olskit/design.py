"""A formula applied to a table: the rows that are used, and their numbers."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from olskit.formula import Encoder, Formula, Term, parse_formula
from olskit.formula.kinds import as_dates, check_cells, column_of, with_its_kind
from olskit.formula.values import as_floats, evaluate
from olskit.messages import Note, counted, find_column, listing, note, show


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


def read_formula(text: str, data: pd.DataFrame, *reserved: Any) -> Formula:
    """`reserved` may name columns, such as the weights, that `.` leaves out."""
    names = [find_column(name, data.columns) for name in reserved if isinstance(name, str)]
    return parse_formula(text, list(data.columns.unique()), names)


def complete_rows(columns: Mapping[Any, pd.Series]) -> np.ndarray:
    """Which rows have every value. The others are reported, with the cause."""
    gaps = {name: pd.isna(column.array) for name, column in columns.items()}
    complete = ~np.logical_or.reduce(list(gaps.values()))
    if not complete.all():
        causes = listing(f"{name}: {gap.sum():,}" for name, gap in gaps.items() if gap.any())
        if not complete.any():
            raise ValueError(f"every row has a missing value ({causes})")
        labels = next(iter(columns.values())).index[~complete]
        note(
            f"left out {len(labels):,} of {counted(len(complete), 'row')} for missing values "
            f"({causes}): row {listing(labels, most=5)}"
        )
    return complete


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
        columns = {name: column_of(data, name) for name in formula.columns}
        self.weights_column = weights if isinstance(weights, str) else None
        needed = {**columns, **(also or {})}
        if weights is not None:
            needed["the weights"] = weights = checked_weights(per_row(weights, data, "weights"))
        used = complete_rows(needed)
        if weights is not None and (weightless := used & (weights.to_numpy() == 0)).any():
            if not (used := used & ~weightless).any():
                raise ValueError("every weight is zero")
            note(f"left out {counted(weightless.sum(), 'row')} of zero weight")
        self.positions = np.flatnonzero(used)
        self.index, self.dropped = data.index[used], data.index[~used]
        self.table = {name: _rows(column, used) for name, column in columns.items()}
        notes: list[Note] = []
        for name in self.table.keys() - formula.labels:
            self.table[name] = with_its_kind(self.table[name], notes)
        self.weights = None if weights is None else weights.to_numpy()[used]
        # A column of integers turns into floats as soon as one value is missing.
        whole = [
            n for n, c in columns.items() if c.dtype.kind in "iu" or (not used.all() and c.hasnans)
        ]
        self.encoder = Encoder(formula, self.table, self.index, whole)
        self.X = self.encoder.encode(self.table, self.index)
        self.y = self.response(self.table)
        for factor, levels in self.encoder.levels.items():
            if factor.expression.kind != "C" and len(levels.levels) > max(10, len(self.y) / 2):
                count = f"{len(levels.levels):,} levels in {len(self.y):,} rows"
                notes.append(Note(f"{factor.name} is text, so it is a factor with {count}"))
        show(notes)

    @property
    def formula(self) -> Formula:
        return self.encoder.formula

    @property
    def intercept(self) -> bool:
        return self.formula.intercept

    def response(self, table: Mapping[Any, pd.Series]) -> np.ndarray:
        factor = self.formula.response
        if factor.expression.kind in ("C", "poly", "bs"):
            raise ValueError(f"the response must be one column of numbers, not {factor.name}")
        return as_floats(evaluate(factor, table, self.encoder.learned), factor, table)

    def with_terms(self, terms: Sequence[Term]) -> "Design":
        """Some of the terms, on the same rows."""
        return self.recoded(self.encoder.restricted(terms))

    def recoded(self, encoder: Encoder) -> "Design":
        design = copy.copy(self)
        design.encoder = encoder
        if (
            encoder.blocks != self.encoder.blocks
            or list(encoder.blocks) != list(self.encoder.blocks)
            or encoder.learned is not self.encoder.learned
        ):
            design.X = encoder.encode(self.table, self.index)
        return design

    def columns_of(self, terms: Iterable[Term]) -> list[int]:
        return [column for term in terms for column in self.encoder.columns[term]]

    def find_term(self, name: str) -> Term:
        """The term of this name; a column's name will do if one term alone is made from it."""
        names = {term.name: term for term in self.formula.terms}
        made_from = [
            term
            for term in self.formula.terms
            if name not in names
            and {c for f in term.factors for c in f.expression.columns} == {name}
        ]
        if len(made_from) > 1:
            raise ValueError(
                f"{name} could mean any of the terms {listing(t.name for t in made_from)}"
            )
        if made_from:
            return made_from[0]
        try:
            return names[find_column(name, names)]
        except ValueError:
            raise ValueError(
                f"there is no term {name!r}; the terms are {listing(names, 20)}"
            ) from None

    def scored_rows(self, data: Any) -> tuple[pd.DataFrame, np.ndarray]:
        """The rows of other data that can be scored, and their responses."""
        data = as_frame(data)
        table, complete = self._take_columns(data, self.formula.columns)
        if not complete.all():
            note(f"did not score {counted((~complete).sum(), 'row')} with missing values")
        return data[complete], self.response(table)

    def encode(self, data: pd.DataFrame) -> np.ndarray:
        """The design matrix of new rows, matched by name. A row that cannot be coded is all NaN."""
        table, complete = self._take_columns(data, self.formula.inputs)
        X, notes = np.full((len(data), len(self.encoder.names)), np.nan), list[Note]()
        if complete.any():
            X[complete] = self.encoder.encode(table, data.index[complete], notes)
        show(notes)
        return X

    def _take_columns(
        self, data: pd.DataFrame, names: Sequence[Any]
    ) -> tuple[dict[Any, pd.Series], np.ndarray]:
        """The complete rows of these columns, as the kinds that were fitted, and which they are."""
        columns = {name: column_of(data, name) for name in names}
        complete, table = np.ones(len(data), dtype=bool), {}
        for column in columns.values():
            complete &= ~pd.isna(column.array)
        for name, column in columns.items():
            table[name], kind = _rows(column, complete), self.table[name].dtype.kind
            if kind == "M":
                table[name] = as_dates(table[name])
            elif kind != "O" and name not in self.formula.labels:
                check_cells(table[name])
                if table[name].dtype.kind == "M":
                    raise ValueError(f"{name} holds dates, but the model was fitted to numbers")
        return table, complete


def _rows(column: pd.Series, used: np.ndarray) -> pd.Series:
    """A copy, so that later changes to the user's table cannot reach a model."""
    column = column.copy() if used.all() else column[used]
    is_plain = column.dtype == object and pd.api.types.infer_dtype(column) != "string"
    return column.infer_objects() if is_plain else column


def checked_weights(weights: pd.Series) -> pd.Series:
    check_cells(weights)
    numbers = pd.to_numeric(weights, errors="coerce").astype(float)
    if (bad := (weights.notna() & ~((numbers >= 0) & (numbers < np.inf))).to_numpy()).any():
        raise ValueError(
            f"the weight at row {weights.index[bad.argmax()]} is {weights.iloc[bad.argmax()]}; "
            "a weight must be a finite number, and not negative"
        )
    return numbers
