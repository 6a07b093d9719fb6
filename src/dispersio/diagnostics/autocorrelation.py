"""Are the residuals of neighbours in time or space alike?"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dispersio.arrays import Floats, Ints
from dispersio.diagnostics.dispersion import tail_shares
from dispersio.diagnostics.residuals import QuantileResiduals
from dispersio.diagnostics.result import Result, p_is
from dispersio.diagnostics.tally import is_tally
from dispersio.errors import DispersioError
from dispersio.model import Estimate
from dispersio.resample import stream
from dispersio.tables import Factor, Table
from dispersio.tables.wording import listing, shown

_NEIGHBOURS = 5
_STREAM = (0, 2)
_PERMUTATIONS, _PERMUTATIONS_IF_LARGE, _LARGE = 999, 199, 5_000


@dataclass(frozen=True, eq=False, repr=False)
class Autocorrelation(Result):
    """Moran's I of the quantile residuals: between successive times, or between each place and its five nearest."""

    along: tuple[str, ...]
    by: str | None
    correlation: float
    expected: float  # under independence: below 0, since residuals sum to about 0
    p_value: float  # for positive autocorrelation, by permutation
    points: int
    seed: int

    def sentences(self) -> list[str]:
        where = listing(self.along) + (f" within {self.by}" if self.by else "")
        numbers = f"correlation {self.correlation:.2f}, against {self.expected:.2f} by chance; {p_is(self.p_value)}"
        if self.p_value >= 0.05:
            return [f"The residuals show no clear autocorrelation along {where} ({numbers})."]
        remedy = "an ar1() term" if len(self.along) == 1 else "a random effect for areas, or a trend in the coordinates"
        return [
            f"Neighbours along {where} have like residuals ({numbers}), so the errors may be too small: try {remedy}."
        ]


def autocorrelation(
    estimate: Estimate,
    residuals: QuantileResiduals,
    time: str | None,
    coordinates: Sequence[str] | None,
    by: str | None,
) -> Autocorrelation:
    """Rows at one time or place are pooled. With `by`, each of its levels is a series or a map of its own."""
    along = (time,) if time is not None else tuple(coordinates or ())
    if (time is None) == (coordinates is None) or isinstance(coordinates, str) or not along:
        raise DispersioError('Name either a time column, as in time="day", or coordinates=["x", "y"].')
    if is_tally(estimate):
        raise DispersioError(
            "Rows that were tallied by their response have no neighbours. Use the table of single rows."
        )
    table = estimate.design.table.take(residuals.positions)
    series = np.zeros(len(table)) if by is None else _ranks(table, by)
    places = [_ranks(table, time)] if time is not None else [_coordinate(table, name) for name in along]
    points, owner = np.unique(np.column_stack([series, *places]), axis=0, return_inverse=True)
    scores = residuals.normal
    values = np.bincount(owner.ravel(), scores - scores.mean()) / np.sqrt(np.bincount(owner.ravel()))
    first, second = _successive(points) if time is not None else _nearest(points)
    if len(points) < 4 or len(first) < 3:
        raise DispersioError(f"There are too few distinct values of {listing(along)} to measure autocorrelation.")
    values = (values - values.mean()) / values.std()
    rng = stream(residuals.seed, *_STREAM)

    def moran(order: Ints | slice) -> float:
        moved = values[order]
        return float(moved[first] @ moved[second]) / len(first)

    count = _PERMUTATIONS if len(points) < _LARGE else _PERMUTATIONS_IF_LARGE
    by_chance = np.array([moran(np.argsort(points[:, 0] + rng.random(len(points)))) for _ in range(count)])
    observed = moran(slice(None))
    p_value = tail_shares(observed, by_chance)[0]
    return Autocorrelation(along, by, observed, float(by_chance.mean()), p_value, len(points), residuals.seed)


def _refuse_missing(table: Table, name: str, missing: Ints) -> None:
    if len(missing):
        raise DispersioError(f"Column {shown(name)} is missing in {table.name_rows(missing)}. Drop those rows first.")


def _ranks(table: Table, name: str) -> Floats:
    """Numbers and dates by value; other labels in the order of their levels."""
    try:
        column = table.column(name)
    except DispersioError:  # dates are read only as labels
        column = table.factor(name)
    if isinstance(column, Factor):
        _refuse_missing(table, name, np.flatnonzero(column.codes < 0))
        return column.codes.astype(np.float64)
    return np.unique(_coordinate(table, name), return_inverse=True)[1].astype(np.float64)


def _coordinate(table: Table, name: str) -> Floats:
    column = table.column(name)
    if isinstance(column, Factor):
        raise DispersioError(f"Column {shown(name)} holds labels, and a coordinate must be a number.")
    _refuse_missing(table, name, np.flatnonzero(~np.isfinite(column)))
    return column


def _successive(points: Floats) -> tuple[Ints, Ints]:
    first = np.flatnonzero(np.diff(points[:, 0]) == 0)
    return first, first + 1


def _nearest(points: Floats) -> tuple[Ints, Ints]:
    from scipy.spatial import KDTree

    apart = points.copy()
    apart[:, 0] *= 2 * np.ptp(points[:, 1:], axis=0).sum() + 1  # further than any two places are
    count = min(_NEIGHBOURS, max(len(points) // 4, 1))
    second = np.minimum(KDTree(apart).query(apart, range(2, count + 2))[1].ravel(), len(points) - 1)
    first = np.repeat(np.arange(len(points)), count)
    together = points[first, 0] == points[second, 0]
    return first[together], second[together]
