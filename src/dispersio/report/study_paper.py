"""Our run of Harrison (2014) beside the paper's."""

import functools
from typing import Any

import numpy as np
import pandas as pd

from dispersio.arrays import Floats
from dispersio.model.export import plain
from dispersio.studies.results import Results
from dispersio.studies.study_file import read_study

SCENARIOS = {
    "noise": "noise SD, σ",
    "zero_inflation": "probability of an extra zero, π",
    "aggregation": "negative binomial k",
}
# The paper's Table 1, by level: the slope and then the intercept, for each scenario.
PUBLISHED = np.array(
    [
        [1.10, 1.03, 1.02, 1.00, 2.02, 1.38],
        [1.34, 1.09, 1.60, 1.19, 2.13, 1.42],
        [1.62, 1.19, 2.32, 1.49, 2.21, 1.46],
        [1.99, 1.31, 3.03, 1.86, 2.36, 1.52],
        [2.37, 1.44, 3.89, 2.31, 2.57, 1.59],
        [2.79, 1.60, 4.10, 2.41, 2.79, 1.67],
        [3.32, 1.72, 4.75, 2.82, 3.13, 1.85],
        [3.83, 2.00, 5.90, 3.48, 3.74, 2.11],
        [4.46, 2.07, 7.07, 4.50, 4.82, 2.58],
        [5.12, 2.28, 7.42, 4.63, 9.26, 4.49],
    ]
)
_CHECKS = {"zero_inflation": "zero_inflated", "aggregation": "nbinom2"}


@functools.cache
def _settings() -> dict[str, Any]:
    scenarios, keywords = read_study("harrison2014")
    return {"scenarios": plain([scenario.to_dict() for scenario in scenarios]), "models": keywords["models"]}


def is_the_paper(results: Results) -> bool:
    """Whether it has the paper's scenarios and models, with any seed and any number of replicates."""
    return all(results.plan.settings[key] == value for key, value in _settings().items())


def se_ratios(results: Results) -> Floats:
    """Laid out as `PUBLISHED`."""

    def errors(model: str) -> Floats:
        return np.hstack([results.of(scenario, model)[["slope_se", "intercept_se"]] for scenario in SCENARIOS])

    return errors("olre") / errors("naive")


def table_one(results: Results) -> list[list[str]]:
    rows = [["Level", *(f"{scenario} {name}" for scenario in SCENARIOS for name in ("slope", "intercept"))]]
    for level, (ours, theirs) in enumerate(zip(se_ratios(results), PUBLISHED, strict=True), 1):
        rows.append([str(level), *(f"{a:.2f} ({b:.2f})" for a, b in zip(ours, theirs, strict=True))])
    return rows


def agreement(results: Results) -> str:
    gaps = np.abs(se_ratios(results) / PUBLISHED - 1)
    level, column = np.unravel_index(gaps.argmax(), gaps.shape)
    return (
        f"Half of the 60 ratios are within {np.median(gaps):.1%} of the paper's. The furthest is {gaps.max():.0%} "
        f"away, at level {level + 1} of {list(SCENARIOS)[column // 2]}."
    )


def dispersion_rows(results: Results) -> list[list[str]]:
    columns = [["Level", *map(str, range(1, len(PUBLISHED) + 1))]]
    for scenario, symbol in zip(SCENARIOS, "σπk", strict=True):
        rows = results.of(scenario, "naive")
        pairs = zip(rows["dispersion"], rows["dispersion_mcse"], strict=True)
        columns.append([f"{scenario}: {symbol}", *(f"{value:.2f}" for value in rows[scenario])])
        columns.append(["Dispersion", *(f"{ratio:.2f} ({error:.2f})" for ratio, error in pairs)])
    return [list(row) for row in zip(*columns, strict=True)]


def check_rows(results: Results) -> list[list[str]]:
    """The worst level of the two scenarios where an OLRE is the wrong remedy."""
    rows = [["Data", "Model", "Intercept", "Slope", "Population SD", "π or k"]]
    for scenario, remedy in _CHECKS.items():
        last = results.of(scenario).groupby("model", sort=False).tail(1).set_index("model")
        own = "zero_probability" if scenario == "zero_inflation" else "dispersion_parameter"
        true, names = last.loc[remedy], ("intercept", "slope", "group_sd")
        lines = {"truth": [*(true[f"true_{name}"] for name in names), true[scenario]]}
        lines |= {model: row[[*names, own]].tolist() for model, row in last.iterrows()}
        for model, values in lines.items():
            rows.append([scenario, model, *("" if pd.isna(value) else f"{value:.3f}" for value in values)])
    return rows
