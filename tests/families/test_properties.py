"""One suite for every family in the registry, under every link and layer."""

import numpy as np
import pytest
from scipy import integrate, special

from dispersio.families import planes as P
from dispersio.families.likelihood import Likelihood
from dispersio.families.links import LINKS, OTHER_LINKS
from dispersio.families.registry import FAMILIES

EVERY_LINK = [(f.name, link) for f in FAMILIES.values() for link in (f.scale, *OTHER_LINKS[f.scale])]
WITH_ZEROS = [f.name for f in FAMILIES.values() if f.support != "real"]
WITH_OLRE = [f.name for f in FAMILIES.values() if f.discrete and len(f.shapes) < 2]
NEXT = P.NEXT_SHAPE
# Each plane, as the derivative of another plane in one predictor.
DERIVATIVES = {
    "eta": [(P.LOGLIK, P.M), (P.M, P.MM), (P.MM, P.MMM)],
    "shape0": [(P.LOGLIK, P.S), (P.M, P.MS), (P.MM, P.MMS)],
    "shape1": [(P.LOGLIK, P.S + NEXT), (P.M, P.MS + NEXT), (P.MM, P.MMS + NEXT)],
}
ZERO_DERIVATIVES = {
    "zero": [(P.LOGLIK, P.Z), (P.M, P.MZ), (P.MM, P.MMZ), (P.Z, P.ZZ), (P.ZZ, P.ZZZ), (P.MZ, P.MZZ)],
    "shape0": [(P.Z, P.ZS), (P.ZZ, P.ZZS), (P.MZ, P.MZS)],
    "shape1": [(P.Z, P.ZS + NEXT), (P.ZZ, P.ZZS + NEXT), (P.MZ, P.MZS + NEXT)],
}


def sample(likelihood, rows=200, seed=1):
    rng = np.random.default_rng(seed)
    family = likelihood.family
    mean = rng.uniform(0.1, 0.9, rows) if family.scale == "logit" else np.exp(rng.uniform(-1, 3, rows))
    size = rng.integers(1, 12, rows).astype(float) if family.has_trials else np.ones(rows)
    shapes = [rng.uniform(-0.4, 1.0, rows) for _ in likelihood.shapes]
    y = family.draw(rng, mean, size, tuple(s.value(eta) for s, eta in zip(family.shapes, shapes, strict=False)))
    if likelihood.zero_part:
        y = y * (rng.random(rows) > 0.3)
    point = {"eta": likelihood.link.forward(mean), "zero": rng.normal(-1, 1, rows)}
    return y, size, point | {f"shape{k}": shape for k, shape in enumerate(shapes)}


def planes_at(likelihood, wanted, y, size, point):
    shapes = tuple(value for name, value in point.items() if name.startswith("shape"))
    return likelihood.evaluate(wanted, y, size, point["eta"], point["zero"], shapes)


def check_derivatives(likelihood, table, tolerance=2e-6):
    y, size, point = sample(likelihood)
    for name in table.keys() & point.keys():
        of, expected = zip(*table[name], strict=True)
        step = 1e-5 * (np.minimum(np.abs(point[name]) + 0.01, 1) if name == "eta" else 1)
        up, down = (planes_at(likelihood, of, y, size, point | {name: point[name] + h}) for h in (step, -step))
        exact = planes_at(likelihood, expected, y, size, point)
        np.testing.assert_allclose(exact, (up - down) / (2 * step), rtol=tolerance, atol=tolerance, err_msg=name)


@pytest.mark.parametrize(("name", "link"), EVERY_LINK)
def test_derivatives_match_differences(name, link):
    check_derivatives(Likelihood(FAMILIES[name], LINKS[link]), DERIVATIVES)


@pytest.mark.parametrize("name", WITH_ZEROS)
def test_derivatives_with_a_zero_part(name):
    family = FAMILIES[name]
    likelihood = Likelihood(family, LINKS[family.scale], zero_part=True, random_zero=True)
    check_derivatives(likelihood, DERIVATIVES)
    check_derivatives(likelihood, ZERO_DERIVATIVES)


@pytest.mark.parametrize("name", ["poisson", "binomial", "nbinom2", "truncated_poisson"])
def test_derivatives_with_an_integrated_olre(name):
    family = FAMILIES[name]
    check_derivatives(Likelihood(family, LINKS[family.scale], olre_nodes=100), DERIVATIVES)


@pytest.mark.parametrize("sd", [1e-4, 0.05, 0.4, 1.0])
@pytest.mark.parametrize(("y", "eta"), [(0, -0.5), (3, 1.0), (400, 5.5)])
def test_integrated_olre_matches_numerical_integration(y, eta, sd):
    likelihood = Likelihood(FAMILIES["poisson"], LINKS["log"], olre_nodes=15)

    def integrand(e):
        t = eta + sd * e
        return np.exp(y * t - np.exp(t) - special.gammaln(y + 1) - e * e / 2) / np.sqrt(2 * np.pi)

    peak = np.clip((np.log(y + 0.5) - eta) / sd, -9, 9)
    exact = integrate.quad(integrand, -15, 15, points=[0, peak], epsabs=0, epsrel=1e-11, limit=500)[0]
    found = likelihood.evaluate((P.LOGLIK,), y, 1.0, eta, 0.0, (2 * np.log(sd),))
    assert found[0] == pytest.approx(np.log(exact), abs=1e-5)


def grid_for(family, size):
    """Points and weights that integrate over the family's support."""
    if family.discrete:
        y = np.arange(1.0 if family.truncated else 0.0, size + 1 if family.has_trials else 600)
        return y, np.ones(len(y))
    t = np.arange(-60, 30, 0.004)
    if family.support == "real":
        return t, np.full(len(t), 0.004)
    if family.support == "unit_interval":
        return special.expit(t), 0.004 * special.expit(t) * special.expit(-t)
    y = np.exp(t[t < 6])
    atom = [0.0] if family.support == "non_negative" else []
    return np.r_[atom, y], np.r_[[1.0] * len(atom), 0.004 * y]


@pytest.mark.parametrize("shape", [-0.3, 0.9])
@pytest.mark.parametrize("name", FAMILIES)
def test_density_moments_cdf_and_draws_agree(name, shape):
    family = FAMILIES[name]
    link = LINKS[family.scale]
    mean, size = (0.35, 9.0 if family.has_trials else 1.0) if family.scale == "logit" else (2.6, 1.0)
    predictors = (np.array(shape + 1.5 * (family.support == "unit_interval")),) * len(family.shapes)
    shapes = tuple(s.value(eta) for s, eta in zip(family.shapes, predictors, strict=True))
    y, weights = grid_for(family, size)
    mass = weights * np.exp(
        Likelihood(family, link).evaluate((P.LOGLIK,), y, size, link.forward(mean), 0, predictors)[0]
    )
    assert mass.sum() == pytest.approx(1, abs=1e-4)

    expected, variance = family.moments(np.array(mean), np.array(size), shapes)
    assert mass @ y == pytest.approx(expected, rel=1e-4)
    assert mass @ (y - expected) ** 2 == pytest.approx(variance, rel=1e-3)
    some = slice(None, None, 1 if family.discrete else 200)
    cdf = family.cdf(y[some], np.array(mean), np.array(size), shapes)
    np.testing.assert_allclose(cdf, np.cumsum(mass)[some], atol=1e-4 if family.discrete else 5e-3)

    draws = family.draw(np.random.default_rng(2), np.full(40_000, mean), np.array(size), shapes)
    assert abs(draws.mean() - expected) < 4 * np.sqrt(variance / len(draws))
    squares = (draws - expected) ** 2
    assert abs(squares.mean() - variance) < 4 * squares.std() / np.sqrt(len(draws))


@pytest.mark.parametrize(
    ("name", "limit"), [("nbinom1", "poisson"), ("nbinom2", "poisson"), ("betabinomial", "binomial")]
)
def test_a_shape_at_its_limit_gives_the_simpler_family(name, limit):
    family, wanted = FAMILIES[name], (P.LOGLIK, P.M, P.MM, P.MMM)
    simpler = Likelihood(FAMILIES[limit], LINKS[family.scale])
    y, size, point = sample(simpler)
    at_limit = point | {"shape0": np.array(-70.0 * family.shapes[0].bend)}
    found = planes_at(Likelihood(family, simpler.link), wanted, y, size, at_limit)
    np.testing.assert_allclose(found, planes_at(simpler, wanted, y, size, point), rtol=1e-10, atol=1e-11)


def natural(name, **layers):
    return Likelihood(FAMILIES[name], LINKS[FAMILIES[name].scale], **layers)


def own_planes(family):
    of_shapes = [plane + k * NEXT for k in range(len(family.shapes)) for plane in (P.S, P.MS, P.MMS)]
    return (P.LOGLIK, P.M, P.MM, P.MMM, *of_shapes)


@pytest.mark.parametrize("name", FAMILIES)
def test_a_row_does_not_depend_on_its_neighbours(name):
    likelihood = natural(name)
    y, size, point = sample(likelihood, rows=140)
    wanted = own_planes(likelihood.family)
    alone = [planes_at(likelihood, wanted, y[i], size[i], {k: v[i] for k, v in point.items()}) for i in range(len(y))]
    np.testing.assert_allclose(planes_at(likelihood, wanted, y, size, point).T, alone, rtol=1e-10, atol=1e-10)


@pytest.mark.parametrize("name", [name for name, f in FAMILIES.items() if f.support in ("count", "successes")])
def test_a_separated_row_is_certain(name):
    likelihood = natural(name)
    ends = [(0.0, -100.0), (7.0, 100.0)] if likelihood.family.has_trials else [(0.0, -100.0)]
    shapes = (np.array([-3.0, 0.0, 4.0, 70.0]),) * len(likelihood.shapes)
    for y, eta in ends:
        found = likelihood.evaluate(own_planes(likelihood.family), y, 7.0, eta, 0.0, shapes)
        np.testing.assert_allclose(found, 0, atol=1e-13)


@pytest.mark.parametrize("name", [name for name, f in FAMILIES.items() if not f.truncated])
def test_absurd_predictors_are_never_attractive(name):
    likelihood = natural(name)
    y = 0.3 if likelihood.family.support == "unit_interval" else 3.0
    eta = np.array([-np.inf, -1e5, -700, -100, 100, 700, 1e5, np.inf, np.nan])[:, None, None]
    absurd = np.array([-700, -70, 0, 70, 700, np.nan])
    found = likelihood.evaluate((P.LOGLIK,), y, 7.0, eta, 0.0, (absurd[:, None], absurd)[: len(likelihood.shapes)])
    assert not np.any(np.isfinite(found) & (found > -20))


@pytest.mark.parametrize("name", FAMILIES)
def test_methods_broadcast_over_replicates(name):
    family, rng = FAMILIES[name], np.random.default_rng(4)
    mean, size = rng.uniform(0.2, 0.8, (3, 5)), np.arange(1.0, 6.0)
    shapes = tuple(shape.value(rng.uniform(0, 1, 5)) for shape in family.shapes)
    y = family.draw(rng, mean, size, shapes)
    assert y.shape == mean.shape
    together = [*family.moments(mean, size, shapes), family.cdf(y, mean, size, shapes)]
    apart = [*family.moments(mean[1], size, shapes), family.cdf(y[1], mean[1], size, shapes)]
    np.testing.assert_allclose(np.array(together)[:, 1], apart, rtol=1e-12)


@pytest.mark.parametrize("name", FAMILIES)
def test_starting_shapes_give_a_finite_density(name):
    likelihood = natural(name)
    family = likelihood.family
    drawn, size, _ = sample(likelihood)
    lowest = {"positive_count": 1.0, "positive": 1e-9, "unit_interval": 1e-9}.get(family.support, 0.0)
    for y, n in ((drawn, size), (drawn[:1], size[:1]), (np.full(9, lowest), np.ones(9))):
        starts = zip(family.shapes, family.start_shapes(y, n), strict=True)
        shapes = tuple(shape.predictor(value) for shape, value in starts)
        assert np.isfinite(likelihood.evaluate(own_planes(family), y, n, 0.0, 0.0, shapes)).all()
