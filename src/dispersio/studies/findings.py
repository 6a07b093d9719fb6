"""What a study's summary shows: each model's faults, and the size that reaches a given power."""

import numpy as np
import pandas as pd
from scipy import special

from dispersio.studies.results import Results

_DOUBT = 0.01  # the chance that one kind of fault is named, at any of a scenario's levels, in a model that lacks it


def overview(results: Results) -> pd.DataFrame:
    """A row for each scenario and model: its worst level by each measure, and the faults beyond Monte Carlo error."""
    alpha, found = results.plan.alpha, []
    for (scenario, model), rows in results.summary.groupby(["scenario", "model"], sort=False):
        doubt, worked = _DOUBT / len(rows), rows["replicates"] - rows["failed"]
        critical = special.stdtrit(worked - 1, 1 - doubt / 2)
        false_positives = rows.get("false_positive_rate", rows["bias"] * np.nan)
        tests = rows.get("null_tests", worked)
        faults = {
            "biased": rows["bias"].abs() > np.maximum(critical * rows["bias_mcse"], 0.1 * rows["slope_empirical_se"]),
            "intervals miss too often": _chance_of_as_many(1 - rows["coverage"], worked, alpha) < doubt,
            "too many false positives": _chance_of_as_many(false_positives, tests, alpha) < doubt,
            "often fails": rows["failed"] > 0.1 * rows["replicates"],
        }
        found.append(
            {
                "scenario": scenario,
                "model": model,
                "bias": max(rows["bias"].dropna(), key=abs, default=np.nan),
                "coverage": rows["coverage"].min(),
                "false_positive_rate": false_positives.max(),
                "failed": rows["failed"].sum(),
                "singular": rows["singular"].sum(),
                "faults": ", ".join(fault for fault, levels in faults.items() if levels.any()),
            }
        )
    return pd.DataFrame(found)


def _chance_of_as_many(share: pd.Series, count: pd.Series, rate: float) -> pd.Series:
    hits = (share * count).round()
    return special.betainc(hits, count - hits + 1, rate).where(hits > 0, 1.0)


def needed(results: Results, target: float) -> pd.DataFrame:
    """For each power curve, the smallest value tried from which the power stays at `target` or above; else NaN."""
    found = []
    for scenario in results.plan.varied:
        along, *others = results.varied(scenario) or ["level"]
        if along not in ("groups", "group_size", "trials", "true_slope"):
            continue
        for labels, curve in results.of(scenario).groupby(["model", *others], sort=False):
            curve = curve.sort_values(along, key=abs, ascending=False)
            enough = curve[along][(curve["power"] >= target).cummin()]
            row = {"scenario": scenario} | dict(zip(["model", *others], labels, strict=True))
            found.append(row | {"setting": along, "needed": enough.iloc[-1] if len(enough) else np.nan})
    return pd.DataFrame(found)
