"""Arrays of text, which stay in Arrow: a million strings are too many for Python to look at."""

import unicodedata
from collections.abc import Collection
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

Texts: TypeAlias = Any  # an Arrow array of strings, which may be in chunks

_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
_FEW_TEXTS = 500


class Distinct(NamedTuple):
    codes: np.ndarray  # one for each cell
    texts: Texts  # that the codes stand for, in order of appearance


def distinct(typed: Texts) -> Distinct:
    """The different cells, without the spaces around them, and with accents composed."""
    codes, untrimmed = _encoded(typed)
    if not (texts := pc.utf8_trim_whitespace(untrimmed)).equals(untrimmed):
        merged, texts = _encoded(texts)
        codes = merged[codes]
    if not as_mask(pc.string_is_ascii(texts)).all():
        texts = as_texts([unicodedata.normalize("NFC", text) for text in texts.to_pylist()])
    return Distinct(codes, texts)


def _encoded(texts: Texts) -> Distinct:
    coded = pc.dictionary_encode(texts)
    coded = coded.combine_chunks() if isinstance(coded, pa.ChunkedArray) else coded
    return Distinct(coded.indices.to_numpy(), coded.dictionary)


def as_texts(texts: Texts | Collection[str]) -> Texts:
    return texts if isinstance(texts, pa.Array) else pa.array(list(texts), pa.string())


def chunks_of(texts: Texts) -> list[Texts]:
    return texts.chunks if isinstance(texts, pa.ChunkedArray) else [texts]


def raw_text(chunk: Texts) -> tuple[np.ndarray, np.ndarray]:
    """Where each text starts, and then where the last ends; and the bytes. Both are read-only."""
    _, starts, text = (memoryview(buffer or b"").toreadonly() for buffer in chunk.buffers())
    count = len(chunk) + 1 if len(chunk) else 0
    return np.frombuffer(starts, np.int32, count, 4 * chunk.offset), np.frombuffer(text, np.uint8)


def as_mask(truths: Any) -> np.ndarray:
    return truths.to_numpy(zero_copy_only=False)


def matches(texts: Texts, pattern: str) -> np.ndarray:
    return as_mask(pc.match_substring_regex(texts, pattern))


def matches_outline(texts: Texts, pattern: str) -> np.ndarray:
    """`matches` in one chunk, for a pattern that tells no digit from another.

    A million times or codes have only a few outlines, with a 0 for every digit.
    """
    if len(texts) < _FEW_TEXTS:
        return matches(texts, pattern)
    nulls, starts, text = texts.buffers()
    buffers = [nulls, starts, pa.py_buffer(bytes(text).translate(_ZEROS))]
    zeroed = pa.Array.from_buffers(texts.type, len(texts), buffers, offset=texts.offset)
    codes, outlines = _encoded(zeroed)
    return matches(outlines, pattern).take(codes)


def may_equal(texts: Texts, wanted: str) -> np.ndarray:
    """Which texts may be the wanted one but for spaces around it, by their first bytes alone."""
    may_start = np.ones(256, dtype=bool)
    may_start[ord("!") : ord("~") + 1] = False
    may_start[list(wanted.encode()[:1])] = True
    masks = [np.empty(0, dtype=bool)]
    for starts, text in map(raw_text, chunks_of(texts)):
        is_empty = starts[:-1] == starts[1:]
        first_bytes = text.take(starts[:-1], mode="clip") if len(text) else 0
        masks.append(is_empty | may_start.take(first_bytes))
    return np.concatenate(masks)


def is_among(texts: Texts, wanted: Collection[str]) -> np.ndarray:
    return as_mask(pc.is_in(texts, as_texts(wanted)))


def spread_sample(texts: Texts | list[str]) -> list[str]:
    """Up to 40 of these texts, from all over."""
    sample = texts[:: len(texts) // 40 + 1]
    return sample if isinstance(sample, list) else sample.to_pylist()
