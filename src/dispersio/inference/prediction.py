"""Predicted means with their errors, by the delta method, and intervals for new responses."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from dispersio.arrays import Floats
from dispersio.errors import DispersioError
from dispersio.families.links import LINKS, Link
from dispersio.inference.new_responses import response_limits, trials_of
from dispersio.inference.new_rows import NewRows, Varying
from dispersio.inference.results import gap_notes, noted
from dispersio.inference.wald import checked_choice, checked_level, critical_value, degrees_of_freedom
from dispersio.model import Estimate
from dispersio.model.basis import SATURATED
from dispersio.model.model import MEAN, ZERO, Model
from dispersio.resample import resolve_seed

SCALES = ("response", "link", "count", "zero", "zero_link")
_STEP = 1e-5
_ONE = np.ones(1)
_SPREAD = 10  # added to a predictor's number, it names the variance that is averaged over


def predict(
    estimate: Estimate,
    newdata: Any = None,
    *,
    scale: str = "response",
    conditional: bool = False,
    average: bool = False,
    level: float = 0.95,
    interval: str = "confidence",
    trials: Any = None,
    seed: int | None = None,
) -> pd.DataFrame:
    """`estimate`, `se`, `lower` and `upper` for each row. `attrs["groups"]` says how the random effects were set."""
    _check(estimate.model, scale, average, level, interval)
    rows = NewRows(estimate, newdata, conditional, own_olre=interval == "confidence")
    with np.errstate(all="ignore"):  # rows at a limit, or beyond the link's range
        columns = _mean_columns(rows, scale, average, level)
    groups = _meaning(estimate.model, conditional, average)
    attrs: dict[str, Any] = {"scale": scale, "groups": groups, "interval": interval, "level": level}
    if interval == "prediction":
        attrs["seed"] = resolve_seed(seed)
        columns[2:] = response_limits(rows, trials_of(rows, newdata, trials), level, attrs["seed"])
    values = np.full((4, len(rows.design.complete)), np.nan)
    values[:, rows.design.complete] = columns
    notes = [
        groups and f"Random effects: {groups}.",
        "The interval is for a new response." * (interval == "prediction"),
        *gap_notes(columns[0], columns[1]),
    ]
    named = dict(zip(("estimate", "se", "lower", "upper"), values, strict=True))
    return noted(named, notes, rows.design.row_labels, **attrs)


def _check(model: Model, scale: str, average: bool, level: float, interval: str) -> None:
    checked_choice("scale", scale, SCALES)
    checked_choice("interval", interval, ("confidence", "prediction"))
    checked_level(level)
    if scale.startswith("zero") and model.bases[ZERO] is None:
        raise DispersioError('This fit has no zero part. Fit one with zi="~ 1", or use scale="response".')
    if average and scale.endswith("link"):
        raise DispersioError("Random effects average to 0 on the link scale. Remove average=True.")
    if interval == "prediction" and scale != "response":
        raise DispersioError('A prediction interval is for a new response. Use scale="response".')


def _meaning(model: Model, conditional: bool, average: bool) -> str | None:
    if not model.mixed:
        return None
    if conditional:
        return f"each row's own groups; {'averaged over groups' if average else 'a typical group'} for a new one"
    return "averaged over groups" if average else "0, for a typical group"


def _mean_columns(rows: NewRows, scale: str, average: bool, level: float) -> Floats:
    model = rows.model
    k = ZERO if scale.startswith("zero") else MEAN
    truncated = model.family.truncated and scale in ("response", "count")
    inputs = dict(rows.predictors) if truncated else {k: rows.predictors[k]}
    if scale == "response" and ZERO in rows.predictors:
        inputs[ZERO] = rows.predictors[ZERO]
    elif scale == "count":
        inputs.pop(ZERO, None)
    if average and model.mixed and not model.linear:
        inputs |= {_SPREAD + j: rows.spread(j) for j in (MEAN, ZERO) if j in inputs}
    new_groups = rows.conditional and not average  # one new group is less certain than the average of them all
    exact = k == MEAN and not (rows.conditional and model.mixed)
    df = degrees_of_freedom(rows.estimate, rows.design.mean.matrix.T) if exact else np.array([math.inf])
    eta, link = inputs[k].value, LINKS["logit"] if k == ZERO else model.link
    if len(inputs) == 1 and not truncated:
        se = _error(rows, inputs, {k: _ONE}, new_groups)
        columns = _around(eta, se, critical_value(df, level))
        if not scale.endswith("link"):
            columns = through_link(link, columns, "logit" if k == ZERO else model.family.scale)
    else:
        columns = _combined(rows, inputs, k, new_groups, critical_value(df, level))
    basis = model.bases[k]
    assert basis is not None
    lost = basis.lost(rows.estimate.parameters)
    if lost is not None and np.isinf(lost).any():
        at_limit = (np.abs(eta) > 0.5 * SATURATED) | bool(basis.engine.bend)
        columns[1:, at_limit] = np.nan
        if scale.endswith("link"):
            columns[0, at_limit] = np.inf * np.sign(eta[at_limit])
        else:
            columns[0, at_limit] = np.round(columns[0, at_limit], 15)
    columns[:, np.isnan(columns[0])] = np.nan
    return columns


def _around(centre: Floats, se: Floats, critical: Floats) -> Floats:
    return np.array([centre, se, centre - critical * se, centre + critical * se])


def through_link(link: Link, columns: Floats, family_scale: str) -> Floats:
    """Estimate, error and the interval's two ends, from the link's scale to the mean's, within the mean's range."""
    eta, se, ends = columns[0], columns[1], columns[2:]
    if link.name == "sqrt":
        eta, ends = np.maximum(eta, 0), np.maximum(ends, 0)
    elif link.name == "inverse":  # an interval that passes 0 reaches an infinite mean
        ends = np.where(ends * eta < 0, np.copysign(0, eta), ends)[::-1]
    mean, ends = link.inverse(eta), link.inverse(ends)
    if family_scale != "identity":
        top = 1 if family_scale == "logit" else None
        ends = np.where(np.clip(mean, 0, top) == mean, np.clip(ends, 0, top), ends)
    return np.array([mean, se * np.abs(link.slope(eta)), *ends])


def _combined(rows: NewRows, inputs: dict[int, Varying], k: int, new_groups: bool, critical: Floats) -> Floats:
    """A mean that depends on several predictors. Its interval is symmetric on the family's natural scale."""
    values = {j: varying.value for j, varying in inputs.items()}
    mean, gradient = _mean(rows, values), {}
    for j, value in values.items():
        if j >= _SPREAD:  # a variance has no room below 0, and a scale of its own
            step = _STEP * np.where(value > 0, value, 1)
            gradient[j] = (_mean(rows, values | {j: value + step}) - mean) / step
        else:
            step = _STEP * (np.abs(value) + 1e-9 if j == MEAN and not rows.model.unbounded else _ONE)
            gradient[j] = (_mean(rows, values | {j: value + step}) - _mean(rows, values | {j: value - step})) / step / 2
    se = _error(rows, inputs, gradient, new_groups)
    natural = LINKS["logit" if k == ZERO else rows.model.family.scale]
    floor = float(rows.model.family.truncated and ZERO not in inputs and k == MEAN)  # a truncated mean is above 1
    centre = natural.forward(mean - floor)
    ends = floor + natural.inverse(_around(centre, se / natural.slope(centre), critical)[2:])
    return np.array([mean, se, *ends])


def _mean(rows: NewRows, values: dict[int, Floats]) -> Floats:
    """The zero part's probability if it stands alone; otherwise the mean of what `values` describes."""
    if MEAN not in values:
        return _averaged(special.expit, values[ZERO], values.get(_SPREAD + ZERO))
    known = {j: values.get(j, varying.value) for j, varying in rows.predictors.items() if j != ZERO}
    counts, variance = rows.distribution(known, _ONE), values.get(_SPREAD + MEAN)
    if counts.family.truncated or counts.link.name != counts.family.scale:
        mean = _averaged(lambda eta: replace(counts, eta=eta).moments()[0], counts.eta, variance)
    elif counts.link.name == "log" and variance is not None:
        mean = counts.link.inverse(counts.eta + variance / 2)
    else:
        mean = _averaged(counts.link.inverse, counts.eta, variance)
    return mean if ZERO not in values else mean * _averaged(special.expit, -values[ZERO], values.get(_SPREAD + ZERO))


def _averaged(function: Callable[[Floats], Floats], eta: Floats, variance: Floats | None) -> Floats:
    if variance is None or not variance.any():
        return function(eta)
    sd = np.sqrt(variance)
    # The trapezoid rule: a logistic curve is too sharp for Hermite nodes when the SD is large.
    widest = float(np.nanmax(sd))
    reach = 6.5 + min(widest, 6.0)
    nodes = np.linspace(-reach, reach, int(np.clip(2.5 * reach * widest, 25, 400)) | 1)
    weights = np.exp(-0.5 * nodes**2)
    return sum((w * function(eta + z * sd) for z, w in zip(nodes, weights / weights.sum(), strict=True)), 0 * eta)


def _error(rows: NewRows, inputs: dict[int, Varying], gradient: dict[int, Floats], new_groups: bool) -> Floats:
    slopes = sum((gradient[j] * inputs[j].slopes for j in inputs), np.zeros(1))
    variance = np.einsum("dn,dn->n", slopes, slopes)
    with_effects = [j for j in (MEAN, ZERO) if j in inputs]
    for j in with_effects:
        if new_groups:
            variance = variance + gradient[j] ** 2 * rows.unknown_variance(j, olre=False)
        for other in with_effects:
            variance = variance + gradient[j] * gradient[other] * rows.known_covariance(j, other)
    return np.asarray(np.sqrt(np.maximum(variance, 0)))
