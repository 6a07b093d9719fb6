"""One set of refits of the plain model, for its dispersion and its zeros, with as many as the verdict needs."""

import math
from dataclasses import replace

import numpy as np

from dispersio.arrays import Floats
from dispersio.diagnostics.dispersion import Dispersion, degrees_left, dispersion_from, measure_dispersion
from dispersio.diagnostics.tally import can_unroll, unrolled
from dispersio.diagnostics.zeros import Zeros, zero_surplus, zeros_from
from dispersio.model import Estimate, Refits
from dispersio.model.predictors import pearson_residuals
from dispersio.resample import Simulation, parametric_bootstrap
from dispersio.resample.bootstrap import MOST_REPLICATES

LEVEL = 0.05
LARGE_TABLE = 5_000  # rows
_FEWEST_REFITS = 40  # enough for a two-sided p-value under 0.05
_BEYOND_DOUBT = 6.0  # SDs of the refits
_MORE_NEAR_THRESHOLD = 4  # times as many refits


def check_by_refits(plain: Estimate, replicates: int, seed: int) -> tuple[Dispersion, Zeros | None]:
    degrees_left(plain)
    if not can_unroll(plain):
        return measure_dispersion(plain, "pearson", replicates, seed), None
    found = _from_refits(plain, replicates, seed)
    if near_threshold(found[0]) and found[0].replicates + found[0].failed == replicates:
        return _from_refits(plain, min(_MORE_NEAR_THRESHOLD * replicates, MOST_REPLICATES), seed)
    return found


def near_threshold(dispersion: Dispersion) -> bool:
    no_refit_reached_it = dispersion.replicates and dispersion.p_value * (dispersion.replicates + 1) < 1.5
    return LEVEL / 2 <= dispersion.p_value <= 2 * LEVEL and not no_refit_reached_it


def _from_refits(plain: Estimate, replicates: int, seed: int) -> tuple[Dispersion, Zeros | None]:
    rows, observed = unrolled(plain), plain.pearson_chisq

    def enough(values: Floats) -> bool:
        return rows.nobs >= LARGE_TABLE and _is_settled(observed, values[:, 0], replicates)

    found = parametric_bootstrap(Simulation(rows, _statistics), replicates, seed, enough=enough)
    dispersion = dispersion_from(plain, replace(found, values=found.values[:, 0]))
    if plain.model.family.truncated:
        return dispersion, None
    return dispersion, zeros_from(rows, replace(found, values=found.values[:, 1]))


def _statistics(refits: Refits) -> Floats:
    with np.errstate(over="ignore", invalid="ignore"):  # in failed refits
        rows = refits.given_modes()
        squares = pearson_residuals(refits.model, rows, refits.responses) ** 2
    return np.column_stack([squares.sum(axis=1), zero_surplus(refits, rows)])


def _is_settled(observed: float, sums: Floats, replicates: int) -> bool:
    """Either no refit has come near the data, or so many lie above that the rest could not make the test reject."""
    if len(sums) < _FEWEST_REFITS:
        return False
    above = int((sums >= observed).sum())
    if above in (0, len(sums)):
        return bool(abs(observed - sums.mean()) > _BEYOND_DOUBT * sums.std())
    return above >= max(math.ceil(LEVEL * (replicates + 1)), 2 * LEVEL * (len(sums) + 1))
