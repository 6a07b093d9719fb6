"""Saves an analysis as a report: HTML, Markdown or JSON, by the file's extension."""

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from dispersio.analysis.result import Verdict
from dispersio.errors import DispersioError
from dispersio.report.document_markdown import markdown
from dispersio.report.document_sections import sections, title_of
from dispersio.report.page import embedded, render
from dispersio.tables.output import PathLike, check_destination, write_atomically

_FORMATS = {".html": "html", ".htm": "html", ".md": "markdown", ".markdown": "markdown", ".json": "json"}


def check_report_path(path: PathLike, inputs: Iterable[PathLike] = ()) -> str:
    """The format that the path asks for, or a refusal of a path that cannot take a report."""
    if not isinstance(path, str | os.PathLike):
        raise DispersioError(f'A report needs the path of a file, such as "report.html"; not a {type(path).__name__}.')
    kind = _FORMATS.get(Path(path).suffix.lower())
    if kind is None:
        pdf = " For a PDF, print the HTML from a browser." * (Path(path).suffix.lower() == ".pdf")
        raise DispersioError(f"Cannot write {path}: a report's name ends in .html, .md or .json.{pdf}")
    check_destination(path, inputs)
    return kind


def save_report(verdict: Verdict, values: dict[str, Any], path: PathLike, command: str | None = None) -> None:
    """`values` is what the JSON holds, and `command` the shell line that ran the analysis, if one did."""
    kind = check_report_path(path, filter(None, [verdict.request.table_name]))
    if kind == "json":
        text = json.dumps(values, indent=2, allow_nan=False) + "\n"
    elif kind == "markdown":
        text = markdown(sections(verdict, command))
    else:
        text = render("analysis.html", title=title_of(verdict), blocks=sections(verdict, command), embedded=embedded)
    write_atomically(path, text)
