"""Formulas: parsed and checked, then coded as columns of numbers."""

from olskit.formula.adapter import linear_equations, parse_formula
from olskit.formula.coding import MANY_LEVELS, Encoder, learn_encoder, own_rows
from olskit.formula.document import encoder_document, encoder_from, plain_level
from olskit.formula.expressions import LEAST_LEVEL, Expression, column
from olskit.formula.kinds import check_cells, check_is_text, column_of, in_days, with_its_kind
from olskit.formula.levels import MISSING, as_shown
from olskit.formula.terms import Factor, Formula, Term, bare_factor, quoted

__all__ = [
    "LEAST_LEVEL", "MANY_LEVELS", "MISSING", "Encoder", "Expression", "Factor", "Formula", "Term",
    "as_shown", "bare_factor", "check_cells", "check_is_text", "column", "column_of",
    "encoder_document", "encoder_from", "in_days", "learn_encoder", "linear_equations", "own_rows",
    "parse_formula", "plain_level", "quoted", "with_its_kind",
]  # fmt: skip
