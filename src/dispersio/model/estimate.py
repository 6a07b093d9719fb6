"""A fitted model. Everything beyond the solution itself is worked out when it is first asked for."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from dispersio.arrays import Floats, Mask
from dispersio.errors import DispersioError
from dispersio.formula import Design
from dispersio.model.deviance import unit_deviances
from dispersio.model.distribution import Distribution
from dispersio.model.model import MEAN, Model
from dispersio.model.predictors import distribution_at, integrated_olre_modes, olre_sd, pearson_residuals

ResidualKind = Literal["response", "pearson", "deviance"]


@dataclass(frozen=True, slots=True)
class Coefficients:
    """One predictor's. An aliased coefficient is NaN; a separated one is infinite, with a NaN error."""

    names: tuple[str, ...]
    values: Floats
    se: Floats


@dataclass(frozen=True, eq=False, repr=False)
class Estimate:
    model: Model
    parameters: Floats  # the engine's
    covariance: Floats  # of the parameters, as the standard errors use it
    pinned: Mask  # parameters at a boundary
    effects: list[Floats]  # the engine's, for each of the model's terms
    loglik: float  # NaN for quasi families
    flags: dict[str, str]  # each condition, with its cause and the next step
    runaway: Floats | None = None  # by parameter: the sign of each that the likelihood drives to infinity, else 0

    @property
    def design(self) -> Design:
        return self.model.design

    @property
    def nobs(self) -> int:
        return self.model.design.nobs

    @property
    def y(self) -> Floats:
        """For binomial families, the number of successes."""
        return self.model.observed.y

    @property
    def converged(self) -> bool:
        return "not_converged" not in self.flags

    @property
    def n_parameters(self) -> int:
        return self.model.n_parameters

    @property
    def informative_count(self) -> int:
        """The rows whose weight and trials are above 0."""
        rows = self.model.observed.informative
        return self.nobs if rows is None else int(rows.sum())

    @property
    def df_residual(self) -> int:
        return self.informative_count - self.model.mean.rank

    @property
    def aic(self) -> float:
        return -2 * self.loglik + 2 * self.n_parameters

    @property
    def bic(self) -> float:
        return -2 * self.loglik + math.log(self.nobs) * self.n_parameters

    def coefficients(self, predictor: int = MEAN) -> Coefficients:
        basis = self.model.bases[predictor]
        assert basis is not None
        values, own = basis.finite(self.parameters), self.covariance[basis.own, basis.own]
        if basis.columns is not None and basis.columns.transform is None:
            se = np.sqrt(np.abs(own.diagonal())) * basis.scale
        else:
            slopes = basis.jacobian(self.parameters)
            se = np.sqrt(np.abs((slopes @ own * slopes).sum(axis=1)))
        lost = basis.lost(self.parameters)
        if self.runaway is not None and self.runaway[basis.own].any():
            slopes = basis.jacobian(self.parameters)
            drift = slopes @ self.runaway[basis.own]
            running = np.abs(drift) > 1e-3 * np.abs(slopes).sum(axis=1) * np.abs(self.runaway[basis.own]).max()
            lost = np.where(running, np.copysign(np.inf, drift), 0.0 if lost is None else lost)
        if lost is not None:
            values, se = np.where(lost == 0, values, lost), np.where(lost == 0, se, np.nan)
        return Coefficients(basis.names, values, se)

    @cached_property
    def covariance_root(self) -> Floats:
        """(parameter, direction), with root × root' = `covariance`."""
        sd = np.sqrt(np.abs(self.covariance.diagonal()))
        sd[sd == 0] = 1
        values, vectors = np.linalg.eigh(np.nan_to_num(self.covariance / sd / sd[:, None]))
        return np.asarray(sd[:, None] * vectors[:, values > 1e-15] * np.sqrt(values[values > 1e-15]))

    def coefficient_root(self, predictor: int = MEAN) -> Floats:
        """(coefficient, direction): for `Basis.finite`. The variance of c'β is |c' root|².

        That keeps its digits where c' V c would not, and the directions are the same for every predictor.
        """
        basis = self.model.bases[predictor]
        assert basis is not None
        return basis.jacobian(self.parameters) @ self.covariance_root[basis.own]

    @cached_property
    def modes(self) -> list[Floats]:
        """For each of the model's terms, (width, levels) in the data's units."""
        return [term.transform @ values for term, values in zip(self.model.terms, self.effects, strict=True)]

    @cached_property
    def olre_sd(self) -> float:
        return float(olre_sd(self.model, self.parameters))

    @cached_property
    def given_modes(self) -> Distribution:
        """Each row's distribution given the most likely value of every random effect, the OLRE included."""
        rows = distribution_at(self.model, self.parameters, self.modes)
        if self.model.olre_shape is None:
            return rows
        return replace(rows, eta=rows.eta + integrated_olre_modes(self.model, self.parameters, rows, self.y)[0])

    @cached_property
    def given_groups(self) -> Distribution:
        """Each row's distribution given its groups' most likely effects. An OLRE is part of the noise."""
        modes = [None if term.is_olre else values for term, values in zip(self.model.terms, self.modes, strict=True)]
        return replace(distribution_at(self.model, self.parameters, modes), olre_sd=self.olre_sd)

    @cached_property
    def fitted(self) -> Floats:
        """The mean given the modes; for binomial families, of the proportion."""
        rows = self.given_modes
        return (replace(rows, size=np.ones(1)) if self.model.family.has_trials else rows).moments()[0]

    @property
    def response(self) -> Floats:
        """On the scale of `fitted`."""
        size = self.model.observed.size
        return self.y / np.where(size > 0, size, 1) if self.model.family.has_trials and size is not None else self.y

    def residuals(self, kind: ResidualKind = "pearson") -> Floats:
        if kind == "response":
            return self.response - self.fitted
        if kind == "pearson":
            return pearson_residuals(self.model, self.given_modes, self.y)
        if kind != "deviance":
            raise DispersioError(f'There are no {kind!r} residuals. Choose "response", "pearson" or "deviance".')
        return np.copysign(np.sqrt(unit_deviances(self.model, self.given_modes)), self.response - self.fitted)

    @cached_property
    def pearson_chisq(self) -> float:
        residuals = self.residuals("pearson")
        return float(residuals @ residuals)

    @property
    def pearson_dispersion(self) -> float:
        return self.pearson_chisq / self.df_residual if self.df_residual > 0 else math.nan

    @cached_property
    def deviance(self) -> float:
        return float(unit_deviances(self.model, self.given_modes).sum())

    @property
    def has_deviance(self) -> bool:
        """Whether it is a GLM with the deviance that R prints."""
        model = self.model
        plain = not model.mixed and model.design.zero is None and model.design.dispersion is None
        return plain and (model.family.fitted_by_glm or model.family.name == "nbinom2")

    def simulate(self, rng: np.random.Generator, count: int, new_groups: bool = True) -> Floats:
        """(count, rows) new responses, on the scale of `y`. An OLRE is drawn anew even if the groups are not."""
        model = self.model
        if not new_groups:
            rows = self.given_groups
        else:
            effects = [term.draw(rng, self.parameters, count) for term in model.terms]
            rows = distribution_at(model, self.parameters, effects)
            if model.olre_shape:
                rows = replace(rows, olre_sd=self.olre_sd)
        return replace(rows, eta=np.broadcast_to(rows.eta, (count, self.nobs))).draw(rng)
