"""How time and memory grow with the rows, and how time falls with the cores."""

import os
import resource
import statistics
import time
import warnings
from concurrent.futures import ProcessPoolExecutor

from timing import header, row
from workloads import FITS

import dispersio as dp


def fitter(name):
    work = FITS[name]
    frame = work.frame()
    return lambda: dp.fit(work.formula, frame, family=work.family, **work.options)


def seconds(call):
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def ratio(slow, quick, rounds=7):
    """The two take turns, so that a machine whose speed drifts treats them alike."""
    slow(), quick()
    return f"{statistics.median(seconds(slow) / seconds(quick) for _ in range(rounds)):.2f}"


def on_threads(count, call):
    def run():
        os.environ["DISPERSIO_THREADS"] = str(count)
        call()

    return run


def busy(count):
    return sum(range(count))


def time_scaling():
    warnings.simplefilter("ignore", dp.DispersioWarning)
    header("Measure", "Value")
    row("Time of `nested_1m` over `nested_100k`", ratio(fitter("nested_1m"), fitter("nested_100k")))
    row("Peak MB by then, with the tables (Linux)", f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3:,.0f}")
    fit = fitter("hosts")()
    calls = {
        "2,500 bootstrap refits": lambda: fit.dispersion(replicates=2500, seed=1),
        "a study of 6,000 fits": lambda: dp.study(
            groups=10,
            group_size=50,
            noise=0.5,
            models=["naive", "olre"],
            replicates=3000,
            false_positives=False,
            seed=1,
        ),
    }
    for name, call in calls.items():
        row(f"One core over two: {name}", ratio(on_threads(1, call), on_threads(2, call), 3))
    with ProcessPoolExecutor(2) as pool:
        work = [20_000_000] * 2
        apart = ratio(lambda: list(map(busy, work)), lambda: list(pool.map(busy, work)))
    row("One core over two: two independent loops, which is the machine's own limit", apart)
