"""Binomial and quasi-binomial."""

import numpy as np
from scipy import special

from dispersio.arrays import Floats
from dispersio.compiled.elementary import choose, log, logistic
from dispersio.compiled.gamma import saturated_poisson
from dispersio.compiled.jit import Callback
from dispersio.compiled.memory import Reals, Words
from dispersio.families.family import Family
from dispersio.families.planes import ETA, LOGLIK, MM, MMM, SIZE, M, Y


@Callback
def prepare_successes(block: Reals, count: int, chain: Words) -> None:
    """The log of the binomial coefficient."""
    for i in range(count):
        y, n = block[Y + i], block[SIZE + i]
        saturated = saturated_poisson(y) + saturated_poisson(n - y) - saturated_poisson(n)
        entropy = -y * log(y / n) - (n - y) * log((n - y) / n)
        block[LOGLIK + i] = choose((y > 0.0) & (y < n), saturated + entropy, 0.0)


@Callback
def binomial_density(block: Reals, count: int, chain: Words) -> None:
    for i in range(count):
        y, n = block[Y + i], block[SIZE + i]
        p, q, log_p, log_q = logistic(block[ETA + i])
        block[LOGLIK + i] = y * log_p + (n - y) * log_q
        block[M + i] = y * q - (n - y) * p
        block[MM + i] = -n * p * q
        block[MMM + i] = -n * p * q * (q - p)


class Binomial(Family):
    name = "binomial"
    scale = "logit"
    support = "successes"
    variance_text = "np(1 − p)"
    density = binomial_density
    prepare = prepare_successes
    fitted_by_glm = True

    def moments(self, mean: Floats, size: Floats, shapes: tuple[Floats, ...]) -> tuple[Floats, Floats]:
        return size * mean, size * mean * (1 - mean)

    def draw(self, rng: np.random.Generator, mean: Floats, size: Floats, shapes: tuple[Floats, ...]) -> Floats:
        return rng.binomial(np.rint(size).astype(np.int64), mean).astype(np.float64)

    def cdf(self, y: Floats, mean: Floats, size: Floats, shapes: tuple[Floats, ...]) -> Floats:
        return np.where(y < size, special.betaincc(y + 1, np.maximum(size - y, 1), mean), 1.0)

    def unit_deviance(self, y: Floats, mean: Floats, size: Floats, shapes: tuple[Floats, ...]) -> Floats:
        return np.asarray(2 * (special.rel_entr(y, size * mean) + special.rel_entr(size - y, size * (1 - mean))))


class QuasiBinomial(Binomial):
    name = "quasibinomial"
    variance_text = "φnp(1 − p)"
    scaled = True
    quasi = True
