"""A categorical factor: its levels, and the columns that stand for them."""

from typing import Any

import numpy as np
import pandas as pd
from formulaic.transforms.contrasts import HelmertContrasts, SumContrasts, TreatmentContrasts

from olskit.formula.kinds import check_is_text
from olskit.formula.parsing import Factor
from olskit.messages import listing
from olskit.reading import spelling_key

MAX_LEVELS = 2000


class Levels:
    """The levels that occur in `values`. With `whole`, 2.0 is labelled 2."""

    def __init__(self, factor: Factor, values: Any, index: pd.Index, whole: bool) -> None:
        self.factor = factor
        options = dict(factor.expression.value) if factor.expression.kind == "C" else {}
        codes, distinct = pd.factorize(values)
        found = distinct.tolist()
        if factor.expression.kind != "C" and not isinstance(values.dtype, pd.CategoricalDtype):
            check_is_text(factor.name, found, codes, index)
        if len(found) > MAX_LEVELS:
            raise ValueError(
                f"{factor.name} has {len(found):,} levels; the limit is {MAX_LEVELS:,}"
            )
        if len(found) < 2:
            raise ValueError(f"{factor.name} has only the level {found[0]!r} in the fitted rows")
        order = options.get("levels") or list(getattr(values.dtype, "categories", ()))
        present = set(found)
        self.levels = [level for level in order if level in present] if order else _sorted(found)
        if whole and all(isinstance(level, float) and level.is_integer() for level in self.levels):
            self.levels = [int(level) for level in self.levels]
        if (unlisted := self.codes(distinct) < 0).any():
            row = np.argmax(codes == unlisted.argmax())
            raise ValueError(self.describe_unseen(found[codes[row]], index[row]))
        self.contrast = self._contrast(options)
        self._matrices: dict[bool, np.ndarray] = {}

    def codes(self, values: Any) -> np.ndarray:
        """The place of each value among the levels, or -1."""
        codes, distinct = pd.factorize(values)
        places = {level: place for place, level in enumerate(self.levels)}
        spellings = {_spelling(level): place for level, place in places.items()}
        if len(spellings) < len(places):  # then case tells levels apart
            spellings = {}
        known = [places.get(v, spellings.get(_spelling(v), -1)) for v in distinct.tolist()]
        return np.array(known, dtype=np.int64)[codes]

    def describe_unseen(self, value: Any, row: Any) -> str:
        known = listing(repr(as_shown(level)) for level in self.levels)
        value = as_shown(value)
        return f"{self.factor.name} is {value!r} at row {row}, but its known levels are {known}"

    def labels(self, full: bool) -> list[str]:
        """One for each level if `full`, and otherwise one for each contrast."""
        template = self.contrast.get_factor_format(self.levels, reduced_rank=not full)
        fields = self.contrast.get_coding_column_names(self.levels, reduced_rank=not full)
        return [template.format(name=self.factor.name, field=as_shown(field)) for field in fields]

    def matrix(self, full: bool) -> np.ndarray:
        """A row for each level, and a column for each label."""
        if full not in self._matrices:
            coding = self.contrast.get_coding_matrix(self.levels, reduced_rank=not full)
            self._matrices[full] = np.asarray(coding, dtype=np.float64)
        return self._matrices[full]

    def _contrast(self, options: dict[str, Any]) -> Any:
        if "reference" not in options:
            kinds = {"Sum": SumContrasts, "Helmert": HelmertContrasts}
            return kinds.get(options.get("contrast", ""), TreatmentContrasts)()
        reference = options["reference"]
        reference = next((v for v in self.levels if as_shown(v) == reference), reference)
        places = range(-len(self.levels), len(self.levels))
        if reference not in self.levels and type(reference) is int and reference in places:
            reference = self.levels[int(reference)]
        if reference not in self.levels:
            known = listing(map(repr, self.levels), most=20)
            raise ValueError(
                f"the reference of {self.factor.name} is not one of its levels: {known}"
            )
        return TreatmentContrasts(base=reference)


def as_shown(level: Any) -> Any:
    """A date without its midnight."""
    return str(level).removesuffix(" 00:00:00") if isinstance(level, pd.Timestamp) else level


def _spelling(level: Any) -> str:
    """The same for a level as two files may hold it: 7, 7.0 and "7", or Yes and yes."""
    is_whole = isinstance(level, float) and level.is_integer()
    return spelling_key(str(int(level) if is_whole else as_shown(level)))


def _sorted(levels: list[Any]) -> list[Any]:
    try:
        return sorted(levels)
    except TypeError:
        return sorted(levels, key=str)
