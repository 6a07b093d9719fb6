"""The diagnostics, against R's answers and against faults that were put in the data."""

import numpy as np
import pandas as pd
import pytest
from answers import DERIVED, fit_of, quietly
from scipy import stats

import dispersio as dp
from dispersio.model import respecify
from dispersio.model.extending import extend


def table(seed=0, n=400):
    rng = np.random.default_rng(seed)
    x, g = rng.normal(size=n), np.arange(n) // 20
    eta = 1.5 + 0.3 * x + rng.normal(0, 0.4, n // 20)[g]
    data = {"x": x, "z": rng.normal(size=n), "g": g, "t": np.arange(n) % 20, "f": rng.choice(list("abc"), n)}
    return pd.DataFrame(data | {"y": rng.poisson(np.exp(eta))}), eta, rng


@pytest.mark.parametrize("case", DERIVED["dispersion_test"])
def test_pearson_test_equals_r(case):
    expected, found = DERIVED["dispersion_test"][case], fit_of(case).dispersion("pearson")
    assert found.df == expected["df"]
    assert found.ratio == pytest.approx(expected["ratio"], rel=1e-4)
    assert np.log(found.p_value) == pytest.approx(np.log(expected["p_upper"]), rel=1e-3)


@pytest.mark.parametrize("case", DERIVED["influence"])
def test_influence_equals_r(case):
    found = fit_of(case).influence()
    for name, expected in DERIVED["influence"][case].items():
        column = found[name.replace("standardized_deviance_residual", "standardized_deviance")]
        assert column.to_numpy() == pytest.approx(expected, rel=1e-5, abs=1e-8), name


@pytest.mark.parametrize("case", DERIVED["ranef"])
def test_random_effects_equal_r(case):
    expected = pd.DataFrame(DERIVED["ranef"][case]).set_index(["group", "term", "level"])
    found = fit_of(case).ranef().set_index(["group", "term", "level"]).loc[expected.index, expected.columns]
    assert (np.abs(found - expected).div(expected["sd"], axis=0) < 2e-3).all(axis=None)


def test_vif_of_a_linear_model_is_one_over_one_minus_r_squared():
    data = table()[0].eval("z = z + 2 * x")
    vif = dp.fit("y ~ x + z", data, family="gaussian").collinearity()["vif"]
    assert vif.to_numpy() == pytest.approx(1 / (1 - data["x"].corr(data["z"]) ** 2))


def test_a_right_model_seldom_fails_a_check():
    alarms = []
    for seed in range(60):
        fit = dp.fit("y ~ x + (1 | g)", table(seed)[0])
        checks = [fit.dispersion(replicates=99, seed=1), fit.zeros(99, seed=1), fit.quantile_residuals(1)]
        checks.append(fit.autocorrelation("t", by="g", seed=1))
        alarms.append([*(check.p_value <= 0.05 for check in checks), len(fit.outliers().table), len(fit.hints().found)])
    assert np.count_nonzero(alarms, axis=0).max() <= stats.binom.ppf(0.999, 60, 0.05)


def test_each_fault_is_found_by_its_check():
    data, eta, rng = table()

    def fitted(y):
        return quietly(dp.fit, "y ~ x + (1 | g)", data.assign(y=y))

    assert fitted(data["y"] * (rng.random(400) > 0.15)).zeros(seed=1).p_excess < 0.01
    assert fitted(np.maximum(rng.poisson(np.exp(eta - 1)), 1)).zeros(seed=1).p_missing < 0.01
    assert fitted(rng.binomial(np.ceil(1.5 * np.exp(eta)).astype(int), 2 / 3)).dispersion(seed=1).p_under < 0.01
    assert list(fitted(data["y"].where(data.index != 7, 60)).outliers().table.index) == [7]
    assert fitted(rng.poisson(np.exp(eta + rng.normal(0, 0.7, 400)))).quantile_residuals(1).p_value < 0.01
    wave = 0.5 * np.sin(data["t"] / 2 + rng.uniform(0, 6, 20)[data["g"]])
    assert fitted(rng.poisson(np.exp(eta + wave))).autocorrelation("t", by="g", seed=1).p_value < 0.01


MISSING = {
    "I(x^2)": lambda d, rng: 0.15 * d["x"] ** 2,
    "x:z": lambda d, rng: 0.2 * d["x"] * d["z"],
    "(x | g)": lambda d, rng: rng.normal(0, 0.3, 20)[d["g"]] * d["x"],
    "(1 | g:f)": lambda d, rng: rng.normal(0, 0.4, (20, 3))[d["g"], pd.factorize(d["f"])[0]],
    "(1 | t)": lambda d, rng: rng.normal(0, 0.3, 20)[d["t"]],
}


@pytest.mark.parametrize("term", MISSING)
def test_the_first_hint_is_the_missing_term(term):
    data, eta, rng = table()
    data = data.assign(t=data["t"] + 1, y=rng.poisson(np.exp(eta + MISSING[term](data, rng))))
    fit = quietly(dp.fit, "y ~ x + z + f + (1 | g)", data, family="nbinom2")
    hint = fit.hints().found[0]
    assert hint.term == term
    assert hint.statistic == pytest.approx(2 * (quietly(fit.update, hint.formula).loglik - fit.loglik), abs=1e-3)


@pytest.mark.parametrize(
    "change",
    [("formula", "count ~ spp * mined + (1 | site)"), ("dispersion", "~ spp"), ("weights", np.arange(644) % 3)],
)
def test_a_climb_from_the_fit_reaches_what_a_whole_fit_does(change):
    formula = "count ~ spp + mined + (1 | site)"
    base = dp.fit(formula, dp.dataset("salamanders"), family="nbinom2", zi="~ mined").estimate
    quick, whole = extend(base, *change), respecify(base, **dict([change]))
    assert (quick.loglik, quick.n_parameters) == pytest.approx((whole.loglik, whole.n_parameters), abs=1e-3)


def test_mean_variance_follows_the_true_curve():
    rng = np.random.default_rng(1)
    x = rng.uniform(0, 3, 20_000)
    found = dp.fit("y ~ x", {"x": x, "y": rng.poisson(rng.gamma(2, np.exp(x) / 2))}).mean_variance().table
    assert found["observed"].to_numpy() == pytest.approx(found.eval("mean + mean**2 / 2").to_numpy(), rel=0.2)


def test_a_binary_response_has_no_dispersion():
    with pytest.raises(dp.DispersioError, match="0 or 1"):
        dp.fit("I(y > 4) ~ x", table()[0]).dispersion()
