"""Text files with a separator between cells. Only the columns in use are parsed."""

from __future__ import annotations

import csv
import io
import itertools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import charset_normalizer
import numpy as np
import pandas as pd

from dispersio.arrays import Ints, Mask
from dispersio.errors import DispersioError
from dispersio.tables.grid import HEAD_ROWS, MAX_FILE_COLUMNS, GridSource, Header, find_header
from dispersio.tables.numbers import decimal_evidence, read_number
from dispersio.tables.source import tidy

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_SEPARATORS = "\t;,| "  # in order of preference; a space stands for any run of blanks
_HEAD_BYTES = 2**21
_PLAINLY_MISSING = ["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "."]
_NEWLINE = ord("\n")


def decode(name: str, data: bytes) -> bytes:
    """The file as UTF-8, each line ending in a line feed."""
    # Tables look nothing like prose, so the library is told to judge by what decodes and not by how it reads.
    match = charset_normalizer.from_bytes(data, steps=1, chunk_size=1, threshold=np.inf, cp_isolation=_ENCODINGS).best()
    if match is None or (text := str(match)).count("\0") > len(text) // 100:
        raise DispersioError(f"{name} is not a table that can be read. Save it as CSV (UTF-8), xlsx or Parquet.")
    lines = text.replace("\0", "").encode()
    if b"\r" in lines:
        lines = lines.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return lines if lines.endswith(b"\n") else lines.removesuffix(b"\x1a") + b"\n"


def _split(text: str, separator: str) -> Any:
    return csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)


def _single_blanks(text: bytes) -> bytes:
    return re.sub(rb"[ \t]+", b" ", text).replace(b" \n", b"\n").replace(b"\n ", b"\n").removeprefix(b" ")


@dataclass(frozen=True, slots=True)
class _Head:
    """The top of the file, read with one separator."""

    separator: str
    header: Header
    lines: int  # down to the end of the header
    rows: list[list[str]]  # the first rows below it that are not empty

    @classmethod
    def read(cls, top: bytes, separator: str, wanted: Sequence[str]) -> _Head | None:
        reader = _split((_single_blanks(top) if separator == " " else top).decode(errors="ignore"), separator)
        rows, lines = [], []
        try:
            for row in itertools.islice(reader, HEAD_ROWS):
                rows.append(row)
                lines.append(reader.line_num)
        except csv.Error:  # a cell too long to be a name: the rows so far will do
            pass
        header = find_header(rows, wanted)
        return header and cls(separator, header, lines[header.row], list(filter(any, rows[header.row + 1 :])))

    def merit(self) -> tuple[int, bool, bool, int]:
        width = len(self.header.names)
        regular = 2 * sum(len(row) - width in (0, width > 1) for row in self.rows) >= len(self.rows)
        return self.header.matches, width > 1 and (regular or self.separator != " "), regular, -self.header.row


@dataclass(frozen=True, slots=True)
class _Body:
    """The rows below the header."""

    text: bytes
    starts: Ints  # where each row starts in the text, and where the last ends
    widths: Ints
    filled: Mask


class DelimitedSource(GridSource):
    def __init__(self, name: str, text: bytes, wanted: tuple[str, ...]) -> None:
        heads = [head for mark in _SEPARATORS if (head := _Head.read(text[:_HEAD_BYTES], mark, wanted))]
        head = max(heads, key=_Head.merit, default=None)
        super().__init__(name, wanted, head.header if head else None)
        assert head
        self.text, self.head, self.separator = text, head, head.separator
        sample = [tidy(cell) for row in head.rows for cell in row[:200] if "," in cell or "." in cell]
        # Semicolons come from countries where 1.234 may be over a thousand.
        self.decimal = decimal_evidence(sample) or (None if self.separator == ";" else ".")
        self._parsed: dict[tuple[int, bool], Any] = {}

    def reopened(self, wanted: tuple[str, ...]) -> GridSource:
        return DelimitedSource(self.name, self.text, wanted)

    @cached_property
    def _body(self) -> _Body:
        text = _single_blanks(self.text) if self.separator == " " else self.text
        text, separator = text.split(b"\n", self.head.lines)[-1], self.separator.encode()
        bare, ends = text, _line_ends(text)
        if b'"' in text and not _quotes_are_simple(text, self.separator):
            bare, ends = self._unquoted(text, ends)
        others = bytes(set(range(256)) - {_NEWLINE, separator[0]})
        widths = np.diff(_line_ends(bare.translate(None, others)), prepend=-1)
        filled = np.diff(_line_ends(bare.translate(None, separator + b' \t"')), prepend=-1) > 1
        if len(widths) and widths.max() > MAX_FILE_COLUMNS:
            raise DispersioError(f"{self.name} has rows of more than {MAX_FILE_COLUMNS:,} cells. Check the file.")
        if filled.any() and (widest := int(widths.max())) * int(filled.sum()) > 10 * int(widths.sum()) + 10**8:
            row = self.name_records(np.array([widths.argmax()]))  # the parser would pad every row to its width
            raise DispersioError(f"{self.name} has {widest:,} cells in {row}, far more than elsewhere. Mend that row.")
        return _Body(text, np.concatenate([[0], ends + 1]), widths, filled)

    def _unquoted(self, text: bytes, ends: Ints) -> tuple[bytes, Ints]:
        """The text without the separators and line ends that lie inside quotes, and the ends of its rows."""
        separator = self.separator.encode()
        mark = re.escape(separator)
        # A quote opens a cell only at the cell's start. The first branch passes over cells that are simple.
        cells = re.compile(
            rb'(?:(?: *+"[^"\n%b]*+"| *+(?!")[^\n%b]*+)[\n%b])*+(?: *+("(?:[^"]++|"")*+"?)([^\n%b]*+)[\n%b]?)?'
            % ((mark,) * 5)
        )
        bare, inside = bytearray(text), np.zeros(len(ends), dtype=bool)
        for match in cells.finditer(text):
            if (cell := match[1]) is None:
                continue
            bare[match.start(1) : match.end(1)] = cell.replace(separator, b"_").replace(b"\n", b" ")
            if b"\n" in cell:
                first, last = np.searchsorted(ends, match.span(1))
                whole_rows = (last - first) * (len(self.names) - 1)
                ditto_marks = cell[1:2] in (b"\n", separator) and cell.count(separator) == whole_rows
                if last == len(ends) or match[2].strip() or ditto_marks:
                    row = self.name_records(np.array([first - inside[:first].sum()]))
                    raise DispersioError(f"{self.name} has a quotation mark in {row} that is not closed. Remove it.")
                inside[first:last] = True
        return bytes(bare), ends[~inside]

    def cells(self, record: int) -> Sequence[str]:
        start, end = self._body.starts[record : record + 2]
        try:
            return next(_split(self._body.text[start:end].decode(), self.separator), [])
        except csv.Error:
            row = self.name_records(np.array([record]))
            raise DispersioError(f"{self.name} has a cell of over 131,072 characters in {row}. Shorten it.") from None

    @cached_property
    def records(self) -> Ints:
        body = self._body
        comments = np.frombuffer(body.text, dtype=np.uint8)[body.starts[:-1]] == ord("#")
        usual = np.median(body.widths[body.filled]) if body.filled.any() else 0
        return self.data_records(body.filled & ~(comments & (body.widths < usual)))

    @cached_property
    def _shift(self) -> int:
        """1 where each row starts with a row name that the header does not mention, as R writes them."""
        width, widths = len(self.names), self._body.widths[self.records]
        long = self.records[widths > width]
        if not len(long):
            return 0
        extra = self._parse(dict.fromkeys(range(width, min(int(widths.max()), width + 20)), object), long)
        long = long[np.any([column.fillna("").str.strip().ne("").to_numpy() for column in extra.values()], axis=0)]
        if not len(long):
            return 0
        if (widths == width + 1).all() and self._parse({0: object}, self.records)[0].is_unique:
            # Unquoted decimal commas also add a cell, of digits.
            quoted = self._body.text.startswith(b'"', self._body.starts[long[0]])
            if self.separator != "," or quoted or b"." in self._body.text or not extra[width].str.isdigit().all():
                return 1
        raise DispersioError(
            f"{self.name} has more cells than its {width} column names in {self.name_records(long)}. A value there may "
            f"hold the separator {self.separator!r}, as a decimal comma can: put it in quotes, or name every column."
        )

    def notes(self) -> list[str]:
        notes = self.skipped(self._body.filled)
        if self._shift:
            notes.append("The rows have one cell more than the header; the first was taken as a row name.")
        named = max((i + 1 for i, name in enumerate(self.names) if name), default=0)
        if len(short := self.records[self._body.widths[self.records] < named]):
            notes.append(f"Cells are lacking in {self.name_records(short)}; the last columns were taken as missing.")
        return notes

    def load(self, columns: Iterable[tuple[int, bool]]) -> None:
        keys = [(position, as_text or not self._looks_numeric(position)) for position, as_text in columns]
        kinds = {
            position: np.float64 for position, as_text in keys if not as_text and (position, False) not in self._parsed
        }
        texts = {position: object for position, as_text in keys if as_text and (position, True) not in self._parsed}
        if not kinds and not texts:
            return
        shift, together = self._shift, {**kinds, **texts}
        try:
            parsed = self._parse({position + shift: kind for position, kind in together.items()}, self.records)
        except DispersioError:
            raise
        except ValueError:
            return  # some column is not plain numbers: each will be read alone
        for position, kind in together.items():
            self._parsed[position, kind is object] = parsed[position + shift].to_numpy()

    def raw(self, position: int) -> Any:
        self.load([(position, False)])
        return self._parsed[position, False] if (position, False) in self._parsed else self.raw_labels(position)

    def raw_labels(self, position: int) -> Any:
        self.load([(position, True)])
        return self._parsed[position, True]

    def _looks_numeric(self, position: int) -> bool:
        """Whether to try the fast parser, which takes nothing but plain numbers."""
        position += self._shift
        cells = [row[position].strip() for row in self.head.rows[:20] if position < len(row)]
        numbers = all(cell in _PLAINLY_MISSING or read_number(cell, self.decimal or ".") is not None for cell in cells)
        return numbers and self.decimal is not None

    def _parse(self, kinds: dict[int, Any], records: Ints) -> dict[int, pd.Series[Any]]:
        body = self._body
        width = max(int(body.widths.max(initial=0)), max(kinds) + 1)
        # A first row of full width keeps the parser from judging the columns by the data's first row.
        names = self.separator.join(map(str, range(width))).encode()
        unwanted = np.ones(len(body.widths) + 1, dtype=np.int8)
        unwanted[records] = 0
        edges = body.starts[np.flatnonzero(np.diff(unwanted, prepend=np.int8(1)))].reshape(-1, 2).tolist()
        text = b"".join([names, b"\n", *(memoryview(body.text)[start:end] for start, end in edges)])
        try:
            frame = pd.read_csv(
                io.BytesIO(text),
                sep=self.separator,
                usecols=list(kinds),
                dtype={str(position): kind for position, kind in kinds.items()},
                decimal=self.decimal or ".",
                na_values={str(position): _PLAINLY_MISSING for position, kind in kinds.items() if kind is not object},
                keep_default_na=False,
                skipinitialspace=True,
                skip_blank_lines=False,
                index_col=False,
            )
        except pd.errors.ParserError:
            frame = None
        if frame is None or len(frame) != len(records):
            raise DispersioError(f"The rows of {self.name} cannot be told apart. Check its quotation marks.")
        return {position: frame[str(position)] for position in kinds}


def _line_ends(text: bytes) -> Ints:
    return np.flatnonzero(np.frombuffer(text, dtype=np.uint8) == _NEWLINE)


def _quotes_are_simple(text: bytes, separator: str) -> bool:
    """Whether every cell has its quotes in pairs, so that none encloses a separator or a line end."""
    marks = text.translate(None, bytes(set(range(256)) - set(f'"\n{separator}'.encode())))
    return b'"' not in marks.replace(b'""', b"")
