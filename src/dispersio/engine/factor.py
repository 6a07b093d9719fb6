"""The sparse factorisation H = L D L', solves with it, and the entries of H⁻¹ on its pattern (Takahashi)."""

import math

from dispersio.compiled.jit import Callback, inlined, routine, summing
from dispersio.compiled.memory import Indices, Reals, call, local_indices, shifted
from dispersio.compiled.vectors import add_scaled, dot
from dispersio.engine.state import State

_LAPACK_TAIL = 48  # below this size a call costs more than it saves
_LOWER = ord("L")


@inlined
def _by_lapack(s: State) -> int:
    """The first column that LAPACK handles."""
    return s.tail if s.effect_count - s.tail >= _LAPACK_TAIL else s.effect_count


@routine
def _run_lapack(s: State, routine_at: int, values: Reals) -> bool:
    words = local_indices(3)
    words[0], words[1] = _LOWER, s.effect_count - s.tail
    size, failure = shifted(words, 1), shifted(words, 2)
    call(routine_at, (words, size, shifted(values, s.column_start[s.tail]), size, failure))
    return failure[0] == 0


@routine
def factorise(s: State, lapack: bool) -> bool:
    """Turn H in `factor` into its factors; say whether H is positive definite.

    If it is not, and `lapack` is off, the factors are those of a nearby matrix that is.
    """
    values, all_rows, starts, tail = s.factor, s.factor_rows, s.column_start, s.tail
    dense = _by_lapack(s) if lapack else s.effect_count
    definite, product, log_determinant, largest, smallest = True, 1.0, 0.0, 0.0, 1.0
    for j in range(s.effect_count):
        if j == dense and not _run_lapack(s, s.cholesky, values):
            return False
        count = s.column_count[j]
        column, rows = shifted(values, starts[j] + 1), shifted(all_rows, starts[j] + 1)
        pivot = column[-1]
        if not pivot > 0.0:
            definite, pivot = False, max(-pivot, 1.0)
        reciprocal = 1.0 / pivot
        if j >= dense:
            pivot *= pivot
            for a in range(count):
                column[a] *= reciprocal
        else:
            for a in range(count):
                scale, row = column[a] * reciprocal, rows[a]
                target = starts[row]
                values[target] -= scale * column[a]
                if _is_run(rows, a, count) and row >= tail:
                    add_scaled(shifted(values, target + 1), -scale, shifted(column, a + 1), count - a - 1)
                elif row >= tail:
                    _subtract_from_dense(shifted(values, target - row), scale, column, rows, a + 1, count)
                else:
                    for b in range(a + 1, count):
                        target += 1
                        while all_rows[target] != rows[b]:
                            target += 1
                        values[target] -= scale * column[b]
                column[a] = scale
        column[-1] = pivot
        largest, smallest = max(largest, pivot), min(smallest, pivot + (s.prior_diagonal[j] == 0.0))
        product *= pivot
        if not 1e-100 < product < 1e100:
            product, log_determinant = 1.0, log_determinant + math.log(product)
    s.log_determinant, s.largest_pivot, s.smallest_pivot = log_determinant + math.log(product), largest, smallest
    return definite


@inlined
def _is_run(rows: Indices, first: int, count: int) -> bool:
    """Whether the rows from `first` on follow each other, and are enough for vector instructions."""
    return count - first > 8 and rows[count - 1] - rows[first] == count - 1 - first


@inlined
def _subtract_from_dense(target: Reals, scale: float, column: Reals, rows: Indices, first: int, count: int) -> None:
    for b in range(first, count):
        target[rows[b]] -= scale * column[b]


@routine
def solve_lower(s: State, x: Reals) -> None:
    """x becomes L⁻¹ x."""
    values, rows, starts, counts = s.factor, s.factor_rows, s.column_start, s.column_count
    for j in range(s.effect_count):
        first, known = starts[j] + 1, x[j]
        for e in range(first, first + counts[j]):
            x[rows[e]] -= values[e] * known


@summing
def solve(s: State, x: Reals) -> None:
    """x becomes H⁻¹ x."""
    solve_lower(s, x)
    values, rows, starts, counts = s.factor, s.factor_rows, s.column_start, s.column_count
    for j in range(s.effect_count - 1, -1, -1):
        first = starts[j] + 1
        result = x[j] / values[first - 1]
        for e in range(first, first + counts[j]):
            result -= values[e] * x[rows[e]]
        x[j] = result


@summing
def _gather_from_dense(
    source: Reals, weight: float, column: Reals, rows: Indices, first: int, count: int, result: Reals
) -> float:
    total = 0.0
    for b in range(first, count):
        value = source[rows[b]]
        total += value * column[b]
        result[b] -= value * weight
    return total


@routine
def invert(s: State) -> None:
    values, inverse, all_rows, starts, tail = s.factor, s.inverse, s.factor_rows, s.column_start, s.tail
    dense = _by_lapack(s)
    if dense < s.effect_count:
        for j in range(dense, s.effect_count):
            root = math.sqrt(values[starts[j]])
            inverse[starts[j]] = root
            for e in range(starts[j] + 1, starts[j] + 1 + s.column_count[j]):
                inverse[e] = values[e] * root
        _run_lapack(s, s.cholesky_inverse, inverse)
    for j in range(dense - 1, -1, -1):
        count, first = s.column_count[j], starts[j] + 1
        column, rows, result = shifted(values, first), shifted(all_rows, first), shifted(inverse, first)
        for a in range(count - 1, -1, -1):
            row, weight = rows[a], column[a]
            source = starts[row]
            entry = inverse[source] * weight
            if _is_run(rows, a, count) and row >= tail:
                entry += dot(shifted(inverse, source + 1), shifted(column, a + 1), count - a - 1)
                add_scaled(shifted(result, a + 1), -weight, shifted(inverse, source + 1), count - a - 1)
            elif row >= tail:
                entry += _gather_from_dense(shifted(inverse, source - row), weight, column, rows, a + 1, count, result)
            else:
                for b in range(a + 1, count):
                    source += 1
                    while all_rows[source] != rows[b]:
                        source += 1
                    entry += inverse[source] * column[b]
                    result[b] -= inverse[source] * weight
            result[a] = -entry
        diagonal = 1.0 / column[-1]
        for a in range(count):
            diagonal -= result[a] * column[a]
        result[-1] = diagonal


@Callback
def solve_many(s: State, vectors: Reals, count: int) -> None:
    """Each of these vectors becomes H⁻¹ times itself."""
    for j in range(count):
        solve(s, shifted(vectors, j * s.effect_count))
