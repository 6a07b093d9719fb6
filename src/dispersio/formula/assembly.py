"""Puts the linear predictors together, for the rows to be fitted or for new rows."""

from __future__ import annotations

from typing import Any

import numpy as np

from dispersio.arrays import Floats, Mask
from dispersio.errors import DispersioError
from dispersio.formula.coding import INTERCEPT, model_matrix
from dispersio.formula.evaluation import CONSTANTS, Basis, Evaluator, Variable, all_finite
from dispersio.formula.functions import FUNCTIONS
from dispersio.formula.grouping import Cells, cross, gaps_between, time_steps
from dispersio.formula.parts import Part, RandomTerm
from dispersio.formula.syntax import Node
from dispersio.formula.terms import Bar, Formula
from dispersio.tables import Column, Factor, Table
from dispersio.tables.factor import factor_of_numbers
from dispersio.tables.memory import require_memory
from dispersio.tables.source import loosely
from dispersio.tables.table import Key, UnknownColumn
from dispersio.tables.wording import quoted_listing, shown

MAX_RANDOM_COLUMNS = 100
_LONE_INTERCEPT = (INTERCEPT,)


def read_columns(table: Table, uses: dict[Key, Node]) -> dict[Key, Column]:
    if table.source.is_text:
        table.load(uses)
    columns = {}
    for key, node in uses.items():
        try:
            columns[key] = table.column(*key)
        except UnknownColumn as error:
            if key[1] or key[0] not in CONSTANTS:
                raise node.fault(str(error)) from None
    return columns


def missing_values(columns: dict[Key, Column]) -> dict[str, Mask]:
    """Where each column lacks a value, for the columns that may lack one or hold an infinite one."""
    missing: dict[str, Mask] = {}
    for (name, _), column in columns.items():
        if isinstance(column, Factor):
            if len(column.codes) and column.codes[column.codes.argmin()] < 0:
                missing[name] = missing.get(name, False) | (column.codes < 0)
        elif not all_finite(column):
            missing[name] = missing.get(name, False) | np.isnan(column)
    return missing


def complete_rows(table: Table, columns: dict[Key, Column], missing: dict[str, Mask]) -> Mask:
    """The rows that lack no value. An infinite value among them is refused."""
    complete: Mask = ~np.logical_or.reduce(list(missing.values())) if missing else np.ones(len(table), dtype=bool)
    for name in missing:
        column = columns.get((name, False))
        if isinstance(column, np.ndarray) and (infinite := np.isinf(column) & complete).any():
            raise DispersioError(
                f"Column {shown(name)} is infinite in {table.name_rows(infinite)}. Correct those values, or make "
                "them missing to drop the rows. They often come from a division by zero or the log of zero."
            )
    return complete


class Assembler(Evaluator):
    """Builds parts from complete rows, and records the levels and groups that it meets."""

    def __init__(self, table: Table, columns: dict[Key, Column], learned: dict[str, Any]) -> None:
        Evaluator.__init__(self, FUNCTIONS, table, columns, learned)
        self.factors: dict[str, Factor] = {}
        self.cells: dict[tuple[str, bool], Cells] = {}  # by grouping, and whether it is crossed with time
        self.copies: dict[Key, Column] = {}  # columns that a model matrix holds as they are

    def part(self, formula: Formula) -> Part:
        nodes = formula.fixed.variables
        require_memory(8 * len(nodes) * self.length, "The predictors", "Use fewer terms or rows.")
        variables = [self.predictor(node) for node in nodes]
        names, matrix, terms = model_matrix(formula.fixed, variables, self.length)
        for node, variable in zip(nodes, variables, strict=True):
            if node.kind == "name" and type(variable) is np.ndarray and variable.base is matrix:
                self.copies[node.value, False] = variable
        offset: Floats | None = None
        for call in formula.offset_calls:
            offset = self.vector(call.args[0]) + (0.0 if offset is None else offset)
        random: list[RandomTerm] = []
        for bar in formula.bars:
            random += [self.serial_term(bar)] if bar.structure == "ar1" else self.random_terms(bar)
        if len(random) > 1:
            _refuse_repeats(random)
        return Part(names, matrix, terms, offset, tuple(random))

    def predictor(self, node: Node) -> Variable:
        variable = self.variable(node)
        if type(variable) is not Factor:
            return variable
        factor = self.factors[node.text] = variable.without_unused()
        if factor.count < 2:
            raise node.fault(
                f"{node.text} has only one level, {shown(factor.levels[0])}, in the rows used, so it has no effect "
                "to estimate. Remove it from the formula."
            )
        return factor

    def groups(self, bar: Bar) -> Cells:
        cells = self.cells.get((bar.group, False))
        if cells is None:
            cells = self.cells[bar.group, False] = cross([self.factor(node) for node in bar.grouping])
        if cells.count < 2 and bar.structure != "ar1":  # one series is enough for AR(1)
            raise bar.node.fault(
                f"The grouping {bar.group} has only one level in the rows used, so its variance cannot be "
                "estimated. Remove the term."
            )
        return cells

    def random_terms(self, bar: Bar) -> list[RandomTerm]:
        cells = self.groups(bar)
        if not bar.effects.products:
            return [RandomTerm(bar.group, _LONE_INTERCEPT, cells.codes, cells.count, None)]
        variables = [self.predictor(node) for node in bar.effects.variables]
        names, matrix, _ = model_matrix(bar.effects, variables, self.length, MAX_RANDOM_COLUMNS)
        if bar.structure == "us":
            return [RandomTerm(bar.group, names, cells.codes, cells.count, matrix)]
        return [
            RandomTerm(bar.group, (name,), cells.codes, cells.count, None if name == INTERCEPT else matrix[i : i + 1])
            for i, name in enumerate(names)
        ]

    def times(self, bar: Bar) -> Column:
        time = self.variable(bar.effects.variables[0])
        if isinstance(time, Basis):
            raise bar.node.fault("An AR(1) term needs one column of times.")
        return time

    def serial_term(self, bar: Bar) -> RandomTerm:
        groups = self.groups(bar)
        time, steps = time_steps(bar.effects.variables[0], self.times(bar))
        cells = cross([*groups.factors, time])
        if cells.count == groups.count:
            raise bar.node.fault("No group has more than one time, so there is no correlation in time to estimate.")
        earlier = self.cells.setdefault((bar.group, True), cells)
        if earlier is not cells and not np.array_equal(earlier.codes, cells.codes):
            raise bar.node.fault("A grouping can have AR(1) terms in only one column of times.")
        return RandomTerm(bar.group, ("ar1",), cells.codes, cells.count, None, gaps_between(cells, groups, steps))


def _refuse_repeats(terms: list[RandomTerm]) -> None:
    seen = set()
    for term in terms:
        for name in term.names:
            if (term.group, name) in seen:
                raise DispersioError(
                    f"The random effect {name} of {term.group} is in two terms, whose variances cannot be told apart. "
                    "(x | g) includes an intercept: write it alone, or (1 | g) + (0 + x | g) for no correlation."
                )
            seen.add((term.group, name))


class Replayer(Assembler):
    """Builds parts for new rows, with the levels and groups of the fit."""

    def __init__(
        self,
        table: Table,
        columns: dict[Key, Column],
        learned: dict[str, Any],
        factors: dict[str, Factor],
        cells: dict[tuple[str, bool], Cells],
        gaps: dict[str, Any],
        with_groups: bool,
    ) -> None:
        super().__init__(table, columns, learned)
        self.factors, self.cells, self.gaps, self.with_groups = factors, cells, gaps, with_groups

    def predictor(self, node: Node) -> Variable:
        variable, fitted = self.variable(node), self.factors.get(node.text)
        if fitted is None:
            return variable if not isinstance(variable, Factor) else self.vector(node)
        assert isinstance(variable, Factor)  # its columns were read as labels
        factor = variable.with_levels(fitted.levels)
        if (unseen := factor.codes < 0).any():
            raise DispersioError(
                f"In the new data, {node.text} has {quoted_listing(variable[unseen].without_unused().levels)} "
                f"({self.table.name_rows(unseen)}), which the model has no estimate for. "
                f"It knows {quoted_listing(fitted.levels)}."
            )
        return factor

    def groups(self, bar: Bar) -> Cells:
        serial = bar.structure == "ar1"
        fitted = self.cells[bar.group, serial]
        if not self.with_groups:
            return Cells(np.full(self.length, -1, dtype=np.int32), fitted.count, ())
        factors = [self.factor(node) for node in bar.grouping]
        for node, known, new in zip(bar.grouping, fitted.factors, factors, strict=False):
            _refuse_near_misses(node, known, new)
        if serial:
            time = self.times(bar)
            factors.append(time if isinstance(time, Factor) else factor_of_numbers(time))
        return Cells(fitted.locate(cross(factors)), fitted.count, ())

    def serial_term(self, bar: Bar) -> RandomTerm:
        cells = self.groups(bar)
        return RandomTerm(bar.group, ("ar1",), cells.codes, cells.count, None, self.gaps[bar.group])


def _refuse_near_misses(node: Node, known: Factor, new: Factor) -> None:
    """'site a' or '1' in new data must not pass for a new group beside 'Site A' or '01'."""
    if unseen := set(new.without_unused().levels).difference(known.levels):
        spellings = {loosely(level): level for level in known.levels}
        for level in sorted(unseen):
            if loosely(level) in spellings:
                raise DispersioError(
                    f"In the new data, {node.text} has {shown(level)}, where the model knows "
                    f"{shown(spellings[loosely(level)])}. Spell it the same way, or rename it if it is a new group."
                )
