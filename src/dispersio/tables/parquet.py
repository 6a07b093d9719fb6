"""Parquet files, read a column at a time."""

from collections.abc import Callable, Sequence
from typing import Any

from dispersio.arrays import Ints
from dispersio.errors import DispersioError
from dispersio.tables.memory import require_memory
from dispersio.tables.source import Source


class ParquetSource(Source):
    def __init__(self, name: str, data: bytes) -> None:
        self.name, self.data = name, data
        self.columns, self.length = self._with_file(lambda file: (file.schema_arrow.names, file.metadata.num_rows))
        require_memory(8 * self.length, f"A column of {name}", "Use fewer rows.")

    def headers(self) -> Sequence[object]:
        return ["" if name.startswith("__index_level_") else name for name in self.columns]

    def raw(self, position: int) -> Any:
        def read(file: Any) -> Any:
            column = file.read([self.columns[position]]).column(0)
            column.validate(full=True)
            return column.to_pandas().array

        return self._with_file(read)

    def row_names(self, rows: Ints) -> list[str]:
        return [str(row + 1) for row in rows]

    def _with_file(self, action: Callable[[Any], Any]) -> Any:
        try:
            import pyarrow
            import pyarrow.parquet
        except ImportError:
            raise DispersioError('Reading Parquet needs pyarrow: pip install "dispersio[parquet]".') from None
        try:
            return action(pyarrow.parquet.ParquetFile(pyarrow.BufferReader(self.data)))
        except (pyarrow.ArrowException, OSError, ValueError) as error:
            raise DispersioError(f"{self.name} is a damaged Parquet file ({error}). Save it again.") from None
