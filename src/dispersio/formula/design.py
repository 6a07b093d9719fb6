"""A design: the arrays that a formula makes of a table, their names, and what it takes to replay it on new data."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dispersio.arrays import Floats, Ints, Mask
from dispersio.formula.assembly import Replayer, complete_rows, missing_values, read_columns
from dispersio.formula.grouping import Cells
from dispersio.formula.parts import FixedTerm, Part, Predictor, RandomTerm, Response
from dispersio.formula.plan import Plan, columns_used, expressions
from dispersio.tables import Column, Factor, Table, as_table
from dispersio.tables.source import loosely
from dispersio.tables.table import Key
from dispersio.tables.wording import listing, quoted_listing, shown

__all__ = ["Design", "FixedTerm", "NewDesign", "Part", "Predictor", "RandomTerm", "Response"]


@dataclass(slots=True)
class NewDesign:
    """The parts for the complete rows of new data."""

    mean: Part
    zero: Part | None
    dispersion: Part | None
    complete: Mask  # over all the new rows
    row_labels: pd.Index[Any]  # of all the new rows


@dataclass(slots=True, eq=False, repr=False)
class Design:
    """Treat it, and its arrays, as read-only: `table` shares them. Threads can then share a design."""

    response: Response
    mean: Part
    zero: Part | None
    dispersion: Part | None
    weights: Floats | None
    weights_name: str | None  # None too where the weights came as an array
    nobs: int
    dropped: int  # rows with a missing value in a column used
    dropped_by_column: dict[str, int]
    source: Table  # every row
    plan: Plan
    _rows: Ints | None
    _columns: dict[Key, Column]  # private copies of the columns used, for the rows used
    _learned: dict[str, Any]
    _factors: dict[str, Factor]
    _cells: dict[tuple[str, bool], Cells]

    def __repr__(self) -> str:
        return f"<Design of {self.formula}, {self.nobs:,} rows>"

    @property
    def formula(self) -> str:
        """As R prints it, with any dot spelled out."""
        return self.plan.mean.text

    @property
    def zi_formula(self) -> str | None:
        return self.plan.zero.text if self.plan.zero else None

    @property
    def dispersion_formula(self) -> str | None:
        return self.plan.dispersion.text if self.plan.dispersion else None

    @property
    def rows(self) -> Ints:
        """The positions in `source` of the rows used."""
        return np.arange(self.nobs) if self._rows is None else self._rows

    @property
    def row_labels(self) -> pd.Index[Any]:
        labels = self.source.row_labels
        return labels if self._rows is None else labels[self._rows]

    @property
    def table(self) -> Table:
        """The rows used. Another formula built on it gets the same values, centres and knots."""
        used = self.source if self._rows is None else self.source.take(self._rows)
        return used.holding(self._columns, self._learned)

    @property
    def factors(self) -> dict[str, tuple[str, ...]]:
        """The levels of each factor among the predictors, baseline first, by its expression in the formula."""
        return {text: factor.levels for text, factor in self._factors.items()}

    def name_rows(self, rows: Ints | Mask) -> str:
        """'rows 3, 7, 9 and 12 more', for a mask over the rows used or for positions among them."""
        return self.source.name_rows(self.rows[rows])

    def group_levels(self, term: RandomTerm) -> list[str]:
        """The label of each level of a random term. An AR(1) term's are 'group:time'."""
        return [":".join(key) for key in self._cells[term.group, term.gaps is not None].keys()]  # noqa: SIM118

    def predictors(self, *, all_parts: bool = True) -> dict[str, Predictor]:
        """The columns that `replay(..., groups=False)` needs, or only those of the mean's fixed terms and offsets."""
        formulas = self.plan.formulas if all_parts else [self.plan.mean]
        nodes = [node for formula in formulas for node in formula.fixed.variables]
        if all_parts:
            bars = [bar for formula in formulas for bar in formula.bars if bar.structure != "ar1"]
            nodes += [node for bar in bars for node in bar.effects.variables]
        in_terms = columns_used((node, False) for node in nodes)
        in_offsets = columns_used((call.args[0], False) for formula in formulas for call in formula.offset_calls)
        keys = [key for key in in_terms | in_offsets if key in self._columns]
        return {
            name: self._predictor(name, (name, True) in keys, {(name, False), (name, True)}.isdisjoint(in_terms))
            for name, _ in keys
        }

    def _predictor(self, name: str, as_labels: bool, offset_only: bool) -> Predictor:
        column = self._columns[name, as_labels]
        if not isinstance(column, Factor):
            return Predictor(name, None, column, offset_only)
        factor = column.without_unused()
        numbers = self._columns.get((name, False))
        if isinstance(numbers, np.ndarray):
            values = numbers[Cells(factor.codes, factor.count, ()).members()]
        else:
            values = np.array(factor.levels, dtype=object)
        return Predictor(name, factor.levels, values, offset_only)

    def notes(self) -> list[str]:
        """What the reader skipped, trimmed, took as missing or found odd in the columns used."""
        notes = self.source.notes(tuple(dict.fromkeys(name for name, _ in self._columns)))
        for (name, _), column in self._columns.items():
            if isinstance(column, Factor) and column.declared:
                spellings: dict[str, list[str]] = {}
                for level in column.without_unused().levels:
                    spellings.setdefault(loosely(level), []).append(level)
                if alike := next((levels for levels in spellings.values() if len(levels) > 1), None):
                    notes.append(f"In {shown(name)}, {quoted_listing(alike)} are separate levels, as declared.")
        return list(dict.fromkeys(notes))

    def describe(self) -> list[str]:
        """What was read, in a few lines."""
        lines = [f"Rows: {self.nobs:,} used."]
        if self.dropped:
            causes = listing([f"{count:,} in {name}" for name, count in self.dropped_by_column.items()])
            lines = [f"Rows: {self.nobs:,} used, {self.dropped:,} dropped for missing values ({causes})."]
        if levels := self.response.levels:
            lines.append(f"Response {self.response.name}: {shown(levels[1])} is 1 and {shown(levels[0])} is 0.")
        for text, levels in self.factors.items():
            lines.append(f"Factor {text}: {len(levels):,} levels, baseline {shown(levels[0])}.")
        return lines + self.notes()

    def replay(self, newdata: Any, *, groups: bool) -> NewDesign:
        """The design for new rows. Without `groups`, grouping columns are not needed and every code is -1."""
        uses = columns_used(root for formula in self.plan.formulas for root in expressions(formula, groups))
        uses = {key: node for key, node in uses.items() if key in self._columns}  # not pi, T or F
        table = as_table(newdata, wanted=[name for name, _ in uses])
        columns = {}
        for key, node in uses.items():
            # What was a factor is matched by label, even where the new column looks like numbers.
            as_labels = isinstance(self._columns[key], Factor)
            (columns[key],) = read_columns(table, {(key[0], as_labels): node}).values() or [table.column(key[0])]
        missing = missing_values(columns)
        complete, labels = complete_rows(table, columns, missing), table.row_labels
        if missing:
            table, columns = table.take(complete), {key: column[complete] for key, column in columns.items()}
        gaps = {t.group: t.gaps for part in (self.mean, self.zero) if part for t in part.random if t.gaps is not None}
        replayer = Replayer(table, columns, dict(self._learned), self._factors, self._cells, gaps, groups)
        zero, dispersion = (replayer.part(f) if f else None for f in (self.plan.zero, self.plan.dispersion))
        return NewDesign(replayer.part(self.plan.mean), zero, dispersion, complete, labels)
