"""The random effects and their variances, as tables."""

import numpy as np
import pandas as pd

from dispersio.model import Estimate
from dispersio.model.curvature import with_full_covariance
from dispersio.model.model import ZERO
from dispersio.model.predictors import integrated_olre_modes
from dispersio.model.quantities import reported_values
from dispersio.model.uncertainty import EffectUncertainty

_COLUMNS = ["part", "group", "term", "level", "mode", "sd", "sd_with_parameter_uncertainty"]


def random_effects(estimate: Estimate) -> pd.DataFrame:
    """`sd` holds the parameters fixed, as lme4 does; the last column is what glmmTMB reports."""
    model, design, frames = estimate.model, estimate.design, []
    written = (*design.mean.random, *(design.zero.random if design.zero else ()))
    uncertainty = EffectUncertainty(with_full_covariance(estimate)) if model.terms else None
    for t, term in enumerate(model.terms):
        assert uncertainty is not None
        is_written = any(term.source is other for other in written)
        levels = design.group_levels(term.source) if is_written else design.row_labels.astype(str)
        codes = np.arange(len(levels))
        for a, name in enumerate(term.names):
            loads = uncertainty.loads(t, codes, np.eye(len(term.names))[:, [a]] * np.ones(len(codes)))
            variance = np.maximum(uncertainty.covariance(loads, loads), 0)
            total = variance + (uncertainty.sensitivities[t][:, a] ** 2).sum(axis=0)
            part = "zi" if term.predictor == ZERO else "mean"
            values = (part, term.group, name, levels, estimate.modes[t][a], np.sqrt(variance), np.sqrt(total))
            frames.append(pd.DataFrame(dict(zip(_COLUMNS, values, strict=True))))
    if model.olre_shape:
        modes, sd = integrated_olre_modes(model, estimate.parameters, estimate.given_groups, estimate.y)
        own = ("mean", model.olre_name, "(Intercept)", design.row_labels.astype(str), modes, sd, np.nan)
        frames.append(pd.DataFrame(dict(zip(_COLUMNS, own, strict=True))))
    return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame(columns=_COLUMNS)


def variance_components(estimate: Estimate) -> pd.DataFrame:
    """A row for each random effect: its variance and SD, and its correlations with the earlier ones of its term."""
    model, values = estimate.model, reported_values(estimate)
    rows: list[tuple[object, ...]] = []
    for quantity, sd in values.items():
        if quantity.kind != "sd":
            continue
        term = None if quantity.term is None else model.terms[quantity.term]
        correlations = tuple(
            value
            for other, value in values.items()
            if other.kind == "correlation" and other.term == quantity.term and other.index[1:] in (quantity.index, ())
        )
        part = "zi" if quantity.predictor == ZERO else "mean"
        if term is None:
            rows.append((part, model.olre_name, "(Intercept)", estimate.nobs, sd**2, sd, ()))
        else:
            levels = int((term.source.gaps == 0).sum()) if term.source.gaps is not None else term.source.level_count
            rows.append((part, term.group, term.names[quantity.index[0]], levels, sd**2, sd, correlations))
    return pd.DataFrame(rows, columns=["part", "group", "term", "levels", "variance", "sd", "correlations"])
