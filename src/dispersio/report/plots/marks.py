"""Marks and scales that plots share. None of them grows with the number of rows."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import special

from dispersio.arrays import Floats, Ints
from dispersio.report.plots.style import BLUE, FAINT, INK, MUTED, ORANGE, label

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_POINTS = 4000  # beyond this, points hide each other, so cells are shaded by how many they hold
_MOST_SHAPES = 300  # beyond this, points are smaller as an image than as shapes
_CELLS = (90, 60)
_MOST_LEVEL_NAMES = 30


def cloud(ax: Axes, x: Floats, y: Floats, color: str = BLUE, marker: str = "o") -> None:
    """A scatter plot. Set the axes' scales first."""
    kept = np.isfinite(x) & np.isfinite(y)
    if (count := np.count_nonzero(kept)) <= MOST_POINTS:
        size, alpha = (4.5, 0.75) if count < 100 else (3.2, 0.4) if count < 1000 else (2.4, 0.3)
        look: Any = {"color": color, "marker": marker, "ms": size, "mew": 0, "alpha": alpha}
        ax.plot(x[kept], y[kept], ls="", rasterized=count > _MOST_SHAPES, **look)
        return
    from matplotlib.colors import LinearSegmentedColormap, LogNorm, to_rgba

    scales = (ax.xaxis.get_transform(), ax.yaxis.get_transform())
    placed = [np.ravel(scale.transform(values[kept])) for scale, values in zip(scales, (x, y), strict=True)]
    (across, x_edges), (up, y_edges) = (_cells(values, n) for values, n in zip(placed, _CELLS, strict=True))
    counts = np.bincount(up * _CELLS[0] + across, minlength=math.prod(_CELLS)).reshape(_CELLS[::-1])
    shades = LinearSegmentedColormap.from_list("rows", [to_rgba(color, 0.22), to_rgba(color, 0.8)])
    edges = (scale.inverted().transform(values) for scale, values in zip(scales, (x_edges, y_edges), strict=True))
    norm = LogNorm(1, max(counts.max(), 2))
    mesh = ax.pcolormesh(*edges, np.ma.masked_equal(counts, 0), cmap=shades, norm=norm, rasterized=True)
    mesh.sticky_edges.x.clear()
    mesh.sticky_edges.y.clear()


def _cells(values: Floats, count: int) -> tuple[Ints, Floats]:
    """Each value's place among so many equal cells, and their edges."""
    low, high = float(values.min()), float(values.max())
    if high - low <= 1e-12 * abs(high):
        low, high = low - 0.5 * (abs(low) or 1), high + 0.5 * (abs(low) or 1)
    places = np.minimum(((values - low) * (count / (high - low))).astype(np.intp), count - 1)
    return places, np.linspace(low, high, count + 1)


def trend(ax: Axes, x: Floats, y: Floats) -> None:
    """The mean of y in bins of x that hold about equal numbers of rows."""
    kept = np.isfinite(x) & np.isfinite(y)
    x, y = x[kept], y[kept]
    if (count := min(round(math.sqrt(len(x)) / 2), 15)) < 3:
        return
    bins = np.searchsorted(np.quantile(x, np.arange(1, count) / count, method="lower"), x)
    rows = np.bincount(bins)
    across, up = (np.bincount(bins, values)[rows > 0] / rows[rows > 0] for values in (x, y))
    ax.plot(across, up, color=ORANGE, lw=2, marker="s", ms=3.5, mec=INK, mew=0.5)


def spread_ranks(count: int, most: int) -> Ints:
    """Ranks from 0, evenly spaced as normal quantiles, so that the extreme ones are all there."""
    if count <= most:
        return np.arange(count)
    end = special.ndtri(0.5 / count)
    return np.unique(np.rint(special.ndtr(np.linspace(end, -end, most)) * count - 0.5).astype(np.intp))


def normal_scores(ranks: Ints, count: int) -> Floats:
    return np.asarray(special.ndtri((ranks + 0.5) / count))


def normal_plot(ax: Axes, values: Floats, band: bool) -> None:
    """Against the standard normal. `band` holds each point with probability 95% if the values are a sample of it."""
    values = np.sort(values[np.isfinite(values)])
    ranks = spread_ranks(len(values), _MOST_SHAPES)
    expected = normal_scores(ranks, len(values))
    if band:
        low, high = (special.ndtri(special.betaincinv(ranks + 1, len(values) - ranks, p)) for p in (0.025, 0.975))
        ax.fill_between(expected, low, high, color=FAINT, alpha=0.7, lw=0)
    ax.plot(expected[:: max(len(ranks) - 1, 1)], expected[:: max(len(ranks) - 1, 1)], color=MUTED, lw=1, ls="--")
    ax.plot(expected, values[ranks], "o", color=BLUE, ms=4 if len(ranks) < 100 else 2.8, mew=0)
    ax.set_xlabel("Normal quantile")


def jitter(count: int, width: float) -> Floats:
    """Evenly spread and the same each time: multiples of the golden ratio."""
    return (np.arange(count) * 0.6180339887498949 % 1 - 0.5) * width


def plain_number(value: float, _: object = None) -> str:
    return (f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:.4g}").replace("-", "−")


def log_axis(ax: Axes, name: str, low: float, high: float) -> None:
    """With plain numbers. `name` is "x" or "y"; `low` and `high` are about the range that will be shown."""
    from matplotlib import ticker

    getattr(ax, f"set_{name}scale")("log")
    axis, decades = getattr(ax, f"{name}axis"), math.log10(high) - math.log10(low)
    if decades < 0.9:
        axis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 5, 10]))
    else:
        axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if decades < 2.6 else (1,), numticks=8))
    axis.set_major_formatter(plain_number)
    axis.set_minor_locator(ticker.NullLocator())


def _root(values: Any) -> Any:
    return np.sign(values) * np.sqrt(np.abs(values))


def _square(values: Any) -> Any:
    return values * np.abs(values)


def root_axis(ax: Axes, name: str, top: float) -> None:
    """A square-root scale, which has room for zeros and for a long tail."""
    from matplotlib import ticker

    getattr(ax, f"set_{name}scale")("function", functions=(_root, _square))
    ticks = [0.0]
    for power in range(math.floor(math.log10(top)) - 2, math.floor(math.log10(top)) + 1):
        for value in (step * 10.0**power for step in (1, 2, 5)):
            if math.sqrt(value) - math.sqrt(ticks[-1]) > 0.11 * math.sqrt(top) and (value >= 1 or top < 3):
                ticks.append(value)
    axis = getattr(ax, f"{name}axis")
    axis.set_major_locator(ticker.FixedLocator(ticks))
    axis.set_major_formatter(plain_number)


def level_axis(ax: Axes, levels: Sequence[str], room: int = 48, most: int = _MOST_LEVEL_NAMES) -> None:
    """Names along the x axis, at 0, 1, 2 and so on. They slant if they need more characters than there is `room`."""
    places = range(0, len(levels), math.ceil(len(levels) / most))
    slanted = (max(len(levels[j]) for j in places) + 1) * len(places) > room
    names = [label(levels[j], 18, 1) if slanted else label(levels[j], room) for j in places]
    slant: Any = {"rotation": 45 if len(places) < 16 else 90, "ha": "right", "va": "center"} if slanted else {}
    ax.set_xticks(places, names, rotation_mode="anchor", **slant)
    ax.set_xlim(-0.6, len(levels) - 0.4)


def rule(ax: Axes, at: float = 0.0, *, upright: bool = False) -> None:
    (ax.axvline if upright else ax.axhline)(at, color=MUTED, lw=1, ls="--", zorder=1)
