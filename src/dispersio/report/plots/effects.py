"""Coefficients with their intervals, under one model or several."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from dispersio.errors import DispersioError
from dispersio.inference.wald import coefficient_table
from dispersio.model import Estimate
from dispersio.report.plots.marks import log_axis, plain_number, rule
from dispersio.report.plots.panels import figure_of, panels
from dispersio.report.plots.style import PANEL, label, legend_above, series
from dispersio.report.summary import ratio_name

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_TERMS, MOST_MODELS = 30, 8
_FARTHEST = 12.0  # on the log scale: an interval beyond it runs off the plot


def coefficients_plot(estimates: Mapping[str, Estimate], level: float, ax: Any, c_hat: float | None = None) -> Figure:
    if len({estimate.model.link.name for estimate in estimates.values()}) > 1:
        raise DispersioError("The models have different links, so their coefficients share no axis. Plot each apart.")
    tables = {name: coefficient_table(fit, level=level, dispersion=c_hat) for name, fit in estimates.items()}
    return effects_plot(tables, list(estimates.values()), level, ax)


def effects_plot(
    tables: Mapping[str, pd.DataFrame], estimates: list[Estimate], level: float, ax: Any, width: float = 1.3 * PANEL[0]
) -> Figure:
    """Each table has `estimate`, `lower` and `upper` on the link scale, by coefficient of the `estimates`."""
    terms = list(dict.fromkeys(term for table in tables.values() for term in table.index))
    terms = [term for term in terms if term != "(Intercept)"] or terms
    if not terms:
        raise DispersioError("The model has no coefficients to plot.")
    left_out = [f"first {MOST_TERMS} of {len(terms):,} coefficients"] * (len(terms) > MOST_TERMS)
    left_out += [f"first {MOST_MODELS} of {len(tables):,} models"] * (len(tables) > MOST_MODELS)
    terms, models = terms[:MOST_TERMS], list(tables)[:MOST_MODELS]
    steps = np.array([_step(term, estimates) for term in terms])
    values = np.array(
        [tables[name].reindex(terms)[["estimate", "lower", "upper"]].to_numpy(float).T for name in models]
    )
    names = [_name(term, step, own) for term, step, own in zip(terms, steps, values[:, 0].T, strict=True)]
    values = np.where(np.isfinite(values), values * steps, np.nan)
    ratio = None if terms == ["(Intercept)"] else ratio_name(estimates[0].model)
    if ratio:
        values = np.exp(np.clip(values, -_FARTHEST, _FARTHEST))
    columns = 3 if max(map(len, models)) < 15 else 2 if max(map(len, models)) < 24 else 1
    legend = 0.2 * math.ceil(len(models) / columns) * (len(models) > 1)
    height = 0.9 + legend + len(terms) * max(0.34, 0.1 + 0.075 * len(models))
    with panels(ax, size=(width, max(height, 1.9))) as (one,):
        if ratio:
            log_axis(one, "x", np.nanmin(values, initial=1), np.nanmax(values, initial=1))
        for row in range(1, len(terms), 2):
            one.axhspan(row - 0.5, row + 0.5, color="#f1f3f5", lw=0, zorder=0)
        rule(one, 1 if ratio else 0, upright=True)
        for index, (name, (centre, lower, upper)) in enumerate(zip(models, values, strict=True)):
            look, places = (
                series(index, linestyle=""),
                np.arange(len(terms)) + 0.8 * ((index + 0.5) / len(models) - 0.5),
            )
            one.hlines(places, lower, upper, color=look["color"], lw=1.3)
            one.plot(centre, places, label=label(name, 56, 1), **look)
        one.set_yticks(range(len(terms)), names)
        one.tick_params("y", length=0)
        scale = f"{ratio} (log scale)" if ratio else "Coefficient"
        title = f"{scale}, with {100 * level:g}% interval" + "".join(f"\n({note})" for note in left_out)
        one.set(ylim=(len(terms) - 0.5, -0.5), xlabel=title)
        if len(models) > 1:
            legend_above(one, columns)
        return figure_of([one])


def _step(term: str, estimates: list[Estimate]) -> float:
    """A round number near a covariate's SD. Per unit, an effect of metres would be a dot beside one of years."""
    part = next((fit.design.mean for fit in estimates if term in fit.design.mean.names), None)
    if part is None:
        return 1.0
    column = part.matrix[part.names.index(term)]
    if np.isin(column, (-1, 0, 1)).all() or not (sd := float(column.std())) or 0.3 < sd < 3:
        return 1.0
    return float(10.0 ** round(math.log10(sd)))


def _name(term: str, step: float, estimates: Any) -> str:
    note = "" if step == 1 else f" (per {plain_number(step)})"
    if not np.isfinite(estimates).any():
        note = " (infinite)" if np.isinf(estimates).any() else " (not estimable)"
    return label(term, 28) + note
