"""Excel workbooks. The wanted columns show which sheet holds the table."""

from __future__ import annotations

import io
import re
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from dispersio.arrays import Ints, Mask
from dispersio.errors import DispersioError
from dispersio.tables.factor import label
from dispersio.tables.grid import HEAD_ROWS, GridSource, find_header
from dispersio.tables.memory import require_memory
from dispersio.tables.source import tidy
from dispersio.tables.wording import quoted_listing, shown, suggestion

MAX_UNPACKED = 10**9
MAX_CELLS = 50_000_000
_BYTES_PER_CELL = 64
_FILLED_CELL = re.compile(rb"""[<:]c\s[^<>]{0,200}?\br=["']([A-Za-z]{1,9})([0-9]{1,12})["'][^<>]{0,200}(?<!/)>""")
_DAMAGE = (zipfile.BadZipFile, zlib.error, OSError, EOFError, RuntimeError, ValueError)
_SAVE_AS_CSV = "Save the table alone as CSV."


@dataclass(frozen=True, slots=True)
class Sheet:
    name: str
    visible: bool
    rows: list[list[Any]]  # from cell A1
    merged: list[tuple[tuple[int, int], tuple[int, int]]]


def read_sheets(name: str, data: bytes, chosen: str | int | None) -> list[Sheet]:
    import python_calamine as calamine

    try:
        if data.startswith(b"PK"):
            _check_size(name, zipfile.ZipFile(io.BytesIO(data)))
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
        listed = [sheet for sheet in book.sheets_metadata if sheet.typ == calamine.SheetTypeEnum.WorkSheet]
        if chosen is not None:
            listed = [listed[_sheet_position(name, [sheet.name for sheet in listed], chosen)]]
        sheets = []
        for entry in listed:
            sheet = book.get_sheet_by_name(entry.name, load_merged_cells=True)
            cells = sheet.to_python(skip_empty_area=False, preserve_errors=True)
            rows = [[cell.value if type(cell) is calamine.CellError else cell for cell in row] for row in cells]
            visible = entry.visible == calamine.SheetVisibleEnum.Visible
            sheets.append(Sheet(entry.name, visible, rows, sheet.merged_cell_ranges))
    except DispersioError:
        raise
    except (calamine.CalamineError, *_DAMAGE) as error:
        raise DispersioError(
            f"{name} cannot be opened as a workbook ({error}). If it is damaged or has a password, save it again "
            "as plain xlsx or CSV."
        ) from None
    return sheets


def _check_size(name: str, archive: zipfile.ZipFile) -> None:
    """A sheet is held as a full rectangle, so one cell in a far corner of a small file can take all memory."""
    members = archive.infolist()
    if not any(member.filename.lower().endswith("workbook.xml") for member in members):
        raise DispersioError(f"{name} is a zip archive, but not an xlsx workbook. Save the table as xlsx or CSV.")
    unpacked = sum(member.file_size for member in members)
    if unpacked > MAX_UNPACKED:
        raise DispersioError(
            f"{name} unpacks to {unpacked / 1e6:,.0f} MB; the limit is {MAX_UNPACKED / 1e6:,.0f} MB. {_SAVE_AS_CSV}"
        )
    require_memory(unpacked, f"Unpacking {name}", _SAVE_AS_CSV)
    cells = 0
    for member in members:
        height, letters, carried = 0, b"", b""
        with archive.open(member) as file:
            while chunk := file.read(2**22):
                if found := _FILLED_CELL.findall(carried + chunk):
                    letters = max({letters, *(column.upper() for column, _ in found)}, key=lambda s: (len(s), s))
                    height = max(height, *map(int, {row for _, row in found}))
                carried = chunk[-512:]
        cells += height * sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters)))
        if cells > MAX_CELLS:
            raise DispersioError(
                f"{name} has a sheet that reaches cell {letters.decode()}{height}, so it spans {cells:,} cells; the "
                f"limit is {MAX_CELLS:,}. Clear any stray cells far from the table, or save it as CSV."
            )
    require_memory(cells * _BYTES_PER_CELL, f"The cells of {name}", _SAVE_AS_CSV)


def _sheet_position(name: str, sheets: list[str], chosen: str | int) -> int:
    names = [tidy(sheet) for sheet in sheets]
    if isinstance(chosen, str) and tidy(chosen) in names:
        return names.index(tidy(chosen))
    if str(chosen).isdecimal() and 1 <= int(chosen) <= len(names):
        return int(chosen) - 1
    raise DispersioError(
        f"{name} has no sheet {shown(str(chosen))}.{suggestion(str(chosen), names)} Its sheets, numbered from 1, "
        f"are {quoted_listing(names, 20)}."
    )


class SheetSource(GridSource):
    def __init__(self, name: str, sheets: list[Sheet], wanted: tuple[str, ...]) -> None:
        headers = [find_header([list(map(label, row)) for row in s.rows[:HEAD_ROWS]], wanted) for s in sheets]
        merits = [(h.matches if h else -1, sheet.visible) for sheet, h in zip(sheets, headers, strict=True)]
        best = [i for i, merit in enumerate(merits) if merit == max(merits)]
        super().__init__(name, wanted, headers[best[0]] if best else None)
        self.sheets, self.sheet = sheets, sheets[best[0]]
        self.rivals = [sheets[i].name for i in best[1:] if sheets[i].rows != self.sheet.rows]
        self.body = self.sheet.rows[self.header.row + 1 :]

    def reopened(self, wanted: tuple[str, ...]) -> GridSource:
        return SheetSource(self.name, self.sheets, wanted)

    def cells(self, record: int) -> Sequence[str]:
        return [label(cell) for cell in self.body[record]]

    @cached_property
    def _filled(self) -> Mask:
        return np.array([any(type(cell) is not str or tidy(cell) for cell in row) for row in self.body], dtype=bool)

    @cached_property
    def records(self) -> Ints:
        return self.data_records(self._filled)

    def notes(self) -> list[str]:
        return [f"The table is on sheet {shown(self.sheet.name)}."] * (len(self.sheets) > 1) + self.skipped(
            self._filled
        )

    def raw(self, position: int) -> Any:
        cells = self._column(position, as_labels=False)
        if all(type(cell) is float or cell == "" for cell in cells):
            return np.where(cells == "", np.nan, cells).astype(np.float64)
        return cells

    def raw_labels(self, position: int) -> Any:
        return self._column(position, as_labels=True)

    def _column(self, position: int, as_labels: bool) -> Any:
        if self.rivals and self.header.matches == len(self.wanted):
            raise DispersioError(
                f"The sheets {quoted_listing([self.sheet.name, *self.rivals])} of {self.name} all have these columns. "
                "Choose one with sheet= or --sheet."
            )
        # As text, TRUE is not confused with 1.
        cells = np.array([label(c) if type(c := row[position]) is bool else c for row in self.body], dtype=object)
        for (top, left), (bottom, _) in self.sheet.merged:
            first, last = top - self.header.row - 1, bottom - self.header.row - 1
            if left == position and 0 <= first < min(last, len(cells)):
                if type(cells[first]) is float and not as_labels:
                    raise DispersioError(
                        f"Column {shown(self.names[position])} has one number in cells merged over rows {top + 1} to "
                        f"{bottom + 1}, which may be each row's value or their total. Give each row its own cell."
                    )
                cells[first : last + 1] = cells[first]
        return cells[self.records]
