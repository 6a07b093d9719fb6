"""The outer search: quasi-Newton descent, the test of each boundary, and the Hessian at the end.

All tests are on the decrement, the squared distance to the optimum in standard errors, so none depends on units.
"""

import math

from dispersio.compiled.jit import Callback, inlined, routine
from dispersio.compiled.memory import Reals, Record, call, shifted
from dispersio.compiled.vectors import add_scaled, clear, copy, dot
from dispersio.engine.dense import (
    add_outer,
    covariance_from_information,
    hold_parameter,
    invert_in_place,
    times,
    unit_directions,
)
from dispersio.engine.rows import load_response
from dispersio.engine.state import FOLLOWS, FULL_HESSIAN, INFORMATION_ONLY, WIDTH, State

CONVERGED = 1e-6  # a thousandth of a standard error
_MOST_STEPS = 400
_MOST_RENEWALS = 8
_MOST_OUT_OF_RANGE = 600
_TIGHT = 1e-9
# Where rows curve the wrong way, H can near singularity, and the Laplace objective then falls without bound.
_DEGENERATE = 1e-2


@inlined
def _evaluate(s: State, mode_tolerance: float) -> None:
    s.mode_tolerance = mode_tolerance
    call(s.evaluate, (s,))


@routine
def _move(s: State, origin: Reals, length: float, direction: Reals, mode_tolerance: float) -> None:
    copy(s.parameters, origin, s.parameter_count)
    add_scaled(s.parameters, length, direction, s.parameter_count)
    _evaluate(s, mode_tolerance)


@routine
def _forget_trial(s: State) -> None:
    copy(s.modes, s.accepted_modes, s.effect_count)
    s.linearised = 0


@routine
def _renew(s: State) -> None:
    call(s.inform, (s,))
    s.definite = covariance_from_information(s)


@routine
def _aim(s: State, direction: Reals) -> None:
    """The way uphill that `covariance` suggests."""
    times(s.covariance, s.gradient, direction, s.parameter_count)
    s.decrement = dot(direction, s.gradient, s.parameter_count)


@routine
def _farthest(s: State, direction: Reals, allowance: float) -> float:
    """How many times a step outruns what is safe: `allowance` in a predictor, plus the parameter's own size."""
    result = 0.0
    for p in range(s.parameter_count):
        result = max(result, abs(direction[p]) * s.units[p] / (allowance + abs(s.parameters[p]) * s.units[p]))
    return result


@routine
def _outdates_information(s: State, length: float, direction: Reals) -> bool:
    for p in range(s.parameter_count):
        moved = abs(length * direction[p])
        if moved * s.units[p] > 0.25 or (s.fold[p] > 0 and moved > 0.3 * abs(s.parameters[p])):
            return True
    return False


@routine
def _learn(s: State, length: float, direction: Reals, old_gradient: Reals, change: Reals) -> None:
    """The BFGS update for the step -length * direction, damped so that `covariance` stays positive."""
    size, moved = s.parameter_count, s.square_work
    copy(change, s.gradient, size)
    add_scaled(change, -1.0, old_gradient, size)
    expected, found = length * length * s.decrement, -length * dot(direction, change, size)
    if found < 0.2 * expected:
        share = 0.8 * expected / (expected - found)
        add_scaled(change, share - 1.0, change, size)
        add_scaled(change, (share - 1.0) * length, old_gradient, size)
        found = 0.2 * expected
    times(s.covariance, change, moved, size)
    add_scaled(moved, 0.5 * length * (1.0 + dot(change, moved, size) / found), direction, size)
    add_outer(s.covariance, length / found, moved, direction, size)
    add_outer(s.covariance, length / found, direction, moved, size)


@routine
def _descend(s: State, renewals: int) -> None:
    """From an evaluated point, until the decrement is below `tolerance` or no step helps."""
    size = s.parameter_count
    direction, origin = s.vector_work, shifted(s.vector_work, size)
    old_gradient, change = shifted(s.vector_work, 2 * size), shifted(s.vector_work, 3 * size)
    newton = s.effect_count == 0 and s.predictors[WIDTH] == size
    failures = lures = 0
    for _ in range(_MOST_STEPS):
        _aim(s, direction)
        if lures > 4 or s.out_of_range > _MOST_OUT_OF_RANGE:
            return
        if not s.decrement > s.tolerance:
            if s.mode_error**2 < 100.0 * s.tolerance:
                return
            _evaluate(s, math.sqrt(s.tolerance))
            continue
        copy(origin, s.parameters, size)
        copy(old_gradient, s.gradient, size)
        copy(s.accepted_modes, s.modes, s.effect_count)
        value, decrement, blur = s.value, s.decrement, s.noise + s.mode_error**2
        mode_tolerance = min(0.03 * math.sqrt(decrement), 0.02 * math.sqrt(s.effect_count))
        length, accepted = 1.0 / max(_farthest(s, direction, 2.0), 1.0), False
        for _ in range(24):
            _move(s, origin, -length, direction, mode_tolerance)
            gain = value - s.value
            # Close in, the values are too blurred to compare, and the slopes at both ends decide.
            level = gain > -blur - 1e-2 * math.sqrt(decrement) * (decrement < 1e-2)
            accepted = gain > 1e-4 * length * decrement or (
                level and dot(s.gradient, direction, size) > -0.8 * decrement
            )
            if accepted and s.smallest_pivot < _DEGENERATE:
                accepted, gain, lures = False, -math.inf, lures + 1
            if accepted:
                break
            _forget_trial(s)
            guess = 0.5 * length * decrement / (length * decrement - gain)
            length *= min(guess, 0.5) if guess > 0.1 else 0.2
        if not accepted:
            _move(s, origin, 0.0, direction, _TIGHT)
            failures += 1
            if failures > 2 or not s.value < math.inf:
                return
            _renew(s)
        elif newton or (renewals > 0 and _outdates_information(s, length, direction)):
            renewals -= 1
            _renew(s)
        else:
            _learn(s, length, direction, old_gradient, change)


@routine
def _may_be_zero(s: State, p: int) -> bool:
    """Whether the fold that starts at p is free, and within a few standard errors of 0."""
    size, distance = s.parameter_count, 0.0
    for j in range(p, p + s.fold[p]):
        for c in range(s.constraint_count):
            if s.constraints[c * size + j] != 0.0:
                return False
        distance += s.parameters[j] ** 2 / s.covariance[j * size + j]
    return s.fold[p] > 0 and not s.pinned[p] and not distance > 2.0


@routine
def _try_boundaries(s: State, best: Reals) -> bool:
    """Pin at 0 each fold that is as good there; say whether the descent must go on."""
    size, direction, moved = s.parameter_count, s.vector_work, False
    for p in range(size - 1, -1, -1):
        if not _may_be_zero(s, p):
            continue
        length, value = s.fold[p], s.value
        copy(best, s.parameters, size)
        copy(s.accepted_modes, s.modes, s.effect_count)
        clear(direction, size)
        copy(shifted(direction, p), shifted(best, p), length)
        inward, blur = dot(direction, s.gradient, size), 1e-8 + 2.0 * s.noise
        _move(s, best, -1.0, direction, _TIGHT)
        if s.value < value - 100.0 * blur:  # another peak, at or near 0
            _forget_trial(s)
            _move(s, best, -0.9, direction, _TIGHT)
            _renew(s)
            return True
        if s.value > value + blur:
            _forget_trial(s)
            _move(s, best, 0.0, direction, _TIGHT)
            continue
        size_now = math.sqrt(dot(direction, direction, size))
        if inward < -1e-2 * size_now**2 and size_now < 1e-3 and s.evaluations < _MOST_STEPS:
            # The slope in a root is 0 at 0 wherever the peak is. The score in the variance says that it is further out.
            _move(s, best, 1e-2 / size_now, direction, _TIGHT)
            if s.value < value - blur:
                _renew(s)
                return True
            _move(s, best, -1.0, direction, _TIGHT)
        for j in range(p, p + length + (p + length < size and s.fold[p + length] == FOLLOWS)):
            s.pinned[j] = 1.0
            hold_parameter(s, j)
        moved = True
    return moved


@routine
def _measure_hessian(s: State, best: Reals) -> bool:
    """Replace `covariance` by the inverse of the Hessian, from differences of the gradient.

    They are taken along directions in which the search expects unit curvature, so that each has a suitable step.
    Return whether it was near enough in that for the result to be trusted.
    """
    size = s.parameter_count
    slopes, base = s.vector_work, shifted(s.vector_work, size)
    directions, hessian = shifted(s.square_work, size * size), shifted(s.square_work, 2 * size * size)
    count, flat = unit_directions(s, directions, hessian)
    count, directions = count - flat, shifted(directions, flat * size)
    known = s.predictors[WIDTH] if s.effect_count == 0 else 0  # parameters whose `information` is exact
    central = s.largest_pivot > 1e4 or s.noise > 1e-7
    copy(base, s.gradient, size)
    for j in range(count):
        direction = shifted(directions, j * size)
        if dot(shifted(direction, known), shifted(direction, known), size - known) == 0.0:
            times(s.information, direction, slopes, size)
        else:
            step = min(1e-2 if central else 2e-5, 1e-3 / _farthest(s, direction, 1.0))
            _move(s, best, step, direction, 1e-3 * step)
            clear(slopes, size)
            add_scaled(slopes, 1.0 if s.value < math.inf else math.nan, s.gradient, size)
            if central:
                _move(s, best, -step, direction, 1e-3 * step)
            add_scaled(slopes, -1.0, s.gradient if central else base, size)
            scale = 0.5 / step if central else 1.0 / step
            for p in range(size):
                slopes[p] *= scale
        for i in range(count):
            hessian[j * count + i] = dot(shifted(directions, i * size), slopes, size)
    for j in range(count):
        for i in range(j):
            hessian[j * count + i] = hessian[i * count + j] = 0.5 * (hessian[j * count + i] + hessian[i * count + j])
    s.definite = invert_in_place(hessian, count, slopes)
    surprise = 1.0
    for j in range(count):
        surprise = max(surprise, hessian[j * count + j])
    clear(s.covariance, size * size)
    for j in range(-flat, 0):
        add_outer(s.covariance, 1.0, shifted(directions, j * size), shifted(directions, j * size), size)
    for j in range(count):
        clear(slopes, size)
        for i in range(count):
            add_scaled(slopes, hessian[j * count + i], shifted(directions, i * size), size)
        add_outer(s.covariance, 1.0, shifted(directions, j * size), slopes, size)
    copy(s.parameters, best, size)
    copy(s.gradient, base, size)
    return surprise < 1e3


class Job(Record):
    """Responses to fit, one after another, and where their results go."""

    count: int
    responses: Reals  # (response, row)
    size: int  # addresses, or 0 for ones
    weights: int
    searching: int  # 0 evaluates at `start` and no more
    start: Reals
    parameters: Reals  # (response, parameter)
    effects: Reals  # (response, effect)
    outcomes: Reals  # (response, 2): the log-likelihood and the decrement


@routine
def _search(s: State, best: Reals, effects: Reals) -> float:
    """Return the least value, and leave its parameters and effects in the arrays given."""
    size, value = s.parameter_count, math.inf
    _renew(s)
    for attempt in range(4):
        for _ in range(2 * size + 2):
            _descend(s, _MOST_RENEWALS if attempt == 0 else 0)
            if not (s.value < math.inf and _try_boundaries(s, best)):
                break
        if not s.value < math.inf:
            copy(best, s.parameters, size)
            return math.inf
        _aim(s, s.vector_work)
        measured = s.errors == FULL_HESSIAN and s.effect_count + size > s.predictors[WIDTH]
        if measured and s.effect_count:  # differences need exact modes; the last small step comes free with them
            copy(best, s.parameters, size)
            safe = s.decrement < CONVERGED and _farthest(s, s.vector_work, 1.0) < 1e-2
            _move(s, best, -1.0 * safe, s.vector_work, _TIGHT)
        elif measured or (s.errors == INFORMATION_ONLY and s.effect_count):
            call(s.inform, (s,))
        value = s.value
        copy(best, s.parameters, size)
        copy(effects, s.effects, s.effect_count)
        if not measured:
            s.definite = 1
            break
        trusted = _measure_hessian(s, best)
        _aim(s, s.vector_work)
        if (trusted and not s.decrement > 10.0 * s.tolerance + 1e-8) or attempt == 3:
            break
        _evaluate(s, _TIGHT)
    return value


@Callback
def run_job(s: State, job: Job) -> None:
    size, q = s.parameter_count, s.effect_count
    for r in range(job.count):
        load_response(s, shifted(job.responses, r * s.rows), job.size, job.weights)
        best, effects = shifted(job.parameters, r * size), shifted(job.effects, r * q)
        copy(s.parameters, job.start, size)
        copy(best, job.start, size)
        clear(s.pinned, size)
        clear(s.modes, q)
        s.linearised, s.evaluations, s.out_of_range, s.decrement, s.definite = 0, 0, 0, math.inf, 0
        _evaluate(s, 0.02 * math.sqrt(q) if job.searching else _TIGHT)
        value = s.value
        if value < math.inf and job.searching:
            value = _search(s, best, effects)
        elif value < math.inf:
            copy(effects, s.effects, q)
            call(s.inform, (s,))
        job.outcomes[2 * r], job.outcomes[2 * r + 1] = s.constant - value, s.decrement
