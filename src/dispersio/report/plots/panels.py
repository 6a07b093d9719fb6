"""Where a plot is drawn: on a new figure, or on the user's own axes."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from dispersio.errors import DispersioError
from dispersio.report.plots.style import AS_TEXT, INK, MUTED, PANEL, new_figure, styled

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@contextlib.contextmanager
def panels(ax: Any, count: int = 1, size: tuple[float, float] = PANEL, columns: int = 2) -> Iterator[list[Axes]]:
    """`ax` is None, an axes for each panel, or one axes whose place the panels share. `size` is a panel's.

    The user's axes keep the user's style.
    """
    columns = min(columns, count)
    shape = (math.ceil(count / columns), columns)
    if ax is not None:
        with styled(AS_TEXT):
            yield _given(ax, count, shape)
        return
    with styled():
        figure = new_figure((size[0] * shape[1], size[1] * shape[0]))
        axes = [figure.add_subplot(*shape, place + 1) for place in range(count)]
        for one in axes:  # ticks are made when the figure is drawn, and by then the settings are the user's again
            one.tick_params(which="both", color=MUTED, labelcolor=INK, labelsize=9)
        yield axes


def _given(ax: Any, count: int, shape: tuple[int, int]) -> list[Axes]:
    from matplotlib.axes import Axes

    axes = list(np.ravel(np.array(ax, object)))
    if not axes or not all(isinstance(one, Axes) for one in axes):
        raise DispersioError(f"ax is a matplotlib Axes, or one for each panel; not a {type(ax).__name__}.")
    if len(axes) >= count:
        return axes[:count]
    place = axes[0].get_subplotspec()
    if len(axes) > 1 or place is None:
        raise DispersioError(f"This plot has {count} panels, and ax holds {len(axes)} axes. Give one for each panel.")
    grid = place.subgridspec(*shape, wspace=0.35, hspace=0.5)
    axes[0].set_subplotspec(grid[0])
    return [axes[0], *(axes[0].figure.add_subplot(grid[index]) for index in range(1, count))]


def figure_of(axes: list[Axes]) -> Figure:
    figure: Figure = axes[0].figure.figure  # the whole figure, also from a subfigure
    return figure
