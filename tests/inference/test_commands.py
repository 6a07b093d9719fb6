import io
import json

import pandas as pd
import pytest
from answers import quietly
from numpy.testing import assert_allclose
from typer.testing import CliRunner

import dispersio as dp
from dispersio.cli import app

FORMULA = "count ~ spp + mined * DOY + (1 | site)"


def run(command, *arguments, table="salamanders", formula=FORMULA):
    result = CliRunner().invoke(app, [command, str(table), formula, *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture(scope="module")
def fit():
    return dp.fit(FORMULA, dp.dataset("salamanders"))


@pytest.mark.parametrize(
    ("line", "ask"),
    [
        ("confint --all --level 0.9", lambda fit: fit.confint(level=0.9, parameters="all")),
        ("confint --method bootstrap --replicates 40", lambda fit: fit.confint("bootstrap", replicates=40, seed=1)),
        ("anova --type 3 --family nbinom2", lambda fit: fit.update(family="nbinom2").anova(3)),
        ("anova --drop1 --part random", lambda fit: fit.drop1("random")),
        ("anova --against .~.-spp", lambda fit: dp.anova(fit, fit.update(". ~ . - spp"))),
        ("emmeans spp mined --at DOY=1", lambda fit: fit.emmeans(["spp", "mined"], at={"DOY": 1})),
        ("pairs spp --by mined --adjust holm", lambda fit: fit.pairs("spp", by="mined", adjust="holm")),
        ("slopes DOY --by mined", lambda fit: fit.slopes("DOY", "mined")),
    ],
)
def test_commands_give_what_python_gives(fit, line, ask):
    expected = ask(fit)
    found = pd.DataFrame(json.loads(run(*line.split(), "--json"))["table"])
    numbers = list(expected.select_dtypes("number"))
    assert_allclose(found[numbers].astype(float), expected[numbers], 1e-6)
    assert all(note[:40] in run(*line.split()) for note in expected.attrs["notes"][:1])


def test_predictions_stand_beside_the_rows_as_they_were_written(fit, tmp_path):
    rows, out = tmp_path / "new.csv", tmp_path / "out.csv"
    rows.write_text("id;spp;mined;DOY;site\n=1+1;GP;no;-0,5;R-1\n007;DM;yes;;R-1\n-3;DM;yes;1,25;new\n")
    assert run("predict", rows, "--conditional", "--out", out) == ""
    found, expected = pd.read_csv(out, sep=";", decimal=","), fit.predict(rows, conditional=True)
    assert found["id"].tolist() == ["'=1+1", "007", "-3"]
    assert_allclose(found[list(expected)], expected)
    with pytest.raises(dp.DispersioError, match="input file"):
        run("predict", rows, "--out", rows)


def test_dropped_rows_keep_their_place_and_stay_out_of_both_fits(tmp_path):
    path = tmp_path / "counts.csv"
    path.write_text("y,x,z\n1,1,3\n4,2,\n2,3,1\n6,4,5\n9,5,2\n")
    model = {"table": path, "formula": "y ~ x + z"}
    found = pd.read_csv(io.StringIO(quietly(run, "predict", **model)))
    assert found["estimate"].isna().tolist() == [False, True, False, False, False]
    assert "p_value" in quietly(run, "anova", "--against", "y ~ x", **model)
