"""A cheap Hessian to steer the search by. For a GLM its rows for the mean are exact."""

import math

from dispersio.compiled.jit import Callback, routine, summing
from dispersio.compiled.memory import Indices, Reals, local_indices, local_reals, reals_at, shifted
from dispersio.compiled.vectors import add_scaled, clear, dot, multiply
from dispersio.engine.factor import solve_lower
from dispersio.engine.prior import add_loaded, serial_terms
from dispersio.engine.rows import collect_levels, constant_level, layer_columns, strip_values, times_slot
from dispersio.engine.state import (
    COUNT,
    DENSE,
    FIRST,
    LAYERS,
    MATRIX,
    PREDICTOR,
    PREDICTORS,
    SCORE_PLANES,
    SECOND_PLANES,
    START,
    STOP,
    TERM,
    WIDTH,
    State,
    block_at,
    predictor_at,
    slot_at,
)
from dispersio.families.planes import ROWS, WEIGHT


@summing
def _add_dots(result: Reals, vector: Reals, matrix: Reals, stride: int, columns: int, count: int) -> None:
    """result[j] += vector · column j, four columns to a pass."""
    for j in range(0, columns - 3, 4):
        column = shifted(matrix, j * stride)
        first = second = third = fourth = 0.0
        for i in range(count):
            first += vector[i] * column[i]
            second += vector[i] * column[stride + i]
            third += vector[i] * column[2 * stride + i]
            fourth += vector[i] * column[3 * stride + i]
        result[j] += first
        result[j + 1] += second
        result[j + 2] += third
        result[j + 3] += fourth
    for j in range(columns - columns % 4, columns):
        result[j] += dot(vector, shifted(matrix, j * stride), count)


@routine
def _strip(s: State, k: int, strip: int, start: int, ones: Reals) -> Reals:
    return strip_values(s, k, strip, start) if predictor_at(s, k)[MATRIX] else ones


@routine
def _strip_parameters(s: State, k: int, strip: int, start: int, count: int, parameters: Indices) -> None:
    """The parameter that each row's entry belongs to."""
    predictor, columns = predictor_at(s, k), layer_columns(s, k, strip, start)
    for i in range(count):
        parameters[i] = predictor[FIRST] + (strip if strip < predictor[DENSE] else columns[i])


@routine
def _add_products(s: State, k: int, c: int, j: int, start: int, count: int, weighted: Reals, ones: Reals) -> None:
    """Add `weighted`, which is made from strip c of predictor k, times each strip of predictor j up to it."""
    own, other, size = predictor_at(s, k), predictor_at(s, j), s.parameter_count
    strips, done = c + 1 if j == k else other[DENSE] + other[LAYERS], 0
    if c < own[DENSE]:
        row, done = shifted(s.information, (own[FIRST] + c) * size + other[FIRST]), min(strips, other[DENSE])
        _add_dots(
            row, weighted, shifted(reals_at(other[MATRIX]), start) if other[MATRIX] else ones, s.rows, done, count
        )
    rows, columns = local_indices(ROWS), local_indices(ROWS)
    for d in range(done, strips):
        _strip_parameters(s, k, c, start, count, rows)
        _strip_parameters(s, j, d, start, count, columns)
        values = _strip(s, j, d, start, ones)
        for i in range(count):
            s.information[rows[i] * size + columns[i]] += weighted[i] * values[i]


@routine
def _add_crossed(s: State, k: int, c: int, j: int, start: int, count: int, weighted: Reals) -> None:
    """Add Z' `weighted`, which is made from strip c of predictor k, over the slots of predictor j."""
    own, q = predictor_at(s, k), s.effect_count
    if c < own[DENSE]:
        collect_levels(s, j, start, count, weighted, shifted(s.crossed, (own[FIRST] + c) * q))
        return
    columns, space = layer_columns(s, k, c, start), local_reals(ROWS)
    for a in range(s.slot_count):
        if slot_at(s, a)[PREDICTOR] == j:
            values = times_slot(s, a, start, count, weighted, space)
            levels = shifted(s.link_of, s.pair_of[a * s.slot_count + a] * s.rows + start)
            crossed = shifted(s.crossed, own[FIRST] * q + slot_at(s, a)[START])
            for i in range(count):
                crossed[columns[i] * q + levels[i]] += values[i]


@routine
def _add_rows(s: State) -> None:
    """The lower triangle of X' W X, and Z' W X in `crossed`. Between shapes, products of scores stand in for W."""
    ones, weights, weighted = local_reals(ROWS), local_reals(ROWS), local_reals(ROWS)
    for i in range(ROWS):
        ones[i] = 1.0
    for start in range(0, s.rows, ROWS):
        block, count = block_at(s, start), min(ROWS, s.rows - start)
        for k in range(PREDICTORS):
            strips = predictor_at(s, k)[DENSE] + predictor_at(s, k)[LAYERS]
            for j in range(k + 1 if strips else 0):
                used = predictor_at(s, j)[WIDTH] > 0
                if j < max(s.random_predictors, 1):
                    clear(weights, count)
                    add_scaled(weights, -1.0, shifted(block, SECOND_PLANES[PREDICTORS * j + k]), count)
                elif used:
                    for i in range(count):
                        scores = block[SCORE_PLANES[j] + i] * block[SCORE_PLANES[k] + i]
                        weights[i] = scores / max(block[WEIGHT + i], 1e-300)
                for c in range(strips if used or j < s.random_predictors else 0):
                    multiply(weighted, weights, _strip(s, k, c, start, ones), count)
                    if strips < 8 or dot(weighted, weighted, count) != 0.0:  # dummies are mostly 0
                        _add_products(s, k, c, j, start, count, weighted, ones)
                        if j < s.random_predictors:
                            _add_crossed(s, k, c, j, start, count, weighted)


@routine
def _remove_effects(s: State) -> None:
    """Subtract what the random effects can absorb: the Schur complement."""
    q = s.effect_count
    for j in range(q):
        s.level_gradient[j] = 1.0 / math.sqrt(s.factor[s.column_start[j]])
    for p in range(s.fixed_count):
        crossed = shifted(s.crossed, p * q)
        clear(s.level_work, q)
        add_loaded(s, True, crossed, s.level_work)
        solve_lower(s, s.level_work)
        multiply(crossed, s.level_work, s.level_gradient, q)
        clear(s.level_work, q)
        add_scaled(s.level_work, -1.0, crossed, q)
        _add_dots(shifted(s.information, p * s.parameter_count), s.level_work, s.crossed, q, p + 1, q)


@routine
def _explained(s: State, a: int, b: int, level: int) -> float:
    """An entry of I - H⁻¹ within one level: how much of the prior variance the data resolve."""
    return (a == b) - s.inverse[s.position[s.pair_start[a * s.slot_count + b] + level]]


@routine
def _between_loadings(s: State, a: int, b: int, c: int, d: int, unloading: Reals) -> float:
    """The expected information between Λ[a, b] and Λ[c, d], were the levels independent. `unloading` is Λ⁻¹."""
    m, stop, result = s.slot_count, slot_at(s, a)[STOP], 0.0
    for level in range(slot_at(s, a)[COUNT]):
        both = left = right = 0.0
        for e in range(a, stop):
            left += unloading[e * m + a] * _explained(s, e, d, level)
            for f in range(c, stop):
                both += unloading[e * m + a] * unloading[f * m + c] * _explained(s, e, f, level)
        for f in range(c, stop):
            right += unloading[f * m + c] * _explained(s, f, b, level)
        result += both * _explained(s, b, d, level) + left * right
    return result


@routine
def _add_loadings(s: State) -> None:
    m, size, unloading = s.slot_count, s.parameter_count, s.loading_gradient
    for b in range(m):
        for a in range(b, slot_at(s, b)[STOP]):
            rest = 1.0 * (a == b)
            for c in range(b, a):
                rest -= s.loading[a * m + c] * unloading[c * m + b]
            unloading[a * m + b] = rest / math.copysign(max(abs(s.loading[a * m + a]), 1e-7), s.loading[a * m + a])
    entries = shifted(s.loading_entries, -2 * s.fixed_count)
    for p in range(s.fixed_count, size):
        a, b = entries[2 * p], entries[2 * p + 1]
        if a < 0:
            s.information[p * size + p] = serial_terms(s, b, s.parameters[p], s.modes, s.modes)[1] + 1e-3
            continue
        for other in range(s.fixed_count, p + 1):
            c, d = entries[2 * other], entries[2 * other + 1]
            if c >= 0 and slot_at(s, c)[TERM] == slot_at(s, a)[TERM]:
                s.information[p * size + other] = _between_loadings(s, a, b, c, d, unloading)


@routine
def _aim_in_variances(s: State) -> None:
    """The objective is nearly quadratic in a variance, not in its root: set the curvature that steps accordingly."""
    size = s.parameter_count
    for p in range(size):
        length = s.fold[p]
        parameters = shifted(s.parameters, p)
        square = dot(parameters, parameters, length)
        if square > 0.0:
            inward = dot(parameters, shifted(s.gradient, p), length) / square
            for j in range(p, p + length):
                own = s.information[j * size + j]
                if length == 1 and own > 0.0 and (inward < 0.0 or p >= s.fixed_count):
                    own *= 0.5 + 0.5 * math.sqrt(max(1.0 - 2.0 * inward / own, 0.0))
                s.information[j * size + j] = max(own, 1.1 * inward)


@Callback
def inform(s: State) -> None:
    """Fill `information` at the point last evaluated."""
    size, information = s.parameter_count, s.information
    clear(information, size * size)
    clear(s.crossed, s.fixed_count * s.effect_count)
    _add_rows(s)
    if s.effect_count:
        _remove_effects(s)
        _add_loadings(s)
    for p in range(size):
        for other in range(p):
            information[other * size + p] = information[p * size + other]
    for k in range(PREDICTORS):
        if predictor_at(s, k)[WIDTH]:
            p, slope = predictor_at(s, k)[FIRST], constant_level(s, k)[1]
            for other in range(size):
                information[p * size + other] *= slope
                information[other * size + p] *= slope
    _aim_in_variances(s)
