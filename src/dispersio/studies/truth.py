"""What a study needs of a source of data, and the steps that both kinds of source share."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np
from scipy import special

from dispersio.arrays import Floats
from dispersio.errors import DispersioError
from dispersio.families.registry import FAMILIES
from dispersio.model import Distribution

_LARGEST_LOG_MEAN = math.log(1e12)


@dataclass(frozen=True, slots=True)
class Sample:
    data: Any  # anything that `as_table` takes
    response: Floats | None = None  # stands in for the table's
    baselines: dict[str, str] = field(default_factory=dict)  # by factor: those of the true coefficients


class Truth(Protocol):
    """One level of a scenario: every setting has a single value."""

    @property
    def rows(self) -> int: ...

    @property
    def tested(self) -> str:
        """The coefficient that the study follows, and calls the slope."""

    @property
    def group(self) -> str | None: ...

    def values(self) -> dict[str, float]:
        """Each setting's value. `intercept`, `slope` and `group_sd` are always among them."""

    def plain_model(self) -> dict[str, Any]:
        """The formula and the keywords of `fit` for the model that ignores overdispersion."""

    def matched_model(self) -> dict[str, Any]:
        """Those of the model that the data come from."""

    def draw(self, rng: np.random.Generator, twin: bool = False) -> list[Sample]:
        """A data set, and then its `twin`: the same design and group effects, with a slope of 0."""


def plain_family(has_trials: bool) -> str:
    return "binomial" if has_trials else "poisson"


def aggregated_family(has_trials: bool) -> str:
    return "betabinomial" if has_trials else "nbinom2"


def overdispersed(
    rows: Distribution, noise: float | None, zero_inflation: float | None, aggregation: float | None
) -> Distribution:
    """With each source that is not None in place of what `rows` had."""
    if noise is not None:
        rows = replace(rows, olre_sd=noise)
    if zero_inflation is not None:
        rows = replace(rows, zero=special.logit([zero_inflation]) if zero_inflation else None)
    if aggregation == math.inf:
        return replace(rows, family=FAMILIES[plain_family(rows.family.has_trials)], shape_predictors=())
    if aggregation is not None:
        family = FAMILIES[aggregated_family(rows.family.has_trials)]
        return replace(rows, family=family, shape_predictors=(np.log([aggregation]),))
    return rows


def remedies(has_trials: bool, noise: float | None, zeros: float | None, aggregation: float | None) -> dict[str, Any]:
    """The keywords of `fit` that go with `overdispersed`."""
    keywords: dict[str, Any] = {}
    if noise is not None:
        keywords["olre"] = noise > 0
    if zeros is not None:
        keywords["zi"] = "~ 1" if zeros else None
    if aggregation is not None:
        family = plain_family if aggregation == math.inf else aggregated_family
        keywords |= {"family": family(has_trials), "dispersion": None}
    return keywords


def pivot(column: Floats) -> float:
    """Where a change of slope leaves the predictor as it was: at a factor's baseline, or at a number's mean.

    Without it a slope of 0 for an uncentred predictor would also change the size of the counts.
    """
    return 0.0 if ((column == 0) | (column == 1)).all() else float(column.mean())


def responses(rows: Distribution, rng: np.random.Generator, effect: Floats | None) -> list[Floats]:
    """A response, and then one without `effect` if that is given."""
    drawn = []
    for version in (rows,) if effect is None else (rows, replace(rows, eta=rows.eta - effect)):
        if rows.link.name == "log" and rows.family.discrete and version.eta.max() > _LARGEST_LOG_MEAN:
            raise DispersioError(
                f"The settings give a log mean of {version.eta.max():.3g}, which is a count above 10^12. The "
                "intercept, the effects and the SDs are on the log scale: make them smaller."
            )
        drawn.append(version.draw(rng))
    return drawn
