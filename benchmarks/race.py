"""Race dispersio against the peers that are installed, each in a process of its own."""

import contextlib
import importlib.util
import json
import os
import shutil
import signal
import statistics
import subprocess
import sys

import fitters
from timing import header, row, shown
from workloads import SUITES

SAME_MAXIMUM = 0.1  # a peer whose log-likelihood is further from ours has not made the same fit


def installed_peers():
    found = [name for name in fitters.PYTHON_FITTERS if name != "dispersio" and importlib.util.find_spec(name)]
    for package in fitters.R_FITTERS if shutil.which("Rscript") else ():
        probe = subprocess.run(["Rscript", "-e", f"library(jsonlite); library({package})"], capture_output=True)
        found += [package] * (probe.returncode == 0)
    return found


def measure(fitter, suite, name, limit):
    """Seconds and the log-likelihood, or the reason why there are none."""
    command = [sys.executable, fitters.__file__, fitter, suite, name]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, start_new_session=True) as run:
        try:
            output = run.communicate(timeout=limit)[0]
        except subprocess.TimeoutExpired:
            return f"over {limit:g} s"
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(run.pid, signal.SIGKILL)  # R is its child
    return "fails" if run.returncode else json.loads(output.strip().splitlines()[-1]) or "–"


def race(suite, only, peers, limit):
    peers, leads = installed_peers() if peers is None else peers, []
    header("ms per fit", "dispersio", *peers, "lead")
    for name in only or SUITES[suite]:
        ours, loglik = measure("dispersio", suite, name, 600)
        cells, fastest = [], None
        for result in (measure(peer, suite, name, limit) for peer in peers):
            if isinstance(result, str):
                cells.append(result)
            elif isinstance(result[1], float) and abs(result[1] - loglik) < SAME_MAXIMUM:
                cells.append(shown(result[0]))
                fastest = min(result[0], fastest or result[0])
            else:
                cells.append(f"{shown(result[0])} (another maximum)")
        leads += [fastest / ours] if fastest and fastest > 1e-3 else []
        row(f"`{name}`", shown(ours), *cells, f"{fastest / ours:.1f}" if fastest else "")
    if leads:
        print(
            f"\nGeometric mean of the {len(leads)} leads over peers above 1 ms: {statistics.geometric_mean(leads):.1f}"
        )
