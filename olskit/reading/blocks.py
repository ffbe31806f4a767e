"""Delimited text, from its pieces to blocks of converted columns. A small file is one block."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from olskit.reading.columns.deciding import decimal_mark
from olskit.reading.columns.problems import ColumnNotes
from olskit.reading.columns.reader import ColumnReader
from olskit.reading.layout.block import Block
from olskit.reading.layout.cutting import whole_records
from olskit.reading.layout.grid import split_cells
from olskit.reading.layout.header import column_names, find_layout
from olskit.reading.layout.text import Piece, within
from olskit.reading.layout.totals import Totals, has_summary_word
from olskit.reading.options import Options
from olskit.support.messages import Note, at_most, find_column

BLOCK_BYTES = 2**22  # of text; a cell of Parquet counts as 8
SAMPLE_CELLS = 100_000  # at least so many settle what the columns are
_AHEAD = 2  # blocks that are split while one is used
_MOST_NOTES = 20  # on lines that were skipped or kept, in a table of several blocks
_ROW_NAMES = ("", "unnamed: 0", "rownames", "row.names", "rowname")


class Part(NamedTuple):
    """Some columns of one block."""

    table: pd.DataFrame
    done: float  # the fraction of the file
    lines: np.ndarray | None = None  # of the file or the sheet, on which the rows start
    typed: list[Any] | None = None  # each column's cells as they were typed, if the file is text


class _Split(NamedTuple):
    block: Block
    line: int  # on which its text starts
    notes: list[Note]
    has_word: bool  # of a summary; looked for only in the first pass


class TextTable:
    """Each call of `pieces` starts a pass. There is only one if the text comes in one piece."""

    def __init__(
        self,
        file: str,
        pieces: Callable[[], Iterator[Piece]],
        options: Options,
        notes: list[Note],
        is_sheet: bool = False,
    ) -> None:
        self.is_sheet = is_sheet  # then nobody typed the text of its cells
        self.file, self.pieces, self.options, self.first_notes = file, pieces, options, notes
        self.layout, first_pass = find_layout(within(pieces(), options.ranges), options)
        notes += [Note(f"skipped {title.quote()} above the table") for title in self.layout.titles]
        self.header_notes: list[Note] = []
        self.names = column_names(self.layout, options.default_names, self.header_notes)
        self.as_typed = {find_column(name, self.names) for name in options.text}

        self.totals = Totals(options.totals)
        self.skipped: dict[int, list[int]] = {}  # rows of totals, by the line of their `_Split`
        self.line_notes: dict[Note, None] = {}
        self.only_block: Block | None = None
        sample = next(self._samples(first_pass))

        self.mark_notes: list[Note] = []
        scans = sample.scans()
        decimal = options.decimal or decimal_mark(scans, self.layout.separator, self.mark_notes)
        self.options = replace(options, decimal=decimal)
        self.readers: dict[int, ColumnReader] = {}
        self.column_notes: dict[int, list[Note]] = {}

        header = self.layout.names or [""] * self.layout.width
        self.empty = {j for j, name in enumerate(header) if not (name or len(scans[j].filled))}
        self.places = [j for j in range(self.layout.width) if j not in self.empty]
        self.row_names = self.places.pop(0) if self._has_row_names(sample) else None
        self.columns = [self.names[j] for j in self.places]

    @property
    def notes(self) -> list[Note]:
        lines = list(self.line_notes)
        notes = self.first_notes + (lines if self.only_block else at_most(_MOST_NOTES, lines, ""))
        notes += self.mark_notes
        notes += [note for j in sorted(self.column_notes) for note in self.column_notes[j]]
        return (
            notes
            if self.row_names is None
            else [*notes, Note("took the first column as row names")]
        )

    def parts(self, wanted: list[int]) -> Iterator[Part]:
        """One pass over these of the `columns`."""
        places, count = [self.places[k] for k in wanted], 0
        readers = self._settle(places if self.row_names is None else [self.row_names, *places])
        notes = {j: self._new_notes(j) for j in readers}
        for block in self._blocks():
            self._check_empty(block)
            read = block.map(partial(self._read, block, notes), list(readers))
            values = dict(zip(readers, read, strict=True))
            table = _side_by_side([values[j] for j in places], len(block))  # names may repeat
            table.columns = pd.Index([self.names[j] for j in places])
            if self.row_names is None:
                table.index = pd.RangeIndex(count, count + len(block))
            else:
                table.index = pd.Index(values[self.row_names])
            table.attrs = {
                "header": bool(self.layout.names),
                "header_line": self.layout.header_line,
            }
            count += len(block)
            typed = None if self.is_sheet else [block.column(j).typed for j in places]
            yield Part(table, block.done, block.lines, typed)
        self.column_notes |= {j: reader.finish(notes[j]) for j, reader in readers.items()}

    def _read(self, block: Block, notes: dict[int, ColumnNotes], j: int) -> Any:
        return self.readers[j].read(block.column(j), notes[j])

    def _new_notes(self, j: int) -> ColumnNotes:
        return ColumnNotes(self.file, self.names[j], self.options.placeholders)

    def _new_reader(self, sample: Block, j: int) -> ColumnReader:
        return ColumnReader(sample.column(j), self.options, self.names[j] in self.as_typed)

    def _has_row_names(self, sample: Block) -> bool:
        if not self.layout.names or len(self.places) < 2:
            return False
        first = self.places[0]
        if name := self.layout.names[first].lower():
            return name in _ROW_NAMES
        values = self._new_reader(sample, first).read(sample.column(first), self._new_notes(first))
        return values.dtype.kind == "i" or pd.Series(values).is_unique

    def _settle(self, places: list[int]) -> dict[int, ColumnReader]:
        """The readers of these columns. It reads ahead for as long as any of them is in doubt."""
        if new := [j for j in places if j not in self.readers]:
            samples = self._samples()
            first = next(samples)
            readers = dict(zip(new, first.map(partial(self._new_reader, first), new), strict=True))
            unsure = [j for j in readers if not readers[j].is_settled]
            while unsure and (sample := next(samples, None)):
                for j in unsure:
                    readers[j].study(sample.column(j))
                unsure = [j for j in unsure if not readers[j].is_settled]
            self.readers |= readers
        return {j: self.readers[j] for j in places}

    def _check_empty(self, block: Block) -> None:
        for j in sorted(self.empty):
            scan = block.column(j).scan()
            if len(rows := scan.filled):
                raise ValueError(
                    f"line {block.lines[rows[0]]} has {scan.cell(rows[0])!r} in column {j + 1}, "
                    "which has no name and was empty until then: name it in the header"
                )

    def _samples(self, pieces: Iterator[Piece] | None = None) -> Iterator[Block]:
        """Blocks, joined until they are large enough to judge by."""
        sample = None
        for block in self._blocks(pieces):
            sample = sample.joined(block) if sample else block
            if len(sample) * self.layout.width >= SAMPLE_CELLS:
                yield sample
                sample = None
        if sample:
            yield sample

    def _blocks(self, pieces: Iterator[Piece] | None = None) -> Iterator[Block]:
        """The blocks that have rows, without those of totals."""
        if self.only_block:
            yield self.only_block
            return
        for block, line, notes, has_word in self._splits(pieces):
            if block.is_first:
                notes += self.header_notes
            if self._is_unchecked(line):
                self.skipped[line] = self.totals.rows_to_skip(
                    block, has_word, self._unsifted, notes
                )
            self.line_notes |= dict.fromkeys(notes)
            block = block.without(self.skipped.get(line, []))
            if block.is_first and block.is_last:
                self.only_block = block
            if block:
                yield block

    def _unsifted(self) -> Iterator[Block]:
        """The blocks, with any rows of totals."""
        return (split.block for split in self._splits())

    def _is_unchecked(self, line: int) -> bool:
        return self.options.totals != "keep" and line not in self.skipped

    def _splits(self, pieces: Iterator[Piece] | None = None) -> Iterator[_Split]:
        records = whole_records(pieces or within(self.pieces(), self.options.ranges), self.layout)
        yield from map(self._split, islice(records, 1))  # a sample may need no more
        waiting: deque[Future[_Split]] = deque()
        with ThreadPoolExecutor(_AHEAD) as pool:
            for piece in records:
                waiting.append(pool.submit(self._split, piece))
                if len(waiting) > _AHEAD:
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()

    def _split(self, piece: Piece) -> _Split:
        notes: list[Note] = []
        table, lines = split_cells(piece, self.layout, self.options, notes)
        is_first, missing = piece.line == 1, self.options.markers
        block = Block(table, lines, self.names, missing, is_first, piece.is_last, piece.done)
        is_inside = not (is_first or piece.is_last)  # the ends are always searched for totals
        has_word = is_inside and self._is_unchecked(piece.line) and has_summary_word(piece.text)
        return _Split(block, piece.line, notes, has_word)


def _side_by_side(columns: list[Any], rows: int) -> pd.DataFrame:
    """A table of these columns. Short ones are stacked by type: pandas is slow to take each."""
    alone, stacks = {}, defaultdict(list)
    for k, values in enumerate(columns):
        if isinstance(values, np.ndarray) and rows < len(columns):
            stacks[values.dtype].append(k)
        else:
            alone[k] = values
    table = pd.DataFrame(alone, range(rows), copy=False)
    stacked = [
        pd.DataFrame(np.array([columns[k] for k in places]).T, columns=places, copy=False)
        for places in stacks.values()
    ]
    return pd.concat([table, *stacked], axis=1).sort_index(axis=1) if stacked else table
