"""Quantile residuals, which are uniform under a right model whatever its family, and the rows that no model expects."""

import math
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from scipy import special

from dispersio.arrays import Floats, Ints
from dispersio.diagnostics.conditional import at_rows, cdf_step, group_effect_sd, informative, with_distribution
from dispersio.diagnostics.result import Result, p_is
from dispersio.model import Estimate
from dispersio.resample import resolve_seed, stream

_STREAM = (0, 1)  # apart from the bootstrap's, whose places have one number
_EDGE = 1e-12
OUTLIER_LEVEL = 0.05


@dataclass(frozen=True, eq=False, repr=False)
class QuantileResiduals(Result):
    """Where each response falls in its own distribution, from 0 to 1."""

    distance: float  # Kolmogorov's, from the uniform distribution
    p_value: float
    spread: float  # the SD of `normal`: 1 under a right model
    seed: int
    values: "pd.Series[float]" = field(repr=False)  # under the table's row labels
    fitted: Floats = field(repr=False)  # each row's mean given its groups; a proportion for binomial families
    positions: Ints = field(repr=False)  # of these rows, among those used

    @property
    def normal(self) -> Floats:
        """The residuals as standard normal scores."""
        return np.asarray(special.ndtri(self.values.to_numpy()))

    def sentences(self) -> list[str]:
        judged = "depart from" if self.p_value < 0.05 else "are consistent with"
        return [
            f"The {len(self.values):,} quantile residuals {judged} the model's distribution (largest gap "
            f"{self.distance:.3f}, {p_is(self.p_value)}). As normal scores their SD is {self.spread:.2f}, "
            f"against 1 expected. Seed {self.seed}."
        ]


@dataclass(frozen=True, eq=False, repr=False)
class Outliers(Result):
    """Rows so extreme that a right model would give one like them in under 5% of tables of this size."""

    table: pd.DataFrame  # by row label, most extreme first: observed, expected, and p_value corrected for the rows
    rows: str  # as a message names them

    def sentences(self) -> list[str]:
        if self.table.empty:
            return ["No row is more extreme than the model allows in a table of this size."]
        worst, one = self.table.iloc[0], len(self.table) == 1
        return [
            f"{self.rows[0].upper()}{self.rows[1:]} {'is' if one else 'are'} more extreme than the model allows "
            f"({'' if one else 'the first: '}{worst.observed:,.6g} where {worst.expected:,.3g} is expected)."
        ]


def quantile_residuals(estimate: Estimate, seed: int | None) -> QuantileResiduals:
    """Dunn and Smyth's: a count's place within its step of the cdf is drawn, and so are its groups' effects."""
    estimate, seed = with_distribution(estimate), resolve_seed(seed)
    rng, rows, kept = stream(seed, *_STREAM), estimate.given_groups, informative(estimate)
    drawn = replace(rows, eta=rows.eta + group_effect_sd(estimate) * rng.standard_normal(estimate.nobs))
    lower, upper = cdf_step(drawn, estimate.y)
    values = np.clip(lower + rng.random(estimate.nobs) * (upper - lower), _EDGE, 1 - _EDGE)[kept]
    count = len(values)
    gaps = np.sort(values) - (np.arange(count) + 0.5) / count
    distance = float(np.abs(gaps).max() + 0.5 / count)
    p_value = float(special.kolmogorov(distance * (math.sqrt(count) + 0.12 + 0.11 / math.sqrt(count))))
    series = pd.Series(values, estimate.design.row_labels[kept], name="quantile")
    fitted = (replace(rows, size=np.ones(1)) if rows.family.has_trials else rows).moments()[0]
    fitted = np.broadcast_to(fitted, kept.shape)[kept]
    spread = float(special.ndtri(values).std())
    return QuantileResiduals(distance, p_value, spread, seed, series, fitted, np.flatnonzero(kept))


def find_outliers(estimate: Estimate) -> Outliers:
    estimate = with_distribution(estimate)
    y, rows, suspect = estimate.y, estimate.given_groups, informative(estimate)
    tests = 2 * estimate.informative_count
    least = np.exp(rows.log_density(y)) if rows.family.discrete else np.zeros(len(y))  # a tail holds its own count
    suspect &= least * tests < OUTLIER_LEVEL
    p_values, expected = np.ones(len(y)), np.zeros(len(y))
    if suspect.any():
        few = at_rows(rows, suspect)
        lower, upper = cdf_step(few, y[suspect])
        p_values[suspect] = tests * np.maximum(np.minimum(upper, 1 - lower), least[suspect])
        expected[suspect] = few.moments()[0]
    found = np.flatnonzero(p_values < OUTLIER_LEVEL)
    found = found[np.unique(estimate.design.rows[found], return_index=True)[1]]
    found = found[np.argsort(p_values[found], kind="stable")]
    columns = {"observed": y[found], "expected": expected[found], "p_value": p_values[found]}
    table = pd.DataFrame(columns, pd.Index(estimate.design.row_labels[found].to_flat_index(), name="row"))
    return Outliers(table, estimate.design.name_rows(found) if len(found) else "")
