"""One column, through all its blocks: the first settle its kind, and the rest must agree."""

from typing import Any

import numpy as np

from olskit.reading.columns.cells import Cells
from olskit.reading.columns.deciding import MANY_LEVELS, decide
from olskit.reading.columns.kinds import AS_TEXT, Kind, Numbers, Text, Times, with_its_mark
from olskit.reading.columns.problems import ColumnNotes
from olskit.reading.options import Options
from olskit.support.messages import Note

_MOST_EVIDENCE = 20_000  # different cells


class ColumnReader:
    """`study` blocks until it is settled. Then, in each pass, `read` every block, and `finish`."""

    def __init__(self, first: Cells, options: Options, as_typed: bool) -> None:
        self.options, self.as_typed = options, as_typed
        self.last_line = first.lines[-1]  # the evidence stands for the rows down to here
        self.has_grown = False  # the evidence, since the kind was decided
        self._decide(first)

    def study(self, cells: Cells) -> None:
        self.last_line = cells.lines[-1]
        self._decide(self.evidence.merged(cells, MANY_LEVELS + 1))

    def read(self, cells: Cells, notes: ColumnNotes) -> Any:
        if isinstance(self.kind, Text) and not self.as_typed:
            self._weigh_text(self.kind, cells)
        values = self.kind.convert(cells, notes)
        if isinstance(self.kind, Numbers) and values.dtype == object:
            self._weigh_words(self.kind, cells)
        return values

    def finish(self, notes: ColumnNotes) -> list[Note]:
        """The notes of a pass, unless it shows that the column was no text after all."""
        if isinstance(self.kind, Text) and self.has_grown:
            kind, _ = decide(self.evidence, self.options)
            self._look_at_text(self.evidence)
            # Text that proves to be lengths of time can stay: a formula reads it as such.
            are_lengths = isinstance(kind, Times) and not kind.are_dates
            if not (
                isinstance(kind, Text) or (are_lengths and not self.evidence.scan().has_numbers)
            ):
                cause = "whose later rows are numbers or dates: list it as missing (--missing)"
                raise ValueError(f"{self.first_word}, {cause}, or {AS_TEXT}")
        said = list(notes.notes.values())
        if self.has_numbers:
            said.insert(0, Note(f"kept numbers as text, because {self.first_word}", "", notes.name))
        return said

    def _decide(self, evidence: Cells) -> None:
        self.kind: Kind = Text(as_typed=True)
        self.is_settled, self.has_numbers, self.first_word = True, False, ""
        if not self.as_typed:
            self.kind, self.is_settled = decide(evidence, self.options)
            if isinstance(self.kind, Text):
                self._look_at_text(evidence)
        self.evidence = evidence.bare()

    def _look_at_text(self, evidence: Cells) -> None:
        scan = with_its_mark(evidence, evidence.scan(), self.options.decimal)
        self.first_word = self.first_word or evidence.quote(int(scan.is_word.argmax()))
        self.has_numbers = len(np.unique(scan.numbers[scan.is_number])) > 1

    def _weigh_text(self, kind: Text, cells: Cells) -> None:
        """Add a new block to the evidence, which `finish` judges."""
        is_full = self.has_grown and len(self.evidence.typed) > _MOST_EVIDENCE
        if cells.lines[-1] <= self.last_line or is_full:
            return
        evidence = self.evidence.merged(cells, _MOST_EVIDENCE).condensed(_MOST_EVIDENCE + 1)
        if len(evidence.typed) > MANY_LEVELS:
            if kind.has_respelled:
                cause = "has too many levels to take Yes and yes for one, as was done above"
                raise ValueError(
                    f"by line {cells.lines[-1]}, column {cells.name} {cause}: {AS_TEXT}"
                )
            kind.usual = None
        self.evidence, self.last_line, self.has_grown = evidence, cells.lines[-1], True

    def _weigh_words(self, kind: Numbers, cells: Cells) -> None:
        """Add a new block that has words to the evidence, which must still be that of numbers."""
        if cells.lines[-1] <= self.last_line or not (scan := cells.scan(unit=kind.unit)).has_words:
            return
        evidence = self.evidence.merged(cells, _MOST_EVIDENCE)
        if not isinstance(decide(evidence, self.options)[0], Numbers):
            cause = f"whose earlier rows are numbers: list it as missing (--missing), or {AS_TEXT}"
            raise ValueError(f"{cells.quote(scan.rows_with(scan.words)[0])}, {cause}")
        self.evidence, self.last_line = evidence.bare(), cells.lines[-1]
