"""Numbers as people write them: 1234.5, 1,234.5, 1.234,5, 1 234,5, $12, (3.5), 7%, 12 kg."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

_ERRORS = ("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!")
MISSING = ("", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "?", *_ERRORS)
PLACEHOLDERS = (".", "..", "...", ":", "--")  # missing among numbers, but a level among words

_MONEY = r"(?:[A-Z]{0,2}\$|[€£¥₹]|EUR|USD|GBP|CHF|kr\.?|zł)"
_DECORATED = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+\u2212\u2013]?)\s*(?P<prefix>{_MONEY}?)\s*(?P<late_sign>[-\u2212(]?)"
    r"(?P<body>[.,]?[0-9](?:[0-9.,'\u2019\s]*[0-9.])?)(?P<exponent>[eE][-+]?[0-9]+)?"
    rf"(?P<last_sign>-?)(?:\s*(?P<suffix>%|{_MONEY}))?(?P<close>\))?"
)
# With no space before it, one letter more likely ends a code, as in 4G, and "th" an ordinal.
_QUANTITY = re.compile(
    r"(?P<number>.{0,40}?\d)(?:\s+|(?![^\W\d]$|(?:st|nd|rd|th)$))"
    r"(?!(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec))"
    r"(?P<unit>(?:(?:sq|cu|fl)\.? )?(?:°|[^\W\d_])[^\W\d_]*(?:[23](?<=m.))?(?:/[^\W_]+)?\.?)"
)
_SHORT_DECIMAL = re.compile(r"-?[0-9]{1,99}(?:\.[0-9]{1,99})?")
_ACCOUNTING_ZERO = re.compile(rf"({_MONEY})\s*-")
# Arrow sifts with this: it matches every number, and few words. [^!-~] is a space or a rare letter.
_SYMBOL = rf"(?:[-+()%]|[^!-~]|{_MONEY})"
MAY_BE_NUMBER = rf"^{_SYMBOL}*(?:[\d.,']|[^!-~]|(?i:inf(?:inity)?))*(?:[eE][-+]?\d+)?{_SYMBOL}*$"


def _grammar(point: str, thousands: str) -> re.Pattern[str]:
    spaced = r"[0-9]{1,3}(?:['\u2019\s][0-9]{3})+"
    marked = rf"[1-9][0-9]{{0,2}}(?:[{thousands}][0-9]{{2,3}})*[{thousands}][0-9]{{3}}"
    return re.compile(rf"(?:[0-9]*|{spaced}|{marked})(?:[{point}][0-9]*)?")


_GRAMMARS = {".": _grammar(".", ","), ",": _grammar(",", ".")}


class Number(NamedTuple):
    readings: dict[str, float]  # its value under each decimal mark that makes sense of it
    unit: str

    def value(self, point: str) -> float:
        """Its value with this decimal mark or, if that makes no sense of it, with the other."""
        return self.readings.get(point, min(self.readings.values()))

    @property
    def ambiguous(self) -> bool:
        return len(set(self.readings.values())) > 1


@lru_cache(maxsize=8192)  # the layout's checks look at the same cells many times
def parse_number(cell: str) -> Number | None:
    if zero := _ACCOUNTING_ZERO.fullmatch(cell):
        return Number(dict.fromkeys(_GRAMMARS, 0.0), zero[1])
    parts = _DECORATED.fullmatch(cell) if len(cell) < 400 else None
    if not parts or cell.count("(") != cell.count(")") or "--" in cell:
        return None
    negative = parts["open"] or parts["sign"].strip("+") or parts["late_sign"] or parts["last_sign"]
    readings = {}
    for mark, grammar in _GRAMMARS.items():
        if grammar.fullmatch(parts["body"]):
            digits = re.sub(rf"[^0-9{mark}]", "", parts["body"]).replace(mark, ".")
            readings[mark] = float(digits + (parts["exponent"] or "")) * (-1 if negative else 1)
    return Number(readings, parts["prefix"] or parts["suffix"] or "") if readings else None


@lru_cache(maxsize=8192)
def is_number(cell: str) -> bool:
    """As `parse_number`, but quick for the commonest shapes."""
    return bool(_SHORT_DECIMAL.fullmatch(cell) or parse_number(cell))


def parse_quantity(cell: str) -> Number | None:
    """A number that is followed by a unit. 2 years and 1 year have the same unit."""
    if not (parts := _QUANTITY.fullmatch(cell)) or not (number := parse_number(parts["number"])):
        return None
    unit = parts["unit"]
    return number._replace(unit=number.unit + (unit.removesuffix("s") if len(unit) > 2 else unit))


@lru_cache(maxsize=8)
def numeric_markers(markers: frozenset[str], point: str = ".") -> list[float]:
    """The markers of a missing value that are numbers, which match however they are written."""
    values = (number.value(point) for number in map(parse_number, markers) if number)
    return [value for value in values if abs(value) < 2**53]


def decimal_marks(numbers: Iterable[Number | None]) -> set[str]:
    """The marks that some number here cannot be read without."""
    return {mark for n in numbers if n and len(n.readings) == 1 for mark in n.readings}
