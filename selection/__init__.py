"""Subset search on arrays."""

from selection.exact import Progress, best_pairs, best_subsets, exhaustive
from selection.problem import check_count, check_time_limit
from selection.result import SearchResult, Subset, best_of
from selection.scoring import CRITERIA
from selection.stepwise import backward, forward, stepwise

__all__ = [
    "CRITERIA", "Progress", "SearchResult", "Subset", "backward", "best_of", "best_pairs",
    "best_subsets", "check_count", "check_time_limit", "exhaustive", "forward", "stepwise",
]  # fmt: skip
