"""Whether one model is a special case of another, judged by their columns and groups, not by how they are written."""

from dataclasses import dataclass

import numpy as np

from dispersio.arrays import Floats, Ints
from dispersio.errors import DispersioError
from dispersio.model import Estimate, Model
from dispersio.model.conditioning import condition
from dispersio.model.effects import Effects
from dispersio.model.model import DISPERSION, MEAN, ZERO

# For each family, the simpler one within it, and whether that lies at the edge of its parameter's range.
_SPECIAL_CASES = {
    "nbinom1": ("poisson", True),
    "nbinom2": ("poisson", True),
    "genpois": ("poisson", False),
    "compois": ("poisson", False),
    "betabinomial": ("binomial", True),
    "truncated_nbinom1": ("truncated_poisson", True),
    "truncated_nbinom2": ("truncated_poisson", True),
}
_OUTSIDE = 1e-7  # the share of a column's length that counts as new


@dataclass(slots=True)
class Nesting:
    boundaries: int = 0  # parameters that the smaller model puts at the edge of their range
    vanishing: bool = False  # whether other parameters lose their meaning there


class _NotNestedError(Exception):
    pass


def require_same_data(first: Estimate, second: Estimate, names: tuple[str, str]) -> None:
    one, other = first.model.observed, second.model.observed
    if first.nobs != second.nobs:
        raise DispersioError(
            f"{names[0]} uses {first.nobs:,} rows and {names[1]} uses {second.nobs:,}, so their likelihoods cannot be "
            "compared. Fit both to the rows that have no missing value in any column of either."
        )
    pairs = {"responses": (one.y, other.y), "trials or weights": (one.sizes, other.sizes)}
    for what, (left, right) in (pairs | {"weights": (one.multipliers, other.multipliers)}).items():
        if not np.allclose(left, right, rtol=1e-12, atol=0):
            raise DispersioError(
                f"{names[0]} and {names[1]} have different {what}, so their likelihoods cannot be compared. "
                "Fit both to the same rows, in the same order."
            )


def nesting_of(smaller: Estimate, larger: Estimate, names: tuple[str, str]) -> Nesting:
    require_same_data(smaller, larger, names)
    small, large, nesting = smaller.model, larger.model, Nesting()
    try:
        _compare_families(small, large, nesting)
        _compare_fixed(small, large, MEAN, "fixed terms or offset")
        _compare_zero_parts(small, large, nesting)
        _compare_random(small, large, nesting)
        if smaller.n_parameters == larger.n_parameters:
            raise _NotNestedError("they have the same number of parameters")
    except _NotNestedError as reason:
        raise DispersioError(
            f"{names[0]} is not nested in {names[1]}: {reason}. To rank models that are not nested, use compare()."
        ) from None
    if small.mixed and (_group_nodes(small) != _group_nodes(large) or _olre_differs(small, large)):
        raise DispersioError(
            f"{names[0]} and {names[1]} integrate their random effects differently. Give both the same quadrature."
        )
    return nesting


def _group_nodes(model: Model) -> int:
    return 1 if model.likelihood.olre_nodes else int(model.options.quadrature or 1)


def _olre_differs(small: Model, large: Model) -> bool:
    return small.olre_name is not None and small.likelihood.olre_nodes != large.likelihood.olre_nodes


def _compare_families(small: Model, large: Model, nesting: Nesting) -> None:
    if small.family.name != large.family.name:
        simpler, at_edge = _SPECIAL_CASES.get(large.family.name, (None, False))
        shape = large.bases[DISPERSION]
        if simpler != small.family.name or shape is None or not shape.engine.width:
            raise _NotNestedError(f"the {small.family.name} family is not a special case of its {large.family.name}")
        nesting.boundaries += at_edge
        nesting.vanishing |= at_edge and shape.rank > 1
    elif small.family.shapes:
        _compare_fixed(small, large, DISPERSION, "dispersion formula or value")
    if small.link.name != large.link.name:
        raise _NotNestedError(f"their links are {small.link.name} and {large.link.name}")


def _columns_and_offset(model: Model, k: int) -> tuple[Floats, Floats]:
    basis, rows = model.bases[k], model.design.nobs
    assert basis is not None
    if basis.part is None:
        return np.ones((basis.engine.width, rows)), np.full(rows, 0.0 if basis.engine.width else basis.origin)
    return basis.part.matrix, np.zeros(rows) if basis.part.offset is None else basis.part.offset


def _compare_fixed(small: Model, large: Model, k: int, what: str) -> None:
    (inner, inner_offset), (outer, outer_offset) = _columns_and_offset(small, k), _columns_and_offset(large, k)
    difference = np.where(np.isclose(inner_offset, outer_offset, rtol=1e-12, atol=0), 0, inner_offset - outer_offset)
    if not spans(outer, np.vstack([inner, difference])):
        raise _NotNestedError(f"the other cannot reproduce its {what}")


def spans(outer: Floats, inner: Floats) -> bool:
    """Whether every row of `inner` is a combination of the rows of `outer`."""
    basis = condition(outer, orthonormal=True).matrix
    rest = inner
    for _ in range(2):
        rest = rest - (rest @ basis.T / basis.shape[1]) @ basis
    return bool((np.linalg.norm(rest, axis=1) <= _OUTSIDE * np.linalg.norm(inner, axis=1)).all())


def _compare_zero_parts(small: Model, large: Model, nesting: Nesting) -> None:
    inner, outer = small.bases[ZERO], large.bases[ZERO]
    if inner is not None and outer is None:
        raise _NotNestedError("it has a zero part that the other lacks")
    if inner is not None:
        _compare_fixed(small, large, ZERO, "zero part")
    elif outer is not None:
        nesting.boundaries += 1
        nesting.vanishing |= outer.rank > 1 or any(term.predictor == ZERO for term in large.terms)


def _same_groups(first: Ints, second: Ints) -> bool:
    matching = np.empty(first.max() + 1, second.dtype)
    matching[first] = second
    return bool(first.max() == second.max() and (matching[first] == second).all())


def _effect_columns(term: Effects) -> Floats:
    return np.ones((1, len(term.source.codes))) if term.source.matrix is None else term.source.matrix


def _holds(outer: Effects, inner: Effects) -> bool:
    if outer.predictor != inner.predictor or not _same_groups(outer.source.codes, inner.source.codes):
        return False
    if inner.serial:
        return outer.serial and np.array_equal(outer.source.gaps, inner.source.gaps)  # type: ignore[arg-type]
    return spans(_effect_columns(outer), _effect_columns(inner))


def _compare_random(small: Model, large: Model, nesting: Nesting) -> None:
    if small.olre_name and not large.olre_name:
        raise _NotNestedError("it has an OLRE that the other lacks")
    nesting.boundaries += bool(large.olre_name and not small.olre_name)
    outers = [term for term in large.terms if not term.is_olre]
    filled = [0] * len(outers)
    for inner in small.terms:
        if not inner.is_olre:
            place = next((t for t, outer in enumerate(outers) if _holds(outer, inner)), None)
            if place is None:
                raise _NotNestedError(f"the other cannot reproduce its random term for {inner.group}")
            filled[place] += len(inner.names)
    for outer, count in zip(outers, filled, strict=True):
        nesting.boundaries += max(len(outer.names) - count, 0)
        nesting.vanishing |= outer.serial and not count
