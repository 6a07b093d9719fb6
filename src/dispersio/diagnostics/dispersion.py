"""Do the data vary more, or less, than the model allows?"""

import math
from concurrent.futures import Executor
from dataclasses import dataclass, field

import numpy as np
from scipy import special

from dispersio.arrays import Floats
from dispersio.diagnostics.result import Result, p_is, rounded
from dispersio.diagnostics.tally import counted_rows, unrolled, weights_note
from dispersio.errors import DispersioError
from dispersio.model import Estimate, Refits
from dispersio.resample import Replicates, Simulation, parametric_bootstrap, resolve_seed


@dataclass(frozen=True, eq=False, repr=False)
class Dispersion(Result):
    """How many times as much the data vary as the model allows."""

    method: str
    ratio: float
    p_value: float  # for overdispersion
    p_under: float | None  # None for the chi-squared test in a mixed model, where it is far too small
    interval: tuple[float, float]
    pearson_chisq: float
    df: int
    replicates: int = 0  # refits that worked
    failed: int = 0
    seed: int | None = None
    notes: tuple[str, ...] = ()
    simulated: Floats | None = field(default=None, repr=False)  # each refit's Pearson sum of squares

    def basis(self) -> str:
        """What the test rests on."""
        if self.method == "pearson":
            return f"Pearson's chi-squared {rounded(self.pearson_chisq, 4)} on {self.df:,} df"
        failed = f", besides {self.failed:,} that failed and are left out" if self.failed else ""
        return f"{self.replicates:,} bootstrap refits{failed}"

    def sentences(self) -> list[str]:
        low, high = (rounded(end, 3) for end in self.interval)
        seed = "" if self.seed is None else f" (seed {self.seed})"
        found = [
            f"Dispersion ratio {rounded(self.ratio, 3)} (95% interval {low} to {high}), from {self.basis()}{seed}."
        ]
        if self.p_value < 0.05:
            found.append(f"The data vary more than the model allows ({p_is(self.p_value)}).")
        elif self.p_under is not None and self.p_under < 0.05:
            found.append(f"The data vary less than the model expects ({p_is(self.p_under)} for underdispersion).")
        elif not math.isnan(self.p_value):
            found.append(f"There is no clear sign of overdispersion ({p_is(self.p_value)}).")
        return [*found, *self.notes]


def measure_dispersion(
    estimate: Estimate, method: str, replicates: int, seed: int | None, executor: Executor | None = None
) -> Dispersion:
    if method not in ("bootstrap", "pearson"):
        raise DispersioError(f'There is no dispersion test {method!r}. Choose "bootstrap" or "pearson".')
    df, model = degrees_left(estimate), estimate.model
    if method == "pearson":
        return _chi_squared(estimate, df)
    if model.family.quasi and model.family.has_trials and (model.observed.sizes % 1).any():
        raise DispersioError('Trials that are not whole numbers cannot be simulated. Use method="pearson".')
    simulation = Simulation(unrolled(estimate), Refits.pearson_chisq)
    return dispersion_from(estimate, parametric_bootstrap(simulation, replicates, resolve_seed(seed), executor))


def is_binary(estimate: Estimate) -> bool:
    model = estimate.model
    return model.binary or (model.family.has_trials and model.observed.sizes.max() <= 1 and not (estimate.y % 1).any())


def degrees_left(estimate: Estimate) -> int:
    """The residual degrees of freedom, or a refusal if the fit has no dispersion to measure."""
    model, name = estimate.model, estimate.design.response.name
    if is_binary(estimate):
        raise DispersioError(
            f"The response {name} is 0 or 1, so its mean fixes its variance and it has no dispersion to measure. "
            "Dependence shows instead as a missing random effect."
        )
    df = counted_rows(estimate) - estimate.n_parameters + (model.classical and bool(model.family.shapes))
    if df <= 0:
        raise DispersioError(
            f"The model has {estimate.n_parameters} parameters for {counted_rows(estimate)} rows of {name}, so no "
            "variation is left to measure its dispersion by. Drop terms."
        )
    if model.mean.limit is not None and model.mean.limit.sides.all():
        raise DispersioError(f"The model predicts every row of {name} perfectly, so it has no dispersion. Drop terms.")
    return df


def dispersion_from(estimate: Estimate, sums: Replicates) -> Dispersion:
    """`sums` holds each refit's Pearson sum of squares."""
    observed, simulated = estimate.pearson_chisq, sums.values[np.isfinite(sums.values)]
    count, failed = len(simulated), sums.failed + len(sums.values) - len(simulated)
    notes = _notes(estimate, "bootstrap")
    if failed > 0.1 * (count + failed):
        notes += ("So many failed refits can bias the test: simplify the model.",)
    if count < 20:
        notes += ("With under 20 refits the test cannot reject: use more replicates.",)
    low, high = np.quantile(observed / np.maximum(simulated, 1e-12), [0.025, 0.975]).tolist()
    over, under = tail_shares(observed, simulated)
    ratio, df = observed / max(float(simulated.mean()), 1e-12), degrees_left(estimate)
    return Dispersion(
        "bootstrap", ratio, over, under, (low, high), observed, df, count, failed, sums.seed, notes, simulated
    )


def _notes(estimate: Estimate, method: str) -> tuple[str, ...]:
    return tuple(filter(None, (_meaning(estimate, method), weights_note(estimate))))


def tail_shares(observed: float, simulated: Floats) -> tuple[float, float]:
    """The Monte Carlo p-values for a statistic this high, and this low. Ties count on both sides."""
    tie = 1e-7 * abs(observed)
    above, below = int((simulated >= observed - tie).sum()), int((simulated <= observed + tie).sum())
    return (1 + above) / (1 + len(simulated)), (1 + below) / (1 + len(simulated))


def _has_free_scale(estimate: Estimate) -> bool:
    return estimate.model.family.scaled and not estimate.model.family.quasi


def _chi_squared(estimate: Estimate, df: int) -> Dispersion:
    observed = estimate.pearson_chisq
    low, high = (observed / float(special.chdtri(df, tail)) for tail in (0.025, 0.975))
    over = math.nan if _has_free_scale(estimate) else float(special.chdtrc(df, observed))
    under = None if estimate.model.mixed or _has_free_scale(estimate) else float(special.chdtr(df, observed))
    return Dispersion(
        "pearson", observed / df, over, under, (low, high), observed, df, notes=_notes(estimate, "pearson")
    )


def _meaning(estimate: Estimate, method: str) -> str:
    model = estimate.model
    name = model.family.name
    if _has_free_scale(estimate):
        value = "only estimates that scale, and is no test" if method == "pearson" else "is near 1 by construction"
        return (
            f"The {name} family takes its scale from the data, so it cannot be overdispersed: the ratio {value}. "
            "To check the shape of the variance, use mean_variance() and quantile_residuals()."
        )
    if model.family.quasi:
        return (
            f"The ratio is against the {name.removeprefix('quasi')} variance; this fit's errors already allow for it."
        )
    if model.mixed and method == "pearson":
        return "With random effects this test is biased low and can miss overdispersion: prefer the bootstrap."
    if (model.family.shapes and not model.options.held_dispersion) or model.olre_name:
        return "This model estimates its own dispersion, so a ratio near 1 is expected and does not show a good fit."
    return ""
