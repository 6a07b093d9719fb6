"""A study's tables in words and figures, for the screen and for the page."""

import math
from typing import Any

import pandas as pd

from dispersio.model.export import plain
from dispersio.report.study_paper import is_the_paper, table_one
from dispersio.report.text import Text, error_decimals, number, paragraph, table
from dispersio.studies.findings import needed, overview
from dispersio.studies.results import Results

Rows = list[list[str]]
_SCREENFUL = 40


def percent(share: float, error: float = math.nan) -> str:
    if math.isnan(share):
        return "NA"
    return f"{share:.1%}" if math.isnan(error) else f"{share:.1%} ({100 * error:.1f})"


def _with_error(value: float, error: float) -> str:
    if not 1e-7 < error < 1e6:
        return number(value, 3)
    places = error_decimals(error)
    return f"{value:.{places}f} ({error:.{places}f})"


def setting(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"


def heading(column: str) -> str:
    return column.removeprefix("true_").removeprefix("predictors.").removeprefix("effects.")


def introduction(results: Results) -> str:
    plan, fits = results.plan, results.replicates
    levels = f" at each of {len(plan.cells):,} levels" * (len(plan.cells) > 1)
    singular, terms = results.summary["singular"].sum(), ", ".join(results.summary["term"].unique())
    return (
        f"{plan.replicates:,} data set{'s' * (plan.replicates > 1)}{levels}, from seed {plan.seed}. Of {len(fits):,} "
        f"fits, {fits['failed'].sum():,} failed and {singular:,} were singular. The slope is the coefficient of "
        f"{terms}, tested at the {100 * plan.alpha:g}% level."
    )


def overview_rows(results: Results) -> Rows:
    rows = [["Scenario", "Model", "Faults", "Largest bias", "Least coverage", "Most false positives"]]
    for row in overview(results).itertuples():
        shares = map(percent, (row.coverage, row.false_positive_rate))
        rows.append([row.scenario, row.model, row.faults or "none found", number(row.bias, 2), *shares])
    return rows if len(results.plan.varied) > 1 else [row[1:] for row in rows]


def level_rows(results: Results, scenario: str, most: int, power: bool = False) -> Rows:
    """The header, and up to `most` rows. Brackets hold Monte Carlo errors."""
    varied, rows = results.varied(scenario), results.of(scenario).head(most)

    def paired(name: str, spell: Any) -> list[str]:
        return list(map(spell, rows[name], rows[f"{name}_mcse"]))

    columns = {"Model": rows["model"].tolist()}
    if not power:
        columns |= {"Bias": paired("bias", _with_error), "Mean SE": [number(se, 3) for se in rows["slope_se"]]}
        columns["Coverage"] = paired("coverage", percent)
    columns["Power"] = list(map(percent, rows["power"]))
    if power:
        ends = zip(rows["power_lower"], rows["power_upper"], strict=True)
        columns["95% interval"] = [f"{percent(low)} to {percent(high)}" for low, high in ends]
    if "false_positive_rate" in rows:
        columns["False positives"] = paired("false_positive_rate", percent)
    columns |= {name.title(): [f"{count:,}" for count in rows[name]] for name in ("failed", "singular")}
    listed = [[name, *cells] for name, cells in columns.items()]
    listed[1:1] = [[heading(name), *map(setting, rows[name])] for name in varied]
    return [list(row) for row in zip(*listed, strict=True)]


def _levels_text(results: Results, power: bool) -> list[str]:
    sections, names = [], results.plan.varied
    for scenario in names:
        rows = level_rows(results, scenario, _SCREENFUL, power)
        left = len(results.of(scenario)) - _SCREENFUL
        more = f"\n... and {left:,} more rows in the summary." * (left > 0)
        sections.append(f"{scenario}:\n" * (len(names) > 1) + table(rows) + more)
    return [*sections, "Monte Carlo standard errors are in brackets."]


def _opening(results: Results) -> list[str]:
    lines = (results.plan.title, introduction(results), *results.plan.cautions)
    return ["\n".join(map(paragraph, lines))]


def study_text(results: Results) -> Text:
    sections, rows = _opening(results), overview_rows(results)
    if is_the_paper(results):
        caption = "Table 1. Mean SE of the OLRE model over that of the naive model, with the paper's in brackets:"
        header, *body = table_one(results)
        stacked = [list(words) for words in zip(*(["", *name.split()][-2:] for name in header), strict=True)]
        sections.append(f"{caption}\n{table([*stacked, *body], left=0)}")
    elif len(results.summary) <= _SCREENFUL:
        sections += _levels_text(results, power=False)
    brief = [[*row[:-4], *row[-2:], row[-4]] for row in rows]
    lines = table((row[:-1] for row in brief), left=len(brief[0]) - 3).splitlines()
    width = max(map(len, lines))
    sections.append("\n".join(f"{line.ljust(width)}  {row[-1]}" for line, row in zip(lines, brief, strict=True)))
    return Text("\n\n".join(sections))


def power_text(results: Results, target: float) -> Text:
    advice = []
    for row in needed(results, target).head(_SCREENFUL).to_dict("records"):
        curve = [row["scenario"]] * (len(results.plan.varied) > 1) + [row["model"]]
        curve += [f"{heading(name)} = {setting(row[name])}" for name in results.varied(row["scenario"])[1:]]
        name = heading(row["setting"])
        answer = f"is not reached at any {name} tried"
        if not pd.isna(row["needed"]):
            answer = f"is reached from {name} = {setting(row['needed'])}, among the values tried"
        advice.append(f"{', '.join(curve)}: {100 * target:g}% power {answer}.")
    for row in overview(results).to_dict("records"):
        if "false positives" in row["faults"]:
            advice.append(
                f"{row['model']}: up to {percent(row['false_positive_rate'])} of its tests are significant with no "
                "effect, so its power is overstated."
            )
    sections = [*_opening(results), *_levels_text(results, power=True), "\n".join(map(paragraph, advice))]
    return Text("\n\n".join(filter(None, sections)))


def study_values(results: Results) -> dict[str, Any]:
    tables = {"summary": results.summary, "overview": overview(results)}
    values = {name: frame.to_dict("records") for name, frame in tables.items()}
    exported: dict[str, Any] = plain({"settings": results.plan.settings, "cautions": results.plan.cautions} | values)
    return exported
