"""One compiled pass over a column's cells: the plain numbers, and how each cell was written.

A plain number is digits with at most a sign, one mark and an exponent, such as -1,5e3. Here its
mark is taken for the decimal one. The shapes let the column decide whether it is.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from linalg.compiled import Floats, inline, kernel, product_error
from olskit.reading.columns.texts import Texts, as_texts, chunks_of, raw_text

# The bits of a shape
GAP, ODD = 1, 2  # a marker of a missing value; anything else that is no plain number
POINT, COMMA = 4, 8
SURE_POINT, SURE_COMMA = 16, 32  # a mark that cannot be for thousands, as in 1.234 it can
EXPONENT, PADDED = 64, 128  # as in 1e3 and 007

_SPACE, _PLUS, _COMMA, _MINUS, _POINT, _ZERO, _E = b" +,-.0e"
_POWERS = np.array([float(10**n) for n in range(23)])  # those that are exact
_MOST_DIGITS = 18  # that cannot overflow


class Plain(NamedTuple):
    numbers: Floats  # NaN for a gap or an odd cell
    shapes: np.ndarray


class _Gaps(NamedTuple):
    """The markers of a missing value, laid out as Arrow's texts are."""

    starts: np.ndarray
    text: np.ndarray
    lengths: np.ndarray  # for each first byte, a bit for each marker's length modulo 32


def read_plain(cells: Texts, gaps: frozenset[str]) -> Plain:
    numbers, shapes = np.empty(len(cells)), np.empty(len(cells), np.uint8)
    start, markers = 0, _laid_out(gaps)
    for chunk in chunks_of(cells):
        rows = slice(start, start + len(chunk))
        if raw_text(chunk)[1].view(np.int8).min(initial=_SPACE) < _SPACE:  # beyond plain ASCII
            chunk = pc.utf8_trim_whitespace(chunk)  # the kernel knows only the common space
        if _read_cells(*raw_text(chunk), markers, numbers[rows], shapes[rows]):
            is_hard = np.isnan(numbers[rows]) & (shapes[rows] & (GAP | ODD) == 0)
            hard = pc.replace_substring(pc.ascii_trim(chunk.filter(is_hard), " "), ",", ".")
            numbers[rows][is_hard] = pc.cast(hard, pa.float64())
        start = rows.stop
    return Plain(numbers, shapes)


@lru_cache(maxsize=8)
def _laid_out(gaps: frozenset[str]) -> _Gaps:
    lengths = np.zeros(256, np.int64)
    for marker in filter(None, map(str.encode, gaps)):
        lengths[marker[0]] |= 1 << len(marker) % 32
    return _Gaps(*raw_text(as_texts(gaps)), lengths)


@kernel
def _read_cells(
    starts: np.ndarray, text: np.ndarray, gaps: _Gaps, numbers: Floats, shapes: np.ndarray
) -> int:
    """Returns how many plain numbers were too hard to round, and so are left as NaN."""
    hard = 0
    for row in range(len(numbers)):
        start, stop = int(starts[row]), int(starts[row + 1])
        while start < stop and _byte(text, start) == _SPACE:
            start += 1
        while start < stop and _byte(text, stop - 1) == _SPACE:
            stop -= 1
        number, shape = np.nan, GAP
        if start < stop and not _is_marker(text, start, stop, gaps):
            number, shape = _read_number(text, start, stop)
            hard += shape != ODD and number != number
        numbers[row], shapes[row] = number, shape
    return hard


@inline
def _byte(text: np.ndarray, place: int) -> int:
    return int(text[np.uint64(place)])  # unsigned, so that it is not checked for a negative index


@inline
def _is_marker(text: np.ndarray, start: int, stop: int, gaps: _Gaps) -> bool:
    length = stop - start
    if not gaps.lengths[text[np.uint64(start)]] >> (length & 31) & 1:
        return False
    for marker in range(len(gaps.starts) - 1):
        first, same = int(gaps.starts[marker]), 0
        if gaps.starts[marker + 1] - first == length:
            while same < length and _byte(gaps.text, first + same) == _byte(text, start + same):
                same += 1
            if same == length:
                return True
    return False


@inline
def _read_number(text: np.ndarray, start: int, stop: int) -> tuple[float, int]:
    """The value and the shape of a cell that is not empty."""
    sign, first = _read_sign(text, start)
    digits, mark = _read_digits(text, first, stop, 0)
    shape = PADDED * ((_byte(text, start) == _ZERO) & (mark - start > 1))
    end, decimals, exponent = mark, 0, 0
    if mark < stop and _byte(text, mark) in (_POINT, _COMMA):
        digits, end = _read_digits(text, mark + 1, stop, digits)
        decimals = end - mark - 1
        is_grouped = (decimals == 3) & (0 < mark - first <= 3) & (_byte(text, first) != _ZERO)
        is_sure = (end < stop) | (not is_grouped)
        if _byte(text, mark) == _POINT:
            shape |= POINT | SURE_POINT * is_sure
        else:  # one at the end may be mere punctuation
            shape |= COMMA | SURE_COMMA * (is_sure & (decimals > 0))
    count = mark - first + decimals
    has_digits = count > 0
    while count > _MOST_DIGITS and _byte(text, first) <= _ZERO:  # leading zeros, or the mark
        count -= _byte(text, first) == _ZERO
        first += 1
    if end + 1 < stop and _byte(text, end) | 32 == _E:
        exponent_sign, first = _read_sign(text, end + 1)
        exponent, end = _read_digits(text, first, stop, 0)
        exponent *= exponent_sign
        shape |= EXPONENT
        has_digits &= end > first
        count = max(count, end - first)
    if end < stop or not has_digits:
        return np.nan, ODD
    return np.nan if count > _MOST_DIGITS else sign * _rounded(digits, exponent - decimals), shape


@inline
def _read_sign(text: np.ndarray, place: int) -> tuple[int, int]:
    """1 or -1, and the place after any sign. Signs fall at random, so it has no branch."""
    is_minus, is_plus = int(_byte(text, place) == _MINUS), int(_byte(text, place) == _PLUS)
    return 1 - 2 * is_minus, place + is_minus + is_plus


@inline
def _read_digits(text: np.ndarray, place: int, stop: int, digits: int) -> tuple[int, int]:
    """An integer with more digits after it, and their end. Too many make it overflow."""
    while place < stop and 0 <= _byte(text, place) - _ZERO <= 9:
        digits = digits * 10 + (_byte(text, place) - _ZERO)
        place += 1
    return digits, place


@inline
def _rounded(digits: int, exponent: int) -> float:
    """The float nearest to digits × 10^exponent; NaN if that is in any doubt.

    With both factors exact, one operation rounds correctly (Clinger 1990). Longer digits take the
    quotient's remainder too, which settles all but the nearest of ties.
    """
    if abs(exponent) >= len(_POWERS):
        return np.nan
    high, power = float(digits), _POWERS[abs(exponent)]
    if exponent > 0:
        return high * power if digits <= 2**53 else np.nan
    quotient = high / power
    if digits <= 2**53:
        return quotient
    product = quotient * power
    rest = (high - product - product_error(quotient, power, product) + (digits - int(high))) / power
    above, below = quotient + rest * (1 + 1e-14), quotient + rest * (1 - 1e-14)
    return above if above == below else np.nan
