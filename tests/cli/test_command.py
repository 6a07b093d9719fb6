import json
import os
import subprocess
import sys

import pytest

import dispersio as dp

COMMAND = [sys.executable, "-m", "dispersio"]
FORMULA = "count ~ mined + (1 | site)"


def run(*arguments, stdin=None, **environment):
    return subprocess.run([*COMMAND, *arguments], input=stdin, capture_output=True, env=os.environ | environment)


def test_standard_input_gives_the_librarys_json():
    data = dp.dataset("salamanders")
    saved = data.to_csv(sep=";", decimal=",").encode("utf-16")
    done = run("fit", "-", FORMULA, "--family", "nbinom2", "--levels", "mined=yes,no", "--json", stdin=saved)
    expected = dp.fit(
        FORMULA, data.assign(mined=data.mined.astype("category").cat.set_categories(["yes", "no"])), family="nbinom2"
    )
    assert json.loads(done.stdout)["coef"] == pytest.approx(expected.to_dict()["coef"])


@pytest.mark.parametrize(
    ("arguments", "word"),
    [
        (["salamanders", "count ~ mind"], b"mined"),
        (["absent.csv", FORMULA], b"absent.csv"),
        (["salamanders"], b"FORMULA"),
    ],
)
def test_bad_input_exits_with_one_message(arguments, word):
    done = run("fit", *arguments)
    assert (done.returncode, done.stdout) == (2, b"")
    assert word in done.stderr
    assert b"Traceback" not in done.stderr


def test_a_console_that_is_not_utf8():
    done = run("analyze", "salamanders", FORMULA, PYTHONIOENCODING="ascii")
    assert done.returncode == 0
    assert b"mined" in done.stdout


def test_a_closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*COMMAND, "fit", "salamanders", FORMULA], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert b"Error" not in done.stderr


def test_help_loads_no_numerical_library():
    done = run("--help", PYTHONPROFILEIMPORTTIME="1")
    assert b"analyze" in done.stdout
    assert b"numpy" not in done.stderr
