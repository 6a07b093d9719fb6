"""Find a model's highest likelihood, or the limiting model where that lies at infinity."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from dispersio.arrays import Floats, Mask
from dispersio.engine.problem import Solution
from dispersio.engine.solver import Solver
from dispersio.engine.state import FULL_HESSIAN, INFORMATION_ONLY, NO_ERRORS
from dispersio.errors import DispersioError
from dispersio.model.basis import Limit
from dispersio.model.model import DISPERSION, MEAN, ZERO, Model
from dispersio.model.predictors import fixed_predictor
from dispersio.model.separation import find_limit
from dispersio.model.starts import first_start, other_starts, serial_starts, warm_start

_LOOSE = 200.0  # a standard error this large in a predictor means a direction in which the likelihood is flat
_FAR = 10.0  # beyond this a zero or dispersion predictor may be on its way to infinity


def maximise(model: Model, start: Floats | None = None) -> tuple[Model, Solution]:
    first, solution = model, _highest_peak(model, start)
    if solution.converged and not loose(model, solution).any():
        _refuse_collapse(model, solution)
        return model, solution
    model, solution = _settle(model, solution)
    if not solution.converged and model.terms and not model.linear and not model.clipped and model.problem().nodes == 1:
        clipped = replace(first, clipped=True)
        other, found = _settle(clipped, _highest_peak(clipped, None))
        if found.converged or not math.isfinite(solution.loglik):
            model, solution = _unclipped(other, found) or (other, found)
    _refuse_collapse(model, solution)
    if not math.isfinite(solution.loglik) and not model.unbounded:
        raise DispersioError(
            f"No coefficients were found that keep every mean of {model.design.response.name} within the range of the "
            f"{model.family.name} family under the {model.link.name} link. Check the offset and the intercept, or use "
            f'link="{model.family.scale}".'
        )
    return model, solution


def _unclipped(model: Model, solution: Solution) -> tuple[Model, Solution] | None:
    """The usual approximation's own peak, if it has one beside the clipped fit."""
    usual = replace(model, clipped=False)
    found = climb(usual, Solver(usual.problem()), warm_start(usual, solution.parameters))
    return (usual, found) if found.converged and not loose(usual, found).any() else None


def _refuse_collapse(model: Model, solution: Solution) -> None:
    """A bounded shape's predictor goes flat near its bound, so that search can seem to have converged."""
    for shape, basis in zip(model.family.shapes, model.bases[DISPERSION:], strict=False):
        if basis is None or not basis.engine.width or (solution.converged and shape.bounds is None):
            continue
        values = shape.value(np.clip(fixed_predictor(basis, solution.parameters), -700, 700)) / model.scale
        rows = np.broadcast_to((values < shape.safe[0]) | (values > shape.safe[1]), model.design.nobs)
        if rows.any():
            where = "" if rows.all() else f" in {model.design.name_rows(rows)}"
            raise DispersioError(
                f"The likelihood of {model.design.response.name} has no maximum: it keeps rising as {shape.name} "
                f"moves towards the end of its range{where}, because {shape.collapse}."
            )


def _settle(model: Model, solution: Solution) -> tuple[Model, Solution]:
    """Move to the limiting model wherever a predictor is on its way to infinity, and try other starts if need be."""
    for last_round in (False, True):
        for predictor in (MEAN, ZERO, DISPERSION, MEAN, ZERO):
            if solution.converged and not loose(model, solution).any():
                return model, solution
            for limit, certain in _limits_of(model, solution, predictor):
                limiting = model.with_limit(predictor, limit)
                found = _highest_peak(
                    limiting, None if certain else _carried_over(model, solution, limiting, predictor)
                )
                if certain or found.loglik > solution.loglik - 1e-5:
                    model, solution = limiting, found
                    break
        if solution.converged or last_round:
            break
        solution = _retry(model, solution)
    return model, solution


def loose(model: Model, solution: Solution) -> Mask:
    """The parameters that the likelihood does not determine."""
    variances = solution.covariance.diagonal()
    if not variances.max(initial=0) * _largest_unit(model) ** 2 > _LOOSE**2:
        return np.zeros(len(variances), bool)
    units = np.ones(len(variances))
    for basis in model.bases:
        if basis is not None and basis.engine.units is not None:
            units[basis.own] = basis.engine.units
    if not model.unbounded and not model.linear:
        for term in model.terms:
            units[term.own] = 0
    return np.asarray(variances * units**2 > _LOOSE**2)


def _largest_unit(model: Model) -> float:
    units = [
        unit
        for basis in model.bases
        if basis and basis.engine.units is not None
        for unit in basis.engine.units.tolist()
    ]
    return float(max([*units, 1.0]))


def climb(model: Model, solver: Solver, start: Floats) -> Solution:
    """One search, to a solution with the covariance that the model's standard errors use."""
    y = model.engine_response(model.observed.y)
    if model.options.reml and model.mean.engine.width:
        return _climb_restricted(model, solver, y, start)
    if not model.like_lmer:
        return solver.fit(y, start, FULL_HESSIAN)
    solution = solver.fit(y, start, INFORMATION_ONLY)
    own = model.mean.own
    solution.covariance[own], solution.covariance[:, own] = 0, 0
    solution.covariance[own, own] = np.linalg.inv(solver.information()[own, own])
    return solution


def _climb_restricted(model: Model, solver: Solver, y: Floats, start: Floats) -> Solution:
    """Search without the mean's coefficients, then put them back among the parameters."""
    width, units = model.mean.engine.width, model.mean.engine.units
    assert units is not None
    solution = solver.fit(y, start[width:].copy(), NO_ERRORS)
    covariance = np.zeros((model.parameter_count,) * 2)
    covariance[width:, width:] = solution.covariance
    covariance[:width, :width] = solver.flat_covariance(len(model.terms)) / units / units[:, None]
    solution.parameters = np.concatenate([solution.effects.pop()[:, 0] / units, solution.parameters])
    solution.pinned = np.concatenate([np.zeros(width, bool), solution.pinned])
    solution.covariance = covariance
    return solution


def _highest_peak(model: Model, start: Floats | None) -> Solution:
    solver = Solver(model.problem(model.options.reml))
    first = first_start(model) if start is None else start
    best = climb(model, solver, first)
    if start is not None and not math.isfinite(best.loglik):
        best = climb(model, solver, first := first_start(model))
    others = other_starts(model, first, best.parameters) if _may_have_other_peaks(model, best) else iter(())
    top, leader = best.loglik + 1e-4, None
    for other in itertools.chain(others, serial_starts(model, first, best.pinned)):
        rival = (
            climb(model, solver, other)
            if model.linear
            else solver.fit(model.observed.y, other, NO_ERRORS, tolerance=1e-4)
        )
        if rival.loglik > top:
            top, leader = rival.loglik, rival.parameters
    if leader is not None:
        rival = climb(model, solver, warm_start(model, leader))
        best = rival if rival.loglik > top - 1e-4 else climb(model, solver, leader)
    return best


def _may_have_other_peaks(model: Model, solution: Solution) -> bool:
    zero = model.bases[ZERO]
    if zero is None or model.likelihood.hurdle or not zero.engine.width or zero.limit or model.observed.y.all():
        return False
    if not solution.converged:
        return model.unbounded  # under any other link it has run into the edge of the range, as the others would
    if zero.engine.width > 1 or solution.pinned.any():
        return True
    return bool(solution.parameters[zero.first] ** 2 < 64 * solution.covariance[zero.first, zero.first])


def _retry(model: Model, failed: Solution) -> Solution:
    solver, best = Solver(model.problem(model.options.reml)), failed
    cold = first_start(model)
    variances = np.arange(len(cold)) >= model.mean.engine.width
    starts = [
        warm_start(model, failed.parameters),
        *(np.where(variances, factor * cold, cold) for factor in (0.3, 2.5)),
    ]
    for start in starts:
        found = climb(model, solver, start)
        if found.loglik > best.loglik - 1e-6 * found.converged:
            best = found
        if best.converged:
            break
    return best


def _engine_predictor(model: Model, solution: Solution, predictor: int) -> Floats:
    basis = model.bases[predictor]
    assert basis is not None and basis.engine.matrix is not None
    fixed = solution.parameters[basis.own] @ basis.engine.matrix
    return fixed if basis.engine.offset is None else fixed + basis.engine.offset


def _limits_of(model: Model, solution: Solution, predictor: int) -> Iterator[tuple[Limit, bool]]:
    """New limits for this predictor, and whether the response alone proves each; if not, the likelihood must."""
    basis, observed = model.bases[predictor], model.observed
    if basis is None or basis.engine.matrix is None:
        return
    eta = _engine_predictor(model, solution, predictor)
    drifting = (eta > _FAR) * 1.0 - (eta < -_FAR)
    informative, zeros = model.informative_rows(predictor), None
    if predictor == MEAN:
        if not model.unbounded and (model.link.name, model.family.scale) != ("log", "logit"):
            return
        lowest, highest = model.family.at_bounds(observed.y, observed.sizes)
        proven = (highest & model.unbounded) * 1.0 - lowest
        # A truncated count can have a mean of 0 and still exceed 1: it is then a log-series count.
        edges = (-_FAR, 0, math.inf) if model.family.truncated else ()
        choices = [(proven, True)] + [(np.minimum(-1.0 * (eta < edge), proven), False) for edge in edges]
    elif predictor == ZERO and model.likelihood.hurdle:
        choices = [(np.where(observed.y == 0, 1.0, -1.0), True)]
    else:
        choices = [(drifting if predictor == ZERO else drifting * (drifting == -model.family.shapes[0].bend), False)]
        if model.mean.limit is not None and not model.family.truncated:
            zeros = model.mean.limit.sides < 0  # whatever the other predictors are
            informative = ~zeros if informative is None else informative & ~zeros
    known = 0 if basis.limit is None else np.count_nonzero(basis.limit.sides)
    for sides, certain in choices:
        limit = find_limit(basis, sides, informative)
        if limit is not None and zeros is not None and basis.part is not None:
            limit.sides[zeros] = limit.sides_of(basis.part.matrix[:, zeros])
        if limit is not None and np.count_nonzero(limit.sides) > known:
            yield limit, certain


def _carried_over(model: Model, solution: Solution, limiting: Model, predictor: int) -> Floats | None:
    """A start for the limiting model that keeps to the same peak."""
    old, new = model.bases[predictor], limiting.bases[predictor]
    if old is None or old.engine.matrix is None or new is None or new.columns is None:
        return None
    own = new.columns.regress(solution.parameters[old.own] @ old.engine.matrix)
    return warm_start(limiting, np.r_[solution.parameters[: old.first], own, solution.parameters[old.own.stop :]])
