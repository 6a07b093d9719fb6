"""Studies and power curves, against hand calculation and theory."""

import csv
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy import stats

import dispersio as dp


@pytest.fixture(scope="module")
def noisy():
    return dp.study(noise=[0, 0.8], slope=0.1, intercept=2, models=["naive", "olre"], replicates=60, seed=1)


def test_a_row_is_the_ordinary_fit_of_its_data(noisy):
    data = pd.DataFrame(noisy._results.plan.cells[1].samples(6)[0].data)
    fit = dp.fit("count ~ x + (1 | group)", data, olre=True)
    row = noisy.replicates.query("level == 2 and model == 'olre' and replicate == 7").iloc[0]
    assert row[["intercept", "slope", "intercept_se", "slope_se"]].tolist() == pytest.approx([*fit.coef, *fit.se])
    assert row["p_value"] == pytest.approx(fit.coefficients().loc["x", "p_value"])
    assert row["group_sd"] == pytest.approx(fit.to_dict()["random_sd"]["group|(Intercept)"])


def test_the_summary_follows_from_the_rows(noisy):
    summary = noisy.summary.set_index(["level", "model"])
    for key, rows in noisy.replicates.groupby(["level", "model"]):
        found, errors = summary.loc[key], rows["slope"] - 0.1
        covered = errors.abs() <= stats.norm.ppf(0.975) * rows["slope_se"]
        interval = stats.binomtest(int((rows["p_value"] < 0.05).sum()), 60).proportion_ci(method="wilson")
        assert [found["bias"], found["bias_mcse"]] == pytest.approx([errors.mean(), errors.sem()])
        assert [found["coverage"], found["coverage_mcse"]] == pytest.approx([covered.mean(), covered.sem(ddof=0)])
        assert [found["power_lower"], found["power_upper"]] == pytest.approx(list(interval))
        assert found["false_positive_rate"] == pytest.approx((rows["null_p_value"] < 0.05).mean())
        assert found["singular"] == rows["flags"].str.contains("singular").sum()
    assert summary.loc[(1, "olre"), "singular"] > 15
    assert summary.loc[(1, "naive"), "dispersion"] == pytest.approx(1, abs=0.06)


def test_only_the_wrong_model_is_faulted(noisy):
    assert noisy.overview["faults"].tolist() == ["intervals miss too often, too many false positives", ""]


def test_results_show_pickle_plot_and_save(noisy, tmp_path):
    assert repr(pickle.loads(pickle.dumps(noisy))) == repr(noisy)
    curve = noisy.plot().axes[0].lines[0]
    assert curve.get_ydata().tolist() == noisy.summary.query("model == 'naive'")["coverage"].tolist()
    pyplot.close("all")
    noisy.save(tmp_path / "study.json")
    assert json.loads((tmp_path / "study.json").read_text()) == noisy.to_dict()
    with pytest.raises(dp.DispersioError, match=r"\.html"):
        noisy.save(tmp_path / "study.doc")


def test_more_replicates_keep_the_earlier_ones():
    few, more = (dp.study(models=["olre"], noise=0.3, replicates=count, seed=3).replicates for count in (3, 30))
    pd.testing.assert_frame_equal(few, more.head(3))


def test_failed_fits_are_counted():
    found = dp.study(groups=1, group_size=6, intercept=-2, models={"plain": {}}, replicates=40, seed=1)
    empty = sum(not found._results.plan.cells[0].samples(k)[0].data["count"].any() for k in range(40))
    assert found.summary["failed"][0] == found.replicates["failed"].sum() >= empty > 5
    assert "often fails" in repr(found)


def test_power_matches_the_formula_for_two_negative_binomial_samples():
    design = {"groups": 1, "predictors": {"arm": {"levels": ["a", "b"]}}, "slope": 0.35, "aggregation": 2}
    found = dp.power(**design, group_size=[100, 500], replicates=300, seed=1)
    se = np.sqrt((np.exp(-1) + np.exp(-1.35) + 2 / 2) / (np.array([100, 500]) / 2))
    assert found.table["power"].tolist() == pytest.approx(stats.norm.cdf(0.35 / se - 1.96), abs=0.075)
    assert found.needed["needed"].tolist() == [500]
    assert "80% power is reached from group_size = 500" in repr(found)


def test_a_fit_gives_its_truth_and_errors_shrink_with_more_groups():
    fit = dp.fit("count ~ x + (1 | group)", dp.generate(slope=0.3, aggregation=2, groups=12, seed=1), family="nbinom2")
    rows = dp.power(fit, groups=[12, 48], replicates=40, false_positives=False, seed=1).summary
    assert rows["true_slope"].tolist() == [fit.coef["x"]] * 2
    assert (rows["bias"].abs() < 3.5 * rows["bias_mcse"]).all()
    assert rows["slope_se"].tolist() == pytest.approx([fit.se["x"], fit.se["x"] / 2], rel=0.12)
    assert rows["dispersion_parameter"][1] == pytest.approx(fit.to_dict()["dispersion_parameter"], rel=0.1)


def test_power_from_a_plain_fit_includes_the_overdispersion_of_its_data():
    fit = dp.fit("count ~ x + (1 | group)", dp.generate(intercept=2.5, slope=0.1, aggregation=1, seed=1))
    with pytest.warns(dp.DispersioWarning, match="nbinom2"):
        honest = dp.power(fit, replicates=10, seed=1).summary["slope_se"][0]
    assert honest > 2.5 * dp.power(fit, noise=0, replicates=10, seed=1).summary["slope_se"][0]


@pytest.mark.filterwarnings("ignore::dispersio.DispersioWarning")
@pytest.mark.parametrize(
    ("formula", "data", "options"),
    [
        ("cbind(incidence, size - incidence) ~ period + (1 | herd)", "cbpp", {"olre": True}),
        ("proportion ~ period + (1 | herd)", "cbpp", {"weights": "size", "family": "betabinomial"}),
        ("TICKS ~ cHEIGHT + (1 | LOCATION / BROOD) + (1 | INDEX)", "grouseticks", {}),
        ("SiblingNegotiation ~ FoodTreatment + offset(logBroodSize) + (1 | Nest)", "owls", {"zi": "~ 1"}),
        ("NegPerChick ~ ArrivalTime + (1 | Nest)", "owls", {"family": "gaussian", "reml": True}),
    ],
)
def test_a_resized_fit_recovers_its_slope(formula, data, options):
    fit = dp.fit(formula, dp.dataset(data), **options)
    row = dp.power(fit, groups=60, group_size=6, replicates=16, false_positives=False, seed=1).summary.iloc[0]
    assert row["failed"] == 0
    assert abs(row["bias"]) < 4 * row["bias_mcse"]


def test_a_data_set_without_the_baseline_does_not_count_as_an_estimate():
    predictors = {"f": {"levels": list("abcd"), "per": "group"}}
    frame = dp.generate(groups=12, intercept=3, group_sd=0.1, predictors=predictors, effects={"fb": 2}, seed=1)
    fit = dp.fit("count ~ f + (1 | group)", frame)
    rows = dp.power(fit, groups=3, term="fc", replicates=30, noise=0, seed=1).replicates
    assert 0 < rows["failed"].sum() < 30
    assert rows["slope"].abs().max() < 1  # against b, it would be near -2


def test_names_stay_text_in_the_tables_and_the_report(tmp_path):
    models = {"@SUM(A1)": {}, "<script>$x^$": {"olre": True}, "a;-1": {}}
    dp.study(name="=1+1", title="<b>", models=models, aggregation=[1, np.inf], replicates=2, seed=1, out=tmp_path)
    for name in ("summary.csv", "replicates.csv"):
        rows = list(csv.DictReader((tmp_path / name).read_text().splitlines()))
        assert {row["scenario"] for row in rows} == {"'=1+1"}
        assert {row["model"] for row in rows} == {"'@SUM(A1)", "<script>$x^$", "a;'-1"}
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "<script>" not in page and "<h1>&lt;b&gt;</h1>" in page


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"models": ["orle"]}, "olre"),
        ({"models": {"m": "count ~ z"}}, "cannot be fitted"),
        ({"models": {"m": {"family": "quasipoisson"}}}, "no likelihood"),
        ({"replicates": 0}, "replicates"),
        ({"source": pd.DataFrame({"x": [1]})}, "starts from"),
        ({"executor": 4}, "Executor"),
    ],
)
def test_a_study_that_cannot_run_is_refused_before_it_writes(settings, cause, tmp_path):
    with pytest.raises(dp.DispersioError, match=cause):
        dp.study(**settings, out=tmp_path / "out")
    assert not list(tmp_path.iterdir())
