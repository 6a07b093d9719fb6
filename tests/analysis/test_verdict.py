"""`analyze` on data whose truth is known, and on the bundled tables."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from answers import quietly
from scipy import stats

import dispersio as dp


def analyzed(formula, data, **options):
    return quietly(dp.analyze, formula, data, seed=1, **options)


def generated(seed=3, **settings):
    data = dp.generate(seed=seed, **{"groups": 10, "group_size": 50, "intercept": 2.5, "slope": 0.3} | settings)
    return analyzed(data.attrs["formula"], data)


@pytest.mark.parametrize(
    ("settings", "source"),
    [
        ({"noise": 0.8}, "noise"),
        ({"aggregation": 1.5}, "aggregation"),
        ({"zero_inflation": 0.2}, "zero_inflation"),
        ({"zero_inflation": 0.2, "aggregation": 3}, "zero_inflation"),
        ({"trials": 30, "intercept": -1}, "none"),
        ({"trials": 30, "intercept": -1.5, "aggregation": 3}, "aggregation"),
        ({"trials": 30, "intercept": 0, "zero_inflation": 0.2}, "zero_inflation"),
        ({"trials": 1, "intercept": 0}, "not_applicable"),
    ],
)
def test_the_true_source_is_named_and_the_slope_recovered(settings, source):
    analysis = generated(**settings)
    assert analysis.source == analysis.plausible_sources[0] == source
    assert abs(analysis.recommended.coef["x"] - 0.3) < 3 * analysis.recommended.se["x"]
    assert json.loads(json.dumps(analysis.to_dict(), allow_nan=False))["source"] == source


def test_poisson_data_seldom_get_a_source():
    assert sum(generated(seed).source != "none" for seed in range(30)) <= stats.binom.ppf(0.999, 30, 0.08)


def test_regular_counts_and_counts_without_zeros():
    rng = np.random.default_rng(1)
    x = rng.normal(size=300)
    assert analyzed("y ~ x", {"x": x, "y": rng.binomial(8, 0.6, 300)}).source == "underdispersion"
    counts = rng.poisson(np.exp(0.2 + 0.3 * x))
    assert analyzed("y ~ x", {"x": x[counts > 0], "y": counts[counts > 0]}).recommended.family == "truncated_poisson"


def test_one_zero_is_named_and_makes_no_zero_inflation():
    y = np.random.default_rng(2).poisson(20, 60)
    y[11] = 0
    analysis = analyzed("y ~ 1", pd.DataFrame({"y": y}))
    assert analysis.source != "zero_inflation" and "row 11" in str(analysis)


def test_a_hint_that_changes_the_verdict_is_in_the_headline():
    rng = np.random.default_rng(5)
    x, z = rng.normal(size=(2, 300))
    analysis = analyzed("y ~ x + z", {"x": x, "z": z, "y": rng.poisson(np.exp(2 + 0.4 * x * z))})
    assert analysis.source != "none" and analysis.verdict.amended.decision.source == "none"
    assert "x:z" in analysis.headline


def test_the_readmes_example():
    analysis = analyzed("count ~ spp + mined + DOY + (1 | site)", dp.dataset("salamanders"))
    p_values = [analysis.candidates[name].coefficients().loc["DOY", "p_value"] for name in ("poisson", "nbinom1")]
    assert p_values == pytest.approx([0.005, 0.56], rel=0.1)
    assert "No longer significant: DOY" in " ".join(str(analysis).split())
    assert len(str(analysis).splitlines()) <= 45
    assert str(pickle.loads(pickle.dumps(analysis))) == str(analysis)


def test_owls_need_predictors_in_the_zero_part():
    formula = "SiblingNegotiation ~ FoodTreatment * SexParent + offset(log(BroodSize)) + (1 | Nest)"
    analysis = analyzed(formula, dp.dataset("owls"))
    constant, varying = analysis.candidates["zi_nbinom1"], analysis.recommended
    assert constant.aic - varying.aic == pytest.approx(22, abs=1)
    food = "FoodTreatmentSatiated"
    assert varying.coef[food] / constant.coef[food] == pytest.approx(0.5, abs=0.15)
    assert analysis.effects.loc[("zi_nbinom1~x", food), "estimate"] == pytest.approx(analysis.plain.coef[food], abs=0.1)


def test_a_drawn_seed_repeats_the_run():
    first = quietly(dp.analyze, "Endemics ~ log(Area)", dp.dataset("galapagos"))
    assert (
        quietly(dp.analyze, "Endemics ~ log(Area)", dp.dataset("galapagos"), seed=first.seed).to_dict()
        == first.to_dict()
    )


def test_a_large_table_stops_its_refits_early_on_any_number_of_threads(monkeypatch):
    counts = []
    for threads in "12":
        monkeypatch.setenv("DISPERSIO_THREADS", threads)
        counts.append(generated(groups=50, group_size=100, aggregation=2).dispersion.replicates)
    assert counts[0] == counts[1] < 50


def test_an_olre_in_the_formula_is_left_out_of_the_plain_model():
    analysis = analyzed("Endemics ~ log(Area) + (1 | Name)", dp.dataset("galapagos"))
    assert analysis.plain.formula == "Endemics ~ log(Area)" and analysis.dispersion.ratio > 3
