"""A quick, repeatable test of a plain Poisson or binomial fit, for results that overdispersion would spoil."""

import math
from dataclasses import dataclass

from scipy import special

from dispersio.diagnostics.dispersion import measure_dispersion
from dispersio.model import Estimate

_SEED = 1
_ROWS_TO_REFIT, _FEWEST, _MOST = 200_000, 5, 250
_ENOUGH_TO_COUNT = 39  # with fewer refits, a p-value from their ranks is too coarse
_NEGLIGIBLE = 1.05  # a large table can prove a ratio that changes nothing


@dataclass(frozen=True, slots=True)
class PlainCheck:
    method: str
    ratio: float
    p_value: float

    @property
    def overdispersed(self) -> bool:
        return self.p_value <= 0.05 and self.ratio > _NEGLIGIBLE


def is_plain(estimate: Estimate) -> bool:
    """Whether the family fixes the variance, and the data could show more."""
    model = estimate.model
    fixed = not (model.family.shapes or model.family.quasi or model.olre_name)
    return fixed and not model.binary and estimate.informative_count > estimate.n_parameters


def check_plain(estimate: Estimate) -> PlainCheck:
    """Pearson's test for a GLM. It is biased in a mixed model, which gets as many refits as are cheap."""
    if not estimate.model.mixed:
        found = measure_dispersion(estimate, "pearson", _MOST, None)
        return PlainCheck(found.method, found.ratio, found.p_value)
    found = measure_dispersion(estimate, "bootstrap", min(max(_ROWS_TO_REFIT // estimate.nobs, _FEWEST), _MOST), _SEED)
    simulated, count, p_value = found.simulated, found.replicates, found.p_value
    if simulated is not None and 1 < count < _ENOUGH_TO_COUNT:  # a sum over so many rows is close to normal
        spread = simulated.std(ddof=1) * math.sqrt(1 + 1 / count)
        p_value = float(special.stdtr(count - 1, (simulated.mean() - found.pearson_chisq) / spread))
    return PlainCheck(found.method, found.ratio, p_value)
