"""Frames that print what a reader must know to read them."""

import html
import textwrap
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from dispersio.arrays import Floats
from dispersio.errors import DispersioError, DispersioWarning
from dispersio.model import Model
from dispersio.model.basis import Basis
from dispersio.model.model import DISPERSION, MEAN, ZERO

PARTS = {"mean": MEAN, "zi": ZERO, "dispersion": DISPERSION}


class NotedFrame(pd.DataFrame):  # type: ignore[misc]
    """Shows `attrs["notes"]` under itself. Anything computed from it is a plain frame."""

    def __repr__(self) -> str:
        notes = ("".join(c if c.isprintable() else " " for c in note) for note in self.attrs.get("notes", ()))
        rows = {name: pd.get_option(f"display.{name}") for name in ("max_rows", "min_rows")}
        table = self.to_string(**rows, show_dimensions="truncate")  # pandas would hide the middle columns
        return "\n".join([table, *(textwrap.fill(note, 100) for note in notes)])

    def _repr_html_(self) -> str | None:
        table: str | None = super()._repr_html_()
        return table and table + "".join(f"<p>{html.escape(note)}</p>" for note in self.attrs.get("notes", ()))


def noted(data: Any, notes: Iterable[str | None], index: Any = None, **attrs: Any) -> pd.DataFrame:
    frame = NotedFrame(data, index=index, copy=False)
    frame.attrs = {**attrs, "notes": [note for note in notes if note]}
    return frame


def gap_notes(estimates: Floats, errors: Floats) -> list[str]:
    unknown = "NaN marks what the data cannot estimate, as when a combination of levels never occurs."
    at_limit = "An estimate with no error is at a limit, as for a level whose counts are all 0: see the fit's summary."
    missing = np.isnan(estimates)
    return [unknown] * bool(missing.any()) + [at_limit] * bool((np.isnan(errors) & ~missing).any())


def warned(text: str) -> str:
    """Warn, and return the text for the notes."""
    warnings.warn(text, DispersioWarning, stacklevel=5)
    return text


def formula_part(model: Model, part: str) -> tuple[int, Basis]:
    """The predictor that a user names, which must have a formula."""
    basis = model.bases[PARTS[part]] if isinstance(part, str) and part in PARTS else None
    if basis is None or basis.part is None:
        raise DispersioError(f'This fit has no {part!r} formula. The parts are "mean", "zi" and "dispersion".')
    return PARTS[part], basis


def require_distribution(model: Model, purpose: str) -> None:
    if model.family.quasi:
        remedy = "betabinomial" if model.family.has_trials else "nbinom1"
        raise DispersioError(
            f'A quasi family has no distribution to draw from, which {purpose} needs. Use family="{remedy}".'
        )
