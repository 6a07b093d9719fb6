"""Densities, cdfs and draws against independent values, from ordinary parameters to extreme ones."""

import numpy as np
import pytest
from scipy import optimize, special, stats

from dispersio.families import planes as P
from dispersio.families.likelihood import Likelihood
from dispersio.families.links import LINKS
from dispersio.families.registry import FAMILIES

ONE = np.array(1.0)


def planes(name, wanted, y, mean, *parameters, size=1.0):
    family = FAMILIES[name]
    link = LINKS[family.scale]
    shapes = tuple(shape.predictor(value) for shape, value in zip(family.shapes, parameters, strict=True))
    return Likelihood(family, link).evaluate(wanted, y, size, link.forward(mean), 0, shapes)


def log_density(name, y, mean, *parameters, size=1.0):
    return planes(name, (P.LOGLIK,), y, mean, *parameters, size=size)[0]


def cdf(name, y, mean, *parameters, size=1.0):
    return FAMILIES[name].cdf(y, np.array(mean), np.array(size), tuple(map(np.array, parameters)))


# The log-likelihood of one row in glmmTMB 1.1.14, at given parameters.
@pytest.mark.parametrize(
    ("name", "y", "mean", "parameters", "expected"),
    [
        ("genpois", 0, 2.6, (3,), -1.501110699893),
        ("genpois", 7, 2.6, (3,), -3.608181289815),
        ("genpois", 3, 2.6, (0.5,), -1.144658552524),
        ("genpois", 7, 2.6, (0.5,), -9.510872638025),
        ("genpois", 120, 100, (0.2,), -13.45876349975),
        ("genpois", 1, 0.3, (0.5,), -0.8674497203848),
        ("compois", 0, 2.6, (3,), -1.74232061591),
        ("compois", 7, 2.6, (3,), -3.579560254078),
        ("compois", 3, 2.6, (0.2,), -0.8612113417561),
        ("compois", 2, 0.3, (8,), -3.203256775734),
        ("tweedie", 0, 2.6, (1.3, 1.3), -2.14506250323),
        ("tweedie", 0.05, 2.6, (1.3, 1.3), -4.118349655644),
        ("tweedie", 7, 2.6, (1.3, 1.3), -3.664882377707),
        ("tweedie", 3, 2.6, (0.1, 1.8), -0.894983618123),
        ("tweedie", 120, 100, (2, 1.05), -4.524563945069),
    ],
)
def test_log_densities_match_glmmtmb(name, y, mean, parameters, expected):
    assert log_density(name, y, mean, *parameters) == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("phi", [0.01, 1.7, 40.0, 3000.0])
@pytest.mark.parametrize("mean", [0.002, 0.4, 0.97])
def test_log_densities_match_scipy(mean, phi):
    a, b = mean * phi, (1 - mean) * phi
    y = np.array([1e-12, 0.01, 0.4, 0.9, 1 - 1e-12])
    close = {"rel": 1e-10, "abs": 1e-10}
    assert log_density("beta", y, mean, phi) == pytest.approx(stats.beta.logpdf(y, a, b), **close)
    assert log_density("gamma", y, mean, phi**-0.5) == pytest.approx(stats.gamma.logpdf(y, phi, 0, mean / phi), **close)
    y = np.arange(31.0)
    expected = stats.betabinom.logpmf(y, 30, a, b)
    assert log_density("betabinomial", y, mean, phi, size=30.0) == pytest.approx(expected, **close)


def test_betabinomial_keeps_its_digits_with_billions_of_trials():
    n, a, b = 4e9, 3.0, 7.0
    y = n * np.array([0.001, 0.3, 0.9])
    rising = [np.log(start + np.arange(1, k)).sum() for count in y for start, k in ((count, a), (n - count, b))]
    expected = np.reshape(rising, (3, 2)).sum(axis=1) - np.log(n + np.arange(1, a + b)).sum() - special.betaln(a, b)
    assert log_density("betabinomial", y, 0.3, a + b, size=n) == pytest.approx(expected, abs=1e-11)


@pytest.mark.parametrize("phi", [0.05, 3.0, 500.0, 2000.0, 1e5])
@pytest.mark.parametrize("mean", [0.03, 0.6])
def test_betabinomial_cdf_with_many_trials(mean, phi):
    y = np.arange(2001.0)
    expected = np.cumsum(stats.betabinom.pmf(y, 2000, mean * phi, (1 - mean) * phi))
    assert cdf("betabinomial", y[::8], mean, phi, size=2000.0) == pytest.approx(expected[::8], abs=1e-7)


def compois_masses(mean, phi):
    """Every count that matters and its log mass, by a plain sum and a root search."""
    reach = 12 * np.sqrt(mean * min(phi, mean + 1)) + 60 * min(phi, mean + 1) + 20
    y = np.arange(max(np.floor(mean - reach), 0), mean + reach)
    log_factorial = np.r_[0, np.cumsum(np.log(y[1:] / (mean + 1)))]

    def log_masses(tilt):
        return special.log_softmax(tilt * (y - y[0]) - log_factorial / phi)

    return y, log_masses(optimize.brentq(lambda t: np.exp(log_masses(t)) @ (y / mean - 1), -300, 300, xtol=1e-16))


COMPOIS_CASES = [(m, phi) for m in (1e-6, 0.4, 3.0, 17.3, 100.0, 700.5) for phi in (0.01, 0.5, 1.1, 9.0, 1e3, 1e20)]


@pytest.mark.parametrize(("mean", "phi"), [*COMPOIS_CASES, (1e6, 0.01), (1e6, 5.0)])
def test_compois_matches_a_plain_sum(mean, phi):
    y, expected = compois_masses(mean, phi)
    mass, some = np.exp(expected), slice(None, None, len(y) // 100 + 1)
    assert log_density("compois", y[some], mean, phi) == pytest.approx(expected[some], rel=1e-8, abs=1e-9)
    assert cdf("compois", y[some], mean, phi) == pytest.approx(np.cumsum(mass)[some], abs=1e-8)
    variance = FAMILIES["compois"].moments(np.array(mean), ONE, (np.array(phi),))[1]
    assert variance == pytest.approx(mass @ (y - mean) ** 2, rel=1e-8)


@pytest.mark.parametrize("mean", [1e-6, 0.3, 50.0, 1e6, 1e12])
def test_compois_runs_from_poisson_to_geometric(mean):
    y = np.floor(mean + np.sqrt(mean) * np.arange(4))
    assert log_density("compois", y, mean, 1.0) == pytest.approx(log_density("poisson", y, mean), abs=1e-7)
    assert log_density("compois", y, mean, 1e30) == pytest.approx(log_density("nbinom2", y, mean, 1.0), abs=1e-9)


@pytest.mark.parametrize(("mean", "phi"), [(0.01, 200.0), (30.0, 50.0), (400.0, 0.3), (3000.0, 40.0), (1e6, 2.0)])
def test_genpois_cdf_matches_a_plain_sum(mean, phi):
    reach = 10 * np.sqrt(mean * phi) + 20 * phi
    y = np.arange(max(np.floor(mean - reach), 0), mean + reach)
    expected, some = np.cumsum(np.exp(log_density("genpois", y, mean, phi))), slice(None, None, len(y) // 200 + 1)
    assert cdf("genpois", y[some], mean, phi) == pytest.approx(expected[some], abs=1e-8)


def test_genpois_has_no_mass_beyond_its_support_and_none_above_one():
    assert log_density("genpois", 9.0, 2.6, 0.5) == -np.inf
    assert log_density("genpois", 1.0, 0.9, 0.01) == -np.inf
    assert cdf("genpois", np.array([1.0, 5.0]), 0.3, 0.5) == pytest.approx(1)


@pytest.mark.parametrize("power", [1.0005, 1.02, 1.3, 1.7, 1.99])
@pytest.mark.parametrize(
    ("mean", "phi"), [(1e-6, 1.0), (0.5, 3.0), (4.0, 0.3), (60.0, 0.5), (900.0, 1.0), (1e6, 900.0)]
)
def test_tweedie_matches_a_plain_sum(mean, phi, power):
    rate, alpha = mean ** (2 - power) / (phi * (2 - power)), (2 - power) / (power - 1)
    y = mean + np.sqrt(phi * mean**power) * np.array([0, 0.3, 2])
    j = np.arange(1, 4 * rate + 3000)[:, None]
    amounts = stats.gamma(j * alpha, scale=mean / rate / alpha)
    expected = special.logsumexp(stats.poisson.logpmf(j, rate) + amounts.logpdf(y), axis=0)
    assert log_density("tweedie", y, mean, phi, power) == pytest.approx(expected, rel=1e-8, abs=1e-8)
    expected = np.exp(-rate) + (stats.poisson.pmf(j, rate) * amounts.cdf(y)).sum(axis=0)
    assert cdf("tweedie", y, mean, phi, power) == pytest.approx(expected, abs=1e-8)


def test_tweedie_becomes_the_gamma():
    y, wanted = np.array([0.01, 1.0, 30.0]), (P.LOGLIK, P.M, P.MM, P.MMM)
    found = planes("tweedie", wanted, y, 2.0, 0.49, 2 - 1e-12)
    np.testing.assert_allclose(found, planes("gamma", wanted, y, 2.0, 0.7), rtol=1e-9)


@pytest.mark.parametrize("name", ["genpois", "compois"])
@pytest.mark.parametrize(("mean", "phi"), [(0.3, 0.5), (4.5, 0.1), (40.0, 0.6), (2.0, 30.0), (1e6, 0.3), (1e6, 8.0)])
def test_draws_follow_the_cdf(name, mean, phi):
    draws = np.sort(FAMILIES[name].draw(np.random.default_rng(3), np.full(20_000, mean), ONE, (np.array(phi),)))
    y = draws[50::100]
    observed = np.searchsorted(draws, y, side="right") / len(draws)
    assert np.abs(observed - cdf(name, y, mean, phi)).max() < 1.95 / np.sqrt(len(draws))  # Kolmogorov's 0.1% point


def test_gamma_deviance_is_twice_the_fall_in_log_density_at_cv_one():
    y, mean = np.array([0.1, 2.0, 9.0]), np.array(2.0)
    expected = 2 * (stats.expon.logpdf(y, scale=y) - stats.expon.logpdf(y, scale=mean))
    assert FAMILIES["gamma"].unit_deviance(y, mean, ONE, (ONE,)) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "mean", "parameters"),
    [
        ("compois", 300.4, (0.05,)),
        ("compois", 300.4, (200.0,)),
        ("compois", 3.4, (0.03,)),
        ("compois", 1e-4, (5.0,)),
        ("compois", 1e6, (3.0,)),
        ("genpois", 1e6, (0.3,)),
        ("tweedie", 1e6, (2.0, 1.6)),
        ("tweedie", 1e-6, (0.1, 1.9)),
        ("tweedie", 20.0, (1.0, 1.01)),
    ],
)
def test_derivatives_far_from_ordinary_values(name, mean, parameters):
    family = FAMILIES[name]
    y = family.draw(np.random.default_rng(5), np.full(20, mean), ONE, tuple(map(np.array, parameters)))
    point = np.array([np.log(mean), *(s.predictor(v) for s, v in zip(family.shapes, parameters, strict=True))])

    def at(wanted, point):
        return Likelihood(family, LINKS["log"]).evaluate(wanted, y, 1.0, point[0], 0, tuple(point[1:]))

    slopes = [(P.M, P.MM, P.MMM), *(tuple(p + k for p in (P.S, P.MS, P.MMS)) for k in (0, P.NEXT_SHAPE))]
    for step, wanted in zip(1e-6 * np.eye(len(point)), slopes, strict=False):
        up, down = (at((P.LOGLIK, P.M, P.MM), point + h) for h in (step, -step))
        for exact, difference in zip(at(wanted, point), (up - down) / 2e-6, strict=True):
            assert exact == pytest.approx(difference, rel=1e-5, abs=1e-5 * np.abs(exact).max())
