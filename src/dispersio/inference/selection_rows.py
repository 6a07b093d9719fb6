"""Whether two models describe the same observations, as any comparison of their likelihoods assumes."""

import numpy as np

from dispersio.arrays import Ints
from dispersio.errors import DispersioError
from dispersio.model import Estimate
from dispersio.tables import Column, Factor
from dispersio.tables.wording import shown

_SAME_ROWS = "Drop the rows with a missing value in any model's columns first, and fit every model to what is left."


def matching_rows(first: Estimate, second: Estimate, names: tuple[str, str]) -> Ints:
    """For each row of `first`, its position in `second`. Refuses other rows, responses, trials or weights."""
    both = f"The models {shown(names[0])} and {shown(names[1])}"
    order = _order(first, second)
    if order is None:
        raise DispersioError(f"{both} were fitted to different rows ({_rows_text(first, second, names)}). {_SAME_ROWS}")
    one, other = first.model.observed, second.model.observed
    differing = ~np.isclose(one.y, other.y[order], rtol=1e-12, atol=0)
    if first.model.family.has_trials and second.model.family.has_trials:
        differing |= one.sizes != other.sizes[order]
    if differing.any():
        responses = " and ".join(dict.fromkeys(fit.design.response.name for fit in (first, second)))
        raise DispersioError(
            f"{both} were fitted to different responses or rows: the values of {responses} differ in "
            f"{first.design.name_rows(differing)}. Criteria compare models of the same response, untransformed, "
            "in the same rows."
        )
    if not np.allclose(one.multipliers, other.multipliers[order], rtol=1e-12, atol=0):
        raise DispersioError(f"{both} weigh the rows differently, so their likelihoods differ in scale. Use one set.")
    return order


def _order(first: Estimate, second: Estimate) -> Ints | None:
    if first.nobs != second.nobs:
        return None
    own, labels, in_order = first.design.row_labels, second.design.row_labels, np.arange(first.nobs)
    if own.equals(labels):
        same_table = first.design.source.row_labels.equals(second.design.source.row_labels)  # labels may repeat
        return None if same_table and (first.design.rows != second.design.rows).any() else in_order
    if own.is_unique and labels.is_unique and own.nlevels == labels.nlevels:
        order: Ints = labels.get_indexer(own)
        if order.min() >= 0 and np.array_equal(first.y, second.y[order]):
            return order
    return in_order if _same_values(first, second) else None  # such as one table before and after a new index


def _same_values(first: Estimate, second: Estimate) -> bool:
    one, other = first.design.table, second.design.table
    used = dict.fromkeys((*first.design.plan.uses, *second.design.plan.uses))
    keys = [key for key in used if key[0] in one and key[0] in other]
    return all(_equal(one.column(*key), other.column(*key)) for key in keys)


def _equal(one: Column, other: Column) -> bool:
    if isinstance(one, Factor) and isinstance(other, Factor):
        first, second = (np.array([*factor.levels, ""], object)[factor.codes] for factor in (one, other))
        return np.array_equal(first, second)
    return isinstance(one, np.ndarray) and isinstance(other, np.ndarray) and np.array_equal(one, other, equal_nan=True)


def _rows_text(first: Estimate, second: Estimate, names: tuple[str, str]) -> str:
    counts = f"{first.nobs:,} and {second.nobs:,}" if first.nobs != second.nobs else f"{first.nobs:,} each"
    for name, one, other in ((names[0], first, second), (names[1], second, first)):
        alone = ~one.design.row_labels.to_flat_index().isin(other.design.row_labels.to_flat_index())
        if alone.any():
            return f"{counts}; only {shown(name)} has {one.design.name_rows(alone)}"
    return counts
