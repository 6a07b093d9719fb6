"""The log-gamma function as Stirling's formula plus a remainder.

Likelihoods hold differences of log-gammas at huge arguments. With the leading terms cancelled by hand and only the
small remainders subtracted, they keep their digits for counts in the billions and for a theta near infinity.
"""

import math

from dispersio.compiled.elementary import choose, log, polynomial
from dispersio.compiled.jit import inlined

HALF_LOG_TWO_PI = 0.5 * math.log(2 * math.pi)
_SHIFT = 8.0  # below this the series is evaluated at x + 8 and carried down by the recurrence
_POWERS = (15, 13, 11, 9, 7, 5, 3, 1)
_SERIES = (-3617 / 122400, 1 / 156, -691 / 360360, 1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12)
_FIRST = tuple(-c * k for c, k in zip(_SERIES, _POWERS, strict=True))
_SECOND = tuple(-c * (k + 1) for c, k in zip(_FIRST, _POWERS, strict=True))
_THIRD = tuple(-c * (k + 2) for c, k in zip(_SECOND, _POWERS, strict=True))


@inlined
def stirling_remainders(x: float) -> tuple[float, float, float, float]:
    """R(x) = lgamma(x) - (x - ½) log x + x - ½ log 2π, and x R′, x² R″, x³ R‴.

    What a caller leaves unused costs nothing.
    """
    low = x < _SHIFT
    inverse = 1.0 / choose(low, x + _SHIFT, x)
    square = inverse * inverse
    value = inverse * polynomial(square, _SERIES)
    first = inverse * polynomial(square, _FIRST)
    second = inverse * polynomial(square, _SECOND)
    third = inverse * polynomial(square, _THIRD)

    # The sums of 1 / (x + k)^j over k = 1..7, in pairs (k, 8 - k) that share one division.
    t = choose(low, x, 1.0)
    middle = t + 4.0
    a, b, c = (t + 1.0) * (t + 7.0), (t + 2.0) * (t + 6.0), (t + 3.0) * (t + 5.0)
    product = a * b * c * middle
    whole = 1.0 / product
    over_a, over_b, over_c = whole * b * c * middle, whole * a * c * middle, whole * a * b * middle
    over_middle = whole * a * b * c
    pair = 2.0 * middle
    ones = over_a + over_b + over_c
    squares = over_a * over_a + over_b * over_b + over_c * over_c
    cubes = over_a * over_a * over_a + over_b * over_b * over_b + over_c * over_c * over_c
    sum1 = pair * ones + over_middle
    sum2 = pair * pair * squares - 2.0 * ones + over_middle * over_middle
    sum3 = pair * (pair * pair * cubes - 3.0 * squares) + over_middle * over_middle * over_middle

    share = t * inverse
    log_share = log(share)
    scaled_product = product * square * square * square * inverse
    return (
        choose(low, value - (t + 0.5) * log_share - _SHIFT - log(scaled_product), value),
        choose(low, share * (first - 0.5) - t * (log_share + sum1) - 0.5, first),
        choose(low, share * share * (second + 0.5) + t * (share - 1.0 + t * sum2) + 0.5, second),
        choose(low, share * share * (share * (third - 1.0) - t) + t - 2.0 * t * t * t * sum3 - 1.0, third),
    )


@inlined
def saturated_poisson(y: float) -> float:
    """y log y - y - lgamma(y + 1): the log density of a Poisson count at its own mean."""
    positive = choose(y > 0.0, y, 1.0)
    return choose(y > 0.0, -HALF_LOG_TWO_PI - 0.5 * log(positive) - stirling_remainders(positive)[0], 0.0)
