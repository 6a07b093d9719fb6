"""Where a table's raw columns come from: the common ground, and data already in memory."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from dispersio.arrays import Ints
from dispersio.errors import DispersioError
from dispersio.tables.wording import listing, shown


def tidy(text: str) -> str:
    """Text without the differences that cannot be seen: space around it, and the kind of space or accent within."""
    if text.isascii():
        return text.strip()
    return unicodedata.normalize("NFC", text).translate(_INVISIBLE).strip()


_INVISIBLE = {0xA0: " ", 0x202F: " ", 0x2009: " ", 0x200B: None, 0xFEFF: None, 0x200E: None, 0x200F: None}


class Source:
    """Named columns of equal length, as they were given."""

    length: int
    is_text = False  # a text file or a sheet: a column has no type of its own
    decimal: str | None = "."  # None where the file leaves its decimal mark in doubt

    def __len__(self) -> int:
        return self.length

    def notes(self) -> list[str]:
        """What the reader skipped."""
        return []

    def load(self, columns: Iterable[tuple[int, bool]]) -> None:
        """Read several columns, as values or as labels, in one pass over a file."""

    def headers(self) -> Sequence[object]:
        raise NotImplementedError

    def raw(self, position: int) -> Any:
        """A NumPy or pandas array, which the caller must not change."""
        raise NotImplementedError

    def raw_labels(self, position: int) -> Any:
        """Like `raw`, with text left as it was typed, so that 01 stays 01."""
        return self.raw(position)

    def seek(self, wanted: Sequence[str]) -> Source:
        """This source, ready to give the `wanted` columns. A file finds its header row by them."""
        return self

    def foot_labels(self) -> dict[int, str]:
        """By position, the text that starts each of the last rows and no other row."""
        return {}

    @property
    def index(self) -> pd.Index[Any]:
        return pd.RangeIndex(len(self))

    def row_names(self, rows: Ints) -> list[str]:
        return [shown(name) if isinstance(name, str) else str(name) for name in self.index[rows].tolist()]

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(tidy(str(header)) for header in self.headers())

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for position, name in enumerate(self.names):
            positions.setdefault(name, []).append(position)
        return positions

    def find(self, name: str) -> int | None:
        found = self._positions.get(tidy(name))
        if found and len(found) > 1:
            raise DispersioError(
                f"The column name {shown(name)} is repeated: columns {listing([str(i + 1) for i in found])} have it. "
                "Rename or remove all but the one that you mean."
            )
        return found[0] if found else None


def _public_column_array(frame: pd.DataFrame, position: int) -> Any:
    return frame.iloc[:, position].array


# Building a Series costs more than all else that is done with a small column.
_column_array = getattr(pd.DataFrame, "_get_column_array", _public_column_array)


class PandasSource(Source):
    def __init__(self, frame: pd.DataFrame) -> None:
        self.frame = frame.copy(deep=False)  # sorting or dropping rows in place must not reach us
        self.length = len(frame)

    def headers(self) -> Sequence[object]:
        names: list[object] = self.frame.columns.tolist()
        return names

    def raw(self, position: int) -> Any:
        return _column_array(self.frame, position)

    @property
    def index(self) -> pd.Index[Any]:
        return self.frame.index

    def foot_labels(self) -> dict[int, str]:
        index = self.frame.index
        if type(index) is pd.RangeIndex or not isinstance(last := index[-1], str) or last == index[-2]:
            return {}
        return {self.length - 1: last}

    def find(self, name: str) -> int | None:
        try:
            position = self.frame.columns.get_loc(name)
        except (KeyError, TypeError):
            return super().find(name)
        return position if type(position) is int else super().find(name)


class DictSource(Source):
    """A dict of columns. A single value stands for a column that repeats it."""

    def __init__(self, columns: Mapping[Any, Any]) -> None:
        self.keys, self.columns = list(columns), [_as_array(name, values) for name, values in columns.items()]
        lengths = {len(values): name for name, values in zip(self.keys, self.columns, strict=True) if values.ndim}
        if len(lengths) > 1:
            found = listing([f"{shown(str(name))} has {length}" for length, name in lengths.items()])
            raise DispersioError(f"The columns differ in length: {found} values. Give each one value for every row.")
        self.length = next(iter(lengths), 1 if columns else 0)

    def headers(self) -> Sequence[object]:
        return self.keys

    def raw(self, position: int) -> Any:
        values = self.columns[position]
        return values if values.ndim else np.repeat(values, self.length)


def _as_array(name: object, values: Any) -> Any:
    if isinstance(values, pd.Series | pd.Index):
        return values.array
    if isinstance(values, pd.api.extensions.ExtensionArray):
        return values
    if isinstance(values, np.ma.MaskedArray) and values.ndim == 1:
        return pd.Series(values).array
    array = np.asarray(values, dtype=None if hasattr(values, "dtype") else object)
    if array.ndim > 1:
        raise DispersioError(f"Column {shown(str(name))} has {array.ndim} dimensions. Give one value for each row.")
    return array


class ForeignSource(Source):
    """A polars frame, an Arrow table, or another frame that narwhals knows."""

    def __init__(self, data: Any) -> None:
        import narwhals as nw

        frame = nw.from_native(data, pass_through=True)
        if isinstance(frame, nw.LazyFrame):
            frame = frame.collect()
        if not isinstance(frame, nw.DataFrame):
            raise DispersioError(
                f"The data are a {type(data).__name__}, which is not a table. Pass a pandas or polars frame, "
                "an Arrow table, a dict of columns, or the path of a file."
            )
        self.native = frame.clone().to_native()
        self.columns, self.length = frame.columns, len(frame)

    def headers(self) -> Sequence[object]:
        return self.columns

    def raw(self, position: int) -> Any:
        import narwhals as nw

        series = nw.from_native(self.native, eager_only=True).get_column(self.columns[position])
        if series.implementation.is_pyarrow():
            return series.to_native().to_pandas().array
        if not series.implementation.is_polars():
            return series.to_pandas().array
        if series.dtype not in (nw.Enum, nw.Categorical):
            return series.to_numpy()
        text = series.cast(nw.String)
        if isinstance(series.dtype, nw.Enum):
            return pd.Categorical(text.to_numpy(), series.dtype.categories)
        # A polars Categorical has no order of its own.
        return pd.Categorical(text.to_numpy(), sorted(text.drop_nulls().unique().to_list(), key=sort_key))


def sort_key(level: str) -> tuple[str, str]:
    """Orders text ignoring case and accents, whatever the locale."""
    letters = level
    if not level.isascii():
        letters = "".join(c for c in unicodedata.normalize("NFKD", level) if not unicodedata.combining(c))
    return letters.casefold(), level.swapcase()


def loosely(level: str) -> str:
    """What two spellings of one level would have in common."""
    letters = "".join(unicodedata.normalize("NFKC", level).casefold().split()).rstrip(".")
    return letters.lstrip("0") if letters.isdigit() else letters
