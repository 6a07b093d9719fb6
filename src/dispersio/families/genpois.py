"""Consul's generalised Poisson, with mean mu and variance phi mu.

With theta = mu / √phi and the rate m = theta + (1 - 1 / √phi) y, a count's mass is theta / m times its Poisson mass
at mean m. For phi < 1 the support ends where m reaches 0. As in glmmTMB the masses are not rescaled for that, so at
small means their sum is not quite 1. Draws and the cdf do rescale them.
"""

import math

import numpy as np

from dispersio.arrays import Floats, Ints
from dispersio.compiled.elementary import choose, exp, exp_and_expm1, log, log_ratio
from dispersio.compiled.gamma import HALF_LOG_TWO_PI
from dispersio.compiled.jit import Callback
from dispersio.compiled.memory import Reals, Words
from dispersio.families.family import Family, Shape
from dispersio.families.masses import (
    SHORT_SUM,
    LogMass,
    draw_log_concave,
    flattened,
    mass_between,
    poisson_log_mass,
    summed_cdf,
)
from dispersio.families.planes import ETA, LOG_Y, LOGLIK, MM, MMM, MMS, MS, SHAPE, M, S, Y
from dispersio.families.poisson import draw_poisson, prepare_counts

_GENERATIONS = 100_000  # a line of descent lasts a few times √phi generations
_NOT_A_DISTRIBUTION = (
    'below 1, at means this low, the formula of the genpois family is no longer a distribution. Use family="compois" '
    "for counts that vary less than Poisson ones"
)


@Callback
def genpois_density(block: Reals, count: int, chain: Words) -> None:
    for i in range(count):
        y, mu = block[Y + i], exp(block[ETA + i])
        root, root_excess = exp_and_expm1(-0.5 * block[SHAPE + i])
        theta, gap = mu * root, (mu - y) * root
        rate = theta - root_excess * y
        positive = y > 0.0
        per_count, per_rate = 1.0 / choose(positive, y, 1.0), 1.0 / rate
        share, pull = theta * per_rate, gap * per_rate
        value = log(share) + y * log_ratio(rate * per_count, gap * per_count) - gap
        # Far into underdispersion the formula gives "masses" above 1, without bound, which a fit would chase.
        possible = (rate > 0.0) & (value < 0.5 * block[LOG_Y + i] + HALF_LOG_TWO_PI + per_count / 12.0)
        first = -share * (1.0 + gap)
        second = (1.0 - y) * share * share
        mixed = -0.5 * (first + (1.0 - y) * share * pull)
        block[LOGLIK + i] = choose(positive, choose(possible, value, -math.inf), -theta)
        block[M + i] = choose(positive, 1.0 + first, -theta)
        block[MM + i] = choose(positive, first + second, -theta)
        block[MMM + i] = choose(positive, first + second * (3.0 - 2.0 * share), -theta)
        block[S + i] = 0.5 * choose(positive, pull * (1.0 + gap) - 1.0, theta)
        block[MS + i] = choose(positive, mixed, 0.5 * theta)
        block[MMS + i] = choose(positive, mixed - second * (1.0 - pull), 0.5 * theta)


def _log_mass(mean: Floats, phi: Floats) -> LogMass:
    root = 1 / np.sqrt(phi)
    theta = np.maximum(mean * root, 1e-300)

    def log_mass(counts: Floats, rows: Ints) -> Floats:
        rate = theta[rows] + (1 - root[rows]) * counts
        log_rate = np.log(np.where(rate > 0, rate, 1))
        return np.where(rate > 0, np.log(theta[rows]) - log_rate + poisson_log_mass(counts, log_rate), -np.inf)

    return log_mass


def _draw_descendants(rng: np.random.Generator, mean: Floats, phi: Floats) -> Floats:
    """For phi >= 1: Poisson(theta) founders and all their descendants, each having Poisson(1 - 1 / √phi) children."""
    root = 1 / np.sqrt(phi)
    total = draw_poisson(rng, mean * root)
    rows, generation = np.arange(len(total)), total
    for _ in range(_GENERATIONS):
        rows, generation = rows[generation > 0], generation[generation > 0]
        if not rows.size:
            break
        generation = draw_poisson(rng, generation * (1 - root[rows]))
        total[rows] += generation
    return total


def _draw_regular(rng: np.random.Generator, mean: Floats, phi: Floats) -> Floats:
    """For phi < 1, where the masses are log-concave with their mode next to the mean."""
    log_mass, rows = _log_mass(mean, phi), np.arange(len(mean))
    near = np.maximum(np.floor(mean) + np.arange(-1.0, 3.0)[:, None], 0)
    mode = near[np.argmax([log_mass(counts, rows) for counts in near], axis=0), rows]
    return draw_log_concave(rng, log_mass, mode, np.sqrt(mean * phi))


def start_variance_ratio(y: Floats) -> float:
    """The variance over the mean, drawn towards 1 where it is above: the model will explain some of it."""
    ratio = float(y.var()) / max(float(y.mean()), 1e-3)
    return min(max(math.sqrt(ratio), 1.0), 1e3)


class GeneralizedPoisson(Family):
    name = "genpois"
    scale = "log"
    support = "count"
    shapes = (Shape("phi", safe=(1.0, math.inf), collapse=_NOT_A_DISTRIBUTION),)
    variance_text = "φμ"
    density = genpois_density
    prepare = prepare_counts

    def moments(self, mean: Floats, size: Floats, shapes: tuple[Floats, ...]) -> tuple[Floats, Floats]:
        return mean, mean * shapes[0]

    def draw(self, rng: np.random.Generator, mean: Floats, size: Floats, shapes: tuple[Floats, ...]) -> Floats:
        shape, (mean, phi) = flattened(np.minimum(mean, 1e15), shapes[0])
        draws = np.empty(len(mean))
        for rows, sampler in ((phi < 1, _draw_regular), (~(phi < 1), _draw_descendants)):
            if rows.any():
                draws[rows] = sampler(rng, mean[rows], phi[rows])
        return draws.reshape(shape)

    def cdf(self, y: Floats, mean: Floats, size: Floats, shapes: tuple[Floats, ...]) -> Floats:
        shape, (y, mean, phi) = flattened(y, mean, shapes[0])
        log_mass, reach = _log_mass(mean, phi), 8 * np.sqrt(mean * phi) + 2
        lowest, highest = np.maximum(np.floor(mean - reach), 0), np.ceil(mean + reach + 60 * phi + 8)
        cut_short = (phi < 1) & (highest - lowest < SHORT_SUM)
        total = np.where(cut_short, mass_between(log_mass, lowest, highest, cut_short), 1)
        return np.clip(summed_cdf(log_mass, y, lowest, highest) / np.maximum(total, 1e-300), 0, 1).reshape(shape)

    def start_shapes(self, y: Floats, size: Floats) -> tuple[float, ...]:
        """Never below 1, where a count could lie beyond the support."""
        return (start_variance_ratio(y),)
