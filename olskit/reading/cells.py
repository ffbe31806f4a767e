"""Columns that pandas could not read as plain numbers: are they numbers, text, or a mistake?"""

import unicodedata
from collections.abc import Callable, Collection

import numpy as np
import pandas as pd

from olskit.reading.numbers import Number, decimal_marks, parse_number

_FEW_LEVELS = 10
_MANY_LEVELS = 2000
_PROBE = 200


def has_stray_words(numbers: np.ndarray, words: np.ndarray) -> bool:
    """Given how often each distinct number and word occurs: is this numbers, with mistakes?"""
    many_levels = len(numbers) > _FEW_LEVELS
    rare = words.sum() == 1 or words.sum() * 20 <= numbers.sum()
    if not len(words):
        return False
    return bool(
        (many_levels and len(words) <= max(3, len(numbers) / 10))
        or (rare and numbers.sum() > words.sum())
    )


class TextColumn:
    """Works on the distinct values, of which a factor has few however long it is."""

    def __init__(
        self, name: str, cells: pd.Series, missing: Collection[str], keep_text: bool
    ) -> None:
        self.name, self.keep_text = name, keep_text
        self.codes, distinct = pd.factorize(cells, use_na_sentinel=False)
        self.values = [
            unicodedata.normalize("NFC", value.strip()) if isinstance(value, str) else ""
            for value in distinct.tolist()
        ]
        self.absent = np.array([value in missing for value in self.values], dtype=bool)
        self.counts = np.bincount(self.codes, minlength=len(self.values))
        probe = self.values[:: len(self.values) // _PROBE + 1]
        self.numbers: list[Number | None] = [None] * len(self.values)
        if not keep_text and sum(bool(parse_number(value)) for value in probe) * 10 >= len(probe):
            self.numbers = [parse_number(value) for value in self.values]
        self.numeric = (
            np.array([bool(number) for number in self.numbers], dtype=bool) & ~self.absent
        )
        self.words = ~self.numeric & ~self.absent
        self.marks = set() if self.words.any() else decimal_marks(self.numbers)

    def convert(
        self, decimal: str | None, line_of: Callable[[int], int], notes: list[str]
    ) -> pd.Series:
        """`decimal` is the file's decimal mark, for a column that does not show its own."""

        def place(code: int) -> str:
            line = line_of(int(np.argmax(self.codes == code)))
            return f"line {line} has {self.values[code]!r} in column {self.name}"

        if self.words.any():
            return self._as_text(place, notes)
        numbers = {code: n for code, n in enumerate(self.numbers) if n and not self.absent[code]}
        mark = next(iter(self.marks)) if len(self.marks) == 1 else decimal
        units = sorted({number.unit for number in numbers.values()} - {""})
        values = np.full(len(self.values), np.nan)
        for code, number in numbers.items():
            if len(self.marks) > 1 and "." not in number.readings:
                raise ValueError(f"{place(code)}, where other numbers have a decimal point")
            if mark is None and number.ambiguous:
                readings = " or ".join(f"{value:g}" for value in number.readings.values())
                raise ValueError(f"{place(code)}, which may be {readings}: set the decimal mark")
            if (len(units) > 1 or units == ["%"]) and number.unit != units[0]:
                raise ValueError(f"{place(code)}, where other numbers are in {units[0]}")
            values[code] = number.readings.get(mark or ".", next(iter(number.readings.values())))
        dressed = (
            c for c, n in numbers.items() if n.unit or n.ambiguous or self.values[c][-1] in ")-"
        )
        if (code := next(dressed, -1)) >= 0:
            notes.append(
                f"read column {self.name} as numbers: {self.values[code]!r} is {values[code]:.15g}"
            )
        whole = (np.abs(values) < 2**53).all() and (values == np.round(values)).all()
        return pd.Series((values.astype(np.int64) if whole else values)[self.codes])

    def _as_text(self, place: Callable[[int], str], notes: list[str]) -> pd.Series:
        numbers, words = self.counts[self.numeric].sum(), self.counts[self.words].sum()
        first_word = int(np.argmax(self.words))
        if has_stray_words(self.counts[self.numeric], self.counts[self.words]):
            raise ValueError(
                f"{place(first_word)}, a column of numbers: "
                "mend it, list it as missing, or read the column as text"
            )
        if numbers > words:
            notes.append(f"kept a column of mostly numbers as text, because {place(first_word)}")
        for code in np.flatnonzero(self.absent):
            if self.values[code].isalpha():
                notes.append(
                    f"took {self.values[code]!r} in the text column {self.name} as missing "
                    f"({self.counts[code]} of its rows)"
                )
        if not self.keep_text and len(self.values) <= min(len(self.codes) / 2, _MANY_LEVELS):
            self._unify_spellings(notes)
        labels = np.where(self.absent, np.nan, np.array(self.values, dtype=object))
        if self.keep_text:
            return pd.Series(labels[self.codes], dtype="category")
        truths = {"true": True, "false": False}
        if not self.absent.any() and all(value.lower() in truths for value in self.values):
            return pd.Series(np.array([truths[value.lower()] for value in self.values])[self.codes])
        return pd.Series(pd.Series(labels).array.take(self.codes))

    def _unify_spellings(self, notes: list[str]) -> None:
        """Make one level of Yes, yes and YES; but case tells genotypes such as Aa and aa apart."""
        commonest: dict[str, str] = {}
        for code in np.argsort(-self.counts, kind="stable"):
            value = self.values[code]
            key = " ".join(unicodedata.normalize("NFKC", value).casefold().split()).rstrip(".")
            if self.absent[code] or value == (usual := commonest.setdefault(key, value)):
                continue
            ordinary = (
                text in (text.lower(), text.upper(), text.title(), text.capitalize())
                for text in (value, usual)
            )
            if len(key) > 2 and all(ordinary):
                self.values[code] = usual
                notes.append(f"read {value!r} in column {self.name} as {usual!r}")
            else:
                notes.append(f"kept {value!r} and {usual!r} apart in column {self.name}")
