"""The Laplace objective f = -ℓ + ½u'Qu + ½ log det H and its exact gradient.

With c = ½ tr(H⁻¹ ∂H/∂η) for each row, and v = H⁻¹ A' c for how the modes move, the slope of f in a row's predictor is
r = -dℓ/dη + c - W A v. Both f and r are corrected, to first order, for the Newton step that is left over.
"""

import math

from dispersio.compiled.jit import Callback, routine
from dispersio.compiled.memory import call, local_reals, shifted
from dispersio.compiled.vectors import add_product, add_scaled, clear, copy, dot
from dispersio.engine.factor import invert, solve
from dispersio.engine.prior import add_loaded, serial_terms, to_effects
from dispersio.engine.rows import add_to_gradient, collect_levels, constant_level, spread, spread_levels
from dispersio.engine.state import (
    COUNT,
    FIRST,
    PREDICTOR,
    PREDICTORS,
    SCORE_PLANES,
    SECOND_PLANES,
    START,
    STOP,
    THIRD_PLANES,
    USED,
    VALUES,
    WIDTH,
    State,
    block_at,
    link_count,
    predictor_at,
    slot_at,
)
from dispersio.families.planes import ROWS

_THREE_PLANES = 3 * ROWS


@routine
def _differentiate_assembly(s: State) -> None:
    """Fill `leverage`, and `loading_gradient` with the slope of ½ log det H in Λ at fixed curvature."""
    m, inverse = s.slot_count, s.inverse
    clear(s.leverage, s.entry_count)
    clear(s.loading_gradient, m * m)
    for b in range(m):
        for a in range(b + 1):
            position, copies = shifted(s.position, s.pair_start[a * m + b]), 1.0 if a == b else 2.0
            for c in range(a, slot_at(s, a)[STOP]):
                for d in range(b, slot_at(s, b)[STOP]):
                    left, right, first = s.loading[c * m + a], s.loading[d * m + b], s.pair_start[c * m + d]
                    curvature, leverage = shifted(s.curvature, first), shifted(s.leverage, first)
                    trace, scale = 0.0, copies * left * right
                    for link in range(link_count(s, a, b)):
                        entry = inverse[position[link]]
                        trace += entry * curvature[link]
                        leverage[link] += scale * entry
                    s.loading_gradient[c * m + a] -= 0.5 * copies * right * trace
                    s.loading_gradient[d * m + b] -= 0.5 * copies * left * trace


@routine
def _differentiate_curvature(s: State) -> None:
    """Fill `row_gradient` with c, and `level_gradient` with Z' c."""
    variances, m, pairs = local_reals(_THREE_PLANES), s.slot_count, 2 * s.random_predictors - 1
    clear(s.level_gradient, s.effect_count)
    for start in range(0, s.rows, ROWS):
        block, count = block_at(s, start), min(ROWS, s.rows - start)
        clear(variances, pairs * ROWS)
        for b in range(m):
            for a in range(b + 1):
                variance = shifted(variances, (slot_at(s, a)[PREDICTOR] + slot_at(s, b)[PREDICTOR]) * ROWS)
                leverage = shifted(s.leverage, s.pair_start[a * m + b])
                spread(s, a, b, slot_at(s, b)[VALUES], start, count, leverage, variance)
        for k in range(PREDICTORS):
            if predictor_at(s, k)[USED]:
                c = shifted(s.row_gradient, k * s.rows + start)
                clear(c, count)
                for pair in range(0, pairs, 1 + s.skips_mixed_pair):
                    third = shifted(block, THIRD_PLANES[PREDICTORS * pair + k])
                    add_product(c, -0.5, shifted(variances, pair * ROWS), third, count)
                collect_levels(s, k, start, count, c, s.level_gradient)


@routine
def _add_row_slopes(s: State) -> None:
    """Add X' r to `gradient` and fill `level_gradient` with Z' r, given Λ(v - step) in `effects`."""
    shifts, slopes, random = local_reals(_THREE_PLANES), local_reals(ROWS), s.random_predictors
    clear(s.level_gradient, s.effect_count)
    for start in range(0, s.rows, ROWS):
        block, count = block_at(s, start), min(ROWS, s.rows - start)
        clear(shifts, random * ROWS)
        for j in range(random):
            spread_levels(s, j, start, count, s.effects, shifted(shifts, j * ROWS))
        for k in range(PREDICTORS):
            if not predictor_at(s, k)[USED]:
                continue
            if random:
                slopes = shifted(s.row_gradient, k * s.rows + start)
            else:
                clear(slopes, count)
            add_scaled(slopes, -s.own_score, shifted(block, SCORE_PLANES[k]), count)
            for j in range(random):
                second = shifted(block, SECOND_PLANES[PREDICTORS * j + k])
                add_product(slopes, 1.0, second, shifted(shifts, j * ROWS), count)
            add_to_gradient(s, k, start, count, 1.0, slopes)
            collect_levels(s, k, start, count, slopes, s.level_gradient)


@Callback
def add_gradient(s: State) -> None:
    """Finish an evaluation, given `inverse`. What `gradient` and `pull` already hold is added to them."""
    q, m, v = s.effect_count, s.slot_count, s.pull
    if q:
        _differentiate_assembly(s)
        _differentiate_curvature(s)
        add_loaded(s, True, s.level_gradient, v)
        s.value += dot(v, s.step, q)
        solve(s, v)
        copy(s.level_work, v, q)
        add_scaled(s.level_work, -1.0, s.step, q)
        to_effects(s, s.level_work, s.effects)
        add_scaled(s.modes, 1.0, s.step, q)
    _add_row_slopes(s)
    to_effects(s, s.modes, s.effects)
    for k in range(PREDICTORS):
        if predictor_at(s, k)[WIDTH]:
            s.gradient[predictor_at(s, k)[FIRST]] *= constant_level(s, k)[1]
    for p in range(s.fixed_count, s.parameter_count):
        a, b = s.loading_entries[2 * (p - s.fixed_count)], s.loading_entries[2 * (p - s.fixed_count) + 1]
        if a < 0:
            s.gradient[p] += serial_terms(s, b, s.parameters[p], s.modes, v)[0]
            continue
        row, column, levels = slot_at(s, a)[START], slot_at(s, b)[START], slot_at(s, b)[COUNT]
        s.gradient[p] += (
            s.loading_gradient[a * m + b]
            + dot(shifted(s.level_gradient, row), shifted(s.modes, column), levels)
            + dot(shifted(s.score, row), shifted(v, column), levels)
        )
    if not dot(s.gradient, s.gradient, s.parameter_count) < math.inf:
        s.value, s.linearised = math.inf, 0


@Callback
def laplace(s: State) -> None:
    call(s.laplace_modes, (s,))
    if s.value < math.inf:
        invert(s)
        clear(s.gradient, s.parameter_count)
        clear(s.pull, s.effect_count)
        s.own_score = 1.0
        call(s.laplace_gradient, (s,))
