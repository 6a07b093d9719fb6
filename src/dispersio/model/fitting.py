"""From a design to an estimate, and from an estimate to related ones."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from dispersio.arrays import Floats, Mask
from dispersio.engine.problem import Solution
from dispersio.errors import DispersioError
from dispersio.formula import Design, build_design
from dispersio.model.estimate import Estimate
from dispersio.model.flags import flags_of
from dispersio.model.maximising import loose, maximise
from dispersio.model.model import DISPERSION, Model, build_model
from dispersio.model.options import Options
from dispersio.model.response import observe, refuse_constant
from dispersio.model.starts import warm_start


def fit_formula(formula: str, data: Any, **keywords: Any) -> Estimate:
    """The keywords of `dispersio.fit`; and `response`, which stands in for the formula's."""
    return fit_model(_model_of(formula, data, **keywords))


def _model_of(
    formula: str,
    data: Any,
    *,
    zi: str | None = None,
    dispersion: str | float | None = None,
    weights: Any = None,
    response: Floats | None = None,
    **options: Any,
) -> Model:
    varying, held = (dispersion, None) if isinstance(dispersion, str) else (None, dispersion)
    chosen = Options(held_dispersion=held, **options)
    return build_model(build_design(formula, data, zi=zi, dispersion=varying, weights=weights), chosen, response)


def fit_design(design: Design, options: Options, response: Floats | None = None) -> Estimate:
    return fit_model(build_model(design, options, response))


def fit_model(model: Model, start: Floats | None = None) -> Estimate:
    refuse_constant(model.design, model.family, model.observed)
    return _estimate(*maximise(model, start))


def refit(estimate: Estimate, response: Floats) -> Estimate:
    """The same model for a new response, on the scale of `Estimate.y`. It keeps the design and starts warm."""
    model = estimate.model
    y = np.array(response, np.float64)
    if y.shape != (estimate.nobs,) or not np.isfinite(y).all():
        raise DispersioError(f"A new response needs one finite number for each of the {estimate.nobs:,} rows used.")
    if model.linear or model.likelihood.hurdle or any(basis and basis.limit for basis in model.bases):
        return fit_design(model.design, replace(model.options, family=model.family.name), y)  # its basis depends on y
    model = replace(model, observed=observe(model.design, model.family, y), own_response=False)
    return fit_model(model, warm_start(model, estimate.parameters) if estimate.runaway is None else None)


def settings_of(estimate: Estimate) -> dict[str, Any]:
    """The formula and the keywords of `fit_formula` that give this model. Weights are for the rows used."""
    model, design, options = estimate.model, estimate.design, estimate.model.options
    return {
        "formula": design.formula,
        "family": model.family.name,
        "link": options.link,
        "zi": design.zi_formula,
        "dispersion": options.held_dispersion or design.dispersion_formula,
        "weights": design.weights_name or design.weights,
        "olre": options.olre,
        "reml": options.reml,
        "quadrature": options.quadrature,
    }


def respecify(estimate: Estimate, **changes: Any) -> Estimate:
    """Another model of the same rows and response. `changes` replaces any of `settings_of`.

    A column that it brings in may have missing values: compare `nobs`.
    """
    return fit_model(respecified(estimate, **changes))


def respecified(estimate: Estimate, **changes: Any) -> Model:
    model, before = estimate.model, settings_of(estimate)
    settings = before | changes
    response = None if model.own_response else estimate.y
    same_design = all(settings[key] is before[key] for key in ("formula", "zi", "dispersion", "weights"))
    if not same_design:
        return _model_of(data=model.design.table, response=response, **settings)
    options = {key: settings[key] for key in ("family", "link", "olre", "reml", "quadrature")}
    return build_model(model.design, replace(model.options, **options), response)


def _estimate(model: Model, solution: Solution) -> Estimate:
    undetermined = loose(model, solution)
    loglik = math.nan if model.family.quasi else solution.loglik + model.loglik_shift(model.options.reml)
    flags, runaway = flags_of(model, solution, undetermined), None
    if solution.converged and undetermined.any():
        runaway = _runaway(model, solution, undetermined)
    estimate = Estimate(
        model, solution.parameters, solution.covariance, solution.pinned, solution.effects, loglik, flags, runaway
    )
    standard = model.link.name == model.family.scale and not model.family.scaled
    return _as_glm(estimate) if model.classical and not standard else estimate


def _runaway(model: Model, solution: Solution, undetermined: Mask) -> Floats | None:
    """The direction in which a shape runs to the edge of its range, with the coefficients that go with it."""
    for basis in model.bases[DISPERSION:]:
        if basis is not None and basis.columns is None and undetermined[basis.own].any():
            value, along = solution.parameters[basis.first], solution.covariance[basis.first]
            if abs(value) > 4:
                return np.asarray(along / along[basis.first] * np.sign(value) * undetermined)
    return None


def _as_glm(estimate: Estimate) -> Estimate:
    """As in R: expected information, a free scale from Pearson's statistic, and a likelihood from the deviance."""
    model, rows = estimate.model, estimate.given_modes
    observed, own, matrix = model.observed, model.mean.own, model.mean.engine.matrix
    parameters, covariance, loglik = estimate.parameters.copy(), np.zeros_like(estimate.covariance), estimate.loglik
    scale = estimate.pearson_dispersion if model.family.scaled else 1.0
    if matrix is not None:
        variance = replace(rows, shape_predictors=(np.zeros(1),) * len(rows.shape_predictors)).moments()[1]
        slope = model.link.slope(rows.eta) * (rows.size if model.family.has_trials else 1)
        weights = observed.multipliers * slope**2 / np.maximum(variance, 1e-300)
        covariance[own, own] = (
            np.linalg.pinv(matrix * weights @ matrix.T, 1e-300, hermitian=True) * scale / model.scale**2
        )
    if shape := model.bases[DISPERSION]:
        parameters[shape.first] = 0.5 * math.log(scale) - math.log(model.scale)
        covariance[shape.own, shape.own] = estimate.covariance[shape.own, shape.own]
        if model.family.support != "real":
            spread = np.log([estimate.deviance / observed.multipliers.sum()]) / 2
            loglik = float(observed.multipliers @ replace(rows, shape_predictors=(spread,)).log_density(observed.y))
    return replace(estimate, parameters=parameters, covariance=covariance, loglik=loglik)
