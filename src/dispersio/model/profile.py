"""Profile likelihood: the highest likelihood with one quantity held, and where that has fallen by a given amount.

The engine holds linear combinations of its parameters. A coefficient is one already. An SD or a correlation becomes
one when its term is put in a basis where the effects of interest come first.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dispersio.arrays import Floats
from dispersio.engine.prior import STRONGEST_SERIAL
from dispersio.engine.solver import Solver
from dispersio.engine.state import NO_ERRORS
from dispersio.model.effects import lower_by_columns
from dispersio.model.estimate import Estimate
from dispersio.model.fitting import respecify
from dispersio.model.model import DISPERSION, Model, build_model
from dispersio.model.quantities import Quantity
from dispersio.model.starts import first_start, warm_start

_CLOSE = 2e-3  # in the root of the deviance; a last step of interpolation follows
_TOLERANCE = 1e-6
_MOST_FITS = 60
_FAR = 25.0  # in a log or a logit, as good as infinite
_HIGHER = 1e-3  # of log-likelihood: more than rounding

Hold = Callable[[float, Floats], tuple[Floats, Floats]]  # from a value and a guess to a start and the row held


def by_maximum_likelihood(estimate: Estimate) -> Estimate:
    return respecify(estimate, reml=False) if estimate.model.options.reml else estimate


def highest_loglik(estimate: Estimate) -> float:
    """R's `glm` reports a gamma likelihood that is not quite the maximum."""
    model = estimate.model
    if not model.classical or model.family.name != "gamma":
        return estimate.loglik
    return Solver(model.problem()).fit(estimate.y, estimate.parameters.copy(), NO_ERRORS).loglik


@dataclass(slots=True)
class _Path:
    """One quantity, as a coordinate that can be held."""

    model: Model
    peak: Floats  # the parameters there
    centre: float
    se: float
    hold: Hold
    bounds: tuple[float, float] = (-math.inf, math.inf)
    drift: Floats | None = None  # how the parameters move with the coordinate, near the peak
    kept: Callable[[float, Floats], bool] | None = None  # whether a solution still has the value held


class Profiler:
    """For a fit by maximum likelihood. Belongs to one thread."""

    def __init__(self, estimate: Estimate, cutoff: float) -> None:
        """The ends are where the root of the deviance, over the dispersion if `glm` would scale it, is `cutoff`."""
        model = estimate.model
        self._estimate, self._cutoff, self._y = estimate, cutoff, model.engine_response(estimate.y)
        self._scale = estimate.pearson_dispersion if model.family.quasi else 1.0
        self._model: Model | None = None
        self._tops: dict[bool, float] = {}
        self.found_higher = False

    def interval(self, quantity: Quantity, value: float) -> tuple[float, float]:
        """`value` is the quantity's estimate. An end is NaN where the fits along the way failed."""
        model = self._estimate.model
        shape = model.bases[DISPERSION]
        scaled = model.classical and shape is not None and quantity.predictor != DISPERSION
        self._also_held = np.eye(model.parameter_count)[[shape.first] if shape and scaled else []]
        if scaled not in self._tops:
            self._use(model)
            start = self._estimate.parameters.copy()
            self._tops[scaled] = self._solver.fit(self._y, start, NO_ERRORS, self._also_held if scaled else None).loglik
        self._top = self._tops[scaled]
        if quantity.term is not None:
            return self._of_term(quantity)
        basis = model.bases[quantity.predictor]
        assert basis is not None
        if basis.columns is None:
            return self._of_constant(quantity)
        if math.isnan(value):
            return math.nan, math.nan
        return self._of_infinite(quantity, value) if math.isinf(value) else self._of_coefficient(quantity)

    def _use(self, model: Model) -> None:
        if model is not self._model:
            self._model, self._solver = model, Solver(model.problem())
            self._floor = warm_start(model, np.zeros(model.parameter_count))

    def _linear_path(self, row: Floats, most_se: float, bounds: tuple[float, float]) -> _Path:
        estimate = self._estimate
        along = estimate.covariance @ row
        variance = float(row @ along)
        usable = 0 < variance < most_se**2
        se, drift = (math.sqrt(variance), along / variance) if usable else (min(most_se, 0.3), None)
        centre = float(row @ estimate.parameters)
        return _Path(estimate.model, estimate.parameters, centre, se, _holding(row), bounds, drift)

    def _of_coefficient(self, quantity: Quantity) -> tuple[float, float]:
        estimate = self._estimate
        basis, (j,) = estimate.model.bases[quantity.predictor], quantity.index
        assert basis is not None
        row = np.zeros(estimate.model.parameter_count)
        row[basis.own] = basis.jacobian(estimate.parameters)[j]
        path = self._linear_path(row, math.inf, (-math.inf, math.inf))
        shift = float(basis.finite(estimate.parameters)[j]) - path.centre
        return shift + self._end(path, -1), shift + self._end(path, 1)

    def _of_infinite(self, quantity: Quantity, value: float) -> tuple[float, float]:
        """A separated coefficient has one finite end, which lies in the model that has no limit."""
        old = self._estimate.model
        model = build_model(old.design, replace(old.options, family=old.family.name), self._estimate.y)
        basis, (j,), side = model.bases[quantity.predictor], quantity.index, int(np.sign(value))
        assert basis is not None and basis.part is not None
        row, start = np.zeros(model.parameter_count), first_start(model)
        row[basis.own] = basis.jacobian(start)[j]
        self._also_held = np.zeros((0, model.parameter_count))
        step = 1 / float(np.abs(basis.part.matrix[j]).max())
        path, end = _Path(model, start, float(row @ start), step, _holding(row)), math.nan
        self._use(model)
        for attempt in range(12):  # walk towards the infinite end until the likelihood is near its limit
            root, path.peak = self._root_at(path, path.centre, path.peak)
            if root < 0.5 * self._cutoff:
                end = self._end(path, -side, root) + float(basis.finite(start)[j] - row @ start)
                break
            path.centre += side * step * 1.6**attempt
        return (end, value) if side > 0 else (value, end)

    def _of_constant(self, quantity: Quantity) -> tuple[float, float]:
        """A shape, an integrated OLRE's SD, or the intercept that is a whole zero part."""
        model = self._estimate.model
        basis = model.bases[quantity.predictor]
        assert basis is not None
        bend = basis.engine.bend
        path = self._parameter_path(basis.first, (0.0, _FAR / 2) if bend else (-_FAR, _FAR))
        ends = np.array([self._end(path, -1), self._end(path, 1)])
        ends = np.where(ends >= path.bounds[1], np.inf, np.where(ends <= -_FAR, -np.inf, ends))
        with np.errstate(divide="ignore"):
            ends = (2 * bend * np.log(np.sinh(ends)) if bend else ends) + basis.origin
        if basis.part is None:
            ends = model.likelihood.shapes[quantity.predictor - DISPERSION].value(ends)
        low, high = (np.sqrt(ends) if quantity.kind == "sd" else ends).tolist()
        return (high, low) if bend < 0 else (low, high)

    def _parameter_path(self, p: int, bounds: tuple[float, float]) -> _Path:
        path = self._linear_path(np.eye(len(self._estimate.parameters))[p], 2.0, bounds)
        if path.centre < bounds[0] == 0:  # only its size matters
            path.peak, path.drift = np.where(np.arange(len(path.peak)) == p, -path.peak, path.peak), None
            path.centre = -path.centre
        return path

    def _of_term(self, quantity: Quantity) -> tuple[float, float]:
        assert quantity.term is not None
        term = self._estimate.model.terms[quantity.term]
        if quantity.kind == "sd":
            path, unit = self._sd_path(quantity.term, quantity.index[0])
            return unit * self._end(path, -1), unit * self._end(path, 1)
        paths = [self._sd_path(quantity.term, a)[0] for a in quantity.index or (0,)]
        for path in paths:  # with an SD of 0, any correlation is as good as another
            self._use(path.model)
            if path.centre == 0 or self._root_at(path, 0.0, path.peak)[0] < self._cutoff:
                return -1.0, 1.0
        if term.serial:
            path = self._parameter_path(term.first + 1, (-STRONGEST_SERIAL, STRONGEST_SERIAL))
            low, high = (self._end(path, side) for side in (-1, 1))
            return -1.0 if low <= path.bounds[0] else math.tanh(low), 1.0 if high >= path.bounds[1] else math.tanh(high)
        path = _correlation_path(self._estimate, quantity.term, quantity.index)
        return math.sin(self._end(path, -1)), math.sin(self._end(path, 1))

    def _sd_path(self, t: int, a: int) -> tuple[_Path, float]:
        """The path, and the SD for one unit of its coordinate."""
        term = self._estimate.model.terms[t]
        if len(term.names) == 1:
            return self._parameter_path(term.first, (0.0, math.inf)), abs(float(term.transform[0, 0]))
        model, peak = _reordered(self._estimate, t, (a,))
        centre = float(peak[term.first])
        se = max(centre, 0.3) / math.sqrt(term.source.level_count)
        path = _Path(model, peak, centre, se, _holding(np.eye(len(peak))[term.first]), (0.0, math.inf))
        return path, float(model.terms[t].transform[a, 0])

    def _root_at(self, path: _Path, value: float, guess: Floats) -> tuple[float, Floats]:
        """The root of the deviance with the coordinate held at `value`: infinite out of range, NaN if the fit fails."""
        root = math.inf
        for origin in (guess, path.peak):
            start, row = path.hold(value, np.where(np.abs(origin) < self._floor / 3, self._floor, origin))
            held = np.vstack([row / np.linalg.norm(row), self._also_held])
            found = self._solver.fit(self._y, start, NO_ERRORS, held, _TOLERANCE * min(self._scale, 1.0) / 10)
            if not math.isfinite(found.loglik) or (path.kept and not path.kept(value, found.parameters)):
                continue
            self.found_higher |= found.loglik > self._top + _HIGHER
            root = math.sqrt(max(2 * (self._top - found.loglik) / self._scale, 0.0))
            if found.converged or root < self._cutoff:  # a fit that stopped short can only be too low
                return root, found.parameters
            root = math.nan
        return root, path.peak

    def _end(self, path: _Path, side: int, root_at_centre: float = 0.0) -> float:
        """The secant method on the root of the deviance, which is nearly straight, kept within what is known."""
        self._use(path.model)
        bound, cutoff = path.bounds[side > 0], self._cutoff
        room, drift = side * (bound - path.centre), None if path.drift is None else side * path.drift
        if room <= 0:
            return bound
        inside, outside, outside_root = 0.0, math.inf, math.inf
        last, last_root, distance = 0.0, root_at_centre, min(cutoff * path.se, room)
        anchor, anchor_at = path.peak, 0.0
        for _ in range(_MOST_FITS):
            guess = anchor if drift is None else anchor + (distance - anchor_at) * drift
            root, found = self._root_at(path, path.centre + side * distance, guess)
            slope = (root - last_root) / (distance - last)
            proposal = distance + (cutoff - root) / slope if 0 < slope < math.inf else math.inf
            if abs(root - cutoff) < _CLOSE:
                return path.centre + side * min(proposal if abs(proposal / distance - 1) < 0.05 else distance, room)
            if root < cutoff:
                if distance >= room or distance > 1e4 * path.se:
                    return bound
                inside = distance
            else:
                outside, outside_root = distance, root
            if root < 2 * cutoff:
                drift, anchor, anchor_at = (found - path.peak) / distance, found, distance
            if math.isfinite(root):
                last, last_root = distance, root
            if outside - inside < 1e-5 * outside:  # the edge of the link's range, or a jump between peaks
                return math.nan if math.isnan(outside_root) else path.centre + side * inside
            if math.isinf(outside):
                distance = min(proposal, 3 * distance, room)
            else:
                distance = proposal if inside < proposal < outside else (inside + outside) / 2
        return math.nan


def _holding(row: Floats) -> Hold:
    return lambda value, guess: (guess + row * (value - row @ guess) / (row @ row), row)


def _lower_root(loading: NDArray[np.floating[Any]]) -> Floats:
    """The lower triangle with a diagonal from 0 up that gives the same covariance."""
    upper = np.asarray(np.linalg.qr(loading.T, mode="r"))
    return np.asarray(upper.T * np.where(upper.diagonal() < 0, -1, 1))


def _reordered(estimate: Estimate, t: int, first: tuple[int, ...]) -> tuple[Model, Floats]:
    """The same model and fit, with these effects of term `t` depending on its first engine effects alone."""
    model, term = estimate.model, estimate.model.terms[t]
    width = len(term.names)
    order = [*first, *(a for a in range(width) if a not in first)]
    transform = np.empty((width, width))
    transform[order] = _lower_root(term.transform[order])
    assert term.source.matrix is not None
    matrix = transform.T @ term.source.matrix / (model.scale if term.predictor == 0 else 1.0)
    terms, peak = list(model.terms), estimate.parameters.copy()
    terms[t] = replace(term, transform=transform, engine=replace(term.engine, matrix=matrix, intercept=False))
    peak[term.own] = _lower_root(np.linalg.solve(transform, term.loading(peak)))[lower_by_columns(width)]
    return replace(model, terms=terms), peak


def _correlation_path(estimate: Estimate, t: int, pair: tuple[int, ...]) -> _Path:
    """The coordinate is the angle whose sine is the correlation."""
    model, peak = _reordered(estimate, t, pair)
    term = model.terms[t]
    places = [term.first, term.first + 1, term.first + len(term.names)]
    mixed, own = term.transform[pair[1], :2]

    def second_effect(parameters: Floats) -> tuple[float, float]:
        """Its loadings on the first effect, signed as the correlation is, and on the rest."""
        first, shared, rest = parameters[places]
        return math.copysign(1, first) * (mixed * first + own * shared), abs(own * rest)

    def hold(angle: float, guess: Floats) -> tuple[Floats, Floats]:
        start, row, sd = guess.copy(), np.zeros(len(guess)), math.hypot(*second_effect(guess))
        first, sine, cosine = abs(guess[term.first]), math.sin(angle), math.cos(angle)
        start[places] = first, (sd * sine - mixed * first) / own, sd * cosine / own
        row[places] = mixed * cosine, own * cosine, -own * sine
        return start, row

    def kept(angle: float, parameters: Floats) -> bool:
        """What is held allows the opposite correlation too, beyond an SD of 0."""
        return second_effect(parameters)[0] * angle > -1e-9

    centre, se = math.atan2(*second_effect(peak)), 1 / math.sqrt(term.source.level_count)
    return _Path(model, peak, centre, se, hold, (-math.pi / 2, math.pi / 2), kept=kept)
