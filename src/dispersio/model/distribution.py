"""The distribution of each row's response, at given predictors."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from dispersio.arrays import Floats
from dispersio.families import planes
from dispersio.families.family import Family
from dispersio.families.likelihood import Likelihood
from dispersio.families.links import Link
from dispersio.families.lognormal import OLRE_NODES, hermite_rule

_NODES = 20
_TINY = 1e-300
_VAST = 1e100  # a mean whose square can still be taken
_CERTAIN = 80.0  # a logit that stands for an infinite one


@dataclass(frozen=True, slots=True)
class Distribution:
    """Arrays broadcast, and may have leading axes for replicates. Binomial responses are numbers of successes."""

    family: Family
    link: Link
    size: Floats
    eta: Floats
    zero: Floats | None  # the logit of an extra zero
    shape_predictors: tuple[Floats, ...]
    olre_sd: float = 0.0  # each row's predictor has normal noise of this SD, which every method averages over

    @property
    def shapes(self) -> tuple[Floats, ...]:
        limited = (np.clip(eta, -70, 70) for eta in self.shape_predictors)
        return tuple(shape.value(eta) for shape, eta in zip(self.family.shapes, limited, strict=True))

    @property
    def zero_probability(self) -> Floats:
        """Of an extra zero; in a hurdle model, of any zero."""
        return np.zeros(1) if self.zero is None else np.asarray(special.expit(self.zero))

    def count_part(self) -> "Distribution":
        return replace(self, zero=None)

    def _mean_parameter(self, eta: Floats) -> Floats:
        """New random effects can take an identity or sqrt link out of range; the mean stops at the edge."""
        mean = self.link.inverse(np.maximum(eta, 0) if self.link.name == "sqrt" else eta)
        if self.family.scale == "identity":
            return mean
        return np.clip(mean, 1 / _VAST, 1 if self.family.scale == "logit" else _VAST)

    def moments(self) -> tuple[Floats, Floats]:
        """The mean and the variance."""
        shapes = self.shapes
        if self.olre_sd:
            rule = hermite_rule(_NODES)
            mean, variance = np.zeros(1), np.zeros(1)
            for z, log_weight in zip(rule[:_NODES], rule[_NODES:], strict=True):
                m, v = self.family.moments(self._mean_parameter(self.eta + self.olre_sd * z), self.size, shapes)
                weight = np.exp(log_weight - 0.5 * z * z)
                mean, variance = mean + weight * m, variance + weight * (v + m * m)
            variance = variance - mean * mean
        else:
            mean, variance = self.family.moments(self._mean_parameter(self.eta), self.size, shapes)
        if self.zero is None:
            return mean, variance
        counted = special.expit(-self.zero) * (self.zero < _CERTAIN)
        return counted * mean, counted * (variance + self.zero_probability * mean * mean)

    def draw(self, rng: np.random.Generator) -> Floats:
        """One response for each element of `eta`."""
        eta = self.eta + self.olre_sd * rng.standard_normal(self.eta.shape) if self.olre_sd else self.eta
        y = self.family.draw(rng, self._mean_parameter(eta), self.size, self.shapes)
        return y if self.zero is None else y * (rng.random(y.shape) >= self.zero_probability)

    def log_density(self, y: Floats) -> Floats:
        nodes = OLRE_NODES if self.olre_sd else 0
        likelihood = Likelihood(self.family, self.link, self.zero is not None, False, nodes)
        shapes = (*self.shape_predictors, np.log([self.olre_sd**2])) if nodes else self.shape_predictors
        zero = np.zeros(1) if self.zero is None else self.zero
        result: Floats = likelihood.evaluate((planes.LOGLIK,), y, self.size, self.eta, zero, shapes)[0]
        return np.where(y == 0, -np.inf, result) if self.family.truncated and self.zero is None else result

    def cdf(self, y: Floats) -> Floats:
        """P(response <= y)."""
        inside = y if self.family.support == "real" else np.maximum(y, 0)
        counted = self._noisy_cdf(inside) if self.olre_sd else self._cdf_at(inside, self.eta)
        result = counted + self.zero_probability * (1 - counted)
        return result if self.family.support == "real" else result * (y >= 0)

    def _cdf_at(self, y: Floats, eta: Floats) -> Floats:
        return self.family.cdf(y, self._mean_parameter(eta), self.size, self.shapes)

    def _noisy_cdf(self, y: Floats) -> Floats:
        """For large counts the integrand is a sharp step: integrate a probit step exactly, and the rest round it."""
        size = self.size if self.family.has_trials else 1.0
        middle = (y + 0.5) / (size + 1) if self.family.has_trials else y + 0.5 * self.family.discrete + _TINY
        middle = np.minimum(middle, 1 - 1e-9) if self.family.scale == "logit" else middle
        at = self.link.forward(middle)
        spread = np.sqrt(self.family.moments(middle, self.size, self.shapes)[1] + 0.25 * self.family.truncated)
        step, width = (at - self.eta) / self.olre_sd, spread / (size * self.link.slope(at) * self.olre_sd)
        sd = 1 / np.sqrt(1 + 1 / (1.5 * width) ** 2)
        centre, result = step * (1 - sd * sd), special.ndtr(np.sign(width) * step / np.sqrt(1 + width * width))
        rule = hermite_rule(_NODES)
        for z, log_weight in zip(rule[:_NODES], rule[_NODES:], strict=True):
            effect = centre + sd * z
            rest = self._cdf_at(y, self.eta + self.olre_sd * effect) - special.ndtr((step - effect) / width)
            result = result + rest * sd * np.exp(log_weight - 0.5 * effect * effect)
        return np.asarray(np.where(self.family.has_trials & (y >= size), 1.0, np.clip(result, 0, 1)))
