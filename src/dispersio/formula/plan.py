"""All that can be checked and worked out from the text of a model's formulas, before any data are seen."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from dispersio.formula.evaluation import CONSTANTS
from dispersio.formula.functions import FUNCTIONS
from dispersio.formula.syntax import Node
from dispersio.formula.terms import Formula, column_names, parse
from dispersio.tables.table import Key
from dispersio.tables.wording import suggestion

_ELSEWHERE = {
    "C": "Use factor().",
    "Q": "Put the column's name in backticks.",
    "ln": "Use log().",
    "logit": "Use qlogis().",
    "s": "For a smooth curve, use ns(x, 4).",
    "cut": "Add the classes to the table as a column.",
    "cbind": "It can only be the whole response.",
    "offset": "It must be a term of its own, added with +.",
}


@dataclass(frozen=True, slots=True, eq=False)
class Plan:
    mean: Formula
    zero: Formula | None
    dispersion: Formula | None
    response: tuple[Node, ...]  # two, for cbind
    uses: dict[Key, Node]  # each column to read, and where the formulas first name it
    wanted: tuple[str, ...]
    removed: tuple[Node, ...]  # names that are only subtracted: they must exist, but are not read
    learners: tuple[Node, ...]
    has_dot: bool

    def __reduce__(self) -> tuple[Any, ...]:
        return make_plan, tuple(formula and formula.text for formula in (self.mean, self.zero, self.dispersion))

    @property
    def formulas(self) -> list[Formula]:
        return [formula for formula in (self.mean, self.zero, self.dispersion) if formula]


def make_plan(formula: str, zi: str | None, dispersion: str | None) -> Plan:
    return _plan(parse(formula), None if zi is None else parse(zi), None if dispersion is None else parse(dispersion))


@lru_cache(maxsize=512)
def _plan(mean: Formula, zero: Formula | None, dispersion: Formula | None) -> Plan:
    if mean.left is None:
        raise mean.right.fault("The formula has no response. Write it left of the ~, as in count ~ x.")
    response = mean.left.args if mean.left.calls("cbind") else (mean.left,)
    if mean.left.calls("cbind") and len(response) != 2:
        raise mean.left.fault("cbind() takes two columns: the successes and the failures.")
    if mean.left.kind == "sum" and all(arg.kind == "name" for arg in mean.left.args) and "-" not in mean.left.tags:
        raise mean.left.fault(f"A model has one response. If you mean the sum, write I({mean.left.text}).")
    for name, side in (("zi", zero), ("dispersion", dispersion)):
        if side and side.left:
            raise side.left.fault(f"The {name} formula has no response. Start it with ~.")
    if zero and zero.has_dot and not mean.has_dot:
        zero = zero.with_dot_as(mean.rebuild(response="", offsets=()).removeprefix("~ "))
    if zero and _is_empty(zero):
        zero = None
    if dispersion and dispersion.has_dot and not mean.has_dot:
        dispersion = dispersion.with_dot_as(mean.rebuild(response="", offsets=(), random=()).removeprefix("~ "))
    if dispersion and dispersion.bars:
        raise dispersion.bars[0].node.fault("The dispersion formula takes no random terms. Use fixed terms only.")
    if dispersion and _is_empty(dispersion):
        raise dispersion.right.fault("The dispersion formula has no terms. Write ~ 1 for a constant dispersion.")

    formulas = [formula for formula in (mean, zero, dispersion) if formula]
    if dot := next((node for node in mean.left.walk() if node.kind == "dot"), None):
        raise dot.fault("A dot for the response has a meaning only when a model is updated. Name the response.")
    roots = [(node, False) for node in response] + [root for f in formulas for root in expressions(f, groups=True)]
    uses = columns_used(roots)
    names = column_names(node for node, _ in roots)
    removed = tuple(n for f in formulas for n in f.right.walk() if n.kind == "name" and n.value not in names)
    learners = [n for root, _ in roots for n in root.walk() if n.kind == "call" and FUNCTIONS[n.value].learns]
    wanted = tuple(name for name in names if name not in CONSTANTS)
    return Plan(mean, zero, dispersion, response, uses, wanted, removed, tuple(learners), mean.has_dot)


def _is_empty(formula: Formula) -> bool:
    return not (formula.intercept or formula.terms or formula.offset_calls or formula.bars)


def expressions(formula: Formula, groups: bool) -> Iterator[tuple[Node, bool]]:
    """What must be computed for the right-hand side, and whether it serves as labels."""
    yield from ((node, False) for node in formula.fixed.variables)
    for call in formula.offset_calls:
        if len(call.args) != 1:
            raise call.fault("offset() takes one expression, as in offset(log(hours)).")
        yield call.args[0], False
    for bar in formula.bars:
        if groups or bar.structure != "ar1":
            yield from ((node, False) for node in bar.effects.variables)
        if groups:
            yield from ((node, True) for node in bar.grouping)


def columns_used(roots: Iterable[tuple[Node, bool]]) -> dict[Key, Node]:
    """The columns that these expressions read. An unknown function or argument is refused on the way."""
    uses: dict[Key, Node] = {}

    def visit(node: Node, as_labels: bool) -> None:
        if node.kind == "name":
            uses.setdefault((node.value, as_labels), node)
        labelled: Iterable[Node] = ()
        if node.kind == "call":
            if node.value not in FUNCTIONS:
                hint = _ELSEWHERE.get(node.value) or suggestion(node.value.rpartition(".")[2], FUNCTIONS).strip()
                hint = hint or "Compute it as a column of the table. A column's name with brackets goes in backticks."
                raise node.fault(f"The function {node.value}() is not available here. {hint}")
            function = FUNCTIONS[node.value]
            bound = function.bind(node)
            if function.labels:
                labelled = [bound["x"]] if "x" in bound else [arg for arg in node.args if arg not in bound.values()]
        for arg in node.args:
            visit(arg, arg in labelled)

    for root, as_labels in roots:
        visit(root, as_labels)
    return uses
