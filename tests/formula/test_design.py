import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest

from dispersio.errors import DispersioError
from dispersio.formula import build_design
from dispersio.tables import as_table


@pytest.fixture
def frame():
    return pd.DataFrame(
        {
            "y": [3, 0, 1, 5, 2, 0, 4, 1],
            "x": [0.5, 1.5, 2.0, 3.5, 1.0, 4.0, 2.5, 3.0],
            "f": ["b", "a"] * 4,
            "site": [10, 10, 10, 10, 2, 2, 2, 2],
            "plot": ["p", "p", "q", "q", "p", "p", "r", "r"],
            "day": [1, 2, 5, 10, 10, 2, 2, 3],
        },
        index=list("ABCDEFGH"),
    )


def row_levels(design, term):
    return [design.group_levels(term)[code] for code in term.codes]


def test_nested_groups(frame):
    design = build_design("y ~ (1 | site/plot)", frame)
    inner, outer = design.mean.random
    assert (inner.group, outer.group, inner.matrix) == ("plot:site", "site", None)
    assert row_levels(design, inner) == ["p:10", "p:10", "q:10", "q:10", "p:2", "p:2", "r:2", "r:2"]
    assert design.group_levels(outer) == ["2", "10"]
    assert (inner.level_count, inner.codes.dtype) == (4, np.int32)


def test_slopes_together_and_apart(frame):
    (together,) = build_design("y ~ (x + f | site)", frame).mean.random
    assert together.names == ("(Intercept)", "x", "fb")
    np.testing.assert_array_equal(together.matrix, [np.ones(8), frame.x, frame.f == "b"])
    apart = build_design("y ~ (x + f || site)", frame).mean.random
    assert [term.names for term in apart] == [("(Intercept)",), ("x",), ("fb",)]
    assert apart[0].matrix is None
    np.testing.assert_array_equal(apart[1].matrix, [frame.x])


@pytest.mark.parametrize("spell", [lambda d: d, lambda d: pd.Categorical(d.astype(str)), lambda d: "t" + d.astype(str)])
def test_ar1_counts_steps_by_number(frame, spell):
    design = build_design("y ~ ar1(day + 0 | site)", frame.assign(day=spell(frame.day)))
    (term,) = design.mean.random
    assert term.gaps.tolist() == [0, 1, 7, 0, 1, 3, 5]
    assert term.codes.tolist() == [3, 4, 5, 6, 2, 0, 0, 1]


def test_ar1_counts_unused_levels_as_steps(frame):
    months = frame.assign(day=["may", "jul"] * 4)
    design = build_design("y ~ ar1(day + 0 | site)", as_table(months, levels={"day": ["may", "jun", "jul"]}))
    assert design.mean.random[0].gaps.tolist() == [0, 2, 0, 2]
    new = {"site": [10, 10], "day": ["jul", "jun"]}
    assert design.replay(new, groups=True).mean.random[0].codes.tolist() == [3, -1]
    with pytest.raises(DispersioError, match="order of these times"):
        build_design("y ~ ar1(day + 0 | site)", months)


def test_missing_values_in_any_part_drop_the_row(frame):
    frame.loc["B", "x"], frame.loc[["B", "C", "D"], "plot"] = np.nan, None
    weights = np.array([1, 1, 1, 1, np.nan, 2, 3, 4])
    design = build_design("y ~ x", frame, zi="~ plot", weights=weights)
    assert (design.nobs, design.dropped) == (4, 4)
    assert design.dropped_by_column == {"x": 1, "plot": 3, "(weights)": 1}
    assert list(design.row_labels) == ["A", "F", "G", "H"]
    assert design.zero.names == ("(Intercept)", "plotr")
    assert design.weights.tolist() == [1, 2, 3, 4]
    assert design.name_rows(np.array([1, 2])) == "rows 'F' and 'G'"
    assert "4 dropped" in design.describe()[0]
    assert "Factor plot: 2 levels, baseline 'p'." in design.describe()


def test_other_models_of_the_same_rows_share_values_and_knots(frame):
    frame.loc["A", "day"] = np.nan
    design = build_design("y ~ ns(x, 2) + day", frame)
    smaller = build_design("y ~ ns(x, 2) + (1 | plot)", design.table)
    np.testing.assert_array_equal(smaller.mean.matrix, design.mean.matrix[:3])
    assert list(smaller.row_labels) == list("BCDEFGH")
    assert build_design("y ~ x", design.source).nobs == 8


def test_later_changes_to_the_data_reach_nothing():
    data = {"y": np.arange(4.0), "x": np.array([1.0, 2, 4, 8]), "z": np.ones(4), "g": pd.Categorical(list("abab"))}
    design = build_design("y ~ x + offset(z) + (1 | g)", data)
    for name in "yxz":
        data[name][:] = -1
    data["g"][:] = "a"
    for copy in (design, pickle.loads(pickle.dumps(design))):
        again = build_design(copy.formula, copy.table)
        assert again.response.values.tolist() == [0, 1, 2, 3]
        assert again.mean.matrix[1].tolist() == [1, 2, 4, 8]
        assert again.mean.offset.tolist() == [1] * 4
        assert again.mean.random[0].codes.tolist() == [0, 1, 0, 1]


def test_changing_the_frame_does_not_reach_unused_columns(frame):
    design, expected = build_design("y ~ 1", frame), frame.x.tolist()
    frame["x"] = 0.0
    assert build_design("y ~ x", design.table).mean.matrix[1].tolist() == expected


def test_numeric_columns_are_copied_once():
    frame = pd.DataFrame(np.random.default_rng(1).random((20_000, 21))).add_prefix("x")
    tracemalloc.start()
    design = build_design("x0 ~ .", frame)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.25 * design.mean.matrix.nbytes


def test_zero_and_dispersion_formulas(frame):
    design = build_design("y ~ f + offset(x) + (1 | site)", frame, zi="~ .", dispersion="~ x")
    assert (design.zero.names, design.zero.offset, design.zero.random[0].group) == (design.mean.names, None, "site")
    assert design.dispersion.names == ("(Intercept)", "x")
    assert build_design("y ~ x", frame, zi="~ 0").zero is None
    with pytest.raises(DispersioError, match="no random terms"):
        build_design("y ~ x", frame, dispersion="~ (1 | site)")


def test_responses(frame):
    assert build_design("f ~ x", frame).response.levels == ("a", "b")
    assert build_design("y > 2 ~ x", frame).response.values.tolist() == [1, 0, 0, 1, 0, 0, 1, 0]
    assert build_design("cbind(y, 9 - y) ~ x", frame).response.failures.tolist() == [6, 9, 8, 4, 7, 9, 5, 8]


def test_replay(frame):
    design = build_design("y ~ f + factor(day) + (x | site)", frame)
    new = pd.DataFrame({"f": ["b", None, "b"], "day": [5.0, 1, 1], "x": [7, 8, 9], "site": ["10", "2", "77"]})
    replayed = design.replay(new, groups=True)
    assert replayed.complete.tolist() == [True, False, True]
    assert replayed.mean.matrix.T.tolist() == [[1, 1, 0, 0, 1, 0], [1, 1, 0, 0, 0, 0]]
    assert replayed.mean.random[0].codes.tolist() == [1, -1]
    without = design.replay(new.drop(columns="site"), groups=False).mean.random[0]
    assert (without.codes.tolist(), without.matrix[1].tolist()) == ([-1, -1], [7, 9])
    assert design.replay(new.iloc[[1]], groups=True).mean.matrix.shape == (6, 0)
    with pytest.raises(DispersioError, match=r"f has 'c'.*knows 'a' and 'b'"):
        design.replay(new.assign(f="c"), groups=False)
    with pytest.raises(DispersioError, match="has '010', where the model knows '10'"):
        design.replay(new.assign(site="010"), groups=True)


def test_predictors_make_a_grid_that_replays(frame):
    design = build_design("y ~ f + factor(site) + log(x) + offset(day)", frame)
    found = design.predictors()
    assert {name: (p.levels, p.offset_only) for name, p in found.items()} == {
        "f": (("a", "b"), False),
        "site": (("2", "10"), False),
        "x": (None, False),
        "day": (None, True),
    }
    grid = {name: p.values if p.levels else 1.0 for name, p in found.items()}
    assert design.replay(grid, groups=False).mean.matrix.T.tolist() == [[1, 0, 0, 0], [1, 1, 1, 0]]


@pytest.mark.parametrize(
    ("formula", "changes", "message"),
    [
        ("y ~ x", {"x": [np.inf] + [1] * 7}, "'x' is infinite in row 'A'"),
        ("y ~ offset(log(x))", {"x": [1, 0, -1, 1, 1, 1, 1, 1]}, r"log of zero.*rows 'B' and 'C' \(see 'x'\)"),
        ("y ~ scale(sqrt(x - 1))", {}, r"sqrt\(x - 1\) takes the root.*row 'A'"),
        ("y ~ I(log(x - 1) > 0)", {}, "log of zero"),
        ("y / (x - 1) ~ 1", {}, "divides by zero in row 'E'"),
        ("y ~ f", {"f": pd.Categorical(["a"] * 8, ["a", "b"])}, "only one level, 'a'"),
        ("y ~ (1 | site)", {"site": 1}, "only one level"),
        ("y ~ scale(x)", {"x": 0.1}, "same value in every row"),
        ("y ~ poly(site, 2)", {}, "only 2 distinct"),
        ("y ~ x", {"x": np.nan}, "No rows are left.*'x' lacks 8"),
        ("plot ~ x", {}, "two levels"),
        ("y ~ (1 | site) + (x | site)", {}, "in two terms"),
        ("y ~ ar1(x + 0 | site)", {}, "whole numbers"),
        ("y ~ f + fb", {"fb": 1.0}, "both be named fb"),
    ],
)
def test_bad_values(frame, formula, changes, message):
    with pytest.raises(DispersioError, match=message):
        build_design(formula, frame.assign(**changes))


def test_a_bad_value_in_a_dropped_row_is_no_fault(frame):
    frame.loc["A", ["x", "y"]] = 0, np.nan
    assert np.isfinite(build_design("y ~ scale(log(x))", frame).mean.matrix).all()


@pytest.mark.parametrize(
    ("weights", "message"),
    [([-1] + [1] * 7, "negative in row 'A'"), ([1, 2], "each of the 8 rows"), ("f", "numbers"), ([0] * 8, "all zero")],
)
def test_bad_weights(frame, weights, message):
    with pytest.raises(DispersioError, match=message):
        build_design("y ~ x", frame, weights=weights)


def test_designs_past_the_limits_are_refused(monkeypatch):
    rows = np.arange(20_000)
    data = {"y": rows % 3, "a": rows % 100, "b": rows % 999}
    with pytest.raises(DispersioError, match="limit is 5,000"):
        build_design("y ~ factor(a) * factor(b)", data)
    monkeypatch.setattr("dispersio.tables.memory.memory_limit", lambda: 10**8)
    with pytest.raises(DispersioError, match=r"would need 0\.2 GB"):
        build_design("y ~ factor(b)", data)
