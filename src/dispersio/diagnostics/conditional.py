"""Each row's distribution given its groups' effects, which the checks of a model's shape compare with the data."""

from dataclasses import replace

import numpy as np

from dispersio.arrays import Floats, Mask
from dispersio.diagnostics.tally import unrolled
from dispersio.errors import DispersioError
from dispersio.model import Estimate
from dispersio.model.distribution import Distribution
from dispersio.model.model import MEAN
from dispersio.model.uncertainty import EffectUncertainty


def with_distribution(estimate: Estimate) -> Estimate:
    """The estimate with a row for each observation, or a refusal if it gives them no distribution."""
    family = estimate.model.family
    if family.quasi:
        remedy = "betabinomial" if family.has_trials else "nbinom1"
        raise DispersioError(f'A quasi family has no distribution to check the data against. Use family="{remedy}".')
    return unrolled(estimate)


def informative(estimate: Estimate) -> Mask:
    return estimate.model.observed.multipliers > 0


def group_effect_sd(estimate: Estimate) -> Floats | float:
    """How uncertain the sum of each row's group effects is.

    The most likely effects follow their own rows, so in small groups the residuals about them look too small.
    Allowing for this uncertainty undoes that.
    """
    model = estimate.model
    terms = [t for t, term in enumerate(model.terms) if term.predictor == MEAN and not term.is_olre]
    if not terms or not (model.unbounded or model.linear):
        return 0.0
    uncertainty = EffectUncertainty(estimate)
    sources = [(t, model.terms[t].source) for t in terms]
    loads = [load for t, source in sources for load in uncertainty.loads(t, source.codes, source.matrix)]
    return np.sqrt(np.maximum(uncertainty.covariance(loads, loads), 0))


def at_rows(rows: Distribution, chosen: Mask) -> Distribution:
    def cut(values: Floats) -> Floats:
        return np.broadcast_to(values, chosen.shape)[chosen]

    zero, shapes = None if rows.zero is None else cut(rows.zero), tuple(map(cut, rows.shape_predictors))
    return replace(rows, size=cut(rows.size), eta=cut(rows.eta), zero=zero, shape_predictors=shapes)


def cdf_step(rows: Distribution, y: Floats) -> tuple[Floats, Floats]:
    """P(response < y) and P(response <= y)."""
    upper = rows.cdf(y)
    if rows.family.discrete:
        return rows.cdf(y - 1), upper
    return upper if rows.family.support == "real" else upper * (y > 0), upper
