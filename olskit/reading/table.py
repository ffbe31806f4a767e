"""`read_table` and `TableFile`: a file of any format as DataFrames, whole or in blocks."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from linalg import not_collecting
from olskit.reading import blocks
from olskit.reading.blocks import Part, TextTable
from olskit.reading.formats.arrow import ParquetFiles
from olskit.reading.formats.declared import Declared, declared_table
from olskit.reading.options import Options
from olskit.reading.source import is_parquet, read_in_pieces, read_whole
from olskit.support.files import expanded
from olskit.support.messages import Note, find_column, show


class Reading(NamedTuple):
    table: pd.DataFrame
    notes: list[Note]
    lines: np.ndarray | None  # of the file or the sheet, on which the rows start


def read_table(path: str | os.PathLike[str], **options: Any) -> pd.DataFrame:
    """Read delimited text, a workbook, or a Parquet, Feather, Stata, SPSS or SAS file.

    missing: the markers of a missing value, in place of NA, ? and the like. Blank always is one.
    text: columns to keep as text, whatever they hold.
    lines: the table's first and last line, such as (8, 1847), or a list of such pairs.
    totals: "auto" skips rows that are surely summaries, "keep" none, "drop" doubtful ones too.
    header, sep, decimal, dayfirst, sheet, encoding: found from the file unless given.

    What it decides, it says in a `DataNote`. Without a header, the columns are x0, x1 and so on,
    and `attrs["header"]` is False.
    """
    table, notes, _ = read_with_notes(path, **options)
    show(notes)
    return table


@not_collecting()  # each column has a dozen objects
def read_with_notes(path: str | os.PathLike[str], **options: Any) -> Reading:
    file = TableFile(path, whole=True, **options)
    [part] = file.parts()
    return Reading(part.table, file.notes, part.lines)


class TableFile:
    """Delimited text or Parquet, with `read_table`'s options. Only its start is read at first.

    With `whole`, it is a file of any format, which is read at once as one block.
    """

    def __init__(
        self, path: str | os.PathLike[str], *, whole: bool = False, **options: Any
    ) -> None:
        self.path, self.whole, self._name = expanded(path), whole, str(path)
        settings = Options(**options)
        with self._named_errors():
            self._stamp = self._last_change()
            self._table = self._open(settings)
        self.columns: list[Any] = self._table.columns

    @property
    def notes(self) -> list[Note]:
        """What reading decided. They are complete after a pass, for the columns that it read."""
        return [note.in_file(self.path.name) for note in dict.fromkeys(self._table.notes)]

    def blocks(self, columns: Iterable[Any]) -> Iterator[tuple[pd.DataFrame, float]]:
        """These columns of `read_table`'s result, and the fraction of the file that is done.

        Integers are floats from the first block with a gap or a fraction on, and in later passes.
        The categories of a column that was asked for as text are each block's own.
        """
        return ((part.table, part.done) for part in self.parts(columns))

    def parts(self, columns: Iterable[Any] | None = None) -> Iterator[Part]:
        """The blocks of these columns, or of all, with their lines and their cells as typed."""
        with self._named_errors():
            places = list(range(len(self.columns)))
            if columns is not None:
                names = [find_column(name, self.columns) for name in columns]
                places = [j for name in names for j in places if self.columns[j] == name]
            for part in self._table.parts(places):
                if self._last_change() != self._stamp:
                    raise ValueError("the file changed while it was being read")
                yield part

    def _open(self, options: Options) -> "TextTable | _DeclaredTable":
        notes: list[Note] = []
        if self.whole:
            content, is_sheet = read_whole(self.path, options, notes)
            if isinstance(content, Declared):
                return _DeclaredTable(content, options)
            options = replace(options, sep=",") if is_sheet else options
            return TextTable(self._name, partial(iter, content), options, notes, is_sheet)
        if is_parquet(self.path):
            return _DeclaredTable(ParquetFiles(self.path), options)
        pieces = partial(read_in_pieces, self.path, blocks.BLOCK_BYTES, options.encoding, notes)
        return TextTable(self._name, pieces, options, notes)

    def _last_change(self) -> list[tuple[int, int]]:
        if self.whole:
            return []
        paths = sorted(self.path.rglob("*")) if self.path.is_dir() else [self.path]
        return [(status.st_size, status.st_mtime_ns) for status in map(Path.stat, paths)]

    @contextmanager
    def _named_errors(self) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            raise ValueError(f"{self._name}: {error}") from None


class _DeclaredTable:
    """A table whose file declares its types."""

    def __init__(self, source: Declared | ParquetFiles, options: Options) -> None:
        if options.ranges:
            raise ValueError("only text and workbooks have lines (--lines)")
        self.source, self.columns, self.missing = (
            source,
            source.columns,
            list(options.missing or ()),
        )
        self.text = {find_column(name, self.columns) for name in options.text}
        self.notes: list[Note] = []

    def parts(self, places: list[int]) -> Iterator[Part]:
        names = [self.columns[j] for j in places]
        for declared, done in self.source.blocks(places, blocks.BLOCK_BYTES // 8):
            table = declared_table(declared, self.missing, self.text, self.notes)
            yield Part(table if list(table.columns) == names else table[names], done)
