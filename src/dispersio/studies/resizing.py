"""A fit's design with more or fewer groups, or larger or smaller ones."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from dispersio.arrays import Floats, Ints
from dispersio.errors import DispersioError
from dispersio.formula import Design
from dispersio.formula.grouping import Cells, cross
from dispersio.model.effects import is_olre
from dispersio.studies.settings import checked_name
from dispersio.tables import Column, Factor
from dispersio.tables.factor import factor_of_numbers
from dispersio.tables.table import Key
from dispersio.tables.wording import quoted_listing, shown


@dataclass(frozen=True, eq=False)
class Layout:
    group: str | None
    codes: Ints  # each row's group; all 0 where there is none
    nested: tuple[str, ...] = ()  # grouping columns whose levels each lie in one group, that one included
    by_row: tuple[str, ...] = ()  # those of an OLRE

    def expected_rows(self, groups: int | None, size: int | None) -> int:
        count = int(self.codes.max()) + 1
        return round((groups or count) * (size or len(self.codes) / count))

    def resized(
        self,
        rng: np.random.Generator,
        groups: int | None,
        size: int | None,
        columns: Mapping[Key, Column],
        tested: Floats,
    ) -> tuple[Ints, dict[Key, Column]]:
        """The rows to take, and new labels that make each copy of a group a group of its own.

        Groups, and rows within them, are taken at even steps in the order of the `tested` column, with ties in random
        order. All are used about equally often, and a balanced treatment stays balanced.
        """
        counts = np.bincount(self.codes)
        means = np.round(np.bincount(self.codes, tested) / counts, 9)
        wanted = groups or len(counts)
        order = np.lexsort((rng.random(len(counts)), means))
        chosen = order[(rng.integers(len(counts)) + np.arange(wanted) * len(counts)) // wanted]

        sizes = counts[chosen] if size is None else np.full(wanted, size)
        copy = np.repeat(np.arange(wanted), sizes)
        place = np.arange(len(copy)) - (np.cumsum(sizes) - sizes)[copy]
        within = (rng.integers(counts[chosen])[copy] + place * counts[chosen][copy]) // sizes[copy]
        order = np.lexsort((rng.random(len(tested)), tested, self.codes))
        rows = order[(np.cumsum(counts) - counts)[chosen][copy] + within]

        labels: dict[Key, Column] = {}
        for name in self.nested:
            old = columns[name, True]
            assert isinstance(old, Factor)
            labels[name, True] = factor_of_numbers(copy * old.count + old.codes[rows])
        return rows, labels | {(name, True): factor_of_numbers(np.arange(len(rows))) for name in self.by_row}


def layout_of(design: Design, group: Any, resized: bool) -> Layout:
    """By default the group is the first random term's, or the outermost one that it is nested in."""
    terms = [term for part in (design.mean, design.zero) if part for term in part.random]
    olres = {term.group for term in terms if is_olre(term)}
    bars = {bar.group: bar for formula in design.plan.formulas for bar in formula.bars}
    if any(node.kind != "name" for bar in bars.values() for node in bar.grouping) and resized:
        raise DispersioError("To change the groups, each grouping must be made of columns, as in (1 | site).")
    table = design.table
    names = {name: [node.value for node in bar.grouping if node.kind == "name"] for name, bar in bars.items()}
    factors = {name: table.factor(name) for grouping in names.values() for name in grouping}
    cells = {name: cross([factors[c] for c in used]) for name, used in names.items() if used and name not in olres}
    by_row = tuple(name for name, factor in factors.items() if cross([factor]).count == design.nobs)
    if group is not None and checked_name("group", group) not in cells:
        choices = f"Choose from {quoted_listing(list(cells))}." if cells else "It has none."
        raise DispersioError(f"{shown(group)} is no grouping factor of this fit. {choices}")
    if not cells:
        layout = Layout(None, np.zeros(design.nobs, np.int32), (), by_row)
    else:
        first = next(iter(cells.values()))
        outer = [name for name in cells if _lies_within(first, cells[name])]
        group = group or min(outer, key=lambda name: cells[name].count)
        nested = tuple(name for name, factor in factors.items() if _lies_within(cross([factor]), cells[group]))
        layout = Layout(group, cells[group].codes, nested, by_row)
    if resized and group is not None and set(names[group]).isdisjoint(layout.nested):
        raise DispersioError(f"To change the groups of {shown(group)}, give them a column of their own and fit again.")
    if resized and any(set(names[name]).isdisjoint(by_row) for name in olres):
        raise DispersioError("To change the groups, write the observation-level effect as olre=True and fit again.")
    return layout


def _lies_within(inner: Cells, outer: Cells) -> bool:
    return bool((outer.codes[inner.members()][inner.codes] == outer.codes).all())
