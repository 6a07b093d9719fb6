"""A made-up design with known parameters and known faults."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from dispersio.arrays import Ints
from dispersio.errors import DispersioError
from dispersio.families.links import LINKS
from dispersio.families.registry import FAMILIES
from dispersio.model import Distribution
from dispersio.studies import predictors as made
from dispersio.studies.settings import (
    ANY,
    RANGES,
    Grid,
    checked_name,
    checked_table,
    combinations,
    level_count,
    refuse_too_many_rows,
)
from dispersio.studies.truth import Sample, overdispersed, pivot, plain_family, remedies, responses
from dispersio.tables.memory import require_memory
from dispersio.tables.wording import shown


@dataclass(frozen=True, repr=False)
class Scenario:
    """How to make up data. Any number may be a list, or `{"from": a, "to": b, "steps": n}`: a study tries each.

    Effects and SDs are on the log scale, or on the logit scale for proportions.

    Args:
        name: Its label in the results.
        groups: The number of groups. With 1 there is no random effect.
        group_size: The mean number of rows in a group.
        imbalance: The coefficient of variation of the groups' sizes. The total stays fixed.
        trials: Makes the response successes out of so many trials.
        predictors: By name: `{"mean": 0, "sd": 1}`, `{"low": 0, "high": 1}`, `{"levels": ["a", "b"]}` or
            `{"values": [0, 1, 2]}`. Add `"per": "group"` for one value a group. By default a standard normal `x`.
        intercept: The linear predictor where every predictor is 0.
        slope: The true value of `term`. By default its value in `effects`, or 0.
        effects: Other coefficients under R's names, such as `{"dose": 0.2, "dose:sexmale": 0.1}`.
        term: The coefficient that a study follows. By default the first.
        group_sd: The SD of the groups' intercepts.
        slope_sd: The SD of the groups' slopes for `term`.
        noise: The SD of normal noise on each row's linear predictor.
        zero_inflation: The probability that a response becomes 0.
        aggregation: The negative binomial k, or the beta-binomial φ. Smaller is more clumped.
        response: The name of the response. By default `count`, or `successes`.
        group: The name of the grouping column.
    """

    name: str = "scenario"
    groups: Grid = 10
    group_size: Grid = 20
    imbalance: Grid = 0.0
    trials: Grid = None
    predictors: Mapping[str, Mapping[str, Any]] = field(default_factory=lambda: {"x": {}})
    intercept: Grid = 1.0
    slope: Grid = None
    effects: Mapping[str, Grid] = field(default_factory=dict)
    term: str | None = None
    group_sd: Grid = 0.5
    slope_sd: Grid = 0.0
    noise: Grid = 0.0
    zero_inflation: Grid = 0.0
    aggregation: Grid = math.inf
    response: str | None = None
    group: str = "group"

    def __post_init__(self) -> None:
        checked_name("The name of a scenario", self.name)
        given = {name: getattr(self, name) for name in RANGES}
        optional = [name for name in ("trials", "slope") if given[name] is None]
        checked = {name: RANGES[name].grid(name, value) for name, value in given.items() if name not in optional}
        specs, effects = checked_table("predictors", self.predictors), checked_table("effects", self.effects)
        checked["predictors"] = {name: made.checked_predictor(name, spec) for name, spec in specs.items()}
        checked["effects"] = {name: ANY.grid(f"effects.{name}", value) for name, value in effects.items()}
        for name, value in checked.items():
            object.__setattr__(self, name, value)
        self._check_names()
        rows = int(np.max(self.groups)) * int(np.max(self.group_size))
        refuse_too_many_rows(rows)
        require_memory(8 * rows * (len(specs) + 6), "A data set", "Use fewer or smaller groups.")

    def _check_names(self) -> None:
        if not self.predictors:
            raise DispersioError('A scenario needs a predictor, such as predictors={"x": {"mean": 0, "sd": 1}}.')
        if self.term is not None:
            checked_name("term", self.term)
        if self.response is not None:
            made.checked_column("response", self.response)
        names = [self._response, made.checked_column("group", self.group), *self.predictors]
        names += ["trials"] * (self.trials is not None)
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise DispersioError(f"Two columns would be called {shown(twice)}. Rename one.")
        if self.slope is not None and self.tested in self.effects:
            raise DispersioError(f"Both slope and effects give the value of {shown(self.tested)}. Keep one.")
        (name, _), *others = self._parts[self.tested]
        if np.max(self.slope_sd) and (others or self.predictors[name]["per"] == "group"):
            raise DispersioError("slope_sd needs a term that is one predictor and varies within groups.")

    def __repr__(self) -> str:
        usual = Scenario().to_dict()
        changed = (f"{name}={value!r}" for name, value in self.to_dict().items() if value != usual[name])
        return f"Scenario({', '.join(changed)})"

    def to_dict(self) -> dict[str, Any]:
        """The keywords that make this scenario."""
        return {setting.name: getattr(self, setting.name) for setting in fields(self)}

    def _numbers(self) -> dict[str, Grid]:
        """Every setting that can be a list, under a flat name."""
        numbers = {name: getattr(self, name) for name in RANGES if getattr(self, name) is not None}
        numbers["slope"] = numbers.get("slope", self.effects.get(self.tested, 0.0))
        numbers |= {f"effects.{name}": value for name, value in self.effects.items() if name != self.tested}
        for name, spec in self.predictors.items():
            numbers |= {f"predictors.{name}.{key}": value for key, value in spec.items() if key in made.NUMBERS}
        return numbers

    @property
    def varied(self) -> list[str]:
        """The settings that are lists. From one level to the next, the first changes fastest."""
        return [name for name, value in self._numbers().items() if isinstance(value, tuple)]

    @property
    def level_count(self) -> int:
        return level_count(self._numbers())

    def levels(self) -> Iterator["Scenario"]:
        """A scenario with single values for each point of the grid."""
        numbers = self._numbers()
        for point in combinations(numbers):
            at = numbers | point
            own: dict[str, Any] = {name: at.get(name) for name in RANGES}
            effects = {name: at[f"effects.{name}"] for name in self.effects if name != self.tested}
            predictors = {
                name: {key: at.get(f"predictors.{name}.{key}", value) for key, value in spec.items()}
                for name, spec in self.predictors.items()
            }
            yield replace(self, **own, effects=effects, predictors=predictors)

    @property
    def rows(self) -> int:
        return int(self.groups * self.group_size)

    @cached_property
    def tested(self) -> str:
        return self.term or next(iter(made.coefficient_names(self.predictors)))

    @cached_property
    def _parts(self) -> dict[str, list[tuple[str, int | None]]]:
        names, order = made.coefficient_names(self.predictors), list(self.predictors)
        return {name: made.parts_of(name, names, order) for name in (self.tested, *self.effects)}

    @property
    def _response(self) -> str:
        return self.response or ("count" if self.trials is None else "successes")

    @property
    def formula(self) -> str:
        """Of the true model, without its overdispersion."""
        left = self._response if self.trials is None else f"cbind({self._response}, trials - {self._response})"
        products = (" * ".join(name for name, _ in parts) for parts in self._parts.values() if len(parts) > 1)
        terms = [*self.predictors, *dict.fromkeys(products)]
        if np.max(self.groups) > 1:
            slope = f" + {self._parts[self.tested][0][0]}" if np.max(self.slope_sd) else ""
            terms.append(f"(1{slope} | {self.group})")
        return f"{left} ~ {' + '.join(terms)}"

    def values(self) -> dict[str, float]:
        return self._numbers() | ({"group_sd": math.nan} if self.groups == 1 else {})

    def plain_model(self) -> dict[str, Any]:
        return {"formula": self.formula, "family": plain_family(self.trials is not None)}

    def matched_model(self) -> dict[str, Any]:
        if self.trials == 1:  # one trial cannot be overdispersed
            return self.plain_model()
        return self.plain_model() | remedies(self.trials is not None, self.noise, self.zero_inflation, self.aggregation)

    def draw(self, rng: np.random.Generator, twin: bool = False) -> list[Sample]:
        codes, values = self._group_codes(rng), self._numbers()
        columns = made.draw_predictors(self.predictors, rng, codes)
        tested = made.column_of(self._parts[self.tested], columns)
        eta = self.intercept + values["slope"] * tested
        for name in self.effects:
            if name != self.tested:
                eta += self.effects[name] * made.column_of(self._parts[name], columns)
        if self.groups > 1:
            intercepts, slopes = rng.standard_normal((2, self.groups))
            eta += self.group_sd * intercepts[codes] + self.slope_sd * slopes[codes] * tested

        family = FAMILIES[plain_family(self.trials is not None)]
        rows = Distribution(family, LINKS[family.scale], np.array([float(self.trials or 1)]), eta, None, ())
        rows = overdispersed(rows, self.noise, self.zero_inflation, self.aggregation)
        drawn = responses(rows, rng, values["slope"] * (tested - pivot(tested)) if twin else None)

        for name, spec in self.predictors.items():
            if "levels" in spec:
                columns[name] = pd.Categorical.from_codes(columns[name], spec["levels"])
        columns = {self.group: codes + 1} | columns
        if self.trials is not None:
            columns["trials"] = np.full(len(codes), self.trials)
        return [Sample(columns | {self._response: y.astype(np.int64)}) for y in drawn]

    def _group_codes(self, rng: np.random.Generator) -> Ints:
        sizes = np.full(self.groups, self.group_size)
        if self.imbalance > 1e-6:  # every group keeps a row, and the others are shared out unevenly
            shares = np.cumsum(rng.gamma(self.imbalance**-2, size=self.groups) + 1e-300)
            sizes = 1 + np.diff(np.rint(shares / shares[-1] * (self.rows - self.groups)).astype(np.int64), prepend=0)
        return np.repeat(np.arange(self.groups), sizes)
