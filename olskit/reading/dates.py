"""Dates as people write them: 2024-01-31, 20240131T000000, 31/01/24, 31 Jan 2024, Jan-24."""

import re
from typing import NamedTuple

import pandas as pd

_NAMES = "january february march april may june july august september october november december"
_NUMBERS = {name[:3]: str(number) for number, name in enumerate(_NAMES.split(), 1)}
_MONTH = rf"(?:{'|'.join([*_NAMES.split(), 'sept', *_NUMBERS])})\.?"
_YEAR, _DAY = r"(?:1[6-9]|2[01])\d\d", r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_ANY_YEAR, _WEEKDAY = rf"(?P<year>{_YEAR}|\d\d)", r"(?:[a-z]{3,9},? )?"
_TIME = (
    r"(?:(?:T|,? )(?P<time>(?:\d\d?:\d\d|\d{6})[\d:.]*(?: ?[ap]m)?(?: ?(?:Z|UTC|[-+][\d:]+))?))?"
)
_FORMS = [
    rf"(?P<year>{_YEAR})[-/.](?P<month>\d\d?)[-/.]{_DAY}{_TIME}",
    rf"(?P<year>{_YEAR})(?P<month>\d\d)(?P<day>\d\d){_TIME}",
    # With points and a short year, 1.2.10 is more likely a version.
    rf"(?!\d\.\d+\.\d\d$|\d+\.\d\.\d\d$)(?P<one>\d\d?)[-/.](?P<two>\d\d?)[-/.]{_ANY_YEAR}{_TIME}",
    rf"{_WEEKDAY}{_DAY}[-. /]*(?P<month>{_MONTH})[-, /]*{_ANY_YEAR}{_TIME}",
    rf"{_WEEKDAY}(?P<month>{_MONTH})[- /]{_DAY}[-, /]+{_ANY_YEAR}{_TIME}",
    rf"(?P<month>{_MONTH}|\d\d?(?=/\d{{4}}))(?:[ /](?=\d{{4}})|-){_ANY_YEAR}",
    rf"(?P<year>{_YEAR})(?:[-/M](?P<month>0[1-9]|1[0-2])|[- ]?Q(?P<quarter>[1-4]))",
]
_PATTERNS = [re.compile(rf"^{form}$", re.IGNORECASE) for form in _FORMS]


class Dates(NamedTuple):
    values: pd.Series  # NaT for a text that is no date
    in_doubt: pd.Series  # whether the day and the month might be the other way round


def read_dates(texts: list[str], dayfirst: bool | None = None) -> Dates | None:
    """None unless most of these different texts are dates. A time zone is turned into UTC."""
    probe = texts[:: len(texts) // 40 + 1]
    patterns = [pattern for pattern in _PATTERNS if any(map(pattern.match, probe))]
    if 2 * sum(any(pattern.match(text) for pattern in patterns) for text in probe) <= len(probe):
        return None
    cells = pd.Series(texts, dtype=object)
    values = pd.Series(pd.NaT, cells.index, "datetime64[us]")
    iso = cells[cells.str.match(r"\d{4}-\d\d-\d\d|\d{8}T")]
    values[iso.index] = _parse(iso, "ISO8601")
    rest, fields = cells[values.isna()], ["year", "quarter", "month", "day", "one", "two", "time"]
    found = (rest.str.extract(pattern).dropna(how="all") for pattern in _PATTERNS)
    parts = pd.concat([part.astype(object) for part in found]).reindex(columns=fields)
    parts = parts[~parts.index.duplicated()].astype(object).map(lambda p: p if p == p else "")
    one, two = (pd.to_numeric(parts[field]) for field in ("one", "two"))
    if dayfirst is None and (one > 12).any() != (two > 12).any():
        dayfirst = bool((one > 12).any())
    stamps = [_iso(bool(dayfirst), *row) for row in parts.itertuples(index=False)]
    values[parts.index] = _parse(pd.Series(stamps, parts.index, object), "mixed")
    in_doubt = (one.notna() & (one != two) & (dayfirst is None)).reindex(
        cells.index, fill_value=False
    )
    if cells[values.isna()].str.fullmatch(r"\d{4}[-/]\d\d").any():
        return None  # seasons, such as 2012-13
    return Dates(values, in_doubt) if 2 * (values.notna() | in_doubt).sum() > len(texts) else None


def _iso(dayfirst: bool, *fields: str) -> str:
    year, quarter, month, day, one, two, time = fields
    if len(year) == 2:  # as a spreadsheet takes it
        year = ("20" if year < "30" else "19") + year
    if one:
        day, month = (one, two) if dayfirst else (two, one)
    month = str(3 * int(quarter) - 2) if quarter else _NUMBERS.get(month[:3].lower(), month)
    return f"{year}-{month:0>2}-{day or 1:0>2} {time}".strip() if int(month) <= 12 else ""


def _parse(texts: pd.Series, form: str) -> pd.Series:
    stamps = pd.to_datetime(texts, format=form, errors="coerce", utc=True)
    return stamps.dt.tz_localize(None).astype("datetime64[us]")
