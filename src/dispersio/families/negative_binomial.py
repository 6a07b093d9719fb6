"""The negative binomial, with a variance that is quadratic (nbinom2) or linear (nbinom1) in the mean.

Both are one distribution with mean mu and size k: k is theta in nbinom2 and mu / phi in nbinom1.
"""

from typing import ClassVar

import numpy as np
from scipy import special

from dispersio.arrays import Floats
from dispersio.compiled.elementary import choose, exp, from_bits, log1p, log_ratio, to_bits
from dispersio.compiled.gamma import stirling_remainders
from dispersio.compiled.jit import Callback, inlined, routine
from dispersio.compiled.memory import Reals, Words, local_reals
from dispersio.families.family import Family, Shape, Support
from dispersio.families.planes import ETA, LOGLIK, MM, MMM, MMS, MS, SHAPE, M, S, Y
from dispersio.families.poisson import draw_poisson, prepare_counts


@inlined
def size_terms(y: float, k: float) -> tuple[float, float, float, float]:
    """What lgamma(y + k) - lgamma(k) leaves beyond its leading terms, and k^j times its j-th derivative in k."""
    share = k / (y + k)
    rest = y / (y + k)
    low, high = stirling_remainders(k), stirling_remainders(y + k)
    return (
        high[0] - low[0] - 0.5 * log1p(y / k),
        share * high[1] - low[1] + 0.5 * rest,
        share * share * high[2] - low[2] - 0.5 * rest * (1.0 + share),
        share * share * share * high[3] - low[3] + rest * (1.0 + share + share * share),
    )


@inlined
def mean_terms(y: float, mu: float, k: float) -> tuple[float, float, float]:
    """The leading terms of the log density; and t = (y - mu) / (mu + k) with log(1 + t)."""
    inverse = 1.0 / (mu + k)
    t = (y - mu) * inverse
    log_t = log_ratio((y + k) * inverse, t)
    per_count = 1.0 / choose(y > 0.0, y, 1.0)
    count_part = y * log_ratio(mu * inverse * (y + k) * per_count, -t * k * per_count)
    return k * log_t + choose(y > 0.0, count_part, 0.0), t, log_t


@routine
def _fill_size_terms(block: Reals, count: int) -> None:
    for i in range(count):
        remainder = size_terms(block[Y + i], exp(block[SHAPE + i]))
        block[LOGLIK + i], block[S + i] = remainder[0], remainder[1]


@routine
def _look_up_size_terms(block: Reals, count: int) -> bool:
    """Small counts with one theta have few distinct terms. Say whether these are such."""
    others, largest = 0, 0
    for i in range(count):
        others += (block[SHAPE + i] != block[SHAPE]) | (block[Y + i] < 0.0) | (block[Y + i] != np.floor(block[Y + i]))
        largest = max(largest, to_bits(block[Y + i]))  # ordered as the counts are, and quicker to compare
    if others or not 2.0 * from_bits(largest) < count:
        return False
    table, entries = local_reals(MS), (int(from_bits(largest)) | 7) + 1  # whole vectors
    for y in range(entries):
        table[Y + y], table[SHAPE + y] = y, block[SHAPE]
    _fill_size_terms(table, entries)
    for i in range(count):
        y = int(block[Y + i])
        block[LOGLIK + i], block[S + i] = table[LOGLIK + y], table[S + y]
    return True


@Callback
def nbinom2_density(block: Reals, count: int, chain: Words) -> None:
    if not _look_up_size_terms(block, count):
        _fill_size_terms(block, count)
    for i in range(count):
        y, mu, k = block[Y + i], exp(block[ETA + i]), exp(block[SHAPE + i])
        leading, t, log_t = mean_terms(y, mu, k)
        inverse = 1.0 / (mu + k)
        p, q = mu * inverse, k * inverse
        curvature = (y + k) * p * q
        block[LOGLIK + i] += leading
        block[M + i] = k * t
        block[MM + i] = -curvature
        block[MMM + i] = -curvature * (q - p)
        block[S + i] += k * (log_t - t)
        block[MS + i] = k * t * p
        block[MMS + i] = p * (k * t * (q - p) - k * p)


@Callback
def nbinom1_density(block: Reals, count: int, chain: Words) -> None:
    for i in range(count):
        y, mu, phi = block[Y + i], exp(block[ETA + i]), exp(block[SHAPE + i])
        k = mu / phi
        leading, _, log_t = mean_terms(y, mu, k)
        remainder = size_terms(y, k)
        share = k / (y + k)
        first = k * log_t + remainder[1]
        second = remainder[2] - y * share
        third = remainder[3] + y * share * (1.0 + share)
        shrink = 1.0 / (1.0 + phi)
        block[LOGLIK + i] = leading + remainder[0]
        block[M + i] = first
        block[MM + i] = first + second
        block[MMM + i] = first + 3.0 * second + third
        block[S + i] = (y - mu) * shrink - first
        block[MS + i] = -(first + second) - mu * shrink
        block[MMS + i] = -(first + 3.0 * second + third) - mu * shrink


def _excess_over_poisson(y: Floats) -> tuple[float, float]:
    """The mean, and half of the variance beyond it as a multiple of it: the model will explain some of the rest."""
    mean = max(float(y.sum()) / y.size, 1e-3)
    return mean, max(0.5 * (float(y @ y) / y.size / mean - mean - 1), 0.3)


class NegativeBinomial(Family):
    scale = "log"
    support: ClassVar[Support] = "count"
    prepare = prepare_counts

    def size_of(self, mean: Floats, shapes: tuple[Floats, ...]) -> Floats:
        raise NotImplementedError

    def moments(self, mean: Floats, size: Floats, shapes: tuple[Floats, ...]) -> tuple[Floats, Floats]:
        return mean, mean * (1 + mean / self.size_of(mean, shapes))

    def draw(self, rng: np.random.Generator, mean: Floats, size: Floats, shapes: tuple[Floats, ...]) -> Floats:
        k = self.size_of(mean, shapes)
        return draw_poisson(rng, rng.gamma(k, mean / k))

    def cdf(self, y: Floats, mean: Floats, size: Floats, shapes: tuple[Floats, ...]) -> Floats:
        k = self.size_of(mean, shapes)
        k = np.minimum(k, 1e12 * (1 + mean))  # beyond this it is Poisson to twelve digits
        return np.asarray(special.betaincc(y + 1, k, mean / (mean + k)))


class NBinom2(NegativeBinomial):
    name = "nbinom2"
    shapes = (Shape("theta", bend=-1, limit="Poisson"),)
    variance_text = "μ + μ²/θ"
    density = nbinom2_density

    def size_of(self, mean: Floats, shapes: tuple[Floats, ...]) -> Floats:
        return shapes[0]

    def start_shapes(self, y: Floats, size: Floats) -> tuple[float, ...]:
        mean, excess = _excess_over_poisson(y)
        return (max(mean / excess, 0.3),)

    def unit_deviance(self, y: Floats, mean: Floats, size: Floats, shapes: tuple[Floats, ...]) -> Floats:
        theta = shapes[0]
        return np.asarray(2 * (special.rel_entr(y, mean) - (y + theta) * np.log1p((y - mean) / (mean + theta))))


class NBinom1(NegativeBinomial):
    name = "nbinom1"
    shapes = (Shape("phi", bend=1, limit="Poisson"),)
    variance_text = "μ(1 + φ)"
    density = nbinom1_density

    def size_of(self, mean: Floats, shapes: tuple[Floats, ...]) -> Floats:
        return mean / shapes[0]

    def start_shapes(self, y: Floats, size: Floats) -> tuple[float, ...]:
        mean, excess = _excess_over_poisson(y)
        return (min(excess, 3 * mean + 1),)
