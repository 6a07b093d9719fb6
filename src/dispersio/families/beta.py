"""The beta distribution, with mean p and precision phi: its two shapes are a = phi p and b = phi (1 - p)."""

import numpy as np
from scipy import special

from dispersio.arrays import Floats
from dispersio.compiled.elementary import choose, exp, log, log_ratio, logistic
from dispersio.compiled.gamma import HALF_LOG_TWO_PI, stirling_remainders
from dispersio.compiled.jit import Callback, inlined
from dispersio.compiled.memory import Reals, Words
from dispersio.families.family import Family, Shape
from dispersio.families.planes import ETA, LOGLIK, MM, MMM, MMS, MS, SHAPE, M, S, Y

_TINY = float(np.finfo(float).tiny)
Scaled = tuple[float, float, float]  # x f′(x), x² f″(x) and x³ f‴(x)


@inlined
def add_shape_terms(block: Reals, i: int, p: float, q: float, of_a: Scaled, of_b: Scaled) -> None:
    """The derivatives of f(a) + g(b). It adds to S, which holds that of any term in phi alone, and sets the rest."""
    first = q * of_a[0] - p * of_b[0]
    second = q * q * of_a[1] + p * p * of_b[1]
    third = q * q * q * of_a[2] - p * p * p * of_b[2]
    mixed = first + q * of_a[1] - p * of_b[1]
    block[M + i] = first
    block[MM + i] = second + (q - p) * first
    block[MMM + i] = third + 3.0 * (q - p) * second + (1.0 - 6.0 * p * q) * first
    block[S + i] += of_a[0] + of_b[0]
    block[MS + i] = mixed
    block[MMS + i] = 2.0 * second + q * q * of_a[2] + p * p * of_b[2] + (q - p) * mixed


@Callback
def prepare_proportions(block: Reals, count: int, chain: Words) -> None:
    for i in range(count):
        y = block[Y + i]
        block[LOGLIK + i] = choose(y > 0.0, -log(y * (1.0 - y)) - HALF_LOG_TWO_PI, 0.0)


@inlined
def _side(shape: float, log_share: float) -> tuple[float, Scaled]:
    remainder = stirling_remainders(shape)
    leading = shape * log_share
    scaled = (leading + 0.5 - remainder[1], -shape - 0.5 - remainder[2], shape + 1.0 - remainder[3])
    return leading - remainder[0], scaled


@Callback
def beta_density(block: Reals, count: int, chain: Words) -> None:
    for i in range(count):
        remainder = stirling_remainders(exp(block[SHAPE + i]))
        block[LOGLIK + i] = remainder[0] + 0.5 * block[SHAPE + i]
        block[S + i] = remainder[1] - 0.5
    for i in range(count):
        y = choose(block[Y + i] > 0.0, block[Y + i], 0.5)  # a hurdle ignores its zeros
        p, q, log_p, log_q = logistic(block[ETA + i])
        phi = exp(block[SHAPE + i])
        residual = y * q - (1.0 - y) * p
        from_a, of_a = _side(phi * p, log_ratio(y / p, residual / p))
        from_b, of_b = _side(phi * q, log_ratio((1.0 - y) / q, -residual / q))
        block[LOGLIK + i] += from_a + from_b + 0.5 * (log_p + log_q)
        add_shape_terms(block, i, p, q, of_a, of_b)


def beta_shapes(mean: Floats, phi: Floats) -> tuple[Floats, Floats]:
    """a and b, positive even where the mean has been rounded to 0 or 1."""
    return np.maximum(phi * mean, _TINY), np.maximum(phi * (1 - mean), _TINY)


class Beta(Family):
    name = "beta"
    scale = "logit"
    support = "unit_interval"
    shapes = (Shape("phi", safe=(0.0, 1e8)),)
    variance_text = "μ(1 − μ)/(1 + φ)"
    density = beta_density
    prepare = prepare_proportions

    def moments(self, mean: Floats, size: Floats, shapes: tuple[Floats, ...]) -> tuple[Floats, Floats]:
        return mean, mean * (1 - mean) / (1 + shapes[0])

    def draw(self, rng: np.random.Generator, mean: Floats, size: Floats, shapes: tuple[Floats, ...]) -> Floats:
        """Never rounded to 0 or 1, which could not be refitted."""
        return np.clip(rng.beta(*beta_shapes(mean, shapes[0])), _TINY, np.nextafter(1.0, 0.0))

    def cdf(self, y: Floats, mean: Floats, size: Floats, shapes: tuple[Floats, ...]) -> Floats:
        return np.asarray(special.betainc(*beta_shapes(mean, shapes[0]), y))

    def start_shapes(self, y: Floats, size: Floats) -> tuple[float, ...]:
        inside = y[y > 0]
        variance = float(inside.var()) if inside.size else 0.0
        if variance < 1e-30:
            return (10.0,)
        mean = float(inside.mean())
        return (max(1.5 * (mean * (1 - mean) / variance - 1), 0.5),)
