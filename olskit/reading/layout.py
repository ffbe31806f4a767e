"""Where the table is in a text: its separator, its header, and which lines are rows."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice, pairwise
from typing import NamedTuple

from olskit.messages import listing
from olskit.reading.numbers import parse_number

MAX_COLUMNS = 20_000
SPACES = " "  # as a separator, any run of spaces and tabs
_SEPARATORS = (",", ";", "\t", "|", SPACES)
_SAMPLE_ROWS, _SAMPLE_CELLS = 120, 2000
_SUMMARY = re.compile(
    r"((grand )?totals?|sum|summe|gesamt|average|avg|mean|median|mittelwert"
    r"|sd|std?\.?( ?dev)?|standard deviation|variance|min(imum)?|max(imum)?|count)[.:]?",
    re.IGNORECASE,
)
_PROSE = re.compile(r"^[#*(]|:|\s\S+\s")


class Record(NamedTuple):
    line: int
    cells: list[str]
    follows_blank: bool = False

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))

    @property
    def extent(self) -> int:
        """The number of cells, not counting empty ones at the end."""
        return next((j for j in range(len(self.cells), 0, -1) if self.cells[j - 1]), 0)

    @property
    def is_remark(self) -> bool:
        """A line of text in the first cell alone, such as a title or a footnote."""
        return self.extent == 1 and not parse_number(self.cells[0])

    @property
    def is_summary(self) -> bool:
        return is_summary(next(filter(None, self.cells)))

    def quote(self) -> str:
        text = ", ".join(filter(None, self.cells))
        return f"line {self.line} ({text[:40] + '…' * (len(text) > 40)!r})"


class Layout(NamedTuple):
    separator: str
    names: list[str] | None  # None without a header
    width: int
    sample: list[Record]  # the first rows of data
    titles: list[Record]


def records(text: str, separator: str) -> Iterator[Record]:
    """Every record that has something in it, with its cells stripped."""
    lines: Iterator[str] = io.StringIO(text, newline=None)
    if separator == SPACES:
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line, follows_blank = 1, False
    try:
        for cells in reader:
            if filled := any(stripped := [cell.strip() for cell in cells]):
                yield Record(line, stripped, follows_blank)
            line, follows_blank = reader.line_num + 1, not filled
    except csv.Error:
        raise ValueError(f"line {line} has a quote that is never closed, or a huge cell") from None


def find_layout(
    head: str, separator: str | None, header: bool | None, missing: Collection[str]
) -> Layout:
    separator = separator or _find_separator(head)
    rows = _sample(head, separator)
    if not rows:
        raise ValueError("the file is empty")
    usual = _usual_length(rows)
    if usual > MAX_COLUMNS:
        raise ValueError(f"there are {usual:,} columns; the limit is {MAX_COLUMNS:,}")
    used = min(usual, max(row.extent for row in rows if len(row.cells) == usual))
    start = _count_details(rows, missing) or next(
        (i for i in range(len(rows) - 1) if not _is_title(rows, i, used, missing)), len(rows) - 1
    )
    titles, first, rest = rows[:start], rows[start], rows[start + 1 :]
    if (
        len(first.cells) == used - 1
        and _is_header(first.cells, rest, missing, shift=1)
        and _are_row_names(rest)
    ):
        first = Record(first.line, ["", *first.cells])  # R leaves the row names' column out
    if header is None:
        header = _is_header(first.cells, rest, missing)
    if header is None:
        raise ValueError(
            f"{first.quote()} has both words and numbers in columns of numbers: "
            "mend the word, or say whether this line is a header"
        )
    if not header:
        return Layout(separator, None, used, rows[start:], titles)
    width = max(first.extent, min(used, len(first.cells)))
    return Layout(separator, first.cells[:width], width, rest, titles)


def data_rows(text: str, layout: Layout, notes: list[str]) -> list[Record]:
    """The rows of the table, each checked to have the right number of cells."""
    rows = [row for row in records(text, layout.separator) if row.line >= layout.sample[0].line]
    if layout.names and (repeats := [r for r in rows if r.cells[: layout.width] == layout.names]):
        notes.append(f"skipped the header repeated on line {listing(r.line for r in repeats)}")
        rows = [row for row in rows if row.cells[: layout.width] != layout.names]
    end = _end_of_table(rows, layout.width)
    notes += [f"skipped {row.quote()} below the table" for row in rows[end:]]
    del rows[end:]
    if blanks := [row.line - 1 for row in rows[1:] if row.follows_blank]:
        notes.append(f"skipped the empty line {listing(blanks)}, inside the table")
    for row in rows:
        if len(row.cells) != layout.width and not row.extent <= layout.width < len(row.cells):
            cells = len(row.cells) if len(row.cells) < layout.width else row.extent
            raise ValueError(
                f"line {row.line} has {cells} cells, but the table has {layout.width} columns"
            )
        if any("\n" in cell and _holds_rows(cell, layout) for cell in row.cells):
            raise ValueError(f"line {row.line} opens a quote that swallows the rows below it")
    return rows


def is_summary(cell: object) -> bool:
    return bool(_SUMMARY.fullmatch(str(cell).strip()))


def _are_row_names(rows: list[Record]) -> bool:
    names = {row.cells[0] for row in rows}
    numbers = [name for name in names if parse_number(name)]
    counting = all(name.isdigit() for name in numbers) and min(map(len, numbers), default=0) <= 1
    return len(names) == len(rows) and counting


def _holds_rows(cell: str, layout: Layout) -> bool:
    lines = (line.split(layout.separator.strip(SPACES) or None) for line in cell.split("\n")[1:])
    return any(len(cells) == layout.width and _share_of_numbers(cells) for cells in lines)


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
    """The one that gives the most rows of one length, and makes numbers of the most cells."""
    first, *lines = head[:2000].splitlines()[:13] or [""]
    if lines and "," not in first and all("," in line and parse_number(line) for line in lines):
        return "\t"  # one column, with decimal commas
    scores = {}
    for separator in _SEPARATORS:
        try:
            rows = _sample(head, separator) if separator in head else []
        except ValueError:
            continue
        if not rows or (usual := _usual_length(rows)) < 2:
            continue
        rows = [row for row in rows[:13] if len(row.cells) == usual] or rows[-1:]
        shares = [_share_of_numbers(row.cells[:50]) for row in rows]
        if any(shares) or separator != SPACES:
            has_header = any(shares) and not shares[0] and rows[0].filled > 1
            scores[separator] = (
                len(rows) * (1 + has_header) + 2 * sum(shares) + (separator in ";\t") / 100
            )
    return max(scores, key=scores.__getitem__, default="\t")


def _share_of_numbers(cells: list[str]) -> float:
    filled = [cell for cell in cells if cell]
    return sum(bool(parse_number(cell)) for cell in filled) / max(len(filled), 1)


def _count_details(rows: list[Record], missing: Collection[str]) -> int:
    """How many lines such as "Author:, Jo" stand above a wider header, if there are several."""
    count = next((i for i, row in enumerate(rows[:-1]) if row.filled > 2), 0)
    header, rest = rows[count], rows[count + 1 :]
    if count < 2 or _share_of_numbers(header.cells) or not _share_of_numbers(rest[0].cells):
        return 0
    return count if _is_header(header.cells, rest, missing) else 0


def _is_title(rows: list[Record], index: int, width: int, missing: Collection[str]) -> bool:
    row, following, rest = rows[index], rows[index + 1], rows[index + 2 :]
    if width == 1 or parse_number(row.cells[0]):
        return False
    if row.is_remark:
        return True
    set_apart = following.line > row.line + 1
    header_follows = any(_share_of_numbers(other.cells) for other in rest[:5]) and _is_header(
        following.cells, rest, missing
    )
    if not header_follows:
        return set_apart and row.extent < width / 2 and len(row.cells) < width - 1
    # Two rows of words alike in shape are a header and its units, unless the first has a number.
    unlike = row.filled < following.filled - 1 or len(row.cells) != len(following.cells)
    return (
        set_apart
        or unlike
        or (bool(_share_of_numbers(row.cells)) and not _share_of_numbers(following.cells))
    )


def _is_header(
    cells: list[str], below: list[Record], missing: Collection[str], shift: int = 0
) -> bool | None:
    """Whether these cells are words where the rows below have numbers; None if only some are."""
    counting = [cell for cell in cells if cell]
    if len(counting) > 2 and counting == [str(j) for j in range(len(counting))]:
        return True  # pandas' default names
    years = [int(cell) for cell in counting[1:] if re.fullmatch(r"(19|20)\d\d", cell)]
    if (
        len(years) == len(counting) - 1 > 1
        and all(0 < b - a <= 10 for a, b in pairwise(years))
        and not parse_number(counting[0])
    ):
        return True  # a label, and then a column for each year
    words = numbers = 0
    for j, cell in enumerate(cells[:200], start=shift):
        column = [r.cells[j] for r in below[:20] if j < len(r.cells) and r.cells[j] not in missing]
        if cell not in missing and (not below or _share_of_numbers(column) > 0.5):
            is_number = bool(parse_number(cell))
            words, numbers = words + (not is_number), numbers + is_number
    if words > numbers or not numbers:
        return bool(words) or not any(_share_of_numbers(row.cells[:200]) for row in below[:20])
    return None if words else False


def _end_of_table(rows: list[Record], width: int) -> int:
    """Where totals and footnotes begin. In doubt a line is a row, so that none is lost."""
    end = len(rows)
    while width > 1 and end > 1 and (_is_sparse(rows[end - 1], width) or rows[end - 1].is_summary):
        end -= 1
    body = rows[max(end - 200, 0) : end]
    numbered = all(parse_number(row.cells[0]) for row in body if row.cells[0]) and len(body) > 2
    spacing = max((b.line - a.line for a, b in pairwise(body[-4:])), default=1)
    for start in range(end, len(rows)):
        row = rows[start]
        set_apart = row.line - rows[start - 1].line > spacing
        prose = len(row.cells) < width and _PROSE.search(row.cells[0])
        # A summary's label may also be somebody's name, so it is not enough by itself.
        labelled = row.is_summary and (numbered or "total" in "".join(row.cells).lower())
        if (
            set_apart
            or prose
            or (row.is_remark and numbered)
            or (labelled and not any(r.is_summary for r in body))
        ):
            return start
    return len(rows)


def _is_sparse(row: Record, width: int) -> bool:
    few = len(row.cells) < width and row.filled <= width / 2
    return row.is_remark or (few and not parse_number(row.cells[0]))
