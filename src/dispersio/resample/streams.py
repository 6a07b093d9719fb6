"""Random streams that depend on a seed and a place in the work, and never on which worker gets there."""

import numbers
import secrets

import numpy as np

from dispersio.errors import DispersioError


def resolve_seed(seed: int | None) -> int:
    """The seed given, or a new one to record."""
    if seed is None:
        return secrets.randbelow(2**31)
    if isinstance(seed, bool) or not isinstance(seed, numbers.Integral) or seed < 0:
        raise DispersioError(f"A seed is a whole number from 0 up; not {seed!r}.")
    return int(seed)


def stream(seed: int, *place: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=place))
