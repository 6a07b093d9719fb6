"""Does the recommended model itself fit?"""

from collections.abc import Sequence
from dataclasses import dataclass

from dispersio.analysis.result import Checks
from dispersio.diagnostics.autocorrelation import autocorrelation
from dispersio.diagnostics.influence import collinearity, has_influence, influence
from dispersio.diagnostics.residuals import find_outliers, quantile_residuals
from dispersio.diagnostics.tally import can_unroll
from dispersio.diagnostics.zeros import approximate_zeros
from dispersio.model import Estimate

_LEVEL = 0.05
_NEGLIGIBLE_GAP = 0.02  # a large table can prove a departure that changes nothing


@dataclass(frozen=True)
class Neighbours:
    """The columns along which to look for autocorrelation."""

    time: str | None = None
    coordinates: Sequence[str] | None = None
    by: str | None = None


def check(estimate: Estimate, neighbours: Neighbours, seed: int) -> Checks:
    residuals = zeros = outliers = serial = None
    model = estimate.model
    if can_unroll(estimate):
        residuals, outliers = quantile_residuals(estimate, seed), find_outliers(estimate)
        if not (model.binary or model.family.truncated):
            zeros = approximate_zeros(estimate)
        if neighbours != Neighbours():
            serial = autocorrelation(estimate, residuals, neighbours.time, neighbours.coordinates, neighbours.by)
    failed = {
        "residuals": residuals and residuals.p_value < _LEVEL and residuals.distance > _NEGLIGIBLE_GAP,
        "zeros": zeros and zeros.p_value < _LEVEL and abs(zeros.observed - zeros.expected) > 0.05 * zeros.expected,
        "outliers": outliers and len(outliers.table),
        "autocorrelation": serial and serial.p_value < _LEVEL,
    }
    measures = influence(estimate) if has_influence(estimate) else None
    misfits = tuple(name for name, fails in failed.items() if fails)
    return Checks(residuals, zeros, outliers, serial, collinearity(estimate), measures, misfits)
