"""P-values and intervals that hold for a family of comparisons at once."""

import functools
import math

import numpy as np
from scipy import special

from dispersio.arrays import Floats
from dispersio.inference.wald import critical_value

ADJUSTMENTS = ("tukey", "holm", "bonferroni", "none")
_WIDEST, _SPACING = 54.0, 0.06  # the normal range: beyond, its tail underflows
_SCALE_NODES, _AT_ONCE = 160, 1000
_AS_NORMAL = 1e7  # degrees of freedom


def adjusted(statistic: Floats, df: Floats, adjust: str, level: float, means: int) -> tuple[Floats, Floats]:
    """Each t statistic's p-value and critical value. A NaN is not counted. Holm's intervals are Bonferroni's."""
    known = ~np.isnan(statistic)
    count, p_values = max(int(known.sum()), 1), 2 * special.stdtr(df, -np.abs(statistic))
    if adjust == "none" or count == 1:
        return p_values, critical_value(df, level)
    if adjust == "tukey":
        p_values[known] = range_tail(math.sqrt(2) * np.abs(statistic[known]), means, df[known])
        return p_values, range_quantile(level, means, df) / math.sqrt(2)
    if adjust == "holm":
        order = np.argsort(p_values)[:count]
        p_values[order] = np.maximum.accumulate(p_values[order] * np.arange(count, 0, -1))
    else:
        p_values *= count
    return np.minimum(p_values, 1), critical_value(df, 1 - (1 - level) / count)


@functools.lru_cache(maxsize=32)
def _log_normal_tails(means: int) -> Floats:
    """log P(the range of so many standard normals > w) on a grid of w, integrating over the largest of them."""
    width = np.arange(0, _WIDEST, _SPACING)[:, None]
    step = 0.35 if means < 20 else 0.15
    top = width / 2 + np.arange(-8, 8, step)
    below = special.ndtr(top)
    with np.errstate(divide="ignore"):
        some_far_below = -np.expm1((means - 1) * np.log1p(-np.minimum(special.ndtr(top - width) / below, 1)))
        density = means * np.exp(-0.5 * top**2) / math.sqrt(2 * math.pi) * below ** (means - 1)
        return np.asarray(np.log(np.maximum(step * (density * some_far_below).sum(axis=1), 1e-320)))


def _normal_tail(width: Floats, means: int) -> Floats:
    """By cubic interpolation of its log."""
    table = _log_normal_tails(means)
    place = np.minimum(width / _SPACING, len(table) - 1)
    first = np.clip(place.astype(int) - 1, 0, len(table) - 4)
    t, (a, b, c, d) = place - first, (table[first + j] for j in range(4))
    return np.asarray(np.exp(a + t * (b - a + (t - 1) / 2 * (c - 2 * b + a + (t - 2) / 3 * (d - 3 * c + 3 * b - a)))))


def range_tail(q: Floats, means: int, df: Floats) -> Floats:
    """P(the studentized range > q), by the trapezoid rule over the log of the estimated SD."""
    if len(q) > _AT_ONCE:
        batches = (slice(first, first + _AT_ONCE) for first in range(0, len(q), _AT_ONCE))
        return np.concatenate([range_tail(q[own], means, df[own]) for own in batches])
    result, finite = _normal_tail(q, means), df < _AS_NORMAL
    if finite.any():
        q, df = np.minimum(q[finite, None], 1e100), df[finite, None]
        width = 1 / np.sqrt(2 * df)
        low, high = -0.5 * np.log1p(q**2 / (2 * df)) - np.maximum(9 * width, 20 / df), np.minimum(7 * width, 2.5)
        log_sd = low + (high - low) * np.linspace(0, 1, _SCALE_NODES)
        log_density = math.log(2) + df / 2 * np.log(df / 2) - special.gammaln(df / 2)
        log_density = log_density + df * (log_sd - np.exp(2 * log_sd) / 2)
        integrand = np.exp(log_density) * _normal_tail(q * np.exp(log_sd), means)
        result[finite] = (integrand * (high - low)).sum(axis=1) / (_SCALE_NODES - 1)
    return np.minimum(result, 1)


def range_quantile(level: float, means: int, df: Floats) -> Floats:
    """By the secant method on the log of the tail, from the quantiles for one comparison and for Bonferroni's rule."""
    distinct, which = np.unique(np.nan_to_num(df, nan=np.inf, posinf=np.inf), return_inverse=True)
    levels = (level, 1 - (1 - level) / max(math.comb(means, 2), 2))
    old, new = (np.log(math.sqrt(2) * critical_value(distinct, each)) for each in levels)

    def excess(log_q: Floats) -> Floats:
        return np.asarray(np.log(range_tail(np.exp(log_q), means, distinct) / (1 - level)))

    at_old, at_new = excess(old), excess(new)
    for _ in range(30):
        moving = np.abs(at_new) > 1e-9
        if not moving.any():
            break
        step = np.divide(at_new * (new - old), at_new - at_old, out=np.zeros_like(new), where=moving)
        old, at_old, new = new, at_new, new - step
        at_new = excess(new)
    return np.asarray(np.exp(new))[which]
