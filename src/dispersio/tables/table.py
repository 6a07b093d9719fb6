"""A table: some rows of a source, whose columns are converted and checked when they are asked for."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from dispersio.arrays import Floats, Ints, Mask
from dispersio.errors import DispersioError
from dispersio.tables.factor import Column, Factor, factor_of_numbers, label, logical_factor
from dispersio.tables.source import Source
from dispersio.tables.text import TextColumn, date_refusal
from dispersio.tables.wording import numbered, quoted_listing, shown, suggestion

Key = tuple[str, bool]  # a column's name, and whether it is read as labels
_MISSING_CODES = (-999, -9999, -99999)


class UnknownColumn(DispersioError):
    """A name that the table does not have."""


@dataclass(frozen=True, slots=True)
class Reading:
    """What the user has said about how to read the values."""

    levels: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    missing: frozenset[str] | None = None
    decimal: str | None = None


AS_FOUND = Reading()


class Table:
    """Columns by name. Make one with `as_table`. The arrays that it gives may be the user's own: never change them."""

    __slots__ = ("_converted", "_notes", "held", "learned", "reading", "rows", "source")

    def __init__(self, source: Source, reading: Reading = AS_FOUND) -> None:
        self.source = source
        self.reading = reading
        self.rows: Ints | None = None  # positions in the source; None for all
        self.held: Mapping[Key, Column] = {}  # private copies, which stand in for the source's columns
        self.learned: Mapping[str, Any] = {}  # centres and knots, by expression, that models of these rows share
        self._converted: dict[Key, Column] = {}
        self._notes: dict[str, list[str]] = {}

    def __len__(self) -> int:
        return len(self.source) if self.rows is None else len(self.rows)

    def __contains__(self, name: str) -> bool:
        return self.source.find(name) is not None

    def __repr__(self) -> str:
        return f"<Table of {len(self):,} rows: {quoted_listing(self.names)}>"

    @property
    def names(self) -> tuple[str, ...]:
        """The columns that have a name."""
        return tuple(filter(None, self.source.names))

    @property
    def row_labels(self) -> pd.Index[Any]:
        return self.source.index if self.rows is None else self.source.index[self.rows]

    def column(self, name: str, as_labels: bool = False) -> Column:
        """Numbers (float64, NaN where missing) or a factor. With `as_labels`, always a factor."""
        if self.held:
            held = self.held.get((name, as_labels), self.held.get((name, False)))
            if held is not None:
                return factor_of_numbers(held) if as_labels and not isinstance(held, Factor) else held
        column = self._converted.get((name, as_labels))
        if column is None:
            column = self._convert(name, as_labels)
        return column if self.rows is None else column[self.rows]

    def load(self, keys: Iterable[Key]) -> None:
        """Have a file's columns parsed together, before they are asked for one by one."""
        found = [(self.source.find(key[0]), key) for key in keys if key not in self.held]
        self.source.load([(position, self._as_typed(*key)) for position, key in found if position is not None])

    def factor(self, name: str) -> Factor:
        """The column with each distinct value as a level."""
        column = self.column(name, as_labels=True)
        assert isinstance(column, Factor)
        return column

    def take(self, rows: Ints | Mask) -> Table:
        """Some rows, by position or by mask."""
        positions = _positions(rows)
        table = self.holding({key: column[positions] for key, column in self.held.items()}, self.learned)
        table.rows = positions if self.rows is None else self.rows[positions]
        return table

    def holding(self, columns: Mapping[Key, Column], learned: Mapping[str, Any]) -> Table:
        """The same rows, with `columns` in place of the source's."""
        table = Table(self.source, self.reading)
        table.rows, table.held, table.learned = self.rows, {**self.held, **columns}, learned
        table._converted, table._notes = self._converted, self._notes
        return table

    def name_rows(self, rows: Ints | Mask) -> str:
        """'rows 3, 7, 9 and 12 more': a file's row numbers as a spreadsheet shows them, or a frame's labels."""
        positions = _positions(rows)
        return self._name_source_rows(positions if self.rows is None else self.rows[positions])

    def notes(self, names: tuple[str, ...]) -> list[str]:
        """What was skipped, trimmed or taken as missing in reading these columns."""
        return [*self.source.notes(), *(note for name in names for note in self._notes.get(name, ()))]

    def require(self, name: str) -> int:
        position = self.source.find(name)
        if position is None:
            hint = suggestion(name, self.names) or f" Its columns are {quoted_listing(self.names, 20) or 'unnamed'}."
            raise UnknownColumn(f"The table has no column {shown(name)}.{hint}")
        return position

    def _name_source_rows(self, rows: Ints) -> str:
        return numbered(self.source.row_names(rows[:4]), len(rows))

    def _as_typed(self, name: str, as_labels: bool) -> bool:
        """Whether a file's own reading of the column as numbers will not do."""
        reading = self.reading
        overruled = reading.missing is not None or reading.decimal not in (None, self.source.decimal)
        return as_labels or overruled or name in reading.levels

    def _convert(self, name: str, as_labels: bool) -> Column:
        source, position = self.source, self.require(name)
        raw = (
            source.raw_labels(position) if source.is_text and self._as_typed(name, as_labels) else source.raw(position)
        )
        levels = self.reading.levels.get(name)
        if levels is None:
            if type(raw) is pd.Categorical:
                return Factor(raw.codes.astype(np.int32), raw.dtype.categories, True)
            if type(raw) is not np.ndarray:
                raw = _unwrap(raw)
            kind = raw.dtype.kind
            if kind in "fiu" and self.reading.missing is None:
                if source.is_text:
                    self._refuse_missing_code(name, raw)
                return factor_of_numbers(raw) if as_labels else np.asarray(raw, dtype=np.float64)
            if kind == "b" and type(raw) is np.ndarray:
                return logical_factor(raw)
            if isinstance(raw, pd.Categorical):
                return Factor(raw.codes.astype(np.int32), raw.dtype.categories, True)
            if kind == "c":
                raise DispersioError(f"Column {shown(name)} holds complex numbers. Use their real part or their size.")
            if (kind in "mM" or isinstance(raw.dtype, pd.PeriodDtype)) and len(raw):
                codes, moments = pd.factorize(pd.Series(raw), sort=True)
                if not as_labels:
                    raise date_refusal(name, label(moments[0]) if len(moments) else "NaT")
                return Factor(codes.astype(np.int32), moments)
        text = TextColumn(name, raw, self.source, self._name_source_rows, self.reading.missing, self.reading.decimal)
        column = text.as_declared(levels) if levels else text.as_labels() if as_labels else text.as_values()
        if source.is_text and self.reading.missing is None and not isinstance(column, Factor):
            self._refuse_missing_code(name, column)
        self._notes[name] = text.notes
        self._converted[name, as_labels] = column
        return column

    def _refuse_missing_code(self, name: str, values: Floats) -> None:
        lowest = np.fmin.reduce(values, initial=0)
        if lowest in _MISSING_CODES and not ((values > lowest) & (values < lowest / 10)).any():
            raise DispersioError(
                f"Column {shown(name)} has {lowest:.0f} in {self._name_source_rows(np.flatnonzero(values == lowest))}, "
                f'far below its other values. If that means missing, say so with missing=["{lowest:.0f}"] '
                f'(--missing={lowest:.0f}). If it is a real value, pass missing=["NA"].'
            )


def _unwrap(array: Any) -> Any:
    """A nullable or Arrow-backed array as the NumPy array or the categorical that it stands for."""
    if isinstance(array.dtype, pd.ArrowDtype) and str(array.dtype).startswith("dictionary"):
        return array.__arrow_array__().to_pandas().array
    if type(array) is pd.arrays.NumpyExtensionArray:
        return array.to_numpy()
    if array.dtype.kind not in "fiub":
        return array
    if not np.any(array.isna()):
        return np.asarray(array.to_numpy(dtype=getattr(array.dtype, "numpy_dtype", None)))
    # As objects, whole numbers keep all their digits and truth values stay what they are.
    if array.dtype.kind == "f":
        return array.to_numpy(dtype=np.float64, na_value=np.nan)
    return array.astype(object)


def _positions(rows: Ints | Mask) -> Ints:
    chosen: Any = np.asarray(rows)
    return np.flatnonzero(chosen) if chosen.dtype == bool else chosen.astype(np.intp, copy=False)
