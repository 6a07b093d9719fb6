"""Plain text: numbers, aligned tables and wrapped paragraphs."""

import html
import math
import textwrap
from collections.abc import Iterable, Sequence

WIDTH = 100


class Text(str):
    """Text that shows as itself at a prompt and in a notebook."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(self)}</pre>"


def number(value: float, digits: int = 4) -> str:
    """To so many significant digits, spelling the special values as R does."""
    if not math.isfinite(value):
        return "NA" if math.isnan(value) else "Inf" if value > 0 else "-Inf"
    if value == 0:
        return "0"
    if not 1e-4 <= abs(value) < 1e9:
        return f"{value:.{digits - 1}e}"
    return f"{value:.{max(digits - 1 - math.floor(math.log10(abs(value))), 0)}f}"


def p_value(value: float) -> str:
    if math.isnan(value):
        return "NA"
    return "<2e-16" if value < 2e-16 else f"{value:.1e}" if value < 1e-4 else number(value, 3 if value > 0.1 else 2)


def printable(text: str) -> str:
    """Users' names may hold line breaks or terminal codes."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def table(rows: Iterable[Sequence[str]], left: int = 1) -> str:
    """The first `left` columns align left, and the others right."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = (
        "  ".join(
            cell.ljust(width) if j < left else cell.rjust(width)
            for j, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        for row in cells
    )
    return "\n".join(line.rstrip() for line in lines)


def paragraph(text: str, first: str = "") -> str:
    """Wrapped, and hanging under `first`."""
    indent = " " * min(len(first), 4)
    return textwrap.fill(printable(text), WIDTH, initial_indent=first, subsequent_indent=indent, break_on_hyphens=False)


def error_decimals(error: float) -> int:
    """The decimals that show two digits of a positive, finite error."""
    return max(1 - math.floor(math.log10(error)), 0)
