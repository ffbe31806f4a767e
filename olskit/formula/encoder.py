"""From terms to columns of numbers, named and ordered as statsmodels has them."""

import itertools
import math
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from linalg import CompactMatrix, Dummies, Matrix, blanked, check_size, parallel_map
from olskit.formula.evaluation import Columns, as_floats, describe_undefined, evaluate, is_factor
from olskit.formula.expressions import Learned
from olskit.formula.kinds import (
    as_codes,
    as_dates,
    as_durations,
    calendar_columns,
    column_of,
    kind_of,
)
from olskit.formula.learning import TransformLearner
from olskit.formula.levels import Levels, learn_and_code
from olskit.formula.planning import ColumnGroup, Part, Plan, plan_groups
from olskit.formula.terms import Formula, Term, Variable
from olskit.reading import check_cells
from olskit.support.messages import Note, counting_rows

MAX_COLUMNS = 100_000  # beyond those of an absorbed factor, and one for each input
MANY_LEVELS = 60  # a factor with more is big
LEAST_ABSORBING = 2e8  # rows x further levels², below which their dummies are as quick
_CELLS_PER_ROW = 10  # of a combined factor: each has a name, even if it is empty
_MOST_BUILT = 2**26  # cells
_MANY_ROWS = 50_000  # from here on, sorting a column for its knots repays a thread


def learn_encoder(
    formula: Formula, table: Columns, index: pd.Index, integers: Collection[Any]
) -> tuple["Encoder", dict[Variable, Any]]:
    """The encoder of rows in memory. `integers` names the columns that hold them, if as floats.

    The variables' values in those rows come too, to spare `encode` from finding them again.
    """
    learner = TransformLearner(in_memory=True)

    def alone(variable: Variable) -> tuple[Learned, Any]:
        own = TransformLearner(in_memory=True)
        own.learn_from(variable, table)
        return own.learned, evaluate(variable, table, own.learned)

    smooths = [variable for variable in formula.variables if variable.expression.smooth]
    of_smooths = (parallel_map if len(index) > _MANY_ROWS else map)(alone, smooths)
    levels, known = {}, {}
    for variable, (learned, values) in zip(smooths, of_smooths, strict=True):
        learner.learned |= learned
        known[variable] = values
    for variable in [variable for variable in formula.variables if variable not in known]:
        learner.learn_from(variable, table)
        known[variable] = values = evaluate(variable, table, learner.learned)
        if is_factor(variable, values):
            levels[variable], known[variable] = learn_and_code(variable, values, index, integers)
    learner.learn_from(formula.response, table)
    kinds = {name: kind_of(column) for name, column in table.items()}
    return Encoder(formula, kinds, learner.learned, levels, rows=len(index)), known


class Encoder:
    """What a formula learned from its rows. It holds none, and turns any rows into columns."""

    formula: Formula
    kinds: dict[Any, str]  # of each column of data: number, text, date or duration
    learned: Learned
    levels: dict[Variable, Levels]  # of the variables that are factors
    local: set[Any]  # the columns of dates that are read on their own clocks, and not in UTC
    plan: Plan  # each term's groups of columns
    big: list[Term]  # the factors that are worth absorbing
    rows: float  # that are in memory: enough of them repay absorbing more than one factor
    further_levels: int  # the big factors' columns, beside those of the largest plain one
    absorbed: list[tuple[Term, ColumnGroup]]  # the dummies that a fit eliminates, the widest first
    width: int  # the number of columns of the design matrix, without the intercept
    columns: dict[Term, range]  # each term's places among them

    def __init__(
        self,
        formula: Formula,
        kinds: dict[Any, str],
        learned: Learned,
        levels: dict[Variable, Levels],
        local: Collection[Any] | None = None,
        plan: Plan | None = None,
        big: Sequence[Term] | None = None,
        rows: float = 0,
    ) -> None:
        """`local`, `plan` and `big` follow from the formula, unless they are given."""
        self.formula, self.kinds, self.learned, self.levels = formula, kinds, learned, levels
        if local is None:
            local = [name for name in calendar_columns(formula) if kinds[name] == "date"]
        if big is None:
            big = [term for term in formula.terms if self._is_big(term)]
        self.local, self.big, self.rows = set(local), list(big), rows
        self.plan = plan_groups(formula, levels) if plan is None else plan
        self.absorbed, self.further_levels = self._choose_absorbed()
        self.width, self.columns = 0, {}
        for term, groups in self.plan.items():
            start, self.width = self.width, self.width + sum(map(self._group_width, groups))
            self.columns[term] = range(start, self.width)

    @cached_property
    def names(self) -> list[str]:
        """The name of each column. Those of a big factor take longer than its fit."""
        return [name for _, group in self._placed_groups for name in self._names_of(group)]

    @property
    def dense_names(self) -> list[str]:
        """The names of the columns that are not absorbed."""
        groups = (placed[1] for placed in self._placed_groups if placed not in self.absorbed)
        return [name for group in groups for name in self._names_of(group)]

    def _names_of(self, group: ColumnGroup) -> list[str]:
        labels = [self._labels(part) for part in group]
        return labels[0] if len(group) == 1 else list(map(":".join, _choices(labels)))

    # Other encoders of the same rows

    def absorbing(self, terms: Sequence[Term]) -> "Encoder":
        """The same columns, with only these factors counted as big."""
        return self._with(big=terms)

    def absorbing_one(self) -> "Encoder":
        """The same columns, with the dummies of all but the largest factor built."""
        return self._with(rows=0)

    def restricted(self, terms: Sequence[Term]) -> "Encoder":
        """The encoder of just these terms, with the same levels and transforms."""
        return self._with(formula=self.formula.with_terms(terms), plan=None)

    def part(self, terms: Sequence[Term]) -> "Encoder":
        """The encoder of just these terms' columns, coded as they are beside the others."""
        plan = {term: self.plan[term] for term in terms}
        return self._with(formula=self.formula._replace(terms=tuple(terms)), plan=plan)

    def standalone(self, hierarchy: bool) -> "Encoder":
        """Each term coded to be whole in any subset: alone, or else beside its margins.

        The terms' columns may then overlap, as two factors' do when there is no intercept.
        """
        groups = {}
        for term in self.plan:
            has_margins = hierarchy and len(term.variables) > 1
            margins = filter(term.contains, self.formula.terms) if has_margins else ()
            company = self.formula._replace(terms=(*margins, term))
            groups[term] = plan_groups(company, self.levels)[term]
        return self._with(plan=groups)

    def relearned(self, table: Columns) -> "Encoder":
        """The same columns, with centres and inner knots taken from some of the rows."""
        learner = TransformLearner(in_memory=True, wider=self.learned)
        for variable in self.formula.variables:
            learner.learn_from(variable, table)
        learned = self.learned | learner.learned
        for node, state in self.learned.items():
            # Ties can leave these rows more or fewer quantiles than there are columns for.
            if node.width(learned) != node.width(self.learned):
                learned[node] = state
        return self._with(learned=learned)

    def _with(self, **changes: Any) -> "Encoder":
        arguments = ("formula", "kinds", "learned", "levels", "local", "plan", "big", "rows")
        return Encoder(**{name: getattr(self, name) for name in arguments} | changes)

    # The layout of the columns

    def can_absorb(self, term: Term) -> bool:
        """Whether a term is one factor, coded as dummies."""
        levels = self.levels.get(term.variables[0])
        return len(term.variables) == 1 and levels is not None and levels.baseline is not None

    def is_of_factors(self, term: Term) -> bool:
        """Whether a term is one factor, or the cells of several."""
        return all(variable in self.levels for variable in term.variables)

    @cached_property
    def big_factors(self) -> list[Term]:
        """The factors of many levels or cells, absorbed or not; and the margins that those span."""
        factors = list(filter(self.is_of_factors, self.plan))
        big = [term for term in factors if self.has_many(term) or self._is_big(term)]
        return [term for term in factors if any(t == term or t.contains(term) for t in big)]

    def has_many(self, term: Term) -> bool:
        """Whether a term has too many levels to print. An event study's are its results."""
        if term.names_reference:
            return False
        factors = (self.levels[variable] for variable in term.variables if variable in self.levels)
        return self.absorbs(term) or any(len(levels.levels) > MANY_LEVELS for levels in factors)

    def absorbs(self, term: Term) -> bool:
        return any(term == owner for owner, _ in self.absorbed)

    @property
    def is_crossed(self) -> bool:
        """Whether several factors are absorbed."""
        return len(self.absorbed) > 1

    @property
    def absorbs_further(self) -> bool:
        """Whether the `further_levels` are absorbed, and not built."""
        return self.is_crossed or not all(self.can_absorb(term) for term, _ in self.absorbed)

    @property
    def sole_absorbed(self) -> Term | None:
        return self.absorbed[0][0] if len(self.absorbed) == 1 else None

    @property
    def absorbed_columns(self) -> list[range]:
        ranges = []
        for term, group in self.absorbed:
            earlier = self.plan[term][: self.plan[term].index(group)]
            start = self.columns[term].start + sum(map(self._group_width, earlier))
            ranges.append(range(start, start + self._group_width(group)))
        return ranges

    @property
    def dense_count(self) -> int:
        """The number of columns that are not absorbed."""
        return self.width - sum(map(len, self.absorbed_columns))

    @property
    def factor_places(self) -> dict[Any, int]:
        """For each column that is a factor by itself, the first such variable's place."""
        places: dict[Any, int] = {}
        for place, variable in enumerate(self.formula.variables):
            if variable in self.levels and variable.bare_column is not None:
                places.setdefault(variable.bare_column, place)
        return places

    @property
    def smooth_levels(self) -> dict[Any, list[Any]]:
        """For each column that is a factor within a smooth, the most levels that one gives it."""
        found: dict[Any, list[Any]] = {}
        for term in filter(lambda term: term.is_smooth, self.plan):
            node = term.variables[0].expression
            for part, margin in zip(node.arguments, self.learned[node]["margins"], strict=True):
                if "levels" in margin and part.is_factor_column(lambda name: True):
                    name = part.columns[0]
                    found[name] = max(found.get(name, []), margin["levels"], key=len)
        return found

    @property
    def input_kinds(self) -> dict[Any, str]:
        """The columns' kinds, in which those that a smooth takes as factors are text."""
        return self.kinds | dict.fromkeys(self.smooth_levels, "text")

    @property
    def tolerant(self) -> set[Any]:
        """The columns whose gaps cost no row."""
        return self.formula.tolerant_given(lambda name: self.kinds[name] == "text")

    @cached_property
    def penalised(self) -> dict[Term, range]:
        """For each smooth term, the columns that are under its ridge. A straight line has none."""
        return {
            term: columns[smooth.unpenalised :]
            for term, columns in self.columns.items()
            if (smooth := term.variables[0].expression.smooth)
        }

    @cached_property
    def ridge_groups(self) -> list[range]:
        """The columns under each ridge."""
        return [columns for columns in self.penalised.values() if columns]

    def columns_of(self, terms: Sequence[Term]) -> list[int]:
        return [column for term in terms for column in self.columns[term]]

    @property
    def origins(self) -> list[tuple[tuple[Part, int], ...]]:
        """For each column, the parts' columns whose product it is."""
        return [
            origin
            for _, group in self._placed_groups
            for origin in _choices([[(p, j) for j in range(self._width(p))] for p in group])
        ]

    @property
    def _placed_groups(self) -> list[tuple[Term, ColumnGroup]]:
        return [(term, group) for term, groups in self.plan.items() for group in groups]

    def _is_big(self, term: Term) -> bool:
        """Whether a term is the dummies of many levels, or of many cells of several factors."""
        factors = [self.levels.get(variable) for variable in term.variables]
        counts = [len(f.levels) if f and f.baseline is not None else 0 for f in factors]
        return math.prod(counts) > MANY_LEVELS and not term.names_reference

    def _choose_absorbed(self) -> tuple[list[tuple[Term, ColumnGroup]], int]:
        """The widest plain big factor; or all, and the combined ones, where the rows repay that.

        It is an error if too many other columns are left.
        """
        widths = {placed: self._group_width(placed[1]) for placed in self._placed_groups}
        most = MAX_COLUMNS + _CELLS_PER_ROW * self.rows
        candidates = [
            (term, group)
            for (term, group), width in widths.items()
            if term in self.big and (self.can_absorb(term) or MANY_LEVELS <= width <= most)
        ]
        plain = [placed for placed in candidates if self.can_absorb(placed[0])]
        absorbed = [max(plain, key=widths.__getitem__)] if plain else []
        further = sum(widths[placed] for placed in candidates if placed not in absorbed)
        has_ridges = any(term.is_smooth for term in self.plan)
        if further and self.rows * further**2 > LEAST_ABSORBING and not has_ridges:
            widest = max(candidates, key=widths.__getitem__)
            absorbed = [widest, *(placed for placed in candidates if placed != widest)]
        count = sum(width for placed, width in widths.items() if placed not in absorbed)
        if count > MAX_COLUMNS + len(self.kinds):
            raise ValueError(f"the formula makes {count:,} columns; the limit is {MAX_COLUMNS:,}")
        return absorbed, further

    def _group_width(self, group: ColumnGroup) -> int:
        return math.prod(map(self._width, group))

    def _width(self, part: Part) -> int:
        if levels := self.levels.get(part.variable):
            return levels.width(part.full)
        return part.variable.expression.width(self.learned) - part.skipped

    def _labels(self, part: Part) -> list[str]:
        name, expression = part.variable
        if levels := self.levels.get(part.variable):
            return levels.labels(part.full)
        if basis := expression.basis:
            if basis.labels:
                return [
                    f"{name}[{label}]" for label in basis.labels(expression.settings(self.learned))
                ]
            places = range(part.skipped, expression.width(self.learned))
            return [f"{name}[{basis.first_label + place}]" for place in places]
        return [name]

    # Encoding rows

    def take(
        self, data: pd.DataFrame, names: Sequence[Any], with_gaps: bool = False
    ) -> tuple[dict[Any, pd.Series], np.ndarray]:
        """The usable rows of these columns, as the kinds that were fitted, and where they are."""
        columns = {name: column_of(data, name) for name in names}
        usable = np.ones(len(data), dtype=bool)
        if not with_gaps:
            for name in columns.keys() - self.tolerant:
                usable &= ~pd.isna(columns[name].array)
        labels = self.formula.labels
        table = {
            name: self._as_fitted(name, own_rows(column, usable, name in labels), name in labels)
            for name, column in columns.items()
        }
        return table, usable

    def _as_fitted(self, name: Any, column: pd.Series, is_label: bool) -> pd.Series:
        """A column of new rows, as the kind that it was in the fitted ones."""
        match self.kinds[name]:
            # Levels that are dates were learned in their own time zone.
            case "date" if not (is_label and column.dtype.kind == "M"):
                return as_dates(column, name in self.local)
            case "duration":
                return as_durations(column)
            case "number":
                column = as_codes(column)
                if not is_label:
                    check_cells(column)
                    if column.dtype.kind == "M":
                        raise ValueError(f"{name} holds dates, but the model was fitted to numbers")
        return column

    def encode_rows(self, data: pd.DataFrame, notes: list[Note]) -> Matrix:
        """The design matrix of any rows, matched by name. A row that cannot be coded is all NaN."""
        table, usable = self.take(data, self.formula.inputs)
        if not usable.any():
            widths = (self._group_width(group) for _, group in self._placed_groups)
            return self._matrix([Dummies(np.full(len(data), -1), w) for w in widths], ~usable)
        X = self.encode(table, data.index[usable], notes)
        if usable.all():
            return X
        nearest_usable = np.maximum(usable.cumsum() - 1, 0)
        return blanked(X[nearest_usable], ~usable)

    def response(self, table: Columns) -> np.ndarray:
        variable = self.formula.response
        if not variable.expression.is_one_column:
            raise ValueError(f"the response must be one column of numbers, not {variable.name}")
        return as_floats(evaluate(variable, table, self.learned), variable, table)

    def encode(
        self,
        table: Columns,
        index: pd.Index,
        notes: list[Note] | None = None,
        known: Mapping[Variable, Any] | None = None,
    ) -> Matrix:
        """The design matrix without its intercept, for rows that have no missing values.

        A row that cannot be coded is an error or, if there are `notes` to say why, all NaN.
        `known` is from `learn_encoder`, for the same rows. The matrix is a `CompactMatrix` if it
        has an absorbed factor or a smooth, or is too large to build.
        """
        values = {}  # a factor's codes, or a row for each of a numeric variable's columns
        all_lost = np.zeros(len(index), dtype=bool)
        for variable in self.formula.variables:
            lost = None if notes is None else np.zeros(len(index), dtype=bool)
            raw = known[variable] if known else evaluate(variable, table, self.learned, lost)
            if levels := self.levels.get(variable):
                values[variable] = raw if known else levels.codes(raw)
            else:
                values[variable] = as_floats(raw, variable, table, lost).reshape(len(index), -1).T
            if notes is None or lost is None:
                continue
            if lost.any():
                cause = describe_undefined(variable, table, lost.argmax())
                notes.append(_no_prediction(f"undefined {variable.name}", lost, cause))
            if levels and (unseen := (values[variable] < 0) & ~lost).any():
                value, row = pd.Series(raw)[unseen].tolist()[0], index[unseen.argmax()]
                cause = levels.describe_unseen(value, row)
                notes.append(_no_prediction(f"unseen level of {variable.name}", unseen, cause))
                lost |= unseen
            all_lost |= lost
        pieces = [self._piece(group, values, index, all_lost) for _, group in self._placed_groups]
        return self._matrix(pieces, all_lost)

    def values_of(self, variable: Variable, table: Columns) -> np.ndarray:
        """A factor's codes, or a row for each of a variable's columns; -1 or NaN if undefined."""
        lost = np.zeros(len(table[variable.expression.columns[0]]), dtype=bool)
        raw = evaluate(variable, table, self.learned, lost)
        if levels := self.levels.get(variable):
            return np.where(lost, -1, levels.codes(raw))
        values = as_floats(raw, variable, table, lost).reshape(len(lost), -1).T
        return np.where(lost, np.nan, values) if lost.any() else values

    def assemble(self, values: dict[Variable, np.ndarray], index: pd.Index) -> CompactMatrix:
        """The design matrix, not built, from `values_of` each variable. Undefined rows are NaN."""
        lost = np.zeros(len(index), dtype=bool)
        for variable, each in values.items():
            lost |= each < 0 if variable in self.levels else np.isnan(each[0])
        pieces = [self._piece(group, values, index, lost) for _, group in self._placed_groups]
        return blanked(CompactMatrix(len(index), pieces), lost)

    def _matrix(self, pieces: list[Any], lost: np.ndarray) -> Matrix:
        places = list(map(self._placed_groups.index, self.absorbed))
        X = blanked(CompactMatrix(len(lost), pieces, next(iter(places), None), places[1:]), lost)
        is_compact = self.absorbed or self.penalised or math.prod(X.shape) > _MOST_BUILT
        return X if is_compact else np.asarray(X)

    def _piece(
        self,
        group: ColumnGroup,
        values: dict[Variable, np.ndarray],
        index: pd.Index,
        lost: np.ndarray,
    ) -> Any:
        """A group's columns, with the first part varying fastest.

        A product of dummies and single numbers stays as codes. Any other is built in full.
        """
        variable = group[0].variable
        if smooth := variable.expression.smooth:
            return smooth.piece(values[variable], variable.expression.settings(self.learned))
        codes = {}
        for part in group:
            levels = self.levels.get(part.variable)
            if levels and (dummies := levels.dummies(part.full)) is not None:
                codes[part] = dummies[values[part.variable]]
        if any(self._width(part) > 1 for part in group if part not in codes):
            codes = {}
            check_size(len(index), self._group_width(group))
        built = [self._built(part, values[part.variable]) for part in group if part not in codes]
        if not built:
            return Dummies(self._joint_codes(codes), self._group_width(group))
        product = _products(built)
        if len(group) > 1 and not (usable := np.isfinite(product).all(axis=0) | lost).all():
            name = ":".join(part.variable.name for part in group)
            raise ValueError(f"{name} overflows at row {index[usable.argmin()]}")
        if not codes:
            return product.T
        return Dummies(self._joint_codes(codes), self._group_width(tuple(codes)), product[0])

    def _built(self, part: Part, values: np.ndarray) -> np.ndarray:
        """A row for each of a part's columns."""
        if levels := self.levels.get(part.variable):
            return levels.matrix(part.full)[values].T
        return values[part.skipped :]

    def _joint_codes(self, codes: dict[Part, np.ndarray]) -> np.ndarray:
        """Each row's column among the products of some parts' dummies, or -1 for none."""
        (first, joint), *others = codes.items()
        width = self._width(first)
        for part, later in others:
            joint = np.where((joint < 0) | (later < 0), -1, joint + width * later)
            width *= self._width(part)
        return joint


def own_rows(column: pd.Series, used: np.ndarray, is_label: bool = False) -> pd.Series:
    """A copy of the used rows, so that later changes to the user's table cannot reach a model.

    Labels are no part of X, so pandas 3 may put off copying them until one is changed.
    """
    is_deep = not is_label or pd.__version__ < "3"
    column = column.copy(deep=is_deep) if used.all() else column[used]
    is_plain = column.dtype == object and pd.api.types.infer_dtype(column) != "string"
    return column.infer_objects() if is_plain else column


def _no_prediction(kind: str, rows: np.ndarray, cause: str) -> Note:
    return counting_rows(kind, "no prediction for ", rows.sum(), f": {cause}")


def _products(matrices: list[np.ndarray]) -> np.ndarray:
    """Every product of one row from each matrix, with the first varying fastest."""
    product, *others = matrices
    for matrix in others:
        with np.errstate(all="ignore"):
            product = (matrix[:, None] * product).reshape(-1, product.shape[1])
    return product


def _choices(options: Sequence[Sequence[Any]]) -> list[tuple[Any, ...]]:
    """Every way to pick one from each, with the first varying fastest."""
    return [choice[::-1] for choice in itertools.product(*options[::-1])]
