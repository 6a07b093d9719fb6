"""Tests between nested fits: the likelihood ratio, or F where `glm` estimates a scale."""

import itertools
import math
from collections.abc import Mapping
from concurrent.futures import Executor

import numpy as np
import pandas as pd
from scipy import special

from dispersio.arrays import Floats
from dispersio.errors import DispersioError
from dispersio.inference.bootstrap import LEAST_REPLICATES, failure_note, to_simulate_from
from dispersio.inference.nesting import Nesting, nesting_of
from dispersio.inference.results import noted, warned
from dispersio.inference.wald import checked_choice
from dispersio.model import Estimate, Refits
from dispersio.model.profile import by_maximum_likelihood, highest_loglik
from dispersio.resample import Simulation, checked_replicates, parametric_bootstrap, resolve_seed

REFITTED = "REML fits were refitted by maximum likelihood."
_ROUNDING = 1e-6  # of a deviance
_CLEARLY_LOWER = 1e-2


def has_free_scale(estimate: Estimate) -> bool:
    return estimate.model.classical and estimate.model.family.scaled


def deviance_gain(smaller: Estimate, larger: Estimate, what: str) -> float:
    """Twice the gain in log-likelihood; without the scale, if both have a free one. NaN if a fit fell short."""
    if has_free_scale(smaller) and has_free_scale(larger):
        gain, unit = smaller.deviance - larger.deviance, larger.pearson_dispersion
    else:
        gain, unit = 2 * (highest_loglik(larger) - highest_loglik(smaller)), 1.0
    if not (smaller.converged and larger.converged) or gain < -_CLEARLY_LOWER * unit:
        warned(
            f"There is no test of {what}, because one of its two fits did not reach its maximum. Simplify the model."
        )
        return math.nan
    return gain if gain > _ROUNDING * unit else 0.0


def chi_squared_p(statistic: float, df: int, boundary: bool = False) -> float:
    """At a boundary, the even mixture of df and df - 1: exact for one such parameter, and an upper bound for more."""
    if not df or math.isnan(statistic):
        return math.nan
    plain = float(special.chdtrc(df, statistic))
    if not boundary or statistic == 0:
        return plain
    return (plain + (float(special.chdtrc(df - 1, statistic)) if df > 1 else 0.0)) / 2


def boundary_notes(nestings: list[Nesting]) -> list[str]:
    notes = []
    if any(nesting.boundaries for nesting in nestings):
        notes.append("p_value allows for a parameter tested at the edge of its range; p_chisq does not, as in R.")
    if any(nesting.boundaries > 1 or nesting.vanishing for nesting in nestings):
        notes.append(
            'With several such parameters it is approximate: anova(..., method="bootstrap") is the sound test.'
        )
    return notes


def compare_nested(
    fits: Mapping[str, Estimate],
    method: str = "asymptotic",
    replicates: int = 1000,
    seed: int | None = None,
    executor: Executor | None = None,
) -> pd.DataFrame:
    """A row for each fit, smallest first, each tested against the one before."""
    checked_choice("method", method, ("asymptotic", "bootstrap"))
    if len(fits) < 2:
        raise DispersioError("A test between fits needs two or more. For one fit's terms, use fit.anova().")
    notes = [REFITTED] * any(estimate.model.options.reml for estimate in fits.values())
    names = sorted(fits, key=lambda name: fits[name].n_parameters)
    estimates = [by_maximum_likelihood(fits[name]) for name in names]
    pairs, index = list(itertools.pairwise(estimates)), pd.Index(names, name="model")
    labels = list(itertools.pairwise(names))
    nestings = [nesting_of(*pair, label) for pair, label in zip(pairs, labels, strict=True)]
    sizes = np.array([estimate.n_parameters for estimate in estimates])
    df = np.r_[np.nan, np.diff(sizes)]
    gains = np.array([np.nan, *(deviance_gain(*pair, label[1]) for pair, label in zip(pairs, labels, strict=True))])
    if method == "asymptotic" and all(map(has_free_scale, estimates)):
        largest = estimates[-1]
        statistic = gains / df / largest.pearson_dispersion
        columns = {"df_residual": [e.df_residual for e in estimates], "deviance": [e.deviance for e in estimates]}
        tests = {"df": df, "statistic": statistic, "p_value": special.fdtrc(df, largest.df_residual, statistic)}
        return noted(columns | tests, ["F tests, scaled by the largest fit's Pearson dispersion."], index, test="F")

    loglik = np.array([highest_loglik(estimate) for estimate in estimates])
    statistic = np.where(gains > 0, np.r_[np.nan, 2 * np.diff(loglik)], gains)
    steps = list(zip(statistic[1:].tolist(), np.diff(sizes).tolist(), nestings, strict=True))
    p_values = [chi_squared_p(value, count, nesting.boundaries > 0) for value, count, nesting in steps]
    attrs: dict[str, object] = {"test": "lr", "method": method}
    if method == "bootstrap":
        count, attrs["seed"] = checked_replicates(replicates, LEAST_REPLICATES), (seed := resolve_seed(seed))
        notes.append(f"p_value is from {count:,} responses simulated from the smaller fit, seed {seed}.")
        for j, (smaller, larger) in enumerate(itertools.pairwise(map(to_simulate_from, estimates))):
            found = parametric_bootstrap(Simulation(smaller, _ratio, (smaller, larger)), count, seed, executor)
            as_large = int((np.maximum(found.values, 0) >= statistic[j + 1] - _ROUNDING).sum())
            p_values[j] = math.nan if math.isnan(statistic[j + 1]) else (1 + as_large) / (1 + len(found.values))
            notes += failure_note(found.failed, count)
    else:
        notes += boundary_notes(nestings)
    measures = {"k": sizes, "loglik": loglik, "aic": [e.aic for e in estimates], "bic": [e.bic for e in estimates]}
    tests = {"df": df, "statistic": statistic, "p_value": np.array([np.nan, *p_values])}
    tests["p_chisq"] = np.array([np.nan, *(chi_squared_p(value, count) for value, count, _ in steps)])
    return noted(measures | tests, notes, index, **attrs)


def _ratio(smaller: Refits, larger: Refits) -> Floats:
    with np.errstate(invalid="ignore"):  # in failed refits
        return 2 * (larger.loglik - smaller.loglik)
