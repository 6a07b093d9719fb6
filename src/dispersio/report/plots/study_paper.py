"""The five figures of Harrison (2014), from our run."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from dispersio.report.plots.study import draw_curve, shared_legend
from dispersio.report.plots.style import MUTED, PANEL, new_figure
from dispersio.report.study_paper import SCENARIOS
from dispersio.studies.results import Results

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MODELS = ("naive", "olre", "zero_inflated", "nbinom2")


def _three_panels(**options: Any) -> tuple[Figure, Any]:
    figure = new_figure((2 * PANEL[0], 0.95 * PANEL[1]))
    return figure, figure.subplots(1, 3, **options)


def _draw_means(ax: Axes, results: Results, scenario: str, column: str, title: str) -> None:
    for index, model in enumerate(_MODELS):
        rows = results.of(scenario, model)
        if rows[column].notna().any():
            draw_curve(ax, rows[scenario], rows[column], results.mean_intervals(scenario, model, column), model, index)
    ax.set(xlabel=SCENARIOS[scenario], title=title)
    ax.xaxis.set_inverted(scenario == "aggregation")  # so that overdispersion grows to the right everywhere


def estimates_figure(results: Results, scenario: str) -> Figure:
    figure, axes = _three_panels()
    titles = {"intercept": "Intercept", "slope": "Slope", "group_sd": "Population SD"}
    for ax, (column, title) in zip(axes, titles.items(), strict=True):
        _draw_means(ax, results, scenario, column, title)
        ax.axhline(results.of(scenario)[f"true_{column}"].iloc[0], color=MUTED, linewidth=0.8, zorder=0, label="truth")
    shared_legend(figure)
    return figure


def r_squared_figure(results: Results, column: str) -> Figure:
    figure, axes = _three_panels(sharey=True)
    conditional = column == "r2_conditional"
    for ax, scenario in zip(axes, SCENARIOS, strict=True):
        _draw_means(ax, results, scenario, column, scenario)
        if conditional:
            rows, wrong = results.of(scenario, "olre"), "r2_olre_as_explained"
            ends = results.mean_intervals(scenario, "olre", wrong)
            draw_curve(ax, rows[scenario], rows[wrong], ends, "olre, wrongly counted as explained", 4)
    axes[0].set(ylabel="Conditional R²" if conditional else "Marginal R²", ylim=(0, 1 if conditional else None))
    shared_legend(figure)
    return figure


def variances_figure(results: Results) -> Figure:
    figure, axes = _three_panels(sharey=True)
    for ax, part in zip(axes, ("fixed", "random", "residual"), strict=True):
        _draw_means(ax, results, "noise", f"{part}_variance", part.title())
    axes[0].set(ylabel="Variance on the log scale", ylim=(0, None))
    shared_legend(figure)
    return figure
