"""Subset search on arrays."""

from selection.exact import best_pairs, best_subsets, exhaustive
from selection.result import SearchResult, Subset
from selection.scheduler import Progress
from selection.stepwise import backward, forward

__all__ = [
    "Progress",
    "SearchResult",
    "Subset",
    "backward",
    "best_pairs",
    "best_subsets",
    "exhaustive",
    "forward",
]
