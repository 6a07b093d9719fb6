"""The conditions that change how a fit is read, each with its cause and the next step."""

import numpy as np

from dispersio.arrays import Floats, Mask
from dispersio.engine.dense import FLAT
from dispersio.engine.problem import Solution
from dispersio.model.basis import Basis
from dispersio.model.effects import Effects
from dispersio.model.model import DISPERSION, ZERO, Model
from dispersio.model.predictors import distribution_at
from dispersio.tables.wording import listing

_PARTS = ("", " of the zero part", " of the dispersion formula", "")


def flags_of(model: Model, solution: Solution, loose: Mask) -> dict[str, str]:
    design, mean = model.design, model.mean
    found: list[tuple[str, str]] = []
    if design.dropped:
        causes = listing([f"{count:,} in {name}" for name, count in design.dropped_by_column.items()])
        text = (
            f"{design.dropped:,} of {design.dropped + design.nobs:,} rows were dropped for missing values ({causes})."
        )
        found.append(("rows_dropped", f"{text} Compare only models that use the same rows."))
    for k, basis in enumerate(model.bases):
        if basis is not None and basis.aliased is not None:
            found.append(("rank_deficient", _aliasing(basis, k)))
    if mean.limit is not None:
        found.append(("separation", _separation(model, solution.parameters)))
    all_separated = mean.limit is not None and mean.limit.sides.all()
    at_edge = solution.pinned.any() or loose.any()
    if (at_edge or any(basis and basis.limit for basis in model.bases)) and not all_separated:
        found += _zero_part(model, solution, loose)
        found += _shapes(model, solution, loose)
        found += (("singular", text) for term in model.terms if (text := _singularity(model, term, solution, loose)))
    explained = any(flag in ("dispersion_boundary", "zi_boundary", "separation") for flag, _ in found)
    if not solution.converged or (at_edge and not explained and _is_adrift(mean, solution)):
        found.append(("not_converged", _failure(model, solution)))
    flags: dict[str, str] = {}
    for flag, text in found:
        flags[flag] = f"{flags[flag]} {text}" if flag in flags else text
    return flags


def _is_adrift(mean: Basis, solution: Solution) -> bool:
    """A search on its way to infinity stops with errors far above `FLAT`. Smaller ones belong to a real, low peak."""
    units = 1.0 if mean.engine.units is None else mean.engine.units
    return bool((solution.covariance.diagonal()[mean.own] * units**2 > FLAT**2).any())


def _named(basis: Basis, chosen: Mask) -> str:
    names = [name for name, wanted in zip(basis.names, chosen, strict=True) if wanted]
    return listing(names[:8], len(names))


def _aliasing(basis: Basis, predictor: int) -> str:
    assert basis.aliased is not None
    return (
        f"No estimate exists for {_named(basis, basis.aliased)}{_PARTS[predictor]}: each is an empty cell, or a "
        "combination of earlier columns, and was dropped as R drops it. Remove the redundant term, or merge levels."
    )


def _infinite(basis: Basis, parameters: Floats) -> str:
    lost = basis.lost(parameters)
    assert lost is not None
    return _named(basis, np.isinf(lost))


def _separation(model: Model, parameters: Floats) -> str:
    basis = model.mean
    assert basis.limit is not None and basis.part is not None
    rows = basis.limit.sides != 0
    where = _separated_levels(model, rows) or model.design.name_rows(rows)
    lowest = "1, its least value," if model.family.truncated else "0"
    outcome = "predicted perfectly" if (basis.limit.sides > 0).any() else f"{lowest} throughout"
    if model.family.truncated and (model.observed.y[rows] > 1).any():
        outcome = "as skewed as the family can be (a log series)"
    rest = "No estimate is finite." if rows.all() else "The other estimates and their errors hold."
    return (
        f"{model.design.response.name} is {outcome} in {where}, so the estimate of {_infinite(basis, parameters)} is "
        f"infinite (separation). {rest} Test the term by likelihood ratio, or merge or drop those levels."
    )


def _separated_levels(model: Model, rows: Mask) -> str:
    """Such as "treatment = sprayed", where whole levels of the factors make up these rows."""
    names, covered = [], np.zeros(len(rows), bool)
    for name, predictor in model.design.predictors(all_parts=False).items():
        if predictor.levels is not None and not rows.all():
            factor = model.design.table.factor(name).without_unused()
            whole = np.bincount(factor.codes, ~rows) == 0
            names += [f"{name} = {factor.levels[level]}" for level in np.flatnonzero(whole)]
            covered |= whole[factor.codes]
    return listing(names[:8], len(names)) if names and (covered == rows).all() else ""


def _zero_part(model: Model, solution: Solution, loose: Mask) -> list[tuple[str, str]]:
    basis = model.bases[ZERO]
    if basis is None:
        return []
    if _no_zero_part(model, solution):
        text = "The probability of an extra zero is 0: the counts need no zero part, and the fit is the one without it."
        return [("zi_boundary", f"{text} Remove zi.")]
    if basis.limit is None:
        text = "The data do not determine the zero part: other values fit as well. Simplify zi, or remove it."
        return [("zi_boundary", text)] * bool(loose[basis.own].any())
    names, found = _infinite(basis, solution.parameters), []
    for side, flag in ((-1, "separation" if model.likelihood.hurdle else "zi_boundary"), (1, "separation")):
        if (rows := basis.limit.sides == side).any():
            where = _separated_levels(model, rows) or model.design.name_rows(rows)
            text = f"The zero part's probability is {max(side, 0)} in {where}, so its estimate of {names} is infinite."
            found.append((flag, f"{text} The other estimates hold. Simplify zi."))
    return found


def _no_zero_part(model: Model, solution: Solution) -> bool:
    basis = model.bases[ZERO]
    assert basis is not None
    if basis.limit is not None:
        return not basis.engine.width and bool((basis.limit.sides <= 0).all())
    return bool(basis.engine.bend and solution.pinned[basis.first])


def _shapes(model: Model, solution: Solution, loose: Mask) -> list[tuple[str, str]]:
    found = []
    for shape, basis in zip(model.likelihood.shapes, model.bases[DISPERSION:], strict=False):
        assert basis is not None
        end = "0" if shape.bend > 0 else "infinite"
        if basis is model.olre_shape:
            if solution.pinned[basis.first]:
                found.append(("singular", _zero_variance(model.olre_name or "", is_olre=True)))
        elif basis.limit is not None:
            where = model.design.name_rows(basis.limit.sides != 0)
            text = f"The parameter {shape.name} is {end} in {where}: they vary no more than {shape.limit} counts."
            found.append(("dispersion_boundary", f"{text} The other estimates hold. Simplify the dispersion formula."))
        elif basis.engine.bend and solution.pinned[basis.first]:
            text = (
                f"The parameter {shape.name} is {end}: the data vary no more than the {shape.limit} distribution "
                f"allows, and the fit is the {shape.limit} one. Use that family"
            )
            rest = ', or "compois" or "genpois" if the counts vary less.' if shape.limit == "Poisson" else "."
            found.append(("dispersion_boundary", text + rest))
        elif loose[basis.own].any():
            text = (
                f"The parameter {shape.name} is at the edge of its range, or the data cannot tell it from another "
                "variance. The likelihood and the finite estimates hold. Use a simpler model, or another family."
            )
            found.append(("dispersion_boundary", text))
    return found


def _zero_variance(name: str, is_olre: bool) -> str:
    meaning = (
        "the rows vary no more than the family allows"
        if is_olre
        else "the groups differ no more than chance would make them"
    )
    return f"The variance of {name} is 0: {meaning}. The fit is the one without it, and can be reported as it is."


def _singularity(model: Model, term: Effects, solution: Solution, loose: Mask) -> str:
    if term.predictor == ZERO and _no_zero_part(model, solution):
        return ""
    pinned, where = solution.pinned[term.own], f"{term.group}{_PARTS[term.predictor]}"
    if pinned.all():
        plain = term.source.matrix is None
        return _zero_variance(where if plain else f"{listing(list(term.names))} in {where}", term.is_olre)
    if pinned.any():
        relation = "a correlation of ±1" if len(term.names) == 2 else "a covariance matrix of less than full rank"
        return (
            f"The effects {listing(list(term.names))} of {where} have {relation}: the data cannot estimate them apart. "
            "The fit is valid as it is; || in place of |, or fewer slopes, is simpler."
        )
    if not loose[term.own].any():
        return ""
    if term.serial and abs(term.serial_correlation(solution.parameters)) > 0.999:
        return (
            f"The AR(1) correlation in {where} is ±1: a group's effect does not fade with time. Use (1 | {term.group})."
        )
    return (
        f"The data cannot tell the variances of {where} from the model's others: any split of them fits as well. The "
        "fixed effects hold. Remove a random term that groups the rows as another does, or a slope that is constant "
        "in each group."
    )


def _failure(model: Model, solution: Solution) -> str:
    if not model.unbounded and not model.linear:
        modes = [term.transform @ values for term, values in zip(model.terms, solution.effects, strict=True)]
        mean = model.link.inverse(distribution_at(model, solution.parameters, modes).eta)
        bounded = model.family.scale == "logit"
        for edge, rows in ((0, mean < 1e-3 * np.abs(mean).mean()), (1, (mean > 1 - 1e-3) & bounded)):
            if rows.any():
                return (
                    f"The {model.link.name} link drives the mean to {edge} in {model.design.name_rows(rows)}, where "
                    f'the fit cannot go on and its errors do not hold. Use link="{model.family.scale}".'
                )
    return (
        "The search did not reach a maximum of the likelihood, so these numbers must not be reported. The model asks "
        "more than the data can tell: simplify the random effects or the zero part."
    )
