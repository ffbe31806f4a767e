"""`select`: choose among the terms of a formula."""

from collections.abc import Mapping, Sequence
from typing import Any

from olskit.messages import Note, show
from olskit.model_selection.folds import fold_column
from olskit.model_selection.result import Selection, Settings, check_criterion
from olskit.model_selection.term_search import TermSearch
from olskit.models import Design, as_frame, clustered, read_formula, snapshot
from selection import check_count


def select(
    formula: str,
    data: Any,
    method: str = "exact",
    criterion: str = "bic",
    *,
    max_size: int | None = None,
    min_size: int = 0,
    keep: Sequence[str] = (),
    hierarchy: bool = True,
    weights: Any = None,
    cov_type: str = "nonrobust",
    cov_kwds: Mapping[str, Any] | None = None,
    folds: Any = 10,
    seed: int = 0,
    time_limit: float | None = 60.0,
    progress: bool | None = None,
) -> Selection:
    """Choose among a formula's terms. A factor enters whole, and counts as one term.

    method: "exact", "forward", "backward" or "stepwise".
    criterion: "aic", "aicc", "bic", "cp", "rsquared_adj", or "cv" to repeat the search in `folds`.
    keep: terms that must be in.
    hierarchy: whether an interaction needs its margins.
    cov_type, cov_kwds: robust or clustered errors for the chosen model, as in `fit`.
    progress: whether to show a bar; by default, only on a terminal.
    """
    data, criterion = snapshot(as_frame(data)), check_criterion(criterion)
    reserved = weights, fold_column(folds)
    design = Design(read_formula(formula, data, *reserved), data, weights)
    design, clusters = clustered(design, data, weights, cov_kwds)
    rows, notes = len(design.y), []
    check_count("min_size", min_size, 0)
    if max_size is not None:
        check_count("max_size", max_size, min_size)
    elif rows <= len(design.encoder.names) + 1 and len(design.formula.terms) > rows // 2:
        max_size = max(rows // 2, len(keep), min_size)
        notes.append(
            Note(
                f"with no more rows than columns, large models fit any response; "
                f"trying up to {max_size} terms"
            )
        )
    search = TermSearch(design, method, min_size, max_size, keep, hierarchy)
    settings = Settings(criterion, folds, seed, time_limit, progress, cov_type, clusters)
    chosen = Selection(search, data, settings, notes)
    show(chosen.notes)
    return chosen
