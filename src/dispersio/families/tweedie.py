"""The Tweedie distribution with 1 < p < 2: a Poisson number of gamma amounts, with variance phi mu^p.

The log density is its value at mu = y, less the deviance over 2 phi. Only the first part needs a series, over the
number j of amounts. With J = y^(2 - p) / (phi (2 - p)), alpha = (2 - p) / (p - 1) and R the remainder of Stirling's
formula, term j is √alpha / (2π y) times the exponential of

    (j log(J / j) + j - J) / (p - 1) - R(j) - R(j alpha),

which peaks near J with a variance of J (p - 1). A wide peak is summed in strides, so no row takes many terms.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy import special

from dispersio.arrays import Floats, Ints
from dispersio.compiled.elementary import choose, exp, exp_and_expm1, log, log_ratio, logistic, polynomial
from dispersio.compiled.gamma import HALF_LOG_TWO_PI, stirling_remainders
from dispersio.compiled.jit import Callback, inlined, routine
from dispersio.compiled.memory import Reals, Words, local_reals, shifted
from dispersio.compiled.vectors import clear
from dispersio.families.family import Family, Shape
from dispersio.families.gamma import prepare_amounts
from dispersio.families.masses import flattened, poisson_log_mass, sum_terms
from dispersio.families.planes import ETA, LOG_Y, LOGLIK, MM, MMM, MMS, MS, NEXT_SHAPE, ROWS, SHAPE, M, S, Y
from dispersio.families.poisson import draw_poisson

_POWER, _P, _MP, _MMP = SHAPE + NEXT_SHAPE, S + NEXT_SHAPE, MS + NEXT_SHAPE, MMS + NEXT_SHAPE
_POWER_LIMIT = 30.0  # of its predictor: here p is within 1e-13 of a bound
_ON_A_LATTICE = (
    "the values lie at whole multiples of one amount, as counts do, and the density piles up there. For counts, use "
    'family="nbinom1" or "nbinom2"'
)
_DEPTH = 36.0  # the series runs until the log of a term has fallen this far
_SHARED_TERMS = 256  # up to here it is quicker for all rows to take every j together
_LOG1P_SERIES = tuple((-1) ** (k + 1) / k for k in range(9, 1, -1))

# Per row: p - 1, 2 - p, 1 / (p - 1), J and its log; the first j, less J too, the stride and the largest exponent.
_LOW, _HIGH, _SHARPNESS, _PEAK, _LOG_PEAK, _FIRST, _OFFSET, _STRIDE, _TOP = range(0, 9 * ROWS, ROWS)
# The sum of the terms, and its derivatives in log J and in -log alpha.
_SUM, _SUM_PEAK, _SUM_ALPHA, _SPACE = range(9 * ROWS, 13 * ROWS, ROWS)


@inlined
def _fall(j: float, offset: float, peak: float) -> float:
    """j log(J / j) + j - J, given offset = j - J."""
    inverse = 1.0 / j
    x = -offset * inverse
    return j * choose(abs(x) < 0.01, x * x * polynomial(x, _LOG1P_SERIES), log_ratio(peak * inverse, x) - x)


@inlined
def _add_term(own: Reals, i: int, offset: float, fall: float, remainders: float, slope: float) -> None:
    sharpness = own[_SHARPNESS + i]
    height = sharpness * (fall - own[_TOP + i]) - remainders
    term = choose(height > -700.0, exp(height), 0.0)
    own[_SUM + i] += term
    own[_SUM_PEAK + i] += term * offset
    own[_SUM_ALPHA + i] += term * (slope - own[_HIGH + i] * sharpness * fall)


@routine
def _sum_shared(own: Reals, count: int, terms: int) -> None:
    """For rows with one power and small peaks, which share all that depends on j alone."""
    alpha = own[_HIGH] * own[_SHARPNESS]
    for k in range(terms):
        j = k + 1.0
        log_j, of_amounts = log(j), stirling_remainders(j * alpha)
        remainders = stirling_remainders(j)[0] + of_amounts[0]
        for i in range(count):
            offset = j - own[_PEAK + i]
            _add_term(own, i, offset, j * (own[_LOG_PEAK + i] - log_j) + offset, remainders, of_amounts[1])
    for i in range(count):
        own[_STRIDE + i] = 1.0


@routine
def _sum_apart(own: Reals, count: int, terms: int) -> None:
    for k in range(terms):
        for i in range(count):
            step = k * own[_STRIDE + i]
            j, offset = own[_FIRST + i] + step, own[_OFFSET + i] + step
            of_amounts = stirling_remainders(j * own[_HIGH + i] * own[_SHARPNESS + i])
            remainders = stirling_remainders(j)[0] + of_amounts[0]
            _add_term(own, i, offset, _fall(j, offset, own[_PEAK + i]), remainders, of_amounts[1])


@routine
def _sum_series(block: Reals, count: int, own: Reals) -> None:
    for i in range(count):
        power = block[_POWER + i]
        low, high, _, log_high = logistic(choose(abs(power) > _POWER_LIMIT, math.copysign(_POWER_LIMIT, power), power))
        log_peak = choose(block[Y + i] > 0.0, high * block[LOG_Y + i] - block[SHAPE + i] - log_high, 0.0)
        peak = exp(log_peak)
        centre, depth = choose(peak > 1.0, np.floor(peak), 1.0), _DEPTH * low
        reach = math.sqrt(2.0 * depth * (centre + 1.0))
        stride = np.floor(math.sqrt(peak * low) / 1.5)
        stride = choose(stride >= 3.0, stride, 1.0)
        back = choose(reach + 1.0 < centre, np.floor(reach) + 1.0, centre - 1.0)
        at_centre, at_next = _fall(centre, centre - peak, peak), _fall(centre + 1.0, centre - peak + 1.0, peak)
        own[_LOW + i], own[_HIGH + i], own[_SHARPNESS + i] = low, high, 1.0 / low
        own[_PEAK + i], own[_LOG_PEAK + i] = peak, log_peak
        own[_FIRST + i], own[_OFFSET + i], own[_STRIDE + i] = centre - back, centre - peak - back, stride
        own[_TOP + i] = choose(at_centre > at_next, at_centre, at_next)
        own[_SUM + i] = back + reach + depth / 1.5 + 2.0  # for now, the length of the window
    last, terms, shared = 1.0, 1.0, own[_LOW] > 1e-3
    for i in range(count):
        shared &= own[_LOW + i] == own[_LOW]
        if own[_SUM + i] < math.inf:
            last = max(last, own[_FIRST + i] + own[_SUM + i])
            terms = max(terms, own[_SUM + i] / own[_STRIDE + i] + 1.0)
    clear(shifted(own, _SUM), _SPACE - _SUM)
    if shared and last <= _SHARED_TERMS:
        _sum_shared(own, count, int(last))
    else:
        _sum_apart(own, count, int(min(terms, _SHARED_TERMS)))


@Callback
def tweedie_density(block: Reals, count: int, chain: Words) -> None:
    own = local_reals(_SPACE)
    _sum_series(block, count, own)
    for i in range(count):
        positive, log_y, eta = block[Y + i] > 0.0, block[LOG_Y + i], block[ETA + i]
        low, high, sharpness = own[_LOW + i], own[_HIGH + i], own[_SHARPNESS + i]
        inverse = 1.0 / own[_SUM + i]
        series = log(own[_SUM + i] * own[_STRIDE + i] * math.sqrt(high * sharpness)) + sharpness * own[_TOP + i]
        in_peak = sharpness * own[_SUM_PEAK + i] * inverse
        in_power = in_peak * low * (1.0 - high * log_y) + own[_SUM_ALPHA + i] * inverse - 0.5

        gap, scale = eta - log_y, exp(high * log_y - block[SHAPE + i])
        down, down_excess = exp_and_expm1(-low * gap)
        up, up_excess = exp_and_expm1(high * gap)
        down, per_high = choose(positive, down, 0.0), 1.0 / high
        leading = -scale * choose(positive, down_excess * sharpness + up_excess * per_high, up * per_high)
        in_power += scale * (high * (gap * down + down_excess * sharpness) + low * (gap * up - up_excess * per_high))
        score = scale * choose(positive, down_excess - up_excess, -up)
        curvature = -scale * (low * down + high * up)
        block[LOGLIK + i] = leading + choose(positive, series - HALF_LOG_TWO_PI, 0.0)
        block[M + i] = score
        block[MM + i] = curvature
        block[MMM + i] = scale * (low * low * down - high * high * up)
        block[S + i] = -leading - choose(positive, in_peak, 0.0)
        block[MS + i] = -score
        block[MMS + i] = -curvature
        block[_P + i] = choose(positive, in_power - low * high * log_y * leading, leading * low * (1.0 - high * eta))
        block[_MP + i] = -low * high * eta * score
        block[_MMP + i] = -low * high * (eta * curvature + score)


def _compound(mean: Floats, shapes: tuple[Floats, ...]) -> tuple[Floats, Floats, Floats]:
    """The mean number of amounts, and the shape and the scale of each."""
    mean, power = np.maximum(mean, 1e-200), np.clip(shapes[1], 1 + 1e-13, 2 - 1e-13)
    rate = mean ** (2 - power) / (shapes[0] * (2 - power))
    return rate, (2 - power) / (power - 1), shapes[0] * (power - 1) * mean ** (power - 1)


def _strided_sum(term: Callable[[Floats, Ints], Floats], centre: Floats, reach: Floats, alpha: Floats) -> Floats:
    """The sum over whole j >= 0 within reach of the centre, in strides where the terms change slowly."""
    first = np.maximum(np.floor(centre - reach), 0)
    stride = np.where(first > 0, np.maximum(np.floor(np.sqrt(centre / (1 + alpha)) / 1.5), 1), 1)
    lengths = np.nan_to_num((np.minimum(centre, reach) + reach) / stride + 2).astype(np.int64)
    return stride * sum_terms(lambda places, rows: term(first[rows] + places * stride[rows], rows), lengths)


def _amounts_cdf(shape: Floats, x: Floats) -> Floats:
    return np.where(shape > 0, special.gammainc(np.where(shape > 0, shape, 1), x), 1)


def _cdf_by_number(x: Floats, rate: Floats, alpha: Floats) -> Floats:
    """The chance that there are j amounts and that they add up to x or less, over all j."""
    log_rate = np.log(rate)

    def term(j: Floats, rows: Ints) -> Floats:
        return np.asarray(np.exp(poisson_log_mass(j, log_rate[rows])) * _amounts_cdf(j * alpha[rows], x[rows]))

    return _strided_sum(term, rate, 7 * np.sqrt(rate) + 6, alpha)


def _cdf_by_amounts(x: Floats, rate: Floats, alpha: Floats) -> Floats:
    """The same sum by parts, which is shorter when the amounts vary little: j of them fit in x, and no more occur."""

    def term(j: Floats, rows: Ints) -> Floats:
        fit = _amounts_cdf(j * alpha[rows], x[rows]) - _amounts_cdf((j + 1) * alpha[rows], x[rows])
        return np.asarray(fit * special.pdtr(j, rate[rows]))

    return _strided_sum(term, x / alpha, (7 * np.sqrt(x) + 10) / alpha + 1, alpha)


class Tweedie(Family):
    name = "tweedie"
    scale = "log"
    support = "non_negative"
    shapes = (Shape("phi"), Shape("power", bounds=(1, 2), safe=(1.001, 2), collapse=_ON_A_LATTICE))
    variance_text = "φμ^p"
    density = tweedie_density
    prepare = prepare_amounts

    def moments(self, mean: Floats, size: Floats, shapes: tuple[Floats, ...]) -> tuple[Floats, Floats]:
        return mean, shapes[0] * mean ** shapes[1]

    def draw(self, rng: np.random.Generator, mean: Floats, size: Floats, shapes: tuple[Floats, ...]) -> Floats:
        rate, alpha, scale = _compound(mean, shapes)
        amounts = np.where(rate < 1e18, draw_poisson(rng, rate), rate)
        return np.asarray(rng.gamma(amounts * alpha, scale))

    def cdf(self, y: Floats, mean: Floats, size: Floats, shapes: tuple[Floats, ...]) -> Floats:
        shape, (y, rate, alpha, scale) = flattened(y, *_compound(mean, shapes))
        below = np.empty(len(y))
        for rows, method in ((alpha > 4, _cdf_by_amounts), (~(alpha > 4), _cdf_by_number)):
            below[rows] = method((y / scale)[rows], rate[rows], alpha[rows])
        return np.clip(below, 0, 1).reshape(shape)

    def start_shapes(self, y: Floats, size: Floats) -> tuple[float, ...]:
        mean = float(y.mean())
        spread = float(np.var(y / mean)) if mean > 0 else 0.0
        return (min(0.7 * spread, 10.0) * math.sqrt(mean) or 1.0, 1.5)
