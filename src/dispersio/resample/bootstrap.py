"""The parametric bootstrap: simulate from an estimate, and take a statistic of each new response."""

import contextlib
import numbers
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np

from dispersio.arrays import Floats
from dispersio.errors import DispersioError
from dispersio.model import Estimate, Refits, Refitter
from dispersio.resample.progress import progress
from dispersio.resample.running import run_in_order
from dispersio.resample.streams import stream

MOST_REPLICATES = 1_000_000
_CHUNK_ROWS, _LARGEST_CHUNK = 16_000, 25


@dataclass(frozen=True)
class Replicates:
    values: Floats  # (replicate, ...) for those that worked
    failed: int
    seed: int


class Simulation:
    """One chunk's work, which any executor can run: draw from `truth`, refit each of `models`, apply `statistic`.

    The statistic takes one `Refits` for each model, and returns an array with a row for each response.
    """

    def __init__(self, truth: Estimate, statistic: Callable[..., Floats], models: Iterable[Estimate] = ()) -> None:
        self.truth, self.statistic, self.models = truth, statistic, tuple(models) or (truth,)
        self._local = threading.local()

    def __reduce__(self) -> tuple[Any, ...]:
        return Simulation, (self.truth, self.statistic, self.models)

    def __call__(self, chunk: tuple[int, int, int]) -> tuple[Floats, int]:
        seed, number, count = chunk
        if not hasattr(self._local, "refitters"):
            self._local.refitters = [Refitter(model, keep_limits=model is self.truth) for model in self.models]
        responses = self.truth.simulate(stream(seed, number), count)
        refits: list[Refits] = [refitter(responses) for refitter in self._local.refitters]
        worked = np.logical_and.reduce([found.converged for found in refits])
        return np.asarray(self.statistic(*refits))[worked], count - int(worked.sum())


def checked_replicates(replicates: int, least: int = 1) -> int:
    if (
        isinstance(replicates, bool)
        or not isinstance(replicates, numbers.Integral)
        or not least <= replicates <= MOST_REPLICATES
    ):
        raise DispersioError(f"replicates is a whole number from {least} to {MOST_REPLICATES:,}; not {replicates!r}.")
    return int(replicates)


def chunks_of(replicates: int, rows: int, seed: int) -> Iterator[tuple[int, int, int]]:
    """Each chunk's seed, number and size. No worker has a say in them, so a seed gives the same values on any."""
    size = max(1, min(_CHUNK_ROWS // rows, _LARGEST_CHUNK))
    for number, first in enumerate(range(0, replicates, size)):
        yield seed, number, min(size, replicates - first)


def parametric_bootstrap(
    simulation: Simulation,
    replicates: int,
    seed: int,
    executor: Executor | None = None,
    enough: Callable[[Floats], bool] | None = None,
) -> Replicates:
    """`enough` sees the values so far after each chunk, in order, and can end the run early."""
    chunks = chunks_of(checked_replicates(replicates), simulation.truth.nobs, seed)
    values, failed = [], 0
    with (
        progress("Refitting", replicates) as advance,
        contextlib.closing(run_in_order(simulation, chunks, executor)) as results,
    ):
        for found, failures in results:
            values.append(found)
            failed += failures
            advance(len(found) + failures)
            if enough is not None and enough(np.concatenate(values)):
                break
    if not sum(map(len, values)):
        raise DispersioError(f"All {failed} refits to simulated responses failed. Simplify the model.")
    return Replicates(np.concatenate(values), failed, seed)
