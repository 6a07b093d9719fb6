"""The shell of a self-contained HTML page: templates that escape every value, and figures held in the page."""

from __future__ import annotations

import base64
import functools
import io
import warnings
from typing import TYPE_CHECKING, Any

from dispersio.report.plots.style import styled

if TYPE_CHECKING:
    from jinja2 import Environment
    from matplotlib.figure import Figure

_SVG = {
    "svg.fonttype": "none",  # text stays text, in any script that the reader's browser has
    "svg.hashsalt": "dispersio",  # the same figure gives the same bytes
    "svg.image_inline": True,
    "savefig.bbox": None,
    "savefig.facecolor": "auto",
}


@functools.cache
def _templates() -> Environment:
    import jinja2

    loader = jinja2.PackageLoader("dispersio.report")
    return jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )


def render(template: str, **values: Any) -> str:
    """`template` is a file in templates/ that extends page.html."""
    return _templates().get_template(template).render(**values)


def embedded(figure: Figure) -> str:
    """The `src` of an image."""
    file = io.BytesIO()
    with styled(), styled(_SVG), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser draws the text, with its own fonts
        figure.savefig(file, format="svg", dpi=160, metadata={"Date": None, "Creator": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(file.getvalue()).decode()}"
