"""The gamma distribution. Its parameter is the coefficient of variation, so its shape is k = 1 / cv²."""

import math

import numpy as np
from scipy import special

from dispersio.arrays import Floats
from dispersio.compiled.elementary import choose, exp, exp_and_expm1, log
from dispersio.compiled.gamma import HALF_LOG_TWO_PI, stirling_remainders
from dispersio.compiled.jit import Callback
from dispersio.compiled.memory import Reals, Words
from dispersio.families.family import Family, Shape
from dispersio.families.planes import ETA, LOG_Y, LOGLIK, MM, MMM, MMS, MS, SHAPE, M, S, Y


@Callback
def prepare_amounts(block: Reals, count: int, chain: Words) -> None:
    for i in range(count):
        y = block[Y + i]
        log_y = log(choose(y > 0.0, y, 1.0))
        block[LOG_Y + i] = log_y
        block[LOGLIK + i] = choose(y > 0.0, -log_y - HALF_LOG_TWO_PI, 0.0)


@Callback
def gamma_density(block: Reals, count: int, chain: Words) -> None:
    for i in range(count):
        k = exp(-2.0 * block[SHAPE + i])
        remainder = stirling_remainders(k)
        gap = choose(block[Y + i] > 0.0, block[LOG_Y + i] - block[ETA + i], 0.0)  # a hurdle ignores its zeros
        ratio, excess = exp_and_expm1(gap)
        leading = k * (gap - excess)
        block[LOGLIK + i] = leading - block[SHAPE + i] - remainder[0]
        block[M + i] = k * excess
        block[MM + i] = -k * ratio
        block[MMM + i] = k * ratio
        block[S + i] = 2.0 * (remainder[1] - leading) - 1.0
        block[MS + i] = -2.0 * k * excess
        block[MMS + i] = 2.0 * k * ratio


class Gamma(Family):
    name = "gamma"
    scale = "log"
    support = "positive"
    shapes = (Shape("cv", safe=(1e-4, math.inf)),)
    variance_text = "(cv · μ)²"
    density = gamma_density
    prepare = prepare_amounts
    fitted_by_glm = True
    scaled = True

    def moments(self, mean: Floats, size: Floats, shapes: tuple[Floats, ...]) -> tuple[Floats, Floats]:
        return mean, (shapes[0] * mean) ** 2

    def draw(self, rng: np.random.Generator, mean: Floats, size: Floats, shapes: tuple[Floats, ...]) -> Floats:
        square = shapes[0] ** 2
        return np.maximum(rng.gamma(1 / square, mean * square), np.finfo(float).tiny)

    def cdf(self, y: Floats, mean: Floats, size: Floats, shapes: tuple[Floats, ...]) -> Floats:
        k = 1 / shapes[0] ** 2
        return np.asarray(special.gammainc(k, k * y / mean))

    def start_shapes(self, y: Floats, size: Floats) -> tuple[float, ...]:
        positive = y[y > 0]
        spread = float(np.std(positive / positive.mean())) if positive.size else 0.0
        return (min(0.8 * spread, 2.0) or 1.0,)

    def unit_deviance(self, y: Floats, mean: Floats, size: Floats, shapes: tuple[Floats, ...]) -> Floats:
        ratio = y / mean
        return np.asarray(2 * (ratio - 1 - np.log(np.where(y > 0, ratio, 1.0))))
