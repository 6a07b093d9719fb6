"""R's stored answers, and the fits that they belong to. reference/README.md gives their sources."""

import functools
import json
import warnings
from pathlib import Path

import pandas as pd

import dispersio as dp

HERE = Path(__file__).parent
BUNDLED = Path(dp.__file__).parent


def _load(folder):
    cases = json.loads((HERE / folder / "cases.json").read_text(encoding="utf-8"))["cases"]
    return {case["id"]: case | {"folder": folder} for case in cases}


REFERENCE, HARD = _load("reference"), _load("hard-cases")
CASES = REFERENCE | HARD
DERIVED = json.loads((HERE / "reference" / "derived.json").read_text(encoding="utf-8"))


def table_of(case_id):
    case = CASES[case_id]
    path = HERE / case["folder"] / case["data"]
    frame = pd.read_csv(path if path.exists() else BUNDLED / case["data"], dtype=dict.fromkeys(case["factors"], str))
    for column, levels in case["factors"].items():
        frame[column] = pd.Categorical(frame[column], levels)
    return frame


def quietly(function, *arguments, **keywords):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", dp.DispersioWarning)
        return function(*arguments, **keywords)


@functools.cache
def fit_of(case_id):
    case = CASES[case_id]
    return quietly(dp.fit, case["formula"], table_of(case_id), **case["options"])
