"""Turns whatever the user passes as data into a table."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from dispersio.errors import DispersioError
from dispersio.tables.factor import label
from dispersio.tables.source import DictSource, ForeignSource, PandasSource, Source, tidy
from dispersio.tables.table import AS_FOUND, Reading, Table
from dispersio.tables.wording import shown


def as_table(
    data: Any,
    *,
    wanted: Sequence[str] = (),
    levels: Mapping[str, Iterable[object]] | None = None,
    sheet: str | int | None = None,
    missing: Iterable[str] | None = None,
    decimal: str | None = None,
) -> Table:
    """A table from a pandas or polars frame, an Arrow table, a dict of columns, a path, or "-" for standard input.

    Args:
        data: The data. A `Table` passes through.
        wanted: Columns that will be used. In a file they show which sheet and which row hold the header. A table
            opened without them looks again when a formula asks.
        levels: Columns to make factors, each with its levels in order, the baseline first.
        sheet: The sheet of a workbook, by name or by number from 1.
        missing: The spellings of a missing value, in place of the usual ones. An empty cell is always missing.
        decimal: The decimal mark, "." or ",", for a file that leaves it in doubt.
    """
    source: Source
    if isinstance(data, pd.DataFrame):
        source = PandasSource(data)
    elif isinstance(data, Table):
        source = data.source if data.rows is not None or data.held else data.source.seek(wanted)
        if source is data.source and not levels and missing is None and decimal is None:
            return data
    elif isinstance(data, str | os.PathLike):
        from dispersio.tables.files import open_file

        source, sheet = open_file(os.fspath(data), wanted, sheet), None
    else:
        source = DictSource(data) if isinstance(data, Mapping) else ForeignSource(data)
    if sheet is not None:
        raise DispersioError("Only the path of a workbook can have a sheet. Leave the sheet out.")

    reading = data.reading if type(data) is Table else AS_FOUND
    if levels or missing is not None or decimal is not None:
        reading = _amended(reading, levels or {}, missing, decimal)
    table = Table(source, reading)
    if type(data) is Table:
        table.rows, table.learned = data.rows, data.learned
        table.held = {key: column for key, column in data.held.items() if key[0] not in (levels or ())}
    if reading.levels:
        if table.rows is None and not table.held:
            table.source = source.seek([*wanted, *reading.levels])
        for name in reading.levels:
            table.require(name)
    return table


def _amended(
    reading: Reading, levels: Mapping[str, Iterable[object]], missing: Iterable[str] | None, decimal: str | None
) -> Reading:
    if decimal not in (None, ".", ","):
        raise DispersioError(f'The decimal mark must be "." or ",", not {decimal!r}.')
    declared = dict(reading.levels)
    for name, values in levels.items():
        labels = () if isinstance(values, str) else tuple(tidy(label(value)) for value in values)
        if not labels or "" in labels or len(set(labels)) < len(labels):
            raise DispersioError(f"The levels of {shown(name)} must be a list that names each level once.")
        declared[name] = labels
    spellings = reading.missing if missing is None else frozenset([missing] if isinstance(missing, str) else missing)
    return Reading(declared, spellings, decimal or reading.decimal)
