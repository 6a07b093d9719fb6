"""The same files from any workers, and after any interruption."""

import errno
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import psutil
import pytest

import dispersio as dp
from dispersio.studies import running

STUDY = """
replicates = 50
seed = 4
models = ["naive"]
[design]
slope = 0.2
noise = { from = 0, to = 0.7, steps = 8 }
"""
CHUNKS = 16


def files(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def finished(folder):
    return len(list(folder.glob("chunks/*.npy")))


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def start(*arguments):
    environment = os.environ | {"DISPERSIO_THREADS": "2"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, *arguments], env=environment, start_new_session=True, **pipes)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    path = tmp_path_factory.mktemp("source") / "study.toml"
    path.write_text(STUDY)
    return path


@pytest.fixture(scope="module")
def unbroken(source):
    with ThreadPoolExecutor(1) as alone:
        dp.study(source, out=source.with_name("unbroken"), executor=alone)
    return files(source.with_name("unbroken"))


@pytest.mark.skipif(sys.platform == "win32", reason="it sends POSIX signals")
@pytest.mark.parametrize("how", ["kill", "ctrl-c"])
def test_a_stopped_run_leaves_no_workers_and_resumes(how, source, unbroken, tmp_path):
    process = start("-m", "dispersio", "study", source, "--out", tmp_path)
    wait_for(lambda: finished(tmp_path) or process.poll() is not None)
    workers = psutil.Process(process.pid).children()
    process.kill() if how == "kill" else os.killpg(process.pid, signal.SIGINT)
    errors = process.communicate(timeout=60)[1]  # the workers hold these pipes too, so they have ended
    assert len(workers) >= 2 or sys.platform != "linux"
    assert how == "kill" or (process.returncode, errors) == (130, "Stopped. Run the same command to resume.\n")
    assert 0 < finished(tmp_path) < CHUNKS
    dp.study(source, out=tmp_path)
    assert files(tmp_path) == unbroken


@pytest.mark.parametrize("writes", [0, 9, CHUNKS + 2])
def test_a_full_disk_is_reported_and_the_run_resumes(writes, source, unbroken, tmp_path, monkeypatch):
    room = iter(range(writes))

    def flush(_):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch, pytest.raises(dp.DispersioError, match="No space"):
        patch.setattr(os, "fsync", flush)
        dp.study(source, out=tmp_path)
    assert all(content == unbroken[name] for name, content in files(tmp_path).items())
    dp.study(source, out=tmp_path)
    assert files(tmp_path) == unbroken


def copy(content, folder):
    (folder / "chunks").mkdir()
    for name, data in content.items():
        (folder / name).write_bytes(data)


def test_only_missing_and_damaged_chunks_run_again(source, unbroken, tmp_path, monkeypatch):
    copy(unbroken | {"chunks/1-2-1.npy": b"", "chunks/1-3-26.npy": unbroken["chunks/1-3-26.npy"][:200]}, tmp_path)
    ran, run_chunk = [], running.run_chunk
    monkeypatch.setattr(running, "run_chunk", lambda chunk: ran.append(chunk[0].level) or run_chunk(chunk))
    with ThreadPoolExecutor(2) as pool:
        dp.study(source, out=tmp_path, executor=pool)
    assert sorted(ran) == [2, 3]
    assert files(tmp_path) == unbroken


@pytest.mark.parametrize("change", [{"seed": 5}, {"replicates": 51}, {"group_sd": 0.4}, {"models": ["olre"]}])
def test_another_study_is_refused_and_left_alone(change, source, unbroken, tmp_path):
    copy(unbroken, tmp_path)
    with pytest.raises(dp.DispersioError, match="another study"):
        dp.study(source, out=tmp_path, **change)
    assert files(tmp_path) == unbroken


@pytest.mark.parametrize("name", ["summary.csv", "replicates.csv", "report.html", "study.json", "chunks"])
def test_other_files_by_our_names_are_refused_and_left_alone(name, source, tmp_path):
    (tmp_path / name).write_text("{}")
    with pytest.raises(dp.DispersioError, match=name):
        dp.study(source, out=tmp_path)
    assert files(tmp_path) == {name: b"{}"}


def test_a_study_without_a_seed_resumes_with_that_of_its_folder(tmp_path):
    first, second = (dp.study(models=["naive"], replicates=2, out=tmp_path) for _ in range(2))
    assert first.seed == second.seed


def test_fresh_workers_do_not_run_an_unguarded_script_again(source, unbroken, tmp_path):
    """A second thread, as a notebook has, rules out a fork."""
    script = tmp_path / "script.py"
    script.write_text(
        "import sys, threading, dispersio as dp\n"
        "from dispersio.studies import workers\n"
        "print('began')\n"
        "workers._WORTH_SPAWNING = 0\n"
        "threading.Thread(target=threading.Event().wait, daemon=True).start()\n"
        "dp.study(sys.argv[1], out=sys.argv[2])\n"
        "print('loky' in sys.modules)\n"
    )
    assert start(script, source, tmp_path / "out").communicate(timeout=120) == ("began\nTrue\n", "")
    assert files(tmp_path / "out") == unbroken


def test_a_cluster_that_loses_a_worker_gives_the_same_results(source, unbroken, tmp_path):
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": None}
    local["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **local) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        victim = psutil.Process(cluster.workers[0].pid)
        process = start("-m", "dispersio", "study", source, "--out", tmp_path, "--scheduler", cluster.scheduler_address)
        wait_for(lambda: finished(tmp_path) >= CHUNKS // 4 or process.poll() is not None)
        victim.kill()
        done = finished(tmp_path)
        errors = process.communicate(timeout=120)[1]
        assert process.returncode == 0, errors
        assert done < CHUNKS
        assert files(tmp_path) == unbroken

        fit, executor = dp.fit("count ~ x + (1 | group)", dp.generate(noise=0.2, seed=1)), client.get_executor()
        there, here = (fit.dispersion(replicates=100, seed=1, executor=chosen) for chosen in (executor, None))
        assert there.simulated.tolist() == here.simulated.tolist()
        there, here = (
            dp.power(fit, groups=[5, 9], noise=0.2, replicates=3, seed=1, executor=e) for e in (executor, None)
        )
        pd.testing.assert_frame_equal(there.replicates, here.replicates, check_exact=True)
