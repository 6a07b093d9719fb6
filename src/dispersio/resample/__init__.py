"""Replicates: their random streams, their chunks, where they run, and how many failed."""

from dispersio.resample.bootstrap import Replicates, Simulation, checked_replicates, parametric_bootstrap
from dispersio.resample.progress import progress
from dispersio.resample.running import core_count, run_in_order
from dispersio.resample.streams import resolve_seed, stream

__all__ = [
    "Replicates",
    "Simulation",
    "checked_replicates",
    "core_count",
    "parametric_bootstrap",
    "progress",
    "resolve_seed",
    "run_in_order",
    "stream",
]
