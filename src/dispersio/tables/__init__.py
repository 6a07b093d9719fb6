"""From a file or a frame to checked columns."""

from dispersio.tables.datasets import DATASETS, dataset
from dispersio.tables.factor import Column, Factor
from dispersio.tables.opening import as_table
from dispersio.tables.table import Table

__all__ = ["DATASETS", "Column", "Factor", "Table", "as_table", "dataset"]
