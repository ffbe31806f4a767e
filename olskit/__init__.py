"""Regression on named data: tables, formulas, diagnostics, validation and selection."""

import lazy_loader

from olskit.shadowing import check_neighbours

check_neighbours()
# The names in __init__.pyi load on first use, so that `olskit --help` waits for nothing heavy.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
