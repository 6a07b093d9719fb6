"""What every group of a fit's methods builds on."""

import functools
import warnings
from typing import Any, Self

import pandas as pd

from dispersio.arrays import Floats
from dispersio.errors import DispersioWarning
from dispersio.model import Estimate


class FitBase:
    def __init__(self, estimate: Estimate) -> None:
        self.estimate = estimate

    @classmethod
    def _announced(cls, estimate: Estimate) -> Self:
        """A fit whose flags each raise one warning, at the user's call."""
        for text in estimate.flags.values():
            warnings.warn(text, DispersioWarning, stacklevel=3)
        return cls(estimate)

    def _by_row(self, values: Floats, name: str) -> "pd.Series[float]":
        return pd.Series(values, index=self.estimate.design.row_labels, name=name, copy=True)


@functools.lru_cache(maxsize=256)
def _index_of(names: tuple[str, ...]) -> "pd.Index[Any]":
    return pd.Index(names, dtype="str")


def by_name(values: Floats, names: tuple[str, ...]) -> "pd.Series[float]":
    """Building an index of text costs as much as a small fit, so each is built once and then viewed."""
    return pd.Series(values, index=_index_of(names).view(), copy=False)
