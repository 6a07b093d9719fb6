"""The numbers that a paper reports for each of several fits, as one tidy frame."""

import contextlib
import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from dispersio.diagnostics.dispersion import measure_dispersion
from dispersio.errors import DispersioError
from dispersio.inference.r2 import r_squared
from dispersio.inference.results import noted
from dispersio.inference.wald import checked_level, coefficient_table
from dispersio.model import Estimate
from dispersio.model.model import DISPERSION, MEAN, ZERO
from dispersio.model.quantities import reported_values

SECTIONS = {
    "mean": "Coefficients",
    "zi": "Zero part",
    "dispersion": "Dispersion formula",
    "random": "Random effects",
    "fit": "Fit",
}
MEASURES = ("Dispersion ratio", "Marginal R²", "Conditional R²", "Log-likelihood", "AIC", "Observations")
_COLUMNS = ("model", "section", "term", "estimate", "se", "p_value", "lower", "upper")
_REFITS = 250
_INFLATING = 1.05  # a large table can prove a ratio that changes nothing

Row = tuple[Any, ...]


def side_by_side(fits: Mapping[str, Estimate], ratios: bool, level: float, seed: int) -> pd.DataFrame:
    """`attrs["families"]` describes each fit's distribution."""
    checked_level(level)
    rows, notes = [], []
    for name, estimate in fits.items():
        if ratios and estimate.model.link.name not in ("log", "logit"):
            raise DispersioError(
                f"{name} has the {estimate.model.link.name} link, so its coefficients are not ratios. "
                "Remove ratios=True."
            )
        remarks = [f"Flagged as {flag.replace('_', ' ')}; see its summary." for flag in estimate.flags]
        found = [*_coefficients(estimate, ratios, level), *_other_parameters(estimate)]
        found += [("fit", term, value) for term, value in _measures(estimate, seed, remarks)]
        rows += [(name, *row, *[math.nan] * (len(_COLUMNS) - 1 - len(row))) for row in found]
        notes += [f"{name}: {remark}" for remark in remarks]
    measured = {str(name) for name, _, term, *_ in rows if term == MEASURES[0]}
    if any(fits[name].model.mixed for name in measured):
        notes.insert(0, f"A mixed model's dispersion ratio is from {_REFITS} bootstrap refits (seed {seed}).")
    if len({(estimate.nobs, estimate.y.tobytes()) for estimate in fits.values()}) > 1:
        notes.append("The models differ in their rows or responses, so their AICs cannot be compared.")
    families = {name: _family(estimate) for name, estimate in fits.items()}
    return noted(pd.DataFrame(rows, columns=_COLUMNS), notes, families=families, ratios=ratios, level=level)


def _family(estimate: Estimate) -> str:
    model = estimate.model
    prefix = "" if model.bases[ZERO] is None else "hurdle " if model.likelihood.hurdle else "zero-inflated "
    return f"{prefix}{model.family.name} ({model.link.name})" + " + OLRE" * bool(model.olre_name)


def _coefficients(estimate: Estimate, ratios: bool, level: float) -> Iterator[Row]:
    for k, section in ((MEAN, "mean"), (ZERO, "zi"), (DISPERSION, "dispersion")):
        basis = estimate.model.bases[k]
        if basis is None or basis.part is None:
            continue
        table = coefficient_table(estimate, k, level)[list(_COLUMNS[3:])]
        if ratios:
            with np.errstate(over="ignore"):
                table = table.assign(**{name: np.exp(table[name]) for name in ("estimate", "lower", "upper")})
            table = table.assign(se=table["se"] * table["estimate"])
        yield from ((section, *row) for row in table.itertuples())


def _other_parameters(estimate: Estimate) -> Iterator[Row]:
    model = estimate.model
    for quantity, value in reported_values(estimate).items():
        if quantity.kind == "shape":
            name = model.family.shapes[quantity.predictor - DISPERSION].name
            yield "fit", f"{name} ({model.family.name})", value
        elif quantity.kind in ("sd", "correlation"):
            title = "SD" if quantity.kind == "sd" else "Correlation"
            if quantity.term is None:
                group, names = model.olre_name, ["(Intercept)"]
            else:
                term = model.terms[quantity.term]
                group, names = term.group, [term.names[a] for a in quantity.index] or ["ar1"]
            effects = "" if names == ["(Intercept)"] else f": {', '.join(names)}"
            yield "random", f"{title} {group}{effects}" + " (zero part)" * (quantity.predictor == ZERO), value


def _measures(estimate: Estimate, seed: int, remarks: list[str]) -> Iterator[tuple[str, float]]:
    """Adds to `remarks` what a reader must know about them."""
    model = estimate.model
    ratio, marginal, conditional, loglik, aic, rows = MEASURES
    if model.family.discrete and not model.binary:
        with _remarking("No dispersion ratio.", remarks):
            # Pearson's ratio is biased low in a mixed model.
            found = measure_dispersion(estimate, "bootstrap" if model.mixed else "pearson", _REFITS, seed)
            plain = not (model.family.shapes or model.family.quasi or model.olre_name)
            if plain and found.p_value <= 0.05 and found.ratio > _INFLATING:
                remarks.append("Overdispersed, so its errors are too small and its R² is too high.")
            yield ratio, found.ratio
    with _remarking("No R².", remarks):
        explained = r_squared(estimate)
        yield marginal, explained.marginal
        if explained.group_variances:
            yield conditional, explained.conditional
    if not model.family.quasi:
        yield from ((loglik, estimate.loglik), (aic, estimate.aic))
    if model.options.reml:
        remarks.append("Fitted by REML, so its AIC compares only with REML fits of the same fixed terms.")
    yield rows, estimate.nobs


@contextlib.contextmanager
def _remarking(what: str, remarks: list[str]) -> Iterator[None]:
    """A measure that one fit lacks must not cost the whole table."""
    try:
        yield
    except DispersioError as reason:
        remarks.append(f"{what} {reason}")
