"""Do the data vary more than the model allows?"""

from concurrent.futures import Executor
from dataclasses import dataclass, field

import numpy as np
from scipy import special

from dispersio.arrays import Floats
from dispersio.errors import DispersioError
from dispersio.model import Estimate, Refits
from dispersio.resample import Simulation, checked_replicates, parametric_bootstrap, resolve_seed


@dataclass(frozen=True)
class Dispersion:
    """How many times more the data vary than the model allows."""

    method: str
    ratio: float
    p_value: float  # for overdispersion
    p_under: float | None
    interval: tuple[float, float]
    pearson_chisq: float
    df: int
    replicates: int = 0  # refits that worked
    failed: int = 0
    seed: int | None = None
    simulated: Floats | None = field(default=None, repr=False, compare=False)  # each refit's Pearson sum of squares


def measure_dispersion(
    estimate: Estimate, method: str, replicates: int, seed: int | None, executor: Executor | None = None
) -> Dispersion:
    if method not in ("bootstrap", "pearson"):
        raise DispersioError(f'There is no dispersion test {method!r}. Choose "bootstrap" or "pearson".')
    if estimate.model.binary:
        raise DispersioError(
            f"The response {estimate.design.response.name} is 0 or 1, so its mean fixes its variance and it has no "
            "dispersion to measure. Dependence shows instead as a missing random effect."
        )
    observed, df = estimate.pearson_chisq, estimate.informative_count - estimate.n_parameters
    if method == "pearson":
        low, high = (observed / float(special.chdtri(df, tail)) for tail in (0.025, 0.975))
        under = None if estimate.model.mixed else float(special.chdtr(df, observed))
        return Dispersion(method, observed / df, float(special.chdtrc(df, observed)), under, (low, high), observed, df)
    simulation = Simulation(estimate, Refits.pearson_chisq)
    found = parametric_bootstrap(simulation, checked_replicates(replicates), resolve_seed(seed), executor)
    simulated, count = found.values, len(found.values)
    low, high = np.quantile(observed / simulated, [0.025, 0.975]).tolist()
    over, under = ((1 + int(side.sum())) / (1 + count) for side in (simulated >= observed, simulated <= observed))
    ratio = observed / float(simulated.mean())
    return Dispersion(method, ratio, over, under, (low, high), observed, df, count, found.failed, found.seed, simulated)
