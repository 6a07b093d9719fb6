"""Intervals that hold a new response: its own noise, that of unknown groups, and the error of the mean's predictor."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special

from dispersio.arrays import Floats
from dispersio.errors import DispersioError
from dispersio.inference.new_rows import NewRows
from dispersio.inference.results import require_distribution
from dispersio.inference.wald import critical_value, degrees_of_freedom
from dispersio.model.model import DISPERSION, MEAN, ZERO
from dispersio.resample import run_in_order, stream
from dispersio.tables import as_table

_IN_EACH_TAIL = 100  # draws
_LEAST_DRAWS, _MOST_DRAWS = 4_000, 200_000
_AT_ONCE = 400_000
_MANY_ROWS, _ROUNDING = 2_000, 0.02  # of a response's SD; the draws leave an error of 0.04


def trials_of(rows: NewRows, newdata: Any, trials: Any) -> Floats:
    """For binomial families, each row's trials. A gaussian row has its precision if it was fitted, and otherwise 1."""
    model = rows.model
    if trials is not None and not model.family.has_trials:
        raise DispersioError(f"trials is for binomial families. Remove it for this {model.family.name} fit.")
    if trials is None:
        if model.family.has_trials and not rows.fitted and not model.binary:
            raise DispersioError(
                "The range of a new proportion depends on its number of trials. Give trials: a number, an array or "
                "the name of a column."
            )
        return np.broadcast_to(model.observed.sizes if rows.fitted else 1.0, rows.count)
    if isinstance(trials, str):
        trials = (model.design.table if rows.fitted else as_table(newdata, wanted=[trials])).column(trials)
    try:
        sizes = np.broadcast_to(np.asarray(trials, np.float64), len(rows.design.complete))[rows.design.complete]
    except (TypeError, ValueError):
        sizes = np.zeros(1)
    if ((sizes < 1) | (sizes != np.floor(sizes)) & ~np.isnan(sizes) | np.isinf(sizes)).any():
        raise DispersioError("trials is a whole number from 1 up, or one such number for each row to predict.")
    return sizes


def _coarsened(rows: NewRows, described: Floats) -> Floats:
    """Round many rows' predictors and their SDs by less than the draws could tell, so that rows can share draws."""
    if described.shape[1] < _MANY_ROWS:
        return described
    size, variance, zero_variance, eta, *others = described
    counts = replace(rows.distribution(dict(zip(rows.predictors, described[3:], strict=True)), size), zero=None)
    with np.errstate(all="ignore"):
        slope = rows.model.link.slope(eta) * (size if rows.model.family.has_trials else 1)
        spread = np.sqrt(np.abs(variance) + counts.moments()[1] / slope**2)
    spread = np.fmin(spread, 1 if rows.model.unbounded else np.abs(eta))
    step = np.exp2(np.floor(np.log2(np.maximum(_ROUNDING * spread, 1e-100))))
    sd = np.rint(np.sqrt(np.abs(variance)) / step) * step
    return np.array([size, sd**2, zero_variance, np.rint(eta / step) * step, *others])


def response_limits(rows: NewRows, size: Floats, level: float, seed: int) -> Floats:
    """(2, rows), as proportions for binomial families. The zero part's coefficients and the shapes count as known."""
    model, family = rows.model, rows.model.family
    require_distribution(model, "a prediction interval")
    eta = rows.predictors[MEAN]
    variance = (eta.slopes**2).sum(axis=0) + rows.known_covariance(MEAN, MEAN) + rows.unknown_variance(MEAN, True)
    if model.linear:
        with np.errstate(divide="ignore"):  # a row of weight 0
            variance = variance + np.exp(2 * rows.predictors[DISPERSION].value) / size
        df = degrees_of_freedom(rows.estimate, rows.design.mean.matrix.T) if model.classical else np.array([math.inf])
        return np.asarray(eta.value + np.array([[-1.0], [1.0]]) * critical_value(df, level) * np.sqrt(variance))
    zero_variance = rows.known_covariance(ZERO, ZERO) + rows.unknown_variance(ZERO, False)
    described = np.array([size, variance, zero_variance, *(varying.value for varying in rows.predictors.values())])
    usable = np.isfinite(described).all(axis=0) & (size > 0)
    distinct, which = np.unique(_coarsened(rows, described[:, usable]), axis=1, return_inverse=True)
    tail = (1 - level) / 2
    draws = int(np.clip(_IN_EACH_TAIL / tail, _LEAST_DRAWS, _MOST_DRAWS))
    normal = special.ndtri((np.arange(draws) + 0.5) / draws)  # evenly spread, which takes out their share of the noise
    batch = max(1, _AT_ONCE // draws)

    def limits_from(first: int) -> Floats:
        rng = stream(seed, first)
        sizes, mean_variance, zero_variance, *etas = distinct[:, first : first + batch, None]
        values = dict(zip(rows.predictors, etas, strict=True))
        values[MEAN] = values[MEAN] + np.sqrt(np.maximum(mean_variance, 0)) * normal
        if ZERO in values and zero_variance.any():
            values[ZERO] = values[ZERO] + np.sqrt(np.maximum(zero_variance, 0)) * rng.permutation(normal)
        y = rows.distribution(values, sizes).draw(rng) / (sizes if family.has_trials else 1)
        y.sort(axis=1)
        outside = max(math.ceil(tail * draws - 1e-9) - 1, 0)
        return y[:, [outside, -1 - outside]].T

    result = np.full((2, rows.count), np.nan)
    if usable.any():
        result[:, usable] = np.hstack(list(run_in_order(limits_from, range(0, distinct.shape[1], batch))))[
            :, which.ravel()
        ]
    return result
