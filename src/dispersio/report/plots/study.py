"""How each model did, level by level."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from dispersio.errors import DispersioError
from dispersio.inference.wald import checked_choice
from dispersio.report.plots.style import MUTED, PANEL, label, new_figure, series, styled
from dispersio.report.study import heading, setting
from dispersio.studies.results import Results, interval_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_SHARES = {"coverage": "Coverage", "false_positive_rate": "False positives", "power": "Power"}
_TITLES = _SHARES | {"bias": "Bias of the slope"}
_MOST_CURVES, _MOST_PANELS = 50, 12


def facets(results: Results, scenario: str) -> list[tuple[str, pd.DataFrame]]:
    """The summary's rows for each combination of the settings after the first, with that combination in words."""
    others, rows = results.varied(scenario)[1:], results.of(scenario)
    if not others:
        return [("", rows)]
    return [
        (", ".join(f"{heading(name)} = {setting(value)}" for name, value in zip(others, key, strict=True)), part)
        for key, part in rows.groupby(others, sort=False)
    ]


def draw_curve(ax: Axes, x: Any, y: Any, ends: Any, name: str, index: int) -> None:
    ax.vlines(x, *ends, color=series(index)["color"], linewidth=1)
    ax.plot(x, y, label=label(name), **series(index))


def shared_legend(figure: Figure, columns: int = 5) -> None:
    entries: dict[str, Any] = {}
    for ax in figure.axes:
        handles, names = ax.get_legend_handles_labels()
        entries |= dict(zip(names, handles, strict=True))
    figure.legend(list(entries.values()), list(entries), loc="outside upper left", ncols=columns, handlelength=3)


def _draw_measure(ax: Axes, results: Results, scenario: str, parts: list[tuple[str, Any]], measure: str) -> None:
    models, along = list(results.summary["model"].unique()), next(iter(results.varied(scenario)), None)
    curves = [
        (p, text, model, own)
        for p, (text, rows) in enumerate(parts)
        for model, own in rows.groupby("model", sort=False)
    ]
    values = np.unique(results.of(scenario)[along]) if along else np.zeros(1)
    in_turn = not np.isfinite(values).all()  # an aggregation of infinity has no place on an axis
    steps = np.arange(len(values)) if in_turn else values
    nudge = min(0.012 * np.ptp(steps), 0.5 * np.diff(steps).min() / len(curves)) if len(steps) > 1 else 1.0
    for place, (part, text, model, rows) in enumerate(curves):
        rows = rows.sort_values(along or "level")
        x = steps[np.searchsorted(values, rows[along])] if along else 0.0
        x = np.atleast_1d(x + nudge * (place - (len(curves) - 1) / 2))
        name = ", ".join(filter(None, [model * (len(models) > 1 or not text), text]))
        draw_curve(ax, x, rows[measure], interval_of(rows, measure), name, part * len(models) + models.index(model))
    if in_turn or len(values) <= 6:
        ax.set_xticks(steps if along else [], list(map(setting, values)) if along else [])
    ax.set(xlabel=label(heading(along)) if along else "", title=_TITLES.get(measure, label(measure)))
    if len(steps) == 1:
        ax.margins(x=0.3)
    alpha = results.plan.alpha
    if (ideal := {"bias": 0, "coverage": 1 - alpha, "false_positive_rate": alpha}.get(measure)) is not None:
        ax.axhline(ideal, color=MUTED, linewidth=0.8, zorder=0)
    if measure in _SHARES:
        ax.yaxis.set_major_formatter(lambda share, _: f"{100 * share:.4g}%")
    if measure == "power":
        ax.set_ylim(-0.02, 1.02)


def performance_figure(results: Results, scenario: str, rows: pd.DataFrame) -> Figure:
    measures = [name for name in ("bias", *_SHARES) if name in rows]
    figure = new_figure((2 * PANEL[0], 1.7 * PANEL[1]))
    for place, measure in enumerate(measures, 1):
        _draw_measure(figure.add_subplot(2, 2, place), results, scenario, [("", rows)], measure)
    shared_legend(figure)
    return figure


def measure_figure(results: Results, measure: str, scenario: str | None) -> Figure:
    """A panel for each scenario, and in it a curve for each model and each combination of the other settings."""
    summary, names = results.summary, list(results.plan.varied)
    checked_choice("measure", measure, list(summary.loc[:, "replicates":]))
    if scenario is not None and scenario not in names:
        raise DispersioError(f"There is no scenario {scenario!r}. Choose from {', '.join(names)}.")
    parts = {name: facets(results, name) for name in ([scenario] if scenario else names)}
    if len(parts) > _MOST_PANELS or max(map(len, parts.values())) * summary["model"].nunique() > _MOST_CURVES:
        raise DispersioError("There are too many curves for one figure. Name a scenario, or plot part of the summary.")
    with styled():
        across, down = min(len(parts), 3), -(-len(parts) // 3)
        figure = new_figure((PANEL[0] * max(across * 0.8, 1.4), PANEL[1] * (down + 0.2)), shown=True)
        for place, (name, own) in enumerate(parts.items(), 1):
            ax = figure.add_subplot(down, across, place)
            _draw_measure(ax, results, name, own, measure)
            if len(names) > 1:
                ax.set(ylabel=_TITLES.get(measure, measure), title=label(name))
        shared_legend(figure, 3 if across == 1 else 5)
    return figure
