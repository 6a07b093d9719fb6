"""What text files and sheets share: a header somewhere near the top, and rows of data among other rows."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dispersio.arrays import Ints, Mask
from dispersio.errors import DispersioError
from dispersio.tables.numbers import is_missing_number, is_number
from dispersio.tables.source import Source, tidy
from dispersio.tables.wording import numbered, shown

HEAD_ROWS = 200  # the header is looked for this far down
MAX_FILE_COLUMNS = 100_000
FOOT_ROWS = 10


class Header(NamedTuple):
    matches: int  # how many of the wanted names it has
    row: int
    names: list[str]


def find_header(rows: Sequence[Sequence[str]], wanted: Sequence[str]) -> Header | None:
    """The row that names the most wanted columns; among equals, the first that is about as full as the table."""
    sought = {tidy(name).casefold() for name in wanted}
    cells = [[tidy(cell) for cell in row] for row in rows]
    for row in cells:
        if row and row[0].startswith("#") and row[0].casefold() not in sought and tidy(row[0][1:]).casefold() in sought:
            row[0] = tidy(row[0][1:])  # a header written as a comment
    filled = [sum(map(bool, row)) for row in cells]
    if not any(filled):
        return None
    usual = np.median([count for count in filled if count])
    matches = [len(sought.intersection(cell.casefold() for cell in row)) for row in cells]
    ranks = [(found, 2 * count > usual) for found, count in zip(matches, filled, strict=True)]
    best = ranks.index(max(ranks))
    return Header(ranks[best][0], best, cells[best])


def is_remark(cells: Sequence[str]) -> bool:
    """Whether a row is a comment, or a line of text with nothing beside it."""
    filled = [text for cell in cells if (text := tidy(cell))]
    if len(filled) != 1:
        return bool(filled) and filled[0].startswith("# ")
    return not is_number(filled[0]) and not is_missing_number(filled[0])


class GridSource(Source):
    is_text = True

    def __init__(self, name: str, wanted: tuple[str, ...], header: Header | None) -> None:
        if header is None:
            raise DispersioError(f"{name} is empty, or holds no table. It needs a row of names and rows of values.")
        if len(header.names) > MAX_FILE_COLUMNS:
            raise DispersioError(f"{name} has more than {MAX_FILE_COLUMNS:,} columns. Keep those that you need.")
        self.name, self.wanted, self.header = name, wanted, header

    def headers(self) -> Sequence[object]:
        return self.header.names

    @cached_property
    def _respelled(self) -> dict[str, str]:
        """Wanted names that the header has only in another case, and in one way."""
        absent = [name for name in self.wanted if tidy(name) not in self.names]
        alike = {name: {own for own in self.names if own.casefold() == tidy(name).casefold()} for name in absent}
        return {name: own.pop() for name, own in alike.items() if len(own) == 1 and own.isdisjoint(self.wanted)}

    def find(self, name: str) -> int | None:
        return super().find(self._respelled.get(name, name))

    def seek(self, wanted: Sequence[str]) -> Source:
        if set(wanted) <= set(self.wanted):
            return self
        return self.reopened(tuple(dict.fromkeys((*self.wanted, *wanted))))

    def reopened(self, wanted: tuple[str, ...]) -> GridSource:
        raise NotImplementedError

    def cells(self, record: int) -> Sequence[str]:
        """The text of a row, counted from the one below the header."""
        raise NotImplementedError

    @property
    def records(self) -> Ints:
        """Which of the rows below the header hold data."""
        raise NotImplementedError

    def __len__(self) -> int:
        return len(self.records)

    def data_records(self, filled: Mask) -> Ints:
        """The rows that are not empty, less any remarks at the foot."""
        records = np.flatnonzero(filled)
        if sum(map(bool, self.header.names)) < 2:
            return records  # every row has one cell
        if len(records) > 1 and all(tidy(cell) in ("", "-") for cell in self.cells(records[0])):
            records = records[1:]  # a row of units, for columns that have none
        end = len(records)
        while end > max(len(records) - HEAD_ROWS, 1) and is_remark(self.cells(records[end - 1])):
            end -= 1
        return records[:end]

    def skipped(self, filled: Mask) -> list[str]:
        notes = [f"The header is in row {self.header.row + 1}; the rows above were skipped."] if self.header.row else []
        notes += [f"Column {shown(own)} was taken for {shown(name)}." for name, own in self._respelled.items()]
        remarks = filled.copy()
        remarks[self.records] = False
        if remarks.any():
            notes.append(f"Skipped as remarks: {self.name_records(np.flatnonzero(remarks))}.")
        return notes

    def name_records(self, records: Ints) -> str:
        return numbered(self._numbers(records[:4]), len(records))

    def row_names(self, rows: Ints) -> list[str]:
        return self._numbers(self.records[rows])

    def _numbers(self, records: Ints) -> list[str]:
        return [str(record + self.header.row + 2) for record in records]

    def foot_labels(self) -> dict[int, str]:
        def first_cell(row: int) -> str:
            return next(filter(None, map(tidy, self.cells(self.records[row]))), "")

        start = max(len(self) - FOOT_ROWS, len(self) // 2)
        above = {first_cell(row) for row in {*range(min(start, 50)), *range(max(start - 50, 0), start)}}
        labels = {row: first_cell(row) for row in range(start, len(self))}
        texts = list(labels.values())
        return {row: text for row, text in labels.items() if text not in above and texts.count(text) == 1}
