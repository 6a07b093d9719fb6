"""Tidy results for the command line: as text, as JSON values, and as CSV beside the rows that were predicted."""

import math
import re
from typing import Any

import pandas as pd

from dispersio.model.export import plain
from dispersio.report.text import Text, number, p_value, paragraph, table
from dispersio.tables import Table

_WHOLE = ("df", "df_residual", "df_denominator", "k")
_TWO_DECIMALS = ("loglik", "aic", "bic", "deviance")
_RUNS_AS_FORMULA = re.compile(r"(?![-+]?[\d.,]+([eE][-+]?\d+)?\Z)\s*[-=+@]")


def _flat(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.reset_index() if frame.index.name else frame


def frame_text(frame: pd.DataFrame) -> Text:
    flat = _flat(frame)
    if "df" in flat and len(flat) and (flat["df"] == math.inf).all():  # z tests
        flat = flat.drop(columns="df")
    columns = [[name, *(_shown(name, value) for value in flat[name].tolist())] for name in flat]
    labels = next((j for j, name in enumerate(flat) if pd.api.types.is_numeric_dtype(flat[name])), 0)
    notes = "\n".join(map(paragraph, frame.attrs.get("notes", ())))
    return Text("\n\n".join(filter(None, [table(zip(*columns, strict=True), labels), notes])))


def _shown(column: str, value: Any) -> str:
    if not isinstance(value, float) or not math.isfinite(value):
        return number(value) if isinstance(value, float) else str(value)
    if column in ("p_value", "p_chisq"):
        return p_value(value)
    if column in _WHOLE:
        return f"{value:.1f}".removesuffix(".0")
    return f"{value:.2f}" if column in _TWO_DECIMALS else number(value)


def frame_values(frame: pd.DataFrame) -> dict[str, Any]:
    """`table` is a list of rows; the frame's `attrs` stand beside it."""
    values: dict[str, Any] = plain({"table": _flat(frame).to_dict("records"), **frame.attrs})
    return values


def predictions_csv(rows: Table, predictions: pd.DataFrame) -> str:
    """Each row as it was given, then its prediction. A table with decimal commas keeps them."""
    source = rows.source
    source.load((j, True) for j, name in enumerate(source.names) if name)
    given = {j: pd.Series(source.raw_labels(j)).map(_as_text) for j, name in enumerate(source.names) if name}
    names = [_as_text(source.names[j]) + "_" * (source.names[j] in predictions) for j in given]
    whole = pd.concat([*given.values(), predictions.reset_index(drop=True)], axis=1)
    style = {"sep": ";", "decimal": ","} if source.decimal == "," else {}
    return str(whole.to_csv(header=[*names, *predictions], index=False, lineterminator="\n", **style))


def _as_text(value: Any) -> Any:
    """An apostrophe goes before any text that a spreadsheet would run as a formula."""
    return f"'{value}" if isinstance(value, str) and _RUNS_AS_FORMULA.match(value) else value
