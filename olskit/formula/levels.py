"""A factor: its levels, and the columns that stand for them."""

from collections.abc import Collection
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from formulaic.transforms.contrasts import HelmertContrasts, SumContrasts, TreatmentContrasts

from linalg import CompactMatrix, Dummies
from olskit.display.text import as_shown
from olskit.formula.kinds import check_is_text
from olskit.formula.matching import MISSING, LevelMatcher, factorize
from olskit.formula.terms import Variable
from olskit.support.messages import listing

CONTRASTS = {"Treatment": TreatmentContrasts, "Sum": SumContrasts, "Helmert": HelmertContrasts}
LEAST_LEVEL = 10  # rows, for pool()
OTHER = "(other)"
_MOST_CONTRASTED = 2000  # levels, whose Sum or Helmert coding is a square matrix


def learn_levels(
    factor: Variable, values: Any, index: pd.Index, integers: Collection[Any], counts: np.ndarray
) -> "Levels":
    """The levels that occur in `values`, each of which stands for `counts` rows.

    If the factor's columns are among the `integers`, 2.0 is labelled 2.
    """
    codes, distinct = factorize(values)
    return _learn(factor, values, codes, distinct, index, integers, counts)


def learn_and_code(
    factor: Variable, values: Any, index: pd.Index, integers: Collection[Any]
) -> tuple["Levels", np.ndarray]:
    """The levels of rows in memory, and each row's place among them."""
    codes, distinct = factorize(values)
    levels = _learn(factor, values, codes, distinct, index, integers, None)
    if distinct.dtype.kind in "iu" and not levels.options and codes.min() >= 0:
        places = np.argsort(np.argsort(np.asarray(distinct)))  # they are sorted
    else:
        places = np.r_[levels.codes(distinct), levels.codes(np.array([None]))]
    return levels, places.take(codes)


def _learn(
    factor: Variable,
    values: Any,
    codes: np.ndarray,
    distinct: Any,
    index: pd.Index,
    integers: Collection[Any],
    counts: np.ndarray | None,
) -> "Levels":
    options = _options(factor)
    seen = distinct.tolist()

    def tally() -> np.ndarray:
        """The rows of the gaps, and then of each level."""
        return np.bincount(codes + 1, counts, len(distinct) + 1).astype(np.int64)

    is_category = isinstance(values.dtype, pd.CategoricalDtype)
    if not (factor.expression.is_declared_factor or is_category):
        check_is_text(factor.name, seen, codes, index, counts=tally()[1:])
    may_be_whole = "pool" in options or all(name in integers for name in factor.expression.columns)
    if may_be_whole and all(isinstance(level, float) and level.is_integer() for level in seen):
        seen = [int(level) for level in seen]
    if "pool" in options:
        return _pooled(factor, [MISSING, *seen], tally(), options["pool"])
    if len(seen) < 2:
        raise ValueError(f"{factor.name} has only the level {seen[0]!r} in the fitted rows")
    order = options.get("levels") or list(getattr(values.dtype, "categories", ()))
    if not order:
        return Levels(factor, _sorted(seen))
    as_seen = {level: level for level in seen}  # the data may have 2.0 where the order has 2
    levels = Levels(factor, [as_seen[level] for level in order if level in as_seen])
    if (unlisted := levels.codes(distinct) < 0).any():
        row = np.argmax(codes == unlisted.argmax())
        raise ValueError(levels.describe_unseen(seen[codes[row]], index[row]))
    return levels


def _pooled(factor: Variable, seen: list[Any], counts: np.ndarray, least: int) -> "Levels":
    """A pool's levels, the commonest first. Rare ones are one or, if even that is rare, join it."""
    rows = {level: count for level, count in zip(seen, counts.tolist(), strict=False) if count}
    common = [level for level in _sorted(list(rows)) if rows[level] >= least]
    pooled = sum(count for count in rows.values() if count < least)
    if pooled >= least:
        common.append(OTHER)
        rows[OTHER] = pooled
    if len(common) < 2:
        raise ValueError(f"{factor.name} needs 2 levels of {least} rows or more")
    baseline = max(common, key=lambda level: (level != OTHER, rows[level]))
    return Levels(factor, [baseline, *(level for level in common if level != baseline)])


def _options(factor: Variable) -> dict[str, Any]:
    return factor.expression.options if factor.expression.is_declared_factor else {}


class Levels:
    """A factor's levels, in order. It is coded in `full`, or by contrasts in one column fewer."""

    def __init__(self, factor: Variable, levels: list[Any]) -> None:
        self.factor, self.levels = factor, levels
        self.options = options = _options(factor)
        self._matcher = LevelMatcher(levels)
        self.is_pooled = "pool" in options
        contrast = options.get("contrast", "Treatment")
        self._contrast = CONTRASTS[contrast]()
        # The place of the level that the others are measured from, if there is one.
        self.baseline = 0 if contrast == "Treatment" else None
        if "reference" in options or "ref" in options:
            reference = options.get("reference", options.get("ref"))
            self.baseline = self._place_of_reference(reference, "reference" in options)
            self._contrast = TreatmentContrasts(base=levels[self.baseline])

    def codes(self, values: Any) -> np.ndarray:
        """The place of each value among the levels, or -1. A pool has a place for every value."""
        places = self.places(values)
        if self.is_pooled:
            places[places < 0] = self.levels.index(OTHER) if OTHER in self.levels else 0
        return places

    def places(self, values: Any) -> np.ndarray:
        """The place of each value that is itself a level, and otherwise -1."""
        return self._matcher.places(values)

    def describe_unseen(self, value: Any, row: Any) -> str:
        known = listing(repr(as_shown(level)) for level in self.levels)
        value = as_shown(value)
        return f"{self.factor.name} is {value!r} at row {row}, but its known levels are {known}"

    def width(self, full: bool) -> int:
        return len(self.levels) if full else len(self.levels) - 1

    def labels(self, full: bool) -> list[str]:
        """The name of each column."""
        template = self._contrast.get_factor_format(self.levels, reduced_rank=not full)
        fields = self._contrast.get_coding_column_names(self.levels, reduced_rank=not full)
        before, _, after = template.format(name=self.factor.name, field="\0").rpartition("\0")
        if pd.Timestamp in set(map(type, fields)):
            fields = list(map(as_shown, fields))
        return [f"{before}{field}{after}" for field in fields]

    def dummies(self, full: bool) -> np.ndarray | None:
        """Each level's own column, and -1 for the baseline; None for other kinds of contrast."""
        places = np.arange(len(self.levels))
        if full:
            return places
        if (baseline := self.baseline) is None:
            return None
        return np.where(places == baseline, -1, places - (places > baseline))

    def matrix(self, full: bool) -> np.ndarray:
        """A row for each level, and a column for each label."""
        if (dummies := self.dummies(full)) is None:
            return self._contrasts
        return np.asarray(CompactMatrix(len(dummies), [Dummies(dummies, self.width(full))]))

    @cached_property
    def _contrasts(self) -> np.ndarray:
        if len(self.levels) > _MOST_CONTRASTED:
            raise ValueError(
                f"{self.factor.name} has {len(self.levels):,} levels; with this contrast "
                f"the limit is {_MOST_CONTRASTED:,}"
            )
        places = list(range(len(self.levels)))  # pandas cannot index by every level
        return np.asarray(self._contrast.get_coding_matrix(places, reduced_rank=True), float)

    def _place_of_reference(self, reference: Any, may_be_place: bool) -> int:
        """A reference is a level as it is shown, a level itself, or else a place among them."""
        for place, level in enumerate(self.levels):
            if as_shown(level) == reference:
                return place
        if reference in self.levels:
            return self.levels.index(reference)
        count = len(self.levels)
        if may_be_place and type(reference) is int and -count <= reference < count:
            return reference % count
        known = listing(map(repr, self.levels), most=20)
        raise ValueError(f"the reference of {self.factor.name} is not one of its levels: {known}")


def _sorted(levels: list[Any]) -> list[Any]:
    try:
        return sorted(levels)
    except TypeError:
        return sorted(levels, key=str)
