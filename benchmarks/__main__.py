"""Time dispersio: python benchmarks fits|shapes|families|features|commands|scaling. Use an idle machine."""

import argparse
import os

from workloads import SUITES

parser = argparse.ArgumentParser(prog="python benchmarks", description=__doc__)
parser.add_argument("suite", choices=[*SUITES, "features", "commands", "scaling"])
parser.add_argument("--only", nargs="+", help="rows of the suite, by name")
parser.add_argument("--peers", nargs="*", help="default: those installed of glmm, gpboost, pyfixest, lme4, glmmTMB")
parser.add_argument("--cores", type=int, help="keep every fitter to this many cores (Linux)")
parser.add_argument("--limit", type=float, default=120, help="seconds for one peer on one row")
given = parser.parse_args()
if given.cores:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: given.cores])

if given.suite in SUITES:
    from race import race

    race(given.suite, given.only, given.peers, given.limit)
elif given.suite == "features":
    from features import time_features

    time_features(given.only)
elif given.suite == "scaling":
    from scaling import time_scaling

    time_scaling()
else:
    from commands import time_commands

    time_commands(given.only)
