"""Worker processes. A small fit spends much of its time in Python, so threads would wait for each other."""

import contextlib
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor, ProcessPoolExecutor
from typing import Any

from dispersio.errors import DispersioError
from dispersio.resample import core_count
from dispersio.tables.wording import listing
from dispersio.version import VERSION

# Seconds of work below which workers do not repay their start.
_WORTH_FORKING, _WORTH_SPAWNING = 0.25, 4.0
_ONE_THREAD = dict.fromkeys(("DISPERSIO_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS"), "1")


@contextlib.contextmanager
def local_workers(seconds: float, pieces: int) -> Iterator[Executor | None]:
    """A pool for so much work, or None where it is quicker to do it here.

    A fork starts at once with the engine loaded, but is safe only on Linux and from a lone thread. Elsewhere, as in a
    notebook, loky starts fresh interpreters, which do not run the user's script again.
    """
    count = min(core_count(), pieces, 61 if sys.platform == "win32" else pieces)
    can_fork = sys.platform == "linux" and threading.active_count() == 1
    worthwhile = seconds > (_WORTH_FORKING if can_fork else _WORTH_SPAWNING)
    if count < 2 or not worthwhile or multiprocessing.current_process().daemon:
        yield None
        return
    lifeline, held = multiprocessing.Pipe(duplex=False)
    pool: Executor
    if can_fork:
        pool = ProcessPoolExecutor(count, multiprocessing.get_context("fork"), _start, (lifeline, held))
    else:
        import loky

        pool = loky.ProcessPoolExecutor(count, initializer=_start, initargs=(lifeline, None), env=_ONE_THREAD)
    try:
        yield pool
    except BrokenExecutor:
        raise DispersioError(
            "A worker process was killed, perhaps for lack of memory. Run the study again to resume it; the "
            "environment variable DISPERSIO_THREADS sets the number of workers."
        ) from None
    finally:
        with lifeline, held:
            pool.shutdown()


def _start(lifeline: Any, inherited: Any) -> None:
    """Ctrl-C is for the parent to handle. The lifeline closes when the parent ends, however that happens."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.environ.update(_ONE_THREAD)
    if inherited is not None:
        inherited.close()
    threading.Thread(target=_end_with_parent, args=(lifeline,), daemon=True).start()


def _end_with_parent(lifeline: Any) -> None:
    with contextlib.suppress(EOFError, OSError):
        lifeline.recv()
    os._exit(1)


@contextlib.contextmanager
def cluster(address: str) -> Iterator[Executor]:
    """The workers of a Dask scheduler."""
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise DispersioError('A scheduler needs Dask. Install it with: pip install "dispersio[cluster]"') from None
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise DispersioError(
            f"Cannot reach the Dask scheduler {address!r}: {error}. Its address looks like tcp://host:8786."
        ) from None
    with client:
        versions = client.run(lambda: __import__("dispersio").__version__, on_error="return")
        if unlike := [worker for worker, version in versions.items() if version != VERSION]:
            raise DispersioError(f"Install dispersio {VERSION} on the Dask workers {listing(unlike)}.")
        if not versions:
            print("Waiting for a worker to join the scheduler.", file=sys.stderr)
        try:
            yield client.get_executor(pure=False)
        except (KilledWorker, CancelledError) as error:
            raise DispersioError(
                f"The cluster lost part of the work ({type(error).__name__}). Run the same command to resume."
            ) from None
