"""The normal distribution. A row's `size` is its precision: the variance is sigma² / size."""

import math

import numpy as np
from scipy import special

from dispersio.arrays import Floats
from dispersio.compiled.elementary import exp, log
from dispersio.compiled.gamma import HALF_LOG_TWO_PI
from dispersio.compiled.jit import Callback
from dispersio.compiled.memory import Reals, Words
from dispersio.families.family import Family, Shape
from dispersio.families.planes import ETA, LOGLIK, MM, MMM, MMS, MS, SHAPE, SIZE, M, S, Y


@Callback
def prepare_gaussian(block: Reals, count: int, chain: Words) -> None:
    for i in range(count):
        block[LOGLIK + i] = 0.5 * log(block[SIZE + i]) - HALF_LOG_TWO_PI


@Callback
def gaussian_density(block: Reals, count: int, chain: Words) -> None:
    for i in range(count):
        residual = block[Y + i] - block[ETA + i]
        precision = block[SIZE + i] * exp(-2.0 * block[SHAPE + i])
        square = precision * residual * residual
        block[LOGLIK + i] = -0.5 * square - block[SHAPE + i]
        block[M + i] = precision * residual
        block[MM + i] = -precision
        block[MMM + i] = 0.0
        block[S + i] = square - 1.0
        block[MS + i] = -2.0 * precision * residual
        block[MMS + i] = 2.0 * precision


class Gaussian(Family):
    name = "gaussian"
    scale = "identity"
    support = "real"
    shapes = (Shape("sigma", safe=(1e-4, math.inf)),)
    variance_text = "σ²"
    density = gaussian_density
    prepare = prepare_gaussian
    fitted_by_glm = True
    scaled = True

    def moments(self, mean: Floats, size: Floats, shapes: tuple[Floats, ...]) -> tuple[Floats, Floats]:
        return mean, np.broadcast_to(shapes[0] ** 2 / size, np.broadcast(mean, size).shape)

    def draw(self, rng: np.random.Generator, mean: Floats, size: Floats, shapes: tuple[Floats, ...]) -> Floats:
        return rng.normal(mean, shapes[0] / np.sqrt(size))

    def cdf(self, y: Floats, mean: Floats, size: Floats, shapes: tuple[Floats, ...]) -> Floats:
        return np.asarray(special.ndtr((y - mean) * np.sqrt(size) / shapes[0]))

    def start_shapes(self, y: Floats, size: Floats) -> tuple[float, ...]:
        return (float(np.sqrt(np.mean(size * (y - y.mean()) ** 2))) or 1.0,)

    def unit_deviance(self, y: Floats, mean: Floats, size: Floats, shapes: tuple[Floats, ...]) -> Floats:
        return size * (y - mean) ** 2
