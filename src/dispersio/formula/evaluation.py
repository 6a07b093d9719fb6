"""Computes an expression of a formula from columns, with R's operators and a fixed list of its functions."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

import numpy as np

from dispersio.arrays import Floats, Mask
from dispersio.errors import DispersioError
from dispersio.formula.syntax import Node
from dispersio.formula.terms import column_names
from dispersio.tables import Column, Factor, Table
from dispersio.tables.factor import factor_of_numbers, label, logical_factor
from dispersio.tables.table import Key
from dispersio.tables.wording import listing, quoted_listing, shown

T = TypeVar("T")
MAX_CONSTANTS = 1_000
TOO_MANY_CONSTANTS = f"A list may have at most {MAX_CONSTANTS:,} values. Compute this as a column of the table."
CONSTANTS = {"pi": np.float64(np.pi), "T": np.True_, "F": np.False_}  # unless the table has such a column


@dataclass(slots=True)
class Basis:
    matrix: Floats  # (columns, rows)


Variable: TypeAlias = Column | Basis
# On the way to a Variable: also a NumPy scalar, an array of truth values, a string, or the tuple that c() makes.
Value: TypeAlias = Any


@dataclass(frozen=True, slots=True)
class Function:
    compute: Callable[..., Value]  # (evaluator, call, **arguments as nodes)
    required: tuple[str, ...] = ("x",)
    optional: tuple[str, ...] = ()
    variadic: bool = False  # takes any number of unnamed arguments, which it reads from the call
    labels: bool = False  # a column given to it is read as labels
    learns: bool = False  # depends on all rows, so new data must use what the fitted rows gave

    def bind(self, call: Node) -> dict[str, Node]:
        """Match arguments to parameters: by name, then by position."""
        parameters = self.required + self.optional
        bound = {}
        for tag, arg in zip(call.tags, call.args, strict=True):
            if tag and (tag not in parameters or tag in bound):
                known = f"Its arguments are {listing(parameters)}." if parameters else "Its arguments have no names."
                raise call.fault(f"{call.value}() cannot take {tag} here. {known}")
            if tag:
                bound[tag] = arg
        unnamed = [arg for tag, arg in zip(call.tags, call.args, strict=True) if not tag]
        if self.variadic:
            if not unnamed:
                raise call.fault(f"{call.value}() needs an argument.")
            return bound
        free = [name for name in parameters if name not in bound]
        if len(unnamed) > len(free):
            raise call.fault(f"{call.value}() has too many arguments. It takes {listing(parameters)}.")
        bound.update(zip(free, unnamed, strict=False))
        if absent := [name for name in self.required if name not in bound]:
            raise call.fault(f"{call.value}() needs the argument {absent[0]}.")
        return bound


_ARITHMETIC = {"*": np.multiply, "/": np.divide, "^": np.power, "%%": np.mod, "%/%": np.floor_divide}
_COMPARISONS = {"<": np.less, ">": np.greater, "<=": np.less_equal, ">=": np.greater_equal}
_COMPARISONS |= {"==": np.equal, "!=": np.not_equal}
_LOGIC = {"&": np.logical_and, "|": np.logical_or}


def all_finite(values: Floats) -> bool:
    # A sum of squares is finite only if every value is, and takes a fraction of the time of isfinite.
    return bool(np.vdot(values, values) < np.inf or np.isfinite(values).all())


class Evaluator:
    def __init__(
        self, functions: Mapping[str, Function], table: Table, columns: Mapping[Key, Column], learned: dict[str, Any]
    ) -> None:
        self.functions, self.table, self.columns, self.learned = functions, table, columns, learned
        self.length = len(table)
        self.strict = True  # false while learning from rows that will be dropped, whose values may be anything

    def variable(self, node: Node) -> Variable:
        if node.kind == "name" and (column := self.columns.get((node.value, False))) is not None:
            return column
        with np.errstate(all="ignore"):
            value = self.value(node)
            if isinstance(value, Factor):
                return value
            if isinstance(value, Basis):
                if not all_finite(value.matrix):
                    raise self._not_finite(node, ~np.isfinite(value.matrix.sum(axis=0)))
                return value
            if not isinstance(value, np.ndarray):
                raise node.fault("This is a constant. A term must use a column of the table.")
            return logical_factor(value) if value.dtype == bool else self.finite(node, value)

    def vector(self, node: Node) -> Floats:
        """A finite number for each row."""
        with np.errstate(all="ignore"):
            values = self.finite(node, self.numbers(node))
        return values if values.ndim else np.full(self.length, values)

    def factor(self, node: Node) -> Factor:
        """Each distinct value as a level."""
        column = self.columns.get((node.value, True)) if node.kind == "name" else None
        value = self.variable(node) if column is None else column
        if isinstance(value, Basis):
            raise node.fault("This makes several columns, so it cannot serve as labels.")
        return value if isinstance(value, Factor) else factor_of_numbers(value)

    def value(self, node: Node) -> Value:
        kind, args = node.kind, node.args
        if kind == "name":
            return self.columns.get((node.value, False), CONSTANTS.get(node.value))
        if kind == "call":
            function = self.functions[node.value]
            return function.compute(self, node, **function.bind(node))
        if kind in ("number", "logical", "string"):
            return (
                np.float64(node.value)
                if kind == "number"
                else node.value
                if kind == "string"
                else np.bool_(node.value == "TRUE")
            )
        if kind == "(":
            return self.value(args[0])
        if kind in ("sum", "+", "-"):
            total: Value = np.float64(0)
            for sign, arg in zip(node.tags or (kind,), args, strict=True):
                total = total + self.numbers(arg) if sign == "+" else total - self.numbers(arg)
            return total
        if kind in _ARITHMETIC:
            return _ARITHMETIC[kind](self.numbers(args[0]), self.numbers(args[1]))
        if kind in _LOGIC:
            return _LOGIC[kind](self.truth(args[0]), self.truth(args[1]))
        if kind == "!":
            return ~self.truth(args[0])
        if kind in _COMPARISONS or kind == "%in%":
            return self._compare(node)
        if kind == ":":
            first, last = (self.whole(arg, -(10**9), 10**9) for arg in args)
            if abs(last - first) >= MAX_CONSTANTS:
                raise node.fault(TOO_MANY_CONSTANTS)
            step = 1 if last >= first else -1
            return tuple(np.arange(first, last + step, step, dtype=np.float64))
        raise node.fault("This cannot be used inside a function.")

    def numbers(self, node: Node) -> Floats:
        return self.as_numbers(node, self.value(node))

    def as_numbers(self, node: Node, value: Value) -> Floats:
        if isinstance(value, np.ndarray | np.generic):
            return value.astype(np.float64, copy=False)  # type: ignore[return-value]
        if not isinstance(value, Factor):
            raise node.fault("One number for each row is needed here.")
        if not value.is_logical:
            raise node.fault(
                f"Numbers are needed here, but this is a factor, with the levels {quoted_listing(value.levels, 4)}. "
                "Use a numeric column."
            )
        return np.array([*(level == "TRUE" for level in value.levels), np.nan])[value.codes]

    def truth(self, node: Node) -> Mask:
        return np.not_equal(self.finite(node, self.numbers(node)), 0)

    def constants(self, node: Node) -> tuple[Any, ...]:
        value = self.value(node)
        values = value if isinstance(value, tuple) else (value,)
        if not all(isinstance(item, str | np.generic) for item in values):
            raise node.fault("A constant is needed here, not a column.")
        return values

    def constant_numbers(self, node: Node, count: int | None = None) -> tuple[float, ...]:
        values = self.constants(node)
        if count not in (None, len(values)) or any(isinstance(item, str) or not np.isfinite(item) for item in values):
            raise node.fault({1: "A number is", 2: "Two numbers are"}.get(count or 0, "Numbers are") + " needed here.")
        return tuple(map(float, values))

    def whole(self, node: Node, least: int, most: int) -> int:
        (number,) = self.constant_numbers(node, 1)
        if not (number.is_integer() and least <= number <= most):
            raise node.fault(f"A whole number from {least:,} to {most:,} is needed here.")
        return int(number)

    def flag(self, node: Node | None, default: bool = False) -> bool:
        return default if node is None else bool(self.constant_numbers(node, 1)[0])

    def learn(self, call: Node, values: Floats, learner: Callable[[Floats], T]) -> T:
        """What `learner` makes of the values that are there, or made of them when the model was fitted."""
        if call.text not in self.learned:
            known = values if self.strict else values[np.isfinite(values)]
            if not len(known):
                raise call.fault("This has no finite value in any row.")
            self.learned[call.text] = learner(known)
        state: T = self.learned[call.text]
        return state

    def finite(self, node: Node, values: Floats) -> Floats:
        if self.strict and not all_finite(values):
            raise self._not_finite(node, np.broadcast_to(~np.isfinite(values), self.length))
        return values

    def _not_finite(self, node: Node, bad: Mask) -> DispersioError:
        """Blames the innermost expression that has no finite value in those rows."""
        for arg in node.args:
            value = self.value(arg) if arg.kind != "name" else None
            if isinstance(value, np.ndarray) and (inner := bad & ~np.isfinite(value)).any():
                return self._not_finite(arg, inner)
        if node.calls("log", "log2", "log10", "log1p"):
            cause = "takes the log of zero or of a negative number"
            remedy = (
                "Correct those values, or remove the rows: one with no exposure says nothing about a rate. "
                "For a predictor with real zeros, consider sqrt() or log1p()."
            )
        elif node.calls("sqrt"):
            cause, remedy = "takes the root of a negative number", "Correct those values, or remove the rows."
        else:
            cause = "divides by zero" if node.kind == "/" else "is infinite or undefined"
            remedy = "Correct those values, remove the rows, or transform them another way."
        columns = column_names([node])
        where = f" in {self.table.name_rows(bad)} (see {quoted_listing(columns)})" if columns else ""
        return DispersioError(f"{node.text} {cause}{where}. {remedy}")

    def _compare(self, node: Node) -> Value:
        (left, first), (right, second) = ((arg, self.value(arg)) for arg in node.args)
        if isinstance(second, Factor) and isinstance(first, str):
            (left, first), (right, second) = (right, second), (left, first)
        if isinstance(first, Factor) and (not first.is_logical or isinstance(second, str)):
            if node.kind not in ("==", "!=", "%in%"):
                raise node.fault("The levels of a factor can only be compared with ==, != or %in%.")
            if isinstance(second, Factor) and node.kind != "%in%":
                same = first.codes == second.with_levels(first.levels).codes
            else:
                same = first.with_levels(self.known_levels(right, first, node.kind != "%in%")).codes >= 0
            return same != (node.kind == "!=")
        values = self.finite(left, self.as_numbers(left, first))
        if node.kind == "%in%":
            return np.isin(values, self.constant_numbers(right))[()]
        return _COMPARISONS[node.kind](values, self.finite(right, self.as_numbers(right, second)))

    def known_levels(self, node: Node, factor: Factor, single: bool) -> tuple[str, ...]:
        """The labels that `node` lists. A misspelt one is refused, but new data need not hold them all."""
        labels = tuple(map(label, self.constants(node)))
        if single and len(labels) != 1:
            raise node.fault("One level is needed here. To compare with several, use %in%.")
        key = f"levels {node.start} {node.source}"
        if key not in self.learned and (unknown := [text for text in labels if text not in factor.levels]):
            raise node.fault(f"There is no level {shown(unknown[0])}. The levels are {quoted_listing(factor.levels)}.")
        self.learned[key] = True
        return labels
