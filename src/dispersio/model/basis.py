"""One predictor's coefficients: how they follow from the engine's parameters, and which have no finite value."""

from dataclasses import dataclass

import numpy as np

from dispersio.arrays import Floats, Mask
from dispersio.engine.problem import Predictor
from dispersio.engine.rows import AT_LIMIT
from dispersio.formula import Part
from dispersio.model.conditioning import Conditioned, condition
from dispersio.model.sparse import layers_of

INTERCEPT = ("(Intercept)",)
SATURATED = 100.0  # a predictor this far out stands for an infinite one


@dataclass(slots=True)
class Limit:
    """The likelihood rises for ever along `direction`, which takes some rows' predictor to infinity."""

    direction: Floats  # by coefficient
    sides: Floats  # by row: -1, 0 or +1

    def sides_of(self, matrix: Floats) -> Floats:
        """Where `direction` takes each column of `matrix` (a combination of the coefficients): -1, 0 or +1."""
        along = self.direction @ matrix
        return np.where(np.abs(along) > 1e-6 * (np.abs(self.direction) @ np.abs(matrix)), np.sign(along), 0.0)


@dataclass(slots=True)
class Basis:
    part: Part | None  # None for a constant with no formula
    engine: Predictor
    columns: Conditioned | None = None  # None for a constant
    first: int = 0  # its first parameter
    origin: Floats | float = 0.0  # coefficients = origin + scale × (the engine's, transformed)
    scale: float = 1.0
    aliased: Mask | None = None
    limit: Limit | None = None

    @property
    def names(self) -> tuple[str, ...]:
        return INTERCEPT if self.part is None else self.part.names

    @property
    def own(self) -> slice:
        return slice(self.first, self.first + self.engine.width)

    @property
    def rank(self) -> int:
        """The coefficients that count as estimated. Infinite ones do."""
        if self.part is None:
            return self.engine.width
        return len(self.part.names) - (0 if self.aliased is None else int(self.aliased.sum()))

    def finite(self, parameters: Floats) -> Floats:
        """Coefficients (..., column) that give the right predictor wherever that is estimable and finite."""
        values = parameters[..., self.own]
        if self.columns is None:
            if not self.engine.width:
                return np.full((*parameters.shape[:-1], 1), self.origin)
            if self.engine.bend:
                values = 2 * self.engine.bend * np.log(np.sinh(np.clip(np.abs(values), AT_LIMIT, 350)))
        elif self.columns.transform is not None:
            values = values @ self.columns.transform.T
        return values * self.scale + self.origin

    def jacobian(self, parameters: Floats) -> Floats:
        """(column, own parameter): the slopes of `finite`."""
        if self.columns is not None and self.columns.transform is not None:
            return self.scale * self.columns.transform
        if self.engine.bend:
            value = parameters[self.first]
            return np.array([[2 * self.engine.bend / np.tanh(value) if value else 0.0]])
        return self.scale * np.eye(len(self.names), self.engine.width)

    def lost(self, parameters: Floats) -> Floats | None:
        """By coefficient: 0 if it is estimated, ±inf if it is infinite, NaN if the data say nothing. None if all 0."""
        if self.engine.bend and parameters[self.first] == 0:
            return np.array([-np.inf * self.engine.bend])
        if self.columns is None or self.columns.null is None:
            return None
        result = np.zeros(len(self.names))
        if self.limit is not None:
            free = self.columns.null
            if self.aliased is not None and self.columns.aliased is not None:
                free = free[~self.aliased[self.columns.aliased]]
            result[free.any(axis=0)] = np.nan
            running = self.limit.direction != 0
            result[running] = np.inf * self.limit.direction[running]
        if self.aliased is not None:
            result[self.aliased] = np.nan
        return result

    def beyond(self, matrix: Floats) -> Floats | float:
        """For each column of `matrix` (a combination of the coefficients), what `lost` gives for a coefficient."""
        if self.columns is None or self.columns.null is None:
            return 0.0
        null = self.columns.null
        result = np.where((np.abs(null @ matrix) > 1e-7 * (np.abs(null) @ np.abs(matrix))).any(axis=0), np.nan, 0.0)
        if self.limit is not None:
            sides = self.limit.sides_of(matrix)
            result[sides != 0] = np.inf * sides[sides != 0]
        return result


def constant_basis(bend: int = 0, part: Part | None = None) -> Basis:
    return Basis(part, Predictor(1, bend=bend))


def basis_of(part: Part, informative: Mask | None, limit: Limit | None = None, bend: int = 0) -> Basis:
    """Aliasing is judged on the `informative` rows. The rows that a `limit` saturates get a constant predictor."""
    if bend and part.names == INTERCEPT and limit is None:
        return Basis(part, Predictor(1, offset=part.offset, bend=bend))
    columns = condition(part.matrix if informative is None else part.matrix * informative)
    aliased, offset = None, part.offset
    if columns.aliased is not None:
        aliased = np.isin(np.arange(len(part.names)), columns.aliased)
    if limit is not None:
        inside = limit.sides == 0
        columns = condition(part.matrix * (inside if informative is None else inside & informative))
        offset = np.where(inside, 0.0 if offset is None else offset, SATURATED * limit.sides)
    matrix = columns.matrix
    if informative is not None:  # such rows count for nothing, but must stay within the link's range
        whole = part.matrix if columns.transform is None else columns.transform.T @ part.matrix
        matrix = whole if limit is None else whole * (limit.sides == 0)
    engine = Predictor(len(matrix), matrix if len(matrix) else None, columns.units, offset, 0, layers_of(matrix))
    return Basis(part, engine, columns, aliased=aliased, limit=limit)
