"""A study's two tables: a row for each fit, and a row for each level and model."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from dispersio.arrays import Floats, Mask
from dispersio.resample import stream
from dispersio.studies.measuring import ESTIMATES, FIELDS, FLAGS, R_SQUARED, VARIANCES, Cell
from dispersio.studies.plan import Plan

_TRUE = ("intercept", "slope", "group_sd")
_Z = float(special.ndtri(0.975))
_RESAMPLES = 1000


@dataclass(frozen=True, eq=False)
class Results:
    plan: Plan
    replicates: pd.DataFrame
    summary: pd.DataFrame

    def varied(self, scenario: str) -> list[str]:
        """The columns of the summary that tell a scenario's levels apart."""
        return [column_for(setting) for setting in self.plan.varied[scenario]]

    def of(self, scenario: str, model: str | None = None) -> pd.DataFrame:
        """Those rows of the summary."""
        rows = self.summary[self.summary["scenario"] == scenario]
        return rows if model is None else rows[rows["model"] == model]

    def power_table(self) -> pd.DataFrame:
        labels = list(self.summary.loc[:, "scenario":"model"].drop(columns="level"))
        measures = ["power", "power_lower", "power_upper", "false_positive_rate", "failed", "singular"]
        names = {"true_slope": "slope", "power_lower": "lower", "power_upper": "upper"}
        return self.summary.filter([*labels, *measures]).rename(columns=names)

    def mean_intervals(self, scenario: str, model: str, column: str) -> Floats:
        """(2, level): 95% percentile bootstrap intervals of the mean of a column, over the fits that worked."""
        rows = self.replicates
        rows = rows[(rows["scenario"] == scenario) & (rows["model"] == model)]
        ends, rng = [], stream(self.plan.seed)
        for _, level in rows[column].where(~rows["failed"]).groupby(rows["level"]):
            values = level.dropna().to_numpy()
            if 0 < len(values) <= _RESAMPLES:
                ends.append(np.quantile(rng.choice(values, (_RESAMPLES, len(values))).mean(axis=1), [0.025, 0.975]))
            else:  # by now the mean is as good as normal
                mean, error = _mean(values)
                ends.append(mean + np.array([-_Z, _Z]) * error)
        return np.array(ends).T


def column_for(setting: str) -> str:
    return f"true_{setting}" if setting in _TRUE else setting


def tabulate(plan: Plan, values: Mapping[Cell, Floats]) -> Results:
    """Columns that no model gives are left out."""
    varied = list(dict.fromkeys(setting for settings in plan.varied.values() for setting in settings))
    labels, summaries = [], []
    for cell in plan.cells:
        truth = cell.truth.values()
        own = {column_for(setting): truth.get(setting, math.nan) for setting in varied}
        true = {column_for(setting): truth[setting] for setting in _TRUE}
        for m, model in enumerate(cell.models):
            labels.append({"scenario": cell.scenario, "level": cell.level} | own | {"model": model})
            fits = dict(zip(FIELDS, values[cell][:, m].T, strict=True))
            summaries.append(labels[-1] | {"term": cell.truth.tested} | true | _summarise(fits, truth, plan.alpha))

    numbers = np.concatenate([values[cell].swapaxes(0, 1).reshape(-1, len(FIELDS)) for cell in plan.cells])
    fits = dict(zip(FIELDS, numbers.T, strict=True))
    spelled = [" ".join(flag for j, flag in enumerate(FLAGS) if bits >> j & 1) for bits in range(1 << len(FLAGS))]
    flags = np.array(spelled, object)[fits.pop("flags").astype(np.intp)]
    replicates = pd.DataFrame(labels).take(np.repeat(np.arange(len(labels)), plan.replicates)).reset_index(drop=True)
    replicates["replicate"] = np.tile(np.arange(1, plan.replicates + 1), len(labels))
    always = ("slope", "slope_se", "p_value")
    given = {name: column for name, column in fits.items() if name in always or not np.isnan(column).all()}
    if not np.isfinite(fits["df"]).any():
        given.pop("df", None)
    replicates = replicates.assign(**given, failed=np.isnan(fits["p_value"]), flags=flags)

    summary = pd.DataFrame(summaries)
    absent = [name for name in fits if name not in given]
    absent += ["false_positive_rate", "null_tests"] * ("null_p_value" in absent) + ["dispersion"] * (
        "bootstrap_chisq" in absent
    )
    unused = [name + suffix for name in absent for suffix in ("", "_mcse")]
    return Results(plan, replicates, summary.drop(columns=unused, errors="ignore"))


def _summarise(fits: dict[str, Floats], truth: Mapping[str, float], alpha: float) -> dict[str, Any]:
    """Estimates are averaged over the fits that worked. A failed fit rejects nothing, so it lowers power."""
    worked, bits = ~np.isnan(fits["p_value"]), fits["flags"].astype(np.int64)

    def flagged(*names: str) -> int:
        return int(np.count_nonzero(bits & sum(1 << FLAGS.index(name) for name in names)))

    row: dict[str, Any] = {"replicates": len(worked), "failed": int((~worked).sum()), "singular": flagged("singular")}
    row["at_boundary"] = flagged("zi_boundary", "dispersion_boundary")
    good = {name: column[worked] for name, column in fits.items()}

    def put(name: str, found: tuple[float, float]) -> None:
        row[name], row[f"{name}_mcse"] = found

    for name in (*ESTIMATES, *R_SQUARED, *VARIANCES):
        if name == "dispersion_parameter":  # infinite at a boundary, so it has no mean
            row[name] = float(np.median(good[name])) if worked.any() else math.nan
        else:
            put(name, _mean(good[name]))
    errors = good["slope"] - truth["slope"]
    put("bias", _mean(errors))
    row["intercept_bias"], row["group_sd_bias"] = (row[name] - truth[name] for name in ("intercept", "group_sd"))
    row["slope_empirical_se"] = row["bias_mcse"] * math.sqrt(len(errors))
    row["rmse"] = math.sqrt(_mean(errors**2)[0])
    critical = special.stdtrit(good["df"], 1 - alpha / 2)
    put("coverage", _share(np.abs(errors) <= critical * good["slope_se"]))
    put("power", _share(fits["p_value"] < alpha) if worked.any() else (math.nan, math.nan))
    row["power_lower"], row["power_upper"] = wilson_interval(row["power"], len(worked))
    tested = ~np.isnan(fits["null_p_value"])
    row["null_tests"] = int(tested.sum())
    put("false_positive_rate", _share(fits["null_p_value"][tested] < alpha))
    put("dispersion", _ratio(good["pearson_chisq"], good["bootstrap_chisq"]))
    return row


def _mean(values: Floats) -> tuple[float, float]:
    """Of the finite values, with its Monte Carlo standard error."""
    values = values[np.isfinite(values)]
    count = len(values)
    if count < 2:
        return float(values[0]) if count else math.nan, math.nan
    return float(values.mean()), float(values.std(ddof=1)) / math.sqrt(count)


def _share(hits: Mask) -> tuple[float, float]:
    if not len(hits):
        return math.nan, math.nan
    share = float(hits.mean())
    return share, math.sqrt(share * (1 - share) / len(hits))


def _ratio(observed: Floats, simulated: Floats) -> tuple[float, float]:
    """A ratio of means, with its error by the delta method."""
    both = np.isfinite(observed) & np.isfinite(simulated)
    observed, simulated = observed[both], simulated[both]
    if not simulated.any():
        return math.nan, math.nan
    ratio = float(observed.sum() / simulated.sum())
    return ratio, _mean(observed - ratio * simulated)[1] / float(simulated.mean())


def interval_of(rows: pd.DataFrame, measure: str) -> tuple[Any, Any]:
    """The 95% Monte Carlo interval of a column of the summary."""
    counts = {"coverage": rows["replicates"] - rows["failed"], "power": rows["replicates"]}
    counts["false_positive_rate"] = rows.get("null_tests")
    if measure in counts:
        return wilson_interval(rows[measure].to_numpy(), np.maximum(counts[measure].to_numpy(), 1))
    margin = _Z * rows.get(f"{measure}_mcse", math.nan)
    return rows[measure] - margin, rows[measure] + margin


def wilson_interval(share: Any, count: Any) -> tuple[Any, Any]:
    """95%, for a share of `count` trials. Unlike ± two errors, it holds at 0 and 1."""
    pull = _Z**2 / count
    middle, half = share + pull / 2, np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return np.clip((middle - half) / (1 + pull), 0, share), np.clip((middle + half) / (1 + pull), share, 1)
