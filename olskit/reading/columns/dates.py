"""Dates as people write them: 2024-01-31, 20240131T000000, 31/01/24, 31 Jan 2024, Jan-24.

Lengths of time are here too: 26:30:00, or 1 day, 2:30:00.
"""

import re
from contextlib import suppress
from datetime import timezone
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from olskit.reading.columns.texts import (
    Texts,
    as_texts,
    distinct,
    matches,
    matches_outline,
    spread_sample,
)

_NAMES = "january february march april may june july august september october november december"
_NUMBERS = {name[:3]: str(number) for number, name in enumerate(_NAMES.split(), 1)}
_MONTH = rf"(?:{'|'.join([*_NAMES.split(), 'sept', *_NUMBERS])})\.?"
_YEAR, _DAY = r"(?:1[6-9]|2[01])\d\d", r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_ANY_YEAR, _WEEKDAY = rf"(?P<year>{_YEAR}|\d\d)", r"(?:[a-z]{3,9},? )?"
_ZONE = r"(?: ?(?:Z|[A-Z]{1,3}T|UTC|[-+][\d:]+))?"
_TIME = r"(?:(?:[T:]|,? )(?P<time>(?:\d\d?:\d\d|\d{6})[\d:.]*(?: ?[ap]m)?" + _ZONE + "))?"
_MARK = r"(?:[-/]|\. ?)"
_FORMS = [
    rf"(?P<year>\d{{4}})-(?P<month>\d\d)-(?P<day>\d\d){_TIME}",
    rf"(?P<year>{_YEAR}){_MARK}(?P<month>\d\d?){_MARK}{_DAY}\.?{_TIME}",
    rf"(?P<year>{_YEAR})(?P<month>\d\d)(?P<day>\d\d){_TIME}",
    rf"(?P<one>\d\d?){_MARK}(?P<two>\d\d?){_MARK}{_ANY_YEAR}\.?{_TIME}",
    rf"(?P<year>{_YEAR})[- /](?P<month>{_MONTH})(?:[- /]{_DAY})?{_TIME}",
    rf"{_WEEKDAY}(?P<month>{_MONTH}) +{_DAY}{_TIME} (?P<year>{_YEAR})",
    rf"Q(?P<quarter>[1-4])[- /](?P<year>{_YEAR})",
    rf"{_WEEKDAY}{_DAY}[-. /]*(?P<month>{_MONTH})[-, /]*{_ANY_YEAR}{_TIME}",
    rf"{_WEEKDAY}(?P<month>{_MONTH})[- /]{_DAY}[-, /]+{_ANY_YEAR}{_TIME}",
    rf"(?P<month>{_MONTH})[- /]{_ANY_YEAR}",
    rf"(?P<month>\d\d?)/(?P<year>{_YEAR})",
    rf"(?P<year>{_YEAR})(?:[-/M](?P<month>0[1-9]|1[0-2])|[- ]?Q(?P<quarter>[1-4]))",
    rf"(?P<year>{_YEAR})M(?P<month>[1-9])",
]
_PATTERNS = [rf"(?i)^{form}$" for form in _FORMS]  # for both Python and Arrow
_FIELDS = ["year", "quarter", "month", "day", "one", "two", "time"]  # one and two: day or month
_EITHER_ORDER = next(pattern for pattern in _PATTERNS if "<one>" in pattern)
_OFFSET = r"([-+])(\d\d?):?(\d\d)?(?: \d{4})?$"
_WITH_OFFSET = rf"[T :]\d\d?:?\d\d[\d:.]*(?: ?[apAP][mM])? ?{_OFFSET}"
_LONGEST_OFFSET = len("+01:00 2024")
_DOUBTS = ["whose last number may be a day or a year", "where the day or the month may come first"]
_DURATION = r"^(-?\d{1,5} days?,? \+?)?-?\d{1,6}:[0-5]\d:[0-5]\d(\.\d+)?$"
_DIGITS = re.compile(r"\d\d")  # as every year has
_CLOCK = r"^([01]?\d|2[0-3]):"


class Dates(NamedTuple):
    values: pd.Series  # in UTC; NaT for a text that is no date
    doubtful: np.ndarray = np.empty(0, np.intp)  # the texts that may be other dates
    doubt: str = ""  # why the first of them may
    dayfirst: bool | None = None  # as it was given, or as these dates show


def read_dates(texts: Texts | list[str], dayfirst: bool | None = None) -> Dates | None:
    """These different texts as dates; None unless most of them are."""
    probe = spread_sample(texts)
    dated = (text for text in probe if _DIGITS.search(text))
    if 2 * sum(any(re.match(form, text) for form in _PATTERNS) for text in dated) <= len(probe):
        return None
    spans = (re.fullmatch(r"\d\d(\d\d)[-/](\d\d)", text) for text in probe)
    if all(span and int(span[2]) == (int(span[1]) + 1) % 100 for span in spans):
        return None  # seasons, such as 2011-12
    dates = parse_dates(texts, dayfirst)
    if all(re.fullmatch(r"\d\.\d\d?\.\d\d", text) for text in probe):
        return None  # more likely versions, such as 1.2.10
    is_date = ~np.isnat(dates.values.to_numpy())
    is_date[dates.doubtful] = True
    return dates if 2 * np.count_nonzero(is_date) > len(texts) else None


def parse_dates(texts: Texts | list[str], dayfirst: bool | None = None) -> Dates:
    """These texts as times in UTC. An offset is taken off, and a named zone is ignored."""
    texts = as_texts(texts)
    values, doubts = _parse_iso(texts), np.full(len(texts), -1, np.int8)
    if fields := _split_fields(texts, np.flatnonzero(np.isnat(values))):
        # Days repeat, and so do times of day, so each different one is read once.
        rows = fields["row"].to_numpy()
        codes, days = distinct(pc.binary_join_element_wise(*fields.columns[:6], "|"))
        parts = pd.DataFrame([day.split("|") for day in days.to_pylist()], columns=_FIELDS[:6])
        one, two, year = (pd.to_numeric(parts[field]) for field in ("one", "two", "year"))
        is_short = (year < 100).to_numpy()[codes]
        if (dayfirst is None or one.isna().all()) and _run_as_days(
            year.iloc[codes[is_short]], max(one.nunique(), parts["month"].nunique(), 2)
        ):
            doubts[rows[is_short]] = 0
        if dayfirst is None and (dayfirst := _shown_order(one, two)) is None:
            doubts[rows[(one.notna() & (one != two)).to_numpy()[codes]]] = 1
        stamps = [_iso_day(bool(dayfirst), *row) for row in parts.itertuples(index=False)]
        values[rows] = _parse(stamps, "mixed")[codes] + _times_of_day(fields["time"])
    doubtful = np.flatnonzero(doubts >= 0)
    doubt = _DOUBTS[doubts[doubtful[0]]] if len(doubtful) else ""
    return Dates(pd.Series(values), doubtful, doubt, dayfirst)


def _parse_iso(texts: Texts) -> np.ndarray:
    """The times of the texts that follow ISO 8601, and NaT for the others."""
    for zone in None, "UTC":  # Arrow is far quicker, but takes all of them or none
        with suppress(pa.ArrowInvalid):
            pc.cast(texts[:1], pa.timestamp("us", zone))  # failing on all would be slow
            return np.array(pc.cast(texts, pa.timestamp("us", zone)))
    values = np.full(len(texts), np.datetime64("NaT", "us"))
    is_iso = matches(texts, r"^(\d{4}-\d\d-\d\d|\d{8}T)")
    values[is_iso] = _parse(texts.filter(is_iso).to_pylist(), "ISO8601")
    return values


def _split_fields(texts: Texts, rows: np.ndarray) -> pa.Table | None:
    """The fields of those of these rows that have the form of a date; blank where it has none."""
    tables = []
    for pattern in _PATTERNS:
        if len(rows) and (is_match := matches(rest := texts.take(rows), pattern)).any():
            found = pc.extract_regex(rest.filter(is_match), pattern)
            fields = dict.fromkeys(_FIELDS, pa.repeat("", len(found)))
            fields |= {field.name: found.field(field.name) for field in found.type}
            tables.append(pa.table(fields | {"row": rows[is_match]}))
            rows = rows[~is_match]
    return pa.concat_tables(tables) if tables else None


def _run_as_days(years: pd.Series, others: int) -> bool:
    """Two digits that run through a month's days, faster than the rest change, are no years."""
    is_varied = years.between(1, 31).all() and years.nunique() > others
    return bool(is_varied and (years.diff() != 0).mean() > 0.6)


def _times_of_day(texts: Texts) -> np.ndarray:
    codes, times = distinct(texts)
    unzoned = pc.replace_substring_regex(times, r" ?[A-Za-z]{1,3}[Tt]$", "").to_pylist()
    stamps = _parse([f"2000-01-01 {time}".strip() for time in unzoned], "mixed")
    return (stamps - np.datetime64("2000-01-01"))[codes]


def utc_offsets(texts: Texts | list[str]) -> pd.Series:
    """How far the clock of each of these times is ahead of UTC; 0 if it does not say."""
    texts, offsets = as_texts(texts), np.zeros(len(texts), "timedelta64[us]")
    if (has_offset := matches_outline(texts, _WITH_OFFSET)).any():
        codes, ends = distinct(pc.utf8_slice_codeunits(texts.filter(has_offset), -_LONGEST_OFFSET))
        found = (re.findall(_OFFSET, end)[0] for end in ends.to_pylist())
        minutes = [
            int(sign + "1") * (60 * int(hour) + int(rest or 0)) for sign, hour, rest in found
        ]
        offsets[has_offset] = np.array(minutes, "timedelta64[m]")[codes]
    return pd.Series(offsets)


def with_offsets(values: pd.Series, texts: Texts | list[str]) -> pd.Series:
    """Times in UTC, put back on the clocks of their texts. Only objects can differ in offset."""
    offsets = utc_offsets(texts)
    if not offsets.to_numpy().any() or not (offsets := offsets[values.notna()]).any():
        return values
    parts = [
        times.dt.tz_localize("UTC").dt.tz_convert(timezone(offset))
        for offset, times in values.groupby(offsets)
    ]
    return pd.concat(parts).reindex(values.index)


def read_durations(texts: Texts | list[str]) -> Dates | None:
    """These texts as lengths of time; None unless most are, and some cannot be times of day."""
    probe = spread_sample(texts)
    if 2 * sum(bool(re.match(_DURATION, text)) for text in probe) <= len(probe):
        return None
    texts = as_texts(texts)
    is_long = matches(texts, _DURATION) & ~matches(texts, _CLOCK)
    return parse_durations(texts) if is_long.any() else None


def parse_durations(texts: Texts | list[str]) -> Dates:
    texts = as_texts(texts)
    cells = pd.Series(pc.if_else(matches(texts, _DURATION), texts, None).to_pylist(), dtype=object)
    values = pd.to_timedelta(cells, errors="coerce").astype("timedelta64[us]")
    return Dates(values)


def is_day_first(texts: Texts) -> bool | None:
    """Whether the day comes before the month; None unless these dates show it."""
    dates = pc.extract_regex(texts.filter(matches(texts, _EITHER_ORDER)), _EITHER_ORDER)
    return _shown_order(*(pc.cast(dates.field(name), "int8").to_numpy() for name in ("one", "two")))


def _shown_order(one: np.ndarray | pd.Series, two: np.ndarray | pd.Series) -> bool | None:
    first, second = bool((one > 12).any()), bool((two > 12).any())
    return first if first != second else None


def _iso_day(dayfirst: bool, *fields: str) -> str:
    year, quarter, month, day, one, two = fields
    if len(year) == 2:  # as a spreadsheet takes it
        year = ("20" if year < "30" else "19") + year
    if one:
        day, month = (one, two) if dayfirst else (two, one)
    month = str(3 * int(quarter) - 2) if quarter else _NUMBERS.get(month[:3].lower(), month)
    return f"{year}-{month:0>2}-{day or 1:0>2}" if int(month) <= 12 else ""


def _parse(texts: list[str], form: str) -> np.ndarray:
    stamps = pd.to_datetime(np.array(texts, object), format=form, errors="coerce", utc=True)
    return stamps.tz_localize(None).to_numpy("datetime64[us]")
