"""Moving numbers between the rows of one block and the parameters or the groups' levels."""

import math

from dispersio.compiled.jit import Callback, inlined, routine, summing
from dispersio.compiled.memory import Reals, Words, call, local_reals, prefetch, reals_at, shifted, words_at
from dispersio.compiled.vectors import add_scaled, dot, multiply, total
from dispersio.engine.state import (
    BEND,
    BEYOND_CACHE,
    BY_RUNS,
    DENSE,
    FIRST,
    LAYER_COLUMNS,
    LAYER_VALUES,
    LAYERS,
    MATRIX,
    OFFSET,
    PAIR_COLUMNS,
    PREDICTOR,
    START,
    VALUES,
    WIDTH,
    State,
    block_at,
    predictor_at,
    slot_at,
)
from dispersio.families.planes import (
    LOGLIK,
    NEXT_SHAPE,
    ROWS,
    SHAPE,
    SIZE,
    WEIGHT,
    ZERO,
    Y,
    run_inner,
)

AT_LIMIT = 1e-15  # stands for 0 in a bent parameter, whose predictor must stay finite


@routine
def unbend(parameter: float, bend: int) -> tuple[float, float]:
    """A constant predictor and its slope in the parameter.

    A bent predictor is ±2 log sinh of its parameter. The limit at which a family becomes a simpler one is then an
    ordinary optimum at 0, as it is for an SD, and the search reaches it as fast as any other.
    """
    if bend == 0:
        return parameter, 1.0
    if abs(parameter) < AT_LIMIT:
        return 2.0 * bend * math.log(AT_LIMIT), 0.0
    return 2.0 * bend * math.log(math.sinh(abs(parameter))), 2.0 * bend / math.tanh(parameter)


@routine
def strip_values(s: State, k: int, strip: int, start: int) -> Reals:
    predictor = predictor_at(s, k)
    if strip >= predictor[DENSE]:
        return shifted(reals_at(predictor[LAYER_VALUES]), (strip - predictor[DENSE]) * s.rows + start)
    values = shifted(reals_at(predictor[MATRIX]), strip * s.rows + start)
    if s.rows > BEYOND_CACHE:
        for i in range(ROWS, 2 * ROWS, 8):
            prefetch(shifted(values, i))
    return values


@inlined
def layer_columns(s: State, k: int, strip: int, start: int) -> Words:
    predictor = predictor_at(s, k)
    return shifted(words_at(predictor[LAYER_COLUMNS]), (strip - predictor[DENSE]) * s.rows + start)


@routine
def write_fixed_part(s: State, k: int, start: int, count: int, level: float, eta: Reals) -> None:
    """`level` is the predictor's value where it has no matrix."""
    predictor = predictor_at(s, k)
    coefficients, dense = shifted(s.parameters, predictor[FIRST]), predictor[DENSE]
    for i in range(count):
        eta[i] = level
    if predictor[OFFSET]:
        add_scaled(eta, 1.0, shifted(reals_at(predictor[OFFSET]), start), count)
    for j in range(dense if predictor[MATRIX] else 0):
        add_scaled(eta, coefficients[j], strip_values(s, k, j, start), count)
    for j in range(dense, dense + predictor[LAYERS]):
        columns, values = layer_columns(s, k, j, start), strip_values(s, k, j, start)
        for i in range(count):
            eta[i] += coefficients[columns[i]] * values[i]


@inlined
def constant_level(s: State, k: int) -> tuple[float, float]:
    """The value and slope of a predictor that is one constant; 0 and 1 for any other."""
    predictor = predictor_at(s, k)
    if predictor[MATRIX] or not predictor[WIDTH]:
        return 0.0, 1.0
    return unbend(s.parameters[predictor[FIRST]], predictor[BEND])


@routine
def add_to_gradient(s: State, k: int, start: int, count: int, scale: float, slopes: Reals) -> None:
    """Add scale X' slopes. A constant predictor's entry is left in the predictor's units."""
    predictor = predictor_at(s, k)
    gradient, dense = shifted(s.gradient, predictor[FIRST]), predictor[DENSE]
    for j in range(dense):
        change = dot(slopes, strip_values(s, k, j, start), count) if predictor[MATRIX] else total(slopes, count)
        gradient[j] += scale * change
    for j in range(dense, dense + predictor[LAYERS]):
        columns, values = layer_columns(s, k, j, start), strip_values(s, k, j, start)
        for i in range(count):
            gradient[columns[i]] += scale * slopes[i] * values[i]


@routine
def run_family(s: State, block: Reals, count: int) -> float:
    """Fill the block's derivatives, weighted, and return its log-likelihood."""
    run_inner(block, count, s.chain)
    if s.weighted:
        for plane in range(LOGLIK, s.block_size, ROWS):
            if plane != SHAPE and plane != ZERO and plane != SHAPE + NEXT_SHAPE:
                for i in range(count):
                    block[plane + i] *= block[WEIGHT + i]
    return total(shifted(block, LOGLIK), count)


@summing
def collect(s: State, a: int, b: int, start: int, count: int, values: Reals, sums: Reals) -> None:
    """Add each row's value to the sum for its link of the slots a and b."""
    pair = s.pair_of[a * s.slot_count + b]
    link_of = shifted(s.link_of, pair * s.rows + start)
    if s.pairs[pair * PAIR_COLUMNS + BY_RUNS]:
        run_end, i = shifted(s.run_end, pair * s.rows + start), 0
        for ahead in range(ROWS, 2 * ROWS * (s.rows > BEYOND_CACHE), 16):
            prefetch(shifted(run_end, ahead))
            prefetch(shifted(link_of, ahead))
        while i < count:
            end = min(run_end[i] - start, count)
            sums[link_of[i]] += total(shifted(values, i), end - i)
            i = end
    else:
        for i in range(count):
            sums[link_of[i]] += values[i]


@routine
def times_slot(s: State, a: int, start: int, count: int, values: Reals, space: Reals) -> Reals:
    """The values times the slot's covariate: in `space`, or themselves for an intercept."""
    covariate = slot_at(s, a)[VALUES]
    if not covariate:
        return values
    multiply(space, values, shifted(reals_at(covariate), start), count)
    return space


@routine
def collect_levels(s: State, k: int, start: int, count: int, values: Reals, sums: Reals) -> None:
    """sums += Z' values, over the slots of predictor k."""
    space = local_reals(ROWS)
    for a in range(s.slot_count):
        slot = slot_at(s, a)
        if slot[PREDICTOR] == k:
            collect(s, a, a, start, count, times_slot(s, a, start, count, values, space), shifted(sums, slot[START]))


@routine
def spread(s: State, a: int, b: int, other: int, start: int, count: int, by_link: Reals, result: Reals) -> None:
    """Add each row's entry for its link of the slots a and b, times the covariate of a and that at `other`."""
    link_of = shifted(s.link_of, s.pair_of[a * s.slot_count + b] * s.rows + start)
    own = slot_at(s, a)[VALUES]
    if own and other:
        first, second = shifted(reals_at(own), start), shifted(reals_at(other), start)
        for i in range(count):
            result[i] += by_link[link_of[i]] * first[i] * second[i]
    elif own or other:
        first = shifted(reals_at(own | other), start)
        for i in range(count):
            result[i] += by_link[link_of[i]] * first[i]
    else:
        for i in range(count):
            result[i] += by_link[link_of[i]]


@routine
def spread_levels(s: State, k: int, start: int, count: int, by_level: Reals, result: Reals) -> None:
    """result += Z by_level, over the slots of predictor k."""
    for a in range(s.slot_count):
        slot = slot_at(s, a)
        if slot[PREDICTOR] == k:
            spread(s, a, a, 0, start, count, shifted(by_level, slot[START]), result)


@Callback
def sort_columns(s: State, job: Words, columns: int) -> None:
    """`job` holds the address of each source and of its sorted copy. Any values of eight bytes will do."""
    order = s.order
    for j in range(columns):
        source, target = words_at(job[2 * j]), words_at(job[2 * j + 1])
        for i in range(s.rows):
            target[i] = source[order[i]]


@routine
def load_response(s: State, response: Reals, size: int, weights: int) -> None:
    """Put a response into the blocks, with the sizes and weights at these addresses (0 for ones)."""
    s.constant = 0.0
    for start in range(0, s.rows, ROWS):
        block, count = block_at(s, start), min(ROWS, s.rows - start)
        for i in range(count):
            row = s.order[start + i] if s.term_count else start + i
            block[Y + i] = response[row]
            block[SIZE + i] = reals_at(size)[row] if size else 1.0
            block[WEIGHT + i] = reals_at(weights)[row] if weights else 1.0
        if s.prepare:
            call(s.prepare, (block, count, s.chain))
            s.constant += dot(shifted(block, LOGLIK), shifted(block, WEIGHT), count)
