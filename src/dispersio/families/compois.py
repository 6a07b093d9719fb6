"""The Conway-Maxwell-Poisson, whose masses are proportional to lambda^y / (y!)^nu. Its parameter is 1 / nu.

Each row solves for the lambda that gives its mean exactly. With c the whole part of the mean, the log mass of c + k
is, up to a constant, tilt k - nu bend(k), where `bend` is the log factorial less its chord from c to c + 1. In that
form nothing large is subtracted, whatever the mean and nu. All derivatives follow from moments of the masses.
"""

import math

import numpy as np

from dispersio.arrays import Floats, Ints
from dispersio.compiled.elementary import choose, exp, log, log1p, log_ratio
from dispersio.compiled.gamma import stirling_remainders
from dispersio.compiled.jit import Callback, inlined, routine, summing
from dispersio.compiled.memory import Reals, Words, local_reals, shifted
from dispersio.compiled.vectors import total
from dispersio.families.family import Family, Shape
from dispersio.families.genpois import start_variance_ratio
from dispersio.families.masses import (
    SHORT_SUM,
    WIDENING_COUNT,
    WIDENING_NODES,
    WIDENING_WEIGHTS,
    LogMass,
    draw_log_concave,
    flattened,
    natural_plane,
    poisson_log_mass,
    summed_cdf,
)
from dispersio.families.planes import ETA, LOGLIK, MM, MMM, MMS, MS, SHAPE, M, S, Y

_LARGEST_MEAN = 1e15  # beyond it whole numbers are too far apart, and the density is NaN
_DEPTH = 40.0  # sums run until the log mass has fallen this far
_LANES = 16  # sums take a multiple of this many terms, so that vector loops leave no remainder
# For each term of a row's sums: its k, its weight in the sum, its bend and its mass.
_STEP, _WEIGHT, _BEND, _MASS, _SPACE = range(0, 5 * WIDENING_COUNT, WIDENING_COUNT)
_TWO_VALUES = 'each count is one of the two whole numbers by its mean. For presence or absence use family="binomial"'


@inlined
def _bend(step: float, base: float, base_remainder: float) -> float:
    """lgamma(base + step) - lgamma(base) - step log(base), where base is c + 1."""
    z, inverse = base + step, 1.0 / base
    value = (z - 0.5) * log_ratio(z * inverse, step * inverse) - step + (stirling_remainders(z)[0] - base_remainder)
    return choose((step == 0.0) | (step == 1.0), 0.0, value)


@routine
def _place_terms(own: Reals, mu: float, whole: float, nu: float) -> int:
    """Every count if they are few; strides across a wide peak; or widening steps where the mass reaches down to 0."""
    depth = _DEPTH / nu
    reach = math.sqrt(2.0 * depth * (mu + 1.0)) + 2.0
    first = max(np.floor(mu - reach), 0.0)
    last = min(mu + 1.0 + reach + depth / 1.5, 48.0 * mu + 30.0)
    if first == 0.0 and last > SHORT_SUM:
        terms = _LANES
        while terms < WIDENING_COUNT and WIDENING_NODES[terms - 1] < last:
            terms += _LANES
        for k in range(terms):
            own[_STEP + k], own[_WEIGHT + k] = WIDENING_NODES[k] - whole, WIDENING_WEIGHTS[k]
        return terms
    stride = max(np.floor(math.sqrt(mu / nu) / 1.5), 1.0) if first > 0.0 else 1.0
    terms = min((int((last - first) / stride) // _LANES + 1) * _LANES, WIDENING_COUNT)
    for k in range(terms):
        own[_STEP + k], own[_WEIGHT + k] = first - whole + k * stride, stride
    return terms


@summing
def _imbalance(own: Reals, terms: int, fraction: float) -> tuple[float, float]:
    """The log ratio of the first moments above and below the wanted mean, and its slope in the tilt.

    Unlike the mean itself, this is close to linear even when the mass sits on one or two counts.
    """
    above = below = above_square = below_square = 0.0
    for k in range(terms):
        x = own[_STEP + k] - fraction
        up, down = choose(x > 0.0, x * own[_MASS + k], 0.0), choose(x > 0.0, 0.0, -x * own[_MASS + k])
        above += up
        below += down
        above_square += up * x
        below_square -= down * x
    return math.log(above / below), above_square / above + below_square / below


@routine
def _solve_tilt(own: Reals, terms: int, mu: float, whole: float, nu: float) -> float:
    """Newton's method within a bracket. It leaves the unscaled masses in `own`, and gives NaN if it fails."""
    if nu < 1.0:  # exact for the Poisson and the geometric, and as the mean goes to 0 or to infinity
        tilt = nu * log(mu / (whole + 1.0)) + (nu - 1.0) * log1p(1.0 / mu) * (1.0 + nu * mu) / (1.0 + 2.0 * nu * mu)
    elif whole == 0.0:
        tilt = log(mu)
    else:
        tilt = min(max(nu * log1p((mu - whole - 0.5 - 0.5 / nu) / (whole + 1.0)), -3.0), 3.0)
    low, high = -math.inf, math.inf
    for _ in range(50):
        for k in range(terms):
            height = tilt * own[_STEP + k] - nu * own[_BEND + k]
            own[_MASS + k] = choose(height > -708.0, own[_WEIGHT + k] * exp(height), 0.0)
        excess, slope = _imbalance(own, terms, mu - whole)
        change = -excess / slope
        if abs(excess) < 3e-8:  # the last step is exact to first order
            for k in range(terms):
                own[_MASS + k] *= 1.0 + change * own[_STEP + k]
            return tilt + change
        if not math.isfinite(change):  # all the mass is on the mean, to the precision of a float
            return tilt if mu == whole else math.nan
        low, high = (low, tilt) if excess > 0.0 else (tilt, high)
        tilt = tilt + change if low < tilt + change < high else 0.5 * (low + high)
    return math.nan


@summing
def _moments(own: Reals, terms: int, fraction: float, scale: float) -> tuple[float, ...]:
    """E x², E x³, E x⁴, and E x^j bend for j = 0..3, where x is a count less the mean."""
    x2 = x3 = x4 = b0 = b1 = b2 = b3 = 0.0
    for k in range(terms):
        x, bend, mass = own[_STEP + k] - fraction, own[_BEND + k], own[_MASS + k] * scale
        square = mass * x * x
        x2 += square
        x3 += square * x
        x4 += square * x * x
        b0 += mass * bend
        b1 += mass * bend * x
        b2 += square * bend
        b3 += square * bend * x
    return x2, x3, x4, b0, b1, b2, b3


@Callback
def compois_density(block: Reals, count: int, chain: Words) -> None:
    own = local_reals(_SPACE)
    whole = remainder = tilt = log_sum = 0.0
    x2 = x3 = x4 = b0 = b1 = b2 = b3 = 0.0
    for i in range(count):
        eta, shape = block[ETA + i], block[SHAPE + i]
        mu, nu = exp(max(eta, -700.0)), exp(-shape)
        if not (mu < _LARGEST_MEAN and nu > 0.0 and eta == eta):
            tilt = x2 = math.nan
        elif i == 0 or eta != block[ETA + i - 1] or shape != block[SHAPE + i - 1]:
            whole = np.floor(mu)
            remainder = stirling_remainders(whole + 1.0)[0]
            terms = _place_terms(own, mu, whole, nu)
            for k in range(terms):
                own[_BEND + k] = _bend(own[_STEP + k], whole + 1.0, remainder)
            tilt = _solve_tilt(own, terms, mu, whole, nu)
            first = own[_MASS]
            own[_MASS] = 0.0  # apart from the rest, which at a tiny mean would be lost beside it
            rest = total(shifted(own, _MASS), terms)
            own[_MASS] = first
            log_sum = log_ratio(first + rest, first - 1.0 + rest)
            x2, x3, x4, b0, b1, b2, b3 = _moments(own, terms, mu - whole, 1.0 / (first + rest))
        y = block[Y + i]
        bend = _bend(y - whole, whole + 1.0, remainder)
        precision, trend = mu / x2, b1 / x2
        # The derivatives of the log variance: in eta, twice in eta, in the shape, and in both.
        v_m = precision * x3 / x2
        v_mm = v_m + precision * precision * (x4 / x2 - 3.0 * x2) - 2.0 * v_m * v_m
        v_s = nu * (b2 - b0 * x2 - trend * x3) / x2
        v_ms = precision * nu * (b3 - b0 * x3 - trend * x4) / x2 - 2.0 * v_m * v_s
        score, information = precision * (y - mu), precision * mu
        curvature = score * (1.0 - v_m) - information
        block[LOGLIK + i] = tilt * (y - whole) - nu * bend - log_sum
        block[M + i] = score
        block[MM + i] = curvature
        block[MMM + i] = curvature * (1.0 - v_m) - score * v_mm - information * (2.0 - v_m)
        block[S + i] = nu * (bend - b0 - trend * (y - mu))
        block[MS + i] = -score * v_s
        block[MMS + i] = information * v_s - score * (v_s * (1.0 - v_m) + v_ms)


def _in_range(mean: Floats, dispersion: Floats) -> tuple[Floats, Floats]:
    """Beyond these limits the distribution no longer changes, or cannot be computed."""
    return np.clip(mean, 1e-300, 0.9 * _LARGEST_MEAN), np.clip(dispersion, 1e-8, 1e30)


class ConwayMaxwellPoisson(Family):
    name = "compois"
    scale = "log"
    support = "count"
    shapes = (Shape("phi", safe=(0.05, math.inf), collapse=_TWO_VALUES),)
    variance_text = "about φμ"
    density = compois_density

    def _masses(self, mean: Floats, dispersion: Floats) -> tuple[LogMass, Floats]:
        """The log masses, from two of them and a Poisson's; and the mode."""
        whole, log_base = np.floor(mean), np.log(np.floor(mean) + 1)
        pair = whole[:, None] + np.arange(2.0)
        at_whole, at_next = natural_plane(
            self, LOGLIK, pair, np.ones(()), np.log(mean)[:, None], np.log(dispersion)[:, None]
        ).T
        tilt, poisson_at_whole = at_next - at_whole, poisson_log_mass(whole, log_base)

        def log_mass(counts: Floats, rows: Ints) -> Floats:
            bend = poisson_at_whole[rows] - poisson_log_mass(counts, log_base[rows])
            return np.asarray(at_whole[rows] + tilt[rows] * (counts - whole[rows]) - bend / dispersion[rows])

        return log_mass, np.floor((whole + 1) * np.exp(np.minimum(tilt * dispersion, 1)))

    def moments(self, mean: Floats, size: Floats, shapes: tuple[Floats, ...]) -> tuple[Floats, Floats]:
        """At y = mu, the curvature in eta is -mu² / variance."""
        mu, dispersion = _in_range(mean, shapes[0])
        information = -natural_plane(self, MM, mu, np.ones(()), np.log(mu), np.log(dispersion))
        return mean, np.where(information > 0, mean * (mu / information), 0 * mean)

    def draw(self, rng: np.random.Generator, mean: Floats, size: Floats, shapes: tuple[Floats, ...]) -> Floats:
        shape, (mean, dispersion) = flattened(*_in_range(mean, shapes[0]))
        rough_sd = np.sqrt(mean * np.minimum(dispersion, 1 + mean))
        return draw_log_concave(rng, *self._masses(mean, dispersion), rough_sd).reshape(shape)

    def cdf(self, y: Floats, mean: Floats, size: Floats, shapes: tuple[Floats, ...]) -> Floats:
        shape, (y, mean, dispersion) = flattened(y, *_in_range(mean, shapes[0]))
        reach = np.sqrt(2 * _DEPTH * dispersion * (mean + 1)) + 2
        highest = np.ceil(np.minimum(mean + reach + _DEPTH * dispersion, 48 * mean + 30))
        below = summed_cdf(self._masses(mean, dispersion)[0], y, np.maximum(np.floor(mean - reach), 0), highest)
        return np.clip(below, 0, 1).reshape(shape)

    def start_shapes(self, y: Floats, size: Floats) -> tuple[float, ...]:
        return (start_variance_ratio(y),)
