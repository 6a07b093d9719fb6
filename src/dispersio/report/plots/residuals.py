"""R's four diagnostic plots, and quantile residuals."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from dispersio.arrays import Floats
from dispersio.diagnostics.influence import has_influence, influence
from dispersio.diagnostics.residuals import QuantileResiduals
from dispersio.errors import DispersioError
from dispersio.inference.wald import checked_choice
from dispersio.model import Estimate
from dispersio.report.plots.marks import cloud, jitter, level_axis, log_axis, normal_plot, rule, trend
from dispersio.report.plots.panels import figure_of, panels
from dispersio.report.plots.style import MUTED, label
from dispersio.tables import Factor

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

DIAGNOSTICS = ("fitted", "qq", "scale", "leverage")
_NAMED_ROWS = 3
_FAR = 1e-6  # of the typical mean: a fitted value below it is at its limit, and would flatten the rest


def diagnostics_plot(estimate: Estimate, which: str | Sequence[str] | None, ax: Any) -> Figure:
    chosen = DIAGNOSTICS if which is None else list(which) if isinstance(which, list | tuple) and which else [which]
    for name in chosen:
        checked_choice("which", name, DIAGNOSTICS)
    kept = estimate.model.observed.multipliers > 0
    fitted, pearson = np.broadcast_to(estimate.fitted, kept.shape), estimate.residuals("pearson")
    measures = influence(estimate) if has_influence(estimate) else None
    standard = pearson if measures is None else measures["standardized_pearson"].to_numpy()
    title = "Pearson residual" if measures is None else "Standardised Pearson residual"
    if estimate.model.family.scaled and measures is None:  # their variance has left the scale out
        standard = pearson / np.sqrt(np.mean(pearson[kept] ** 2))
    pearson, standard = np.where(kept, pearson, np.nan), np.where(kept, standard, np.nan)
    with panels(ax, len(chosen)) as axes:
        for name, one in zip(chosen, axes, strict=True):
            if name == "fitted":
                _name_rows(one, estimate, _against_fitted(one, estimate, fitted, pearson), pearson, np.abs(pearson))
                one.set(title="Residuals against fitted values", ylabel="Pearson residual")
                rule(one)
            elif name == "qq" and measures is not None:
                normal_plot(one, measures["standardized_deviance"].to_numpy()[kept], band=False)
                one.set(title="Normal Q-Q", ylabel="Standardised deviance residual")
            elif name == "qq":
                normal_plot(one, standard, band=False)
                one.set(title="Normal Q-Q", ylabel=title)
            elif name == "scale":
                root = np.sqrt(np.abs(standard))
                _name_rows(one, estimate, _against_fitted(one, estimate, fitted, root), root, root)
                one.set(title="Scale and location", ylabel=f"√|{title}|")
            elif measures is not None:
                _leverage(one, estimate, measures["hat"].to_numpy(), standard, measures["cooks_distance"].to_numpy())
                one.set(title="Residuals against leverage", xlabel="Leverage", ylabel=title)
            else:
                order = np.arange(1.0, estimate.nobs + 1)
                cloud(one, order, standard)
                trend(one, order, standard)
                _name_rows(one, estimate, order, standard, np.abs(standard))
                one.set(title="Residuals in row order (no leverage for this model)", xlabel="Row", ylabel=title)
                rule(one)
        return figure_of(axes)


def _against_fitted(ax: Axes, estimate: Estimate, fitted: Floats, values: Floats) -> Floats:
    """Returns where the rows were put."""
    floor = _FAR * fitted.mean()
    if logged := estimate.model.link.name == "log" and floor > 0 and fitted.max() > 10 * max(fitted.min(), floor):
        fitted = np.maximum(fitted, floor)
        log_axis(ax, "x", fitted.min(), fitted.max())
    cloud(ax, fitted, values)
    trend(ax, fitted, values)
    ax.set_xlabel("Fitted value (log scale)" if logged else "Fitted value")
    return fitted


def _leverage(ax: Axes, estimate: Estimate, hat: Floats, standard: Floats, cooks: Floats) -> None:
    cloud(ax, hat, standard)
    _name_rows(ax, estimate, hat, standard, cooks)
    rule(ax)
    ax.set(xlim=(0, ax.get_xlim()[1]), ylim=ax.get_ylim())
    leverage = np.linspace(0, min(ax.get_xlim()[1], 1), 80)[1:]
    for distance, dashes in ((0.5, ":"), (1.0, "-.")):
        edge = np.sqrt(distance * max(estimate.model.mean.rank, 1) * (1 - leverage) / leverage)
        if edge.min() < np.abs(ax.get_ylim()).max():
            ax.plot(leverage, edge, color=MUTED, lw=1, ls=dashes, label=f"Cook's distance {distance:g}")
            ax.plot(leverage, -edge, color=MUTED, lw=1, ls=dashes)
    if ax.get_legend_handles_labels()[0]:
        ax.legend(loc="upper right")


def _name_rows(ax: Axes, estimate: Estimate, x: Floats, y: Floats, extremity: Floats) -> None:
    """By the names that messages give them."""
    known = np.flatnonzero(np.isfinite(extremity) & np.isfinite(y))
    count = min(_NAMED_ROWS, len(known))
    for row in known[np.argpartition(-extremity[known], count - 1)[:count]] if count else ():
        name = label(estimate.design.name_rows(np.array([row])).removeprefix("row ").strip("'"), 16, 1)
        left, here, right = np.ravel(ax.xaxis.get_transform().transform(np.insert(ax.get_xlim(), 1, x[row])))
        side = -1 if here - left > 0.7 * (right - left) else 1
        place: Any = {"ha": "left" if side > 0 else "right", "va": "center", "textcoords": "offset points"}
        ax.annotate(name, (x[row], y[row]), (4 * side, 0), size=7.5, color=MUTED, in_layout=False, **place)


def quantile_plot(
    estimate: Estimate, found: QuantileResiduals, which: str | None, against: str | None, ax: Any
) -> Figure:
    """`estimate` has the rows that `found.positions` counts."""
    if which is not None:
        checked_choice("which", which, ("qq", "fitted"))
    column = None if against is None else _column(estimate, against)[found.positions]
    scores = found.normal
    with panels(ax, 2 if which is None else 1) as axes:
        if which != "fitted":
            normal_plot(axes[0], scores, band=True)
        if which != "qq":
            _scatter(axes[-1], estimate, found.fitted if column is None else column, scores, against)
        for one in axes:
            one.set_ylabel("Quantile residual (normal score)")
        return figure_of(axes)


def _column(estimate: Estimate, name: str) -> Floats | Factor:
    if not isinstance(name, str):
        raise DispersioError(f"against is the name of a column; not {name!r}.")
    return estimate.design.table.column(name)


def _scatter(ax: Axes, estimate: Estimate, x: Floats | Factor, scores: Floats, name: str | None) -> None:
    rule(ax)
    if isinstance(x, Factor):
        cloud(ax, np.where(x.codes < 0, np.nan, x.codes + jitter(len(x), 0.6)), scores)
        level_axis(ax, x.levels)
    elif name is None:
        _against_fitted(ax, estimate, x, scores)
    else:
        cloud(ax, x, scores)
        trend(ax, x, scores)
    if name is not None:
        ax.set_xlabel(label(name))
