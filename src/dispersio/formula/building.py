"""Builds the design of a model from its formulas and a table."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from dispersio.arrays import Floats, Mask
from dispersio.errors import DispersioError
from dispersio.formula.assembly import Assembler, complete_rows, missing_values, read_columns
from dispersio.formula.design import Design
from dispersio.formula.evaluation import CONSTANTS, Basis
from dispersio.formula.parts import Response
from dispersio.formula.plan import Plan, make_plan
from dispersio.tables import Column, Factor, Table, as_table
from dispersio.tables.table import Key, UnknownColumn
from dispersio.tables.totals import refuse_totals_row
from dispersio.tables.wording import listing, quoted_listing, shown

_GIVEN_WEIGHTS = "(weights)"  # stands among the columns for weights that came as an array


def build_design(
    formula: str, data: Any, *, zi: str | None = None, dispersion: str | None = None, weights: Any = None
) -> Design:
    """The design of a model. `data` is anything that `as_table` takes; `weights` is a column's name or an array."""
    plan = make_plan(formula, zi, dispersion)
    weights_name = weights if isinstance(weights, str) else None
    named = plan.wanted if weights_name is None else (*plan.wanted, weights_name)
    try:
        if plan.removed:
            named += tuple(node.value for node in plan.removed if node.value not in CONSTANTS)
        source = as_table(data, wanted=named)
        if plan.has_dot:
            # A file's header may spell a name in another case than the formula does.
            spelling = {source.source.find(name): name for name in named}
            names = [spelling.get(source.require(name), name) for name in source.names]
            spelled_out = plan.mean.with_dot_from([name for name in names if name != weights_name])
            plan = make_plan(spelled_out.text, zi, dispersion)
        return _build(plan, source, weights, weights_name)
    except MemoryError:
        raise DispersioError("There is not enough memory for this design. Use fewer terms, levels or rows.") from None


def _build(plan: Plan, source: Table, weights: Any, weights_name: str | None) -> Design:
    for node in plan.removed:
        try:
            if node.value not in CONSTANTS:
                source.require(node.value)
        except UnknownColumn as error:
            raise node.fault(str(error)) from None
    columns = read_columns(source, plan.uses)
    weights_key = (weights_name or _GIVEN_WEIGHTS, False)
    if weights is not None:
        columns[weights_key] = _read_weights(weights, source)
    if not columns or not len(source):
        raise DispersioError("The table has no rows." if columns else "The formula uses no column of the table.")
    refuse_totals_row(source, list(columns.values()))

    table, rows, learned, dropped_by_column = source, None, dict(source.learned), {}
    if missing := missing_values(columns):
        complete = complete_rows(source, columns, missing)
        dropped_by_column = {name: int(mask.sum()) for name, mask in missing.items()}
        _require_rows(complete, dropped_by_column)
        # R centres, scales and places knots before it drops rows.
        learner = Assembler(source, columns, learned)
        learner.strict = False
        with np.errstate(all="ignore"):
            for node in plan.learners:
                learner.value(node)
        rows = np.flatnonzero(complete)
        table, columns = source.take(rows), {key: column[rows] for key, column in columns.items()}

    assembler = Assembler(table, columns, learned)
    mean = assembler.part(plan.mean)
    zero = assembler.part(plan.zero) if plan.zero else None
    dispersion = assembler.part(plan.dispersion) if plan.dispersion else None
    _make_private(columns, assembler.copies, rows is not None)
    response = _response(plan, assembler)
    weight_values = None
    if weights is not None:
        weight_values = _check_weights(
            columns[weights_key] if weights_name else columns.pop(weights_key), weights_name, table
        )
    return Design(
        response,
        mean,
        zero,
        dispersion,
        weight_values,
        weights_name,
        assembler.length,
        0 if rows is None else len(source) - len(rows),
        dropped_by_column,
        source,
        plan,
        rows,
        columns,
        learned,
        assembler.factors,
        assembler.cells,
    )


def _make_private(columns: dict[Key, Column], copies: dict[Key, Column], already: bool) -> None:
    """Cut the columns loose from the user's arrays, copying none that a model matrix holds. Codes are never shared."""
    for key, column in columns.items():
        if key in copies:
            columns[key] = copies[key]
        elif not already and type(column) is np.ndarray:
            columns[key] = column.copy()


def _require_rows(complete: Mask, missing: dict[str, int]) -> None:
    if not complete.any():
        worst = sorted(missing, key=missing.__getitem__, reverse=True)
        counts = listing([f"{shown(name)} lacks {missing[name]:,}" for name in worst])
        raise DispersioError(
            f"No rows are left: each of the {len(complete):,} has a missing value ({counts}). "
            "Fill in the values, or leave those columns out of the formula."
        )


def _response(plan: Plan, assembler: Assembler) -> Response:
    node, name = plan.response[0], plan.mean.response or ""
    if len(plan.response) == 2:
        return Response(name, assembler.vector(node), assembler.vector(plan.response[1]))
    value = assembler.variable(node)
    if isinstance(value, np.ndarray):
        return Response(name, value, None)
    if isinstance(value, Basis):
        raise node.fault("The response must be one column, or cbind(successes, failures).")
    if value.is_logical:
        return Response(name, assembler.vector(node), None, ("FALSE", "TRUE"))
    factor = value if value.count == 2 else value.without_unused()
    if factor.count != 2:
        raise node.fault(
            f"The response is a factor with the levels {quoted_listing(factor.levels, 4)}. It must be numbers, or "
            "have two levels. If these are counts, convert the column to numbers."
        )
    return Response(name, factor.codes.astype(np.float64), None, factor.levels)


def _read_weights(weights: Any, table: Table) -> Floats:
    if isinstance(weights, str):
        try:
            column = table.column(weights)
        except UnknownColumn as error:
            raise DispersioError(f"The weights cannot be found. {error}") from None
    else:
        if np.ndim(weights) != 1 or len(weights) != len(table):
            raise DispersioError(
                f"The weights must be the name of a column, or one number for each of the {len(table):,} rows."
            )
        labels = weights.index if isinstance(weights, pd.Series) else None
        if labels is not None and not labels.equals(table.row_labels) and labels.isin(table.row_labels).all():
            raise DispersioError(
                "The weights have the table's row labels in another order. Put them in the table as a column, "
                "or pass an array in the table's order."
            )
        column = as_table({"weights": weights}).column("weights")
    if isinstance(column, Factor):
        raise DispersioError(f"The weights must be numbers, but have the levels {quoted_listing(column.levels, 4)}.")
    return column


def _check_weights(weights: Column, name: str | None, table: Table) -> Floats:
    assert not isinstance(weights, Factor)
    what = f"The weights in {shown(name)}" if name else "The weights"
    if weights[weights.argmin()] < 0:
        rows = table.name_rows(weights < 0)
        raise DispersioError(f"{what} are negative in {rows}. Correct them, or remove those rows.")
    if weights[weights.argmax()] == 0:
        raise DispersioError(f"{what} are all zero, so no rows are left. Give some rows a positive weight.")
    return weights
