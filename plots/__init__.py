"""Figures from plain arrays and labels. Each returns its figure, and draws on given axes."""

from plots.canvas import distinct_labels, new_figure, release, save
from plots.distributions import bootstrap_distribution, box, histogram, violin
from plots.models import coefficient_intervals, criterion_by_size, curves, profiles, terms_by_size
from plots.relations import actual_vs_predicted, fitted_line, scatter_matrix
from plots.residuals import diagnostics

__all__ = [
    "actual_vs_predicted",
    "bootstrap_distribution",
    "box",
    "coefficient_intervals",
    "criterion_by_size",
    "curves",
    "diagnostics",
    "distinct_labels",
    "fitted_line",
    "histogram",
    "new_figure",
    "profiles",
    "release",
    "save",
    "scatter_matrix",
    "terms_by_size",
    "violin",
]
