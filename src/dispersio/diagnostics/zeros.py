"""Are there more zeros, or fewer, than the model expects, given the groups' effects?"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from dispersio.arrays import Floats
from dispersio.diagnostics.conditional import group_effect_sd, informative, with_distribution
from dispersio.diagnostics.dispersion import tail_shares
from dispersio.diagnostics.result import Result, p_is, rounded
from dispersio.errors import DispersioError
from dispersio.model import Estimate, Refits
from dispersio.model.distribution import Distribution
from dispersio.resample import Replicates, Simulation, parametric_bootstrap, resolve_seed


@dataclass(frozen=True, eq=False, repr=False)
class Zeros(Result):
    """The zeros observed and expected."""

    method: str
    observed: int
    expected: float
    p_excess: float
    p_missing: float
    replicates: int = 0
    failed: int = 0
    seed: int | None = None

    @property
    def p_value(self) -> float:
        """Two-sided."""
        return min(2 * self.p_excess, 2 * self.p_missing, 1)

    def sentences(self) -> list[str]:
        side, p_value = "too many" if self.p_excess < self.p_missing else "too few", self.p_value
        judged = side if p_value < 0.05 else "no clear difference"
        found = [
            f"Zeros: {self.observed:,} observed and {rounded(self.expected)} expected, {judged} ({p_is(p_value)})."
        ]
        if self.replicates:
            failed = f"{self.failed:,} more failed; " if self.failed else ""
            found.append(f"From {self.replicates:,} bootstrap refits ({failed}seed {self.seed}).")
        return found


def _chance_of_zero(rows: Distribution, like: Floats) -> Floats:
    nothing = np.zeros(like.shape)
    return np.exp(rows.log_density(nothing)) if rows.family.discrete else rows.cdf(nothing)


def zero_surplus(refits: Refits, rows: Distribution | None = None) -> Floats:
    """Each refit's zeros beyond its own expectation. `rows` is its `given_modes`, if that is at hand."""
    kept = refits.model.observed.multipliers > 0
    with np.errstate(over="ignore", invalid="ignore"):  # in failed refits
        chances = _chance_of_zero(rows or refits.given_modes(), refits.responses)
        return np.asarray(((refits.responses == 0) - chances) @ kept)


def _checked(estimate: Estimate) -> Estimate:
    family = estimate.model.family
    if estimate.model.binary or family.support == "real":
        kind = "A 0/1 response, whose mean fixes its zeros," if family.discrete else "A gaussian response"
        raise DispersioError(f"{kind} cannot have too many zeros or too few. Use quantile_residuals() to check it.")
    return with_distribution(estimate)


def approximate_zeros(estimate: Estimate) -> Zeros:
    """Without refits. It ignores that the model was fitted to these very zeros, so its p-values are too large."""
    estimate = _checked(estimate)
    rows, y, kept, sd = estimate.given_groups, estimate.y, informative(estimate), group_effect_sd(estimate)
    nodes = ((-math.sqrt(3), 1 / 6), (0, 2 / 3), (math.sqrt(3), 1 / 6)) if np.any(sd) else ((0, 1),)
    chances = np.sum([w * _chance_of_zero(replace(rows, eta=rows.eta + z * sd), y) for z, w in nodes], axis=0)[kept]
    observed, expected = int((y[kept] == 0).sum()), float(chances.sum())
    # The binomial distribution with the same mean and variance
    chance = min(max(float(chances @ chances) / max(expected, 1e-300), 1e-12), 1 - 1e-12)
    trials = expected / chance

    def at_least(count: int) -> float:
        return float(special.betainc(count, max(trials - count + 1, 1e-12), chance)) if count else 1.0

    return Zeros("approximate", observed, expected, at_least(observed), 1 - at_least(observed + 1))


def bootstrap_zeros(estimate: Estimate, replicates: int, seed: int | None) -> Zeros:
    """The surplus of zeros over the fit's own expectation, against the same in refits to simulated data."""
    estimate = _checked(estimate)
    return zeros_from(
        estimate, parametric_bootstrap(Simulation(estimate, zero_surplus), replicates, resolve_seed(seed))
    )


def zeros_from(estimate: Estimate, found: Replicates) -> Zeros:
    """`found` holds each refit's `zero_surplus`."""
    y, kept = estimate.y, informative(estimate)
    observed = int((y[kept] == 0).sum())
    surplus = observed - float(_chance_of_zero(estimate.given_modes, y) @ kept)
    expected = max(observed - surplus + float(found.values.mean()), 0.0)
    fixed_by_the_fit = estimate.model.likelihood.hurdle and np.abs(found.values).max() < 1e-3
    excess, missing = (1.0, 1.0) if fixed_by_the_fit else tail_shares(surplus, found.values)
    if not observed and not expected > 1:  # then the surplus measures only how large the means are
        missing = 1.0
    excess = excess if observed else 1.0
    return Zeros("bootstrap", observed, expected, excess, missing, len(found.values), found.failed, found.seed)
