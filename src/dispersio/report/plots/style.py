"""What all plots share: colours that differ in grey too, figures, and labels that stay text."""

from __future__ import annotations

import contextlib
import textwrap
import threading
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from dispersio.report.text import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

INK, MUTED, FAINT = "#1c2530", "#66707c", "#c9ced4"
BLUE, ORANGE = "#0072b2", "#d55e00"
# Okabe and Ito's colours. A series also has its own marker and dashes, so colour is never the only cue.
_COLOURS = (BLUE, ORANGE, "#009e73", INK, "#cc79a7", "#e69f00", "#56b4e9", MUTED)
_MARKERS = "os^Dv<P>X"
_DASHES = ("-", "--", "-.", ":", (0, (6, 1.5, 1, 1.5, 1, 1.5)), (0, (8, 2)), (0, (2, 3)))
PANEL = (4.4, 3.2)  # inches

AS_TEXT = {"text.usetex": False, "text.parse_math": True}  # what `label` relies on
_SETTINGS = AS_TEXT | {
    "figure.facecolor": "white",
    "axes.facecolor": "white",
    "font.size": 9.5,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,  # a given position spares a search for one
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": MUTED,
    "axes.labelcolor": INK,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "text.color": INK,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "legend.frameon": False,
    "legend.fontsize": 8.5,
    "lines.linewidth": 1.5,
    "lines.markersize": 4.5,
}
_DRAWING = threading.RLock()  # matplotlib has one set of settings for all threads


@contextlib.contextmanager
def styled(settings: Mapping[str, Any] = _SETTINGS) -> Iterator[None]:
    """Make figures inside this, one thread at a time. The user's own settings come back afterwards.

    `rc_context` would also undo whatever else was set meanwhile, such as a notebook's backend starting up.
    """
    import matplotlib

    current: Any = matplotlib.rcParams
    with _DRAWING:
        before = {key: current[key] for key in settings}
        current.update(settings)
        try:
            yield
        finally:
            current.update(before)


def series(index: int, **changes: Any) -> dict[str, Any]:
    """The `color`, `marker` and `linestyle` of one of several series."""
    return {
        "color": _COLOURS[index % len(_COLOURS)],
        "marker": _MARKERS[index % len(_MARKERS)],
        "linestyle": _DASHES[index % len(_DASHES)],
        **changes,
    }


def new_figure(size: tuple[float, float] = PANEL, *, shown: bool = False) -> Figure:
    """It shows itself in a notebook. pyplot knows it only if `shown`, or after its `show()`."""
    from dispersio.report.plots.figure import Plot

    figure = Plot(figsize=size, layout="constrained")
    if shown:
        figure.register()
    return figure


def label(text: object, width: int = 40, lines: int = 2) -> str:
    """A user's name as a label: wrapped, cut in the middle if too long, and never read as mathematics."""
    name, most = printable(str(text)), width * lines
    if len(name) > most:
        name = f"{name[: (most - 1) // 2]}…{name[-(most // 2) :]}"  # names often differ only at their ends
    wrapped = textwrap.wrap(name, width)
    if len(wrapped) > lines:
        wrapped = [name[start : start + width] for start in range(0, len(name), width)]
    name = "\n".join(wrapped).replace("$", r"\$")
    return f" {name}" if name.startswith("_") else name  # a legend drops such labels


def legend_above(ax: Axes, columns: int = 3, **options: Any) -> None:
    """Outside the axes, where it hides nothing and needs no search for a free corner."""
    spacing = {"borderaxespad": 0.2, "borderpad": 0, "columnspacing": 1.2, "handletextpad": 0.5}
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1.01), ncols=columns, **spacing, **options)
