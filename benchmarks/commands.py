"""Time whole commands, from the start of Python to its end."""

import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import tables
from features import FORMULA
from timing import header, row

SALAMANDERS = 'analyze salamanders "count ~ spp + mined + DOY + (1 | site)"'
LARGE = f'large.csv "{FORMULA}"'
# {run} makes a folder new each time. The first command fills the empty cache, which the others then use.
COMMANDS = {
    "analyze salamanders, first run ever": SALAMANDERS,
    "analyze salamanders": SALAMANDERS,
    "analyze salamanders --report": f"{SALAMANDERS} --report report.html",
    "analyze grouseticks": 'analyze grouseticks "TICKS ~ YEAR + cHEIGHT + (1 | BROOD) + (1 | LOCATION)"',
    "--help": "--help",
    "fit, 100,000 rows": f"fit {LARGE} --family nbinom2",
    "pairs, 100,000 rows": f"pairs {LARGE} habitat --family nbinom2",
    "predict, 100,000 rows": f"predict {LARGE} --family nbinom2 --out predicted.csv",
    "analyze, 100,000 rows": f"analyze {LARGE}",
    "study harrison2014": "study harrison2014 --out study{run}",
}


def time_commands(only):
    header("Command", "Seconds")
    with tempfile.TemporaryDirectory() as folder:
        tables.load("survey_100k").to_csv(Path(folder) / "large.csv", index=False)
        environment = os.environ | {"DISPERSIO_CACHE": str(Path(folder) / "cache")}
        for name in only or COMMANDS:
            times = []
            for run in range(1 if "first run" in name else 3):
                command = [sys.executable, "-m", "dispersio", *shlex.split(COMMANDS[name].format(run=run))]
                began = time.perf_counter()
                subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=True)
                times.append(time.perf_counter() - began)
            row(name, f"{statistics.median(times):.2f}")
