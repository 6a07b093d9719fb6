"""The pieces of a design: the arrays that a formula makes of a table, and their names."""

from dataclasses import dataclass
from typing import Any

from dispersio.arrays import Floats, Ints


@dataclass(slots=True)
class Response:
    name: str  # as written: "count", "log(mass)", "cbind(hatched, laid - hatched)"
    values: Floats  # (rows,); the successes, for cbind
    failures: Floats | None  # cbind's second argument
    levels: tuple[str, ...] | None = None  # (failure, success), where a factor or truth values became 0 and 1


@dataclass(slots=True)
class FixedTerm:
    label: str  # R's term label: "spp", "spp:mined", "poly(x, 2)"; "(Intercept)" too
    factors: tuple[str, ...]  # the expressions multiplied together: ("spp", "mined")
    columns: range  # its rows of Part.matrix


@dataclass(slots=True)
class RandomTerm:
    """One covariance block. `(x || g)` and `(1 | a/b)` arrive as several terms."""

    group: str  # "site"; a/b gives "b:a" and "a"
    names: tuple[str, ...]  # ("(Intercept)", "Days"); ("ar1",) for an AR(1) term
    codes: Ints  # (rows,) int32 in range(level_count), each one used; -1 for an unseen level in new data
    level_count: int
    matrix: Floats | None  # (len(names), rows); None for a lone intercept and for AR(1)
    # AR(1) only: a level is a (group, time) pair, sorted by group and then by time. This holds the whole
    # number of time steps since the level before, and 0 where a group starts.
    gaps: Ints | None = None


@dataclass(slots=True)
class Part:
    """One linear predictor: the mean, the zero inflation or the log dispersion."""

    names: tuple[str, ...]  # R's coefficient names
    matrix: Floats  # (len(names), rows), C order: a coefficient's values lie together. Aliased columns stay.
    terms: tuple[FixedTerm, ...]
    offset: Floats | None
    random: tuple[RandomTerm, ...]


@dataclass(slots=True)
class Predictor:
    """A column of the table that fixed terms or offsets use."""

    name: str
    levels: tuple[str, ...] | None  # baseline first, if it acts as a factor, as `kids` does in factor(kids)
    values: Any  # an array. Of a factor, what stands for each level in new data; otherwise the value in each row used.
    offset_only: bool
