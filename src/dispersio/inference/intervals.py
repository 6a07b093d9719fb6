"""Confidence intervals for coefficients, SDs, correlations and dispersion parameters."""

import math
import threading
from collections.abc import Sequence
from concurrent.futures import Executor

import numpy as np
import pandas as pd
from scipy import special

from dispersio.arrays import Floats
from dispersio.errors import DispersioError
from dispersio.inference.bootstrap import LEAST_REPLICATES, failure_note, percentiles, to_simulate_from
from dispersio.inference.results import noted, warned
from dispersio.inference.wald import checked_choice, checked_level
from dispersio.model import Estimate, Refits
from dispersio.model.curvature import with_full_covariance
from dispersio.model.model import DISPERSION, MEAN
from dispersio.model.profile import Profiler, by_maximum_likelihood
from dispersio.model.quantities import Quantity, quantities_of, reported_values, values_at
from dispersio.resample import Simulation, checked_replicates, parametric_bootstrap, resolve_seed, run_in_order
from dispersio.tables.wording import listing, quoted_listing, suggestion

_STEP = 1e-4
_RUNAWAY = 12.0  # a refit whose coefficient moves a log or a logit this far is separated
_WORTH_THREADS = 2_000  # rows


def confidence_intervals(
    estimate: Estimate,
    method: str = "wald",
    level: float = 0.95,
    parameters: str | Sequence[str] | None = None,
    replicates: int = 1000,
    seed: int | None = None,
    executor: Executor | None = None,
) -> pd.DataFrame:
    checked_choice("method", method, ("wald", "profile", "bootstrap"))
    cutoff = float(special.ndtri(0.5 + checked_level(level) / 2))
    values = reported_values(estimate)
    chosen = _chosen(estimate, parameters)
    attrs: dict[str, object] = {"method": method, "level": level}
    if method == "wald":
        ends, notes = _wald(estimate, chosen, values, cutoff)
    elif method == "profile":
        ends, notes = _profile(estimate, chosen, cutoff)
    else:
        attrs["seed"] = seed = resolve_seed(seed)
        ends, notes = _bootstrap(estimate, chosen, values, level, replicates, seed, executor)
    columns = {
        "estimate": np.array([values[quantity] for quantity in chosen]),
        "lower": ends[:, 0],
        "upper": ends[:, 1],
    }
    return noted(columns, notes, pd.Index([quantity.label for quantity in chosen], name="term"), **attrs)


def _chosen(estimate: Estimate, parameters: str | Sequence[str] | None) -> list[Quantity]:
    model = estimate.model
    held = model.options.held_dispersion is not None
    free = [q for q in quantities_of(model) if not (held and q.predictor == DISPERSION)]
    if parameters is None:
        return [quantity for quantity in free if quantity.kind == "coef"]
    if isinstance(parameters, str) and parameters == "all":
        return free
    by_label = {quantity.label: quantity for quantity in free}
    labels = [parameters] if isinstance(parameters, str) or not np.iterable(parameters) else list(parameters)
    for label in map(str, labels):
        if label not in by_label:
            raise DispersioError(
                f"This fit has no parameter {label!r}.{suggestion(label, by_label)} "
                f'Use "all", or any of {quoted_listing(list(by_label), 20)}.'
            )
    return [by_label[str(label)] for label in labels]


def _wald(
    estimate: Estimate, chosen: list[Quantity], values: dict[Quantity, float], cutoff: float
) -> tuple[Floats, list[str]]:
    ends, margins = np.empty((len(chosen), 2)), np.array([-cutoff, cutoff])
    errors = {k: estimate.coefficients(k).se for k in {q.predictor for q in chosen if q.kind.endswith("coef")}}
    others = _wald_on_own_scales(estimate, margins) if any(not q.kind.endswith("coef") for q in chosen) else {}
    for row, quantity in zip(ends, chosen, strict=True):
        if quantity in others:
            row[:] = others[quantity]
        else:
            row[:] = values[quantity] + margins * errors[quantity.predictor][quantity.index[0]]
    lacking = [
        q.label for q, row in zip(chosen, ends, strict=True) if np.isnan(row).any() and not math.isnan(values[q])
    ]
    note = f'At the edge of its range there is no Wald interval ({listing(lacking)}): use method="profile".'
    model, normal = estimate.model, "As in R, these use the normal quantile; coefficients() has the wider t intervals."
    return ends, [note] * bool(lacking) + [normal] * (model.like_lmer or (model.classical and model.family.scaled))


def _wald_on_own_scales(estimate: Estimate, margins: Floats) -> dict[Quantity, Floats]:
    """Symmetric in the log of an SD or a shape and in the atanh of a correlation, so that they stay in range."""
    model, at, root = estimate.model, estimate.parameters, with_full_covariance(estimate).covariance_root.T
    steps = _STEP / np.maximum(1.0, np.abs(root).max(axis=1, initial=0))
    points = values_at(model, np.vstack([at, at + steps[:, None] * root, at - steps[:, None] * root]))
    result = {}
    for quantity, values in zip(quantities_of(model), points.T, strict=True):
        if quantity.kind.endswith("coef"):
            continue
        shape = model.likelihood.shapes[quantity.predictor - DISPERSION] if quantity.kind == "shape" else None
        bounds = (-1.0, 1.0) if quantity.kind == "correlation" else shape and shape.bounds
        with np.errstate(all="ignore"):
            free = np.log((values - bounds[0]) / (bounds[1] - values) if bounds else values)
            slopes = (free[1 : 1 + len(root)] - free[1 + len(root) :]) / (2 * steps)
            ends = free[0] + margins * np.linalg.norm(slopes)
            ends = bounds[0] + (bounds[1] - bounds[0]) * special.expit(ends) if bounds else np.exp(ends)
        at_edge = not math.isfinite(free[0]) or (bounds and abs(free[0]) > 20)
        result[quantity] = np.full(2, np.nan) if at_edge else ends
    return result


def _profile(estimate: Estimate, chosen: list[Quantity], cutoff: float) -> tuple[Floats, list[str]]:
    notes = ["The profiles are those of the fit by maximum likelihood, not REML."] * estimate.model.options.reml
    estimate = by_maximum_likelihood(estimate)
    if not estimate.converged:
        raise DispersioError("A profile starts from the maximum, which this fit did not reach. Simplify the model.")
    values, profilers = reported_values(estimate), {}

    def interval_of(quantity: Quantity) -> tuple[float, float]:
        thread = threading.get_ident()
        if thread not in profilers:
            profilers[thread] = Profiler(estimate, cutoff)
        return profilers[thread].interval(quantity, values[quantity])

    found = list((run_in_order if estimate.nobs >= _WORTH_THREADS else map)(interval_of, chosen))
    ends = np.array(found).reshape(-1, 2)
    failed = [q.label for q, row in zip(chosen, ends, strict=True) if np.isnan(row).any() and not math.isnan(values[q])]
    if failed:
        notes.append(
            warned(f'The profile of {listing(failed)} could not be followed to an end. Try method="bootstrap".')
        )
    if any(profiler.found_higher for profiler in profilers.values()):
        text = "A profile found a higher likelihood than the fit's, so there are several peaks and these intervals "
        notes.append(warned(text + "describe a lower one. Simplify the model."))
    return ends, notes


def _all_values(refits: Refits) -> Floats:
    with np.errstate(all="ignore"):  # in failed refits
        return values_at(refits.model, refits.parameters)


def _bootstrap(
    estimate: Estimate,
    chosen: list[Quantity],
    values: dict[Quantity, float],
    level: float,
    replicates: int,
    seed: int,
    executor: Executor | None,
) -> tuple[Floats, list[str]]:
    estimate = to_simulate_from(estimate)
    model = estimate.model
    count = checked_replicates(replicates, LEAST_REPLICATES)
    found = parametric_bootstrap(Simulation(estimate, _all_values), count, seed, executor)
    places = {quantity: j for j, quantity in enumerate(values)}
    ends = percentiles(found.values[:, [places[quantity] for quantity in chosen]], level)
    errors = {k: estimate.coefficients(k).se for k in {q.predictor for q in chosen if q.kind.endswith("coef")}}
    lacking = []
    for row, quantity in zip(ends, chosen, strict=True):
        value = values[quantity]
        if quantity.kind == "shape" and model.classical:  # refits maximise the likelihood, where `glm` divides by df
            row *= math.sqrt(estimate.informative_count / estimate.df_residual)
        elif quantity.kind.endswith("coef"):
            basis, (j,) = model.bases[quantity.predictor], quantity.index
            assert basis is not None and basis.part is not None
            if not math.isfinite(value):
                row[:] = np.nan
                lacking += [quantity.label] * math.isinf(value)
            elif quantity.predictor != MEAN or model.unbounded:
                far = max(_RUNAWAY / np.abs(basis.part.matrix[j]).max(), 6 * errors[quantity.predictor][j])
                row[:] = np.where(np.abs(row - value) > far, np.copysign(np.inf, row - value), row)
    note = f'An infinite coefficient is so in every refit ({listing(lacking)}): use method="profile".'
    method = f"Percentile intervals from {len(found.values):,} refits, seed {seed}."
    return ends, [method, *[note] * bool(lacking), *failure_note(found.failed, count)]
