"""Any study file gives a result or a DispersioError, and one past a limit is refused."""

import contextlib
import json
import math
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dispersio as dp
from dispersio.api.studies import Study
from dispersio.studies.running import run_study
from dispersio.studies.settings import RANGES
from dispersio.studies.sources import Source
from dispersio.studies.study_file import BUNDLED, SCENARIO_KEYS, parse_study

EXAMPLES = int(os.environ.get("DISPERSIO_FUZZ", "150"))
fuzzed = settings(max_examples=EXAMPLES, derandomize=True, deadline=None, database=None)


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(toml, value))}]"
    return repr(value) if isinstance(value, float) else json.dumps(value)


def read_and_run(content):
    """Whatever is read and small enough is run and shown too."""
    with contextlib.suppress(dp.DispersioError):
        plan = Source(*parse_study(content)).plan({"replicates": 2}, {"seed": 1}, None)
        if sum(cell.truth.rows for cell in plan.cells) <= 1000:
            found = Study(run_study(plan, None, None))
            assert len(found.replicates) == 2 * len(found.summary) > 0
            assert repr(found) and json.dumps(found.to_dict(), allow_nan=False)


def some(options):
    """A table of a few of these keys."""
    pair = st.sampled_from(list(options)).flatmap(lambda key: st.tuples(st.just(key), options[key]))
    return st.lists(pair, max_size=4).map(dict)


numbers = st.sampled_from([0, 1, 2, 3, 5, 0.5, 0.999, 0.001, 10, -30, 25, 1e-9, 1e9, 10**400, math.inf, math.nan])
words = st.sampled_from(["x", "f", "fb", "x:fb", "group", "count", "trials", "", "=1", "$", "a b", "pi", "olre", "é"])
anything = st.recursive(
    numbers | words | st.booleans() | st.text(max_size=4),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(words | st.sampled_from(SCENARIO_KEYS), inner, max_size=3)
    ),
    max_leaves=5,
)
grids = numbers | st.lists(numbers, max_size=3) | st.fixed_dictionaries(dict.fromkeys(("from", "to", "steps"), numbers))
predictor = some({"mean": grids, "sd": grids, "per": st.just("group"), "levels": st.just(["a", "b"]), "values": grids})
design = dict.fromkeys(RANGES, grids) | dict.fromkeys(("name", "term", "response", "group"), words)
design |= {"predictors": st.dictionaries(words, predictor, max_size=2), "effects": st.dictionaries(words, grids)}
formulas = st.sampled_from(["~ 1", "~ x", ". ~ . + (x | group)", ". ~ x", "x ~ count", "count ~ ", ". ~ . - 1", "."])
model = dict.fromkeys(("formula", "zi"), formulas) | dict.fromkeys(("olre", "reml", "matched"), st.booleans())
model |= {"family": st.sampled_from(["gaussian", "nbinom1", "binomial", "quasipoisson", "truncated_poisson"])}
model |= {"dispersion": formulas | numbers, "quadrature": numbers, "bootstrap": numbers, "scenarios": st.lists(words)}
model |= {"r2": st.sampled_from(["delta", "nakagawa_2013", "?"]), "link": st.sampled_from(["sqrt", "identity", "?"])}


def documents(spoil):
    def table(options):
        return some({key: spoil(values) for key, values in options.items()})

    models = st.dictionaries(words, table(model), min_size=1, max_size=2)
    top = {"scenario": st.lists(table(design), max_size=2), "models": models, "alpha": numbers, "seed": numbers}
    return st.builds(lambda own, rest: {"design": own} | rest, table(design), table(top | {"title": words}))


@fuzzed
@given(documents(lambda values: values) | documents(lambda values: values | anything))
def test_any_settings(document):
    read_and_run("\n".join(f"{key} = {toml(value)}" for key, value in document.items()).encode())


@fuzzed
@given(st.integers(0, 900), st.integers(0, 30), st.binary(max_size=6))
def test_any_damage_to_a_real_file(place, length, inserted):
    content = BUNDLED["harrison2014"].read_bytes().replace(b"steps = 10", b"steps = 2")
    read_and_run(content[:place] + inserted + content[place + length :])


RANGE = "{from = 0, to = 0.9, steps = 2000}"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "says nothing"),
        ("[design]\nnoise = ", "not valid TOML"),
        ("a = " + "[\n" * 50_000, "nested"),
        ("a." * 100_000 + "a = 1", "at most"),
        ("#\n" * 200_000, "at most"),
        ("[[scenario]]\n" * 51, "at most 50"),
        ("[[scenario]]\n" * 2, "name of its own"),
        ("[design]\ngroups = 10000000\ngroup_size = 10000000", "rows; the limit"),
        ("[design]\nnoise = {from = 0, to = 1, steps = 1000000000}", "steps"),
        (f"[design]\nnoise = {RANGE}\nslope = {RANGE}\nzero_inflation = {RANGE}", "levels; the limit"),
        (f"replicates = 1000000\n[design]\nnoise = {RANGE}", "fits; the limit"),
        ("[design]\ngroup_sdd = 1", "group_sd"),
        ("[design]\nnoise = 2020-01-01", "noise is a number"),
        ("[design]\n[models]\nm = \"count ~ __import__('os')\"", "cannot be used"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_file_is_refused_with_its_cause(text, cause, tmp_path):
    (tmp_path / "study.toml").write_text(text)
    with pytest.raises(dp.DispersioError, match=cause):
        dp.study(tmp_path / "study.toml")


def test_a_file_from_windows_is_the_same_study_as_its_keywords(tmp_path):
    (tmp_path / "study.toml").write_bytes(b"\xef\xbb\xbfseed = 2\r\n[design]\r\ntrials = 8\r\nnoise = [0, 0.5]\r\n")
    from_file = dp.study(tmp_path / "study.toml", replicates=2)
    assert from_file.to_dict() == dp.study(trials=8, noise=[0, 0.5], replicates=2, seed=2).to_dict()


def test_a_missing_file_suggests_the_bundled_study():
    with pytest.raises(dp.DispersioError, match="harrison2014"):
        dp.study("harrison")
