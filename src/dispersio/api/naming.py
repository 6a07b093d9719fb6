"""Names for the fits in a call that takes several."""

from collections.abc import Iterable, Mapping
from typing import Any

from dispersio.api.base import FitBase
from dispersio.errors import DispersioError
from dispersio.model import Estimate


def named_estimates(fits: Any, call: str) -> dict[str, Estimate]:
    """A dict keeps its names. Fits in a list are named by their formulas, with what else tells them apart."""
    listed = list(fits.values() if isinstance(fits, Mapping) else fits if isinstance(fits, Iterable) else [fits])
    if not listed or not all(isinstance(fit, FitBase) for fit in listed):
        raise DispersioError(f'{call}() takes fitted models, as in {call}({{"small": fit(...), "large": fit(...)}}).')
    estimates = [fit.estimate for fit in listed]
    names = [str(name) for name in fits] if isinstance(fits, Mapping) else [e.design.formula for e in estimates]
    if len(set(names)) < len(names):
        names = [f"{name} [{_options(estimate)}]" for name, estimate in zip(names, estimates, strict=True)]
    if len(set(names)) < len(names):
        names = [f"{number}: {name}" for number, name in enumerate(names, 1)]
    return dict(zip(names, estimates, strict=True))


def _options(estimate: Estimate) -> str:
    model, zi, dispersion = estimate.model, estimate.design.zi_formula, estimate.design.dispersion_formula
    named = [
        model.family.name,
        model.options.olre and "OLRE",
        zi and f"zi {zi}",
        dispersion and f"dispersion {dispersion}",
    ]
    return ", ".join(name for name in named if isinstance(name, str))
