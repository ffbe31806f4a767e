"""The branch and bound. docs/search.md explains it, and defines its terms."""

from selection.exact.scheduler import Progress
from selection.exact.search import best_pairs, best_subsets, exhaustive, leading_subsets

__all__ = ["Progress", "best_pairs", "best_subsets", "exhaustive", "leading_subsets"]
