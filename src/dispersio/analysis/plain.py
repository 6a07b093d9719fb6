"""The plain model of a request, and designs of the same rows for its rivals."""

from typing import Any

from dispersio.diagnostics.tally import is_tally
from dispersio.errors import DispersioError
from dispersio.formula import Design, build_design
from dispersio.model import Estimate, fit_design
from dispersio.model.effects import is_olre
from dispersio.model.options import Options, family_named
from dispersio.model.response import default_family

_PLAIN_FAMILIES = ("poisson", "binomial", "truncated_poisson")


def fit_plain(
    formula: str, data: Any, family: str | None, link: str | None, zi: str | None, weights: Any
) -> tuple[Estimate, list[str]]:
    """The Poisson or binomial fit, on the rows that every candidate can use, and notes on how the request was read."""
    if family is not None:
        _refuse_other_family(family)
    given, notes = build_design(formula, data, zi=zi, weights=weights), []
    mean = given.plan.mean
    family = family or _default_family(given)
    olres = {term.group for term in given.mean.random if is_olre(term)}
    kept = [bar for bar in mean.bars if bar.group not in olres or bar.effects.products]
    if left_out := [bar.text for bar in mean.bars if bar not in kept]:
        notes.append(f"{left_out[0]} has a level for every row, so it is an OLRE: the plain model leaves it out.")
    text = mean.rebuild(random=[bar.text for bar in kept]) if left_out else given.formula
    design = on_same_rows(given, text) if left_out or zi is not None else given
    if design.dropped != given.dropped:
        notes.append(given.describe()[0])
    estimate = fit_design(design, Options(family, link))
    multipliers = estimate.model.observed.weights
    if multipliers is not None and not is_tally(estimate) and ((multipliers != 0) & (multipliers != 1)).any():
        notes.append("The weights multiply the likelihood, so AICc and the errors hold only if their scale is right.")
    return estimate, notes


def on_same_rows(design: Design, formula: str, zi: str | None = None) -> Design:
    """Where it can, it keeps the record of the rows that were dropped."""
    if design.dropped and (design.weights is None or design.weights_name):
        whole = build_design(formula, design.source, zi=zi, weights=design.weights_name)
        if whole.nobs == design.nobs:
            return whole
    return build_design(formula, design.table, zi=zi, weights=design.weights_name or design.weights)


def _refuse_other_family(family: str) -> None:
    named = family_named(family)
    if named.name not in _PLAIN_FAMILIES:
        plain = "binomial" if named.has_trials else "poisson"
        remedy = f'Leave family out, or give "{plain}".' if named.discrete else "It is for counts and proportions."
        raise DispersioError(
            f"analyze starts from a plain Poisson or binomial model, and tries the remedies itself. {remedy} "
            f"To fit the {named.name} family, use fit."
        )


def _default_family(design: Design) -> str:
    try:
        return default_family(design).name
    except DispersioError as error:
        if "no count" not in str(error):
            raise
        raise DispersioError(
            f"{error} analyze is for counts and proportions: give the other families to fit."
        ) from None
