import json

import pytest
from answers import CASES, HARD, fit_of

import dispersio as dp

ERRORS_OF = {"coef": "se", "zi_coef": "zi_se", "dispersion_coef": "dispersion_se"}
SCALES = {"dispersion_parameter", "tweedie_power", "pearson_dispersion", "random_sd", "zi_random_sd"}
SUMS = {"deviance", "null_deviance", "pearson_chisq", "fitted_head"}
REFUSED = [name for name, case in CASES.items() if "error_mentions" in case["expect"]]


def allowed(case, key, name, expected):
    """R's own precision: glm is tightest, and the hard cases loosest."""
    kind = 2 if case["id"] in HARD else 0 if case["source"] == "stats::glm" else 1
    if key in ("loglik", "aic"):
        return (1 + (key == "aic")) * (1e-3 if "flags" in case else (1e-6, 1e-4, 1e-3)[kind])
    if key in ERRORS_OF:
        se = case["expect"].get(ERRORS_OF[key], {}).get(name)
        return se * (1e-4, 1e-3, 1e-2)[kind] if se else 1e-3
    if key in ERRORS_OF.values():
        return expected * (1e-4, 2e-3, 1e-2)[kind]
    if key in SCALES | SUMS:
        return abs(expected) * (1e-5 if kind == 0 else 2e-3 if key in SCALES else 1e-3)
    return 2e-3 * (key == "random_corr")


def entries(value):
    return value if isinstance(value, dict) else dict(enumerate(value if isinstance(value, list) else [value]))


@pytest.mark.parametrize("name", [name for name in CASES if name not in REFUSED])
def test_fit_equals_r(name):
    case, fit = CASES[name], fit_of(name)
    found = json.loads(json.dumps(fit.to_dict(), allow_nan=False)) | {"fitted_head": list(fit.fitted[:5])}
    if "flags" in case:
        assert fit.flags & {"singular", "dispersion_boundary"}
    else:
        assert fit.flags == set(case["expect"].get("flags", []))
    for key in case["expect"].keys() - {"flags", "no_flags"}:
        for entry, expected in entries(case["expect"][key]).items():
            close = pytest.approx(expected, rel=0, abs=allowed(case, key, entry, expected))
            assert entries(found[key])[entry] == close, (key, entry)
    assert all(text in " ".join(str(fit.summary()).split()) for text in fit.estimate.flags.values())


@pytest.mark.parametrize("name", REFUSED)
def test_refusal_names_the_cause(name):
    with pytest.raises(dp.DispersioError) as refusal:
        fit_of(name)
    assert all(word in str(refusal.value) for word in CASES[name]["expect"]["error_mentions"])
