"""Opens a table file."""

import sys
from collections.abc import Sequence

import pandas as pd

from dispersio.tables.source import PandasSource, Source


def open_file(path: str, wanted: Sequence[str], sheet: str | int | None) -> Source:
    return PandasSource(pd.read_csv(sys.stdin if path == "-" else path))
