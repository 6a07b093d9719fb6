"""The parametric bootstrap of any function of a fit."""

import contextlib
import functools
from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dispersio.arrays import Floats
from dispersio.diagnostics.tally import is_tally, unrolled
from dispersio.errors import DispersioError
from dispersio.inference.results import noted, require_distribution, warned
from dispersio.inference.wald import checked_level
from dispersio.model import Estimate, refit
from dispersio.model.export import plain
from dispersio.resample import checked_replicates, progress, resolve_seed, run_in_order, stream
from dispersio.resample.bootstrap import chunks_of

LEAST_REPLICATES = 20
_TOLERATED_FAILURES = 0.05


@dataclass(frozen=True, repr=False, eq=False)
class Bootstrap:
    """A statistic's values over refits to simulated responses."""

    table: pd.DataFrame  # a row for each value: estimate, bias, se, lower and upper
    replicates: pd.DataFrame  # a row for each refit that worked
    failed: int
    seed: int

    def __repr__(self) -> str:
        return repr(self.table)

    def _repr_html_(self) -> Any:
        return self.table._repr_html_()

    def to_dict(self) -> dict[str, Any]:
        counts = {"replicates": len(self.replicates), "failed": self.failed, "seed": self.seed}
        return {"table": plain(self.table.reset_index().to_dict("records")), **counts}


def to_simulate_from(estimate: Estimate) -> Estimate:
    """A row that stands for several must be drawn as several, or the refits would vary too much."""
    require_distribution(estimate.model, "a bootstrap")
    weights = estimate.model.observed.weights
    if weights is not None and not is_tally(estimate) and not np.isin(weights, (0, 1)).all():
        raise DispersioError(
            "Weights that are not whole numbers describe no way to draw new responses, which a bootstrap needs. "
            "Use Wald or profile intervals, and asymptotic tests."
        )
    return unrolled(estimate)


def percentiles(values: Floats, level: float) -> Floats:
    """(column, 2): the order statistics at (count + 1) × each tail, leaving out NaN. They may be infinite."""
    ordered, counts = np.sort(values, axis=0), (~np.isnan(values)).sum(axis=0)
    outside = np.maximum(np.floor((counts + 1) * (1 - level) / 2 + 1e-9).astype(int) - 1, 0)
    return np.take_along_axis(ordered, np.array([outside, counts - 1 - outside]), axis=0).T


def failure_note(failed: int, total: int) -> list[str]:
    text = f"{failed:,} of {total:,} refits failed and were left out."
    if failed > _TOLERATED_FAILURES * total:
        return [warned(f"{text} Those that worked may not be typical: simplify the model.")]
    return [text] * bool(failed)


def bootstrap(
    estimate: Estimate,
    statistic: Callable[[Any], Any],
    as_fit: Callable[[Estimate], Any],
    replicates: int,
    level: float,
    seed: int | None,
    executor: Executor | None = None,
) -> Bootstrap:
    """The refits run on workers, and the statistic in the caller's thread, so it need not be safe for threads."""
    if not callable(statistic):
        raise DispersioError(f'statistic is a function of a fit, such as lambda fit: fit.coef["x"]; not {statistic!r}.')
    estimate = to_simulate_from(estimate)
    count, level, used = checked_replicates(replicates, LEAST_REPLICATES), checked_level(level), resolve_seed(seed)
    names, observed = _named(statistic(as_fit(estimate)))
    values = []
    chunks = run_in_order(functools.partial(_refit_chunk, estimate), chunks_of(count, estimate.nobs, used), executor)
    with progress("Refitting", count) as advance, contextlib.closing(chunks):
        for chunk in chunks:
            values += [_named(statistic(as_fit(found)))[1] for found in chunk if found is not None]
            advance(len(chunk))
    if len(values) < 2:
        raise DispersioError(
            f"{count - len(values)} of {count} refits to simulated responses failed. Simplify the model."
        )
    if any(len(row) != len(observed) for row in values):
        raise DispersioError("The statistic must give the same number of values for every fit.")
    draws = pd.DataFrame(np.array(values), columns=names)
    lower, upper = percentiles(draws.to_numpy(), level).T
    with np.errstate(invalid="ignore"):  # infinite values
        spread = {"bias": draws.mean().to_numpy() - observed, "se": draws.std().to_numpy()}
    notes = [f"{100 * level:g}% percentile intervals from {len(draws):,} refits, seed {used}."]
    columns = {"estimate": observed, **spread, "lower": lower, "upper": upper}
    table = noted(columns, notes + failure_note(count - len(draws), count), pd.Index(names, name="term"))
    return Bootstrap(table, draws, count - len(draws), used)


def _refit_chunk(estimate: Estimate, chunk: tuple[int, int, int]) -> list[Estimate | None]:
    seed, number, count = chunk
    return [_refit_or_none(estimate, y) for y in estimate.simulate(stream(seed, number), count)]


def _refit_or_none(estimate: Estimate, y: Floats) -> Estimate | None:
    try:
        found = refit(estimate, y)
    except DispersioError:  # a response of all zeros, say
        return None
    return found if found.converged else None


def _named(result: Any) -> tuple[list[Any], Floats]:
    names = list(result.keys()) if isinstance(result, Mapping | pd.Series) else None
    try:
        values = np.asarray(list(result.values()) if isinstance(result, Mapping) else result, np.float64)
    except (TypeError, ValueError):
        values = None
    if result is None or values is None or values.ndim > 1:
        raise DispersioError(
            f"The statistic must give a number, or a list, dict or Series of numbers; not a {type(result).__name__}."
        )
    return names or (list(range(values.size)) if values.ndim else ["statistic"]), np.atleast_1d(values)
