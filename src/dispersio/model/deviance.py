"""Deviances: twice the distance in log-likelihood from a model with a mean for every row."""

from dataclasses import replace

import numpy as np

from dispersio.arrays import Floats
from dispersio.engine.problem import Predictor, Problem
from dispersio.engine.solver import Solver
from dispersio.engine.state import NO_ERRORS
from dispersio.families.links import LINKS
from dispersio.model.basis import INTERCEPT
from dispersio.model.distribution import Distribution
from dispersio.model.model import Model

_GOLDEN = (5**0.5 - 1) / 2


def unit_deviances(model: Model, rows: Distribution) -> Floats:
    """Each row's, weighted. Families with a free scale leave it out."""
    y, family = model.observed.y, model.family
    values = (
        None if rows.zero is not None else family.unit_deviance(y, rows.link.inverse(rows.eta), rows.size, rows.shapes)
    )
    if values is None:
        values = 2 * (_saturated(rows, y) - rows.log_density(y))
    weights = model.observed.multipliers
    return np.where(weights > 0, np.maximum(values, 0), 0) * weights


def _saturated(rows: Distribution, y: Floats) -> Floats:
    """The highest log density over each row's mean, with the shapes held and the zero part free."""
    family = rows.family
    natural = replace(rows, link=LINKS[family.scale], zero=None)
    inside = (y + 0.5) / (rows.size + 1) if family.has_trials else np.where(y > 0, y, 0.5)
    centre = natural.link.forward(inside)
    lowest, highest = family.at_bounds(y, rows.size)
    low, high = centre - 12, centre + 12

    def height(eta: Floats) -> Floats:
        return np.nan_to_num(replace(natural, eta=eta).log_density(y), nan=-np.inf)

    left, right = high - _GOLDEN * (high - low), low + _GOLDEN * (high - low)
    at_left, at_right = height(left), height(right)
    for _ in range(45):
        falling = at_left > at_right
        low, high = np.where(falling, low, left), np.where(falling, right, high)
        new = np.where(falling, high - _GOLDEN * (high - low), low + _GOLDEN * (high - low))
        at_new = height(new)
        left, right = np.where(falling, new, right), np.where(falling, left, new)
        at_left, at_right = np.where(falling, at_new, at_right), np.where(falling, at_left, at_new)
    return np.where(lowest | highest | (y == 0), 0.0, np.maximum(at_left, at_right))


def null_deviance(model: Model, rows: Distribution) -> float:
    """Of a GLM's intercept and offset alone, with its shapes held."""
    observed, part, n = model.observed, model.design.mean, model.design.nobs
    eta = np.zeros(n) if part.offset is None else part.offset
    if part.names[:1] == INTERCEPT:
        weights = observed.multipliers * observed.sizes
        y = observed.y / np.where(weights > 0, observed.sizes, 1) if model.family.has_trials else observed.y
        with np.errstate(divide="ignore"):
            level = rows.link.forward(np.atleast_1d(np.average(y, weights=weights))) - np.average(eta, weights=weights)
        if part.offset is not None and not model.linear and np.isfinite(level[0]):
            held = Predictor(0, offset=np.full(n, rows.shape_predictors[0][0])) if rows.shape_predictors else None
            predictors = (Predictor(1, offset=eta), None, held, None)
            solver = Solver(Problem(model.likelihood, n, predictors, (), observed.size, observed.weights))
            level = solver.fit(observed.y, level, NO_ERRORS).parameters
        eta = eta + np.clip(level, -1e300, 1e300)
    with np.errstate(divide="ignore", invalid="ignore"):
        return float(unit_deviances(model, replace(rows, eta=eta)).sum())
