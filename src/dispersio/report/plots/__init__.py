"""Plots. matplotlib is imported when the first is drawn."""

from dispersio.report.plots.candidates import candidate_effects, candidate_variances
from dispersio.report.plots.dispersion import bootstrap_plot, mean_variance_plot
from dispersio.report.plots.effects import coefficients_plot
from dispersio.report.plots.groups import effects_by_term, groups_plot
from dispersio.report.plots.pairs import chosen_columns, first_look
from dispersio.report.plots.predictions import curves, predictions_plot
from dispersio.report.plots.residuals import diagnostics_plot, quantile_plot
from dispersio.report.plots.rootogram import rootogram_plot

__all__ = [
    "bootstrap_plot",
    "candidate_effects",
    "candidate_variances",
    "chosen_columns",
    "coefficients_plot",
    "curves",
    "diagnostics_plot",
    "effects_by_term",
    "first_look",
    "groups_plot",
    "mean_variance_plot",
    "predictions_plot",
    "quantile_plot",
    "rootogram_plot",
]
