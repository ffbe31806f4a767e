"""How values are spread."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from plots.canvas import BLUE, GREY, ORANGE, figure_of, finite, legend, literal, prepare

MAX_GROUPS = 100
_MAX_OUTLIERS = 300


def histogram(
    values: ArrayLike, *, name: str = "", title: str = "", ax: Axes | None = None
) -> Figure:
    ax = prepare(ax, name or _name_of(values), "Rows", title)
    _bars(ax, values)
    return figure_of(ax)


def bootstrap_distribution(
    draws: ArrayLike,
    estimate: float,
    interval: Sequence[float],
    *,
    name: str = "coefficient",
    title: str = "",
    ax: Axes | None = None,
) -> Figure:
    ax = prepare(ax, name, "Resamples", title)
    _bars(ax, draws)
    band = ax.axvspan(interval[0], interval[1], color=ORANGE, alpha=0.12, linewidth=0, zorder=0)
    handles, labels = [ax.axvline(estimate, color=ORANGE), band], ["estimate", "interval"]
    if ax.get_xlim()[0] < 0 < ax.get_xlim()[1]:
        handles.append(ax.axvline(0, color="black", linestyle="--", linewidth=1))
        labels.append("zero")
    legend(ax, handles, labels, loc="upper right")
    return figure_of(ax)


def box(
    values: ArrayLike,
    groups: ArrayLike | None = None,
    *,
    name: str = "",
    group_name: str = "",
    ax: Axes | None = None,
) -> Figure:
    """Quartiles, whiskers within 1.5 times their range, and the points beyond."""
    ax, samples = _grouped(values, groups, name, group_name, ax)
    for place, sample in enumerate(samples):
        low, median, high = np.percentile(sample, [25, 50, 75])
        usual = np.abs(sample - (low + high) / 2) <= 2 * (high - low)
        outliers = np.unique(sample[~usual])
        if len(outliers) > _MAX_OUTLIERS:  # keep one in each sliver of the axis
            slivers = np.round((outliers - outliers[0]) / np.ptp(outliers) * _MAX_OUTLIERS)
            outliers = outliers[np.unique(slivers, return_index=True)[1]]
        ax.barh(place, high - low, 0.55, low, color=BLUE, alpha=0.35, edgecolor=BLUE)
        ax.hlines([place] * 2, [sample[usual].min(), high], [low, sample[usual].max()], color=BLUE)
        ax.vlines(median, place - 0.275, place + 0.275, color=ORANGE, linewidth=2)
        ax.scatter(outliers, np.full(len(outliers), place), s=9, color=GREY, alpha=0.6, lw=0)
    return figure_of(ax)


def violin(
    values: ArrayLike,
    groups: ArrayLike | None = None,
    *,
    name: str = "",
    group_name: str = "",
    ax: Axes | None = None,
) -> Figure:
    """A smoothed density for each group, with its quartiles."""
    ax, samples = _grouped(values, groups, name, group_name, ax)
    for place, sample in enumerate(samples):
        if np.ptp(sample) > 0:
            counts, edges = np.histogram(sample, bins=256)
            grid = (edges[:-1] + edges[1:]) / 2
            bandwidth = max(0.9 * sample.std() * len(sample) ** -0.2, grid[1] - grid[0])
            density = np.exp(-0.5 * ((grid[:, None] - grid) / bandwidth) ** 2) @ counts
            half = 0.42 * density / density.max()
            ax.fill_between(grid, place - half, place + half, color=BLUE, alpha=0.35, linewidth=0)
        low, median, high = np.percentile(sample, [25, 50, 75])
        ax.hlines(place, low, high, color=BLUE, linewidth=3)
        ax.scatter([median], [place], color=ORANGE, s=24, zorder=3)
    return figure_of(ax)


def _name_of(values: object, default: str = "value") -> str:
    return str(getattr(values, "name", None) or default)


def _bars(ax: Axes, values: ArrayLike) -> None:
    (values,) = finite(values)
    counts, edges = np.histogram(values, bins=int(np.clip(np.sqrt(len(values)) * 1.2, 5, 80)))
    ax.bar(edges[:-1], counts, np.diff(edges), align="edge", color=BLUE, ec="white", lw=0.4)


def _grouped(
    values: ArrayLike, groups: ArrayLike | None, name: str, group_name: str, ax: Axes | None
) -> tuple[Axes, list[Any]]:
    name, group_name = name or _name_of(values), group_name or _name_of(groups, "")
    labels = np.zeros(np.size(values)) if groups is None else np.asarray(groups)
    if labels.dtype == object:  # sorting a million Python strings would take seconds
        codes: dict[str, int] = {}
        numbers = np.array([codes.setdefault(str(label), len(codes)) for label in labels])
        levels = np.array(sorted(codes))
        numbers = np.searchsorted(levels, list(codes))[numbers]
    else:
        levels, numbers = np.unique(labels, return_inverse=True)
    if len(levels) > MAX_GROUPS:
        raise ValueError(f"there are {len(levels)} groups to plot; the limit is {MAX_GROUPS}")
    values, numbers = finite(values, numbers)
    present = np.unique(numbers).astype(int)
    ax = prepare(ax, name, group_name, height=max(2.2, 1.2 + 0.4 * len(present)))
    ticks = [literal(level, 30) if groups is not None else "" for level in levels[present]]
    ax.set_yticks(range(len(present)), ticks)
    ax.set_ylim(len(present) - 0.4, -0.6)
    ax.use_sticky_edges = False
    return ax, [values[numbers == number] for number in present]
