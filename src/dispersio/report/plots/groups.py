"""Each group's random effect, in order of size, with its interval."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from dispersio.errors import DispersioError
from dispersio.inference.random_effects import random_effects
from dispersio.model import Estimate
from dispersio.report.plots.marks import normal_scores, rule, spread_ranks
from dispersio.report.plots.panels import figure_of, panels
from dispersio.report.plots.style import BLUE, PANEL, label
from dispersio.tables.wording import quoted_listing, shown

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_NAMED, _MOST_DRAWN, _MOST_PANELS = 30, 150, 12


def effects_by_term(estimate: Estimate, group: str | None = None) -> dict[str, pd.DataFrame]:
    """By title. An OLRE is left out unless it is asked for, or is all that there is."""
    if not estimate.model.mixed:
        raise DispersioError("This fit has no random effects to plot. Add a term such as (1 | site).")
    found = random_effects(estimate)
    groups = list(found["group"].unique())
    if group is not None and group not in groups:
        raise DispersioError(f"There is no grouping {shown(str(group))}. The fit has {quoted_listing(groups)}.")
    wanted = [group] if group else [name for name in groups if name != estimate.model.olre_name] or groups
    terms = found[found["group"].isin(wanted)].groupby(["part", "group", "term"], sort=False)
    return {
        name + f": {term}" * (term != "(Intercept)") + " (zero part)" * (part == "zi"): rows
        for (part, name, term), rows in terms
    }


def groups_plot(terms: dict[str, pd.DataFrame], ax: Any) -> Figure:
    if len(terms) > _MOST_PANELS:
        raise DispersioError(f"{len(terms)} random effects are too many for one figure. Choose some with group=.")
    named = max((len(rows) for rows in terms.values() if len(rows) <= MOST_NAMED), default=0)
    with panels(ax, len(terms), (PANEL[0], max(PANEL[1], 0.7 + 0.115 * named))) as axes:
        for one, (title, rows) in zip(axes, terms.items(), strict=True):
            _caterpillar(one, rows)
            one.set(title=label(title, 36, 1), xlabel="Effect on the link scale, ± 1.96 conditional SD")
        return figure_of(axes)


def _caterpillar(ax: Axes, rows: pd.DataFrame) -> None:
    count, ranks = len(rows), spread_ranks(len(rows), _MOST_DRAWN)
    rows = rows.iloc[np.argsort(rows["mode"].to_numpy(), kind="stable")[ranks]]
    mode, margin = rows["mode"].to_numpy(), 1.96 * rows["sd"].to_numpy()
    named = count <= MOST_NAMED
    places = ranks if named else normal_scores(ranks, count)
    rule(ax, upright=True)
    ax.hlines(places, mode - margin, mode + margin, color=BLUE, lw=1 if named else 0.6, alpha=1 if named else 0.4)
    ax.plot(mode, places, "o", color=BLUE, ms=3.5 if named else 2.5)
    if named:
        ax.set_yticks(places, [label(level, 20, 1) for level in rows["level"]], size=9 if count < 16 else 7.5)
        ax.set_ylim(-0.7, count - 0.3)
    else:
        ax.set_ylabel(f"Normal quantile, among {count:,} levels")
