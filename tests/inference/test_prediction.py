import pickle

import numpy as np
import pandas as pd
import pytest
from answers import DERIVED, fit_of, quietly, table_of
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

import dispersio as dp


def assert_same(found, expected, label=""):
    se = np.array(expected.get("se") or expected["se.fit"])
    assert_allclose((found["estimate"] - expected["fit"]) / se, 0, atol=5e-3, err_msg=label)
    assert_allclose(found["se"], se, 2e-3, err_msg=label)


@pytest.mark.parametrize("answer", DERIVED["predict"], ids=lambda answer: answer["case"])
def test_predictions_match_r(answer):
    fit, rows = fit_of(answer["case"]), pd.DataFrame(answer["newdata"])
    for key in answer.keys() - {"case", "newdata"}:
        found = fit.predict(rows, scale=key.split("_")[-1], conditional=key.startswith("conditional"))
        assert_same(found, answer[key], key)


@pytest.mark.parametrize("groups", ["typical", "conditional"])
def test_every_part_of_a_prediction_matches_glmmtmb(further, groups):
    for case, answers in further["predict"].items():
        rows = table_of(case).iloc[further["rows"]]
        for scale, expected in answers[groups].items():
            found = fit_of(case).predict(rows, scale=scale, conditional=groups == "conditional")
            assert_same(found, expected, f"{case} {scale}")


def test_a_truncated_mean_is_that_of_the_counts_above_zero():
    y = np.array([1, 1, 1, 2, 1, 3, 2, 1])
    found = dp.fit("y ~ 1", {"y": y}, family="truncated_poisson").predict().iloc[0]
    assert 1 < found["lower"] < found["estimate"] == pytest.approx(y.mean())


def test_bases_replay_as_fitted(further):
    table = table_of("gala_poisson")
    fit = dp.fit("Endemics ~ ns(log(Area), 3) + scale(Scruz) + poly(Elevation, 2)", table)
    assert_same(fit.predict(table.iloc[[1, 4]], scale="link"), further["spline_prediction"])


def test_an_unseen_group_gets_the_population_s_value_and_the_groups_variance():
    fit = fit_of("sleep_slopes_reml")
    rows = {"Days": [0, 9], "Subject": "new"}
    found, typical = fit.predict(rows, conditional=True), fit.predict({"Days": [0, 9]})
    first, second = fit.to_dict()["random_sd"].values()
    (correlation,), days = fit.to_dict()["random_corr"].values(), np.array([0, 9])
    variance = first**2 + 2 * days * correlation * first * second + (days * second) ** 2
    assert_allclose(found["estimate"], typical["estimate"])
    assert_allclose(found["se"] ** 2, typical["se"] ** 2 + variance)


def test_averaging_over_groups_under_a_log_link_includes_the_olre():
    fit, rows = fit_of("par_olre"), {"size": [20, 30]}
    variance = sum(sd**2 for sd in fit.to_dict()["random_sd"].values())
    found = fit.predict(rows, average=True)
    assert_allclose(found["estimate"], fit.predict(rows)["estimate"] * np.exp(variance / 2))
    assert "averaged over groups" in repr(found)


def test_averaging_under_a_logit_matches_an_integral_and_its_error_a_bootstrap():
    fit, rows = fit_of("cbpp_glmm"), {"period": ["1"]}
    (sd,) = fit.to_dict()["random_sd"].values()
    expected = integrate.quad(lambda z: special.expit(fit.coef.iloc[0] + sd * z) * stats.norm.pdf(z), -9, 9)[0]
    found = fit.predict(rows, average=True).iloc[0]
    assert found["estimate"] == pytest.approx(expected, 1e-6)
    refits = fit.bootstrap(lambda refit: refit.predict(rows, average=True)["estimate"], 200, seed=1)
    assert found["se"] == pytest.approx(refits.table["se"].iloc[0], rel=0.15)


@pytest.mark.parametrize("case", ["owls_zi_random", "sal_hurdle_poisson"])
def test_averaged_means_are_those_of_simulated_responses(case):
    fit = fit_of(case)
    totals = fit.simulate(1000, seed=1).mean()
    assert fit.predict(average=True)["estimate"].mean() == pytest.approx(totals.mean(), abs=4 * totals.sem())


def test_a_gaussian_prediction_interval_matches_lm(further):
    fit = dp.fit("Reaction ~ poly(Days, 2)", table_of("sleep_slopes_ml"), family="gaussian")
    found = fit.predict({"Days": [1, 12]}, interval="prediction")
    assert_allclose(found[["estimate", "lower", "upper"]], further["lm_prediction"], 1e-6)


def test_a_well_known_count_has_its_distribution_s_quantiles():
    y = np.random.default_rng(1).negative_binomial(5, 0.2, 5000)
    fit = dp.fit("y ~ 1", {"y": y}, family="nbinom2")
    found, theta = fit.predict({"row": [1]}, interval="prediction", seed=1), fit.to_dict()["dispersion_parameter"]
    expected = stats.nbinom.ppf([0.025, 0.975], theta, theta / (theta + y.mean()))
    assert_allclose(found[["lower", "upper"]].iloc[0], expected, atol=2)


@pytest.mark.parametrize("case", ["par_olre", "par_zip", "cbpp_glmm", "owls_tweedie"])
def test_prediction_intervals_hold_new_responses(case):
    fit = fit_of(case)
    rows = table_of(case).iloc[:40]
    trials = "size" if case == "cbpp_glmm" else None
    found = fit.predict(rows, interval="prediction", level=0.8, trials=trials, seed=1)
    draws = fit.simulate(500, seed=2).iloc[:40].div(rows["size"] if trials else 1, axis=0).to_numpy()
    lower, upper = found[["lower"]].to_numpy(), found[["upper"]].to_numpy()
    assert ((draws > lower) & (draws < upper)).mean() < 0.84
    assert ((draws >= lower) & (draws <= upper)).mean() > 0.79


def test_missing_values_keep_their_place_and_label():
    fit = fit_of("sal_zip")
    rows = pd.DataFrame({"spp": ["DM", None, "DM"], "mined": "no", "site": ["R-2", "R-2", None]}, index=list("xyz"))
    assert fit.predict(rows)["estimate"].isna().to_dict() == {"x": False, "y": True, "z": False}
    for options in ({"conditional": True}, {"conditional": True, "interval": "prediction", "seed": 1}):
        assert fit.predict(rows, **options).isna().all(axis=1).tolist() == [False, True, True]
    assert fit.predict(rows.iloc[[1]], average=True).isna().all(axis=None)
    assert fit.predict(rows.iloc[:0], conditional=True).shape == (0, 4)


def test_an_empty_cell_is_missing_and_a_level_of_zeros_is_zero():
    found = fit_of("empty-cell").predict({"habitat": "wood", "season": ["spring", "autumn"]})
    assert found["estimate"].isna().tolist() == [False, True]
    assert "cannot estimate" in repr(found)
    fit = quietly(dp.fit, "y ~ g", {"y": [3, 5, 0, 0], "g": list("aabb")})
    assert_allclose(fit.predict({"g": ["a", "b"]})[["estimate", "se"]], [[4, 2**0.5], [0, np.nan]], 1e-6)


def test_results_keep_their_notes_when_pickled_and_escape_them_in_html():
    table = {"y": [3, 5, 1, 2, 4, 4], "g": list("aaabbb"), "<b>": [1, 2, 3, 1, 2, 4]}
    found = pickle.loads(pickle.dumps(dp.fit("y ~ g + `<b>`", table).emmeans("g")))
    assert "At <b> = " in repr(found)
    assert "At &lt;b&gt; = " in found._repr_html_()


@pytest.mark.parametrize(
    ("case", "rows", "options", "message"),
    [
        ("sal_zip", {"spp": "XX", "mined": "no"}, {}, "XX"),
        ("sal_zip", {"spp": "GP"}, {}, "mined"),
        ("sal_zip", {"spp": "GP", "mined": "no"}, {"conditional": True}, "site"),
        ("sal_zip", None, {"scale": "link", "average": True}, "average to 0"),
        ("gala_area", None, {"scale": "zero"}, "no zero part"),
        ("gala_quasipoisson", None, {"interval": "prediction"}, "nbinom1"),
        ("cbpp_glm", {"period": "1"}, {"interval": "prediction"}, "trials"),
    ],
)
def test_refusals(case, rows, options, message):
    with pytest.raises(dp.DispersioError, match=message):
        fit_of(case).predict(rows, **options)


def test_many_rows_share_draws_and_keep_the_exact_limits():
    rng = np.random.default_rng(1)
    x = rng.uniform(0, 9, 20_000)
    fit = dp.fit("y ~ x", {"x": x, "y": rng.poisson(np.exp(x))})
    found, mean = fit.predict(interval="prediction", seed=1), fit.fitted.to_numpy()
    for end, tail in (("lower", 0.025), ("upper", 0.975)):
        assert (np.abs(found[end] - stats.poisson.ppf(tail, mean)) <= 1 + 0.2 * np.sqrt(mean)).all()
