"""The inner problem: the most likely random effects at given parameters, by Newton's method."""

import math

from dispersio.compiled.jit import Callback, routine
from dispersio.compiled.memory import Reals, local_reals, shifted
from dispersio.compiled.vectors import add_product, add_scaled, clear, copy, dot
from dispersio.engine.factor import factorise, solve
from dispersio.engine.prior import add_loaded, set_prior, times_precision, to_effects
from dispersio.engine.rows import (
    collect,
    collect_levels,
    constant_level,
    run_family,
    spread_levels,
    times_slot,
    write_fixed_part,
)
from dispersio.engine.state import (
    COUNT,
    DIAGONAL,
    ETA_PLANES,
    PREDICTOR,
    PREDICTORS,
    SCORE_PLANES,
    SECOND_PLANES,
    START,
    STOP,
    USED,
    State,
    block_at,
    link_count,
    predictor_at,
    slot_at,
)
from dispersio.families.planes import ROWS

_TWO_PLANES = 2 * ROWS
_MOST_STEPS = 150
_MOST_OUT_OF_RANGE = 40  # by then a mode is pressed against the edge, as under a sqrt link


@routine
def _move_rows(s: State, predicting: bool) -> None:
    """Set the fixed parts. If `predicting`, leave in `score` what the old derivatives say that it will become."""
    eta, scores, levels = local_reals(ROWS), local_reals(_TWO_PLANES), local_reals(PREDICTORS)
    random = s.random_predictors
    for k in range(PREDICTORS):
        levels[k] = constant_level(s, k)[0]
    clear(s.score, s.effect_count)
    for start in range(0, s.rows, ROWS):
        block, count = block_at(s, start), min(ROWS, s.rows - start)
        for j in range(random * predicting):
            copy(shifted(scores, j * ROWS), shifted(block, SCORE_PLANES[j]), count)
        for k in range(PREDICTORS):
            if not predictor_at(s, k)[USED]:
                continue
            plane = shifted(block, ETA_PLANES[k])
            write_fixed_part(s, k, start, count, levels[k], eta)
            if k < random:
                copy(shifted(s.fixed_part, k * s.rows + start), eta, count)
            if predicting:
                spread_levels(s, k, start, count, s.effects, eta)
                for j in range(random):
                    second, score = shifted(block, SECOND_PLANES[PREDICTORS * j + k]), shifted(scores, j * ROWS)
                    add_product(score, 1.0, second, eta, count)
                    add_product(score, -1.0, second, plane, count)
            copy(plane, eta, count)
        for j in range(random * predicting):
            collect_levels(s, j, start, count, shifted(scores, j * ROWS), s.score)


@routine
def collect_curvature(s: State, block: Reals, start: int, count: int) -> None:
    once, twice, m = local_reals(ROWS), local_reals(ROWS), s.slot_count
    for b in range(m):
        for a in range(b + 1):
            plane = SECOND_PLANES[PREDICTORS * slot_at(s, a)[PREDICTOR] + slot_at(s, b)[PREDICTOR]]
            values = times_slot(s, b, start, count, times_slot(s, a, start, count, shifted(block, plane), once), twice)
            collect(s, a, b, start, count, values, shifted(s.curvature, s.pair_start[a * m + b]))


@routine
def _sweep_rows(s: State) -> float:
    """Evaluate the rows at `effects`: fill their planes, `score` and `curvature`, and return the log-likelihood."""
    loglik = 0.0
    clear(s.score, s.effect_count)
    clear(s.curvature, s.entry_count)
    for start in range(0, s.rows, ROWS):
        block, count = block_at(s, start), min(ROWS, s.rows - start)
        for k in range(s.random_predictors):
            copy(shifted(block, ETA_PLANES[k]), shifted(s.fixed_part, k * s.rows + start), count)
            spread_levels(s, k, start, count, s.effects, shifted(block, ETA_PLANES[k]))
        loglik += run_family(s, block, count)
        for k in range(s.random_predictors):
            collect_levels(s, k, start, count, shifted(block, SCORE_PLANES[k]), s.score)
        collect_curvature(s, block, start, count)
    s.noise = 4e-15 * (abs(loglik) + s.rows)
    return loglik


@routine
def factorise_hessian(s: State, lapack: bool) -> bool:
    """H = Q - Λ' curvature Λ."""
    m, factor = s.slot_count, s.factor
    clear(factor, s.factor_size)
    for b in range(m):
        slot = slot_at(s, b)
        for level in range(slot[COUNT]):
            factor[s.position[slot[DIAGONAL] + level]] = s.prior_diagonal[slot[START] + level]
        for a in range(b + 1):
            position = shifted(s.position, s.pair_start[a * m + b])
            for c in range(a, slot_at(s, a)[STOP]):
                for d in range(b, slot[STOP]):
                    scale, curvature = (
                        s.loading[c * m + a] * s.loading[d * m + b],
                        shifted(s.curvature, s.pair_start[c * m + d]),
                    )
                    for link in range(link_count(s, a, b)):
                        factor[position[link]] -= scale * curvature[link]
    for j in range(s.effect_count * s.serial):
        factor[s.position[s.entry_count + j]] += s.prior_link[j]
    return factorise(s, lapack)


@routine
def _newton_step(s: State) -> float:
    """Fill `step` from `score` and `level_work` = Qu, and return the Newton decrement."""
    clear(s.pull, s.effect_count)
    add_scaled(s.pull, -1.0, s.level_work, s.effect_count)
    add_loaded(s, True, s.score, s.pull)
    copy(s.step, s.pull, s.effect_count)
    solve(s, s.step)
    return dot(s.step, s.pull, s.effect_count)


@Callback
def find_modes(s: State) -> None:
    """Leave the rows and the factor at `modes`, the last Newton step in `step`, and the Laplace objective in `value`.

    The value is infinite where no mode is found.
    """
    q = s.effect_count
    set_prior(s)
    s.evaluations += 1
    predicting = s.linearised > 0 and q > 0
    s.linearised, s.value, s.mode_error = 0, math.inf, 0.0
    to_effects(s, s.modes, s.effects)
    _move_rows(s, predicting)
    if predicting:
        times_precision(s, s.modes, s.level_work)
        _newton_step(s)
        add_scaled(s.modes, 1.0, s.step, q)

    best, length, previous_length, cold = math.inf, 0.0, math.inf, False
    give_up = s.out_of_range + _MOST_OUT_OF_RANGE
    for _ in range(_MOST_STEPS):
        to_effects(s, s.modes, s.effects)
        times_precision(s, s.modes, s.level_work)
        joint = 0.5 * dot(s.modes, s.level_work, q) - _sweep_rows(s)
        if not (joint <= best + s.noise + 1e-3 * min(length, 1.0) and abs(joint) < 1e200):
            s.out_of_range += joint != joint
            if best < math.inf:
                length *= 0.5
                add_scaled(s.step, -0.5, s.step, q)
                add_scaled(s.modes, -1.0, s.step, q)
                if length > 1e-12 and s.out_of_range < give_up:
                    continue
            elif q > 0 and not cold:
                cold = True
                clear(s.modes, q)
                continue
            return
        best = joint
        if q == 0:
            s.value = joint
            return
        lapack = True
        definite = factorise_hessian(s, lapack)
        if not definite:
            lapack = False
            factorise_hessian(s, lapack)
        decrement = _newton_step(s)
        to_effects(s, s.step, s.level_work)
        length = math.sqrt(dot(s.level_work, s.level_work, q))
        at_rounding = 1e-6 > length > 0.5 * previous_length
        if length + decrement < s.mode_tolerance or at_rounding:
            if definite:
                s.value = joint - 0.5 * decrement + 0.5 * (s.log_determinant - s.prior_log_determinant)
                s.linearised, s.mode_error = 1, 0.0 if at_rounding else length + decrement
                return
            if length < 1e-8:
                return
        previous_length = length
        if length > s.reach:
            longest = 0.0
            for j in range(q):
                longest = max(longest, abs(s.level_work[j]))
            add_scaled(s.step, min(s.reach / longest, 1.0) - 1.0, s.step, q)
        add_scaled(s.modes, 1.0, s.step, q)
