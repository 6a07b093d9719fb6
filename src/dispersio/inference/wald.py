"""The table of coefficients: z or t tests and Wald intervals."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import special

from dispersio.arrays import Floats
from dispersio.errors import DispersioError
from dispersio.model import Estimate
from dispersio.model.curvature import curvature_of
from dispersio.model.model import MEAN


def checked_level(level: float) -> float:
    if not isinstance(level, int | float) or not 0 < level < 1:
        raise DispersioError(f"level lies between 0 and 1, such as 0.95; not {level!r}.")
    return level


def checked_choice(name: str, value: object, choices: Sequence[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        quoted = [f'"{choice}"' for choice in choices]
        raise DispersioError(f"{name} is {', '.join(quoted[:-1])} or {quoted[-1]}; not {value!r}.")


def degrees_of_freedom(estimate: Estimate, contrasts: Floats) -> Floats:
    """For each row of `contrasts`, a combination of the mean's coefficients. Infinite for a z test."""
    model = estimate.model
    if model.like_lmer:
        return _satterthwaite(estimate, contrasts)
    return np.full(len(contrasts), estimate.df_residual if model.classical and model.family.scaled else math.inf)


def _satterthwaite(estimate: Estimate, contrasts: Floats) -> Floats:
    """Those of the scaled chi-squared that has the mean and the variance of the squared standard error."""
    basis = estimate.model.mean
    weights = contrasts @ basis.jacobian(estimate.parameters)
    variance = (weights @ estimate.covariance[basis.own, basis.own] * weights).sum(axis=1)
    spread = sum(((weights @ slope * weights).sum(axis=1) ** 2 for slope in curvature_of(estimate).slopes), 0.0)
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.asarray(np.where(variance > 0, 2 * variance**2 / spread, math.inf))


def critical_value(df: Floats, level: float) -> Floats:
    """The t quantile for a two-sided interval. It is slow, so equal degrees of freedom share one."""
    distinct, which = np.unique(df, return_inverse=True)
    return np.asarray(special.stdtrit(distinct, 0.5 + checked_level(level) / 2))[which]


def coefficient_table(
    estimate: Estimate, predictor: int = MEAN, level: float = 0.95, dispersion: float | None = None
) -> pd.DataFrame:
    """With `dispersion`, the errors are those of that scale and the tests are z tests, as in R."""
    found = estimate.coefficients(predictor)
    se, df = found.se, np.full(len(found.names), math.inf)
    if dispersion is not None:
        if not isinstance(dispersion, int | float) or not 0 < dispersion < math.inf:
            raise DispersioError(
                f"dispersion is a positive number, such as fit.dispersion().ratio; not {dispersion!r}."
            )
        scaled = estimate.model.classical and estimate.model.family.scaled
        se = se * math.sqrt(dispersion / (estimate.pearson_dispersion if scaled else 1.0))
    elif predictor == MEAN:
        df = degrees_of_freedom(estimate, np.eye(len(found.names)))
    with np.errstate(invalid="ignore", divide="ignore"):
        statistic = found.values / se
    margin = critical_value(df, level) * se
    columns = {"estimate": found.values, "se": se, "df": df, "statistic": statistic}
    columns |= {"p_value": 2 * special.stdtr(df, -np.abs(statistic))}
    columns |= {"lower": found.values - margin, "upper": found.values + margin}
    return pd.DataFrame(columns, index=pd.Index(found.names, name="term"))
