import numpy as np
import pandas as pd
import pytest
from answers import DERIVED, fit_of, quietly, table_of
from numpy.testing import assert_allclose
from scipy import stats

import dispersio as dp
from dispersio.inference.multiplicity import range_quantile, range_tail


def assert_same_rows(found, answers):
    """emmeans names its columns by model, but keeps their order."""
    expected = pd.DataFrame(answers)
    estimate, se, df, lower, upper = expected.iloc[:, 1:6].to_numpy(float).T
    assert_allclose((found["estimate"] - estimate) / se, 0, atol=2e-3)
    assert_allclose(found[["se", "df"]].T, [se, np.where(np.isnan(df), np.inf, df)], 2e-3)
    assert_allclose((found[["lower", "upper"]].T.to_numpy() - [lower, upper]) / (upper - lower), 0, atol=0.01)
    if "p.value" in expected:
        assert_allclose(found["p_value"], expected["p.value"], 5e-3, 1e-9)


@pytest.mark.parametrize("answer", DERIVED["emmeans"], ids=lambda answer: answer["case"])
def test_means_and_tukey_pairs_match_emmeans(answer):
    fit, factor = fit_of(answer["case"]), answer["by"]
    for scale in answer.keys() & {"link", "response"}:
        found = fit.emmeans(factor, scale=scale)
        assert found[factor].tolist() == [row[factor] for row in answer[scale]]
        assert_same_rows(found, answer[scale])
    assert_same_rows(fit.pairs(factor, scale="link"), answer["tukey_pairs_link"])


@pytest.mark.parametrize(("means", "df"), [(3, 2.0), (4, 11.5), (7, 200.0), (30, 40.0), (5, np.inf)])
def test_the_studentized_range_matches_scipy(means, df):
    q = np.array([0.5, 3.0, 6.0])
    assert_allclose(range_tail(q, means, np.full(3, df)), stats.studentized_range.sf(q, means, df), 1e-4)
    assert stats.studentized_range.cdf(range_quantile(0.95, means, np.array([df]))[0], means, df) == pytest.approx(0.95)


def test_ratios_holm_and_differences():
    fit = fit_of("sal_nbinom2")
    means, plain = fit.emmeans("spp")["estimate"], fit.pairs("spp", adjust="none")
    first, second = np.triu_indices(7, 1)
    assert plain["contrast"][0] == "GP / PR"
    assert_allclose(plain["estimate"], means.to_numpy()[first] / means.to_numpy()[second])
    assert_allclose(fit.pairs("spp", reverse=True)["estimate"], 1 / plain["estimate"])
    ordered = np.sort(plain["p_value"])
    holm = np.minimum(np.maximum.accumulate(ordered * np.arange(21, 0, -1)), 1)
    assert_allclose(np.sort(fit.pairs("spp", adjust="holm")["p_value"]), holm)


def test_differences_of_poisson_means_have_their_textbook_errors():
    fit = dp.fit("y ~ g", {"y": [3, 5, 4, 9, 11, 13], "g": list("aaabbb")})
    assert_allclose(fit.pairs("g", scale="difference")[["estimate", "se"]], [[-7, np.sqrt(4 / 3 + 11 / 3)]], 1e-6)


def test_means_average_other_factors_equally_at_the_mean_exposure():
    fit, table = fit_of("insurance_offset"), table_of("insurance_offset")
    for at, holders in ((None, table["Holders"].mean()), ({"Holders": 1}, 1)):
        rows = table.assign(Holders=holders)  # the table is a full grid
        expected = fit.predict(rows, scale="link")["estimate"].groupby(table["Age"], observed=True).mean()
        assert_allclose(fit.emmeans("Age", at=at, scale="link")["estimate"], expected)


def test_custom_contrasts_by_level_or_by_position():
    fit = fit_of("cbpp_glmm")
    weights = np.array([0, 1, 1, 1]) / 3
    contrasts = {"list": [-3 / 3, 1 / 3, 1 / 3, 1 / 3], "dict": {1: -1, "2": 1 / 3, 3: 1 / 3, 4: 1 / 3}}
    expected = [weights @ fit.coef, np.sqrt(weights @ fit.vcov() @ weights)]
    assert_allclose(fit.contrast("period", contrasts, scale="link")[["estimate", "se"]], [expected] * 2)


def test_slopes_within_levels_are_those_of_the_nested_formula():
    table = table_of("sal_nbinom2")
    fit, nested = (dp.fit(f"count ~ {terms}", table, family="quasipoisson") for terms in ("mined * DOY", "mined / DOY"))
    found = fit.slopes("DOY", by="mined")
    assert_allclose(
        found[["estimate", "se", "p_value"]], nested.coefficients()[["estimate", "se", "p_value"]][2:], 1e-5
    )
    assert_allclose(found["percent"], 100 * np.expm1(nested.coef[2:]), 1e-5)
    difference = fit.pairs("mined", slope="DOY", reverse=True)
    assert_allclose(difference[["estimate", "se"]], fit.coefficients()[["estimate", "se"]][3:], 1e-5)


def test_the_slope_of_a_transformed_covariate_is_per_unit_of_the_column():
    fit = fit_of("gala_area")
    found = fit.slopes("Area", by="Area", at={"Area": [0.5, 100]})
    assert_allclose(found["estimate"], fit.coef["log(Area)"] / np.array([0.5, 100]), 1e-6)


def test_the_zero_part_has_means_of_its_own():
    fit = fit_of("sal_zip")
    expected = fit.predict({"mined": ["yes", "no"], "spp": "GP"}, scale="zero")
    assert_allclose(fit.emmeans("mined", part="zi")[list(expected)], expected, 1e-6)
    assert "count part alone" in repr(fit.emmeans("mined"))


def test_an_empty_cell_leaves_only_its_own_means_unknown():
    fit = fit_of("empty-cell")
    assert fit.emmeans("habitat")["estimate"].isna().tolist() == [False, False, True]
    assert fit.pairs("habitat", by="season")["estimate"].isna().tolist() == [False] * 4 + [True] * 2


def test_levels_of_all_zeros_have_a_mean_of_zero_and_no_ratio_between_them():
    fit = quietly(dp.fit, "y ~ g", {"y": [3, 5, 0, 0, 0, 0, 0], "g": list("aabbccc")})
    assert_allclose(fit.emmeans("g")["estimate"], [4, 0, 0], 1e-6)
    assert_allclose(fit.pairs("g")["estimate"], [np.inf, np.inf, np.nan])
    assert_allclose(fit.pairs("g", scale="difference")[["estimate", "se"]].T, [[4, 4, 0], [np.nan] * 3], 1e-6, 1e-12)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda fit: fit.emmeans("Spp"), "spp"),
        (lambda fit: fit.emmeans("site"), "not a column in the fixed terms"),
        (lambda fit: fit.emmeans("spp", at={"mined": "maybe"}), "no level 'maybe'"),
        (lambda fit: fit.emmeans("spp", part="zi"), "no 'zi' formula"),
        (lambda fit: fit.pairs("spp", adjust="sidak"), "adjust is"),
        (lambda fit: fit.slopes("spp"), "is a factor"),
        (lambda fit: fit.contrast("spp", {"short": [1, -1]}), "each of the 7 means"),
    ],
)
def test_refusals(ask, message):
    with pytest.raises(dp.DispersioError, match=message):
        ask(fit_of("sal_nbinom2"))
