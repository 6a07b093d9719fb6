"""Sums and draws for count families that have a formula for their masses and for little else.

A `LogMass` takes counts and the row that each belongs to. It must be smooth between whole counts.
"""

from collections.abc import Callable

import numpy as np

from dispersio.arrays import Floats, Ints, Mask
from dispersio.families.family import Family
from dispersio.families.likelihood import Likelihood
from dispersio.families.links import LINKS
from dispersio.families.planes import LOGLIK
from dispersio.families.poisson import Poisson

LogMass = Callable[[Floats, Ints], Floats]

SHORT_SUM = 96  # up to this many terms are added one by one
_TERMS_AT_ONCE = 1 << 16
_ROUNDS = 200  # each accepts a quarter of the proposals or more


def _widening_rule(count: int, pace: float) -> tuple[Floats, Floats]:
    """Nodes and weights that replace a sum over 0, 1, 2, … of a smooth function, to about twelve digits.

    The nodes start as those whole numbers and drift smoothly into a geometric series. A sum is an integral plus
    corrections at its start; the change of variable keeps the integral and, being none at the start, the corrections.
    """
    steps = np.arange(float(count))
    v = steps / pace - 3.5
    drift = np.exp(v - np.exp(-v))
    return np.where(steps > 0, steps + pace * drift, 0.0), np.where(steps > 0, 1 + drift * (1 + np.exp(-v)), 1.0)


WIDENING_COUNT = 512  # enough to pass 1e17
WIDENING_NODES, WIDENING_WEIGHTS = _widening_rule(WIDENING_COUNT, 12.0)


def flattened(*arrays: Floats) -> tuple[tuple[int, ...], list[Floats]]:
    """The shape that the arrays broadcast to, and each as a vector of that size."""
    full = np.broadcast_arrays(*arrays)
    return full[0].shape, [np.asarray(array, np.float64).ravel() for array in full]


def natural_plane(family: Family, plane: int, y: Floats, size: Floats, eta: Floats, *shapes: Floats) -> Floats:
    """One plane of a family's density under its natural link. `shapes` are predictors."""
    return np.asarray(Likelihood(family, LINKS[family.scale]).evaluate((plane,), y, size, eta, np.zeros(()), shapes)[0])


def poisson_log_mass(counts: Floats, log_mean: Floats) -> Floats:
    return natural_plane(Poisson(), LOGLIK, counts, np.ones(()), log_mean)


def sum_terms(term: Callable[[Ints, Ints], Floats], lengths: Ints) -> Floats:
    """For each row, the sum of `term(place, row)` over its own number of places, in bounded memory."""
    sums = np.zeros(len(lengths))
    chunk = max(_TERMS_AT_ONCE // max(int(lengths.max(initial=0)), 1), 1)
    for start in range(0, len(lengths), chunk):
        some = lengths[start : start + chunk]
        rows = np.repeat(np.arange(len(some)), some)
        if rows.size:
            places = np.arange(rows.size) - (np.cumsum(some) - some)[rows]
            sums[start : start + chunk] = np.bincount(rows, term(places, rows + start), len(some))
    return sums


def mass_between(log_mass: LogMass, first: Floats, last: Floats, wanted: Mask) -> Floats:
    """The mass from `first` to `last` in the wanted rows, where that is a short sum; 0 in the others."""
    lengths = np.where(wanted, np.maximum(last - first + 1, 0), 0).astype(np.int64)
    return sum_terms(lambda places, rows: np.exp(log_mass(first[rows] + places, rows)), lengths)


def summed_cdf(log_mass: LogMass, y: Floats, lowest: Floats, highest: Floats) -> Floats:
    """P(count <= y), given whole counts beyond which the mass is negligible. No row takes over 512 terms."""
    y = np.minimum(np.floor(y), highest)
    short = y - lowest < SHORT_SUM
    lengths = np.where(short, 0, np.minimum(np.searchsorted(WIDENING_NODES, highest - y), WIDENING_COUNT))

    def term(places: Ints, rows: Ints) -> Floats:
        return np.asarray(WIDENING_WEIGHTS[places] * np.exp(log_mass(y[rows] + 1 + WIDENING_NODES[places], rows)))

    return np.where(short, mass_between(log_mass, lowest, y, short), 1 - sum_terms(term, lengths))


def draw_log_concave(rng: np.random.Generator, log_mass: LogMass, mode: Floats, sd: Floats) -> Floats:
    """Rejection from an envelope that is flat round the mode and geometric beyond. The masses may be unscaled."""

    def height(counts: Floats, rows: Ints) -> Floats:
        return np.where(counts >= 0, log_mass(np.maximum(counts, 0), rows), -np.inf)

    rows = np.arange(len(mode))
    top, reach = log_mass(mode, rows), np.floor(sd) + 2
    falls = np.clip([(top - height(mode + side * reach, rows)) / reach for side in (-1, 1)], 1e-300, 700)
    left, right = np.exp(-falls * reach) / -np.expm1(-falls)
    flat = 2 * reach - 1
    draws = mode.copy()
    for _ in range(_ROUNDS):
        if not rows.size:
            break
        place = rng.random(rows.size) * (flat + left + right)[rows]
        in_tail, on_right = place >= flat[rows], place >= (flat + left)[rows]
        fall = falls[on_right.astype(np.intp), rows]
        distance = reach[rows] + np.floor(rng.standard_exponential(rows.size) / fall)
        step = np.where(in_tail, np.where(on_right, distance, -distance), np.floor(place) - reach[rows] + 1)
        envelope = top[rows] - np.where(in_tail, fall * distance, 0)
        draws[rows] = mode[rows] + step
        rows = rows[height(draws[rows], rows) < envelope - rng.standard_exponential(rows.size)]
    draws[rows] = mode[rows]
    return draws
