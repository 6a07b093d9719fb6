"""Rank models of the same observations by an information criterion."""

import math
import numbers
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from dispersio.arrays import Ints
from dispersio.errors import DispersioError
from dispersio.families.lognormal import OLRE_NODES
from dispersio.inference import criteria
from dispersio.inference.plain_check import PlainCheck, check_plain, is_plain
from dispersio.inference.selection_rows import matching_rows
from dispersio.model import Estimate, respecify
from dispersio.tables.wording import quoted_listing, shown

_CRITERIA = {name.lower(): name for name in ("AICc", "AIC", "BIC", "QAICc", "QAIC")}
_HIGHEST_C_HAT = 4  # above it, Burnham and Anderson suspect the model's structure


@dataclass(frozen=True, eq=False)
class Selection:
    estimates: dict[str, Estimate]  # as ranked, which may be refits; in the order given
    orders: dict[str, Ints]  # where each model has the first model's rows
    criterion: str
    table: pd.DataFrame
    c_hat: float | None = None
    notes: tuple[str, ...] = ()  # what was done
    cautions: tuple[str, ...] = ()  # why the ranking may mislead
    quasi: "Selection | None" = None  # the plain models again, where they are overdispersed and no c-hat was given


def select(given: Mapping[str, Estimate], c_hat: float | str | None = None, criterion: str | None = None) -> Selection:
    name = _criterion_name(criterion, c_hat is not None)
    first = next(iter(given))
    orders = {other: matching_rows(given[first], given[other], (first, other)) for other in given}
    estimates, notes = _comparable(given, c_hat is not None)
    if c_hat is None:
        found = Selection(estimates, orders, name, ranking(estimates, name), None, tuple(notes))
        found = _with_dispersion_check(replace(found, cautions=_cautions(found)))
    else:
        value, said = _c_hat(estimates, c_hat)
        found = Selection(estimates, orders, name, ranking(estimates, name, value), value, (*notes, *said))
        found = replace(found, cautions=_cautions(found))
    if not np.isfinite(found.table["criterion"]).any():
        raise DispersioError(
            f"With {given[first].nobs} rows, every model has too many parameters for {name}. Compare simpler models."
        )
    return found


def ranking(estimates: Mapping[str, Estimate], criterion: str, c_hat: float | None = None) -> pd.DataFrame:
    """With `c_hat`, `k` counts it and `loglik` is divided by it."""
    rows = [
        (fit.n_parameters + (c_hat is not None), fit.loglik / (c_hat or 1), value_of(fit, criterion, c_hat))
        for fit in estimates.values()
    ]
    table = pd.DataFrame(rows, pd.Index(list(estimates), name="model"), ["k", "loglik", "criterion"])
    table = table.sort_values("criterion", kind="stable")
    table["delta"] = table["criterion"] - table["criterion"].min()
    table["weight"] = criteria.akaike_weights(table["criterion"].to_numpy())
    table["cumulative_weight"] = table["weight"].cumsum()
    return table


def value_of(estimate: Estimate, criterion: str, c_hat: float | None = None) -> float:
    loglik, k, n = estimate.loglik, estimate.n_parameters, criteria.sample_size(estimate)
    if criterion in ("QAIC", "QAICc"):
        assert c_hat is not None
        return criteria.qaic(loglik, k, c_hat) if criterion == "QAIC" else criteria.qaicc(loglik, k, n, c_hat)
    return (
        criteria.aic(loglik, k)
        if criterion == "AIC"
        else {"AICc": criteria.aicc, "BIC": criteria.bic}[criterion](loglik, k, n)
    )


def _criterion_name(criterion: str | None, has_c_hat: bool) -> str:
    name = _CRITERIA.get("aicc" if criterion is None else str(criterion).lower())
    if name is None:
        raise DispersioError(f"There is no criterion {criterion!r}. Choose from {', '.join(_CRITERIA.values())}.")
    if name.startswith("Q") and not has_c_hat:
        raise DispersioError(f'{name} needs a c-hat. Give its value, or "auto" to take it from the fullest model.')
    if name == "BIC" and has_c_hat:
        raise DispersioError("BIC takes no c-hat. Remove it, or rank by QAICc or QAIC.")
    return "Q" + name.removeprefix("Q") if has_c_hat else name


def _comparable(given: Mapping[str, Estimate], has_c_hat: bool) -> tuple[dict[str, Estimate], list[str]]:
    """Refits whatever has a likelihood that cannot be set against the others'."""
    estimates, notes = dict(given), []
    if quasi := [name for name, fit in given.items() if fit.model.family.quasi]:
        if not has_c_hat:
            raise DispersioError(
                f"The model {shown(quasi[0])} has a quasi family, so it has no likelihood and no AIC. "
                'Rank such models by QAICc, with c_hat="auto" (--c-hat auto).'
            )
        estimates |= {name: respecify(given[name], family=given[name].model.family.name[5:]) for name in quasi}
        notes.append(f"Refitted with the plain family, whose likelihood QAIC scales: {quoted_listing(quasi)}.")
    if reml := [name for name, fit in given.items() if fit.model.options.reml]:
        estimates |= {name: respecify(given[name], reml=False) for name in reml}
        notes.append(
            f"Refitted by maximum likelihood, since REML cannot compare fixed effects: {quoted_listing(reml)}."
        )
    models = [fit.model for fit in estimates.values()]
    kinds = {(model.family.name, model.design.zero is None) for model in models}
    laplace = [name for name, fit in estimates.items() if fit.model.olre_name and not fit.model.olre_shape]
    laplace = [name for name in laplace if len(estimates[name].model.family.shapes) < 2]  # the likelihood has two slots
    if laplace and (len(kinds) > 1 or any(model.olre_shape for model in models)):
        estimates |= {name: respecify(estimates[name], quadrature=OLRE_NODES) for name in laplace}
        notes.append(
            f"Refitted with the OLRE integrated by adaptive quadrature ({OLRE_NODES} nodes), since the Laplace "
            f"approximation is too rough to rank it against another family: {quoted_listing(laplace)}."
        )
    return estimates, notes


def _fullest(estimates: Mapping[str, Estimate]) -> str:
    return max(estimates, key=lambda name: (estimates[name].n_parameters, estimates[name].loglik))


def _c_hat(estimates: Mapping[str, Estimate], given: float | str) -> tuple[float, list[str]]:
    notes = []
    if isinstance(given, str) and given == "auto":
        plain = {name: fit for name, fit in estimates.items() if is_plain(fit)}
        if not plain:
            raise DispersioError(
                "c-hat comes from a Poisson or binomial model that can be overdispersed and has rows to spare, and "
                "none of these is one. A family with its own dispersion, an OLRE or a 0/1 response needs no c-hat: "
                "leave it out."
            )
        check = check_plain(plain[_fullest(plain)])
        value, notes = check.ratio, [_origin(_fullest(plain), check)]
    elif isinstance(given, numbers.Real) and not isinstance(given, bool) and 0 < float(given) < math.inf:
        value = float(given)
    else:
        raise DispersioError(f'c_hat is a positive number, or "auto" to take it from the fullest model; not {given!r}.')
    if value < 1:
        notes.append(f"A c-hat of {value:.3g} would favour complex models, so 1 is used.")
    return max(value, 1.0), notes


def _origin(name: str, check: PlainCheck) -> str:
    kind = "Pearson's statistic over its degrees of freedom" if check.method == "pearson" else "the bootstrap ratio"
    return f"c-hat is {kind} in the fullest model, {shown(name)}."


def _with_dispersion_check(found: Selection) -> Selection:
    plain = {name: fit for name, fit in found.estimates.items() if is_plain(fit)}
    if not plain or not (check := check_plain(plain[_fullest(plain)])).overdispersed:
        return found
    text = f"The fullest plain model, {shown(_fullest(plain))}, is overdispersed (c-hat = {check.ratio:.3g})"
    if len(plain) > 1:
        name = "QAIC" if found.criterion == "AIC" else "QAICc"
        quasi = Selection(plain, found.orders, name, ranking(plain, name, check.ratio), check.ratio)
        found = replace(found, quasi=replace(quasi, notes=(_origin(_fullest(plain), check),)))
        text += f", so {found.criterion} favours too many terms. By {name} the best plain model is "
        text += shown(quasi.table.index[0])
    if found.table.index[0] not in plain:
        return replace(found, notes=(*found.notes, text + "."))
    remedy = 'Rank with c_hat="auto" (--c-hat auto), or use a family that allows for overdispersion.'
    return replace(found, cautions=(*found.cautions, f"{text}. {remedy}"))


def _cautions(found: Selection) -> tuple[str, ...]:
    estimates, cautions = found.estimates, []
    if failed := [name for name, fit in estimates.items() if not fit.converged]:
        cautions.append(f"These did not converge, so they may rank too low: {quoted_listing(failed)}.")
    if crowded := list(found.table.index[np.isinf(found.table["criterion"])]):
        cautions.append(f"These have too few rows for {found.criterion}, and get no weight: {quoted_listing(crowded)}.")
    # At each observation a model gives a probability or a density, and only like can be set against like.
    masses = [fit.model.family.discrete for fit in estimates.values()]
    if any(masses) and not all(masses):
        cautions.append(
            "Some models give probabilities and others densities, which depend on the response's unit, so their "
            "likelihoods are not comparable. Rank families for counts apart from continuous ones."
        )
    if found.c_hat is not None and found.c_hat > 1:
        if own := [name for name, fit in estimates.items() if fit.model.family.shapes or fit.model.olre_name]:
            cautions.append(
                f"These estimate their own dispersion, so c-hat corrects them twice: {quoted_listing(own)}. "
                "Compare them without c-hat."
            )
        if found.c_hat > _HIGHEST_C_HAT:
            cautions.append(
                f"A c-hat of {found.c_hat:.3g} is above {_HIGHEST_C_HAT}, which suggests a missing term or the wrong "
                "family. analyze() looks for both."
            )
    return tuple(cautions)
