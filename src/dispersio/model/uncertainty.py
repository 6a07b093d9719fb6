"""How uncertain the random effects are: given the parameters, and through them."""

from functools import cached_property
from typing import Any

import numpy as np

from dispersio.arrays import Floats, Ints
from dispersio.engine.solver import Solver
from dispersio.model.estimate import Estimate

_STEP = 1e-3  # standard errors
_SOLVED_AT_ONCE = 2**22  # numbers

Loads = list[tuple[Ints, Floats]]


class EffectUncertainty:
    """The effects' conditional covariance is Λ H⁻¹ Λ'. Belongs to one thread."""

    def __init__(self, estimate: Estimate) -> None:
        self._estimate, self._model = estimate, estimate.model
        self._solver = Solver(self._model.problem())
        self._y = self._model.engine_response(estimate.y)
        self._solver.evaluate(self._y, estimate.parameters)
        rows, columns, self._known = self._solver.selected_inverse()
        self._keys = columns.astype(np.int64) * self._solver.effect_count + rows  # ascending
        self._index = self._solver.effect_index()

    def loads(self, term: int, codes: Ints, matrix: Floats | None) -> Loads:
        """The sums Σ matrix[k] b[k, codes] over one term's effects, as places in u and weights. Codes of -1 give 0."""
        loading = self._model.terms[term].loading(self._estimate.parameters)
        weights = loading.T @ (np.ones((1, len(codes))) if matrix is None else matrix) * (codes >= 0)
        return list(zip(self._index[term][:, codes], weights, strict=True))

    def covariance(self, first: Loads, second: Loads) -> Floats | float:
        """Row by row, between two such sums, with the parameters held fixed. Add lists to sum over terms."""
        result: Any = 0.0
        for places, weights in first:
            for other_places, other_weights in second:
                result = result + weights * other_weights * self._inverse(places, other_places)
        return result  # type: ignore[no-any-return]

    def _inverse(self, first: Ints, second: Ints) -> Floats:
        low, high, size = np.minimum(first, second), np.maximum(first, second), self._solver.effect_count
        keys = low.astype(np.int64) * size + high
        at = np.minimum(np.searchsorted(self._keys, keys), len(self._keys) - 1)
        values: Floats = self._known[at]
        missing = np.flatnonzero(self._keys[at] != keys)  # levels that never met in the data
        columns, which = np.unique(high[missing], return_inverse=True)
        batch = max(1, _SOLVED_AT_ONCE // size)
        for start in range(0, len(columns), batch):
            some = columns[start : start + batch]
            axes = np.zeros((len(some), size))
            axes[np.arange(len(some)), some] = 1
            here = (which >= start) & (which < start + batch)
            values[missing[here]] = self._solver.solve(axes)[which[here] - start, low[missing[here]]]
        return values

    @cached_property
    def sensitivities(self) -> list[Floats]:
        """For each term, (direction, width, levels): the modes' slopes along `Estimate.covariance_root`."""
        estimate, terms = self._estimate, self._model.terms
        root = estimate.covariance_root
        result = [np.zeros((root.shape[1], *modes.shape)) for modes in estimate.modes]
        for j, direction in enumerate(root.T):
            step = _STEP / max(1.0, np.abs(direction).max())
            up, down = (self._solver.evaluate(self._y, estimate.parameters + h * direction)[2] for h in (step, -step))
            for slopes, term, above, below in zip(result, terms, up, down, strict=True):
                slopes[j] = term.transform @ (above - below) / (2 * step)
        self._solver.evaluate(self._y, estimate.parameters)
        return result
