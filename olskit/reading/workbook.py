"""A worksheet, written out as comma-separated text so that it is read like any other table."""

import csv
import io
import warnings
import zipfile
from typing import Any

import openpyxl

from olskit.messages import listing

MAX_UNPACKED_BYTES = 200 * 2**20
MAX_CELLS = 20_000_000


def worksheet_text(content: bytes, name: str | None, notes: list[str]) -> str:
    sheets = {sheet.title: sheet for sheet in _open(content).worksheets}
    visible = [title for title, sheet in sheets.items() if sheet.sheet_state == "visible"]
    if name is None and len(visible) > 1:
        notes.append(f"read the first sheet, {visible[0]!r}, of {len(visible)}")
    name = name or next(iter(visible), "")
    if name not in sheets:
        raise ValueError(f"there is no sheet {name!r}; the sheets are {listing(map(repr, sheets))}")
    sheet = sheets[name]
    if sheet.max_row * sheet.max_column > MAX_CELLS:
        raise ValueError(f"the sheet spans over {MAX_CELLS:,} cells: save it as CSV")
    rows = [list(map(_as_text, row)) for row in sheet.iter_rows(values_only=True)]
    for area in sheet.merged_cells.ranges:  # a label merged down a column holds for each row
        if area.min_col == area.max_col:
            for row in rows[area.min_row : area.max_row]:
                row[area.min_col - 1] = rows[area.min_row - 1][area.min_col - 1]
    filled = [sum(map(bool, column)) for column in zip(*rows, strict=True)]
    if 1 in filled and max(filled) > 2:
        notes.append("a column has no values; if it holds formulas, save the file in a spreadsheet")
    margin = next((j for j, count in enumerate(filled) if count), 0)
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(row[margin:] for row in rows)
    return text.getvalue()


def _open(content: bytes) -> Any:
    try:
        unpacked = sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(content)).infolist())
        if unpacked > MAX_UNPACKED_BYTES:
            raise ValueError(f"it unpacks to over {MAX_UNPACKED_BYTES >> 20} MB; save it as CSV")
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions
            return openpyxl.load_workbook(io.BytesIO(content), data_only=True)
    except Exception as error:  # a damaged workbook can fail anywhere in zipfile or openpyxl
        raise ValueError(f"cannot read the workbook: {error}") from None


def _as_text(value: Any) -> str:
    text = "" if value is None else str(value)
    if isinstance(value, float) and text[-4:-3] == ".":
        return text + "0"  # 2.125 could pass for 2125, but 2.1250 cannot
    return text.removesuffix(" 00:00:00")
