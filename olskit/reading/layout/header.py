"""Where the table is in a text: its separator, its header, and which lines are rows."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import chain, islice, pairwise
from typing import NamedTuple

from olskit.reading.columns.numbers import is_number, parse_number
from olskit.reading.layout.text import Piece
from olskit.reading.options import LINES_HINT, Options
from olskit.support.messages import Note

MAX_COLUMNS = 250_000
_HEAD_BYTES, _HEAD_LINES = 2**17, 30  # looked at; the lines, in case they are very long
_LONGEST_HEAD = 2**26  # bytes
SPACES = " "  # as a separator, any run of spaces and tabs
_SEPARATORS = (",", ";", "\t", "|", SPACES)
_SAMPLE_ROWS, _SAMPLE_CELLS = 120, 5000
_YEAR = re.compile(r"(19|20)\d\d")


class Record(NamedTuple):
    line: int
    cells: list[str]
    follows_blank: bool = False

    @property
    def filled(self) -> int:
        return len(self.cells) - self.cells.count("")

    @property
    def extent(self) -> int:
        """The number of cells, not counting empty ones at the end."""
        return next((j for j in range(len(self.cells), 0, -1) if self.cells[j - 1]), 0)

    @property
    def is_remark(self) -> bool:
        """A line of text in the first cell alone, such as a title or a footnote."""
        return self.extent == 1 and not parse_number(self.cells[0])

    def is_sparse(self, width: int) -> bool:
        few = len(self.cells) < width and self.filled <= max(width / 2, 2)
        return self.is_remark or (few and not parse_number(self.cells[0]))

    def quote(self) -> str:
        text = ", ".join(filter(None, self.cells))
        text = text if len(text) <= 40 else text[:40] + "…"
        return f"line {self.line} ({text!r})"


class Layout(NamedTuple):
    separator: str
    names: list[str] | None  # None without a header
    width: int
    usual: int  # the commonest number of cells, with any empty ones at the end
    titles: list[Record]
    header_line: int  # 0 without a header
    first_line: int  # of data
    pads_quotes: bool  # whether spaces stand between a separator and a quote


def records(text: str, separator: str) -> Iterator[Record]:
    """Every record that has something in it, with its cells stripped."""
    lines: Iterator[str] = io.StringIO(text, newline=None)
    if separator == SPACES:
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line, follows_blank = 1, False
    try:
        for cells in reader:
            if filled := any(stripped := list(map(str.strip, cells))):
                yield Record(line, stripped, follows_blank)
            line, follows_blank = reader.line_num + 1, not filled
    except csv.Error:
        raise ValueError(f"line {line} has a quote that is never closed, or a huge cell") from None


def find_layout(pieces: Iterator[Piece], options: Options) -> tuple[Layout, Iterator[Piece]]:
    """The layout that the start of this text shows, and all of the pieces again."""
    taken, text = [], b""
    for piece in pieces:
        taken.append(piece)
        text += piece.text
        end = len(text) - len(text.lstrip(b"\n")) + _HEAD_BYTES
        for _ in range(_HEAD_LINES):
            end = text.find(b"\n", end) + 1 or len(text)
        if end < len(text) or len(text.lstrip(b"\n")) > _LONGEST_HEAD:
            break
    return _layout_of(text[:end].decode(), options), chain(taken, pieces)


def _layout_of(head: str, options: Options) -> Layout:
    separator, missing = options.sep or _find_separator(head), options.markers
    rows = _sample(head, separator)
    if not rows:
        raise ValueError(
            "those lines are empty, or past the end" if options.ranges else "the file is empty"
        )
    usual = _usual_length(rows)
    if usual > MAX_COLUMNS:
        raise ValueError(f"there are {usual:,} columns; the limit is {MAX_COLUMNS:,}")
    used = min(usual, max(row.extent for row in rows if len(row.cells) == usual))
    above = range(_count_prose(rows, usual, used, missing), len(rows) - 1)
    start = next((i for i in above if not _is_title(rows, i, used, missing)), len(rows) - 1)
    start = 0 if options.ranges else start
    titles, first, rest = rows[:start], rows[start], rows[start + 1 :]
    if (
        len(first.cells) == used - 1
        and _is_header(first.cells, rest, missing, shift=1)
        and _are_row_names([row.cells[0] for row in rest], head, separator)
    ):
        first = Record(first.line, ["", *first.cells])  # R leaves the row names' column out
    header = _is_header(first.cells, rest, missing) if options.header is None else options.header
    if header is None:
        raise ValueError(
            f"{first.quote()} may be a header or a row: say which (--header), or {LINES_HINT}"
        )
    pads_quotes = f'{separator} "' in head[: 2**16]
    if not header:
        return Layout(separator, None, used, usual, titles, 0, first.line, pads_quotes)
    if not rest:
        raise ValueError("there is a header, but no rows")
    width = max(first.extent, min(used, len(first.cells)))
    names = first.cells[:width]
    return Layout(separator, names, width, usual, titles, first.line, rest[0].line, pads_quotes)


def column_names(layout: Layout, defaults: Sequence[str], notes: list[Note]) -> list[str]:
    if layout.names is None and len(defaults) == layout.width:
        return list(defaults)
    if layout.names is None:
        notes.append(Note(f"found no header, so the columns are x0 to x{layout.width - 1}"))
    elif years := [name for name in layout.names if name.isdigit()]:
        text = f"took line {layout.header_line} for a header, though it has {years[0]}"
        notes.append(Note(text, "see --no-header"))
    return [
        " ".join(unicodedata.normalize("NFC", name).split()) or f"x{j}"
        for j, name in enumerate(layout.names or [""] * layout.width)
    ]


def _are_row_names(names: list[str], head: str, separator: str) -> bool:
    if len(set(names)) < len(names) or any(parse_number(n) and not n.isdigit() for n in names):
        return False
    # Between commas, one cell too many may be a number's own comma. R quotes or counts its names.
    is_counted = names == [str(n + 1) for n in range(len(names))]
    return separator != "," or is_counted or not any(f"\n{name}," in head for name in names)


def _sample(head: str, separator: str) -> list[Record]:
    rows, cells = [], 0
    for row in islice(records(head, separator), _SAMPLE_ROWS):
        rows.append(row)
        if (cells := cells + len(row.cells)) > _SAMPLE_CELLS and len(rows) > 12:
            break
    return rows


def _usual_length(rows: list[Record]) -> int:
    """The commonest number of cells; remarks count for little, and the earlier length wins ties."""
    votes: Counter[int] = Counter()
    for row in rows:
        votes[len(row.cells)] += 1 if row.is_remark else 10
    return votes.most_common(1)[0][0]


def _find_separator(head: str) -> str:
    """The separator that gives the most rows of one length, and the most numbers."""
    first, *lines = head.lstrip("\n")[:2000].splitlines()[:13] or [""]
    if lines and "," not in first and all("," in line and parse_number(line) for line in lines):
        return "\t"  # one column, with decimal commas
    scores, agreeing = {}, {}
    for separator in _SEPARATORS:
        try:
            rows = _sample(head, separator) if separator in head else []
        except ValueError:
            continue
        if not rows or (usual := _usual_length(rows)) < 2:
            continue
        rows = [row for row in rows if len(row.cells) == usual]
        agreeing[separator], rows = len(rows), rows[:13]
        if separator == SPACES and max(agreeing.values()) > agreeing[SPACES]:
            continue  # spaces take in tabs, but lose blank cells and split words
        shares = [share_of_numbers(row.cells[:50]) for row in rows]
        if any(shares) or separator != SPACES:
            has_header = any(shares) and not shares[0] and rows[0].filled > 1
            score = (2 * len(rows) if has_header else len(rows)) + 2 * sum(shares)
            scores[separator] = score + (0.01 if separator in ";\t" else 0)  # these win ties
    return max(scores, key=scores.__getitem__, default="\t")


def share_of_numbers(cells: list[str]) -> float:
    filled = [cell for cell in cells if cell]
    return sum(map(is_number, filled)) / max(len(filled), 1)


def has_numbers(cells: list[str]) -> bool:
    return any(map(is_number, cells))


def _count_prose(rows: list[Record], usual: int, width: int, missing: Collection[str]) -> int:
    """How many lines of prose, or of details such as "Author:, Jo", stand above the table."""
    shaped = [width - 1 <= len(row.cells) <= usual and row.filled > width / 2 for row in rows]
    shares = [share_of_numbers(row.cells[:200]) for row in rows]
    least = max(shares[-20:]) / 2
    numeric = [share >= least > 0 for share in shares]
    full = (i for i, row in enumerate(rows) if len(row.cells) == usual and shaped[i] and numeric[i])
    start = first = next(full, 0)
    while start and shaped[start - 1]:  # a header, unless it is the end of a paragraph
        if start > 1 and rows[start].follows_blank and not rows[start - 1].follows_blank:
            break
        start -= 1
    if start < first and _is_header(rows[start].cells, rows[start + 1 :], missing):
        return 0 if shaped[0] and rows[0].filled > 2 else start
    return 0 if len(rows[0].cells) == usual or any(numeric[:start]) else start


def _is_title(rows: list[Record], index: int, width: int, missing: Collection[str]) -> bool:
    row, following, rest = rows[index], rows[index + 1], rows[index + 2 :]
    if width == 1 or parse_number(row.cells[0]):
        return False
    if row.is_remark:
        return True
    set_apart = following.line > row.line + 1
    header_follows = any(has_numbers(other.cells) for other in rest[:5]) and _is_header(
        following.cells, rest, missing
    )
    if not header_follows:
        return set_apart and row.extent < width / 2 and len(row.cells) < width - 1
    # Two rows of words alike in shape are a header and its units, unless the first has a number.
    unlike = row.filled < following.filled - 1 or len(row.cells) != len(following.cells)
    return set_apart or unlike or (has_numbers(row.cells) and not has_numbers(following.cells))


def _is_header(
    cells: list[str], below: list[Record], missing: Collection[str], shift: int = 0
) -> bool | None:
    """Whether these cells are words where the rows below have numbers; None if only some are."""
    counting = [cell for cell in cells if cell]
    if len(counting) > 2 and all(cell == str(j) for j, cell in enumerate(counting)):
        return True  # pandas' default names
    words, numbers, years = 0, 0, []
    for j, cell in enumerate(cells[:200], start=shift):
        column = [r.cells[j] for r in below[:20] if j < len(r.cells) and r.cells[j] not in missing]
        if cell not in missing and (not below or share_of_numbers(column) > 0.5):
            words, numbers = words + (not is_number(cell)), numbers + is_number(cell)
            if _YEAR.fullmatch(cell) and not any(map(_YEAR.fullmatch, column)):
                values = (max(n.readings.values()) for n in map(parse_number, column) if n)
                years.append((int(cell), any(200 < value < 20_000 for value in values)))
    # A column for each year, unless they may be mere values.
    if numbers and len(years) == numbers and all(cells[1 : Record(0, cells).extent]):
        in_order = numbers > 1 and all(0 < abs(b[0] - a[0]) <= 10 for a, b in pairwise(years))
        is_labelled = words > 0 or (in_order and not parse_number(cells[0]))
        return is_labelled or not any(is_usual for _, is_usual in years) or None
    if words > numbers or not numbers:
        return bool(words) or not any(has_numbers(row.cells[:200]) for row in below[:20])
    return None if words else False
