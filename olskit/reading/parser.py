"""pandas parses the cells. This sees to it that every line becomes one whole row."""

import csv
import io
import warnings
from collections.abc import Collection
from functools import cached_property
from itertools import islice
from typing import Any

import pandas as pd

from olskit.reading.layout import SPACES, Layout, Record, data_rows, is_summary
from olskit.reading.source import Source


class Parser:
    """A large file goes straight to pandas. A small or doubtful one is checked line by line."""

    def __init__(
        self, source: Source, layout: Layout, missing: Collection[str], notes: list[str]
    ) -> None:
        self.source, self.layout, self.missing, self.notes = source, layout, missing, notes
        self.trusted = source.is_large

    def parse(self, decimal: str, wordy: set[int]) -> tuple[pd.DataFrame, set[int]]:
        """The table, and which columns are left as text: `wordy`, and any that pandas left."""
        table = self._straight(decimal, wordy) if self.trusted else None
        if table is not None:
            return table, wordy
        self.trusted = False
        table = self._read_csv(io.BytesIO(self._checked_text), ",", decimal, wordy)
        surprises = _not_numbers(table) - wordy
        return self.parse(decimal, wordy | surprises) if surprises else (table, wordy)

    def line_of(self, row: int) -> int:
        return self._rows[row].line

    @cached_property
    def _rows(self) -> list[Record]:
        rows = data_rows(self.source.whole, self.layout, self.notes)
        if not rows:
            raise ValueError("there is a header, but no rows")
        return rows

    @cached_property
    def _checked_text(self) -> bytes:
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_ALL)
        writer.writerows(row.cells[: self.layout.width] for row in self._rows)
        return text.getvalue().encode()

    def _straight(self, decimal: str, wordy: set[int]) -> pd.DataFrame | None:
        source, layout, above = self.source, self.layout, self.layout.sample[0].line - 1
        preamble = "".join(islice(io.StringIO(source.head, newline=None), above))
        if preamble.count('"') % 2 or any("\n" in name for name in layout.names or ()):
            return None  # pandas would count these lines differently
        options = {
            "skiprows": above,
            "encoding": source.encoding.replace("_", "-"),
            "compression": None,
            "skipinitialspace": f"{layout.separator} " in source.head,
        }
        try:
            table = self._read_csv(
                source.path.absolute(), layout.separator, decimal, wordy, **options
            )
        except (ValueError, pd.errors.ParserWarning):
            return None
        if table.empty or _not_numbers(table) - wordy or any(map(is_summary, table.iloc[-1])):
            return None
        for j in wordy:  # a stray quote swallows lines, and a header may come again
            values = [value for value in table[j].unique() if isinstance(value, str)]
            if "\n" in "".join(values) or (
                layout.names and layout.names[j] in map(str.strip, values)
            ):
                return None
        if (gaps := _blank(table[layout.width - 1])).any():  # pandas pads a short row in silence
            separators = source.count(layout.separator) - preamble.count(layout.separator)
            remarks = table[gaps].iloc[:, 1:].apply(_blank).all(axis=1)
            if separators != len(table) * (layout.width - 1) or remarks.any():
                return None
        return table

    def _read_csv(
        self, file: Any, separator: str, decimal: str, wordy: set[int], **options: Any
    ) -> pd.DataFrame:
        columns = range(self.layout.width)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # such columns are read again
            warnings.simplefilter("error", pd.errors.ParserWarning)
            return pd.read_csv(
                file,
                sep=r"\s+" if separator == SPACES else separator,
                decimal=decimal,
                names=list(columns),
                index_col=False,
                dtype={j: self._text_type(j) for j in wordy} or None,
                na_values={j: list(self.missing) for j in columns if j not in wordy},
                keep_default_na=False,
                **options,
            )

    def _text_type(self, j: int) -> str:
        """Categories spare a string for each cell, but are slow when most cells differ."""
        distinct = {tuple(row.cells[j : j + 1]) for row in self.layout.sample}
        return (
            "category" if self.trusted and len(distinct) * 2 < len(self.layout.sample) else "object"
        )


def _not_numbers(table: pd.DataFrame) -> set[int]:
    return {j for j, dtype in enumerate(table.dtypes) if dtype.kind not in "if"}


def _blank(column: pd.Series) -> pd.Series:
    return column.isna() | (column == "") if column.dtype.kind == "O" else column.isna()
