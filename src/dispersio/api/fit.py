"""`fit`, and the object that it returns."""

from typing import Any, Self

import numpy as np
import pandas as pd

from dispersio.api.base import by_name
from dispersio.api.checking import Checking
from dispersio.api.explaining import Explaining
from dispersio.api.inferring import Inferring
from dispersio.api.plotting import Plotting
from dispersio.errors import DispersioError
from dispersio.formula import update_formula
from dispersio.inference.random_effects import random_effects, variance_components
from dispersio.inference.wald import coefficient_table
from dispersio.model import fit_formula, refit
from dispersio.model.estimate import ResidualKind
from dispersio.model.export import to_dict
from dispersio.model.fitting import settings_of
from dispersio.model.model import DISPERSION, MEAN, ZERO
from dispersio.report.summary import summary
from dispersio.report.text import Text
from dispersio.resample import resolve_seed, stream
from dispersio.tables.memory import require_memory

_PARTS = {"mean": MEAN, "zi": ZERO, "dispersion": DISPERSION}


def fit(
    formula: str,
    data: Any,
    *,
    family: str | None = None,
    link: str | None = None,
    zi: str | None = None,
    dispersion: str | float | None = None,
    weights: Any = None,
    olre: bool = False,
    reml: bool = False,
    quadrature: int | None = None,
) -> "Fit":
    """Fit a GLM or a mixed model.

    Args:
        formula: As in R and lme4, such as `"count ~ spp + mined + (1 | site)"`.
        data: A pandas or polars frame, an Arrow table, a dict of columns, or the path of a table file.
        family: By default Poisson for counts, and binomial for `cbind(...)`, proportions with weights, or 0/1.
        link: By default log, logit for proportions, and identity for gaussian.
        zi: A one-sided formula for the logit of an extra zero. With a truncated family it makes a hurdle model.
        dispersion: A one-sided formula for the log of the dispersion parameter, or a number to hold it at.
        weights: A column name or an array: trials for proportions, precisions for gaussian, otherwise multipliers.
        olre: Add an observation-level random effect.
        reml: Fit a gaussian model by REML.
        quadrature: Nodes of adaptive quadrature, for the OLRE if there is one, otherwise for the one scalar term.
    """
    options: dict[str, Any] = {"family": family, "link": link, "olre": olre, "reml": reml, "quadrature": quadrature}
    return Fit._announced(fit_formula(formula, data, zi=zi, dispersion=dispersion, weights=weights, **options))


class Fit(Checking, Inferring, Explaining, Plotting):
    """A fitted model. It never changes, and can be pickled."""

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    @property
    def formula(self) -> str:
        return self.estimate.design.formula

    @property
    def family(self) -> str:
        return self.estimate.model.family.name

    @property
    def link(self) -> str:
        return self.estimate.model.link.name

    @property
    def coef(self) -> "pd.Series[float]":
        """The mean's coefficients. An aliased one is NaN and a separated one infinite."""
        found = self.estimate.coefficients()
        return by_name(found.values, found.names)

    @property
    def se(self) -> "pd.Series[float]":
        """Their standard errors."""
        found = self.estimate.coefficients()
        return by_name(found.se, found.names)

    @property
    def loglik(self) -> float:
        """With all constants; NaN for quasi families."""
        return self.estimate.loglik

    @property
    def aic(self) -> float:
        return self.estimate.aic

    @property
    def bic(self) -> float:
        return self.estimate.bic

    @property
    def nobs(self) -> int:
        return self.estimate.nobs

    @property
    def flags(self) -> frozenset[str]:
        """The conditions that change how the fit is read. The summary explains each."""
        return frozenset(self.estimate.flags)

    @property
    def fitted(self) -> "pd.Series[float]":
        """Each row's mean given the random effects, under the table's row labels. Proportions for binomial families."""
        return self._by_row(self.estimate.fitted, "fitted")

    def summary(self, dispersion: float | None = None) -> Text:
        """The fit as R prints it. With `dispersion`, the errors are scaled to that value."""
        return summary(self.estimate, dispersion)

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON values. NaN is None, and infinities are "Infinity" and "-Infinity"."""
        return to_dict(self.estimate)

    def coefficients(self, part: str = "mean", level: float = 0.95) -> pd.DataFrame:
        """Estimates, errors, tests and intervals for the `"mean"`, `"zi"` or `"dispersion"` formula."""
        basis = self.estimate.model.bases[_PARTS[part]] if part in _PARTS else None
        if basis is None or basis.part is None:
            raise DispersioError(f'This fit has no {part!r} formula. The parts are "mean", "zi" and "dispersion".')
        return coefficient_table(self.estimate, _PARTS[part], level)

    def vcov(self) -> pd.DataFrame:
        """The covariance matrix of the mean's coefficients."""
        root, se = self.estimate.coefficient_root(), self.se
        known = se.notna().to_numpy()
        return pd.DataFrame(np.where(known & known[:, None], root @ root.T, np.nan), se.index, se.index)

    def residuals(self, kind: ResidualKind = "pearson") -> "pd.Series[float]":
        """`"pearson"`, `"deviance"` or `"response"` residuals, given the random effects."""
        return self._by_row(self.estimate.residuals(kind), kind)

    def ranef(self) -> pd.DataFrame:
        """Each random effect's most likely value (`mode`) and its conditional `sd`."""
        return random_effects(self.estimate)

    def variance_components(self) -> pd.DataFrame:
        """The variance, SD and correlations of each random effect."""
        return variance_components(self.estimate)

    def simulate(self, n: int = 1, seed: int | None = None, *, conditional: bool = False) -> pd.DataFrame:
        """New responses, a column for each draw, with new random effects unless `conditional`.

        They take the response's own form: successes for `cbind(...)`, proportions where it was one.
        The seed used is in the frame's `attrs`.
        """
        estimate, seed = self.estimate, resolve_seed(seed)
        if estimate.model.family.quasi:
            remedy = "betabinomial" if estimate.model.family.has_trials else "nbinom1"
            raise DispersioError(f'A quasi family has no distribution to draw from. Use family="{remedy}".')
        if isinstance(n, bool) or not isinstance(n, int | np.integer) or n < 1:
            raise DispersioError(f"n is the number of draws, from 1 up; not {n!r}.")
        require_memory(24 * n * self.nobs, f"{n:,} draws", "Ask for fewer.")
        draws = estimate.simulate(stream(seed), n, new_groups=not conditional) / self._trials()
        if estimate.model.family.discrete and np.ndim(self._trials()) == 0:
            draws = draws.astype(np.int64)
        frame = pd.DataFrame(draws.T, estimate.design.row_labels, [f"sim_{j + 1}" for j in range(n)])
        frame.attrs["seed"] = seed
        return frame

    def _trials(self) -> Any:
        """What turns the response as written into a count: the trials for a proportion, otherwise 1."""
        model = self.estimate.model
        proportion = model.family.has_trials and model.design.response.failures is None
        size = model.observed.size
        return np.where(size > 0, size, 1) if proportion and size is not None else 1

    def refit(self, response: Any) -> Self:
        """Fit the same model to a new response: one value for each row used, in the form that `simulate` gives."""
        try:
            values = np.squeeze(np.asarray(response, np.float64)) * self._trials()
        except (TypeError, ValueError):
            raise DispersioError(f"A new response needs one number for each of the {self.nobs:,} rows used.") from None
        return self._announced(refit(self.estimate, values))

    def update(self, formula: str | None = None, data: Any = None, **options: Any) -> Self:
        """Fit again with another formula, table or keyword of `fit`. In a formula, `.` stands for what was there."""
        estimate, design = self.estimate, self.estimate.design
        settings = settings_of(estimate)
        if unknown := options.keys() - settings.keys():
            raise DispersioError(f"update() has no option {min(unknown)!r}. Its options are {', '.join(settings)}.")
        if formula is not None:
            settings["formula"] = update_formula(design.formula, formula)
        same_response = settings["formula"].split("~")[0] == design.formula.split("~")[0]
        if data is None and same_response and not estimate.model.own_response:
            data, settings["response"] = design.table, estimate.y
        elif data is None:
            data = design.table if not design.dropped else design.source
            if design.dropped and isinstance(settings["weights"], np.ndarray):
                settings["weights"] = np.full(len(data), np.nan)
                settings["weights"][design.rows] = design.weights
        if not same_response and estimate.model.options.family is None:
            settings["family"] = None
        return self._announced(fit_formula(data=data, **settings | options))
