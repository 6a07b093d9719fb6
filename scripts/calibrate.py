"""How often `analyze` is right, on the design of Harrison (2014): calibrate.py [DATA SETS FOR EACH ROW]."""

import math
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np

import dispersio as dp

SLOPE = 0.1
DESIGN = {
    "groups": 10,
    "group_size": 50,
    "predictors": {"size": {"mean": 30, "sd": 4}},
    "intercept": -0.5,
    "slope": SLOPE,
    "group_sd": 0.5,
}
SMALL = {"groups": 8, "group_size": 5}
TRUTHS = {
    "Poisson": ("none", {}),
    "Poisson, 100 groups of 3": ("none", {"groups": 100, "group_size": 3}),
    "Poisson, mean near 1": ("none", {"intercept": -3.2}),
    "Noise of SD 0.6": ("noise", {"noise": 0.6}),
    "Theta 2": ("aggregation", {"aggregation": 2}),
    "10% extra zeros": ("zero_inflation", {"zero_inflation": 0.1}),
    "30% extra zeros": ("zero_inflation", {"zero_inflation": 0.3}),
    "40 rows: Poisson": ("none", SMALL),
    "40 rows: noise of SD 0.6": ("noise", SMALL | {"noise": 0.6}),
    "40 rows: theta 2": ("aggregation", SMALL | {"aggregation": 2}),
    "40 rows: 30% extra zeros": ("zero_inflation", SMALL | {"zero_inflation": 0.3}),
}


def outcome(truth, seed):
    """Whether the source is named, or plausible; whether the interval covers the slope; whether there is a hint."""
    source, settings = TRUTHS[truth]
    data = dp.generate(seed=seed, **DESIGN | settings)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", dp.DispersioWarning)
        analysis = dp.analyze(data.attrs["formula"], data, seed=seed)
    lower, upper = analysis.recommended.confint().loc["size", ["lower", "upper"]]
    covered = lower <= SLOPE <= upper
    return analysis.source == source, source in analysis.plausible_sources, covered, bool(analysis.hints.found)


def main(count=500):
    print("| Truth | Named as the source | Among the plausible | Interval covers the slope | False hint |")
    print("|---|---|---|---|---|")
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        for truth in TRUTHS:
            rates = np.mean(list(pool.map(outcome, [truth] * count, range(count), chunksize=10)), axis=0)
            print("|", " | ".join([truth, *(f"{rate:.1%}" for rate in rates)]), "|", flush=True)
    print(f"\nA rate near 95% has a Monte Carlo error of {math.sqrt(0.95 * 0.05 / count):.1%}.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
