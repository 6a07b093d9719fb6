"""Adaptive Gauss-Hermite quadrature for one scalar term, as an objective in place of `laplace`.

The nodes sit at each group's mode, spaced by its curvature, so the exact gradient has the Laplace terms for how those
two move, weighted by how much the sum depends on them, plus the scores averaged over the nodes.
"""

import math

from dispersio.compiled.jit import Callback, routine
from dispersio.compiled.memory import Reals, call, local_reals, shifted
from dispersio.compiled.vectors import add_scaled, clear, copy, multiply
from dispersio.engine.rows import add_to_gradient, collect, collect_levels, run_family, spread_levels
from dispersio.engine.state import ETA_PLANES, PREDICTORS, SCORE_PLANES, USED, State, block_at, predictor_at
from dispersio.families.planes import FULL_BLOCK, LOGLIK, ROWS


@routine
def _visit_node(s: State, z: float, log_weight: float, log_totals: Reals, averaging: bool) -> None:
    """Leave each group's log weight at this node in `level_work`.

    If `averaging`, it gets the node's share of the group's total instead, `level_gradient` gets Z' dℓ/dη, and the
    rows' scores join `gradient` by those shares. The rows' own blocks stay at the modes.
    """
    q, block, shares = s.effect_count, local_reals(FULL_BLOCK), local_reals(ROWS)
    for j in range(q):
        u = s.modes[j] + s.step[j] + z / math.sqrt(s.factor[j])
        s.effects[j] = s.loading[0] * u
        if averaging:
            share = math.exp(s.level_work[j] - log_totals[j])
            s.level_work[j] = share if share > 1e-100 else 0.0
        else:
            s.level_work[j] = log_weight - 0.5 * u * u
    clear(s.level_gradient, q)
    for start in range(0, s.rows, ROWS):
        count = min(ROWS, s.rows - start)
        copy(block, block_at(s, start), s.block_size)
        copy(shifted(block, ETA_PLANES[0]), shifted(s.fixed_part, start), count)
        spread_levels(s, 0, start, count, s.effects, shifted(block, ETA_PLANES[0]))
        run_family(s, block, count)
        if not averaging:
            collect(s, 0, 0, start, count, shifted(block, LOGLIK), s.level_work)
            continue
        for i in range(count):
            shares[i] = s.level_work[s.link_of[start + i]]
        for k in range(PREDICTORS):
            if predictor_at(s, k)[USED]:
                scores = shifted(block, SCORE_PLANES[k])
                multiply(scores, scores, shares, count)
                for i in range(count):
                    scores[i] = scores[i] if shares[i] > 0.0 else 0.0
                add_to_gradient(s, k, start, count, -1.0, scores)
                collect_levels(s, k, start, count, scores, s.level_gradient)


@Callback
def quadrature(s: State) -> None:
    tolerance = s.mode_tolerance
    s.mode_tolerance = min(tolerance, 1e-6)  # the correction for a left-over step holds for Laplace alone
    call(s.laplace_modes, (s,))
    s.mode_tolerance = tolerance
    if not s.value < math.inf:
        return
    q, nodes = s.effect_count, s.node_count
    log_totals, kept = s.leverage, shifted(s.nodes, 2 * nodes)
    for node in range(nodes):
        _visit_node(s, s.nodes[node], s.nodes[nodes + node], log_totals, False)
        for j in range(q):
            height = s.level_work[j] if s.level_work[j] > -1e300 else -1e300
            kept[node * q + j] = height
            gap = abs(height - log_totals[j])
            log_totals[j] = height if node == 0 else max(height, log_totals[j]) + math.log1p(math.exp(-gap))
    value = 0.5 * s.log_determinant
    for j in range(q):
        value -= log_totals[j]
        s.inverse[j] = 1.0

    clear(s.gradient, s.parameter_count)
    clear(s.pull, q)
    for node in range(nodes):
        z = s.nodes[node]
        copy(s.level_work, shifted(kept, node * q), q)
        _visit_node(s, z, 0.0, log_totals, True)
        for j in range(q):
            offset = z / math.sqrt(s.factor[j])
            u = s.modes[j] + s.step[j] + offset
            slope = s.loading[0] * s.level_gradient[j] - s.level_work[j] * u
            s.gradient[s.fixed_count] -= s.level_gradient[j] * u
            s.pull[j] -= slope
            s.inverse[j] += slope * offset
    for j in range(q):
        s.inverse[j] /= s.factor[j]
    add_scaled(s.modes, 1.0, s.step, q)
    clear(s.step, q)
    s.own_score, s.value = 0.0, value
    call(s.laplace_gradient, (s,))
    for j in range(q):
        s.inverse[j] = 1.0 / s.factor[j]
