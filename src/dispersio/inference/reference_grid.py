"""The combinations of coefficients behind marginal means: chosen predictors vary, and the rest are averaged or held."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dispersio.arrays import Floats
from dispersio.errors import DispersioError
from dispersio.formula import Design, Part, Predictor
from dispersio.formula.terms import column_names
from dispersio.model.model import MEAN, ZERO
from dispersio.tables.wording import listing, quoted_listing, shown, suggestion

_MOST_NUMBERS = 50_000_000
_STEP = 1e-5


@dataclass(frozen=True, slots=True)
class Axis:
    labels: list[Any]
    values: Any  # an array: what stands for each label in new data


@dataclass(frozen=True, slots=True)
class Combinations:
    """A linear predictor, or its slope, in each cell. The last predictor named changes fastest."""

    cells: dict[str, list[Any]]  # each named predictor's value in each cell
    matrix: Floats  # (cell, coefficient)
    offset: Floats
    notes: list[str]


def combinations(
    design: Design, k: int, names: Sequence[str], at: Mapping[str, Any] | None, slope: str | None = None
) -> Combinations:
    """Factors not named are averaged with equal weights, and covariates are at their means, unless set by `at`."""
    predictors, at = design.predictors(), {} if at is None else at
    if not isinstance(at, Mapping):
        raise DispersioError(f'at is a dict of values, such as {{"size": [20, 30]}}; not a {type(at).__name__}.')
    formula = design.plan.mean if k == MEAN else design.plan.zero if k == ZERO else design.plan.dispersion
    assert formula is not None
    used = [name for name in column_names([*formula.fixed.variables, *formula.offset_calls]) if name in predictors]
    for name in (*names, *at, *([] if slope is None else [slope])):
        if name not in used:
            known = f"Its columns are {quoted_listing(used)}." if used else "It has none."
            raise DispersioError(
                f"{shown(str(name))} is not a column in the fixed terms of {formula.text}."
                f"{suggestion(str(name), used)} {known}"
            )
    if len(set(names)) < len(names):
        raise DispersioError(f"Name each predictor once, not as in {listing(names)}.")
    axes = {name: _axis(predictor, at.get(name), name == slope) for name, predictor in predictors.items()}
    uses = {node.text: column_names([node]) for node in formula.fixed.variables}
    grid = _Grid(design, k, list(names), uses, column_names(formula.offset_calls))
    if slope is None:
        matrix, offset = grid.averages(axes)
    else:
        matrix, offset = grid.slopes(axes, predictors[slope])
    labels = list(itertools.product(*(axes[name].labels for name in names)))
    cells = {name: [cell[j] for cell in labels] for j, name in enumerate(names)}
    others = [name for name in used if name not in names]
    averaged = [name for name in others if len(axes[name].labels) > 1]
    held = [f"{name} = {_text(axes[name].labels[0])}" for name in others if name not in averaged]
    notes = [f"Averaged over {listing(averaged, most=30)}, with equal weights."] * bool(averaged)
    return Combinations(cells, matrix, offset, notes + [f"At {listing(held, most=30)}."] * bool(held))


def _text(label: Any) -> str:
    return f"{label:.6g}" if isinstance(label, float) else str(label)


def label_of(values: Sequence[Any]) -> str:
    return " ".join(map(_text, values))


def _axis(predictor: Predictor, chosen: Any, differentiated: bool) -> Axis:
    name, levels, values = predictor.name, predictor.levels, predictor.values
    wanted = (
        None if chosen is None else list(chosen) if np.iterable(chosen) and not isinstance(chosen, str) else [chosen]
    )
    if wanted is not None and not wanted:
        raise DispersioError(f"at gives no value for {name}. Give one or more.")
    if levels is not None:
        if differentiated:
            raise DispersioError(f"{name} is a factor, so it has no slope. Compare its levels with pairs().")
        places = list(range(len(levels))) if wanted is None else [place_of(item, levels, name) for item in wanted]
        return Axis([levels[j] for j in places], values[places])
    if wanted is None:
        low, high = values.min(), values.max()
        # As in emmeans, a column with two values is an indicator, and nothing lies at its mean.
        indicator = low < high and not (differentiated or predictor.offset_only) and np.isin(values, (low, high)).all()
        wanted = [low, high] if indicator else [values.mean()]
    try:
        numbers = np.array(wanted, np.float64)
    except (TypeError, ValueError):
        numbers = np.array(np.nan)
    if numbers.ndim != 1 or not np.isfinite(numbers).all():
        raise DispersioError(f"{name} is a covariate, so at takes finite numbers for it; not {chosen!r}.")
    return Axis(numbers.tolist(), numbers)


def place_of(item: Any, labels: Sequence[str], name: str) -> int:
    for text in (str(item), _text(item), str(item).upper() if isinstance(item, bool | np.bool_) else None):
        if text in labels:
            return labels.index(text)
    raise DispersioError(f"{name} has no level {shown(str(item))}. Its levels are {quoted_listing(labels)}.")


@dataclass(frozen=True, slots=True)
class _Grid:
    design: Design
    k: int
    names: list[str]
    uses: dict[str, tuple[str, ...]]  # the columns in each expression
    offset_uses: tuple[str, ...]

    def _part(self, design: Any) -> Part:
        part: Part = (design.mean, design.zero, design.dispersion)[self.k]
        return part

    def averages(self, axes: dict[str, Axis]) -> tuple[Floats, Floats]:
        """Each term is averaged over its own factors alone, so the grid of all factors is never built."""
        cells, fitted = math.prod(len(axes[name].values) for name in self.names), self._part(self.design)
        parts: dict[tuple[str, ...], Part] = {}

        def part_over(columns: set[str]) -> Part:
            over = tuple(n for n, axis in axes.items() if n in columns and n not in self.names and len(axis.values) > 1)
            if over not in parts:
                parts[over] = self._replay(axes, [*self.names, *over]) if axes else _first_row(fitted)
            return parts[over]

        blocks = []
        for term in fitted.terms:
            rows = part_over({name for text in term.factors for name in self.uses[text]}).matrix[term.columns]
            blocks.append(rows.reshape(len(rows), cells, -1).mean(axis=2))
        offset = part_over(set(self.offset_uses)).offset
        matrix = np.vstack([np.zeros((0, cells)), *blocks]).T
        return matrix, np.zeros(cells) if offset is None else offset.reshape(cells, -1).mean(axis=1)

    def _replay(self, axes: dict[str, Axis], varying: list[str]) -> Part:
        shape = [len(axes[name].values) for name in varying]
        count = math.prod(shape)
        if count * len(self._part(self.design).names) > _MOST_NUMBERS:
            raise DispersioError(f"{listing(varying)} have {count:,} combinations: too many. Choose levels with at.")
        places = dict(zip(varying, np.indices(shape).reshape(len(shape), count), strict=True))
        table = {name: axis.values[places.get(name, np.zeros(count, int))] for name, axis in axes.items()}
        return self._part(self.design.replay(table, groups=False))

    def slopes(self, axes: dict[str, Axis], covariate: Predictor) -> tuple[Floats, Floats]:
        """By central differences."""
        axis, spread = axes[covariate.name], float(covariate.values.std()) or 1.0
        nearest = float(np.abs(axis.values).min())
        step = _STEP * (min(spread, nearest) if nearest > 1e-6 * spread else spread)  # log(x) bends near 0
        above, below = (
            self.averages(axes | {covariate.name: Axis(axis.labels, axis.values + h)}) for h in (step, -step)
        )
        return (above[0] - below[0]) / (2 * step), (above[1] - below[1]) / (2 * step)


def _first_row(part: Part) -> Part:
    """For a model with no predictors, all of whose rows are alike."""
    return Part(part.names, part.matrix[:, :1], part.terms, None if part.offset is None else part.offset[:1], ())
