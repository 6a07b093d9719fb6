"""The predicted mean along one predictor, with its confidence band, over the data."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from dispersio.arrays import Floats, Ints, Mask
from dispersio.errors import DispersioError
from dispersio.formula import Predictor
from dispersio.inference.prediction import predict
from dispersio.inference.reference_grid import place_of
from dispersio.model import Estimate
from dispersio.report.plots.marks import MOST_POINTS, cloud, jitter, level_axis, log_axis, plain_number, root_axis
from dispersio.report.plots.panels import figure_of, panels
from dispersio.report.plots.style import FAINT, INK, MUTED, label, legend_above, series
from dispersio.tables.wording import listing, quoted_listing, shown

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_CURVES = 8
_STEPS = 60


@dataclass(frozen=True, slots=True)
class Curves:
    """Predictions along `x`, for each level of `by`, and the rows to show under them."""

    x: Predictor
    by: str | None
    names: list[str]  # of the curves
    grid: Floats  # a factor's levels are at 0, 1, 2 and so on
    bands: Floats  # (estimate lower upper, curve, grid)
    held: list[str]  # "DOY = 0"
    row_x: Floats
    row_y: Floats
    row_curve: Ints  # -1 for a row that no curve describes
    rescaled: bool  # the rows were brought to the exposure that is held

    @property
    def has_other_rows(self) -> bool:
        """Whether the plot sets some rows apart, in grey."""
        return len(self.row_curve) <= MOST_POINTS and bool((self.row_curve < 0).any())


def curves(estimate: Estimate, x: str | None, by: str | None, at: Mapping[str, Any] | None, level: float) -> Curves:
    design, at = estimate.design, {} if at is None else at
    predictors = design.predictors()
    if not isinstance(at, Mapping):
        raise DispersioError(f'at is a dict of values, such as {{"size": 20}}; not a {type(at).__name__}.')
    if not predictors:
        raise DispersioError("The model has no predictor to plot its predictions against.")
    x = next(iter(predictors)) if x is None else x
    for name in (x, *at, *([] if by is None else [by])):
        if not isinstance(name, str) or name not in predictors:
            raise DispersioError(
                f"{shown(str(name))} is no predictor. The model's are {quoted_listing(list(predictors))}."
            )
    if x == by or x in at or by in at:
        raise DispersioError("x, by and at each take different predictors.")
    along = predictors[x]
    spaced = np.geomspace if _logged(along) else np.linspace
    steps = along.values if along.levels else spaced(along.values.min(), along.values.max(), _STEPS)
    names, values, row_curve = _split(estimate, None if by is None else predictors[by])
    table = {x: np.tile(steps, len(names))} | ({} if by is None else {by: np.repeat(values, len(steps))})
    held = []
    for name, predictor in predictors.items():
        if name not in table:
            value, text, rows = _held(estimate, predictor, at.get(name))
            table[name], row_curve = np.repeat(value, len(table[x])), np.where(rows, row_curve, -1)
            held.append(f"{name} = {text}")
    found = predict(estimate, table, average=True, level=level)
    bands = found[["estimate", "lower", "upper"]].to_numpy().T.reshape(3, len(names), -1)
    y, offset = np.where(estimate.model.observed.multipliers > 0, estimate.response, np.nan), design.mean.offset
    rescaled = False
    if offset is not None and estimate.model.link.name == "log" and not estimate.model.family.truncated:
        new = design.replay(table, groups=False).mean.offset
        if rescaled := new is not None and np.ptp(new) == 0:
            with np.errstate(all="ignore"):  # a row with no exposure
                y = y * np.exp(np.max(new) - offset)
    grid = np.arange(len(steps), dtype=np.float64) if along.levels else steps
    row_x = _codes(estimate, along).astype(np.float64) if along.levels else along.values
    return Curves(along, by, names, grid, bands, held, row_x, y, row_curve, bool(rescaled))


def _logged(along: Predictor) -> bool:
    """Whether a linear axis would crowd most rows into its corner."""
    return not along.levels and along.values.min() > 0 and along.values.max() > 20 * np.median(along.values)


def _codes(estimate: Estimate, predictor: Predictor) -> Ints:
    assert predictor.levels is not None
    return estimate.design.table.factor(predictor.name).with_levels(predictor.levels).codes


def _split(estimate: Estimate, by: Predictor | None) -> tuple[list[str], Any, Ints]:
    """The curves' names, the value of `by` for each, and each row's curve. A covariate gives three."""
    if by is None:
        return [""], None, np.zeros(estimate.nobs, np.intp)
    if by.levels is None:
        values = np.unique(np.quantile(by.values, [0.1, 0.5, 0.9], method="nearest"))
        return list(map(plain_number, values)), values, np.searchsorted((values[1:] + values[:-1]) / 2, by.values)
    if len(by.levels) > MOST_CURVES:
        raise DispersioError(f"{by.name} has {len(by.levels):,} levels, and by takes {MOST_CURVES} at most. Make it x.")
    return list(by.levels), by.values, _codes(estimate, by)


def _held(estimate: Estimate, predictor: Predictor, given: Any) -> tuple[Any, str, Mask | bool]:
    """A value, its name and the rows that have it. A factor's is the level whose mean response is most typical."""
    if predictor.levels is not None:
        codes = _codes(estimate, predictor)
        means = np.bincount(codes, estimate.response) / np.bincount(codes)
        typical = int(np.abs(means - estimate.response.mean()).argmin())
        place = typical if given is None else place_of(given, predictor.levels, predictor.name)
        return predictor.values[[place]], predictor.levels[place], codes == place
    if given is None:
        given = np.quantile(predictor.values, 0.5, method="lower")
    if isinstance(given, bool) or not isinstance(given, int | float | np.number) or not np.isfinite(given):
        raise DispersioError(f"{predictor.name} is a covariate, so at takes one number for it; not {given!r}.")
    return np.array([given], np.float64), plain_number(float(given)), True


def predictions_plot(estimate: Estimate, found: Curves, ax: Any) -> Figure:
    family, levels, count = estimate.model.family, found.x.levels, len(found.names)
    y, width = found.row_y, 0.8 / count
    shifts = (np.arange(count) - (count - 1) / 2) * width * bool(levels)
    x, owned = found.row_x, found.row_curve >= 0
    if levels:
        x = x + np.where(owned, shifts[found.row_curve], 0) + jitter(len(y), 0.75) * np.where(owned, width, 0.8)
    highest = float(np.max(y, where=np.isfinite(y), initial=0))
    rooted = family.scale == "log" and highest > 2 * float(np.nanmedian(np.nan_to_num(found.bands[0]))) + 5
    with panels(ax) as (one,):
        if rooted:
            root_axis(one, "y", highest)
        if logged := _logged(found.x):
            log_axis(one, "x", found.grid[0], found.grid[-1])
        if len(y) > MOST_POINTS:
            cloud(one, x, y, "#9aa3ad")
        else:
            cloud(one, x[~owned], y[~owned], FAINT)
            for index, look in enumerate(map(series, range(count))):
                cloud(one, x[found.row_curve == index], y[found.row_curve == index], look["color"], look["marker"])
        for index, (mean, lower, upper) in enumerate(found.bands.swapaxes(0, 1)):
            look, name, grid = series(index), label(found.names[index], 20, 1), found.grid + shifts[index]
            if levels:
                one.vlines(grid, lower, upper, color=look["color"], lw=2, zorder=3)
                one.plot(grid, mean, label=name, ms=6.5, mec=INK, zorder=4, **series(index, linestyle=""))
            else:
                one.fill_between(grid, lower, upper, color=look["color"], alpha=0.2, lw=0)
                one.plot(grid, mean, label=name, lw=2, zorder=4, **series(index, marker=""))
        if family.scale == "log" and one.get_ylim()[1] > 3 * highest > 0:  # a band that says nothing
            one.set_ylim(0, 3 * highest)
        if levels:
            level_axis(one, levels)
        response = label(estimate.design.response.name, 34) if not family.has_trials else "Proportion"
        one.set(xlabel=label(found.x.name) + " (log scale)" * bool(logged), ylabel=response + " (√ scale)" * rooted)
        if found.held:
            note = label(f"At {listing(found.held, most=4)}", 64)
            place: Any = {"xycoords": one.xaxis.label, "textcoords": "offset points", "ha": "center", "va": "top"}
            one.annotate(note, (0.5, 0), (0, -3), size=8, color=MUTED, **place)
        if found.by is not None:
            legend_above(one, 4 if max(map(len, found.names)) < 9 else 2, title=label(found.by), alignment="left")
        return figure_of([one])
