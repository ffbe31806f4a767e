"""From a file to its text."""

from functools import cached_property
from itertools import islice
from pathlib import Path

import charset_normalizer
import numpy as np

from olskit.reading.workbook import worksheet_text

_ENCODINGS = ["utf_16", "utf_8", "cp1252"]
MAX_BYTES = 2 * 2**30
_LARGE = 2**19  # bytes
_HEAD_LINES = 30  # beyond those, in case the lines are very long


class Source:
    """A file's text. Of a large file only the `head` is decoded, unless `whole` is asked for."""

    def __init__(self, path: Path, sheet: str | None, notes: list[str]) -> None:
        size = path.stat().st_size
        if size > MAX_BYTES:
            raise ValueError(f"the file is over the limit of {MAX_BYTES >> 30} GB")
        with path.open("rb") as file:
            content = file.read(_LARGE)
            self.is_workbook = content.startswith(b"PK\x03\x04")
            self.is_large = size > _LARGE and not self.is_workbook
            content += b"".join(islice(file, _HEAD_LINES)) if self.is_large else file.read()
        self.path, self.encoding = path, "utf_8"
        if self.is_workbook:
            self.head = worksheet_text(content, sheet, notes)
        else:  # a cut after a line feed may fall inside a UTF-16 character
            cut = self.is_large and len(content) < size and len(content) % 2
            self.head, self.encoding = _decode(content[:-1] if cut else content)

    @cached_property
    def whole(self) -> str:
        return _decode(self.path.read_bytes())[0] if self.is_large else self.head

    def count(self, character: str) -> int:
        with self.path.open("rb") as file:
            chunks = (
                np.frombuffer(chunk, np.uint8) for chunk in iter(lambda: file.read(2**19), b"")
            )
            return sum(int(np.count_nonzero(chunk == ord(character))) for chunk in chunks)


def _decode(content: bytes) -> tuple[str, str]:
    readings = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=10)
    # Bytes that are valid UTF-8 are never so by chance, however odd the text may look.
    match = min(readings, key=lambda reading: _ENCODINGS.index(reading.encoding), default=None)
    if match is None or "\0" in (text := str(match)):
        raise ValueError("it holds bytes that are not text (UTF-8, UTF-16, Windows-1252) or .xlsx")
    return text, match.encoding
