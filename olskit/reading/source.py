"""From a file to UTF-8 text or, where the format has types of its own, to a DataFrame."""

import gzip
import io
import re
import zipfile
from pathlib import Path

import charset_normalizer
import pandas as pd

from olskit.messages import Note, listing
from olskit.reading.workbook import worksheet_text

MAX_BYTES = 2 * 2**30
_ENCODINGS = ["utf_16", "utf_8", "cp1252", "mac_roman"]
_TYPED = {".parquet": pd.read_parquet, ".dta": pd.read_stata, ".sav": pd.read_spss}


def open_table(
    path: Path, sheet: str | None, encoding: str | None, notes: list[Note]
) -> tuple[bytes | pd.DataFrame, bool]:
    """The content, and whether it is a worksheet's."""
    _check_size(path.stat().st_size)
    try:
        if read := _TYPED.get(path.suffix.lower()):
            return read(path), False
        content = _unpacked(path.read_bytes())
        if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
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
    if content.startswith(b"\x1f\x8b"):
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
        raise ValueError(f"the file is over the limit of {MAX_BYTES >> 30} GB")


def _utf8(content: bytes, encoding: str | None, notes: list[Note]) -> bytes:
    doubtful = b"" if encoding or content.isascii() else content
    readings = charset_normalizer.from_bytes(doubtful, cp_isolation=_ENCODINGS, threshold=10)
    # Bytes that are valid UTF-8 are never so by chance, however odd the text may look.
    found = min((reading.encoding for reading in readings), key=_ENCODINGS.index, default="utf_8")
    del readings  # they hold copies of the text
    if (encoding or found) != "utf_8":
        content = content.decode(encoding or found).encode()
    if b"\0" in content:
        raise ValueError("it is not text, or needs its encoding set (--encoding)")
    if not encoding and found != "utf_8":
        word = re.search(rb"\w{0,9}[\x80-\xff]{1,40}\w{0,9}", content[: 2**20])
        example = f", which gives {word[0].decode(errors='ignore')!r}" if word else ""
        notes.append(Note(f"read the text as {found}{example}", "if that is wrong, set --encoding"))
    content = content.removeprefix(b"\xef\xbb\xbf")
    return content.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in content else content
