"""Formulas: parsed and checked, then coded as columns of numbers."""

from olskit.formula.coding import Encoder
from olskit.formula.parsing import Formula, Term, parse_formula, quoted

__all__ = ["Encoder", "Formula", "Term", "parse_formula", "quoted"]
