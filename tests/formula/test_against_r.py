"""Terms, names and model matrices equal R's, as model_matrices.R recorded them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from dispersio.formula import build_design, update_formula

R = json.loads(Path(__file__).with_name("model_matrices.json").read_text())
DATA, NEW = pd.DataFrame(R["data"]), pd.DataFrame(R["new"])


def digest(matrix):
    return np.column_stack([matrix @ np.sin(np.arange(1, matrix.shape[1] + 1)), matrix.sum(axis=1)])


@pytest.mark.parametrize("case", R["cases"], ids=lambda case: case["formula"])
def test_model_matrix(case):
    design = build_design(case["formula"], DATA)
    assert list(design.mean.names) == case["names"]
    assert [term.label for term in design.mean.terms if term.factors] == case["terms"]
    np.testing.assert_allclose(digest(design.mean.matrix), case["digest"], rtol=1e-9, atol=1e-10)
    offset = design.mean.offset
    assert (offset is None) if "offset" not in case else offset.sum() == pytest.approx(case["offset"])
    if "new" in case:
        np.testing.assert_allclose(digest(design.replay(NEW, groups=False).mean.matrix), case["new"], 1e-9, 1e-10)


@pytest.mark.parametrize("case", R["cases"], ids=lambda case: case["formula"])
def test_one_row_replays_as_it_was_fitted(case):
    design = build_design(case["formula"], DATA)
    replayed = design.replay(DATA.iloc[[-1]], groups=False)
    np.testing.assert_allclose(replayed.mean.matrix[:, 0], design.mean.matrix[:, -1], atol=1e-12)


@pytest.mark.parametrize(("old", "new", "expected"), R["updates"])
def test_update(old, new, expected):
    assert update_formula(old, new) == expected
