"""Small dense symmetric matrices, row by row: the search's inverse Hessian and the constraints on it."""

import math

from dispersio.compiled.jit import routine
from dispersio.compiled.memory import Reals, shifted
from dispersio.compiled.vectors import add_scaled, clear, copy, dot
from dispersio.engine.state import State

FLAT = 1000.0  # a standard error this large in a predictor means that the likelihood is flat that way


@routine
def times(matrix: Reals, vector: Reals, result: Reals, size: int) -> None:
    for i in range(size):
        result[i] = dot(shifted(matrix, i * size), vector, size)


@routine
def add_outer(matrix: Reals, scale: float, left: Reals, right: Reals, size: int) -> None:
    for i in range(size):
        add_scaled(shifted(matrix, i * size), scale * left[i], right, size)


@routine
def invert_in_place(matrix: Reals, size: int, work: Reals) -> bool:
    """Gauss-Jordan; say whether the matrix is positive definite. If not, its diagonal is raised until it is."""
    definite = True
    for j in range(size):
        work[j] = abs(matrix[j * size + j])
    for j in range(size):
        row = shifted(matrix, j * size)
        pivot = row[j]
        if not pivot > 1e-14 * work[j] + 1e-100:
            definite, pivot = False, max(abs(pivot), 1e-2 * work[j], 1e-10)
        row[j] = 1.0
        for i in range(size):
            row[i] /= pivot
        for i in range(size):
            if i != j:
                other = shifted(matrix, i * size)
                scale, other[j] = other[j], 0.0
                add_scaled(other, -scale, row, size)
    return definite


@routine
def hold_direction(s: State, direction: Reals) -> None:
    """Take from `covariance` all movement along a direction."""
    size, moved = s.parameter_count, s.square_work
    times(s.covariance, direction, moved, size)
    variance = dot(direction, moved, size)
    if variance > 0.0:
        add_outer(s.covariance, -1.0 / variance, moved, moved, size)


@routine
def hold_parameter(s: State, p: int) -> None:
    size = s.parameter_count
    axis = shifted(s.square_work, size)
    clear(axis, size)
    axis[p] = 1.0
    hold_direction(s, axis)
    for other in range(size):
        s.covariance[p * size + other] = s.covariance[other * size + p] = 0.0


@routine
def covariance_from_information(s: State) -> bool:
    size, covariance = s.parameter_count, s.covariance
    copy(covariance, s.information, size * size)
    for p in range(size):
        if s.pinned[p]:
            for other in range(size):
                covariance[p * size + other] = covariance[other * size + p] = 0.0
            covariance[p * size + p] = 1.0
    definite = invert_in_place(covariance, size, s.square_work)
    for p in range(size):
        if s.pinned[p]:
            covariance[p * size + p] = 0.0
    for c in range(s.constraint_count):
        hold_direction(s, shifted(s.constraints, c * size))
    return definite


@routine
def _take_direction(work: Reals, p: int, direction: Reals, size: int) -> None:
    """One step of Cholesky's method on `work`, at pivot p."""
    clear(direction, size)
    add_scaled(direction, 1.0 / math.sqrt(work[p * size + p]), shifted(work, p * size), size)
    add_outer(work, -1.0, direction, direction, size)
    for other in range(size):
        work[p * size + other] = work[other * size + p] = 0.0


@routine
def unit_directions(s: State, directions: Reals, work: Reals) -> tuple[int, int]:
    """Fill rows d with Σ d d' = `covariance`; count them, and those among them in which the likelihood is flat.

    The flat ones come first, cleared of the parameters that only drift along. The others start from the last
    parameter, so that the later ones move the mean's alone.
    """
    size, count = s.parameter_count, 0
    free = size - s.constraint_count
    copy(work, s.covariance, size * size)
    while count < free:
        loosest, widest = -1, FLAT**2
        for p in range(size):
            if work[p * size + p] * s.units[p] ** 2 > widest:
                loosest, widest = p, work[p * size + p] * s.units[p] ** 2
        if loosest < 0:
            break
        direction = shifted(directions, count * size)
        _take_direction(work, loosest, direction, size)
        work[loosest * size + loosest] = -math.inf
        for p in range(size):
            if (direction[p] * s.units[p]) ** 2 < 1e-6 * widest:
                direction[p] = 0.0
        count += 1
    flat = count
    for p in range(size - 1, -1, -1):
        pivot, whole = work[p * size + p], s.covariance[p * size + p]
        if count < free and whole > 0.0 and pivot > -math.inf and (pivot > 1e-12 * whole or not s.constraint_count):
            if not pivot > 1e-14 * whole:  # lost to rounding beside a flat direction: any scale will do
                for other in range(size):
                    work[p * size + other] = work[other * size + p] = 0.0
                work[p * size + p] = min(whole, 0.01 / max(s.units[p] ** 2, 1e-100))
            _take_direction(work, p, shifted(directions, count * size), size)
            count += 1
    return count, flat
