"""`read_table`: from a file to named columns of numbers or text."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable
from pathlib import Path

import pandas as pd

from olskit.messages import find_column, listing, note
from olskit.reading.cells import TextColumn
from olskit.reading.layout import Layout, find_layout
from olskit.reading.numbers import MISSING, Number, decimal_marks, parse_number
from olskit.reading.parser import Parser
from olskit.reading.source import Source
from olskit.reading.totals import summary_rows

_ROW_NAMES = ("", "unnamed: 0", "rownames", "row.names", "rowname")


def read_table(
    path: str | os.PathLike[str],
    *,
    missing: Iterable[str] | None = None,
    text: Iterable[str] = (),
    header: bool | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
) -> pd.DataFrame:
    """Read delimited text or an .xlsx workbook. What it decides, it says in a `DataNote`.

    missing: the markers of a missing value, in place of NA, ? and the like. Blank always is one.
    text: columns to keep as text, whatever they hold.
    header, sep, decimal, sheet: found from the file unless given.

    Without a header, the columns are x0, x1 and so on, and `attrs["header"]` is False.
    """
    if decimal not in (None, ".", ","):
        raise ValueError(f"the decimal mark must be '.' or ',', not {decimal!r}")
    if sep is not None and (len(sep) != 1 or sep in '"\r\n' or not sep.isascii()):
        raise ValueError(f"the separator must be one character, such as ';', not {sep!r}")
    markers = frozenset(MISSING if missing is None else ["", *_as_list(missing)])
    notes: list[str] = []
    try:
        source = Source(Path(path), sheet, notes)
        layout = find_layout(source.head, "," if source.is_workbook else sep, header, markers)
        table = _Reader(source, layout, markers, _as_list(text), notes).read(decimal)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    for message in notes:
        note(f"{Path(path).name}: {message}")
    return table


class _Reader:
    def __init__(
        self,
        source: Source,
        layout: Layout,
        missing: Collection[str],
        text: list[str],
        notes: list[str],
    ) -> None:
        if not layout.sample:
            raise ValueError("there is a header, but no rows")
        self.layout, self.missing, self.notes = layout, missing, notes
        self.parser = Parser(source, layout, missing, notes)
        notes += [f"skipped {title.quote()} above the table" for title in layout.titles]
        self.names = _column_names(layout, notes)
        self.forced = {self.names.index(find_column(name, self.names)) for name in text}
        self.sample = [
            [
                row.cells[j]
                for row in layout.sample
                if j < len(row.cells) and row.cells[j] not in missing
            ]
            for j in range(layout.width)
        ]

    def read(self, decimal: str | None) -> pd.DataFrame:
        numbers = [[parse_number(cell) for cell in cells] for cells in self.sample]
        numeric = [column for column in numbers if all(column)]
        marks = decimal_marks(number for column in numeric for number in column)
        wordy = self.forced | {j for j, column in enumerate(numbers) if not all(column)}
        # pandas takes 1.234 at face value, so where that is in doubt it is told of a comma.
        in_doubt = "," in marks or (not marks and self.layout.separator == ";")
        table, texts = self._read_columns(decimal or ("," if in_doubt else "."), wordy)
        marks = marks.union(*(column.marks for column in texts.values()))
        if not decimal and not in_doubt and "," in marks:
            table, texts = self._read_columns(",", wordy)
        decimal = decimal or self._decimal_mark(marks, numeric)
        for j, column in texts.items():
            table[j] = column.convert(decimal, self.parser.line_of, self.notes)
        return self._label(self._without_totals(table))

    def _decimal_mark(self, shown: set[str], numeric: list[list[Number | None]]) -> str | None:
        """For columns that do not show their own; None if the file does not settle it."""
        if shown or self.layout.separator == ",":
            return None if len(shown) > 1 else next(iter(shown), ".")
        doubtful = (n for column in numeric for n in column if n and n.ambiguous)
        if (
            self.layout.separator != ";"
            and (number := next(doubtful, None))
            and number.readings["."] < 1000
        ):
            self.notes.append(f"took the point in {number.readings['.']:.3f} for a decimal mark")
        return None

    def _without_totals(self, table: pd.DataFrame) -> pd.DataFrame:
        if not (rows := summary_rows(table)):
            return table
        lines = listing(map(self.parser.line_of, rows))
        self.notes.append(f"skipped line {lines}, as a summary of other rows")
        return table.drop(index=rows).reset_index(drop=True)

    def _read_columns(
        self, decimal: str, wordy: set[int]
    ) -> tuple[pd.DataFrame, dict[int, TextColumn]]:
        table, wordy = self.parser.parse(decimal, wordy)
        texts = {
            j: TextColumn(self.names[j], table[j], self.missing, j in self.forced)
            for j in sorted(wordy)
        }
        return table, texts

    def _label(self, table: pd.DataFrame) -> pd.DataFrame:
        for j, cells in enumerate(self.sample):
            padded = next(
                (cell for cell in cells if re.fullmatch(r"0[0-9]+(\.[0-9]+)?", cell)), None
            )
            if padded and table[j].dtype.kind in "if":
                self.notes.append(
                    f"read column {self.names[j]} as numbers: {padded!r} is {float(padded):.15g}"
                )
        header = self.layout.names
        unnamed = [j for j in table if not (header and header[j]) and table[j].isna().all()]
        table = table.drop(columns=unnamed) if unnamed else table
        first = table.columns[0] if header and table.shape[1] > 1 else None
        label = header[first].lower() if header and first is not None else None
        if label in _ROW_NAMES and (
            label or table[first].is_unique or table[first].dtype.kind == "i"
        ):
            table = table.set_index(first).rename_axis(None)
            self.notes.append("took the first column as row names")
        table.columns = pd.Index([self.names[j] for j in table.columns])
        table.attrs["header"] = header is not None
        return table


def _column_names(layout: Layout, notes: list[str]) -> list[str]:
    if layout.names is None:
        notes.append(f"found no header, so the columns are x0 to x{layout.width - 1}")
    names = [
        " ".join(unicodedata.normalize("NFC", name).split()) or f"x{j}"
        for j, name in enumerate(layout.names or [""] * layout.width)
    ]
    if (repeated := Counter(names).most_common(1)[0])[1] > 1:
        raise ValueError(f"the header has {repeated[1]} columns named {repeated[0]!r}")
    return names


def _as_list(values: Iterable[str]) -> list[str]:
    return [values] if isinstance(values, str) else [str(value) for value in values]
