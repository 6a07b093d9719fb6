"""Count families without their zeros. With a zero part they are hurdle models."""

from typing import ClassVar

import numpy as np

from dispersio.arrays import Floats
from dispersio.families.family import Family, Support
from dispersio.families.negative_binomial import NBinom1, NBinom2, NegativeBinomial
from dispersio.families.poisson import Poisson, draw_poisson


class Truncated(Family):
    """Stands before a count family among a class's bases. Its `mean` is that of the family before truncation."""

    support: ClassVar[Support] = "positive_count"
    truncated = True
    fitted_by_glm = False

    def cluster_rate(self, mean: Floats, shapes: tuple[Floats, ...]) -> Floats:
        """-log P(0). Each of these families is a Poisson number of clusters, at this rate, of one or more."""
        raise NotImplementedError

    def moments(self, mean: Floats, size: Floats, shapes: tuple[Floats, ...]) -> tuple[Floats, Floats]:
        _, variance = super().moments(mean, size, shapes)
        positive = -np.expm1(-self.cluster_rate(mean, shapes))
        kept = mean / positive
        return kept, np.maximum((variance + mean**2) / positive - kept**2, 0)

    def cdf(self, y: Floats, mean: Floats, size: Floats, shapes: tuple[Floats, ...]) -> Floats:
        rate = self.cluster_rate(mean, shapes)
        above = (1 - super().cdf(y, mean, size, shapes)) / -np.expm1(-rate)
        return np.clip(1 - above, 0, 1) * (y >= 1)

    def unit_deviance(self, y: Floats, mean: Floats, size: Floats, shapes: tuple[Floats, ...]) -> Floats | None:
        return None


def _time_left(rng: np.random.Generator, rate: Floats) -> Floats:
    """The rate that remains after the first event of a Poisson process, given that there is one."""
    return np.maximum(rate + np.log1p(rng.random(rate.shape) * np.expm1(-rate)), 0)


class TruncatedPoisson(Truncated, Poisson):  # type: ignore[misc]
    name = "truncated_poisson"

    def cluster_rate(self, mean: Floats, shapes: tuple[Floats, ...]) -> Floats:
        return mean

    def draw(self, rng: np.random.Generator, mean: Floats, size: Floats, shapes: tuple[Floats, ...]) -> Floats:
        return 1 + draw_poisson(rng, _time_left(rng, mean))


class TruncatedNegativeBinomial(Truncated, NegativeBinomial):
    def cluster_rate(self, mean: Floats, shapes: tuple[Floats, ...]) -> Floats:
        k = self.size_of(mean, shapes)
        return k * np.log1p(mean / k)

    def draw(self, rng: np.random.Generator, mean: Floats, size: Floats, shapes: tuple[Floats, ...]) -> Floats:
        """The first cluster has a log-series size, and those after it add up to a negative binomial count."""
        odds = mean / self.size_of(mean, shapes)
        size_left = _time_left(rng, self.cluster_rate(mean, shapes)) / np.log1p(odds)
        first = rng.logseries(np.minimum(odds / (1 + odds), 1 - 1e-16))
        return first + draw_poisson(rng, rng.gamma(size_left, odds))


class TruncatedNBinom1(TruncatedNegativeBinomial, NBinom1):
    name = "truncated_nbinom1"


class TruncatedNBinom2(TruncatedNegativeBinomial, NBinom2):  # type: ignore[misc]
    name = "truncated_nbinom2"
