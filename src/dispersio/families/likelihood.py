"""A row's likelihood: a family under its link, with any truncation, integrated OLRE and zero part."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dispersio.arrays import Floats, Ints
from dispersio.compiled.jit import Callback
from dispersio.compiled.memory import Words, address, call, local_reals, reals_at, shifted
from dispersio.compiled.vectors import add_scaled, clear, copy
from dispersio.families import planes
from dispersio.families.family import Family, Shape
from dispersio.families.links import OTHER_LINKS, Link, link_layer
from dispersio.families.lognormal import hermite_rule, lognormal_layer, lognormal_modes
from dispersio.families.planes import FULL_BLOCK, LOGLIK, ROWS, run_inner
from dispersio.families.zeros import truncation_layer, zero_layer

OLRE_VARIANCE = Shape("OLRE variance", bend=1)


@dataclass(frozen=True)
class Likelihood:
    family: Family
    link: Link
    zero_part: bool = False
    random_zero: bool = False
    olre_nodes: int = 0  # above 0, each row's own random effect is integrated here and not by the engine

    @cached_property
    def shapes(self) -> tuple[Shape, ...]:
        return self.family.shapes + (OLRE_VARIANCE,) * (self.olre_nodes > 0)

    @cached_property
    def hurdle(self) -> bool:
        """Whether every zero comes from the zero part, because the family has none of its own."""
        return self.zero_part and self.family.support in ("positive_count", "positive", "unit_interval")

    @cached_property
    def block_size(self) -> int:
        if self.random_zero:
            return planes.FULL_BLOCK
        if len(self.shapes) == 2:
            return planes.ZZ
        return planes.MMZ + planes.ROWS if self.zero_part else planes.ZERO if self.shapes else planes.SHAPE

    def _inner_stages(self) -> list[Callback]:
        natural = self.link.name == self.family.scale
        return [truncation_layer] * self.family.truncated + [link_layer] * (not natural) + [self.family.density]

    def _settings(self) -> list[int]:
        return [
            len(self.shapes),
            self.random_zero,
            self.hurdle,
            self.olre_nodes,
            address(hermite_rule(self.olre_nodes)) if self.olre_nodes else 0,
            len(self.family.shapes),
            OTHER_LINKS[self.family.scale].get(self.link.name, 0),
            0,
        ]

    def chain(self) -> Ints:
        """A new chain of this likelihood's stages, for one thread."""
        outer = [zero_layer] * self.zero_part + [lognormal_layer] * (self.olre_nodes > 0)
        return np.array(self._settings() + [stage.address for stage in outer + self._inner_stages()], np.int64)

    def evaluate(
        self, wanted: tuple[int, ...], y: Floats, size: Floats, eta: Floats, zero: Floats, shapes: tuple[Floats, ...]
    ) -> Floats:
        """The `wanted` planes, with all constants in LOGLIK. `zero` and `shapes` are predictors; all broadcast."""
        return self._run(self.chain(), wanted, y, size, eta, zero, shapes)

    def olre_modes(self, y: Floats, size: Floats, eta: Floats, shapes: tuple[Floats, ...]) -> Floats:
        """Each row's most likely OLRE, and its SD."""
        stages = [stage.address for stage in (lognormal_modes, *self._inner_stages())]
        chain = np.array(self._settings() + stages, np.int64)
        return self._run(chain, (planes.M, planes.MM), y, size, eta, np.zeros(1), shapes)

    def _run(
        self,
        chain: Ints,
        wanted: tuple[int, ...],
        y: Floats,
        size: Floats,
        eta: Floats,
        zero: Floats,
        shapes: tuple[Floats, ...],
    ) -> Floats:
        given = np.broadcast_arrays(y, size, eta, zero, *shapes)
        columns = [np.ascontiguousarray(column, np.float64).ravel() for column in given]
        result = np.empty((len(wanted), *given[0].shape))
        targets = (planes.Y, planes.SIZE, planes.ETA, planes.ZERO, planes.SHAPE, planes.SHAPE + planes.NEXT_SHAPE)
        table = [len(columns), len(wanted), self.family.prepare.address if self.family.prepare else 0]
        for plane, column in (*zip(targets, columns, strict=False), *zip(wanted, result[:, None], strict=True)):
            table += [plane, address(column)]
        job = np.array(table, np.int64)
        _run_rows(address(job), given[0].size, address(chain))
        return result


@Callback
def _run_rows(job: Words, rows: int, chain: Words) -> None:
    """`job` holds how many inputs and outputs there are, `prepare`'s address, and a (plane, array) pair for each."""
    block, constant = local_reals(FULL_BLOCK), local_reals(ROWS)
    loglik, pairs = shifted(block, LOGLIK), shifted(job, 3)
    for start in range(0, rows, ROWS):
        count = min(ROWS, rows - start)
        for k in range(job[0]):
            copy(shifted(block, pairs[2 * k]), shifted(reals_at(pairs[2 * k + 1]), start), count)
        clear(loglik, count)
        if job[2]:
            call(job[2], (block, count, chain))
        copy(constant, loglik, count)
        run_inner(block, count, chain)
        add_scaled(loglik, 1.0, constant, count)
        for k in range(job[0], job[0] + job[1]):
            copy(shifted(reals_at(pairs[2 * k + 1]), start), shifted(block, pairs[2 * k]), count)
