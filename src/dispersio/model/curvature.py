"""The uncertainty of a gaussian mixed model's variances, which its fit does not measure, and what that does to β's."""

import weakref
from dataclasses import dataclass, replace

import numpy as np

from dispersio.arrays import Floats
from dispersio.engine.solver import Solver
from dispersio.engine.state import FULL_HESSIAN
from dispersio.model.estimate import Estimate

_STEP = 1e-3  # standard errors


@dataclass(frozen=True, slots=True)
class Curvature:
    covariance: Floats  # of all the parameters; the mean's are independent of the rest
    slopes: Floats  # (direction, width, width): of the mean's block, along independent directions one SE long


_measured: "weakref.WeakKeyDictionary[Estimate, Curvature]" = weakref.WeakKeyDictionary()


def curvature_of(estimate: Estimate) -> Curvature:
    """For a model that is `like_lmer`."""
    if estimate not in _measured:
        _measured[estimate] = _measure(estimate)
    return _measured[estimate]


def with_full_covariance(estimate: Estimate) -> Estimate:
    """The estimate with a covariance that is exact for every parameter."""
    return replace(estimate, covariance=curvature_of(estimate).covariance) if estimate.model.like_lmer else estimate


def with_reported_covariance(estimate: Estimate) -> Estimate:
    """The estimate with the covariance that errors of predictions use: as in lme4, gaussian variances are known."""
    if not estimate.model.like_lmer:
        return estimate
    own, covariance = estimate.model.mean.own, np.zeros_like(estimate.covariance)
    covariance[own, own] = estimate.covariance[own, own]
    return replace(estimate, covariance=covariance)


def _measure(estimate: Estimate) -> Curvature:
    model, parameters = estimate.model, estimate.parameters
    own, width, y = model.mean.own, model.mean.engine.width, model.engine_response(estimate.y)
    skipped = width if model.options.reml else 0
    solver = Solver(model.problem(model.options.reml))
    found = solver.fit(y, parameters[skipped:].copy(), FULL_HESSIAN).covariance
    variances = np.zeros_like(estimate.covariance)
    variances[width:, width:] = found[width - skipped :, width - skipped :]
    root = replace(estimate, covariance=variances).covariance_root
    coefficients, slopes = estimate.covariance[own, own], np.zeros((root.shape[1], width, width))

    def covariance_at(point: Floats) -> Floats:
        solver.evaluate(y, point[skipped:].copy())
        if not skipped:
            return np.asarray(np.linalg.inv(solver.information()[own, own]))
        units = model.mean.engine.units
        assert units is not None
        return solver.flat_covariance(len(model.terms)) / units / units[:, None]

    for j, direction in enumerate(root.T if width else ()):
        step = _STEP / max(1.0, np.abs(direction).max())
        slopes[j] = covariance_at(parameters + step * direction) - covariance_at(parameters - step * direction)
        slopes[j] /= 2 * step
    variances[own, own] = coefficients
    return Curvature(variances, slopes)
