"""Pictures of the dispersion: the bootstrap test, and how the variance grows with the mean."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from dispersio.diagnostics.dispersion import Dispersion
from dispersio.diagnostics.mean_variance import MeanVariance
from dispersio.errors import DispersioError
from dispersio.report.plots.marks import cloud, log_axis, plain_number, root_axis
from dispersio.report.plots.panels import figure_of, panels
from dispersio.report.plots.style import FAINT, INK, MUTED, ORANGE, label, legend_above, series

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_WIDE = 8  # a range of so many times calls for a log scale


def bootstrap_plot(found: Dispersion | None, ax: Any) -> Figure:
    if found is None or found.simulated is None:
        raise DispersioError("There are no bootstrap refits to plot: the dispersion was not tested that way.")
    simulated = found.simulated / max(float(found.simulated.mean()), 1e-12)
    low, high = min(simulated.min(), found.ratio), max(simulated.max(), found.ratio)
    logged = low > 0 and high > _WIDE * low
    count = int(np.clip(np.sqrt(len(simulated)), 5, 30))
    ends = np.array([simulated.min(), simulated.max()]) * [0.999, 1.001] + [0, 1e-9]
    edges = (np.geomspace if logged else np.linspace)(ends[0], ends[1], count + 1)
    with panels(ax) as (one,):
        if logged:
            log_axis(one, "x", low, high)
        refits = f"{len(simulated):,} simulated data sets"
        one.stairs(np.histogram(simulated, edges)[0], edges, fill=True, fc=FAINT, ec=MUTED, lw=0.8, label=refits)
        one.axvline(found.ratio, color=ORANGE, lw=2.2, label=f"Observed: {plain_number(float(f'{found.ratio:.3g}'))}")
        one.set(xlabel="Pearson statistic over its simulated mean" + " (log scale)" * bool(logged), ylabel="Data sets")
        one.locator_params("y", integer=True)
        legend_above(one)
        return figure_of([one])


def mean_variance_plot(found: MeanVariance, ax: Any) -> Figure:
    table = found.table
    mean, variances = table["mean"].to_numpy(), table[["observed", *found.curves]].to_numpy()
    alike = any(np.allclose(table[found.curves[0]], table[name], rtol=1e-9) for name in found.curves[1:])
    curves = found.curves[alike and found.curves[0] == "model" :]  # a Poisson fit's own curve is there twice
    with panels(ax) as (one,):
        if rooted := found.mean.min() >= 0 and found.mean.max() > _WIDE * found.mean.min():
            root_axis(one, "x", found.mean.max())
        # A few squared residuals are far larger than any variance, and would flatten the curves.
        top = max(1.8 * np.nanmax(variances), 1e-300)
        root_axis(one, "y", top)
        cloud(one, found.mean, np.where(found.squared_residuals <= top, found.squared_residuals, np.nan), "#9aa3ad")
        beyond = np.unique(found.mean[found.squared_residuals > top])
        beyond = beyond[:: len(beyond) // 100 + 1]
        one.plot(beyond, np.full(len(beyond), top), "^", color="#9aa3ad", ms=3.5, mew=0)
        one.plot(mean, table["observed"], "o", color=INK, ms=5.5, mec="white", mew=0.7, zorder=4, label="Observed")
        for index, name in enumerate(curves):
            look = series(index, marker="_" if len(mean) == 1 else "", ms=18)
            one.plot(mean, table[name], lw=1.8, label=label(name, 26, 1), **look)
        one.set(xlabel="Fitted mean" + " (√ scale)" * bool(rooted), ylabel="Squared residual (√ scale)")
        legend_above(one, 3 if max(map(len, found.curves)) < 13 else 2)
        return figure_of([one])
