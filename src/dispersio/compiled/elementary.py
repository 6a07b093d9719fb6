"""exp and log as branch-free polynomials, good to two units in the last place.

The C library's versions are calls, which keep a loop from using vector instructions.
"""

import math
from typing import Any

from llvmlite import ir
from numba import types

from dispersio.compiled.jit import inlined
from dispersio.compiled.memory import instruction

_LN2_HIGH, _LN2_LOW = 0.693147180369123816490, 1.90821492927058770002e-10
_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest whole number in the low bits
_ROUNDER_BITS = 0x4338000000000000
_SQRT_HALF_BITS = 0x3FE6A09E667F3BCD
_EXPM1_SERIES = tuple(1 / math.factorial(k) for k in range(13, 1, -1))
_ATANH_SERIES = tuple(2 / k for k in range(21, 1, -2))


def _to_bits(_typing: Any, value: Any) -> Any:
    return types.int64(types.float64), lambda _c, builder, _s, given: builder.bitcast(given[0], ir.IntType(64))


def _from_bits(_typing: Any, bits: Any) -> Any:
    return types.float64(types.int64), lambda _c, builder, _s, given: builder.bitcast(given[0], ir.DoubleType())


def _polynomial(_typing: Any, x: Any, coefficients: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, given: Any) -> Any:
        total = builder.extract_value(given[1], 0)
        for k in range(1, len(coefficients)):
            product = builder.fmul(total, given[0], flags=["contract"])
            total = builder.fadd(product, builder.extract_value(given[1], k), flags=["contract"])
        return total

    return types.float64(types.float64, coefficients), emit


def _choose(_typing: Any, condition: Any, first: Any, second: Any) -> Any:
    signature = types.float64(types.boolean, types.float64, types.float64)
    return signature, lambda _c, builder, _s, given: builder.select(*given)


@instruction(_to_bits)
def to_bits(value: float) -> int:
    raise NotImplementedError


@instruction(_from_bits)
def from_bits(bits: int) -> float:
    raise NotImplementedError


@instruction(_polynomial)
def polynomial(x: float, coefficients: tuple[float, ...]) -> float:
    """Horner's rule, highest power first."""
    raise NotImplementedError


@instruction(_choose)
def choose(condition: bool, first: float, second: float) -> float:
    """`first if condition else second` with both sides computed, so that there is no branch."""
    raise NotImplementedError


@inlined
def exp_and_expm1(x: float) -> tuple[float, float]:
    """Both saturate beyond ±708, so that exp is never 0 or infinite."""
    x = choose(x > 708.0, 708.0, choose(x < -708.0, -708.0, x))
    rounded = x * 1.4426950408889634 + _ROUNDER
    power = rounded - _ROUNDER
    rest = x - power * _LN2_HIGH - power * _LN2_LOW
    small = rest + rest * rest * polynomial(rest, _EXPM1_SERIES)
    scale = from_bits((to_bits(rounded) + 1023) << 52)
    return scale * small + scale, scale * small + (scale - 1.0)


@inlined
def exp(x: float) -> float:
    return exp_and_expm1(x)[0]


@inlined
def log(x: float) -> float:
    """NaN unless x is positive and finite."""
    power_bits = (to_bits(x) - _SQRT_HALF_BITS) >> 52
    mantissa = from_bits(to_bits(x) - (power_bits << 52))
    power = from_bits(power_bits + _ROUNDER_BITS) - _ROUNDER
    s = (mantissa - 1.0) / (mantissa + 1.0)
    small = 2.0 * s + s * s * s * polynomial(s * s, _ATANH_SERIES)
    return choose(x > 0.0, power * _LN2_HIGH + (small + power * _LN2_LOW) + (x - x), math.nan)


@inlined
def log_ratio(ratio: float, excess: float) -> float:
    """log(ratio), accurate both near 1 and near 0, given `excess = ratio - 1` computed without cancellation."""
    near_one = excess > -0.5
    rounded = choose(near_one, 1.0 + excess, ratio)
    lost = excess - (rounded - 1.0)
    return log(rounded) + choose(near_one & (excess < 1.0), lost * (2.0 - rounded), 0.0)


@inlined
def log1p(x: float) -> float:
    return log_ratio(1.0 + x, x)


@inlined
def logistic(x: float) -> tuple[float, float, float, float]:
    """p = 1 / (1 + exp(-x)), 1 - p, and the logs of both, each accurate in the tails."""
    tail = exp(-abs(x))
    larger = 1.0 / (1.0 + tail)
    smaller = tail * larger
    log_larger = -log1p(tail)
    positive = x > 0.0
    return (
        choose(positive, larger, smaller),
        choose(positive, smaller, larger),
        log_larger + choose(positive, 0.0, x),
        log_larger - choose(positive, x, 0.0),
    )
