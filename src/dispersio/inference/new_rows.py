"""The linear predictors of rows to predict, and how uncertain each is."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from dispersio.arrays import Floats
from dispersio.formula import NewDesign, RandomTerm
from dispersio.model import Distribution, Estimate
from dispersio.model.curvature import with_reported_covariance
from dispersio.model.effects import Effects, by_row
from dispersio.model.model import DISPERSION, MEAN, ZERO
from dispersio.model.predictors import fixed_predictor, integrated_olre_modes
from dispersio.model.uncertainty import EffectUncertainty, Loads

_STEP = 1e-4


@dataclass(slots=True)
class Varying:
    """A value for each row, and its slopes along `Estimate.covariance_root`."""

    value: Floats  # (rows,)
    slopes: Floats  # (direction, rows)


class NewRows:
    """The complete rows of new data, or the rows fitted. With `conditional`, known groups bring their effects.

    Only the rows fitted can bring their OLRE, and they do so with `own_olre`.
    """

    def __init__(self, estimate: Estimate, newdata: Any, conditional: bool, own_olre: bool = False) -> None:
        self.estimate, self.model = with_reported_covariance(estimate), estimate.model
        self.fitted, self.conditional = newdata is None, conditional
        self._own_olre = own_olre and conditional and self.fitted
        self.design = _design_for(estimate, newdata, conditional)
        self.count = int(self.design.complete.sum())
        self._parts = (self.design.mean, self.design.zero, self.design.dispersion, None)
        self._root = self.estimate.covariance_root
        shapes = range(DISPERSION, DISPERSION + len(self.model.family.shapes))
        self.predictors = {k: self._fixed(k) for k in (MEAN, ZERO, *shapes) if self.model.bases[k] is not None}
        self._known: dict[int, Loads] = {MEAN: [], ZERO: []}
        self._row_variance: Floats | float = 0.0
        if conditional:
            self._add_known_effects()

    def _fixed(self, k: int) -> Varying:
        basis, part = self.model.bases[k], self._parts[k]
        assert basis is not None
        value = fixed_predictor(basis, self.estimate.parameters, None if self.fitted else part)
        root = self.estimate.coefficient_root(k).T
        slopes = root @ part.matrix if part is not None and basis.part is not None else root
        return Varying(np.broadcast_to(value, self.count), np.broadcast_to(slopes, (len(root), self.count)))

    def _rows_of(self, term: Effects) -> RandomTerm:
        if term.is_olre and not self._own_olre:
            return replace(term.source, codes=np.full(self.count, -1, np.int32))
        part = self._parts[term.predictor]
        assert part is not None
        if not self.fitted:
            return next(new for new in part.random if (new.group, new.names) == (term.group, term.names))
        return term.source if self.conditional else replace(term.source, codes=np.full(self.count, -1, np.int32))

    @cached_property
    def _uncertainty(self) -> EffectUncertainty:
        return EffectUncertainty(self.estimate)

    def _add_known_effects(self) -> None:
        for t, term in enumerate(self.model.terms):
            rows, eta = self._rows_of(term), self.predictors[term.predictor]
            if (rows.codes >= 0).any():
                eta.value = eta.value + by_row(rows, self.estimate.modes[t])
                eta.slopes = eta.slopes + by_row(rows, self._uncertainty.sensitivities[t])
                self._known[term.predictor] += self._uncertainty.loads(t, rows.codes, rows.matrix)
        if self._own_olre and self.model.olre_shape and self.estimate.olre_sd:
            estimate, eta = self.estimate, self.predictors[MEAN]
            modes, sd = integrated_olre_modes(self.model, estimate.parameters, estimate.given_groups, estimate.y)
            # A row's effect takes up all but this share of any change in the rest of its predictor.
            passed = (sd / estimate.olre_sd) ** 2
            eta.value, eta.slopes, self._row_variance = eta.value + modes, eta.slopes * passed, sd**2
            self._known[MEAN] = [(places, weights * passed) for places, weights in self._known[MEAN]]

    def known_covariance(self, first: int, second: int) -> Floats | float:
        """Between what the known groups' effects add to two predictors, with the parameters held fixed."""
        own = self._row_variance if first == second == MEAN else 0.0
        if not (self._known.get(first) and self._known.get(second)):
            return own
        return own + self._uncertainty.covariance(self._known[first], self._known[second])

    def unknown_variance(self, k: int, olre: bool, parameters: Floats | None = None) -> Floats:
        """Of the effects in a predictor that no data speak of: those of new groups and, with `olre`, each row's."""
        parameters = self.estimate.parameters if parameters is None else parameters
        total = np.zeros(self.count)
        for term in self.model.terms:
            if term.predictor == k and (olre or not term.is_olre):
                rows, loading = self._rows_of(term), term.loading(parameters)
                weights = loading.T if rows.matrix is None else loading.T @ rows.matrix
                total += (weights**2).sum(axis=0) * (rows.codes < 0)
        if olre and k == MEAN and (basis := self.model.olre_shape) and not self._own_olre:
            total += np.sinh(parameters[basis.first]) ** 2
        return total

    def spread(self, k: int) -> Varying:
        """The unknown variance, OLRE included."""
        at, slopes = self.estimate.parameters, np.zeros((self._root.shape[1], self.count))
        for j, direction in enumerate(self._root.T):
            step = _STEP / max(1.0, np.abs(direction).max())
            above, below = (self.unknown_variance(k, True, at + h * direction) for h in (step, -step))
            slopes[j] = (above - below) / (2 * step)
        return Varying(self.unknown_variance(k, True), slopes)

    def distribution(self, values: dict[int, Floats], size: Floats) -> Distribution:
        shapes = tuple(eta for k, eta in values.items() if k >= DISPERSION)
        return Distribution(self.model.family, self.model.link, size, values[MEAN], values.get(ZERO), shapes)


def _design_for(estimate: Estimate, newdata: Any, groups: bool) -> NewDesign:
    design, olre = estimate.design, estimate.model.olre_name
    if newdata is None:
        return NewDesign(design.mean, design.zero, design.dispersion, np.ones(design.nobs, bool), design.row_labels)
    formula = design.plan.mean
    bars = tuple(bar for bar in formula.bars if bar.group != olre or bar.effects.products)
    if len(bars) < len(formula.bars):  # a new row has an effect of its own, so it needs no label for it
        design = replace(design, plan=replace(design.plan, mean=replace(formula, bars=bars)))
    return design.replay(newdata, groups=groups)
