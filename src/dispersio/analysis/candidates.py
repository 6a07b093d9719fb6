"""The models that `analyze` tries, and their ranks by AICc."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from dispersio.analysis.dispersion_test import LARGE_TABLE
from dispersio.analysis.plain import on_same_rows
from dispersio.analysis.result import Candidate, Source
from dispersio.diagnostics.tally import counted_rows
from dispersio.errors import DispersioError
from dispersio.families.lognormal import OLRE_NODES
from dispersio.families.registry import FAMILIES
from dispersio.formula import Design
from dispersio.inference.criteria import aicc, akaike_weights
from dispersio.model import Estimate, fit_design
from dispersio.resample import progress, run_in_order

_FAMILIES: dict[str, tuple[str, Source]] = {
    "poisson": ("Poisson", "none"),
    "binomial": ("binomial", "none"),
    "nbinom1": ("negative binomial (nbinom1)", "aggregation"),
    "nbinom2": ("negative binomial (nbinom2)", "aggregation"),
    "betabinomial": ("beta-binomial", "aggregation"),
    "compois": ("Conway-Maxwell-Poisson", "underdispersion"),
    "genpois": ("generalised Poisson", "underdispersion"),
}
_CONSTANT = "~ 1"
_SAME_LIKELIHOOD = 1e-3
_WORTH_EXTENDING = 30.0  # AICc behind the best zero-inflated model: a zero part's predictors help every family alike
_LEAST_GENPOIS_MEAN = 5.0  # below it, the underdispersed density sums to noticeably more or less than 1
_ZEROS_THAT_CANNOT_BE_CHANCE = 4.6  # expected, where none is seen: p = 0.01
_ROWS_FOR_A_PARAMETER = 5


def find_candidates(plain: Estimate, zi: str | None, *, odd_zeros: bool, too_regular: bool) -> dict[str, Candidate]:
    """Best first. The plain model's tests say whether hurdles, and families for regular counts, are worth fitting."""
    family, found = plain.model.family, [_with_fit(_candidate(plain.model.family.name), plain)]
    if plain.model.binary:
        return _ranked(found)
    others = ["betabinomial"] if family.has_trials else ["nbinom1", "nbinom2"]
    prefix = "truncated_" * family.truncated
    first = [_olre(family.name), *(_candidate(prefix + name) for name in others)]
    has_zeros = bool((plain.y[plain.model.observed.multipliers > 0] == 0).any())
    if has_zeros:
        first += [_candidate(name, zi or _CONSTANT) for name in (family.name, *others)]
    if too_regular and family.support == "count":
        first += map(_candidate, ("compois", "genpois")[: 1 + int(plain.fitted.min() >= _LEAST_GENPOIS_MEAN)])
    found += _fit_all(plain, first)
    second = _other_zero_parts(plain, found, zi, odd_zeros) if has_zeros else _without_zeros(plain, found)
    return _ranked(found + _fit_all(plain, second))


def _candidate(family: str, zi: str | None = None, suffix: str = "") -> Candidate:
    base = family.removeprefix("truncated_")
    name, (description, source) = family, _FAMILIES[base]
    if zi is None:
        return Candidate(name, "zero-truncated " * (base != family) + description, {"family": family}, source, None)
    name, description = (
        (f"zi_{base}", f"zero-inflated {description}")
        if base == family
        else (f"hurdle_{base}", f"hurdle {description}")
    )
    return Candidate(name + suffix, description, {"family": family, "zi": zi}, "zero_inflation", None)


def _olre(family: str) -> Candidate:
    options = {"family": family, "olre": True, "quadrature": OLRE_NODES}
    return Candidate("olre", f"{_candidate(family).description} with an OLRE", options, "noise", None)


def _other_zero_parts(plain: Estimate, found: list[Candidate], zi: str | None, odd_zeros: bool) -> list[Candidate]:
    inflated = [candidate for candidate in found if candidate.has_zero_part]
    best = min(candidate.aicc for candidate in inflated)
    close = [c for c in inflated if c.aicc <= best + _WORTH_EXTENDING]
    families = [c.options["family"] for c in close]
    formula, more = plain.design.plan.mean, []
    affordable = _ROWS_FOR_A_PARAMETER * (plain.n_parameters + plain.model.mean.rank) <= counted_rows(plain)
    if zi is None and formula.terms and affordable:
        zi = formula.rebuild(response="", offsets=(), random=())
        promising = (c for c in close if plain.nobs < LARGE_TABLE or not _at_boundary(c))
        more = [_candidate(c.options["family"], zi, "~x") for c in promising]
    if odd_zeros and not plain.model.family.has_trials:
        more += [_candidate(f"truncated_{family}", zi or _CONSTANT) for family in families]
    return more


def _at_boundary(candidate: Candidate) -> bool:
    """In a large table, extra zeros anywhere keep a constant zero part above 0; and the refits are slow there."""
    return bool(candidate.problem or candidate.fitted.flags.keys() & {"zi_boundary", "dispersion_boundary"})


def _without_zeros(plain: Estimate, found: list[Candidate]) -> list[Candidate]:
    """Truncated models, if the best model that allows zeros expects more than chance could have hidden."""
    ordinary = [c for c in found if not c.problem and c.source != "underdispersion"]
    if plain.model.family.support != "count" or not ordinary:
        return []
    if _expected_zeros(min(ordinary, key=lambda c: c.aicc).fitted) < _ZEROS_THAT_CANNOT_BE_CHANCE:
        return []
    return [_candidate(f"truncated_{name}") for name in ("poisson", "nbinom1", "nbinom2")]


def _expected_zeros(estimate: Estimate) -> float:
    """From the count part, were it not truncated."""
    whole = FAMILIES[estimate.model.family.name.removeprefix("truncated_")]
    rows = replace(estimate.given_groups, family=whole, zero=None)
    return float(np.exp(rows.log_density(np.zeros(estimate.nobs))) @ estimate.model.observed.multipliers)


def _fit_all(plain: Estimate, candidates: list[Candidate]) -> list[Candidate]:
    designs: dict[str | None, Design] = {None: plain.design}

    def fit(candidate: Candidate) -> Candidate:
        options = dict(candidate.options)
        zi = options.pop("zi", None)
        try:
            if zi not in designs:
                designs[zi] = on_same_rows(plain.design, plain.design.formula, zi)
            return _with_fit(candidate, fit_design(designs[zi], replace(plain.model.options, **options)))
        except DispersioError as error:
            return replace(candidate, problem=str(error))

    found = []
    with progress("Fitting the remedies", len(candidates)) as advance:
        for candidate in run_in_order(fit, candidates):
            found.append(candidate)
            advance(1)
    return found


def _criterion(estimate: Estimate) -> float:
    """A tally gets the AICc of the rows that it counts."""
    return aicc(estimate.loglik, estimate.n_parameters, counted_rows(estimate))


def _with_fit(candidate: Candidate, estimate: Estimate) -> Candidate:
    candidate, value = replace(candidate, estimate=estimate), _criterion(estimate)
    if not estimate.converged:
        return replace(candidate, problem=estimate.flags["not_converged"])
    if not math.isfinite(value):
        return replace(candidate, problem=f"The rows are too few for its {estimate.n_parameters} parameters.")
    return replace(candidate, aicc=value, source=_source(candidate, estimate))


def _source(candidate: Candidate, estimate: Estimate) -> Source:
    """A hurdle can stand for too few zeros as well as too many, and so can the families for regular counts."""
    model = estimate.model
    if model.binary:
        return "not_applicable"
    if model.likelihood.hurdle and _expected_zeros(estimate) > (estimate.y == 0) @ model.observed.multipliers:
        return "aggregation" if model.family.shapes else "underdispersion"
    if candidate.source == "underdispersion" and estimate.given_groups.shapes[0].min() > 1:
        return "aggregation"
    return candidate.source


def _ranked(candidates: Iterable[Candidate]) -> dict[str, Candidate]:
    ordered = sorted(candidates, key=lambda candidate: candidate.aicc)
    twins = [_simpler_twin(candidate, ordered) for candidate in ordered]
    weights = akaike_weights([math.inf if twin else c.aicc for c, twin in zip(ordered, twins, strict=True)])
    return {
        c.name: c if c.problem else replace(c, delta=c.aicc - ordered[0].aicc, weight=float(weight), same_as=twin)
        for c, twin, weight in zip(ordered, twins, weights, strict=True)
    }


def _simpler_twin(candidate: Candidate, ordered: list[Candidate]) -> str:
    if candidate.problem:
        return ""
    own = candidate.fitted
    simpler = (c for c in ordered if not c.problem and c.fitted.n_parameters < own.n_parameters)
    return next((c.name for c in simpler if abs(c.fitted.loglik - own.loglik) < _SAME_LIKELIHOOD), "")
