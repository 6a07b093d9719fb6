import pickle
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd
import pytest
from answers import DERIVED, fit_of, quietly, table_of
from numpy.testing import assert_allclose
from scipy import optimize, stats

import dispersio as dp

LME4_NAMES = {
    "sd_(Intercept)|Subject": "Subject|(Intercept)",
    "sd_Days|Subject": "Subject|Days",
    "cor_Days.(Intercept)|Subject": "Subject|(Intercept)|Days",
    "sigma": "dispersion_parameter",
}
HALF_CUTOFF = stats.chi2.ppf(0.95, 1) / 2


def assert_same_ends(found, expected, share=0.01):
    expected = np.array(expected, float)
    assert_allclose((found[["lower", "upper"]].to_numpy() - expected) / np.diff(expected), 0, atol=share)


@pytest.mark.parametrize("case", DERIVED["wald_ci"])
def test_wald_intervals_match_r(case):
    expected, found = pd.DataFrame(DERIVED["wald_ci"][case]).set_index("term"), fit_of(case).confint()
    assert list(found.index) == list(expected.index)
    assert_same_ends(found, expected)


@pytest.mark.parametrize("case", DERIVED["profile_ci"])
def test_profile_intervals_match_r(case):
    answers = DERIVED["profile_ci"][case]
    expected = pd.DataFrame(answers.get("exact") or answers["lme4_confint"]).set_index("term").rename(LME4_NAMES)
    assert_same_ends(fit_of(case).confint("profile", parameters=list(expected.index)), expected, 1e-3)


def test_profiles_of_scaled_glms_match_r(further):
    for case, expected in further["glm_profile"].items():
        assert_same_ends(fit_of(case).confint("profile"), expected, 1e-3)


def test_profiles_of_zero_parts_and_shapes_match_tmb(further):
    for case, expected in further["tmb_profile"].items():
        assert_same_ends(fit_of(case).confint("profile", parameters="all"), expected)


def test_wald_intervals_of_sds_match_glmmtmb(further):
    for case, expected in further["tmb_wald_sd"].items():
        found = fit_of(case).confint(parameters="all")
        assert_same_ends(found[found.index.str.count(r"\|") == 1], expected)


def test_the_profile_of_a_variance_at_zero_matches_a_dense_likelihood():
    table = table_of("dyestuff2_singular")
    y, same = table["Yield"].to_numpy(), table["Batch"].to_numpy()[:, None] == table["Batch"].to_numpy()

    def profile(sd):
        def loss(log_sigma):
            covariance = sd**2 * same + np.exp(2 * log_sigma) * np.eye(len(y))
            return -stats.multivariate_normal.logpdf(y, np.full(len(y), y.mean()), covariance)

        return optimize.minimize_scalar(loss, (1, 2)).fun

    upper = optimize.brentq(lambda sd: profile(sd) - profile(0) - HALF_CUTOFF, 0.1, 10)
    fit = fit_of("dyestuff2_singular")
    assert_same_ends(quietly(fit.confint, "profile", parameters="Batch|(Intercept)"), [[0, upper]], 1e-3)
    wald = fit.confint(parameters="Batch|(Intercept)")
    assert wald["upper"].isna().all()
    assert 'method="profile"' in repr(wald)


def test_a_separated_coefficient_has_one_finite_end():
    fit = quietly(dp.fit, "y ~ g", {"y": [3, 5, 4, 0, 0, 0], "g": list("aaabbb")})
    # With the ratio r held, the likelihood falls by 12 log(1 + r).
    assert_allclose(fit.confint("profile").loc["gb"], [-np.inf, -np.inf, np.log(np.expm1(HALF_CUTOFF / 12))], 1e-3)


def test_theta_at_infinity_has_a_lower_end_where_holding_it_costs_the_cutoff():
    fit = fit_of("nb2-underdispersed")
    _, lower, upper = fit.confint("profile", parameters="dispersion_parameter").iloc[0]
    assert upper == np.inf
    assert fit.loglik - quietly(fit.update, dispersion=lower).loglik == pytest.approx(HALF_CUTOFF, abs=5e-3)


def test_a_correlation_at_one_and_an_aliased_coefficient():
    row = fit_of("correlation-at-one").confint("profile", parameters="site|(Intercept)|x").iloc[0]
    assert -1 <= row["lower"] < row["upper"] == 1
    found = fit_of("empty-cell").confint("profile")
    assert list(found.index[found["lower"].isna()]) == ["habitatwood:seasonautumn"]


def test_bootstrap_intervals_agree_with_profiles_and_repeat():
    fit = fit_of("par_nbinom2")
    wanted = ["size", "dispersion_parameter"]
    found = fit.confint("bootstrap", parameters=wanted, replicates=999, seed=3)
    assert_same_ends(found, fit.confint("profile", parameters=wanted)[["lower", "upper"]], 0.1)
    drawn = fit.confint("bootstrap", replicates=40)
    assert drawn.equals(fit.confint("bootstrap", replicates=40, seed=drawn.attrs["seed"]))


def test_a_bootstrap_counts_tallied_rows_one_by_one():
    fit = dp.fit("y ~ 1", {"y": [0, 1, 2, 3], "n": [60, 70, 50, 20]}, weights="n")
    assert_same_ends(fit.confint("bootstrap", seed=1), fit.confint()[["lower", "upper"]], 0.1)
    with pytest.raises(dp.DispersioError, match="not whole numbers"):
        fit.update(weights=np.array([0.5, 1, 2, 3])).confint("bootstrap")


def test_any_function_of_a_fit_can_be_bootstrapped():
    fit = fit_of("gala_area")
    found = fit.bootstrap(lambda refit: {"slope": refit.coef["log(Area)"], "aic": refit.aic}, 400, seed=1)
    assert found.table.loc["slope", "se"] == pytest.approx(fit.se["log(Area)"], rel=0.12)
    assert found.replicates.shape == (400, 2)
    assert repr(pickle.loads(pickle.dumps(found))) == repr(found)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda fit: fit.confint("boot"), "method is"),
        (lambda fit: fit.confint(level=95), "between 0 and 1"),
        (lambda fit: fit.confint(parameters="log(area)"), "no parameter"),
        (lambda fit: fit.confint("bootstrap", replicates=3), "replicates"),
        (lambda fit: fit.bootstrap("coef"), "function of a fit"),
        (lambda fit: fit.bootstrap(lambda refit: refit.summary()), "must give a number"),
        (lambda fit: fit.update(family="quasipoisson").confint("bootstrap"), "nbinom1"),
    ],
)
def test_refusals(ask, message):
    with pytest.raises(dp.DispersioError, match=message):
        ask(fit_of("gala_area"))


def test_any_statistic_can_be_bootstrapped_on_worker_processes():
    fit = fit_of("cbpp_glmm")
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        apart = fit.bootstrap(lambda refit: refit.coef, 40, seed=1, executor=pool)
    assert_allclose(apart.replicates, fit.bootstrap(lambda refit: refit.coef, 40, seed=1).replicates)
