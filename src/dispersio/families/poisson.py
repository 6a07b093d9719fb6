"""Poisson and quasi-Poisson, and what all count families share."""

import numpy as np
from scipy import special

from dispersio.arrays import Floats
from dispersio.compiled.elementary import choose, exp_and_expm1, log
from dispersio.compiled.gamma import saturated_poisson
from dispersio.compiled.jit import Callback
from dispersio.compiled.memory import Reals, Words
from dispersio.families.family import Family
from dispersio.families.planes import ETA, LOG_Y, LOGLIK, MM, MMM, M, Y

_LARGEST_MEAN = 1e18  # NumPy's sampler refuses more


@Callback
def prepare_counts(block: Reals, count: int, chain: Words) -> None:
    for i in range(count):
        y = block[Y + i]
        block[LOG_Y + i] = log(choose(y > 0.0, y, 1.0))
        block[LOGLIK + i] = saturated_poisson(y)


@Callback
def poisson_density(block: Reals, count: int, chain: Words) -> None:
    """Measured from the saturated model, so that huge counts keep their digits."""
    for i in range(count):
        y = block[Y + i]
        gap = block[ETA + i] - block[LOG_Y + i]
        ratio, excess = exp_and_expm1(gap)
        mu = choose(y > 0.0, y * ratio, ratio)
        block[LOGLIK + i] = choose(y > 0.0, y * (gap - excess), -mu)
        block[M + i] = choose(y > 0.0, -y * excess, -mu)
        block[MM + i] = -mu
        block[MMM + i] = -mu


def draw_poisson(rng: np.random.Generator, mean: Floats) -> Floats:
    return rng.poisson(np.minimum(mean, _LARGEST_MEAN)).astype(np.float64)


class Poisson(Family):
    name = "poisson"
    scale = "log"
    support = "count"
    variance_text = "μ"
    density = poisson_density
    prepare = prepare_counts
    fitted_by_glm = True

    def moments(self, mean: Floats, size: Floats, shapes: tuple[Floats, ...]) -> tuple[Floats, Floats]:
        return mean, mean

    def draw(self, rng: np.random.Generator, mean: Floats, size: Floats, shapes: tuple[Floats, ...]) -> Floats:
        return draw_poisson(rng, mean)

    def cdf(self, y: Floats, mean: Floats, size: Floats, shapes: tuple[Floats, ...]) -> Floats:
        return np.asarray(special.gammaincc(y + 1, mean))

    def unit_deviance(self, y: Floats, mean: Floats, size: Floats, shapes: tuple[Floats, ...]) -> Floats:
        return np.asarray(2 * (special.rel_entr(y, mean) - (y - mean)))


class QuasiPoisson(Poisson):
    name = "quasipoisson"
    variance_text = "φμ"
    scaled = True
    quasi = True
