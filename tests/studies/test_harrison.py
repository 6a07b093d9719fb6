"""A smaller run of the paper's study, through the command."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from dispersio.report.study_paper import PUBLISHED

SCENARIOS = ["noise", "zero_inflation", "aggregation"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("harrison")
    command = [sys.executable, "-m", "dispersio", "study", "harrison2014", "--out", out, "--replicates", "20"]
    assert "Table 1" in subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return out


@pytest.fixture(scope="module")
def summary(folder):
    return pd.read_csv(folder / "summary.csv").set_index(["model", "scenario", "level"]).sort_index()


def test_table_one_is_within_its_tolerance_and_the_error_of_a_small_run(folder):
    fits = pd.read_csv(folder / "replicates.csv").set_index(["model", "scenario", "level", "replicate"]).sort_index()
    columns = [(scenario, name) for scenario in SCENARIOS for name in ("slope_se", "intercept_se")]
    for (scenario, name), published in zip(columns, PUBLISHED.T, strict=True):
        olre, naive = (fits.loc[model, scenario][name].unstack().to_numpy() for model in ("olre", "naive"))
        ratio = olre.mean(axis=1) / naive.mean(axis=1)
        error = (olre - ratio[:, None] * naive).std(axis=1, ddof=1) / np.sqrt(20) / naive.mean(axis=1)
        tolerance = np.where((scenario == "zero_inflation") & np.isin(np.arange(1, 11), (6, 7)), 0.25, 0.12)
        assert (np.abs(ratio - published) < tolerance * published + 2 * error).all(), (scenario, name)
        assert np.median(np.abs(ratio / published - 1)) < 0.08


def test_r_squared_falls_only_with_the_olre(summary):
    assert summary.loc["naive", "r2_marginal"].between(0.25, 0.45).all()
    worst = summary.loc["olre"].xs(10, level="level")
    assert (worst["r2_marginal"] < 0.15).all()
    assert worst["r2_olre_as_explained"].between(0.85, 0.97).all()


def test_the_right_family_recovers_what_the_olre_loses(summary):
    assert summary.loc[("olre", "zero_inflation", 10), "group_sd"] < 0.15
    inflated = summary.loc["zero_inflated", "zero_inflation", 10]
    assert [inflated["slope"], inflated["zero_probability"]] == pytest.approx([0.1, 0.5], rel=0.05)
    assert summary.loc[("naive", "aggregation", 10), "dispersion"] > 20
    assert summary.loc[("olre", "aggregation", 10), "intercept"] < -1.5
    clumped = summary.loc["nbinom2", "aggregation", 10]
    assert abs(clumped["intercept"] + 0.5) < 3.5 * clumped["intercept_mcse"]
    assert clumped["dispersion_parameter"] == pytest.approx(0.25, rel=0.1)


def test_the_report_has_the_tables_and_figures(folder):
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert page.count("<img") == 9
    assert all(text in page for text in ("(9.26)", "Table 2.", "Table 3.", "Figure 5.", "False positives"))
