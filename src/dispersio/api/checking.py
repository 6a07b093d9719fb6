"""A fit's diagnostics."""

from collections.abc import Sequence
from concurrent.futures import Executor

import pandas as pd

from dispersio.api.base import FitBase
from dispersio.diagnostics.autocorrelation import Autocorrelation, autocorrelation
from dispersio.diagnostics.dispersion import Dispersion, measure_dispersion
from dispersio.diagnostics.hints import Hints, find_hints
from dispersio.diagnostics.influence import collinearity, influence
from dispersio.diagnostics.mean_variance import MeanVariance, mean_variance
from dispersio.diagnostics.residuals import Outliers, QuantileResiduals, find_outliers, quantile_residuals
from dispersio.diagnostics.zeros import Zeros, bootstrap_zeros


class Checking(FitBase):
    def dispersion(
        self,
        method: str = "bootstrap",
        replicates: int = 250,
        seed: int | None = None,
        *,
        executor: Executor | None = None,
    ) -> Dispersion:
        """Measure how many times as much the data vary as the model allows.

        Args:
            method: `"bootstrap"` refits the model to simulated responses. `"pearson"` is the chi-squared test, which
                misses overdispersion in mixed models and at low counts.
            replicates: The number of refits.
            seed: With none, one is drawn and recorded in the result.
            executor: Where the refits run; by default on this machine's cores.

        Returns:
            The `ratio`, its `interval`, `p_value` for overdispersion and `p_under` for underdispersion.
        """
        return measure_dispersion(self.estimate, method, replicates, seed, executor)

    def zeros(self, replicates: int = 250, seed: int | None = None) -> Zeros:
        """Test for too many or too few zeros, given the groups' effects, by refits to simulated responses.

        Returns:
            The zeros `observed` and `expected`, with `p_excess` and `p_missing`.
        """
        return bootstrap_zeros(self.estimate, replicates, seed)

    def outliers(self) -> Outliers:
        """Find the rows that are too extreme for the model, allowing for the number of rows."""
        return find_outliers(self.estimate)

    def quantile_residuals(self, seed: int | None = None) -> QuantileResiduals:
        """Randomised quantile residuals, given the groups' effects and never the OLRE.

        Returns:
            The `values`, uniform from 0 to 1 under a right model; their `normal` scores; and a test of uniformity.
        """
        return quantile_residuals(self.estimate, seed)

    def influence(self) -> pd.DataFrame:
        """Each row's hat value, Cook's distance and standardised residuals, for a GLM."""
        return influence(self.estimate)

    def collinearity(self) -> pd.DataFrame:
        """Each term's generalised `vif`, and `se_factor`: how many times overlap with others widens its errors."""
        return collinearity(self.estimate)

    def autocorrelation(
        self,
        time: str | None = None,
        *,
        coordinates: Sequence[str] | None = None,
        by: str | None = None,
        seed: int | None = None,
    ) -> Autocorrelation:
        """Test whether neighbours have like residuals.

        Args:
            time: A column of numbers, dates or ordered levels.
            coordinates: Instead of `time`, columns that give a position, in the same unit.
            by: A column whose levels are separate series or maps.
            seed: For the residuals and the permutations.
        """
        return autocorrelation(self.estimate, quantile_residuals(self.estimate, seed), time, coordinates, by)

    def mean_variance(self) -> MeanVariance:
        """The squared residuals in bins of the fitted mean, beside the variance that each family implies."""
        return mean_variance(self.estimate)

    def hints(self) -> Hints:
        """Test for structure that the model lacks, such as an interaction or a grouping, and give amended formulas.

        The tests assume that the family is right: under a plain model of overdispersed data they find too much.
        """
        return find_hints(self.estimate)
