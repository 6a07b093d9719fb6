"""From what a user hands to `study`, to its scenarios and its plan."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from dispersio.errors import DispersioError
from dispersio.inference.plain_check import check_plain, is_plain
from dispersio.model import Estimate, respecify
from dispersio.resample import resolve_seed, stream
from dispersio.studies.fitted import SOURCES, FittedScenario
from dispersio.studies.folder import Folder
from dispersio.studies.plan import Plan, make_plan
from dispersio.studies.scenario import Scenario
from dispersio.studies.settings import checked_table, described
from dispersio.studies.study_file import SCENARIO_KEYS, read_study
from dispersio.studies.truth import aggregated_family
from dispersio.tables.wording import listing


@dataclass(frozen=True)
class Source:
    scenarios: list[Any]
    keywords: dict[str, Any] = field(default_factory=dict)  # of `study`, from a file
    cautions: tuple[str, ...] = ()

    def plan(self, given: Mapping[str, Any], defaults: Mapping[str, Any], folder: Folder | None) -> Plan:
        """The caller's keywords win over the file's. With no seed, a folder's own is used, so that it resumes."""
        keywords = {**defaults, **self.keywords} | {key: value for key, value in given.items() if value is not None}
        seed = resolve_seed(keywords.pop("seed", folder.seed if folder else None))
        return replace(make_plan(self.scenarios, seed, **keywords), cautions=self.cautions)


def source_of(source: Any, settings: Mapping[str, Any]) -> Source:
    """`settings` change each scenario."""
    if isinstance(source, Estimate):
        return _from_fit(source, settings)
    changes, keywords = checked_table("a scenario", settings, SCENARIO_KEYS), dict[str, Any]()
    if source is None:
        return Source([Scenario(**changes)])
    if isinstance(source, str | os.PathLike):
        source, keywords = read_study(source)
    scenarios = source if isinstance(source, list | tuple) else [source]
    if not all(isinstance(scenario, Scenario) for scenario in scenarios):
        raise DispersioError(
            f"A study starts from a Scenario, a list of them, a fit or a TOML file; not {described(source)}."
        )
    return Source([replace(scenario, **changes) for scenario in scenarios], keywords)


def _from_fit(estimate: Estimate, settings: Mapping[str, Any]) -> Source:
    """Data drawn from a plain fit would lack the overdispersion of the real ones, and promise too much."""
    scenario = FittedScenario(estimate, settings)
    chosen = any(settings.get(name) is not None for name in SOURCES)
    if chosen or not is_plain(estimate) or not check_plain(estimate).overdispersed:
        return Source([scenario])
    plain = estimate.model.family
    family = "truncated_" * plain.truncated + aggregated_family(plain.has_trials)
    caution = (
        f"The data are overdispersed and this {plain.name} fit ignores that, so the study takes its "
        f'truth from the same model with family="{family}". To choose the source yourself, pass a fit that has it, '
        "such as analyze(...).recommended." + " To simulate without any, pass noise=0." * (not plain.truncated)
    )
    return Source([FittedScenario(respecify(estimate, family=family), settings)], cautions=(caution,))


def generated(scenario: Scenario | None, settings: Mapping[str, Any], seed: int | None) -> pd.DataFrame:
    if not isinstance(scenario, Scenario | None):
        raise DispersioError(
            f"generate() takes a Scenario or its keywords; not {described(scenario)}. For a fit, use fit.simulate()."
        )
    (scenario,), seed = source_of(scenario, settings).scenarios, resolve_seed(seed)
    if scenario.varied:
        raise DispersioError(f"One data set needs a single value of {listing(scenario.varied)}. Lists are for study().")
    frame = pd.DataFrame(scenario.draw(stream(seed))[0].data)
    frame.attrs = {"formula": scenario.formula, "seed": seed}
    return frame
