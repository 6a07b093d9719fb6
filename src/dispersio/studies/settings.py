"""Checks on a study's settings, any number of which may be a list of values to try."""

import itertools
import math
import numbers
import reprlib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from dispersio.errors import DispersioError
from dispersio.tables.wording import shown, suggestion

MOST_LEVELS, MOST_ROWS, MOST_NAMES, LONGEST_NAME = 2_000, 10_000_000, 50, 100
Grid = Any  # a number, or a tuple of them once checked


@dataclass(frozen=True)
class Range:
    low: float
    high: float
    whole: bool = False

    def __str__(self) -> str:
        return f"a {'whole ' * self.whole}number from {self.low:,.10g} to {self.high:,.10g}"

    def number(self, name: str, value: Any) -> Any:
        real = isinstance(value, numbers.Real) and not isinstance(value, bool)
        if not (real and self.low <= value <= self.high and (not self.whole or abs(value - round(value)) < 1e-9)):
            raise DispersioError(f"{name} is {self}; not {described(value)}.")
        return round(value) if self.whole else float(value) if value < 1e300 else math.inf

    def grid(self, name: str, value: Any) -> Grid:
        """One number, a list of them, or evenly spaced ones as {from, to, steps}."""
        if isinstance(value, Mapping):
            if set(value) != {"from", "to", "steps"}:
                raise DispersioError(f"A range for {name} has the keys from, to and steps, and no others.")
            ends = [self.number(name, value[end]) for end in ("from", "to")]
            steps = Range(2, MOST_LEVELS, whole=True).number(f"{name}.steps", value["steps"])
            if not np.isfinite(ends).all():
                raise DispersioError(f"A range for {name} needs finite ends. Give a list of values instead.")
            spaced = np.linspace(ends[0], ends[1], steps)
            value = np.rint(spaced) if self.whole else [float(f"{step:.12g}") for step in spaced]
        if not (isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) == 1):
            return self.number(name, value)
        values = tuple(self.number(name, item) for item in itertools.islice(value, MOST_LEVELS + 1))
        if not 0 < len(values) <= MOST_LEVELS or len(set(values)) < len(values):
            raise DispersioError(f"A list for {name} holds from 1 to {MOST_LEVELS:,} values, each of them once.")
        return values


ANY, SPREAD, COUNT = Range(-1e9, 1e9), Range(0, 10), Range(1, MOST_ROWS, whole=True)
RANGES = {
    "groups": COUNT,
    "group_size": COUNT,
    "imbalance": Range(0, 3),
    "trials": Range(1, 10**9, whole=True),
    "intercept": ANY,
    "slope": ANY,
    "group_sd": SPREAD,
    "slope_sd": SPREAD,
    "noise": SPREAD,
    "zero_inflation": Range(0, 0.999),
    "aggregation": Range(0.001, math.inf),
}


def described(value: Any) -> str:
    try:
        return reprlib.repr(value)
    except ValueError:  # Python refuses to print a whole number of thousands of digits
        return "a number that large"


def checked_name(what: str, name: Any) -> str:
    if not (isinstance(name, str) and name.strip() and name.isprintable() and len(name) <= LONGEST_NAME):
        raise DispersioError(f"{what} is one line of text, of up to {LONGEST_NAME} characters; not {described(name)}.")
    return name


def checked_table(what: str, table: Any, keys: Collection[str] | None = None) -> dict[str, Any]:
    """A mapping with text keys, which must be among `keys` if those are given."""
    if not isinstance(table, Mapping) or len(table) > MOST_NAMES:
        raise DispersioError(f"{what} is a table of up to {MOST_NAMES} names and their values; not {described(table)}.")
    for key in table:
        checked_name(f"A name in {what}", key)
        if keys is not None and key not in keys:
            raise DispersioError(
                f"There is no setting {shown(key)} in {what}.{suggestion(key, keys)} "
                f"The settings are {', '.join(keys)}."
            )
    return dict(table)


def level_count(settings: Mapping[str, Grid]) -> int:
    return math.prod(len(values) for values in settings.values() if isinstance(values, tuple))


def combinations(settings: Mapping[str, Grid]) -> Iterator[dict[str, Any]]:
    """Each combination of the settings that are lists, the first changing fastest."""
    axes = {name: values for name, values in reversed(list(settings.items())) if isinstance(values, tuple)}
    for values in itertools.product(*axes.values()):
        yield dict(reversed(list(zip(axes, values, strict=True))))


def refuse_too_many_rows(rows: int) -> None:
    if rows > MOST_ROWS:
        raise DispersioError(
            f"A data set would have {rows:,} rows; the limit is {MOST_ROWS:,}. Use fewer or smaller groups."
        )
