"""A categorical factor: its levels, and the columns that stand for them."""

import datetime
from typing import Any

import numpy as np
import pandas as pd
from formulaic.transforms.contrasts import HelmertContrasts, SumContrasts, TreatmentContrasts

from olskit.formula.parsing import Factor
from olskit.messages import listing
from olskit.reading.cells import has_stray_words
from olskit.reading.numbers import parse_number

MAX_LEVELS = 2000


class Levels:
    """The levels that occur in `values`. With `whole`, 2.0 is labelled 2."""

    def __init__(self, factor: Factor, values: Any, index: pd.Index, whole: bool) -> None:
        self.factor = factor
        options = dict(factor.expression.value) if factor.expression.kind == "C" else {}
        codes, distinct = pd.factorize(values)
        found = distinct.tolist()
        if factor.expression.kind != "C" and not isinstance(values.dtype, pd.CategoricalDtype):
            if isinstance(found[0], datetime.date | pd.Period):
                raise ValueError(
                    f"{factor.name} holds dates: convert it to numbers, or write C({factor.name})"
                )
            self._check_for_stray_words(found, codes, index)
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
        self.codes(values, index)  # every value must be among the levels that C() lists
        self.contrast = self._contrast(options)
        self._matrices: dict[bool, np.ndarray] = {}

    def codes(self, values: Any, index: pd.Index) -> np.ndarray:
        codes, distinct = pd.factorize(values)
        places = {level: place for place, level in enumerate(self.levels)}
        spellings = {str(level).casefold(): place for level, place in places.items()}
        if len(spellings) < len(places):  # then case tells levels apart
            spellings = {}
        known = []
        for code, value in enumerate(distinct.tolist()):
            known.append(places.get(value, spellings.get(str(value).casefold())))
            if known[-1] is None:
                raise ValueError(
                    f"{self.factor.name} is {value!r} at row {index[np.argmax(codes == code)]}, "
                    f"but its known levels are {listing(map(repr, self.levels), most=20)}"
                )
        return np.array(known, dtype=np.int64)[codes]

    def labels(self, full: bool) -> list[str]:
        """One for each level if `full`, and otherwise one for each contrast."""
        template = self.contrast.get_factor_format(self.levels, reduced_rank=not full)
        fields = self.contrast.get_coding_column_names(self.levels, reduced_rank=not full)
        return [template.format(name=self.factor.name, field=field) for field in fields]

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
        if isinstance(self.levels[0], str) and reference in range(
            -len(self.levels), len(self.levels)
        ):
            reference = self.levels[int(reference)]
        if reference not in self.levels:
            known = listing(map(repr, self.levels), most=20)
            raise ValueError(
                f"the reference of {self.factor.name} is not one of its levels: {known}"
            )
        return TreatmentContrasts(base=reference)

    def _check_for_stray_words(self, found: list[Any], codes: np.ndarray, index: pd.Index) -> None:
        sample = found[: MAX_LEVELS * 10]
        numeric = np.array([bool(parse_number(str(value).strip())) for value in sample])
        counts = np.bincount(codes)[: len(sample)]
        if has_stray_words(counts[numeric], counts[~numeric]):
            word = int(numeric.argmin())
            raise ValueError(
                f"{self.factor.name} holds numbers, but row {index[np.argmax(codes == word)]} has "
                f"{found[word]!r}: mend it, or write C({self.factor.name}) for categories"
            )


def _sorted(levels: list[Any]) -> list[Any]:
    try:
        return sorted(levels)
    except TypeError:
        return sorted(levels, key=str)
