"""Several fits side by side, as a table in Markdown, HTML or LaTeX."""

import html
import math
import re
from dataclasses import dataclass
from typing import Any

import pandas as pd

from dispersio.errors import DispersioError
from dispersio.inference.side_by_side import MEASURES, SECTIONS
from dispersio.inference.wald import checked_choice
from dispersio.report.text import Text, number, printable

_STARS = (0.05, 0.01, 0.001)
_DECIMALS = dict(zip(MEASURES, (2, 3, 3, 1, 1, 0), strict=True))
_LATEX = {c: f"\\{c}" for c in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after a line break, a bracket or a star would be read as its argument
    "]": "{]}",
    "*": "{*}",
    "²": r"\textsuperscript{2}",
}


@dataclass(frozen=True, slots=True)
class _Layout:
    header: list[str]
    sections: dict[str, list[list[str]]]  # rows by title
    notes: list[str]


class Html(Text):
    """Markup, which a notebook renders."""

    __slots__ = ()

    def _repr_html_(self) -> str:
        return str(self)


def publish(frame: pd.DataFrame, format: str, uncertainty: str, stars: bool, digits: int) -> Text:
    """`frame` is that of `side_by_side`."""
    checked_choice("uncertainty", uncertainty, ("se", "interval"))
    if isinstance(digits, bool) or not isinstance(digits, int) or not 1 <= digits <= 15:
        raise DispersioError(f"digits is a whole number from 1 to 15; not {digits!r}.")
    families, sections = frame.attrs["families"], {}
    for section, title in SECTIONS.items():
        cells: dict[str, dict[str, str]] = {}
        for row in frame[frame["section"] == section].itertuples():
            cells.setdefault(row.term, {})[row.model] = _cell(row, uncertainty, stars, digits)
        if section == "fit":
            cells = {"Family": families} | dict(sorted(cells.items(), key=lambda item: _place(item[0])))
        if cells:
            title = "Ratios" if section == "mean" and frame.attrs["ratios"] else title
            sections[title] = [[term, *(own.get(name, "") for name in families)] for term, own in cells.items()]
    bracketed = "Standard errors" if uncertainty == "se" else f"{100 * frame.attrs['level']:g}% Wald intervals"
    notes = [f"{bracketed} in brackets."]
    notes += ["Ratios are exponentiated coefficients, in every part of the model."] * bool(frame.attrs["ratios"])
    notes += ["; ".join(f"{'*' * count} p < {limit}" for count, limit in enumerate(_STARS, 1)) + "."] * bool(stars)
    return FORMATS[format](_Layout(["", *families], sections, notes + frame.attrs["notes"]))


def _place(term: str) -> int:
    """A family's own parameters come before the measures that all fits share."""
    return MEASURES.index(term) if term in MEASURES else -1


def _cell(row: Any, uncertainty: str, stars: bool, digits: int) -> str:
    if row.section == "fit" and row.term in _DECIMALS and math.isfinite(row.estimate):
        return f"{row.estimate:.{_DECIMALS[row.term]}f}"
    text = number(row.estimate, digits) + "*" * sum(bool(stars) and row.p_value < limit for limit in _STARS)
    if math.isnan(row.se):
        return text
    if uncertainty == "se":
        return f"{text} ({number(row.se, digits)})"
    return f"{text} [{number(row.lower, digits)}, {number(row.upper, digits)}]"


def _markdown(layout: _Layout) -> Text:
    def escaped(text: str) -> str:
        return re.sub(r"([\\`*_|$~^]|\](?=[(\[]))", r"\\\1", html.escape(printable(text), quote=False))

    rows = [list(map(escaped, layout.header))]
    for title, section in layout.sections.items():
        rows += [[f"**{title}**", *[""] * (len(layout.header) - 1)], *(list(map(escaped, row)) for row in section)]
    first, *others = (max(3, *map(len, column)) for column in zip(*rows, strict=True))
    rows.insert(1, [":".ljust(first, "-"), *(":".rjust(width, "-") for width in others)])
    lines = [" | ".join([term.ljust(first), *map(str.rjust, cells, others)]) for term, *cells in rows]
    return Text("\n".join([*(f"| {line} |" for line in lines), "", *map(escaped, layout.notes)]))


def _html(layout: _Layout) -> Text:
    def cell(tag: str, text: str, side: str, attributes: str = "") -> str:
        return f'<{tag}{attributes} style="text-align: {side}">{html.escape(printable(text))}</{tag}>'

    span = f' colspan="{len(layout.header)}"'
    header = "".join(cell("th", name, "right", ' scope="col"') for name in layout.header)
    lines = ["<table>", f"<thead><tr>{header}</tr></thead>"]
    for title, section in layout.sections.items():
        lines += ["<tbody>", f"<tr>{cell('th', title, 'left', span)}</tr>"]
        for term, *cells in section:
            lines.append(f"<tr>{cell('td', term, 'left')}{''.join(cell('td', text, 'right') for text in cells)}</tr>")
        lines.append("</tbody>")
    notes = cell("td", " ".join(layout.notes), "left", span)
    return Html("\n".join([*lines, f"<tfoot><tr>{notes}</tr></tfoot>", "</table>"]))


def _latex(layout: _Layout) -> Text:
    """It needs no package."""

    def escaped(text: str) -> str:
        return re.sub(r"(?<![^ (}])-(?=\d|Inf)", "$-$", printable(text).translate(str.maketrans(_LATEX)))

    width = len(layout.header)
    lines = [rf"\begin{{tabular}}{{l{'r' * (width - 1)}}}", r"\hline", " & ".join(map(escaped, layout.header)) + r" \\"]
    for title, section in layout.sections.items():
        lines += [r"\hline", rf"\multicolumn{{{width}}}{{l}}{{\textit{{{title}}}}} \\"]
        lines += [" & ".join(map(escaped, row)) + r" \\" for row in section]
    notes = rf"\par\smallskip{{\footnotesize {escaped(' '.join(layout.notes))}\par}}"
    return Text("\n".join([*lines, r"\hline", r"\end{tabular}", notes]))


FORMATS = {"markdown": _markdown, "html": _html, "latex": _latex}
