"""`cov_type` and `cov_kwds`, parsed once."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import linalg
from olskit.design import AnyDesign, Design, per_row, to_pandas
from olskit.formula import with_its_kind
from olskit.support.advice import refuse_option
from olskit.support.needs_rows import not_in_memory

_KINDS = ("nonrobust", *linalg.LEVERAGE_POWERS, "cluster", "HAC")
_HAC_OPTIONS = ("maxlags", "use_correction", "time")
_TIME = re.compile(r"t|(?i:time|date|day|week|month|quarter|year|period)")
_FOR_A_PANEL = "for a panel, use cov_type='cluster', or sort by the unit and then by time"


class Errors(NamedTuple):
    """Which standard errors a fit is to have."""

    kind: str = "nonrobust"
    groups: tuple[Any, ...] = ()  # for each way of clustering, a column's name or its values
    maxlags: int | None = None  # None for Newey and West's rule
    use_correction: bool = False
    time: Any = None  # what puts the rows in order for HAC, if they are not already
    as_statsmodels: bool = False

    @classmethod
    def parse(cls, cov_type: str, cov_kwds: Mapping[str, Any] | None) -> "Errors":
        """An option of None counts as absent."""
        kind = str(cov_type).upper() if str(cov_type)[:1] == "h" else str(cov_type)
        options = {name: value for name, value in (cov_kwds or {}).items() if value is not None}
        if kind not in _KINDS:
            raise ValueError(f"cov_type must be one of {', '.join(_KINDS)}, not {kind!r}")
        if (kind == "cluster") != ("groups" in options):
            raise ValueError("cov_type='cluster' needs groups, and no other type takes them")
        if kind == "HAC" and options.get("kernel") == "bartlett":
            del options["kernel"]
        known = {"cluster": ("groups",), "HAC": _HAC_OPTIONS}.get(kind, ())
        for name in options:
            if name in _HAC_OPTIONS and kind not in ("cluster", "HAC"):
                raise ValueError(f"{name} goes with cov_type='HAC', not {cov_type!r}")
            if name not in (*known, "as_statsmodels"):
                refuse_option(name, "cov_kwds", (*known, "as_statsmodels"))
        ways = _ways(options.pop("groups")) if "groups" in options else []
        if len(ways) > 2:
            raise ValueError(f"errors can be clustered in one or two ways, not {len(ways)}")
        lags = options.get("maxlags", 0)
        if not (isinstance(lags, int | np.integer) and lags >= 0):
            raise ValueError(f"maxlags must be a whole number, at least 0, not {lags!r}")
        return cls(kind, tuple(ways), **options)

    @property
    def cluster_names(self) -> list[str]:
        """The name of each way of clustering, if all have one."""
        names = [way.name if isinstance(way, pd.Series) else way for way in self.groups]
        return names if all(isinstance(name, str) for name in names) else []

    def by_position(self) -> "Errors":
        """The same errors, for arrays that have no labels to match the groups' with."""
        if not self.groups:
            return self
        groups = (way.to_numpy() if isinstance(way, pd.Series) else way for way in self.groups)
        return self._replace(groups=tuple(groups))

    def estimator(self, design: AnyDesign) -> linalg.Estimator | None:
        """What estimates them, on a design that has been given the `groups`; None if classical."""
        if self.kind == "nonrobust":
            return None
        if self.kind == "cluster":
            return linalg.Clustered(design.cluster_counts, self.as_statsmodels)
        if self.kind != "HAC":
            return linalg.Heteroskedastic(self.kind, self.as_statsmodels)
        if not isinstance(design, Design):
            raise not_in_memory("HAC")
        lags = int(4 * (design.nobs / 100) ** (2 / 9)) if self.maxlags is None else self.maxlags
        order = _order_in_time(self.time, design)
        return linalg.NeweyWest(lags, self.use_correction, order, self.as_statsmodels)


def _order_in_time(time: Any, design: Design) -> np.ndarray | None:
    """The rows' order by `time`; or None for their own, unless the table's times belie that."""
    if time is None and not design.has_labels:
        return None
    data = design.data
    if time is not None:
        times = with_its_kind(per_row(time, data, "time").iloc[design.positions], [])
        if times.hasnans or times.dtype.kind not in "iufmM":
            raise ValueError("time must have a number or a date for every row")
        if not times.is_unique:
            raise ValueError(f"time repeats, so it is no single series: {_FOR_A_PANEL}")
        return np.asarray(times.argsort(kind="stable"))
    times = _times_in(
        data.iloc[design.positions] if design.left_out else data, design.formula.inputs
    )
    if times and not any(map(_is_in_order, times)):
        remedy = "sort by it, or say what gives the order with cov_kwds={'time': ...}"
        raise ValueError(
            f"HAC errors need the rows in order of time, but {times[0].name} is not in order: "
            + (remedy if times[0].is_unique else _FOR_A_PANEL)
        )
    return None


def _is_in_order(times: pd.Series) -> bool:
    """Whether they rise or fall, but for starting again with each unit of a panel."""
    steps = np.diff(pd.factorize(times, sort=True)[0])
    units = times.value_counts().max() if len(times) else 1
    return bool(min((steps < 0).sum(), (steps > 0).sum()) < units)


def _times_in(rows: pd.DataFrame, inputs: list[Any]) -> list[pd.Series]:
    """The dates among the inputs; and any dates, or counts named as times, that never repeat."""
    times = []
    for name, column in (*rows.items(), (None, rows.index.to_series(name="the index"))):
        if column.dtype.kind in "iufb" and not _TIME.fullmatch(str(name)):
            continue
        try:
            values = with_its_kind(column.dropna(), [])
        except ValueError:  # a column that the model does not use may hold anything
            continue
        is_date = values.dtype.kind == "M" or isinstance(values.dtype, pd.PeriodDtype)
        is_named = values.dtype.kind in "iuf" and _TIME.fullmatch(str(name))
        is_named = is_named and (values % 1 == 0).all()  # a measured time is no index
        if (is_date and name in inputs) or ((is_date or is_named) and values.is_unique):
            times.append(values)
    return times


def _ways(groups: Any) -> list[Any]:
    """The ways of clustering: one, the columns of a table, or a pair of names or of vectors."""
    if isinstance(table := to_pandas(groups), pd.DataFrame):  # another library's has no labels
        return [column if table is groups else column.array for _, column in table.items()]
    if isinstance(groups, list | tuple) and len(groups) <= 3:
        return list(groups)
    return list(np.asarray(groups).T) if np.ndim(table) == 2 else [groups]
