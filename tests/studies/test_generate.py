"""Generated data have the moments that their settings imply."""

import numpy as np
import pandas as pd
import pytest
from scipy import special

import dispersio as dp

FLAT = {"groups": 1, "group_size": 200_000, "seed": 1}


@pytest.mark.parametrize(
    ("noise", "zeros", "k"), [(0, 0, np.inf), (0.5, 0, np.inf), (0, 0.3, np.inf), (0, 0, 2), (0.4, 0.2, 3)]
)
def test_counts_have_the_moments_of_their_sources(noise, zeros, k):
    counts = dp.generate(intercept=1.5, noise=noise, zero_inflation=zeros, aggregation=k, **FLAT)["count"]
    first, second = np.exp(1.5 + noise**2 / 2), np.exp(3 + 2 * noise**2)
    assert counts.mean() == pytest.approx((1 - zeros) * first, rel=0.01)
    assert (counts**2).mean() == pytest.approx((1 - zeros) * (first + second * (1 + 1 / k)), rel=0.02)


def test_proportions_are_beta_binomial():
    frame, p = dp.generate(trials=20, intercept=-0.5, aggregation=4, **FLAT), special.expit(-0.5)
    assert frame["successes"].mean() == pytest.approx(20 * p, rel=0.01)
    assert frame["successes"].var() == pytest.approx(20 * p * (1 - p) * (1 + 19 / 5), rel=0.02)
    assert frame.attrs["formula"] == "cbind(successes, trials - successes) ~ x"


def test_a_fit_recovers_every_setting():
    predictors = {"dose": {"low": -1, "high": 2}, "sex": {"levels": ["f", "m"]}, "soil": {"per": "group"}}
    effects = {"dose": 0.3, "sexm": -0.4, "soil": 0.2, "dose:sexm": 0.15}
    frame = dp.generate(groups=600, imbalance=0.7, predictors=predictors, effects=effects, slope_sd=0.2, seed=2)
    fit, sizes = dp.fit(frame.attrs["formula"], frame), frame.groupby("group").size()
    assert ((fit.coef - pd.Series(effects | {"(Intercept)": 1})) / fit.se).abs().max(skipna=False) < 3.5
    assert list(fit.to_dict()["random_sd"].values()) == pytest.approx([0.5, 0.2], rel=0.12)
    assert (len(sizes), sizes.sum()) == (600, 12_000)
    assert sizes.std() / 20 == pytest.approx(0.7, rel=0.15)
    assert (frame.groupby("group")["soil"].nunique() == 1).all()


def test_the_recorded_seed_repeats_the_data():
    frame = dp.generate(dp.Scenario(noise=0.3), groups=4)
    assert frame.equals(dp.generate(noise=0.3, groups=4, seed=frame.attrs["seed"]))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"nosie": 1}, "noise"),
        ({"noise": [0, 1]}, "single value of noise"),
        ({"zero_inflation": 1.5}, "zero_inflation is a number from 0"),
        ({"groups": 2.5}, "whole number"),
        ({"intercept": 100}, "log scale"),
        ({"groups": 10**6, "group_size": 10**6}, "limit"),
        ({"effects": {"z": 1}}, "no coefficient"),
        ({"slope": 1, "effects": {"x": 2}}, "Keep one"),
        ({"predictors": {"count": {}}}, "Two columns"),
    ],
)
def test_bad_settings_are_named(settings, cause):
    with pytest.raises(dp.DispersioError, match=cause):
        dp.generate(**settings)
