"""A first look at a table: each column's distribution, and each pair's scatter and correlation."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from dispersio.arrays import Floats
from dispersio.errors import DispersioError
from dispersio.formula.plan import make_plan
from dispersio.report.plots.marks import cloud, level_axis, plain_number
from dispersio.report.plots.panels import figure_of, panels
from dispersio.report.plots.style import BLUE, FAINT, MUTED, label
from dispersio.tables import Column, Factor, Table, as_table

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_COLUMNS, _USUAL_COLUMNS, _MOST_LEVELS = 10, 6, 12


def chosen_columns(data: Any, columns: str | Sequence[str] | None) -> tuple[dict[str, Column], int]:
    """The columns to show, and how many were left out for want of a choice."""
    if columns is None:
        table = as_table(data)
        usable: dict[str, Column] = {}
        for name in table.names:
            if len(usable) < _USUAL_COLUMNS and (column := _if_usable(table, name)) is not None:
                usable[name] = column
        if not usable:
            raise DispersioError("No column holds numbers or a few levels. Name the columns to show.")
        return usable, len(table.names) - len(usable)
    if isinstance(columns, str):
        columns = make_plan(columns, None, None).wanted if "~" in columns else [columns]
    names = list(dict.fromkeys(map(str, columns))) if np.iterable(columns) else []
    if not 0 < len(names) <= MOST_COLUMNS:
        raise DispersioError(f"columns is a formula, or a list of 1 to {MOST_COLUMNS} names; here it has {len(names)}.")
    table = as_table(data, wanted=names)
    found = {name: table.column(name) for name in names}
    if empty := [name for name, column in found.items() if not np.isfinite(_numbers(column)).any()]:
        raise DispersioError(f"The column {empty[0]!r} has no values. Leave it out.")
    return found, 0


def _if_usable(table: Table, name: str) -> Column | None:
    try:
        column = table.column(name)
    except DispersioError:  # such as dates or notes, which nobody asked for
        return None
    few = not isinstance(column, Factor) or column.count <= _MOST_LEVELS
    return column if few and np.isfinite(_numbers(column)).any() else None


def _numbers(column: Column) -> Floats:
    return np.where(column.codes < 0, np.nan, column.codes) if isinstance(column, Factor) else column


def association(first: Column, second: Column) -> tuple[str, float] | None:
    """Pearson's r between numbers, and the correlation ratio η between numbers and a factor. From complete pairs."""
    if isinstance(second, Factor):
        first, second = second, first
    if isinstance(second, Factor):
        return None
    x = _numbers(first)
    kept = np.isfinite(x) & np.isfinite(second)
    x, y = x[kept], second[kept]
    if len(x) < 3 or not (np.ptp(x) and np.ptp(y)):
        return None
    if not isinstance(first, Factor):
        return "r", float(np.corrcoef(x, y)[0, 1])
    codes = first.codes[kept]
    means = np.bincount(codes, y) / np.maximum(np.bincount(codes), 1)
    return "η", float(means[codes].std() / y.std())


def first_look(columns: dict[str, Column], left_out: int, ax: Any) -> Figure:
    names, count = list(columns), len(columns)
    rng = np.random.default_rng(0)  # it only spreads a level's points, and the same way each time
    places = [_numbers(c) + rng.uniform(-0.3, 0.3, len(c)) if isinstance(c, Factor) else c for c in columns.values()]
    limits = [_limits(values) for values in places]
    side = max(1.45, 3.6 / count)
    with panels(ax, count * count, (side, side), count) as axes:
        for index, one in enumerate(axes):
            row, column = divmod(index, count)
            across, up = columns[names[column]], columns[names[row]]
            if column > row:
                one.set_axis_off()
                if found := association(across, up):
                    text, size = f"{found[0]} = {found[1]:.2f}".replace("-", "−"), 8.5 + 6 * abs(found[1])
                    one.text(0.5, 0.5, text, size=size, ha="center", va="center", transform=one.transAxes)
                continue
            if column == row:
                _distribution(one, across)
                one.text(0.5, 1, label(names[row], 16), weight="bold", ha="center", va="top", transform=one.transAxes)
            else:
                cloud(one, places[column], places[row])
                one.set_ylim(limits[row])
            one.set_xlim(limits[column])
            _ticks(one, across, up if column < row else None, row == count - 1, column == 0)
            one.set_xlabel(label(names[column], 16) if row == count - 1 else "")
            one.set_ylabel(label(names[row], 16) if column == 0 and row else "")
        if left_out and ax is None:
            figure_of(axes).supxlabel(f"{left_out:,} more in the table: choose with columns=", size=8, color=MUTED)
        return figure_of(axes)


def _limits(values: Floats) -> tuple[float, float]:
    """The same down a column of panels, whichever rows each lacks."""
    low, high = (float(end(values[np.isfinite(values)])) for end in (np.min, np.max))
    margin = 0.06 * (high - low) or 1.0
    return low - margin, high + margin


def _distribution(ax: Axes, column: Column) -> None:
    values = _numbers(column)
    values = values[np.isfinite(values)]
    low, high = values.min(), values.max()
    if isinstance(column, Factor) and column.count <= _MOST_LEVELS:
        edges = (np.arange(column.count)[:, None] + [-0.4, 0.4]).ravel()
    elif high - low <= 40 and not (values % 1).any():
        edges = np.arange(low - 0.5, high + 1)
    else:
        edges = np.histogram_bin_edges(values, int(np.clip(np.sqrt(len(values)) * 1.5, 8, 30)))
    rows = np.histogram(values, edges)[0]
    ax.stairs(rows, edges, fill=True, fc=FAINT, ec=BLUE, lw=0.8)
    ax.set_ylim(0, 1.45 * rows.max())  # room for the name
    ax.spines["left"].set_visible(False)
    if len(values) < len(column):
        missing = f"{len(column) - len(values):,} missing"
        ax.text(1, 0.7, missing, size=7.5, color=MUTED, ha="right", va="top", transform=ax.transAxes)


def _ticks(ax: Axes, across: Column, up: Column | None, bottom: bool, left: bool) -> None:
    """Only the outer panels have any."""
    ax.locator_params(nbins=3)
    ax.tick_params(labelsize=8)
    ax.xaxis.set_major_formatter(plain_number)
    ax.yaxis.set_major_formatter(plain_number)
    if isinstance(across, Factor):
        level_axis(ax, across.levels, 16, 7)
    if isinstance(up, Factor):
        shown = range(0, up.count, -(-up.count // 8))
        ax.set_yticks(shown, [label(up.levels[j], 12, 1) for j in shown])
    if not bottom:
        ax.set_xticks([])
    if not left or up is None:
        ax.set_yticks([])
