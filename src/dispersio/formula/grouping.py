"""The groups of a random term: the combinations of levels that occur, and their order in time."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dispersio.arrays import Ints
from dispersio.formula.syntax import Node
from dispersio.tables import Column, Factor
from dispersio.tables.factor import factor_of_numbers, rank_codes, recode

_NUMBERED = re.compile(r"(\D*?)(-?[0-9]{1,15})(\D*)")
_MAX_SPAN = 2**31 - 1


@dataclass(slots=True)
class Cells:
    """The combinations of some factors' levels that occur, the first factor changing slowest."""

    codes: Ints
    count: int
    factors: Sequence[Factor]

    def members(self) -> Ints:
        """A row of each cell."""
        rows = np.empty(self.count, dtype=np.intp)
        rows[self.codes] = np.arange(len(self.codes))
        return rows

    def keys(self) -> list[tuple[str, ...]]:
        """Each cell's level of each factor."""
        rows = self.members()
        labels = ([factor.levels[code] for code in factor.codes[rows].tolist()] for factor in self.factors)
        return list(zip(*labels, strict=True))

    def locate(self, new: "Cells") -> Ints:
        """For each row of `new`, the cell here that has the same labels, or -1."""
        position = {key: i for i, key in enumerate(self.keys())}
        return recode(new.codes, [position.get(key, -1) for key in new.keys()])  # noqa: SIM118


def cross(factors: Sequence[Factor]) -> Cells:
    first = factors[0].without_unused()
    codes, count = first.codes, first.count
    for factor in factors[1:]:
        codes, distinct = rank_codes(codes * np.int64(factor.count) + factor.codes, count * factor.count)
        count = len(distinct)
    return Cells(codes, count, factors)


def time_steps(node: Node, time: Column) -> tuple[Factor, Ints]:
    """The times of an AR(1) term as a factor in time order, and the step that each level stands at."""
    if not isinstance(time, Factor):
        time = factor_of_numbers(time)
        if (time.values != np.round(time.values)).any():
            raise node.fault(
                "The times of an AR(1) term must be whole numbers, which count steps. Convert them to steps, or "
                f"write factor({node.text}) if the times that occur are equally far apart."
            )
    matches = [match for level in time.levels if (match := _NUMBERED.fullmatch(level))]
    affixes = {(match[1], match[3]) for match in matches}
    numbered = len(matches) == time.count and len(affixes) == 1
    # Labels such as week2 and week10 say where they stand, unless the user has put them in order.
    if numbered and (affixes == {("", "")} or not time.declared):
        steps = np.array([int(match[2].lstrip("-") if match[1] else match[2]) for match in matches])
    elif time.declared or node.kind == "call":
        steps = np.arange(time.count)
    else:
        raise node.fault(
            "The order of these times is not known. Number them with whole numbers, or list them in order "
            "(levels= or --levels, or a pandas categorical)."
        )
    order = np.argsort(steps)
    steps = steps[order]
    if steps[-1] - steps[0] > _MAX_SPAN or not np.diff(steps).all():
        raise node.fault("The times must be distinct whole numbers of steps, under two billion apart. Renumber them.")
    return time.with_levels(tuple(time.levels[i] for i in order)), steps


def gaps_between(cells: Cells, groups: Cells, steps: Ints) -> Ints:
    """For cells of groups by time: the steps since the cell before, and 0 where a group starts."""
    rows = cells.members()
    gaps = np.zeros(cells.count, dtype=np.int32)
    gaps[1:] = np.where(np.diff(groups.codes[rows]) == 0, np.diff(steps[cells.factors[-1].codes[rows]]), 0)
    return gaps
