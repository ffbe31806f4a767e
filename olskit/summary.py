"""A model's summary, for a terminal and for a notebook."""

import html
import textwrap
from typing import TYPE_CHECKING, Any

import pandas as pd

from linalg import durbin_watson, jarque_bera
from olskit.assumptions import weighted_resid
from olskit.formula.levels import as_shown
from olskit.messages import counted, listing, printable

if TYPE_CHECKING:
    from olskit.results import Results


def figure(value: Any) -> str:
    """A number to five significant digits, without an exponent where that is readable."""
    if not isinstance(value, float):
        return str(as_shown(value))
    return f"{value:.0f}" if 1e5 <= abs(value) < 1e12 else f"{value:.5g}".replace("nan", "NaN")


def text_table(table: pd.DataFrame) -> str:
    """Like `to_string`, but nothing is cut short, and text lines up on the left."""
    labels = [printable(label) for label in (table.index.name or "", *table.index)]
    columns = [[label.ljust(max(map(len, labels))) for label in labels]]
    for name, values in table.items():
        cells = [printable(name), *(printable(figure(value)) for value in values.tolist())]
        align, width = str.rjust if values.dtype.kind in "iuf" else str.ljust, max(map(len, cells))
        columns.append([align(cell, width) for cell in cells])
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))


def html_table(table: pd.DataFrame) -> str:
    return str(table.to_html(float_format=figure, border=0))


def html_notes(notes: list[str]) -> str:
    return "".join(f"<p>{html.escape(line)}</p>" for line in notes)


def text_notes(notes: list[str]) -> str:
    return "\n".join(textwrap.fill(printable(line), 88, subsequent_indent="  ") for line in notes)


class Summary:
    """`tables` holds the fit's statistics and then the coefficients, as in statsmodels."""

    def __init__(self, results: "Results", alpha: float) -> None:
        fit, design = results.fit, results.design
        kind = "Least squares" if design.weights is None else "Weighted least squares"
        self.title = f"{kind}: {results.formula}"
        resid, uncentred = weighted_resid(design, fit), "" if fit.centred else " (uncentred)"
        self.statistics = {
            "Observations": fit.nobs,
            "Residual df": fit.df_resid,
            "Residual SD": fit.sigma,
            "Covariance": fit.cov_type,
            f"R-squared{uncentred}": fit.rsquared,
            f"Adj. R-squared{uncentred}": fit.rsquared_adj,
            "F-statistic": fit.fvalue,
            "Prob (F-statistic)": fit.f_pvalue,
            "AIC": fit.aic,
            "BIC": fit.bic,
            "Durbin-Watson": durbin_watson(resid),
            "Prob (Jarque-Bera)": jarque_bera(resid).pvalue,
        }
        lower, upper = fit.conf_int(alpha).T
        t = "z" if fit.df_inference == float("inf") else "t"
        columns = {"coef": fit.params, "std err": fit.bse, t: fit.tvalues, f"P>|{t}|": fit.pvalues}
        columns |= {f"[{alpha / 2:g}": lower, f"{1 - alpha / 2:g}]": upper}
        self.coefficients = pd.DataFrame(columns, results.names)
        self.tables = [pd.Series(self.statistics, name="value").to_frame(), self.coefficients]
        self.notes = list(results.remarks)
        if len(design.dropped):
            left_out = counted(len(design.dropped), "row")
            self.notes.append(f"Left out {left_out}: {listing(design.dropped)}.")

    def as_text(self) -> str:
        grid = self._grid()
        widths = [max(len(a) + len(b) for a, b in column) + 2 for column in zip(*grid, strict=True)]
        lines = [
            "    ".join(a + b.rjust(w - len(a)) for (a, b), w in zip(row, widths, strict=True))
            for row in grid
        ]
        parts = [
            text_notes([self.title]),
            "\n".join(lines),
            text_table(self.coefficients),
            text_notes(self.notes),
        ]
        return "\n\n".join(filter(None, parts))

    __str__ = __repr__ = as_text

    def as_html(self) -> str:
        rows = ("".join(f"<th>{a}</th><td>{b}</td>" for a, b in row) for row in self._grid())
        statistics = "".join(f"<tr>{row}</tr>" for row in rows)
        title = f"<p><b>{html.escape(self.title)}</b></p>"
        body = f"{title}<table>{statistics}</table>"
        body += html_table(self.coefficients) + html_notes(self.notes)
        return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'  # $ is not mathematics

    _repr_html_ = as_html

    def _grid(self) -> list[list[tuple[str, str]]]:
        pairs = [(name, figure(value)) for name, value in self.statistics.items()]
        return [pairs[row::4] for row in range(4)]
