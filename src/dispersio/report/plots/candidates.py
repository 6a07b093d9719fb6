"""An analysis's candidates, side by side."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from dispersio.diagnostics.mean_variance import mean_variance
from dispersio.report.plots.dispersion import mean_variance_plot
from dispersio.report.plots.effects import effects_plot

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from dispersio.analysis.result import Verdict

_MOST_CURVES = 4


def candidate_effects(verdict: Verdict, ax: Any = None) -> Figure:
    return effects_plot(verdict.effects.coefficients, [verdict.plain], 0.95, ax)


def candidate_variances(verdict: Verdict, ax: Any = None) -> Figure:
    """The plain model, the recommended one, and the best of the others, which are unlike it where there is a choice."""
    decision = verdict.decision
    others = [one for one in decision.candidates.values() if one.usable]
    others.sort(key=lambda one: one.has_zero_part)
    models = {one.name: one.fitted for one in (decision.plain, decision.recommended, *others)}
    return mean_variance_plot(mean_variance(verdict.recommended, dict(list(models.items())[:_MOST_CURVES])), ax)
