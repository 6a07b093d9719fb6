"""The engine as Python sees it: the calls that run the kernels on one problem."""

import ctypes
import math
from typing import Any

import numpy as np

from dispersio.arrays import Floats
from dispersio.compiled.memory import Filled, address
from dispersio.engine.factor import solve_many
from dispersio.engine.problem import Solution, Solutions
from dispersio.engine.search import CONVERGED, Job, run_job
from dispersio.engine.state import FULL_HESSIAN, NO_ERRORS
from dispersio.engine.workspace import Workspace


class Solver(Workspace):
    """Belongs to one thread."""

    def _run(self, responses: Floats, start: Floats, searching: bool) -> tuple[Floats, Floats, Floats]:
        count, size, q = responses.size // self.problem.rows, self.parameter_count, self.effect_count
        results = np.zeros(count * (size + q + 2))
        at = address(results)
        job = Filled(
            Job,
            count=count,
            responses=address(responses),
            size=address(self.problem.size),
            weights=address(self.problem.weights),
            searching=searching,
            start=address(start),
            parameters=at,
            effects=at + 8 * count * size,
            outcomes=at + 8 * count * (size + q),
        )
        run_job(self._state.address, job.address)
        return results[: count * size], results[count * size : count * (size + q)], results[count * (size + q) :]

    def _configure(self, errors: int, tolerance: float, constraints: Floats | None) -> None:
        self._state.set_word("errors", errors)
        self._state.set_real("tolerance", tolerance)
        self._state.set_word("constraint_count", 0 if constraints is None else len(constraints))
        self._state.set_word("constraints", address(constraints))

    def fit(
        self,
        response: Floats,
        start: Floats,
        errors: int = FULL_HESSIAN,
        constraints: Floats | None = None,
        tolerance: float | None = None,
    ) -> Solution:
        """Maximise the likelihood. Each row of `constraints` keeps its product with the parameters as at `start`."""
        self._configure(errors, tolerance or (1e-9 if self.effect_count else 1e-13), constraints)
        parameters, effects, (loglik, decrement) = self._run(response, start, True)
        return Solution(
            parameters,
            float(loglik),
            self.by_term(effects),
            bool(
                abs(decrement) < max(CONVERGED, 2 * (tolerance or 0))
                and math.isfinite(loglik)
                and self._state.word("definite")
            ),
            self._view("pinned", self.parameter_count) > 0,
            self._square("covariance"),
            self._state.word("evaluations"),
        )

    def fit_many(self, responses: Floats, start: Floats, constraints: Floats | None = None) -> Solutions:
        """Fit each row of `responses` from the same start, without errors."""
        self._configure(NO_ERRORS, 0.1 * CONVERGED, constraints)
        parameters, effects, outcomes = self._run(responses, start, True)
        count, loglik = len(responses), outcomes[::2]
        converged = (np.abs(outcomes[1::2]) < CONVERGED) & np.isfinite(loglik)
        return Solutions(parameters.reshape(count, -1), loglik, self.by_term(effects.reshape(count, -1)), converged)

    def evaluate(self, response: Floats, parameters: Floats) -> tuple[float, Floats, list[Floats]]:
        """The log-likelihood, its gradient and the effects. The methods below then describe this point."""
        _, effects, outcomes = self._run(response, parameters, False)
        return float(outcomes[0]), -self._view("gradient", self.parameter_count), self.by_term(effects)

    def information(self) -> Floats:
        """For the mean's coefficients, the observed information with the variances held fixed."""
        return self._square("information")

    def effect_index(self) -> list[Any]:
        """For each term, (width, levels): the place of each effect in the vectors of `solve`."""
        return self.by_term(np.arange(self.effect_count))  # type: ignore[arg-type]

    def selected_inverse(self) -> tuple[Any, Any, Floats]:
        """The rows, columns and values of the lower triangle of H⁻¹, wherever two effects share a row of data."""
        state, q = self._state, self.effect_count
        starts, counts = (self._indices(name, q) for name in ("column_start", "column_count"))
        columns = np.repeat(np.arange(q), counts + 1)
        first = np.cumsum(counts + 1) - (counts + 1)
        positions = np.arange(len(columns)) + (starts - first)[columns]
        rows = self._indices("factor_rows", state.word("factor_size"))[positions]
        rows[first] = np.arange(q)
        return rows, columns, self._view("inverse", state.word("factor_size"))[positions]

    def _indices(self, name: str, size: int) -> Any:
        pointer = ctypes.cast(self._state.word(name), ctypes.POINTER(ctypes.c_int32))
        return np.ctypeslib.as_array(pointer, (size,))

    def flat_covariance(self, t: int) -> Floats:
        """H⁻¹ within a flat term, which comes last."""
        width = self.problem.terms[t].width
        axes = np.zeros((width, self.effect_count))
        own = slice(self._first_effect[t], self._first_effect[t] + width)
        axes[:, own] = np.eye(width)
        return self.solve(axes)[:, own]

    def solve(self, vectors: Floats) -> Floats:
        """Overwrite each row by H⁻¹ times it."""
        solve_many(self._state.address, address(vectors), len(vectors))
        return vectors
