"""Coefficients and predictions averaged over models, with errors that include the doubt about the model.

The unconditional variance is equation 4 of Burnham and Anderson (2004): the weighted mean of each model's variance
plus its squared distance from the average.
"""

import math
from typing import Any

import numpy as np
import pandas as pd

from dispersio.arrays import Floats
from dispersio.errors import DispersioError
from dispersio.families.links import LINKS
from dispersio.inference.prediction import predict
from dispersio.inference.selection import Selection
from dispersio.inference.wald import checked_choice, checked_level, critical_value
from dispersio.model import Estimate
from dispersio.tables.wording import shown


def averaged_coefficients(selection: Selection, method: str, level: float) -> pd.DataFrame:
    """Of the mean. `"full"` counts a coefficient as 0 where it is absent; `"conditional"` leaves those models out."""
    checked_choice("method", method, ("full", "conditional"))
    fits, weights = list(selection.estimates.values()), _weights(selection)
    _require_one_link(fits, "coefficients")
    _require_one_coding(fits)
    names = _spellings(name for fit in fits for name in fit.design.mean.names)
    values, se = np.full((2, len(fits), len(names)), np.nan)
    places = {key: j for j, key in enumerate(names)}
    for m, fit in enumerate(fits):
        own = fit.coefficients()
        columns = [places[_key(name)] for name in own.names]
        values[m, columns], se[m, columns] = own.values, own.se * math.sqrt(selection.c_hat or 1)
    present = ~np.isnan(values)  # an aliased coefficient is absent
    values, se = np.where(present, values, 0), np.where(present, se, 0)
    support = weights @ present
    z = float(critical_value(np.array(math.inf), checked_level(level)))
    df = np.array([math.inf if fit.model.mixed else max(fit.df_residual, 1) for fit in fits])
    with np.errstate(invalid="ignore", divide="ignore"):
        shares = weights[:, None] * (present / support if method == "conditional" else np.ones_like(values))
        estimate, error = _pooled(shares, values, se)
        adjusted = _pooled(shares, values, se * critical_value(df, level)[:, None] / z)[1]
    table = {"estimate": estimate, "se": error, "adjusted_se": adjusted}
    table |= {"lower": estimate - z * adjusted, "upper": estimate + z * adjusted}
    frame = pd.DataFrame(table, pd.Index(list(names.values()), name="term")).where(
        present.any(axis=0)[:, None] & np.ones(5, bool)
    )
    return frame.assign(weight=support)


def term_weights(selection: Selection) -> "pd.Series[float]":
    """For each fixed term, the summed weight of the models that have it."""
    terms = [fit.design.plan.mean.terms for fit in selection.estimates.values()]
    names = _spellings(term for own in terms for term in own)
    present = np.array([[key in set(map(_key, own)) for key in names] for own in terms], float)
    sums = pd.Series(_weights(selection) @ present, pd.Index(list(names.values()), name="term"), name="weight")
    return sums.sort_values(ascending=False, kind="stable")


def averaged_predictions(selection: Selection, newdata: Any, scale: str, level: float, **options: Any) -> pd.DataFrame:
    checked_choice("scale", scale, ("response", "link"))
    fits = list(selection.estimates.values())
    if scale == "link":
        _require_one_link(fits, "predictions on the link scale")
    elif len({fit.model.family.has_trials for fit in fits}) > 1:
        raise DispersioError("Some models predict proportions and others counts. Average models of one kind.")
    frames = [predict(fit, newdata, scale=scale, level=level, **options) for fit in fits]
    if newdata is None:
        frames = [frame.iloc[selection.orders[name]] for name, frame in zip(selection.estimates, frames, strict=True)]
    values, se = (np.array([frame[column].to_numpy() for frame in frames]) for column in ("estimate", "se"))
    z = float(critical_value(np.array(math.inf), level))
    scales = {fit.model.family.scale for fit in fits}
    link = LINKS[scales.pop() if scale == "response" and len(scales) == 1 else "identity"]
    with np.errstate(all="ignore"):  # rows at a limit
        estimate, error = _pooled(_weights(selection)[:, None], values, se * math.sqrt(selection.c_hat or 1))
        centre = link.forward(estimate)  # there the interval is symmetric, and stays within the mean's range
        lower, upper = (link.inverse(centre + side * z * error / link.slope(centre)) for side in (-1, 1))
    frame = pd.DataFrame({"estimate": estimate, "se": error, "lower": lower, "upper": upper}, frames[0].index)
    frame.attrs = {"scale": scale, "level": level}
    return frame


def _weights(selection: Selection) -> Floats:
    return np.asarray(selection.table["weight"][list(selection.estimates)], np.float64)


def _pooled(shares: Floats, values: Floats, se: Floats) -> tuple[Floats, Floats]:
    """Over the first axis. A model with no share has no say, even where its values are not finite."""
    mean = np.where(shares == 0, 0, shares * values).sum(axis=0)
    return mean, np.sqrt(np.where(shares == 0, 0, shares * (se**2 + (values - mean) ** 2)).sum(axis=0))


def _key(name: str) -> tuple[str, ...]:
    """The same for a:b and b:a."""
    return tuple(sorted(name.split(":")))


def _spellings(names: Any) -> dict[tuple[str, ...], str]:
    found: dict[tuple[str, ...], str] = {}
    for name in names:
        found.setdefault(_key(name), name)
    return found


def _require_one_link(fits: list[Estimate], what: str) -> None:
    if len(links := dict.fromkeys(fit.model.link.name for fit in fits)) > 1:
        raise DispersioError(
            f"The models have different links ({', '.join(links)}), so their {what} cannot be averaged. "
            "Average their predictions on the response scale instead."
        )


def _require_one_coding(fits: list[Estimate]) -> None:
    """A name must stand for the same column, and a factor's columns for contrasts with the same baseline."""
    sums: dict[tuple[str, ...], Floats] = {}
    codings: dict[tuple[str, ...], set[tuple[str, ...]]] = {}
    for fit in fits:
        part = fit.design.mean
        for term in part.terms:
            keys = [_key(part.names[j]) for j in term.columns]
            same = codings.setdefault(_key(term.label), set(keys)) == set(keys)
            for key, column in zip(keys, part.matrix[term.columns.start : term.columns.stop], strict=True):
                moments = np.array([np.abs(column).sum(), column @ column])
                same &= np.allclose(sums.setdefault(key, moments), moments, rtol=1e-8, atol=0)
            if not same:
                raise DispersioError(
                    f"The term {shown(term.label)} is coded differently in two of the models (another baseline, scale "
                    "or intercept), so its coefficients cannot be averaged. Code it alike, or average predictions."
                )
