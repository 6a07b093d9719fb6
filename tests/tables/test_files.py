"""Files as people save them give the clean file's design, or a message that names the cause."""

import contextlib
import gzip
import io
import pickle
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dispersio.errors import DispersioError
from dispersio.formula import build_design
from dispersio.tables import as_table

FORMULA = "count ~ größe + sex + (1 | site)"
ROWS = [
    ["site", "sex", "größe", "count"],
    ["Étang", "Male", 1.5, 3],
    ["Étang", "Female", -2.25, 0],
    ["Forêt", "Male", 1200.5, 7],
    ["Forêt", "Female", 4.0, 1],
    ["Côte", "Male", 0.75, 2],
]


def joined(separator=",", rows=ROWS):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


CLEAN = joined()
LINES = CLEAN.splitlines(keepends=True)
GERMAN = joined(";").replace(".", ",")


@pytest.fixture
def save(tmp_path):
    def write(content):
        path = tmp_path / "table"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


def workbook(edit=None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    if edit:
        edit(sheet)
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def assert_clean(data):
    design = pickle.loads(pickle.dumps(build_design(FORMULA, data)))
    assert design.mean.names == ("(Intercept)", "größe", "sexMale")
    assert design.mean.matrix[1:].tolist() == [[1.5, -2.25, 1200.5, 4, 0.75], [1, 0, 1, 0, 1]]
    assert (design.response.values.tolist(), design.dropped) == ([3, 0, 7, 1, 2], 0)
    assert design.group_levels(design.mean.random[0]) == ["Côte", "Étang", "Forêt"]
    assert design.mean.random[0].codes.tolist() == [1, 1, 2, 2, 0]
    assert design.describe()[0] == "Rows: 5 used."


ORDINARY = {
    "clean": CLEAN,
    "tabs": joined("\t"),
    "aligned": joined("   "),
    "semicolons": joined(";"),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1200", "1.200"),
    "thousands spaces": GERMAN.replace("1200", "1\xa0200"),
    "thousands commas": CLEAN.replace("1200.5", '"1,200.5"'),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": joined("\t").encode("utf-16"),
    "windows-1252": GERMAN.encode("cp1252"),
    "decomposed accents": CLEAN.replace("ö", "o\u0308").replace("É", "E\u0301", 1),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "title": "Survey, 2021\nsite,North\n\n" + CLEAN,
    "sep line": "sep=;\n" + GERMAN,
    "empty rows": "\n" + "".join(LINES[:3]) + "\n,,,\n  \n" + "".join(LINES[3:]) + ",,,\n",
    "empty columns": joined(",", [["", *row[:2], "", *row[2:], ""] for row in ROWS]),
    "separator after each row": LINES[0] + "".join(LINES[1:]).replace("\n", ",\n"),
    "spaces": joined(" , "),
    "header in capitals": CLEAN.replace("count", "COUNT"),
    "quotes": joined(", ", [[f'"{cell}"' for cell in row] for row in ROWS]),
    "notes": joined(
        ",", [[n, *r] for n, r in zip(["n", '"a,\nb"', '5" deep', '"""x"", y"', "", "#2"], ROWS, strict=True)]
    ),
    "write.csv": joined(",", [[f'"{i or ""}"', *row] for i, row in enumerate(ROWS)]),
    "write.table": joined(" ", [ROWS[0], *([f'"{i}"', *row] for i, row in enumerate(ROWS[1:]))]),
    "remarks": "".join(LINES[:2]) + "# wet day\n" + "".join(LINES[2:]) + "\nSource: field book,,,\n",
    "typographic minus": CLEAN.replace("-", "−"),
    "gzip": gzip.compress(CLEAN.encode()),
    "xlsx": workbook(data=ROWS),
    "later sheet": workbook(about=[["count", "eggs seen"]], data=[["Survey"], [], *([None, *row] for row in ROWS)]),
    "numbers as text": workbook(data=[list(map(str, row)) for row in ROWS]),
    "merged labels": workbook(lambda sheet: sheet.merge_cells("A2:A3"), data=ROWS),
    "parquet": pd.DataFrame(ROWS[1:], columns=ROWS[0]).to_parquet(),
}


@pytest.mark.parametrize("form", ORDINARY)
def test_ordinary_files(save, form):
    assert_clean(save(ORDINARY[form]))
    assert_clean(as_table(save(ORDINARY[form])))  # opened before the formula is known


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_symbols_do_not_mislead_the_decoder(save, encoding):
    table = as_table(save("°C;unit\n1;€x\n2;±1\n3;m²\n".encode(encoding)))
    assert (table.names, set(table.column("unit").levels)) == (("°C", "unit"), {"€x", "±1", "m²"})


def test_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(GERMAN.encode("utf-16"))))
    assert_clean("-")


@pytest.mark.parametrize("spelling", ["", " ", "NA", "N/A", "n/a", "#N/A", "NaN", "NULL", ".", "-", "?"])
def test_missing_values(save, spelling):
    design = build_design(FORMULA, save(CLEAN.replace("1.5", spelling).replace("Female,4", f"{spelling},4")))
    assert design.dropped_by_column == {"größe": 1, "sex": 1}
    assert design.response.values.tolist() == [0, 7, 2]


REFUSED = {
    "stray word": ("Title\n\n" + CLEAN.replace("4.0", "n.d."), "'größe' is numeric but for 'n.d.' in row 7"),
    "bracketed negatives": (CLEAN.replace("0.75", "(0.75)"), "minus in front"),
    "detection limit": (CLEAN.replace("0.75", "<5"), "'<5' in row 6"),
    "error cell": (workbook(data=[*ROWS, ["Côte", "Male", "#DIV/0!", 1]]), "'#DIV/0!' in row 7"),
    "case": (CLEAN.replace("Male,0", "male ,0"), r"'Male' \(rows 2 and 4\) and 'male' \(row 6\).*--levels"),
    "1,234": (CLEAN.replace(",7", ',"1,234"'), "'1,234' in row 4.*thousands separator"),
    "1.234": (GERMAN.replace(";7", ";1.234"), "'1.234' in row 4.*thousands separator"),
    "mixed marks": (GERMAN.replace("1,5", "1.5"), "mixes decimal points.*row 2"),
    "unquoted comma": (CLEAN.replace("0.75", "0,75"), "more cells than its 4 column names in row 6"),
    "totals": (CLEAN + "Total,,,13\n", "row 7 looks like a row of totals"),
    "unlabelled totals": (CLEAN + ",,1204.5,13\n", "row 7 looks like a row of totals"),
    "means and SDs": (CLEAN + "Mean,,240,2.6\nSD,,500,2.7\n", "row 7 looks like a row of totals"),
    "repeated name": (joined(",", [[*row, row[3]] for row in ROWS]), "'count' is repeated: columns 4 and 5"),
    "01 and 1": (CLEAN.replace("Étang", "01").replace("Forêt", "1").replace("Côte", "2"), "'01'.*'1'.*same number"),
    "NA as a code": (CLEAN.replace("Étang", "NA").replace("Forêt", "EU").replace("Côte", "AS"), "'NA' in rows 2 and 3"),
    "missing code": (CLEAN.replace("4.0", "-999"), "-999 in row 5"),
    "open quote": (CLEAN.replace("Male,1200", '"Male,1200'), "quotation mark in row 4"),
    "ditto marks": (CLEAN.replace("Étang,F", '",F').replace("Forêt,F", '",F'), "quotation mark in row 3"),
    "two sheets": (workbook(a=ROWS, b=ROWS[:-1]), "'a' and 'b'.*--sheet"),
    "merged numbers": (workbook(lambda sheet: sheet.merge_cells("D2:D3"), data=ROWS), "merged over rows 2 to 3"),
    "far cell": (workbook(lambda sheet: sheet.cell(1_000_000, 16_000, 1), data=ROWS), "limit is 50,000,000"),
    "empty": ("", "is empty"),
    "header alone": (LINES[0], "no rows"),
    "binary": (bytes(range(256)) * 3 + bytes(99), "not a table"),
    "cut workbook": (workbook(data=ROWS)[:900], "cannot be opened"),
    "cut parquet": (ORDINARY["parquet"][:200], "damaged Parquet"),
}


@pytest.mark.parametrize("form", REFUSED)
def test_refusals(save, form):
    content, message = REFUSED[form]
    with pytest.raises(DispersioError, match=message):
        build_design(FORMULA, save(content))


@pytest.mark.parametrize(
    ("form", "options", "column", "expected"),
    [
        ("1,234", {"decimal": "."}, "count", [3, 0, 1234, 1, 2]),
        ("1.234", {"decimal": ","}, "count", [3, 0, 1234, 1, 2]),
        ("missing code", {"missing": ["-999"]}, "größe", [1.5, -2.25, 1200.5, np.nan, 0.75]),
        ("two sheets", {"sheet": "b"}, "count", [3, 0, 7, 1]),
        ("two sheets", {"sheet": 2}, "count", [3, 0, 7, 1]),
        ("NA as a code", {"levels": {"site": ["NA", "EU", "AS"]}}, "site", [0, 0, 1, 1, 2]),
        ("01 and 1", {"levels": {"site": ["1", "01", "2"]}}, "site", [1, 1, 0, 0, 2]),
        ("case", {"levels": {"sex": ["Male", "male", "Female"]}}, "sex", [0, 2, 0, 2, 1]),
    ],
)
def test_the_remedies_work(save, form, options, column, expected):
    found = as_table(save(REFUSED[form][0]), **options).column(column)
    np.testing.assert_array_equal(getattr(found, "codes", found), expected)


def test_groups_named_none_or_na_are_reported(save):
    design = build_design(FORMULA, save(CLEAN.replace("Étang", "None").replace("Côte", "NA")))
    assert design.group_levels(design.mean.random[0]) == ["Forêt", "None"]
    assert "In 'site', 'NA' was read as missing (row 6)." in design.describe()
    assert "In 'site', 'None' is a level, not a missing value." in design.describe()


def test_dates_are_groups_but_not_predictors(save):
    path = save("y,day\n1,01/02/2024\n2,01/02/2024\n0,03/02/2024\n")
    assert build_design("y ~ (1 | day)", path).mean.random[0].level_count == 2
    with pytest.raises(DispersioError, match="'day' holds dates"):
        build_design("y ~ day", path)


def test_a_dot_leaves_out_row_names(save):
    assert build_design("count ~ . - site", save(ORDINARY["write.csv"])).mean.names[1:] == ("sexMale", "größe")


def test_a_stray_value_far_down_is_found(save):
    with pytest.raises(DispersioError, match="'<5' in row 3002"):
        build_design("y ~ x", save("y,x\n" + "1,2.5\n" * 3000 + "1,<5\n2,1\n"))


def test_sizes_past_the_limits_are_refused(save, monkeypatch):
    monkeypatch.setattr("dispersio.tables.workbook.MAX_UNPACKED", 10**6)
    buffer = io.BytesIO(ORDINARY["xlsx"])
    with zipfile.ZipFile(buffer, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", bytes(3 * 10**6))
    with pytest.raises(DispersioError, match="unpacks to 3 MB"):
        as_table(save(buffer.getvalue()))
    monkeypatch.setattr("dispersio.tables.files.memory_limit", lambda: 3 * 10**6)
    with pytest.raises(DispersioError, match="more than 1 MB"):
        as_table(save(gzip.compress(bytes(3 * 10**6))))


def test_paths_that_are_no_file(tmp_path):
    with pytest.raises(DispersioError, match="does not exist"):
        as_table(tmp_path / "absent.csv")
    with pytest.raises(DispersioError, match="cannot be read"):
        as_table(tmp_path)


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from([*',,,;\t "\n\n\r#.-12a', "y", "x", "NA", "1,2\n", "3,4\n"]), max_size=25).map("".join))
def test_any_text_gives_a_design_or_a_refusal(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "fuzz.csv"
    for header in ("", "y,x\n"):
        path.write_bytes((header + text).encode())
        with contextlib.suppress(DispersioError):
            design = build_design("y ~ x", path)
            assert design.describe()
            assert np.isfinite(design.mean.matrix).all()
