"""An observation-level random effect (OLRE) integrated row by row: the Poisson-lognormal and its kin.

The layer takes the log of the effect's variance as one more shape, and integrates by Gauss-Hermite quadrature centred
on each row's mode. Derivatives are moments over the nodes, of either factor of the integrand. Those of the normal
factor are the more accurate, but divide by the variance; near 0 those of the family's factor take over.
"""

import functools
import math

import numpy as np

from dispersio.arrays import Floats
from dispersio.compiled.elementary import choose, exp, log
from dispersio.compiled.jit import Callback, inlined, routine
from dispersio.compiled.memory import Reals, Words, local_reals, reals_at, shifted
from dispersio.compiled.vectors import clear, copy
from dispersio.families.planes import (
    ETA,
    LOGLIK,
    MM,
    MMM,
    MMS,
    MS,
    NODE_COUNT,
    NODES,
    OLRE_SHAPE,
    ROWS,
    SHAPE,
    SHAPE_COUNT,
    M,
    S,
    run_inner,
    shape_planes,
)

OLRE_NODES = 15

# Per row: its predictor, the effect's SD, and the integrand's mode, width and height in units of that SD.
_ETA, _SD, _MODE, _WIDTH, _TOP, _STEP, _NORMAL, _CENTRE = range(0, 8 * ROWS, ROWS)
# Per row and node: the weight, and the first and second derivative in the mean, the first less _CENTRE.
_SHARE, _A1, _A2 = range(8 * ROWS, 11 * ROWS, ROWS)
# Sums over the nodes: the integral and its derivatives in the mean; then those of the OLRE's and the family's shape.
_SUM, _SUM_M, _SUM_MM, _SUM_MMM = range(11 * ROWS, 15 * ROWS, ROWS)
_OWN_SUMS, _INNER_SUMS, _SPACE = range(15 * ROWS, 22 * ROWS, 3 * ROWS)


@functools.cache
def hermite_rule(count: int) -> Floats:
    """Nodes z, then log weights w, such that Σ exp(w) f(z) is the integral of f over sqrt(2π)."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(count)
    return np.concatenate([nodes, np.log(weights / weights.sum()) + 0.5 * nodes**2])


@routine
def _find_modes(block: Reals, count: int, chain: Words, own: Reals) -> None:
    """Newton's method on all rows at once; a row that lost height goes half of its step back."""
    for i in range(count):
        own[_MODE + i], own[_STEP + i], own[_TOP + i], own[_WIDTH + i] = 0.0, 0.0, -math.inf, 1.0
    for _ in range(200):
        for i in range(count):
            block[ETA + i] = own[_ETA + i] + own[_SD + i] * (own[_MODE + i] + own[_STEP + i])
        run_inner(block, count, chain)
        moving = 0
        for i in range(count):
            sd, step, top = own[_SD + i], own[_STEP + i], own[_TOP + i]
            effect = own[_MODE + i] + step
            height = block[LOGLIK + i] - 0.5 * effect * effect
            curvature = 1.0 - sd * sd * choose(block[MM + i] < 0.0, block[MM + i], 0.0)
            newton = (sd * block[M + i] - effect) / curvature
            newton = choose(abs(newton) * sd > 2.0, choose(newton > 0.0, 2.0, -2.0) / sd, newton)
            better = height >= top - 1e-12 * abs(top) - 1e-12
            own[_MODE + i] = choose(better, effect, own[_MODE + i])
            own[_TOP + i] = choose(better, height, top)
            own[_WIDTH + i] = choose(better, 1.0 / math.sqrt(curvature), own[_WIDTH + i])
            step = choose(better, newton, 0.5 * step)
            own[_STEP + i] = step
            moving += abs(step) > 1e-5 * own[_WIDTH + i]
        if moving == 0:
            break


@inlined
def _add_shape(sums: Reals, own: Reals, i: int, s: float, ms: float, mms: float) -> None:
    share, a1 = own[_SHARE + i], own[_A1 + i]
    sums[i] += share * s
    sums[ROWS + i] += share * (a1 * s + ms)
    sums[2 * ROWS + i] += share * ((a1 * a1 + own[_A2 + i]) * s + 2.0 * a1 * ms + mms)


@Callback
def lognormal_layer(block: Reals, count: int, chain: Words) -> None:
    own = local_reals(_SPACE)
    shape = chain[OLRE_SHAPE]
    log_variance = shifted(shape_planes(block, shape), SHAPE)
    chain[SHAPE_COUNT] = shape  # the inner stages know nothing of this layer's shape
    copy(shifted(own, _ETA), shifted(block, ETA), count)
    for i in range(count):
        own[_SD + i] = exp(0.5 * log_variance[i])
    _find_modes(block, count, chain, own)
    for i in range(count):
        sd = own[_SD + i]
        own[_MODE + i] += own[_STEP + i]
        own[_NORMAL + i] = choose((sd > 0.1) | (own[_WIDTH + i] < 0.99), 1.0, 0.0)
        own[_CENTRE + i] = choose(own[_NORMAL + i] > 0.0, own[_MODE + i] / sd, block[M + i])
    clear(shifted(own, _SUM), _SPACE - _SUM)

    rule, nodes = reals_at(chain[NODES]), chain[NODE_COUNT]
    for node in range(nodes):
        z, log_weight = rule[node], rule[nodes + node]
        for i in range(count):
            block[ETA + i] = own[_ETA + i] + own[_SD + i] * (own[_MODE + i] + own[_WIDTH + i] * z)
        run_inner(block, count, chain)
        for i in range(count):
            sd, normal = own[_SD + i], own[_NORMAL + i] > 0.0
            effect, inverse = own[_MODE + i] + own[_WIDTH + i] * z, 1.0 / sd
            share = exp(block[LOGLIK + i] - 0.5 * effect * effect - own[_TOP + i] + log_weight)
            inside = share > 1e-200  # false too where a link leaves its range
            share = choose(inside, share, 0.0)
            m, mm = choose(inside, block[M + i], 0.0), choose(inside, block[MM + i], 0.0)
            mmm = choose(inside, block[MMM + i], 0.0)
            a1 = choose(normal, effect * inverse, m) - own[_CENTRE + i]
            a2 = choose(normal, -inverse * inverse, mm)
            own[_SHARE + i], own[_A1 + i], own[_A2 + i] = share, a1, a2
            own[_SUM + i] += share
            own[_SUM_M + i] += share * a1
            own[_SUM_MM + i] += share * (a1 * a1 + a2)
            own[_SUM_MMM + i] += share * (a1 * (a1 * a1 + 3.0 * a2) + choose(normal, 0.0, mmm))
            pull = 0.5 * sd * effect
            s = choose(normal, 0.5 * (effect * effect - 1.0), m * pull)
            ms = choose(normal, -effect * inverse, mm * pull)
            _add_shape(shifted(own, _OWN_SUMS), own, i, s, ms, choose(normal, inverse * inverse, mmm * pull))
        for i in range(count * shape):
            inside = own[_SHARE + i] > 0.0
            moves = inside & (own[_NORMAL + i] == 0.0)
            s, ms = choose(inside, block[S + i], 0.0), choose(moves, block[MS + i], 0.0)
            _add_shape(shifted(own, _INNER_SUMS), own, i, s, ms, choose(moves, block[MMS + i], 0.0))

    for each in range(shape + 1):
        sums, planes = shifted(own, _OWN_SUMS if each == shape else _INNER_SUMS), shape_planes(block, each)
        for i in range(count):
            inverse = 1.0 / own[_SUM + i]
            m, s, ms = own[_SUM_M + i] * inverse, sums[i] * inverse, sums[ROWS + i] * inverse
            planes[S + i] = s
            planes[MS + i] = ms - m * s
            planes[MMS + i] = (sums[2 * ROWS + i] - own[_SUM_MM + i] * s) * inverse - 2.0 * m * (ms - m * s)
    for i in range(count):
        inverse = 1.0 / own[_SUM + i]
        m, mm = own[_SUM_M + i] * inverse, own[_SUM_MM + i] * inverse
        block[LOGLIK + i] = own[_TOP + i] + log(own[_SUM + i] * own[_WIDTH + i])
        block[M + i] = m + own[_CENTRE + i]
        block[MM + i] = mm - m * m
        block[MMM + i] = own[_SUM_MMM + i] * inverse - 3.0 * m * mm + 2.0 * m * m * m
        block[ETA + i] = own[_ETA + i]
    chain[SHAPE_COUNT] = shape + 1


@Callback
def lognormal_modes(block: Reals, count: int, chain: Words) -> None:
    """In place of `lognormal_layer`: leave each row's most likely effect in M, and its SD in MM."""
    own = local_reals(_SPACE)
    shape = chain[OLRE_SHAPE]
    chain[SHAPE_COUNT] = shape
    for i in range(count):
        own[_ETA + i] = block[ETA + i]
        own[_SD + i] = exp(0.5 * shape_planes(block, shape)[SHAPE + i])
    _find_modes(block, count, chain, own)
    for i in range(count):
        block[M + i] = own[_SD + i] * (own[_MODE + i] + own[_STEP + i])
        block[MM + i] = own[_SD + i] * own[_WIDTH + i]
    chain[SHAPE_COUNT] = shape + 1
