"""Fit many small random models, of every family, and count what goes wrong: random_models.py [COUNT] [FIRST SEED]."""

import collections
import faulthandler
import json
import math
import sys
import time
import warnings

import numpy as np
import pandas as pd
from scipy import special

import dispersio as dp
from dispersio.families.registry import FAMILIES

FIXED = ["1", "x", "x + f", "x + f", "x * f", "x + I(x^2)"]
RANDOM = [
    "",
    "(1 | g)",
    "(1 | g)",
    "(1 | g)",
    "(x | g)",
    "(x || g)",
    "(1 | g) + (1 | h)",
    "(1 | g/h)",
    "ar1(t + 0 | g)",
]
HANG_SECONDS = 60


def random_model(seed):
    """A formula, a table and options: sparse counts, 3 to 10 unbalanced groups, and often a wrong family."""
    rng = np.random.default_rng(seed)
    family = list(FAMILIES.values())[seed % len(FAMILIES)]
    sizes = rng.integers(2, 14, rng.integers(3, 11))
    g = np.repeat(np.arange(len(sizes)), sizes)
    n = len(g)
    x, f, h = rng.normal(size=n), rng.integers(rng.integers(2, 4), size=n), rng.integers(3, size=n)
    eta = rng.uniform(-1.5, 1.5) + rng.normal(0, 0.5) * x + rng.normal(0, 0.5, 3)[f]
    eta += rng.normal(0, rng.choice([0, 0.3, 1]), len(sizes))[g] + rng.normal(0, rng.choice([0, 0, 0.5]), n)
    trials = rng.integers(1, 12, n).astype(float) if family.has_trials else np.ones(n)
    mean = {"log": np.exp, "logit": special.expit, "identity": np.asarray}[family.scale](eta)
    centre = 2.0 if family.scale == "logit" else -0.5 if family.name in ("gamma", "tweedie") else 0.3
    shapes = tuple(shape.value(np.array(rng.normal(centre, 0.5))) for shape in family.shapes)
    y = family.draw(rng, mean, trials, shapes)

    options = {"family": family.name}
    random = "" if family.quasi else rng.choice(RANDOM)
    if not family.quasi and family.support != "real" and rng.random() < 0.3:
        options["zi"] = rng.choice(["~ 1", "~ 1", "~ x", "~ f", "~ (1 | g)"])
        y = y * (rng.random(n) > rng.choice([0, 0.3]))
    if family.name in ("poisson", "binomial") and rng.random() < 0.3:
        options |= {"olre": True, "quadrature": rng.choice([None, 15])}
    elif random == "(1 | g)" and "zi" not in options and rng.random() < 0.2:
        options["quadrature"] = 9
    elif family.name == "gaussian":
        options["reml"] = bool(rng.random() < 0.5)
    if family.shapes and rng.random() < 0.1:
        options["dispersion"] = "~ f"
    if family.has_trials:
        options["link"] = rng.choice(["logit", "logit", "probit", "cloglog"])
    time_step = np.concatenate([np.arange(size) for size in sizes])
    table = pd.DataFrame({"y": y, "n": trials, "x": x, "f": np.array(list("abc"))[f], "g": g, "h": h, "t": time_step})
    response = "cbind(y, n - y)" if family.has_trials else "y"
    return f"{response} ~ {' + '.join(filter(None, [rng.choice(FIXED), random]))}", table, options


def outcome(seed):
    """Fitted, refused, not converged, or with an unflagged NaN. Crashes and NumPy's warnings are raised."""
    formula, table, options = random_model(seed)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", dp.DispersioWarning)
        try:
            fit = dp.fit(formula, table, **options)
        except dp.DispersioError as error:
            return "refused: no maximum" if "no maximum" in str(error) else "refused"
        json.dumps(fit.to_dict(), allow_nan=False)
        fit.summary()
    if "not_converged" in fit.flags:
        return "not_converged"
    whole = np.isfinite([*fit.coef, *fit.se]).all() or fit.flags & {
        "separation",
        "rank_deficient",
        "dispersion_boundary",
    }
    likelihood = math.isfinite(fit.loglik) or FAMILIES[fit.family].quasi
    if not (whole and likelihood and np.isfinite(fit.fitted).all()):
        return "unflagged NaN"
    return "fitted, with clipped curvature" if fit.estimate.model.clipped else "fitted"


def main(count=10_000, first=0):
    outcomes, slowest = collections.defaultdict(list), 0.0
    for seed in range(first, first + count):
        faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)
        began = time.process_time()
        try:
            outcomes[outcome(seed)].append(seed)
        except Exception as error:
            outcomes[f"crashed: {error!r}"].append(seed)
        slowest = max(slowest, (time.process_time() - began) * (seed >= first + 500))  # the first ones compile
    faulthandler.cancel_dump_traceback_later()
    for name, seeds in sorted(outcomes.items()):
        print(f"{len(seeds):6} {name}", "" if name.startswith(("fitted", "refused")) else f"(seeds {seeds[:20]})")
    print(f"slowest: {slowest:.2f} s")
    faults = [name for name in outcomes if not name.startswith(("fitted", "refused", "not_converged"))]
    return bool(faults) or len(outcomes["not_converged"]) > count / 1000


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
