"""Tables that print whole, and go into a page, a paper or a spreadsheet."""

import html
import re
from collections.abc import Sequence
from typing import Any, ClassVar

import pandas as pd

from olskit.display.csv import as_csv
from olskit.display.text import figure, html_notes, text_notes, text_table
from olskit.support.messages import printable

_LATEX = str.maketrans(
    {mark: "\\" + mark for mark in "&%$#_{}"}
    | {"[": "{[}", "]": "{]}", "*": "{*}"}  # which would be read as part of the row's end
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)
_MARKDOWN = str.maketrans(
    {mark: "\\" + mark for mark in "\\`*_[]|~$#@^"} | {"<": "&lt;", ">": "&gt;", "&": "&amp;"}
)
_BOOKTABS = r"\toprule", r"\midrule", r"\bottomrule"
_RULE = "1px solid"


class Table(pd.DataFrame):
    """A DataFrame that prints whole, with notes. What is worked out from it is a plain one."""

    _metadata: ClassVar = ["notes"]
    notes: Sequence[str] = ()

    @property
    def data(self) -> list[list[str]]:
        """The cells as text, with the headings."""
        shown = self._shown()
        rows = [["", *shown.columns], *shown.itertuples()]
        return [[printable(figure(cell)) for cell in row] for row in rows]

    def as_text(self) -> str:
        return "\n\n".join(
            filter(None, [text_table(self._shown(), as_numbers=True), text_notes(list(self.notes))])
        )

    def as_html(self) -> str:
        """A table that needs no style sheet: labels left, figures right, and LaTeX's rules."""
        heading, *rows = self.data
        starts = {0, *self._section_starts()}
        lines = [
            f'<table style="border-collapse: collapse; border-block: {_RULE}">',
            f"<thead>{_html_row(heading, 'th', False)}</thead>",
            "<tbody>",
            *(_html_row(row, "td", place in starts) for place, row in enumerate(rows)),
            "</tbody>",
            "</table>",
        ]
        return "\n".join(lines) + html_notes(list(self.notes))

    def as_latex(self, booktabs: bool = False) -> str:
        """A tabular. It needs no package: without booktabs, that one's rules are plain lines."""
        top, middle, bottom = _BOOKTABS if booktabs else [r"\hline"] * 3
        heading, *rows = (" & ".join(map(latex, row)) + r" \\" for row in self.data)
        start = r"\begin{tabular}{l" + "r" * self._shown().shape[1] + "}"
        for place in sorted(set(self._section_starts()) - {0, len(rows)}, reverse=True):
            rows.insert(place, middle)
        lines = [start, top, heading, middle, *rows, bottom, r"\end{tabular}"]
        if booktabs:
            lines.insert(0, "".join(rf"\providecommand{{{r}}}{{\hline}}" for r in _BOOKTABS) + "%")
        return "\n\n".join(["\n".join(lines), *map(latex, self.notes)])

    as_latex_tabular = as_latex

    def as_markdown(self) -> str:
        """A pipe table, as GitHub, Pandoc and Quarto read it."""
        cells = [[cell.translate(_MARKDOWN) for cell in row] for row in self.data]
        first, *widths = (max(3, *map(len, column)) for column in zip(*cells, strict=True))
        cells.insert(1, [":".ljust(first, "-"), *(":".rjust(width, "-") for width in widths)])
        lines = [
            f"| {' | '.join([label.ljust(first), *map(str.rjust, rest, widths)])} |"
            for label, *rest in cells
        ]
        notes = (printable(note).translate(_MARKDOWN) for note in self.notes)
        return "\n\n".join(["\n".join(lines), *notes])

    def as_csv(self) -> str:
        """The table as CSV, with every digit."""
        return as_csv(pd.DataFrame(self).rename_axis(""))

    __str__ = __repr__ = as_text

    def _repr_html_(self) -> str:
        return without_mathematics(self.as_html())

    def _shown(self) -> pd.DataFrame:
        return pd.DataFrame(self)

    def _section_starts(self) -> list[int]:
        """The shown rows that have a rule above them."""
        return []


def _html_row(cells: list[str], tag: str, has_rule: bool) -> str:
    label, *figures = (html.escape(cell, quote=False) for cell in cells)
    style = "padding: 0.1em 0.6em; text-align:"
    return (
        (f'<tr style="border-top: {_RULE}">' if has_rule else "<tr>")
        + f'<th style="{style} left; font-weight: normal">{label}</th>'
        + "".join(f'<{tag} style="{style} right">{cell}</{tag}>' for cell in figures)
        + "</tr>"
    )


def latex(text: Any) -> str:
    return re.sub("-(?=-)", "-{}", printable(text).translate(_LATEX))  # -- would be one dash


def without_mathematics(markup: str) -> str:
    """The markup, wrapped so that a notebook shows $ as it is."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{markup}</div>'
