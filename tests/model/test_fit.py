import pickle

import numpy as np
import pandas as pd
import pytest
from answers import CASES, DERIVED, fit_of, quietly, table_of

import dispersio as dp
from dispersio.model import Refitter
from dispersio.resample import stream

VARIED = ["par_naive", "par_olre", "cbpp_glmm", "sleep_slopes_reml", "owls_zinb1", "sal_hurdle_poisson", "gala_poisson"]


def test_summary_rescales_errors_as_a_quasi_fit_does():
    data, formula = dp.dataset("galapagos"), "Species ~ log(Area)"
    plain, quasi = dp.fit(formula, data), dp.fit(formula, data, family="quasipoisson")
    ratio = quasi.to_dict()["pearson_dispersion"]
    assert quasi.se.to_numpy() == pytest.approx(plain.se.to_numpy() * ratio**0.5)
    assert f"{quasi.se.iloc[1]:.4g}"[:-1] in str(plain.summary(dispersion=ratio))
    assert np.isnan(quasi.aic)


def test_dropped_rows_are_counted_and_labels_kept():
    data = dp.dataset("owls").set_axis([f"r{i}" for i in range(599)])
    data.loc[["r3", "r7"], "ArrivalTime"] = np.nan
    with pytest.warns(dp.DispersioWarning, match="2 of 599 rows"):
        fit = dp.fit("SiblingNegotiation ~ ArrivalTime + (1 | Nest)", data)
    for by_row in (fit.fitted, fit.residuals("deviance"), fit.simulate(seed=1)):
        assert list(by_row.index) == list(data.dropna().index)


@pytest.mark.parametrize("name", VARIED)
def test_a_pickled_fit_is_whole(name):
    fit = fit_of(name)
    copy = pickle.loads(pickle.dumps(fit))
    assert copy.to_dict() == fit.to_dict()
    pd.testing.assert_frame_equal(copy.simulate(2, seed=3), fit.simulate(2, seed=3))
    assert copy.update().loglik == pytest.approx(fit.loglik, abs=1e-6)


@pytest.mark.parametrize("name", VARIED)
def test_a_refit_equals_a_fresh_fit(name):
    case, fit = CASES[name], fit_of(name)
    response, draws = case["formula"].split("~")[0].strip(), fit.simulate(3, seed=2)
    many = Refitter(fit.estimate)(fit.estimate.simulate(stream(2), 3))
    for j, column in enumerate(draws):
        values = {"incidence" if "cbind" in response else response: draws[column]}
        fresh = quietly(dp.fit, case["formula"], table_of(name).assign(**values), **case["options"])
        again = quietly(fit.refit, draws[column])
        assert again.loglik == pytest.approx(fresh.loglik, abs=1e-6)
        assert many.loglik[j] == pytest.approx(fresh.loglik, abs=1e-5)
        assert again.se.to_numpy() == pytest.approx(fresh.se.to_numpy(), rel=1e-3)


def test_simulation_draws_new_groups():
    fit = fit_of("par_naive")
    variance = fit.to_dict()["random_sd"]["pop|(Intercept)"] ** 2
    mean = np.exp(fit.coef.iloc[0] + fit.coef.iloc[1] * table_of("par_naive")["size"] + variance / 2)
    assert fit.simulate(2000, seed=1).to_numpy().mean() == pytest.approx(mean.mean(), rel=0.015)
    given = fit.simulate(2000, seed=1, conditional=True)
    assert given.mean(axis=1).to_numpy() == pytest.approx(fit.fitted.to_numpy(), rel=0.06)


def test_refits_of_a_singular_fit_can_leave_the_boundary():
    fit = fit_of("dyestuff2_singular")
    singular = ["singular" in quietly(fit.refit, draw).flags for _, draw in fit.simulate(60, seed=1).items()]
    assert 20 < sum(singular) < 50


def test_bootstrap_dispersion_equals_r():
    expected, found = DERIVED["bootstrap_dispersion"], fit_of("par_naive").dispersion(replicates=200, seed=1)
    spread = 4 * 2**0.5
    assert found.ratio == pytest.approx(expected["ratio_to_mean"], abs=spread * expected["ratio_to_mean_mc_se"])
    assert (
        np.abs(np.subtract(found.interval, expected["interval_95"])) < spread * np.array(expected["interval_95_mc_se"])
    ).all()
