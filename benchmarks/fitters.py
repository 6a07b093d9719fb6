"""Time one fitter on one workload, in this process: fitters.py FITTER SUITE WORKLOAD.

Each fitter gives a call that goes from a loaded frame to a fit with standard errors, and returns the log-likelihood.
It gives None for a model that it lacks.
"""

import json
import re
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from timing import median_seconds
from workloads import SUITES


def dispersio(work, frame):
    import dispersio as dp

    def call():
        fit = dp.fit(work.formula, frame, family=work.family, **work.options)
        return fit.loglik if fit.se.notna().all() else np.nan

    call()  # compiles, where that is still to do
    return call


def _plain(work, *also):
    """Whether it has no special term, and no option but these."""
    return work.options.keys() <= {"olre", "weights", *also} and not re.search(r"cbind|ar1", work.formula)


def glmm(work, frame):
    import glmm

    family = {"poisson": "poisson", "binomial": "binomial", "gaussian": "gaussian", "nbinom2": "negativebinomial"}
    if work.family not in family or not _plain(work, "reml"):
        return None
    trials = frame[work.options["weights"]].to_numpy(float) if "weights" in work.options else None
    quickest = {"anova_test": "Wald", "satterthwaite": False}
    return lambda: glmm.fit(frame, work.spelled_out, family[work.family], weights=trials, **quickest).loglik


def gpboost(work, frame):
    """It has no formulas, so it gets its arrays ready made."""
    import gpboost

    from dispersio.formula import build_design

    names = {"poisson": "poisson", "nbinom1": "negative_binomial_1", "nbinom2": "negative_binomial"}
    names["binomial"] = "binomial_logit" if "weights" in work.options else "bernoulli_logit"
    intercepts_only = work.groups and work.spelled_out.count("(1 |") == len(work.groups)
    if (
        work.family not in names
        or not (_plain(work, "zi") and intercepts_only)
        or work.options.get("zi", "~ 1") != "~ 1"
    ):
        return None
    design = build_design(work.spelled_out, frame, weights=work.options.get("weights"))
    likelihood = "zero_inflated_" * ("zi" in work.options) + names[work.family]
    codes, matrix = np.array([term.codes for term in design.mean.random]).T, design.mean.matrix.T.copy()

    def call():
        model = gpboost.GPModel(likelihood, codes, weights=design.weights, matrix_inversion_method="cholesky")
        model.fit(design.response.values, matrix, {"delta_rel_conv": 1e-9}, design.mean.offset)  # looser stops short
        model.get_coef(std_err=True)
        return -model.get_current_neg_log_likelihood()

    return call


def pyfixest(work, frame):
    import pyfixest

    if work.groups or work.family != "poisson" or work.options:
        return None
    means = pyfixest.fepois(work.formula, frame, vcov="iid").predict(type="response")
    loglik = float(stats.poisson.logpmf(frame[work.formula.split()[0]], means).sum())
    return lambda: pyfixest.fepois(work.formula, frame, vcov="iid", copy_data=False, lean=True) and loglik


def in_r(package, work, frame):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        frame.to_csv(path, index=False)
        factors = [name for name in frame if isinstance(frame[name].dtype, pd.CategoricalDtype)]
        job = work.options | {"formula": work.spelled_out, "family": work.family, "factors": factors, "path": str(path)}
        command = ["Rscript", Path(__file__).with_suffix(".R"), package, json.dumps(job)]
        print(subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout)


PYTHON_FITTERS = {fitter.__name__: fitter for fitter in (dispersio, glmm, gpboost, pyfixest)}
R_FITTERS = ("lme4", "glmmTMB")

if __name__ == "__main__":
    fitter, suite, name = sys.argv[1:]
    work = SUITES[suite][name]
    warnings.simplefilter("ignore")
    if fitter in R_FITTERS:
        in_r(fitter, work, work.frame())
    else:
        call = PYTHON_FITTERS[fitter](work, work.frame())
        print(json.dumps(call and median_seconds(call)))
