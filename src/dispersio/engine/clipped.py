"""The Laplace objective with only the positive part of each row's curvature in log det H.

A zero that either part of a mixture could explain makes the log density curve upwards. In small groups H can then
become singular, where the usual approximation grows without bound and has no maximum. This one cannot, and it is
the same wherever all rows curve clearly downwards. The modes, and how they move, still come from the true H.
"""

import math

from dispersio.compiled.jit import Callback, routine
from dispersio.compiled.memory import call, local_reals, shifted
from dispersio.compiled.vectors import clear, multiply
from dispersio.engine.factor import invert
from dispersio.engine.modes import collect_curvature, factorise_hessian
from dispersio.engine.state import PREDICTORS, SECOND_PLANES, THIRD_PLANES, USED, State, block_at, predictor_at
from dispersio.families.planes import FULL_BLOCK, MZ, ROWS

_ROUNDING = 0.02  # the width over which the corner at 0 is smoothed


@routine
def _clip_rows(s: State) -> None:
    """Collect the clipped curvature, and put its derivatives in place of the rows' third derivatives."""
    clipped, slopes = local_reals(FULL_BLOCK), local_reals(ROWS)
    clear(s.curvature, s.entry_count)
    clear(shifted(clipped, MZ), ROWS)
    for start in range(0, s.rows, ROWS):
        block, count = block_at(s, start), min(ROWS, s.rows - start)
        for j in range(s.random_predictors):
            plane = SECOND_PLANES[PREDICTORS * j + j]
            for i in range(count):
                second = min(block[plane + i], 0.0)
                share = second * second / (second * second + _ROUNDING**2)
                clipped[plane + i], slopes[i] = second * share, share * (3.0 - 2.0 * share)
            for k in range(PREDICTORS):
                if predictor_at(s, k)[USED]:
                    third = shifted(block, THIRD_PLANES[PREDICTORS * 2 * j + k])
                    multiply(third, third, slopes, count)
        collect_curvature(s, clipped, start, count)


@Callback
def clipped_laplace(s: State) -> None:
    call(s.laplace_modes, (s,))
    if not s.value < math.inf:
        return
    true_factor, true_log_determinant = s.factor, s.log_determinant
    s.factor = s.spare_factor
    _clip_rows(s)
    factorise_hessian(s, True)
    invert(s)
    s.factor, s.value = true_factor, s.value + 0.5 * (s.log_determinant - true_log_determinant)
    clear(s.gradient, s.parameter_count)
    clear(s.pull, s.effect_count)
    s.own_score, s.skips_mixed_pair = 1.0, 1
    call(s.laplace_gradient, (s,))
