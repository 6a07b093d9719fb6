"""An estimate as plain JSON values."""

import math
from typing import Any

from dispersio.model.deviance import null_deviance
from dispersio.model.estimate import Estimate
from dispersio.model.model import ZERO
from dispersio.model.quantities import COEFFICIENT_KINDS, reported_values


def plain(value: Any) -> Any:
    """Nested values for JSON: NaN becomes None, and infinities "Infinity" and "-Infinity"."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    return value


def to_dict(estimate: Estimate) -> dict[str, Any]:
    model, design = estimate.model, estimate.design
    result: dict[str, Any] = {"formula": design.formula, "family": model.family.name, "link": model.link.name}
    result |= {"nobs": estimate.nobs, "df_residual": estimate.df_residual}
    if not model.family.quasi:
        result |= {"loglik": estimate.loglik, "n_parameters": estimate.n_parameters, "aic": estimate.aic}
    for k, kind in COEFFICIENT_KINDS.items():
        basis = model.bases[k]
        if basis is not None and basis.part is not None:
            found = estimate.coefficients(k)
            result[kind] = dict(zip(found.names, found.values, strict=True))
            result[kind.replace("coef", "se")] = dict(zip(found.names, found.se, strict=True))
    for quantity, value in reported_values(estimate).items():
        if quantity.kind == "shape":
            result[quantity.name] = value
        elif quantity.kind in ("sd", "correlation"):
            key = "zi_" * (quantity.predictor == ZERO) + ("random_sd" if quantity.kind == "sd" else "random_corr")
            serial = quantity.kind == "correlation" and not quantity.index
            result.setdefault(key, {})[quantity.name.removesuffix("|rho") if serial else quantity.name] = value
    if estimate.has_deviance:
        result |= {"deviance": estimate.deviance, "null_deviance": null_deviance(model, estimate.given_modes)}
    if model.classical and model.family.scaled:
        result["pearson_dispersion"] = estimate.pearson_dispersion
    result |= {"pearson_chisq": estimate.pearson_chisq, "flags": sorted(estimate.flags)}
    exported: dict[str, Any] = plain(result)
    return exported
