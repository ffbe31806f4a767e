"""Which rows of each block to skip as summaries.

A table in one block is checked in full. In a longer one, the rows at the end are checked against
all the others, but one that is further up cannot be.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from olskit.reading.columns.scan import Scan
from olskit.reading.columns.texts import matches_outline
from olskit.reading.layout.block import Block
from olskit.reading.layout.summaries import (
    FOOTER,
    SUMMARY_WORD,
    TOTAL_WORD,
    Moments,
    find_summaries,
    is_summary_word,
)
from olskit.support.messages import Note, listing

_MOST_LABELS, _MOST_UNLABELLED = 20_000, 200
_ENOUGH_ROWS = 100  # to find the first of them oddly large

Labels = dict[int, str | None]
Blocks = Callable[[], Iterable[Block]]


def has_summary_word(text: bytes) -> bool:
    return bool(pc.match_substring_regex(pa.scalar(text), SUMMARY_WORD).as_py())


class Totals:
    """The search for summaries, which remembers the labels of the blocks so far."""

    def __init__(self, policy: str) -> None:
        self.policy = policy  # "auto" or "drop"
        self.label_places: list[int] = []
        self.unlabelled, self.has_subtotals = 0, False
        self.uses = Counter[str | None]()  # of summaries' words, by rows of ordinary size

    def rows_to_skip(
        self, block: Block, has_word: bool, all_blocks: Blocks, notes: list[Note]
    ) -> list[int]:
        """The summaries in the next block, whose text `has_word` of one or not.

        `all_blocks` starts a pass of its own, which only a footer needs.
        """
        is_suspect = self._has_unlabelled(block) or has_word or block.is_first or block.is_last
        if not len(block) or not is_suspect:
            return []
        scans = block.scans()
        self.label_places = self.label_places or [
            j for j, scan in enumerate(scans) if scan.has_words
        ]
        places = (j for j, scan in enumerate(scans) if np.isnan(scan.numbers[:1000]).mean() < 0.8)
        numeric, labels = {j: scans[j] for j in islice(places, 50)}, _row_labels(scans, len(block))
        if block.is_first and block.is_last:
            numbers = [scan.numbers for scan in numeric.values()]
            certain, doubtful = find_summaries(numbers, labels, len(block))
        else:
            certain, doubtful = self._find_in_part(block, numeric, labels, all_blocks, notes)
        if doubtful and self.policy == "auto":
            kept = (
                f"kept line {listing(block.lines[doubtful])}, which may be a summary of other rows"
            )
            notes.append(Note(kept, "--totals drop skips it"))
        skipped = sorted(certain + doubtful) if self.policy == "drop" else certain
        if skipped:
            text = f"skipped line {listing(block.lines[skipped])}, as a summary of other rows"
            notes.append(Note(text, "--totals keep keeps it"))
        return skipped

    def _find_in_part(
        self,
        block: Block,
        numeric: dict[int, Scan],
        labels: Labels,
        all_blocks: Blocks,
        notes: list[Note],
    ) -> tuple[list[int], list[int]]:
        """The certain and the doubtful summaries, in a block that is only part of the table."""
        numbers, count = [scan.numbers for scan in numeric.values()], len(block)
        is_huge, is_sum = _stand_out(numbers, list(labels), count)
        if not (labels := self._unusual(labels, is_huge)):
            return [], []
        footer = {row for row in labels if block.is_last and row >= count - FOOTER}
        above = _moments_above(all_blocks(), numeric) if footer else []
        certain, doubtful = map(set, find_summaries(numbers, labels, count, above))
        # A sum that reaches into another block shows only by its label and its size.
        sums = {row for row, label in labels.items() if is_huge[row] and _may_label_a_sum(label)}
        named = {row for row in sums if is_sum[row] and labels[row] and not self.uses[labels[row]]}
        unchecked = (certain | named) - footer
        self.has_subtotals |= bool(unchecked)
        unchecked |= sums if self.has_subtotals else set()
        unchecked |= {row for row in footer if (labels[row] or "").lower().strip(".:") == "median"}
        if unchecked and self.policy == "auto":
            raise ValueError(
                f"line {block.lines[min(unchecked)]} looks like a summary of other rows, which "
                "cannot be checked in blocks: skip such rows (--totals drop), or keep them "
                "(--totals keep)"
            )
        # The edge of a block is no end of the table, and a label may yet prove to be a level.
        inside = {row for row in doubtful - footer if is_summary_word(labels[row] or "")}
        inside |= {0} if block.is_first and is_huge[0] and count > _ENOUGH_ROWS else set()
        for line in block.lines[sorted(inside - unchecked)]:
            notes.append(Note(f"kept line {line}, which may be a summary of other rows"))
        return sorted(certain), sorted(((doubtful & footer) | unchecked) - certain)

    def _unusual(self, labels: Labels, is_huge: np.ndarray) -> Labels:
        """These labels, less any that several rows of ordinary size have: that is a level."""
        if len(self.uses) < _MOST_LABELS:
            self.uses.update(label for row, label in labels.items() if not is_huge[row])
        huge = {label for row, label in labels.items() if is_huge[row]}
        return {
            row: label
            for row, label in labels.items()
            if is_huge[row] or (label and (label in huge or self.uses[label] <= 1))
        }

    def _has_unlabelled(self, block: Block) -> bool:
        """Whether some rows have no word, while such rows are still rare."""
        if self.unlabelled > _MOST_UNLABELLED or not self.label_places:
            return False
        blanks = [pc.equal(block.table[j], "").to_numpy() for j in self.label_places]
        count = int(np.all(blanks, axis=0).sum())
        self.unlabelled += count
        return count > 0


def _moments_above(blocks: Iterable[Block], numeric: dict[int, Scan]) -> list[Moments]:
    """The moments of these columns in every block but the last."""
    moments = dict.fromkeys(numeric, Moments())
    for block in blocks:
        if block and not block.is_last:
            for j, scan in numeric.items():
                moments[j] = moments[j].including(block.column(j).scan(scan.point).numbers)
    return list(moments.values())


def _row_labels(scans: list[Scan], count: int) -> Labels:
    """The rows with a summary's word, or with no word; and None for another label at either end."""
    labels, is_unlabelled = Labels(), np.ones(count, dtype=bool)
    for scan in reversed([scan for scan in scans if scan.has_words]):
        is_unlabelled &= ~scan.is_word
        if (is_named := matches_outline(scan.texts, SUMMARY_WORD)).any():
            rows = np.flatnonzero(is_named[scan.codes])
            texts = scan.texts.take(scan.codes[rows]).to_pylist()
            labels |= zip(scan.odd[rows].tolist(), texts, strict=True)
    blank = np.flatnonzero(is_unlabelled)
    if len(blank) > min(count / 3, _MOST_UNLABELLED):
        blank = blank[(blank == 0) | (blank >= count - 3)]
    return {0: None, count - 1: None} | dict.fromkeys(blank.tolist(), "") | labels


def _may_label_a_sum(label: str | None) -> bool:
    return label is not None and (not label or bool(re.search(TOTAL_WORD, label)))


def _stand_out(numbers: list[np.ndarray], rows: list[int], count: int) -> np.ndarray:
    """Which rows have a number far beyond the unlisted rows'; and as large as the sum above it."""
    masks = np.zeros((2, count), dtype=bool)
    for values in numbers:
        sizes = np.abs(values)
        is_huge = sizes > 1.5 * np.fmax.reduce(np.delete(sizes, rows), initial=np.nan)
        with np.errstate(all="ignore"):
            masks |= [is_huge, is_huge & (sizes >= 0.99 * np.abs(np.nancumsum(values) - values))]
    return masks
