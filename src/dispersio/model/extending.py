"""The likelihood of a model that differs a little from a fitted one, without the cost of a whole fit."""

import math
from dataclasses import dataclass
from typing import Any

from dispersio.arrays import Floats
from dispersio.engine.solver import Solver
from dispersio.engine.state import NO_ERRORS
from dispersio.model.estimate import Estimate
from dispersio.model.fitting import fit_model, respecified
from dispersio.model.model import MEAN, Model
from dispersio.model.predictors import fixed_predictor
from dispersio.model.starts import first_start, set_level, warm_start

_TOLERANCE = 1e-5  # in twice the log-likelihood


@dataclass(frozen=True, slots=True)
class Extension:
    loglik: float
    n_parameters: int
    nobs: int
    converged: bool


def extend(base: Estimate, keyword: str, value: Any) -> Extension:
    """Climb from the fit's own peak with one setting changed. A separated coefficient is left large, not infinite."""
    whole = model = respecified(base, **{keyword: value})
    rows, count = model.design.nobs, model.n_parameters
    if rows != base.nobs:
        return Extension(math.nan, count, rows, False)
    if not model.linear:
        for predictor, basis in enumerate(base.model.bases):
            if basis is not None and basis.limit is not None and (predictor != MEAN or model.unbounded):
                model = model.with_limit(predictor, basis.limit)
        start = _carried_over(base, model)
        found = Solver(model.problem()).fit(model.observed.y, start, NO_ERRORS, tolerance=_TOLERANCE)
        nested = model.link is base.model.link
        if (found.converged and found.loglik > base.loglik - 1e-3) or not nested:
            return Extension(found.loglik, count, rows, found.converged)
    fitted = fit_model(whole)
    return Extension(fitted.loglik, count, rows, fitted.converged)


def _carried_over(base: Estimate, model: Model) -> Floats:
    start, relinked = first_start(model), model.link is not base.model.link
    if relinked and not model.unbounded:
        return start
    for predictor, (old, new) in enumerate(zip(base.model.bases, model.bases, strict=True)):
        if old is None or new is None:
            continue
        if old.columns is None and new.columns is None:
            start[new.own] = base.parameters[old.own]
        elif not (relinked and predictor == MEAN) and not base.pinned[old.own].any():
            set_level(start, new, fixed_predictor(old, base.parameters))
    for term in model.terms:
        same = (t for t in base.model.terms if (t.group, t.predictor) == (term.group, term.predictor))
        own = start[term.own]
        own *= 0.5  # what is added is usually small
        if (old_term := next((t for t in same if t.names == term.names[: len(t.names)]), None)) is not None:
            kept = len(own) if old_term.names == term.names else 1
            own[:kept] = base.parameters[old_term.own][:kept]
    return warm_start(model, start)
