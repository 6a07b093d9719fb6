"""A scenario that takes its design and its truth from a fit."""

import hashlib
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dispersio.arrays import Floats, Ints
from dispersio.errors import DispersioError
from dispersio.formula import RandomTerm, build_design
from dispersio.model import Distribution, Estimate
from dispersio.model.basis import INTERCEPT
from dispersio.model.effects import Effects, by_row, is_olre
from dispersio.model.fitting import settings_of
from dispersio.model.model import MEAN, ZERO
from dispersio.model.predictors import distribution_at
from dispersio.studies.measuring import group_sd
from dispersio.studies.resizing import Layout, layout_of
from dispersio.studies.settings import (
    RANGES,
    Grid,
    checked_name,
    checked_table,
    combinations,
    level_count,
    refuse_too_many_rows,
)
from dispersio.studies.truth import Sample, aggregated_family, overdispersed, pivot, plain_family, remedies, responses
from dispersio.tables import Column, Factor, as_table
from dispersio.tables.table import Key
from dispersio.tables.wording import quoted_listing, shown, suggestion

SOURCES = ("noise", "zero_inflation", "aggregation")
_NUMBERS = ("groups", "group_size", "slope", *SOURCES)


@dataclass(frozen=True, eq=False)
class FittedTruth:
    """One level. It holds copies of the columns used and not the user's table, since workers are sent it."""

    columns: dict[Key, Column]
    learned: Mapping[str, Any]
    baselines: dict[str, str]
    layout: Layout
    fixed: Distribution  # of the fit's rows, without the groups' effects
    terms: list[Effects]  # without an OLRE
    parameters: Floats
    tested: str
    centred: Floats  # the column of `tested`, less its pivot
    pivot: float
    fitted: dict[str, float]  # the fit's own intercept, slope and group SD
    plain: dict[str, Any]
    as_fitted: dict[str, Any]
    changes: dict[str, Any]

    @property
    def group(self) -> str | None:
        return self.layout.group

    @property
    def rows(self) -> int:
        return self.layout.expected_rows(self.changes.get("groups"), self.changes.get("group_size"))

    def values(self) -> dict[str, float]:
        values = self.fitted | self.changes
        moved = values["intercept"] - (values["slope"] - self.fitted["slope"]) * self.pivot
        return values | {"intercept": values["slope"] if self.tested == INTERCEPT[0] else moved}

    def plain_model(self) -> dict[str, Any]:
        return dict(self.plain)

    def matched_model(self) -> dict[str, Any]:
        changed = remedies(self.fixed.family.has_trials, *map(self.changes.get, SOURCES))
        if "olre" in changed:  # the formula may spell out an OLRE of its own
            changed |= {"formula": self.plain["formula"], "quadrature": None}
        return self.as_fitted | changed

    def draw(self, rng: np.random.Generator, twin: bool = False) -> list[Sample]:
        everyone = np.zeros(len(self.centred))
        table = as_table({name: everyone for name, _ in self.columns}).holding(self.columns, self.learned)
        rows: Ints = np.arange(len(everyone))
        sources = [term.source for term in self.terms]
        if "groups" in self.changes or "group_size" in self.changes:
            sizes = self.changes.get("groups"), self.changes.get("group_size")
            rows, relabelled = self.layout.resized(rng, *sizes, self.columns, self.centred)
            table = table.take(rows).holding(relabelled, self.learned)
            design = build_design(self.as_fitted["formula"], table, zi=self.as_fitted["zi"])
            random = {MEAN: design.mean.random, ZERO: design.zero.random if design.zero else ()}
            sources = [_regrouped(term.source, random[term.predictor], rows) for term in self.terms]

        def taken(values: Floats) -> Floats:
            return values[rows] if len(values) > 1 else values

        fixed, slope, centred = self.fixed, self.values()["slope"], self.centred[rows]
        linear: list[Any] = [fixed.eta[rows] + (slope - self.fitted["slope"]) * centred, None]
        linear[ZERO] = None if fixed.zero is None else taken(fixed.zero)
        for term, source in zip(self.terms, sources, strict=True):
            effects = replace(term, source=source).draw(rng, self.parameters, 1)[0]
            linear[term.predictor] = linear[term.predictor] + by_row(source, effects)
        shapes = tuple(map(taken, fixed.shape_predictors))
        given = replace(fixed, size=taken(fixed.size), eta=linear[MEAN], zero=linear[ZERO], shape_predictors=shapes)
        given = overdispersed(given, *map(self.changes.get, SOURCES))
        return [Sample(table, y, self.baselines) for y in responses(given, rng, slope * centred if twin else None)]


def _regrouped(old: RandomTerm, candidates: Iterable[RandomTerm], rows: Ints) -> RandomTerm:
    """The term's own columns for these rows, in the new table's groups."""
    new = next(term for term in candidates if (term.group, term.gaps is None) == (old.group, old.gaps is None))
    return replace(new, names=old.names, matrix=None if old.matrix is None else old.matrix[:, rows])


class FittedScenario:
    """The fit's rows and estimates. `groups`, `group_size`, `slope` and each source of overdispersion can change."""

    name = "fitted"

    def __init__(self, estimate: Estimate, settings: Mapping[str, Any]) -> None:
        given = checked_table("a study of a fit", settings, (*_NUMBERS, "term", "group"))
        given = {name: value for name, value in given.items() if value is not None}
        self._grid: dict[str, Grid] = {name: RANGES[name].grid(name, given[name]) for name in _NUMBERS if name in given}
        self.varied = [name for name, value in self._grid.items() if isinstance(value, tuple)]
        self.level_count = level_count(self._grid)
        self._table, model, design = estimate.design.table, estimate.model, estimate.design
        _refuse_unusable(estimate, given)
        layout = layout_of(design, given.get("group"), resized="groups" in given or "group_size" in given)
        if "groups" in given and (layout.group is None or np.min(self._grid["groups"]) < 2):
            raise DispersioError(
                "groups needs a fit with a random effect, and is at least 2. Without one, group_size is the "
                "number of rows."
            )

        found = estimate.coefficients()
        tested = _tested(estimate, given.get("term"))
        column = design.mean.matrix[found.names.index(tested)]
        coefficients = dict(zip(found.names, found.values.tolist(), strict=True))
        centre = pivot(column) if INTERCEPT[0] in coefficients else 0.0
        fitted = {"intercept": coefficients.get(INTERCEPT[0], math.nan), "slope": coefficients[tested]}
        fitted["group_sd"] = group_sd(estimate, layout.group)

        columns, as_fitted = dict[Key, Column](), settings_of(estimate)
        if design.weights is not None:
            as_fitted["weights"] = design.weights_name or "(weights)"
            columns[as_fitted["weights"], False] = design.weights
        fixed = distribution_at(model, estimate.parameters, [None] * len(model.terms))
        self._truth = FittedTruth(
            columns,
            dict(self._table.learned),
            {text: levels[0] for text, levels in design.factors.items()},
            layout,
            replace(fixed, olre_sd=estimate.olre_sd),
            [term for term in model.terms if not term.is_olre],
            estimate.parameters,
            tested,
            column - centre,
            centre,
            fitted,
            _without_overdispersion(estimate, as_fitted),
            as_fitted,
            {},
        )
        self.include(design.plan.uses)

    def include(self, keys: Iterable[Key]) -> None:
        """Carry these columns of the fit's table too. One that it lacks is reported when a model asks for it."""
        columns = self._truth.columns
        for key in keys:
            if key not in columns and key[0] in self._table:
                columns[key] = self._table.column(*key)

    def levels(self) -> Iterator[FittedTruth]:
        for point in combinations(self._grid):
            truth = replace(self._truth, changes=self._grid | point)
            refuse_too_many_rows(truth.rows)
            yield truth

    def to_dict(self) -> dict[str, Any]:
        """Enough to tell this scenario from any other."""
        truth, digest = self._truth, hashlib.sha256()
        for key, column in sorted(truth.columns.items()):
            is_factor = isinstance(column, Factor)
            digest.update(repr((key, is_factor and column.levels)).encode())  # type: ignore[union-attr]
            digest.update(np.asarray(column.codes if isinstance(column, Factor) else column, np.float64).tobytes())
        digest.update(truth.parameters.tobytes())
        own = {"name": self.name, "fit": truth.as_fitted, "fingerprint": digest.hexdigest()}
        return own | {"term": truth.tested, "group": truth.group} | self._grid


def _refuse_unusable(estimate: Estimate, given: Mapping[str, Any]) -> None:
    family = estimate.model.family
    if family.quasi:
        remedy = aggregated_family(True) if family.has_trials else "nbinom1"
        raise DispersioError(f'A quasi family has no distribution to draw from. Use family="{remedy}".')
    if not estimate.converged:
        raise DispersioError("This fit did not converge, so its estimates cannot serve as the truth. Simplify it.")
    if estimate.model.observed.weights is not None:
        raise DispersioError(
            "This fit's weights make a row stand for several, which one simulated response cannot. Fit the table "
            "with a row for each observation."
        )
    if (family.support not in ("count", "successes") or estimate.model.binary) and given.keys() & SOURCES:
        raise DispersioError(
            f"{min(given.keys() & SOURCES)} applies to untruncated counts and to proportions of several trials. "
            "Leave it out for this fit."
        )


def _tested(estimate: Estimate, term: Any) -> str:
    found = estimate.coefficients()
    usable = [name for name, se in zip(found.names, found.se, strict=True) if 0 < se < math.inf]
    if not usable:
        raise DispersioError("This fit has no coefficient with a finite estimate for a study to follow.")
    if term is None:
        return next((name for name in usable if name != INTERCEPT[0]), usable[0])
    if checked_name("term", term) not in usable:
        fault = "has no finite estimate" if term in found.names else "is no coefficient of this fit"
        raise DispersioError(f"{shown(term)} {fault}.{suggestion(term, usable)} Choose from {quoted_listing(usable)}.")
    return str(term)


def _without_overdispersion(estimate: Estimate, settings: dict[str, Any]) -> dict[str, Any]:
    family, formula = estimate.model.family, estimate.design.plan.mean
    if family.support not in ("count", "successes"):
        return dict(settings)
    olres = {term.group for term in estimate.design.mean.random if is_olre(term)}
    text = formula.rebuild(random=[bar.text for bar in formula.bars if bar.group not in olres])
    kept = {key: settings[key] for key in ("link", "weights")}
    return {"formula": text if olres else formula.text, "family": plain_family(family.has_trials)} | kept
