import base64
import functools
import html
import json
import re
import shutil
import subprocess
from urllib.parse import unquote
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from answers import quietly
from typer.testing import CliRunner

import dispersio as dp
from dispersio.cli import app
from dispersio.report.document_blocks import Grid, Words
from dispersio.report.document_markdown import markdown

FORMULA = "count ~ spp + mined + DOY + (1 | site)"
SCRIPT = "<script>document.title='run'</script>"
CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome", "chrome"))), None)


@functools.cache
def salamanders():
    return dp.analyze(FORMULA, dp.dataset("salamanders"), seed=1, name="salamanders")


def saved(analysis, folder, name):
    analysis.save(folder / name)
    return (folder / name).read_text(encoding="utf-8")


def figures_in(page):
    return [ElementTree.fromstring(base64.b64decode(data)) for data in re.findall(r'base64,([^"]+)"', page)]


def repeated(page):
    """The names that the report's own Python leaves behind."""
    names = {}
    quietly(exec, re.findall(r"```\n(import .*?)\n```", page, re.DOTALL)[0], names)
    return names


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    return saved(salamanders(), tmp_path_factory.mktemp("report"), "report.html")


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    rng = np.random.default_rng(2)
    levels = [SCRIPT, r"$\frac{$", "a|b *c* 日本", "x" * 150]
    data = {"<b>$y$": rng.negative_binomial(2, 0.3, 120), "</td>": levels * 30, "{{ g }}": np.arange(120) % 5}
    analysis = quietly(dp.analyze, "`<b>$y$` ~ `</td>` + (1 | `{{ g }}`)", data, replicates=40, seed=1)
    folder = tmp_path_factory.mktemp("hostile")
    return saved(analysis, folder, "report.html"), saved(analysis, folder, "report.md")


def test_verdict_comes_first_and_the_page_stands_alone(page):
    headings = [html.unescape(text) for text in re.findall("<h2>(.*?)</h2>", page)]
    assert headings[:2] == [salamanders().headline, "The evidence"]
    assert headings[-2:] == ["Methods", "To repeat this analysis"]
    assert not re.search(r'<script|<link|(src|href)="(?!data:)|url\(', page)
    assert len(figures_in(page)) == page.count("<figcaption>") >= 8 and len(page) < 700_000


def test_methods_hold_the_numbers_and_each_citation_has_its_reference(page):
    analysis, (methods,) = salamanders(), re.findall(r"<h2>Methods</h2>\s*<p>(.*?)</p>", page)
    r2 = analysis.recommended.r2()
    for text in (f"ratio was {analysis.dispersion.ratio:.2f}", "644 rows", f"R² was {r2.marginal:.2f}", "seed 1"):
        assert text in methods
    cited = set(re.findall(r"([A-Z]\w+)(?: and \w+| et al\.)? ((?:19|20)\d\d)", methods))
    assert cited == set(re.findall(r"<li>(\w+), [^<]*?\((\d{4})\)", page)) and len(cited) == 4


def test_markdown_has_the_fits_numbers_and_its_code_repeats_them(tmp_path):
    analysis, text = salamanders(), saved(salamanders(), tmp_path, "report.MD")
    fit = analysis.recommended
    assert f"| minedno | {fit.coef['minedno']:.3f} | {fit.se['minedno']:.3f} |" in text
    names = repeated(text)
    assert names["analysis"].to_dict() | {"table": "salamanders"} == analysis.to_dict()
    assert names["model"].loglik == pytest.approx(fit.loglik, abs=1e-5)


def test_command_writes_code_that_reads_the_file_the_same_way(tmp_path):
    rng, table, report = np.random.default_rng(1), tmp_path / "it's.csv", tmp_path / "report.md"
    pd.DataFrame({"y": [*rng.poisson(4, 29), "n.d."], "pH": ["low", "mid", "high"] * 10}).to_csv(table, index=False)
    reading = ["--levels", "pH=mid,low,high", "--missing", "n.d."]
    result = CliRunner().invoke(app, ["analyze", str(table), "y ~ pH", *reading, "--report", str(report), "--json"])
    assert (
        repeated(report.read_text("utf-8"))["analysis"].recommended.to_dict()
        == json.loads(result.stdout)["recommended"]
    )


def test_json_is_the_dict(tmp_path):
    assert json.loads(saved(salamanders(), tmp_path, "report.json")) == salamanders().to_dict()


def test_names_stay_text(hostile):
    page, text = hostile
    assert "<script" not in page and "<b>" not in page and "{{ g }}" in page
    assert SCRIPT in html.unescape(page)
    drawn = ["".join(node.itertext()) for figure in figures_in(page) for node in figure.findall(".//{*}text")]
    assert r"$\frac{$" in drawn and not any(figure.findall(".//{*}script") for figure in figures_in(page))
    prose = text.split("```")[0]
    assert "<script" not in prose and r"a\|b \*c\*" in prose


def test_markdown_escapes_only_what_would_be_markup():
    assert markdown([Words("paragraph", "zi_nbinom2, p < 0.001")]) == "zi_nbinom2, p < 0.001\n"
    assert markdown([Words("paragraph", "# _a_ [b](c)")]) == "\\# \\_a\\_ \\[b\\](c)\n"
    assert markdown([Words("code", "```")]) == "````\n```\n````\n"
    assert markdown([Grid("", ["a\nb"], [["<i>"]])]).endswith("| a\\\\nb |\n|:--|\n| &lt;i> |\n")


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("alive ~ x + (1 | g)", {}),
        ("y ~ 1", {}),
        ("y ~ x", {"weights": np.arange(60) % 3}),
        ("cbind(y, 30 - y) ~ x", {}),
    ],
)
def test_other_kinds_of_analysis_have_a_report(formula, options, tmp_path):
    rng = np.random.default_rng(4)
    data = {"y": rng.poisson(3, 60), "alive": rng.integers(0, 2, 60), "x": rng.normal(size=60), "g": np.arange(60) % 6}
    analysis = quietly(dp.analyze, formula, data, replicates=40, seed=1, **options)
    page = saved(analysis, tmp_path, "report.html")
    assert analysis.headline in html.unescape(page) and figures_in(page)
    assert not re.search(r"\b(nan|None|inf)\b", re.sub(r"<style>.*</style>|<[^>]*>", " ", page, flags=re.DOTALL))


def test_bad_paths_are_refused_and_nothing_is_written(tmp_path):
    for name, message in (("report.pdf", "print the HTML"), ("report", r"\.html"), ("gone/report.md", "not exist")):
        with pytest.raises(dp.DispersioError, match=message):
            salamanders().save(tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_analysis_plots():
    analysis = salamanders()
    names = [text.get_text() for text in analysis.plot_effects().axes[0].get_legend().get_texts()]
    assert names == list(analysis.effects.index.unique("model"))
    assert analysis.plot_dispersion().axes[0].lines[0].get_xdata()[0] == analysis.dispersion.ratio
    assert len(analysis.plot_rootogram().axes) == 2 and analysis.plot_mean_variance().axes[0].has_data()


# The report itself may run no script, so a page around it measures it in frames of each width.
MEASURE = """<body><script>
const pages = %s, found = [];
for (const page of pages) for (const width of [360, 1200]) {
  const frame = document.body.appendChild(Object.assign(document.createElement("iframe"), {width, srcdoc: page}));
  frame.onload = () => {
    const inner = frame.contentDocument, root = inner.documentElement;
    found.push({width, overflow: root.scrollWidth - root.clientWidth, scripts: inner.scripts.length,
      images: [...inner.images].map(image => image.naturalWidth), title: inner.title});
    if (found.length == 2 * pages.length)
      document.body.innerHTML = `<output>${btoa(escape(JSON.stringify(found)))}</output>`;
  };
}
</script>"""


@pytest.mark.skipif(CHROMIUM is None, reason="There is no Chromium on PATH.")
def test_chromium_shows_every_figure_and_nothing_overflows(page, hostile, tmp_path):
    (tmp_path / "measure.html").write_text(MEASURE % json.dumps([page, hostile[0]]).replace("<", "\\u003c"))
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking", "--dump-dom"]
    command = [CHROMIUM, *flags, f"--user-data-dir={tmp_path / 'profile'}", (tmp_path / "measure.html").as_uri()]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    found = json.loads(unquote(base64.b64decode(re.search("<output>([^<$]*)</output>", shown)[1])))
    assert len(found) == 4
    for frame in found:
        assert frame["overflow"] == frame["scripts"] == 0 and frame["title"].startswith("Dispersion analysis")
        assert len(frame["images"]) >= 7 and min(frame["images"]) > 300
