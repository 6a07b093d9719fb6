"""Opens a table file, and tells its kind by its first bytes and not by its name."""

import gzip
import io
import os
import sys
import zlib
from collections.abc import Sequence
from typing import Any

from dispersio.errors import DispersioError
from dispersio.tables.datasets import DATASETS
from dispersio.tables.delimited import DelimitedSource, decode
from dispersio.tables.memory import memory_limit
from dispersio.tables.parquet import ParquetSource
from dispersio.tables.source import Source
from dispersio.tables.workbook import SheetSource, read_sheets

_CHUNK = 2**24


def open_file(path: str, wanted: Sequence[str], sheet: str | int | None) -> Source:
    name = "Standard input" if path == "-" else path
    data = _read(path, name)
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return SheetSource(name, read_sheets(name, data, sheet), tuple(wanted))
    if sheet is not None:
        raise DispersioError(f"{name} is not a workbook, so it has no sheets. Leave the sheet out.")
    if data.startswith(b"PAR1") and b"\0" in data:
        return ParquetSource(name, data)
    return DelimitedSource(name, decode(name, data), tuple(wanted))


def _read(path: str, name: str) -> bytes:
    try:
        if path == "-":
            if sys.stdin is None or sys.stdin.isatty():
                raise DispersioError("Nothing is piped to standard input. Pipe a table in, or give a file's path.")
            data = _read_within_limit(sys.stdin.buffer, name)
        elif "\0" in path or "\n" in path:
            raise DispersioError("The data are text, but not the path of a file. Pass a path or a frame.")
        else:
            with open(os.path.expanduser(path), "rb") as file:
                data = _read_within_limit(file, name, os.fstat(file.fileno()).st_size)
        if data.startswith(b"\x1f\x8b"):
            return _read_within_limit(gzip.GzipFile(fileobj=io.BytesIO(data)), name)
    except FileNotFoundError:
        hint = f'For the bundled data set, pass dataset("{path}").' if path in DATASETS else "Check the path."
        raise DispersioError(f"The file {path} does not exist. {hint}") from None
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise DispersioError(f"{name} cannot be read: {cause}. Give the path of a table file.") from None
    return data


def _read_within_limit(file: Any, name: str, expected: int = 0) -> bytes:
    limit = memory_limit() // 3  # the bytes, their text and its cells are in memory together
    chunks: list[bytes] = []
    size = 0
    while max(size, expected) <= limit:
        if not (chunk := file.read(max(expected - size, _CHUNK))):
            return b"".join(chunks)
        chunks.append(chunk)
        size += len(chunk)
    raise DispersioError(
        f"{name} holds more than {limit / 1e6:,.0f} MB, the limit on this machine. Keep only the columns that the "
        "model needs, or save them as Parquet."
    )
