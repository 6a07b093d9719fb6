import json

import numpy as np
import pandas as pd
import pytest
from answers import DERIVED, REFERENCE, fit_of, quietly, table_of
from typer.testing import CliRunner

import dispersio as dp
from dispersio.cli import app

R = DERIVED["model_selection"]
NAMES = ("gala_area", "gala_area_near", "gala_area_adj", "gala_comp")
COLUMNS = ["k", "loglik", "criterion", "delta", "weight", "cumulative_weight"]


def islands(**options):
    return quietly(dp.compare, {name: fit_of(name) for name in NAMES}, **options)


def assert_table(table, rows):
    expected = pd.DataFrame(rows).set_index("case").rename(columns={"K": "k"})
    assert list(table.columns) == COLUMNS and list(table.index) == list(expected.index)
    np.testing.assert_allclose(table, expected[COLUMNS], atol=1e-5)


@pytest.mark.parametrize("c_hat", ["auto", R["c_hat"]])
def test_qaicc_matches_r(c_hat):
    found = islands(c_hat=c_hat)
    assert_table(found.table, R["qaicc"])
    assert found.table["criterion"].round(2).tolist() == [76.19, 76.68, 78.49, 78.82]
    assert found.c_hat == pytest.approx(R["c_hat"]) and found.criterion == "QAICc"


def test_overdispersed_plain_models_get_both_rankings():
    with pytest.warns(dp.DispersioWarning, match="overdispersed"):
        found = dp.compare({name: fit_of(name) for name in NAMES})
    assert_table(found.table, R["aicc"])
    assert_table(found.quasi.table, R["qaicc"])
    assert "238.23" in repr(found) and "76.19" in repr(found)


def test_other_criteria():
    by_bic, fit = islands(criterion="bic"), fit_of("gala_comp")
    assert by_bic.table.loc["gala_comp", "criterion"] == pytest.approx(fit.bic)
    assert by_bic.criteria().loc["gala_comp", "AIC"] == pytest.approx(REFERENCE["gala_comp"]["expect"]["aic"])
    assert islands(c_hat=2, criterion="AIC").table.loc["gala_comp", "criterion"] == pytest.approx(-fit.loglik + 10)
    assert islands(c_hat=0.5).c_hat == 1


@pytest.mark.parametrize("method", ["full", "conditional"])
def test_averaged_coefficients_match_mumin(method):
    expected = pd.DataFrame(R["mumin_average_by_aicc"][method]).set_index("term")
    found = islands().average(method).loc[expected.index, ["estimate", "se", "adjusted_se"]]
    np.testing.assert_allclose(found, expected, rtol=1e-4)
    assert islands().importance().to_dict() == pytest.approx(R["mumin_average_by_aicc"]["sum_of_weights"])


def test_averaged_predictions_carry_c_hat_and_the_spread_between_models():
    comparison, new = islands(c_hat="auto"), table_of("gala_comp").head(3)
    each, weights = [fit.predict(new) for fit in comparison.fits.values()], comparison.table["weight"].to_numpy()
    means, errors = np.array([p.estimate for p in each]), np.array([p.se for p in each])
    found = comparison.predict(new)
    np.testing.assert_allclose(found.estimate, weights @ means)
    np.testing.assert_allclose(found.se**2, weights @ (R["c_hat"] * errors**2 + (means - weights @ means) ** 2))
    assert (found.lower > 0).all() and (found.lower < found.estimate).all() and (found.estimate < found.upper).all()


def test_averaging_knows_one_term_from_another():
    data = dp.dataset("salamanders")
    formulas = ("count ~ mined * DOY", "count ~ DOY * mined")
    same = [dp.fit(formula, data, family="nbinom2") for formula in formulas]
    np.testing.assert_allclose(dp.compare(same).average().estimate, same[0].coef, atol=1e-5)
    other = dp.fit(formulas[0], data.assign(mined=data.mined.astype(str)), family="nbinom2")
    with pytest.raises(dp.DispersioError, match="coded differently"):
        dp.compare([same[0], other]).average()
    with pytest.raises(dp.DispersioError, match="different links"):
        dp.compare([same[0], dp.fit("count ~ mined", data, family="nbinom2", link="sqrt")]).average()


def test_reml_is_refitted_by_ml():
    found = dp.compare({"slopes": fit_of("sleep_slopes_reml"), "intercept": fit_of("sleep_intercept_ml")})
    assert found.table.loc["slopes", "loglik"] == pytest.approx(
        REFERENCE["sleep_slopes_ml"]["expect"]["loglik"], abs=1e-4
    )
    assert "maximum likelihood" in repr(found)


def test_olre_is_integrated_where_it_meets_another_family():
    olre = fit_of("gala_olre")
    found = dp.compare({"olre": olre, "nb": olre.update(olre=False, family="nbinom2")})
    assert found.table.loc["olre", "loglik"] == pytest.approx(REFERENCE["gala_olre_agq"]["expect"]["loglik"], abs=1e-4)
    assert "quadrature" in repr(found)
    assert dp.compare({"a": olre, "b": olre.update(". ~ 1")}).table.loc["a", "loglik"] == olre.loglik


def test_rows_are_compared_and_not_their_number():
    data = pd.DataFrame({"y": [2, 2, 5, 1, 4, 3, 7, 2], "a": np.arange(8.0), "b": np.arange(8.0) % 3})
    holed = data.assign(a=data.a.mask(data.index == 0), b=data.b.mask(data.index == 1))  # the same responses are left
    for table in (holed, holed.set_axis(["r"] * 8)):
        with pytest.raises(dp.DispersioError, match="different rows"):
            dp.compare([quietly(dp.fit, formula, table) for formula in ("y ~ a", "y ~ b")])
    first = dp.fit("y ~ a", data)
    for same in (data.iloc[::-1], data.set_axis(list("stuvwxyz"))):
        found = dp.compare({"one": first, "other": dp.fit("y ~ a", same)})
        np.testing.assert_allclose(found.table["weight"], 0.5)
        np.testing.assert_allclose(found.predict().estimate, first.fitted)


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"formula": "Species ~ 1"}, {}, "different responses"),
        ({"weights": np.full(30, 2.0)}, {}, "weigh the rows"),
        ({"family": "quasipoisson"}, {}, "no likelihood"),
        ({}, {"c_hat": -1}, "positive number"),
        ({}, {"c_hat": "big"}, "positive number"),
        ({}, {"c_hat": 2, "criterion": "BIC"}, "no c-hat"),
        ({}, {"criterion": "QAICc"}, "needs a c-hat"),
    ],
)
def test_refusals(changes, options, message):
    fit = fit_of("gala_area")
    with pytest.raises(dp.DispersioError, match=message):
        dp.compare([fit, fit.update(**changes)], **options)


def test_quasi_fits_are_ranked_by_qaicc_and_mixed_kinds_warn():
    quasi = {name: fit_of(name).update(family="quasipoisson") for name in NAMES}
    assert_table(dp.compare(quasi, c_hat="auto").table, R["qaicc"])
    fit = fit_of("gala_nbinom2")
    with pytest.warns(dp.DispersioWarning, match="densities"):
        dp.compare([fit, fit.update(family="gaussian")])
    with pytest.warns(dp.DispersioWarning, match="twice"):
        dp.compare([fit, fit.update(". ~ 1")], c_hat=2)


def test_command():
    formulas = [REFERENCE[name]["formula"] for name in NAMES]
    result = CliRunner().invoke(app, ["compare", "galapagos", *formulas, "--c-hat", "auto", "--average", "--json"])
    values = json.loads(result.stdout)
    assert [round(row["criterion"], 2) for row in values["table"]] == [76.19, 76.68, 78.49, 78.82]
    assert len(values["average"]) == 4
    result = CliRunner().invoke(
        app, ["compare", "galapagos", formulas[0], "--family", "poisson", "--family", "nbinom2"]
    )
    assert result.stdout.index("[nbinom2]") < result.stdout.index("[poisson]")
