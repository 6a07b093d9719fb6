"""The cache of compiled code, tried on one small kernel in a copy of the package."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import dispersio

PROGRAM = """
import numpy as np
from dispersio.compiled.memory import address
from dispersio.families import planes
from dispersio.families.poisson import poisson_density
block = np.zeros(planes.FULL_BLOCK)
poisson_density(address(block), 1, 0)
print(block[planes.LOGLIK])
"""


@pytest.fixture
def package(tmp_path):
    return shutil.copytree(Path(dispersio.__file__).parent, tmp_path / "site" / "dispersio")


def start(package, cache):
    settings = {"PYTHONPATH": str(package.parent), "DISPERSIO_CACHE": str(cache), "PYTHONDONTWRITEBYTECODE": "1"}
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "-c", PROGRAM], env=os.environ | settings, **streams)


def test_two_first_runs_then_a_quiet_one_then_an_upgrade(package, tmp_path):
    cache, before = tmp_path / "cache", set(package.rglob("*"))
    firsts = [run.communicate() for run in (start(package, cache), start(package, cache))]
    assert [out for out, _ in firsts] == ["-1.0\n"] * 2
    assert max(errors.count("compiling") for _, errors in firsts) == 1
    assert start(package, cache).communicate() == ("-1.0\n", "")
    assert set(package.rglob("*")) == before

    imported = package / "compiled" / "elementary.py"
    imported.write_text(imported.read_text("utf-8").replace("small + scale, ", "small + 2 * scale, "), "utf-8")
    assert start(package, cache).communicate()[0] == "-2.0\n"


def test_no_writable_cache(package, tmp_path):
    (tmp_path / "file").touch()
    out, errors = start(package, tmp_path / "file" / "cache").communicate()
    assert out == "-1.0\n"
    assert "DISPERSIO_CACHE" in errors


def test_a_damaged_cache_is_compiled_again(package, tmp_path):
    cache = tmp_path / "cache"
    start(package, cache).communicate()
    for path in cache.rglob("*.*"):
        path.write_bytes(path.read_bytes()[:40])
    assert start(package, cache).communicate()[0] == "-1.0\n"
    assert start(package, cache).communicate() == ("-1.0\n", "")
