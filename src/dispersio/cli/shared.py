"""Arguments and output that several commands share."""

import json
import os
import sys
from typing import Annotated, Any

import typer

from dispersio.errors import DispersioError

DEFAULT_SEED = 1


def option(name: str, text: str, metavar: str | None = None) -> Any:
    return typer.Option(name, help=text, metavar=metavar, show_default=False)


TableArgument = Annotated[
    str, typer.Argument(metavar="TABLE", help="A file, - for standard input, or the name of a bundled data set.")
]
FormulaArgument = Annotated[str, typer.Argument(metavar="FORMULA", help='As in R: "count ~ x + (1 | site)".')]
Family = Annotated[str | None, option("--family", "poisson, binomial, nbinom2, gaussian, and others.", "NAME")]
Link = Annotated[str | None, option("--link", "log, logit, identity, sqrt, probit, cloglog or inverse.", "NAME")]
Zi = Annotated[str | None, option("--zi", 'The zero part, such as "~ 1".', "FORMULA")]
Dispersion = Annotated[str | None, option("--dispersion", "A formula for it, or a value to hold.", "FORMULA|VALUE")]
Weights = Annotated[str | None, option("--weights", "Trials for a proportion; otherwise row weights.", "COLUMN")]
Olre = Annotated[bool, option("--olre", "Add an observation-level random effect.")]
Reml = Annotated[bool, option("--reml", "Fit a gaussian model by REML.")]
Quadrature = Annotated[int | None, option("--quadrature", "Use adaptive quadrature.", "NODES")]
Levels = Annotated[list[str] | None, option("--levels", "Make a column a factor in this order.", "COLUMN=A,B,C")]
Sheet = Annotated[str | None, option("--sheet", "The sheet of a workbook.", "NAME")]
Missing = Annotated[list[str] | None, option("--missing", "A spelling of a missing value; repeatable.", "TEXT")]
Decimal = Annotated[str | None, option("--decimal", "The decimal mark, where the file leaves it open.", ".|,")]
Seed = Annotated[int, option("--seed", f"The seed of all random draws (default {DEFAULT_SEED}).", "N")]
Json = Annotated[bool, option("--json", "Print JSON and nothing else.")]


def open_table(
    name: str, levels: list[str] | None, sheet: str | None, missing: list[str] | None, decimal: str | None
) -> Any:
    """A file wins over a bundled data set of the same name."""
    from dispersio.tables import DATASETS, as_table, dataset

    declared = {}
    for text in levels or ():
        column, equals, names = text.partition("=")
        if not (column and equals and names):
            raise DispersioError(f"--levels takes a column and its levels, as in pH=low,mid,high; not {text!r}.")
        declared[column.strip()] = [level.strip() for level in names.split(",")]
    data = dataset(name) if name in DATASETS and not os.path.isfile(name) else name
    return as_table(data, levels=declared or None, sheet=sheet, missing=missing, decimal=decimal)


def formula_or_value(text: str | None) -> str | float | None:
    try:
        return None if text is None else float(text)
    except ValueError:
        return text


def print_json(values: Any, fit: Any = None) -> None:
    """What was read for `fit`, which a summary would say, goes to standard error."""
    for line in () if fit is None else fit.estimate.design.describe():
        print(line, file=sys.stderr)
    print(json.dumps(values, indent=2, allow_nan=False))
