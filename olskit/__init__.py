"""Regression on named data: tables, formulas, diagnostics, validation and selection."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from linalg import RankWarning
    from linalg import durbin_watson, het_breuschpagan, jarque_bera
    from olskit import stats
    from olskit.anova import anova_lm, compare
    from olskit.boston import load_boston
    from olskit.choosing import select
    from olskit.diagnostics import variance_inflation_factor
    from olskit.messages import DataNote
    from olskit.model import OLS, WLS, add_constant, ols, wls
    from olskit.reading import read_table
    from olskit.resampling import bootstrap
    from olskit.splitting import train_test_split
    from olskit.validation import cross_validate, mean_absolute_error, mean_squared_error, r2_score

# Names load on first use, so that `olskit --help` does not wait for Numba or pandas.
_MODULES = {
    "linalg": ["RankWarning"],
    "linalg": ["durbin_watson", "het_breuschpagan", "jarque_bera"],
    "olskit.anova": ["anova_lm", "compare"],
    "olskit.boston": ["load_boston"],
    "olskit.choosing": ["select"],
    "olskit.diagnostics": ["variance_inflation_factor"],
    "olskit.messages": ["DataNote"],
    "olskit.model": ["OLS", "WLS", "add_constant", "ols", "wls"],
    "olskit.reading": ["read_table"],
    "olskit.resampling": ["bootstrap"],
    "olskit.splitting": ["train_test_split"],
    "olskit.validation": [
        "cross_validate",
        "mean_absolute_error",
        "mean_squared_error",
        "r2_score",
    ],
}

__all__ = [
    "OLS", "WLS", "DataNote", "RankWarning", "add_constant", "anova_lm", "bootstrap", "compare",
    "cross_validate", "durbin_watson", "het_breuschpagan", "jarque_bera", "load_boston",
    "mean_absolute_error", "mean_squared_error", "ols", "r2_score", "read_table", "select",
    "stats", "train_test_split", "variance_inflation_factor", "wls",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    if name == "stats":
        return importlib.import_module("olskit.stats")
    for module, names in _MODULES.items():
        if name in names:
            return getattr(importlib.import_module(module), name)
    raise AttributeError(f"module 'olskit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
