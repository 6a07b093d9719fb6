"""The functions that a formula may call."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from dispersio.arrays import Floats
from dispersio.formula.bases import Polynomials, Spline, quantile_knots
from dispersio.formula.evaluation import MAX_CONSTANTS, TOO_MANY_CONSTANTS, Basis, Evaluator, Function, Value
from dispersio.formula.grouping import cross
from dispersio.formula.syntax import Node
from dispersio.tables import Factor
from dispersio.tables.factor import label, recode
from dispersio.tables.memory import require_memory
from dispersio.tables.numbers import read_number
from dispersio.tables.source import sort_key
from dispersio.tables.wording import shown

MAX_DEGREE = 25
MAX_SPLINE_COLUMNS = 200


def _elementwise(function: Callable[[Floats], Any]) -> Function:
    return Function(lambda evaluator, call, x: function(evaluator.numbers(x)))


def _summary(function: Callable[[Floats], Any]) -> Function:
    def compute(evaluator: Evaluator, call: Node, x: Node, **_: Node) -> Value:
        return np.float64(evaluator.learn(call, evaluator.vector(x), function))

    return Function(compute, optional=("na.rm",), learns=True)


def _parallel(function: Callable[[Floats, Floats], Any]) -> Function:
    def compute(evaluator: Evaluator, call: Node) -> Value:
        return reduce(function, map(evaluator.numbers, call.args))

    return Function(compute, (), variadic=True)


def _variance(x: Floats) -> float:
    return float(np.sum((x - x.mean()) ** 2) / np.float64(len(x) - 1))


def _log(evaluator: Evaluator, call: Node, x: Node, base: Node | None = None) -> Value:
    logs = np.log(evaluator.numbers(x))
    return logs / np.log(evaluator.numbers(base)) if base else logs


def _round(evaluator: Evaluator, call: Node, x: Node, digits: Node | None = None) -> Value:
    return np.round(evaluator.numbers(x), evaluator.whole(digits, -15, 15) if digits else 0)


def _combine(evaluator: Evaluator, call: Node) -> Value:
    values: tuple[Any, ...] = ()
    for arg in call.args:
        values += evaluator.constants(arg)
        if len(values) > MAX_CONSTANTS:
            raise call.fault(TOO_MANY_CONSTANTS)
    return values


def _ifelse(evaluator: Evaluator, call: Node, test: Node, yes: Node, no: Node) -> Value:
    chosen, first, second = evaluator.truth(test), evaluator.value(yes), evaluator.value(no)
    if isinstance(first, str) and isinstance(second, str):
        levels = tuple(sorted({first, second}, key=sort_key))
        codes = np.where(np.broadcast_to(chosen, evaluator.length), levels.index(first), levels.index(second))
        return Factor(codes.astype(np.int32), levels)
    return np.where(chosen, evaluator.as_numbers(yes, first), evaluator.as_numbers(no, second))[()]


def _as_numeric(evaluator: Evaluator, call: Node, x: Node) -> Value:
    value = evaluator.value(x)
    if not isinstance(value, Factor) or value.is_logical:
        numbers = evaluator.as_numbers(x, value)
        return np.trunc(numbers) if call.value == "as.integer" else numbers
    levels = evaluator.learned.setdefault(call.text, value.levels)
    if any(read_number(level) not in (None, position) for position, level in enumerate(levels, 1)):
        raise call.fault(
            "R would give each level's position here (1, 2, ...), not the number that it shows. "
            "Add a numeric column with the one that you mean."
        )
    codes = value.with_levels(levels).codes
    return np.where(codes < 0, np.nan, codes + 1.0)


def _scale(evaluator: Evaluator, call: Node, x: Node, center: Node | None = None, scale: Node | None = None) -> Value:
    def setting(node: Node | None, estimate: float, neutral: float) -> float:
        if node and not isinstance(evaluator.value(node), np.bool_):
            return evaluator.constant_numbers(node, 1)[0]
        return estimate if evaluator.flag(node, True) else neutral

    def learner(values: Floats) -> tuple[float, float]:
        centre = setting(center, float(values.sum()) / len(values), 0)
        deviations = values - centre
        spread = setting(scale, (float(np.vdot(deviations, deviations)) / max(len(values) - 1, 1)) ** 0.5, 1)
        if spread == 0 or (scale is None and center is None and values[values.argmin()] == values[values.argmax()]):
            raise call.fault(f"{x.text} has the same value in every row, so it cannot be scaled. Remove the term.")
        return centre, spread

    values = evaluator.vector(x)
    centre, spread = evaluator.learn(call, values, learner)
    return (values - centre) / spread


def _poly(evaluator: Evaluator, call: Node, x: Node, degree: Node | None = None, raw: Node | None = None) -> Value:
    def learner(values: Floats) -> Polynomials:
        if len(np.unique(values[:1000])) <= order and (distinct := len(np.unique(values))) <= order:
            raise call.fault(f"{x.text} has only {distinct} distinct values. The degree must be less than that.")
        return Polynomials.learn(values, order)

    values, order = evaluator.vector(x), evaluator.whole(degree, 1, MAX_DEGREE) if degree else 1
    require_memory(8 * order * len(values), call.text, "Use a lower degree.")
    if evaluator.flag(raw):
        return Basis(values ** np.arange(1, order + 1)[:, None])
    return Basis(evaluator.learn(call, values, learner)(values))


def _spline(evaluator: Evaluator, call: Node, x: Node, **options: Node) -> Value:
    def learner(values: Floats) -> Spline:
        natural, intercept = call.value == "ns", evaluator.flag(options.get("intercept"))
        degree = evaluator.whole(options["degree"], 1, MAX_DEGREE) if "degree" in options else 3
        low, high = float(values.min()), float(values.max())
        if "Boundary.knots" in options:
            low, high = sorted(evaluator.constant_numbers(options["Boundary.knots"], 2))
        inner: tuple[float, ...] = ()
        if "knots" in options:
            inner = evaluator.constant_numbers(options["knots"])
        elif "df" in options:
            least = (1 if natural else degree) + intercept
            inner = quantile_knots(
                values, evaluator.whole(options["df"], least, MAX_SPLINE_COLUMNS) - least, (low, high)
            )
        if len(inner) > MAX_SPLINE_COLUMNS:
            raise call.fault(f"A spline may have at most {MAX_SPLINE_COLUMNS} knots. Use fewer.")
        if not (0 < high - low < np.inf and all(low < knot < high for knot in inner)):
            raise call.fault(
                f"The knots must lie strictly between {low:g} and {high:g}, the range of {x.text}. "
                "Use fewer degrees of freedom, or give the knots."
            )
        return Spline(inner, (low, high), degree, intercept, natural)

    values = evaluator.vector(x)
    spline = evaluator.learn(call, values, learner)
    require_memory(8 * (len(spline.inner) + spline.degree) * len(values), call.text, "Use fewer knots.")
    return Basis(spline(values))


def _factor(evaluator: Evaluator, call: Node, x: Node, levels: Node | None = None, labels: Node | None = None) -> Value:
    factor = evaluator.factor(x)
    if levels:
        listed = tuple(map(label, evaluator.constants(levels)))
        if len(set(listed)) < len(listed):
            raise levels.fault("A level is listed twice.")
        factor = _listed(evaluator, levels, factor, listed)
    if labels:
        # Which label goes with which value must not change when new data hold fewer values.
        if call.text not in evaluator.learned:
            evaluator.learned[call.text] = (factor if levels else factor[factor.codes >= 0].without_unused()).levels
        old, new = evaluator.learned[call.text], tuple(map(label, evaluator.constants(labels)))
        if len(new) != len(old):
            raise labels.fault(f"There are {len(old)} levels, so {len(old)} labels are needed.")
        merged = tuple(dict.fromkeys(new))
        codes = recode(_listed(evaluator, labels, factor, old).codes, [merged.index(text) for text in new])
        factor = Factor(codes, merged, True)
    return factor


def _listed(evaluator: Evaluator, node: Node, factor: Factor, levels: tuple[str, ...]) -> Factor:
    recoded = factor.with_levels(levels)
    if evaluator.strict and (unlisted := recoded.codes < 0).any():
        value, rows = factor.levels[factor.codes[unlisted][0]], evaluator.table.name_rows(unlisted)
        raise node.fault(f"These levels leave out values such as {shown(value)} ({rows}). List every level.")
    return recoded


def _relevel(evaluator: Evaluator, call: Node, x: Node, ref: Node) -> Value:
    factor = evaluator.factor(x)
    if ref.kind == "number":  # a position, in R
        if call.text not in evaluator.learned:
            evaluator.learned[call.text] = factor.levels[evaluator.whole(ref, 1, factor.count) - 1]
        baseline = evaluator.learned[call.text]
    else:
        (baseline,) = evaluator.known_levels(ref, factor, single=True)
    return factor.with_levels((baseline, *(level for level in factor.levels if level != baseline)))


def _interaction(evaluator: Evaluator, call: Node, **_: Node) -> Value:
    factors = [evaluator.factor(arg) for tag, arg in zip(call.tags, call.args, strict=True) if not tag]
    if any((factor.codes < 0).any() for factor in factors):
        raise call.fault("interaction() cannot be used inside scale() and its like when values are missing.")
    cells = cross(factors[::-1])  # in R the first varies fastest
    return Factor(cells.codes, tuple(".".join(key[::-1]) for key in cells.keys()))  # noqa: SIM118


_SAME = Function(lambda evaluator, call, x: evaluator.value(x))
_AS_FACTOR = Function(_factor, labels=True)

FUNCTIONS: dict[str, Function] = {
    **{name: _elementwise(getattr(np, name)) for name in ("log2", "log10", "log1p", "exp", "expm1", "sqrt", "abs")},
    **{name: _elementwise(getattr(np, name)) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{f"a{name}": _elementwise(getattr(np, f"arc{name}")) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{name: _elementwise(getattr(np, name)) for name in ("floor", "trunc", "sign")},
    **{name: _summary(getattr(np, name)) for name in ("mean", "median", "min", "max", "sum")},
    "var": _summary(_variance),
    "sd": _summary(lambda x: _variance(x) ** 0.5),
    "ceiling": _elementwise(np.ceil),
    "qlogis": _elementwise(lambda p: np.log(p) - np.log1p(-p)),
    "plogis": _elementwise(lambda x: 1 / (1 + np.exp(-x))),
    "log": Function(_log, optional=("base",)),
    "round": Function(_round, optional=("digits",)),
    "pmin": _parallel(np.minimum),
    "pmax": _parallel(np.maximum),
    "ifelse": Function(_ifelse, ("test", "yes", "no")),
    "I": _SAME,
    "c": Function(_combine, (), variadic=True),
    "as.numeric": Function(_as_numeric),
    "as.integer": Function(_as_numeric),
    "scale": Function(_scale, optional=("center", "scale"), learns=True),
    "poly": Function(_poly, optional=("degree", "raw"), learns=True),
    "bs": Function(_spline, optional=("df", "knots", "degree", "intercept", "Boundary.knots"), learns=True),
    "ns": Function(_spline, optional=("df", "knots", "intercept", "Boundary.knots"), learns=True),
    "factor": Function(_factor, optional=("levels", "labels"), labels=True),
    "as.factor": _AS_FACTOR,
    "relevel": Function(_relevel, ("x", "ref"), labels=True),
    "interaction": Function(_interaction, (), ("drop",), variadic=True, labels=True),
}
