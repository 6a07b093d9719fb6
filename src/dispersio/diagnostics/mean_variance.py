"""How the squared residuals grow with the mean, beside what each family implies."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from dispersio.arrays import Floats
from dispersio.diagnostics.result import Result
from dispersio.model import Estimate

_MOST_BINS, _LEAST_IN_A_BIN = 12, 8


@dataclass(frozen=True, eq=False, repr=False)
class MeanVariance(Result):
    """Means and variances are given the groups' effects; for binomial families they are of the successes."""

    table: pd.DataFrame  # a row for each bin of the mean: mean, rows, observed (the average squared residual), `curves`
    curves: tuple[str, ...]  # the columns that hold a model's variance
    mean: Floats = field(repr=False)  # by row
    squared_residuals: Floats = field(repr=False)

    def __repr__(self) -> str:
        return f"{self.sentences()[0]}\n{self.table.to_string(index=False, float_format='{:.3g}'.format)}"

    def _repr_html_(self) -> str:
        return super()._repr_html_() + str(self.table.to_html(index=False, float_format="{:.3g}".format))

    def sentences(self) -> list[str]:
        return ["The observed variance in bins of the fitted mean, and the variance under each model."]


def mean_variance(estimate: Estimate, models: Mapping[str, Estimate] | None = None) -> MeanVariance:
    """The curves are those of `models`. Without them: the fit's own, and for counts the usual three, by moments."""
    weights = estimate.model.observed.multipliers
    kept = weights > 0

    def used(values: Floats) -> Floats:
        return np.broadcast_to(values, kept.shape)[kept]

    mean, weights = used(estimate.given_groups.moments()[0]), weights[kept]
    squares = (estimate.y[kept] - mean) ** 2
    curves = {name: used(_variance(model)) for name, model in (models or {"model": estimate}).items()}
    if models is None and estimate.model.family.support == "count":
        scale = np.average(squares / np.maximum(mean, 1e-300), weights=weights)
        excess = max((scale - 1) / np.average(mean, weights=weights), 0)
        curves |= {"poisson": mean, "nbinom1": max(scale, 1) * mean, "nbinom2": mean + excess * mean**2}
    count = min(max(len(mean) // _LEAST_IN_A_BIN, 1), _MOST_BINS)
    edges = np.quantile(mean, np.arange(1, count) / count, method="lower")
    bins = np.unique(np.searchsorted(edges, mean), return_inverse=True)[1]
    rows = np.bincount(bins, weights)
    table = pd.DataFrame(
        {
            name: rows if values is None else np.bincount(bins, weights * values) / rows
            for name, values in {"mean": mean, "rows": None, "observed": squares, **curves}.items()
        }
    )
    return MeanVariance(table, tuple(curves), mean, squares)


def _variance(estimate: Estimate) -> Floats:
    variance = estimate.given_groups.moments()[1]
    return variance * estimate.pearson_dispersion if estimate.model.family.quasi else variance
