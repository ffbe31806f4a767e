"""The tests that labs reach as `sm.stats.anova_lm` and so on."""

from linalg import durbin_watson, het_breuschpagan, jarque_bera
from olskit.models import anova_lm

__all__ = ["anova_lm", "durbin_watson", "het_breuschpagan", "jarque_bera"]
