"""A progress bar on a terminal or in a notebook, for work that lasts long enough to need one."""

import contextlib
import importlib.util
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

_PATIENCE = 0.7  # seconds
_showing = threading.Lock()


def _is_watched() -> bool:
    in_notebook = "ipykernel" in sys.modules and importlib.util.find_spec("ipywidgets") is not None  # rich needs both
    return in_notebook or (sys.stderr is not None and sys.stderr.isatty())


@contextlib.contextmanager
def progress(label: str, total: int) -> Iterator[Callable[[int], None]]:
    """Gives a function to call with each amount done. One bar shows at a time."""
    began, done = time.monotonic(), 0
    bar: Any = None

    def advance(amount: int) -> None:
        nonlocal bar, done
        done += amount
        due = bar is None and time.monotonic() - began > _PATIENCE
        if due and _is_watched() and _showing.acquire(blocking=False):
            from rich.console import Console
            from rich.progress import Progress

            bar = Progress(console=Console(stderr=True), transient=True)
            bar.add_task(label, total=total)
            bar.start()
        if bar is not None:
            bar.update(bar.task_ids[0], completed=done)

    try:
        yield advance
    finally:
        if bar is not None:
            bar.stop()
            _showing.release()
