"""`read_table`: pandas parses, and the rest checks that nothing was lost or misread."""

import csv
import io
import os
import re
import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

import pandas as pd

from olskit.messages import find_column, note
from olskit.reading.cells import TextColumn
from olskit.reading.layout import SPACES, Layout, data_rows, find_layout, is_total
from olskit.reading.numbers import MISSING, decimal_marks, parse_number
from olskit.reading.source import read_text

_HEAD = 4_000_000  # characters in which to look for the layout
_LARGE = 500_000  # characters, up to which every line is checked before pandas sees it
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
        content, from_workbook = read_text(Path(path), sheet, notes)
        head = (
            content[: content.rfind("\n", 0, _HEAD) + 1 or _HEAD]
            if len(content) > _HEAD
            else content
        )
        layout = find_layout(head, "," if from_workbook else sep, header, markers)
        table = _Reader(content, layout, markers, _as_list(text), notes).read(decimal)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    for message in notes:
        note(f"{Path(path).name}: {message}")
    return table


class _Reader:
    def __init__(
        self,
        content: str,
        layout: Layout,
        missing: Collection[str],
        text: list[str],
        notes: list[str],
    ) -> None:
        if not layout.sample:
            raise ValueError("there is a header, but no rows")
        self.content, self.layout, self.missing, self.notes = content, layout, missing, notes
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
        # What pandas is given: at first the file as it is, and if need be the checked rows.
        self.body, self.separator = b"", layout.separator
        self.lines: Sequence[int] = ()

    def read(self, decimal: str | None) -> pd.DataFrame:
        numbers = [[parse_number(cell) for cell in cells] for cells in self.sample]
        numeric = [column for column in numbers if all(column)]
        marks = decimal_marks(number for column in numeric for number in column)
        wordy = self.forced | {j for j, column in enumerate(numbers) if not all(column)}
        in_doubt = (
            not marks
            and self.layout.separator == ";"
            and any(n and n.ambiguous for c in numeric for n in c)
        )
        guess = decimal or ("," if "," in marks or in_doubt else ".")
        table, texts = self._read_columns(guess, wordy)
        marks = marks.union(*(column.marks for column in texts.values()))
        if not decimal and guess == "." and "," in marks:  # then 1.234 is in doubt after all
            table, texts = self._read_columns(",", wordy)
        if not decimal and (marks or self.layout.separator == ","):
            decimal = None if len(marks) > 1 else next(iter(marks), ".")
        for j, column in texts.items():
            table[j] = column.convert(decimal, self.lines.__getitem__, self.notes)
        return self._label(table)

    def _read_columns(
        self, decimal: str, wordy: set[int]
    ) -> tuple[pd.DataFrame, dict[int, TextColumn]]:
        table = None
        if len(self.content) > _LARGE and not self.lines:
            table = self._parse_as_it_is(decimal, wordy)
        if table is None:
            if not self.lines:
                self._check_rows()
            table = self._parse(decimal, wordy)
        if (
            surprises := {j for j in range(len(self.names)) if table[j].dtype.kind not in "if"}
            - wordy
        ):
            wordy = wordy | surprises
            table = self._parse(decimal, wordy)
        texts = {
            j: TextColumn(self.names[j], table[j], self.missing, j in self.forced)
            for j in sorted(wordy)
        }
        return table, texts

    def _parse_as_it_is(self, decimal: str, wordy: set[int]) -> pd.DataFrame | None:
        """The quick way for a large file, if every line turns out to be one whole row."""
        first, width = self.layout.sample[0].line, self.layout.width
        above = re.match(rf"(?:([^\r\n]*)(?:\r\n|\r|\n)){{{first - 1}}}", self.content)
        assert above  # the layout was found in these lines
        self.body = self.content[above.end() :].rstrip("\r\n").encode()
        if self.layout.names and above[1] and above[1].encode() in self.body:
            return None  # the header comes again
        try:
            table = self._parse(decimal, wordy)
        except (ValueError, pd.errors.ParserWarning):
            return None
        if len(table) != self.body.count(b"\n") + 1 or any(map(is_total, table.iloc[-1, :2])):
            return None
        blank = table[width - 1].isna() | table[width - 1].isin([""])
        if blank.any():  # pandas pads a short row without a word
            rest = table.loc[blank].iloc[:, 1:]
            separators = self.body.count(self.separator.encode())
            if (
                separators != len(table) * (width - 1)
                or (rest.isna() | rest.isin([""])).all(axis=1).any()
            ):
                return None
        self.lines = range(first, first + len(table))
        return table

    def _check_rows(self) -> None:
        rows, body = data_rows(self.content, self.layout, self.notes), io.StringIO()
        if not rows:
            raise ValueError("there is a header, but no rows")
        writer = csv.writer(body, lineterminator="\n", quoting=csv.QUOTE_ALL)
        writer.writerows(row.cells[: self.layout.width] for row in rows)
        self.body, self.separator = body.getvalue().encode(), ","
        self.lines = [row.line for row in rows]

    def _parse(self, decimal: str, wordy: set[int]) -> pd.DataFrame:
        columns = range(self.layout.width)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # such columns are read again
            warnings.simplefilter("error", pd.errors.ParserWarning)
            return pd.read_csv(
                io.BytesIO(self.body),
                sep=r"\s+" if self.separator == SPACES else self.separator,
                decimal=decimal,
                names=list(columns),
                index_col=False,
                dtype=dict.fromkeys(wordy, object),
                na_values={j: list(self.missing) for j in columns if j not in wordy},
                keep_default_na=False,
                skipinitialspace=True,
            )

    def _label(self, table: pd.DataFrame) -> pd.DataFrame:
        for j, cells in enumerate(self.sample):
            padded = next((cell for cell in cells if re.fullmatch(r"0[0-9]+", cell)), None)
            if padded and table[j].dtype.kind in "if":
                self.notes.append(
                    f"read column {self.names[j]} as numbers: {padded!r} is {int(padded)}"
                )
        header = self.layout.names
        unnamed = [j for j in table if not (header and header[j]) and table[j].isna().all()]
        table = table.drop(columns=unnamed)
        first = table.columns[0] if header and table.shape[1] > 1 else None
        label = header[first].lower() if header and first is not None else None
        if label in _ROW_NAMES and (label or table[first].is_unique):
            table = table.set_index(first).rename_axis(None)
            self.notes.append("took the first column as row names")
        table.columns = pd.Index([self.names[j] for j in table.columns])
        table.attrs["header"] = header is not None
        return table


def _column_names(layout: Layout, notes: list[str]) -> list[str]:
    if layout.names is None:
        notes.append(f"found no header, so the columns are x0 to x{layout.width - 1}")
    names = [
        " ".join(name.split()) or f"x{j}"
        for j, name in enumerate(layout.names or [""] * layout.width)
    ]
    if (repeated := Counter(names).most_common(1)[0])[1] > 1:
        raise ValueError(f"the header has {repeated[1]} columns named {repeated[0]!r}")
    return names


def _as_list(values: Iterable[str]) -> list[str]:
    return [values] if isinstance(values, str) else [str(value) for value in values]
