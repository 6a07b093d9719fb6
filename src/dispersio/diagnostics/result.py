"""What every check's result shares: it reads as a few sentences, and exports as plain values."""

import dataclasses
import html
import math
import textwrap
from typing import Any

import pandas as pd

from dispersio.model.export import plain


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Result:
    def sentences(self) -> list[str]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return textwrap.fill(" ".join(self.sentences()), 100, break_on_hyphens=False)

    def _repr_html_(self) -> str:
        return f"<p>{html.escape(' '.join(self.sentences()))}</p>"

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON values, without the fields that hold a number for each row or refit."""
        return {item.name: exported(getattr(self, item.name)) for item in dataclasses.fields(self) if item.repr}


def exported(value: Any) -> Any:
    if isinstance(value, pd.DataFrame):
        return plain((value.reset_index() if value.index.name else value).to_dict("records"))
    if isinstance(value, tuple | list):
        return [exported(item) for item in value]
    return value.to_dict() if isinstance(value, Result) else plain(value)


def rounded(value: float, digits: int = 2) -> str:
    """For a sentence: at least so many significant digits, and no exponent in the usual range."""
    if value and not 1e-4 <= abs(value) < 1e12:
        return f"{value:.{digits}g}"
    return f"{value:,.{max(digits - 1 - math.floor(math.log10(abs(value) or 1)), 0)}f}"


def p_is(value: float) -> str:
    """Near 0.05 it keeps the digits that say which side it is on."""
    if value < 0.001:
        return "p < 0.001"
    return f"p = {value:.{4 if abs(value - 0.05) < 5e-4 else 3 if value < 0.1 else 2}f}"
