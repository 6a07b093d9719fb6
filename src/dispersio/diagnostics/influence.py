"""Which rows, and which overlaps among the predictors, the coefficients of a model hang on."""

from dataclasses import replace

import numpy as np
import pandas as pd

from dispersio.errors import DispersioError
from dispersio.model import Estimate


def has_influence(estimate: Estimate) -> bool:
    model = estimate.model
    return not (model.mixed or estimate.design.zero or model.family.truncated)


def influence(estimate: Estimate) -> pd.DataFrame:
    """R's measures for a GLM, with any dispersion parameter held fixed. NaN where a row fixes its own mean."""
    if not has_influence(estimate):
        raise DispersioError(
            "Hat values and Cook's distances are for GLMs: without random effects, a zero part or truncation. "
            "Use outliers() and quantile_residuals() for this model."
        )
    model, rows = estimate.model, estimate.given_modes
    free_scale = model.family.scaled and model.plain_dispersion
    if free_scale:
        rows = replace(rows, shape_predictors=(np.zeros(1),) * len(rows.shape_predictors))
    slope = model.link.slope(rows.eta) * (rows.size if model.family.has_trials else 1)
    weights = model.observed.multipliers * slope**2 / np.maximum(rows.moments()[1], 1e-300)
    matrix, hat = model.mean.engine.matrix, np.zeros(estimate.nobs)
    if matrix is not None:
        hat = np.minimum((np.linalg.qr((matrix * np.sqrt(weights)).T)[0] ** 2).sum(axis=1), 1)
    scale = estimate.pearson_dispersion if free_scale else 1.0
    left = np.where(hat < 1 - 1e-10, 1 - hat, np.nan)
    pearson, deviance = estimate.residuals("pearson"), estimate.residuals("deviance")
    columns = {
        "hat": hat,
        "cooks_distance": (pearson / left) ** 2 * hat / (scale * max(model.mean.rank, 1)),
        "pearson_residual": pearson,
        "deviance_residual": deviance,
        "standardized_pearson": pearson / np.sqrt(scale * left),
        "standardized_deviance": deviance / np.sqrt(scale * left),
    }
    return pd.DataFrame(columns, index=estimate.design.row_labels)


def collinearity(estimate: Estimate) -> pd.DataFrame:
    """Fox and Monette's generalised variance inflation, by term. NaN for a term with no finite coefficient."""
    terms = [term for term in estimate.design.mean.terms if term.factors]
    known = np.isfinite(estimate.coefficients().se)
    owner = np.full(len(known), -1)
    for t, term in enumerate(terms):
        owner[term.columns] = t
    kept = known & (owner >= 0)
    root, owner = estimate.coefficient_root()[kept], owner[kept]
    root = root / np.maximum(np.linalg.norm(root, axis=1, keepdims=True), 1e-300)
    correlation = root @ root.T
    precision = np.linalg.pinv(correlation, 1e-15, hermitian=True)
    df, vif = np.bincount(owner, minlength=len(terms)), np.full(len(terms), np.nan)
    for j in np.flatnonzero(df):
        block = np.ix_(owner == j, owner == j)
        vif[j] = np.exp(np.linalg.slogdet(correlation[block] @ precision[block])[1])
    columns = {"vif": vif, "df": df, "se_factor": vif ** (0.5 / np.maximum(df, 1))}
    return pd.DataFrame(columns, index=pd.Index([term.label for term in terms], name="term"))
