"""Effects on the overall mean, for models whose coefficients describe only their count part."""

from dataclasses import replace

import numpy as np

from dispersio.arrays import Floats
from dispersio.model import Estimate
from dispersio.model.distribution import Distribution
from dispersio.model.model import ZERO
from dispersio.model.predictors import distribution_at

_STEP = 1e-3  # standard errors
_MOST_STEPS = 50


def has_own_scale(estimate: Estimate) -> bool:
    """A constant share of extra zeros only moves the intercept, under the log link."""
    model, zero = estimate.model, estimate.model.bases[ZERO]
    varying = zero is not None and (len(zero.names) > 1 or model.link.name != "log")
    return varying or model.family.truncated


def on_overall_mean(estimate: Estimate, plain: Estimate) -> Estimate:
    """`plain` with the coefficients that it would find if the data were exactly `estimate`'s means for a typical group.

    They answer the plain model's question, whatever the other model's parts. Their errors are by the delta method.
    """
    basis, parameters = plain.model.mean, plain.parameters.copy()
    matrix = basis.engine.matrix
    if matrix is None:
        return plain

    def means(values: Floats) -> Floats:
        return _for_a_typical_group(estimate, values).moments()[0]

    target = means(estimate.parameters)
    for _ in range(_MOST_STEPS):
        response = _response_of_coefficients(plain, parameters, matrix)
        step = response @ (target - _for_a_typical_group(plain, parameters).moments()[0])
        reach = np.abs(step @ matrix).max()
        parameters[basis.own] += step / (max(reach, 1) if plain.model.unbounded else 1)
        if reach < 1e-8:
            break
    root = np.zeros((len(parameters), estimate.covariance_root.shape[1]))
    for j, direction in enumerate(estimate.covariance_root.T):
        size = _STEP / max(1.0, np.abs(direction).max())
        up, down = (means(estimate.parameters + h * direction) for h in (size, -size))
        root[basis.own, j] = response @ (up - down) / (2 * size)
    return replace(plain, parameters=parameters, covariance=root @ root.T)


def _for_a_typical_group(estimate: Estimate, parameters: Floats) -> Distribution:
    return distribution_at(estimate.model, parameters, [None] * len(estimate.model.terms))


def _response_of_coefficients(plain: Estimate, parameters: Floats, matrix: Floats) -> Floats:
    """(coefficient, row): how far a GLM's coefficients move for a unit change in each response."""
    model, rows = plain.model, _for_a_typical_group(plain, parameters)
    slope = model.link.slope(rows.eta) * (rows.size if model.family.has_trials else 1)
    scores = matrix * (model.observed.multipliers * slope / np.maximum(rows.moments()[1], 1e-300))
    return np.asarray(np.linalg.pinv(scores * slope @ matrix.T, hermitian=True) @ scores)
