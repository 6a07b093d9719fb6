"""Runs a plan, and keeps each chunk as it arrives."""

import contextlib
from concurrent.futures import Executor

import numpy as np

from dispersio.arrays import Floats
from dispersio.errors import DispersioError
from dispersio.resample import progress, run_in_order
from dispersio.studies.folder import Folder
from dispersio.studies.measuring import FIELDS, run_chunk
from dispersio.studies.plan import Plan, rehearse
from dispersio.studies.results import Results, tabulate
from dispersio.studies.workers import local_workers


def run_study(plan: Plan, folder: Folder | None, executor: Executor | None) -> Results:
    if executor is not None and not callable(getattr(executor, "submit", None)):
        raise DispersioError("executor is a concurrent.futures.Executor, such as a Dask client's get_executor().")
    if folder:
        folder.refuse_another(plan.settings)
    values = {cell: np.empty((plan.replicates, len(cell.models), len(FIELDS))) for cell in plan.cells}
    pending = []
    for cell, replicates in plan.chunks():
        if folder and folder.record and (stored := folder.load(cell, replicates)) is not None:
            values[cell][replicates.start : replicates.stop] = stored
        else:
            pending.append((cell, replicates))

    total, left = plan.replicates * len(plan.cells), sum(len(replicates) for _, replicates in pending)
    seconds = rehearse(plan) * left / total if pending else 0.0
    if folder:
        folder.claim(plan.settings)
    with contextlib.ExitStack() as stack:
        executor = executor or stack.enter_context(local_workers(seconds, len(pending)))
        advance = stack.enter_context(progress("Simulating", total))
        advance(total - left)
        arriving = run_in_order(run_chunk, pending, executor) if executor else (run_chunk(chunk) for chunk in pending)
        found: Floats
        for (cell, replicates), found in zip(pending, stack.enter_context(contextlib.closing(arriving)), strict=True):
            values[cell][replicates.start : replicates.stop] = found
            if folder:
                folder.store(cell, replicates, found)
            advance(len(replicates))
    results = tabulate(plan, values)
    if folder:
        folder.finish(results.replicates, results.summary)
    return results
