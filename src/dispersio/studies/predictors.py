"""The predictors of a made-up design, and the columns that their coefficients multiply."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from dispersio.arrays import Floats, Ints
from dispersio.errors import DispersioError
from dispersio.formula import quote
from dispersio.formula.evaluation import CONSTANTS
from dispersio.studies.settings import ANY, MOST_NAMES, Range, checked_name, checked_table, described
from dispersio.tables.wording import quoted_listing, shown, suggestion

Predictors = Mapping[str, Mapping[str, Any]]
NUMBERS = {"mean": ANY, "sd": Range(1e-9, 1e9), "low": ANY, "high": ANY}
_KINDS = ({"mean", "sd"}, {"low", "high"}, {"levels"}, {"values"})


def checked_column(what: str, name: Any) -> str:
    if quote(checked_name(what, name)) != name or name in CONSTANTS:
        raise DispersioError(f"{what} is a plain name, such as body_size; not {shown(name)}.")
    return str(name)


def checked_predictor(name: str, given: Any) -> dict[str, Any]:
    where = f"predictors.{checked_column('The name of a predictor', name)}"
    spec = checked_table(where, given, (*NUMBERS, "levels", "values", "per"))
    per = spec.pop("per", "row")
    if per not in ("row", "group"):
        raise DispersioError(f'{where}.per is "row" or "group"; not {described(per)}.')
    if spec.keys() <= _KINDS[0]:
        spec = {"mean": 0.0, "sd": 1.0} | spec
    if spec.keys() not in _KINDS:
        raise DispersioError(f"{where} takes mean and sd, or low and high, or levels, or values.")
    for key, value in spec.items():
        spec[key] = NUMBERS[key].grid(f"{where}.{key}", value) if key in NUMBERS else _choices(where, key, value)
    if "low" in spec and np.max(spec["low"]) >= np.min(spec["high"]):
        raise DispersioError(f"{where}.low must be below its high.")
    return spec | {"per": per}


def _choices(where: str, key: str, given: Any) -> list[Any]:
    if isinstance(given, list | tuple | range | np.ndarray) and 2 <= len(given[: MOST_NAMES + 1]) <= MOST_NAMES:
        check = checked_name if key == "levels" else ANY.number
        choices = [check(f"Each of {where}.{key}", item) for item in given]
        if len(set(choices)) == len(choices) and not any(":" in str(choice) for choice in choices):
            return choices
    raise DispersioError(f"{where}.{key} is a list of 2 to {MOST_NAMES} different {key}, none with a colon.")


def coefficient_names(predictors: Predictors) -> dict[str, tuple[str, int | None]]:
    """R's name for each main effect, with its predictor and, for a factor, its level."""
    names: dict[str, tuple[str, int | None]] = {}
    for name, spec in predictors.items():
        levels = [*enumerate(spec["levels"])][1:] if "levels" in spec else [(None, "")]
        for code, level in levels:
            if names.setdefault(name + level, (name, code)) != (name, code):
                raise DispersioError(f"Two coefficients would be called {shown(name + level)}. Rename a predictor.")
    return names


def parts_of(
    coefficient: str, names: Mapping[str, tuple[str, int | None]], order: list[str]
) -> list[tuple[str, int | None]]:
    """The main effects whose product it is. `order` is that of the predictors."""
    for part in coefficient.split(":"):
        if part not in names:
            raise DispersioError(
                f"There is no coefficient {shown(part)}.{suggestion(part, names)} The predictors give "
                f"{quoted_listing(list(names))}; join them with a colon for an interaction."
            )
    parts = [names[part] for part in coefficient.split(":")]
    positions = [order.index(name) for name, _ in parts]
    if positions != sorted(set(positions)) or len(parts) > 4:
        raise DispersioError(
            f"The interaction {shown(coefficient)} must name up to four different predictors, in the order in which "
            "they are listed."
        )
    return parts


def draw_predictors(predictors: Predictors, rng: np.random.Generator, codes: Ints) -> dict[str, Any]:
    """A column for each predictor, a factor's as codes. Levels and values take turns, crossed with each other."""
    columns, strides = {}, {"row": 1, "group": 1}
    for name, spec in predictors.items():
        per = spec["per"]
        count = len(codes) if per == "row" else int(codes[-1]) + 1
        if "mean" in spec:
            values: Any = rng.normal(spec["mean"], spec["sd"], count)
        elif "low" in spec:
            values = rng.uniform(spec["low"], spec["high"], count)
        else:
            choices = np.array(spec["values"]) if "values" in spec else np.arange(len(spec["levels"]))
            values = choices[np.arange(count) // strides[per] % len(choices)]
            strides[per] = min(strides[per] * len(choices), count)
        columns[name] = values if per == "row" else values[codes]
    return columns


def column_of(parts: list[tuple[str, int | None]], columns: Mapping[str, Any]) -> Floats:
    factors = (columns[name] if code is None else columns[name] == code for name, code in parts)
    return np.asarray(math.prod(factors), np.float64)
