"""The hanging rootogram: how often each count occurs, against how often the model expects it."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from dispersio.arrays import Floats
from dispersio.diagnostics.conditional import at_rows, group_effect_sd, informative, with_distribution
from dispersio.errors import DispersioError
from dispersio.model import Estimate
from dispersio.report.plots.marks import level_axis, plain_number, rule
from dispersio.report.plots.panels import figure_of, panels
from dispersio.report.plots.style import FAINT, MUTED, ORANGE, label, legend_above

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_SINGLE_COUNTS, _MOST_BINS = 25, 16
_MOST_ROWS = 1000


def bin_starts(y: Floats) -> Floats:
    """Single counts where there are few; otherwise bins of equal width in the square root. The last has no end."""
    low, high = np.quantile(y, [0.002, 0.995], method="nearest")
    if high <= _MOST_SINGLE_COUNTS:
        return np.arange(max(high, 1) + 1)
    count = min(max(round(1.3 * math.sqrt(len(y))), 4), _MOST_BINS)
    starts = np.rint(np.linspace(math.sqrt(low), math.sqrt(high), count + 1)[1:-1] ** 2)
    return np.unique([0, *[1] * int(low == 0), *starts]).astype(np.float64)


def frequencies(estimate: Estimate, starts: Floats) -> tuple[Floats, Floats]:
    """Observed and expected, given the groups' effects and allowing for the doubt about them."""
    kept, rows = informative(estimate), estimate.given_groups
    observed = np.bincount(np.searchsorted(starts, estimate.y[kept], "right") - 1, minlength=len(starts))
    chosen = np.flatnonzero(kept)
    if len(chosen) > _MOST_ROWS:  # the middle rows of equal slices, by the mean, stand for all
        ordered = chosen[np.argsort(np.broadcast_to(rows.eta, kept.shape)[chosen], kind="stable")]
        chosen = ordered[((np.arange(_MOST_ROWS) + 0.5) * len(chosen) / _MOST_ROWS).astype(np.intp)]
    mask = np.zeros(len(kept), bool)
    mask[chosen] = True
    few, sd = at_rows(rows, mask), np.broadcast_to(group_effect_sd(estimate), kept.shape)[mask]
    sides = [replace(few, eta=few.eta + side * sd) for side in ((-1, 1) if sd.any() else (0,))]
    below = [np.mean([side.cdf(np.full(len(sd), start - 1)) for side in sides]) for start in starts[1:]]
    return observed.astype(np.float64), np.maximum(np.diff([0, *below, 1]), 0) * np.count_nonzero(kept)


def rootogram_plot(estimates: Mapping[str, Estimate], ax: Any) -> Figure:
    """A panel for each model, titled by its name if there are several."""
    family = next(iter(estimates.values())).model.family
    if not family.discrete:
        raise DispersioError(
            f"A rootogram is for counts, and the {family.name} family is continuous. Use plot_residuals()."
        )
    fits = [with_distribution(estimate) for estimate in estimates.values()]
    starts = bin_starts(fits[0].y[informative(fits[0])])
    first = int(all(fit.model.family.truncated and fit.design.zero is None for fit in fits) and starts[1] == 1)
    ends = [plain_number(end - 1) for end in starts[1:]]
    names = [
        low if low == high else f"{low}–{high}" for low, high in zip(map(plain_number, starts), ends, strict=False)
    ]
    names = [*names, f"{plain_number(starts[-1])}+"][first:]
    roots = [np.sqrt(frequencies(fit, starts))[:, first:] for fit in fits]
    response = fits[0].design.plan.response[0].text
    with panels(ax, len(fits)) as axes:
        for one, name, (observed, expected) in zip(axes, estimates, roots, strict=True):
            places = np.arange(len(names))
            one.use_sticky_edges = False
            one.bar(places, observed, 0.85, expected - observed, color=FAINT, ec=MUTED, lw=0.5, label="Observed")
            one.plot(places, expected, "o-", color=ORANGE, ms=3.5, label="Expected")
            rule(one)
            level_axis(one, names, 60, _MOST_BINS)
            one.set(xlabel=label(response + " (successes)" * family.has_trials), ylabel="√(number of rows)")
            if len(fits) > 1:
                one.set_title(label(name, 24, 1), loc="right")
            legend_above(one)
        return figure_of(axes)
