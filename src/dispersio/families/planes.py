"""How the engine hands rows to a family: in blocks of `ROWS` rows, one plane of the block for each quantity.

`block[ETA + i]` is the linear predictor of row i. Offsets that are known at compile time let the loops use vector
instructions, and a block stays in the processor's cache while the layers work on it.

A row has up to four predictors: the mean (M), the logit of an extra zero (Z), and two shapes (S), of which the
first is the log dispersion. A plane named by these letters holds that derivative of the log density: MMS is the
third derivative, twice in the mean's predictor and once in the shape's.

A stage is a `Callback(block, count, chain)`. A family's density is the last stage of a chain; a layer (link,
truncation, zero inflation) runs the rest with `run_inner` and applies the chain rule to what comes back.
"""

from dispersio.compiled.jit import inlined
from dispersio.compiled.memory import Reals, Words, call, shifted

ROWS = 128

# Simple models use a prefix of the planes, and their blocks end there.
Y, SIZE, WEIGHT, LOG_Y, ETA, LOGLIK, M, MM, MMM = range(0, 9 * ROWS, ROWS)
SHAPE, S, MS, MMS = range(9 * ROWS, 13 * ROWS, ROWS)
ZERO, Z, MZ, MMZ = range(13 * ROWS, 17 * ROWS, ROWS)
NEXT_SHAPE = 8 * ROWS  # from a plane of the first shape to that of the second
# Only random effects in the zero part need these.
ZZ, ZZZ, MZZ = range(21 * ROWS, 24 * ROWS, ROWS)
ZS, ZZS, MZS = range(24 * ROWS, 27 * ROWS, ROWS)
FULL_BLOCK = 35 * ROWS

# A chain is an array: these settings, then the addresses of its stages from the outermost in.
SHAPE_COUNT, RANDOM_ZERO, HURDLE, NODE_COUNT, NODES, OLRE_SHAPE, LINK_KIND, DEPTH, STAGES = range(9)


@inlined
def run_inner(block: Reals, count: int, chain: Words) -> None:
    """Run the next stage of the chain. `DEPTH` counts the stages under way, so each thread needs its own chain."""
    depth = chain[DEPTH]
    chain[DEPTH] = depth + 1
    call(chain[STAGES + depth], (block, count, chain))
    chain[DEPTH] = depth


@inlined
def shape_planes(block: Reals, shape: int) -> Reals:
    """The block as seen by one shape: index it with SHAPE, S, MS, MMS, ZS, ZZS and MZS."""
    return shifted(block, shape * NEXT_SHAPE)
