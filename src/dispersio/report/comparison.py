"""A ranking of models, as text and as plain values."""

from typing import Any

import pandas as pd

from dispersio.inference.selection import Selection
from dispersio.model.export import plain, to_dict
from dispersio.report.text import Text, number, paragraph, table


def comparison_text(selection: Selection) -> Text:
    sections = [_ranking(selection, "Models")]
    sections += ["\n".join(paragraph(text) for text in (*selection.notes, *selection.cautions))]
    if selection.quasi is not None:
        sections += [_ranking(selection.quasi, "The plain models"), *map(paragraph, selection.quasi.notes)]
    return Text("\n\n".join(filter(None, sections)))


def _ranking(selection: Selection, subject: str) -> str:
    name, c_hat = selection.criterion, selection.c_hat
    rows = [["", "K", "logLik" if c_hat is None else "logLik/c-hat", name, "Delta", "Weight", "Cumulative"]]
    for model, k, *values in selection.table.itertuples():
        rows.append([model, str(k), *(f"{value:.2f}" for value in values)])
    scaled = "" if c_hat is None else f", with c-hat = {number(c_hat)} counted in K"
    nobs = next(iter(selection.estimates.values())).nobs
    return f"{subject} ranked by {name} on {nobs:,} rows{scaled}:\n{table(rows)}"


def average_text(coefficients: pd.DataFrame) -> str:
    rows = [["", "Estimate", "Std. Error", "Adjusted SE", "2.5 %", "97.5 %", "Weight"]]
    rows += [[name, *map(number, values), f"{weight:.2f}"] for name, *values, weight in coefficients.itertuples()]
    return f"Model-averaged coefficients (0 where a model lacks the term), with unconditional errors:\n{table(rows)}"


def comparison_values(selection: Selection, with_fits: bool = True) -> dict[str, Any]:
    values = {"criterion": selection.criterion, "c_hat": selection.c_hat, "best": selection.table.index[0]}
    values["table"] = selection.table.reset_index().to_dict("records")
    values |= {"notes": selection.notes, "cautions": selection.cautions}
    if with_fits:
        values["quasi"] = selection.quasi and comparison_values(selection.quasi, with_fits=False)
        values["fits"] = {name: to_dict(estimate) for name, estimate in selection.estimates.items()}
    exported: dict[str, Any] = plain(values)
    return exported
