"""Zero inflation, hurdles and truncation, as layers over any family."""

from dispersio.compiled.elementary import choose, exp_and_expm1, log, logistic
from dispersio.compiled.jit import Callback, inlined
from dispersio.compiled.memory import Reals, Words, local_reals, shifted
from dispersio.compiled.vectors import add_scaled, clear, copy
from dispersio.families.planes import (
    ETA,
    FULL_BLOCK,
    HURDLE,
    LOG_Y,
    LOGLIK,
    MM,
    MMM,
    MMS,
    MMZ,
    MS,
    MZ,
    MZS,
    MZZ,
    RANDOM_ZERO,
    ROWS,
    SHAPE,
    SHAPE_COUNT,
    SIZE,
    ZERO,
    ZS,
    ZZ,
    ZZS,
    ZZZ,
    M,
    S,
    Y,
    Z,
    run_inner,
    shape_planes,
)

_FIRST, _SECOND, _THIRD, _CHANCE, _GIVEN, _SPACE = range(0, 6 * ROWS, ROWS)
_LEAST_ETA = -150.0  # below this a truncated log density is a straight line, and its terms would overflow


@inlined
def _compose(block: Reals, count: int, shapes: int, outer: Reals) -> None:
    """Replace the derivatives of the log density a by those of g(a), where `outer` holds g′, g″ and g‴."""
    for shape in range(shapes):
        planes = shape_planes(block, shape)
        for i in range(count):
            g1, g2, g3 = outer[_FIRST + i], outer[_SECOND + i], outer[_THIRD + i]
            m, s, ms = block[M + i], planes[S + i], planes[MS + i]
            planes[MMS + i] = g3 * m * m * s + g2 * (block[MM + i] * s + 2.0 * m * ms) + g1 * planes[MMS + i]
            planes[MS + i] = g2 * m * s + g1 * ms
            planes[S + i] = g1 * s
    for i in range(count):
        g1, g2, g3 = outer[_FIRST + i], outer[_SECOND + i], outer[_THIRD + i]
        m, mm = block[M + i], block[MM + i]
        block[MMM + i] = g3 * m * m * m + 3.0 * g2 * m * mm + g1 * block[MMM + i]
        block[MM + i] = g2 * m * m + g1 * mm
        block[M + i] = g1 * m


@Callback
def zero_layer(block: Reals, count: int, chain: Words) -> None:
    """With z the logit of an extra zero, a zero has log density z + softplus(a - z) - softplus(z).

    In a hurdle the inner family has no zeros, which is the case a = -∞.
    """
    run_inner(block, count, chain)
    own = local_reals(_SPACE)
    mixture = chain[HURDLE] == 0
    for i in range(count):
        zero, a, z = block[Y + i] == 0.0, block[LOGLIK + i], block[ZERO + i]
        chance, _, log_chance, log_rest = logistic(z)
        counted, extra, log_counted, log_extra = logistic(a - z)
        mixed = zero & mixture
        from_mixture = choose(a > z, log_rest + a - log_counted, log_chance - log_extra)
        block[LOGLIK + i] = choose(mixed, from_mixture, choose(zero, log_chance, log_rest + a))
        g1 = choose(mixed, counted, choose(zero, 0.0, 1.0))
        g2 = choose(mixed, counted * extra, 0.0)
        g3 = g2 * (extra - counted)
        m = block[M + i]
        block[Z + i] = choose(mixed, extra, 1.0 - g1) - chance
        block[MZ + i] = -g2 * m
        block[MMZ + i] = -g3 * m * m - g2 * block[MM + i]
        own[_FIRST + i], own[_SECOND + i], own[_THIRD + i], own[_CHANCE + i] = g1, g2, g3, chance
    if chain[RANDOM_ZERO]:
        for i in range(count):
            chance = own[_CHANCE + i]
            spread = chance * (1.0 - chance)
            block[ZZ + i] = own[_SECOND + i] - spread
            block[ZZZ + i] = -own[_THIRD + i] - spread * (1.0 - 2.0 * chance)
            block[MZZ + i] = own[_THIRD + i] * block[M + i]
        for shape in range(chain[SHAPE_COUNT]):
            planes = shape_planes(block, shape)
            for i in range(count):
                g2, g3, s = own[_SECOND + i], own[_THIRD + i], planes[S + i]
                planes[ZS + i] = -g2 * s
                planes[ZZS + i] = g3 * s
                planes[MZS + i] = -g3 * block[M + i] * s - g2 * planes[MS + i]
    _compose(block, count, chain[SHAPE_COUNT], own)


@Callback
def truncation_layer(block: Reals, count: int, chain: Words) -> None:
    """Add -log(1 - exp(a)), where a is the inner log density of a zero."""
    at_zero, own = local_reals(FULL_BLOCK), local_reals(_SPACE)
    shapes = chain[SHAPE_COUNT]
    for i in range(count):
        own[_GIVEN + i] = block[ETA + i]
        block[ETA + i] = choose(block[ETA + i] < _LEAST_ETA, _LEAST_ETA, block[ETA + i])
    for plane in (Y, LOG_Y):
        clear(shifted(at_zero, plane), count)
    for plane in (SIZE, ETA):
        copy(shifted(at_zero, plane), shifted(block, plane), count)
    for shape in range(shapes):
        copy(shifted(shape_planes(at_zero, shape), SHAPE), shifted(shape_planes(block, shape), SHAPE), count)
    run_inner(block, count, chain)
    run_inner(at_zero, count, chain)
    for i in range(count):
        chance, shortfall = exp_and_expm1(at_zero[LOGLIK + i])
        odds = -chance / shortfall
        at_zero[LOGLIK + i] = -log(-shortfall)
        own[_FIRST + i] = odds
        own[_SECOND + i] = odds * (1.0 + odds)
        own[_THIRD + i] = odds * (1.0 + odds) * (1.0 + 2.0 * odds)
    _compose(at_zero, count, shapes, own)
    for plane in (LOGLIK, M, MM, MMM):
        add_scaled(shifted(block, plane), 1.0, shifted(at_zero, plane), count)
    for i in range(count):
        block[LOGLIK + i] += block[M + i] * (own[_GIVEN + i] - block[ETA + i])
        block[ETA + i] = own[_GIVEN + i]
    for shape in range(shapes):
        for plane in (S, MS, MMS):
            source = shifted(shape_planes(at_zero, shape), plane)
            add_scaled(shifted(shape_planes(block, shape), plane), 1.0, source, count)
