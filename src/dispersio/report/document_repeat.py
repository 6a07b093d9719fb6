"""The code and the versions that repeat an analysis."""

import json
import os
import platform
from typing import Any

import numba
import numpy as np
import pandas as pd
import scipy

from dispersio.analysis.export import fit_call, keywords_text
from dispersio.analysis.result import Verdict
from dispersio.tables import DATASETS


def python_code(verdict: Verdict) -> str:
    request, reading = verdict.request, _reading(verdict)
    options = request.options | {"replicates": request.replicates, "seed": request.seed}
    as_array = not isinstance(options.get("weights", ""), str)
    if as_array:
        del options["weights"]
    keywords = keywords_text(options) + ", weights=weights" * as_array
    name, remark = request.table_name or "", ""
    if os.path.isfile(os.path.expanduser(name)):
        source = _quoted(name)
    elif name in DATASETS:
        source = f"dp.dataset({_quoted(name)})"
    else:
        source, remark = "...", f"  # your table of {len(verdict.plain.design.source):,} rows"
    lines = ["import dispersio as dp"]
    if reading:
        lines.append("from dispersio.tables import as_table")
        source = f"as_table({source}, {keywords_text(reading)})"
    lines += ["", f"data = {source}{remark}", *["weights = ...  # the array that you gave"] * as_array]
    lines.append(f"analysis = dp.analyze({_quoted(request.formula)}, data, {keywords})")
    return "\n".join([*lines, "", "# The recommended model on its own", f"model = {fit_call(verdict)}"])


def _reading(verdict: Verdict) -> dict[str, Any]:
    """What the user said about how to read the table."""
    table = verdict.plain.design.source
    reading, sheet = table.reading, getattr(table.source, "sheet", None)
    said = {
        "sheet": sheet.name if sheet is not None else None,
        "levels": dict(reading.levels) or None,
        "missing": None if reading.missing is None else sorted(reading.missing),
        "decimal": reading.decimal,
    }
    return {name: value for name, value in said.items() if value is not None}


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def versions(verdict: Verdict) -> str:
    libraries = {"NumPy": np, "SciPy": scipy, "pandas": pd, "Numba": numba}
    listed = ", ".join(f"{name} {module.__version__}" for name, module in libraries.items())
    request = verdict.request
    python = platform.python_version()
    return f"Made by dispersio {request.version} with seed {request.seed}, on Python {python}, {listed}."
