"""What a column is: numbers, dates or text, however it happens to be stored."""

import datetime
import re
from typing import Any

import numpy as np
import pandas as pd

from olskit.formula.expressions import Expression
from olskit.formula.terms import Formula
from olskit.reading import (
    LINES_HINT,
    Label,
    check_cells,
    has_stray_words,
    parse_dates,
    parse_durations,
    parse_number,
    read_dates,
    read_durations,
    utc_offsets,
)
from olskit.support.messages import Note, find_column, listing

_MOST_LOOKED_AT = 20_000  # different values
_ANY_KIND = ("anything", "numbers or factors")
_KINDS = {"M": "date", "m": "duration", "i": "number", "u": "number", "f": "number"}


def column_of(data: pd.DataFrame, name: Any) -> pd.Series:
    """The one column that goes by this name, however it is spelt."""
    name = find_column(name, data.columns)
    column = data[name]
    if column.ndim > 1:
        line = data.attrs.get("header_line")
        place = f" on line {line}: mend that, or {LINES_HINT}" if line else ""
        raise ValueError(f"there are {column.shape[1]} columns named {name!r}{place}")
    return column


def kind_of(column: pd.Series) -> str:
    return _KINDS.get(column.dtype.kind, "text")


def holds_text(column: pd.Series) -> bool:
    """Whether a column that has gaps is text, and not numbers or dates that are stored as text."""
    return kind_of(column) == "text" and kind_of(with_its_kind(column.dropna(), [])) == "text"


def with_its_kind(
    column: pd.Series, notes: list[Note], formula: Formula | None = None
) -> pd.Series:
    """Numbers as floats, and dates as dates. The formula's use of a column may have a say."""

    def dates() -> pd.Series:
        return as_dates(column, formula is not None and column.name in calendar_columns(formula))

    check_cells(column)
    if column.dtype.kind == "M":
        return dates()
    if formula and _is_labelled(column) and column.name in _computed_columns(formula):
        codes = listing((f"{level!r} is {level.code:.15g}" for level in column.cat.categories), 3)
        notes.append(Note(f"took the codes of {column.name} as numbers: {codes}"))
        return as_codes(column)
    if column.dtype.kind != "O" or isinstance(column.dtype, pd.CategoricalDtype):
        return column
    distinct = np.asarray(column.dropna().unique(), dtype=object)
    if all(pd.api.types.is_number(value) and type(value) is not bool for value in distinct):
        return column.astype(object).where(column.notna(), np.nan).astype(float)
    if any(isinstance(value, datetime.date | pd.Period) for value in distinct[:_MOST_LOOKED_AT]):
        return dates()
    texts = [t.strip() for t in distinct] if pd.api.types.infer_dtype(distinct) == "string" else []
    hint = f"C({column.name}) makes it a factor"
    if read_dates(texts):
        notes.append(Note(f"took {column.name} for dates", hint))
        return dates()
    if read_durations(texts):
        notes.append(Note(f"took {column.name} for lengths of time, which count in days", hint))
        return as_durations(column)
    return column


def calendar_columns(formula: Formula) -> set[Any]:
    """The columns whose month or weekday a formula takes, or that it compares with a local date."""
    return {name for node in _calls(formula) if _reads_calendar(node) for name in node.columns}


def _reads_calendar(node: Expression) -> bool:
    assert node.transform is not None
    is_comparison = node.transform.gives == "conditions"
    return node.transform.reads_calendar or (
        is_comparison and any(map(_has_no_offset, node.quoted_texts))
    )


def _has_no_offset(time: str) -> bool:
    return not re.search(r":\d\d[\d.]* ?(Z|UTC|[-+][\d:]+)$", time)


def _computed_columns(formula: Formula) -> set[Any]:
    """The columns that a formula needs as numbers: the response, and those in arithmetic."""
    operands = [formula.response.expression]
    for node in _calls(formula):
        if node.transform and node.transform.takes not in _ANY_KIND and not node.quoted_texts:
            operands += node.arguments
    return {operand.value for operand in operands if operand.kind == "column"}


def _calls(formula: Formula) -> list[Expression]:
    """Every call of a transform, on either side."""
    variables = (formula.response, *formula.variables)
    return [node for v in variables for node in v.expression.nodes() if node.transform]


def _is_labelled(column: pd.Series) -> bool:
    levels = getattr(column.dtype, "categories", ())
    return len(levels) > 0 and all(isinstance(level, Label) for level in levels)


def as_codes(column: pd.Series) -> pd.Series:
    """The numbers behind the labels of a Stata or SPSS file. Any other column is left as it is."""
    return column.astype(float) if _is_labelled(column) else column


def as_dates(column: pd.Series, is_local: bool = False) -> pd.Series:
    """A column as dates: in UTC or, if `is_local`, as each time's own clock shows it."""
    if column.dtype.kind == "M":
        column = pd.to_datetime(column, utc=not is_local)
        return pd.Series(
            pd.DatetimeIndex(column).tz_localize(None).as_unit("us"), column.index, name=column.name
        )
    check_cells(column)
    # Two clocks' times for one instant are equal, but their texts are not.
    is_mixed = is_local and pd.api.types.infer_dtype(column) == "datetime"
    codes, distinct = pd.factorize(column.map(str, na_action="ignore") if is_mixed else column)
    texts = [
        str(getattr(value, "start_time", value)).strip().removesuffix(".0") for value in distinct
    ]
    values, doubtful, doubt, _ = parse_dates(texts)
    if doubt:
        cause = f"{texts[doubtful[0]]!r}, {doubt}"
        raise ValueError(f"{column.name} has {cause}: use pd.to_datetime with dayfirst= or format=")
    values = values + utc_offsets(texts) if is_local else values
    return _in_rows(column, "dates", codes, texts, values)


def as_durations(column: pd.Series) -> pd.Series:
    """Texts such as 26:30:00 as lengths of time. Numbers, which count days, are left alone."""
    check_cells(column)
    if pd.api.types.infer_dtype(column) != "string":
        return column
    codes, distinct = pd.factorize(column)
    texts = [text.strip() for text in distinct]
    return _in_rows(column, "lengths of time", codes, texts, parse_durations(texts).values)


def _in_rows(
    column: pd.Series, kind: str, codes: np.ndarray, texts: list[str], values: pd.Series
) -> pd.Series:
    """The value of each row's text. A text that has none is an error."""
    if values.hasnans:
        unread = values.isna().argmax()
        row = column.index[np.argmax(codes == unread)]
        raise ValueError(f"{column.name} holds {kind}, but row {row} has {texts[unread]!r}")
    return pd.Series(values.array.take(codes, allow_fill=True), column.index, name=column.name)


def check_is_text(
    name: str,
    levels: list[Any],
    codes: np.ndarray,
    index: pd.Index,
    remedy: str = "",
    counts: np.ndarray | None = None,
) -> None:
    """Refuse to make a factor of what is evidently numbers. Whole numbers may be codes."""
    remedy = remedy or f"write C({name})"
    texts = [str(level).strip() for level in levels[:_MOST_LOOKED_AT]]
    numeric = np.array([bool(parse_number(text)) for text in texts])
    counts = (np.bincount(codes) if counts is None else counts)[: len(texts)]
    words = [text for text, is_number in zip(texts, numeric, strict=True) if not is_number]
    whole = all(re.fullmatch(r"-?\d+(\.0)?", texts[code]) for code in np.flatnonzero(numeric))
    if has_stray_words(counts[numeric], counts[~numeric], words, whole):
        word = int(numeric.argmin())
        raise ValueError(
            f"{name} holds numbers, but row {index[np.argmax(codes == word)]} has "
            f"{levels[word]!r}: mend it, or {remedy} for categories"
        )
    measures = [text for text in texts if not re.fullmatch(r"-?\d+(\.0)?", text)]
    units = {re.sub(r"^-?[\d.,]*\d", "#", text) for text in texts}  # such as 12 kg
    has_unit = len(texts) > 10 and len(units) == 1 and min(units).startswith("#")
    if measures and (numeric.all() or has_unit):
        raise ValueError(
            f"{name} holds numbers as text, such as {measures[0]!r}: convert it with "
            f"pd.to_numeric, or {remedy} for categories"
        )
