"""The tests that labs reach as `sm.stats.anova_lm` and so on."""

from linalg import durbin_watson, het_breuschpagan, jarque_bera
from olskit.models import anova_lm
from olskit.unsupported import refuse_name

__all__ = ["anova_lm", "durbin_watson", "het_breuschpagan", "jarque_bera"]


def __getattr__(name: str) -> object:
    refuse_name(__name__, name)
