"""Finding values among a factor's levels, however another file may spell them."""

from collections import Counter
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from linalg import number_integers
from olskit.display.text import as_shown
from olskit.reading import parse_quantity, spelling_key

MISSING = "(missing)"  # the level of a gap
_MANY_ROWS = 10_000  # fewer would never repay compiling a kernel


class LevelMatcher:
    def __init__(self, levels: list[Any]) -> None:
        self.levels = levels

    def places(self, values: Any) -> np.ndarray:
        """The place of each value that is itself a level, and otherwise -1."""
        codes, distinct = factorize(values)
        places = self._places
        known = [places[v] if v in places else self._place_of_like(v) for v in distinct.tolist()]
        return np.array([*known, places.get(MISSING, -1)], dtype=np.int64)[codes]

    def _place_of_like(self, value: Any) -> int:
        """The place of the level that another file may hold as this value, or -1."""
        if (spelling := _spelling(value)) in self._spellings:
            return self._spellings[spelling]
        if isinstance(value, pd.Timestamp) and value.tz:
            return self._spellings.get(_spelling(value.tz_convert(None)), -1)
        return self._amounts.get(value, -1)

    @cached_property
    def _amounts(self) -> dict[float, int]:
        """Places by amount, since a file that has "2 rooms" but no "Studio" is read as numbers."""
        quantities = [parse_quantity(str(level)) for level in self.levels]
        amounts = {
            place: min(quantity.readings.values())
            for place, quantity in enumerate(quantities)
            if quantity
        }
        uses = Counter(amounts.values())
        return {amount: place for place, amount in amounts.items() if uses[amount] == 1}

    @cached_property
    def _places(self) -> dict[Any, int]:
        return {level: place for place, level in enumerate(self.levels)}

    @cached_property
    def _spellings(self) -> dict[str, int]:
        spellings = {_spelling(level): place for level, place in self._places.items()}
        if len(spellings) < len(self._places):  # then case tells levels apart
            return {str(as_shown(level)): place for level, place in self._places.items()}
        return spellings


def plain_level(level: Any) -> Any:
    """A level as JSON has it. Any other kind, such as a date, is matched by its text."""
    level = level.item() if isinstance(level, np.generic) else level
    is_plain = isinstance(level, str | int) or (isinstance(level, float) and np.isfinite(level))
    return level if is_plain else str(as_shown(level))


def factorize(values: Any) -> tuple[np.ndarray, Any]:
    """Codes and distinct values. Left to itself, pandas makes room for all to be different."""
    is_long = values.dtype == np.int64 and len(values) > _MANY_ROWS
    if is_long and (numbered := number_integers(np.asarray(values))):
        codes, distinct = numbered
        return codes, pd.Index(distinct) if isinstance(values, pd.Series) else distinct
    return pd.factorize(values, size_hint=1024)


def _spelling(level: Any) -> str:
    """A key that is the same for a level as two files may hold it: 7.0 and "7", or Yes and yes."""
    is_whole = isinstance(level, float) and level.is_integer()
    return spelling_key(str(int(level) if is_whole else as_shown(level)))
