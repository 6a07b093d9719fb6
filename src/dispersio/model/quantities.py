"""A model's parameters as users know them: coefficients, dispersion parameters, SDs and correlations."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from dispersio.arrays import Floats
from dispersio.model.estimate import Estimate
from dispersio.model.model import DISPERSION, MEAN, SECOND_SHAPE, ZERO, Model

Kind = Literal["coef", "zi_coef", "dispersion_coef", "shape", "sd", "correlation"]
COEFFICIENT_KINDS: dict[int, Kind] = {MEAN: "coef", ZERO: "zi_coef", DISPERSION: "dispersion_coef"}


@dataclass(frozen=True, slots=True)
class Quantity:
    kind: Kind
    name: str  # "size", "dispersion_parameter", "site|(Intercept)", "site|(Intercept)|x"
    predictor: int
    index: tuple[int, ...] = ()  # a coefficient's column; an SD's column of its term; a correlation's two
    term: int | None = None  # in Model.terms; None too for an integrated OLRE

    @property
    def label(self) -> str:
        """Unique within a model."""
        if self.predictor == ZERO:
            return f"zi:{self.name}"
        return f"dispersion:{self.name}" if self.kind == "dispersion_coef" else self.name


def quantities_of(model: Model) -> list[Quantity]:
    found = []
    for k, basis in enumerate(model.bases):
        if basis is None:
            continue
        if basis.part is not None:
            found += [Quantity(COEFFICIENT_KINDS[k], name, k, (j,)) for j, name in enumerate(basis.names)]
        elif basis is model.olre_shape:
            found.append(Quantity("sd", f"{model.olre_name}|(Intercept)", k))
        else:
            name = f"{model.family.name}_{model.family.shapes[1].name}" if k == SECOND_SHAPE else "dispersion_parameter"
            found.append(Quantity("shape", name, k))
    for t, term in enumerate(model.terms):
        names, k = term.names, term.predictor
        found += [Quantity("sd", f"{term.group}|{name}", k, (a,), t) for a, name in enumerate(names)]
        if term.serial:
            found.append(Quantity("correlation", f"{term.group}|ar1|rho", k, (), t))
        for b, second in enumerate(names):
            found += [Quantity("correlation", f"{term.group}|{names[a]}|{second}", k, (a, b), t) for a in range(b)]
    return found


def values_at(model: Model, parameters: Floats) -> Floats:
    """(..., quantity) in the order of `quantities_of`. Coefficients are those of `Basis.finite`."""
    columns = []
    for k, basis in enumerate(model.bases):
        if basis is None:
            continue
        values = basis.finite(parameters)
        if basis.part is None:
            values = model.likelihood.shapes[k - DISPERSION].value(np.clip(values, -700, 700))
            if basis.engine.bend:
                values = np.where(parameters[..., basis.own] == 0, 0 if basis.engine.bend > 0 else np.inf, values)
        columns.append(np.sqrt(values) if basis is model.olre_shape else values)
    for term in model.terms:
        covariance = term.covariance(parameters)
        sd = np.sqrt(np.diagonal(covariance, axis1=-2, axis2=-1))
        columns.append(sd)
        if term.serial:
            columns.append(np.where(sd > 0, term.serial_correlation(parameters)[..., None], np.nan))
        second, first = np.tril_indices(len(term.names), -1)
        with np.errstate(invalid="ignore"):  # no correlation exists where an SD is 0
            columns.append(np.clip(covariance[..., first, second] / (sd[..., first] * sd[..., second]), -1, 1))
    return np.concatenate(columns, axis=-1)


def reported_values(estimate: Estimate) -> dict[Quantity, float]:
    """With aliased coefficients NaN, and those at a limit infinite."""
    model = estimate.model
    values = dict(zip(quantities_of(model), values_at(model, estimate.parameters).tolist(), strict=True))
    for k, kind in COEFFICIENT_KINDS.items():
        basis = model.bases[k]
        if basis is not None and basis.part is not None:
            own = (quantity for quantity in values if quantity.kind == kind)
            values |= dict(zip(own, estimate.coefficients(k).values.tolist(), strict=True))
    return values
