"""From a file to UTF-8 text or, where the format has types of its own, to a DataFrame."""

import codecs
import gzip
import io
import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import charset_normalizer
import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from olskit.messages import Note, listing
from olskit.reading.workbook import worksheet_text

MAX_BYTES = 2 * 2**30
LARGE_BYTES = 100 * 2**20  # of text; a cell of Parquet counts as 8
_GZIP, _ARCHIVES = b"\x1f\x8b", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_ENCODINGS = ["utf_16", "utf_8", "cp1252", "mac_roman"]
_TYPED = {".parquet": pd.read_parquet, ".dta": pd.read_stata, ".sav": pd.read_spss}


def is_large(path: str | os.PathLike[str]) -> bool:
    """Whether this is delimited text or Parquet, and too large to read whole."""
    path = Path(path)
    try:
        if not path.is_file():
            return False
        if path.suffix.lower() == ".parquet":
            shape = parquet.read_metadata(path)
            return max(8 * shape.num_rows * shape.num_columns, path.stat().st_size) > LARGE_BYTES
        with path.open("rb") as file:
            stream = _unzipping(file)
            is_text = path.suffix.lower() not in _TYPED and not stream.read(4).startswith(_ARCHIVES)
            stream.seek(LARGE_BYTES)
            return is_text and bool(stream.read(1))
    except (OSError, EOFError, zlib.error, pa.ArrowException):
        return False  # reading it will say what is wrong


def text_chunks(
    path: Path, size: int, encoding: str | None, notes: list[Note]
) -> Iterator[tuple[bytes, float]]:
    """The text as `open_table` gives it, cut anywhere; and the fraction of the file read."""
    decoder, is_first, line, total = None, True, 1, path.stat().st_size
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    try:
        with path.open("rb") as file:
            stream = _unzipping(file)
            if path.suffix.lower() in _TYPED or stream.peek(4).startswith(_ARCHIVES):
                raise ValueError("only delimited text and Parquet can be read in blocks")
            while True:
                chunk = stream.read(size)
                if not decoder and (encoding or not chunk.isascii() or b"\0" in chunk):
                    ahead = stream.read(2**16 + size % 2)  # enough to judge by
                    stream.seek(-len(ahead), os.SEEK_CUR)
                    sample = (chunk + ahead).rstrip(bytes(range(128, 256)) * (len(ahead) >= 2**16))
                    found = encoding or _find_encoding(sample, notes)
                    decoder = codecs.getincrementaldecoder(found)()
                text = chunk
                if decoder or b"\r" in chunk or newlines.getstate()[1]:
                    letters = decoder.decode(chunk, not chunk) if decoder else chunk.decode()
                    letters = letters.removeprefix("\ufeff" * is_first)
                    text = newlines.decode(letters, not chunk).encode()
                _check_is_text(text)
                yield text, file.tell() / max(total, 1)
                if not chunk:
                    return
                is_first, line = is_first and not text, line + count_lines(text)
    except UnicodeDecodeError as error:
        line += error.object.count(b"\n", 0, error.start)
        raise ValueError(f"line {line} is not in {error.encoding}: set --encoding") from None
    except (EOFError, LookupError, zlib.error, gzip.BadGzipFile) as error:
        raise ValueError(f"cannot read the file: {error}") from None


def count_lines(text: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")))


def _unzipping(file: io.BufferedReader) -> Any:
    return gzip.GzipFile(fileobj=file) if file.peek(2).startswith(_GZIP) else file


def open_table(
    path: Path, sheet: str | None, encoding: str | None, notes: list[Note]
) -> tuple[bytes | pd.DataFrame, bool]:
    """The content, and whether it is a worksheet's."""
    _check_size(path.stat().st_size)
    try:
        if read := _TYPED.get(path.suffix.lower()):
            return read(path), False
        content = _unpacked(path.read_bytes())
        if content.startswith(_ARCHIVES):
            return worksheet_text(content, sheet, notes).encode(), True
        return _utf8(content, encoding, notes), False
    except ImportError:
        package = "pyreadstat" if path.suffix.lower() == ".sav" else "xlrd"
        raise ValueError(f"this format needs {package}: install olskit's `formats` extra") from None
    except UnicodeError as error:
        raise ValueError(f"it is not in that encoding: {error}") from None
    except (ValueError, MemoryError, PermissionError, IsADirectoryError):
        raise
    except Exception as error:  # a damaged file can fail anywhere in its format's library
        raise ValueError(f"cannot read the file: {error}") from None


def _unpacked(content: bytes) -> bytes:
    if content.startswith(_GZIP):
        content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(MAX_BYTES + 1)
        _check_size(len(content))
    elif content.startswith(b"PK\x03\x04"):
        archive = zipfile.ZipFile(io.BytesIO(content))
        names = [name for name in archive.namelist() if not re.search(r"/$|(^|/)(\.|__MAC)", name)]
        if "[Content_Types].xml" not in names:
            if len(names) != 1:
                raise ValueError(f"an archive must hold one table, not {listing(names)}")
            _check_size(archive.getinfo(names[0]).file_size)
            return archive.read(names[0])
    return content


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise ValueError(
            f"the file is over the limit of {MAX_BYTES >> 30} GB for reading it whole: "
            "give `ols` or `select` the path of a CSV or Parquet file itself, to read it in blocks"
        )


def _find_encoding(content: bytes, notes: list[Note]) -> str:
    doubtful = b"" if content.isascii() else content
    readings = charset_normalizer.from_bytes(doubtful, cp_isolation=_ENCODINGS, threshold=10)
    # Bytes that are valid UTF-8 are never so by chance, however odd the text may look.
    found = min((reading.encoding for reading in readings), key=_ENCODINGS.index, default="utf_8")
    if found != "utf_8":
        start = content[: 2**20].decode(found, errors="ignore").encode()
        word = re.search(rb"\w{0,9}[\x80-\xff]{1,40}\w{0,9}", start)
        example = f", which gives {word[0].decode(errors='ignore')!r}" if word else ""
        notes.append(Note(f"read the text as {found}{example}", "if that is wrong, set --encoding"))
    return found


def _check_is_text(content: bytes) -> None:
    if b"\0" in content:
        raise ValueError("it is not text, or needs its encoding set (--encoding)")


def _utf8(content: bytes, encoding: str | None, notes: list[Note]) -> bytes:
    if (encoding := encoding or _find_encoding(content, notes)) != "utf_8":
        content = content.decode(encoding).encode()
    _check_is_text(content)
    content = content.removeprefix(b"\xef\xbb\xbf")
    return content.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in content else content
