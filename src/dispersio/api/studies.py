"""`generate`, `study` and `power`, and the objects that they return."""

from __future__ import annotations

import copy
import os
import warnings
from collections.abc import Mapping
from concurrent.futures import Executor
from typing import TYPE_CHECKING, Any

import pandas as pd

from dispersio.api.base import FitBase
from dispersio.errors import DispersioWarning
from dispersio.report.plots.study import measure_figure
from dispersio.report.study import power_text, study_text, study_values
from dispersio.report.study_page import save_study, study_page
from dispersio.report.text import Text
from dispersio.studies.findings import needed, overview
from dispersio.studies.folder import REPORT, Folder
from dispersio.studies.results import Results
from dispersio.studies.running import run_study
from dispersio.studies.scenario import Scenario
from dispersio.studies.settings import Range
from dispersio.studies.sources import generated, source_of
from dispersio.tables.output import write_atomically

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = ["Power", "Scenario", "Study", "generate", "power", "study"]


def generate(scenario: Scenario | None = None, *, seed: int | None = None, **settings: Any) -> pd.DataFrame:
    """One data set with a known truth, from a `Scenario` or its keywords. Its `attrs` hold `formula` and `seed`."""
    return generated(scenario, settings, seed)


def study(
    source: Any = None,
    *,
    models: Any = None,
    replicates: int | None = None,
    seed: int | None = None,
    alpha: float | None = None,
    false_positives: bool | None = None,
    title: str | None = None,
    out: str | os.PathLike[str] | None = None,
    executor: Executor | None = None,
    **settings: Any,
) -> Study:
    """Simulate data with a known truth, fit each model to them, and measure how well it recovers the truth.

    Args:
        source: A `Scenario` or a list of them; a `Fit` or an `Analysis`; the path of a TOML file; or `"harrison2014"`.
        models: A list from `"naive"`, `"olre"`, `"nbinom2"`, `"betabinomial"`, `"zero_inflated"` and `"matched"`, or
            a dict of name to the keywords of `fit`. By default, the plain model and its remedies.
        replicates: Data sets for each level, by default 100.
        seed: By default the file's, then that of the study in `out`, then a new one.
        alpha: The level of the tests, by default 0.05. Intervals have 1 − `alpha`.
        false_positives: Also fit each data set drawn without the effect. On by default; it doubles the fits.
        title: The report's.
        out: A folder for the tables and the report. A study that was stopped resumes from it.
        executor: Any `concurrent.futures.Executor`, in place of this machine's cores.
        **settings: Keywords of `Scenario`, any of them a list of values to try. For a fit: `groups`, `group_size`,
            `slope`, `noise`, `zero_inflation`, `aggregation`, `term` and `group`.
    """
    given = {"models": models, "replicates": replicates, "seed": seed, "alpha": alpha, "title": title}
    return Study(run(source, settings, given | {"false_positives": false_positives}, {}, out, executor))


def power(
    source: Any = None,
    *,
    target: float = 0.8,
    models: Any = None,
    replicates: int | None = None,
    seed: int | None = None,
    alpha: float | None = None,
    false_positives: bool | None = None,
    title: str | None = None,
    out: str | os.PathLike[str] | None = None,
    executor: Executor | None = None,
    **settings: Any,
) -> Power:
    """The chance of detecting an effect, over lists of `groups`, `group_size` or `slope`.

    The arguments are those of `study`. By default there are 200 replicates, and the model is the one that the data
    come from, with its overdispersion. `target` is the power wanted.
    """
    target = Range(0.01, 0.999).number("target", target)
    given = {"models": models, "replicates": replicates, "seed": seed, "alpha": alpha, "title": title}
    defaults = {"models": ["matched"], "replicates": 200, "title": "Power analysis"}
    return Power(run(source, settings, given | {"false_positives": false_positives}, defaults, out, executor), target)


def run(
    source: Any,
    settings: Mapping[str, Any],
    given: Mapping[str, Any],
    defaults: Mapping[str, Any],
    out: str | os.PathLike[str] | None,
    executor: Executor | None,
) -> Results:
    """`given` and `defaults` are keywords of `study`; a study file's own come between them."""
    source = getattr(source, "recommended", source)
    folder = None if out is None else Folder(out)
    plan = source_of(source.estimate if isinstance(source, FitBase) else source, settings).plan(given, defaults, folder)
    for text in plan.cautions:
        warnings.warn(text, DispersioWarning, stacklevel=3)
    results = run_study(plan, folder, executor)
    if folder:
        write_atomically(folder.path / REPORT, study_page(results))
    return results


class Study:
    """The results of a simulation study."""

    _measure = "coverage"

    def __init__(self, results: Results) -> None:
        self._results = results

    def _text(self) -> Text:
        return study_text(self._results)

    def __repr__(self) -> str:
        return str(self._text())

    def _repr_html_(self) -> str:
        return self._text()._repr_html_()

    @property
    def replicates(self) -> pd.DataFrame:
        """A row for each fit."""
        return self._results.replicates.copy()

    @property
    def summary(self) -> pd.DataFrame:
        """A row for each level and model. A column that ends in `_mcse` is the Monte Carlo error of another."""
        return self._results.summary.copy()

    @property
    def overview(self) -> pd.DataFrame:
        """A row for each scenario and model, with its worst level by each measure and its `faults` in words."""
        return overview(self._results)

    @property
    def seed(self) -> int:
        return self._results.plan.seed

    @property
    def settings(self) -> dict[str, Any]:
        """As a study's folder records them."""
        return copy.deepcopy(self._results.plan.settings)

    def to_dict(self) -> dict[str, Any]:
        """The settings and the summary, as plain JSON values."""
        return study_values(self._results)

    def plot(self, measure: str | None = None, scenario: str | None = None) -> Figure:
        """A column of `summary`, such as `"bias"`, against the first setting that varies, with 95% intervals."""
        return measure_figure(self._results, measure or self._measure, scenario)

    def save(self, path: str | os.PathLike[str]) -> None:
        """By extension: the report as `.html`, the summary as `.csv`, or `to_dict()` as `.json`."""
        save_study(self._results, path)


class Power(Study):
    """Power curves."""

    _measure = "power"

    def __init__(self, results: Results, target: float) -> None:
        super().__init__(results)
        self.target = target

    def _text(self) -> Text:
        return power_text(self._results, self.target)

    @property
    def table(self) -> pd.DataFrame:
        """A row for each point of a curve: its settings, `power`, and the `lower` and `upper` ends of its interval."""
        return self._results.power_table()

    @property
    def needed(self) -> pd.DataFrame:
        """For each curve, the smallest value tried from which the power stays at `target` or above; NaN if none."""
        return needed(self._results, self.target)
