"""Where the search starts."""

import math
from collections.abc import Iterator

import numpy as np

from dispersio.arrays import Floats, Mask
from dispersio.model.basis import Basis
from dispersio.model.effects import lower_by_columns
from dispersio.model.model import DISPERSION, ZERO, Model

_SD = 0.5
_TILTED_COLUMNS = 4
_MANY_ROWS = 20_000


def set_level(start: Floats, basis: Basis, level: Floats | float) -> None:
    """Bring the predictor as close as it can come to `level`."""
    engine = basis.engine
    if engine.offset is not None:
        level = level - engine.offset
    if basis.columns is not None:
        start[basis.own] = basis.columns.regress(np.broadcast_to(level, basis.columns.matrix.shape[1]))
    elif engine.width:
        level = level if isinstance(level, float) else float(level.mean())
        start[basis.first] = math.asinh(math.exp(level / (2 * engine.bend))) if engine.bend else level


def _rough_means(model: Model) -> Floats:
    """Each row's response, pulled inside the range of the mean."""
    y, family = model.observed.y, model.family
    if family.has_trials:
        return (y + 0.5) / (model.observed.sizes + 1)
    if family.support == "real":
        return np.asarray(np.maximum(y, 0.1 * np.abs(y).mean()))
    average = y.sum() / len(y) or 1.0
    if model.likelihood.zero_part:
        y = np.where(y > 0, y, average)
    return y + float(0.5 * min(average, 1.0) if family.discrete else 0.1 * average * (family.support == "non_negative"))


def first_start(model: Model) -> Floats:
    start, observed, spread = np.zeros(model.parameter_count), model.observed, _SD
    if model.unbounded:
        set_level(start, model.mean, model.link.forward(_rough_means(model)))
    elif not model.linear:  # only a flat start is sure to keep every mean in range
        mean = _rough_means(model).mean(keepdims=True)
        level = model.link.forward(mean)
        set_level(start, model.mean, float(level[0]))
        spread = 0.1 * abs(float(mean[0] / model.link.slope(level)[0]))
    if zero := model.bases[ZERO]:
        chance = min(max(np.mean(observed.y == 0) * (1.0 if model.likelihood.hurdle else 0.5), 0.02), 0.95)
        set_level(start, zero, math.log(chance / (1 - chance)))
    shapes = model.family.shapes
    if model.linear:
        typical = 1.0 if observed.size is None else float(observed.size.mean())
        values: tuple[float, ...] = (math.sqrt(typical) * (0.7 if model.terms else 1.0),)
    elif shapes:
        y, size = observed.y, observed.sizes
        kept = y > 0 if model.likelihood.zero_part and y.any() else slice(None)
        values = model.family.start_shapes(y[kept], size[kept])
    for k, shape in enumerate(model.likelihood.shapes):
        basis = model.bases[DISPERSION + k]
        assert basis is not None
        set_level(start, basis, shape.predictor(values[k] if k < len(shapes) else spread**2))
    for term in model.terms:
        width, sd = len(term.names), spread if term.predictor == 0 else _SD
        first = term.first
        for column in range(width):
            start[first] = sd if column == 0 else 0.6 * sd
            first += width - column
    return start


def warm_start(model: Model, parameters: Floats) -> Floats:
    """These parameters, moved off any boundary: the slope there is 0 wherever the peak is."""
    start, cold = parameters.copy(), first_start(model)
    folded = [basis.first for basis in model.bases if basis and basis.engine.bend]
    for term in model.terms:
        rows, columns = lower_by_columns(len(term.names))
        folded += (term.first + np.flatnonzero(rows == columns)).tolist()
        if term.serial:
            start[term.first + 1] = np.clip(start[term.first + 1], -2, 2)
    for p in folded:
        if abs(start[p]) < 0.1 * cold[p]:
            start[p] = 0.3 * cold[p]
    return start


def other_starts(model: Model, first: Floats, found: Floats) -> Iterator[Floats]:
    """Starts towards the other peaks of a zero-inflated likelihood.

    Zeros can be laid to the zero part or to the count part, and the extra ones to either end of each predictor.
    """
    zero = model.bases[ZERO]
    assert zero is not None
    share = min(max(float(np.mean(model.observed.y == 0)), 0.02), 0.98)
    for chance in (0.95 * share, 0.05 * share):
        start = first.copy()
        set_level(start, zero, math.log(chance / (1 - chance)))
        yield start
    if zero.columns is None or zero.engine.matrix is None:
        return
    matrix = zero.columns.matrix
    tilts = [-(found[zero.own] @ matrix)]
    if model.design.nobs < _MANY_ROWS:
        varying = [column for column in matrix if np.ptp(column) > 1e-6 * np.abs(column).max()]
        tilts += [sign * column for column in varying[:_TILTED_COLUMNS] for sign in (1, -1)]
    for tilt in tilts:
        if spread := tilt.std():
            for strength, chance in ((2.0, 0.3 * share), (6.0, 1e-3)):
                start = warm_start(model, found)
                set_level(start, zero, math.log(chance / (1 - chance)) + strength * (tilt - tilt.mean()) / spread)
                yield start


def serial_starts(model: Model, first: Floats, pinned: Mask) -> Iterator[Floats]:
    """An AR(1) variance that is 0 at one correlation need not be at another."""
    for term in model.terms:
        if term.serial and pinned[term.first]:
            for correlation in (-0.9, 0.9):
                start = first.copy()
                start[term.first + 1] = math.atanh(correlation)
                yield start
