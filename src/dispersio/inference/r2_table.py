"""The null model beside the full one: what the fixed effects take from each variance component."""

import math

import pandas as pd

from dispersio.inference.r2 import null_estimate, null_for, variances_of
from dispersio.model import Estimate, respecify


def variance_table(estimate: Estimate, method: str) -> pd.DataFrame:
    """`pcv` is 1 - full / null. Variances are those of the fit's own method, and AIC and BIC of maximum likelihood."""
    for_mean = null_for(estimate, method)
    table = pd.DataFrame({"null": _column(null_estimate(estimate), method, for_mean)})
    table.loc[["Fixed effects", "Marginal R²"], "null"] = 0.0  # not the rounding error of a constant
    table["full"] = pd.Series(_column(estimate, method, for_mean))
    levels = table.index.str.startswith("Groups: ") | table.index.isin(["OLRE", "Residual level"])
    table["pcv"] = (1 - table["full"] / table["null"]).where(levels & (table["null"] > 0), math.nan)
    table.attrs["method"] = method
    return table


def _column(estimate: Estimate, method: str, for_mean: Estimate | None) -> dict[str, float]:
    found = variances_of(estimate, method, for_mean)
    by_ml = respecify(estimate, reml=False) if estimate.model.options.reml else estimate
    values = {"Fixed effects": found.fixed, **{f"Groups: {group}": value for group, value in found.groups.items()}}
    if estimate.model.olre_name or any(term.serial for term in estimate.model.terms):
        values["OLRE"] = found.olre
    values |= {"Distribution": found.distribution, "Residual level": found.residual}
    values |= {"Marginal R²": found.marginal, "Conditional R²": found.conditional, "ICC": found.icc}
    return {name: float(value) for name, value in values.items()} | {"AIC": by_ml.aic, "BIC": by_ml.bic}
