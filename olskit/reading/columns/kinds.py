"""What a column can be. Each kind converts a block of its cells, and remembers earlier blocks."""

import unicodedata
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from olskit.reading.columns.cells import Cells
from olskit.reading.columns.dates import is_day_first, parse_dates, parse_durations, with_offsets
from olskit.reading.columns.problems import ColumnNotes
from olskit.reading.columns.scan import Scan
from olskit.reading.columns.texts import as_texts, is_among
from olskit.reading.options import LINES_HINT

_TEXT = pd.Series([""]).dtype  # object, before pandas 3
CODES = "codes"  # the kind of the note that 007 was read as 7
AS_TEXT = "read the column as text (--text)"
_NEEDS_COMMA = r",\d*([eE][-+]?\d+)?\D*$|\d\.\d+\.\d"  # as its decimal mark: 2,5 or 1.234.567
_WAYS_OUT = f"list it as missing, read the column as text, or {LINES_HINT}"


@dataclass
class Numbers:
    unit: str  # such as kg, which follows each number
    decimal: str | None  # the mark for a block that does not show its own
    mark: str = ""  # the decimal mark of the blocks so far
    units: set[str] = field(default_factory=set)  # of their numbers: kg, $, %, or blank
    has_floats: bool = False  # from then on, integers are floats too

    def convert(self, cells: Cells, notes: ColumnNotes) -> Any:
        scan = with_its_mark(cells, cells.scan(unit=self.unit), self.decimal)
        self._check_against_earlier(cells, scan)
        problem = self._find_problem(scan)
        values = notes.flagged(cells, scan.numbers, *problem) if problem else _tidy(scan, notes)
        self.has_floats |= values.dtype == float
        return values.astype(float) if self.has_floats and values.dtype == np.int64 else values

    def _check_against_earlier(self, cells: Cells, scan: Scan) -> None:
        if self.mark and (others := scan.marks - {self.mark}):
            place = cells.quote(int((scan.match(f"[{min(others)}]") & scan.is_number).argmax()))
            cause = f"where earlier rows have the decimal mark {self.mark!r}"
            raise ValueError(f"{place}, {cause}: mend it, set the mark (--decimal), or {AS_TEXT}")
        if len(scan.marks) == 1 or (scan.doubtful and self.decimal):
            self.mark = self.decimal = scan.point
        units = self.units | _units(scan)
        if self.units and units != self.units and _clash(units):
            place = cells.quote(int(scan.numbers_outside(self.units).argmax()))
            raise ValueError(f"{place}, unlike the units of earlier rows: mend it, or {AS_TEXT}")
        self.units = units

    def _find_problem(self, scan: Scan) -> tuple[np.ndarray, str, str] | None:
        """The rows that cannot be read, the kind of their problem, and its cause."""
        if scan.has_words:
            rows, unit = scan.rows_with(scan.words), f" in {scan.unit}" if scan.unit else ""
            is_dash = scan.cell(rows[0]) in "-\u2013\u2014"
            advice = "write 0 if it means zero" if is_dash else "mend it"
            return rows, "stray word", f"a column of numbers{unit}: {advice}, {_WAYS_OUT}"
        if len(scan.marks) > 1:
            return scan.match(_NEEDS_COMMA), "two marks", "among decimal points"
        if scan.doubtful and not self.decimal:
            cause = "whose mark may be for decimals or for thousands: set it (--decimal)"
            return scan.match(r"\d[.,]"), "doubtful mark", cause
        if _clash(self.units) and _clash(units := _units(scan)):
            unit = min(units - {""})
            return scan.numbers_outside([unit]), "two units", f"where other numbers are in {unit}"
        return None


def with_its_mark(cells: Cells, scan: Scan, decimal: str | None) -> Scan:
    """The scan with the decimal mark that its numbers show or, failing that, with this one."""
    mark = min(scan.marks) if len(scan.marks) == 1 else decimal
    if mark and mark != scan.point and (scan.marks or scan.doubtful):
        return cells.scan(mark, scan.unit)
    return scan


def _units(scan: Scan) -> set[str]:
    units = {number.unit for number in scan.parsed.values()} - {""}
    has_plain = scan.numbers_outside(units).any() if units else scan.has_numbers
    return units | {""} if has_plain else units


def _clash(units: set[str]) -> bool:
    """Whether numbers in these units cannot share a column. $3 and 4 can, but 3% and 4 cannot."""
    return len(units if "%" in units else units - {""}) > 1


def _tidy(scan: Scan, notes: ColumnNotes) -> Any:
    """The numbers, as integers if they were written so, with a note if any was reinterpreted."""
    numbers, parsed, survey = scan.numbers, scan.parsed, scan.survey
    notes.add_placeholders(scan)
    dressed = [
        code
        for code, number in parsed.items()
        if number.unit or number.ambiguous or scan.texts[code].as_py()[-1] in ")-"
    ]
    if dressed or survey.padded_row >= 0:
        row = scan.rows_with(dressed[:1])[0] if dressed else survey.padded_row
        text = f"read column {notes.name} as numbers: {scan.cell(row)!r} is {numbers[row]:.15g}"
        kind, hint = (CODES, "--text keeps codes") if survey.padded_row >= 0 else ("numbers", "")
        notes.add(kind, text, hint)
    if not (survey.is_whole and scan.has_numbers) or (survey.has_floats and not parsed):
        return numbers
    size = max(-survey.low, survey.high)
    if size >= 2**53 and not parsed:  # floats would merge identifiers
        texts = np.where(scan.is_number, scan.typed.to_numpy(), None)
        exact = [text and int(text) for text in texts]
        return pd.Series(exact, dtype=object if size >= 2**63 else "Int64")
    return numbers if survey.has_gaps or size >= 2**53 else numbers.astype(np.int64)


@dataclass
class Times:
    """Dates, or else lengths of time."""

    are_dates: bool
    dayfirst: bool | None
    is_doubtful: bool  # then no block may settle the order of day and month for itself

    def convert(self, cells: Cells, notes: ColumnNotes) -> Any:
        codes, all_texts = cells.distinct()
        known, texts = cells.known()
        if self.dayfirst is None and not (self.is_doubtful or cells.times):
            self.dayfirst = is_day_first(texts)
        times = cells.times or (
            parse_dates(texts, self.dayfirst) if self.are_dates else parse_durations(texts)
        )
        stamps = with_offsets(times.values, texts)
        places = np.full(len(all_texts), -1)
        places[known] = np.arange(len(known))
        values = stamps.array.take(places.take(codes), allow_fill=True)
        noun = "dates" if self.are_dates else "lengths of time"
        if times.doubt:
            cause = f"{times.doubt}: set dayfirst (--dayfirst), or write the dates in full"
            rows = np.isin(codes, known[times.doubtful])
            return notes.flagged(cells, values, rows, "doubtful date", cause)
        if times.values.hasnans:
            cause = f"a column of {noun}: mend it, {_WAYS_OUT}"
            rows = np.isin(codes, known[times.values.isna()])
            return notes.flagged(cells, values, rows, "stray word", cause)
        notes.add_placeholders(cells.scan())
        first = texts[0].as_py() if len(texts) else None
        if first and not self.are_dates:
            notes.add("times", f"read column {cells.name} as {noun}, which count in days")
        elif first and not first.startswith(day := f"{stamps[0]:%Y-%m-%d}"):
            notes.add("times", f"read column {cells.name} as dates: {first!r} is {day}")
        return values


@dataclass
class Text:
    usual: dict[str, str] | None = None  # by `spelling_key`; None leaves all spellings as they are
    are_truths: bool = False
    as_typed: bool = False  # the user asked for text, so it is a factor whatever it holds
    has_respelled: bool = False

    def convert(self, cells: Cells, notes: ColumnNotes) -> Any:
        codes, texts = cells.distinct()
        is_gap, counts = (
            is_among(texts, cells.missing.difference(notes.placeholders)),
            cells.count(codes),
        )
        for code in np.flatnonzero(is_gap):
            if (text := texts[code].as_py()).isalpha():
                notes.add_marker(text, int(counts[code]), in_text=True)
        if self.usual is not None:
            spelled = texts.to_pylist()
            for code in np.argsort(-counts, kind="stable"):
                if not is_gap[code]:
                    text = spelled[code]
                    spelled[code] = usual = self.usual.setdefault(spelling_key(text), text)
                    if usual != text:
                        self.has_respelled = True
                        said = f"read {text!r} in column {cells.name} as {usual!r}"
                        notes.add("spelling", said, key=text)
            texts = as_texts(spelled)
        if self.are_truths:
            return is_among(pc.utf8_lower(texts), ["true"])[codes]
        levels = pd.array(texts.to_pandas(), _TEXT)
        levels[is_gap] = np.nan
        return (pd.Categorical(levels) if self.as_typed else levels).take(codes)


def spelling_key(level: str) -> str:
    """The same for Yes, yes and YES; but case tells short codes, and AaBb from aabb, apart."""
    key = " ".join(unicodedata.normalize("NFKC", level).casefold().split()).rstrip(".")
    is_word = level in (level.lower(), level.upper(), level.title(), level.capitalize())
    return key if is_word and len(key) > 2 else level


Kind = Numbers | Times | Text
