"""Changes that leave a model the same leave its maximum the same."""

import numpy as np
import pandas as pd
import pytest
from answers import quietly
from random_models import outcome

import dispersio as dp

MODELS = [
    ("y ~ x + f", {"family": "poisson"}),
    ("y ~ x * f + (1 | g)", {"family": "poisson", "olre": True}),
    ("y ~ x + (x | g)", {"family": "poisson"}),
    ("y ~ x + I(x^2) + (1 | g) + (1 | h)", {"family": "nbinom2"}),
    ("y ~ x + f + (1 | g/h)", {"family": "nbinom1"}),
    ("y ~ x + (1 | g)", {"family": "poisson", "zi": "~ x"}),
    ("y ~ x + (1 | g)", {"family": "truncated_nbinom2", "zi": "~ x + (1 | g)"}),
    ("cbind(k, 9 - k) ~ x + f + (1 | g)", {"family": "betabinomial"}),
    ("cbind(k, 9 - k) ~ x + (1 | g)", {"family": "binomial", "link": "cloglog", "quadrature": 7}),
    ("z ~ x + f + (x | g)", {"family": "gaussian"}),
]
each_model = pytest.mark.parametrize(("formula", "options"), MODELS)
each_seed = pytest.mark.parametrize("seed", range(4))


def table(seed):
    rng = np.random.default_rng(seed)
    n, groups = 160, 9
    g, h, f, x = rng.integers(groups, size=n), rng.integers(4, size=n), rng.integers(3, size=n), rng.normal(size=n)
    eta = 0.8 + (0.4 + rng.normal(0, 0.2, groups)[g]) * x + 0.2 * f + rng.normal(0, 0.5, groups)[g]
    noisy = eta + rng.normal(0, 0.4, n)
    y = rng.poisson(np.exp(noisy)) * (rng.random(n) > 0.15)
    k = rng.binomial(9, 1 / (1 + np.exp(1 - noisy)))
    return pd.DataFrame({"y": y, "k": k, "z": noisy, "x": x, "f": np.array(list("abc"))[f], "g": g, "h": h})


def fit(formula, data, options):
    fitted = quietly(dp.fit, formula, data, **options)
    assert "not_converged" not in fitted.flags
    return fitted


@each_model
@each_seed
def test_order_and_labels_do_not_matter(formula, options, seed):
    data, rng = table(seed), np.random.default_rng(seed)
    other = data.sample(frac=1, random_state=seed).assign(g=lambda t: rng.permutation(9)[t.g].astype(str))
    first, second = fit(formula, data, options), fit(formula, other, options)
    assert second.loglik == pytest.approx(first.loglik, abs=1e-6)
    assert second.flags == first.flags
    assert second.se.to_numpy() == pytest.approx(first.se.to_numpy(), rel=2e-3)
    assert second.fitted.sort_index().to_numpy() == pytest.approx(first.fitted.to_numpy(), rel=1e-3, abs=1e-4)


@each_model
@pytest.mark.parametrize(("origin", "unit"), [(2000, 1), (0, 1e-9), (0, 1e12), (-3e7, -1e4)])
def test_units_and_origin_do_not_matter(formula, options, origin, unit):
    data = table(5)
    first, second = fit(formula, data, options), fit(formula, data.assign(x=origin + unit * data.x), options)
    assert second.loglik == pytest.approx(first.loglik, abs=1e-5)
    assert second.flags == first.flags
    if "I(x^2)" not in formula:
        assert second.coef["x"] * unit == pytest.approx(first.coef["x"], abs=1e-3 * first.se["x"])
        assert second.se["x"] * abs(unit) == pytest.approx(first.se["x"], rel=2e-3)


@pytest.mark.parametrize("reml", [False, True])
@pytest.mark.parametrize(("origin", "unit"), [(1e9, 1), (0, 1e-10), (5e14, 1e10)])
def test_a_gaussian_response_has_any_units(reml, origin, unit):
    data, options = table(6), {"family": "gaussian", "reml": reml}
    first = fit("z ~ x + (x | g)", data, options)
    second = fit("z ~ x + (x | g)", data.assign(z=origin + unit * data.z), options)
    assert second.loglik + (len(data) - 2 * reml) * np.log(unit) == pytest.approx(first.loglik, abs=1e-4)
    assert (second.se / unit).to_numpy() == pytest.approx(first.se.to_numpy(), rel=1e-4)


NESTED = [
    [("y ~ x", {}), ("y ~ x + (1 | g)", {}), ("y ~ x + (x || g)", {}), ("y ~ x + (x | g)", {})],
    [("y ~ x + (1 | g)", {}), ("y ~ x + (1 | g) + (1 | h)", {}), ("y ~ x * f + (1 | g) + (1 | h)", {"olre": True})],
    [("y ~ x", {}), ("y ~ x", {"family": "nbinom1"}), ("y ~ x", {"family": "nbinom1", "zi": "~ 1"})],
    [("y ~ x + (1 | g)", {"family": "nbinom2", "zi": zi}) for zi in (None, "~ 1", "~ x", "~ x + f")],
    [("cbind(k, 9 - k) ~ x + (1 | g)", {"family": family}) for family in ("binomial", "betabinomial")],
]


@pytest.mark.parametrize("models", NESTED)
@pytest.mark.parametrize("rows", [50, 160])
@each_seed
def test_a_nested_model_is_never_higher(models, rows, seed):
    logliks = [fit(formula, table(seed).head(rows), options).loglik for formula, options in models]
    assert np.diff(logliks).min() > -1e-6


def test_random_small_models_fit_or_are_refused():
    outcomes = [outcome(seed) for seed in range(320)]
    assert all(name.startswith(("fitted", "refused")) for name in outcomes)
    assert sum(name.startswith("fitted") for name in outcomes) > 300
