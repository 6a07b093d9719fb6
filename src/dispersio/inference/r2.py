"""Marginal and conditional R², the ICC, and their bootstrap intervals."""

import functools
import math
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace

import numpy as np

from dispersio.arrays import Floats
from dispersio.errors import DispersioError
from dispersio.formula import Formula
from dispersio.inference.plain_check import PlainCheck, check_plain, is_plain
from dispersio.inference.r2_variances import Variances, approximation, is_noise, needs_null, row_shares, variances_at
from dispersio.inference.wald import checked_level
from dispersio.model import Estimate, Refits, respecify
from dispersio.model.deviance import null_deviance
from dispersio.model.model import Model
from dispersio.resample import Simulation, parametric_bootstrap, resolve_seed

_DESCRIPTIONS = {
    "residual": "Nakagawa and Schielzeth 2013, with the residual variance",
    "lognormal": "Nakagawa et al. 2017, log-normal approximation",
    "delta": "Nakagawa et al. 2017, delta method",
    "trigamma": "Nakagawa et al. 2017, trigamma function",
    "latent": "Nakagawa et al. 2017, the link's theoretical variance over the mean number of trials",
    "nakagawa_2013": "Nakagawa and Schielzeth 2013",
}


@dataclass(frozen=True)
class RSquared:
    """Variances are on the link scale."""

    method: str  # as asked for
    description: str  # of the method as it applies to this model
    marginal: float
    conditional: float
    icc: float  # adjusted
    icc_unadjusted: float
    fixed_variance: float
    random_variance: float  # of the groups: the OLRE is not in it
    olre_variance: float
    distribution_variance: float
    group_variances: dict[str, float]
    deviance_r2: float | None  # for a GLM
    notes: tuple[str, ...] = ()
    intervals: dict[str, tuple[float, float]] = field(default_factory=dict)  # "marginal", "conditional", "icc"
    level: float | None = None
    replicates: int = 0
    failed: int = 0
    seed: int | None = None
    dispersion: PlainCheck | None = None  # of a plain Poisson or binomial fit
    olre: "RSquared | None" = None  # the OLRE model's, where that fit is overdispersed


def null_estimate(estimate: Estimate, *, offset: bool = True) -> Estimate:
    """The model without its fixed effects, in any of its formulas. Random terms stay."""

    def emptied(formula: Formula | None, offset: bool = True) -> str | None:
        return formula.rebuild(intercept=True, terms=(), offsets=None if offset else ()) if formula else None

    plan = estimate.design.plan
    dispersion = emptied(plan.dispersion) or estimate.model.options.held_dispersion
    return respecify(estimate, formula=emptied(plan.mean, offset), zi=emptied(plan.zero), dispersion=dispersion)


def null_for(estimate: Estimate, method: str) -> Estimate | None:
    """The null model that `method` takes the overall mean from, if it needs one.

    Without the offset that is a mean per row, so that the offset's unit does not matter. The 2013 method keeps it.
    """
    return null_estimate(estimate, offset=method == "nakagawa_2013") if needs_null(estimate.model, method) else None


def _point(null: Estimate | Refits | None) -> tuple[Model, Floats] | None:
    return None if null is None else (null.model, null.parameters)


def variances_of(estimate: Estimate, method: str, null: Estimate | None) -> Variances:
    model = estimate.model
    if np.count_nonzero(row_shares(model)) < 2:
        raise DispersioError(
            "R² is not defined here: the predictors separate the response completely, so the variance of the fixed "
            "effects is infinite. Remove or merge the terms that the summary names."
        )
    scale = estimate.pearson_dispersion if model.family.quasi else 1.0
    return variances_at(model, estimate.parameters, estimate.y, method, _point(null), scale)


def refit_variances(method: str, full: Refits, null: Refits | None = None) -> Variances:
    """For each refit. `null` holds the refits of `null_for` to the same responses."""
    model, scale = full.model, 1.0
    if model.classical and model.family.shapes:  # a GLM's scale divides by the residual df, but a refit's by the rows
        rows = np.count_nonzero(model.observed.multipliers)
        scale = rows / (rows - model.mean.rank)
    with np.errstate(all="ignore"):  # in failed refits
        return variances_at(model, full.parameters, full.responses, method, _point(null), scale)


def r_squared(estimate: Estimate, method: str = "lognormal") -> RSquared:
    """The arithmetic alone: it neither checks the dispersion nor warns."""
    null = null_for(estimate, method)
    found = variances_of(estimate, method, null)
    return RSquared(
        method,
        _DESCRIPTIONS[approximation(estimate.model, method)],
        marginal=float(found.marginal),
        conditional=float(found.conditional),
        icc=float(found.icc),
        icc_unadjusted=float(found.random / found.total),
        fixed_variance=float(found.fixed),
        random_variance=float(found.random),
        olre_variance=float(found.olre),
        distribution_variance=float(found.distribution),
        group_variances={group: float(value) for group, value in found.groups.items()},
        deviance_r2=_deviance_r2(estimate),
        notes=_notes(estimate, null),
    )


def checked_r_squared(estimate: Estimate, method: str) -> RSquared:
    """A plain family leaves the extra variance out of the total, which inflates R² (Harrison 2014)."""
    found = r_squared(estimate, method)
    if not is_plain(estimate):
        return found
    check = check_plain(estimate)
    honest = r_squared(respecify(estimate, olre=True, quadrature=None), method) if check.overdispersed else None
    return replace(found, dispersion=check, olre=honest)


def with_intervals(
    found: RSquared, estimate: Estimate, replicates: int, level: float, seed: int | None, executor: Executor | None
) -> RSquared:
    """Percentile intervals from a parametric bootstrap, which refits the null model too."""
    tail, family = (1 - checked_level(level)) / 2, estimate.model.family
    if family.quasi:
        remedy = "betabinomial" if family.has_trials else "nbinom1"
        raise DispersioError(f'A quasi family has no distribution to bootstrap from. Use family="{remedy}".')
    if estimate.model.observed.weights is not None and not np.isin(estimate.model.observed.weights, (0, 1)).all():
        raise DispersioError(
            "A bootstrap draws one response for each row, so with weights its intervals for R² would be wrong. "
            "If the weights are frequencies, repeat each row that many times instead."
        )
    models = filter(None, (estimate, null_for(estimate, found.method)))
    simulation = Simulation(estimate, functools.partial(_statistic, found.method), models)
    run = parametric_bootstrap(simulation, replicates, resolve_seed(seed), executor)
    values = run.values[np.isfinite(run.values).all(axis=1)]
    ends = np.quantile(values, [tail, 1 - tail], axis=0).T.tolist() if len(values) else [[math.nan] * 2] * 3
    intervals = {name: (low, high) for name, (low, high) in zip(("marginal", "conditional", "icc"), ends, strict=True)}
    worked = len(values)
    return replace(
        found, intervals=intervals, level=level, replicates=worked, failed=replicates - worked, seed=run.seed
    )


def _statistic(method: str, full: Refits, null: Refits | None = None) -> Floats:
    found = refit_variances(method, full, null)
    with np.errstate(all="ignore"):
        return np.stack([found.marginal, found.conditional, found.icc], axis=-1)


def _deviance_r2(estimate: Estimate) -> float | None:
    if not estimate.has_deviance:
        return None
    null = null_deviance(estimate.model, estimate.given_modes)
    return 1 - estimate.deviance / null if null > 0 else math.nan


def _notes(estimate: Estimate, null: Estimate | None) -> tuple[str, ...]:
    model, zero, notes = estimate.model, estimate.design.zero, []
    if model.olre_name:
        notes.append("The OLRE counts as unexplained variance.")
    if any(term.serial and is_noise(term) for term in model.terms):
        notes.append("The AR(1) term has a level for every row, so it counts as unexplained variance, as an OLRE does.")
    if zero is not None:
        varying = len(zero.names) > 1 or zero.random
        notes.append(
            "The zeros of the zero part count as unexplained variance"
            + (", so what its own terms explain is not in R²." if varying else ".")
        )
    if model.mean.limit is not None:
        count = np.count_nonzero(model.mean.limit.sides)
        notes.append(f"R² leaves out the {count:,} separated rows, whose predictor is infinite.")
    if not estimate.converged or (null is not None and not null.converged):
        notes.append(f"The {'null model' if estimate.converged else 'fit'} did not converge, so R² may be wrong.")
    return tuple(notes)
