"""From parameters and effects to the rows' predictors. Parameters and effects may have a leading axis of replicates."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dispersio.arrays import Floats
from dispersio.formula import Part
from dispersio.model.basis import SATURATED, Basis
from dispersio.model.distribution import Distribution
from dispersio.model.effects import by_row
from dispersio.model.model import DISPERSION, MEAN, ZERO, Model


def fixed_predictor(basis: Basis, parameters: Floats, part: Part | None = None) -> Floats:
    """(..., rows), or (..., 1) for a constant: on the fitted rows, or on those of `part`.

    A new row that the data say nothing about, such as one in an empty cell, is NaN.
    """
    coefficients, own = basis.finite(parameters), part or basis.part
    if basis.part is None or own is None:
        return coefficients
    eta = coefficients @ own.matrix
    if own.offset is not None:
        eta += own.offset
    if part is not None:
        beyond = basis.beyond(part.matrix)
        return np.where(beyond == 0, eta, SATURATED * np.sign(beyond))
    return eta if basis.limit is None else np.where(basis.limit.sides == 0, eta, SATURATED * basis.limit.sides)


def olre_sd(model: Model, parameters: Floats) -> Floats:
    """(...): 0 where the model has no OLRE."""
    if basis := model.olre_shape:
        return np.sinh(np.abs(parameters[..., basis.first]))
    variances = (term.covariance(parameters)[..., 0, 0] for term in model.terms if term.is_olre)
    return np.sqrt(sum(variances, np.zeros(parameters.shape[:-1])))


def distribution_at(model: Model, parameters: Floats, effects: Sequence[Floats | None]) -> Distribution:
    """Given these effects for the model's terms; None stands for zeros. An integrated OLRE is left out."""
    linear = [fixed_predictor(basis, parameters) if basis else None for basis in model.bases]
    for term, values in zip(model.terms, effects, strict=True):
        if values is not None:
            linear[term.predictor] = linear[term.predictor] + by_row(term.source, values)  # type: ignore[operator]
    shapes = tuple(eta for eta in linear[DISPERSION:][: len(model.family.shapes)] if eta is not None)
    eta = linear[MEAN]
    assert eta is not None
    return Distribution(model.family, model.link, model.observed.sizes, eta, linear[ZERO], shapes)


def integrated_olre_modes(model: Model, parameters: Floats, rows: Distribution, y: Floats) -> Floats:
    """Each row's most likely effect and its SD, given `rows` without it, for an OLRE that the likelihood integrates.

    With a zero part they are those of the count part.
    """
    basis = model.olre_shape
    assert basis is not None
    shapes = (*rows.shape_predictors, basis.finite(parameters))
    modes = model.likelihood.olre_modes(np.maximum(y, model.family.truncated), rows.size, rows.eta, shapes)
    if model.likelihood.hurdle:
        modes[0] *= y > 0
    return modes


def pearson_residuals(model: Model, rows: Distribution, y: Floats) -> Floats:
    """As in R, a family with a free scale leaves it out."""
    if model.family.scaled and model.family.shapes and model.plain_dispersion:
        rows = replace(rows, shape_predictors=(np.zeros(1),))
    mean, variance = rows.moments()
    residuals = (y - mean) / np.sqrt(np.maximum(variance, 1e-300))
    return residuals if model.observed.weights is None else residuals * np.sqrt(model.observed.weights)
