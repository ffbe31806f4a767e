"""Is a column numbers, times or text? `decide` says, from its cells in any number of blocks."""

import re
from collections import Counter

import numpy as np

from olskit.reading.columns.cells import Cells
from olskit.reading.columns.dates import read_dates, read_durations
from olskit.reading.columns.kinds import (
    Kind,
    Numbers,
    Text,
    Times,
    spelling_key,
    with_its_mark,
)
from olskit.reading.columns.numbers import parse_quantity
from olskit.reading.columns.scan import Scan
from olskit.reading.columns.texts import spread_sample
from olskit.reading.options import Options
from olskit.support.messages import Note

_FEW_LEVELS, MANY_LEVELS = 10, 2000
_FIRST_DATE, _LAST_DATE = 19000101, 21001231


def decide(cells: Cells, options: Options) -> tuple[Kind, bool]:
    """The column's kind, and whether it is settled: if not, more rows might change it."""
    scan = _with_its_unit(cells)
    numbers = Numbers(scan.unit, min(scan.marks) if len(scan.marks) == 1 else options.decimal)
    scan = with_its_mark(cells, scan, options.decimal)
    if _may_be_times(cells, scan) and (times := _as_times(cells, options.dayfirst)):
        return times, not times.is_doubtful
    if scan.has_words and not _has_strays(cells, scan):
        return _as_text(cells, options)
    # Blanks may yet be anything, and one or two numbers such as 20240131 may be dates.
    is_open = not (scan.survey.low < _FIRST_DATE or scan.survey.high > _LAST_DATE)
    is_open = is_open and len(np.unique(scan.numbers[scan.is_number])) < 3
    return numbers, not (is_open or (scan.doubtful and not options.decimal))


def decimal_mark(scans: list[Scan], separator: str, notes: list[Note]) -> str | None:
    """The file's mark, for columns that do not show their own; None if it does not settle it."""
    numeric = [scan for scan in scans if len(scan.words) <= 3]
    shown = {mark for scan in numeric for mark in scan.marks}
    if shown or separator == ",":
        return None if len(shown) > 1 else min(shown, default=".")
    doubtful = [scan.doubtful for scan in numeric if scan.doubtful]
    if separator == ";" or not doubtful or "," in "".join(doubtful):
        return None
    notes.append(Note(f"took the point in {doubtful[0]} for a decimal mark", "see --decimal"))
    return "."


def has_stray_words(
    numbers: np.ndarray, repeats: np.ndarray, words: list[str], whole: bool
) -> bool:
    """Given how often each distinct number and word occurs: is this numbers, with mistakes?"""
    kinds = {re.sub(r"^(\W*?)[\d.,]+(\W*)$", r"\1\2", word) for word in words}  # 12* is like 7*
    many_levels = len(numbers) > _FEW_LEVELS and len(kinds) <= max(3, len(numbers) / 10)
    rare = numbers.sum() > repeats.sum() and repeats.sum() <= max(1, numbers.sum() / 20)
    measured = not whole and len(numbers) > 2 and len(words) <= max(2, len(numbers) / 2)
    marks = len(numbers) > (2 if len(words) > 1 else 0) and not re.search(r"\w", "".join(words))
    return bool(words and (many_levels or rare or measured or (marks and len(words) < 3)))


def _has_strays(cells: Cells, scan: Scan) -> bool:
    if not scan.has_numbers:
        return False
    _, codes = np.unique(scan.numbers[scan.is_number], return_inverse=True)
    counts, words = cells.count(codes, scan.is_number), scan.word_texts.to_pylist()
    return has_stray_words(counts, _word_counts(cells, scan), words, scan.survey.is_whole)


def _word_counts(cells: Cells, scan: Scan) -> np.ndarray:
    return cells.count(scan.codes, scan.odd)[scan.words]


def _number_count(cells: Cells, scan: Scan) -> int:
    is_number = scan.is_number
    return int(is_number.sum() if cells.counts is None else cells.counts[is_number].sum())


def _with_its_unit(cells: Cells) -> Scan:
    """The scan with a unit, if the words all are numbers in it, or else many and most are."""
    scan = cells.scan()
    if not (scan.has_words and any(map(parse_quantity, spread_sample(scan.word_texts)))):
        return scan
    words = scan.word_texts.to_pylist()
    rows, texts = Counter[str](), Counter[str]()  # with each unit
    for word, count in zip(words, _word_counts(cells, scan).tolist(), strict=True):
        unit = quantity.unit if (quantity := parse_quantity(word)) else ""
        rows[unit] += count
        texts[unit] += 1
    unit, count = rows.most_common(1)[0]
    is_most = 2 * count > _number_count(cells, scan) + rows.total()
    if not (unit and is_most and (len(texts) == 1 or texts[unit] > _FEW_LEVELS)):
        return scan
    measured = cells.scan(unit=unit)
    return measured if not measured.has_words or _has_strays(cells, measured) else scan


def _may_be_times(cells: Cells, scan: Scan) -> bool:
    """Whether most cells are words, or else all are whole numbers, such as 20240131."""
    if scan.has_words:
        return not scan.has_numbers or _number_count(cells, scan) < _word_counts(cells, scan).sum()
    if not (scan.survey.is_whole and scan.survey.high >= _FIRST_DATE):
        return False
    is_dated = (scan.numbers >= _FIRST_DATE) & (scan.numbers <= _LAST_DATE)
    return bool(2 * is_dated.sum() > scan.is_number.sum())


def _as_times(cells: Cells, dayfirst: bool | None) -> Times | None:
    _, texts = cells.known()
    if not (times := read_dates(texts, dayfirst) or read_durations(texts)):
        return None
    # Eight digits are dates only if there are several, and nearly all of them can be.
    if not cells.scan().has_words and times.values.count() < max(0.8 * len(texts), 3):
        return None
    cells.times, is_doubtful = times, bool(times.doubt)
    if dayfirst is None and not is_doubtful:
        dayfirst = times.dayfirst
    return Times(times.values.dtype.kind == "M", dayfirst, is_doubtful)


def _as_text(cells: Cells, options: Options) -> tuple[Text, bool]:
    """Text is settled unless a later gap would spoil truths, or spellings vie to be commonest."""
    codes, different = cells.distinct()
    if len(different) > MANY_LEVELS:
        return Text(), True
    texts = different.to_pylist()
    counts, missing = cells.count(codes), options.markers - {*options.placeholders}
    levels = [texts[c] for c in np.argsort(-counts, kind="stable") if texts[c] not in missing]
    usual = {spelling_key(level): level for level in reversed(levels)}  # the commonest wins
    has_rivals = len(usual) < len(levels)
    if has_rivals and len(texts) > counts.sum() / 2:  # such texts are names, and no levels
        spelled, kind = texts, Text()
    else:
        spelled, kind = [usual.get(spelling_key(text), text) for text in texts], Text(usual)
    kind.are_truths = all(text.lower() in ("true", "false") for text in spelled)
    return kind, not (has_rivals or kind.are_truths)
