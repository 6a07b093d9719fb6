"""The response as a family needs it, and the refusal of values that it cannot have."""

from dataclasses import dataclass

import numpy as np

from dispersio.arrays import Floats, Mask
from dispersio.errors import DispersioError
from dispersio.families.family import Family
from dispersio.families.registry import FAMILIES
from dispersio.formula import Design

_LARGEST_COUNT = 2.0**53
_ROUNDING = 1e-8  # relative: what arithmetic and saved files do to a whole number


@dataclass(slots=True)
class Observed:
    y: Floats  # for binomial families, the number of successes
    size: Floats | None  # trials, or a gaussian row's precision; None for ones
    weights: Floats | None  # multipliers of the log-likelihood
    informative: Mask | None  # rows with weight and trials above 0; None for all

    @property
    def sizes(self) -> Floats:
        return np.ones(len(self.y)) if self.size is None else self.size

    @property
    def multipliers(self) -> Floats:
        """Each row's weight in the log-likelihood, and 0 for one that says nothing."""
        weights = np.ones(len(self.y)) if self.weights is None else self.weights
        return weights if self.informative is None else weights * self.informative


def default_family(design: Design) -> Family:
    response, y = design.response, design.response.values
    if response.failures is not None or response.levels:
        return FAMILIES["binomial"]
    whole, low, high = _whole(y) is not None, y.min(), y.max()
    if low >= 0 and high <= 1 and (design.weights is not None or whole):
        if not whole or design.mean.offset is None:
            return FAMILIES["binomial"]
        raise DispersioError(
            f"The response {response.name} is 0 or 1 and the model has an offset, so the family is not clear. Choose "
            'family="poisson" for rare counts, or family="binomial" (with link="cloglog" for an exposure) for presence.'
        )
    if whole and low >= 0:
        return FAMILIES["poisson"]
    if low < 0:
        found, choices = f"negative in {design.name_rows(y < 0)}", '"gaussian"'
    else:
        found = f"not a whole number in {design.name_rows(_fractional(y))}"
        choices = '"gaussian", "gamma" or "tweedie" (amounts), or "quasipoisson"; or model the counts with an offset()'
        if high <= 1:
            choices = '"binomial" with weights (the trials), "beta" (shares with no trials) or "gaussian"'
    raise DispersioError(f"The response {response.name} is {found}, so it is no count. Choose a family: {choices}.")


def _fractional(values: Floats) -> Mask:
    return np.abs(values - np.rint(values)) > np.minimum(_ROUNDING * np.maximum(np.abs(values), 1), 1e-3)


def _whole(values: Floats) -> Floats | None:
    rounded = np.rint(values)
    if (rounded == values).all():
        return values
    return None if _fractional(values).any() else rounded


def _refuse(design: Design, rows: Mask, found: str, remedy: str) -> None:
    if rows.any():
        raise DispersioError(f"The response {design.response.name} {found} in {design.name_rows(rows)}. {remedy}")


def observe(design: Design, family: Family, values: Floats | None = None) -> Observed:
    """`values` stands in for the design's response: for binomial families, successes out of the same trials."""
    response, weights, size = design.response, design.weights, None
    y = response.values if values is None else values
    if family.has_trials:
        y, size, weights = _successes(design, family, values)
    elif response.failures is not None:
        raise DispersioError(
            f"{response.name} gives successes and failures, which the {family.name} family cannot take. "
            'Use family="binomial" or "betabinomial", or a single column as the response.'
        )
    elif family.support == "real":
        if weights is not None:
            size, weights = np.where(weights > 0, weights, 1.0), None if weights.all() else np.sign(weights)
    else:
        y = _checked_amounts(design, family, y)
    informative = None
    if weights is not None or size is not None:
        informative = (True if weights is None else weights > 0) & (True if size is None else size > 0)
        if not np.any(informative):
            raise DispersioError(f"No row of {response.name} has a weight, or a number of trials, above 0.")
    return Observed(y, size, weights, None if informative is None or np.all(informative) else np.asarray(informative))


def _checked_amounts(design: Design, family: Family, y: Floats) -> Floats:
    low, name = y.min(), family.name
    if low < 0:
        _refuse(design, y < 0, "is negative", f'The {name} family has no such values: check them, or use "gaussian".')
    if family.discrete and not family.quasi:
        whole = _whole(y)
        if whole is None:
            remedy = (
                f"The {name} family is for counts. For a density or a rate, model the count with offset(log(effort)); "
                'or use family="quasipoisson" or "tweedie".'
            )
            _refuse(design, _fractional(y), "is not a whole number", remedy)
        else:
            y = whole
        if y.max() > _LARGEST_COUNT:
            _refuse(design, y > _LARGEST_COUNT, "is too large to be an exact count", 'Use family="gamma".')
    if family.support == "unit_interval":
        remedy = (
            'The beta family lies strictly between 0 and 1. For counts out of trials, use "binomial" or "betabinomial".'
        )
        _refuse(design, y >= 1, "is 1 or more", remedy)
    if low == 0 and design.zero is None and family.support in ("positive_count", "positive", "unit_interval"):
        other = name.removeprefix("truncated_") if family.truncated else "tweedie" if name == "gamma" else "binomial"
        remedy = f'The {name} family has no zeros. Add zi="~ 1" for a hurdle model, or use family="{other}".'
        _refuse(design, y == 0, "is 0", remedy)
    return y


def _successes(design: Design, family: Family, values: Floats | None) -> tuple[Floats, Floats | None, Floats | None]:
    response, weights = design.response, design.weights
    given = response.values
    if response.failures is not None:
        size: Floats | None = given + response.failures
        y = given if values is None else values
        _refuse(design, y < 0, "has negative successes", "Check the counts.")
        excess = (
            "The second argument of cbind() is the failures, as in cbind(hatched, laid - hatched): check the counts."
        )
        _refuse(design, y > given + response.failures, "has more successes than trials", excess)
        remedy = 'Successes and failures are counts; for other values use family="quasibinomial".'
        tolerance = None
    else:
        size, weights = weights, None
        y = values if values is not None else given if size is None else given * size
        outside = (y < 0) | (y > (1 if size is None else size))
        remedy = "Give cbind(successes, failures), or a proportion with the trials as weights."
        _refuse(design, outside, "is outside 0 to 1", remedy)
        remedy += ' For shares with no trials, use family="beta" or "quasibinomial".'
        tolerance = None if size is None else np.minimum(5.01e-4 * size, 0.05)  # a proportion saved to three decimals
    if family.quasi:
        return y, size, weights
    if size is not None:
        trials = _whole(size)
        if trials is None:
            _refuse(design, _fractional(size), "has a number of trials that is not whole", remedy)
        size = trials
    whole = _whole(y)
    if whole is None:
        whole = np.rint(y)
        off = _fractional(y) if tolerance is None else np.abs(y - whole) > tolerance
        _refuse(design, off, "does not give a whole number of successes", remedy)
    return whole, size, weights


def refuse_constant(design: Design, family: Family, observed: Observed) -> None:
    y, size = observed.y, observed.size if family.has_trials else None
    if observed.informative is not None:
        y, size = y[observed.informative], None if size is None else size[observed.informative]
    if y[0] == y[-1] and (y == y[0]).all() and (size is None or y[0] == 0 or (size == size[0]).all()):
        value = f"{y[0]:g}" + ("" if size is None or y[0] == 0 else f" out of {size[0]:g}")
    elif size is not None and (y == size).all():
        value = "all successes"
    else:
        return
    raise DispersioError(
        f"The response {design.response.name} is constant ({value} in every row), so there is nothing to model. "
        "Check that it is the right column, and that the right rows were kept."
    )
