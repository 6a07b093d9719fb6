"""The record that every kernel of the engine works on.

A *term* is a block of random effects for one grouping; each of its columns is a *slot*. The effects are b = Λu, with
u standard normal, and are stored slot after slot. A *link* of two terms is a pair of their levels that share a row.
"""

from dispersio.compiled.jit import inlined, routine
from dispersio.compiled.memory import Indices, Reals, Record, Words, prefetch, shifted
from dispersio.families import planes
from dispersio.families.planes import NEXT_SHAPE, ROWS

# The predictors, in order: the mean, the zero part and two shapes. The first two may have random effects.
PREDICTORS = 4
ETA_PLANES = (planes.ETA, planes.ZERO, planes.SHAPE, planes.SHAPE + NEXT_SHAPE)
SCORE_PLANES = (planes.M, planes.Z, planes.S, planes.S + NEXT_SHAPE)
# At [PREDICTORS * j + k]: the second derivative in the predictors j and k.
SECOND_PLANES = (
    *(planes.MM, planes.MZ, planes.MS, planes.MS + NEXT_SHAPE),
    *(planes.MZ, planes.ZZ, planes.ZS, planes.ZS + NEXT_SHAPE),
)
# At [PREDICTORS * (i + j) + k]: the third derivative in the predictors i, j and k.
THIRD_PLANES = (
    *(planes.MMM, planes.MMZ, planes.MMS, planes.MMS + NEXT_SHAPE),
    *(planes.MMZ, planes.MZZ, planes.MZS, planes.MZS + NEXT_SHAPE),
    *(planes.MZZ, planes.ZZZ, planes.ZZS, planes.ZZS + NEXT_SHAPE),
)

# The columns of the tables of predictors, terms, slots and term pairs.
# MATRIX, OFFSET, LAYER_COLUMNS, LAYER_VALUES, CODES, GAPS and VALUES are addresses.
# A predictor's *strips* are the DENSE columns of its MATRIX, and then its LAYERS.
USED, FIRST, WIDTH, BEND, OFFSET, DENSE, MATRIX, LAYERS, LAYER_COLUMNS, LAYER_VALUES, PREDICTOR_COLUMNS = range(11)
LEVELS, TERM_WIDTH, CODES, TERM_COLUMNS = range(4)
TERM, PREDICTOR, START, COUNT, STOP, FLAT, GAPS, VALUES, DIAGONAL, SLOT_COLUMNS = range(10)
LINKS, BY_RUNS, PAIR_COLUMNS = range(3)

BEYOND_CACHE = 20_000  # rows; past this, kernels say what they will read, since the processor cannot foresee it
NO_ERRORS, INFORMATION_ONLY, FULL_HESSIAN = range(3)
FOLLOWS = -1  # in `fold`: the parameter means nothing once the one before it is 0


class State(Record):
    # Kernels, by address.
    evaluate: int  # parameters -> value, gradient
    laplace_modes: int
    laplace_gradient: int
    inform: int  # -> information
    prepare: int
    cholesky: int
    cholesky_inverse: int
    chain: Words
    node_count: int
    nodes: Reals

    # Rows, sorted by group, in the blocks of families.planes.
    rows: int
    order: Indices
    block_size: int
    blocks: Reals
    weighted: int
    predictors: Words
    fixed_part: Reals  # (random predictor, row): the offset plus X beta
    row_gradient: Reals  # (predictor, row)
    constant: float

    # Random effects.
    random_predictors: int  # 0, 1 (the mean) or 2
    term_count: int
    terms: Words
    slot_count: int
    slots: Words
    effect_count: int
    pairs: Words
    link_of: Indices  # (term pair, row)
    run_end: Indices  # (term pair, row): where the run of rows with this row's link ends
    link_levels: Indices  # (term pair, 2, link)
    pair_of: Words  # (slot, slot): their term pair
    pair_start: Words  # (slot, slot): where their links start in `curvature`, `leverage` and `position`
    entry_count: int
    reach: float  # the longest safe step in an effect
    loading: Reals  # (slot, slot): Λ
    loading_gradient: Reals
    modes: Reals  # u
    accepted_modes: Reals
    effects: Reals  # b
    score: Reals  # Z' dℓ/dη
    step: Reals  # the Newton step that is left over at the modes
    pull: Reals
    level_work: Reals
    level_gradient: Reals
    curvature: Reals  # Z' d²ℓ/dη² Z, by link
    leverage: Reals  # Λ H⁻¹ Λ', by link
    serial: int  # whether a term is AR(1), so that the prior precision of u is not diagonal
    prior_diagonal: Reals
    prior_link: Reals  # between an effect and the one before it
    prior_log_determinant: float

    # H = L D L', by columns with D on the diagonal. From `tail` on, they form one dense square.
    position: Indices  # of each link in `factor`, and after `entry_count` of each `prior_link`
    column_start: Indices
    column_count: Indices
    factor_rows: Indices
    factor_size: int
    tail: int
    factor: Reals
    spare_factor: Reals
    inverse: Reals  # H⁻¹ on the same pattern
    log_determinant: float
    largest_pivot: float
    smallest_pivot: float  # among effects that have a prior

    # The objective at `parameters`: minus the log-likelihood, without `constant`.
    parameter_count: int
    fixed_count: int
    loading_entries: Words  # (parameter after the fixed ones, 2): its row and column of Λ, or -1 and an AR(1) slot
    parameters: Reals
    value: float
    gradient: Reals
    noise: float  # the rounding error in `value`
    mode_tolerance: float
    mode_error: float
    linearised: int  # whether the rows and the factor still describe a good point, to predict the next modes from
    own_score: float  # 1, or 0 where quadrature adds the rows' scores itself
    skips_mixed_pair: int  # whether log det H leaves out the curvature between the mean and the zero part
    evaluations: int
    out_of_range: int  # sweeps of the rows in which a mean left its range, since the search began
    information: Reals
    crossed: Reals  # (fixed parameter, effect)

    # The search.
    tolerance: float
    errors: int
    units: Reals  # roughly how far a unit of each parameter moves a predictor; 0 lifts the cap on its steps
    fold: Words  # at the head of each run of parameters in whose joint sign the objective is even, its length
    constraint_count: int
    constraints: Reals  # (constraint, parameter): directions in which the search may not move
    pinned: Reals
    covariance: Reals  # the inverse Hessian as the search believes it, and at the end as measured
    square_work: Reals
    vector_work: Reals
    decrement: float  # gradient' covariance gradient: the squared distance to the optimum, in standard errors
    definite: int


@routine
def block_at(s: State, start: int) -> Reals:
    """In a large mixed model, whose passes wait for memory, the next block is fetched meanwhile."""
    block = shifted(s.blocks, start // ROWS * s.block_size)
    if s.rows > 10 * BEYOND_CACHE and s.term_count:
        for i in range(s.block_size, 2 * s.block_size, 8):
            prefetch(shifted(block, i))
    return block


@inlined
def predictor_at(s: State, k: int) -> Words:
    return shifted(s.predictors, k * PREDICTOR_COLUMNS)


@inlined
def slot_at(s: State, a: int) -> Words:
    return shifted(s.slots, a * SLOT_COLUMNS)


@inlined
def link_count(s: State, a: int, b: int) -> int:
    return s.pairs[s.pair_of[a * s.slot_count + b] * PAIR_COLUMNS + LINKS]
