"""The variances on the link scale from which R² is made.

Every function takes parameters with any leading axes, so one call serves a fit or a batch of refits.
Sources: Nakagawa and Schielzeth (2013); Johnson (2014) for slopes; Nakagawa, Johnson and Schielzeth (2017).
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from dispersio.arrays import Floats
from dispersio.errors import DispersioError
from dispersio.model import Distribution, Model
from dispersio.model.effects import Effects
from dispersio.model.model import MEAN, ZERO
from dispersio.model.predictors import distribution_at, olre_sd

METHODS = ("lognormal", "delta", "trigamma", "nakagawa_2013")
# The variance of the noise whose sign gives a 0/1 response under each link.
_LATENT = {"logit": math.pi**2 / 3, "probit": 1.0, "cloglog": math.pi**2 / 6}
_NODES, _NODE_WEIGHTS = special.roots_hermitenorm(12)


@dataclass(frozen=True, slots=True)
class Variances:
    """Each has the parameters' leading axes. The OLRE is unexplained, as the distribution's own variance is."""

    fixed: Floats
    groups: dict[str, Floats]  # by grouping factor
    olre: Floats
    distribution: Floats

    @property
    def random(self) -> Floats:
        return sum(self.groups.values(), np.zeros_like(self.fixed))

    @property
    def residual(self) -> Floats:
        return self.olre + self.distribution

    @property
    def total(self) -> Floats:
        return self.fixed + self.random + self.residual

    @property
    def marginal(self) -> Floats:
        return self.fixed / self.total

    @property
    def conditional(self) -> Floats:
        return (self.fixed + self.random) / self.total

    @property
    def icc(self) -> Floats:
        """Adjusted: the groups' share of what the fixed effects leave."""
        return self.random / (self.random + self.residual)


def approximation(model: Model, method: str) -> str:
    """How `method` finds this model's distribution variance. Not every approximation exists for every link."""
    if method not in METHODS:
        raise DispersioError(f"There is no R² method {method!r}. Choose from {', '.join(METHODS)}.")
    family, link = model.family, model.link.name
    if model.linear:
        return "residual"
    if link == "log" and family.scale != "logit":
        return method
    if method == "trigamma":
        raise DispersioError(
            f"The trigamma method is the variance of a logarithm, so it is not defined for the {family.name} family "
            f'with the {link} link. Use the default method, or "delta".'
        )
    if family.has_trials and link in _LATENT and method != "delta":
        return "latent" if method == "lognormal" else method
    return "delta"


def needs_null(model: Model, method: str) -> bool:
    """Whether the distribution variance depends on the overall mean, which a null model gives."""
    kind = approximation(model, method)
    latent = model.family.has_trials and kind != "delta"
    return not (kind == "residual" or model.family.truncated or (latent and model.design.zero is None))


def row_shares(model: Model) -> Floats:
    """Each row's weight. A separated row has none: its predictor is infinite, and would make any R² equal to 1."""
    weights, limit = model.observed.multipliers, model.mean.limit
    return weights if limit is None else weights * (limit.sides == 0)


def is_noise(term: Effects) -> bool:
    """An AR(1) term with a level for each row is an OLRE whose values are correlated."""
    return term.is_olre or (term.serial and term.source.level_count == len(term.source.codes))


def variances_at(
    model: Model,
    parameters: Floats,
    y: Floats,
    method: str,
    null: tuple[Model, Floats] | None,
    scale: float = 1.0,
) -> Variances:
    """`null` is the null model and its parameters, where `needs_null`. `scale` multiplies the family's variance."""
    weights = row_shares(model)
    eta = model.mean.finite(parameters) @ model.design.mean.matrix
    centred = eta - np.average(eta, -1, weights)[..., None]
    count = weights.sum() if not (weights % 1).any() else np.count_nonzero(weights)  # whole weights are frequencies
    fixed = np.average(centred**2, -1, weights) * count / max(count - 1, 1)
    groups, olre = _random_variances(model, parameters, weights)
    return Variances(fixed, groups, olre, _distribution_variance(model, parameters, y, method, null, scale))


def _term_variance(term: Effects, parameters: Floats, weights: Floats) -> Floats:
    """The mean over rows of z' Σ z."""
    loading, matrix = term.loading(parameters), term.source.matrix
    if matrix is None:
        return loading[..., 0, 0] ** 2
    return np.asarray(np.average(((loading.swapaxes(-1, -2) @ matrix) ** 2).sum(axis=-2), -1, weights))


def _random_variances(model: Model, parameters: Floats, weights: Floats) -> tuple[dict[str, Floats], Floats]:
    groups: dict[str, Floats] = {}
    olre = olre_sd(model, parameters) ** 2
    for term in model.terms:
        if term.predictor != MEAN or term.is_olre:
            continue
        if is_noise(term):
            olre = olre + _term_variance(term, parameters, weights)
        else:
            groups[term.group] = groups.get(term.group, 0.0) + _term_variance(term, parameters, weights)
    return groups, olre


def _distribution_variance(
    model: Model, parameters: Floats, y: Floats, method: str, null: tuple[Model, Floats] | None, scale: float
) -> Floats:
    kind, weights = approximation(model, method), row_shares(model)
    rows, latent = _typical_rows(model, parameters, weights), _LATENT.get(model.link.name, math.nan)
    if model.family.has_trials and kind == "nakagawa_2013":
        rows = replace(rows, size=np.ones(1))
    if model.family.truncated:
        rows = replace(rows, eta=_matching_predictor(rows, y, weights))
    elif null is not None:
        rows = replace(rows, eta=_typical_predictor(*null, shifted=kind != "nakagawa_2013")[..., None])
    variance = _mean_over(rows.moments()[1], weights) * scale
    if kind == "residual":
        return variance
    noise = variance / _mean_over(_slope(rows), weights) ** 2  # the delta method; under a log link, the squared CV
    if model.family.has_trials and kind != "delta":
        p = model.link.inverse(rows.eta)
        return np.asarray(latent * noise / (p * (1 - p) / model.link.slope(rows.eta) ** 2)[..., 0])
    if kind == "trigamma":
        return np.asarray(special.polygamma(1, 1 / noise))
    return noise if kind == "delta" else np.log1p(noise)


def _mean_over(values: Floats, weights: Floats) -> Floats:
    return values[..., 0] if values.shape[-1] == 1 else np.asarray(np.average(values, -1, weights))


def _typical_rows(model: Model, parameters: Floats, weights: Floats) -> Distribution:
    """The family at a predictor of 0, with the mean number of trials and the mean probability of an extra zero."""
    rows = distribution_at(model, parameters, [None] * len(model.terms))
    rows = replace(rows, eta=np.zeros((*parameters.shape[:-1], 1)))
    if model.family.has_trials or model.observed.size is None:
        rows = replace(rows, size=_mean_over(rows.size, weights)[None])
    else:
        rows = replace(rows, size=np.where(weights > 0, rows.size, 1))
    if rows.zero is None:
        return rows
    terms = (_term_variance(term, parameters, weights) for term in model.terms if term.predictor == ZERO)
    sd = np.sqrt(sum(terms, np.zeros(parameters.shape[:-1])))[..., None]
    nodes = zip(_NODES, _NODE_WEIGHTS / _NODE_WEIGHTS.sum(), strict=True) if sd.any() else [(0.0, 1.0)]
    chance = sum(share * _mean_over(special.expit(rows.zero + sd * z), weights) for z, share in nodes)
    return replace(rows, zero=special.logit(chance)[..., None])


def _slope(rows: Distribution) -> Floats:
    """Of the response's mean, in the predictor."""
    if not rows.family.truncated:
        slope = rows.link.slope(rows.eta) * (rows.size if rows.family.has_trials else 1)
        return np.asarray(slope * (1 - rows.zero_probability))
    step = 1e-4 * (1 if rows.link.name == "log" else np.abs(rows.eta))
    above, below = (replace(rows, eta=rows.eta + h).moments()[0] for h in (step, -step))
    return (above - below) / (2 * step)


def _typical_predictor(null: Model, parameters: Floats, shifted: bool) -> Floats:
    """The null model's intercept, or if `shifted` the link of its mean over all random effects."""
    intercept = null.mean.finite(parameters)[..., 0]
    groups, olre = _random_variances(null, parameters, null.observed.multipliers)
    variance, link = sum(groups.values(), olre) * shifted, null.link.name
    if link == "log" and null.family.scale != "logit":
        return intercept + variance / 2
    if link == "logit":  # equation 6.7 of the 2017 paper
        return np.asarray(intercept - variance / 2 * np.tanh(intercept * (1 + 2 * np.exp(-variance / 2)) / 6))
    return np.asarray(intercept / np.sqrt(1 + variance)) if link == "probit" else intercept


def _matching_predictor(rows: Distribution, y: Floats, weights: Floats) -> Floats:
    """Where a truncated family's mean is that of the positive counts.

    A null model would not do: it absorbs the effects in its dispersion, which moves its untruncated mean a long way.
    """
    target = (y @ weights / ((y > 0) @ weights))[..., None]
    high = np.log(target)
    low = high - 30
    for _ in range(40):
        middle = (low + high) / 2
        mean = replace(rows, eta=rows.link.forward(np.exp(middle)), zero=None).moments()[0]
        above = _mean_over(mean, weights)[..., None] > target
        low, high = np.where(above, low, middle), np.where(above, middle, high)
    return rows.link.forward(np.exp(high))
