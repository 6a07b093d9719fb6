"""Marginal means, their contrasts, and slopes within levels."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dispersio.arrays import Floats, Mask
from dispersio.errors import DispersioError
from dispersio.families.links import LINKS, Link
from dispersio.inference.multiplicity import ADJUSTMENTS, adjusted
from dispersio.inference.prediction import through_link
from dispersio.inference.reference_grid import combinations, label_of, place_of
from dispersio.inference.results import formula_part, gap_notes, noted
from dispersio.inference.wald import checked_choice, checked_level, critical_value, degrees_of_freedom
from dispersio.model import Estimate
from dispersio.model.basis import SATURATED
from dispersio.model.model import MEAN, ZERO

Names = str | Sequence[str] | None
_MOST_PAIRS = 200_000
_AT_ONCE = 2_000_000  # numbers
_RATIOS = {"log": "ratio", "logit": "odds ratio"}
_TITLES = {"tukey": "Tukey's method", "holm": "Holm's method (Bonferroni's for intervals)"}


class _Values(NamedTuple):
    estimate: Floats
    se: Floats
    df: Floats


class Margins:
    """One predictor of a fit, or its slope, in each combination of `specs` within each combination of `by`."""

    def __init__(
        self, estimate: Estimate, specs: Names, by: Names, at: Mapping[str, Any] | None, part: str, slope: str | None
    ) -> None:
        self._estimate, model = estimate, estimate.model
        self._k, self._basis = formula_part(model, part)
        self._specs, self._by, self._slope = _listed(specs), _listed(by), slope
        self._grid = combinations(estimate.design, self._k, [*self._by, *self._specs], at, slope)
        self._link: Link = model.link if self._k == MEAN else LINKS["logit" if self._k == ZERO else "log"]
        self._range = model.family.scale if self._k == MEAN else self._link.name
        count, cells = len(self._grid.matrix), self._grid.cells
        groups = list(zip(*(cells[name] for name in self._by), strict=True)) or [()] * count
        self._size = count // len(set(groups))  # cells in each group
        self._labels = [label_of([cells[name][j] for name in self._specs]) for j in range(self._size)]

    def _values(self, matrix: Floats, offset: Floats | float) -> _Values:
        """Infinite under separation, and NaN where the data say nothing; either way without an error."""
        estimate, basis = self._estimate, self._basis
        values = matrix @ basis.finite(estimate.parameters) + offset
        se = np.linalg.norm(matrix @ estimate.coefficient_root(self._k), axis=1)
        beyond = basis.beyond(matrix.T)
        if basis.engine.bend and (lost := basis.lost(estimate.parameters)) is not None:
            beyond = np.where(matrix[:, 0] == 0, 0, np.copysign(np.inf, matrix[:, 0] * np.sign(lost)))
        df = degrees_of_freedom(estimate, matrix) if self._k == MEAN else np.full(len(matrix), np.inf)
        return _Values(np.where(beyond == 0, values, beyond), np.where(beyond == 0, se, np.nan), df)

    @cached_property
    def _cells(self) -> _Values:
        return self._values(self._grid.matrix, self._grid.offset)

    def _notes(self, found: _Values) -> list[str]:
        model, notes = self._estimate.model, list(self._grid.notes)
        if self._k == MEAN and (model.bases[ZERO] is not None or model.family.truncated):
            before = " before truncation" if model.family.truncated else ""
            notes.append(f"For the count part alone{before}; predict() gives the mean of the whole response.")
        if model.mixed and not model.linear:
            notes.append("For a typical group (random effects of 0).")
        return notes + gap_notes(found.estimate, found.se)

    def means(self, scale: str, level: float) -> pd.DataFrame:
        checked_choice("scale", scale, ("response", "link"))
        found = self._cells
        margin = critical_value(found.df, level) * found.se
        columns = np.array([found.estimate, found.se, found.estimate - margin, found.estimate + margin])
        notes = self._notes(found)
        if scale == "response":
            with np.errstate(all="ignore"):
                columns = through_link(self._link, columns, self._range)
            columns[0, found.estimate == np.inf] = np.inf if self._link.name == "log" else 1.0
        elif self._link.name != "identity":
            notes.append(f"On the {self._link.name} scale.")
        results = {"estimate": columns[0], "se": columns[1], "df": found.df, "lower": columns[2], "upper": columns[3]}
        return noted(_beside(self._grid.cells, results), notes, scale=scale, level=level)

    def slopes(self, level: float) -> pd.DataFrame:
        found = self._cells
        results = _tests(found, "none", checked_level(level), len(found.se), 1)
        notes = [f"The slope is per unit of {self._slope}, on the {self._link.name} scale."]
        if self._link.name in _RATIOS:
            with np.errstate(over="ignore"):
                for name, source in (("percent", "estimate"), ("percent_lower", "lower"), ("percent_upper", "upper")):
                    results[name] = 100 * np.expm1(results[source])
            notes.append(f"percent is the change in the {'odds' if self._link.name == 'logit' else 'mean'} per unit.")
        return noted(_beside(self._grid.cells, results), notes + self._notes(found), level=level)

    def pairs(self, scale: str, adjust: str, level: float, reverse: bool) -> pd.DataFrame:
        checked_choice("adjust", adjust, ADJUSTMENTS)
        size, count = self._size, self._size * (self._size - 1) // 2
        if size < 2:
            raise DispersioError(
                "There is only one mean to compare. Name a factor, or give a covariate's values in at."
            )
        if count * len(self._grid.matrix) // size > _MOST_PAIRS:
            raise DispersioError(f"{size:,} means make too many pairs. Choose levels with at, or use contrast().")
        first, second = np.triu_indices(size, 1)[:: -1 if reverse else 1]
        each, step = np.eye(size), max(1, _AT_ONCE // (self._grid.matrix[::size].size + size))
        weights = (each[first[j : j + step]] - each[second[j : j + step]] for j in range(0, count, step))
        sign = " / " if self._measure(scale) in _RATIOS.values() else " - "
        labels = [f"({text})" if " - " in text or " / " in text else text for text in self._labels]
        names = [labels[a] + sign + labels[b] for a, b in zip(first.tolist(), second.tolist(), strict=True)]
        return self._contrasts(names, weights, scale, adjust, level)

    def custom(self, contrasts: Mapping[str, Any], scale: str, adjust: str, level: float) -> pd.DataFrame:
        checked_choice("adjust", adjust, ADJUSTMENTS[1:])
        if not isinstance(contrasts, Mapping) or not contrasts:
            raise DispersioError('Give contrasts as a dict by name, such as {"b against a": {"a": -1, "b": 1}}.')
        weights = np.array([self._weights(name, given) for name, given in contrasts.items()])
        return self._contrasts(list(map(str, contrasts)), [weights], scale, adjust, level)

    def _weights(self, name: str, given: Any) -> Floats:
        if isinstance(given, Mapping | pd.Series):
            by_level, given = given, [0.0] * self._size
            for key, weight in by_level.items():
                label = label_of(key) if isinstance(key, tuple) else key
                given[place_of(label, self._labels, " by ".join(self._specs))] = weight
        try:
            weights = np.array(given, np.float64)
        except (TypeError, ValueError):
            weights = np.zeros(0)
        if weights.shape != (self._size,) or not np.isfinite(weights).all() or not weights.any():
            raise DispersioError(
                f"The contrast {name!r} needs a number for each of the {self._size} means, or a dict of numbers by "
                "level, and they cannot all be 0."
            )
        return weights

    def _measure(self, scale: str) -> str:
        checked_choice("scale", scale, ("response", "link", "difference"))
        link = self._link.name
        if self._slope is not None and scale == "difference":
            raise DispersioError('Slopes are on the link scale. Use scale="link".')
        if link == "identity":
            return "difference"
        if scale == "link" or self._slope is not None:
            return f"{link} difference"
        return _RATIOS.get(link, "difference") if scale == "response" else "difference"

    def _sums(self, weights: Floats, of_means: bool) -> _Values:
        """Each row of `weights` applied in each group, to the predictor or, with `of_means`, to its inverse link."""
        size, matrix, offset = self._size, self._grid.matrix, self._grid.offset
        cells = self._cells.estimate
        if of_means:  # each mean's tangent: the delta method
            eta = np.nan_to_num(cells, posinf=SATURATED, neginf=-SATURATED)
            matrix = matrix * np.where(np.isfinite(cells), self._link.slope(eta), 0)[:, None]
            offset = self._link.inverse(eta) - matrix @ self._basis.finite(self._estimate.parameters)
        blocks = matrix.reshape(-1, size, matrix.shape[1])
        combined = weights @ blocks
        combined[np.abs(combined) < 1e-9 * (np.abs(weights) @ np.abs(blocks))] = 0  # what cancels must do so exactly
        found = self._values(combined.reshape(-1, matrix.shape[1]), (offset.reshape(-1, size) @ weights.T).ravel())

        def involves(chosen: Mask, by: Mask) -> Mask:
            return np.asarray((chosen.reshape(-1, size) @ by.T).ravel())

        if of_means:
            found.estimate[involves(np.isnan(cells), weights != 0)] = np.nan
            found.se[involves(~np.isfinite(cells), weights != 0)] = np.nan
        elif np.isinf(cells).any():  # one infinity less another: the data do not say which is the greater
            high, low = cells == np.inf, cells == -np.inf
            up, down = (involves(high, side > 0) | involves(low, side < 0) for side in (weights, -weights))
            found.estimate[up & down & np.isinf(found.estimate)] = np.nan
        return found

    def _contrasts(
        self, names: list[str], batches: Iterable[Floats], scale: str, adjust: str, level: float
    ) -> pd.DataFrame:
        """`batches` hold a row of weights for each name."""
        measure, grid, size = self._measure(scale), self._grid, self._size
        sums = [self._sums(weights, measure == "difference" and self._link.name != "identity") for weights in batches]
        by_group = [np.reshape(batch, (3, len(grid.matrix) // size, -1)) for batch in sums]
        found = _Values(*np.concatenate(by_group, axis=2).reshape(3, -1))
        results = _tests(found, adjust, checked_level(level), len(names), size)
        if measure in _RATIOS.values():
            with np.errstate(over="ignore"):
                results |= {name: np.exp(results[name]) for name in ("estimate", "lower", "upper")}
            results["se"] = results["se"] * results["estimate"]
        keys = {name: np.repeat(grid.cells[name][::size], len(names)).tolist() for name in self._by}
        what = f"the slopes in {self._slope}" if self._slope else "the means"
        notes = [f"Each estimate is {'an' if measure[0] in 'oi' else 'a'} {measure} of {what}."]
        if adjust != "none" and len(names) > 1:
            within = f" within each {' and '.join(self._by)}" if self._by else ""
            title = _TITLES.get(adjust, "Bonferroni's method")
            notes.append(f"P-values and intervals are adjusted{within} by {title}.")
        columns = _beside(keys, {"contrast": names * (len(grid.matrix) // size), **results})
        return noted(columns, notes + self._notes(found), measure=measure, adjust=adjust, level=level)


def _listed(names: Names) -> list[str]:
    return [] if names is None else list(names) if isinstance(names, list | tuple) else [str(names)]


def _beside(keys: dict[str, Any], results: dict[str, Any]) -> dict[str, Any]:
    """A predictor named like a result's column, as `df` may be, gets a trailing underscore."""
    return {name + "_" * (name in results): values for name, values in keys.items()} | results


def _tests(found: _Values, adjust: str, level: float, family_size: int, means: int) -> dict[str, Floats]:
    with np.errstate(invalid="ignore", divide="ignore"):
        statistic = found.estimate / found.se
    p_value, critical = np.empty((2, len(statistic)))
    for first in range(0, len(statistic), family_size):
        own = slice(first, first + family_size)
        pairs = int((~np.isnan(statistic[own])).sum())
        compared = min(means, int(np.ceil((1 + np.sqrt(1 + 8 * pairs)) / 2)))  # without means that have no error
        p_value[own], critical[own] = adjusted(statistic[own], found.df[own], adjust, level, compared)
    ends = {"lower": found.estimate - critical * found.se, "upper": found.estimate + critical * found.se}
    return {
        "estimate": found.estimate,
        "se": found.se,
        "df": found.df,
        "statistic": statistic,
        "p_value": p_value,
    } | ends
