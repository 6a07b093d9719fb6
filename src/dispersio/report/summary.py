"""A fit's summary, laid out as R users expect it."""

import math

import numpy as np
import pandas as pd

from dispersio.inference.random_effects import variance_components
from dispersio.inference.wald import coefficient_table
from dispersio.model import Estimate
from dispersio.model.deviance import null_deviance
from dispersio.model.model import DISPERSION, MEAN, ZERO, Model
from dispersio.model.quantities import reported_values
from dispersio.report.text import Text, number, p_value, paragraph, table

_STARS = ((0.001, "***"), (0.01, "** "), (0.05, "*  "), (0.1, ".  "))


def method_name(model: Model) -> str:
    if model.family.quasi:
        return "quasi-likelihood"
    if model.options.reml:
        return "REML"
    if not model.mixed or model.linear:
        return "maximum likelihood"
    nodes = model.options.quadrature or 1
    if model.clipped:
        return "maximum likelihood (Laplace with rows' curvature kept positive; the usual form has no maximum here)"
    if nodes == 1:
        return "maximum likelihood (Laplace)"
    groups = "Laplace for the groups; " * bool(model.olre_shape and model.terms)
    return f"maximum likelihood ({groups}{'the OLRE by ' * bool(model.olre_shape)}adaptive quadrature, {nodes} nodes)"


def ratio_name(model: Model, predictor: int = MEAN) -> str | None:
    """What exp(coefficient) is, where it is a ratio."""
    if predictor == ZERO or (predictor == MEAN and model.link.name == "logit"):
        return "Odds ratio"
    if predictor == MEAN and model.link.name == "log":
        return "Risk ratio" if model.family.scale == "logit" else "Rate ratio" if model.family.discrete else "Ratio"
    return None


def summary(estimate: Estimate, dispersion: float | None = None) -> Text:
    model = estimate.model
    sections = [_heading(estimate), _fit_measures(estimate)]
    if model.mixed:
        sections.append(_random_effects(estimate))
    zero_title = "Zero part (logit of the probability of " + (
        "any zero)" if model.likelihood.hurdle else "an extra zero)"
    )
    titles = {MEAN: "Fixed effects" if model.mixed else "Coefficients", ZERO: zero_title}
    if model.family.shapes:
        titles[DISPERSION] = f"Dispersion (log of {model.family.shapes[0].name})"
    for k, title in titles.items():
        basis = model.bases[k]
        if basis is not None and basis.part is not None and basis.names:
            found = coefficient_table(estimate, k, dispersion=dispersion)
            sections.append(f"{title}:\n{_coefficients(found, ratio_name(model, k))}")
    sections.append(_scale(estimate, dispersion))
    sections += [paragraph(text, f"[{flag}] ") for flag, text in estimate.flags.items()]
    return Text("\n\n".join(filter(None, sections)))


def _heading(estimate: Estimate) -> str:
    model, design = estimate.model, estimate.design
    kind = ("Linear" if model.linear else "Generalized linear") + (" mixed model" if model.mixed else " model")
    chosen = ", chosen from the response" if model.options.family is None else ""
    lines = {
        "Family": f"{model.family.name} ({model.link.name} link){chosen}",
        "Formula": design.formula + (", with an OLRE" if model.options.olre else ""),
        "Zero part": design.zi_formula,
        "Dispersion": design.dispersion_formula,
        "Weights": design.weights_name or (None if design.weights is None else "as given"),
    }
    named = [paragraph(value, f"{name}: ") for name, value in lines.items() if value]
    return "\n".join([f"{kind} fitted by {method_name(model)}", *named, *map(paragraph, design.describe())])


def _fit_measures(estimate: Estimate) -> str:
    lines = []
    if not estimate.model.family.quasi:
        label = "REML criterion" if estimate.model.options.reml else "-2*log(L)"
        values = (estimate.aic, estimate.bic, estimate.loglik, -2 * estimate.loglik)
        cells = [*(f"{value:.2f}" for value in values), str(estimate.informative_count - estimate.n_parameters)]
        lines.append(table([("AIC", "BIC", "logLik", label, "df.resid"), cells], left=0))
    if estimate.has_deviance:
        null_df = estimate.informative_count - ("(Intercept)" in estimate.design.mean.names)
        null = null_deviance(estimate.model, estimate.given_modes)
        lines.append(f"    Null deviance: {number(null, 5)} on {null_df} degrees of freedom")
        lines.append(f"Residual deviance: {number(estimate.deviance, 5)} on {estimate.df_residual} degrees of freedom")
    return "\n".join(lines)


def _random_effects(estimate: Estimate) -> str:
    rows = [["Group", "Levels", "Name", "Variance", "Std.Dev.", ""]]
    for row in variance_components(estimate).itertuples():
        group = f"{row.group} (zero part)" if row.part == "zi" else row.group
        correlations = " ".join("NA" if math.isnan(value) else f"{value:.2f}" for value in row.correlations)
        rows.append([group, f"{row.levels:,}", row.term, number(row.variance), number(row.sd), correlations])
        rows[0][-1] = "Corr" if correlations else rows[0][-1]
    if estimate.model.family.support == "real" and estimate.design.dispersion is None:
        sigma = next(value for quantity, value in reported_values(estimate).items() if quantity.kind == "shape")
        rows.append(["Residual", "", "", number(sigma**2), number(sigma), ""])
    return f"Random effects:\n{table(rows, left=3)}"


def _coefficients(found: pd.DataFrame, ratio: str | None) -> str:
    letter = "t" if np.isfinite(found["df"]).any() else "z"
    with_df = letter == "t" and bool((found["df"].dropna() % 1).any())
    header = ["", "Estimate", "Std. Error", *["df"] * with_df, f"{letter} value", f"Pr(>|{letter}|)", ""]
    rows = [[*header, *([ratio] if ratio else []), "2.5 %", "97.5 %"]]
    for name, row in zip(found.index, found.itertuples(), strict=True):
        stars = next((mark for limit, mark in _STARS if row.p_value < limit), "")
        ends = [row.lower, row.upper]
        if ratio:
            with np.errstate(over="ignore"):
                ends = np.exp([row.estimate, *ends]).tolist()
        statistic = "NA" if math.isnan(row.statistic) else f"{row.statistic:.2f}"
        tests = [*[f"{row.df:.1f}"] * with_df, statistic, p_value(row.p_value), stars]
        rows.append([name, number(row.estimate, 5), number(row.se), *tests, *map(number, ends)])
    return table(rows)


def _scale(estimate: Estimate, dispersion: float | None) -> str:
    model, family = estimate.model, estimate.model.family
    values = [value for quantity, value in reported_values(estimate).items() if quantity.kind == "shape"]
    shapes = family.shapes[len(family.shapes) - len(values) :]
    lines = []
    if values and not (model.mixed and family.support == "real"):
        held = " (held)" if model.options.held_dispersion else ""
        named = ", ".join(f"{shape.name} = {number(value)}" for shape, value in zip(shapes, values, strict=True))
        lines.append(f"Dispersion parameter for {family.name}: {named}{held}")
    if dispersion is not None:
        lines.append(f"(Errors scaled to a dispersion of {number(dispersion)})")
    elif family.quasi:
        lines.append(f"(Dispersion parameter for {family.name} taken to be {number(estimate.pearson_dispersion, 5)})")
    elif family.name in ("poisson", "binomial") and not model.olre_name and not model.binary:
        lines.append(f"(These errors assume a dispersion of 1 for {family.name}: dispersion() tests that.)")
    return "\n".join(lines)
