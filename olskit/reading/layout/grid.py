"""Arrow splits the text into cells. This sees to it that every line becomes one whole row."""

import re
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from linalg import parallel_map
from olskit.reading.columns.texts import may_equal
from olskit.reading.layout.header import Layout, Record, has_numbers, records, share_of_numbers
from olskit.reading.layout.summaries import is_summary_word
from olskit.reading.layout.text import Piece, count_lines
from olskit.reading.options import LINES_HINT, Options
from olskit.support.messages import Note, listing

_PART, _PART_PER_COLUMN = 2**20, 2**12  # bytes; each column of each part has a cost of its own
_LABELLED = re.compile(r"(?i)(source|note|quelle|fuente|fonte)s? ?:")
_MARKED = re.compile(rf"{_LABELLED.pattern}|[#*]")


def split_cells(
    piece: Piece, layout: Layout, options: Options, notes: list[Note]
) -> tuple[pa.Table, np.ndarray]:
    """The rows of the table, as text, and the line on which each starts."""
    keep_empty = options.totals == "keep"
    table, lines, misfits = _parse(piece, layout)
    empty = _rows_equal(table, [""] * table.num_columns)
    repeats = _rows_equal(table, layout.names) if layout.names else empty[:0]
    if len(repeats):
        notes.append(Note(f"skipped the header repeated on line {listing(lines[repeats])}"))
    is_row = np.ones(len(lines), dtype=bool)
    is_row[empty] = is_row[repeats] = False
    footnotes = []
    last = _last_rows(is_row, 50)
    if piece.is_last and not options.ranges and (misfits or _may_be_text(table, last[-1:])):
        ends = [column.to_pylist() for column in table.take(last).columns]
        cells = (list(map(str.strip, row)) for row in zip(*ends, strict=True))
        tail = sorted([*map(Record, lines[last].tolist(), cells), *misfits])
        footnotes = _footnotes(tail, layout, set(lines[empty].tolist()), keep_empty)
    notes += [Note(f"skipped {line.quote()} below the table") for line in footnotes]
    for row in misfits:
        if row not in footnotes:
            count = len(row.cells) if len(row.cells) < layout.width else row.extent
            cause = f"has {count} cells, but the table has {layout.width} columns"
            cause += f": mend it, or {LINES_HINT}"
            cause = "opens a quote that is never closed" if "\n" in row.cells[-1] else cause
            raise ValueError(f"line {row.line} {cause}")
    is_row[lines.searchsorted([line.line for line in footnotes])] = False
    if piece.is_last and not is_row.any():
        raise ValueError("there is a header, but no rows")
    keeps_all = not piece.is_last or (keep_empty and layout.width > 1 and not footnotes)
    end = len(lines) if keeps_all else _last_rows(is_row, 1)[0] + 1
    if len(inside := empty[empty < end]) and (keep_empty or layout.width == 1):
        texts = piece.text.split(b"\n")  # between the rows of a wider table, a bare line is no row
        is_row[inside] = [
            layout.width == 1 or bool(texts[n].strip()) for n in lines[inside] - piece.line
        ]
    elif len(inside):
        notes.append(Note(f"skipped the empty line {listing(lines[inside])}, inside the table"))
    if not is_row.all():
        table = table[:end] if is_row[:end].all() else table.filter(is_row)
        lines = lines[is_row]
    if table.num_columns > layout.width:
        table = table.select(range(layout.width))
    return table, lines


def _parse(piece: Piece, layout: Layout) -> tuple[pa.Table, np.ndarray, list[Record]]:
    """A row for each record. One of the wrong length is returned apart, and its row is empty."""
    content, start, width = piece.text, 0, max(layout.usual, layout.width)
    first_line = max(piece.line, layout.first_line)
    for _ in range(first_line - piece.line):
        start = content.index(b"\n", start) + 1
    # Without quotes each line is a record, so the text can be cut anywhere between lines.
    is_quoted = content.find(b'"', start) >= 0
    size = max(_PART, _PART_PER_COLUMN * width)
    marks = () if is_quoted else range(start + size, len(content) - size // 2, size)
    cuts = sorted({start, len(content), *(content.find(b"\n", n) + 1 or start for n in marks)})
    parts = [pa.py_buffer(content)[a:b] for a, b in pairwise(cuts)]
    tables, odd = list[Any](), dict[int, list[str]]()
    for table, set_aside in parallel_map(
        partial(_parse_part, layout.separator, width, size), parts
    ):
        before = sum(map(len, tables)) + len(odd)
        odd |= {before + n: cells for n, cells in set_aside.items()}
        tables.append(table)
    table = pa.concat_tables(tables) if len(tables) > 1 else tables[0]
    fits = {n for n, cells in odd.items() if Record(0, cells).extent <= layout.width <= len(cells)}
    if odd:
        rows = [((odd[n] if n in fits else []) + [""] * width)[:width] for n in odd]
        extra = pa.table(list(zip(*rows, strict=True)), schema=table.schema)
        places = np.array(list(odd)) - np.arange(len(odd))
        order = np.insert(np.arange(len(table)), places, len(table) + np.arange(len(odd)))
        table = pa.concat_tables([table, extra])
        table = table.take(order) if (np.diff(order) < 0).any() else table
    lines, is_suspect = np.arange(first_line, first_line + len(table)), np.zeros(len(table), bool)
    if is_quoted and piece.line + count_lines(memoryview(content)[:-1]) >= first_line + len(table):
        breaks = np.sum([pc.count_substring(cells, "\n") for cells in table.columns], axis=0)
        for n in odd.keys() - fits:
            breaks[n] += "".join(odd[n]).count("\n")
        lines += breaks.cumsum() - breaks
        is_suspect = breaks > 0
    misfits = [Record(lines[n], cells) for n, cells in odd.items() if any(cells) and n not in fits]
    for j in range(layout.width, width):
        is_suspect |= _has_text(table[j])
    for n in np.flatnonzero(is_suspect).tolist():
        row = Record(lines[n], [cells[n].as_py() for cells in table.columns])
        if any(_holds_rows(cell, layout) for cell in row.cells):
            raise ValueError(f"line {row.line} opens a quote that swallows the rows below it")
        if row.extent > layout.width:
            misfits.append(row)
    return table, lines, sorted(misfits)


def _parse_part(
    separator: str, width: int, size: int, text: Any
) -> tuple[pa.Table, dict[int, list[str]]]:
    """The records that have this many cells; and the others, by their places among all."""
    odd, types = {}, dict.fromkeys(map(str, range(width)), pa.string())

    def set_aside(row: Any) -> str:
        odd[row.number - 1] = next(records(row.text, separator), Record(0, [])).cells
        return "skip"

    grammar = {"delimiter": separator, "newlines_in_values": True, "ignore_empty_lines": False}
    # The text is known to be UTF-8, and each column would index any null values.
    return csv.read_csv(
        text,
        csv.ReadOptions(column_names=list(types), use_threads=False, block_size=2 * size),
        csv.ParseOptions(**grammar, invalid_row_handler=set_aside),
        csv.ConvertOptions(column_types=types, null_values=[], check_utf8=False),
    ), odd


def _last_rows(is_row: np.ndarray, count: int) -> np.ndarray:
    start = max(int(np.count_nonzero(is_row)) - count, 0)  # they can be no earlier
    return start + np.flatnonzero(is_row[start:])[-count:]


def _has_text(cells: Any) -> np.ndarray:
    return pc.not_equal(pc.utf8_trim_whitespace(cells), "").to_numpy()


def _holds_rows(cell: str, layout: Layout) -> bool:
    lines = (line.split(layout.separator) for line in cell.split("\n")[1:])
    return any(len(cells) == layout.width and has_numbers(cells) for cells in lines)


def _rows_equal(table: pa.Table, wanted: list[str]) -> np.ndarray:
    rows = np.flatnonzero(may_equal(table[0], wanted[0]))
    for cells, text in zip(table.itercolumns(), wanted, strict=False):
        if not len(rows):
            break
        rows = rows[pc.equal(pc.utf8_trim_whitespace(cells.take(rows)), text).to_numpy()]
    return rows


def _may_be_text(table: pa.Table, rows: np.ndarray) -> bool:
    """Whether any of these rows is labelled as a footnote, or has nothing after its first cell."""
    for row in rows:
        cells = (column[row].as_py().strip() for column in table.itercolumns())
        if _LABELLED.match(next(cells)) or not any(cells):
            return True
    return False


def _footnotes(
    tail: list[Record], layout: Layout, blank: set[int], is_strict: bool
) -> list[Record]:
    """The last lines, from the first that can only be text. In doubt a line is a row."""
    end = len(tail)
    while (
        layout.width > 1
        and end > 1
        and (tail[end - 1].is_sparse(layout.width) or _LABELLED.match(tail[end - 1].cells[0]))
    ):
        end -= 1
    numbered = end > 2 and share_of_numbers([row.cells[0] for row in tail[:end]]) == 1
    spaced = end > 1 and tail[end - 1].line - 1 in blank and tail[end - 2].line - 1 in blank
    # A mark means nothing if rows have it too.
    is_rare = end > len(tail) / 2 and not any(_MARKED.match(row.cells[0]) for row in tail[:end])
    for start, row in enumerate(tail[end:], end):
        is_short, text = len(row.cells) < layout.width, row.cells[0]
        marked = _MARKED.match(text) and (is_rare or is_short)
        prose = row.is_remark and re.search(r"^\(|^\W+$|: |\s\S+\s", text)
        set_apart = row.line - 1 in blank and not spaced
        if marked or (is_short and (prose or is_summary_word(text))):
            return tail[start:]
        if (set_apart or numbered) and (is_short or prose or not is_strict):
            return tail[start:]
    return []
