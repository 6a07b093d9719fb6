"""A study's folder: its settings, its finished chunks and its tables."""

import contextlib
import io
import json
import os
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dispersio.arrays import Floats
from dispersio.errors import DispersioError
from dispersio.studies.measuring import FIELDS, Cell
from dispersio.tables.output import check_destination, write_atomically
from dispersio.tables.wording import listing
from dispersio.version import VERSION

FORMAT = 1
RECORD, CHUNKS, REPLICATES, SUMMARY, REPORT = "study.json", "chunks", "replicates.csv", "summary.csv", "report.html"
_OURS = (RECORD, CHUNKS, REPLICATES, SUMMARY, REPORT)
_FORMULA_START = re.compile(r'(^|;)(?=[\s"]*[=+\-@])')  # many countries' spreadsheets also start a cell at a semicolon


class Folder:
    """Making one changes nothing on disk."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        if not isinstance(path, str | os.PathLike) or not os.fspath(path):
            raise DispersioError(f"out is the path of a folder; not {path!r}.")
        self.path = Path(os.path.expanduser(path))
        if os.path.lexists(self.path) and not os.path.isdir(self.path):
            raise DispersioError(f"Cannot write to {path}: it is a file. Give the name of a folder.")
        self.record = self._read_record()
        if self.record is None and (taken := [name for name in _OURS if os.path.lexists(self.path / name)]):
            raise DispersioError(
                f"The folder {path} already holds {listing(taken)}, which no study recorded there wrote. "
                "Choose another folder."
            )
        check_destination(self.path / RECORD if os.path.isdir(self.path) else self.path)

    def _read_record(self) -> dict[str, Any] | None:
        with contextlib.suppress(OSError, ValueError, RecursionError):
            record = json.loads((self.path / RECORD).read_bytes())
            if isinstance(record, dict) and {"format", "dispersio"} <= record.keys():
                return record
        return None

    @property
    def seed(self) -> Any:
        """That of the study already here, if any."""
        return self.record and self.record.get("seed")

    def refuse_another(self, settings: dict[str, Any]) -> None:
        ours = _record(settings)
        different = [key for key in ours if self.record and json.dumps(self.record.get(key)) != json.dumps(ours[key])]
        if different:
            what = listing(["dispersio version" if key == "dispersio" else key for key in different])
            raise DispersioError(
                f"The folder {self.path} holds another study, which differs in its {what} (see its {RECORD}). "
                "Choose another folder, or use the same settings to resume that one."
            )

    def claim(self, settings: dict[str, Any]) -> None:
        """The record comes first, so that whatever follows it is known to be ours."""
        try:
            self.path.mkdir(exist_ok=True)
            if self.record is None:
                self.record = self._read_record()  # another run may have begun since we looked
                self.refuse_another(settings)
                write_atomically(self.path / RECORD, json.dumps(_record(settings), indent=2) + "\n")
            (self.path / CHUNKS).mkdir(exist_ok=True)
        except OSError as error:
            raise DispersioError(f"Cannot write to {self.path}: {error.strerror}.") from None

    def _chunk_path(self, cell: Cell, replicates: range) -> Path:
        return self.path / CHUNKS / f"{cell.place[0] + 1}-{cell.level}-{replicates.start + 1}.npy"

    def load(self, cell: Cell, replicates: range) -> Floats | None:
        """None if it is missing or damaged."""
        with contextlib.suppress(OSError, ValueError, EOFError):
            values: Floats = np.load(self._chunk_path(cell, replicates), allow_pickle=False)
            if values.shape == (len(replicates), len(cell.models), len(FIELDS)):
                return values
        return None

    def store(self, cell: Cell, replicates: range, values: Floats) -> None:
        content = io.BytesIO()
        np.save(content, values)
        write_atomically(self._chunk_path(cell, replicates), content.getvalue())

    def finish(self, replicates: pd.DataFrame, summary: pd.DataFrame) -> None:
        write_atomically(self.path / REPLICATES, as_csv(replicates))
        write_atomically(self.path / SUMMARY, as_csv(summary))
        for place in (self.path, self.path / CHUNKS):
            for draft in place.glob(".dispersio-*.tmp"):  # left by a run that was killed as it wrote
                draft.unlink(missing_ok=True)


def _record(settings: dict[str, Any]) -> dict[str, Any]:
    return {"format": FORMAT, "dispersio": VERSION} | settings


def as_csv(table: pd.DataFrame) -> str:
    """An apostrophe goes before any name that a spreadsheet would run as a formula."""
    names = {name: table[name].map(_as_text) for name in ("scenario", "model", "term") if name in table}
    safe = table.assign(**names).rename(columns=_as_text)
    return str(safe.to_csv(index=False, lineterminator="\n", float_format="%.10g"))


def _as_text(name: str) -> str:
    return _FORMULA_START.sub(r"\g<0>'", name)
