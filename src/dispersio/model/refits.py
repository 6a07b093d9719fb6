"""Many refits of one model, for the price of the engine's time alone."""

from dataclasses import dataclass, replace

import numpy as np

from dispersio.arrays import Floats, Mask
from dispersio.engine.solver import Solver
from dispersio.model.distribution import Distribution
from dispersio.model.estimate import Estimate
from dispersio.model.model import Model, build_model
from dispersio.model.predictors import distribution_at, integrated_olre_modes, pearson_residuals
from dispersio.model.starts import first_start, warm_start


@dataclass(frozen=True, slots=True)
class Refits:
    """Every array has a row for each response. A separated coefficient is large here, not infinite."""

    model: Model
    responses: Floats
    parameters: Floats
    effects: list[Floats]
    loglik: Floats
    converged: Mask

    def _modes(self) -> list[Floats]:
        pairs = zip(self.model.terms, self.effects, strict=True)
        return [values * term.transform if len(term.names) == 1 else term.transform @ values for term, values in pairs]

    def given_modes(self) -> Distribution:
        """As `Estimate.given_modes`."""
        rows = distribution_at(self.model, self.parameters, self._modes())
        if self.model.olre_shape is None:
            return rows
        return replace(rows, eta=rows.eta + integrated_olre_modes(self.model, self.parameters, rows, self.responses)[0])

    def pearson_chisq(self) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):  # in failed refits
            residuals = pearson_residuals(self.model, self.given_modes(), self.responses)
            return np.asarray(np.einsum("rn,rn->r", residuals, residuals))


class Refitter:
    """Fits an estimate's model to new responses, without errors. Make one for each thread.

    By default it keeps the estimate's separated rows at infinity, which suits responses simulated from that estimate.
    Responses from another model need `keep_limits=False`.
    """

    def __init__(self, estimate: Estimate, keep_limits: bool = True) -> None:
        model = estimate.model
        usable = estimate.converged and estimate.runaway is None
        limited = not keep_limits and any(basis and basis.limit for basis in model.bases)
        if limited or model.likelihood.hurdle:  # a hurdle's basis leaves out the rows that were 0
            options = replace(model.options, family=model.family.name)
            model, usable = build_model(model.design, options, estimate.y, every_row=True), False
        self._model = model
        self._skipped = model.mean.engine.width if model.options.reml else 0
        self._cold = first_start(model)[self._skipped :].copy()
        self._warm = warm_start(model, estimate.parameters)[self._skipped :].copy() if usable else self._cold
        self._solver = Solver(model.problem(model.options.reml))

    def __call__(self, responses: Floats) -> Refits:
        """`responses` is (count, rows), on the scale of `Estimate.y`."""
        model = self._model
        given = np.ascontiguousarray(model.engine_response(responses), np.float64)
        found = self._solver.fit_many(given, self._warm)
        if self._warm is not self._cold and not found.converged.all():
            failed = ~found.converged
            again = self._solver.fit_many(given[failed], self._cold)
            pairs = zip(
                (found.parameters, found.loglik, *found.effects, found.converged),
                (again.parameters, again.loglik, *again.effects, again.converged),
                strict=True,
            )
            for whole, some in pairs:
                whole[failed] = some
        parameters = found.parameters
        if self._skipped and model.mean.engine.units is not None:
            parameters = np.hstack([found.effects.pop()[..., 0] / model.mean.engine.units, parameters])
        loglik = found.loglik + model.loglik_shift(model.options.reml)
        return Refits(model, responses, parameters, found.effects, loglik, found.converged)
