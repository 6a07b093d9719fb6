"""Run pieces of work on all cores, or on the user's executor, and take their results in order."""

import collections
import contextlib
import functools
import os
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import Any, TypeVar

Piece = TypeVar("Piece")
Result = TypeVar("Result")

_THREAD_NAME = "dispersio"
_AHEAD_ON_EXECUTORS = 64


def core_count() -> int:
    """The cores that this process may use, or DISPERSIO_THREADS."""
    if (chosen := os.environ.get("DISPERSIO_THREADS", "")).isdigit() and int(chosen):
        return int(chosen)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@functools.cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


class _OneBlasThread:
    """BLAS threads would compete with ours, and their number would change the rounding. The limit is process-wide."""

    def __init__(self) -> None:
        self._lock, self._users = threading.Lock(), 0

    @contextlib.contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._users:
                self._limit = _blas().limit(limits=1, user_api="blas")
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._limit.restore_original_limits()


one_blas_thread = _OneBlasThread()


def run_in_order(
    task: Callable[[Piece], Result], pieces: Iterable[Piece], executor: Executor | None = None
) -> Generator[Result, None, None]:
    """Closing the generator, as an error or Ctrl-C does, cancels the pieces that have not begun.

    Work that is already on one of our threads stays there.
    """
    if executor is not None:
        yield from _submit_in_order(executor, task, pieces, _AHEAD_ON_EXECUTORS)
        return
    workers = core_count()
    with one_blas_thread():
        if workers == 1 or threading.current_thread().name.startswith(_THREAD_NAME):
            yield from map(task, pieces)
            return
        pool = ThreadPoolExecutor(workers, _THREAD_NAME)
        try:
            yield from _submit_in_order(pool, task, pieces, 4 * workers)
        finally:
            pool.shutdown(wait=False)


def _submit_in_order(
    executor: Executor, task: Callable[[Piece], Result], pieces: Iterable[Piece], ahead: int
) -> Iterator[Result]:
    waiting: collections.deque[Future[Result]] = collections.deque()
    try:
        for piece in pieces:
            waiting.append(executor.submit(task, piece))
            if len(waiting) >= ahead:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        for future in waiting:
            future.cancel()
