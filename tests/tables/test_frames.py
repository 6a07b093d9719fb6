import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from dispersio.errors import DispersioError
from dispersio.formula import build_design
from dispersio.tables import DATASETS, as_table, dataset

COLUMNS = {"n": [1, None, 3], "x": [0.5, 1.5, None], "text": ["b", None, "A"], "ok": [True, None, False]}
FRAMES = {
    "dict": lambda: COLUMNS,
    "pandas": lambda: pd.DataFrame(COLUMNS),
    "objects": lambda: pd.DataFrame(COLUMNS, dtype=object),
    "nullable": lambda: pd.DataFrame(COLUMNS).convert_dtypes(),
    "arrow-backed": lambda: pd.DataFrame(COLUMNS).convert_dtypes(dtype_backend="pyarrow"),
    "odd labels": lambda: pd.DataFrame(COLUMNS, index=[("a", 1)] * 3).add_suffix(" "),
    "polars": lambda: pl.DataFrame(COLUMNS),
    "polars categorical": lambda: pl.DataFrame(COLUMNS).cast({"text": pl.Categorical}).lazy(),
    "arrow": lambda: pa.table(COLUMNS),
}


@pytest.mark.parametrize("kind", FRAMES)
def test_every_kind_of_frame_gives_the_same_columns(kind):
    table = as_table(FRAMES[kind]())
    assert table.names == tuple(COLUMNS)
    np.testing.assert_array_equal([table.column("n"), table.column("x")], [[1, np.nan, 3], [0.5, 1.5, np.nan]])
    for name, levels in {"text": ("A", "b"), "ok": ("FALSE", "TRUE")}.items():
        assert (table.column(name).levels, table.column(name).codes.tolist()) == (levels, [1, -1, 0])
    assert (table.factor("n").levels, table.factor("n").codes.tolist()) == (("1", "3"), [0, -1, 1])


def test_declared_orders_are_kept():
    frame = pd.DataFrame({"f": pd.Categorical(["low", "high"], ["low", "mid", "high"])})
    arrow = pa.Table.from_pandas(frame)
    enum = pl.DataFrame({"f": ["low", "high"]}, schema={"f": pl.Enum(["low", "mid", "high"])})
    for data in (frame, arrow, arrow.to_pandas(types_mapper=pd.ArrowDtype), enum):
        assert as_table(data).column("f").levels == ("low", "mid", "high")
    assert as_table({"dose": [10.0, 5]}, levels={"dose": [10, "5.0"]}).column("dose").codes.tolist() == [0, 1]
    with pytest.raises(DispersioError, match="'high' in row 1, which is not among"):
        as_table(frame, levels={"f": ["low", "mid"]}).column("f")


def test_a_categorical_says_that_case_matters():
    design = build_design("y ~ g", {"y": [1, 2, 3], "g": pd.Categorical(["AA", "Aa", "aa"])})
    assert design.mean.names == ("(Intercept)", "gAa", "gaa")
    assert "separate levels" in design.notes()[0]


def test_long_identifiers_stay_distinct():
    ids = [2**60, 2**60 + 1, None]
    for column in (ids[:2], np.array(ids[:2]), pd.array(ids, dtype="Int64")):
        assert as_table({"id": column}).factor("id").levels == (str(2**60), str(2**60 + 1))


def test_decimals_are_numbers():
    assert as_table({"x": [Decimal("1.5"), Decimal(2)]}).column("x").tolist() == [1.5, 2]


def test_text_in_a_frame_is_kept_as_levels():
    assert as_table({"g": ["NA", "EU", "None", " EU"]}).column("g").levels == ("EU", "NA", "None")
    assert as_table({"g": ["2", "1"]}).column("g").levels == ("1", "2")


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([1.5, "n.d.", 2], "numeric but for 'n.d.' in row 1"),
        (["1.5", "2.5"], "numbers stored as text"),
        ([f"{i}%" for i in range(20)], "unit or sign"),
        (["Male", "male "], "differ only by case"),
        (pd.to_datetime(["2024-01-31", "2024-02-01"]), "dates or times, such as '2024-01-31'"),
        ([datetime.date(2024, 1, 31)], "dates or times"),
        (pd.Series([[1], [2]]), "lists"),
        (np.array([1j]), "complex"),
    ],
)
def test_refused_columns(values, message):
    with pytest.raises(DispersioError, match=message):
        as_table({"x": values}).column("x")


def test_refused_tables():
    with pytest.raises(DispersioError, match="repeated"):
        as_table(pd.DataFrame([[1, 2]], columns=["x", "x"])).column("x")
    with pytest.raises(DispersioError, match="differ in length"):
        as_table({"a": [1], "b": [1, 2]})
    with pytest.raises(DispersioError, match="not a table"):
        as_table([1, 2])
    frame = pd.DataFrame({"y": [1, 4, 2, 3], "x": [0.5, 1, 2, 3]})
    frame.loc["Total"] = frame.sum()
    with pytest.raises(DispersioError, match="row 'Total' looks like a row of totals"):
        build_design("y ~ x", frame)


def test_a_count_that_is_a_sum_by_chance_is_data():
    assert build_design("y ~ x", {"y": [1, 0, 1, 1, 3], "x": [1, 2, 3, 4, 5]}).nobs == 5


def test_the_frame_is_never_changed():
    frame = pd.DataFrame({"y": [1, 2, None, 4], "g ": ["a ", "b", "a", "b"]})
    before = frame.copy()
    build_design("y ~ g", frame)
    pd.testing.assert_frame_equal(frame, before)


def test_taken_rows_keep_their_labels():
    table = as_table(pd.DataFrame({"x": np.arange(20.0)}, index=np.arange(20) + 100)).take(np.arange(20) % 2 == 1)
    assert table.take(np.array([2, 0])).column("x").tolist() == [5, 1]
    assert table.name_rows(np.arange(10)) == "rows 101, 103, 105 and 7 more"


def test_bundled_data():
    rows = {name: len(dataset(name).dropna()) for name in DATASETS}
    assert rows == {"salamanders": 644, "grouseticks": 403, "owls": 599, "galapagos": 30, "cbpp": 56}
    assert list(dataset("salamanders").mined.cat.categories) == ["yes", "no"]
    assert list(dataset("cbpp").herd.cat.categories) == [str(i) for i in range(1, 16)]
    with pytest.raises(DispersioError, match="Did you mean 'owls'"):
        dataset("Owl")
