"""Working memory for one problem: the record that the kernels read, and the arrays that it points into."""

import functools
from typing import Any

import numpy as np
from numba.extending import get_cython_function_address

from dispersio.arrays import Floats, Ints
from dispersio.compiled.memory import Filled, address
from dispersio.engine import layout
from dispersio.engine.clipped import clipped_laplace
from dispersio.engine.information import inform
from dispersio.engine.laplace import add_gradient, laplace
from dispersio.engine.modes import find_modes
from dispersio.engine.problem import Predictor, Problem
from dispersio.engine.quadrature import quadrature
from dispersio.engine.rows import sort_columns
from dispersio.engine.state import FOLLOWS, PAIR_COLUMNS, PREDICTOR_COLUMNS, State
from dispersio.errors import DispersioError
from dispersio.families.lognormal import hermite_rule
from dispersio.families.planes import ROWS
from dispersio.tables.memory import require_memory


@functools.cache
def _lapack(name: str) -> int:
    return int(get_cython_function_address("scipy.linalg.cython_lapack", name))


class Workspace:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._kept: list[Any] = []
        self._unsorted: list[int] = []
        terms, likelihood = problem.terms, problem.likelihood
        # Eliminating the finest terms first lets nested ones cause no fill.
        self._elimination = sorted(range(len(terms)), key=lambda t: -terms[t].levels)
        self._first_slot, self._first_effect = [0] * len(terms), [0] * len(terms)
        slots = effects = 0
        for t in self._elimination:
            self._first_slot[t], self._first_effect[t] = slots, effects
            slots, effects = slots + terms[t].width, effects + terms[t].width * terms[t].levels
        self._slot_count, self.effect_count = slots, effects

        predictors, entries, fold, units = self._describe_parameters()
        self.parameter_count = len(fold)
        self._fixed_count = len(fold) - len(entries) // 2
        term_table, slot_table = self._describe_terms()
        pair_space = [0] * (PAIR_COLUMNS * len(terms) * (len(terms) + 1) // 2)
        tables = (predictors, entries, fold, term_table, slot_table, pair_space, self._unsorted)
        at = self._keep(np.array([word for table in tables for word in table] + [0] * (2 * slots**2), np.int64))
        starts = [at]
        for table in tables:
            starts.append(starts[-1] + 8 * len(table))
        prepare = likelihood.family.prepare
        self._state = Filled(
            State,
            evaluate=(quadrature if problem.nodes > 1 else clipped_laplace if problem.clipped else laplace).address,
            laplace_modes=find_modes.address,
            laplace_gradient=add_gradient.address,
            inform=inform.address,
            prepare=prepare.address if prepare else 0,
            cholesky=_lapack("dpotrf"),
            cholesky_inverse=_lapack("dpotri"),
            chain=self._keep(likelihood.chain()),
            rows=problem.rows,
            block_size=likelihood.block_size,
            blocks=self._keep(np.zeros(-(-problem.rows // ROWS) * likelihood.block_size)),
            weighted=problem.weights is not None,
            random_predictors=max((term.predictor + 1 for term in terms), default=0),
            term_count=len(terms),
            slot_count=slots,
            effect_count=effects,
            serial=any(term.gaps is not None for term in terms),
            parameter_count=self.parameter_count,
            fixed_count=self._fixed_count,
            units=self._keep(np.array(units)),
            predictors=starts[0],
            loading_entries=starts[1],
            fold=starts[2],
            terms=starts[3],
            slots=starts[4],
            pairs=starts[5],
            pair_of=starts[7],
            pair_start=starts[7] + 8 * slots**2,
        )
        self._state.set_real("reach", problem.reach)
        self._state.set_real("smallest_pivot", 1.0)
        if terms:
            self._lay_out_factor()
            sort_columns(self._state.address, starts[6], len(self._unsorted) // 2)
        if problem.nodes > 1:
            self._state.set_word("node_count", problem.nodes)
            space = np.concatenate([hermite_rule(problem.nodes), np.zeros(problem.nodes * effects)])
            self._state.set_word("nodes", self._keep(space))
        if problem.clipped:
            self._state.set_word("spare_factor", self._keep(np.zeros(self._state.word("factor_size"))))
        self._allocate()

    def _keep(self, array: Any) -> int:
        self._kept.append(array)
        return address(array)

    def _sorted(self, array: Floats | Ints | None) -> int:
        """The address of these columns in the engine's row order; `sort_columns` fills them."""
        if array is None or not self.problem.terms:
            return address(array)
        source, target, length = address(array), self._keep(np.empty(array.size)), 8 * self.problem.rows
        for offset in range(0, 8 * array.size, length):
            self._unsorted += (source + offset, target + offset)
        return target

    def _describe_parameters(self) -> tuple[list[int], list[int], list[int], list[float]]:
        table: list[int] = []
        entries: list[int] = []
        fold: list[int] = []
        units: list[float] = []
        for predictor in self.problem.predictors:
            if predictor is None:
                table += [0] * PREDICTOR_COLUMNS
                continue
            table += (1, len(fold), predictor.width, predictor.bend, self._sorted(predictor.offset))
            table += self._describe_strips(predictor)
            fold += [abs(predictor.bend)] * predictor.width
            units += [1.0] * predictor.width if predictor.units is None else predictor.units.tolist()
        for term, first in zip(self.problem.terms, self._first_slot, strict=True):
            stop = first if term.flat else first + term.width
            for column in range(first, stop):
                for row in range(column, stop):
                    entries += (row, column)
                    fold.append(stop - column if row == column else 0)
            if term.gaps is not None:
                entries += (-1, first)
                fold.append(FOLLOWS)
        return table, entries, fold, units + [1.0] * (len(fold) - len(units))

    def _describe_strips(self, predictor: Predictor) -> tuple[int, ...]:
        matrix, layers = predictor.matrix, predictor.layers
        if matrix is None or layers is None:
            return predictor.width, self._sorted(matrix), 0, 0, 0
        columns = self._sorted(layers.columns)
        return (
            layers.first,
            self._sorted(matrix[: layers.first]),
            len(layers.values),
            columns,
            self._sorted(layers.values),
        )

    def _describe_terms(self) -> tuple[list[int], list[int]]:
        terms: list[int] = []
        slots: list[int] = []
        rows = self.problem.rows
        for rank, t in enumerate(self._elimination):
            term, first = self.problem.terms[t], self._first_slot[t]
            terms += (term.levels, term.width, 0 if self._numbered_by_row(t) else address(term.codes))
            values, gaps = self._sorted(term.matrix), address(term.gaps)
            for a in range(term.width):
                column = a - term.intercept
                slots += (
                    *(rank, term.predictor, self._first_effect[t] + a * term.levels, term.levels),
                    *(first + (a + 1 if term.flat else term.width), term.flat, gaps),
                    *(values + 8 * rows * column if values and column >= 0 else 0, 0),
                )
        return terms, slots

    def _numbered_by_row(self, t: int) -> bool:
        """A term with a level for each row takes the engine's row order, so that it is read in sequence."""
        term = self.problem.terms[t]
        return term.levels == self.problem.rows and term.gaps is None

    def _lay_out_factor(self) -> None:
        state, n, q, terms = self._state, self.problem.rows, self.effect_count, len(self.problem.terms)
        by_pair = n * terms * (terms + 1) // 2
        _check_memory(2 * by_pair + 2 * q)
        space = np.empty(n + 4 * by_pair + 2 * q, np.int32)
        self._order, at = space[:n], self._keep(space)
        sizes = {"order": n, "link_of": by_pair, "run_end": by_pair, "link_levels": 2 * by_pair, "column_start": q}
        for name, size in sizes.items():
            state.set_word(name, at)
            at += 4 * size
        state.set_word("column_count", at)
        work = np.empty(4 * n + 2, np.int32)
        layout.find_links(state.address, address(work))
        entries = state.word("entry_count") + q
        _check_memory(4 * entries)
        work = np.empty(3 * entries + 4 * q + 1, np.int32)
        layout.find_pattern(state.address, address(work))
        size = state.word("factor_size")
        if size > layout.LARGEST_FACTOR:
            raise DispersioError(
                f"The random effects are crossed so widely that their factor needs more than {layout.LARGEST_FACTOR:,} "
                "entries. Drop a crossed term, or group its levels more coarsely."
            )
        _check_memory(2 * size)
        at = self._keep(np.empty(size + entries, np.int32))
        state.set_word("factor_rows", at)
        state.set_word("position", at + 4 * size)
        layout.find_pattern(state.address, address(work))

    def _allocate(self) -> None:
        state = self._state
        size = layout.space_needed(
            self.problem.rows,
            self.effect_count,
            state.word("entry_count"),
            state.word("factor_size"),
            self._slot_count,
            self.parameter_count,
            self._fixed_count,
        )
        _check_memory(size)
        self._space = np.zeros(size)
        self._space_at = address(self._space)
        layout.divide_space(state.address, self._space_at)

    def _view(self, name: str, size: int) -> Floats:
        start = (self._state.word(name) - self._space_at) // 8
        return self._space[start : start + size]

    def _square(self, name: str) -> Floats:
        size = self.parameter_count
        return self._view(name, size * size).reshape(size, size).copy()

    def by_term(self, effects: Floats) -> list[Floats]:
        """Split vectors over the effects into (..., width, levels) for each term."""
        result = []
        for t, (term, first) in enumerate(zip(self.problem.terms, self._first_effect, strict=True)):
            own = effects[..., first : first + term.width * term.levels].reshape(*effects.shape[:-1], -1, term.levels)
            if self._numbered_by_row(t):
                by_row, own = own, np.empty_like(own)
                own[..., term.codes[self._order]] = by_row
            result.append(own)
        return result


def _check_memory(numbers: int) -> None:
    require_memory(
        8 * numbers, "Fitting this model", "Use fewer coefficients or random terms, or a sample of the rows."
    )
