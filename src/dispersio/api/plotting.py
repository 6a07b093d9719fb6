"""The plots of a fit and of an analysis, and `explore`.

Each returns its matplotlib figure, which a notebook displays; in a script call its `savefig` or `show`. `ax` is the
axes to draw on: for several panels, one each, or one that they share.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from dispersio.api.base import FitBase
from dispersio.diagnostics.conditional import with_distribution
from dispersio.diagnostics.dispersion import measure_dispersion
from dispersio.diagnostics.mean_variance import mean_variance
from dispersio.diagnostics.residuals import quantile_residuals
from dispersio.report import plots

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from dispersio.analysis.result import Verdict


def explore(data: Any, columns: str | Sequence[str] | None = None, *, ax: Any = None) -> Figure:
    """A first look at a table: distributions on the diagonal, scatter plots below it and correlations above.

    Args:
        data: A table, as `fit` takes it.
        columns: Up to 10 names, or a formula. By default the first 6 that hold numbers or a few levels.
        ax: The axes to draw on.
    """
    return plots.first_look(*plots.chosen_columns(data, columns), ax)


class Plotting(FitBase):
    def plot(self, which: str | Sequence[str] | None = None, *, ax: Any = None) -> Figure:
        """R's four diagnostic plots, or those that `which` names: `"fitted"`, `"qq"`, `"scale"` and `"leverage"`.

        Only a GLM has leverages: other models show their residuals in row order there.
        """
        return plots.diagnostics_plot(self.estimate, which, ax)

    def plot_residuals(
        self, against: str | None = None, *, which: str | None = None, seed: int | None = 1, ax: Any = None
    ) -> Figure:
        """Quantile residuals, which are standard normal under a right model of any family.

        Args:
            against: A column to plot them against, in place of the fitted values.
            which: `"qq"` or `"fitted"`, for one of the two panels.
            seed: Of the draws that spread the residuals of equal counts.
            ax: The axes to draw on.
        """
        estimate = with_distribution(self.estimate)
        return plots.quantile_plot(estimate, quantile_residuals(estimate, seed), which, against, ax)

    def plot_rootogram(self, *, ax: Any = None) -> Figure:
        """How often each count occurs, hung from how often it is expected. A bar that ends below 0 is a surplus."""
        return plots.rootogram_plot({self.estimate.model.family.name: self.estimate}, ax)

    def plot_mean_variance(self, *, ax: Any = None) -> Figure:
        """Squared residuals against the fitted mean, with the variance that each family implies."""
        return plots.mean_variance_plot(mean_variance(self.estimate), ax)

    def plot_dispersion(self, replicates: int = 250, seed: int | None = 1, *, ax: Any = None) -> Figure:
        """The bootstrap distribution of Pearson's statistic, with the observed value."""
        return plots.bootstrap_plot(measure_dispersion(self.estimate, "bootstrap", replicates, seed), ax)

    def plot_effects(self, level: float = 0.95, *, ax: Any = None) -> Figure:
        """The mean's coefficients with their Wald intervals, as ratios under a log or logit link."""
        return plots.coefficients_plot({self.estimate.model.family.name: self.estimate}, level, ax)

    def plot_predictions(
        self,
        x: str | None = None,
        by: str | None = None,
        *,
        at: Mapping[str, Any] | None = None,
        level: float = 0.95,
        ax: Any = None,
    ) -> Figure:
        """The predicted mean, averaged over the random effects, with its confidence band, over the data.

        Args:
            x: The predictor along the axis; by default the first.
            by: A predictor to draw a curve for each level of. A covariate gives three: low, middle and high.
            at: Values of the other predictors. By default a covariate is at its median, and a factor at the level
                whose mean response is nearest the overall one. Rows at other levels are grey.
            level: Of the band.
            ax: The axes to draw on.
        """
        return plots.predictions_plot(self.estimate, plots.curves(self.estimate, x, by, at, level), ax)

    def plot_random_effects(self, group: str | None = None, *, ax: Any = None) -> Figure:
        """Each level's effect with its interval, in order of size: a panel for each term, or for those of `group`."""
        return plots.groups_plot(plots.effects_by_term(self.estimate, group), ax)


class AnalysisPlotting:
    """The plots that set the candidates side by side. `recommended` has the others."""

    _result: Verdict

    def plot_effects(self, *, ax: Any = None) -> Figure:
        """The effects with their 95% intervals, under the plain model and each candidate near the best."""
        return plots.candidate_effects(self._result, ax)

    def plot_dispersion(self, *, ax: Any = None) -> Figure:
        """The bootstrap distribution of the plain model's Pearson statistic, with the observed value."""
        return plots.bootstrap_plot(self._result.dispersion, ax)

    def plot_mean_variance(self, *, ax: Any = None) -> Figure:
        """Squared residuals against the fitted mean, with the variance under the plain model and the best others."""
        return plots.candidate_variances(self._result, ax)

    def plot_rootogram(self, *, ax: Any = None) -> Figure:
        """A rootogram of the plain model, beside one of the recommended model."""
        shown = (self._result.decision.plain, self._result.decision.recommended)
        return plots.rootogram_plot({candidate.name: candidate.fitted for candidate in shown}, ax)
