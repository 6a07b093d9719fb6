import io
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from answers import DERIVED, fit_of, quietly, table_of
from matplotlib.figure import Figure
from scipy import stats

import dispersio as dp
from dispersio.report.plots.marks import cloud
from dispersio.report.plots.pairs import association
from dispersio.report.plots.rootogram import bin_starts, frequencies
from dispersio.report.plots.style import label, styled
from dispersio.tables import as_table

PLOTS = ["plot", "plot_residuals", "plot_rootogram", "plot_mean_variance", "plot_effects", "plot_predictions"]


def line_named(ax, name):
    return next(line for line in ax.lines if line.get_label() == name)


def texts_of(figure):
    file = io.BytesIO()
    with styled({"svg.fonttype": "none"}):
        figure.savefig(file, format="svg")
    return ["".join(node.itertext()) for node in ElementTree.fromstring(file.getvalue()).findall(".//{*}text")]


def test_leverage_panel_shows_rs_values():
    case = next(name for name in DERIVED["influence"] if name.startswith("gala"))
    fit = fit_of(case)
    hat, residual = fit.plot("leverage").axes[0].lines[0].get_data()
    np.testing.assert_allclose(hat, fit.influence()["hat"])
    np.testing.assert_allclose(residual * np.sqrt(1 - hat), fit.residuals(), atol=1e-9)
    assert hat.sum() == pytest.approx(len(fit.coef))


def test_rootogram_hangs_the_observed_from_the_expected():
    fit = dp.fit("count ~ mined + DOY", data := dp.dataset("salamanders"))
    ax = fit.plot_rootogram().axes[0]
    expected = line_named(ax, "Expected").get_ydata() ** 2
    counts = np.arange(len(expected) - 1)
    np.testing.assert_allclose(expected[:-1], stats.poisson.pmf(counts[:, None], fit.fitted).sum(axis=1), rtol=1e-6)
    observed = np.array([bar.get_height() for bar in ax.patches]) ** 2
    np.testing.assert_allclose(observed[:-1], np.bincount(data["count"])[counts])
    assert observed.sum() == pytest.approx(644) == expected.sum()
    np.testing.assert_allclose([bar.get_y() + bar.get_height() for bar in ax.patches], np.sqrt(expected))


def test_rootogram_of_a_large_table_is_close_to_the_sum_over_all_rows():
    rng = np.random.default_rng(1)
    x = rng.normal(size=20_000)
    fit = dp.fit("y ~ x", {"x": x, "y": rng.poisson(np.exp(2.5 + 0.7 * x))})
    starts = bin_starts(fit.estimate.y)
    below = [stats.poisson.cdf(start - 1, fit.fitted).sum() for start in starts]
    exact = np.diff([*below, len(x)])
    np.testing.assert_allclose(np.sqrt(frequencies(fit.estimate, starts)[1]), np.sqrt(exact), atol=0.15)


def test_effects_are_ratios_per_a_round_step():
    fit = dp.fit("Species ~ Elevation", dp.dataset("galapagos"), family="nbinom2")
    ax = fit.plot_effects().axes[0]
    assert ax.get_yticklabels()[0].get_text() == "Elevation (per 1,000)"
    assert line_named(ax, "nbinom2").get_xdata()[0] == pytest.approx(np.exp(1000 * fit.coef["Elevation"]))
    ends = np.exp(1000 * fit.confint().loc["Elevation", ["lower", "upper"]].to_numpy(float))
    np.testing.assert_allclose(ax.collections[0].get_segments()[0][:, 0], ends)


def test_a_comparisons_intervals_widen_with_c_hat():
    fits = {"a": fit_of("gala_area"), "b": fit_of("gala_comp")}
    ends = [quietly(dp.compare, fits, c).plot_effects().axes[0].collections for c in (1, 4)]
    narrow, wide = (sorted(np.ptp(np.log(bars.get_segments()[0][:, 0])) for bars in each) for each in ends)
    np.testing.assert_allclose(wide, 2 * np.array(narrow))


def test_predictions_are_the_fits_own_over_data_at_the_same_exposure():
    owls = dp.dataset("owls")
    formula = "SiblingNegotiation ~ ArrivalTime + FoodTreatment + offset(log(BroodSize)) + (1 | Nest)"
    fit = dp.fit(formula, owls, family="nbinom1", zi="~ 1")
    ax = fit.plot_predictions("ArrivalTime", "FoodTreatment", at={"BroodSize": 2}).axes[0]
    x, mean = line_named(ax, "Satiated").get_data()
    new = pd.DataFrame({"ArrivalTime": x, "FoodTreatment": "Satiated", "BroodSize": 2})
    np.testing.assert_allclose(mean, fit.predict(new, average=True)["estimate"])
    fed = owls[owls.FoodTreatment == "Satiated"]
    np.testing.assert_allclose(ax.lines[2].get_ydata(), 2 * fed.SiblingNegotiation / fed.BroodSize)


def test_bootstrap_plot_marks_the_ratio():
    fit = fit_of("gala_area")
    assert fit.plot_dispersion(40, 3).axes[0].lines[0].get_xdata()[0] == fit.dispersion(replicates=40, seed=3).ratio


def test_random_effects_are_in_order_under_their_own_names():
    fit = fit_of("cbpp_olre")
    (ax,) = fit.plot_random_effects().axes  # not the OLRE
    expected = fit.ranef().query("group == 'herd'").sort_values("mode")
    assert [text.get_text() for text in ax.get_yticklabels()] == list(expected["level"])
    np.testing.assert_allclose(ax.lines[-1].get_xdata(), expected["mode"])


def test_first_look_measures_association_on_complete_pairs():
    data = dp.dataset("salamanders")
    data.loc[:20, "DOY"] = np.nan
    table, groups = as_table(data), [rows for _, rows in data.groupby("spp", observed=True)["count"]]
    assert association(table.column("count"), table.column("DOY"))[1] == pytest.approx(data["count"].corr(data.DOY))
    between = 6 * stats.f_oneway(*groups).statistic
    assert association(table.column("count"), table.column("spp"))[1] ** 2 == pytest.approx(between / (between + 637))
    assert {"21 missing", "η = 0.27"} <= set(texts_of(dp.explore(data, "count ~ spp + DOY")))


@pytest.mark.parametrize(
    "case", ["sal_hurdle_poisson", "cbpp_betabinomial", "gala_olre_agq", "all-zero-level", "empty-cell", "zi-at-zero"]
)
def test_awkward_fits_have_every_plot(case):
    for name in PLOTS:
        assert all(ax.has_data() for ax in getattr(fit_of(case), name)().axes)


@pytest.mark.parametrize("name", [*PLOTS, "plot_random_effects"])
def test_plots_draw_on_the_users_axes(name):
    figure = Figure()
    own, other = figure.subplots(1, 2)
    assert getattr(fit_of("cbpp_glmm"), name)(ax=own) is figure
    assert own.has_data() and not other.has_data()


def test_names_stay_text():
    levels = ["$x^2$", r"$\frac{$", "<script>", "_hidden"]
    data = {"cost $ in $": np.arange(40) % 7, "a$b$": levels * 10, "x": np.arange(40.0)}
    fit = dp.fit("`cost $ in $` ~ x + `a$b$`", data)
    with matplotlib.rc_context({"text.parse_math": False}):
        figure = fit.plot_predictions("x", "a$b$")
    assert {*levels, "a$b$"} <= {text.strip() for text in texts_of(figure)}
    long = [label("a very long name " * 20 + end) for end in "AB"]
    assert long[0] != long[1] and max(map(len, long[0].split("\n"))) <= 40


def test_a_million_points_make_a_small_picture_that_keeps_the_outlier():
    x, y = np.random.default_rng(1).normal(size=(2, 1_000_000))
    y[0] = 40
    figure, file = Figure(), io.BytesIO()
    cloud(ax := figure.subplots(), x, y)
    figure.savefig(file, format="svg")
    counts = ax.collections[0].get_array()
    assert counts.sum() == len(x) and counts[-1].sum() == 1 and len(file.getvalue()) < 100_000


def test_threads_draw_the_same_plot_and_leave_the_settings_alone():
    fit, before = fit_of("gala_area"), matplotlib.rcParams.copy()
    with ThreadPoolExecutor(4) as pool:
        images = set(pool.map(lambda _: fit.plot_rootogram()._repr_png_(), range(6)))
    assert len(images) == 1 and images.pop().startswith(b"\x89PNG")
    assert all(matplotlib.rcParams[key] == before[key] for key in before if key != "backend")
    assert len(pickle.loads(pickle.dumps(fit.plot_predictions())).axes) == 1


def test_matplotlib_is_imported_late_and_pyplot_only_to_show():
    code = """
import sys, warnings, dispersio as dp
dp.Fit, dp.compare, dp.analyze
assert "matplotlib" not in sys.modules
figure = dp.explore({"x": [1, 2, 4]})
assert "matplotlib.pyplot" not in sys.modules
import matplotlib
matplotlib.use("agg")
figure.show()
assert sys.modules["matplotlib.pyplot"].gcf() is figure
"""
    subprocess.run([sys.executable, "-W", "ignore", "-c", code], check=True)


@pytest.mark.parametrize(
    ("case", "name", "options", "message"),
    [
        ("gala_area", "plot", {"which": "cook"}, "leverage"),
        ("gala_area", "plot", {"ax": "left"}, "matplotlib Axes"),
        ("gala_area", "plot", {"ax": Figure().subplots(2)}, "4 panels"),
        ("gala_area", "plot_random_effects", {}, "no random effects"),
        ("gala_area", "plot_predictions", {"x": "Name"}, "no predictor"),
        ("gala_area", "plot_residuals", {"against": "area"}, "Did you mean"),
        ("gala_comp", "plot_predictions", {"at": {"Nearest": [1, 2]}}, "one number"),
        ("cbpp_glmm", "plot_random_effects", {"group": "farm"}, "herd"),
        ("gala_quasipoisson", "plot_rootogram", {}, "quasi"),
        ("sleep_intercept_ml", "plot_rootogram", {}, "continuous"),
    ],
)
def test_refusals(case, name, options, message):
    with pytest.raises(dp.DispersioError, match=message):
        getattr(fit_of(case), name)(**options)


def test_first_look_refuses_too_many_columns():
    with pytest.raises(dp.DispersioError, match="1 to 10"):
        dp.explore(table_of("gala_area"), list("abcdefghijk"))
