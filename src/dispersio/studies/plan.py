"""A study before it runs: its levels, their models, and the chunks that the work falls into."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dispersio.errors import DispersioError
from dispersio.formula import parse
from dispersio.model.export import plain
from dispersio.model.options import family_named
from dispersio.resample.bootstrap import MOST_REPLICATES
from dispersio.studies.fitted import FittedScenario, FittedTruth
from dispersio.studies.measuring import FIELDS, Cell, Trial
from dispersio.studies.models import Spec, applies, checked_models, columns_of, keywords_for, usual_models
from dispersio.studies.scenario import Scenario
from dispersio.studies.settings import MOST_LEVELS, Range, checked_name, described
from dispersio.studies.truth import Truth
from dispersio.tables.memory import require_memory
from dispersio.tables.wording import shown

MOST_FITS = 20_000_000
_CHUNK_ROWS, _LARGEST_CHUNK, _ATTEMPTS = 25_000, 25, 8


@dataclass(frozen=True, eq=False)
class Plan:
    title: str
    cells: list[Cell]
    varied: dict[str, list[str]]  # by scenario
    replicates: int
    seed: int
    alpha: float
    settings: dict[str, Any]  # JSON values: two studies with the same settings give the same files
    cautions: tuple[str, ...] = ()

    def chunks(self) -> Iterator[tuple[Cell, range]]:
        """They depend on the settings alone, so that another machine can resume them."""
        for cell in self.cells:
            size = max(1, min(_CHUNK_ROWS // cell.truth.rows, _LARGEST_CHUNK))
            for first in range(0, self.replicates, size):
                yield cell, range(first, min(first + size, self.replicates))


def make_plan(
    scenarios: Sequence[Scenario | FittedScenario],
    seed: int,
    *,
    models: Any = None,
    replicates: int = 100,
    alpha: float = 0.05,
    false_positives: bool = True,
    title: str = "Simulation study",
) -> Plan:
    names = [scenario.name for scenario in scenarios]
    if not names or len(set(names)) < len(names):
        raise DispersioError("A study needs one scenario or more, each with a name of its own.")
    if not isinstance(false_positives, bool):
        raise DispersioError(f"false_positives is true or false; not {described(false_positives)}.")
    replicates = Range(1, MOST_REPLICATES, whole=True).number("replicates", replicates)
    alpha, title = Range(1e-9, 0.5).number("alpha", alpha), checked_name("title", title)
    if (count := sum(scenario.level_count for scenario in scenarios)) > MOST_LEVELS:
        raise DispersioError(f"The study has {count:,} levels; the limit is {MOST_LEVELS:,}. Vary fewer settings.")
    _refuse_too_many(count * replicates)
    specs = {} if models is None else checked_models(models, names)
    levels: dict[str, list[Truth]] = {scenario.name: list(scenario.levels()) for scenario in scenarios}
    specs = specs or _usual(levels)
    _refuse_too_many(
        replicates * sum(len(levels[name]) * applies(spec, name) for name in names for spec in specs.values())
    )

    cells = []
    for s, scenario in enumerate(scenarios):
        for k, truth in enumerate(levels[scenario.name]):
            own = {name: _keywords(name, spec, truth) for name, spec in specs.items() if applies(spec, scenario.name)}
            cells.append(Cell(scenario.name, k + 1, (s, k), truth, own, seed, false_positives))
            if isinstance(scenario, FittedScenario):
                scenario.include(key for keywords in own.values() for key in columns_of(keywords))

    settings = {"title": title, "replicates": replicates, "seed": seed, "alpha": alpha}
    settings |= {"false_positives": false_positives, "models": specs}
    settings["scenarios"] = [scenario.to_dict() for scenario in scenarios]
    varied = {scenario.name: scenario.varied for scenario in scenarios}
    return Plan(title, cells, varied, replicates, seed, alpha, plain(settings))


def _refuse_too_many(fits: int) -> None:
    if fits > MOST_FITS:
        raise DispersioError(f"The study has at least {fits:,} fits; the limit is {MOST_FITS:,}. Use fewer replicates.")
    require_memory(32 * len(FIELDS) * fits, f"The results of {fits:,} fits", "Use fewer replicates or levels.")


def _usual(levels: dict[str, list[Truth]]) -> dict[str, Spec]:
    users: dict[str, list[str]] = {}
    for scenario, truths in levels.items():
        for name in usual_models(truths, binary=any(map(_is_binary, truths))):
            users.setdefault(name, []).append(scenario)
    specs = checked_models(list(users), list(levels))
    return {name: spec | {"scenarios": users[name]} for name, spec in specs.items()}


def _is_binary(truth: Truth) -> bool:
    if isinstance(truth, FittedTruth):
        return truth.fixed.family.has_trials and bool(np.max(truth.fixed.size) <= 1)
    return truth.values().get("trials") == 1


def _keywords(name: str, spec: Spec, truth: Truth) -> Spec:
    try:
        keywords = keywords_for(spec, truth)
        columns_of(keywords)
    except DispersioError as error:
        raise DispersioError(f"The model {shown(name)} cannot be used. {error}") from None
    if isinstance(truth, FittedTruth):  # its simulated response stands in for the formula's, so it must mean the same
        same_response = parse(keywords["formula"]).response == parse(truth.plain["formula"]).response
        if not same_response or family_named(keywords["family"]).has_trials != truth.fixed.family.has_trials:
            raise DispersioError(
                f"The model {shown(name)} must keep the fit's response, and have trials only if the fit has."
            )
    return keywords


def rehearse(plan: Plan) -> float:
    """Refuse a model that cannot be fitted at either end of a scenario. Returns a guess at the study's seconds.

    It also compiles the engine, once, before any worker needs it.
    """
    seconds = 0.0
    for scenario in plan.varied:
        cells = [cell for cell in plan.cells if cell.scenario == scenario]
        for name in cells[0].models:
            _try(cells[0], name)
            began = time.thread_time()
            _try(cells[-1], name)
            shares = sum(min(cell.truth.rows / cells[-1].truth.rows, 100) for cell in cells)
            seconds += (time.thread_time() - began) * shares * plan.replicates
    return seconds


def _try(cell: Cell, name: str) -> None:
    """Several data sets, since one may be unlucky: all zeros, say."""
    for replicate in range(_ATTEMPTS if cell.truth.rows < _CHUNK_ROWS else 2):
        try:
            Trial(cell, replicate).measure(name, strict=True)
            return
        except DispersioError as error:
            cause = error
    where = f"level {cell.level} of the scenario {shown(cell.scenario)}"
    raise DispersioError(f"The model {shown(name)} cannot be fitted at {where}. {cause}")
