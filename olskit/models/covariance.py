"""From `cov_type` and `cov_kwds` to the rows that are used, and their errors."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import linalg
from olskit.formula import factorize
from olskit.models.design import Design
from olskit.models.tables import per_row, to_pandas
from olskit.unsupported import refuse_option


class Lags(NamedTuple):
    most: int | None = None  # None for Newey and West's rule
    is_corrected: bool = False


# How rows depend on each other: their clusters' numbers, in one column or two; or lags.
Dependence = np.ndarray | Lags | None


def sandwich_type(cov_type: str, has_clusters: bool) -> str | None:
    """Its checked name, or None for classical errors."""
    name = str(cov_type).upper() if str(cov_type)[:1] == "h" else str(cov_type)
    if name == "nonrobust" and not has_clusters:
        return None
    linalg.check_cov_type(name, has_clusters)
    return name


def groups_in(cov_kwds: Mapping[str, Any] | None) -> Any:
    """For callers that take one set of clusters, and no lags."""
    if len(_ways(groups := _only_groups(cov_kwds or {}))) > 1:
        raise ValueError("two sets of clusters need ols or select, on a table in memory")
    return groups


def clustered(
    design: Design, data: pd.DataFrame, weights: Any, cov_kwds: Mapping[str, Any] | None
) -> tuple[Design, Dependence]:
    """The design without any row that has no cluster, and how its rows depend on each other."""
    options = dict(cov_kwds or {})
    if "groups" not in options and options:
        return design, _lags(options)
    if options.get("groups") is None:
        return design, None
    ways = [_for_every_row(way, design, data) for way in _ways(_only_groups(options))]
    if len(ways) > 2:
        raise ValueError(f"errors can be clustered in one or two ways, not {len(ways)}")
    if any(way.iloc[design.positions].hasnans for way in ways):
        labels = ["the clusters", "the second clusters"]
        design = Design(design.formula, data, weights, dict(zip(labels, ways, strict=False)))
    codes = [factorize(way.iloc[design.positions])[0] for way in ways]
    return design, codes[0] if len(codes) == 1 else np.column_stack(codes)


def with_errors(fit: linalg.Fit, cov_type: str, dependence: Dependence) -> linalg.Robust:
    name = sandwich_type(cov_type, isinstance(dependence, np.ndarray))
    if name == "HAC":
        most, is_corrected = dependence or Lags()
        lags = int(4 * (fit.nobs / 100) ** (2 / 9)) if most is None else most
        return linalg.newey_west(fit, lags, is_corrected)
    if isinstance(dependence, Lags):
        raise ValueError(f"maxlags goes with cov_type='HAC', not {cov_type!r}")
    if dependence is not None and dependence.ndim == 2:
        return linalg.two_way(fit, *dependence.T)
    return linalg.robust(fit, name, dependence) if name else linalg.Robust(fit, [])


def _only_groups(options: Mapping[str, Any]) -> Any:
    for name in options:
        if name != "groups":
            refuse_option(name, "cov_kwds", ["groups"])
    return options.get("groups")


def _lags(options: dict[str, Any]) -> Lags:
    lags = Lags(options.pop("maxlags", None), bool(options.pop("use_correction", False)))
    if options.get("kernel") == "bartlett":
        del options["kernel"]
    for name in options:
        refuse_option(name, "cov_kwds", ["groups", "maxlags", "use_correction"])
    if lags.most is not None and not (isinstance(lags.most, int | np.integer) and lags.most >= 0):
        raise ValueError(f"maxlags must be a whole number, at least 0, not {lags.most!r}")
    return lags


def _ways(groups: Any) -> list[Any]:
    """Several may come as the columns of a table, or as a pair of names or of vectors."""
    if isinstance(table := to_pandas(groups), pd.DataFrame):  # another library's has no labels
        return [column if table is groups else column.array for _, column in table.items()]
    if isinstance(groups, list | tuple) and len(groups) <= 3:
        return list(groups)
    return list(np.asarray(groups).T) if np.ndim(table) == 2 else [groups]


def _for_every_row(groups: Any, design: Design, data: pd.DataFrame) -> pd.Series:
    if not isinstance(groups, str) and np.shape(to_pandas(groups)) == (design.nobs,) != (
        len(data),
    ):
        # As in statsmodels, they may be given for just the rows that are used.
        codes = pd.factorize(per_row(groups, data.iloc[design.positions], "groups"))[0]
        groups = np.full(len(data), np.nan)
        groups[design.positions] = np.where(codes < 0, np.nan, codes)
    return per_row(groups, data, "groups")
