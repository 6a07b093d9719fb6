"""Links. A family is written on its natural scale; any other link is a layer that maps the predictor to it."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from dispersio.arrays import Floats
from dispersio.compiled.elementary import choose, exp, exp_and_expm1, log, log1p
from dispersio.compiled.gamma import HALF_LOG_TWO_PI
from dispersio.compiled.jit import Callback, inlined, routine
from dispersio.compiled.memory import Reals, Words, local_reals
from dispersio.families.family import Scale
from dispersio.families.planes import (
    ETA,
    LINK_KIND,
    MM,
    MMM,
    MMS,
    MS,
    ROWS,
    SHAPE_COUNT,
    M,
    run_inner,
    shape_planes,
)

Derivatives = tuple[float, float, float, float]


@dataclass(frozen=True)
class Link:
    name: str
    forward: Callable[[Floats], Floats]
    inverse: Callable[[Floats], Floats]
    slope: Callable[[Floats], Floats]  # of the mean, in the predictor

    def __reduce__(self) -> tuple[Callable[[str], "Link"], tuple[str]]:
        return link_named, (self.name,)


def _exp(eta: Floats) -> Floats:
    return np.exp(np.minimum(eta, 700))


LINKS = {
    link.name: link
    for link in (
        Link("identity", lambda mu: mu, lambda eta: eta, np.ones_like),
        Link("log", np.log, _exp, _exp),
        Link("sqrt", np.sqrt, np.square, lambda eta: 2 * eta),
        Link("inverse", np.reciprocal, np.reciprocal, lambda eta: -1 / eta**2),
        Link("logit", special.logit, special.expit, lambda eta: special.expit(eta) * special.expit(-eta)),
        Link("probit", special.ndtri, special.ndtr, lambda eta: np.exp(-0.5 * eta**2 - HALF_LOG_TWO_PI)),
        Link(
            "cloglog",
            lambda mu: np.log(-np.log1p(-mu)),
            lambda eta: -np.expm1(-_exp(eta)),
            lambda eta: np.exp(np.minimum(eta, 700) - _exp(eta)),
        ),
    )
}


def link_named(name: str) -> Link:
    return LINKS[name]


_LOG_OF_IDENTITY, _LOG_OF_SQRT, _LOG_OF_INVERSE, _PROBIT, _CLOGLOG, _LOGIT_OF_LOG, _LOGIT_OF_IDENTITY = range(7)
_EXP, _SQUARE, _RECIPROCAL = range(7, 10)

# For each natural scale, the other links that it takes and how `link_layer` knows them.
OTHER_LINKS: dict[Scale, dict[str, int]] = {
    "log": {"identity": _LOG_OF_IDENTITY, "sqrt": _LOG_OF_SQRT, "inverse": _LOG_OF_INVERSE},
    "logit": {"probit": _PROBIT, "cloglog": _CLOGLOG, "log": _LOGIT_OF_LOG, "identity": _LOGIT_OF_IDENTITY},
    "identity": {"log": _EXP, "sqrt": _SQUARE, "inverse": _RECIPROCAL},
}


@inlined
def _scaled_log(x: float, power: float) -> Derivatives:
    inverse = 1.0 / x
    return power * log(x), power * inverse, -power * inverse * inverse, 2.0 * power * inverse * inverse * inverse


@routine
def _log_normal_cdf(x: float, tail: float) -> Derivatives:
    """log Φ(x), given tail = Φ(-|x|)."""
    log_density = -0.5 * x * x - HALF_LOG_TWO_PI
    if x > -35.0:
        value = log1p(-tail) if x > 0.0 else log(tail)
    else:  # the tail underflows: use Mills' ratio
        t = 1.0 / (x * x)
        value = log_density - log(-x) + log1p(-t * (1.0 - 3.0 * t * (1.0 - 5.0 * t * (1.0 - 7.0 * t))))
    first = exp(log_density - value)
    second = -first * (x + first)
    return value, first, second, -second * (x + 2.0 * first) - first


@routine
def _to_natural(kind: int, eta: float) -> Derivatives:
    """The natural predictor and its three derivatives in the link's; NaN where the mean would leave its range."""
    if kind <= _LOG_OF_INVERSE:
        return _scaled_log(eta, 1.0 if kind == _LOG_OF_IDENTITY else 2.0 if kind == _LOG_OF_SQRT else -1.0)
    if kind == _PROBIT:
        tail = 0.5 * math.erfc(abs(eta) * math.sqrt(0.5))
        p, q = _log_normal_cdf(eta, tail), _log_normal_cdf(-eta, tail)
        return p[0] - q[0], p[1] + q[1], p[2] - q[2], p[3] + q[3]
    if kind == _CLOGLOG:
        rate = exp(choose(eta > 30.0, 30.0, eta))
        p_success = -exp_and_expm1(-rate)[1]
        first = rate / p_success
        fall = first * exp(-rate)
        second = first * (1.0 - fall)
        return rate + log(p_success), first, second, second * (1.0 - fall) - first * fall * (1.0 - fall - rate)
    if kind == _LOGIT_OF_LOG:
        mean, shortfall = exp_and_expm1(eta)
        first = -1.0 / shortfall
        return eta - log(-shortfall), first, mean * first * first, mean * (1.0 + mean) * first * first * first
    if kind == _LOGIT_OF_IDENTITY:
        p, q = _scaled_log(eta, 1.0), _scaled_log(1.0 - eta, 1.0)
        return p[0] - q[0], p[1] + q[1], p[2] - q[2], p[3] + q[3]
    if kind == _EXP:
        mean = exp(eta)
        return mean, mean, mean, mean
    if kind == _SQUARE:
        return choose(eta > 0.0, eta * eta, math.nan), 2.0 * eta, 2.0, 0.0
    mean = 1.0 / eta
    return mean, -mean * mean, 2.0 * mean * mean * mean, -6.0 * mean * mean * mean * mean


_SAVED, _FIRST, _SECOND, _THIRD, _SPACE = range(0, 5 * ROWS, ROWS)


@Callback
def link_layer(block: Reals, count: int, chain: Words) -> None:
    own = local_reals(_SPACE)
    for i in range(count):
        own[_SAVED + i] = block[ETA + i]
        block[ETA + i], own[_FIRST + i], own[_SECOND + i], own[_THIRD + i] = _to_natural(
            chain[LINK_KIND], block[ETA + i]
        )
    run_inner(block, count, chain)
    for shape in range(chain[SHAPE_COUNT]):
        planes = shape_planes(block, shape)
        for i in range(count):
            first = own[_FIRST + i]
            planes[MMS + i] = planes[MMS + i] * first * first + planes[MS + i] * own[_SECOND + i]
            planes[MS + i] *= first
    for i in range(count):
        first, second = own[_FIRST + i], own[_SECOND + i]
        m, mm = block[M + i], block[MM + i]
        block[MMM + i] = block[MMM + i] * first * first * first + 3.0 * mm * first * second + m * own[_THIRD + i]
        block[MM + i] = mm * first * first + m * second
        block[M + i] = m * first
        block[ETA + i] = own[_SAVED + i]
