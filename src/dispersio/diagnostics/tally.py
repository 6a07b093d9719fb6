"""Whole-number weights say how often a row occurred. Checks then need each counted row on its own."""

import weakref

import numpy as np

from dispersio.errors import DispersioError
from dispersio.model import Estimate, fit_formula
from dispersio.model.fitting import settings_of

MOST_COUNTED_ROWS = 2_000_000
_unrolled: weakref.WeakKeyDictionary[Estimate, Estimate] = weakref.WeakKeyDictionary()


def is_tally(estimate: Estimate) -> bool:
    weights = estimate.model.observed.weights
    return weights is not None and bool((weights == np.rint(weights)).all() and weights.max() > 1)


def counted_rows(estimate: Estimate) -> int:
    return int(estimate.model.observed.multipliers.sum()) if is_tally(estimate) else estimate.informative_count


def can_unroll(estimate: Estimate) -> bool:
    return not is_tally(estimate) or counted_rows(estimate) <= MOST_COUNTED_ROWS


def unrolled(estimate: Estimate) -> Estimate:
    """The same fit with each row repeated as often as it was counted. Any other fit comes back as it is."""
    if not is_tally(estimate):
        return estimate
    model = estimate.model
    if not can_unroll(estimate):
        raise DispersioError(
            f"The weights count {counted_rows(estimate):,} rows, and this check repeats each, up to "
            f'{MOST_COUNTED_ROWS:,}. Use dispersion(method="pearson"), or a sample of the rows.'
        )
    if model.olre_name and not model.olre_shape:
        raise DispersioError(
            "With whole-number weights, this OLRE is shared by all the rows that a weight counts, which cannot be "
            "simulated. Fit with quadrature=15, which gives each counted row its own."
        )
    if estimate not in _unrolled:
        rows = np.repeat(np.arange(estimate.nobs), model.observed.multipliers.astype(np.intp))
        response = None if model.own_response else estimate.y[rows]
        settings = settings_of(estimate)
        settings["weights"] = None
        _unrolled[estimate] = fit_formula(data=estimate.design.table.take(rows), response=response, **settings)
    return _unrolled[estimate]


def weights_note(estimate: Estimate) -> str:
    if is_tally(estimate):
        return f"Each weight is read as a number of identical rows: {counted_rows(estimate):,} in all."
    weights = estimate.model.observed.weights
    if weights is None or np.isin(weights, (0, 1)).all():
        return ""
    return "The weights are not whole numbers, so each row is read as one observation, with that weight in the sums."
