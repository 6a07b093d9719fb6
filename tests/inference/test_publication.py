import re
import xml.etree.ElementTree as ET

import numpy as np
import pytest
from answers import fit_of
from numpy.testing import assert_allclose

import dispersio as dp

AWKWARD = r"a|b_<i>&%\x*"


def markdown_rows(text):
    cells = ([cell.strip() for cell in re.split(r"(?<!\\)\|", line)[1:-1]] for line in text.splitlines())
    return {row[0]: row[1:] for row in cells if row}


def test_the_frame_holds_each_fit_s_own_numbers():
    fits = {"plain": fit_of("par_naive"), "olre": fit_of("par_olre")}
    frame = dp.model_table(fits, "frame").set_index(["model", "term"])
    for name, fit in fits.items():
        own = frame.loc[name, "estimate"]
        assert_allclose(frame.loc[name, "size"][["estimate", "se"]].tolist(), [fit.coef["size"], fit.se["size"]])
        assert own["Dispersion ratio"] == fit.dispersion(seed=1).ratio
        assert own["SD pop"] == fit.to_dict()["random_sd"]["pop|(Intercept)"]
        assert own["AIC"] == fit.aic
    assert own["Marginal R²"] == fit.r2().marginal
    assert next(note for note in frame.attrs["notes"] if "Overdispersed" in note).startswith("plain:")


def test_markdown_leaves_a_gap_where_a_fit_lacks_a_term():
    rows = markdown_rows(dp.model_table([fit_of("gala_area"), fit_of("gala_quasipoisson")]))
    assert rows[""] == ["Model 1", "Model 2"]
    assert rows["log(Nearest)"] == ["", "-0.0613 (0.0407)"]
    assert (rows["Dispersion ratio"][1], rows["AIC"][1], rows["Observations"]) == ("3.70", "", ["30", "30"])


def test_ratios_with_intervals_and_stars():
    fit = fit_of("gala_area")
    rows = markdown_rows(dp.model_table(fit, ratios=True, uncertainty="interval", stars=True))
    assert rows["log(Area)"] == [r"{:.2f}\*\*\* [{:.2f}, {:.2f}]".format(*np.exp(fit.confint().loc["log(Area)"]))]


def test_names_stay_text_in_every_format():
    fits = {AWKWARD: fit_of("gala_area")}
    assert markdown_rows(dp.model_table(fits))[""] == [r"a\|b\_&lt;i&gt;&amp;%\\x\*"]
    assert ET.fromstring(dp.model_table(fits, "html")).findall("thead/tr/th")[1].text == AWKWARD
    latex = dp.model_table(fits, "latex")
    assert r" & a\textbar{}b\_\textless{}i\textgreater{}\&\%\textbackslash{}x{*} \\" in latex
    assert latex.isascii()


def test_awkward_fits_keep_their_column_and_say_why():
    text = dp.model_table({name: fit_of(name) for name in ("separation-by-combination", "sleep_slopes_reml")})
    assert markdown_rows(text)["mass"] == ["Inf", ""]
    assert all(words in text for words in ("No R²", "REML", "cannot be compared"))


@pytest.mark.parametrize(
    ("options", "message"),
    [({"format": "word"}, "format is"), ({"ratios": True}, "not ratios"), ({"digits": 0}, "digits")],
)
def test_refusals(options, message):
    with pytest.raises(dp.DispersioError, match=message):
        dp.model_table(fit_of("sleep_slopes_ml"), **options)
