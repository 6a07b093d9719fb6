"""A fit's explained variance."""

import dataclasses
import warnings
from concurrent.futures import Executor
from typing import Any, Self

import pandas as pd

from dispersio.api.base import FitBase
from dispersio.errors import DispersioWarning
from dispersio.inference.r2 import RSquared, checked_r_squared, with_intervals
from dispersio.inference.r2_table import variance_table
from dispersio.model.export import plain
from dispersio.report.explained import inflation_warning, r2_text


class R2(RSquared):
    """`marginal` and `conditional` R², the `icc`, and the variances that they are made from."""

    @classmethod
    def of(cls, found: RSquared) -> Self:
        fields: dict[str, Any] = {**vars(found), "olre": found.olre and cls.of(found.olre)}
        return cls(**fields)

    def __repr__(self) -> str:
        return str(r2_text(self))

    def _repr_html_(self) -> str:
        return r2_text(self)._repr_html_()

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON values."""
        values: dict[str, Any] = plain(dataclasses.asdict(self))
        return values


class Explaining(FitBase):
    def r2(
        self,
        method: str = "lognormal",
        *,
        replicates: int = 0,
        level: float = 0.95,
        seed: int | None = None,
        executor: Executor | None = None,
    ) -> R2:
        """Nakagawa's marginal and conditional R², with the ICC and the variance components.

        An OLRE counts as unexplained. A plain Poisson or binomial fit has its dispersion checked: where that is too
        high there is a warning, and the result's `olre` holds the values of the model with an OLRE.

        Args:
            method: `"lognormal"`, `"delta"`, `"trigamma"` or `"nakagawa_2013"`.
            replicates: Refits for bootstrap `intervals`, such as 1000. By default there are none.
            level: Of the intervals.
            seed: Of the bootstrap. Without one, it is drawn and recorded.
            executor: Where the refits run. By default, on all cores.
        """
        found = checked_r_squared(self.estimate, method)
        if replicates != 0:
            found = with_intervals(found, self.estimate, replicates, level, seed, executor)
        _warn_if_inflated(found)
        return R2.of(found)

    def r2_table(self, method: str = "lognormal") -> pd.DataFrame:
        """The null and the full model side by side: variance components, their proportional change, R², AIC and BIC."""
        _warn_if_inflated(checked_r_squared(self.estimate, method))
        return variance_table(self.estimate, method)


def _warn_if_inflated(found: RSquared) -> None:
    if text := inflation_warning(found):
        warnings.warn(text, DispersioWarning, stacklevel=3)
