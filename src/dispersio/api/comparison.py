"""`compare`, and the object that it returns."""

import warnings
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import pandas as pd

from dispersio.api.fit import Fit
from dispersio.errors import DispersioError, DispersioWarning
from dispersio.inference.averaging import averaged_coefficients, averaged_predictions, term_weights
from dispersio.inference.selection import Selection, select, value_of
from dispersio.report.comparison import comparison_text, comparison_values
from dispersio.report.plots import coefficients_plot

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def compare(
    fits: Mapping[str, Fit] | Iterable[Fit], c_hat: float | str | None = None, *, criterion: str | None = None
) -> "Comparison":
    """Rank models of the same response and rows.

    REML fits are refitted by maximum likelihood, and an OLRE that meets another family by quadrature.

    Args:
        fits: A dict of name to fit. In a list, fits are named by their formulas.
        c_hat: One dispersion for all models, or `"auto"` to take it from the fullest. It turns AICc into QAICc.
        criterion: `"AICc"` (the default), `"AIC"` or `"BIC"`; with `c_hat`, `"QAICc"` (the default) or `"QAIC"`.
    """
    found = select({name: fit.estimate for name, fit in _named(fits).items()}, c_hat, criterion)
    for text in found.cautions:
        warnings.warn(text, DispersioWarning, stacklevel=2)
    return Comparison(found)


def _named(fits: Any) -> dict[str, Fit]:
    listed = list(fits.values() if isinstance(fits, Mapping) else fits if isinstance(fits, Iterable) else ())
    if not listed or not all(isinstance(fit, Fit) for fit in listed):
        raise DispersioError('compare() takes fitted models, as in compare({"small": fit(...), "large": fit(...)}).')
    names = [str(name) for name in fits] if isinstance(fits, Mapping) else [fit.formula for fit in listed]
    if len(set(names)) < len(names):
        names = [f"{name} [{fit.family}]" for name, fit in zip(names, listed, strict=True)]
    if len(set(names)) < len(names):
        names = [f"{number}: {name}" for number, name in enumerate(names, 1)]
    return dict(zip(names, listed, strict=True))


class Comparison:
    """Models ranked by an information criterion."""

    def __init__(self, selection: Selection) -> None:
        self._selection = selection

    def __repr__(self) -> str:
        return str(comparison_text(self._selection))

    def _repr_html_(self) -> str:
        return comparison_text(self._selection)._repr_html_()

    @property
    def table(self) -> pd.DataFrame:
        """By name, best first: `k`, `loglik`, `criterion`, `delta`, `weight` and `cumulative_weight`.

        With a c-hat, `k` counts it and `loglik` is divided by it.
        """
        return self._selection.table.copy()

    @property
    def criterion(self) -> str:
        """The name of what `table` ranks by."""
        return self._selection.criterion

    @property
    def c_hat(self) -> float | None:
        """The one that was used, if any."""
        return self._selection.c_hat

    @property
    def fits(self) -> dict[str, Fit]:
        """The models as ranked, best first: refits where `notes` says so."""
        return {name: Fit(self._selection.estimates[name]) for name in self._selection.table.index}

    @property
    def best(self) -> Fit:
        """The first of `fits`."""
        return Fit(self._selection.estimates[self._selection.table.index[0]])

    @property
    def notes(self) -> tuple[str, ...]:
        """What was refitted, where c-hat came from, and why the ranking may mislead."""
        return (*self._selection.notes, *self._selection.cautions)

    @property
    def quasi(self) -> "Comparison | None":
        """The plain models ranked by QAICc, where they are overdispersed and no c-hat was given."""
        return None if self._selection.quasi is None else Comparison(self._selection.quasi)

    def criteria(self) -> pd.DataFrame:
        """AIC, AICc and BIC side by side, and QAIC and QAICc where there is a c-hat."""
        names = ("AIC", "AICc", "BIC", *(() if self.c_hat is None else ("QAIC", "QAICc")))
        rows = [[value_of(fit.estimate, name, self.c_hat) for name in names] for fit in self.fits.values()]
        return pd.DataFrame(rows, self._selection.table.index, names)

    def average(self, method: str = "full", level: float = 0.95) -> pd.DataFrame:
        """The mean's coefficients, averaged by weight, with unconditional errors. A c-hat widens them.

        Args:
            method: `"full"` takes a coefficient as 0 in the models that lack it; `"conditional"` leaves them out.
            level: Of the intervals, which use `adjusted_se`: the error widened for each GLM's degrees of freedom.
        """
        return averaged_coefficients(self._selection, method, level)

    def importance(self) -> "pd.Series[float]":
        """For each term, the summed weight of the models that have it."""
        return term_weights(self._selection)

    def predict(
        self,
        newdata: Any = None,
        *,
        scale: str = "response",
        conditional: bool = False,
        average: bool = False,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """Predictions averaged by weight, with unconditional errors. The arguments are those of `Fit.predict`."""
        return averaged_predictions(self._selection, newdata, scale, level, conditional=conditional, average=average)

    def plot_effects(self, level: float = 0.95, *, ax: Any = None) -> "Figure":
        """The coefficients under each model, best first, with Wald intervals. A c-hat widens them."""
        return coefficients_plot({name: fit.estimate for name, fit in self.fits.items()}, level, ax, self.c_hat)

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON values. `table` is a list of rows, best first."""
        return comparison_values(self._selection)
