import contextlib
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dispersio.errors import DispersioError
from dispersio.formula import build_design, parse, quote, update_formula


def test_a_formula_knows_its_parts():
    formula = parse("cbind(s,n-s)~x*f+offset(log(t))+(x||a)+(1|a/b/c)+ar1(t+0|a)")
    assert formula.response == "cbind(s, n - s)"
    assert formula.terms == ("x", "f", "x:f")
    assert formula.offsets == ("offset(log(t))",)
    assert formula.random == ("(x || a)", "(1 | c:b:a)", "(1 | b:a)", "(1 | a)", "ar1(t + 0 | a)")
    assert formula.columns == ("s", "n", "x", "f", "t", "a", "c", "b")
    assert pickle.loads(pickle.dumps(formula)).random == formula.random


def test_terms_of_every_kind_are_added_and_dropped():
    formula = parse("y ~ 0 + x + offset(w) + (1 | a/b)")
    assert formula.drop("(1 | a:b)", "offset(w)") == "y ~ 0 + x + (1 | a)"
    assert formula.add("z", "(1 | c)") == "y ~ 0 + x + z + offset(w) + (1 | b:a) + (1 | a) + (1 | c)"
    assert formula.rebuild(terms=(), intercept=True, random=()) == "y ~ 1 + offset(w)"
    assert update_formula("y ~ x + (1 | g)", ". ~ . * z") == "y ~ x + z + x:z + (1 | g)"


def test_a_fault_is_underlined():
    with pytest.raises(DispersioError) as caught:
        build_design("y ~ x + heigth", {"y": [1, 2], "x": [1, 2], "height": [3, 4]})
    assert str(caught.value).splitlines() == [
        "The table has no column 'heigth'. Did you mean 'height'?",
        "    y ~ x + heigth",
        "            ^^^^^^",
    ]


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("", "empty"),
        ("y + x", "no ~"),
        ("y = x", "Write ~"),
        ("~ x", "no response"),
        ("y ~ x ~ g", "only one ~"),
        ("y ~ x +", "missing here"),
        ("y ~ (x", "never closed"),
        ("y ~ x)", "closes nothing"),
        ("y ~ seed count", "backticks"),
        ("y ~ d$x", "without the table"),
        ("y ~ x + 1 | g", "brackets of its own"),
        ("y ~ x * (1 | g)", "on its own"),
        ("y ~ (0 | g)", "no effects"),
        ("y ~ ar1(x | g)", "no intercept"),
        ("y ~ toep(x | g)", "not available"),
        ("y ~ x^2", r"I\(x\^2\)"),
        ("y ~ 2 * x", r"inside I\(\)"),
        ("y ~ y + x", "cannot also be"),
        ("y ~ . - xx", "no column 'xx'"),
        ("y ~ np.log(x)", "Did you mean 'log'"),
        ("y ~ C(g)", r"factor\(\)"),
        ("y ~ __import__('os')", "not available"),
        ("y ~ poly(x, deg = 2)", "cannot take deg"),
        ("y ~ I(g == 'c')", "no level 'c'"),
        ("y ~ log(g)", "is a factor"),
        ("y ~ I(x %in% c(1:900, 1:900))", "at most 1,000 values"),
        ("y ~ temp\udcc3", "UTF-8 locale"),
        ("cbind(y) ~ x", "two columns"),
        ("y ~ " + "x + " * 30_000 + "x", "limit is 100,000"),
        ("y ~ " + "(" * 5000 + "x" + ")" * 5000, "nested more than"),
        ("y ~ I(" + "x*" * 5000 + "x)", "nested more than"),
        ("y ~ " + "*".join(f"x{i}" for i in range(40)), "more than 5,000 terms"),
        ("y ~ (" + "+".join(f"x{i}" for i in range(900)) + ")^9", "more than 5,000 terms"),
        ("y ~ (1 | " + "*".join(f"x{i}" for i in range(40)) + ")", "more than 100 random terms"),
    ],
    ids=lambda text: ascii(text[:30]),
)
def test_refusals(formula, message):
    with pytest.raises(DispersioError, match=message):
        build_design(formula, {"y": [1, 2, 0], "x": [1.0, 2, 4], "g": ["a", "b", "a"]})


def test_a_long_sum_is_not_too_deep():
    assert len(parse("y ~ " + " + ".join(f"x{i}" for i in range(3000))).terms) == 3000


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.text(st.characters(max_codepoint=0x2FF), min_size=1, max_size=8))
def test_any_name_can_be_quoted(name):
    assert parse(f"~ {quote(name)}").columns == (name,)


DATA = {
    "y": [0, 1, 4, 2, 0, 3, 1, 2],
    "x": [0.5, -1, 0, 2, 1e200, np.nan, 3, 1],
    "t": [1, 2, 3, 4, 1, 2, 3, 5],
    "g": ["a", "a", "b", "b", "c", "c", None, "a"],
    "b": [True, False] * 4,
}
ATOMS = ["x", "t", "g", "b", "y", "0", "1", "2", "0.5", "1e300", ".", "pi", "TRUE", "'a'", "`x`", "c(1, 2)", "1:3"]
OPERATORS = ["+", "-", "*", "/", ":", "^", "|", "||", "%in%", "%%", "==", "<", "&", ",", ", df =", ", levels ="]
CALLS = ["", "", "-", "!", "I", "log", "offset", "scale", "poly", "bs", "ns", "factor", "relevel", "ifelse", "ar1"]
CALLS += ["cbind", "c", "mean", "sd", "as.numeric", "interaction", "pmax", "round", "diag"]
EXPRESSIONS = st.recursive(
    st.sampled_from(ATOMS),
    lambda inner: (
        st.tuples(inner, st.sampled_from(OPERATORS), inner).map(" ".join)
        | st.builds("{}({})".format, st.sampled_from(CALLS), inner)
    ),
    max_leaves=6,
)


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(
    st.text(max_size=20)
    | st.lists(st.sampled_from([*ATOMS, *OPERATORS, *CALLS, *"()~`'\\ "]), max_size=10).map("".join)
    | EXPRESSIONS.map("y ~ {}".format)
    | EXPRESSIONS.map("{} ~ t".format)
)
def test_any_text_gives_a_finite_design_or_a_refusal(formula):
    with contextlib.suppress(DispersioError):
        design = build_design(formula, DATA)
        assert design.mean.matrix.shape == (len(design.mean.names), design.nobs)
        assert np.isfinite(design.mean.matrix).all()
        assert np.isfinite(design.response.values).all()
        assert design.replay(DATA, groups=True).complete.sum() >= design.nobs
