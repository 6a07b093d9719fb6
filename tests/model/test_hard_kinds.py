"""Boundaries, separation, extreme sizes and bad values, against limits that can be worked out by hand."""

import numpy as np
import pandas as pd
import pytest
from answers import quietly
from scipy import stats

import dispersio as dp


def table(seed=0, n=120):
    rng = np.random.default_rng(seed)
    x, g = rng.normal(size=n), np.arange(n) % 8
    eta = 1 + 0.3 * x + rng.normal(0, 0.5, 8)[g]
    return pd.DataFrame(
        {"y": rng.poisson(np.exp(eta)), "x": x, "g": g, "f": np.repeat(list("abc"), n // 3), "eta": eta}
    )


def test_all_boundaries_together_give_the_poisson_glm():
    data = table().assign(y=np.tile([2, 3, 4], 40))
    with pytest.warns(dp.DispersioWarning) as caught:
        fit = dp.fit("y ~ x + (1 | g)", data, family="nbinom2", zi="~ 1")
    limit = dp.fit("y ~ x", data)
    assert fit.flags == {"singular", "dispersion_boundary", "zi_boundary"}
    assert len(caught) == 3
    assert fit.loglik == pytest.approx(limit.loglik, abs=1e-7)
    assert fit.se.to_numpy() == pytest.approx(limit.se.to_numpy(), rel=1e-4)


@pytest.mark.parametrize("family", ["poisson", "nbinom1", "nbinom2", "compois", "genpois", "tweedie"])
def test_a_level_of_zeros_is_infinite_and_the_rest_hold(family):
    data = table(1).assign(y=lambda t: t.y * (t.f != "c") * (1 + t.index % 3))
    fit = quietly(dp.fit, "y ~ x + f + (1 | g)", data, family=family)
    rest = quietly(dp.fit, "y ~ x + f + (1 | g)", data[data.f != "c"], family=family)
    assert "f = c" in fit.estimate.flags["separation"]
    assert fit.coef["fc"] == -np.inf
    assert fit.to_dict()["coef"]["fc"] == "-Infinity"
    assert fit.loglik == pytest.approx(rest.loglik, abs=1e-5)
    assert fit.se[:3].to_numpy() == pytest.approx(rest.se.to_numpy(), rel=2e-3)


def test_a_steep_finite_effect_is_not_flagged():
    x = np.linspace(-1, 1, 400)
    y = (x > 0) * 1
    y[[199, 200]] = 1, 0
    fit = dp.fit("y ~ x", {"y": y, "x": x})
    assert not fit.flags
    assert 100 < fit.coef["x"] < np.inf


@pytest.mark.parametrize("size", [1e6, 1e10])
def test_huge_counts_and_trials_keep_their_digits(size):
    data, rng = table(2), np.random.default_rng(2)
    data = data.assign(y=rng.poisson(size * np.exp(data.eta)), k=rng.binomial(int(size), stats.logistic.cdf(data.eta)))
    for response in ("y", f"cbind(k, {size:.0f} - k)"):
        mixed, fixed = dp.fit(f"{response} ~ x + (1 | g)", data), dp.fit(f"{response} ~ x + factor(g)", data)
        assert mixed.coef["x"] == pytest.approx(fixed.coef["x"], abs=0.01 * fixed.se["x"])
        assert mixed.se["x"] == pytest.approx(fixed.se["x"], rel=0.01)
        # The groups' levels are as good as known, so they are a normal sample of eight.
        levels = np.r_[0, fixed.coef[2:]]
        assert mixed.to_dict()["random_sd"]["g|(Intercept)"] == pytest.approx(levels.std(), rel=1e-3)
        assert mixed.se["(Intercept)"] == pytest.approx(levels.std() / np.sqrt(8), rel=0.01)


@pytest.mark.parametrize("term", ["(1 | row)", "(1 | g:turn)"])
def test_a_level_for_every_row_is_an_olre(term):
    data = table(3).assign(y=lambda t: t.y * (1 + t.index % 4), row=range(120), turn=np.arange(120) // 8)
    written, asked = dp.fit(f"y ~ x + (1 | g) + {term}", data), dp.fit("y ~ x + (1 | g)", data, olre=True)
    assert written.loglik == pytest.approx(asked.loglik, abs=1e-7)
    assert written.r2().conditional == pytest.approx(asked.r2().conditional, abs=1e-4)
    with pytest.raises(dp.DispersioError, match="residual"):
        dp.fit(f"eta ~ x + {term}", data, family="gaussian")


def test_an_identity_link_that_reaches_zero_is_named():
    x = np.arange(30.0)
    with pytest.warns(dp.DispersioWarning, match="identity link drives the mean to 0"):
        fit = dp.fit("y ~ x", {"x": x, "y": np.maximum(x - 12, 0) ** 2}, link="identity")
    assert "not_converged" in fit.flags


def with_value(column, value):
    data = table().assign(n=50, w=1.0).astype({"y": float})
    data.loc[4, column] = value
    return data


@pytest.mark.parametrize(
    ("formula", "data", "options", "words"),
    [
        ("y ~ x", with_value("y", -1), {"family": "poisson"}, ["y", "negative", "row 4"]),
        ("y ~ x", with_value("y", 2.5), {"family": "poisson"}, ["y", "row 4", "offset", "quasipoisson"]),
        ("y ~ x", with_value("y", 2.5), {}, ["y", "row 4", "gaussian"]),
        ("cbind(y, n - y) ~ x", with_value("y", 51), {}, ["more successes", "row 4"]),
        ("y ~ x + offset(log(w))", with_value("w", 0), {}, ["log(w)", "row 4"]),
        ("y ~ x", with_value("x", np.inf), {}, ["x", "infinite", "row 4"]),
        ("y ~ x", with_value("w", -1), {"weights": "w"}, ["w", "negative", "row 4"]),
        ("y ~ x", table().assign(y=3), {}, ["y", "constant"]),
        ("y ~ f", table().assign(f="a"), {}, ["f", "one level"]),
        ("y ~ x * factor(g)", table().head(9), {}, ["coefficients", "9 rows"]),
        ("y ~ x", table().assign(x=np.nan), {}, ["x", "missing"]),
        ("y ~ x + (1 | g)", table(), {"family": "quasipoisson"}, ["OLRE", "nbinom1"]),
        ("y ~ x", with_value("y", 0), {"family": "truncated_poisson"}, ["y", "is 0", "hurdle"]),
        ("y ~ x", with_value("y", 0), {"family": "gamma"}, ["y", "is 0", "tweedie"]),
        ("y ~ x", table(), {"family": "beta"}, ["y", "1 or more", "binomial"]),
        ("y ~ x + offset(x)", table().assign(y=lambda t: t.y % 2), {}, ["poisson", "cloglog"]),
        ("y ~ x", table(), {"family": "nbinom3"}, ["nbinom2"]),
        ("y ~ x", table(), {"link": "logit"}, ["logit", "identity"]),
        ("y ~ x + (x | g)", table(), {"quadrature": 9}, ["one scalar"]),
    ],
)
def test_bad_input_is_refused_with_its_cause(formula, data, options, words):
    with pytest.raises(dp.DispersioError) as refusal:
        dp.fit(formula, data, **options)
    assert [word for word in words if word not in str(refusal.value)] == []


def test_tweedie_piled_up_on_counts_is_refused():
    data = dp.generate(slope=0.3, noise=0.4, seed=1, group_size=12)
    with pytest.raises(dp.DispersioError, match=r"no maximum.*nbinom1"):
        dp.fit("count ~ x + (1 | group)", data, family="tweedie")


def test_limits_of_the_mean_and_the_zero_part_together():
    counts, both = dp.dataset("salamanders"), 0
    for seed in range(25):
        sample = counts.sample(60, random_state=seed)
        fit = quietly(dp.fit, "count ~ mined + spp + (1 | site)", sample, family="nbinom2", zi="~ mined")
        without = quietly(fit.update, zi=None)
        assert "not_converged" not in fit.flags and fit.loglik > without.loglik - 1e-4
        both += fit.flags >= {"separation", "zi_boundary"}
    assert both
