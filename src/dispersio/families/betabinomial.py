"""The beta-binomial: each row's probability is drawn from a beta distribution with mean p and a + b = phi."""

import numpy as np
from scipy import special

from dispersio.arrays import Floats, Ints
from dispersio.compiled.elementary import choose, exp, log_ratio, logistic
from dispersio.compiled.gamma import saturated_poisson
from dispersio.compiled.jit import Callback, inlined
from dispersio.compiled.memory import Reals, Words
from dispersio.families.beta import Scaled, add_shape_terms, beta_shapes
from dispersio.families.family import Family, Shape
from dispersio.families.lognormal import hermite_rule
from dispersio.families.masses import SHORT_SUM, flattened, mass_between, natural_plane
from dispersio.families.negative_binomial import size_terms
from dispersio.families.planes import ETA, LOGLIK, SHAPE, SIZE, S, Y

_CDF_NODES = 20


@Callback
def prepare_saturated(block: Reals, count: int, chain: Words) -> None:
    """The binomial log density at p = y / n."""
    for i in range(count):
        y, n = block[Y + i], block[SIZE + i]
        saturated = saturated_poisson(y) + saturated_poisson(n - y) - saturated_poisson(n)
        block[LOGLIK + i] = choose((y > 0.0) & (y < n), saturated, 0.0)


@inlined
def _side(y: float, n: float, p: float, phi: float, residual: float) -> tuple[float, Scaled]:
    """The terms of the successes, or of the failures. They compare the posterior mean of p with p and with y / n."""
    a, inverse = phi * p, 1.0 / (n + phi)
    posterior, shift = (y + a) * inverse, residual * inverse
    per_count, per_chance = 1.0 / choose(y > 0.0, y, 1.0), 1.0 / p
    prior_part = a * log_ratio(posterior * per_chance, shift * per_chance)
    count_part = choose(y > 0.0, y * log_ratio(posterior * n * per_count, -phi * shift * per_count), 0.0)
    remainder = size_terms(y, a)
    share = a / (y + a)
    scaled = (prior_part + remainder[1], remainder[2] - y * share, remainder[3] + y * share * (1.0 + share))
    return prior_part + count_part + remainder[0], scaled


@Callback
def betabinomial_density(block: Reals, count: int, chain: Words) -> None:
    for i in range(count):
        remainder = size_terms(block[SIZE + i], exp(block[SHAPE + i]))
        block[LOGLIK + i] = -remainder[0]
        block[S + i] = -remainder[1]
    for i in range(count):
        y, n, phi = block[Y + i], block[SIZE + i], exp(block[SHAPE + i])
        p, q, _, _ = logistic(block[ETA + i])
        residual = y * q - (n - y) * p
        from_a, of_a = _side(y, n, p, phi, residual)
        from_b, of_b = _side(n - y, n, q, phi, -residual)
        block[LOGLIK + i] += from_a + from_b
        add_shape_terms(block, i, p, q, of_a, of_b)


def _chance_below(a: Floats, b: Floats, c: Floats, d: Floats) -> Floats:
    """P(Beta(a, b) < Beta(c, d)), by quadrature over the logit of the second, which must be narrow and the narrower."""
    width, centre = np.sqrt(1 / c + 1 / d), c / (c + d)
    total, below = np.zeros(len(a)), np.zeros(len(a))
    for node, log_weight in hermite_rule(_CDF_NODES).reshape(2, -1).T:
        growth = np.expm1(node * width)
        weight = np.exp(log_weight + c * node * width - (c + d) * np.log1p(centre * growth))
        total += weight
        below += weight * special.betainc(a, b, np.minimum(centre * (1 + growth) / (1 + centre * growth), 1))
    return below / total


def _long_cdf(y: Floats, n: Floats, mean: Floats, phi: Floats) -> Floats:
    """There are at most y successes when the probability falls short of the (y + 1)th smallest of n uniforms."""
    prior = np.array(beta_shapes(mean, np.minimum(phi, 1e10 * n)))  # beyond this it is binomial to ten digits
    order = np.array([y + 1, n - y])
    swap = (1 / prior).sum(axis=0) < (1 / order).sum(axis=0)
    chance = _chance_below(*np.where(swap, order, prior), *np.where(swap, prior, order))
    return np.where(swap, 1 - chance, chance)


class BetaBinomial(Family):
    name = "betabinomial"
    scale = "logit"
    support = "successes"
    shapes = (Shape("phi", bend=-1, limit="binomial"),)
    variance_text = "np(1 − p)(φ + n)/(φ + 1)"
    density = betabinomial_density
    prepare = prepare_saturated

    def moments(self, mean: Floats, size: Floats, shapes: tuple[Floats, ...]) -> tuple[Floats, Floats]:
        return size * mean, size * mean * (1 - mean) * (1 + (size - 1) / (1 + shapes[0]))

    def draw(self, rng: np.random.Generator, mean: Floats, size: Floats, shapes: tuple[Floats, ...]) -> Floats:
        shape, (mean, size, phi) = flattened(mean, size, np.minimum(shapes[0], 1e30))
        chance = rng.beta(*beta_shapes(mean, phi))
        return rng.binomial(np.rint(size).astype(np.int64), chance).astype(np.float64).reshape(shape)

    def cdf(self, y: Floats, mean: Floats, size: Floats, shapes: tuple[Floats, ...]) -> Floats:
        shape, (y, mean, n, phi) = flattened(np.floor(y), mean, size, np.minimum(shapes[0], 1e30))
        eta, log_phi = np.clip(special.logit(mean), -100, 100), np.log(phi)

        def log_mass(counts: Floats, rows: Ints) -> Floats:
            return natural_plane(self, LOGLIK, counts, n[rows], eta[rows], log_phi[rows])

        short, upper = np.minimum(y, n - y) < SHORT_SUM, y >= n / 2
        tail = mass_between(log_mass, np.where(upper, y + 1, 0), np.where(upper, n, y), short)
        result = np.where(upper, 1 - tail, tail)
        if not short.all():
            result[~short] = _long_cdf(y[~short], n[~short], mean[~short], phi[~short])
        return np.clip(result, 0, 1).reshape(shape)

    def start_shapes(self, y: Floats, size: Floats) -> tuple[float, ...]:
        """From half of the correlation between a row's trials: the model will explain some of the rest."""
        p = (float(y.sum()) + 0.5) / (float(size.sum()) + 1)
        excess = float(np.sum((y - size * p) ** 2)) / (p * (1 - p)) - float(size.sum())
        correlation = 0.5 * excess / max(float(np.sum(size * (size - 1))), 1.0)
        return (1 / min(max(correlation, 0.3 / max(float(size.mean()), 3.0)), 0.5) - 1,)
