"""The numbers and the words among a column's cells."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from olskit.reading.columns.numbers import (
    MAY_BE_NUMBER,
    PLACEHOLDERS,
    Number,
    decimal_marks,
    numeric_markers,
    parse_number,
    parse_quantity,
)
from olskit.reading.columns.plain import (
    COMMA,
    EXPONENT,
    GAP,
    ODD,
    PADDED,
    POINT,
    SURE_COMMA,
    SURE_POINT,
    Plain,
    read_plain,
)
from olskit.reading.columns.survey import Survey, surveys
from olskit.reading.columns.texts import (
    Distinct,
    Texts,
    as_texts,
    distinct,
    is_among,
    matches,
    matches_outline,
)

_NO_ROWS = np.empty(0, np.int64)
_PROBE = 20  # cells
_INFINITY = re.compile(r"(?ai)[-+]?inf(inity)?")
_NOT_A_NUMBER = r"(?i)^[-+]?nan$"
_SURE = SURE_POINT | SURE_COMMA
_MARKS = {0: "", SURE_POINT: ".", SURE_COMMA: ",", _SURE: ".,"}
_OTHER_MARK = {".": COMMA, ",": POINT}


class _Odd(NamedTuple):
    """The cells that are no plain numbers."""

    odd: np.ndarray = _NO_ROWS
    codes: np.ndarray = _NO_ROWS
    texts: Texts = as_texts([])
    parsed: dict[int, Number] = {}  # noqa: RUF012 (never changed)
    words: np.ndarray = _NO_ROWS


class _Reading(NamedTuple):
    point: str
    marks: frozenset[str]
    odd: _Odd = _Odd()


@dataclass(slots=True)
class Scan:
    """Cells read as numbers, with a decimal `point` and a `unit` such as kg, if there is one.

    The rows that have no plain number are `odd`, though gaps need not be.
    They have `codes` for their different `texts`, each of which is missing, `parsed` as a number,
    or one of the `words`.
    """

    typed: Texts
    point: str
    unit: str
    numbers: np.ndarray  # NaN for a word, a missing cell, or a marked row
    marked: np.ndarray  # the rows whose number is listed as missing
    marks: frozenset[str]  # the decimal marks that some number cannot be read without
    survey: Survey
    odd: np.ndarray
    codes: np.ndarray
    texts: Texts
    parsed: dict[int, Number]
    words: np.ndarray  # their codes, in order

    @property
    def has_words(self) -> bool:
        return len(self.words) > 0

    @property
    def has_numbers(self) -> bool:
        return self.survey.low <= self.survey.high

    @property
    def word_texts(self) -> Texts:
        return self.texts if len(self.words) == len(self.texts) else self.texts.take(self.words)

    @property
    def doubtful(self) -> str:
        """If there are no marks, a cell such as 1.234."""
        return "" if self.survey.pointed_row < 0 else self.cell(self.survey.pointed_row)

    @property
    def is_number(self) -> np.ndarray:
        return ~np.isnan(self.numbers)

    @property
    def is_word(self) -> np.ndarray:
        if len(self.odd) == len(self.numbers):
            return self._is_among(self.words)
        is_word = np.zeros(len(self.numbers), dtype=bool)
        is_word[self.odd] = self._is_among(self.words)
        return is_word

    @property
    def filled(self) -> np.ndarray:
        """The rows that are not missing."""
        return np.flatnonzero(self.is_number | self.is_word)

    def cell(self, row: Any) -> str:
        return self.typed[row].as_py().strip()

    def match(self, pattern: str) -> np.ndarray:
        return matches(self.typed, pattern)

    def rows_with(self, codes: Any) -> np.ndarray:
        return self.odd[self._is_among(codes)]

    def _is_among(self, codes: Any) -> np.ndarray:
        is_wanted = np.zeros(len(self.texts), dtype=bool)
        is_wanted[codes] = True
        return is_wanted.take(self.codes)

    def numbers_outside(self, units: Collection[str]) -> np.ndarray:
        """Which rows have a number in none of these units. That of a plain number is blank."""
        is_outside = np.full(len(self.numbers), "" not in units)
        by_code = np.zeros(len(self.texts), dtype=bool)
        by_code[[code for code, number in self.parsed.items() if number.unit not in units]] = True
        is_outside[self.odd] = by_code[self.codes]
        return is_outside & self.is_number


def scan_columns(
    columns: list[Texts],
    different: list[Callable[[], Distinct]],
    missing: frozenset[str],
    point: str = "",
    unit: str = "",
) -> list[Scan]:
    """The scans of equally long columns. Without a `point`, each column's cells choose one.

    `different` gives each column's different cells, if they are needed.
    """
    chunks = [chunk for column in columns for chunk in column.chunks]
    cells = pa.concat_arrays(chunks) if len(columns) > 1 else columns[0]
    numbers, shapes = read_plain(cells, missing.difference(PLACEHOLDERS))  # those get a note
    plain = Plain(numbers.reshape(len(columns), -1), shapes.reshape(len(columns), -1))
    missing = missing | {unit} if unit else missing  # a unit alone has lost its number

    readings, marked = [], [_NO_ROWS] * len(columns)
    for j, seen in enumerate(np.bitwise_or.reduce(plain.shapes, axis=1).tolist()):
        marks = _MARKS[seen & _SURE]
        own_point = point or _likely_point(marks, columns[j] if seen & ODD else None)
        reading = _Reading(own_point, frozenset(marks))
        if seen & (ODD | _OTHER_MARK[own_point]):
            own = Plain(plain.numbers[j], plain.shapes[j])
            reading = _with_odd_cells(reading, own, columns[j], different[j], missing, unit)
        if markers := numeric_markers(missing, own_point):
            marked[j] = np.flatnonzero(np.isin(plain.numbers[j], markers))
            plain.numbers[j, marked[j]], plain.shapes[j, marked[j]] = np.nan, GAP
        readings.append(reading)

    facts = surveys(plain, np.array([bool(reading.marks) for reading in readings]))
    return [
        Scan(typed, reading.point, unit, values, rows, reading.marks, survey, *reading.odd)
        for typed, reading, values, rows, survey in zip(
            columns, readings, plain.numbers, marked, facts, strict=True
        )
    ]


def _likely_point(marks: str, odd_column: Texts | None) -> str:
    """The mark that the plain numbers show or, failing that, the first cells, such as 1.234,5."""
    if not marks and odd_column is not None:
        first = (cell.strip() for cell in odd_column[:_PROBE].to_pylist() if "," in cell)
        marks = "".join(decimal_marks(map(parse_number, first)))
    return "," if marks == "," else "."


def _with_odd_cells(
    reading: _Reading,
    plain: Plain,
    typed: Texts,
    different: Callable[[], Distinct],
    missing: frozenset[str],
    unit: str,
) -> _Reading:
    """Read each different odd cell, and put any numbers among them into `plain`."""
    is_plain = plain.shapes & (GAP | ODD | _OTHER_MARK[reading.point]) == 0
    plain_count = np.count_nonzero(is_plain)
    rows = np.flatnonzero(~is_plain) if plain_count else np.arange(len(is_plain))
    if plain_count > len(rows):
        codes, texts = distinct(typed.take(rows))
        is_known = ~is_among(texts, missing)
    else:  # it may well be text, whose different cells will be wanted again
        codes, texts = different()
        is_known = ~is_among(texts, missing)
        if plain_count:
            codes = codes[rows]
            is_known &= np.bincount(codes, minlength=len(texts)) > 0
    if plain_count:
        is_known &= ~matches(texts, _NOT_A_NUMBER)

    tried = np.flatnonzero(is_known if unit else is_known & matches_outline(texts, MAY_BE_NUMBER))
    spelled = dict(zip(tried.tolist(), texts.take(tried).to_pylist(), strict=True))
    parsed = {code: number for code, text in spelled.items() if (number := _parse(text, unit))}
    is_known[list(parsed)] = False
    if spelled or plain_count or np.count_nonzero(plain.shapes > ODD):  # not just words and gaps
        values, shapes = np.full(len(texts), np.nan), np.full(len(texts), ODD, np.uint8)
        values[list(parsed)] = [number.value(reading.point) for number in parsed.values()]
        shapes[list(parsed)] = [_shape_of(spelled[code]) for code in parsed]
        plain.numbers[rows], plain.shapes[rows] = values[codes], shapes[codes]
    odd = _Odd(rows, codes, texts, parsed, np.flatnonzero(is_known))
    return _Reading(reading.point, reading.marks | decimal_marks(parsed.values()), odd)


def _shape_of(text: str) -> int:
    """The shape of a number that is not plain. Any may have a fraction, as with an exponent."""
    is_padded = text[0] == "0" and text[1:2].isdigit()
    return EXPONENT | PADDED * is_padded | POINT * ("." in text) | COMMA * ("," in text)


def _parse(text: str, unit: str) -> Number | None:
    if _INFINITY.fullmatch(text):
        return Number(dict.fromkeys(".,", float(text)), "")
    quantity = parse_quantity(text) if unit else None
    return quantity if quantity and quantity.unit == unit else parse_number(text)
