"""From a file to its text."""

import io
import zipfile
from pathlib import Path

import charset_normalizer
import pandas as pd

_ENCODINGS = ["utf_16", "utf_8", "cp1252"]
MAX_BYTES = 2 * 2**30
MAX_WORKBOOK_BYTES = 500 * 2**20  # unpacked


def read_text(path: Path, sheet: str | None, notes: list[str]) -> tuple[str, bool]:
    """The text, and whether it is a worksheet written out with commas."""
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"the file is over the limit of {MAX_BYTES >> 30} GB")
    content = path.read_bytes()
    if content.startswith(b"PK\x03\x04"):
        return _worksheet_text(content, sheet, notes), True
    readings = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=10)
    # Bytes that are valid UTF-8 are never so by chance, however odd the text may look.
    match = min(readings, key=lambda reading: _ENCODINGS.index(reading.encoding), default=None)
    if match is None or "\0" in (text := str(match)):
        raise ValueError("it holds bytes that are not text (UTF-8, UTF-16, Windows-1252) or .xlsx")
    return text, False


def _worksheet_text(content: bytes, sheet: str | None, notes: list[str]) -> str:
    try:
        unpacked = sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(content)).infolist())
        if unpacked > MAX_WORKBOOK_BYTES:
            raise ValueError(f"it unpacks to over {MAX_WORKBOOK_BYTES >> 20} MB; save it as CSV")
        with pd.ExcelFile(io.BytesIO(content), engine="openpyxl") as book:
            names = book.sheet_names
            cells = book.parse(sheet or 0, header=None, dtype=object, na_filter=False)
    except Exception as error:  # a damaged workbook can fail anywhere in zipfile or openpyxl
        raise ValueError(f"cannot read the workbook: {error}") from None
    if sheet is None and len(names) > 1:
        notes.append(f"read the first sheet, {names[0]!r}, of {len(names)}")
    return str(cells.to_csv(header=False, index=False, lineterminator="\n"))
