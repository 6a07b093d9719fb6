import numpy as np
import pandas as pd
import pytest
from answers import DERIVED, fit_of, quietly, table_of
from numpy.testing import assert_allclose
from scipy import stats

import dispersio as dp

R_COLUMNS = {
    **dict.fromkeys(["Df", "NumDF", "df"], "df"),
    **dict.fromkeys(["LRT", "F value", "F", "Chisq", "LR Chisq", "t value"], "statistic"),
    **dict.fromkeys(["Pr(>Chi)", "Pr(>F)", "Pr(>Chisq)", "Pr(>|t|)"], "p_value"),
    "DenDF": "df_denominator",
    "Deviance": "deviance",
    "AIC": "aic",
}


def assert_same_table(found, answers, columns=R_COLUMNS):
    expected = pd.DataFrame(answers)
    if "term" in expected:
        assert list(found.index) == list(expected["term"])
    assert {"df", "statistic", "p_value"} <= {columns.get(name) for name in expected}
    for name in expected.columns.intersection(list(columns)):
        ours, theirs = found[columns[name]].to_numpy(float), expected[name].to_numpy(float)
        if columns[name] == "p_value":
            ours, theirs = np.log(ours), np.log(theirs)
        assert_allclose(ours, theirs, 2e-3, 1e-3, err_msg=name)


@pytest.mark.parametrize("case", DERIVED["drop1"])
def test_single_deletions_match_r(case):
    assert_same_table(fit_of(case).drop1(), DERIVED["drop1"][case])


@pytest.mark.parametrize("case", DERIVED["anova_type2"])
def test_type_two_matches_car(case):
    answers = DERIVED["anova_type2"][case]
    assert_same_table(fit_of(case).anova(test="lr" if "LR Chisq" in answers[0] else "wald"), answers)


@pytest.mark.parametrize("case", DERIVED["satterthwaite"])
def test_satterthwaite_matches_lmertest(case):
    answers = DERIVED["satterthwaite"][case]
    assert_same_table(fit_of(case).coefficients(), answers["coefficients"])
    assert_same_table(fit_of(case).anova(), answers["anova_type2"])


@pytest.mark.parametrize("answer", DERIVED["lrt"], ids=lambda answer: answer["larger"])
def test_likelihood_ratios_match_r(answer):
    larger = fit_of(answer["larger"])
    smaller = fit_of(answer["smaller_case"]) if "smaller_case" in answer else larger.update(answer["smaller_formula"])
    columns = {"chisq": "statistic", "df": "df", "p": "p_value"}
    found = dp.anova(larger, smaller).iloc[1:]
    assert_same_table(found.assign(p_value=found["p_chisq"]), [answer], columns)


def test_quasi_fits_get_r_s_f_tests(further):
    fit = fit_of("gala_quasipoisson")
    found = dp.anova(fit.update(". ~ 1"), fit, fit.update(". ~ log(Area)"))
    assert_same_table(found, further["quasi_anova"], {"Df": "df", "F": "statistic", "Pr(>F)": "p_value"})


def test_type_three_matches_r_with_sum_contrasts_whatever_the_baseline(further):
    found = fit_of("verbagg_glm_probit").anova(3)
    assert_same_table(found, pd.DataFrame(further["type3"]).drop(columns=["Deviance", "AIC"]).iloc[1:])
    table = table_of("quine_nbinom2")
    moved = table.assign(Age=table["Age"].cat.reorder_categories(["F2", "F0", "F3", "F1"]))
    fit = fit_of("quine_nbinom2")
    assert_allclose(fit.update(data=moved).anova(3), fit.anova(3), 1e-3)


def test_balanced_split_plot_has_the_classical_f_tests():
    rng = np.random.default_rng(2)
    plot, b = np.divmod(np.arange(36), 3)
    y = rng.normal(size=12)[plot] * 2 + rng.normal(size=36) + b
    table = {"y": y, "a": [f"a{j % 2}" for j in plot], "b": [f"b{j}" for j in b], "plot": plot}
    found = dp.fit("y ~ a * b + (1 | plot)", table, family="gaussian", reml=True).anova(3)
    means = y.reshape(12, 3).mean(axis=1)
    assert_allclose(found["df_denominator"], [10, 20, 20], 1e-3)
    assert_allclose(found.loc["a", ["statistic", "p_value"]], stats.f_oneway(means[::2], means[1::2]), 1e-3)


@pytest.mark.parametrize(
    ("case", "formula", "answers"),
    [
        ("empty-cell", "count ~ habitat * season", "aliased_drop1"),
        ("all-zero-level", "count ~ treatment + x", "separated_drop1"),
    ],
)
def test_deletions_under_aliasing_and_separation_match_r(further, case, formula, answers):
    assert_same_table(quietly(dp.fit, formula, table_of(case)).drop1(), further[answers])


def test_separation_gets_likelihood_ratios_in_place_of_wald_tests():
    fit = fit_of("all-zero-level")
    assert fit.anova().attrs["test"] == "lr"
    with pytest.raises(dp.DispersioError, match="infinite coefficient"):
        fit.anova(test="wald")


@pytest.mark.parametrize(
    ("change", "share"),
    [
        ({"family": "nbinom2"}, 0.5),
        ({"olre": True}, 0.5),
        ({"zi": "~ 1"}, 0.5),
        ({"family": "genpois"}, 1),  # Poisson lies inside its range
        ({"formula": ". ~ . + DOY"}, 1),
    ],
)
def test_the_boundary_halves_the_p_value(change, share):
    plain = dp.fit("count ~ mined", dp.dataset("salamanders"))
    row = dp.anova(plain, plain.update(**change)).iloc[1]
    assert row["p_value"] / stats.chi2.sf(row["statistic"], 1) == pytest.approx(share)


def test_a_random_slope_gets_the_mixture_of_one_and_two_df_but_a_correlation_does_not():
    full, uncorrelated = fit_of("sleep_slopes_reml"), fit_of("sleep_uncorrelated_reml")
    row = dp.anova(full, full.update("Reaction ~ Days + (1 | Subject)")).iloc[1]
    assert row["statistic"] == pytest.approx(42.1393, abs=1e-3)  # by maximum likelihood
    assert row["p_value"] / stats.chi2.sf(row["statistic"], [1, 2]).mean() == pytest.approx(1)
    row = dp.anova(full, uncorrelated).iloc[1]
    assert row["p_value"] == row["p_chisq"]


def test_a_variance_at_zero_has_a_p_value_of_one():
    assert fit_of("variance-at-zero").drop1("random").iloc[1][["statistic", "p_value"]].tolist() == [0, 1]


def test_random_deletions_are_the_tests_between_those_fits():
    fit = fit_of("cbpp_olre")
    found, between = fit.drop1("random"), dp.anova(fit, fit_of("cbpp_glmm"))
    assert list(found.index) == ["<none>", "(1 | herd)", "olre"]
    assert found.loc["olre", "p_value"] == pytest.approx(between["p_value"].iloc[1], 1e-4)


def test_the_bootstrap_test_agrees_with_chi_squared_where_that_holds():
    larger = fit_of("gala_poisson").update(". ~ log(Area) + log(Adjacent) + log(Nearest) + Scruz")
    row = dp.anova(fit_of("gala_comp"), larger, method="bootstrap", replicates=2000, seed=1).iloc[1]
    assert 0.01 < row["p_chisq"] < 0.99
    assert row["p_value"] == pytest.approx(row["p_chisq"], abs=0.035)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"formula": ". ~ Area + Scruz"}, "not nested"),
        ({"formula": ". ~ . + Scruz + offset(log(Nearest))"}, "offset"),
        ({"formula": ". ~ . + Scruz", "link": "sqrt"}, "links"),
        ({"formula": "Species ~ . + Scruz"}, "different responses"),
        ({"formula": ". ~ . + Scruz", "data": table_of("gala_area").iloc[1:]}, "rows"),
        ({"formula": ". ~ . + Scruz", "family": "quasipoisson"}, "special case"),
        ({}, "same number"),
    ],
)
def test_fits_that_are_not_nested_are_refused(change, message):
    fit = fit_of("gala_area")
    with pytest.raises(dp.DispersioError, match=message):
        dp.anova(fit, fit.update(**change))


def test_update_changes_what_is_named_and_keeps_the_rest():
    fit, table = fit_of("sal_zip"), table_of("sal_zip")
    fresh = dp.fit("count ~ mined + DOY + (1 | site)", table, family="nbinom2", zi="~ mined")
    assert fit.update(". ~ . - spp + DOY", family="nbinom2").loglik == pytest.approx(fresh.loglik, abs=1e-6)
    assert fit.update(family="nbinom2", zi=None).loglik == pytest.approx(fit_of("sal_nbinom2").loglik, abs=1e-6)
    with pytest.raises(dp.DispersioError, match="no option 'famly'"):
        fit.update(famly="nbinom2")


def test_deletions_keep_the_rows_that_the_fit_used():
    table = table_of("gala_comp")
    table.loc[:3, "Nearest"] = np.nan
    fit = quietly(dp.fit, "Endemics ~ log(Area) + log(Nearest)", table)
    smaller = dp.fit("Endemics ~ log(Area)", table.iloc[4:])
    assert fit.drop1().loc["log(Nearest)", "aic"] == pytest.approx(smaller.aic)
    with pytest.raises(dp.DispersioError, match="uses 30 rows"):
        dp.anova(fit, fit.update(". ~ . - log(Nearest)"))
