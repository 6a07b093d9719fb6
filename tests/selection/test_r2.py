import json
import math
import pickle

import numpy as np
import pandas as pd
import pytest
from answers import DERIVED, REFERENCE, fit_of, quietly, table_of

import dispersio as dp
from dispersio.inference.r2 import null_for, r_squared, refit_variances
from dispersio.model import Refitter

R2 = DERIVED["r2"]
COUNTS = [case for case in R2 if "nakagawa_2017" in R2[case]["by_formula"]]


def assert_matches(found, expected):
    assert (found.marginal, found.conditional) == pytest.approx(
        (expected["marginal"], expected["conditional"]), abs=1e-4
    )
    assert found.distribution_variance == pytest.approx(expected["distribution_variance"], rel=1e-3)


@pytest.mark.parametrize("method", ["lognormal", "delta", "trigamma"])
@pytest.mark.parametrize("case", COUNTS)
def test_counts_match_r(case, method):
    expected = R2[case]["MuMIn"] if "offset" in REFERENCE[case]["formula"] else R2[case]["by_formula"]["nakagawa_2017"]
    assert_matches(r_squared(fit_of(case).estimate, method), expected[method])


@pytest.mark.parametrize("case", [case for case in R2 if case not in COUNTS])
def test_gaussian_and_binomial_match_performance(case):
    found, expected = quietly(fit_of(case).r2), R2[case]["performance"]["default"]
    assert_matches(found, expected)
    assert (found.icc, found.icc_unadjusted) == pytest.approx(
        (expected["icc_adjusted"], expected["icc_unadjusted"]), abs=1e-4
    )


@pytest.mark.parametrize("case", [case for case in R2 if "nakagawa_2013" in R2[case]["by_formula"]])
def test_2013_method_and_components_match_r(case):
    found, parts = r_squared(fit_of(case).estimate, "nakagawa_2013"), R2[case]["components"]
    assert_matches(found, R2[case]["by_formula"]["nakagawa_2013"])
    ours = (found.fixed_variance, found.random_variance, found.olre_variance)
    assert ours == pytest.approx((parts["var_fixed"], parts["var_random"], parts["var_olre"]), rel=1e-3)


@pytest.mark.parametrize("case", ["cbpp_glmm", "cbpp_olre", "verbagg_crossed"])
def test_binomial_delta_method_matches_mumin(case):
    expected = R2[case]["MuMIn"]["delta"]["distribution_variance"]
    assert r_squared(fit_of(case).estimate, "delta").distribution_variance == pytest.approx(expected, rel=1e-3)


def test_overdispersed_plain_fit_warns_and_gives_the_olre_value():
    with pytest.warns(dp.DispersioWarning, match="overdispersed.*inflated"):
        found = fit_of("par_naive").r2()
    assert_matches(found, R2["par_naive"]["by_formula"]["nakagawa_2017"]["lognormal"])
    assert_matches(found.olre, R2["par_olre"]["by_formula"]["nakagawa_2017"]["lognormal"])
    assert "log-normal" in repr(found) and f"{found.olre.marginal:.3f}" in repr(found)
    assert quietly(fit_of("par_naive").r2) == found == pickle.loads(pickle.dumps(found))
    assert json.loads(json.dumps(found.to_dict(), allow_nan=False))["olre"]["marginal"] == found.olre.marginal


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("rows", "noise"), [(400, 0), (30_000, 0), (30_000, 0.4)])
def test_dispersion_check_on_small_and_large_tables(rows, noise):
    rng = np.random.default_rng(3)
    x, group = rng.normal(size=rows), np.arange(rows) // 10
    eta = 0.5 + 0.4 * x + rng.normal(0, 0.5, rows // 10)[group] + rng.normal(0, noise, rows)
    fit = dp.fit("y ~ x + (1 | g)", {"y": rng.poisson(np.exp(eta)), "x": x, "g": group})
    found = quietly(fit.r2) if noise else fit.r2()
    assert (found.olre is not None) == bool(noise)


def test_unit_of_the_offset_does_not_matter():
    owls, formula = dp.dataset("owls"), "SiblingNegotiation ~ FoodTreatment + offset(log({})) + (1 | Nest)"
    one, other = (dp.fit(formula.format(size), owls, family="nbinom2").r2() for size in ("BroodSize", "60 * BroodSize"))
    assert one.conditional == pytest.approx(other.conditional, abs=1e-5)


def test_frequency_weights_equal_repeated_rows():
    tally = pd.DataFrame({"y": [0, 1, 2, 1, 3, 5], "x": [0, 0, 0, 1, 1, 2], "n": [9, 6, 3, 5, 4, 2]})
    weighted = dp.fit("y ~ x", tally, weights="n")
    repeated = dp.fit("y ~ x", tally.loc[tally.index.repeat(tally.n)])
    assert r_squared(weighted.estimate).marginal == pytest.approx(r_squared(repeated.estimate).marginal)
    with pytest.raises(dp.DispersioError, match="repeat each row"):
        quietly(weighted.r2, replicates=20)


def test_deviance_r2_of_a_linear_model_is_the_ordinary_one():
    data = table_of("sleep_intercept_ml")
    found = dp.fit("Reaction ~ Days", data, family="gaussian").r2()
    assert found.deviance_r2 == pytest.approx(data.Reaction.corr(data.Days) ** 2)
    expect = REFERENCE["gala_poisson"]["expect"]
    assert quietly(fit_of("gala_poisson").r2).deviance_r2 == pytest.approx(
        1 - expect["deviance"] / expect["null_deviance"]
    )


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("poisson", {"zi": "~ 1"}),
        ("nbinom1", {"zi": "~ 1"}),
        ("genpois", {}),
        ("compois", {}),
        ("tweedie", {}),
        ("quasipoisson", {}),
    ],
)
def test_distribution_variance_is_that_of_the_data(family, options):
    """With no effects, the log-normal variance is log(1 + CV²) of the response itself."""
    rng = np.random.default_rng(5)
    y = rng.poisson(6, 4000) * (rng.random(4000) > 0.3) if options else rng.negative_binomial(8, 0.6, 4000)
    if family == "tweedie":
        y = rng.gamma(2 * rng.poisson(3, 4000))
    found = r_squared(quietly(dp.fit, "y ~ 1", {"y": y}, family=family, **options).estimate)
    assert found.distribution_variance == pytest.approx(math.log1p(y.var() / y.mean() ** 2), rel=0.08)


def test_truncated_poisson_uses_its_information_at_the_observed_mean():
    y = np.random.default_rng(1).poisson(1.2, 500)
    fit = dp.fit("y ~ 1", {"y": y[y > 0]}, family="truncated_poisson")
    assert r_squared(fit.estimate, "delta").distribution_variance == pytest.approx(
        fit.se.iloc[0] ** 2 * fit.nobs, rel=1e-4
    )


def test_betabinomial_multiplies_the_binomial_variance_by_its_design_effect():
    fit, trials = fit_of("cbpp_betabinomial"), table_of("cbpp_betabinomial")["size"].mean()
    effect = 1 + (trials - 1) / (1 + fit.to_dict()["dispersion_parameter"])
    assert fit.r2().distribution_variance == pytest.approx(math.pi**2 / 3 / trials * effect)


@pytest.mark.parametrize("case", [case for case in REFERENCE if "species" not in REFERENCE[case]["data"]])
def test_every_reference_fit_has_an_r2(case):
    found = r_squared(fit_of(case).estimate)
    assert 0 <= found.marginal <= found.conditional < 1


def test_singular_and_separated_fits():
    singular = quietly(fit_of("variance-at-zero").r2)
    assert singular.marginal == singular.conditional > 0
    separated = r_squared(fit_of("all-zero-level").estimate)
    assert separated.marginal < 0.5 and "separated rows" in separated.notes[-1]
    with pytest.raises(dp.DispersioError, match="not defined"):
        fit_of("separation-by-combination").r2()


@pytest.mark.parametrize("case", ["par_olre", "owls_zinb1", "sal_hurdle_poisson", "sleep_slopes_reml", "cbpp_glmm"])
def test_refits_give_what_a_fit_gives(case):
    estimate = fit_of(case).estimate
    models = filter(None, (estimate, null_for(estimate, "lognormal")))
    found = refit_variances("lognormal", *(Refitter(model)(np.stack([estimate.y] * 2)) for model in models))
    assert found.conditional == pytest.approx([r_squared(estimate).conditional] * 2, abs=1e-3)


def test_bootstrap_interval_of_a_linear_model_agrees_with_fishers():
    rng = np.random.default_rng(2)
    x = rng.normal(size=400)
    fit = dp.fit("y ~ x", {"x": x, "y": 0.4 * x + rng.normal(size=400)}, family="gaussian")
    found = fit.r2(replicates=600, seed=1)
    fisher = np.tanh(np.arctanh(found.marginal**0.5) + np.array([-1.96, 1.96]) / math.sqrt(397)) ** 2
    assert found.intervals["marginal"] == pytest.approx(fisher, abs=0.015)
    assert found == fit.r2(replicates=600, seed=1) and "95% interval" in repr(found)


def test_table_sets_the_null_model_beside_the_full():
    table, parts = fit_of("par_olre").r2_table(), R2["par_olre"]["components"]
    noise = R2["par_olre"]["by_formula"]["nakagawa_2017"]["lognormal"]["distribution_variance"]
    assert table.loc["Groups: pop", "pcv"] == pytest.approx(
        1 - parts["var_random"] / parts["null"]["var_random"], abs=1e-3
    )
    residual = 1 - (parts["var_olre"] + noise) / (parts["null"]["var_olre"] + noise)
    assert table.loc["Residual level", "pcv"] == pytest.approx(residual, abs=1e-3)
    assert table.loc["Marginal R²", "null"] == pytest.approx(0)
    by_ml = REFERENCE["sleep_slopes_ml"]["expect"]["aic"]
    assert fit_of("sleep_slopes_reml").r2_table().loc["AIC", "full"] == pytest.approx(by_ml, abs=1e-3)


def test_bad_requests_are_refused():
    with pytest.raises(dp.DispersioError, match="lognormal, delta"):
        fit_of("par_olre").r2("mcfadden")
    with pytest.raises(dp.DispersioError, match="not defined for the binomial"):
        fit_of("cbpp_olre").r2("trigamma")
    with pytest.raises(dp.DispersioError, match="quasi"):
        fit_of("gala_quasipoisson").r2(replicates=50)
